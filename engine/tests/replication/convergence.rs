use syncgrove::Config;
use syncgrove::sim::Rng;

use crate::game::*;

#[test]
fn a_busy_world_converges_on_bad_links_and_then_falls_silent() {
    for seed in 0..4 {
        let (mut rig, mut rng) = (rig(Config::default(), bad_link(), 3, seed), Rng::new(seed));
        let mut objects: Vec<_> =
            (0..150).map(|model| rig.server.spawn(car(model)).unwrap()).collect();
        for tick in 0..120 {
            objects.iter().step_by(2).for_each(|&object| drive(&mut rig, object, &mut rng));
            let replaced = &mut objects[rng.below(150) as usize];
            rig.server.despawn(*replaced).unwrap();
            let sign = Sign { text: "x".repeat(tick % 40), count: rng.next_u64() };
            *replaced =
                if rng.chance(0.5) { rig.server.spawn(car(7)) } else { rig.server.spawn(sign) }
                    .unwrap();
            objects.iter().for_each(|&object| {
                _ = rig.server.set(object, Sign::TEXT, "y".repeat(rng.below(9) as usize))
            });
            rig.step();
        }
        assert!(rig.run_until(300, |rig| is_in_sync(rig)), "seed {seed}");
        rig.run(150);
        let datagrams = |rig: &mut syncgrove::sim::Rig| {
            rig.step();
            rig.outbox.datagrams(rig.seats[0].player).map(<[u8]>::len).max().unwrap_or(0)
        };
        assert!((0..60).all(|_| datagrams(&mut rig) < 32), "seed {seed}");
    }
}

#[test]
fn ends_whose_frames_are_a_second_or_more_apart_keep_up() {
    for rate in [1.8, 1.0, 0.4] {
        let mut rig = rig(Config::default().tick_rate(rate), good_link().delay(ms(20)), 1, 1);
        let object = rig.server.spawn(car(1)).unwrap();
        for health in 0..60 {
            rig.server.set(object, Car::HEALTH, health).unwrap();
            rig.step();
            let shown = rig.client(0).get(object, Car::HEALTH);
            assert!(health < 20 || shown >= Some(health - 1), "{shown:?} of {health} at {rate} Hz");
        }
        assert_eq!(rig.ending(0), None);
    }
}
