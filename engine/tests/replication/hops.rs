//! Units that wake and come to rest, and so change their lane.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Config, Schema, SyncTree, TickStats};

use crate::game::*;

/// The creates, the absolute updates and the deltas of some ticks.
fn records(rig: &mut Rig, ticks: usize, mut play: impl FnMut(&mut Rig)) -> [u64; 3] {
    (0..ticks).fold([0; 3], |[all_creates, all_absolutes, all_deltas], _| {
        play(rig);
        rig.step();
        let TickStats { creates, absolutes, deltas, .. } = rig.server.tick_stats();
        [all_creates + creates, all_absolutes + absolutes, all_deltas + deltas]
    })
}

#[test]
fn waking_costs_only_deltas_and_resting_nothing() {
    for settings in [config(|_| ()), by_distance()] {
        let (mut rig, mut rng) = (rig(settings, good_link().delay(ms(60)), 1, 1), Rng::new(1));
        look_from(&mut rig, 0, [0.0; 2], 200.0);
        let car = park(&mut rig, 10.0, 10.0);
        rig.run(SECOND);
        for _ in 0..3 {
            assert_eq!(records(&mut rig, 10, |rig| shake(rig, &[car], &mut rng)), [0, 0, 10]);
            assert_eq!(records(&mut rig, 2 * SECOND, |_| ()), [0; 3]);
            assert!(is_in_sync(&rig));
        }
        assert_eq!(stays(&rig.seats[0], car), "+");
    }
}

#[test]
fn a_change_that_was_lost_until_after_the_rest_still_arrives() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let car = park(&mut rig, 0.0, 0.0);
    rig.run(SECOND);
    rig.seats[0].set_link(dead_link()).unwrap();
    rig.server.set(car, Car::HEALTH, 7).unwrap();
    rig.run(2 * SECOND);
    rig.seats[0].set_link(good_link()).unwrap();
    rig.until(|rig| rig.client(0).get(car, Car::HEALTH) == Some(7));
    assert_eq!(stays(&rig.seats[0], car), "+");
}

#[test]
fn an_ack_for_a_lanes_last_occupant_does_not_bind_the_next() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let [first, second, keeper] = [0.0; 3].map(|x| park(&mut rig, x, 0.0));
    rig.run(SECOND);
    for health in 0..5 {
        [first, keeper]
            .into_iter()
            .for_each(|car| rig.server.set(car, Car::HEALTH, health).unwrap());
        rig.step();
    }
    rig.server.set(first, Car::HEALTH, 50).unwrap();
    let last_of_first = rig.hold();
    rig.server.despawn(first).unwrap();
    rig.server.set(second, Car::HEALTH, 60).unwrap();
    let _lost = rig.hold();
    rig.give(&last_of_first).unwrap();
    rig.answer();
    rig.server.set(second, Car::HEALTH, 61).unwrap();
    let next = rig.hold();
    rig.give(&next).unwrap();
    assert_eq!(rig.client(0).get(second, Car::HEALTH), Some(61));
}

#[test]
fn cars_that_keep_stopping_in_a_crowd_stay_right_on_a_bad_link() {
    let (mut rig, mut rng) = (rig(by_distance(), bad_link(), 2, 1), Rng::new(1));
    (0..2).for_each(|seat| look_from(&mut rig, seat, [250.0; 2], 2000.0));
    // Enough for their region to send newcomers to its quarters.
    let place = |rng: &mut Rng| rng.below(500) as f32;
    let cars: Vec<_> = (0..1600).map(|_| [(); 2].map(|()| place(&mut rng))).collect::<Vec<_>>();
    let cars: Vec<_> = cars.into_iter().map(|[x, y]| park(&mut rig, x, y)).collect();
    for tick in 0..4 * SECOND {
        let turn = cars.chunks(800).nth(tick / 25 % 2).unwrap();
        turn.iter().for_each(|&car| drive(&mut rig, car, &mut rng));
        rig.step();
    }
    rig.until(|rig| is_in_sync(rig));
    let mut events = rig.seats.iter().flat_map(|seat| &seat.events);
    assert!(!events.any(|event| matches!(event, ClientEvent::Despawned { .. })));
}

#[derive(SyncTree)]
struct Cart {
    #[sync(id = 1)]
    load: u8,
    #[sync(id = 2, unit)]
    motion: Motion,
}

#[test]
fn a_position_in_a_unit_of_its_own_is_right_after_a_move_that_nobody_watched() {
    let schema = Schema::builder().register::<Cart>(1).build().unwrap();
    let mut rig = connected(schema, by_distance(), good_link(), 2, 1);
    let cart = rig.server.spawn(Cart { load: 0, motion: at(0.0, 0.0) }).unwrap();
    for x in [0.0, 1.0, 900.0] {
        rig.server.set(cart, Cart::MOTION, at(x, 0.0)).unwrap();
        rig.step();
    }
    rig.run(2 * SECOND);
    look_from(&mut rig, 0, [0.0, 0.0], 50.0);
    look_from(&mut rig, 1, [900.0, 0.0], 50.0);
    rig.run(SECOND);
    assert_eq!([0, 1].map(|seat| rig.has(seat, cart)), [false, true]);
}
