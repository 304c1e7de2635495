//! Rust types as the fields of a node.

use std::borrow::Cow;

use super::field::{FieldDef, FieldKind, Real, Role, Value};
use super::field_reader::FieldReader;
use super::field_writer::FieldWriter;
use crate::ids::ObjectId;

pub(super) const DEFAULT_ROTATION_BITS: u8 = 10;
/// The name of the single field of a plain value, so that renaming its node breaks no client.
pub(super) const PLAIN_FIELD: &str = "value";

/// The value of a data node, an element or a call's arguments. Derive it.
///
/// It is implemented for `bool`, the integers, `f32` and `f64`, arrays of two to four floats, the
/// `mint` vectors, points and quaternions, `String`, `Vec<u8>`, `Option<ObjectId>`, `Option` of any
/// single field, `()` for a call without arguments, and `Vec<Value>` or `Cow<[Value]>` for a
/// run-time schema.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a node",
    note = "derive `SyncData` for it; for a nested `SyncTree` add `parent`, and for a collection `list` or `map`"
)]
pub trait SyncData: Sized {
    /// Whether its fields have names of their own, which a struct around it keeps behind a prefix.
    #[doc(hidden)]
    const IS_STRUCT: bool = false;
    #[doc(hidden)]
    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String>;
    #[doc(hidden)]
    fn write(&self, out: &mut FieldWriter);
    #[doc(hidden)]
    fn read(input: &mut FieldReader) -> Option<Self>;
}

/// What a field's attributes say about it.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// One range for all components, or one for each.
    pub ranges: Vec<(Value, Value)>,
    /// The step of a quantized float or vector.
    pub step: Option<f64>,
    /// Marks four floats as a rotation.
    pub rotation: bool,
    /// The bits of each rotation component.
    pub bits: Option<u8>,
    /// The bound on text or bytes.
    pub max_len: Option<u32>,
    /// Position or velocity.
    pub role: Option<Role>,
    /// The value that stands in for a missing one.
    pub default: Option<Value>,
}

impl Hints {
    /// Fails on any hint that the type has not taken out.
    pub fn none_left(&self) -> Result<(), String> {
        let given = [
            ("range", !self.ranges.is_empty()),
            ("step", self.step.is_some()),
            ("rotation", self.rotation),
            ("bits", self.bits.is_some()),
            ("max_len", self.max_len.is_some()),
            ("position` or `velocity", self.role.is_some()),
            ("default", self.default.is_some()),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some((name, _)) => Err(format!("`{name}` does not apply to this type: remove it")),
            None => Ok(()),
        }
    }

    /// The single field of a plain value. It is named "value".
    pub fn into_field(mut self, kind: FieldKind) -> Result<Vec<FieldDef>, String> {
        let field = FieldDef {
            role: self.role.take(),
            default: self.default.take(),
            ..FieldDef::new(PLAIN_FIELD, kind)
        };
        self.none_left().map(|()| vec![field])
    }

    fn into_int(mut self, lowest: i128, highest: i128) -> Result<Vec<FieldDef>, String> {
        let (min, max) = match std::mem::take(&mut self.ranges)[..] {
            [] => (lowest, highest),
            [(Value::Int(min), Value::Int(max))] if lowest <= min && max <= highest => (min, max),
            _ => {
                return Err(format!(
                    "the range must be one pair of integers from {lowest} to {highest}"
                ));
            }
        };
        self.into_field(FieldKind::Int { min, max })
    }

    fn into_reals(mut self, count: usize, raw: Real) -> Result<Vec<FieldDef>, String> {
        if count == 4 && std::mem::take(&mut self.rotation) {
            let bits = self.bits.take().unwrap_or(DEFAULT_ROTATION_BITS);
            return self.into_field(FieldKind::Rotation { bits });
        }
        let number = |bound: &Value| match *bound {
            Value::Int(bound) => Ok(bound as f64),
            Value::Float(bound) => Ok(bound),
            _ => Err("a range is made of numbers".to_string()),
        };
        let ranges = std::mem::take(&mut self.ranges);
        let axes = match (ranges.len(), self.step.take()) {
            (0, None) => vec![raw; count],
            (0, _) | (_, None) => {
                return Err(
                    "give both `range` and `step` to quantize, or neither to send all bits".into(),
                );
            }
            (given, Some(step)) if given == 1 || given == count => (ranges
                .iter()
                .cycle()
                .take(count))
            .map(|(min, max)| Ok(Real::Quantized { min: number(min)?, max: number(max)?, step }))
            .collect::<Result<_, String>>()?,
            (given, _) => {
                return Err(format!(
                    "{given} ranges for {count} components: give one, or one for each"
                ));
            }
        };
        self.into_field(if count == 1 {
            FieldKind::Float(axes[0])
        } else {
            FieldKind::Vector(axes)
        })
    }

    fn into_string(mut self, kind: fn(u32) -> FieldKind) -> Result<Vec<FieldDef>, String> {
        let max_len =
            self.max_len.take().ok_or("add `max_len = N`, the most bytes that it may hold")?;
        self.into_field(kind(max_len))
    }
}

/// Implements [`SyncData`] from three expressions.
macro_rules! sync_data {
    ($type:ty, |$hints:pat_param| $fields:expr, |$value:pat_param, $out:pat_param| $write:expr, |$input:pat_param| $read:expr) => {
        impl SyncData for $type {
            fn fields($hints: Hints) -> Result<Vec<FieldDef>, String> {
                $fields
            }

            #[inline(always)]
            fn write(&self, $out: &mut FieldWriter) {
                let $value = self;
                $write
            }

            #[inline(always)]
            fn read($input: &mut FieldReader) -> Option<Self> {
                $read
            }
        }
    };
}

/// `array::map` would not be inlined.
#[inline(always)]
fn narrowed<const N: usize>(values: [f64; N]) -> [f32; N] {
    let mut narrow = [0.0; N];
    narrow.iter_mut().zip(&values).for_each(|(narrow, &value)| *narrow = value as f32);
    narrow
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        sync_data!(
            $type,
            |hints| hints.into_int(Self::MIN.into(), Self::MAX.into()),
            |&value, out| out.int(value.into()),
            // A newer server may have a wider range.
            |input| input.int().map(|value| value.clamp(Self::MIN.into(), Self::MAX.into()) as Self)
        );
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! vectors {
    ($($count:literal),*) => {$(
        sync_data!(
            [f32; $count],
            |hints| hints.into_reals($count, Real::F32),
            |&values, out| out.f32s(values),
            |input| Some(narrowed(input.f64s()?))
        );
        sync_data!([f64; $count], |hints| hints.into_reals($count, Real::F64), |values, out| out.f64s(values), |input| input.f64s());
    )*};
}
vectors!(2, 3, 4);

macro_rules! mint_types {
    ($float:ty: $($name:ident $count:literal $is_rotation:literal),*) => {$(
        sync_data!(
            mint::$name<$float>,
            |hints| <[$float; $count]>::fields(Hints { rotation: hints.rotation | $is_rotation, ..hints }),
            |&value, out| <[$float; $count]>::write(&value.into(), out),
            |input| <[$float; $count]>::read(input).map(Self::from)
        );
    )*};
}
mint_types!(f32: Vector2 2 false, Vector3 3 false, Vector4 4 false, Point2 2 false, Point3 3 false, Quaternion 4 true);
mint_types!(f64: Vector2 2 false, Vector3 3 false, Vector4 4 false, Point2 2 false, Point3 3 false, Quaternion 4 true);

sync_data!((), |hints| hints.none_left().map(|()| Vec::new()), |_, _| (), |_| Some(()));
sync_data!(
    bool,
    |hints| hints.into_field(FieldKind::Bool),
    |&value, out| out.bool(value),
    |input| input.bool()
);
sync_data!(f32, |hints| hints.into_reals(1, Real::F32), |&value, out| out.f32s([value]), |input| {
    input.f64s().map(|[value]| value as f32)
});
sync_data!(
    f64,
    |hints| hints.into_reals(1, Real::F64),
    |&value, out| out.f64s(&[value]),
    |input| input.f64s().map(|[value]| value)
);
sync_data!(
    String,
    |hints| hints.into_string(|max_len| FieldKind::Text { max_len }),
    |text, out| out.text(text),
    |input| input.text()
);
sync_data!(
    Vec<u8>,
    |hints| hints.into_string(|max_len| FieldKind::Bytes { max_len }),
    |bytes, out| out.bytes(bytes),
    |input| input.bytes()
);
sync_data!(
    Option<ObjectId>,
    |hints| hints.into_field(FieldKind::Reference),
    |&target, out| out.reference(target),
    |input| input.reference()
);
sync_data!(
    Vec<Value>,
    |_| Err("`Vec<Value>` has no fields of its own: describe them with `FieldDef`".into()),
    |values, out| values.iter().for_each(|value| out.value(value)),
    |input| Some(std::iter::from_fn(|| input.value()).collect())
);
sync_data!(
    Cow<'_, [Value]>,
    |hints| Vec::<Value>::fields(hints),
    |values, out| values.iter().for_each(|value| out.value(value)),
    |input| Vec::<Value>::read(input).map(Cow::Owned)
);

impl<T: SyncData> SyncData for Option<T> {
    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        match <[_; 1]>::try_from(T::fields(hints)?) {
            Ok([field]) if !field.optional => Ok(vec![field.optional()]),
            _ => Err("an `Option` holds one plain field: put an `Option` around each field of the struct".into()),
        }
    }

    #[inline]
    fn write(&self, out: &mut FieldWriter) {
        match self {
            Some(value) => value.write(out),
            None => out.none(),
        }
    }

    #[inline]
    fn read(input: &mut FieldReader) -> Option<Self> {
        if input.none() { Some(None) } else { T::read(input).map(Some) }
    }
}
