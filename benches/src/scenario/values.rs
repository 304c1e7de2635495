//! Made-up values for fields of every kind.
//!
//! A reference is held as the birth number of its target, as ids are known only after a spawn.

use std::f64::consts::{PI, TAU};

use syncgrove::sim::Rng;
use syncgrove::{FieldDef, FieldKind, Real, Value};

/// A change moves a number by up to this share of its range.
const DRIFT: f64 = 0.01;
/// The range of a float that has none.
const RAW_RANGE: (f64, f64) = (-100.0, 100.0);
/// The chance that an optional field is empty.
const EMPTY: f64 = 0.125;

pub(super) struct Dice {
    pub rng: Rng,
    /// By slot: the birth number of its object.
    pub births: Vec<usize>,
}

impl Dice {
    pub fn between(&mut self, (low, high): (f64, f64)) -> f64 {
        // Unlike `high - low`, this cannot overflow.
        let share = self.rng.fraction();
        (low * (1.0 - share) + high * share).clamp(low, high)
    }

    pub fn index(&mut self, count: usize) -> usize {
        self.rng.below(count as u64) as usize
    }

    pub fn fresh_values(&mut self, fields: &[FieldDef]) -> Vec<Value> {
        fields.iter().map(|field| self.fresh(field)).collect()
    }

    /// The number of a key, among several times as many as a map of `max_len` needs.
    pub fn key(&mut self, kind: &FieldKind, max_len: usize) -> u64 {
        let last = match *kind {
            FieldKind::Int { min, max } => (max - min) as u64,
            FieldKind::Text { max_len } => 10u64.saturating_pow(max_len) - 1,
            _ => return self.rng.pick(&self.births).map_or(0, |&birth| birth as u64),
        };
        self.rng.below(1 + last.min(16 * max_len as u64))
    }

    fn fresh(&mut self, field: &FieldDef) -> Value {
        if self.is_emptied(field) { Value::None } else { self.any(&field.kind) }
    }

    fn is_emptied(&mut self, field: &FieldDef) -> bool {
        (field.optional || field.kind == FieldKind::Reference) && self.rng.chance(EMPTY)
    }

    fn any(&mut self, kind: &FieldKind) -> Value {
        match kind {
            FieldKind::Bool => self.rng.chance(0.5).into(),
            FieldKind::Int { min, max } => {
                (min + i128::from(self.rng.next_u64()) % (max - min + 1)).into()
            }
            FieldKind::Enum(variants) => self.index(variants.len()).into(),
            FieldKind::Float(real) => self.between(range(*real)).into(),
            FieldKind::Vector(reals) => {
                Value::Vector(reals.iter().map(|&real| self.between(range(real))).collect())
            }
            FieldKind::Rotation { .. } => self.turned(&[0.0; 4], 1.0),
            FieldKind::Angle { .. } => self.between((-PI, PI)).into(),
            FieldKind::Direction { .. } => self.turned(&[0.0; 3], 1.0),
            FieldKind::Text { max_len } => {
                let letters = self.bytes(*max_len).into_iter();
                Value::Text(letters.map(|byte| char::from(b'a' + byte % 26)).collect())
            }
            FieldKind::Bytes { max_len } => self.bytes(*max_len).into(),
            FieldKind::Reference => {
                self.rng.pick(&self.births).map_or(Value::None, |&birth| birth.into())
            }
            _ => Value::None,
        }
    }

    /// A value that differs from `old` after quantizing, as far as the field has room for one.
    pub fn changed(&mut self, field: &FieldDef, old: &Value) -> Value {
        if *old != Value::None && self.is_emptied(field) {
            return Value::None;
        }
        match (&field.kind, old) {
            (FieldKind::Bool, Value::Bool(old)) => (!old).into(),
            (&FieldKind::Int { min, max }, &Value::Int(old)) => {
                let step = 1 + i128::from(self.rng.below(1 + ((max - min) as f64 * DRIFT) as u64));
                let step = if self.rng.chance(0.5) { step } else { -step };
                let step = if (min..=max).contains(&(old + step)) { step } else { -step };
                (old + step).clamp(min, max).into()
            }
            (FieldKind::Enum(variants), &Value::Int(old)) => {
                let others = (variants.len() - 1).max(1);
                ((old as usize + 1 + self.index(others)) % variants.len()).into()
            }
            (&FieldKind::Float(real), &Value::Float(old)) => self.drifted(real, old).into(),
            (FieldKind::Vector(reals), Value::Vector(old)) => Value::Vector(
                reals.iter().zip(old).map(|(&real, &old)| self.drifted(real, old)).collect(),
            ),
            (FieldKind::Angle { bits }, &Value::Float(old)) => {
                let least = TAU / f64::from(1 << bits);
                let step = self.between((least, least.max(TAU * DRIFT)));
                (old + if self.rng.chance(0.5) { step } else { -step }).into()
            }
            (FieldKind::Rotation { bits } | FieldKind::Direction { bits }, Value::Vector(old)) => {
                self.turned(old, (8.0 / f64::from(1 << bits)).max(0.05))
            }
            (kind, _) => self.any(kind),
        }
    }

    fn drifted(&mut self, real: Real, old: f64) -> f64 {
        let (min, max) = range(real);
        let least = if let Real::Quantized { step, .. } = real { step } else { DRIFT };
        let step = self.between((least, least.max(max * DRIFT - min * DRIFT)));
        let step = if self.rng.chance(0.5) { step } else { -step };
        (old + if (min..=max).contains(&(old + step)) { step } else { -step }).clamp(min, max)
    }

    /// The unit quaternion or vector whose components are within about `reach` of these.
    fn turned(&mut self, old: &[f64], reach: f64) -> Value {
        let parts: Vec<_> = old.iter().map(|part| part + self.between((-reach, reach))).collect();
        let length = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
        Value::Vector(parts.into_iter().map(|part| part / length).collect())
    }

    fn bytes(&mut self, max_len: u32) -> Vec<u8> {
        (0..self.index(max_len as usize + 1)).map(|_| self.rng.next_u64() as u8).collect()
    }
}

fn range(real: Real) -> (f64, f64) {
    if let Real::Quantized { min, max, .. } = real { (min, max) } else { RAW_RANGE }
}
