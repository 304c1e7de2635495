//! The client's copy: what has arrived, its recent history, and what of it the game has been shown.

mod bindings;
mod events;
mod history;
mod large;
mod packet;
mod paths;
mod presence;
mod references;
mod stage;
mod updates;
mod watches;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use bindings::Bindings;
pub(crate) use events::Old;
pub use events::{Change, ClientEvent, Edit, ElementChange};
pub(crate) use history::{History, State};
pub(crate) use packet::PacketHead;
use paths::KnownPaths;
use references::References;
use watches::Watches;

use crate::cache::prefetch_span;
use crate::ids::{ObjectId, Origin, Slot, Tick, Time, ViewLane};
use crate::schema::{Layout, Lens, NodeLayout, Schema};
use crate::wire;

/// No object, or no unit.
const NONE: u32 = u32::MAX;
/// Units whose history is looked over in each tick, besides a share of all.
const SETTLE_STEP: usize = 8;

/// What a large unit keeps outside its words.
#[derive(Clone, Debug)]
pub(crate) enum ReplicaCell {
    Bytes(Vec<u8>),
    Elements(BTreeMap<u64, Box<[u32]>>),
}

pub(crate) struct Unit {
    pub history: History,
    pub object: ObjectId,
    /// The tick of its oldest create. What the server sent before that is of an earlier stay.
    entered: Tick,
    /// The tick of its newest create.
    created: Tick,
    /// The lane and the tick of its newest create or rebind.
    address: ViewLane,
    bound: Tick,
    pub table: u16,
    /// Its object is shown, and the game does not write this unit itself.
    is_announced: bool,
    is_muted: bool,
    pub cells: Box<[ReplicaCell]>,
}

impl Unit {
    pub fn long(&self, node: &NodeLayout) -> &[u8] {
        match node.cell.and_then(|cell| self.cells.get(cell)) {
            Some(ReplicaCell::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    pub fn elements(&self, node: &NodeLayout) -> Option<&BTreeMap<u64, Box<[u32]>>> {
        match self.cells.get(node.cell?)? {
            ReplicaCell::Elements(elements) => Some(elements),
            ReplicaCell::Bytes(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Incomplete, or waiting for resources or relatives.
    Hidden,
    Shown,
    /// Shown, but its resources are not ready.
    Degraded,
    Cancelled,
    /// Its slot is empty, or has another object.
    Gone,
}

pub(crate) struct Object {
    pub id: ObjectId,
    /// In the server's schema.
    pub type_index: u16,
    pub stage: Stage,
    /// What the game has been told. It follows `is_granted` once every unit agrees.
    pub is_owned: bool,
    /// Whether the newest create names this player as the owner.
    is_granted: bool,
    /// The server has been told its readiness, and so is told of every change.
    is_reported: bool,
    units: SmallVec<[u32; 4]>,
    pub origin: Option<Box<Origin>>,
    /// Its despawn events that the game has not taken. It stays readable until it has.
    despawns: u32,
    /// Since when a resource has kept it hidden.
    waiting_since: Option<Time>,
}

impl Object {
    pub fn is_shown(&self) -> bool {
        matches!(self.stage, Stage::Shown | Stage::Degraded)
    }
}

#[derive(Clone, Copy)]
struct SlotState {
    /// The ticks of the newest record, and of the newest remove that took effect.
    newest: Tick,
    removed: Tick,
    /// The slot's objects before this generation are gone for good, as a remove of that tick said.
    spared: (u32, Tick),
    object: u32,
}

impl SlotState {
    const UNUSED: Self =
        Self { newest: Tick(0), removed: Tick(0), spared: (0, Tick(0)), object: NONE };
}

/// Values that keep their index until they are removed.
struct Slab<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    fn insert(&mut self, item: T) -> u32 {
        let Some(index) = self.free.pop() else {
            self.items.push(item);
            return self.items.len() as u32 - 1;
        };
        // The next one to be used has been out of use, and out of the cache, for a while.
        if let Some(&next) = self.free.last() {
            prefetch_span(&self.items, next as usize, 2);
        }
        self.items[index as usize] = item;
        index
    }

    fn len(&self) -> usize {
        self.items.len() - self.free.len()
    }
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
}

pub(crate) struct Replica {
    /// The server's, by which state is laid out.
    pub remote: Schema,
    pub local: Schema,
    pub lens: Lens,
    pub events: VecDeque<ClientEvent>,
    pub watches: Watches,
    pub notifications: Notifications,
    pub newest: Tick,
    reorder_ticks: u64,
    /// Ticks of history to keep behind the base of the newest delta, at least `reorder_ticks`.
    pub kept_ticks: u64,
    history_ticks: u64,
    pub max_objects: usize,
    now: Time,
    objects: Slab<Object>,
    units: Slab<Unit>,
    slots: FxHashMap<Slot, SlotState>,
    tombstones: VecDeque<(Tick, Slot)>,
    bindings: Bindings,
    /// The object of each despawn event in the queue, and by id the newest of them that is gone.
    departing: VecDeque<u32>,
    ghosts: FxHashMap<ObjectId, u32>,
    /// The sub-objects that have arrived, by parent.
    children: FxHashMap<ObjectId, BTreeSet<ObjectId>>,
    pub paths: KnownPaths,
    references: References,
    settle_cursor: usize,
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
        let reorder_ticks = wire::reorder_ticks(tick_rate);
        Self {
            remote,
            local,
            lens,
            events: VecDeque::new(),
            watches: Watches::default(),
            notifications: Notifications::default(),
            newest: Tick(0),
            reorder_ticks,
            kept_ticks: reorder_ticks,
            history_ticks: history_ticks.into(),
            max_objects,
            now: Time::ZERO,
            objects: Slab::default(),
            units: Slab::default(),
            slots: FxHashMap::default(),
            tombstones: VecDeque::new(),
            bindings: Bindings::default(),
            departing: VecDeque::new(),
            ghosts: FxHashMap::default(),
            children: FxHashMap::default(),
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
        self.reorder_ticks
    }

    /// Notes the time, and the tick of a packet that is being taken.
    pub fn advance(&mut self, now: Time, tick: Tick) {
        self.now = now;
        if tick <= self.newest {
            return;
        }
        self.newest = tick;
        let horizon = tick.back(self.reorder_ticks);
        self.bindings.expire(horizon);
        while let Some((_, slot)) = self.tombstones.pop_front_if(|&mut (tick, _)| tick < horizon) {
            if self
                .slots
                .get(&slot)
                .is_some_and(|slot| slot.object == NONE && slot.newest.max(slot.spared.1) < horizon)
            {
                self.slots.remove(&slot);
            }
        }
        let (horizon, units) = (self.history_horizon(), &mut self.units.items);
        for _ in 0..(SETTLE_STEP + units.len() / 1024).min(units.len()) {
            self.settle_cursor = (self.settle_cursor + 1) % units.len();
            units[self.settle_cursor].history.settle(horizon);
        }
    }

    /// No packet that is still taken has its base before this tick.
    #[inline]
    fn history_horizon(&self) -> Tick {
        self.newest.back(self.kept_ticks + self.history_ticks)
    }

    /// The index of an object that has arrived and has not been removed.
    #[inline]
    fn find(&self, id: ObjectId) -> Option<u32> {
        let index = self.slots.get(&id.slot())?.object;
        self.objects.items.get(index as usize).filter(|object| object.id == id).map(|_| index)
    }

    /// An object that has arrived and has not been removed, whether or not the game has it.
    #[inline]
    pub fn present(&self, id: ObjectId) -> Option<&Object> {
        self.find(id).map(|index| &self.objects.items[index as usize])
    }

    /// An object that the game has been given, and has not yet taken the despawn of.
    #[inline]
    pub fn readable(&self, id: ObjectId) -> Option<&Object> {
        let ghost = || self.ghosts.get(&id).map(|&index| &self.objects.items[index as usize]);
        self.present(id).filter(|object| object.is_shown() || object.despawns > 0).or_else(ghost)
    }

    pub fn shown(&self) -> impl Iterator<Item = &Object> {
        self.objects.items.iter().filter(|object| object.is_shown())
    }

    /// The sub-objects of `parent` that the game has.
    pub fn shown_children(&self, parent: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.children
            .get(&parent)
            .into_iter()
            .flatten()
            .copied()
            .filter(|&child| self.present(child).is_some_and(Object::is_shown))
    }

    /// The object's unit in this table, if it has a state.
    #[inline]
    pub fn unit(&self, object: &Object, table: u16) -> Option<&Unit> {
        let index =
            *object.units.get(usize::from(self.layout().tables.get(usize::from(table))?.index))?;
        self.units
            .items
            .get(index as usize)
            .filter(|unit| unit.table == table && !unit.history.is_empty())
    }

    /// The tick of each unit's newest state.
    pub fn unit_ticks(&self, object: &Object) -> impl Iterator<Item = Option<Tick>> {
        object
            .units
            .iter()
            .map(|&unit| Some(self.units.items.get(unit as usize)?.history.newest()?.tick()))
    }

    /// Tells the game of a change that no record has brought: in bulk if it can, or else by an event.
    pub fn announce(&mut self, change: Change) {
        let schema = self.remote.clone();
        let noted =
            self.present(change.object).filter(|_| change.old.is_some()).and_then(|object| {
                let node = schema.layout().node_by_id(object.type_index, change.node)?;
                let unit = schema.layout().table(node.table);
                let state = self.unit(object, node.table)?.history.newest()?;
                let has_node =
                    unit.created[usize::from(state.audience_bits().0)] & node.mask() != 0;
                has_node.then(|| (object.units[usize::from(unit.index)], node))
            });
        if !noted.is_some_and(|(unit, node)| self.watches.note(unit, node)) {
            self.events.push_back(ClientEvent::Changed(change));
        }
    }

    /// Gives `take` the object, the words and the long field of each change of the node in `watches`.
    /// Those of a node that the player has since lost, or now writes, are left out.
    #[inline]
    pub fn drain_changes(
        &self,
        watches: &mut Watches,
        node: &NodeLayout,
        mut take: impl FnMut(ObjectId, &[u32], &[u8]),
    ) {
        let created = self.layout().table(node.table).created;
        let has_node =
            |state: &State| created[usize::from(state.audience_bits().0)] & node.mask() != 0;
        watches.drain(node, |index| {
            let unit = &self.units.items[index as usize];
            if let Some(state) =
                unit.history.newest().filter(|state| unit.is_announced && has_node(state))
            {
                take(unit.object, &state.words()[node.words()], unit.long(node));
            }
        });
    }

    /// Stops or resumes the change events of the units that the game writes itself.
    pub fn mute(&mut self, id: ObjectId, is_muted: bool) {
        let Some(index) = self.find(id) else { return };
        let is_shown = self.objects.items[index as usize].is_shown();
        for &unit in &self.objects.items[index as usize].units {
            if let Some(unit) = self.units.items.get_mut(unit as usize) {
                unit.is_muted =
                    is_muted && self.remote.layout().table(unit.table).def.client_writable;
                unit.is_announced = is_shown && !unit.is_muted;
            }
        }
    }

    /// Changes a node of the replica behind the protocol's back. False if it has no words.
    pub fn corrupt(&mut self, id: ObjectId, node: &NodeLayout) -> bool {
        let unit = self.present(id).and_then(|object| {
            object.units.get(usize::from(self.layout().table(node.table).index)).copied()
        });
        let unit =
            unit.and_then(|unit| self.units.items.get_mut(unit as usize)).filter(|_| node.len > 0);
        unit.map(|unit| unit.history.corrupt(node.start)).is_some()
    }
}
