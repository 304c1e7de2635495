//! The keys of elements, between C and the engine.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use syncgrove::{Error, FieldKind, Map, Value};

use super::{Plain, SgBinding};
use crate::ids::{Number, given, to_object};
use crate::memory::{SgText, characters, list};
use crate::status::Outcome;
use crate::status::SgStatus::{SG_INVALID, SG_NO_SUCH_ELEMENT};

/// The key of an element of any map or set. This struct never grows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgKey {
    /// An integer, cast if it is signed, or an `SgObject`.
    number: u64,
    /// For keys of text, and otherwise null.
    text: SgText,
}

impl From<u64> for SgKey {
    fn from(number: u64) -> Self {
        Self { number, text: SgText::NULL }
    }
}

pub(crate) type Key = Vec<Value>;

impl SgBinding {
    pub(crate) fn map(&self) -> Map<Key, Plain> {
        Map::new(self.id)
    }

    /// For reads of the keys alone.
    pub(crate) fn keys(&self) -> Map<Key, ()> {
        Map::new(self.id)
    }

    pub(crate) fn key(&self, SgKey { number, text }: SgKey) -> Outcome<Key> {
        Ok(vec![match (text.optional("the key's text")?, &self.key) {
            (Some(text), Some(FieldKind::Text { .. })) => text.into(),
            (None, Some(FieldKind::Text { .. })) => {
                return Err(SG_INVALID.because("the keys are text: give an `SgKey` with `text`"));
            }
            (Some(_), _) => return Err(SG_INVALID.because("the keys are no text: set `number`")),
            (None, Some(FieldKind::Reference)) => given(number).map(to_object).into(),
            (None, Some(FieldKind::Int { min: ..0, .. })) => number.cast_signed().into(),
            (None, _) => number.into(),
        }])
    }

    /// Fails unless `has` finds the key.
    pub(crate) fn found(&self, key: SgKey, has: impl FnOnce(Key) -> Outcome<bool>) -> Outcome<Key> {
        let own = self.key(key)?;
        match &own[0] {
            _ if has(own.clone())? => Ok(own),
            Value::Text(text) => {
                Err(SG_NO_SUCH_ELEMENT.because(format!("the collection has no key {text:?}")))
            }
            _ => Err(Error::NoSuchElement(key.number).into()),
        }
    }

    /// # Safety
    /// As for [`list`].
    pub(crate) unsafe fn list_numbers(
        &self,
        (out, capacity, count): (*mut u64, usize, Option<&mut MaybeUninit<usize>>),
        keys: impl Iterator<Item = (Key, ())>,
    ) -> Outcome {
        if matches!(self.key, Some(FieldKind::Text { .. })) {
            return Err(SG_INVALID.because("the keys are text: list them with `text_keys`"));
        }
        let number = |(key, ()): (Key, ())| match key[..] {
            [Value::Int(number)] => number as u64,
            [Value::Reference(object)] => object.number(),
            _ => 0,
        };
        // SAFETY: the caller vouches for the room.
        unsafe { list(out, capacity, count, keys.map(number)) }
    }

    /// # Safety
    /// As for [`list`].
    pub(crate) unsafe fn list_texts(
        &self,
        (out, capacity, count): (*mut c_char, usize, Option<&mut MaybeUninit<usize>>),
        keys: impl Iterator<Item = (Key, ())>,
    ) -> Outcome {
        if !matches!(self.key, Some(FieldKind::Text { .. })) {
            return Err(SG_INVALID.because("the keys are no text: list them with `keys`"));
        }
        let texts: Vec<_> = keys.filter_map(|(key, ())| text_of(key)).collect();
        // SAFETY: the caller vouches for the room.
        unsafe { list(out, capacity, count, texts.iter().flat_map(|text| characters(text))) }
    }
}

pub(crate) fn text_of(mut key: Key) -> Option<String> {
    if let Value::Text(text) = key.pop()? { Some(text) } else { None }
}
