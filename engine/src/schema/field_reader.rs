//! Reads values out of a node's words, field by field.

use std::num::NonZeroU64;

use super::between::Between;
use super::codec::{Codec, FieldLayout};
use super::condition::{count_absent, is_absent};
use super::field::Value;
use crate::ids::ObjectId;

#[inline]
pub(super) fn load_number(words: &mut &[u32], span: u64) -> u64 {
    let (own, rest) = words.split_at(1 + usize::from(span > u32::MAX.into()));
    *words = rest;
    u64::from(own[0]) | own.get(1).map_or(0, |&high| u64::from(high) << 32)
}

/// The object that a reference's words name.
pub(crate) fn load_reference(mut words: &[u32]) -> Option<ObjectId> {
    NonZeroU64::new(load_number(&mut words, u64::MAX)).map(ObjectId::from_bits)
}

/// The numbers of a float, a vector or a rotation, and how many there are.
#[inline]
pub(crate) fn load_reals(codec: &Codec, mut words: &[u32]) -> Option<([f64; 4], usize)> {
    match codec {
        Codec::Reals { axes, .. } => {
            let mut values = [0.0; 4];
            for (value, axis) in values.iter_mut().zip(axes) {
                *value = axis.load(load_number(&mut words, axis.span()));
            }
            Some((values, axes.len()))
        }
        Codec::Rotation(rotation) => Some((rotation.load(*words.first_chunk()?).map(f64::from), 4)),
        Codec::Angle(angle) => Some(([angle.load(*words.first()?), 0.0, 0.0, 0.0], 1)),
        Codec::Direction(direction) => {
            let [x, y, z] = direction.load(*words.first_chunk()?);
            Some(([x, y, z, 0.0], 3))
        }
        _ => None,
    }
}

/// Gives the value of each field of a node, in order. A method returns `None` if the next field is
/// of another kind.
pub struct FieldReader<'a> {
    all: &'a [FieldLayout],
    /// Those that are still to be read.
    fields: &'a [FieldLayout],
    words: &'a [u32],
    long: &'a [u8],
    /// The words that numbers are blended towards, and by what share.
    towards: Option<(&'a [u32], f64)>,
}

impl<'a> FieldReader<'a> {
    #[inline]
    pub(crate) fn new(fields: &'a [FieldLayout], words: &'a [u32], long: &'a [u8]) -> Self {
        Self { all: fields, fields, words, long, towards: None }
    }

    pub(super) fn towards(self, words: &'a [u32], share: f64) -> Self {
        Self { towards: Some((words, share)), ..self }
    }

    fn reals(&mut self) -> Option<([f64; 4], usize)> {
        let (at, (codec, words)) = (self.place(), self.field()?);
        match self.towards {
            Some((to, share)) => Between { from: self.words, to, share }.reals(self.all, at),
            None => load_reals(codec, words),
        }
    }

    /// Whether every field has been read.
    pub fn is_done(&self) -> bool {
        self.fields.is_empty()
    }

    #[inline(always)]
    fn field(&mut self) -> Option<(&'a Codec, &'a [u32])> {
        let field = self.fields.split_off_first()?;
        Some((&field.codec, &field.words(self.words)[usize::from(field.optional)..]))
    }

    /// Skips the next field if it is optional and holds nothing, and says whether it did.
    #[inline]
    pub fn none(&mut self) -> bool {
        let is_none = self
            .fields
            .first()
            .is_some_and(|field| field.optional && field.words(self.words)[0] == 0);
        self.fields = &self.fields[usize::from(is_none)..];
        is_none
    }

    /// Skips the next field if it is a reference to no object, and says whether it did.
    pub(super) fn no_reference(&mut self) -> bool {
        let is_none = self.fields.first().is_some_and(|field| {
            matches!(field.codec, Codec::Reference)
                && load_reference(field.words(self.words)).is_none()
        });
        self.fields = &self.fields[usize::from(is_none)..];
        is_none
    }

    /// Skips the next field if it is [absent](crate::When), and says whether it did.
    #[inline]
    pub fn absent(&mut self) -> bool {
        let is_gated = self.fields.first().is_some_and(|field| field.gate.is_some());
        let is_absent = is_gated && is_absent(self.all, self.place(), self.words);
        self.fields = &self.fields[usize::from(is_absent)..];
        is_absent
    }

    fn place(&self) -> usize {
        self.all.len() - self.fields.len()
    }

    pub(super) fn upcoming(&self) -> Option<&FieldLayout> {
        self.fields.first()
    }

    /// Reads the index of one of `count` variants, and lets `members` read its fields. A later
    /// variant, which a newer server may have, reads as the first with its defaults.
    #[inline]
    pub fn variant<T>(
        &mut self,
        count: u32,
        members: impl FnOnce(u32, &mut Self) -> Option<T>,
    ) -> Option<T> {
        let presets = self.fields.first()?.selects.as_deref();
        let known = u32::try_from(self.int()?).ok().filter(|&index| index < count);
        let (index, real) = (known.unwrap_or(0), (self.words, self.long));
        if let (None, Some(presets)) = (known, presets) {
            (self.words, self.long) = (presets, &[]);
        }
        let value = self.selected(index, |input| members(index, input));
        (self.words, self.long) = real;
        value
    }

    /// Skips the fields that the selector just read rules out, before and after `present`.
    #[inline]
    pub(super) fn selected<T>(&mut self, value: u32, present: impl FnOnce(&mut Self) -> T) -> T {
        let selector = (self.place() - 1, value);
        self.skip_absent(selector);
        let read = present(self);
        self.skip_absent(selector);
        read
    }

    fn skip_absent(&mut self, selector: (usize, u32)) {
        self.fields = &self.fields[count_absent(self.all, self.place(), selector)..];
    }

    /// Reads a bool.
    #[inline]
    pub fn bool(&mut self) -> Option<bool> {
        let (Codec::Bool, words) = self.field()? else { return None };
        Some(words[0] != 0)
    }

    /// Reads an integer, or the index of an enum's variant.
    #[inline]
    pub fn int(&mut self) -> Option<i128> {
        let (&Codec::Int { min, span }, mut words) = self.field()? else { return None };
        Some(min + i128::from(load_number(&mut words, span).min(span)))
    }

    /// Reads a float, a vector or a rotation of `N` numbers.
    #[inline(always)]
    pub fn f64s<const N: usize>(&mut self) -> Option<[f64; N]> {
        if let Some((to, share)) = self.towards {
            let (at, _) = (self.place(), self.field()?);
            let (values, count) = Between { from: self.words, to, share }.reals(self.all, at)?;
            return values.first_chunk().copied().filter(|_| count == N);
        }
        let (codec, words) = self.field()?;
        let (values, count) = match codec {
            Codec::Reals { axes, fast: Some(fast) } => {
                return (axes.len() == N).then_some(fast.load(*words.first_chunk()?));
            }
            Codec::Rotation(rotation) => {
                let [x, y, z, w] = rotation.load(*words.first_chunk()?);
                ([x.into(), y.into(), z.into(), w.into()], 4)
            }
            _ => load_reals(codec, words)?,
        };
        values.first_chunk().copied().filter(|_| count == N)
    }

    /// Reads text. Bytes that are not UTF-8, which only a broken peer sends, become U+FFFD.
    pub fn text(&mut self) -> Option<String> {
        let bytes = self.bytes()?;
        Some(
            String::from_utf8(bytes)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
        )
    }

    /// Reads plain bytes, or those of a text.
    pub fn bytes(&mut self) -> Option<Vec<u8>> {
        let is_stand_in = self.fields.first()?.stand_in.is_some();
        match self.field()? {
            (Codec::Short { .. }, [length, words @ ..]) => Some(
                words.iter().flat_map(|word| word.to_le_bytes()).take(*length as usize).collect(),
            ),
            (Codec::Long { .. }, _) => {
                Some(if is_stand_in { Vec::new() } else { self.long.to_vec() })
            }
            _ => None,
        }
    }

    /// Copies as much of the bytes, or those of a text, as fits, and returns their whole length.
    pub fn bytes_into(&mut self, out: &mut [u8]) -> Option<usize> {
        let long = if self.fields.first()?.stand_in.is_some() { &[] } else { self.long };
        match self.field()? {
            (Codec::Short { .. }, [length, words @ ..]) => {
                let length = (*length as usize).min(4 * words.len());
                let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take(length);
                out.iter_mut().zip(bytes).for_each(|(out, byte)| *out = byte);
                Some(length)
            }
            (Codec::Long { .. }, _) => {
                let fitting = long.len().min(out.len());
                out[..fitting].copy_from_slice(&long[..fitting]);
                Some(long.len())
            }
            _ => None,
        }
    }

    /// Reads a reference.
    pub fn reference(&mut self) -> Option<Option<ObjectId>> {
        let (Codec::Reference, words) = self.field()? else { return None };
        Some(load_reference(words))
    }

    /// Reads a value of any kind.
    pub fn value(&mut self) -> Option<Value> {
        if self.absent() || self.none() {
            return Some(Value::None);
        }
        Some(match self.fields.first()?.codec {
            Codec::Bool => Value::Bool(self.bool()?),
            Codec::Int { .. } => Value::Int(self.int()?),
            Codec::Reals { .. } | Codec::Rotation(_) | Codec::Angle(_) | Codec::Direction(_) => {
                match self.reals()? {
                    ([value, ..], 1) => Value::Float(value),
                    (values, count) => Value::Vector(values[..count].to_vec()),
                }
            }
            Codec::Short { is_text: true, .. } | Codec::Long { is_text: true, .. } => {
                Value::Text(self.text()?)
            }
            Codec::Short { .. } | Codec::Long { .. } => Value::Bytes(self.bytes()?),
            Codec::Reference => self.reference()?.map_or(Value::None, Value::Reference),
        })
    }
}
