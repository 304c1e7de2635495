//! Compares a replica with the truth. It never asks the server.

use std::borrow::Cow;
use std::f64::consts::{PI, SQRT_2, TAU};
use std::fmt;

use syncgrove::{Client, Content, FieldDef, FieldKind, Node, NodeDef, ObjectId, Real, Value, When};

use crate::object::is_same_rotation;
use crate::sight::{LEAVE_FACTOR, Truth};

/// How the check at the end of a run came out, or those of several runs together.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Check {
    pub mismatches: usize,
    /// Players whom the server dropped, although they were not stalled.
    pub dropped: usize,
    /// Stalled players whom it dropped, as it should. Their replicas are not compared.
    pub unchecked: usize,
}

impl Check {
    /// A dropped player fails it also if the world happens to be as that player last saw it.
    pub fn has_passed(self) -> bool {
        self.mismatches + self.dropped == 0
    }

    pub fn disconnected(self) -> usize {
        self.dropped + self.unchecked
    }

    pub fn joined(self, other: Self) -> Self {
        Self {
            mismatches: self.mismatches + other.mismatches,
            dropped: self.dropped + other.dropped,
            unchecked: self.unchecked + other.unchecked,
        }
    }
}

/// The mismatches, and the players for whom that count says nothing.
impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.mismatches)?;
        if self.dropped > 0 {
            write!(f, "; players dropped: {}", self.dropped)?;
        }
        if self.unchecked > 0 {
            write!(f, "; stalled players dropped and not checked: {}", self.unchecked)?;
        }
        Ok(())
    }
}

/// One item for each object that the player lacks, has without right, or has with a wrong value.
pub(crate) fn mismatches(truth: Truth, player: usize, client: &Client) -> impl Iterator<Item = ()> {
    let Truth { source, ledger, sight } = truth;
    let reach = source.plan().view_radius.map(|radius| radius * LEAVE_FACTOR);
    let missing = sight.required(player, ledger).filter(|&slot| {
        !ledger.objects[slot as usize].is_some_and(|object| client.contains(object))
    });
    let shown = source.shown_to(player);
    let surplus_or_wrong = client.objects().filter(move |&object| {
        !ledger.slot(object).is_some_and(|slot| {
            let is_within = |reach| truth.distance(player, slot) <= reach;
            (!source.is_placed(slot) || shown.contains(&slot) || reach.is_none_or(is_within))
                && source.is_right(client, object, slot)
        })
    });
    missing.map(drop).chain(surplus_or_wrong.map(drop))
}

/// Whether the client's copy of a data node is the quantized `truth` exactly, and so that a fault
/// in quantizing shows too, near `truth` itself.
pub(crate) fn holds_node(
    client: &Client,
    object: ObjectId,
    def: &NodeDef,
    truth: &[Value],
) -> bool {
    let Content::Data(fields) = &def.content else { return false };
    let node = Node::<Cow<[Value]>>::new(def.id.0);
    client.get(object, node).zip(client.object_type(object)).is_some_and(|(held, object_type)| {
        are_near(fields, &held, truth)
            && client.schema().quantize(object_type, node, &truth.into()) == Ok(held)
    })
}

/// Whether each value is as near its truth as its field promises. The truth must be in range.
pub(crate) fn are_near(fields: &[FieldDef], held: &[Value], truth: &[Value]) -> bool {
    let is_near = |(field, values): (&FieldDef, (&Value, &Value))| match (&field.kind, values) {
        (_, (held, _)) if !is_present(field, fields, truth) => *held == Value::None,
        (FieldKind::Angle { bits }, (Value::Float(held), Value::Float(truth))) => {
            ((held - truth + PI).rem_euclid(TAU) - PI).abs() <= PI / f64::from(1 << bits) + 1e-9
        }
        (FieldKind::Direction { bits }, (Value::Vector(held), Value::Vector(truth))) => {
            let squares = held.iter().zip(truth).map(|(held, truth)| (held - truth).powi(2));
            squares.sum::<f64>().sqrt() <= 5.0 / f64::from(1 << bits)
        }
        (FieldKind::Float(real), (&Value::Float(held), &Value::Float(truth))) => {
            is_rounded(*real, held, truth)
        }
        (FieldKind::Vector(reals), (Value::Vector(held), Value::Vector(truth))) => {
            held.len() == truth.len()
                && (0..held.len()).all(|axis| is_rounded(reals[axis], held[axis], truth[axis]))
        }
        (FieldKind::Rotation { bits }, (Value::Vector(held), Value::Vector(truth))) => {
            // The finest rotations are bounded by the rounding of an `f32`.
            let step = SQRT_2 / f64::from((1 << bits) - 2) + f64::from(f32::EPSILON);
            let both = held.as_array().zip(truth.as_array());
            both.is_some_and(|(&held, &truth)| is_same_rotation(held, truth, step))
        }
        (_, (held, truth)) => held == truth,
    };
    held.len() == truth.len() && fields.iter().zip(held.iter().zip(truth)).all(is_near)
}

pub(crate) fn is_present(field: &FieldDef, fields: &[FieldDef], truth: &[Value]) -> bool {
    let Some(when) = &field.when else { return true };
    let selector = fields.iter().zip(truth).find(|(own, _)| own.name == when.field());
    selector.is_some_and(|(selector, value)| {
        let is_selected = match (when, &selector.kind, value) {
            (When::Variant { variant, .. }, FieldKind::Enum(variants), &Value::Int(index)) => {
                variants.get(index as usize) == Some(variant)
            }
            (&When::Above { count, .. }, _, &Value::Int(length)) => length > count.into(),
            _ => *value == Value::Bool(true),
        };
        is_selected && is_present(selector, fields, truth)
    })
}

fn is_rounded(real: Real, held: f64, truth: f64) -> bool {
    match real {
        Real::Quantized { step, .. } => {
            (held - truth).abs() <= step / 2.0 + 4.0 * f64::EPSILON * (truth.abs() + step)
        }
        Real::F32 => held == f64::from(truth as f32),
        _ => held == truth,
    }
}
