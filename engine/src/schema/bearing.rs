//! Angles and directions as words. Every step is exact IEEE arithmetic, so that all platforms get
//! the same integers.

use std::f64::consts::TAU;

/// A turn in 2^bits steps, counted from -π.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Angle {
    steps: f64,
}

impl Angle {
    pub fn new(bits: u8) -> Result<Self, String> {
        match bits {
            2..=22 => Ok(Self { steps: (1 << bits).into() }),
            _ => Err(format!("an angle takes 2 to 22 bits, not {bits}")),
        }
    }

    pub fn word_max(self) -> u32 {
        self.steps as u32 - 1
    }

    pub fn store(self, radians: f64) -> u32 {
        let turns = if radians.is_finite() { radians % TAU / TAU } else { 0.0 };
        ((turns * self.steps).round_ties_even() + self.steps / 2.0).rem_euclid(self.steps) as u32
    }

    pub fn load(self, word: u32) -> f64 {
        (f64::from(word) / self.steps - 0.5) * TAU
    }
}

/// A unit vector as a point on an octahedron, whose lower half is folded out to make a square.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Octahedral {
    /// Steps on each side of zero, so that the axes are exact.
    half: i32,
}

impl Octahedral {
    pub fn new(bits: u8) -> Result<Self, String> {
        match bits {
            4..=20 => Ok(Self { half: (1 << (bits - 1)) - 1 }),
            _ => Err(format!("a direction takes 4 to 20 bits for each of two numbers, not {bits}")),
        }
    }

    pub fn word_max(self) -> u32 {
        2 * self.half.cast_unsigned()
    }

    /// It is its own inverse.
    fn fold(self, [x, y]: [i32; 2]) -> [i32; 2] {
        let signed = |size: i32, like: i32| if like < 0 { -size } else { size };
        [signed(self.half - y.abs(), x), signed(self.half - x.abs(), y)]
    }

    pub fn store(self, [x, y, z]: [f64; 3]) -> [u32; 2] {
        let sum = x.abs() + y.abs() + z.abs();
        let steps = |part: f64| (part / sum * f64::from(self.half)).round_ties_even() as i32;
        let (x, y) = if sum.is_normal() { (steps(x), steps(y)) } else { (self.half, 0) };
        // Both may have been rounded outwards.
        let room = self.half - x.abs();
        let point = [x, y.clamp(-room, room)];
        let point = if z < 0.0 { self.fold(point) } else { point };
        point.map(|steps| (steps + self.half).cast_unsigned())
    }

    pub fn load(self, words: [u32; 2]) -> [f64; 3] {
        let point = words.map(|word| word.min(self.word_max()).cast_signed() - self.half);
        let z = self.half - point[0].abs() - point[1].abs();
        let [x, y] = if z < 0 { self.fold(point) } else { point };
        let [x, y, z] = [x, y, z].map(f64::from);
        let length = (x * x + y * y + z * z).sqrt();
        [x / length, y / length, z / length]
    }
}
