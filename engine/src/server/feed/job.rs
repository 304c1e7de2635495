//! One region's part of a tick: what has happened there, and its frames. Any thread can encode it.

use smallvec::SmallVec;

use super::format::{
    FeedRegion, FrameHead, Globals, MoverScratch, Movers, PlayerState, Record, Step, TickCall,
    Ties, Writer, put_change,
};
use super::roster::{Entry, RegionId};
use crate::cache::with_lead;
use crate::ids::{ObjectId, PlayerId, Slot, Tick};
use crate::schema::NodePlace;
use crate::server::batch::Cost;
use crate::server::world::store::LAST_CHANGE;
use crate::server::world::{BlockLane, World};

const MOVER_COST: Cost = Cost(50);
const RECORD_COST: Cost = Cost(200);
const LOOKAHEAD: usize = 8;
/// The buffer of a burst is given back, down to this many times what the next frame takes.
const LOOSE: usize = 8;

/// What has happened in a region in this tick.
#[derive(Default)]
pub(super) struct Events {
    /// Each with whether it was despawned.
    pub left: Vec<(ObjectId, bool)>,
    pub arrived: Vec<Slot>,
    pub dying: Vec<Record>,
    pub retied: Vec<Slot>,
    pub changed: Vec<(Slot, NodePlace)>,
    pub calls: Vec<TickCall>,
    /// The units that have begun to move, by their table.
    pub woken: Vec<(u16, Slot)>,
    pub joined: Vec<PlayerId>,
    pub globals: Option<Globals>,
}

struct Player {
    id: PlayerId,
    state: PlayerState,
    /// The viewer's count when its groups were last written.
    regroupings: Option<u32>,
}

pub(super) struct Job {
    pub id: RegionId,
    pub events: Events,
    movers: Vec<Movers<BlockLane>>,
    players: Vec<Player>,
    delta: Writer,
    has_delta: bool,
    key: Vec<u8>,
    pub wants_key: bool,
    /// Its key frame belongs to a round, and not only to an edge.
    pub is_in_round: bool,
}

impl Job {
    pub fn new(id: RegionId) -> Self {
        let (events, movers, players, delta, key) = Default::default();
        let [has_delta, wants_key, is_in_round] = [false; 3];
        Self { id, events, movers, players, delta, has_delta, key, wants_key, is_in_round }
    }

    /// Forgets the last tick, and says whether the next can have a frame without an event.
    pub fn reset(&mut self) -> bool {
        let bits = &mut self.delta.bits;
        if bits.capacity() > LOOSE * bits.byte_len().max(256) {
            bits.set_capacity(0);
        }
        (self.events, self.key) = Default::default();
        [self.has_delta, self.wants_key, self.is_in_round] = [false; 3];
        self.movers.retain(|movers| movers.len() > 0);
        !self.movers.is_empty() || !self.players.is_empty()
    }

    pub fn cost(&self, members: usize) -> Cost {
        let Events { arrived, retied, changed, calls, woken, .. } = &self.events;
        let records = arrived.len() + retied.len() + changed.len() + calls.len() + woken.len();
        MOVER_COST * (self.movers.iter().map(Movers::len).sum::<usize>() + self.players.len())
            + RECORD_COST * (2 + records + if self.wants_key { members } else { 0 })
    }

    pub fn delta(&self) -> Option<&[u8]> {
        self.has_delta.then(|| self.delta.bits.bytes())
    }

    /// Its key frame, if one was wanted. A region's first delta is one.
    pub fn key(&self) -> Option<&[u8]> {
        if self.key.is_empty() { self.delta().filter(|_| self.wants_key) } else { Some(&self.key) }
    }

    /// Its frames in a recording.
    pub fn recorded(&self) -> impl Iterator<Item = &[u8]> {
        let key = Some(&self.key[..]).filter(|key| self.is_in_round && !key.is_empty());
        self.delta().into_iter().chain(key)
    }

    /// `generation` is that of [`Globals`].
    pub fn encode<T>(
        &mut self,
        (world, generation): (&World, u32),
        entry: &Entry<T>,
        scratch: &mut MoverScratch,
    ) {
        let (region, now, is_first) = (entry.region, world.tick(), entry.changed == Tick(0));
        let mut out = std::mem::take(&mut self.delta);
        out.clear();
        let step = if is_first { 0 } else { now.since(entry.changed) };
        out.put(&FrameHead { region, changed: now, step });
        self.has_delta = is_first
            | match region {
                FeedRegion::Global => {
                    let globals = self.events.globals.as_ref();
                    globals.map(|own| own.put(&mut out, world.store.layout())).is_some()
                }
                FeedRegion::Players { .. } => self.put_players(&mut out, world),
                _ => self.put_objects(&mut out, world) | self.put_movers(&mut out, world, scratch),
            };
        self.delta = out;
        if self.wants_key && !is_first {
            self.key = Writer::build(|out| {
                let changed = if self.has_delta { now } else { entry.changed };
                out.put(&FrameHead { region, changed, step: 0 });
                self.put_key(out, (world, generation), entry);
            });
        }
    }

    fn put_key<T>(&self, out: &mut Writer, (world, generation): (&World, u32), entry: &Entry<T>) {
        let layout = world.store.layout();
        match entry.region {
            FeedRegion::Global => super::all_globals(world, generation).put(out, layout),
            FeedRegion::Players { .. } => {
                out.put(&Vec::<PlayerId>::new());
                for Player { id, .. } in &self.players {
                    out.put(&Some(*id));
                    PlayerState::default().put_step(out, &world.viewers[id.slot()], true);
                }
                out.put(&None::<PlayerId>);
            }
            _ => {
                self.put_events(out, world, (&[], entry.members()), (&[], &[]));
                for movers in &self.movers {
                    out.put(&Some(movers.table));
                    movers.put_key(out, layout.table(movers.table));
                }
                out.put(&None::<u16>);
            }
        }
    }

    /// Says whether there was anything to tell, as the next two do.
    fn put_players(&mut self, out: &mut Writer, world: &World) -> bool {
        let is_here = |id: PlayerId| world.viewers[id.slot()].player == Some(id);
        let left = self.players.extract_if(.., |player| !is_here(player.id));
        let left = Vec::from_iter(left.map(|player| player.id));
        let new = |id| Player { id, state: PlayerState::default(), regroupings: None };
        self.players.extend(self.events.joined.drain(..).filter(|&id| is_here(id)).map(new));
        out.put(&left);
        let mut has_news = !left.is_empty();
        for Player { id, state, regroupings } in &mut self.players {
            let viewer = &world.viewers[id.slot()];
            let regrouped = regroupings.replace(viewer.regroupings) != Some(viewer.regroupings);
            if regrouped
                || (state.world, &state.viewpoints[..]) != (viewer.world(), viewer.viewpoints())
            {
                out.put(&Some(*id));
                state.put_step(out, viewer, regrouped);
                has_news = true;
            }
        }
        out.put(&None::<PlayerId>);
        has_news
    }

    fn put_objects(&mut self, out: &mut Writer, world: &World) -> bool {
        self.events.left.sort_unstable();
        let Events { left, arrived, dying, retied, changed, calls, .. } = &self.events;
        self.put_events(out, world, (left, arrived), (retied, changed));
        left.len() + arrived.len() + dying.len() + retied.len() + changed.len() + calls.len() > 0
    }

    /// A key frame has the tick's calls too, for an edge that needs the region for them.
    fn put_events(
        &self,
        out: &mut Writer,
        world: &World,
        (left, arrived): (&[(ObjectId, bool)], &[Slot]),
        (retied, changed): (&[Slot], &[(Slot, NodePlace)]),
    ) {
        let (store, layout) = (&world.store, world.store.layout());
        out.put_each(left, |out, own| out.put(own));
        out.put(&arrived.len());
        let prefetch = |_: &Writer, slot| store.units(slot).for_each(|unit| unit.prefetch());
        arrived.iter().take(4 * LOOKAHEAD).for_each(|&slot| world.prefetch_object(slot));
        let mut far = arrived.iter().skip(4 * LOOKAHEAD);
        with_lead((&mut *out, LOOKAHEAD), arrived, prefetch, |out, slot| {
            far.next().into_iter().for_each(|&slot| world.prefetch_object(slot));
            Record::put_from(out, world, slot);
        });
        out.put_each(&self.events.dying, |out, record| record.put(out, layout));
        out.put_each(retied, |out, &slot| out.put(&(store.id_at(slot), Ties::of(world, slot))));
        out.put_each(changed, |out, &(slot, place)| {
            out.put(&(store.id_at(slot), (store.slot(slot).type_index, place.id.0)));
            put_change(out, store.unit(slot, place.table), layout.at(place), world.tick());
        });
        out.put(&self.events.calls);
    }

    fn put_movers(&mut self, out: &mut Writer, world: &World, scratch: &mut MoverScratch) -> bool {
        let (Events { left, arrived, woken, .. }, store) = (&mut self.events, &world.store);
        for &slot in &*arrived {
            let lanes = store.tables_of(slot).zip(store.lanes(slot));
            woken
                .extend(lanes.filter(|(_, lane)| lane.is_active()).map(|(table, _)| (table, slot)));
        }
        woken.sort_unstable();
        for own in woken.chunk_by(|a, b| a.0 == b.0) {
            if !self.movers.iter().any(|movers| movers.table == own[0].0) {
                self.movers.push(Movers::new(store.layout().table(own[0].0)));
            }
        }
        let (stamp, mut has_news) = (world.tick().stamp(), false);
        for movers in &mut self.movers {
            let (table, start) = (movers.table, out.bits.bit_len());
            let unit = store.layout().table(table);
            let read = |(object, lane): &mut (ObjectId, BlockLane)| {
                if left.binary_search_by_key(object, |own| own.0).is_ok() {
                    return Step::Dropped;
                }
                if world.shards().events(lane.block()).vacated.has(lane.lane()) {
                    *lane = store.lane(object.slot(), unit.index);
                    if !lane.is_active() {
                        return Step::Dropped;
                    }
                }
                let (chunk, at) = world.block(lane.block()).chunk_of(lane.lane());
                if chunk.word(at, LAST_CHANGE) != stamp {
                    return Step::Unwritten;
                }
                Step::Written(&chunk.values(unit)[..unit.updated_words], at)
            };
            let joining = woken[woken.partition_point(|own| own.0 < table)..].iter();
            let joining = joining.take_while(|own| own.0 == table).map(|&(_, slot)| {
                let words = SmallVec::<[u32; 32]>::from_slice(&store.unit(slot, table).values());
                ((store.id_at(slot), store.lane(slot, unit.index)), words.into_iter())
            });
            out.put(&Some(table));
            match movers.put_step((out, scratch), unit, read, joining) {
                true => has_news = true,
                false => out.bits.rewind(start),
            }
        }
        out.put(&None::<u16>);
        has_news
    }
}
