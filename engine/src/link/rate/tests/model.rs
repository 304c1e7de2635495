//! A sender with ticks and a peer that only answers, on simulated links.

use std::collections::VecDeque;
use std::time::Duration;

use super::download::{self, Download};
use crate::ids::Time;
use crate::link::RateControl;
use crate::link::inbox::{Arrival, PeerMillis, Sequence};
use crate::sim::{CapacityTrace, HEADER_BYTES, Link, LinkConfig, Rng};

const DATAGRAM: usize = 1200 + HEADER_BYTES;
const ACK_BYTES: usize = 20;
/// The peer's clock has another zero, and runs a little fast.
const PEER_CLOCK: (u64, f64) = (61_234_567, 1.0001);

/// One sender and its peer.
pub struct Flow {
    pub control: RateControl,
    /// In bytes per second. What a tick cannot send is not owed later, as with state.
    pub wanted: f64,
    pub up: Link,
    /// By packet: when it was sent, and whether it has arrived.
    packets: Vec<(Time, bool)>,
    settled: usize,
    newest: Option<Arrival>,
    is_unanswered: bool,
    /// For each packet that arrived: when, its bytes and its delay.
    arrivals: Vec<(Time, usize, Duration)>,
}

pub struct Model {
    pub now: Time,
    pub tick: Duration,
    /// All flows share it.
    pub down: Link,
    pub flows: Vec<Flow>,
    pub download: Option<Download>,
    seed: u64,
}

/// What some seconds of a flow came to.
#[derive(Debug)]
pub struct Outcome {
    /// Bytes per second that arrived.
    pub rate: f64,
    /// The delays of their packets in milliseconds, in rising order.
    delays: Vec<u64>,
    /// The share of the packets that a full queue dropped, of all flows.
    pub dropped: f64,
}

impl Outcome {
    pub fn delay(&self, quantile: f64) -> u64 {
        self.delays[((self.delays.len() - 1) as f64 * quantile) as usize]
    }
}

impl Model {
    pub fn new(down: LinkConfig, seed: u64) -> Self {
        let (tick, down) = (Duration::from_micros(33_333), Link::new(down, seed).unwrap());
        Self { now: Time::ZERO, tick, down, flows: Vec::new(), download: None, seed }
    }

    pub fn with_flow(mut self, wanted: f64, up: LinkConfig) -> Self {
        self.seed += 1000;
        self.flows.push(Flow {
            control: RateControl::new(Sequence(0)),
            wanted,
            up: Link::new(up, self.seed).unwrap(),
            packets: Vec::new(),
            settled: 0,
            newest: None,
            is_unanswered: false,
            arrivals: Vec::new(),
        });
        self
    }

    pub fn set_links(&mut self, down: LinkConfig, up: LinkConfig) {
        self.down.set_config(down).unwrap();
        self.flows.iter_mut().for_each(|flow| flow.up.set_config(up.clone()).unwrap());
    }

    /// Runs, and gives the first flow's outcome.
    pub fn run(&mut self, seconds: f64) -> Outcome {
        self.run_all(seconds).pop_front().unwrap()
    }

    pub fn run_all(&mut self, seconds: f64) -> VecDeque<Outcome> {
        let (start, before) = (self.now, self.down.stats());
        while self.now.since(start).as_secs_f64() < seconds {
            self.step();
        }
        let (after, seconds) = (self.down.stats(), self.now.since(start).as_secs_f64());
        let dropped =
            (after.overflowed - before.overflowed) as f64 / (after.sent - before.sent) as f64;
        let outcome = |flow: &mut Flow| {
            let arrivals = std::mem::take(&mut flow.arrivals);
            let mut delays: Vec<_> = arrivals.iter().map(|got| got.2.as_millis() as u64).collect();
            delays.sort_unstable();
            let rate = arrivals.iter().map(|got| got.1).sum::<usize>() as f64 / seconds;
            Outcome { rate, delays, dropped }
        };
        self.flows.iter_mut().map(outcome).collect()
    }

    fn step(&mut self) {
        // Nobody is always first into the queue.
        let first = (self.now.as_millis() / 7) as usize;
        for turn in first..first + self.flows.len() {
            let index = turn % self.flows.len();
            self.flows[index].send(self.now, self.tick, index as u8, &mut self.down);
        }
        // A download sends as its ACKs come, and not in ticks.
        let end = self.now + self.tick;
        while self.now < end {
            self.now = end.min(self.now + self.tick / 8);
            self.deliver();
            self.download.iter_mut().for_each(|download| download.send(self.now, &mut self.down));
        }
        self.flows.iter_mut().for_each(|flow| flow.answer(self.now));
    }

    fn deliver(&mut self) {
        while let Some((at, datagram)) = self.down.receive(self.now) {
            let packet = u64::from_le_bytes(datagram[1..9].try_into().unwrap());
            match (&mut self.download, datagram[0]) {
                (Some(download), download::MARK) => download.take(at, packet),
                (_, flow) => {
                    self.flows[usize::from(flow)].take(at, packet, datagram.len() + HEADER_BYTES)
                }
            }
        }
    }
}

impl Flow {
    fn send(&mut self, now: Time, tick: Duration, index: u8, down: &mut Link) {
        let mut newest = None;
        while let Some((_, ack)) = self.up.receive(now) {
            let packet = u64::from_le_bytes(ack[..8].try_into().unwrap());
            newest = newest.max(Some((packet, u16::from_le_bytes([ack[8], ack[9]]))));
        }
        if let Some((packet, at)) = newest {
            for &(sent, has_arrived) in self.packets.iter().take(packet as usize).skip(self.settled)
            {
                self.control.count(sent, !has_arrived);
                self.settled += 1;
            }
            self.control.observe(now, Arrival { packet: Sequence(packet), at: PeerMillis(at) });
        }
        let wanted = (self.wanted * tick.as_secs_f64()) as usize;
        let allowed = self.control.allow(now, DATAGRAM, Duration::ZERO);
        let is_silent = self.packets.last().is_none_or(|last| now.since(last.0).as_millis() >= 250);
        let bytes = if allowed < 256 { usize::from(is_silent) * 40 } else { allowed.min(wanted) };
        for start in (0..bytes).step_by(DATAGRAM) {
            let mut datagram = vec![index];
            datagram.extend((self.packets.len() as u64).to_le_bytes());
            datagram.resize((bytes - start).clamp(40, DATAGRAM) - HEADER_BYTES, 0);
            down.send(now, &datagram);
            self.packets.push((now, false));
        }
        self.control.spend(now, Sequence(self.packets.len() as u64), bytes, wanted > bytes);
    }

    fn take(&mut self, at: Time, packet: u64, bytes: usize) {
        let (sent, has_arrived) = &mut self.packets[packet as usize];
        *has_arrived = true;
        self.arrivals.push((at, bytes, at.since(*sent)));
        if self.newest.is_none_or(|newest| newest.packet.0 < packet) {
            let micros = PEER_CLOCK.0 + (at.as_micros() as f64 * PEER_CLOCK.1) as u64;
            let at = PeerMillis::of(Time::from_micros(micros));
            self.newest = Some(Arrival { packet: Sequence(packet), at });
        }
        self.is_unanswered = true;
    }

    fn answer(&mut self, now: Time) {
        if let Some(newest) = self.newest.filter(|_| std::mem::take(&mut self.is_unanswered)) {
            let mut ack = [&newest.packet.0.to_le_bytes()[..], &newest.at.0.to_le_bytes()].concat();
            ack.resize(ACK_BYTES, 0);
            self.up.send(now, &ack);
        }
    }
}

/// A link whose capacity is given for each millisecond, in bytes per second.
pub fn trace(seconds: u64, mut capacity: impl FnMut(u64) -> f64) -> CapacityTrace {
    let (mut openings, mut bytes) = (Vec::new(), 0.0);
    for millis in 0..seconds * 1000 {
        bytes += capacity(millis) / 1000.0;
        while bytes >= 1500.0 {
            openings.push(millis);
            bytes -= 1500.0;
        }
    }
    openings.push(seconds * 1000);
    CapacityTrace::new(openings).unwrap()
}

/// A capacity for each millisecond that wanders about `mean` by a factor of four, and now and
/// then stalls for up to `longest_stall` milliseconds.
pub fn mobile(seed: u64, mean: f64, longest_stall: u64) -> impl FnMut(u64) -> f64 {
    let (mut rng, mut level, mut resumes) = (Rng::new(seed), 0.0f64, 0);
    move |millis| {
        if millis % 250 == 0 {
            level = (0.95 * level + 0.7 * (rng.fraction() - 0.5)).clamp(-1.0, 1.0);
            if millis > resumes + 2000 && rng.chance(0.02) {
                resumes = millis + (rng.fraction() * longest_stall as f64) as u64;
            }
        }
        if millis < resumes { 0.0 } else { mean * 4f64.powf(level) }
    }
}
