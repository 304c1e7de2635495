//! What a broken player sends is refused and counted, and another player is served as before.

use super::game::*;
use super::{Piece, put_pieces};
use crate::bits::BitWriter;
use crate::ids::{PathId, fingerprint};
use crate::limits::{MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES};
use crate::link::Channel;
use crate::link::inbox::{AckFrame, PeerMillis, Sequence, write_upstream_header};
use crate::sim::Rig;
use crate::wire::ControlMessage;
use crate::{ObjectId, ReceiveError, ServerEvent, Tick, Visibility};

/// Speaks for the first seat, whose client is stalled.
pub(super) struct Impostor {
    pub rig: Rig,
    pub cart: ObjectId,
    session: u64,
    sequence: u64,
}

impl Impostor {
    pub fn new() -> Self {
        let (mut rig, cart) = scene(config());
        rig.seats[0].is_stalled = true;
        let session = fingerprint([rig.server.config().seed, rig.seats[0].player.to_bits().get()]);
        Self { rig, cart, session, sequence: 1000 }
    }

    fn deliver(&self, write: impl FnOnce(&mut BitWriter)) -> Result<(), ReceiveError> {
        self.rig.seats[0].inbox.receive(self.rig.now, &BitWriter::build(write))
    }

    pub fn send(&mut self, pieces: &[Piece]) {
        self.try_send(pieces).unwrap();
    }

    pub fn try_send(&mut self, pieces: &[Piece]) -> Result<(), ReceiveError> {
        self.send_with(pieces, &[])
    }

    pub fn send_with(&mut self, pieces: &[Piece], inputs: &[u8]) -> Result<(), ReceiveError> {
        self.sequence += 1;
        let write = |out: &mut BitWriter| {
            write_upstream_header(out, self.session, None, true);
            out.put_var(self.sequence);
            put_pieces(out, pieces);
            if !inputs.is_empty() {
                out.put_bit(true);
                out.put_bytes(inputs);
            }
        };
        self.deliver(write)
    }

    fn say(&mut self, control: ControlMessage, body: &[u8]) {
        self.send(&[Piece::whole(Channel::Unreliable, 0, control, body)]);
    }

    #[track_caller]
    pub fn assert_refused(&mut self, count: u64) {
        assert_bystander_is_served(&mut self.rig, self.cart);
        assert_eq!((refused(&self.rig, 0), &self.rig.events[..]), (count, &[][..]));
    }
}

pub(super) fn call(object: ObjectId, call: u16) -> ControlMessage {
    ControlMessage::Call {
        object,
        type_index: 0,
        call,
        tick: Tick(u64::MAX),
        follows: Default::default(),
        is_for_owner: false,
    }
}

#[test]
fn acks_of_unsent_packets_and_packets_of_other_sessions_are_refused() {
    let mut player = Impostor::new();
    let unsent = player.rig.server.player_stats(player.rig.seats[0].player).unwrap().packets_sent;
    let ack = |session, newest| {
        let ack = AckFrame {
            newest: Sequence(newest),
            arrived: PeerMillis(newest.wrapping_mul(40_503) as u16),
            held_micros: u32::MAX,
            pages: [u32::MAX; _],
            page_count: 32,
        };
        player.deliver(|out| write_upstream_header(out, session, Some(&ack), false))
    };
    assert_eq!(ack(player.session, unsent - 1), Ok(()));
    for newest in [unsent, unsent + (1 << 32), u64::MAX] {
        assert_eq!(ack(player.session, newest), Err(ReceiveError::Malformed));
    }
    assert_eq!(ack(!player.session, 0), Err(ReceiveError::WrongSession));
    player.assert_refused(4);
}

#[test]
fn a_call_needs_the_right_and_an_object_in_scope() {
    let mut player = Impostor::new();
    let (cart, seat) = (player.cart, player.rig.seats[0].player);
    let hidden = player.rig.server.spawn(Cart::default()).unwrap();
    player.rig.server.set_visibility(seat, hidden, Visibility::Hidden).unwrap();
    player.rig.step();
    let nowhere = ObjectId::new(u32::MAX.into(), u32::MAX);
    let (push, steer, spark) = (Cart::PUSH.id(), Cart::STEER.id(), Cart::SPARK.id());
    for (object, id) in [(cart, steer), (cart, spark), (cart, 999), (hidden, push), (nowhere, push)]
    {
        player.say(call(object, id), &[]);
    }
    player.say(ControlMessage::Request { object: hidden }, &[]);
    player.assert_refused(6);

    player.say(call(cart, push), &[]);
    player.rig.step();
    assert!(matches!(player.rig.events[..], [ServerEvent::Call { .. }]));
}

#[test]
fn a_write_needs_authority_its_epoch_and_values_in_range() {
    let mut player = Impostor::new();
    let object = player.cart;
    let write = |player: &mut Impostor, epoch, mark: u64| {
        // Of the unit's five nodes, the second.
        let body = BitWriter::build(|out| out.put(0b10 | mark << 5, 5 + 10));
        player.say(ControlMessage::Write { object, epoch, serial: 1, is_last: false }, &body);
    };
    write(&mut player, 1, 7);
    player.assert_refused(1);

    player.rig.server.grant_authority(object, player.rig.seats[0].player).unwrap();
    player.rig.step();
    player.rig.events.clear();
    write(&mut player, 2, 7);
    write(&mut player, 1, 1001);
    player.assert_refused(2);
    assert_eq!(player.rig.server.get(object, Body::MARK), Some(0));

    write(&mut player, 1, 1000);
    player.rig.step();
    assert_eq!(player.rig.server.get(object, Body::MARK), Some(1000));
}

#[test]
fn the_notes_of_a_server_and_huge_counts_are_refused() {
    let mut player = Impostor::new();
    let (object, follows) = (player.cart, [0; 100][..].into());
    player.say(ControlMessage::Synced {}, &[]);
    player.say(ControlMessage::Path { path: PathId(0), parent: None }, b"a");
    player.say(ControlMessage::Mismatch { object, node: Cart::HEALTH.id(), tick: Tick(1) }, &[]);
    player.say(
        ControlMessage::Call {
            object,
            type_index: 0,
            call: 1,
            tick: Tick(1),
            follows,
            is_for_owner: false,
        },
        &[],
    );
    for total in [2 * MAX_MESSAGE_BYTES, u32::MAX as usize, usize::MAX] {
        player.send(&[Piece::claim(Channel::Messages, 0, total)]);
    }
    player.send(&[Piece::claim(Channel::Unreliable, 0, 2 * MAX_UNRELIABLE_BYTES)]);
    player.send(&[Piece::claim(Channel::Messages, u64::MAX, 2)]);
    player.sequence = u64::MAX - 1;
    player.send(&[]);
    player.assert_refused(10);
}

#[test]
fn reliable_fragments_that_never_complete_fill_one_window() {
    let mut player = Impostor::new();
    (0..100).for_each(|id| player.send(&[Piece::claim(Channel::Messages, id, MAX_MESSAGE_BYTES)]));
    player.assert_refused(99);
}

#[test]
fn unreliable_fragments_that_never_complete_hold_up_no_later_message() {
    let mut player = Impostor::new();
    (1..500)
        .for_each(|id| player.send(&[Piece::claim(Channel::Unreliable, id, MAX_UNRELIABLE_BYTES)]));
    player.say(ControlMessage::Message {}, b"still here");
    assert_bystander_is_served(&mut player.rig, player.cart);
    assert!(matches!(player.rig.events[..], [ServerEvent::Message { .. }]));
}

#[test]
fn a_flood_of_tiny_messages_is_cut_off_in_each_ingest() {
    let mut player = Impostor::new();
    let flood: Vec<_> = (0..3000)
        .map(|_| Piece::whole(Channel::Unreliable, 0, ControlMessage::Message {}, &[]))
        .collect();
    player.send(&flood);
    assert_bystander_is_served(&mut player.rig, player.cart);
    assert_eq!((player.rig.events.len(), refused(&player.rig, 0)), (2048, 3000 - 2048));
}
