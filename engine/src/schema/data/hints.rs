//! From a field's attributes to its definition.

use std::mem::take;

use super::{DEFAULT_BITS, PLAIN_FIELD};
use crate::schema::field::{FieldDef, FieldKind, Real, Role, Value};

/// What a field's attributes say about it.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// One range for all components, or one for each.
    pub ranges: Vec<(Value, Value)>,
    /// The step of a quantized float or vector.
    pub step: Option<f64>,
    /// Marks four floats as a rotation.
    pub rotation: bool,
    /// Marks a float as an angle.
    pub angle: bool,
    /// Marks three floats as a direction.
    pub direction: bool,
    /// The bits of each number of a rotation, an angle or a direction.
    pub bits: Option<u8>,
    /// The bound on text, bytes or a `Vec`.
    pub max_len: Option<u32>,
    /// The same for each element of a `Vec`.
    pub element_max_len: Option<u32>,
    /// Position or velocity.
    pub role: Option<Role>,
    /// The value that stands in for a missing one.
    pub default: Option<Value>,
    /// Marks the fields of an input as an action.
    pub one_off: bool,
    /// How many `Vec`s are around the field, which ends the description of a type that holds itself.
    pub depth: usize,
}

impl Hints {
    /// Those of a member that has no attributes.
    pub fn for_member(&self) -> Self {
        Self { depth: self.depth, ..Self::default() }
    }

    /// Fails on any hint that the type has not taken out.
    pub fn none_left(&self) -> Result<(), String> {
        let given = [
            ("range", !self.ranges.is_empty()),
            ("step", self.step.is_some()),
            ("rotation", self.rotation),
            ("angle", self.angle),
            ("direction", self.direction),
            ("bits", self.bits.is_some()),
            ("max_len", self.max_len.is_some()),
            ("element_max_len", self.element_max_len.is_some()),
            ("position` or `velocity", self.role.is_some()),
            ("default", self.default.is_some()),
            ("one_off", self.one_off),
        ];
        match given.iter().find(|(_, is_given)| *is_given) {
            Some(("bits", _)) => Err("`bits` is for a `rotation`, an `angle` or a `direction`: give any other number a `range`".into()),
            Some(("angle", _)) => Err("`angle` does not apply to this type: it is for one `f32` or `f64`".into()),
            Some((name, _)) => Err(format!("`{name}` does not apply to this type: remove it")),
            None => Ok(()),
        }
    }

    /// The single field of a plain value. It is named "value".
    pub fn into_field(mut self, kind: FieldKind) -> Result<Vec<FieldDef>, String> {
        let field = FieldDef {
            role: self.role.take(),
            default: self.default.take(),
            one_off: take(&mut self.one_off),
            ..FieldDef::new(PLAIN_FIELD, kind)
        };
        self.none_left().map(|()| vec![field])
    }

    pub(super) fn into_int(mut self, lowest: i128, highest: i128) -> Result<Vec<FieldDef>, String> {
        let (min, max) = match take(&mut self.ranges)[..] {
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

    pub(super) fn into_reals(mut self, count: usize, raw: Real) -> Result<Vec<FieldDef>, String> {
        let bits = self.bits.unwrap_or(DEFAULT_BITS);
        let marked = match count {
            1 => take(&mut self.angle).then_some(FieldKind::Angle { bits }),
            3 => take(&mut self.direction).then_some(FieldKind::Direction { bits }),
            4 => take(&mut self.rotation).then_some(FieldKind::Rotation { bits }),
            _ => None,
        };
        if let Some(kind) = marked {
            return Self { bits: None, ..self }.into_field(kind);
        }
        let number = |bound: &Value| match *bound {
            Value::Int(bound) => Ok(bound as f64),
            Value::Float(bound) => Ok(bound),
            _ => Err("a range is made of numbers".to_string()),
        };
        let ranges = take(&mut self.ranges);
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

    pub(super) fn into_string(
        mut self,
        kind: fn(u32) -> FieldKind,
    ) -> Result<Vec<FieldDef>, String> {
        let max_len =
            self.max_len.take().ok_or("add `max_len = N`, the most bytes that it may hold")?;
        self.into_field(kind(max_len))
    }
}
