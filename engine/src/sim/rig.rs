//! A real server and real clients, joined by simulated links on a simulated clock.

use std::iter::successors;
use std::time::Duration;

use super::{Link, LinkConfig, Rng};
use crate::{
    Client, ClientConfig, ClientEvent, Config, Datagrams, Error, Inbox, NodeId, ObjectId, Outbox,
    PlayerId, PlayerOptions, Schema, Server, ServerEvent, Time,
};

/// One player of a [`Rig`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Seat {
    /// Its id on the server.
    pub player: PlayerId,
    /// Its end.
    pub client: Client,
    /// Its inbox on the server.
    pub inbox: Inbox,
    /// From the server.
    pub down: Link,
    /// To the server.
    pub up: Link,
    /// What [`Rig::step`] has polled from the client. Clear it as you like.
    pub events: Vec<ClientEvent>,
    /// While this is set the client does nothing, and its datagrams wait in the link.
    pub is_stalled: bool,
    /// The time between two of the client's frames in a step, and when the next is due.
    frames: Option<(Duration, Time)>,
}

impl Seat {
    /// Changes both directions of its link.
    pub fn set_link(&mut self, config: LinkConfig) -> Result<(), Error> {
        self.down.set_config(config.clone()).and_then(|()| self.up.set_config(config))
    }

    /// Has the client run this many frames in a second, from 0.1 to 10,000, and not one in each step.
    pub fn set_frame_rate(&mut self, frames_per_second: f64) -> Result<(), Error> {
        if !(0.1..=10_000.0).contains(&frames_per_second) {
            return Err(Error::invalid("a frame rate must be from 0.1 to 10,000"));
        }
        let due = self.frames.map_or(Time::ZERO, |(_, due)| due);
        self.frames = Some((Duration::from_secs_f64(frames_per_second.recip()), due));
        Ok(())
    }

    /// The times of the client's frames in the step from `start` to `end`.
    fn frames(&mut self, start: Time, end: Time) -> impl Iterator<Item = Time> + use<> {
        let (interval, due) = self.frames.unwrap_or((end.since(start), start));
        let times = successors(Some(due.max(start)), move |&time| Some(time + interval));
        if let Some((_, due)) = &mut self.frames {
            *due = times.clone().find(|&time| time >= end).unwrap_or(end);
        }
        times.take_while(move |&time| time < end)
    }

    fn deliver(&mut self, now: Time) {
        while let Some((arrived, datagram)) = self.down.receive(now) {
            // A refusal is the protocol at work, and the client counts it.
            let _ = self.client.receive(arrived, datagram);
        }
    }

    fn transmit(&mut self, now: Time, upstream: &mut Datagrams) {
        self.client.transmit(now, upstream);
        upstream.iter().for_each(|datagram| self.up.send(now, datagram));
    }

    /// Damages the client's copy of a data node, to test checksums. False if it has no such node.
    pub fn corrupt(&mut self, object: ObjectId, node: NodeId) -> bool {
        self.client.corrupt(object, node)
    }
}

/// A real server and real clients, joined by simulated links on a simulated clock.
///
/// [`Self::step`] runs a whole frame. Its parts are public for a test that acts in between.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rig {
    /// The server.
    pub server: Server,
    /// The players, in the order in which they joined.
    pub seats: Vec<Seat>,
    /// What [`Self::step`] has polled from the server. Clear it as you like.
    pub events: Vec<ServerEvent>,
    /// What the last tick sent.
    pub outbox: Outbox,
    /// The simulated time.
    pub now: Time,
    /// If it is set, ticks give it to [`Server::tick_at`], and it advances by one tick's time with
    /// `now`.
    pub simulated: Option<Time>,
    /// If it is set, it is given each tick.
    #[cfg(feature = "schema-file")]
    pub mirror: Option<super::MirrorCheck>,
    /// Those who have left, until the server knows.
    leavers: Vec<Seat>,
    rng: Rng,
    upstream: Datagrams,
}

impl Rig {
    /// A server with no players yet. The seed decides all that the links do.
    pub fn new(schema: Schema, config: Config, seed: u64) -> Result<Self, Error> {
        let (server, outbox, upstream) =
            (Server::new(schema, config)?, Outbox::default(), Datagrams::default());
        Ok(Self {
            server,
            seats: Vec::new(),
            events: Vec::new(),
            outbox,
            now: Time::ZERO,
            simulated: None,
            #[cfg(feature = "schema-file")]
            mirror: None,
            leavers: Vec::new(),
            rng: Rng::new(seed),
            upstream,
        })
    }

    /// Adds a player with the server's schema and default settings, and returns its place in `seats`.
    pub fn join(&mut self, link: LinkConfig) -> Result<usize, Error> {
        self.join_with(
            self.server.schema().clone(),
            PlayerOptions::default(),
            ClientConfig::default(),
            link,
        )
    }

    /// Adds a player, and returns its place in `seats`. The client's nonce comes from the seed.
    pub fn join_with(
        &mut self,
        schema: Schema,
        options: PlayerOptions,
        config: ClientConfig,
        link: LinkConfig,
    ) -> Result<usize, Error> {
        let client = Client::new(schema, ClientConfig { nonce: self.rng.next_u64(), ..config })?;
        let (down, up) =
            (Link::new(link.clone(), self.rng.next_u64())?, Link::new(link, self.rng.next_u64())?);
        let (player, inbox) = self.server.connect(options)?;
        self.seats.push(Seat {
            player,
            client,
            inbox,
            down,
            up,
            events: Vec::new(),
            is_stalled: false,
            frames: None,
        });
        Ok(self.seats.len() - 1)
    }

    /// Takes a player out of `seats`, where the later ones move up. Its goodbye goes over its link.
    ///
    /// # Panics
    /// If there is no such seat.
    pub fn leave(&mut self, seat: usize) {
        let mut seat = self.seats.remove(seat);
        seat.client.disconnect("left");
        self.leavers.push(seat);
    }

    /// Sends what was written, lets the clients answer, and ingests one tick's time later. Every
    /// event ends up in `events`, the rig's or a seat's.
    pub fn step(&mut self) {
        self.step_with(|_, _, _| {});
    }

    /// Like [`Self::step`], and gives `on_event` each client's events as they are polled, with its
    /// place in `seats`. So a handler can still read an object that is despawned in the same step,
    /// and what it sends goes out in this one.
    pub fn step_with(&mut self, mut on_event: impl FnMut(usize, &mut Client, &ClientEvent)) {
        self.step_frames(|index, seat, _| {
            while let Some(event) = seat.client.poll_event() {
                on_event(index, &mut seat.client, &event);
                seat.events.push(event);
            }
        });
    }

    /// Like [`Self::step`], and calls `on_frame` in each frame of each client, with its place in
    /// `seats` and the frame's time. The client has received by then, and transmits afterwards. Its
    /// events are left for `on_frame` to poll.
    pub fn step_frames(&mut self, on_frame: impl FnMut(usize, &mut Seat, Time)) {
        self.tick();
        self.run_frames(on_frame);
        self.ingest();
        self.events.extend(std::iter::from_fn(|| self.server.poll_event()));
    }

    /// The clients run their frames of one tick's time from now, as in [`Self::step_frames`].
    pub fn run_frames(&mut self, mut on_frame: impl FnMut(usize, &mut Seat, Time)) {
        let end = self.now + self.interval();
        for (index, seat) in self.seats.iter_mut().enumerate().filter(|(_, seat)| !seat.is_stalled)
        {
            for now in seat.frames(self.now, end) {
                seat.deliver(now);
                on_frame(index, seat, now);
                seat.transmit(now, &mut self.upstream);
            }
        }
    }

    pub(super) fn interval(&self) -> Duration {
        Duration::from_secs_f64(f64::from(self.server.config().tick_rate).recip())
    }

    /// Takes this many steps.
    pub fn run(&mut self, steps: usize) {
        (0..steps).for_each(|_| self.step());
    }

    /// Steps until `is_done` holds, and says whether it did within `most` steps.
    #[must_use]
    pub fn run_until(&mut self, most: usize, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        for _ in 0..most {
            if is_done(self) {
                return true;
            }
            self.step();
        }
        is_done(self)
    }

    /// The server ticks, and its datagrams enter the links.
    pub fn tick(&mut self) {
        match self.simulated {
            Some(simulated) => self.server.tick_at(self.now, simulated, &mut self.outbox),
            None => self.server.tick(self.now, &mut self.outbox),
        }
        #[cfg(feature = "schema-file")]
        self.mirror.iter_mut().for_each(|mirror| mirror.after_tick(&self.server));
        for seat in &mut self.seats {
            self.outbox
                .datagrams(seat.player)
                .for_each(|datagram| seat.down.send(self.now, datagram));
        }
    }

    /// The clients receive what has arrived.
    pub fn deliver(&mut self) {
        self.seats
            .iter_mut()
            .filter(|seat| !seat.is_stalled)
            .for_each(|seat| seat.deliver(self.now));
    }

    /// The clients' datagrams enter the links.
    pub fn transmit(&mut self) {
        for seat in self.seats.iter_mut().filter(|seat| !seat.is_stalled) {
            seat.transmit(self.now, &mut self.upstream);
        }
    }

    /// One tick's time passes, and the server ingests what has arrived.
    pub fn ingest(&mut self) {
        self.ingest_after(self.interval());
    }

    pub(super) fn ingest_after(&mut self, interval: Duration) {
        self.leavers.retain(|seat| self.server.bandwidth(seat.player).is_some());
        self.leavers.iter_mut().for_each(|seat| seat.transmit(self.now, &mut self.upstream));
        self.now += interval;
        self.simulated = self.simulated.map(|time| time + interval);
        for seat in self.seats.iter_mut().chain(&mut self.leavers) {
            while let Some((arrived, datagram)) = seat.up.receive(self.now) {
                let _ = seat.inbox.receive(arrived, datagram);
            }
        }
        self.server.ingest(self.now);
    }
}
