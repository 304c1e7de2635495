//! Reads an object's place on the grid's plane from its quantized words.

use crate::ids::CHUNK_LANES;
use crate::schema::{Axis, Codec, UnitLayout};
use crate::server::world::Plane;
use crate::wire::Column;

/// How to read one axis of the plane. `at` is its first word in the unit.
#[derive(Clone, Copy)]
enum Coordinate {
    /// The usual case: one word of steps.
    Steps {
        at: usize,
        low: f64,
        step: f64,
    },
    Other {
        at: usize,
        axis: Axis,
    },
    /// The position lacks this axis.
    Zero,
}

pub(crate) struct Locator {
    axes: [Coordinate; 2],
    is_updated: bool,
}

impl Locator {
    /// `None` unless the unit has its object's position.
    pub fn new(unit: &UnitLayout, plane: Plane) -> Option<Self> {
        let node = unit.nodes.iter().find(|node| node.locates)?;
        let field = &node.set.fields[node.position?];
        let Codec::Reals { axes, .. } = &field.codec else { return None };
        let words = |axis: &Axis| 1 + usize::from(axis.span() > u32::MAX.into());
        let locate = |index: usize| {
            let before = axes.iter().take(index).map(words).sum::<usize>();
            let at = node.start + field.start as usize + before;
            match axes.get(index) {
                Some(axis @ &Axis::Steps { low, step, .. }) if words(axis) == 1 => {
                    Coordinate::Steps { at, low: low as f64, step }
                }
                Some(&axis) => Coordinate::Other { at, axis },
                None => Coordinate::Zero,
            }
        };
        Some(Self { axes: plane.axes().map(locate), is_updated: node.start < unit.updated_words })
    }

    pub fn is_updated(&self) -> bool {
        self.is_updated
    }

    /// `word` gives the unit's words. A raw float that is not finite counts as zero.
    #[inline(always)]
    pub fn position(&self, word: impl Fn(usize) -> u32) -> [f64; 2] {
        [self.axes[0].read(&word), self.axes[1].read(&word)]
    }

    /// The same for each lane of a chunk, by axis.
    #[inline(always)]
    pub fn positions(&self, values: &[Column]) -> [[f64; CHUNK_LANES]; 2] {
        let read = |axis: &Coordinate| match *axis {
            Coordinate::Steps { at, low, step } => {
                values[at].0.map(|word| (f64::from(word) + low) * step)
            }
            _ => std::array::from_fn(|lane| axis.read(|at| values[at].0[lane])),
        };
        [read(&self.axes[0]), read(&self.axes[1])]
    }
}

impl Coordinate {
    #[inline(always)]
    fn read(&self, word: impl Fn(usize) -> u32) -> f64 {
        match *self {
            Self::Steps { at, low, step } => (f64::from(word(at)) + low) * step,
            Self::Other { at, axis } => {
                let high = if axis.span() > u32::MAX.into() { word(at + 1) } else { 0 };
                let value = axis.load(u64::from(high) << 32 | u64::from(word(at)));
                if value.is_finite() { value } else { 0.0 }
            }
            Self::Zero => 0.0,
        }
    }
}
