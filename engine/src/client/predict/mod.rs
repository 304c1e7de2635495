//! Runs the game's ticks ahead of the server, and takes them back when the server disagrees.

mod calls;
mod inputs;
mod lead;
mod sending;
mod spawn_calls;
mod spawns;
mod track;

use std::collections::BTreeMap;
use std::fmt;

use inputs::Inputs;
use lead::{Conditions, Lead};
use rustc_hash::FxHashMap;
pub use spawns::PredictedSpawn;
use spawns::Spawns;
use track::Track;

use crate::bits::BitWriter;
use crate::client::Joined;
use crate::client::blend::{BlendConfig, Clock, Pose};
use crate::client::replica::{ClientEvent, NodeState, Old, Replica};
use crate::ids::{NodeId, ObjectId, Tick, Time};
use crate::schema::{Between, NodeLayout};
use crate::wire::input_window;

/// A predicted spawn waits for its copy for two round trips, which mends one loss, and this long.
const SPAWN_PATIENCE_MILLIS: f64 = 200.0;

/// One tick for the game to simulate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The server's tick that it predicts.
    pub tick: Tick,
    /// It was simulated before a rollback, so its sounds and effects have been played.
    pub is_replay: bool,
}

/// The first prediction that the server has proved wrong. `Client::mispredicted` and
/// `Client::corrected` read the two values.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rollback {
    /// The object.
    pub object: ObjectId,
    /// Compare it with `Node::id`.
    pub node: NodeId,
    /// Every predicted node is as it was after this tick.
    pub tick: Tick,
    /// The ticks after it that `Client::next_tick` now gives again.
    pub replayed_ticks: u64,
    /// The client's, and the server's.
    values: Box<[Old; 2]>,
}

impl fmt::Debug for Rollback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Rollback").field("object", &self.object).field("node", &self.node))
            .field("tick", &self.tick)
            .field("replayed_ticks", &self.replayed_ticks)
            .finish_non_exhaustive()
    }
}

/// It exists once the game predicts, or if the schema has inputs.
pub(super) struct Prediction {
    lead: Lead,
    inputs: Inputs,
    spawns: Spawns,
    tracks: BTreeMap<(ObjectId, NodeId), Track>,
    /// The units of each object that the server has been told of, unless `is_told` is false.
    told: FxHashMap<ObjectId, u16>,
    is_told: bool,
    /// The newest tick that the game has been given, and the last, which is older during a replay.
    simulated: Tick,
    cursor: Tick,
    /// The game is simulating the cursor's tick.
    is_stepping: bool,
    /// How far ahead of the server it can be, and so how far back a rollback can go.
    window: u64,
    /// When inputs were last sent.
    last_sent: Time,
    /// Scratch space.
    runs: BitWriter,
}

/// The server's state of a node of one of its objects, or of a predicted spawn's copy.
fn server_state<'a>(
    (replica, spawns): (&'a Replica, &Spawns),
    object: ObjectId,
    node: &NodeLayout,
) -> Option<NodeState<'a>> {
    let object = spawns.get(object).map_or(Some(object), |spawn| spawn.public.copy)?;
    replica.node(replica.readable(object)?, node)
}

impl Prediction {
    pub fn new(tick_rate: f32, newest: Tick) -> Self {
        Self {
            lead: Lead::new(tick_rate, newest),
            inputs: Inputs::default(),
            spawns: Spawns::default(),
            tracks: BTreeMap::new(),
            told: FxHashMap::default(),
            is_told: true,
            simulated: Tick(0),
            cursor: Tick(0),
            is_stepping: false,
            window: input_window(tick_rate),
            last_sent: Time::ZERO,
            runs: BitWriter::default(),
        }
    }

    fn oldest_kept(&self) -> Tick {
        self.simulated.back(self.window)
    }

    /// Matches the copies that have arrived with their keys.
    pub fn take_copies(&mut self, replica: &mut Replica) {
        for (key, copy) in std::mem::take(&mut replica.notifications.copies) {
            let Some(own) = replica.present(copy) else { continue };
            let of = (replica.layout().object_type(own.type_index).id, own.type_index);
            let tick = replica.unit_ticks(own).flatten().min().unwrap_or(replica.newest);
            if self.spawns.take_copy((key, copy), of, tick) {
                self.is_told = false;
                continue;
            }
            // It stands in for nothing, so the game must draw it.
            let spawned = replica.events.iter_mut().rev().find_map(|event| match event {
                ClientEvent::Spawned { object, predicted, .. } if *object == copy => {
                    Some(predicted)
                }
                _ => None,
            });
            spawned.into_iter().for_each(|predicted| *predicted = None);
        }
    }

    /// Lets go of what is no longer the player's to steer or predict. No replay is under way.
    fn drop_lost(&mut self, Joined { replica, authored, .. }: &mut Joined, round_trip: f64) {
        let patience = (2.0 * round_trip + SPAWN_PATIENCE_MILLIS) / self.lead.tick_length();
        for spawn in self.spawns.iter_mut().filter(|spawn| spawn.ended.is_none()) {
            let PredictedSpawn { object, key, copy, .. } = spawn.public;
            let is_over = match copy {
                Some(copy) => replica.present(copy).is_none_or(|own| !own.is_shown()),
                None => spawn.is_undone || replica.newest.since(spawn.born) as f64 > patience,
            };
            spawn.ended = is_over.then_some(self.simulated.max(replica.newest));
            if is_over && copy.is_none() && spawn.died.is_none() {
                replica.events.push_back(ClientEvent::SpawnRefused { object, key });
            }
        }
        self.spawns.forget_ended(self.simulated.back(self.window));
        let (count, spawns) = (self.tracks.len(), &self.spawns);
        self.tracks.retain(|&(object, _), track| match spawns.get(object) {
            Some(spawn) => spawn.ended.is_none(),
            None => {
                let node = replica.layout().at(track.place);
                server_state((replica, spawns), object, node).is_some()
                    && authored.words(replica, object, node).is_none()
            }
        });
        self.is_told &= self.tracks.len() == count;
        self.inputs.retain(|id| replica.readable(id).is_some_and(|own| own.is_owned));
    }

    fn roll_back(&mut self, replica: &Replica) -> Option<Rollback> {
        self.is_stepping = false;
        if self.cursor < self.simulated {
            return None;
        }
        let (layout, span) = (replica.layout(), [self.oldest_kept(), self.simulated]);
        let mut first = None::<Rollback>;
        for (&(object, _), track) in &mut self.tracks {
            let (node, spawn) = (layout.at(track.place), self.spawns.get(object));
            let state = server_state((replica, &self.spawns), object, node);
            let is_alive = |state: &NodeState| spawn.is_none_or(|spawn| spawn.is_alive(state.tick));
            let Some(NodeState { tick, words, .. }) = state.filter(is_alive) else { continue };
            let Some(predicted) = track.confirm(node, (tick, words), span) else { continue };
            if first.as_ref().is_none_or(|first| tick < first.tick) {
                let type_index = layout.table(node.table).type_index;
                let old = |words| Old { type_index, words, long: Box::default() };
                let values = Box::new([old(predicted), old(words.into())]);
                first = Some(Rollback { object, node: node.id, tick, replayed_ticks: 0, values });
            }
        }
        let tick = first.as_ref()?.tick.max(span[0]);
        for track in self.tracks.values_mut() {
            track.roll_back(layout.at(track.place), tick, self.simulated);
        }
        self.spawns.iter_mut().for_each(|spawn| spawn.is_undone |= spawn.born > tick);
        (self.cursor, self.simulated) = (tick, self.simulated.max(tick));
        first.map(|first| Rollback { replayed_ticks: self.simulated.since(tick), ..first })
    }

    /// `seen` is the millisecond that the game shows.
    fn next_tick(
        &mut self,
        joined: &mut Joined,
        (now, seen): (Time, u64),
        conditions: Conditions,
    ) -> Option<Step> {
        self.is_stepping = self.cursor < self.simulated;
        if self.is_stepping {
            self.cursor.0 += 1;
            return Some(Step { tick: self.cursor, is_replay: true });
        }
        self.drop_lost(joined, conditions.round_trip);
        let replica = &joined.replica;
        self.lead.advance(now, conditions)?;
        let lead_room = self.window.saturating_sub(self.lead.delay());
        let due = self.lead.due().min(Tick(replica.newest.0 + lead_room));
        // The ticks that the server has already run are past predicting.
        let last = if self.simulated == Tick(0) { due.back(1) } else { self.simulated };
        let tick = Tick(last.max(replica.newest).0 + 1);
        if tick > due {
            self.inputs.end_frame();
            return None;
        }
        (self.simulated, self.cursor, self.is_stepping) = (tick, tick, true);
        let (steered, [_, late]) = (Tick(tick.0 + self.lead.delay()), self.lead.late_ticks());
        self.inputs.fill(replica.layout(), (steered, late), seen, self.window + self.lead.delay());
        Some(Step { tick, is_replay: false })
    }

    /// The node's value for the game: the newest prediction, or else the server's.
    fn words<'a>(
        &'a self,
        replica: &'a Replica,
        object: ObjectId,
        node: &NodeLayout,
    ) -> Option<&'a [u32]> {
        match self.tracks.get(&(object, node.id)) {
            Some(track) if self.is_stepping => Some(track.during(self.cursor)),
            Some(track) => Some(track.at(self.cursor)),
            None => server_state((replica, &self.spawns), object, node).map(|state| state.words),
        }
    }

    /// The pose between the last two ticks, if the node is predicted.
    pub fn pose(
        &mut self,
        (object, node): (ObjectId, &NodeLayout),
        clock: &Clock,
        config: &BlendConfig,
    ) -> Option<Pose> {
        let track = self.tracks.get_mut(&(object, node.id))?;
        let error = track.take_error(node);
        let ends = [self.cursor.back(1), self.cursor].map(|tick| Pose::read(node, track.at(tick)));
        let along = (self.lead.share_past(self.cursor), self.lead.tick_length());
        Some(track.correction.pose((node, ends), along, error, (clock, config)))
    }

    /// The value between the last two ticks, if the node is predicted.
    pub fn value(&self, object: ObjectId, node: &NodeLayout) -> Option<Between<'_>> {
        let track = self.tracks.get(&(object, node.id))?;
        let [from, to] = [self.cursor.back(1), self.cursor].map(|tick| &track.at(tick)[..]);
        Some(Between { from, to, share: self.lead.share_past(self.cursor) })
    }

    /// Whether the object is the server's copy of a predicted spawn, which is drawn in its place.
    #[inline]
    pub fn is_copy(&self, object: ObjectId) -> bool {
        self.spawns.is_copy(object)
    }

    /// The predicted spawns that exist at the cursor's tick.
    pub fn spawns(&self) -> impl Iterator<Item = PredictedSpawn> {
        self.spawns.iter().filter(|spawn| spawn.is_alive(self.cursor)).map(|spawn| spawn.public)
    }

    /// The server's type index of a predicted spawn that a replay can still come across.
    pub fn spawn_type(&self, object: ObjectId) -> Option<u16> {
        self.spawns.get(object).filter(|spawn| spawn.ended.is_none()).map(|own| own.type_index)
    }

    /// The server's type index, and the copy, of a predicted spawn that exists.
    pub fn spawn(&self, object: ObjectId) -> Option<(u16, Option<ObjectId>)> {
        let spawn = self.spawns.get(object).filter(|spawn| spawn.is_alive(self.cursor))?;
        Some((spawn.type_index, spawn.public.copy))
    }
}
