//! A value between two others.

use std::f64::consts::{PI, TAU};

use super::codec::{Codec, FieldSet};
use super::condition::is_absent;
use super::field_reader::load_reals;
use super::field_writer::store_reals;

impl FieldSet {
    /// Moves each float, vector, angle, direction and rotation that both have a `share` of the way
    /// to `to`. The other fields stay.
    pub fn blend(&self, words: &mut [u32], to: &[u32], share: f64) {
        if !self.is_present(words) || !self.is_present(to) {
            return;
        }
        for (at, field) in self.fields.iter().enumerate() {
            let has = |words: &[u32]| {
                !is_absent(&self.fields, at, words)
                    && (!field.optional || words[field.start as usize] != 0)
            };
            let own = field.start as usize + usize::from(field.optional)..field.end as usize;
            if words[own.clone()] == to[own.clone()] || !has(words) || !has(to) {
                continue;
            }
            let ends = [&*words, to].map(|words| load_reals(&field.codec, &words[own.clone()]));
            let [Some((from, count)), Some((mut to, _))] = ends else { continue };
            match field.codec {
                Codec::Angle(_) => to[0] = from[0] + (to[0] - from[0] + PI).rem_euclid(TAU) - PI,
                Codec::Rotation(_) if (0..4).map(|at| from[at] * to[at]).sum::<f64>() < 0.0 => {
                    to = to.map(|part| -part)
                }
                _ => {}
            }
            let between = [0, 1, 2, 3].map(|at| from[at] + (to[at] - from[at]) * share);
            // The numbers came from this codec, so they fit it.
            _ = store_reals(&field.codec, &mut words[own], &between[..count]);
        }
    }
}
