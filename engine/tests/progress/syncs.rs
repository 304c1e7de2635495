//! `Synced` comes soon after the player holds its scope, and never before.

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{ClientEvent, Error, ObjectId, SpawnOptions, WorldId};

use crate::game::*;

/// Plays until the client's `Synced`. Fails unless `is_held` holds at that event, and first held
/// at most `patience` ticks before.
#[track_caller]
fn expect_sync(
    rig: &mut Rig,
    patience: usize,
    mut play: impl FnMut(&mut Rig),
    is_held: impl Fn(&Rig) -> bool,
) {
    rig.forget_events();
    ticks_until(rig, &mut play, |rig| {
        assert!(is_held(rig) || syncs(rig) == [0, 0], "it came early");
        is_held(rig)
    });
    let waited = ticks_until(rig, play, |rig| syncs(rig) == [1, 1]);
    assert!(waited <= patience, "it took {waited} ticks");
}

/// Whether the client has, or has had, each of the objects that still exist.
fn has_all(rig: &Rig, objects: &[ObjectId]) -> bool {
    objects.iter().all(|&object| rig.has(0, object) || !rig.server.contains(object))
}

fn join_traffic(count: usize, speed: f32, cell_size: f64, link: LinkConfig, patience: usize) {
    let mut rig = Rig::new(schema(), by_distance(cell_size), 1).unwrap();
    let mut traffic = Traffic::new(&mut rig, count, speed, SpawnOptions::default());
    let first = traffic.movers.clone();
    rig.join(link).unwrap();
    let mut tick = 0;
    let play = |rig: &mut Rig| {
        tick += 1;
        let replaced = &mut traffic.movers[tick * 7 % count];
        rig.server.despawn(*replaced).unwrap();
        *replaced = rig.server.spawn(Mover::default()).unwrap();
        traffic.drive(rig);
        look_from(rig, [tick as f32, 0.0], 3000.0);
    };
    expect_sync(&mut rig, patience, play, |rig| has_all(rig, &first));
}

#[test]
fn a_join_into_traffic_is_synced_within_a_second_of_holding_it() {
    join_traffic(500, 30.0, 128.0, link(200), SECOND);
    join_traffic(5000, 30.0, 128.0, link(200), SECOND);
}

#[test]
fn a_join_is_synced_although_each_object_crosses_several_cells_in_a_round_trip() {
    join_traffic(200, 150.0, 8.0, link(300), SECOND);
    join_traffic(200, 150.0, 8.0, bad_link(), 3 * SECOND);
}

#[test]
fn a_join_is_synced_while_the_viewer_flies_over_objects_that_enter_and_leave() {
    let mut rig = Rig::new(schema(), by_distance(64.0), 1).unwrap();
    let mut traffic = Traffic::new(&mut rig, 3000, 30.0, SpawnOptions::default());
    let movers = traffic.movers.clone();
    rig.join(link(200)).unwrap();
    let mut angle = 0.0_f32;
    let mut play = |rig: &mut Rig| {
        angle += 0.01;
        look_from(rig, [300.0 * angle.cos(), 300.0 * angle.sin()], 200.0);
        traffic.drive(rig);
    };
    ticks_until(&mut rig, &mut play, |rig| !rig.events.is_empty());
    play(&mut rig);
    let is_in_scope = |rig: &Rig, mover| rig.server.is_in_scope(rig.player(0), mover);
    let first: Vec<_> = movers.into_iter().filter(|&mover| is_in_scope(&rig, mover)).collect();
    assert!(first.len() > 200);
    expect_sync(&mut rig, SECOND, play, |rig| {
        let was_spawned = |&mover: &ObjectId| !stays(&rig.seats[0], mover).is_empty();
        first.iter().all(|mover| was_spawned(mover) || !is_in_scope(rig, *mover))
    });
}

#[test]
fn a_parent_whose_sub_objects_come_and_go_is_spawned_before_the_sync() {
    for (seed, most) in (0..40).zip([1, 2, 8, 32].into_iter().cycle()) {
        let (link, patience) = if seed < 4 { (link(250), SECOND) } else { (bad_link(), PATIENCE) };
        let mut rig = Rig::new(schema(), config(|_| {}), seed).unwrap();
        let parent = rig.server.spawn(Mover::default()).unwrap();
        let mut porter = Porter::new(&mut rig, parent, most);
        rig.join(link).unwrap();
        expect_sync(&mut rig, patience, |rig| porter.take_turn(rig), |rig| rig.has(0, parent));
    }
}

#[test]
fn a_join_is_synced_while_collections_and_owners_keep_changing() {
    let mut rig = Rig::new(schema(), config(|_| {}), 1).unwrap();
    let bags = [(); 50].map(|()| rig.server.spawn(Bag::default()).unwrap());
    rig.join(link(250)).unwrap();
    let play = |rig: &mut Rig| {
        let owner = rig.server.owner(bags[0]).is_none().then_some(rig.player(0));
        for bag in bags {
            rig.server.push(bag, Bag::ITEMS, 1).unwrap();
            rig.server.set_owner(bag, owner).unwrap();
        }
    };
    expect_sync(&mut rig, SECOND, play, |rig| has_all(rig, &bags));
}

#[test]
fn a_joiner_hears_of_every_destroyed_object_before_the_sync() {
    const COUNT: usize = 10_000;
    let mut rig = Rig::new(schema(), config(|_| {}), 1).unwrap();
    (0..COUNT).for_each(|name| rig.server.destroy_placed("fort", &name.to_string()).unwrap());
    rig.join(link(40)).unwrap();
    rig.until(|rig| syncs(rig) == [1, 1]);
    let before = rig.seats[0].events.iter().take_while(|&event| *event != ClientEvent::Synced);
    let destroyed = before.filter(|event| matches!(event, ClientEvent::Destroyed { .. }));
    assert_eq!(destroyed.count(), COUNT);
}

#[test]
fn a_player_who_is_moved_to_another_world_is_synced_again_on_request() {
    for (count, link, patience) in
        [(300, link(200), SECOND), (3000, link(200), SECOND), (300, bad_link(), 3 * SECOND)]
    {
        let mut rig = Rig::new(schema(), by_distance(128.0), 1).unwrap();
        let mut worlds = [0, 1].map(|world| {
            Traffic::new(&mut rig, count, 30.0, SpawnOptions::default().world(WorldId(world)))
        });
        let movers = worlds.each_ref().map(|traffic| traffic.movers.clone());
        rig.join(link).unwrap();
        look_from(&mut rig, [0.0; 2], 3000.0);
        // The first request is made during the handshake, and the last world is empty.
        for world in [1, 0, 2] {
            rig.server.set_player_world(rig.player(0), WorldId(world as u32)).unwrap();
            rig.server.request_sync(rig.player(0)).unwrap();
            let play = |rig: &mut Rig| worlds.iter_mut().for_each(|traffic| traffic.drive(rig));
            let wanted = movers.get(world).map_or(&[][..], Vec::as_slice);
            expect_sync(&mut rig, patience, play, |rig| {
                has_all(rig, wanted) && rig.seats[0].client.objects().count() == wanted.len()
            });
        }
    }
}

#[test]
fn a_request_takes_the_place_of_one_that_is_open() {
    let mut rig = connected(schema(), config(|_| {}), link(200), 1, 1);
    let mut objects = Vec::new();
    for _ in 0..3 {
        objects.push(rig.server.spawn(Bag::default()).unwrap());
        rig.server.request_sync(rig.player(0)).unwrap();
        rig.run(4);
    }
    assert_eq!(syncs(&rig), [0, 0]);
    expect_sync(&mut rig, SECOND, |_| {}, |rig| has_all(rig, &objects));
    rig.settle();
    assert_eq!(syncs(&rig), [1, 1]);

    let player = rig.player(0);
    rig.server.disconnect(player, "bye").unwrap();
    assert_eq!(rig.server.request_sync(player), Err(Error::NoSuchPlayer(player)));
}

#[test]
fn a_request_is_answered_although_one_slot_changes_hands_in_every_tick() {
    let mut rig = connected(schema(), config(|_| {}), link(200), 1, 1);
    let mut spark = None;
    let mut play = |rig: &mut Rig| match spark.take() {
        Some(spark) => rig.server.despawn(spark).unwrap(),
        None => spark = rig.server.spawn(Mover::default()).ok(),
    };
    for _ in 0..SECOND {
        play(&mut rig);
        rig.step();
    }
    rig.server.request_sync(rig.player(0)).unwrap();
    assert!(ticks_until(&mut rig, play, |rig| syncs(rig) == [1, 1]) <= SECOND);
}

#[test]
fn it_follows_the_despawns_of_objects_whose_slots_were_reused_by_some_that_died_unseen() {
    let runs = [(1500, 1, 0.0), (1500, 5, 0.0), (1500, 10, 0.0)].into_iter();
    for (seed, (count, life, loss)) in (0..).zip(runs.chain([(1, 1, 0.3); 40])) {
        let mut rig = connected(schema(), config(|_| {}), link(100).loss(loss), 1, seed);
        let crowd = |rig: &mut Rig| {
            Vec::from_iter((0..count).map(|_| rig.server.spawn(Mover::default()).unwrap()))
        };
        let old = crowd(&mut rig);
        rig.until(|rig| has_all(rig, &old));
        rig.forget_events();
        rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(16_000));
        old.iter().for_each(|&object| rig.server.despawn(object).unwrap());
        let new = crowd(&mut rig);
        rig.run(seed as usize % 2);
        rig.server.request_sync(rig.player(0)).unwrap();
        rig.run(life);
        new.iter().for_each(|&object| rig.server.despawn(object).unwrap());
        rig.until(|rig| syncs(rig) != [0, 0]);
        assert!(old.iter().all(|&object| !rig.has(0, object)), "seed {seed}");
    }
}

#[test]
fn it_follows_the_despawn_of_an_object_whose_slot_changes_hands_twice_unseen() {
    let mut rig = connected(schema(), config(|_| {}), link(100), 1, 1);
    let old = rig.server.spawn(Mover::default()).unwrap();
    rig.until(|rig| rig.has(0, old));
    rig.run(SECOND);
    rig.forget_events();
    rig.seats[0].set_link(link(100).loss(1.0)).unwrap();
    let replace = |rig: &mut Rig, object| {
        rig.server.despawn(object).unwrap();
        let next = rig.server.spawn(Mover::default()).unwrap();
        rig.step();
        next
    };
    let second = replace(&mut rig, old);
    rig.server.request_sync(rig.player(0)).unwrap();
    rig.run(2);
    replace(&mut rig, second);
    assert_eq!(syncs(&rig), [0, 0]);
    rig.seats[0].set_link(link(100)).unwrap();
    rig.until(|rig| syncs(rig) != [0, 0]);
    assert!(!rig.has(0, old));
}

#[test]
fn an_owner_that_changes_in_each_round_trip_does_not_put_it_off() {
    for period in [1, 3, 6] {
        let mut rig = Rig::new(schema(), config(|_| {}), 1).unwrap();
        let hero = rig.server.spawn(Hero { quests: vec![1, 2, 3], ..Hero::default() }).unwrap();
        rig.join(link(250)).unwrap();
        let mut tick = 0;
        let play = |rig: &mut Rig| {
            tick += 1;
            rig.server.set_owner(hero, (tick / period % 2 == 0).then(|| rig.player(0))).unwrap();
        };
        expect_sync(&mut rig, SECOND, play, |rig| rig.has(0, hero));
        assert!(rig.server.is_ready(rig.player(0), hero));
    }
}
