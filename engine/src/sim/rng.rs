use std::time::Duration;

use crate::ids::scramble;

/// Odd, so that the state passes through every value before it repeats.
const STRIDE: u64 = 0x9E37_79B9_7F4A_7C15;

/// Random numbers that are the same for a seed on every platform. Not for secrets.
#[derive(Clone, Debug)]
pub struct Rng {
    state: u64,
}

impl Rng {
    /// Neighbouring seeds give unrelated numbers.
    pub fn new(seed: u64) -> Self {
        Self { state: scramble(seed) }
    }

    /// Any number, also fit to seed another generator.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(STRIDE);
        scramble(self.state)
    }

    /// A number less than `bound`, or zero if that is zero.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.next_u64()) * u128::from(bound)) >> u64::BITS) as u64
    }

    /// At least 0 and less than 1.
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        const BITS: u32 = f64::MANTISSA_DIGITS;
        (self.next_u64() >> (u64::BITS - BITS)) as f64 / (1u64 << BITS) as f64
    }

    /// True with this probability. A probability of zero uses up no number.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.fraction() < probability
    }

    /// Whole microseconds from zero to `longest`, both included.
    #[inline]
    pub fn duration(&mut self, longest: Duration) -> Duration {
        let bound = u64::try_from(longest.as_micros() + 1).unwrap_or(u64::MAX);
        Duration::from_micros(self.below(bound))
    }

    /// One of `items`, unless there are none.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len() as u64) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_draws_of_neighbouring_seeds_are_spread_evenly() {
        let mut counts = [0; 100];
        for seed in 0..100_000 {
            let mut rng = Rng::new(seed);
            counts[(rng.below(10) * 10 + rng.below(10)) as usize] += 1;
        }
        assert!(counts.iter().all(|count| (870..1130).contains(count)), "{counts:?}");
    }

    #[test]
    fn empty_and_certain_draws_have_one_result() {
        let mut rng = Rng::new(0);
        for _ in 0..1000 {
            assert!(rng.chance(1.0) && !rng.chance(0.0));
            assert_eq!(rng.below(0), 0);
            assert_eq!(rng.duration(Duration::ZERO), Duration::ZERO);
            assert_eq!(rng.pick::<u8>(&[]), None);
            assert_eq!(rng.pick(&[5]), Some(&5));
        }
    }
}
