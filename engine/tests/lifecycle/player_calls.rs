//! Players' calls: who may make them, and how many.

use syncgrove::sim::Rig;
use syncgrove::{Call, Error, PlayerId, ServerEvent, Visibility};

use crate::game::*;

fn received(rig: &Rig, call: Call<u32>) -> Vec<(PlayerId, u32)> {
    let calls = rig.events.iter().filter_map(|event| match event {
        ServerEvent::Call { player, call: own } => Some((*player, rig.server.args(own, call)?)),
        _ => None,
    });
    calls.collect()
}

#[test]
fn only_the_owner_calls_unless_the_schema_opens_the_call() {
    let mut rig = rig(bad_link(), 2, 1);
    let [owner, other] = [0, 1].map(|seat| rig.player(seat));
    let object = tank(&mut rig, options().owner(owner));
    assert_eq!(rig.client(0).call(object, Tank::FIRE, 0), Err(Error::NoSuchObject(object)));
    rig.settle();
    assert_eq!(rig.client(1).call(object, Tank::FIRE, 0), Err(Error::NotOwner(object)));
    assert_eq!(rig.client(0).call(object, Tank::EXPLODE, 0), Err(Error::NoSuchCall(1)));
    let seen = rig.client(0).server_tick();
    rig.client(0).call(object, Tank::FIRE, 1).unwrap();
    rig.settle();
    assert!(matches!(&rig.events[..], [ServerEvent::Call { call, .. }] if Some(call.tick) == seen));
    rig.client(1).call(object, Tank::KNOCK, 2).unwrap();
    rig.settle();
    assert_eq!(received(&rig, Tank::FIRE), [(owner, 1)]);
    assert_eq!(received(&rig, Tank::KNOCK), [(other, 2)]);
}

#[test]
fn the_server_checks_the_right_when_the_call_arrives() {
    let mut rig = rig(bad_link(), 1, 1);
    let player = rig.player(0);
    let [sold, hidden, gone] = [(); 3].map(|()| tank(&mut rig, options().owner(player)));
    rig.settle();
    for (object, call) in [(sold, Tank::FIRE), (hidden, Tank::KNOCK), (gone, Tank::FIRE)] {
        rig.client(0).call(object, call, 1).unwrap();
    }
    rig.server.set_owner(sold, None).unwrap();
    rig.server.set_visibility(player, hidden, Visibility::Hidden).unwrap();
    rig.server.despawn(gone).unwrap();
    rig.settle();
    assert_eq!(rig.events, []);
    assert!(rig.server.player_stats(player).unwrap().refused >= 3);
}

#[test]
fn past_the_rate_reliable_calls_wait_and_unreliable_ones_are_dropped() {
    let mut rig = rig_with(config(|config| config.calls_per_second = 20), good_link(), 2, 1);
    let objects = [0, 1].map(|seat| {
        let owned = options().owner(rig.player(seat));
        tank(&mut rig, owned)
    });
    rig.run(SECOND);
    for number in 0..100 {
        rig.client(0).call(objects[0], Tank::FIRE, number).unwrap();
        rig.client(1).call(objects[1], Tank::STEER, number).unwrap();
    }
    rig.run(SECOND);
    assert!((38..=41).contains(&received(&rig, Tank::FIRE).len()), "a burst and a second's worth");
    rig.run(4 * SECOND);
    assert!(received(&rig, Tank::FIRE).into_iter().map(|(_, number)| number).eq(0..100));
    assert_eq!(received(&rig, Tank::STEER).len(), 20);
}

#[test]
fn a_flood_of_unreliable_calls_does_not_starve_the_same_players_reliable_ones() {
    let mut rig = rig_with(config(|config| config.calls_per_second = 20), good_link(), 1, 1);
    let owned = options().owner(rig.player(0));
    let object = tank(&mut rig, owned);
    rig.run(5);
    for tick in 0..4 * SECOND as u32 {
        (0..2).for_each(|_| rig.client(0).call(object, Tank::STEER, tick).unwrap());
        if tick == 60 {
            rig.client(0).call(object, Tank::FIRE, 1).unwrap();
        }
        rig.step();
    }
    assert_eq!(received(&rig, Tank::FIRE).len(), 1);
}
