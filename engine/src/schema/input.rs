//! What tells an input from other values: its one-off fields.

use smallvec::SmallVec;

use super::codec::{FieldSet, clear_absent};

/// The words of one input.
pub(crate) type InputWords = SmallVec<[u32; 8]>;

impl FieldSet {
    /// Makes an input what it is taken for in the next tick: its held state, and no action.
    pub fn clear_one_offs(&self, words: &mut [u32]) {
        for (_, field) in self.defs.iter().zip(&self.fields).filter(|(def, _)| def.one_off) {
            words[field.range()].copy_from_slice(&self.presets[field.range()]);
        }
        clear_absent(&self.fields, words);
    }

    /// Keeps each action of an `earlier` input, unless `words` have one in its place.
    pub fn keep_one_offs(&self, words: &mut [u32], earlier: &[u32]) {
        let mut is_kept = SmallVec::<[bool; 32]>::new();
        for (at, (def, field)) in self.defs.iter().zip(&self.fields).enumerate() {
            let range = field.range();
            let selector = field.gate.map(|gate| gate.from(at).0);
            is_kept.push(match selector.filter(|&selector| self.defs[selector].one_off) {
                Some(selector) => is_kept[selector],
                None => {
                    let preset = &self.presets[range.clone()];
                    let was_there = !super::condition::is_absent(&self.fields, at, earlier);
                    def.one_off && was_there && words[range.clone()] == *preset
                }
            });
            if is_kept[at] {
                words[range.clone()].copy_from_slice(&earlier[range]);
            }
        }
        clear_absent(&self.fields, words);
    }
}
