//! The random choices of a seed, and random values for fields.

use std::time::Duration;

use syncgrove::sim::Rng;
use syncgrove::{FieldKind, ObjectId, Real, Value};

pub struct Dice(pub Rng);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.below(bound as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        self.0.pick(items).cloned()
    }

    pub fn millis(&mut self, choices: &[u64]) -> Duration {
        Duration::from_millis(self.of(choices))
    }

    /// From `-reach` to `reach`.
    pub fn around(&mut self, reach: f64) -> f64 {
        (self.0.fraction() * 2.0 - 1.0) * reach
    }

    /// Mostly short, and now and then of the greatest length.
    pub fn bytes(&mut self, most: usize) -> Vec<u8> {
        let (short, any) = (self.below(most.min(8) + 1), self.below(most + 1));
        let (length, first) = (self.of(&[short, short, short, any, most]), self.below(26));
        (0..length).map(|at| b'a' + ((first + at * at) % 26) as u8).collect()
    }

    fn real(&mut self, real: Real) -> f64 {
        match real {
            _ if self.one_in(40) => self.of(&[f64::NAN, f64::INFINITY, -1e30, -0.0, 0.0]),
            Real::Quantized { min, max, .. } => min + self.0.fraction() * (max - min),
            _ => self.around(100.0),
        }
    }

    /// Often a limit, and sometimes out of range.
    pub fn value(&mut self, kind: &FieldKind, objects: &[ObjectId]) -> Value {
        match kind {
            FieldKind::Bool => Value::Bool(self.one_in(2)),
            &FieldKind::Int { min, max } => {
                let any = min + i128::from(self.0.next_u64()) % (max - min + 1);
                let small = self.below(4) as i128;
                Value::Int(self.of(&[any, any, any, small, small, min, max, max + 1]))
            }
            FieldKind::Enum(variants) => self.below(variants.len()).into(),
            &FieldKind::Float(real) => Value::Float(self.real(real)),
            FieldKind::Vector(axes) => {
                Value::Vector(axes.iter().map(|&real| self.real(real)).collect())
            }
            FieldKind::Rotation { .. } => Value::Vector((0..4).map(|_| self.around(1.0)).collect()),
            FieldKind::Angle { .. } => Value::Float(self.real(Real::F64)),
            FieldKind::Direction { .. } => [(); 3].map(|()| self.real(Real::F64)).into(),
            &FieldKind::Text { max_len } => {
                Value::Text(self.bytes(max_len as usize).into_iter().map(char::from).collect())
            }
            &FieldKind::Bytes { max_len } => Value::Bytes(self.bytes(max_len as usize)),
            _ => self.pick(objects).filter(|_| !self.one_in(4)).into(),
        }
    }
}
