//! Writes what `take_delta` reads, for the eight lanes of a chunk at once.
//!
//! The schema is interpreted once for each column, and not for each record.

use bytemuck::{Pod, Zeroable, cast};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, mask32x8, u16x8, u16x16, u32x8};

use super::codebook::Codes;
use super::parallel::{ParallelWriter, Piece};
use crate::ids::{CHUNK_LANES, LaneMask};
use crate::schema::{
    AudienceBits, NodeLayout, NodeMask, Prediction, ROUNDER, UnitLayout, WordHistory,
};

/// One word of each lane of a chunk.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Column(pub [u32; CHUNK_LANES]);

/// A column of narrow words, or half of a column of wide ones.
pub(crate) type HalfColumn = [u16; CHUNK_LANES];

/// A chunk's updated words at some earlier tick, laid out as [`WordHistory`] says.
#[derive(Clone, Copy)]
pub(crate) struct Past<'a>(pub &'a [HalfColumn]);

impl Past<'_> {
    /// One word of one lane.
    pub fn word(self, word: WordHistory, lane: usize) -> u32 {
        let halves = self.0[word.half as usize..].as_flattened();
        match word.is_wide {
            true => cast([halves[2 * lane], halves[2 * lane + 1]]),
            false => halves[lane].into(),
        }
    }

    #[inline(always)]
    fn column<S: Simd>(self, simd: S, word: WordHistory) -> i32x8<S> {
        let at = word.half as usize;
        if word.is_wide {
            u16x16::from_slice(simd, self.0[at..at + 2].as_flattened()).bitcast()
        } else {
            let (low, high) = u16x8::load_array_ref(simd, &self.0[at]).widen();
            low.combine(high).bitcast()
        }
    }
}

/// The changes of one chunk since one base.
#[derive(Clone, Copy)]
pub(crate) struct Deltas<'a> {
    pub unit: &'a UnitLayout,
    pub codes: &'a Codes<'a>,
    pub old: Past<'a>,
    pub new: &'a [Column],
    /// For each node: the stamp of its last change.
    pub stamps: &'a [Column],
    /// The stamp of the present tick, and the ticks since the base.
    pub now: u32,
    pub age: u32,
}

impl Deltas<'_> {
    /// The lanes in which one of the nodes has changed since the base.
    #[inline(always)]
    pub fn changed<S: Simd>(&self, simd: S, nodes: NodeMask) -> mask32x8<S> {
        let mut changed = mask32x8::splat(simd, false);
        for node in LaneMask(nodes) {
            let stamps = u32x8::load_array(simd, self.stamps[node].0);
            changed |= (u32x8::splat(simd, self.now) - stamps).simd_lt(self.age);
        }
        changed
    }

    #[inline(always)]
    fn word<S: Simd>(&self, simd: S, at: usize) -> [i32x8<S>; 2] {
        [
            self.old.column(simd, self.unit.history[at]),
            u32x8::load_array_ref(simd, &self.new[at].0).bitcast(),
        ]
    }

    /// What is left of the change of the unit's word `at` after prediction, zigzagged.
    #[inline(always)]
    pub fn residuals<S: Simd>(&self, simd: S, node: &NodeLayout, at: usize) -> u32x8<S> {
        self.residuals_of(simd, node, self.unit.history[at], &self.new[at])
    }

    #[inline(always)]
    fn residuals_of<S: Simd>(
        &self,
        simd: S,
        node: &NodeLayout,
        word: WordHistory,
        new: &Column,
    ) -> u32x8<S> {
        let expected = match (word.prediction, &node.kinematics) {
            (Prediction::Drift { axis }, Some(motion)) => {
                // The steps of `Codes::drift`, which must give the same integers.
                let axis = usize::from(axis) % 4;
                let [before, after] = self.word(simd, node.start + motion.velocity + axis);
                let (low, [early, late]) = (motion.velocity_low[axis], self.codes.weights);
                let (before, after): (f32x8<S>, f32x8<S>) =
                    ((before + low).to_float(), (after + low).to_float());
                let gain = self.codes.gains[node.ordinal as usize].as_array()[axis];
                let steps = (before * early + after * late) * gain + ROUNDER;
                self.old.column(simd, word)
                    + (steps.bitcast::<i32x8<S>>() - ROUNDER.to_bits() as i32)
            }
            (Prediction::Clock, _) => i32x8::splat(simd, self.codes.millis as i32),
            _ => self.old.column(simd, word),
        };
        let difference = u32x8::load_array_ref(simd, &new.0).bitcast::<i32x8<S>>() - expected;
        (difference << 1 ^ difference >> 31).bitcast()
    }

    /// Leaves a record in `pieces` for each of `lanes`. `count` learns the bits of each node.
    #[inline(always)]
    pub fn write<S: Simd>(
        &self,
        simd: S,
        (lanes, audience_bits): (u8, AudienceBits),
        pieces: &mut Vec<Piece>,
        mut count: impl FnMut(&NodeLayout, u32),
    ) {
        let (unit, mut out) = (self.unit, ParallelWriter::new(simd, pieces));
        let (lanes, one) = (mask32x8::from_bitmask(simd, lanes.into()), u32x8::splat(simd, 1));
        // The only node of a unit needs no guard.
        let is_guarded = !unit.updated[usize::from(audience_bits.0)].is_power_of_two();
        for step in unit.walk(audience_bits).iter().rev() {
            let present = if is_guarded { lanes & self.changed(simd, step.nodes) } else { lanes };
            if let Some(node) = unit.node_at(step).filter(|_| present.any_true()) {
                count(node, self.write_node(simd, node, present, &mut out).reduce_sum());
            }
            if is_guarded {
                let guarded =
                    if step.parent == 0 { lanes } else { lanes & self.changed(simd, step.parent) };
                out.prepend(guarded, present.to_vector().bitcast::<u32x8<S>>() & one, one);
            }
        }
        if unit.is_restricted {
            out.prepend(lanes, one * u32::from(audience_bits.0), one * AudienceBits::BITS);
        }
        out.flush();
    }

    #[inline(always)]
    fn write_node<S: Simd>(
        &self,
        simd: S,
        node: &NodeLayout,
        lanes: mask32x8<S>,
        out: &mut ParallelWriter<S>,
    ) -> u32x8<S> {
        let shifts = &self.codes.shifts[self.unit.word_base..][node.words()];
        let mut bits = u32x8::splat(simd, 0);
        let (words, new) = (&self.unit.history[node.words()], &self.new[node.words()]);
        for index in (0..node.len).rev() {
            let (at, word, new, shift) =
                (node.start + index, words[index], &new[index], shifts[index]);
            let mut present = lanes;
            if node.is_gated
                && let Some((distance, threshold)) = self.unit.specs[at].gate()
            {
                present &= u32x8::load_array(simd, self.new[at - distance].0).simd_gt(threshold);
            }
            bits +=
                out.prepend_golomb(present, self.residuals_of(simd, node, word, new), shift.into());
        }
        bits
    }
}
