//! The parameters of delta coding, which the server fits to the game's data.

use bytemuck::cast;
use wide::{f32x4, i32x4};

use crate::bits::{BitReader, BitWriter, Malformed, bits_for, unzigzag, zigzag};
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
    word_count: usize,
}

/// All that is needed to code deltas over one age.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    pub shifts: &'a [u8],
    pub(super) gains: &'a [f32x4],
    /// The half ticks that the old velocity counts for, and the new one.
    pub(super) weights: [f32; 2],
    /// The low half of the packet's time.
    pub millis: u32,
}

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
        Self { shifts: shifts.collect(), gains: gains.collect(), word_count: layout.word_count }
    }

    /// `age` is at least 1.
    #[inline(always)]
    pub fn codes(&self, age: u32, millis: u64) -> Codes<'_> {
        let first = age_class(age) * self.word_count;
        Codes {
            shifts: &self.shifts[first..],
            gains: &self.gains,
            weights: [(age - 1) as f32, (age + 1) as f32],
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
        let (low, gain) = (motion.velocity_low, self.gains[node_ordinal as usize]);
        // Both ends must get the same integers, so there is no fused multiply-add here.
        let speed = |words: i32x4| (words + cast::<_, i32x4>(low)).round_float();
        round((speed(old) * self.weights[0] + speed(new) * self.weights[1]) * gain)
    }
}
