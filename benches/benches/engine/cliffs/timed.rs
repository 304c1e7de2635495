//! A rig whose frames count the server's time and heap, and leave out the clients'.

use std::time::{Duration, Instant};

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    ClientEvent, Config, DisconnectReason, Error, PlayerId, Schema, Server, ServerEvent, Viewpoint,
};
use syncgrove_bench::heap::counted;

/// Enough for the last ACKs of a join, and the first codebooks.
const WARM_UP_TICKS: usize = 60;
const MOST_WAIT_TICKS: usize = 5000;

pub struct Timed {
    pub rig: Rig,
    /// What the server has requested in frames, less what it has freed in them.
    pub heap_growth: i64,
}

impl Timed {
    pub fn new(schema: Schema, config: Config) -> Self {
        Self { rig: Rig::new(schema, config, 1).unwrap(), heap_growth: 0 }
    }

    /// Adds a player, with a link that loses nothing.
    pub fn join(&mut self, round_trip: Duration, viewpoint: Viewpoint) -> PlayerId {
        let seat = self.rig.join(LinkConfig::default().delay(round_trip / 2)).unwrap();
        let player = self.rig.seats[seat].player;
        self.rig.server.set_viewpoints(player, &[viewpoint]).unwrap();
        player
    }

    /// Plays a frame, and returns the time of ingest, `game` and the tick.
    pub fn frame(&mut self, game: impl FnOnce(&mut Server) -> Result<(), Error>) -> Duration {
        let rig = &mut self.rig;
        let (time, usage) = counted(|| {
            let start = Instant::now();
            rig.ingest();
            while let Some(event) = rig.server.poll_event() {
                // A world that has lost a player would only seem fast.
                assert!(!is_lost_session(&event), "{event:?}");
            }
            game(&mut rig.server).unwrap();
            // `Rig::tick` would also copy the datagrams into the links.
            rig.server.tick(rig.now, &mut rig.outbox);
            start.elapsed()
        });
        self.heap_growth += usage.bytes;
        for seat in &mut rig.seats {
            rig.outbox.datagrams(seat.player).for_each(|bytes| seat.down.send(rig.now, bytes));
        }
        rig.deliver();
        for seat in &mut rig.seats {
            seat.events.clear();
            seat.events.extend(std::iter::from_fn(|| seat.client.poll_event()));
        }
        rig.transmit();
        time
    }

    /// Plays a frame in which the game does nothing.
    pub fn rest(&mut self) {
        self.frame(|_| Ok(()));
    }

    /// Rests until every player has all of its scope.
    pub fn sync(&mut self) {
        let mut waiting = self.rig.seats.len();
        for _ in 0..MOST_WAIT_TICKS {
            self.rest();
            let events = self.rig.seats.iter().flat_map(|seat| &seat.events);
            waiting -= events.filter(|event| **event == ClientEvent::Synced).count();
            if waiting == 0 {
                return;
            }
        }
        panic!("{waiting} players never got their scope");
    }

    /// The heap of the server with its inboxes and its outbox, found by dropping them.
    pub fn weigh(self) -> i64 {
        let Rig { server, outbox, seats, .. } = self.rig;
        let mut inboxes: Vec<_> = seats.into_iter().map(|seat| seat.inbox).collect();
        // Draining leaves out the vector itself, which is not the server's.
        -counted(|| drop((server, outbox, inboxes.drain(..)))).1.bytes
    }
}

fn is_lost_session(event: &ServerEvent) -> bool {
    matches!(event, ServerEvent::Disconnected { reason, .. }
        if !matches!(reason, DisconnectReason::ClosedByServer(_)))
}

/// Plays the first frames of a world.
pub fn warmed_up<F: FnMut() -> Duration>(mut frame: F) -> F {
    (0..WARM_UP_TICKS).for_each(|_| _ = frame());
    frame
}
