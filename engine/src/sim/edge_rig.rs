//! A real edge and its clients, joined to an origin in memory.

use std::collections::{HashSet, VecDeque};
use std::net::Ipv4Addr;
use std::time::Duration;

use super::{LinkConfig, Rig, Seat};
use crate::feed::{Edge, EdgeConfig, Gateway, Knock, Subject};
use crate::{ClientConfig, Config, Error, PlayerId, PlayerOptions, Schema, Server, Time};

/// The edge's server and its clients.
struct Site<'a> {
    rig: &'a mut Rig,
    knocks: &'a mut VecDeque<Knock<LinkConfig>>,
    refusals: &'a mut Vec<String>,
    schema: &'a Schema,
}

impl Gateway for Site<'_> {
    type Request = LinkConfig;

    fn server(&mut self) -> &mut Server {
        &mut self.rig.server
    }

    fn poll_join(&mut self) -> Option<Knock<LinkConfig>> {
        self.knocks.pop_front()
    }

    fn accept(&mut self, link: LinkConfig, options: PlayerOptions) -> Result<PlayerId, Error> {
        let seat =
            self.rig.join_with(self.schema.clone(), options, ClientConfig::default(), link)?;
        Ok(self.rig.seats[seat].player)
    }

    fn refuse(&mut self, _: LinkConfig, reason: &str) {
        self.refusals.push(reason.into());
    }

    fn ingest(&mut self) {
        self.rig.ingest_after(Duration::ZERO);
    }

    fn tick(&mut self, simulated: Time) {
        self.rig.simulated = Some(simulated);
        self.rig.tick();
    }
}

/// A real edge and its clients, joined to an origin in memory.
///
/// Call [`Server::serve_edges`] on the origin, and [`Self::step`] between its tick and its next ingest.
/// The three parts of a step are public for a test that acts in between.
#[derive(Debug)]
#[non_exhaustive]
pub struct EdgeRig {
    /// The edge's server, and a seat for each client that the origin has accepted. A seat's `player` is
    /// its id here, and its client's is that on the origin.
    pub rig: Rig,
    /// The edge.
    pub edge: Edge<LinkConfig>,
    /// The reasons that clients were turned away with.
    pub refusals: Vec<String>,
    /// What a message takes between the origin and the edge, each way.
    pub delay: Duration,
    /// While this is set, all messages between the two are lost.
    pub is_cut: bool,
    /// While this is set the edge does nothing, and its messages wait.
    pub is_paused: bool,
    /// The clients'.
    schema: Schema,
    knocks: VecDeque<Knock<LinkConfig>>,
    subjects: HashSet<Subject>,
    /// Each with when it arrives.
    down: VecDeque<(Time, Subject, Vec<u8>)>,
    up: VecDeque<(Time, Vec<u8>)>,
}

impl EdgeRig {
    /// An edge without clients. `config` is its server's. The seed is its id, and decides all that its
    /// links do.
    pub fn new(schema: Schema, config: Config, edge: EdgeConfig, seed: u64) -> Result<Self, Error> {
        let (rig, edge) = (Rig::new(schema.clone(), config, seed)?, Edge::new(seed, edge));
        let (refusals, delay, is_cut, is_paused, knocks, subjects, down, up) = Default::default();
        Ok(Self {
            rig,
            edge,
            refusals,
            delay,
            is_cut,
            is_paused,
            schema,
            knocks,
            subjects,
            down,
            up,
        })
    }

    /// Has a client ask to join.
    pub fn knock(&mut self, token: &[u8], link: LinkConfig) {
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        self.knocks.push_back(Knock { request: link, token: token.into(), address });
    }

    /// Serves the tick that the origin has run at `now`, runs the clients as [`Rig::step_frames`] does,
    /// and gives the origin what arrives by its next tick.
    pub fn step(
        &mut self,
        origin: &mut Server,
        now: Time,
        on_frame: impl FnMut(usize, &mut Seat, Time),
    ) {
        self.serve(origin, now);
        self.run_clients(on_frame);
        self.answer(origin, now + self.rig.interval());
    }

    /// The edge takes what has arrived by `now`, and runs.
    pub fn serve(&mut self, origin: &Server, now: Time) {
        let messages =
            origin.edge_messages().filter(|own| !self.is_cut && self.subjects.contains(&own.0));
        self.down.extend(messages.map(|(subject, own)| (now + self.delay, subject, own.to_vec())));
        // A tick reaches the edge when it does, and not with the origin's next.
        let lateness =
            Duration::from_nanos((self.delay.as_nanos() % self.rig.interval().as_nanos()) as u64);
        let now = now + lateness;
        self.rig.now = now;
        if self.is_paused {
            return;
        }
        let slack = Duration::from_micros(100);
        while let Some((_, subject, message)) = self.down.pop_front_if(|own| own.0 <= now + slack) {
            // Those of an earlier session are refused, as they should be.
            _ = self.edge.receive(now, subject, message);
        }
        let Self { rig, knocks, refusals, schema, .. } = self;
        self.edge.run(now, &mut Site { rig, knocks, refusals, schema });
        self.subjects = self.edge.subjects().collect();
        self.up.extend(
            self.edge.take_message(now).filter(|_| !self.is_cut).map(|own| (now + self.delay, own)),
        );
    }

    /// The clients run their frames for one tick's time.
    pub fn run_clients(&mut self, on_frame: impl FnMut(usize, &mut Seat, Time)) {
        self.rig.run_frames(on_frame);
    }

    /// The origin takes what has arrived by `now`.
    pub fn answer(&mut self, origin: &mut Server, now: Time) {
        while let Some((_, message)) = self.up.pop_front_if(|own| own.0 <= now) {
            _ = origin.receive_from_edge(now, &message);
        }
    }
}
