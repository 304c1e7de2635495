//! Which objects a replica holds, whatever order packets come in.

use syncgrove::sim::Rig;
use syncgrove::{ClientEvent, Config, GroupKind, Relevance, SpawnOptions, Visibility};

use crate::game::*;

/// Every order of three things.
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// One player who sees several cells. A car keeps the block of the first one in use.
fn watching() -> Rig {
    let mut rig = rig(by_distance(), good_link(), 1, 1);
    look_from(&mut rig, 0, [0.0, 0.0], 400.0);
    park(&mut rig, 10.0, 10.0);
    rig.run(5);
    rig.forget_events();
    rig
}

#[test]
fn an_object_despawned_with_its_create_or_update_in_flight_never_comes_back() {
    for (order, is_acknowledged) in ORDERS.into_iter().flat_map(|o| [(o, false), (o, true)]) {
        let mut rig = watching();
        let object = park(&mut rig, 20.0, 20.0);
        rig.run(if is_acknowledged { 3 } else { 0 });
        let [first, second] = [1, 2].map(|health| {
            rig.server.set(object, Car::HEALTH, health).unwrap();
            rig.hold()
        });
        rig.server.despawn(object).unwrap();
        let (packets, mut is_removed) = ([first, second, rig.hold()], false);
        for index in order {
            rig.give(&packets[index]).unwrap();
            is_removed |= index == 2;
            assert_eq!(rig.has(0, object), !is_removed, "{order:?}");
        }
        rig.settle();
        assert!(["", "+-"].contains(&&*stays(&rig.seats[0], object)), "{order:?}");
    }
}

#[test]
fn an_object_of_another_type_inherits_nothing_with_a_slot() {
    for order in ORDERS {
        let mut rig = rig(Config::default(), good_link(), 1, 1);
        let old = rig.server.spawn(car(9)).unwrap();
        rig.server.set_owner(old, Some(rig.player(0))).unwrap();
        rig.server.sleep(old).unwrap();
        rig.run(3);
        rig.server.set(old, Car::IS_BURNING, true).unwrap();
        let update = rig.hold();
        rig.server.despawn(old).unwrap();
        let new = rig.server.spawn(Sign { text: "new".into(), count: 1 }).unwrap();
        assert_eq!(new.to_bits().get() as u32, old.to_bits().get() as u32, "the slot is reused");
        let create = rig.hold();
        rig.server.set(new, Sign::COUNT, 2).unwrap();
        let packets = [update, create, rig.hold()];
        order.into_iter().for_each(|index| rig.give(&packets[index]).unwrap());
        assert!(is_in_sync(&rig), "{order:?}");
        assert!(!rig.has(0, old) && !rig.client(0).is_owner(new));
    }
}

#[test]
fn an_object_that_leaves_and_returns_within_a_round_trip_is_there_once() {
    for order in ORDERS {
        let mut rig = watching();
        let object = park(&mut rig, 20.0, 20.0);
        rig.run(3);
        let steps = [(1, 21.0), (2, 900.0), (3, 22.0)];
        let packets = steps.map(|(health, x)| {
            rig.server.set(object, Car::HEALTH, health).unwrap();
            rig.server.set(object, Car::MOTION, at(x, 20.0)).unwrap();
            rig.hold()
        });
        order.into_iter().for_each(|index| rig.give(&packets[index]).unwrap());
        assert!(is_in_sync(&rig), "{order:?}");
        rig.settle();
        assert!(is_in_sync(&rig), "{order:?}");
        assert!(["+", "+-+"].contains(&&*stays(&rig.seats[0], object)), "{order:?}");
    }
}

#[test]
fn an_object_that_flickers_on_a_bad_link_ends_as_the_server_has_it() {
    for seed in 0..20 {
        let mut rig = rig(Config::default(), bad_link(), 1, seed);
        let (object, mut rng) = (park(&mut rig, 0.0, 0.0), syncgrove::sim::Rng::new(seed));
        for _ in 0..40 {
            let visibility = if rng.chance(0.5) { Visibility::Hidden } else { Visibility::ByRules };
            rig.server.set_visibility(rig.player(0), object, visibility).unwrap();
            drive(&mut rig, object, &mut rng);
            rig.step();
        }
        rig.settle();
        let is_in_scope = rig.server.is_in_scope(rig.player(0), object);
        let expected = rig.server.read::<Car>(object).filter(|_| is_in_scope);
        assert_eq!(rig.client(0).read(object), expected, "seed {seed}");
        let stays = stays(&rig.seats[0], object);
        assert!(!stays.contains("++") && !stays.contains("--"), "seed {seed}: {stays}");
    }
}

#[test]
fn a_player_is_sent_nothing_of_an_object_that_it_never_had() {
    let traffic = |has_strangers: bool| {
        let mut rig = watching();
        // One is out of range in a cell that the player watches, and one is far away.
        let places = [[380.0, 380.0], [2000.0, 0.0]].into_iter().filter(|_| has_strangers);
        let strangers: Vec<_> = places.map(|[x, y]| park(&mut rig, x, y)).collect();
        let mut sent = Vec::new();
        for tick in 0..40 {
            let despawned = strangers.iter().filter(|_| tick == 10);
            despawned.for_each(|&object| rig.server.despawn(object).unwrap());
            rig.step();
            sent.push(rig.sent(0));
        }
        sent
    };
    assert_eq!(traffic(true), traffic(false));
}

#[test]
fn an_object_seen_through_two_groups_stays_when_it_leaves_one() {
    let mut rig = rig(Config::default(), bad_link(), 1, 1);
    let listed = SpawnOptions::default().relevance(Relevance::Listed);
    let object = rig.server.spawn_with(car(1), listed).unwrap();
    let groups = [(); 2].map(|()| rig.server.create_group(GroupKind::Anywhere).unwrap());
    for group in groups {
        rig.server.join_group(group, rig.player(0)).unwrap();
        rig.server.add_to_group(group, object).unwrap();
    }
    rig.settle();
    rig.forget_events();
    rig.server.remove_from_group(groups[0], object).unwrap();
    rig.settle();
    assert!(rig.has(0, object) && rig.seats[0].events.is_empty());
    rig.server.leave_group(groups[1], rig.player(0)).unwrap();
    rig.settle();
    let events = &rig.seats[0].events[..];
    assert!(matches!(events, [ClientEvent::Despawned { object: gone, .. }] if *gone == object));
}

/// Were the binding cleared, the late create would take the lane, and with it the other's update.
#[test]
fn a_remove_keeps_the_binding_of_its_lane() {
    let mut rig = watching();
    let first = park(&mut rig, 20.0, 20.0);
    let create_first = rig.hold();
    rig.server.set(first, Car::MOTION, at(200.0, 20.0)).unwrap();
    let _first_leaves_the_lane = rig.hold();
    let second = park(&mut rig, 20.0, 20.0);
    let create_second = rig.hold();
    rig.give(&create_second).unwrap();
    rig.answer();
    rig.server.set(second, Car::HEALTH, 55).unwrap();
    let update_second = rig.hold();
    rig.server.despawn(second).unwrap();
    let remove_second = rig.hold();

    for packet in [remove_second, create_first, update_second] {
        rig.give(&packet).unwrap();
    }
    assert_eq!(rig.client(0).get(first, Car::HEALTH), Some(100));
    rig.settle();
    assert!(is_in_sync(&rig));
}

/// The object has come back in another lane, so its old lane's binding does not stop the update.
#[test]
fn an_update_older_than_its_objects_newest_create_is_skipped() {
    let mut rig = watching();
    let object = park(&mut rig, 20.0, 20.0);
    rig.run(3);
    rig.server.set(object, Car::HEALTH, 55).unwrap();
    let update = rig.hold();
    let [remove, create] = [900.0, 200.0].map(|x| {
        rig.server.set(object, Car::HEALTH, 9).unwrap();
        rig.server.set(object, Car::MOTION, at(x, 20.0)).unwrap();
        rig.hold()
    });
    rig.give(&remove).and_then(|()| rig.give(&create)).unwrap();
    rig.forget_events();
    assert_eq!(rig.give(&update), Ok(()));
    assert!(is_in_sync(&rig) && rig.seats[0].events.is_empty());
}

#[test]
fn a_late_update_does_not_touch_the_object_that_took_its_memory() {
    let mut rig = watching();
    let gone = park(&mut rig, 20.0, 20.0);
    rig.run(3);
    let other = park(&mut rig, 200.0, 20.0);
    let create_other = rig.hold();
    let _quiet = rig.hold();
    rig.server.set(gone, Car::HEALTH, 55).unwrap();
    let update = rig.hold();
    rig.server.despawn(gone).unwrap();
    for packet in [rig.hold(), create_other, update] {
        rig.give(&packet).unwrap();
    }
    assert_eq!(rig.client(0).get(other, Car::HEALTH), Some(100));
}

#[test]
fn an_object_is_readable_until_its_despawn_is_taken() {
    let mut rig = watching();
    let object = park(&mut rig, 20.0, 20.0);
    rig.run(3);
    rig.server.despawn(object).unwrap();
    rig.server.spawn(Sign { text: "next".into(), count: 0 }).unwrap();
    rig.tick();
    rig.deliver();
    assert_eq!(rig.client(0).get(object, Car::HEALTH), Some(100));
    let event = rig.client(0).poll_event();
    assert!(matches!(event, Some(ClientEvent::Despawned { object: gone, .. }) if gone == object));
    assert_eq!(rig.client(0).get(object, Car::HEALTH), None);
}
