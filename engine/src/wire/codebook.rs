//! The parameters of delta coding, which the server fits to the game's data.

use arrayvec::ArrayVec;
use bytemuck::cast;
use wide::{f32x4, i32x4};

use super::tabled::READ_MIDDLES;
use crate::bits::{BitReader, BitWriter, Malformed, bits_for, table_middle, unzigzag, zigzag};
use crate::limits::MAX_HISTORY_TICKS;
use crate::schema::{Kinematics, Layout, round};

/// Deltas over 1, 2, 3 to 4, 5 to 8 and more ticks each have their own parameters.
pub(crate) const AGE_CLASSES: usize = 5;
/// Codebooks that a packet can tell apart.
pub(crate) const VERSIONS: u8 = 8;
/// Keeps every product finite.
const MAX_GAIN: f64 = 1e9;

#[inline]
pub(crate) fn age_class(age: u32) -> usize {
    (bits_for(u64::from(age) - 1) as usize).min(AGE_CLASSES - 1)
}

#[derive(Clone, Debug)]
pub(crate) struct Codebook {
    /// The Golomb shift of every word of the schema, for one age class after the other.
    pub shifts: Vec<u8>,
    /// By node ordinal: the position steps that one velocity step adds in half a tick.
    gains: Vec<f32x4>,
    /// For each shift, where its row of the code table has zero. Only a server needs them: see
    /// [`Self::prepare`].
    middles: Vec<i16>,
    word_count: usize,
}

/// All that is needed to code deltas over one age.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    pub shifts: &'a [u8],
    gains: &'a [f32x4],
    pub(super) middles: &'a [i16],
    /// The half ticks that the old velocity counts for, and the new one.
    weights: [f32x4; 2],
    /// The low half of the packet's time.
    pub millis: u32,
}

type CodesByAge<'a> = ArrayVec<Codes<'a>, { MAX_HISTORY_TICKS as usize + 1 }>;

impl Codebook {
    /// The codebook with which both ends start.
    pub fn new(layout: &Layout, tick_rate: f32) -> Self {
        let specs = || layout.tables.iter().flat_map(|unit| &unit.specs);
        let shifts = (0..AGE_CLASSES as u8)
            .flat_map(|class| specs().map(move |spec| (spec.bits / 5).min(1 + class)));
        let gain = |ratio: f64| (ratio / (2.0 * f64::from(tick_rate))).min(MAX_GAIN) as f32;
        let gains = layout.tables.iter().flat_map(|unit| &unit.nodes).map(|node| {
            f32x4::from(
                node.kinematics
                    .as_ref()
                    .map_or([0.0; 4], |kinematics| kinematics.steps_ratio.map(gain)),
            )
        });
        Self {
            shifts: shifts.collect(),
            gains: gains.collect(),
            middles: Vec::new(),
            word_count: layout.word_count,
        }
    }

    /// Readies the fast way to encode with the present shifts.
    pub fn prepare(mut self) -> Self {
        self.middles = self.shifts.iter().map(|&shift| table_middle(shift)).collect();
        self.middles.resize(self.shifts.len() + READ_MIDDLES, 0);
        self
    }

    /// The codes of each age up to `history_ticks`. Those of age zero are not used.
    pub fn by_age(&self, history_ticks: u32, millis: u64) -> CodesByAge<'_> {
        (0..=history_ticks).map(|age| self.codes(age.max(1), millis)).collect()
    }

    /// `age` is at least 1.
    #[inline(always)]
    pub fn codes(&self, age: u32, millis: u64) -> Codes<'_> {
        let first = age_class(age) * self.word_count;
        Codes {
            shifts: &self.shifts[first..],
            gains: &self.gains,
            middles: self.middles.get(first..).unwrap_or_default(),
            weights: [f32x4::splat((age - 1) as f32), f32x4::splat((age + 1) as f32)],
            millis: millis as u32,
        }
    }

    /// Writes how this codebook differs from the initial one.
    pub fn write(&self, out: &mut BitWriter, initial: &Self) {
        for (&shift, &before) in self.shifts.iter().zip(&initial.shifts) {
            out.put_golomb(zigzag(u32::from(shift).wrapping_sub(before.into())), 0);
        }
    }

    pub fn read(input: &mut BitReader, initial: &Self) -> Result<Self, Malformed> {
        let mut codebook = initial.clone();
        for shift in &mut codebook.shifts {
            let value = u32::from(*shift).wrapping_add(unzigzag(input.take_golomb(0)));
            *shift = if value < u32::BITS { value as u8 } else { return Err(Malformed) };
        }
        input.check().map(|()| codebook)
    }
}

impl Codes<'_> {
    /// The position steps covered while the velocity went evenly from `old` to `new` steps, by a
    /// simulation that moves each tick with that tick's new velocity.
    #[inline(always)]
    pub fn drift(&self, node_ordinal: u32, motion: &Kinematics, old: i32x4, new: i32x4) -> i32x4 {
        self.drift_at((motion.velocity_low, self.gain(node_ordinal)), old, new)
    }

    #[inline(always)]
    pub(super) fn gain(&self, node_ordinal: u32) -> f32x4 {
        self.gains[node_ordinal as usize]
    }

    /// The same, given the node's lowest velocity and its gain.
    #[inline(always)]
    pub(super) fn drift_at(&self, (low, gain): ([i32; 4], f32x4), old: i32x4, new: i32x4) -> i32x4 {
        // Both ends must get the same integers, so there is no fused multiply-add here.
        let speed = |words: i32x4| (words + cast::<_, i32x4>(low)).round_float();
        round((speed(old) * self.weights[0] + speed(new) * self.weights[1]) * gain)
    }
}
