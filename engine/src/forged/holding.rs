//! The calls that a client holds until their state arrives.

use super::Piece;
use super::game::Kite;
use super::servers::{Dupe, object};
use crate::ids::Origin;
use crate::limits::MAX_WAITING_CALLS;
use crate::link::Channel;
use crate::wire::ControlMessage;
use crate::{ClientEvent, Tick};

/// A call that follows the state of `tick`.
fn flap((channel, id): (Channel, u64), slot: usize, tick: Tick) -> Piece {
    let (object, follows) = (object(slot), [0][..].into());
    let control = ControlMessage::Call {
        object,
        type_index: 1,
        call: Kite::FLAP.id(),
        tick,
        follows,
        is_for_owner: false,
    };
    Piece::whole(channel, id, control, &[])
}

fn ticks_of_calls(dupe: &mut Dupe) -> Vec<Tick> {
    let events = std::iter::from_fn(|| dupe.client.poll_event());
    events
        .filter_map(
            |event| if let ClientEvent::Call(call) = event { Some(call.tick) } else { None },
        )
        .collect()
}

#[test]
fn a_reliable_call_that_could_run_stays_behind_one_that_cannot() {
    let mut dupe = Dupe::new();
    dupe.create_kite(object(0), Origin::default()).unwrap();
    let (now, next) = (dupe.tick, Tick(dupe.tick.0 + 1));
    let calls = [flap((Channel::Calls, 0), 0, next), flap((Channel::Calls, 1), 0, now)];
    dupe.send(&calls, |_| {}).unwrap();
    assert_eq!(ticks_of_calls(&mut dupe), []);
    dupe.create_kite(object(0), Origin::default()).unwrap();
    assert_eq!(ticks_of_calls(&mut dupe), [next, now]);
}

fn send_unreliable_calls(dupe: &mut Dupe, slot: usize, count: usize) {
    let calls: Vec<_> = (0..count).map(|_| flap((Channel::Unreliable, 0), slot, Tick(1))).collect();
    dupe.send(&calls, |_| {}).unwrap();
}

#[test]
fn unreliable_calls_past_those_that_wait_for_one_object_are_dropped() {
    let mut dupe = Dupe::new();
    send_unreliable_calls(&mut dupe, 0, MAX_WAITING_CALLS + 5);
    dupe.create_kite(object(0), Origin::default()).unwrap();
    assert_eq!(ticks_of_calls(&mut dupe).len(), MAX_WAITING_CALLS);
}

#[test]
fn unreliable_calls_past_those_that_wait_in_all_are_dropped() {
    let (mut dupe, objects) = (Dupe::new(), (1 << 18) / MAX_WAITING_CALLS);
    (0..=objects).for_each(|slot| send_unreliable_calls(&mut dupe, slot, MAX_WAITING_CALLS));
    for (slot, count) in [(objects, 0), (objects - 1, MAX_WAITING_CALLS)] {
        dupe.create_kite(object(slot), Origin::default()).unwrap();
        assert_eq!(ticks_of_calls(&mut dupe).len(), count);
    }
}
