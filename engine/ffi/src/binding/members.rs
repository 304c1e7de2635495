//! Matches the members of a C struct with the fields of a node.

use syncgrove::{FieldDef, FieldKind, When};

use super::plain::{Form, Selector, Step, Width};
use crate::memory::SgText;

/// The C type of a member. Its size gives the width of an integer and the length of an array.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SgAs(pub u32);

impl SgAs {
    /// A `bool`.
    pub const BOOL: Self = Self(0);
    /// `int8_t` to `int64_t` or an enum, for an integer or an enum. A read is clamped to it.
    pub const INT: Self = Self(1);
    /// `uint8_t` to `uint64_t`, likewise.
    pub const UINT: Self = Self(2);
    /// A `float` for each component of a float, a vector, a rotation, an angle or a direction.
    pub const FLOAT: Self = Self(3);
    /// A `double` for each component.
    pub const DOUBLE: Self = Self(4);
    /// An array of `char` that holds text and its NUL. `max_len + 1` is always enough.
    pub const TEXT: Self = Self(5);
    /// An array of bytes. Its field needs a length member too.
    pub const BYTES: Self = Self(6);
    /// An `SgObject`, for a reference.
    pub const OBJECT: Self = Self(7);
    /// A second member for a field of bytes: an unsigned integer that counts them.
    pub const LENGTH: Self = Self(8);
    /// A further member for an optional field: a `bool` that says whether it holds a value.
    pub const PRESENT: Self = Self(9);
}

/// Where your struct keeps a field. `SG_MEMBER` makes one.
#[repr(C)]
pub struct SgMember {
    /// Of this struct.
    pub size: usize,
    /// The field's name.
    pub field: SgText,
    /// The member's `offsetof`.
    pub offset: usize,
    /// The member's `sizeof`.
    pub bytes: usize,
    /// The member's type.
    pub c_type: SgAs,
    /// Must be 0.
    pub reserved: u32,
}

/// What decides whether a field that is present `when` is, among the `fields` of a built schema.
fn selector(fields: &[FieldDef], when: &When) -> Option<Selector> {
    let step = fields.iter().position(|field| field.name == when.field())?;
    let (lowest, highest) = match (when, &fields[step].kind) {
        (When::Variant { variant, .. }, FieldKind::Enum(variants)) => {
            let index = variants.iter().position(|own| own == variant)? as u64;
            (index, index)
        }
        (&When::Above { count, .. }, _) => (u64::from(count) + 1, u64::MAX),
        _ => (1, 1),
    };
    Some(Selector { step, lowest, highest })
}

/// How to move the value of one of the `fields`, given all the members that name it.
pub(super) fn step(
    fields: &[FieldDef],
    field: &FieldDef,
    mut members: Vec<&SgMember>,
) -> Result<Step, String> {
    let mut take = |c_types: &[SgAs]| {
        let index = members.iter().position(|member| c_types.contains(&member.c_type))?;
        Some(members.swap_remove(index))
    };
    let reals = [SgAs::FLOAT, SgAs::DOUBLE];
    let (c_types, needs, count): (&[_], _, _) = match &field.kind {
        FieldKind::Bool => (&[SgAs::BOOL], "SG_AS_BOOL", 1),
        FieldKind::Int { .. } | FieldKind::Enum(_) => {
            (&[SgAs::INT, SgAs::UINT], "SG_AS_INT or SG_AS_UINT", 1)
        }
        FieldKind::Direction { .. } => (&reals, "SG_AS_FLOAT or SG_AS_DOUBLE", 3),
        FieldKind::Float(_) | FieldKind::Angle { .. } => (&reals, "SG_AS_FLOAT or SG_AS_DOUBLE", 1),
        FieldKind::Vector(axes) => (&reals, "SG_AS_FLOAT or SG_AS_DOUBLE", axes.len()),
        FieldKind::Rotation { .. } => (&reals, "SG_AS_FLOAT or SG_AS_DOUBLE", 4),
        FieldKind::Text { .. } => (&[SgAs::TEXT], "SG_AS_TEXT", 1),
        FieldKind::Bytes { .. } => (&[SgAs::BYTES], "SG_AS_BYTES", 1),
        FieldKind::Reference => (&[SgAs::OBJECT], "SG_AS_OBJECT", 1),
        _ => return Err("is of a kind that C cannot hold".into()),
    };
    let member = take(c_types).ok_or_else(|| format!("needs a member that is {needs}"))?;
    let sized = |bytes: usize, form: Form| match member.bytes == bytes {
        true => Ok(form),
        false => Err(format!("needs a member of {bytes} bytes, not {}", member.bytes)),
    };
    let form = match member.c_type {
        SgAs::BOOL => sized(1, Form::Bool)?,
        SgAs::INT => Form::Int(width(member)?),
        SgAs::UINT => Form::Uint(width(member)?),
        SgAs::FLOAT => {
            sized(4 * count, [Form::Float, Form::Float2, Form::Float3, Form::Float4][count - 1])?
        }
        SgAs::DOUBLE => sized(8 * count, Form::Doubles(count))?,
        SgAs::TEXT => Form::Text { capacity: member.bytes },
        SgAs::BYTES => {
            let length = take(&[SgAs::LENGTH]).ok_or("needs a member that is SG_AS_LENGTH")?;
            Form::Bytes { capacity: member.bytes, length: (length.offset, width(length)?) }
        }
        _ => sized(8, Form::Object)?,
    };
    let present = field.optional.then(|| match take(&[SgAs::PRESENT]) {
        Some(flag) if flag.bytes == 1 => Ok(flag.offset),
        _ => Err("is optional, and needs a bool member that is SG_AS_PRESENT"),
    });
    let selector = field.when.as_ref().and_then(|when| selector(fields, when));
    let step = Step { form, offset: member.offset, present: present.transpose()?, selector };
    members.is_empty().then_some(step).ok_or_else(|| "has a member too many".into())
}

fn width(member: &SgMember) -> Result<Width, String> {
    match member.bytes {
        1 => Ok(Width::One),
        2 => Ok(Width::Two),
        4 => Ok(Width::Four),
        8 => Ok(Width::Eight),
        bytes => Err(format!("needs an integer of 1, 2, 4 or 8 bytes, not {bytes}")),
    }
}
