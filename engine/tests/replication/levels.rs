//! Update levels, sleep, and how slow objects are spread over the ticks.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Config, NodeId, ObjectId, Schema, SyncTree};

use crate::game::*;

fn changes(rig: &Rig, object: ObjectId, node: NodeId) -> usize {
    let is_it = |event: &&ClientEvent| matches!(event, ClientEvent::Changed(change) if (change.object, change.node) == (object, node));
    rig.seats[0].events.iter().filter(is_it).count()
}

/// The updates that each car gets in 64 ticks in which all of them move.
fn updates<const N: usize>(rig: &mut Rig, cars: [ObjectId; N]) -> [usize; N] {
    let mut rng = Rng::new(1);
    for tick in 0..192 + 64 {
        if tick == 192 {
            rig.forget_events();
        }
        shake(rig, &cars, &mut rng);
        rig.step();
    }
    cars.map(|object| changes(rig, object, Car::MOTION.id()))
}

#[test]
fn each_level_halves_an_objects_rate_and_loses_no_last_write() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let cars = [0, 1, 3, 5].map(|level| {
        let object = park(&mut rig, 0.0, 0.0);
        rig.server.set_update_level(object, level).map(|()| object).unwrap()
    });
    assert_eq!(updates(&mut rig, cars), [64, 32, 8, 2]);
    assert!(rig.run_until(32, |rig| is_in_sync(rig)));
}

#[test]
fn distance_slows_updates() {
    let mut config = by_distance();
    config.grid.slow_distance = Some(50.0);
    let mut rig = rig(config, good_link(), 1, 1);
    look_from(&mut rig, 0, [0.0, 0.0], 400.0);
    let cars = [20.0, 75.0, 150.0, 300.0].map(|x| park(&mut rig, x, 0.0));
    assert_eq!(updates(&mut rig, cars), [64, 32, 16, 8]);
    assert!(rig.run_until(8, |rig| is_in_sync(rig)));
}

#[derive(SyncTree)]
#[sync(level = 1)]
struct Tower {
    #[sync(id = 1)]
    aim: u32,
    #[sync(id = 2, unit, level = 4)]
    score: u32,
}

#[test]
fn a_type_and_a_unit_have_levels_of_their_own() {
    let schema = Schema::builder().register::<Tower>(1).build().unwrap();
    let mut rig = connected(schema, Config::default(), good_link(), 1, 1);
    let tower = rig.server.spawn(Tower { aim: 0, score: 0 }).unwrap();
    for value in 0..192 + 64 {
        if value == 192 {
            rig.forget_events();
        }
        rig.server.set(tower, Tower::AIM, value).unwrap();
        rig.server.set(tower, Tower::SCORE, value).unwrap();
        rig.step();
    }
    assert_eq!([Tower::AIM, Tower::SCORE].map(|node| changes(&rig, tower, node.id())), [32, 4]);
}

#[test]
fn slow_objects_are_spread_over_the_ticks_also_after_the_load_shifts() {
    let (mut rig, mut rng) = (rig(Config::default(), good_link(), 1, 1), Rng::new(1));
    let cars: Vec<_> = (0..1024).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    cars.iter().for_each(|&object| rig.server.set_update_level(object, 2).unwrap());
    // First all move, then only some that went out in the same tick.
    let mut moving = cars.clone();
    for _ in 0..2 {
        let mut counts = Vec::new();
        for _ in 0..140 {
            for &object in &moving {
                rig.server.set(object, Car::HEALTH, rng.below(256) as u8).unwrap();
            }
            rig.forget_events();
            rig.step();
            counts.push(rig.server.tick_stats().deltas as usize);
        }
        assert!(counts[132..].iter().all(|&count| count <= moving.len() * 3 / 8), "{counts:?}");
        moving.retain(|&object| age(&rig, 0, object) == 1);
    }
}

#[test]
fn a_critical_change_does_not_wait_for_its_level_or_the_send_interval() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let object = park(&mut rig, 0.0, 0.0);
    rig.server.set_update_level(object, 8).unwrap();
    rig.run(3);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.send_interval = ms(1000));
    for tick in 0..10 {
        rig.server.set(object, Car::HEALTH, tick).unwrap();
        rig.server.set(object, Car::IS_BURNING, tick % 2 == 0).unwrap();
        rig.step();
        assert!(is_in_sync(&rig));
    }
}

#[test]
fn a_sleeper_holds_its_changes_until_it_wakes_but_a_newcomer_gets_them() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let object = park(&mut rig, 0.0, 0.0);
    rig.server.sleep(object).unwrap();
    rig.run(3);
    rig.server.set(object, Car::HEALTH, 1).unwrap();
    rig.join(good_link()).unwrap();
    rig.run(SECOND);
    assert_eq!([0, 1].map(|seat| rig.client(seat).get(object, Car::HEALTH)), [Some(100), Some(1)]);
    rig.server.wake(object).unwrap();
    rig.step();
    assert!(is_in_sync(&rig));
}

#[test]
fn a_sleeper_that_is_never_woken_still_converges() {
    let mut rig = rig(Config::default(), bad_link(), 1, 1);
    let object = park(&mut rig, 0.0, 0.0);
    rig.server.sleep(object).unwrap();
    rig.settle();
    rig.server.set(object, Car::HEALTH, 1).unwrap();
    rig.until(|rig| is_in_sync(rig));
}

#[test]
fn resting_objects_and_equal_writes_encode_nothing() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let cars: Vec<_> = (0..200).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    rig.run(5);
    rig.server.set(cars[0], Car::MOTION, at(0.001, 0.0)).unwrap();
    rig.step();
    assert_eq!(rig.server.tick_stats().records_encoded, 0);
}
