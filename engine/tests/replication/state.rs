//! A replica's values, whatever is lost, late or old.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Config, ObjectId, ReceiveError, Tick};

use crate::game::*;

fn one_car(config: Config) -> (Rig, ObjectId) {
    let mut rig = rig(config, good_link(), 1, 1);
    let object = park(&mut rig, 0.0, 0.0);
    rig.run(5);
    rig.forget_events();
    (rig, object)
}

#[test]
fn a_field_whose_packet_is_lost_arrives_with_the_next_field() {
    let (mut rig, object) = one_car(Config::default());
    rig.server.set(object, Car::HEALTH, 7).unwrap();
    let _lost = rig.hold();
    rig.server.set(object, Car::MOTION, at(5.0, 5.0)).unwrap();
    let next = rig.hold();
    rig.give(&next).unwrap();
    assert!(is_in_sync(&rig));
}

#[test]
fn an_ack_does_not_swallow_a_later_write() {
    let (mut rig, object) = one_car(Config::default());
    rig.server.set(object, Car::HEALTH, 7).unwrap();
    let first = rig.hold();
    rig.server.set(object, Car::HEALTH, 8).unwrap();
    let _lost = rig.hold();
    rig.give(&first).unwrap();
    rig.answer();
    rig.until(|rig| rig.client(0).get(object, Car::HEALTH) == Some(8));
}

#[test]
fn a_value_that_goes_back_to_its_baseline_is_still_sent() {
    let (mut rig, object) = one_car(Config::default());
    rig.server.set(object, Car::HEALTH, 7).unwrap();
    let unacknowledged = rig.hold();
    rig.server.set(object, Car::HEALTH, 100).unwrap();
    let back = rig.hold();
    rig.give(&unacknowledged).and_then(|()| rig.give(&back)).unwrap();
    assert_eq!(rig.client(0).get(object, Car::HEALTH), Some(100));
}

#[test]
fn an_object_whose_last_update_is_lost_ends_on_the_exact_value() {
    for seed in 0..10 {
        let ((mut rig, object), mut rng) = (one_car(Config::default()), Rng::new(seed));
        rig.seats[0].set_link(bad_link()).unwrap();
        for _ in 0..20 + seed {
            drive(&mut rig, object, &mut rng);
            rig.step();
        }
        rig.server.set(object, Car::MOTION, at(12.34, 5.0)).unwrap();
        assert!(!rig.hold().is_empty());
        rig.until(|rig| is_in_sync(rig));
    }
}

#[test]
fn an_older_packet_leaves_the_state_and_its_tick_alone() {
    let (mut rig, object) = one_car(Config::default());
    let [older, _, newer] = [10, 11, 12].map(|health| {
        rig.server.set(object, Car::HEALTH, health).unwrap();
        (rig.server.current_tick(), rig.hold())
    });
    rig.give(&newer.1).and_then(|()| rig.give(&older.1)).unwrap();
    assert_eq!(rig.client(0).confirmed(object, Car::HEALTH), Some((12, newer.0)));
    assert!(matches!(rig.seats[0].events[..], [ClientEvent::Changed(_)]));
}

#[test]
fn a_packet_from_before_the_reorder_window_is_refused() {
    let (mut rig, object) = one_car(Config::default());
    rig.server.set(object, Car::HEALTH, 1).unwrap();
    let old = rig.hold();
    rig.server.set(object, Car::HEALTH, 2).unwrap();
    rig.run(40);
    assert_eq!(rig.give(&old), Err(ReceiveError::Late));
    assert!(is_in_sync(&rig));
}

#[test]
fn every_state_shown_is_the_servers_of_one_tick_across_the_32_bit_wrap() {
    for seed in 0..4 {
        let first = (1 << 32) - 200;
        let mut rig = rig(config(|c| c.first_tick = Tick(first)), bad_link(), 1, seed);
        let (cars, mut rng) = ([(); 8].map(|()| park(&mut rig, 0.0, 0.0)), Rng::new(seed));
        let (mut truth, mut newest) = (std::collections::HashMap::new(), [Tick(0); 8]);
        while rig.server.current_tick().0 < first + 400 {
            // Half of them rest across the wrap.
            let is_resting = rig.server.current_tick().0.abs_diff(1 << 32) < 60;
            for &object in &cars[if is_resting { 4 } else { 0 }..] {
                drive(&mut rig, object, &mut rng);
                rig.server.set(object, Car::HEALTH, rng.below(3) as u8).unwrap();
            }
            truth.insert(rig.server.current_tick(), cars.map(|id| rig.server.read::<Car>(id)));
            rig.step();
            for (index, &object) in cars.iter().enumerate() {
                let client = &rig.seats[0].client;
                let Some(tick) = client.confirmed_tick(object, Car::HEALTH.id()) else { continue };
                assert!(tick >= std::mem::replace(&mut newest[index], tick));
                assert_eq!(client.read(object), truth[&tick][index], "seed {seed}, {tick}");
            }
        }
        rig.until(|rig| is_in_sync(rig));
    }
}

#[test]
fn a_blackout_that_outlasts_the_short_header_heals() {
    // Longer than the short tick (512), sequence (2,048) and clock (16 s) can count.
    let patient = ms(200_000);
    let config = config(|c| (c.timeout, c.backs_off) = (patient, false));
    let mut rig = Rig::new(schema(), config, 1).unwrap();
    let mut client = syncgrove::ClientConfig::default();
    client.timeout = patient;
    rig.join_with(schema(), Default::default(), client, good_link()).unwrap();
    let (object, mut rng) = (park(&mut rig, 0.0, 0.0), Rng::new(1));
    rig.until(|rig| is_in_sync(rig));
    for length in [512, 2048, 2600] {
        rig.server.set(object, Car::HEALTH, 1).unwrap();
        let stale = rig.hold();
        rig.seats[0].set_link(dead_link()).unwrap();
        for _ in 0..length {
            shake(&mut rig, &[object], &mut rng);
            rig.step();
        }
        rig.server.set(object, Car::HEALTH, 2).unwrap();
        rig.seats[0].set_link(bad_link()).unwrap();
        assert!(rig.run_until(3 * SECOND, |rig| is_in_sync(rig)), "after {length} ticks");
        assert!(rig.give(&stale).is_err());
        assert!(is_in_sync(&rig));
    }
}

#[test]
fn deltas_do_not_drift_and_a_rest_of_half_an_hour_costs_nothing() {
    let (mut rig, resting) = one_car(config(|c| c.first_tick = Tick((1 << 32) - 30_000)));
    let (moving, mut rng) = (park(&mut rig, 0.0, 0.0), Rng::new(1));
    rig.run(5);
    rig.seats[0].set_link(good_link().delay(ms(30)).loss(0.05)).unwrap();
    let rested_from = rig.client(0).confirmed_tick(resting, Car::HEALTH.id());
    // Past the first rebase of the 16-bit baselines.
    for tick in 0..50_500 {
        if tick % 8 == 0 {
            drive(&mut rig, moving, &mut rng);
        }
        rig.step();
        rig.forget_events();
    }
    assert_eq!(rig.client(0).confirmed_tick(resting, Car::HEALTH.id()), rested_from);
    rig.server.set(resting, Car::HEALTH, 3).unwrap();
    assert!(rig.run_until(SECOND, |rig| is_in_sync(rig)));
}
