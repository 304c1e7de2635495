//! What a field can hold, and its values at run time.

use super::When;
use crate::ids::ObjectId;

/// How one real number is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Real {
    /// A multiple of `step`. A write is rounded to the nearest one (ties to even) and clamped to
    /// the range; NaN is taken as zero.
    Quantized {
        /// The lowest value.
        min: f64,
        /// The highest value.
        max: f64,
        /// The distance between neighbouring values.
        step: f64,
    },
    /// The bits of an `f32`. Only the server may write NaN or an infinity to a node.
    F32,
    /// The bits of an `f64`. Only the server may write NaN or an infinity to a node.
    F64,
}

/// The sort of value that a field holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FieldKind {
    /// True or false.
    Bool,
    /// An integer of up to 64 bits, signed or not. A write outside the range is clamped.
    Int {
        /// The lowest value.
        min: i128,
        /// The highest value.
        max: i128,
    },
    /// One of these named variants. A derived enum reads a variant that it does not know as its first;
    /// a `Value` has the server's index.
    Enum(Vec<String>),
    /// A real number.
    Float(Real),
    /// Two to four real numbers.
    Vector(Vec<Real>),
    /// A unit quaternion (x, y, z, w), kept as its three smallest components. A write that has no
    /// length, or is not finite, is the identity.
    Rotation {
        /// Bits for each of the three, from 4 to 22.
        bits: u8,
    },
    /// UTF-8 text. A longer write is an error.
    Text {
        /// The most bytes.
        max_len: u32,
    },
    /// Plain bytes. A longer write is an error.
    Bytes {
        /// The most bytes.
        max_len: u32,
    },
    /// Another object, or none.
    Reference,
    /// Radians. A write wraps into the range from -π up to π; one that is not finite is zero.
    Angle {
        /// From 2 to 22. A turn has 2^`bits` steps.
        bits: u8,
    },
    /// A unit vector (x, y, z), kept as two numbers. A write is normalized; one that has no length,
    /// or is not finite, is (1, 0, 0).
    Direction {
        /// Bits for each of the two, from 4 to 20.
        bits: u8,
    },
}

/// What a vector means to interest, prediction and blending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// In metres. A type's first position is where its objects are.
    Position,
    /// In metres per second: how the position in the same node changes.
    Velocity,
}

/// One field of a data node, a collection's element or a call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FieldDef {
    /// Identifies the field across versions of a schema.
    pub name: String,
    /// What it holds.
    pub kind: FieldKind,
    /// Whether it can also hold nothing.
    pub optional: bool,
    /// What it means to the engine, if anything.
    pub role: Option<Role>,
    /// Its value until it is written, and on a client whose server lacks it. Without one: nothing
    /// if optional, otherwise the value nearest to zero, empty or the identity.
    pub default: Option<Value>,
    /// When it is present, if not always.
    pub when: Option<When>,
    /// In an input: it is an action, which one tick takes and no guess repeats.
    pub one_off: bool,
}

impl FieldDef {
    /// A field that always has a value.
    pub fn new(name: impl Into<String>, kind: FieldKind) -> Self {
        Self {
            name: name.into(),
            kind,
            optional: false,
            role: None,
            default: None,
            when: None,
            one_off: false,
        }
    }

    /// Lets the field hold nothing.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Sets [`Self::one_off`].
    pub fn one_off(self) -> Self {
        Self { one_off: true, ..self }
    }

    /// Sets [`Self::role`].
    pub fn role(self, role: Role) -> Self {
        Self { role: Some(role), ..self }
    }

    /// Sets [`Self::when`].
    pub fn when(self, when: When) -> Self {
        Self { when: Some(when), ..self }
    }

    /// Sets [`Self::default`].
    pub fn default_value(self, value: impl Into<Value>) -> Self {
        Self { default: Some(value.into()), ..self }
    }
}

/// The value of one field, for schemas that are known only at run time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An optional field or a reference that holds nothing, or a field that is [absent](When).
    None,
    /// For [`FieldKind::Bool`].
    Bool(bool),
    /// For [`FieldKind::Int`], and the variant's index for [`FieldKind::Enum`].
    Int(i128),
    /// For [`FieldKind::Float`] and [`FieldKind::Angle`].
    Float(f64),
    /// For [`FieldKind::Vector`], [`FieldKind::Rotation`] and [`FieldKind::Direction`].
    Vector(Vec<f64>),
    /// For [`FieldKind::Text`].
    Text(String),
    /// For [`FieldKind::Bytes`].
    Bytes(Vec<u8>),
    /// For [`FieldKind::Reference`].
    Reference(ObjectId),
}

macro_rules! value_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(Bool: bool);
value_from!(Int: i8, i16, i32, i64, i128, u8, u16, u32, u64);
value_from!(Float: f32, f64);
value_from!(Vector: [f64; 2], [f64; 3], [f64; 4]);
value_from!(Text: &str, String);
value_from!(Bytes: Vec<u8>);
value_from!(Reference: ObjectId);

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}

impl From<isize> for Value {
    fn from(value: isize) -> Self {
        Self::Int(value as i128)
    }
}

impl<const N: usize> From<[f32; N]> for Value {
    fn from(values: [f32; N]) -> Self {
        Self::Vector(values.map(f64::from).into())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, T::into)
    }
}
