//! An edge that takes its world from NATS, and serves it over encrypted UDP.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use syncgrove::feed::{Edge, EdgeConfig, EdgeStats, Gateway, Knock, Subject};
use syncgrove::{Config, Error, PlayerId, PlayerOptions, Server, Time};
use syncgrove_net::{Identity, JoinRequest, NetConfig, NetServer};

use crate::bus::{Bus, Subscription};
use crate::{NatsConfig, NatsError};

/// The longest that a step waits for the origin.
const MAX_WAIT: Duration = Duration::from_millis(50);

struct Port<'a>(&'a mut NetServer);

impl Gateway for Port<'_> {
    type Request = JoinRequest;

    fn server(&mut self) -> &mut Server {
        self.0
    }

    fn poll_join(&mut self) -> Option<Knock<JoinRequest>> {
        let request = self.0.poll_join()?;
        Some(Knock { token: request.token().into(), address: request.address(), request })
    }

    fn accept(&mut self, request: JoinRequest, options: PlayerOptions) -> Result<PlayerId, Error> {
        self.0.accept(request, options)
    }

    fn refuse(&mut self, request: JoinRequest, reason: &str) {
        request.refuse(reason);
    }

    fn ingest(&mut self) {
        self.0.ingest();
    }

    fn tick(&mut self, simulated: Time) {
        self.0.tick_at(simulated);
    }
}

/// The edge, and its connection to the origin.
struct Uplink {
    edge: Edge<JoinRequest>,
    subscriptions: HashMap<Subject, Subscription>,
    bus: Bus,
    started: Instant,
}

impl Uplink {
    fn now(&self) -> Time {
        self.started.elapsed().into()
    }

    /// Waits for the origin, and takes all that has come.
    fn receive(&mut self) {
        let wait = self.edge.next_due().map_or(MAX_WAIT, |due| due.since(self.now()).min(MAX_WAIT));
        // A tick's frames come before its barrier, so once that is here, they are too.
        let mut barriers = Vec::new();
        if let Some((&subject, inbox)) =
            self.subscriptions.iter_mut().find(|own| !own.0.has_frames())
        {
            let first = self.bus.wait(inbox, wait);
            barriers.extend(
                first
                    .into_iter()
                    .chain(std::iter::from_fn(|| inbox.poll()))
                    .map(|own| (subject, own)),
            );
        }
        let now = self.now();
        let regions = self.subscriptions.iter_mut().filter(|own| own.0.has_frames());
        let frames = regions
            .flat_map(|(&subject, own)| std::iter::from_fn(move || Some((subject, own.poll()?))));
        // Those of an earlier session are refused, as they should be.
        frames
            .chain(barriers)
            .for_each(|(subject, message)| _ = self.edge.receive(now, subject, message));
    }

    fn answer(&mut self) {
        let Some(message) = self.edge.take_message(self.now()) else { return };
        let wanted = HashSet::<_>::from_iter(self.edge.subjects());
        self.subscriptions.retain(|subject, _| wanted.contains(subject));
        for subject in wanted {
            if !self.subscriptions.contains_key(&subject) {
                self.subscriptions.extend(self.bus.subscribe(subject).map(|own| (subject, own)));
            }
        }
        self.bus.publish(Subject::ORIGIN, &message);
    }
}

/// An edge that takes its world from NATS, and serves it over encrypted UDP. It needs no code of the
/// game: call [`step`](Self::step) in a loop.
///
/// It outlasts its origin and NATS. Its players are told if either is gone for too long, and new ones
/// can join as soon as both are back.
pub struct NatsEdge {
    server: NetServer,
    uplink: Uplink,
    tick_rate: f32,
}

impl NatsEdge {
    /// Connects to NATS, waits for the origin for up to `edge.timeout`, and opens the port as
    /// `NetServer::bind` does. The schema, the tick rate and the grid are the origin's. Do not call it or
    /// [`Self::step`] from async code.
    pub fn connect(
        nats: &NatsConfig,
        edge: EdgeConfig,
        address: SocketAddr,
        identity: &Identity,
        config: Config,
        net: NetConfig,
    ) -> Result<Self, NatsError> {
        let (bus, subscriptions) = (Bus::connect(nats)?, HashMap::new());
        let mut uplink =
            Uplink { edge: Edge::new(bus.id, edge), subscriptions, bus, started: Instant::now() };
        let header = loop {
            match uplink.edge.header() {
                Some(header) => break header,
                None if uplink.started.elapsed() > edge.timeout => {
                    let cause = uplink.edge.stats().last_ending.clone();
                    return Err(NatsError::NoOrigin { world: nats.world.clone(), cause });
                }
                None => uplink.answer(),
            }
            uplink.receive();
        };
        let server = NetServer::bind(
            address,
            identity,
            header.schema().clone(),
            header.configure(config),
            net,
        )?;
        Ok(Self { server, tick_rate: header.tick_rate(), uplink })
    }

    /// Waits up to 50 ms for the origin's next tick, and serves it. Says whether there was one.
    ///
    /// It fails if an origin comes back with another tick rate, which needs a new edge.
    pub fn step(&mut self) -> Result<bool, NatsError> {
        self.uplink.receive();
        if let Some(new) = self
            .uplink
            .edge
            .header()
            .map(|own| own.tick_rate())
            .filter(|&own| own != self.tick_rate)
        {
            return Err(NatsError::Invalid(format!(
                "the origin now ticks at {new} Hz: start the edge again"
            )));
        }
        let has_ticked = self.uplink.edge.run(self.uplink.now(), &mut Port(&mut self.server));
        self.uplink.answer();
        Ok(has_ticked)
    }

    /// Whether it has a world to show.
    pub fn is_serving(&self) -> bool {
        self.uplink.edge.is_serving()
    }

    /// Its figures.
    pub fn stats(&self) -> &EdgeStats {
        self.uplink.edge.stats()
    }

    /// Its server, whose ids of players are not the origin's.
    pub fn server(&self) -> &NetServer {
        &self.server
    }

    /// For an edge with a delay, to accept spectators, set their viewpoints and poll their events. The
    /// edge ingests and ticks, and the objects are the origin's to change.
    pub fn server_mut(&mut self) -> &mut NetServer {
        &mut self.server
    }

    /// Tells the players `reason`, and the origin that they are gone.
    pub fn shutdown(mut self, reason: &str) {
        let (now, Uplink { edge, mut bus, .. }) = (self.uplink.now(), self.uplink);
        bus.publish(Subject::ORIGIN, &edge.leave(now, &mut Port(&mut self.server), reason));
        bus.flush();
        self.server.shutdown(reason);
    }
}

impl fmt::Debug for NatsEdge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NatsEdge")
            .field("server", &self.server)
            .field("stats", self.stats())
            .finish()
    }
}
