//! A faster way to the same bits as `put_delta`, for a short unit with no parents or private nodes.

use bytemuck::cast;
use wide::{i16x8, i32x4, i32x8};

use super::codebook::Codes;
use super::record::{quad, set_quad};
use crate::bits::{
    BitWriter, Gather, MAX_STEP_BITS, TABLED_REACH, difference_code, table_middle, tabled_code,
};
use crate::schema::{NodeLayout, OVERREAD_WORDS, UnitLayout, WINDOW_WORDS};

const WORDS: usize = WINDOW_WORDS - OVERREAD_WORDS;

/// How to code one unit's deltas with one set of shifts.
#[derive(Clone, Debug)]
pub(crate) struct Flat {
    /// For each word: where its shift's row of the code table has zero.
    middles: [i16x8; WORDS / 8],
    /// The only node that has a prediction.
    predicted: Option<usize>,
}

impl Flat {
    /// `shifts` are those of the unit's words.
    pub fn new(unit: &UnitLayout, shifts: &[u8]) -> Option<Self> {
        let nodes = &unit.nodes[..unit.updated_nodes];
        let mut predicted = (0..nodes.len())
            .filter(|&bit| nodes[bit].kinematics.is_some() || nodes[bit].smoothing.is_some());
        let flat = Self {
            middles: cast(std::array::from_fn::<_, WORDS, _>(|at| {
                table_middle(shifts.get(at).copied().unwrap_or(0))
            })),
            predicted: predicted.next(),
        };
        let is_plain = !unit.is_restricted
            && unit.steps.iter().all(|step| step.below == 0)
            && nodes.iter().all(|node| !node.is_gated);
        (is_plain && unit.updated_words <= WORDS && predicted.next().is_none()).then_some(flat)
    }

    /// `changes` says for each updated node whether it has changed.
    #[inline(always)]
    pub fn put_delta(
        &self,
        out: &mut BitWriter,
        (unit, codes): (&UnitLayout, &Codes),
        changes: impl ExactSizeIterator<Item = bool>,
        (old, new): (&[u32], &[u32]),
        mut count: impl FnMut(&NodeLayout, usize),
    ) {
        let residuals = self.residuals(unit, codes, &old[..WINDOW_WORDS], &new[..WINDOW_WORDS]);
        let places: [i16; WORDS] = cast(std::array::from_fn::<_, { WORDS / 8 }, _>(|half| {
            let words: [u32; 8] = std::array::from_fn(|at| residuals[half * 8 + at]);
            let narrow = i16x8::from_i32x8_saturate(cast::<_, i32x8>(words));
            narrow.max(i16x8::splat(-TABLED_REACH)).min(i16x8::splat(TABLED_REACH - 1))
                + self.middles[half]
        }));
        let guard = u32::from(changes.len() > 1);
        Gather::run(
            out,
            #[inline(always)]
            |out| {
                for (node, has_changed) in unit.nodes.iter().zip(changes) {
                    if !has_changed && guard == 1 {
                        out.put((0, 1));
                        continue;
                    }
                    let (mut bits, mut length) = (0u64, 0);
                    for &place in places[node.words()].iter().rev() {
                        let (code, code_length) = tabled_code(place);
                        (bits, length) =
                            (bits.wrapping_shl(code_length) | code, length + code_length);
                    }
                    if length < MAX_STEP_BITS {
                        out.put((bits << guard | u64::from(guard), length + guard));
                        count(node, length as usize);
                    } else {
                        out.put((guard.into(), guard));
                        let start = out.bit_len();
                        for (&residual, &shift) in residuals[node.words()]
                            .iter()
                            .zip(&codes.shifts[unit.word_base + node.start..])
                        {
                            out.put(difference_code(residual, shift));
                        }
                        count(node, out.bit_len() - start);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn residuals(
        &self,
        unit: &UnitLayout,
        codes: &Codes,
        old: &[u32],
        new: &[u32],
    ) -> [u32; WINDOW_WORDS] {
        let difference = |at: usize| -> i32x4 { quad(new, at) - quad(old, at) };
        let mut residuals = [0; WINDOW_WORDS];
        (0..WORDS / 4).for_each(|index| set_quad(&mut residuals, index * 4, difference(index * 4)));
        let Some(node) = self.predicted.map(|bit| &unit.nodes[bit]) else { return residuals };
        if let Some(motion) = &node.kinematics {
            let [position, velocity] =
                [motion.position, motion.velocity].map(|at| (node.start + at) % WORDS);
            let drift = codes.drift(node.ordinal, motion, quad(old, velocity), quad(new, velocity));
            set_quad(&mut residuals, position, difference(position) - drift);
        }
        if let Some(clock) = node.smoothing.map(|smoothing| (node.start + smoothing.clock) % WORDS)
        {
            residuals[clock] = new[clock].wrapping_sub(codes.millis);
        }
        residuals
    }
}
