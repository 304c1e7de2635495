//! However hard a player tries, it costs the server a capped amount of memory and of work.
//!
//! Each fragment and message that an ingest takes is allocated, so allocations count its work.

use allocation_counter::measure;

use super::Piece;
use super::game::*;
use super::players::{Impostor, call};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::link::Channel;
use crate::wire::ControlMessage;

/// What the server's side of some frames took.
#[derive(Debug, Default)]
struct Cost {
    kept_bytes: i64,
    most_allocations_in_a_frame: u64,
}

/// In each frame the player sends one datagram after another until its inbox is full.
fn besiege(player: &mut Impostor, frames: usize, mut next: impl FnMut() -> Vec<Piece>) -> Cost {
    let mut cost = Cost::default();
    for _ in 0..frames {
        while player.try_send(&next()).is_ok() {}
        let frame = measure(|| {
            assert_bystander_is_served(&mut player.rig, player.cart);
            player.rig.events.clear();
            player.rig.seats[1].events.clear();
        });
        cost.kept_bytes += frame.bytes_current;
        cost.most_allocations_in_a_frame = cost.most_allocations_in_a_frame.max(frame.count_total);
    }
    cost
}

#[test]
fn one_byte_in_each_page_of_endless_messages_keeps_under_eight_mebibytes() {
    let (mut player, mut count) = (Impostor::new(), 0);
    let mut scatter = || {
        let piece = |_| {
            count += 1;
            let (channel, page) = (Channel::RELIABLE[count % 5], count / 5);
            // The longest message leaves room in the window for four of these.
            let (id, total) = match page / 1024 % 8 {
                0 => (0, MAX_MESSAGE_BYTES),
                id => (id as u64, 63 << 10),
            };
            Piece { offset: page * 1024 % total, ..Piece::claim(channel, id, total) }
        };
        (0..60).map(piece).collect()
    };
    let first = besiege(&mut player, 30, &mut scatter);
    assert!((6 << 20..8 << 20).contains(&first.kept_bytes), "{first:?}");
    assert!(first.most_allocations_in_a_frame < 12_000, "{first:?}");
    let later = besiege(&mut player, 30, &mut scatter);
    assert!(later.kept_bytes < 64 << 10, "{later:?}");
    assert!(refused(&player.rig, 0) > 60);
}

#[test]
fn a_flood_of_notes_on_any_channel_keeps_under_two_mebibytes() {
    for channel in [Channel::Control, Channel::Calls, Channel::Messages, Channel::Unreliable] {
        let (mut player, mut id) = (Impostor::new(), 0);
        let cart = player.cart;
        let messages = [
            call(cart, Cart::PUSH.id()),
            ControlMessage::Message {},
            ControlMessage::Request { object: cart },
        ];
        let cost = besiege(&mut player, 20, || {
            let piece = |control: &ControlMessage| {
                id += 1;
                Piece::whole(channel, id - 1, control.clone(), &[])
            };
            messages.iter().cycle().take(60).map(piece).collect()
        });
        assert!(cost.kept_bytes < 2 << 20, "{channel:?}: {cost:?}");
        assert!(cost.most_allocations_in_a_frame < 12_000, "{channel:?}: {cost:?}");
        assert!(refused(&player.rig, 0) > 20);
    }
}
