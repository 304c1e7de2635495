//! Real numbers and rotations as words. Every step is exact IEEE arithmetic, so that all platforms
//! get the same integers.

use std::f32::consts::FRAC_1_SQRT_2;

use bytemuck::cast;
use wide::{f32x4, i32x4};

use super::field::Real;

/// Adding this leaves a number below 2^22, rounded with ties to even, in the low mantissa bits.
/// `wide` does not specify how its own rounding treats ties.
pub(crate) const ROUNDER: f32 = (3 << 22) as f32;
const ROUNDER_REACH: i64 = 1 << 22;
/// Step counts stay where an `f64` holds every integer.
const MAX_STEPS: f64 = (1u64 << 53) as f64;

#[inline(always)]
pub(crate) fn round(values: f32x4) -> i32x4 {
    cast::<_, i32x4>(values + f32x4::splat(ROUNDER)) - i32x4::splat(ROUNDER.to_bits() as i32)
}

/// One real number of a field.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Axis {
    /// Stored as its count of steps less `low`.
    Steps {
        low: i64,
        high: i64,
        step: f64,
    },
    F32,
    F64,
}

impl Axis {
    pub fn new(real: Real) -> Result<Self, String> {
        let (min, max, step) = match real {
            Real::Quantized { min, max, step } => (min, max, step),
            Real::F32 => return Ok(Self::F32),
            Real::F64 => return Ok(Self::F64),
        };
        if !(step.is_normal() && step > 0.0) {
            return Err(format!("the step is {step}, but must be above zero"));
        }
        if !(min.is_finite() && max.is_finite() && min < max) {
            return Err(format!("the range {min} to {max} must be finite and rise"));
        }
        let (low, high) = ((min / step).round_ties_even(), (max / step).round_ties_even());
        if low.abs().max(high.abs()) > MAX_STEPS {
            return Err(format!(
                "the range {min} to {max} has more than 2^53 steps of {step}: use a coarser step"
            ));
        }
        Ok(Self::Steps { low: low as i64, high: high as i64, step })
    }

    /// The highest stored number.
    pub fn span(self) -> u64 {
        match self {
            Self::Steps { low, high, .. } => high.abs_diff(low),
            Self::F32 => u32::MAX.into(),
            Self::F64 => u64::MAX,
        }
    }

    #[inline]
    pub fn store(self, value: f64) -> u64 {
        match self {
            // The cast saturates, and turns NaN into zero.
            Self::Steps { low, high, step } => {
                ((value / step).round_ties_even() as i64).clamp(low, high).abs_diff(low)
            }
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    #[inline]
    pub fn load(self, stored: u64) -> f64 {
        match self {
            Self::Steps { low, step, .. } => (low + stored.min(self.span()) as i64) as f64 * step,
            Self::F32 => f32::from_bits(stored as u32).into(),
            Self::F64 => f64::from_bits(stored),
        }
    }
}

/// Quantizes up to four `f32` at once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FastAxes {
    per_step: f32x4,
    low: f32x4,
    high: f32x4,
    low_steps: i32x4,
    steps: [f64; 4],
}

impl FastAxes {
    /// `None` unless every axis is quantized and short enough for an `f32` to count its steps.
    pub fn new(axes: &[Axis]) -> Option<Self> {
        let (mut per_step, mut steps, mut lows, mut highs) = ([0.0; 4], [0.0; 4], [0; 4], [0; 4]);
        for (index, &axis) in axes.iter().enumerate() {
            let Axis::Steps { low, high, step } = axis else { return None };
            (per_step[index], steps[index]) = (step.recip() as f32, step);
            if low.abs().max(high.abs()) >= ROUNDER_REACH || !per_step[index].is_normal() {
                return None;
            }
            (lows[index], highs[index]) = (low as i32, high as i32);
        }
        let floats = |steps: [i32; 4]| f32x4::from(steps.map(|steps| steps as f32));
        Some(Self {
            per_step: per_step.into(),
            low: floats(lows),
            high: floats(highs),
            low_steps: lows.into(),
            steps,
        })
    }

    #[inline(always)]
    pub fn store(&self, values: [f32; 4]) -> [u32; 4] {
        let steps = f32x4::from(values) * self.per_step;
        let steps = (steps & steps.simd_eq(steps)).fast_max(self.low).fast_min(self.high);
        cast(round(steps) - self.low_steps)
    }

    /// As [`Axis::load`], for words that are in their range.
    #[inline(always)]
    pub fn load<const N: usize>(&self, words: [u32; N]) -> [f64; N] {
        let lows = self.low_steps.to_array();
        let mut values = [0.0; N];
        for (at, value) in values.iter_mut().enumerate().take(4) {
            *value = f64::from(lows[at].wrapping_add_unsigned(words[at])) * self.steps[at];
        }
        values
    }
}

/// A quaternion's three smallest components. The first word also names the largest, above its bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SmallestThree {
    bits: u32,
    /// Steps on each side of zero, which is exact.
    half: i32,
    per_step: f32,
    /// With the two largest components within this many steps, a rotation that was read may not
    /// round to the words that it came from.
    doubt: f32,
}

/// By the component that is left out.
const OTHERS: [[usize; 3]; 4] = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]];
/// By the same: where each component is among the other three and that one.
const PLACES: [[usize; 4]; 4] = [[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]];

impl SmallestThree {
    pub fn new(bits: u8) -> Result<Self, String> {
        if !(4..=22).contains(&bits) {
            return Err(format!("a rotation takes 4 to 22 bits for each component, not {bits}"));
        }
        let half = (1 << (bits - 1)) - 1;
        // Past 20 bits, normalizing in `f32` can move any component by a step.
        let doubt = if bits <= 20 { 2.5 } else { f32::INFINITY };
        Ok(Self { bits: bits.into(), half, per_step: half as f32 / FRAC_1_SQRT_2, doubt })
    }

    pub fn word_maxima(self) -> [u32; 3] {
        let max = 2 * self.half as u32;
        [3 << self.bits | max, max, max]
    }

    #[inline(always)]
    pub fn store(self, rotation: [f32; 4]) -> [u32; 3] {
        let [x, y, z, w] = (f32x4::from(rotation) * f32x4::from(rotation)).to_array();
        let norm = (x + y) + (z + w);
        if !norm.is_normal() {
            let zero = self.half as u32;
            return [3 << self.bits | zero, zero, zero];
        }
        let (front, back) = (usize::from(y > x), 2 + usize::from(w > z));
        let (front_size, back_size) = (if y > x { y } else { x }, if w > z { w } else { z });
        let largest = if back_size > front_size { back } else { front };
        let scale = (self.per_step / norm.sqrt()).copysign(rotation[largest]);
        let (words, steps) = self.leave_out(largest, rotation, scale);
        if steps.abs().simd_gt(f32x4::splat(rotation[largest] * scale - self.doubt)).any() {
            return self.find_exact(largest, rotation).unwrap_or(words);
        }
        words
    }

    /// The words, and the steps that were rounded to them.
    #[inline(always)]
    fn leave_out(self, left_out: usize, rotation: [f32; 4], scale: f32) -> ([u32; 3], f32x4) {
        let [a, b, c] = OTHERS[left_out];
        let (a, b, c) = (rotation[a % 4], rotation[b % 4], rotation[c % 4]);
        let reach = f32x4::splat(self.half as f32);
        let steps =
            (f32x4::from([a, b, c, 0.0]) * f32x4::splat(scale)).fast_max(-reach).fast_min(reach);
        let [a, b, c, _]: [u32; 4] = cast(round(steps) + i32x4::splat(self.half));
        ([(left_out as u32) << self.bits | a, b, c], steps)
    }

    /// The words that read as just this rotation, so that writing back what was read changes nothing.
    #[cold]
    fn find_exact(self, largest: usize, rotation: [f32; 4]) -> Option<[u32; 3]> {
        let words = |turn| self.leave_out((largest + turn) % 4, rotation, self.per_step).0;
        (0..4).map(words).find(|&words| self.load(words) == rotation)
    }

    #[inline(always)]
    pub fn load(self, [first, b, c]: [u32; 3]) -> [f32; 4] {
        let words = cast::<_, i32x4>([first, b, c, 0]) & i32x4::splat((1 << self.bits) - 1);
        let steps = (words - i32x4::splat(self.half)).round_float();
        let [a, b, c, _] = (steps / f32x4::splat(self.per_step)).to_array();
        let all = [a, b, c, (1.0 - a * a - b * b - c * c).max(0.0).sqrt()];
        // A branch on the component that is left out could not be predicted.
        let [x, y, z, w] = PLACES[(first >> self.bits).min(3) as usize];
        [all[x % 4], all[y % 4], all[z % 4], all[w % 4]]
    }
}
