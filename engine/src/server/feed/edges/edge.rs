//! An edge: it mirrors the regions that its players need, and serves them.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use super::assembly::{Assembly, WholeTick};
use super::gateway::Gateway;
use super::link::is_published;
use super::messages::{Address, Barrier, Down, Envelope, LINK_VERSION, Subject, Up, encode};
use super::relay::Relay;
use super::stream::Stream;
use crate::error::{DisconnectReason, ReceiveError};
use crate::ids::{Tick, Time};
use crate::limits::{MAX_EDGE_DELAY_BYTES, MAX_EDGE_QUEUE_BYTES};
use crate::server::feed::FeedHeader;
use crate::server::feed::format::{Fault, FeedRegion, Reader};
use crate::server::feed::mirror::Mirroring;
use crate::server::{Config, Server};
use crate::wire::Close;

/// Without a tick, it speaks to the origin and looks after its players at this interval.
const HEARTBEAT: Duration = Duration::from_millis(50);
/// An origin of another run is believed once its own has been silent for this long.
const DOUBT: Duration = Duration::from_millis(500);
/// With more than this of the game waiting to be applied, it starts from key frames.
const MAX_LAG: Duration = Duration::from_millis(500);

/// The settings of an [`Edge`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct EdgeConfig {
    /// If the origin is silent for this long, the players are disconnected. Keep it below their own
    /// timeout, so that they learn why.
    pub timeout: Duration,
    /// Makes it an edge for spectators, which shows the whole world this much later. The origin knows
    /// nothing of them: the host accepts them, sets their viewpoints and polls their events.
    pub delay: Option<Duration>,
}

impl Default for EdgeConfig {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(8), delay: None }
    }
}

/// What an [`Edge`] has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct EdgeStats {
    /// The origin's ticks that it has applied.
    pub ticks: u64,
    /// The times that it has missed some, and gone on from key frames.
    pub gaps: u64,
    /// All that it has got from the origin.
    pub bytes_received: u64,
    /// The regions that it is sent.
    pub regions: usize,
    /// The origin's ticks from one that it sends until it has this edge's answer, in all but the slowest
    /// twentieth of the recent ones. It is 1 if the edge serves each tick before the next begins.
    pub lag_ticks: u16,
    /// Why it last had to start afresh.
    pub last_ending: Option<String>,
}

enum Step {
    /// With the header, if it is the first of its session.
    Tick(WholeTick, Option<FeedHeader>),
    End(String),
}

/// From an origin's welcome until either gives up on the other.
struct Contact {
    run: u64,
    header: FeedHeader,
    heard: Time,
    assembly: Assembly,
    /// A whole tick has been queued.
    has_begun: bool,
    /// Those of the newest barrier.
    newest: Tick,
    regions: Vec<FeedRegion>,
    lead: u16,
}

/// Mirrors the regions of an origin's world that its players need, and serves them through a
/// [`Gateway`]. It does no I/O: `syncgrove-nats` has one that does.
///
/// A frame is [`receive`](Self::receive) for each message, [`run`](Self::run), subscribing to
/// [`subjects`](Self::subjects), and then publishing [`take_message`](Self::take_message). Run one as
/// soon as a message comes, and at least every 50 ms. `R` is the gateway's request.
pub struct Edge<R> {
    config: EdgeConfig,
    envelope: Envelope,
    contact: Option<Contact>,
    stream: Stream,
    /// Each with when it is due, and the bytes of their frames.
    steps: VecDeque<(Time, Step)>,
    step_bytes: usize,
    mirror: Option<Mirroring>,
    relay: Relay<R>,
    last_run: Option<Time>,
    last_message: Option<Time>,
    up: Option<Up>,
    stats: EdgeStats,
}

impl Step {
    fn bytes(&self) -> usize {
        let Self::Tick(tick, _) = self else { return 0 };
        size_of::<Self>() + tick.frames.iter().map(Vec::len).sum::<usize>()
    }
}

impl<R> Edge<R> {
    /// `id` must differ from that of any other edge, also of an earlier one, so take a random one.
    pub fn new(id: u64, config: EdgeConfig) -> Self {
        let (contact, stream, steps, step_bytes, mirror, last_run, last_message, up, stats) =
            Default::default();
        let (envelope, relay) =
            (Envelope { version: LINK_VERSION, edge: id, session: 0, run: None }, Relay::new());
        Self {
            config,
            envelope,
            contact,
            stream,
            steps,
            step_bytes,
            mirror,
            relay,
            last_run,
            last_message,
            up,
            stats,
        }
    }

    /// The origin's, once it has answered.
    pub fn header(&self) -> Option<&FeedHeader> {
        self.contact.as_ref().map(|contact| &contact.header)
    }

    /// Whether it has a world to show.
    pub fn is_serving(&self) -> bool {
        self.mirror.is_some()
    }

    /// Its figures.
    pub fn stats(&self) -> &EdgeStats {
        &self.stats
    }

    /// All that it must be subscribed to.
    pub fn subjects(&self) -> impl Iterator<Item = Subject> {
        let regions = self.contact.iter().flat_map(|contact| {
            let published = contact.regions.iter().filter(|&&region| is_published(region));
            published.map(|&region| Address::Region(contact.run, region))
        });
        regions.chain([Address::Edge(self.envelope.edge)]).map(Subject)
    }

    /// When the next delayed tick is due.
    pub fn next_due(&self) -> Option<Time> {
        self.steps.front().map(|step| step.0)
    }

    /// Takes a message that has come to one of its subjects.
    pub fn receive(
        &mut self,
        now: Time,
        subject: Subject,
        message: Vec<u8>,
    ) -> Result<(), ReceiveError> {
        self.stats.bytes_received += message.len() as u64;
        let taken = match (subject.0, &mut self.contact) {
            (Address::Region(run, _), Some(contact)) if run == contact.run => {
                contact.assembly.add_frame(message)
            }
            (Address::Edge(_), _) => self.take_down(now, &message),
            _ => return Err(ReceiveError::WrongSession),
        };
        self.assemble(now);
        taken.map_err(|_| ReceiveError::Malformed)
    }

    fn take_down(&mut self, now: Time, message: &[u8]) -> Result<(), Fault> {
        let input = &mut Reader::new(message, usize::MAX);
        let (envelope, down): (Envelope, Down) = input.take()?;
        let run = envelope.run.ok_or(Fault::Malformed)?;
        let is_believed = |own: &Contact| own.run == run || now > own.heard + DOUBT;
        match (down, &mut self.contact) {
            _ if envelope.session != self.envelope.session => {}
            (Down::Ended { reason }, contact) if contact.as_ref().is_none_or(is_believed) => {
                self.end(now, reason)
            }
            (Down::Welcome { header }, None) => {
                let header = FeedHeader::read(&header[..]).map_err(|_| Fault::Malformed)?;
                let (assembly, has_begun, newest, regions, lead) = Default::default();
                self.contact = Some(Contact {
                    run,
                    header,
                    heard: now,
                    assembly,
                    has_begun,
                    newest,
                    regions,
                    lead,
                });
                (self.envelope.run, self.last_message) = (Some(run), None);
            }
            (Down::Tick { mut barrier }, Some(contact)) if contact.run == run => {
                for record in self.stream.receive(std::mem::take(&mut barrier.batch), now) {
                    contact
                        .assembly
                        .orders
                        .push_back(Reader::new(&record, MAX_EDGE_QUEUE_BYTES).take()?);
                }
                let &Barrier { tick, lead, .. } = &barrier;
                if tick > contact.newest {
                    (contact.heard, contact.newest, contact.lead) = (now, tick, lead);
                    contact.regions = barrier.regions.iter().map(|own| own.0).collect();
                    (self.stats.regions, self.stats.lag_ticks) = (contact.regions.len(), lead);
                }
                contact.assembly.add_barrier(barrier);
            }
            _ => {}
        }
        Ok(())
    }

    fn assemble(&mut self, now: Time) {
        let Some(contact) = &mut self.contact else { return };
        let delay = self.config.delay.unwrap_or_default();
        while let Some(tick) = contact.assembly.poll() {
            let is_first = !std::mem::replace(&mut contact.has_begun, true);
            let step = Step::Tick(tick, is_first.then(|| contact.header.clone()));
            self.step_bytes += step.bytes();
            self.steps.push_back((now + delay, step));
        }
        let most = (delay + MAX_LAG).as_secs_f32() * contact.header.tick_rate() + 2.0;
        let is_behind = self.config.delay.is_none() && self.steps.len() as f32 > most;
        if self.step_bytes > MAX_EDGE_DELAY_BYTES {
            (self.steps, self.step_bytes) = Default::default();
            self.end(now, "the delayed feed takes too much memory".into());
        } else if is_behind {
            let first = self.steps.iter().rposition(|own| !matches!(own.1, Step::Tick(_, None)));
            let dropped =
                self.steps.drain(first.map_or(0, |at| at + 1)..).filter_map(|(_, step)| {
                    self.step_bytes -= step.bytes();
                    if let Step::Tick(tick, _) = step { Some(tick) } else { None }
                });
            contact.assembly.give_up(dropped);
        }
    }

    /// Starts afresh. The players are told once they have seen what is queued.
    fn end(&mut self, now: Time, reason: String) {
        self.stats.last_ending = Some(reason.clone());
        if self.contact.take().is_some() {
            self.steps.push_back((now + self.config.delay.unwrap_or_default(), Step::End(reason)));
            (self.envelope.session, self.envelope.run) = (self.envelope.session + 1, None);
            (self.stream, self.up, self.stats.regions) = Default::default();
        }
    }

    /// Applies the ticks that are due and sends the last of them, and takes what the players have sent.
    /// Says whether there was a tick.
    pub fn run(&mut self, now: Time, gateway: &mut impl Gateway<Request = R>) -> bool {
        if self.contact.as_ref().is_some_and(|contact| now > contact.heard + self.config.timeout) {
            self.end(now, "the edge has lost its origin".into());
        }
        let is_due =
            |steps: &VecDeque<(Time, Step)>| steps.front().is_some_and(|step| step.0 <= now);
        if !is_due(&self.steps) && self.last_run.is_some_and(|last| now < last + HEARTBEAT) {
            return false;
        }
        self.last_run = Some(now);
        gateway.ingest();
        let mut served = None;
        while let Some((_, step)) = self.steps.pop_front_if(|step| step.0 <= now) {
            self.step_bytes -= step.bytes();
            match step {
                Step::End(reason) => self.close(gateway, &reason),
                Step::Tick(whole, header) => {
                    let (tick, simulated) = (whole.tick, whole.simulated);
                    if self.apply(gateway, whole, header).is_err() {
                        let reason = "the edge cannot follow its origin's feed";
                        self.close(gateway, reason);
                        self.end(now, reason.into());
                    } else if self.mirror.is_some() && is_due(&self.steps) {
                        gateway.server().skip_tick(simulated);
                    } else if self.mirror.is_some() {
                        gateway.tick(simulated);
                        served = Some(tick);
                    }
                }
            }
        }
        self.look_after_players(now, gateway, served);
        served.is_some()
    }

    fn close(&mut self, gateway: &mut impl Gateway<Request = R>, reason: &str) {
        self.relay.end(gateway, reason);
        let (server, reason) = (gateway.server(), Close::shorten(reason));
        Vec::from_iter(server.players())
            .into_iter()
            .for_each(|own| _ = server.disconnect(own, reason));
        self.mirror = None;
        gateway.tick(Time::ZERO);
    }

    fn apply(
        &mut self,
        gateway: &mut impl Gateway<Request = R>,
        whole: WholeTick,
        header: Option<FeedHeader>,
    ) -> Result<(), Fault> {
        let server = gateway.server();
        if let Some(header) = header {
            // The host's own schema knows its Rust types.
            let header = header.clone().with_schema(server.schema().clone()).unwrap_or(header);
            let config =
                Config { first_tick: whole.tick, ..header.configure(server.config().clone()) };
            server.restart(header.schema().clone(), config)?;
            self.mirror = Some(Mirroring::new(server, usize::MAX));
        }
        let Some(mirror) = &mut self.mirror else { return Ok(()) };
        self.stats.ticks += 1;
        self.stats.gaps += u64::from(server.current_tick() < whole.tick);
        let is_for_spectators = self.config.delay.is_some();
        if is_for_spectators && whole.called >= server.current_tick() {
            let players = Vec::from_iter(server.players());
            players
                .into_iter()
                .for_each(|own| server.end_session(own, DisconnectReason::TooFarBehind));
        }
        pass_time(server, whole.tick)?;
        let frames = whole.frames.iter().map(|frame| Ok(&frame[..]));
        let rest = mirror.apply(server, frames, (true, &whole.released))?;
        mirror.write_movers(server)?;
        let tick_rate = f64::from(server.config().tick_rate);
        for (given, order) in whole.orders {
            let age = Duration::from_secs_f64(
                whole.tick.since(given).min(u32::MAX.into()) as f64 / tick_rate,
            );
            self.relay.carry_out((gateway, mirror), (order, age), &mut self.stream)?;
        }
        let server = gateway.server();
        self.contact.iter().for_each(|contact| self.relay.tell_lead(server, contact.lead));
        mirror.make_calls(server, &rest, is_for_spectators)?;
        mirror.finish(server, rest)
    }

    fn look_after_players(
        &mut self,
        now: Time,
        gateway: &mut impl Gateway<Request = R>,
        served: Option<Tick>,
    ) {
        let up = self.up.get_or_insert_default();
        up.served = served;
        match &mut self.mirror {
            Some(_) if self.config.delay.is_some() => {}
            Some(mirror) => {
                self.relay.take_joins(gateway, &mut self.stream, now);
                self.relay.report((gateway.server(), mirror), &mut self.stream, up);
            }
            None => {
                // With an origin that has answered, they need only wait for its first tick.
                while self.contact.is_none()
                    && let Some(knock) = gateway.poll_join()
                {
                    gateway.refuse(knock.request, "the edge has no origin");
                }
                while self.config.delay.is_none() && gateway.server().poll_event().is_some() {}
                gateway.tick(Time::ZERO);
            }
        }
    }

    /// What to publish to `Subject::ORIGIN` now, if anything.
    pub fn take_message(&mut self, now: Time) -> Option<Vec<u8>> {
        let is_due = self.last_message.is_none_or(|last| now >= last + 2 * HEARTBEAT);
        let mut up = self.up.take().or_else(|| is_due.then(Up::default))?;
        (up.is_for_spectators, self.last_message) = (self.config.delay.is_some(), Some(now));
        if let Some(contact) = &self.contact {
            (up.subscribed, up.lost) = (contact.newest, contact.assembly.lost);
            up.batch = self.stream.next_batch(now);
        }
        Some(encode(self.envelope, &up))
    }

    /// Ends every session with `reason`, and returns the last message for the origin.
    pub fn leave(
        mut self,
        now: Time,
        gateway: &mut impl Gateway<Request = R>,
        reason: &str,
    ) -> Vec<u8> {
        gateway.ingest();
        self.look_after_players(now, gateway, None);
        self.close(gateway, reason);
        let batch = self.stream.next_batch(now);
        encode(self.envelope, &Up { is_leaving: true, batch, ..Up::default() })
    }
}

/// Runs the ticks that were missed, without a change and without a datagram.
fn pass_time(server: &mut Server, tick: Tick) -> Result<(), Fault> {
    /// Far more than an origin runs before it gives up on an edge.
    const MAX_MISSED_TICKS: u64 = 1 << 20;
    let missed = tick.0.checked_sub(server.current_tick().0).filter(|&own| own <= MAX_MISSED_TICKS);
    (0..missed.ok_or(Fault::Malformed)?).for_each(|_| server.skip_tick(Time::ZERO));
    Ok(())
}

impl<R> fmt::Debug for Edge<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Edge").field("stats", &self.stats).finish_non_exhaustive()
    }
}
