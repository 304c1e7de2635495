//! Writes values into a node's words, field by field.

use super::codec::{Codec, FieldLayout};
use super::condition::{NO_VARIANT, count_absent, is_absent};
use super::field::Value;
use crate::error::Error;
use crate::ids::ObjectId;

/// Stores a number of one or two words, and returns the words after it.
#[inline]
fn store_number(words: &mut [u32], span: u64, number: u64) -> &mut [u32] {
    let (own, rest) = words.split_at_mut(1 + usize::from(span > u32::MAX.into()));
    own[0] = number as u32;
    if let Some(high) = own.get_mut(1) {
        *high = (number >> 32) as u32;
    }
    rest
}

#[derive(Clone, Copy)]
enum Fault {
    Mismatch,
    TooLong(u32),
    TooMany(u64),
    NoSuchVariant,
    NoSuchSelection,
}

/// Takes one value for each field of a node, in order.
pub struct FieldWriter<'a> {
    fields: &'a [FieldLayout],
    next: usize,
    words: &'a mut [u32],
    long: &'a mut Vec<u8>,
    /// The first field that could not be written.
    fault: Option<(usize, Fault)>,
}

impl FieldWriter<'_> {
    /// Lets `write` fill `words` and `long`. After an error they are partly written.
    #[inline(always)]
    pub(crate) fn run(
        fields: &[FieldLayout],
        words: &mut [u32],
        long: &mut Vec<u8>,
        write: impl FnOnce(&mut FieldWriter),
    ) -> Result<(), Error> {
        let mut writer = FieldWriter { fields, next: 0, words, long, fault: None };
        write(&mut writer);
        match writer.fault {
            None if writer.next == fields.len() => Ok(()),
            fault => Err(Self::error(fault, writer.next, fields.len())),
        }
    }

    #[cold]
    fn error(fault: Option<(usize, Fault)>, values: usize, fields: usize) -> Error {
        match fault {
            Some((_, Fault::TooLong(limit))) => {
                Error::Limit { what: "bytes in a field", limit: limit as usize }
            }
            Some((_, Fault::TooMany(limit))) => {
                Error::Limit { what: "elements in a `Vec`", limit: limit as usize }
            }
            Some((_, Fault::NoSuchVariant)) => {
                Error::WrongValue("the server's schema lacks this variant of the enum".into())
            }
            Some((index, Fault::NoSuchSelection)) => Error::WrongValue(format!(
                "field number {} is given a variant or a length that the schema does not have",
                index + 1
            )),
            Some((index, Fault::Mismatch)) if values == fields => {
                Error::WrongValue(format!("value {} is of another kind than its field", index + 1))
            }
            _ => Error::WrongValue(format!("{values} values were given for {fields} fields")),
        }
    }

    #[inline(always)]
    fn field(&mut self, store: impl FnOnce(&Codec, &mut [u32], &mut Vec<u8>) -> Result<(), Fault>) {
        let index = self.next;
        self.next += 1;
        let Some(field) = self.fields.get(index).filter(|field| field.stand_in.is_none()) else {
            return;
        };
        if field.gate.is_some() && is_absent(self.fields, index, self.words) {
            return self.clear(field);
        }
        let mut words = &mut self.words[field.range()];
        if field.optional {
            words[0] = 1;
            words = &mut words[1..];
        }
        if let Err(fault) = store(&field.codec, words, self.long) {
            self.fault.get_or_insert((index, fault));
        }
    }

    /// Empties an optional field or a reference, or passes a field that is absent.
    pub fn none(&mut self) {
        let index = self.next;
        self.next += 1;
        let Some(field) = self.fields.get(index).filter(|field| field.stand_in.is_none()) else {
            return;
        };
        let can_be_empty = field.optional || matches!(field.codec, Codec::Reference);
        if can_be_empty || is_absent(self.fields, index, self.words) {
            self.clear(field);
        } else {
            self.fault.get_or_insert((index, Fault::Mismatch));
        }
    }

    fn clear(&mut self, field: &FieldLayout) {
        if matches!(field.codec, Codec::Long { .. }) {
            self.long.clear();
        }
        self.words[field.range()].fill(0);
    }

    pub(super) fn upcoming(&self) -> Option<&FieldLayout> {
        self.fields.get(self.next)
    }

    /// Writes the index of a variant, and lets `members` write its fields.
    #[inline]
    pub fn variant(&mut self, index: u32, members: impl FnOnce(&mut Self)) {
        self.bounded(index.into(), |_| Fault::NoSuchVariant);
        self.selected(index, members);
    }

    /// Empties an optional field, and passes the fields of its variants if it is an enum.
    #[inline]
    pub(super) fn unselected(&mut self) {
        self.none();
        self.selected(NO_VARIANT, |_| ());
    }

    /// Writes whether an optional struct is there, and lets `members` write its fields.
    pub(super) fn flagged(&mut self, is_some: bool, members: impl FnOnce(&mut Self)) {
        self.bool(is_some);
        self.selected(is_some.into(), members);
    }

    /// Writes the length of a `Vec`, and lets `elements` write them all.
    pub(super) fn counted(&mut self, count: usize, elements: impl FnOnce(&mut Self)) {
        self.bounded(count as u64, Fault::TooMany);
        self.selected(count as u32, elements);
    }

    /// Writes a selector's value. One that is too high is a fault also where the server lacks the
    /// field, as the elements after it would run into other fields.
    fn bounded(&mut self, value: u64, too_high: fn(u64) -> Fault) {
        if let Some(&FieldLayout { codec: Codec::Int { span, .. }, .. }) = self.upcoming()
            && value > span
        {
            self.fault.get_or_insert((self.next, too_high(span)));
        }
        self.any_int(value.into());
    }

    /// Passes the fields that the selector just written rules out, before and after `present`.
    #[inline]
    fn selected(&mut self, value: u32, present: impl FnOnce(&mut Self)) {
        let selector = (self.next - 1, value);
        self.pass_absent(selector);
        present(self);
        self.pass_absent(selector);
    }

    fn pass_absent(&mut self, selector: (usize, u32)) {
        (0..count_absent(self.fields, self.next, selector)).for_each(|_| self.none());
    }

    /// Writes a bool.
    #[inline]
    pub fn bool(&mut self, value: bool) {
        self.field(|codec, words, _| {
            let Codec::Bool = codec else { return Err(Fault::Mismatch) };
            words[0] = value.into();
            Ok(())
        });
    }

    /// The next field's codec and `N` words, if it is plain and has just these.
    #[inline(always)]
    fn plain<const N: usize>(&mut self) -> Option<(&Codec, &mut [u32; N])> {
        let field = self.fields.get(self.next)?;
        let is_plain = field.is_plain && field.end as usize == field.start as usize + N;
        let words = self
            .words
            .get_mut(field.start as usize..field.start as usize + N)
            .filter(|_| is_plain)?;
        Some((&field.codec, words.try_into().ok()?))
    }

    /// Writes an integer, or the index of an enum's variant.
    #[inline(always)]
    pub fn int(&mut self, value: i128) {
        let Some((&Codec::Int { min, span }, [word])) = self.plain() else {
            return self.any_int(value);
        };
        *word = value.saturating_sub(min).clamp(0, span.into()) as u32;
        self.next += 1;
    }

    fn any_int(&mut self, value: i128) {
        let is_exact = self.upcoming().is_some_and(|field| field.is_exact);
        self.field(|codec, words, _| {
            let &Codec::Int { min, span } = codec else { return Err(Fault::Mismatch) };
            if is_exact && !(min..=min + i128::from(span)).contains(&value) {
                return Err(Fault::NoSuchSelection);
            }
            store_number(words, span, value.saturating_sub(min).clamp(0, span.into()) as u64);
            Ok(())
        });
    }

    /// Writes a float, a vector or a rotation.
    #[inline(always)]
    pub fn f32s<const N: usize>(&mut self, values: [f32; N]) {
        let mut padded = [0.0; 4];
        padded[..N.min(4)].copy_from_slice(&values[..N.min(4)]);
        if N == 4
            && let Some((Codec::Rotation(rotation), words)) = self.plain()
        {
            *words = rotation.store(padded);
        } else if N <= 4
            && let Some((Codec::Reals { fast: Some(fast), .. }, words)) = self.plain::<N>()
        {
            words.copy_from_slice(&fast.store(padded)[..N]);
        } else {
            return self.any_f32s(padded, N);
        }
        self.next += 1;
    }

    fn any_f32s(&mut self, padded: [f32; 4], count: usize) {
        self.field(|codec, words, _| match codec {
            Codec::Reals { fast: Some(fast), .. } if words.len() == count => {
                words.copy_from_slice(&fast.store(padded)[..count]);
                Ok(())
            }
            _ => store_reals(codec, words, padded.map(f64::from).get(..count).unwrap_or_default()),
        });
    }

    /// Writes a float, a vector or a rotation.
    #[inline]
    pub fn f64s(&mut self, values: &[f64]) {
        self.field(|codec, words, _| store_reals(codec, words, values));
    }

    /// Writes text.
    pub fn text(&mut self, text: &str) {
        self.string(text.as_bytes(), true);
    }

    /// Writes plain bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.string(bytes, false);
    }

    fn string(&mut self, bytes: &[u8], as_text: bool) {
        self.field(|codec, words, long| {
            let (&Codec::Short { max_len, is_text } | &Codec::Long { max_len, is_text }) = codec
            else {
                return Err(Fault::Mismatch);
            };
            if is_text != as_text {
                return Err(Fault::Mismatch);
            }
            if bytes.len() > max_len as usize {
                return Err(Fault::TooLong(max_len));
            }
            let Some((length, words)) = words.split_first_mut() else {
                bytes.clone_into(long);
                return Ok(());
            };
            *length = bytes.len() as u32;
            words.fill(0);
            for (word, chunk) in words.iter_mut().zip(bytes.chunks(4)) {
                *word = chunk.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            }
            Ok(())
        });
    }

    /// Writes a reference.
    pub fn reference(&mut self, target: Option<ObjectId>) {
        let target = target.filter(|&target| target != ObjectId::PLACEHOLDER);
        self.field(|codec, words, _| {
            let Codec::Reference = codec else { return Err(Fault::Mismatch) };
            store_number(words, u64::MAX, target.map_or(0, |target| target.to_bits().get()));
            Ok(())
        });
    }

    /// Writes a value of any kind.
    pub fn value(&mut self, value: &Value) {
        let is_real = matches!(
            self.fields.get(self.next),
            Some(FieldLayout { codec: Codec::Reals { .. } | Codec::Angle(_), .. })
        );
        match *value {
            Value::None => self.none(),
            Value::Bool(value) => self.bool(value),
            Value::Int(value) if is_real => self.f64s(&[value as f64]),
            Value::Int(value) => self.int(value),
            Value::Float(value) => self.f64s(&[value]),
            Value::Vector(ref values) => self.f64s(values),
            Value::Text(ref text) => self.text(text),
            Value::Bytes(ref bytes) => self.bytes(bytes),
            Value::Reference(target) => self.reference(Some(target)),
        }
    }
}

fn store_reals(codec: &Codec, mut words: &mut [u32], values: &[f64]) -> Result<(), Fault> {
    match (codec, values) {
        (Codec::Reals { axes, .. }, _) if axes.len() == values.len() => {
            for (axis, &value) in axes.iter().zip(values) {
                words = store_number(words, axis.span(), axis.store(value));
            }
        }
        (Codec::Rotation(rotation), &[x, y, z, w]) => {
            words.copy_from_slice(&rotation.store([x, y, z, w].map(|value| value as f32)));
        }
        (Codec::Angle(angle), &[radians]) => words[0] = angle.store(radians),
        (Codec::Direction(direction), &[x, y, z]) => {
            words.copy_from_slice(&direction.store([x, y, z]))
        }
        _ => return Err(Fault::Mismatch),
    }
    Ok(())
}
