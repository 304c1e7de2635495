//! The nodes whose changes the game reads in bulk, and the units that have one to read.

use std::collections::VecDeque;

use super::events::{Change, ClientEvent};
use crate::ids::{LANES, LaneMask};
use crate::schema::NodeLayout;

/// One watched node.
struct Watch {
    table: u16,
    /// For each 64 units: those with a change, and whether they are in `listed`.
    changed: Vec<(LaneMask, bool)>,
    listed: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Watches {
    watches: Vec<Watch>,
    /// By node ordinal, up to the last that is watched.
    places: Vec<Option<u16>>,
}

/// Tells of a node that the player lacked before, or lacks now.
#[cold]
#[inline(never)]
fn tell_of_presence(
    events: &mut VecDeque<ClientEvent>,
    node: &NodeLayout,
    (had, has): (bool, bool),
    change: impl FnOnce() -> Change,
) {
    events.extend((had | has).then(change).map(|change| match (node.set.is_removable, has) {
        (false, _) => ClientEvent::Changed(change),
        (true, true) => ClientEvent::NodeAdded(change),
        (true, false) => ClientEvent::NodeRemoved(change),
    }));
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
            self.watches.push(Watch { table: node.table, changed: Vec::new(), listed: Vec::new() });
        }
    }

    /// Tells the game of a change of the unit's node: in bulk if it is watched and the player had it
    /// before as now, or else by an event.
    #[inline(always)]
    pub(super) fn tell(
        &mut self,
        events: &mut VecDeque<ClientEvent>,
        (unit, node): (u32, &NodeLayout),
        (had, has): (bool, bool),
        change: impl FnOnce() -> Change,
    ) {
        if !(had & has) {
            return tell_of_presence(events, node, (had, has), change);
        }
        let Some(place) = self.place(node) else {
            return events.push_back(ClientEvent::Changed(change()));
        };
        let (Watch { changed, listed, .. }, index) =
            (&mut self.watches[place], unit as usize / LANES);
        if index >= changed.len() {
            changed.resize(index + 1, (LaneMask::NONE, false));
        }
        let (units, is_listed) = &mut changed[index];
        *units |= LaneMask::only(unit as usize);
        if !std::mem::replace(is_listed, true) {
            listed.push(index as u32);
        }
    }

    /// Drops the changes of a unit that the game no longer has.
    #[inline]
    pub(super) fn forget(&mut self, unit: u32, table: u16) {
        let own = self.watches.iter_mut().filter(|watch| watch.table == table);
        for (units, _) in own.filter_map(|watch| watch.changed.get_mut(unit as usize / LANES)) {
            units.set(unit as usize, false);
        }
    }

    /// Visits the units in which the node has changed.
    #[inline(always)]
    pub(super) fn for_each_changed(&self, node: &NodeLayout, mut visit: impl FnMut(u32)) {
        let Some(watch) = self.place(node).map(|place| &self.watches[place]) else { return };
        for &index in &watch.listed {
            for lane in watch.changed[index as usize].0 {
                visit(index * LANES as u32 + lane as u32);
            }
        }
    }

    /// The game has read the changes of the node with this ordinal.
    pub fn clear(&mut self, ordinal: u32) {
        let Some(&Some(place)) = self.places.get(ordinal as usize) else { return };
        let Watch { changed, listed, .. } = &mut self.watches[usize::from(place)];
        listed.drain(..).for_each(|index| changed[index as usize] = (LaneMask::NONE, false));
    }
}
