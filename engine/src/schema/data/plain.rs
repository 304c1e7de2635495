//! Numbers, text and run-time values.

use std::borrow::Cow;

use super::compound::{is_vector, read_each, write_each};
use super::{Hints, SyncData, sync_data, vec};
use crate::schema::{
    Codec, FieldDef, FieldKind, FieldLayout, FieldReader, FieldWriter, Real, Value,
};

/// `array::map` would not be inlined.
#[inline(always)]
fn narrowed<const N: usize>(values: [f64; N]) -> [f32; N] {
    let mut narrow = [0.0; N];
    narrow.iter_mut().zip(&values).for_each(|(narrow, &value)| *narrow = value as f32);
    narrow
}

fn is_bytes(field: Option<&FieldLayout>) -> bool {
    field.is_some_and(|field| matches!(field.codec, Codec::Short { .. } | Codec::Long { .. }))
}

macro_rules! integers {
    ($($type:ty as $declared:ty $({ $($more:item)* })?),*) => {$(
        sync_data!(
            $type,
            |hints| hints.into_int(<$declared>::MIN.into(), <$declared>::MAX.into()),
            |&value, out| out.int(value as i128),
            // A newer server may have a wider range.
            |input| input.int().map(|value| value.clamp(Self::MIN as i128, Self::MAX as i128) as Self)
            $(; $($more)*)?
        );
    )*};
}
integers!(i8 as i8, i16 as i16, i64 as i64, u16 as u16, u32 as u32, u64 as u64);
integers!(u8 as u8 {
    fn __sync_vec_fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        hints.into_string(|max_len| FieldKind::Bytes { max_len })
    }
    fn __sync_write_vec(bytes: &[Self], out: &mut FieldWriter) {
        out.bytes(bytes);
    }
    fn __sync_read_vec(input: &mut FieldReader) -> Option<Vec<Self>> {
        input.bytes()
    }
});
// Beside an untyped `Node::new`, Rust takes `vec![1, 2]` for a `Vec<i32>`. It must do for bytes.
integers!(i32 as i32 {
    fn __sync_write_vec(numbers: &[Self], out: &mut FieldWriter) {
        let bytes = || numbers.iter().map(|&number| u8::try_from(number).ok()).collect();
        match is_bytes(out.upcoming()).then(bytes).flatten() {
            Some(bytes) => Vec::<u8>::write(&bytes, out),
            None => vec::write(numbers, out),
        }
    }
    fn __sync_read_vec(input: &mut FieldReader) -> Option<Vec<Self>> {
        match is_bytes(input.upcoming()) {
            true => Some(input.bytes()?.into_iter().map(Self::from).collect()),
            false => vec::read(input),
        }
    }
});
// A schema is the same on every platform.
integers!(isize as i64, usize as u64);

sync_data!(
    f32,
    |hints| hints.into_reals(1, Real::F32),
    |&value, out| out.f32s([value]),
    |input| input.f64s().map(|[value]| value as f32);
    const __SYNC_COMPONENT: Option<Real> = Some(Real::F32);
    #[inline(always)]
    fn __sync_write_array<const N: usize>(values: &[Self; N], out: &mut FieldWriter) {
        if is_vector(N) { out.f32s(*values) } else { write_each(values, out) }
    }
    #[inline(always)]
    fn __sync_read_array<const N: usize>(input: &mut FieldReader) -> Option<[Self; N]> {
        if is_vector(N) { Some(narrowed(input.f64s()?)) } else { read_each(input) }
    }
);
sync_data!(
    f64,
    |hints| hints.into_reals(1, Real::F64),
    |&value, out| out.f64s(&[value]),
    |input| input.f64s().map(|[value]| value);
    const __SYNC_COMPONENT: Option<Real> = Some(Real::F64);
    #[inline(always)]
    fn __sync_write_array<const N: usize>(values: &[Self; N], out: &mut FieldWriter) {
        if is_vector(N) { out.f64s(values) } else { write_each(values, out) }
    }
    #[inline(always)]
    fn __sync_read_array<const N: usize>(input: &mut FieldReader) -> Option<[Self; N]> {
        if is_vector(N) { input.f64s() } else { read_each(input) }
    }
);

sync_data!((), |hints| hints.none_left().map(|()| Vec::new()), |_, _| (), |_| Some(()));
sync_data!(
    bool,
    |hints| hints.into_field(FieldKind::Bool),
    |&value, out| out.bool(value),
    |input| input.bool()
);
sync_data!(
    String,
    |hints| hints.into_string(|max_len| FieldKind::Text { max_len }),
    |text, out| out.text(text),
    |input| input.text()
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
