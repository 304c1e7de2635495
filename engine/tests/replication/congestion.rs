//! The rate follows the path, so that state does not queue in the network.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{Config, ObjectId};

use crate::game::*;

/// Five hundred cars want about 45 kB/s.
fn busy(config: Config, players: usize) -> (Rig, Vec<ObjectId>) {
    let mut rig = rig(config, good_link().delay(ms(25)), players, 1);
    let cars = (0..500).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    rig.run(10);
    (rig, cars)
}

fn play(rig: &mut Rig, cars: &[ObjectId], ticks: usize) {
    let mut rng = Rng::new(rig.now.as_micros());
    for _ in 0..ticks {
        shake(rig, cars, &mut rng);
        rig.step();
        rig.forget_events();
    }
}

fn oldest(rig: &Rig, seat: usize, cars: &[ObjectId]) -> u64 {
    cars.iter().map(|&object| age(rig, seat, object)).max().unwrap()
}

#[test]
fn the_rate_backs_off_at_a_bottleneck_and_recovers_after_it() {
    const CAPACITY: u64 = 20_000;
    let narrowed = |backs_off| {
        let (mut rig, cars) = busy(config(|config| config.backs_off = backs_off), 1);
        let narrow = good_link().delay(ms(25)).bit_rate(CAPACITY * 8, 200_000);
        rig.seats[0].down.set_config(narrow).unwrap();
        play(&mut rig, &cars, 4 * SECOND);
        (rig, cars)
    };
    let (control, _) = narrowed(false);
    assert!(control.seats[0].down.queued_bytes(control.now) as u64 > 3 * CAPACITY);

    let (mut rig, cars) = narrowed(true);
    let before = rig.seats[0].down.stats().delivered_bytes;
    for _ in 0..6 * SECOND {
        play(&mut rig, &cars, 1);
        let queued = rig.seats[0].down.queued_bytes(rig.now) as u64;
        assert!(queued < CAPACITY / 2, "{queued} bytes are queued");
    }
    let rate = (rig.seats[0].down.stats().delivered_bytes - before) / 6;
    assert!(rate > CAPACITY * 7 / 10, "{rate}");
    assert!(rig.server.player_stats(rig.player(0)).unwrap().backed_off_to.is_some());

    rig.seats[0].down.set_config(good_link().delay(ms(25))).unwrap();
    play(&mut rig, &cars, 3 * SECOND);
    assert!(oldest(&rig, 0, &cars) <= 3);
}

#[test]
fn the_rate_backs_off_where_a_short_queue_drops_instead_of_delaying() {
    let (mut rig, cars) = busy(Config::default(), 1);
    rig.seats[0].down.set_config(good_link().delay(ms(25)).bit_rate(160_000, 2600)).unwrap();
    play(&mut rig, &cars, 4 * SECOND);
    let before = rig.seats[0].down.stats();
    play(&mut rig, &cars, 6 * SECOND);
    let after = rig.seats[0].down.stats();
    let (dropped, sent) = (after.overflowed - before.overflowed, after.sent - before.sent);
    assert!(dropped * 3 < sent, "{dropped} of {sent}");
}

#[test]
fn random_loss_and_jitter_do_not_slow_a_wide_path() {
    let (mut rig, cars) = busy(Config::default(), 1);
    rig.seats[0].set_link(good_link().delay(ms(25)).jitter(ms(40)).loss(0.15)).unwrap();
    for _ in 0..8 {
        play(&mut rig, &cars, SECOND);
        assert!(oldest(&rig, 0, &cars) <= 12);
    }
}

#[test]
fn a_stalled_player_is_sent_little_delays_nobody_and_catches_up() {
    let (mut rig, cars) = busy(Config::default(), 2);
    rig.seats[0].up.set_config(dead_link()).unwrap();
    play(&mut rig, &cars, SECOND);
    let before = rig.seats[0].down.stats().sent_bytes;
    play(&mut rig, &cars, 3 * SECOND);
    assert!(rig.seats[0].down.stats().sent_bytes - before < 1500);
    assert!(oldest(&rig, 1, &cars) <= 2);
    rig.seats[0].up.set_config(good_link().delay(ms(25))).unwrap();
    play(&mut rig, &cars, 2 * SECOND);
    assert!(oldest(&rig, 0, &cars) <= 3, "{}", oldest(&rig, 0, &cars));
}
