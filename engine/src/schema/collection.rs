//! How a list, a map or a set is laid out, and the keys of its elements.

use smallvec::{SmallVec, smallvec};

use super::SchemaError;
use super::codec::{Codec, FieldSet};
use super::data::SyncData;
use super::def::{Content, NodeDef};
use super::field::{FieldDef, FieldKind};
use super::field_reader::{FieldReader, load_number};
use super::field_writer::FieldWriter;
use crate::error::Error;
use crate::limits::MAX_SHORT_BYTES;

/// The keys of a list, and of a map that names no kind.
pub(super) const PLAIN_KEY: FieldKind = FieldKind::Int { min: 0, max: u64::MAX as i128 };
/// What the limit on a unit counts for an element besides its fields and a key of text.
const ELEMENT_OVERHEAD_BYTES: usize = 8;

/// A key as it is stored. The order is that of the game's keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ElementKey {
    /// An integer less the lowest of its range, or the bits of an id.
    Number(u64),
    Text(Box<[u8]>),
}

impl ElementKey {
    /// Zero for text.
    #[inline]
    pub fn number(&self) -> u64 {
        if let Self::Number(number) = *self { number } else { 0 }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct CollectionLayout {
    /// A list has an order of its own. A map is in the order of its keys.
    pub is_list: bool,
    pub max_len: usize,
    pub shares_unit: bool,
    /// One field.
    pub key: FieldSet,
    pub element: FieldSet,
}

impl CollectionLayout {
    /// `None` for a node that is no collection.
    pub(super) fn new(def: &NodeDef) -> Result<Option<Self>, SchemaError> {
        let (Content::List { max_len, element } | Content::Map { max_len, element }) = &def.content
        else {
            return Ok(None);
        };
        let (kind, element) = (def.key.clone().unwrap_or(PLAIN_KEY), FieldSet::new(element)?);
        let fault = match kind {
            _ if *max_len == 0 => "a collection needs a max_len above zero".into(),
            _ if element.long_bytes.is_some() => {
                format!("an element's text or bytes are at most {MAX_SHORT_BYTES} long")
            }
            FieldKind::Text { max_len } if max_len > MAX_SHORT_BYTES => {
                format!("a key is at most {MAX_SHORT_BYTES} bytes long")
            }
            FieldKind::Int { .. } | FieldKind::Text { .. } | FieldKind::Reference => {
                return Ok(Some(Self {
                    is_list: matches!(def.content, Content::List { .. }),
                    max_len: *max_len as usize,
                    shares_unit: def.same_unit,
                    key: FieldSet::exact(FieldDef::new("key", kind))?,
                    element,
                }));
            }
            _ => "a key is an integer, text or an id".into(),
        };
        Err(SchemaError::new(fault))
    }

    /// What it counts for in a large unit.
    pub(super) fn max_bytes(&self) -> usize {
        let key = self.text_key_bytes().unwrap_or(0);
        (self.element.max_bytes() + key + ELEMENT_OVERHEAD_BYTES).saturating_mul(self.max_len)
    }

    /// The words of one element with its key, in a small unit.
    pub fn stride(&self) -> usize {
        self.key.specs.len() + self.element.specs.len()
    }

    /// What it takes in a small unit: its length, and room for every element.
    pub(super) fn inline_bytes(&self) -> usize {
        self.stride().saturating_mul(self.max_len).saturating_add(1).saturating_mul(4)
    }

    fn key_codec(&self) -> &Codec {
        &self.key.fields[0].codec
    }

    /// The `max_len` of a key, if keys are text.
    pub fn text_key_bytes(&self) -> Option<usize> {
        let &Codec::Short { max_len, .. } = self.key_codec() else { return None };
        Some(max_len as usize)
    }

    /// The highest [`ElementKey::Number`].
    pub fn last_number(&self) -> u64 {
        if let &Codec::Int { span, .. } = self.key_codec() { span } else { u64::MAX }
    }

    /// The key as the game would cast it to a `u64`.
    pub fn key_bits(&self, key: &ElementKey) -> u64 {
        let lowest = if let &Codec::Int { min, .. } = self.key_codec() { min as u64 } else { 0 };
        key.number().wrapping_add(lowest)
    }

    pub fn key_from_words(&self, mut words: &[u32]) -> ElementKey {
        match self.text_key_bytes() {
            None => ElementKey::Number(load_number(&mut words, self.last_number())),
            Some(_) => {
                let bytes = words[1..].iter().flat_map(|word| word.to_le_bytes());
                ElementKey::Text(bytes.take(words[0] as usize).collect())
            }
        }
    }

    pub fn key_words(&self, key: &ElementKey) -> SmallVec<[u32; 8]> {
        let mut words: SmallVec<_> = match key {
            &ElementKey::Number(number) => smallvec![number as u32, (number >> 32) as u32],
            ElementKey::Text(bytes) => {
                let word =
                    |four: &[u8]| four.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
                [bytes.len() as u32].into_iter().chain(bytes.chunks(4).map(word)).collect()
            }
        };
        words.resize(self.key.specs.len(), 0);
        words
    }

    /// Fails for a key of another kind, or outside the range.
    pub fn write_key<K: SyncData>(&self, key: &K) -> Result<ElementKey, Error> {
        let mut words: SmallVec<[u32; 8]> = smallvec![0; self.key.specs.len()];
        FieldWriter::run(&self.key.fields, &mut words, &mut Vec::new(), |out| key.write(out))
            .map_err(|error| match (error, &self.key.defs[0].kind) {
                (Error::Limit { limit, .. }, _) => Error::Limit { what: "bytes in a key", limit },
                (_, FieldKind::Int { min, max }) => {
                    Error::WrongValue(format!("the key must be an integer from {min} to {max}"))
                }
                (_, FieldKind::Reference) => Error::WrongValue("the key must be an object".into()),
                _ => Error::WrongValue("the key must be text".into()),
            })?;
        Ok(self.key_from_words(&words))
    }

    /// `None` if a `K` cannot hold it.
    pub fn read_key<K: SyncData>(&self, key: &ElementKey) -> Option<K> {
        let own = K::read(&mut FieldReader::new(&self.key.fields, &self.key_words(key), &[]))?;
        let is_integer = matches!(self.key_codec(), Codec::Int { .. });
        (!is_integer || self.write_key(&own).as_ref() == Ok(key)).then_some(own)
    }

    pub fn write_element<T: SyncData>(&self, value: &T) -> Result<Box<[u32]>, Error> {
        let mut words: Box<[u32]> = self.element.defaults[..].into();
        self.element.write(&mut words, &mut Vec::new(), |out| value.write(out))?;
        Ok(words)
    }

    pub fn read_element<T: SyncData>(&self, words: &[u32]) -> Option<T> {
        self.element.read(&self.element.fields, words, &[])
    }
}
