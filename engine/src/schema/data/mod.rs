//! Rust types as the fields of a node.

#[cfg(feature = "_bevy")]
pub mod bevy;
mod compound;
mod hints;
mod ids_and_time;
mod math;
mod plain;
mod vec;

pub use self::hints::Hints;
use super::field::FieldDef;
use super::field_reader::FieldReader;
use super::field_writer::FieldWriter;

/// Of a rotation, an angle or a direction.
pub(super) const DEFAULT_BITS: u8 = 10;
/// The name of the single field of a plain value, so that renaming its node breaks no client.
pub(super) const PLAIN_FIELD: &str = "value";

/// The value of a data node, an element or a call's arguments. Derive it.
///
/// It is implemented for:
///
/// - `bool`, the integers of up to 64 bits, `f32`, `f64` and `String`
/// - `Duration`, [`Time`](crate::Time), [`Tick`](crate::Tick), [`ObjectId`](crate::ObjectId) and
///   [`PlayerId`](crate::PlayerId)
/// - the vectors, points and quaternions of `mint`, and with the feature `glam` those of `glam`
/// - with `syncgrove-bevy`, Bevy's `Entity` and `Transform`
/// - arrays, tuples, `Option`s and bounded `Vec`s of any of these, and of derived types
/// - `()` for a call without arguments, and `Vec<Value>` or `Cow<[Value]>` for a run-time schema
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of a node",
    note = "derive `SyncData` for it, or send another crate's type with `#[sync(as = Wire)]`",
    note = "for a nested `SyncTree` add `parent`, and for a collection `list` or `map`"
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

    // The prefix keeps these from clashing with the items of a game's own traits.

    /// Whether it is a bare `ObjectId`, whose field can be empty without being optional.
    #[doc(hidden)]
    const __SYNC_IS_OBJECT_ID: bool = false;
    /// How a vector keeps it without a range, if it is a float. An array leaves its form to its
    /// element, since two to four floats are one vector.
    #[doc(hidden)]
    const __SYNC_COMPONENT: Option<super::Real> = None;
    #[doc(hidden)]
    fn __sync_write_array<const N: usize>(values: &[Self; N], out: &mut FieldWriter) {
        compound::write_each(values, out);
    }
    #[doc(hidden)]
    fn __sync_read_array<const N: usize>(input: &mut FieldReader) -> Option<[Self; N]> {
        compound::read_each(input)
    }
    #[doc(hidden)]
    fn __sync_vec_fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        vec::fields::<Self>(hints)
    }
    #[doc(hidden)]
    fn __sync_write_vec(elements: &[Self], out: &mut FieldWriter) {
        vec::write(elements, out);
    }
    #[doc(hidden)]
    fn __sync_read_vec(input: &mut FieldReader) -> Option<Vec<Self>> {
        vec::read(input)
    }
}

/// Implements [`SyncData`] from three expressions, and any items that replace the provided ones.
macro_rules! sync_data {
    ($type:ty, |$hints:pat_param| $fields:expr, |$value:pat_param, $out:pat_param| $write:expr, |$input:pat_param| $read:expr $(; $($more:item)*)?) => {
        impl SyncData for $type {
            $($($more)*)?

            fn fields($hints: $crate::schema::Hints) -> Result<Vec<$crate::schema::FieldDef>, String> {
                $fields
            }

            #[inline(always)]
            fn write(&self, $out: &mut $crate::schema::FieldWriter) {
                let $value = self;
                $write
            }

            #[inline(always)]
            fn read($input: &mut $crate::schema::FieldReader) -> Option<Self> {
                $read
            }
        }
    };
}
use sync_data;
