//! A thread that serves its share of the connections.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn_proto::ConnectionHandle;
use syncgrove::Outbox;

use super::door::{Door, Inbound};
use super::guest::Arrival;
use super::guests::Guests;
use super::intake::{Intake, Job};
use super::stats::Tally;
use super::threads::Shared;
use crate::socket::{Packet, Socket, Writer};

/// Every connection is served at least this often, also while the game does not tick.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// A tick is a burst that can outrun the network card, so a full socket is worth a short wait.
const SOCKET_PATIENCE: Duration = Duration::from_millis(10);
/// A sweep makes way for a read that is due after this many connections.
const SWEEP_STRIDE: usize = 64;
/// About the most packets in one read, so that a flood leaves turns for jobs and timers.
const BATCH_PACKETS: usize = 256;

pub(super) struct Worker {
    shared: Arc<Shared>,
    intake: Intake,
    door: Door,
    writer: Writer,
    guests: Guests,
    /// Of urgent guests only: the others' timers wait for the next tick.
    timers: BTreeSet<(Instant, ConnectionHandle)>,
    next_sweep: Instant,
    /// While packets keep coming, they collect until this time.
    next_read: Option<Instant>,
    last_read: Instant,
    /// Scratch space.
    packets: Vec<Packet>,
    arrivals: Vec<(ConnectionHandle, Arrival)>,
    /// Those that are to be served now.
    listed: Vec<ConnectionHandle>,
    tally: Tally,
}

impl Worker {
    pub fn run(shared: Arc<Shared>, intake: Intake, door: Door, socket: Arc<Socket>) {
        let mut worker = Self {
            shared,
            intake,
            door,
            writer: Writer::new(socket, SOCKET_PATIENCE),
            guests: Guests::default(),
            timers: BTreeSet::new(),
            next_sweep: Instant::now(),
            next_read: None,
            last_read: Instant::now(),
            packets: Vec::new(),
            arrivals: Vec::new(),
            listed: Vec::new(),
            tally: Tally::start(),
        };
        let mut closing = None;
        loop {
            match worker.wait() {
                Some(Job::Send(outbox, sending)) => {
                    worker.sweep(Some(&outbox));
                    drop((outbox, sending));
                }
                Some(Job::Close(deadline, group)) => {
                    closing = Some((deadline, group));
                    worker.sweep(None);
                }
                Some(Job::Stop) => return,
                None => {}
            }
            worker.receive_if_due();
            worker.run_timers();
            closing
                .take_if(|(deadline, _)| worker.guests.is_empty() || Instant::now() >= *deadline);
        }
    }

    fn wait(&mut self) -> Option<Job> {
        let timer = self.timers.first().map(|&(due, _)| due);
        let wake = timer.into_iter().fold(self.next_sweep, Instant::min);
        match self.next_read {
            Some(next_read) => self.intake.rest(wake.min(next_read)),
            None => self.intake.wait(wake),
        }
    }

    fn receive_if_due(&mut self) {
        let now = Instant::now();
        if self.next_read.is_some_and(|due| now < due) {
            return;
        }
        let counts = &mut self.tally.counts;
        let before = counts.packets_received;
        let has_more = self.intake.read(BATCH_PACKETS, counts, &mut self.packets);
        let taken = self.packets.len().max((counts.packets_received - before) as usize);
        let period = now - std::mem::replace(&mut self.last_read, now);
        let rest = self.shared.forecast.rest((now - self.shared.started).into(), taken, period);
        self.next_read = if has_more { Some(now) } else { (taken > 0).then(|| now + rest) };
        self.route();
        self.decrypt();
        self.serve_listed(None);
    }

    /// All are routed before any is decrypted, so that their connections can be prefetched.
    fn route(&mut self) {
        for packet in self.packets.drain(..) {
            match self.door.route(packet, &mut self.writer, &self.shared, &mut self.tally.counts) {
                Some((handle, Inbound::Packet(arrival))) => self.arrivals.push((handle, arrival)),
                Some((handle, Inbound::Guest(guest))) => {
                    self.guests.insert(handle, guest);
                    self.listed.push(handle);
                }
                None => {}
            }
        }
    }

    fn decrypt(&mut self) {
        let mut arrivals = self.arrivals.drain(..);
        while let Some((handle, arrival)) = arrivals.next() {
            self.guests.prefetch(arrivals.as_slice().iter().map(|&(handle, _)| handle), None);
            let Some(guest) = self.guests.get_mut(handle) else { continue };
            let is_taken = guest.receive(arrival, &self.shared, &mut self.tally.counts);
            self.listed.extend((is_taken && guest.is_urgent()).then_some(handle));
        }
    }

    fn run_timers(&mut self) {
        let now = Instant::now();
        if now >= self.next_sweep {
            return self.sweep(None);
        }
        let due = self.timers.iter().take_while(|&&(due, _)| due <= now);
        self.listed.extend(due.map(|&(_, handle)| handle));
        self.serve_listed(None);
    }

    fn sweep(&mut self, outbox: Option<&Outbox>) {
        // The answers to a long tick begin to come while it is still going out. They get only a
        // share of its time, or a flood or a rush of handshakes would hold the tick up.
        let mut reading_time = self.shared.tick / 4;
        for first in (0..self.guests.slots()).step_by(SWEEP_STRIDE) {
            if !reading_time.is_zero() {
                let start = Instant::now();
                self.receive_if_due();
                reading_time = reading_time.saturating_sub(start.elapsed());
            }
            self.listed.extend((first..first + SWEEP_STRIDE).map(ConnectionHandle));
            self.serve_listed(outbox);
        }
        self.next_sweep = Instant::now() + SWEEP_INTERVAL;
        self.tally.publish(&mut self.writer.written, &self.shared.stats);
    }

    fn serve_listed(&mut self, outbox: Option<&Outbox>) {
        for index in 0..self.listed.len() {
            self.guests.prefetch(self.listed[index + 1..].iter().copied(), outbox);
            self.serve(self.listed[index], outbox);
        }
        self.listed.clear();
        self.writer.send();
    }

    fn serve(&mut self, handle: ConnectionHandle, outbox: Option<&Outbox>) {
        let Some(guest) = self.guests.get_mut(handle) else { return };
        let now = Instant::now();
        if let Some(outbox) = outbox {
            guest.queue(outbox, &mut self.tally.counts);
        }
        guest.serve(now, &mut self.writer, &self.shared);
        if let Some(due) = guest.armed.take() {
            self.timers.remove(&(due, handle));
        }
        if guest.peer.is_done(now) {
            self.guests.remove(handle);
            return self.door.forget(handle);
        }
        self.door.serve(handle, &mut guest.peer);
        if guest.is_urgent() {
            guest.armed = guest.peer.next_timer();
            self.timers.extend(guest.armed.map(|due| (due, handle)));
        }
    }
}
