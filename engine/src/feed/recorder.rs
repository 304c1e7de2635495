//! Keeps a server's feed: all of it in a file, or its last seconds in memory.

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use super::{FeedError, FeedHeader};
use crate::ids::{Tick, Time, ticks_in};
use crate::server::Server;
use crate::server::feed::PacketHead;

/// A seek goes through at most this much of the game, and a third more.
const KEY_INTERVAL: Duration = Duration::from_secs(10);
/// A ring has this many rounds of key frames in its span, so it holds little more than that.
const ROUNDS_PER_SPAN: u32 = 2;

/// It follows the last tick of a recording that was finished. No tick has the number zero.
fn end_mark() -> [u8; PacketHead::BYTES] {
    PacketHead::new(Tick(0), Time::ZERO, [false; 2], &[]).to_bytes()
}

/// The packet of the server's last tick, unless that is older than `next`.
fn packet_of<'a>(
    server: &'a Server,
    next: &Tick,
) -> Result<Option<(PacketHead, &'a [u8])>, FeedError> {
    let (expected, found) = (*next, server.current_tick().back(1));
    let packet = server.feed().and_then(|packet| Some((PacketHead::read(packet)?, packet)));
    match packet {
        _ if found < expected => Ok(None),
        Some(packet) if found == expected => Ok(Some(packet)),
        Some(_) => Err(FeedError::Gap { expected, found }),
        None => Err(crate::Error::invalid("the server's feed was stopped").into()),
    }
}

/// Writes a server's feed as a recording.
///
/// Each tick is one write, so a plain `File` needs no buffer and loses no tick in a crash of the game.
#[derive(Debug)]
pub struct Recorder<W: Write> {
    out: W,
    next: Tick,
}

impl<W: Write> Recorder<W> {
    /// Writes the header, and starts the server's feed. The recording begins with the next tick.
    pub fn new(server: &mut Server, mut out: W) -> Result<Self, FeedError> {
        out.write_all(&FeedHeader::of(server).to_bytes())?;
        server.start_feed(KEY_INTERVAL);
        Ok(Self { out, next: server.current_tick() })
    }

    /// Writes the server's last tick, unless it has done so. Call it after every tick.
    ///
    /// After an error, what was written before opens as a recording that was cut short.
    pub fn record(&mut self, server: &Server) -> Result<(), FeedError> {
        if let Some((_, packet)) = packet_of(server, &self.next)? {
            // If the write fails halfway, no later one may follow it.
            let next = std::mem::replace(&mut self.next, Tick(0));
            self.out.write_all(packet)?;
            self.next = Tick(next.0 + 1);
        }
        Ok(())
    }

    /// Marks the recording as whole, flushes it, and returns the writer. The server's feed stays on.
    pub fn finish(mut self) -> Result<W, FeedError> {
        if self.next != Tick(0) {
            self.out.write_all(&end_mark())?;
        }
        self.out.flush()?;
        Ok(self.out)
    }
}

/// Keeps the last seconds of a server's feed in memory, as for a kill-cam.
#[derive(Clone, Debug)]
pub struct Ring {
    header: Vec<u8>,
    span_ticks: u64,
    /// From the start of a round of key frames on.
    packets: VecDeque<(PacketHead, Box<[u8]>)>,
    /// The first and the last tick of each round that has ended, and the first of one that has not.
    rounds: VecDeque<[Tick; 2]>,
    started: Tick,
    next: Tick,
}

impl Ring {
    /// Starts the server's feed. The ring holds at least the last `span`, and less than twice that.
    pub fn new(server: &mut Server, span: Duration) -> Self {
        server.start_feed((span / ROUNDS_PER_SPAN).min(KEY_INTERVAL));
        let (header, span_ticks) =
            (FeedHeader::of(server).to_bytes(), ticks_in(span, server.config().tick_rate));
        let (packets, rounds, started) = Default::default();
        Self { header, span_ticks, packets, rounds, started, next: server.current_tick() }
    }

    /// Keeps the server's last tick, unless it has done so. Call it after every tick.
    ///
    /// If one was left out, that is an error. The ring is then empty until the next round of key frames.
    pub fn record(&mut self, server: &Server) -> Result<(), FeedError> {
        let packet = packet_of(server, &self.next).inspect_err(|_| {
            (self.packets, self.rounds, self.started) = Default::default();
            self.next = server.current_tick();
        });
        let Some((head, packet)) = packet? else { return Ok(()) };
        self.next.0 += 1;
        if self.packets.is_empty() && !head.starts_round {
            return Ok(());
        }
        self.packets.push_back((head, packet.into()));
        self.started = if head.starts_round { head.tick } else { self.started };
        self.rounds.extend(head.ends_round.then_some([self.started, head.tick]));
        while self.rounds.get(1).is_some_and(|&[_, end]| head.tick.since(end) >= self.span_ticks) {
            self.rounds.pop_front();
        }
        let first = self.rounds.front().map_or(self.started, |&[start, _]| start);
        while self.packets.pop_front_if(|own| own.0.tick < first).is_some() {}
        Ok(())
    }

    /// What it holds, as the bytes of a recording. It has all of the world, private nodes too.
    pub fn to_recording(&self) -> Vec<u8> {
        let mut bytes = self.header.clone();
        self.packets.iter().for_each(|(_, packet)| bytes.extend_from_slice(packet));
        bytes.extend(end_mark());
        bytes
    }
}
