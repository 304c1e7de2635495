//! One player: its client, its links, and what is measured on them.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHasher};
use syncgrove::sim::{HEADER_BYTES, Link, LinkConfig, Rng};
use syncgrove::{
    Client, ClientConfig, ClientEvent, Datagrams, DisconnectReason, Outbox, PlayerId, Schema, Time,
};

use crate::age::{Freshness, News, PlayerAges};
use crate::source::Source;

/// One player of a [`crate::Stage`].
pub struct Seat {
    /// Its id on the server.
    pub player: PlayerId,
    /// Its end.
    pub client: Client,
    /// From the server.
    pub down: Link,
    /// To the server.
    pub up: Link,
    /// While this holds, nothing that the client sends enters the link.
    pub is_stalled: bool,
    /// Why the server ended the session, if it has.
    pub dropped: Option<DisconnectReason>,
    /// The most that it was sent in any one second, with IP and UDP headers.
    pub peak_bytes_per_second: usize,
    /// The most that waited at the bottleneck of its link from the server.
    pub peak_queue_bytes: usize,
    /// What the client took for its last frame.
    pub client_time: Duration,
    pub(crate) freshness: Freshness,
    pub(crate) ages: PlayerAges,
    pub(crate) digest: FxHasher,
    /// The count of spawns that waited for resources, by their milliseconds.
    pub(crate) resource_waits: FxHashMap<u64, u64>,
    /// Each resource that the client is loading, and when it will be ready.
    loading: Vec<(Arc<str>, Time)>,
    last_second: VecDeque<(Time, usize)>,
    upstream: Datagrams,
}

impl Seat {
    pub(crate) fn new(
        player: PlayerId,
        schema: Schema,
        [down, up]: [LinkConfig; 2],
        rng: &mut Rng,
    ) -> Result<Self> {
        let mut config = ClientConfig::default();
        config.nonce = rng.next_u64();
        Ok(Self {
            player,
            client: Client::new(schema, config)?,
            down: Link::new(down, rng.next_u64())?,
            up: Link::new(up, rng.next_u64())?,
            is_stalled: false,
            dropped: None,
            peak_bytes_per_second: 0,
            peak_queue_bytes: 0,
            client_time: Duration::ZERO,
            freshness: Freshness::default(),
            ages: PlayerAges::default(),
            digest: FxHasher::default(),
            resource_waits: FxHashMap::default(),
            loading: Vec::new(),
            last_second: VecDeque::new(),
            upstream: Datagrams::default(),
        })
    }

    /// Puts its share of a tick's datagrams on the link.
    pub(crate) fn send(&mut self, now: Time, outbox: &Outbox) {
        let mut bytes = 0;
        for datagram in outbox.datagrams(self.player) {
            self.digest.write(datagram);
            self.down.send(now, datagram);
            bytes += datagram.len() + HEADER_BYTES;
        }
        self.last_second.retain(|&(sent, _)| now.since(sent) < Duration::from_secs(1));
        self.last_second.push_back((now, bytes));
        let second = self.last_second.iter().map(|&(_, bytes)| bytes).sum();
        self.peak_bytes_per_second = self.peak_bytes_per_second.max(second);
        self.peak_queue_bytes = self.peak_queue_bytes.max(self.down.queued_bytes(now));
    }

    /// One frame of the client: it receives, polls its events into `news`, and answers.
    pub(crate) fn run_client(&mut self, source: &dyn Source, now: Time, news: &mut Vec<News>) {
        news.clear();
        let start = Instant::now();
        while let Some((arrived, datagram)) = self.down.receive(now) {
            // Duplicates and stragglers are refused, as they should be.
            _ = self.client.receive(arrived, datagram);
        }
        for (path, _) in self.loading.extract_if(.., |(_, ready)| *ready <= now) {
            // Or the wait would end at the time of the last datagram.
            self.client.server_time(now);
            self.client.resource_ready(&path);
        }
        while let Some(event) = self.client.poll_event() {
            match event {
                ClientEvent::Spawned { object, waited, .. } => {
                    news.push(News::Spawned(object));
                    if !waited.is_zero() {
                        *self.resource_waits.entry(waited.as_millis() as u64).or_default() += 1;
                    }
                }
                ClientEvent::Changed(change)
                | ClientEvent::NodeAdded(change)
                | ClientEvent::NodeRemoved(change) => {
                    news.push(News::Changed(change.object, change.tick))
                }
                ClientEvent::Element(edit) => news.push(News::Changed(edit.object, edit.tick)),
                ClientEvent::Despawned { object, .. } => news.push(News::Despawned(object)),
                ClientEvent::ResourceNeeded { path, .. } => {
                    let ready = now + source.load_time(&path);
                    self.loading.push((path, ready));
                }
                _ => {}
            }
        }
        source.simulate(&mut self.client, now);
        self.client.transmit(now, &mut self.upstream);
        self.client_time = start.elapsed();
        if !self.is_stalled {
            self.upstream.iter().for_each(|datagram| self.up.send(now, datagram));
        }
    }
}
