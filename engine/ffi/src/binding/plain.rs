//! A C struct as the value of a node. Nothing is copied or allocated on the way.

use std::cell::Cell;
use std::slice;

use syncgrove::__private::{FieldReader, FieldWriter, Hints};
use syncgrove::{Error, FieldDef, SyncData};

use super::some_value;
use crate::ids::{Number, given, to_object};
use crate::status::{Outcome, SgStatus::SG_SHORT_BUFFER};

/// The bytes of an integer.
#[derive(Clone, Copy)]
pub(super) enum Width {
    One = 1,
    Two = 2,
    Four = 4,
    Eight = 8,
}

/// What a member holds. Each count of floats has its own, so that one jump finds the fast path.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Form {
    Bool,
    Int(Width),
    Uint(Width),
    Float,
    Float2,
    Float3,
    Float4,
    Doubles(usize),
    Text { capacity: usize },
    Bytes { capacity: usize, length: (usize, Width) },
    Object,
}

impl Form {
    pub fn is_number(self) -> bool {
        !matches!(self, Self::Doubles(_) | Self::Text { .. } | Self::Bytes { .. } | Self::Object)
    }
}

/// Where one field is in the struct.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub form: Form,
    pub offset: usize,
    /// The offset of an optional field's flag.
    pub present: Option<usize>,
    /// For a field that can be absent.
    pub selector: Option<Selector>,
}

/// An earlier step, and the values of its member that make a field present.
#[derive(Clone, Copy)]
pub(super) struct Selector {
    pub step: usize,
    pub lowest: u64,
    pub highest: u64,
}

/// One struct in C's memory. Every offset that its methods take comes from its steps.
#[derive(Clone, Copy)]
pub(crate) struct Plain {
    steps: *const [Step],
    base: *mut u8,
}

thread_local! {
    /// `SyncData::read` takes no argument that could say where the value is to go.
    static DESTINATION: Cell<Option<Plain>> = const { Cell::new(None) };
    /// The last read met text or bytes that did not fit.
    static IS_CUT_SHORT: Cell<bool> = const { Cell::new(false) };
}

impl Plain {
    /// # Safety
    /// While this is used, `steps` lasts and `base` points to a struct with all their members. It
    /// is writable if it is to be filled.
    #[inline]
    pub(super) unsafe fn new(steps: &[Step], base: *mut u8) -> Self {
        Self { steps, base }
    }

    /// Runs one of the engine's reads so that it fills this struct.
    #[inline]
    pub fn fill(self, read: impl FnOnce() -> Option<Self>) -> Outcome {
        DESTINATION.set(Some(self));
        let result = read();
        DESTINATION.set(None);
        match IS_CUT_SHORT.take() {
            false => some_value(result).map(drop),
            true => Err(SG_SHORT_BUFFER.because("text or bytes are longer than their member")),
        }
    }

    /// Fails if text or bytes are not well formed, which `SyncData::write` could not report.
    pub(super) fn check_strings(self) -> Result<(), Error> {
        let fault =
            self.steps().iter().filter(|step| self.holds(step)).find_map(|step| match step.form {
                Form::Text { capacity } if self.text(step.offset, capacity).is_none() => {
                    Some("a text member must hold UTF-8 and a NUL")
                }
                Form::Bytes { capacity, length } if self.unsigned(length) > capacity as u64 => {
                    Some("a length member counts more bytes than their array has")
                }
                _ => None,
            });
        fault.map_or(Ok(()), |fault| Err(Error::Invalid(fault.into())))
    }

    /// Whether the struct has a value for the field. Members that it rules out are not looked at, as
    /// they may be in a union, or never have been set.
    #[inline]
    fn holds(self, step: &Step) -> bool {
        step.selector.is_none_or(|selector| self.selects(selector))
            && step.present.is_none_or(|flag| self.load::<u8>(flag) != 0)
    }

    fn selects(self, Selector { step, lowest, highest }: Selector) -> bool {
        let step = &self.steps()[step];
        let value = || match step.form {
            Form::Int(width) => self.signed((step.offset, width)).max(0).cast_unsigned(),
            Form::Uint(width) => self.unsigned((step.offset, width)),
            _ => (self.load::<u8>(step.offset) != 0).into(),
        };
        self.holds(step) && (lowest..=highest).contains(&value())
    }

    #[inline(always)]
    fn steps(&self) -> &[Step] {
        // SAFETY: they last, by the promise made to `new`.
        unsafe { &*self.steps }
    }

    /// Unaligned, so that a packed struct works too.
    #[inline(always)]
    fn load<T: Copy>(self, offset: usize) -> T {
        // SAFETY: the binding has checked that a member of this size is there. `T` is numbers.
        unsafe { self.base.add(offset).cast::<T>().read_unaligned() }
    }

    #[inline(always)]
    fn store<T: Copy>(self, offset: usize, value: T) {
        // SAFETY: as for `load`, and only a struct that is being filled is stored to.
        unsafe { self.base.add(offset).cast::<T>().write_unaligned(value) }
    }

    fn bytes(&self, offset: usize, length: usize) -> &[u8] {
        // SAFETY: callers stay within the member's capacity, and within what C has set.
        unsafe { slice::from_raw_parts(self.base.add(offset), length) }
    }

    fn text(&self, offset: usize, capacity: usize) -> Option<&str> {
        // What follows the NUL may never have been set, so it must not be looked at.
        let length = (0..capacity).find(|index| self.load::<u8>(offset + index) == 0)?;
        str::from_utf8(self.bytes(offset, length)).ok()
    }

    #[inline(always)]
    fn unsigned(self, (offset, width): (usize, Width)) -> u64 {
        match width {
            Width::One => self.load::<u8>(offset).into(),
            Width::Two => self.load::<u16>(offset).into(),
            Width::Four => self.load::<u32>(offset).into(),
            Width::Eight => self.load(offset),
        }
    }

    #[inline(always)]
    fn signed(self, (offset, width): (usize, Width)) -> i64 {
        let unused = 64 - 8 * width as u32;
        (self.unsigned((offset, width)) << unused).cast_signed() >> unused
    }

    #[inline(always)]
    fn store_low_bytes(self, (offset, width): (usize, Width), number: i128) {
        match width {
            Width::One => self.store(offset, number as u8),
            Width::Two => self.store(offset, number as u16),
            Width::Four => self.store(offset, number as u32),
            Width::Eight => self.store(offset, number as u64),
        }
    }

    #[inline(always)]
    fn store_floats<const N: usize>(self, offset: usize, input: &mut FieldReader) -> Option<()> {
        input.f64s::<N>().map(|values| self.store(offset, values.map(|value| value as f32)))
    }

    /// Returns how many bytes it stored.
    fn store_string(self, offset: usize, room: usize, input: &mut FieldReader) -> Option<usize> {
        // SAFETY: `room` is within the member's capacity, and the reader only writes to it.
        let out = unsafe { slice::from_raw_parts_mut(self.base.add(offset), room) };
        let length = input.bytes_into(out)?;
        if length > room {
            IS_CUT_SHORT.set(true);
        }
        Some(length.min(room))
    }

    #[inline(always)]
    fn write_number(self, step: &Step, out: &mut FieldWriter) {
        let offset = step.offset;
        match step.form {
            Form::Float => out.f32s::<1>(self.load(offset)),
            Form::Float2 => out.f32s::<2>(self.load(offset)),
            Form::Float3 => out.f32s::<3>(self.load(offset)),
            Form::Float4 => out.f32s::<4>(self.load(offset)),
            Form::Int(width) => out.int(self.signed((offset, width)).into()),
            Form::Uint(width) => out.int(self.unsigned((offset, width)).into()),
            _ => out.bool(self.load::<u8>(offset) != 0),
        }
    }

    fn write_other(self, step: &Step, out: &mut FieldWriter) {
        let offset = step.offset;
        match step.form {
            Form::Doubles(count) => {
                let mut values = [0.0; 4];
                (0..count).for_each(|index| values[index] = self.load(offset + 8 * index));
                out.f64s(&values[..count]);
            }
            Form::Text { capacity } => out.text(self.text(offset, capacity).unwrap_or_default()),
            Form::Bytes { capacity, length } => {
                out.bytes(self.bytes(offset, self.unsigned(length).min(capacity as u64) as usize));
            }
            _ => out.reference(given(self.load(offset)).map(to_object)),
        }
    }

    #[inline(always)]
    fn read_step(self, step: &Step, input: &mut FieldReader) -> Option<()> {
        let offset = step.offset;
        match step.form {
            Form::Bool => self.store(offset, input.bool()?),
            Form::Int(width) => {
                let half = 1 << (8 * width as u32 - 1);
                self.store_low_bytes((offset, width), input.int()?.clamp(-half, half - 1));
            }
            Form::Uint(width) => {
                self.store_low_bytes((offset, width), input.int()?.clamp(0, width.max()))
            }
            Form::Float => self.store_floats::<1>(offset, input)?,
            Form::Float2 => self.store_floats::<2>(offset, input)?,
            Form::Float3 => self.store_floats::<3>(offset, input)?,
            Form::Float4 => self.store_floats::<4>(offset, input)?,
            Form::Doubles(1) => self.store(offset, input.f64s::<1>()?),
            Form::Doubles(2) => self.store(offset, input.f64s::<2>()?),
            Form::Doubles(3) => self.store(offset, input.f64s::<3>()?),
            Form::Doubles(_) => self.store(offset, input.f64s::<4>()?),
            Form::Text { capacity } => {
                self.store(offset + self.store_string(offset, capacity - 1, input)?, 0u8);
            }
            Form::Bytes { capacity, length } => {
                let room = length.1.max().min(capacity as i128) as usize;
                self.store_low_bytes(length, self.store_string(offset, room, input)? as i128);
            }
            Form::Object => self.store(offset, input.reference()?.number()),
        }
        Some(())
    }
}

impl Width {
    /// The highest unsigned number.
    fn max(self) -> i128 {
        (1 << (8 * self as u32)) - 1
    }
}

impl SyncData for Plain {
    fn fields(_: Hints) -> Result<Vec<FieldDef>, String> {
        Err("a C struct gets its fields from its binding".into())
    }

    #[inline]
    fn write(&self, out: &mut FieldWriter) {
        for step in self.steps() {
            match self.holds(step) {
                false => out.none(),
                true if step.form.is_number() => self.write_number(step, out),
                true => self.write_other(step, out),
            }
        }
    }

    #[inline]
    fn read(input: &mut FieldReader) -> Option<Self> {
        let plain = DESTINATION.get()?;
        for step in plain.steps() {
            if input.absent() {
                continue;
            }
            let is_held = step.present.is_none_or(|flag| {
                let is_held = !input.none();
                plain.store(flag, is_held);
                is_held
            });
            if is_held {
                plain.read_step(step, input)?;
            }
        }
        input.is_done().then_some(plain)
    }
}

/// A struct whose fields are all numbers, and always present. Without the other cases the writer
/// stays in registers, which a batch needs to keep up with a derived type.
pub(crate) struct Numbers(pub Plain);

impl SyncData for Numbers {
    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        Plain::fields(hints)
    }

    #[inline(always)]
    fn write(&self, out: &mut FieldWriter) {
        for step in self.0.steps() {
            self.0.write_number(step, out);
        }
    }

    fn read(input: &mut FieldReader) -> Option<Self> {
        Plain::read(input).map(Self)
    }
}
