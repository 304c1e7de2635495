//! The nodes whose changes the game reads in bulk, and the units that have one to read.

use crate::bit_set::BitSet;
use crate::schema::NodeLayout;

/// One watched node. A unit is in the list once, so it is never longer than the replica.
struct Watch {
    table: u16,
    /// It may since have been hidden, or its place given to another.
    units: Vec<u32>,
    listed: BitSet,
    changed: BitSet,
}

#[derive(Default)]
pub(crate) struct Watches {
    watches: Vec<Watch>,
    /// By node ordinal, up to the last that is watched.
    places: Vec<Option<u16>>,
    /// The units that the sets have room for.
    covered: usize,
}

impl Watches {
    #[inline(always)]
    fn place(&self, node: &NodeLayout) -> Option<usize> {
        self.places.get(node.ordinal as usize)?.map(usize::from)
    }

    pub fn add(&mut self, node: &NodeLayout) {
        if self.place(node).is_none() {
            self.places.resize(self.places.len().max(node.ordinal as usize + 1), None);
            self.places[node.ordinal as usize] = Some(self.watches.len() as u16);
            let (listed, changed) = Default::default();
            self.watches.push(Watch { table: node.table, units: Vec::new(), listed, changed });
            self.cover(self.covered);
        }
    }

    #[cold]
    fn cover(&mut self, units: usize) {
        self.covered = units;
        for Watch { listed, changed, .. } in &mut self.watches {
            listed.cover(units);
            changed.cover(units);
        }
    }

    /// Notes a change of the unit's node. False if that is not watched, and so needs an event.
    #[inline(always)]
    pub(super) fn note(&mut self, unit: u32, node: &NodeLayout) -> bool {
        let (Some(place), index) = (self.place(node), unit as usize) else { return false };
        if index >= self.covered {
            self.cover((index + 1).next_power_of_two());
        }
        let watch = &mut self.watches[place];
        if !watch.listed.has(index) {
            watch.listed.insert(index);
            watch.units.push(unit);
        }
        watch.changed.insert(index);
        true
    }

    /// Drops the changes of a unit that the game no longer has.
    #[inline]
    pub(super) fn forget(&mut self, unit: u32, table: u16) {
        if (unit as usize) < self.covered {
            let own = self.watches.iter_mut().filter(|watch| watch.table == table);
            own.for_each(|watch| watch.changed.remove(unit as usize));
        }
    }

    /// Takes the units in which the node has changed, in the order of their first change.
    pub(super) fn drain(&mut self, node: &NodeLayout, mut take: impl FnMut(u32)) {
        let Some(place) = self.place(node) else { return };
        let Watch { units, listed, changed, .. } = &mut self.watches[place];
        for unit in units.drain(..) {
            listed.remove(unit as usize);
            if changed.has(unit as usize) {
                changed.remove(unit as usize);
                take(unit);
            }
        }
    }
}
