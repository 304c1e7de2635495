//! Figures that are cheap enough to leave on.

use std::time::Duration;

use super::world::BIT_PARTS;
use super::{InputStats, Server};
use crate::ids::{NodeId, ObjectType, PlayerId, Tick, Time};

/// The last tick. The times are zero without `Config::stopwatch`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TickStats {
    /// Which tick it was.
    pub tick: Tick,
    /// In the ingests since the tick before.
    pub ingest: Duration,
    /// On one thread, before and after the passes.
    pub seal: Duration,
    /// Working out scopes and picks. It shares a pass with `pack`, and a sample of the players
    /// tells the two apart.
    pub select: Duration,
    /// The pass by shard: giving out lanes, saving history and encoding deltas.
    pub encode: Duration,
    /// Filling datagrams, and encoding what the shards have not.
    pub pack: Duration,
    /// Records that were encoded, for any number of players. It can differ with the threads.
    pub records_encoded: u64,
    /// Creates that were sent.
    pub creates: u64,
    /// Updates that were sent as deltas.
    pub deltas: u64,
    /// Updates that were sent as absolute values, for want of a recent baseline.
    pub absolutes: u64,
    /// Records that were picked for a player and did not fit its budget.
    pub left_over: u64,
    /// Datagrams in the outbox.
    pub datagrams: u64,
    /// Their bytes, without overhead.
    pub bytes: u64,
}

impl TickStats {
    /// The records sent for each one encoded.
    pub fn sharing(&self) -> f64 {
        self.records_sent() as f64 / self.records_encoded.max(1) as f64
    }

    /// The share of the updates that were absolute.
    pub fn absolute_share(&self) -> f64 {
        self.absolutes as f64 / (self.deltas + self.absolutes).max(1) as f64
    }

    pub(super) fn records_sent(&self) -> u64 {
        self.creates + self.deltas + self.absolutes
    }

    /// Adds the figures of a batch of players.
    pub(super) fn add(&mut self, batch: &Self) {
        self.select += batch.select;
        self.pack += batch.pack;
        self.records_encoded += batch.records_encoded;
        self.creates += batch.creates;
        self.deltas += batch.deltas;
        self.absolutes += batch.absolutes;
        self.left_over += batch.left_over;
        self.datagrams += batch.datagrams;
        self.bytes += batch.bytes;
    }

    /// Takes the counts of all batches, and divides the time of their pass as theirs is divided.
    pub(super) fn take_tally(&mut self, tally: &Self) {
        let sampled = (tally.select + tally.pack).max(Duration::from_nanos(1));
        let select = self.pack.mul_f64(tally.select.div_duration_f64(sampled)).min(self.pack);
        let Self { tick, ingest, seal, encode, .. } = *self;
        *self = Self { tick, ingest, seal, encode, select, pack: self.pack - select, ..*tally };
    }

    pub(super) fn publish(&self) {
        #[cfg(feature = "metrics")]
        {
            for (phase, time) in [
                ("ingest", self.ingest),
                ("seal", self.seal),
                ("select", self.select),
                ("encode", self.encode),
                ("pack", self.pack),
            ] {
                metrics::histogram!("syncgrove_phase_seconds", "phase" => phase).record(time);
            }
            for (kind, count) in
                [("create", self.creates), ("delta", self.deltas), ("absolute", self.absolutes)]
            {
                metrics::counter!("syncgrove_records_sent_total", "kind" => kind).increment(count);
            }
            metrics::counter!("syncgrove_records_encoded_total").increment(self.records_encoded);
            metrics::counter!("syncgrove_datagrams_total").increment(self.datagrams);
            metrics::counter!("syncgrove_bytes_total").increment(self.bytes);
        }
    }
}

/// One player's link and queues. Bytes include `Config::datagram_overhead`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PlayerStats {
    /// Smoothed, without the time that the client held its ACK. `None` before the first.
    pub round_trip: Option<Duration>,
    /// The share of the recent packets that were lost.
    pub loss: f64,
    /// Sent in the last whole second.
    pub bytes_per_second: u64,
    /// The rate that the server has backed off to, if it has.
    pub backed_off_to: Option<u64>,
    /// Since the session began.
    pub bytes_sent: u64,
    /// Since the session began.
    pub packets_sent: u64,
    /// Since the session began.
    pub packets_lost: u64,
    /// Units that a lost packet made due again.
    pub resent_units: u64,
    /// Bytes of reliable data that were sent again.
    pub resent_bytes: u64,
    /// The age of the oldest packet that is neither acknowledged nor lost.
    pub oldest_unacknowledged: Duration,
    /// Of messages and calls, as counted against `Config::queue_bytes`.
    pub queue_bytes: usize,
    /// The age of the oldest reliable message or call that is not delivered.
    pub queue_age: Duration,
    /// Units in scope.
    pub scope: usize,
    /// Units that are due and did not fit.
    pub backlog: usize,
    /// How long the oldest of them, or the oldest despawn that did not fit, has waited.
    pub state_age: Duration,
    /// Messages and calls that expired, were evicted or were withdrawn before being sent in full.
    pub dropped_messages: u64,
    /// Datagrams and messages from the player that were malformed, without the right, or past a limit.
    pub refused: u64,
    /// What has become of its inputs.
    pub inputs: InputStats,
}

/// What one node has cost.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeStats {
    /// The node's type.
    pub object_type: ObjectType,
    /// The type's name.
    pub type_name: String,
    /// The node.
    pub node: NodeId,
    /// The node's name.
    pub node_name: String,
    /// Its values in all the updates and creates that the server has sent, without framing.
    pub bytes: u64,
}

impl Server {
    /// The figures of the last tick.
    pub fn tick_stats(&self) -> TickStats {
        self.stats
    }

    /// `None` if the player is not connected.
    pub fn player_stats(&self, player: PlayerId) -> Option<PlayerStats> {
        let session = self.session(player).ok()?;
        let (link, views) = (&session.link, &session.presence.views);
        let age = |since: Option<Time>| since.map_or(Duration::ZERO, |since| self.now.since(since));
        let remote = session.remote();
        Some(PlayerStats {
            round_trip: remote.map_or(link.round_trip.measured(), |own| own.round_trip),
            loss: remote.map_or(link.loss, |own| own.loss),
            bytes_per_second: session.pace.bytes_per_second,
            backed_off_to: session.link.rate.limit().filter(|_| self.config.backs_off),
            bytes_sent: link.totals.bytes_sent,
            packets_sent: link.totals.packets_sent,
            packets_lost: link.totals.packets_lost,
            resent_units: session.presence.resent_units,
            resent_bytes: link.channels.resent_bytes(),
            oldest_unacknowledged: age(link.oldest_unsettled()),
            queue_bytes: remote
                .map_or(link.channels.queued_bytes(), |own| own.queue_bytes() as usize),
            queue_age: age(link.channels.oldest()),
            scope: views.iter().map(|(view, _)| views.scope(view).count() as usize).sum(),
            backlog: views.iter().map(|(view, _)| views.due(view).count() as usize).sum(),
            state_age: age(session.schedule.oldest()).max(age(session.presence.removes.oldest())),
            dropped_messages: link.channels.dropped_messages,
            refused: session.refused + session.mailbox.dropped(),
            inputs: session.inputs.as_ref().map(|inputs| inputs.stats).unwrap_or_default(),
        })
    }

    /// The bytes of every node of every type.
    pub fn node_stats(&self) -> Vec<NodeStats> {
        let layout = self.world.store.layout();
        let nodes = layout
            .types
            .iter()
            .zip(&layout.defs)
            .flat_map(|(own, def)| own.nodes.iter().map(move |&place| (def, layout.at(place))));
        let stats = nodes.map(|(def, node)| NodeStats {
            object_type: def.id,
            type_name: def.name.clone(),
            node: node.id,
            node_name: node.name.clone(),
            bytes: self
                .workers
                .iter()
                .map(|worker| worker.context.node_bit_parts(node.ordinal))
                .sum::<u64>()
                / (8 * u64::from(BIT_PARTS))
                + self
                    .workers
                    .iter()
                    .filter_map(|worker| worker.large.node_bytes.get(&node.ordinal))
                    .sum::<u64>(),
        });
        stats.collect()
    }
}

/// Times the phases of a frame, and gives each a span.
pub(super) struct Laps {
    stopwatch: Option<fn() -> Duration>,
    start: Duration,
    last: Duration,
}

impl Laps {
    pub fn start(stopwatch: Option<fn() -> Duration>) -> Self {
        let start = stopwatch.map_or(Duration::ZERO, |read| read());
        Self { stopwatch, start, last: start }
    }

    /// Runs a phase, and returns the time since the one before ended.
    #[inline]
    pub fn time(&mut self, _phase: &'static str, run: impl FnOnce()) -> Duration {
        #[cfg(feature = "tracing")]
        let _span = tracing::debug_span!("syncgrove", phase = _phase).entered();
        run();
        self.lap()
    }

    /// The time since the last lap or phase ended.
    #[inline]
    pub fn lap(&mut self) -> Duration {
        let now = self.stopwatch.map_or(Duration::ZERO, |read| read());
        now.saturating_sub(std::mem::replace(&mut self.last, now))
    }

    pub fn total(&self) -> Duration {
        self.stopwatch.map_or(Duration::ZERO, |read| read().saturating_sub(self.start))
    }
}
