//! Reads an object's place on the grid's plane from its quantized words.

use crate::schema::{Axis, Codec, UnitLayout};
use crate::server::world::Plane;

pub(crate) struct Locator {
    /// For each axis of the plane: its first word in the unit. `None` if the position lacks it.
    axes: [Option<(usize, Axis)>; 2],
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
            Some((node.start + field.start as usize + before, *axes.get(index)?))
        };
        Some(Self { axes: plane.axes().map(locate), is_updated: node.start < unit.updated_words })
    }

    pub fn is_updated(&self) -> bool {
        self.is_updated
    }

    /// `word` gives the unit's words. A raw float that is not finite counts as zero.
    #[inline(always)]
    pub fn position(&self, word: impl Fn(usize) -> u32) -> [f64; 2] {
        let load = |axis: Option<(usize, Axis)>| {
            let Some((at, axis)) = axis else { return 0.0 };
            let high = if axis.span() > u32::MAX.into() { word(at + 1) } else { 0 };
            let value = axis.load(u64::from(high) << 32 | u64::from(word(at)));
            if value.is_finite() { value } else { 0.0 }
        };
        [load(self.axes[0]), load(self.axes[1])]
    }
}
