//! Options, arrays and tuples of other fields.

use arrayvec::ArrayVec;

use super::{Hints, PLAIN_FIELD, SyncData};
use crate::limits::MAX_FIELDS;
use crate::schema::condition::NO_VARIANT;
use crate::schema::derived::{named, present};
use crate::schema::{
    Codec, FieldDef, FieldKind, FieldLayout, FieldReader, FieldWriter, Value, When, member_fields,
};

/// A single field, or the selector of an enum, is optional in itself. Anything else follows a flag.
impl<T: SyncData> SyncData for Option<T> {
    fn fields(mut hints: Hints) -> Result<Vec<FieldDef>, String> {
        let none = hints.default.take_if(|default| *default == Value::None);
        let mut flag = FieldDef::new(PLAIN_FIELD, FieldKind::Bool);
        flag.default = hints.default.is_some().then_some(Value::Bool(true));
        let mut fields = T::fields(hints)?;
        let (first, rest) =
            fields.split_first_mut().ok_or("the `Option` holds no field: use a `bool`")?;
        let can_be_optional = match first.kind {
            FieldKind::Enum(_) => rest.iter().all(|field| field.when.is_some()),
            FieldKind::Reference => T::__SYNC_IS_OBJECT_ID,
            _ => rest.is_empty(),
        };
        if can_be_optional && !first.optional {
            first.optional = !T::__SYNC_IS_OBJECT_ID;
            first.default = first.default.take().or(none);
            return Ok(fields);
        }
        let members = present(named::<T>("Some", fields), When::True { field: flag.name.clone() });
        Ok([flag].into_iter().chain(members).collect())
    }

    #[inline]
    fn write(&self, out: &mut FieldWriter) {
        if is_flag(out.upcoming()) {
            return out.flagged(self.is_some(), |out| write_each(self.as_slice(), out));
        }
        match self {
            Some(value) => value.write(out),
            None => out.unselected(),
        }
    }

    #[inline]
    fn read(input: &mut FieldReader) -> Option<Self> {
        let read = |is_some, input: &mut FieldReader| match is_some {
            true => T::read(input).map(Some),
            false => Some(None),
        };
        if is_flag(input.upcoming()) {
            let is_some = input.bool()?;
            return input.selected(is_some.into(), |input| read(is_some, input));
        }
        let is_none = if T::__SYNC_IS_OBJECT_ID { input.no_reference() } else { input.none() };
        if is_none { input.selected(NO_VARIANT, |_| Some(None)) } else { read(true, input) }
    }
}

#[inline]
fn is_flag(field: Option<&FieldLayout>) -> bool {
    field.is_some_and(|field| field.selects.is_some() && matches!(field.codec, Codec::Bool))
}

/// Whether an array of this many floats is one field.
#[inline(always)]
pub(super) const fn is_vector(floats: usize) -> bool {
    matches!(floats, 2..=4)
}

#[inline]
pub(super) fn write_each<T: SyncData>(values: &[T], out: &mut FieldWriter) {
    values.iter().for_each(|value| value.write(out));
}

#[inline]
pub(super) fn read_each<T: SyncData, const N: usize>(input: &mut FieldReader) -> Option<[T; N]> {
    (0..N).map(|_| T::read(input)).collect::<Option<ArrayVec<T, N>>>()?.into_inner().ok()
}

impl<T: SyncData, const N: usize> SyncData for [T; N] {
    const IS_STRUCT: bool = T::__SYNC_COMPONENT.is_none() || !is_vector(N);

    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        if let Some(raw) = T::__SYNC_COMPONENT.filter(|_| is_vector(N)) {
            return hints.into_reals(N, raw);
        }
        let mut fields = Vec::new();
        for index in 0..N {
            fields.extend(member_fields::<T>(&index.to_string(), hints.clone())?);
            if fields.len() > MAX_FIELDS {
                return Err(format!(
                    "the array has more than {MAX_FIELDS} fields: use a `list`, or `Vec<u8>` for bytes"
                ));
            }
        }
        let is_scalar = |field: &FieldDef| {
            !matches!(
                field.kind,
                FieldKind::Vector(_) | FieldKind::Rotation { .. } | FieldKind::Direction { .. }
            )
        };
        if matches!(hints.default, Some(Value::Vector(_))) && fields.iter().any(is_scalar) {
            return Err("an array's `default` goes to every element: give one value".into());
        }
        Ok(fields)
    }

    #[inline(always)]
    fn write(&self, out: &mut FieldWriter) {
        T::__sync_write_array(self, out);
    }

    #[inline(always)]
    fn read(input: &mut FieldReader) -> Option<Self> {
        T::__sync_read_array(input)
    }
}

fn tuple_fields(
    members: Result<Vec<Vec<FieldDef>>, String>,
    hints: &Hints,
) -> Result<Vec<FieldDef>, String> {
    members.map(|members| members.concat()).map_err(|cause| match hints.none_left() {
        Ok(()) => cause,
        Err(_) => cause + " (a tuple's attributes go to every member: use a struct if they differ)",
    })
}

/// Implements the trait for the tuple of the members in brackets and the next, and so on for the rest.
macro_rules! tuples {
    ([$($type:ident $index:tt)*]) => {};
    ([$($type:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        tuples!(impl $($type $index)* $next $next_index);
        tuples!([$($type $index)* $next $next_index] $($rest)*);
    };
    (impl $($type:ident $index:tt)*) => {
        impl<$($type: SyncData),*> SyncData for ($($type,)*) {
            const IS_STRUCT: bool = true;

            fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
                let members = [$(member_fields::<$type>(stringify!($index), hints.clone())),*];
                tuple_fields(members.into_iter().collect(), &hints)
            }

            #[inline]
            fn write(&self, out: &mut FieldWriter) {
                $(self.$index.write(out);)*
            }

            #[inline]
            fn read(input: &mut FieldReader) -> Option<Self> {
                Some(($($type::read(input)?,)*))
            }
        }
    };
}
tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
