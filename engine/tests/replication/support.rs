//! Links, rigs and ways to steer them, for any schema.

#![allow(dead_code, reason = "two test binaries each use a part")]

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig, Seat};
use syncgrove::{
    Bandwidth, Client, ClientEvent, Config, DisconnectReason, ObjectId, PlayerId, ReceiveError,
    Schema, ServerEvent, Threads,
};

/// Ticks in a second at the default rate.
pub const SECOND: usize = 30;
/// Ticks that are enough for anything small to cross a [`bad_link`].
pub const PATIENCE: usize = 20 * SECOND;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn good_link() -> LinkConfig {
    LinkConfig::default()
}

pub fn bad_link() -> LinkConfig {
    good_link().delay(ms(50)).jitter(ms(60)).loss(0.2).duplication(0.05).reordering(0.1, ms(400))
}

pub fn dead_link() -> LinkConfig {
    good_link().loss(1.0)
}

/// The default settings with some changes.
pub fn config(edit: impl FnOnce(&mut Config)) -> Config {
    let mut config = Config::default();
    config.threads = Threads::Inline;
    edit(&mut config);
    config
}

/// A rig whose players are all connected, with no events left over.
pub fn connected(
    schema: Schema,
    config: Config,
    link: LinkConfig,
    players: usize,
    seed: u64,
) -> Rig {
    let mut rig = Rig::new(schema, config, seed).unwrap();
    (0..players).for_each(|_| _ = rig.join(link.clone()).unwrap());
    rig.until(|rig| rig.seats.iter().all(|seat| seat.events.contains(&ClientEvent::Synced)));
    rig.forget_events();
    rig
}

/// One tick's datagrams for one player.
pub type Packet = Vec<Vec<u8>>;

pub trait Steer {
    fn player(&self, seat: usize) -> PlayerId;
    fn client(&mut self, seat: usize) -> &mut Client;
    fn has(&self, seat: usize, object: ObjectId) -> bool;
    fn forget_events(&mut self);
    /// Steps until `is_done`, and fails the test past [`PATIENCE`].
    fn until(&mut self, is_done: impl FnMut(&mut Rig) -> bool);
    /// Steps for long enough that what was written has crossed a [`bad_link`].
    fn settle(&mut self);
    /// A step in which `handle` sees each client event at the moment that it is taken.
    fn step_with(&mut self, handle: impl FnMut(usize, &mut Client, &ClientEvent));
    fn edit_bandwidth(&mut self, seat: usize, edit: impl FnOnce(&mut Bandwidth));
    /// What the last tick sent to the seat.
    fn sent(&self, seat: usize) -> Packet;
    /// The bytes of that, as a budget counts them.
    fn sent_bytes(&self, seat: usize) -> usize;
    /// Why the server ended the seat's session, if it has.
    fn ending(&self, seat: usize) -> Option<DisconnectReason>;
    /// Ticks, and keeps the first seat's datagrams off its link.
    fn hold(&mut self) -> Packet;
    /// Gives held datagrams to the first seat, and takes its events.
    fn give(&mut self, packet: &Packet) -> Result<(), ReceiveError>;
    /// Lets the clients' ACKs reach the server, on a [`good_link`].
    fn answer(&mut self);
}

impl Steer for Rig {
    fn player(&self, seat: usize) -> PlayerId {
        self.seats[seat].player
    }

    fn client(&mut self, seat: usize) -> &mut Client {
        &mut self.seats[seat].client
    }

    fn has(&self, seat: usize, object: ObjectId) -> bool {
        self.seats[seat].client.contains(object)
    }

    fn forget_events(&mut self) {
        self.events.clear();
        self.seats.iter_mut().for_each(|seat| seat.events.clear());
    }

    #[track_caller]
    fn until(&mut self, is_done: impl FnMut(&mut Rig) -> bool) {
        assert!(self.run_until(PATIENCE, is_done), "it never happened");
    }

    fn settle(&mut self) {
        self.run(5 * SECOND);
    }

    fn step_with(&mut self, mut handle: impl FnMut(usize, &mut Client, &ClientEvent)) {
        self.tick();
        self.deliver();
        for (index, seat) in self.seats.iter_mut().enumerate() {
            while let Some(event) = seat.client.poll_event() {
                handle(index, &mut seat.client, &event);
                seat.events.push(event);
            }
        }
        self.transmit();
        self.ingest();
        self.events.extend(std::iter::from_fn(|| self.server.poll_event()));
    }

    fn edit_bandwidth(&mut self, seat: usize, edit: impl FnOnce(&mut Bandwidth)) {
        let mut bandwidth = self.server.bandwidth(self.player(seat)).unwrap();
        edit(&mut bandwidth);
        self.server.set_bandwidth(self.player(seat), bandwidth).unwrap();
    }

    fn sent(&self, seat: usize) -> Packet {
        self.outbox.datagrams(self.player(seat)).map(<[u8]>::to_vec).collect()
    }

    fn sent_bytes(&self, seat: usize) -> usize {
        let overhead = self.server.config().datagram_overhead;
        self.outbox.datagrams(self.player(seat)).map(|datagram| datagram.len() + overhead).sum()
    }

    fn ending(&self, seat: usize) -> Option<DisconnectReason> {
        self.events.iter().find_map(|event| match event {
            ServerEvent::Disconnected { player, reason } if *player == self.player(seat) => {
                Some(reason.clone())
            }
            _ => None,
        })
    }

    fn hold(&mut self) -> Packet {
        self.server.tick(self.now, &mut self.outbox);
        self.now += ms(1);
        self.sent(0)
    }

    fn give(&mut self, packet: &Packet) -> Result<(), ReceiveError> {
        assert!(!packet.is_empty(), "that tick sent nothing");
        let Seat { client, events, .. } = &mut self.seats[0];
        let taken = packet.iter().try_for_each(|datagram| client.receive(self.now, datagram));
        events.extend(std::iter::from_fn(|| client.poll_event()));
        taken
    }

    fn answer(&mut self) {
        self.transmit();
        for seat in &mut self.seats {
            while let Some((arrived, datagram)) = seat.up.receive(self.now) {
                seat.inbox.receive(arrived, datagram).unwrap();
            }
        }
        self.server.ingest(self.now);
    }
}

/// The object's spawns and despawns on this seat, as `+` and `-`.
pub fn stays(seat: &Seat, id: ObjectId) -> String {
    let signs = seat.events.iter().filter_map(|event| match *event {
        ClientEvent::Spawned { object, .. } if object == id => Some('+'),
        ClientEvent::Despawned { object, .. } if object == id => Some('-'),
        _ => None,
    });
    signs.collect()
}

/// Whether the datagrams have these bytes, at any bit offset.
pub fn carries(packet: &Packet, marker: &[u8]) -> bool {
    packet.iter().any(|datagram| {
        (0..8).any(|shift| {
            let next = datagram.iter().skip(1).chain(&[0]);
            let pairs = datagram.iter().zip(next).map(|(&a, &b)| u16::from_le_bytes([a, b]));
            let shifted: Vec<u8> = pairs.map(|pair| (pair >> shift) as u8).collect();
            shifted.windows(marker.len()).any(|window| window == marker)
        })
    })
}
