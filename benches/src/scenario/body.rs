//! The true state of one object, and how it changes.

use syncgrove::{Content, FieldKind, NodeId, Plane, Real, Value};

use super::shape::{Aspect, Leaf, Shape, ends, oriented};
use super::values::Dice;
use super::walker::Walker;
use crate::check::is_present;

/// The chance that a change reaches a selector. If all did, some variants would never be present.
const RESELECTED: f64 = 0.25;

/// The chance that a change of a removable node takes it away, and that an object starts without it.
const REMOVED: f64 = 0.25;
/// A map that has a kind of key may be full before its `max_len`.
const KEY_ATTEMPTS: usize = 8;

/// The elements of a collection. A data node has one, unless it is removable and absent.
///
/// A key is held as a number: see [`Leaf::key`].
pub(super) struct Entries {
    pub all: Vec<(u64, Vec<Value>)>,
    next_key: u64,
}

/// A change to a collection or a removable node. An element is named by its place after the change.
#[derive(Clone, Copy)]
pub(super) enum Edit {
    Add(usize),
    Change(usize),
    Move(usize),
    Remove(u64),
}

pub(super) struct Body {
    /// The place of its herd.
    pub herd: usize,
    /// By leaf.
    pub leaves: Vec<Entries>,
    pub walker: Option<Walker>,
    /// As the server stores it, with the height last.
    pub position: [f64; 3],
    /// The public node that was changed last.
    pub clock_node: NodeId,
}

impl Entries {
    /// A collection starts half full.
    fn new(leaf: &Leaf, dice: &mut Dice) -> Self {
        let is_absent = leaf.def.removable && dice.rng.chance(REMOVED);
        let count = leaf.max_len().map_or((!is_absent).into(), |most| most.div_ceil(2));
        let mut entries = Self { all: Vec::with_capacity(count), next_key: 0 };
        (0..count).for_each(|_| _ = entries.add(leaf, dice));
        entries
    }

    /// `None` if no key is left.
    fn add(&mut self, leaf: &Leaf, dice: &mut Dice) -> Option<Edit> {
        let (key, place) = if let Some(kind) = &leaf.def.key {
            let mut drawn = (0..KEY_ATTEMPTS).map(|_| dice.key(kind, leaf.max_len().unwrap_or(0)));
            drawn.find_map(|key| {
                Some((key, self.all.binary_search_by_key(&key, |own| own.0).err()?))
            })?
        } else {
            // A list's keys count up, and a map's have gaps.
            if matches!(leaf.def.content, Content::Map { .. }) {
                self.next_key += dice.rng.below(16);
            }
            self.next_key += 1;
            (self.next_key - 1, self.all.len())
        };
        self.all.insert(place, (key, dice.fresh_values(leaf.fields())));
        Some(Edit::Add(place))
    }

    /// Changes every field of an entry that does not follow the motion, and now and then its
    /// selectors. False if nothing that is present has changed.
    pub fn change(&mut self, index: usize, leaf: &Leaf, dice: &mut Dice) -> bool {
        let (fields, values) = (leaf.fields(), &mut self.all[index].1);
        let mut is_changed = false;
        for (at, field) in fields.iter().enumerate().filter(|&(at, _)| leaf.aspects[at].is_none()) {
            let mut conditions = fields[at..].iter().filter_map(|later| later.when.as_ref());
            if conditions.any(|when| when.field() == field.name) && !dice.rng.chance(RESELECTED) {
                continue;
            }
            let new = dice.changed(field, &values[at]);
            is_changed |= new != values[at] && is_present(field, fields, values);
            values[at] = new;
        }
        is_changed
    }

    /// Changes a data node. A removable one can also come or go.
    pub fn change_node(&mut self, leaf: &Leaf, dice: &mut Dice) -> Option<Edit> {
        if self.all.is_empty() {
            return self.add(leaf, dice);
        }
        if leaf.def.removable && dice.rng.chance(REMOVED) {
            return Some(Edit::Remove(self.all.remove(0).0));
        }
        self.change(0, leaf, dice);
        None
    }

    /// With the chance `reordered` it moves an element of a list. Otherwise it adds, removes or
    /// changes one, each as often as the others.
    pub fn edit(&mut self, leaf: &Leaf, reordered: f64, dice: &mut Dice) -> Edit {
        let count = self.all.len();
        if leaf.is_list() && count > 1 && reordered > 0.0 && dice.rng.chance(reordered) {
            let from = dice.index(count);
            let (to, entry) = ((from + 1 + dice.index(count - 1)) % count, self.all.remove(from));
            self.all.insert(to, entry);
            return Edit::Move(to);
        }
        let choice = dice.index(3);
        if (count == 0 || choice == 0 && Some(count) < leaf.max_len())
            && let Some(added) = self.add(leaf, dice)
        {
            return added;
        }
        let index = dice.index(count);
        if choice == 1 && self.change(index, leaf, dice) {
            return Edit::Change(index);
        }
        Edit::Remove(self.all.remove(index).0)
    }
}

impl Body {
    pub fn new(
        (herd, shape): (usize, &Shape),
        walker: Option<Walker>,
        plane: Plane,
        dice: &mut Dice,
    ) -> Self {
        let leaves = shape.leaves.iter().map(|leaf| Entries::new(leaf, dice)).collect();
        let clock = shape.leaves.iter().find(|leaf| leaf.is_public()).unwrap_or(&shape.leaves[0]);
        let mut body = Self { herd, leaves, walker, position: [0.0; 3], clock_node: clock.def.id };
        (0..shape.leaves.len()).for_each(|leaf| body.follow_walker(shape, leaf, plane));
        body
    }

    /// Sets those fields of a leaf that follow the motion.
    pub fn follow_walker(&mut self, shape: &Shape, index: usize, plane: Plane) {
        let Some((walker, axes)) = self.walker.zip(shape.axes(plane)) else { return };
        let (leaf, pose) = (&shape.leaves[index], walker.pose(ends(axes[2])));
        for (place, (field, aspect)) in leaf.fields().iter().zip(&leaf.aspects).enumerate() {
            let vector = |parts: [f64; 3], reals: &[Real]| {
                let parts = oriented(parts, plane).into_iter().chain([0.0]);
                let fitted = |(part, &real): (f64, _)| part.clamp(ends(real).0, ends(real).1);
                parts.zip(reals).map(fitted).collect()
            };
            let parts = match (aspect, &field.kind) {
                (Some(Aspect::Position), FieldKind::Vector(reals)) => {
                    self.position = [0, 1, 2].map(|axis| stored(axes[axis], pose.position[axis]));
                    vector(pose.position, reals)
                }
                (Some(Aspect::Velocity), FieldKind::Vector(reals)) => vector(pose.velocity, reals),
                (Some(Aspect::Rotation), _) => {
                    let (sin, cos) = (pose.heading / 2.0).sin_cos();
                    oriented([0.0, 0.0, sin], plane).into_iter().chain([cos]).collect()
                }
                _ => continue,
            };
            self.leaves[index].all[0].1[place] = Value::Vector(parts);
        }
    }
}

/// With a coarse step, an object's raw place would often be in a view that its stored one is not.
fn stored(real: Real, number: f64) -> f64 {
    match real {
        Real::Quantized { step, .. } => (number / step).round_ties_even() * step,
        _ => number,
    }
}
