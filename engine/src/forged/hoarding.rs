//! A peer cannot make the other end keep things without bound.

use std::time::Duration;

use super::game::*;
use super::players::Impostor;
use super::servers::Dupe;
use super::{Piece, put_pieces};
use crate::bits::{BitReader, BitWriter};
use crate::inbox::{AckWindow, Sequence, write_upstream_header};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::{Channel, Link};
use crate::wire::{Note, Verdict};
use crate::{DisconnectReason, ObjectId, PlayerOptions, ServerEvent};

#[test]
fn unreliable_messages_that_wait_are_capped_in_bytes() {
    let mut link = Link::new(&AckWindow::new(1, Sequence(0)), 0, MAX_MESSAGE_BYTES);
    let piece = Piece::whole(Channel::Unreliable, 0, Note::Message {}, &[0; (16 << 10) - 1]);
    let section = BitWriter::build(|out| put_pieces(out, &[piece]));
    for _ in 0..2 {
        (0..1000).for_each(|_| link.incoming.accept(&BitReader::new(&section)).unwrap());
        assert_eq!(std::iter::from_fn(|| link.incoming.pop(Channel::Unreliable)).count(), 65);
    }
}

#[test]
fn transfers_from_a_player_are_refused() {
    let mut player = Impostor::new();
    let channels = [Channel::ShortTransfers, Channel::LongTransfers];
    player.send(&channels.map(|channel| Piece::whole(channel, 0, Note::Message {}, b"a")));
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
        let (object, verdict) = (ObjectId::new(slot, 1), Verdict::Granted);
        let grant = Note::Grant { object, type_index: 1, epoch: 1, verdict };
        let _ = dupe.send(&[Piece::whole(Channel::Calls, slot.into(), grant, &[0])], |_| {});
    }
    assert!(dupe.has_left());
}
