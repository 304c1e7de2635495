//! The feed: each tick's changes with no player in mind, by region.

#![cfg_attr(
    not(feature = "schema-file"),
    allow(dead_code, unused_imports, reason = "the feature opens it")
)]

mod digest;
pub(crate) mod edges;
mod format;
#[cfg(feature = "schema-file")]
mod header;
mod job;
pub(crate) mod mirror;
mod roster;
mod rounds;
mod sort;

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use self::edges::Edges;
pub use self::format::FeedRegion;
use self::format::{Call, Globals, MoverScratch, Record, TickCall};
pub(crate) use self::format::{Fault, PacketHead, Tally};
#[cfg(feature = "schema-file")]
pub use self::header::{FeedError, FeedHeader};
use self::job::Job;
use self::roster::{RegionId, Roster};
use self::rounds::Rounds;
use super::batch::{Batches, Cost, Team};
use super::world::{FeedLog, World};
use super::{Recipients, Server};
use crate::ids::{ObjectId, PlayerId, Slot, Tick, Time, ticks_in};
use crate::schema::Invocation;

/// What a server keeps while it has a feed.
#[derive(Default)]
pub(super) struct Feed {
    /// With the place of each region's job, if it has one.
    roster: Roster<Option<u32>>,
    /// Those of the regions where something moves, or has happened in this tick.
    jobs: Vec<Job>,
    calls: Vec<TickCall>,
    /// The slots with a reliable call in this tick.
    called: FxHashSet<Slot>,
    /// The last two ticks with one that spectators get too.
    last_calls: [Tick; 2],
    /// The objects that were despawned after such a call, and their regions.
    dying: Vec<Record>,
    graves: FxHashMap<ObjectId, FeedRegion>,
    joined: Vec<PlayerId>,
    /// That of [`Globals`], and as it was last told.
    generation: u32,
    told_generation: u32,
    rounds: Option<Rounds>,
    pub(super) edges: Option<Edges>,
    batches: Batches,
    /// By thread.
    scratch: Vec<MoverScratch>,
}

/// All of them, for a key frame.
fn all_globals(world: &World, generation: u32) -> Globals {
    let text = |path| world.paths.get(path).text.clone();
    Globals {
        generation,
        groups: world.groups.iter().map(|(id, kind)| (id, Some(kind))).collect(),
        names: world.paths.destroyed().map(|path| (text(path), true)).collect(),
        templates: world.paths.templates().map(|(path, own)| (text(path), own.clone())).collect(),
    }
}

impl Feed {
    /// The region's job in this tick.
    fn job(&mut self, id: RegionId) -> &mut Job {
        let index = *self.roster[id].own.get_or_insert_with(|| {
            self.jobs.push(Job::new(id));
            self.jobs.len() as u32 - 1
        });
        &mut self.jobs[index as usize]
    }

    /// Forgets the frames of the last tick, and the regions that it has emptied.
    fn reset_jobs(&mut self) {
        for index in (0..self.jobs.len()).rev() {
            if self.jobs[index].reset() {
                continue;
            }
            let id = self.jobs.swap_remove(index).id;
            self.jobs
                .get(index)
                .into_iter()
                .for_each(|last| self.roster[last.id].own = Some(index as u32));
            self.roster[id].own = None;
            if self.roster[id].is_deserted() {
                self.roster.retire(id);
            }
        }
    }

    pub fn note_join(&mut self, player: PlayerId) {
        self.joined.push(player);
        self.generation = self.generation.max(player.generation());
    }

    pub fn note_call(
        &mut self,
        world: &mut World,
        call: Invocation,
        to: Recipients,
        is_reliable: bool,
    ) {
        if is_reliable {
            self.called.insert(call.object.slot());
            world.spare_slot(call.object.slot());
            if to.is_multicast() && self.last_calls[1] < world.tick() {
                self.last_calls = [self.last_calls[1], world.tick()];
            }
        }
        let serial = self.calls.len() as u32;
        self.calls.push(TickCall { serial, call: Call::from(call), recipients: to });
    }

    /// A mirror's players may have calls to run on an object that is about to be despawned. They
    /// need its last state, and its slot and those of its relatives until they have run them.
    pub fn note_despawn(&mut self, world: &mut World, slot: Slot) {
        let family = world.family(slot);
        if !family.iter().any(|&member| world.is_spared(member)) {
            return;
        }
        let relatives = Vec::from_iter(world.lineage(slot).chain(family.iter().copied()));
        relatives.iter().for_each(|&own| world.spare_slot(own));
        if family.iter().any(|member| self.called.contains(member)) {
            self.called.extend(relatives);
            let top = world.top_level(slot);
            let region = sort::region_of(world, top, world.destination(top));
            for member in family.into_iter().filter(|&member| world.store.is_live(member)) {
                self.graves.insert(world.store.id_at(member), region);
                self.dying.push(Record::of(world, member));
            }
        }
    }

    /// About what [`Self::encode`] will take, if this tick is like the last.
    pub fn cost(&self) -> Cost {
        self.jobs.iter().map(|job| job.cost(0)).sum::<Cost>()
            + self.edges.as_ref().map_or(Cost(0), Edges::cost)
    }

    /// Makes the frames of a sealed tick.
    pub fn encode(&mut self, world: &mut World, team: Team, (now, simulated): (Time, Time)) {
        self.reset_jobs();
        self.sort(world, simulated);
        let (mut rounds, mut edges) = (self.rounds.take(), self.edges.take());
        let bounds = rounds.as_mut().map(|rounds| rounds.ask_for_keys(self, world));
        edges.iter_mut().for_each(|edges| edges.ask_for_keys(self, world, (team, now)));

        let Self { roster, jobs, batches, scratch, generation, .. } = self;
        let costs = jobs.iter().map(|job| job.cost(roster[job.id].members().len()));
        batches.plan(team.batch_count(costs.clone().sum()), costs);
        scratch.resize_with(scratch.len().max(team.threads()), Default::default);
        team.run(batches, &mut jobs[..], scratch, |scratch, batches| {
            for job in batches.flatten() {
                job.encode((world, *generation), &roster[job.id], scratch);
            }
        });
        jobs.iter()
            .filter(|job| job.delta().is_some())
            .for_each(|job| roster[job.id].changed = world.tick());

        if let Some((rounds, bounds)) = rounds.as_mut().zip(bounds) {
            rounds.pack(&self.jobs, (world.tick(), simulated), bounds);
        }
        edges.iter_mut().for_each(|edges| edges.pack(self, world.tick(), (team, now, simulated)));
        (self.rounds, self.edges) = (rounds, edges);
        self.graves.clear();
    }
}

impl Server {
    /// The feed, which is started if there is none.
    fn feed_mut(&mut self) -> &mut Feed {
        if self.feed.is_none() {
            let shelf_ticks = ticks_in(self.config.max_lag, self.config.tick_rate);
            self.world.start_log(FeedLog::new(shelf_ticks));
            let mut feed = Box::<Feed>::default();
            let players = self.sessions.iter().map(|session| session.player);
            let generations =
                players.chain(self.vacant.values().copied()).map(PlayerId::generation);
            feed.generation = generations.fold(self.world.highest_generation(), u32::max);
            feed.joined.extend(self.players());
            self.feed = Some(feed);
        }
        self.feed.as_mut().expect("it was just made")
    }

    /// From the next tick on, [`Self::feed`] gives each tick's changes. That tick has the whole world.
    ///
    /// After that a round of key frames starts in each `key_interval`, and is spread over some ticks.
    /// If the feed is already on, the shorter of the two intervals holds.
    #[cfg(feature = "schema-file")]
    pub fn start_feed(&mut self, key_interval: Duration) {
        let ticks = ticks_in(key_interval, self.config.tick_rate).max(1);
        self.feed_mut().rounds.get_or_insert_default().restart(ticks);
    }

    /// Ends what [`Self::start_feed`] has started. Edges are still served.
    #[cfg(feature = "schema-file")]
    pub fn stop_feed(&mut self) {
        self.feed.iter_mut().for_each(|feed| feed.rounds = None);
    }

    /// Not before the next tick, so that a feed that is started again meanwhile misses nothing.
    pub(super) fn drop_unused_feed(&mut self) {
        if self.feed.take_if(|feed| feed.rounds.is_none() && feed.edges.is_none()).is_some() {
            self.world.stop_log();
        }
    }

    /// The frames of the last tick, for `feed::Mirror::apply`. `None` unless the feed was on.
    #[cfg(feature = "schema-file")]
    pub fn feed(&self) -> Option<&[u8]> {
        self.feed.as_ref()?.rounds.as_ref()?.packet()
    }
}
