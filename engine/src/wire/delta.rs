//! Writes what `residuals` reads, for the lanes of one chunk or two at once.
//!
//! The schema is interpreted once for each column, and not for each record.

use bytemuck::{Pod, Zeroable, cast};
use fearless_simd::prelude::*;
use fearless_simd::{u16x8, u16x16, u32x8};

use super::Base;
use super::codebook::{Codes, UnitCodes};
use super::parallel::{ParallelWriter, Piece, Vector};
use crate::ids::{CHUNK_LANES, LaneMask};
use crate::schema::{
    AudienceBits, NodeLayout, NodeMask, Prediction, ROUNDER, Test, UnitLayout, WordHistory,
    WordSpec,
};

/// One word of each lane of a chunk.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Column(pub [u32; CHUNK_LANES]);

impl Column {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u32x8<S> {
        u32x8::load_array_ref(simd, &self.0)
    }
}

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
    fn column<S: Simd>(self, simd: S, word: WordHistory) -> u32x8<S> {
        let at = word.half as usize;
        if word.is_wide {
            u16x16::from_slice(simd, self.0[at..at + 2].as_flattened()).bitcast()
        } else {
            let (low, high) = u16x8::load_array_ref(simd, &self.0[at]).widen();
            low.combine(high)
        }
    }
}

/// What a delta reads of one chunk.
#[derive(Clone, Copy)]
pub(crate) struct States<'a> {
    /// Where the trend starts, if there is one.
    pub older: Past<'a>,
    pub old: Past<'a>,
    pub new: &'a [Column],
    /// For each node: the stamp of its last change.
    pub stamps: &'a [Column],
}

/// The changes since one base of two chunks of one table. A vector of eight reads only the first.
#[derive(Clone, Copy)]
pub(crate) struct Deltas<'a> {
    pub unit: &'a UnitLayout,
    pub codes: &'a Codes<'a>,
    pub chunks: [States<'a>; 2],
    /// The stamp of the present tick.
    pub now: u32,
}

impl Deltas<'_> {
    /// The lanes in which one of the nodes has changed since the base.
    #[inline(always)]
    pub fn changed<S: Simd, V: Vector<S>>(&self, simd: S, nodes: NodeMask) -> V::Mask {
        let mut changed = V::Mask::splat(simd, false);
        for node in LaneMask(nodes) {
            let stamps = V::join(
                #[inline(always)]
                |chunk| self.chunks[chunk].stamps[node].load(simd),
            );
            changed |= (V::splat(simd, self.now) - stamps).simd_lt(u32::from(self.codes.base.age));
        }
        changed
    }

    #[inline(always)]
    fn present<S: Simd, V: Vector<S>>(&self, simd: S, at: usize) -> V {
        V::join(
            #[inline(always)]
            |chunk| self.chunks[chunk].new[at].load(simd),
        )
    }

    #[inline(always)]
    fn past<S: Simd, V: Vector<S>>(&self, simd: S, word: WordHistory) -> V {
        V::join(
            #[inline(always)]
            |chunk| self.chunks[chunk].old.column(simd, word),
        )
    }

    /// The steps of `residuals::trend`, which must give the same integers.
    #[inline(always)]
    fn trend<S: Simd, V: Vector<S>>(&self, simd: S, word: WordHistory) -> V {
        let older = V::join(
            #[inline(always)]
            |chunk| self.chunks[chunk].older.column(simd, word),
        );
        let spans = (self.past::<S, V>(simd, word) - older) * u32::from(self.codes.base.age);
        (spans + Base::TREND_ROUNDING).signed_shr(Base::TREND_SHIFT)
    }

    /// What is left of the change of the unit's word `at` after prediction, zigzagged.
    #[inline(always)]
    pub fn residuals<S: Simd, V: Vector<S>>(
        &self,
        simd: S,
        (node, at): (&NodeLayout, usize),
        follows_trend: bool,
    ) -> V {
        let word = self.unit.history[at];
        let mut expected = match (word.prediction, &node.kinematics) {
            (Prediction::Drift { axis }, Some(motion)) => {
                // The steps of `Codes::drift`, which must give the same integers.
                let axis = usize::from(axis) % 4;
                let velocity = node.start + motion.velocity + axis;
                let (low, [early, late]) = (motion.velocity_low[axis] as u32, self.codes.weights);
                let before = self.past::<S, V>(simd, self.unit.history[velocity]) + low;
                let after = self.present::<S, V>(simd, velocity) + low;
                let gain = self.codes.gains[node.ordinal as usize].as_array()[axis];
                let speed = before.signed_to_floats() * early + after.signed_to_floats() * late;
                let steps = (speed * gain + ROUNDER).to_bits() - ROUNDER.to_bits();
                self.past::<S, V>(simd, word) + steps
            }
            (Prediction::Clock, _) => V::splat(simd, self.codes.millis),
            _ => self.past(simd, word),
        };
        if follows_trend && word.prediction != Prediction::Clock {
            expected += self.trend::<S, V>(simd, word);
        }
        (self.present::<S, V>(simd, at) - expected).zigzag()
    }

    /// The lanes whose record has the usual shape.
    #[inline(always)]
    fn usual<S: Simd, V: Vector<S>>(&self, simd: S, codes: UnitCodes) -> V::Mask {
        let mut usual = !self.changed::<S, V>(simd, self.unit.updated[0] & !codes.usual);
        for node in self.unit.nodes_in(codes.usual) {
            usual &= self.changed::<S, V>(simd, node.mask());
            for at in node.words().filter(|&at| codes.words[at].is_still()) {
                let follows_trend = codes.words[at].follows_trend();
                usual &= self.residuals::<S, V>(simd, (node, at), follows_trend).simd_eq(0);
            }
        }
        usual
    }

    /// Leaves a record in `pieces` for each of `lanes`. `count` learns the bits of each node.
    #[inline(always)]
    pub fn write<S: Simd, V: Vector<S>>(
        &self,
        simd: S,
        (lanes, audience_bits): (u16, AudienceBits),
        pieces: &mut Vec<Piece>,
        mut count: impl FnMut(&NodeLayout, u32),
    ) {
        let (unit, mut out) = (self.unit, ParallelWriter::<S, V>::new(simd, pieces));
        let (lanes, codes) = (V::Mask::from_bitmask(simd, lanes.into()), self.codes.unit(unit));
        let (zero, one) = (V::splat(simd, 0), V::splat(simd, 1));
        let mut unusual = lanes;
        if codes.usual != 0 && audience_bits == AudienceBits::default() {
            unusual &= !self.usual::<S, V>(simd, codes);
        }
        // The only node of a unit needs no guard.
        let is_guarded = !unit.updated[usize::from(audience_bits.0)].is_power_of_two();
        for step in unit.walk(audience_bits).iter().rev() {
            let present =
                if is_guarded { lanes & self.changed::<S, V>(simd, step.nodes) } else { lanes };
            if let Some(node) = unit.node_at(step).filter(|_| present.any_true()) {
                let lanes = [present, present & unusual];
                count(node, self.write_node(simd, (node, codes), lanes, &mut out).reduce_sum());
            }
            if is_guarded && unusual.any_true() {
                let guarded = match step.parent {
                    0 => unusual,
                    parent => unusual & self.changed::<S, V>(simd, parent),
                };
                out.prepend(guarded, present.select(one, zero), one);
            }
        }
        if unit.is_restricted {
            out.prepend(unusual, one * u32::from(audience_bits.0), one * AudienceBits::BITS);
        }
        if codes.usual != 0 {
            out.prepend(lanes, unusual.select(zero, one), one);
        }
        out.flush();
    }

    /// `lanes` are those that have the node, and those of them that have its still words too.
    #[inline(always)]
    fn write_node<S: Simd, V: Vector<S>>(
        &self,
        simd: S,
        (node, codes): (&NodeLayout, UnitCodes),
        lanes: [V::Mask; 2],
        out: &mut ParallelWriter<S, V>,
    ) -> V {
        let mut bits = V::splat(simd, 0);
        for (at, &code) in node.words().zip(&codes.words[node.words()]).rev() {
            let mut present = lanes[0];
            if code.is_still() {
                present = lanes[1];
                if !present.any_true() {
                    continue;
                }
            }
            if node.is_gated {
                for (gate, test) in WordSpec::gates(&self.unit.specs, at) {
                    let words = self.present::<S, V>(simd, gate);
                    present &= match test {
                        Test::Is(value) => words.simd_eq(u32::from(value)),
                        Test::Above(value) => words.simd_gt(u32::from(value)),
                    };
                }
            }
            let residuals = self.residuals(simd, (node, at), code.follows_trend());
            bits += out.prepend_golomb(present, residuals, code.shift().into());
        }
        bits
    }
}
