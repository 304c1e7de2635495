//! Values with one form in the feed, and a reader that counts the memory that it hands out.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::bits::{BitReader, BitWriter, Malformed, unzigzag, zigzag};
use crate::error::Error;
use crate::ids::{GroupId, ObjectId, PlayerId, Tick, Time, WorldId};

/// Why bytes of the feed were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Malformed,
    TooLarge,
    /// For the server's `max_objects`, which this is.
    TooMany(usize),
}

impl From<Malformed> for Fault {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

/// The origin has done all that a feed says, so a mirror that cannot was told something false.
impl From<Error> for Fault {
    fn from(_: Error) -> Self {
        Self::Malformed
    }
}

#[derive(Default)]
pub(crate) struct Writer {
    pub bits: BitWriter,
    /// A path is spelled out once in a frame.
    paths: FxHashMap<Arc<str>, u32>,
}

impl Writer {
    pub fn build(write: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut writer = Self::default();
        write(&mut writer);
        writer.bits.into_bytes()
    }

    pub fn clear(&mut self) {
        self.bits.rewind(0);
        self.paths = FxHashMap::default();
    }

    #[inline]
    pub fn put(&mut self, value: &impl Stored) {
        value.put(self);
    }

    pub fn put_each<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut put: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.bits.put_var(items.len() as u64);
        items.for_each(|item| put(self, item));
    }
}

pub(crate) struct Reader<'a> {
    pub bits: BitReader<'a>,
    /// The bytes that may still be allocated.
    pub room: usize,
    paths: Vec<Arc<str>>,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], room: usize) -> Self {
        Self { bits: BitReader::new(bytes), room, paths: Vec::new() }
    }

    #[inline]
    pub fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bits.check()?;
        self.room = self.room.checked_sub(bytes).ok_or(Fault::TooLarge)?;
        Ok(())
    }

    #[inline]
    pub fn take<T: Stored>(&mut self) -> Result<T, Fault> {
        T::take(self)
    }

    /// Adds to `items` what [`Writer::put_each`] wrote.
    pub fn take_each<T>(
        &mut self,
        items: &mut Vec<T>,
        mut take: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<(), Fault> {
        for _ in 0..self.bits.take_var() {
            items.push(take(self)?);
            self.charge(size_of::<T>())?;
        }
        Ok(self.bits.check()?)
    }
}

pub(crate) trait Stored: Sized {
    fn put(&self, out: &mut Writer);
    fn take(input: &mut Reader) -> Result<Self, Fault>;
}

/// Stores these fields, in this order.
macro_rules! stored_struct {
    ($name:ident { $($field:ident),* $(,)? }) => {
        impl Stored for $name {
            fn put(&self, out: &mut Writer) {
                $(out.put(&self.$field);)*
            }

            fn take(input: &mut Reader) -> Result<Self, Fault> {
                Ok(Self { $($field: input.take()?),* })
            }
        }
    };
}

/// Stores a variant's number, and then its fields.
macro_rules! stored_enum {
    ($name:ident { $($tag:literal $variant:ident $({ $($field:ident),* })?),* $(,)? }) => {
        impl Stored for $name {
            fn put(&self, out: &mut Writer) {
                match self {
                    $(Self::$variant { $($($field),*)? } => {
                        out.bits.put_golomb($tag, 0);
                        $($(out.put($field);)*)?
                    })*
                }
            }

            fn take(input: &mut Reader) -> Result<Self, Fault> {
                match input.bits.take_golomb(0) {
                    $($tag => Ok(Self::$variant { $($($field: input.take()?),*)? }),)*
                    _ => Err(Fault::Malformed),
                }
            }
        }
    };
}

pub(crate) use {stored_enum, stored_struct};

macro_rules! stored_number {
    ($($type:ty: |$value:ident| $to:expr, |$number:ident: $raw:ty| $from:expr;)*) => {$(
        impl Stored for $type {
            #[inline]
            fn put(&self, out: &mut Writer) {
                let $value = *self;
                out.bits.put_var($to as u64);
            }

            #[inline]
            fn take(input: &mut Reader) -> Result<Self, Fault> {
                let $number: $raw = input.bits.take_as()?;
                Ok($from)
            }
        }
    )*};
}

stored_number! {
    u16: |value| value, |number: u16| number;
    u32: |value| value, |number: u32| number;
    u64: |value| value, |number: u64| number;
    usize: |value| value, |number: usize| number;
    i8: |value| zigzag(value as u32), |number: u8| unzigzag(number.into()) as i8;
    i64: |value| (value << 1 ^ value >> 63),
        |number: u64| (number >> 1 ^ (number & 1).wrapping_neg()) as i64;
    // The low bits of a round number are zero.
    f64: |value| value.to_bits().swap_bytes(), |number: u64| f64::from_bits(number.swap_bytes());
    Tick: |tick| tick.0, |number: u64| Tick(number);
    Time: |time| time.as_micros(), |number: u64| Time::from_micros(number);
    Duration: |span| Time::from(span).as_micros(), |number: u64| Duration::from_micros(number);
    WorldId: |world| world.0.wrapping_add(1), |number: u32| WorldId(number.wrapping_sub(1));
}

macro_rules! stored_id {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            #[inline]
            fn put(&self, out: &mut Writer) {
                out.put(&u32::from(self.slot()));
                out.bits.put_golomb(self.generation().wrapping_sub(1), 0);
            }

            #[inline]
            fn take(input: &mut Reader) -> Result<Self, Fault> {
                let (slot, generation) = (input.take::<u32>()?, input.bits.take_golomb(0));
                let bits = u64::from(generation.wrapping_add(1)) << 32 | u64::from(slot);
                bits.try_into().map(Self::from_bits).map_err(|_| Fault::Malformed)
            }
        }
    )*};
}

stored_id!(ObjectId, PlayerId, GroupId);

impl Stored for bool {
    #[inline]
    fn put(&self, out: &mut Writer) {
        out.bits.put_bit(*self);
    }

    #[inline]
    fn take(input: &mut Reader) -> Result<Self, Fault> {
        Ok(input.bits.take_bit())
    }
}

impl<T: Stored> Stored for Option<T> {
    #[inline]
    fn put(&self, out: &mut Writer) {
        out.put(&self.is_some());
        self.iter().for_each(|value| out.put(value));
    }

    #[inline]
    fn take(input: &mut Reader) -> Result<Self, Fault> {
        input.bits.take_bit().then(|| input.take()).transpose()
    }
}

impl<T: Stored> Stored for Box<T> {
    fn put(&self, out: &mut Writer) {
        out.put(&**self);
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        input.charge(size_of::<T>())?;
        input.take().map(Box::new)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    fn put(&self, out: &mut Writer) {
        out.put(&self.0);
        out.put(&self.1);
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        Ok((input.take()?, input.take()?))
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn put(&self, out: &mut Writer) {
        out.put_each(self, |out, item| out.put(item));
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        let mut items = Vec::new();
        input.take_each(&mut items, Reader::take).map(|()| items)
    }
}

impl Stored for Vec<u8> {
    fn put(&self, out: &mut Writer) {
        out.bits.put_blob(self);
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        let bytes = input.bits.take_blob(usize::MAX)?;
        input.charge(bytes.len()).map(|()| bytes.to_vec())
    }
}

impl Stored for String {
    fn put(&self, out: &mut Writer) {
        out.bits.put_blob(self.as_bytes());
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        Self::from_utf8(input.take()?).map_err(|_| Fault::Malformed)
    }
}

impl Stored for Arc<str> {
    fn put(&self, out: &mut Writer) {
        let known = out.paths.get(self).copied();
        out.put(&known);
        if known.is_none() {
            out.paths.insert(self.clone(), out.paths.len() as u32);
            out.bits.put_blob(self.as_bytes());
        }
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        if let Some(known) = input.take::<Option<usize>>()? {
            return input.paths.get(known).cloned().ok_or(Fault::Malformed);
        }
        let path = Self::from(input.take::<String>()?);
        input.charge(2 * size_of::<Self>())?;
        input.paths.push(path.clone());
        Ok(path)
    }
}
