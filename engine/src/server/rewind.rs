//! The recent past of the nodes that ask for it. It is kept by time, and apart from the history of
//! deltas, which is too short and only has units that change.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::time::Duration;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::world::World;
use super::world::store::Unit;
use crate::error::Error;
use crate::ids::{NodeId, ObjectId, Slot, Time, WorldId};
use crate::schema::{Between, Key, NodeLayout, Smoothing};

/// The side of a cell of the index, in metres. A query also looks one cell further, for an object
/// between two samples.
const CELL_METRES: f64 = 32.0;
/// A value that a player writes, and that stood for longer than this, was at rest.
const REST_MILLIS: u64 = 250;

type Words = SmallVec<[u32; 12]>;
type Cell = [i64; 2];

/// Times are milliseconds of the simulation, as clients get them.
struct Sample {
    time: u64,
    /// Until then the sample before it stood.
    start: u64,
    words: Words,
}

struct Track {
    node: NodeId,
    /// Oldest first, and none from before a teleport.
    samples: VecDeque<Sample>,
    /// That of its newest position, and since when.
    cell: Option<(Cell, u64)>,
}

struct Past {
    type_index: u16,
    spawned: u64,
    /// The time of the tick that despawned it, and its world then.
    despawned: Option<(u64, WorldId)>,
    tracks: SmallVec<[Track; 1]>,
    /// An [`Expiry::Samples`] is queued.
    is_queued: bool,
}

enum Expiry {
    Samples,
    Cell(Cell),
    Object,
}

/// For each cell, the count of each object's stays there that a rewind can reach.
#[derive(Default)]
struct Cells(FxHashMap<Cell, FxHashMap<ObjectId, u32>>);

impl Cells {
    fn enter(&mut self, cell: Cell, object: ObjectId) {
        *self.0.entry(cell).or_default().entry(object).or_default() += 1;
    }

    fn forget(&mut self, cell: Cell, object: ObjectId) {
        let listed = self.0.get_mut(&cell).expect("the object has entered it");
        if let Entry::Occupied(stays) = listed.entry(object).and_modify(|stays| *stays -= 1)
            && *stays.get() == 0
        {
            stays.remove();
        }
        if listed.is_empty() {
            self.0.remove(&cell);
        } else if listed.capacity() > 8 * listed.len().max(8) {
            listed.shrink_to_fit();
        }
    }
}

#[derive(Default)]
pub(super) struct Rewinds {
    objects: FxHashMap<ObjectId, Past>,
    cells: Cells,
    /// What is of no more use once a rewind cannot reach back to its time.
    expiries: VecDeque<(u64, ObjectId, Expiry)>,
    /// The objects that this tick has despawned.
    despawning: Vec<ObjectId>,
    /// The time of the last tick, and the earliest that a rewind reaches.
    newest: u64,
    oldest: u64,
}

fn cell_of(position: [f64; 2]) -> Cell {
    position.map(|axis| (axis / CELL_METRES).floor() as i64)
}

impl Track {
    fn at(&self, time: u64) -> Between<'_> {
        let later = self.samples.partition_point(|sample| sample.time <= time).max(1);
        let from = &self.samples[later - 1].words;
        self.samples.get(later).filter(|to| to.start < time).map_or(Between::at(from), |to| {
            let share = (time - to.start) as f64 / (to.time - to.start) as f64;
            Between { from, to: &to.words, share }
        })
    }

    /// Notes the node's words at `now`, if they are new. `is_sparse` says that it may have moved
    /// all the time since its last sample, and not only since the tick `before`.
    fn record(
        &mut self,
        node: &NodeLayout,
        words: &[u32],
        (before, now): (u64, u64),
        is_sparse: bool,
    ) {
        let (mut time, mut start) = (now, before);
        if let Some((last, Smoothing { clock, cut })) = self.samples.back().zip(node.smoothing) {
            // A player's sample is older than the tick that relays it.
            let age = (now as u32).wrapping_sub(words[clock]) as i32;
            time = now.saturating_sub(age.max(0) as u64).max(last.time);
            if Smoothing::is_teleport(last.words[cut], words[cut]) {
                self.samples.clear();
            }
        }
        if let Some(last) = self.samples.back().map(|last| last.time) {
            let was_moving = is_sparse && time - last <= REST_MILLIS;
            start = if was_moving { last } else { time.saturating_sub(now - before).max(last) };
        }
        // A paused simulation has many ticks at one time.
        if let Some(replaced) = self.samples.pop_back_if(|last| last.time == time) {
            start = replaced.start;
        }
        self.samples.push_back(Sample { time, start, words: words.into() });
    }

    fn forget_before(&mut self, oldest: u64) {
        let stale = self.samples.partition_point(|sample| sample.time <= oldest);
        self.samples.drain(..stale.saturating_sub(1));
    }
}

impl Rewinds {
    /// The game is despawning the slot's object and its sub-objects.
    #[inline]
    pub fn note_despawn(&mut self, world: &World, slot: Slot) {
        if self.objects.is_empty() {
            return;
        }
        let place = world.settings(world.top_level(slot)).world;
        for object in world.family(slot).into_iter().map(|slot| world.store.id_at(slot)) {
            if let Some(past) =
                self.objects.get_mut(&object).filter(|past| past.despawned.is_none())
            {
                past.despawned = Some((u64::MAX, place));
                self.despawning.push(object);
            }
        }
    }

    /// Takes what has changed in the sealed tick, whose state is that of `simulated`.
    pub fn record(&mut self, world: &World, simulated: Time, reach: Duration) {
        let (shards, now) = (world.shards(), simulated.as_millis());
        let before = std::mem::replace(&mut self.newest, now);
        self.oldest = now.saturating_sub(reach.as_millis() as u64);
        for id in shards.listed() {
            let (block, events) = (&shards[id], shards.listed_events(id));
            let marked = block.traits.rewound & block.live;
            let private = if marked.any() { shards.rare_events(id).private } else { continue };
            let public = events.dirty | events.moved | block.held_lanes();
            let changed = private.into_iter().fold(public, |all, own| all | own);
            for occupant in (marked & changed).into_iter().map(|lane| block.occupants[lane]) {
                let object = world.store.id_at(occupant.slot);
                if let Ok(entry) = world.store.find(object) {
                    let unit = world.store.unit(occupant.slot, occupant.table);
                    self.record_unit(world, (object, unit), (before, now), entry.is_granted);
                }
            }
        }
        for object in self.despawning.drain(..) {
            let past = self.objects.get_mut(&object).expect("it has no expiry until now");
            past.despawned.iter_mut().for_each(|(time, _)| *time = now);
            let cells = past.tracks.iter().filter_map(|track| track.cell).map(|(cell, _)| cell);
            // In a paused simulation nothing expires, so what lasted no time goes at once.
            if past.spawned == now {
                cells.for_each(|cell| self.cells.forget(cell, object));
                self.objects.remove(&object);
            } else {
                let expiries = cells.map(Expiry::Cell).chain([Expiry::Object]);
                self.expiries.extend(expiries.map(|own| (now, object, own)));
            }
        }
        self.expire();
    }

    fn record_unit(
        &mut self,
        world: &World,
        (object, unit): (ObjectId, Unit),
        (before, now): (u64, u64),
        is_sparse: bool,
    ) {
        let past = self.objects.entry(object).or_insert_with(|| Past {
            type_index: unit.layout.type_index,
            spawned: now,
            despawned: None,
            tracks: SmallVec::new(),
            is_queued: false,
        });
        for node in unit.layout.nodes_in(unit.layout.rewound_nodes) {
            let at = past.tracks.iter().position(|own| own.node == node.id).unwrap_or_else(|| {
                past.tracks.push(Track {
                    node: node.id,
                    samples: VecDeque::with_capacity(1),
                    cell: None,
                });
                past.tracks.len() - 1
            });
            let (track, words) = (&mut past.tracks[at], unit.words(node.words()));
            if track.samples.back().is_some_and(|last| *last.words == *words) {
                continue;
            }
            track.forget_before(self.oldest);
            track.record(node, &words, (before, now), is_sparse);
            if track.samples.len() > 1 && !std::mem::replace(&mut past.is_queued, true) {
                self.expiries.push_back((now, object, Expiry::Samples));
            }
            let position = node.position.map(|field| node.reals(field, &words));
            let cell = position.map(|position| cell_of(world.grid.plane.project(position)));
            if let Some(cell) = cell.filter(|&cell| track.cell.is_none_or(|own| own.0 != cell)) {
                self.cells.enter(cell, object);
                match track.cell.replace((cell, now)) {
                    Some((left, since)) if since == now => self.cells.forget(left, object),
                    Some((left, _)) => self.expiries.push_back((now, object, Expiry::Cell(left))),
                    None => {}
                }
            }
        }
    }

    fn expire(&mut self) {
        while let Some((_, object, expiry)) = self.expiries.pop_front_if(|own| own.0 < self.oldest)
        {
            match expiry {
                Expiry::Object => _ = self.objects.remove(&object),
                Expiry::Cell(cell) => self.cells.forget(cell, object),
                Expiry::Samples => {
                    let Some(past) = self.objects.get_mut(&object) else { continue };
                    past.tracks.iter_mut().for_each(|track| track.forget_before(self.oldest));
                    past.is_queued = past.tracks.iter().any(|track| track.samples.len() > 1);
                    match past.is_queued {
                        true => self.expiries.push_back((self.newest, object, Expiry::Samples)),
                        false => past.tracks.iter_mut().for_each(|own| own.samples.shrink_to_fit()),
                    }
                }
            }
        }
        if self.objects.capacity() > 4 * self.objects.len().max(64) {
            self.objects.shrink_to_fit();
            self.cells.0.shrink_to_fit();
            self.expiries.shrink_to_fit();
        }
    }

    pub fn type_index(&self, world: &World, object: ObjectId) -> Result<u16, Error> {
        match self.objects.get(&object) {
            Some(past) => Ok(past.type_index),
            None => Ok(world.store.find(object)?.type_index),
        }
    }

    pub fn read<'a>(
        &'a self,
        world: &'a World,
        (object, key): (ObjectId, Key),
        seen: Time,
    ) -> Result<(&'a NodeLayout, Between<'a>), Error> {
        let (past, time) =
            (self.objects.get(&object), seen.as_millis().clamp(self.oldest, self.newest));
        let node = world.store.layout().node(self.type_index(world, object)?, key, false)?;
        if !node.is_rewound {
            return Err(Error::invalid(format!(
                "the node `{}` has no past: mark it `rewind`",
                node.name
            )));
        }
        let past = past.filter(|past| {
            (past.spawned..past.despawned.map_or(u64::MAX, |(time, _)| time)).contains(&time)
        });
        let track = past.and_then(|past| past.tracks.iter().find(|track| track.node == node.id));
        Ok((node, track.ok_or(Error::NoSuchObject(object))?.at(time)))
    }

    /// The objects of a world that have lately been near a place, in the order of their ids.
    pub fn candidates(
        &self,
        world: &World,
        place: WorldId,
        (centre, radius): ([f64; 3], f64),
    ) -> SmallVec<[ObjectId; 32]> {
        let centre = world.grid.plane.project(centre);
        let corner = |side: f64| cell_of(centre.map(|axis| axis + side * (radius + CELL_METRES)));
        let (low, high) = (corner(-1.0), corner(1.0));
        let [columns, rows] = [0, 1].map(|axis| low[axis]..=high[axis]);
        let count = [0, 1].map(|axis| high[axis] as f64 - low[axis] as f64 + 1.0);
        let mut objects: SmallVec<[ObjectId; 32]> = if (count[0] * count[1]).abs()
            < self.cells.0.len() as f64
        {
            let cells = columns.flat_map(|x| rows.clone().map(move |y| [x, y]));
            cells
                .filter_map(|cell| self.cells.0.get(&cell))
                .flat_map(FxHashMap::keys)
                .copied()
                .collect()
        } else {
            let near =
                self.cells.0.iter().filter(|([x, y], _)| columns.contains(x) && rows.contains(y));
            near.flat_map(|(_, objects)| objects.keys()).copied().collect()
        };
        objects.sort_unstable();
        objects.dedup();
        objects.retain(|object| {
            let present = || world.settings(world.top_level(object.slot())).world;
            let own = self.objects[object].despawned.map_or_else(present, |(_, own)| own);
            own == place || own == WorldId::ALL
        });
        objects
    }
}
