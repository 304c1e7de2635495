//! Applies frames to a server, in the place of a game's writes.

mod calls;
mod compare;
mod globals;
mod objects;
mod players;
mod writes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::format::{
    Claims, Fault, FeedRegion, FrameHead, Globals, MoverScratch, Movers, News, PlayerState, Reader,
    Tally, TickCall,
};
use super::roster::{RegionId, Roster};
use crate::bits::BitReader;
use crate::ids::{ObjectId, PlayerId, Slot, Tick};
use crate::schema::NodeMask;
use crate::server::Server;

/// About what a slot takes in all the lists that have one entry for each.
const SLOT_BYTES: usize = 128;
const REGION_BYTES: usize = 256;

/// What a server keeps while it is a mirror.
pub(crate) struct Mirroring {
    roster: Roster<Vec<Movers<NodeMask>>>,
    /// The regions whose movers have changes to write.
    unwritten: Vec<RegionId>,
    /// The origin's players, by their edge.
    players: BTreeMap<u16, BTreeMap<PlayerId, PlayerState>>,
    /// The session here of each that has one.
    seats: FxHashMap<PlayerId, PlayerId>,
    claims: FxHashMap<Slot, Claims>,
    claimed: BTreeSet<(PlayerId, Slot)>,
    /// The objects that have left for a region that it lacks, and since when. They are out of every
    /// scope, and not despawned, as their ids may come back.
    strays: FxHashMap<Slot, Tick>,
    stray_order: VecDeque<(Tick, ObjectId)>,
    generation: u32,
    /// About the memory of each slot's object, of all that is mirrored, and the most that it may be.
    weights: Vec<u32>,
    bytes: usize,
    pub max_bytes: usize,
    pub tally: Tally,
    scratch: MoverScratch,
}

/// What is left of a tick once its state is applied.
#[must_use]
pub(crate) struct Rest {
    /// In order.
    calls: Vec<TickCall>,
    dying: Vec<ObjectId>,
    globals: Option<(Globals, bool)>,
}

/// What the frames of one tick have said.
#[derive(Default)]
struct Reading {
    news: News,
    /// For each object that has arrived.
    regions: Vec<RegionId>,
    /// With whether they are all there are.
    globals: Option<(Globals, bool)>,
    /// The seated players whose state is new.
    players: Vec<PlayerId>,
    read: Vec<RegionId>,
    room: usize,
}

impl Mirroring {
    /// Makes a mirror of a server that has no objects.
    pub fn new(server: &mut Server, max_bytes: usize) -> Self {
        server.world.store.start_mirroring();
        let (
            roster,
            unwritten,
            players,
            seats,
            claims,
            claimed,
            strays,
            stray_order,
            weights,
            scratch,
        ) = Default::default();
        let (generation, bytes, tally) = (0, 0, Tally::new(server.world.store.layout()));
        Self {
            roster,
            unwritten,
            players,
            seats,
            claims,
            claimed,
            strays,
            stray_order,
            generation,
            weights,
            bytes,
            max_bytes,
            tally,
            scratch,
        }
    }

    /// The frames of a packet's body.
    pub fn frames_of(body: &[u8]) -> impl Iterator<Item = Result<&[u8], Fault>> {
        let mut input = BitReader::new(body);
        std::iter::from_fn(move || {
            (input.position() < 8 * body.len() as u64).then(|| Ok(input.take_blob(body.len())?))
        })
    }

    /// Applies the state of one tick, apart from what [`Self::write_movers`] writes. A delta of a region
    /// that it lacks is passed over, unless it `has_all`. The regions in `released` are let go of.
    pub fn apply<'a>(
        &mut self,
        server: &mut Server,
        frames: impl Iterator<Item = Result<&'a [u8], Fault>>,
        (has_all, released): (bool, &[FeedRegion]),
    ) -> Result<Rest, Fault> {
        let room = self.max_bytes.checked_sub(self.bytes).ok_or(Fault::TooLarge)?;
        let mut reading = Reading { room, ..Reading::default() };
        let released = Vec::from_iter(released.iter().filter_map(|&own| self.roster.find(own)));
        released.iter().for_each(|&id| self.empty(id, &mut reading));
        for frame in frames {
            self.read(server, frame?, has_all, &mut reading)?;
        }
        let Reading { mut news, regions, globals, players, read, .. } = reading;
        globals.iter().try_for_each(|(own, is_whole)| self.define(server, own, *is_whole))?;
        let mut calls = std::mem::take(&mut news.calls);
        calls.sort_by_key(|call| call.serial);
        let dying = self.apply_objects(server, news, &regions)?;
        players.into_iter().try_for_each(|player| self.update_seat(server, player))?;
        let deserted = read.into_iter().filter(|&id| self.roster[id].is_deserted());
        for id in Vec::from_iter(deserted.chain(released)) {
            self.drop_movers(id);
            self.roster.retire(id);
        }
        self.check_room(server).map(|()| Rest { calls, dying, globals })
    }

    /// Ends the tick, once its calls are made.
    pub fn finish(&mut self, server: &mut Server, rest: Rest) -> Result<(), Fault> {
        rest.dying.into_iter().for_each(|object| self.despawn(server, object));
        rest.globals.iter().try_for_each(|(own, is_whole)| self.rename(server, own, *is_whole))
    }

    fn check_room(&self, server: &Server) -> Result<(), Fault> {
        let lists = SLOT_BYTES * server.world.store.slot_count() + REGION_BYTES * self.roster.len();
        let bytes = self.bytes + lists + server.world.paths.memory() + server.world.groups.memory();
        if bytes <= self.max_bytes { Ok(()) } else { Err(Fault::TooLarge) }
    }

    fn drop_movers(&mut self, id: RegionId) {
        self.bytes -= self.roster[id].own.drain(..).map(|movers| movers.memory()).sum::<usize>();
    }

    /// All that it has of the region leaves.
    fn empty(&mut self, id: RegionId, reading: &mut Reading) {
        self.drop_movers(id);
        let members = self.roster[id].members().iter().filter_map(|&slot| self.roster.member(slot));
        reading.news.left.extend(members.map(|object| (object, false)));
        if let FeedRegion::Players { edge } = self.roster[id].region {
            for (player, state) in self.players.remove(&edge).unwrap_or_default() {
                self.bytes -= state.memory();
                reading.players.push(player);
            }
        }
    }

    fn read(
        &mut self,
        server: &mut Server,
        frame: &[u8],
        has_all: bool,
        reading: &mut Reading,
    ) -> Result<(), Fault> {
        let input = &mut Reader::new(frame, reading.room);
        let head: FrameHead = input.take()?;
        let held = self.roster.find(head.region);
        if !head.follows(held.map(|id| self.roster[id].changed)) {
            self.tally.key_bytes += if head.is_key() { frame.len() as u64 } else { 0 };
            let is_due = !head.is_key() && (has_all || held.is_some());
            return if is_due { Err(Fault::Malformed) } else { Ok(()) };
        }
        held.filter(|_| head.is_key()).into_iter().for_each(|id| self.empty(id, reading));
        input.charge(REGION_BYTES)?;
        let (id, schema) = (self.roster.find_or_add(head.region), server.schema().clone());
        self.roster[id].changed = head.changed;
        let context = (schema.layout(), server.current_tick());
        match head.region {
            FeedRegion::Global => {
                reading.globals = Some((Globals::take(input, context)?, head.is_key()))
            }
            FeedRegion::Players { edge } => {
                self.tally.player_bytes += frame.len() as u64;
                self.read_players(input, edge, &mut reading.players)?;
            }
            _ => {
                reading.news.take(input, context, &mut self.tally)?;
                reading.regions.resize(reading.news.arrived.len(), id);
                self.read_movers(server, input, id)?;
            }
        }
        reading.read.push(id);
        reading.room = input.room;
        Ok(input.bits.check()?)
    }

    /// Makes the server a game's own.
    pub fn end(mut self, server: &mut Server) {
        self.free_strays(server, Tick(u64::MAX));
        server.world.end_mirroring(self.generation);
        server.first_generation = self.generation.saturating_add(1);
    }
}
