//! A client that reads changes in bulk.

use std::collections::BTreeMap;

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Config, Error, Node, ObjectId, ObjectType, Schema, SyncTree};

use crate::game::*;

const CAR: ObjectType = ObjectType(1);

fn changed_nodes(rig: &Rig) -> Vec<u16> {
    let changes = rig.seats[0].events.iter().filter_map(|event| match event {
        ClientEvent::Changed(change) => Some(change.node.0),
        _ => None,
    });
    changes.collect()
}

fn healths(rig: &mut Rig) -> Vec<(ObjectId, u8)> {
    let mut changes = vec![(ObjectId::from_bits(u64::MAX.try_into().unwrap()), 0)];
    rig.client(0).take_changes(CAR, Car::HEALTH, &mut changes).unwrap();
    changes
}

#[test]
fn a_watched_node_gives_each_object_once_with_its_newest_value_and_no_event() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let [hit, untouched, wrecked] = [0; 3].map(|model| rig.server.spawn(car(model)).unwrap());
    rig.client(0).watch(CAR, Car::HEALTH).unwrap();
    rig.run(2);
    assert_eq!(healths(&mut rig), []);
    for health in [90, 80] {
        [hit, wrecked].iter().for_each(|&car| rig.server.set(car, Car::HEALTH, health).unwrap());
        rig.server.set(untouched, Car::IS_BURNING, true).unwrap();
        rig.step();
    }
    // The newcomer takes the wreck's place in the replica, and has not changed.
    rig.server.despawn(wrecked).unwrap();
    rig.run(2);
    rig.server.spawn(car(9)).unwrap();
    rig.run(2);
    assert_eq!(healths(&mut rig), [(hit, 80)]);
    assert_eq!(healths(&mut rig), []);
    assert_eq!(changed_nodes(&rig), [Car::IS_BURNING.id().0]);
}

#[test]
fn a_node_must_exist_to_be_watched_and_be_watched_to_be_taken() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let client = rig.client(0);
    assert_eq!(client.watch(ObjectType(9), Car::HEALTH), Err(Error::NoSuchType(ObjectType(9))));
    assert!(matches!(client.watch(CAR, Sign::COUNT), Err(Error::NoSuchNode(_))));
    let error = client.take_changes(CAR, Car::HEALTH, &mut Vec::new()).unwrap_err();
    assert!(error.to_string().contains("`Client::watch`"), "{error}");
}

#[derive(SyncTree, Default)]
struct Diary {
    #[sync(id = 1, max_len = 2000)]
    text: String,
    #[sync(id = 2, owner_only)]
    secret: u8,
}

#[test]
fn a_large_unit_can_be_watched_and_a_change_of_audience_is_still_an_event() {
    let schema = Schema::builder().register::<Diary>(1).build().unwrap();
    let mut rig = connected(schema, Config::default(), good_link(), 1, 1);
    let (diary, player) = (rig.server.spawn(Diary::default()).unwrap(), rig.player(0));
    let (mut texts, mut secrets) = (Vec::new(), Vec::new());
    rig.client(0).watch(ObjectType(1), Diary::TEXT).unwrap();
    rig.client(0).watch(ObjectType(1), Diary::SECRET).unwrap();
    for (owner, secret) in [(None, 1), (Some(player), 2), (Some(player), 3), (None, 4)] {
        rig.server.set_owner(diary, owner).unwrap();
        rig.server.set(diary, Diary::SECRET, secret).unwrap();
        rig.server.set(diary, Diary::TEXT, "x".repeat(400 * usize::from(secret))).unwrap();
        rig.run(10);
    }
    rig.client(0).take_changes(ObjectType(1), Diary::TEXT, &mut texts).unwrap();
    rig.client(0).take_changes(ObjectType(1), Diary::SECRET, &mut secrets).unwrap();
    assert_eq!((texts, secrets), (vec![(diary, "x".repeat(1600))], vec![]));
    assert_eq!(changed_nodes(&rig), [Diary::SECRET.id().0; 2]);
}

#[test]
fn a_game_that_keeps_its_copy_by_spawns_and_changes_follows_a_restless_world_on_a_bad_link() {
    const MOTION: Node<Motion> = Car::MOTION;
    let (mut rig, mut rng) = (Rig::new(schema(), config(|_| {}), 1).unwrap(), Rng::new(1));
    rig.join(bad_link()).unwrap();
    // Before the handshake.
    rig.client(0).watch(CAR, MOTION).unwrap();
    let mut cars: Vec<_> = (0..300).map(|model| rig.server.spawn(car(model)).unwrap()).collect();
    let (mut copy, mut changes, mut count) = (BTreeMap::new(), Vec::new(), 0);
    for tick in 0..5 * SECOND {
        let replaced = &mut cars[tick * 7 % 300];
        rig.server.despawn(*replaced).unwrap();
        *replaced = rig.server.spawn(car(0)).unwrap();
        cars.iter().step_by(2).for_each(|&object| drive(&mut rig, object, &mut rng));
        rig.step_with(|_, client, event| match *event {
            ClientEvent::Spawned { object, .. } => {
                copy.insert(object, client.get(object, MOTION).unwrap());
            }
            ClientEvent::Despawned { object, .. } => _ = copy.remove(&object),
            _ => {}
        });
        let client = rig.client(0);
        client.take_changes(CAR, MOTION, &mut changes).unwrap();
        changes.iter().for_each(|(object, motion)| *copy.get_mut(object).unwrap() = *motion);
        count += changes.len();
        assert!(copy.iter().all(|(&object, &motion)| client.get(object, MOTION) == Some(motion)));
    }
    assert!(count > 3000 && changed_nodes(&rig).is_empty(), "{count} changes");
}

#[test]
fn a_replica_keeps_under_200_bytes_for_a_resting_object_and_under_1000_for_a_moving_one() {
    let heap_of_client = |movers: usize| {
        let (mut rig, mut rng) = (rig(Config::default(), good_link(), 1, 1), Rng::new(1));
        rig.client(0).watch(CAR, Car::MOTION).unwrap();
        let cars: Vec<_> =
            (0..6000).map(|index| park(&mut rig, (index % 100) as f32, 0.0)).collect();
        rig.settle();
        for _ in 0..4 * SECOND {
            cars[..movers].iter().for_each(|&car| drive(&mut rig, car, &mut rng));
            rig.step();
        }
        let client = rig.seats.remove(0).client;
        assert_eq!(client.objects().count(), cars.len());
        -allocation_counter::measure(|| drop(client)).bytes_current
    };
    let [resting, moving] = [0, 500].map(heap_of_client);
    assert!(resting < 6000 * 200, "{resting} bytes");
    assert!(moving - resting < 500 * 1000, "{} bytes more", moving - resting);
}
