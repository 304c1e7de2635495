//! A peer cannot make the other end keep things without bound.

use std::time::Duration;

use super::game::*;
use super::players::Impostor;
use super::servers::{Dupe, object};
use super::{Piece, put_pieces};
use crate::bits::{BitReader, BitWriter};
use crate::ids::{Origin, PathId};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::inbox::{AckWindow, Sequence, write_upstream_header};
use crate::link::{Channel, LinkEnd};
use crate::wire::{ControlMessage, Verdict, put_nodes};
use crate::{
    DisconnectReason, FieldDef, FieldKind, NodeDef, ObjectId, PlayerOptions, ReceiveError, Schema,
    ServerEvent, TypeDef, UnitDef,
};

#[test]
fn unreliable_messages_that_wait_are_capped_in_bytes() {
    let mut link = LinkEnd::new(&AckWindow::new(1, Sequence(0)), 0, MAX_MESSAGE_BYTES);
    let piece =
        Piece::whole(Channel::Unreliable, 0, ControlMessage::Message {}, &[0; (16 << 10) - 1]);
    let section = BitWriter::build(|out| put_pieces(out, &[piece]));
    for _ in 0..2 {
        (0..1000).for_each(|_| link.incoming.accept(&BitReader::new(&section)).unwrap());
        assert_eq!(std::iter::from_fn(|| link.incoming.pop(Channel::Unreliable)).count(), 65);
    }
}

#[test]
fn unreliable_messages_that_wait_are_capped_in_number() {
    let mut link = LinkEnd::new(&AckWindow::new(1, Sequence(0)), 0, MAX_MESSAGE_BYTES);
    let piece = Piece::whole(Channel::Unreliable, 0, ControlMessage::Message {}, &[]);
    let section = BitWriter::build(|out| put_pieces(out, &[piece]));
    (0..5000).for_each(|_| link.incoming.accept(&BitReader::new(&section)).unwrap());
    assert_eq!(std::iter::from_fn(|| link.incoming.pop(Channel::Unreliable)).count(), 4096);
}

#[test]
fn the_oldest_incomplete_unreliable_message_gives_way_to_the_ninth() {
    for (begun, completed) in [(8, 1), (9, 0)] {
        let mut player = Impostor::new();
        (0..begun).for_each(|id| player.send(&[Piece::claim(Channel::Unreliable, id, 2)]));
        player.send(&[Piece { offset: 1, ..Piece::claim(Channel::Unreliable, 0, 2) }]);
        player.rig.step();
        assert_eq!(player.rig.events.len(), completed);
    }
}

#[test]
fn transfers_from_a_player_are_refused() {
    let mut player = Impostor::new();
    let channels = [Channel::ShortTransfers, Channel::LongTransfers];
    player
        .send(&channels.map(|channel| Piece::whole(channel, 0, ControlMessage::Message {}, b"a")));
    player.assert_refused(2);
}

#[test]
fn a_peer_that_talks_and_never_ends_its_handshake_loses_its_seat() {
    let mut config = config();
    (config.timeout, config.max_lag) = (Duration::from_secs(1), Duration::from_secs(2));
    let (mut rig, _) = scene(config);
    let (player, inbox) = rig.server.connect(PlayerOptions::default()).unwrap();
    let session = crate::ids::fingerprint([rig.server.config().seed, player.to_bits().get()]);
    let chatter = BitWriter::build(|out| write_upstream_header(out, session, None, false));
    wait(&mut rig, |rig| inbox.receive(rig.now, &chatter).is_err());
    assert_eq!(
        rig.events,
        [ServerEvent::Disconnected { player, reason: DisconnectReason::TooFarBehind }]
    );
}

#[test]
fn endless_grants_of_objects_that_do_not_exist_end_the_session() {
    let mut dupe = Dupe::new();
    for slot in 0..10_000 {
        let (object, verdict) = (ObjectId::new(u32::into(slot), 1), Verdict::Granted);
        let grant = ControlMessage::Grant { object, type_index: 1, epoch: 1, verdict };
        let _ = dupe.send(&[Piece::whole(Channel::Calls, slot.into(), grant, &[0])], |_| {});
    }
    assert!(dupe.has_left());
}

#[test]
fn a_create_in_one_view_too_many_is_refused() {
    let mut dupe = Dupe::new();
    let mut create = |view| dupe.create_kite_in(view, object(0), Origin::default());
    // A dupe takes 100 objects.
    let most = (1 << 16) + 100 / 16;
    (0..most).for_each(|view| create(view).unwrap());
    assert_eq!((create(most), create(0)), (Err(ReceiveError::Full), Ok(())));
}

#[test]
fn templates_past_64_mebibytes_end_the_session() {
    let field = |name| FieldDef::new(name, FieldKind::Bytes { max_len: 240 });
    let unit = |id| NodeDef::data(id, "n", [field("a"), field("b")]).unit(UnitDef::default());
    let wide = Schema::builder().define(TypeDef::new(9, "T", (0..14).map(unit))).build().unwrap();
    let (units, mut dupe) = (&wide.layout().tables, Dupe::welcomed(&wide.layout().description));
    let body = BitWriter::build(|out| {
        units.iter().for_each(|unit| put_nodes(out, unit, 0, &unit.defaults));
    });
    let most = (64 << 20) / units.iter().map(|unit| 4 * unit.defaults.len() as u64).sum::<u64>();
    for number in 0..=most {
        assert!(!dupe.has_left(), "after {number} of {most}");
        let path = PathId(number as u32);
        let messages = [
            Piece::whole(
                Channel::Control,
                2 * number + 1,
                ControlMessage::Path { path, parent: None },
                b"a",
            ),
            Piece::whole(
                Channel::Control,
                2 * number + 2,
                ControlMessage::Template { path, type_index: 0 },
                &body,
            ),
        ];
        dupe.send(&messages, |_| {}).unwrap();
    }
    assert!(dupe.has_left());
}
