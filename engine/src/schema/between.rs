//! A value between two others.

use std::f64::consts::{PI, TAU};

use super::SyncData;
use super::codec::{Codec, FieldLayout, FieldSet};
use super::condition::is_absent;
use super::field_reader::{FieldReader, load_reals};

/// A `share` of the way between the words of two values. Each float, vector, angle, direction and
/// rotation that both have is blended, and not rounded. The other fields are the first value's.
#[derive(Clone, Copy)]
pub(crate) struct Between<'a> {
    pub from: &'a [u32],
    pub to: &'a [u32],
    pub share: f64,
}

impl<'a> Between<'a> {
    pub fn at(words: &'a [u32]) -> Self {
        Self { from: words, to: words, share: 0.0 }
    }

    /// `fields` are the set's, or a client's as they are placed in it.
    pub fn read<T: SyncData>(self, set: &FieldSet, fields: &[FieldLayout]) -> Option<T> {
        let to = if set.is_present(self.to) { self.to } else { self.from };
        let mut reader = FieldReader::new(fields, self.from, &[]).towards(to, self.share);
        set.is_present(self.from).then(|| T::read(&mut reader))?
    }

    /// The numbers of one of the fields, and how many there are.
    #[inline(never)]
    pub fn reals(self, fields: &[FieldLayout], at: usize) -> Option<([f64; 4], usize)> {
        let field = fields.get(at)?;
        let load = |words| load_reals(&field.codec, &field.words(words)[field.optional.into()..]);
        let ((from, count), (mut to, _)) = (load(self.from)?, load(self.to)?);
        let is_empty = field.optional && field.words(self.to)[0] == 0;
        if from == to || self.share == 0.0 || is_empty || is_absent(fields, at, self.to) {
            return Some((from, count));
        }
        let dot = |a: [f64; 4], b: [f64; 4]| (0..4).map(|at| a[at] * b[at]).sum::<f64>();
        let wrap = |angle: f64| (angle + PI).rem_euclid(TAU) - PI;
        match field.codec {
            Codec::Angle(_) => to[0] = from[0] + wrap(to[0] - from[0]),
            Codec::Rotation(_) if dot(from, to) < 0.0 => to = to.map(|part| -part),
            _ => {}
        }
        let mut between = [0, 1, 2, 3].map(|at| from[at] + (to[at] - from[at]) * self.share);
        match field.codec {
            Codec::Angle(_) => between[0] = wrap(between[0]),
            Codec::Rotation(_) | Codec::Direction(_) => {
                let length = dot(between, between).sqrt();
                between = between.map(|part| part / length);
            }
            _ => {}
        }
        // Nothing lies between opposite directions, or on the way to an infinity.
        Some((if between.iter().all(|part| part.is_finite()) { between } else { from }, count))
    }
}
