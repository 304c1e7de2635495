//! Spawning and despawning many objects at once.

use std::collections::BTreeMap;

use syncgrove::{ClientEvent, Config, Error, Schema, Server, SpawnOptions, SyncTree, Threads};

use crate::game::*;

#[derive(SyncTree, Clone, Debug, PartialEq)]
struct Chest {
    #[sync(id = 1, init_only)]
    size: u8,
    #[sync(id = 2, max_len = 1000)]
    label: String,
    #[sync(id = 3, map, max_len = 2)]
    items: BTreeMap<u64, u16>,
}

fn chest(size: u8) -> Chest {
    let items = (0..size).map(|key| (key.into(), 7 * u16::from(key))).collect();
    Chest { size, label: "x".repeat(300 * usize::from(size)), items }
}

fn chest_schema() -> Schema {
    Schema::builder().register::<Car>(1).register::<Chest>(2).build().unwrap()
}

#[test]
fn spawn_each_gives_the_ids_and_the_datagrams_of_single_spawns() {
    let play = |threads, is_bulk| {
        let mut rig = rig(config(|config| config.threads = threads), good_link(), 1, 1);
        let (models, owned) =
            ((0..15_000).collect::<Vec<_>>(), SpawnOptions::default().owner(rig.player(0)));
        let cars = match is_bulk {
            true => rig.server.spawn_each(&models, owned, |&model| car(model)).unwrap(),
            false => models
                .iter()
                .map(|&model| rig.server.spawn_with(car(model), owned).unwrap())
                .collect(),
        };
        rig.step();
        (cars, rig.sent(0), rig.server.tick_stats().creates)
    };
    let single = play(Threads::Inline, false);
    assert!(single.2 > 0);
    assert!(play(Threads::Count(3), true) == single);
}

#[test]
fn spawn_each_spawns_none_if_one_fails() {
    let mut server = Server::new(chest_schema(), Config::default().max_objects(3)).unwrap();
    let spawn = |server: &mut Server, sizes: &[u8]| {
        server.spawn_each(sizes, SpawnOptions::default(), |&size| chest(size))
    };
    assert!(matches!(spawn(&mut server, &[0, 1, 3]), Err(Error::Limit { .. })), "too many items");
    assert!(
        matches!(spawn(&mut server, &[0, 1, 2, 2]), Err(Error::Limit { .. })),
        "too many chests"
    );
    assert_eq!(server.object_count(), 0);
    let chests = spawn(&mut server, &[0, 1, 2]).unwrap();
    (0..).zip(chests).for_each(|(size, id)| assert_eq!(server.read(id), Some(chest(size))));
}

#[test]
fn writers_spawn_and_despawn_after_their_writes() {
    let mut rig = connected(chest_schema(), Config::default(), bad_link(), 1, 1);
    let cars: Vec<_> = (0..3).map(|model| (model, rig.server.spawn(car(model)).unwrap())).collect();
    let replace = |writer: &mut syncgrove::Writer, &(model, object): &(u16, _)| {
        writer.despawn(object)?;
        writer.set(object, Car::HEALTH, 0)?;
        let options = SpawnOptions::default();
        let options = if model == 1 { options.archetype("no/such") } else { options };
        writer.spawn_with(100 + u64::from(model), chest(model as u8), options)
    };
    rig.server.write_each(&cars, replace).unwrap();
    let &[(100, Ok(empty)), (101, Err(Error::NoSuchArchetype(_))), (102, Ok(full))] =
        rig.server.spawned()
    else {
        panic!("{:?}", rig.server.spawned());
    };
    assert_eq!(rig.server.object_count(), 2);
    rig.until(|rig| {
        [(empty, 0), (full, 2)]
            .iter()
            .all(|&(id, size)| rig.client(0).read(id) == Some(chest(size)))
    });
    assert_eq!(rig.server.write_each(&cars, replace), Err(Error::NoSuchObject(cars[0].1)));
    assert_eq!(rig.server.spawned(), []);
}

#[test]
fn a_burst_of_despawns_reaches_a_bad_link_before_synced_and_spares_the_slots_next_objects() {
    let mut rig = rig(Config::default(), bad_link(), 1, 1);
    let models: Vec<_> = (0..3000).collect();
    let cars =
        rig.server.spawn_each(&models, SpawnOptions::default(), |&model| car(model)).unwrap();
    rig.until(|rig| is_in_sync(rig));
    rig.forget_events();
    rig.server.despawn(cars[5]).unwrap();
    assert_eq!(rig.server.despawn_each(&cars), Err(Error::NoSuchObject(cars[5])));
    assert_eq!(rig.server.object_count(), 0);
    rig.server.request_sync(rig.player(0)).unwrap();
    rig.step();
    rig.server.spawn_each(&models[..1500], SpawnOptions::default(), |&model| car(model)).unwrap();
    rig.until(|rig| rig.seats[0].events.contains(&ClientEvent::Synced));
    assert!(cars.iter().all(|&car| !rig.has(0, car)));
    rig.until(|rig| is_in_sync(rig));
}

#[test]
fn a_failed_spawn_each_leaves_a_destroyed_name_destroyed() {
    let mut rig = rig(config(|_| {}), good_link(), 0, 1);
    rig.server.destroy_placed("town", "taxi").unwrap();
    let options = SpawnOptions::default().placed("town", "taxi");
    assert!(rig.server.spawn_each(&[1, 2], options, |&model| car(model)).is_err());
    let seat = rig.join(good_link()).unwrap();
    rig.settle();
    let is_told = |event: &ClientEvent| matches!(event, ClientEvent::Destroyed { .. });
    assert!(rig.seats[seat].events.iter().any(is_told) && rig.server.object_count() == 0);
}
