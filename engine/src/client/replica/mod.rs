//! The client's copy: what has arrived, its recent history, and what of it the game has been shown.

mod bindings;
mod cells;
mod deltas;
mod events;
mod family;
mod history;
mod large;
mod object;
mod packet;
mod paths;
mod pool;
mod presence;
mod references;
mod retention;
mod rings;
mod slab;
mod slots;
mod stage;
mod updates;
mod watches;

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use bindings::Bindings;
use cells::Cells;
pub(crate) use events::Old;
pub use events::{Change, ClientEvent, Edit, ElementChange};
use family::Families;
pub(crate) use history::{History, State};
use object::Unit;
pub(crate) use object::{Object, Stage};
pub(crate) use packet::PacketHead;
use paths::KnownPaths;
use references::References;
use retention::Retention;
use rings::Rings;
use slab::Slab;
use slots::Slots;
use watches::Watches;

use crate::elements::Elements;
use crate::headroom::{Headroom, fit};
use crate::ids::{ObjectId, Tick, Time};
use crate::schema::{Layout, Lens, NodeLayout, Schema};
use crate::wire;

/// No object, or no unit.
const NONE: u32 = u32::MAX;
/// Units whose history is looked over in each tick, besides a share of all.
const SETTLE_STEP: usize = 8;
/// How often the room for events is fitted to their number, and what it always has.
const REVIEW_TICKS: u64 = 32;
const LEAST_EVENTS: usize = 64;

/// The newest value of a node that the player gets.
#[derive(Clone, Copy)]
pub(crate) struct NodeState<'a> {
    pub tick: Tick,
    pub words: &'a [u32],
    pub long: &'a [u8],
}

/// What the layers above need to hear about objects.
#[derive(Default)]
pub(crate) struct Notifications {
    /// Set this to have `advanced` filled.
    pub is_wanted: bool,
    /// Objects that were shown, or have a newer state.
    pub advanced: Vec<ObjectId>,
    /// Objects that the game has lost or will not get; with a tick, the slot was emptied as of then.
    pub lost: Vec<(ObjectId, Option<Tick>)>,
    /// Objects whose readiness the server must be told.
    pub unreported: BTreeSet<ObjectId>,
    /// Objects that were shown, with the keys under which the player may have predicted them.
    pub copies: Vec<(u64, ObjectId)>,
}

pub(crate) struct Replica {
    /// The server's, by which state is laid out.
    pub remote: Schema,
    pub local: Schema,
    pub lens: Lens,
    pub events: VecDeque<ClientEvent>,
    event_room: Headroom,
    pub watches: Watches,
    pub notifications: Notifications,
    pub newest: Tick,
    retention: Retention,
    pub max_objects: usize,
    now: Time,
    objects: Slab<Object>,
    units: Slab<Unit>,
    rings: Rings,
    cells: Cells,
    slots: Slots,
    bindings: Bindings,
    /// The object of each despawn event in the queue, and by id the newest of them that is gone.
    departing: VecDeque<u32>,
    ghosts: FxHashMap<ObjectId, u32>,
    families: Families,
    /// Since when a resource has kept each of these objects hidden.
    waiting_since: FxHashMap<u32, Time>,
    pub paths: KnownPaths,
    references: References,
    settle_cursor: u32,
}

impl Replica {
    pub fn new(
        remote: Schema,
        local: Schema,
        lens: Lens,
        tick_rate: f32,
        history_ticks: u32,
        max_objects: usize,
    ) -> Self {
        Self {
            remote,
            local,
            lens,
            events: VecDeque::new(),
            event_room: Headroom::default(),
            watches: Watches::default(),
            notifications: Notifications::default(),
            newest: Tick(0),
            retention: Retention::new(wire::reorder_ticks(tick_rate), history_ticks.into()),
            max_objects,
            now: Time::ZERO,
            objects: Slab::default(),
            units: Slab::default(),
            rings: Rings::default(),
            cells: Cells::default(),
            slots: Slots::default(),
            bindings: Bindings::default(),
            departing: VecDeque::new(),
            ghosts: FxHashMap::default(),
            families: Families::default(),
            waiting_since: FxHashMap::default(),
            paths: KnownPaths::default(),
            references: References::default(),
            settle_cursor: 0,
        }
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        self.remote.layout()
    }

    /// A packet that is more ticks than this older than the newest is refused.
    #[inline]
    pub fn reorder_ticks(&self) -> u64 {
        self.retention.reorder_ticks()
    }

    /// Has the history reach back to poses that are so many ticks behind.
    #[inline]
    pub fn keep_for_blending(&mut self, delay_ticks: u64) {
        self.retention.keep_for_blending(delay_ticks);
    }

    /// The packet before that of this tick is missing or was refused, and may still need old states.
    pub fn note_gap(&mut self, tick: Tick) {
        self.retention.note_gap(tick);
    }

    /// Notes the time, and the tick of a packet that is being taken.
    pub fn advance(&mut self, now: Time, tick: Tick) {
        self.now = now;
        self.retention.advance(self.newest.max(tick));
        if tick <= self.newest {
            return;
        }
        if tick.0 / REVIEW_TICKS != self.newest.0 / REVIEW_TICKS {
            fit!(self.events, self.event_room, LEAST_EVENTS);
        }
        self.newest = tick;
        let horizon = tick.back(self.reorder_ticks());
        self.bindings.expire(horizon);
        self.slots.expire(horizon);
        let count = self.units.places().len();
        for _ in 0..(SETTLE_STEP + count / 1024).min(count) {
            self.settle_cursor = (self.settle_cursor + 1) % count as u32;
            let ring = (&mut self.units[self.settle_cursor].ring, self.settle_cursor);
            self.rings.settle(ring, |newest| self.retention.horizon(newest.base()));
        }
        self.rings.compact(|unit, place| self.units[unit].ring.move_to(place));
    }

    /// The index of an object that has arrived and is not gone.
    #[inline]
    fn find(&self, id: ObjectId) -> Option<u32> {
        self.find_in_slot(id).or_else(|| self.families.find_leaving(id))
    }

    /// The same, unless its remove has come and it only waits for its sub-objects.
    #[inline]
    fn find_in_slot(&self, id: ObjectId) -> Option<u32> {
        let index = self.slots.object(id.slot());
        self.objects.get(index).filter(|object| object.id == id).map(|_| index)
    }

    /// An object that has arrived and is not gone, whether or not the game has it.
    #[inline]
    pub fn present(&self, id: ObjectId) -> Option<&Object> {
        self.find(id).map(|index| &self.objects[index])
    }

    /// An object that the game has been given, and has not yet taken the despawn of.
    #[inline]
    pub fn readable(&self, id: ObjectId) -> Option<&Object> {
        let ghost = || self.ghosts.get(&id).map(|&index| &self.objects[index]);
        self.present(id).filter(|object| object.is_shown() || object.despawns > 0).or_else(ghost)
    }

    pub fn shown(&self) -> impl Iterator<Item = &Object> {
        self.objects.places().iter().filter(|object| object.is_shown())
    }

    /// The object's unit in this table, if it has arrived.
    #[inline]
    fn unit_index(&self, object: &Object, table: u16) -> Option<u32> {
        let index =
            object.units().nth(self.layout().tables.get(usize::from(table))?.index.into())?;
        let own = &self.units[index];
        (own.table == table && own.has_arrived()).then_some(index)
    }

    #[inline(always)]
    fn newest_state(&self, unit: u32) -> Option<State<'_>> {
        self.rings.history(self.units[unit].ring).newest()
    }

    /// The newest state of the object's unit in this table.
    #[inline]
    pub fn state(&self, object: &Object, table: u16) -> Option<State<'_>> {
        self.newest_state(self.unit_index(object, table)?)
    }

    /// The node's unit and its newest state, if that has the node.
    #[inline]
    fn unit_with(&self, object: &Object, node: &NodeLayout) -> Option<(u32, State<'_>)> {
        let index = self.unit_index(object, node.table)?;
        let state = self.newest_state(index)?;
        state.has(self.layout().table(node.table), node).then_some((index, state))
    }

    #[inline]
    pub fn node(&self, object: &Object, node: &NodeLayout) -> Option<NodeState<'_>> {
        let (index, state) = self.unit_with(object, node)?;
        let (words, long) = (&state.words()[node.words()], self.cells.long(index, node));
        Some(NodeState { tick: state.tick(), words, long })
    }

    #[inline]
    pub fn elements(&self, object: &Object, node: &NodeLayout) -> Option<&Elements> {
        self.cells.elements(self.unit_with(object, node)?.0, node)
    }

    /// The history of the node's unit, if the player gets the node.
    #[inline]
    pub fn history(&self, object: &Object, node: &NodeLayout) -> Option<History<'_>> {
        Some(self.rings.history(self.units[self.unit_with(object, node)?.0].ring))
    }

    /// The tick of each unit's newest state.
    pub fn unit_ticks(&self, object: &Object) -> impl Iterator<Item = Option<Tick>> {
        object.units().map(|unit| self.newest_state(unit).map(State::tick))
    }

    /// Tells the game of a change that no record has brought.
    pub fn announce(&mut self, change: Change) {
        let schema = self.remote.clone();
        let Some(object) = self.present(change.object) else { return };
        let Some(node) = schema.layout().node_by_id(object.type_index, change.node) else { return };
        let unit = self.unit_with(object, node).map_or(NONE, |(index, _)| index);
        let has = self.node(object, node).is_some_and(|state| node.set.is_present(state.words));
        self.watches.tell(&mut self.events, (unit, node), (change.old.is_some(), has), || change);
    }

    /// Gives `take` the object, the words and the long field of each change of a watched node. Those
    /// of a node that the player has since lost, or now writes, are left out.
    #[inline]
    pub fn changes(&self, node: &NodeLayout, mut take: impl FnMut(ObjectId, &[u32], &[u8])) {
        let unit = self.layout().table(node.table);
        self.watches.for_each_changed(
            node,
            #[inline(always)]
            |index| {
                let own = &self.units[index];
                let state = self.rings.history(own.ring).newest();
                if let Some(state) = state.filter(|state| own.is_announced && state.has(unit, node))
                {
                    take(own.object, &state.words()[node.words()], self.cells.long(index, node));
                }
            },
        );
    }

    /// Stops or resumes the change events of the units that the game writes itself.
    pub fn mute(&mut self, id: ObjectId, is_muted: bool) {
        let Some((units, is_shown)) = self.present(id).map(|own| (own.units(), own.is_shown()))
        else {
            return;
        };
        for index in units {
            let unit = &mut self.units[index];
            unit.is_muted = is_muted && self.remote.layout().table(unit.table).def.client_writable;
            unit.is_announced = is_shown && !unit.is_muted;
        }
    }

    /// Changes a node of the replica behind the protocol's back. False if it has no words.
    pub fn corrupt(&mut self, id: ObjectId, node: &NodeLayout) -> bool {
        let unit = self.present(id).and_then(|object| self.unit_index(object, node.table));
        let unit = unit.zip(node.set.specs.first());
        unit.map(|(unit, spec)| self.rings.corrupt(self.units[unit].ring, node.start, spec.max))
            .is_some()
    }
}
