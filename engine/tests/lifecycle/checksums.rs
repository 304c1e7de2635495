//! The server verifies replicas in the background, and repairs them.

use syncgrove::sim::Rig;
use syncgrove::{ServerEvent, Visibility};

use crate::game::*;

fn audited(seed: u64) -> Rig {
    rig_with(config(|config| config.checksums_per_tick = 2), bad_link(), 2, seed)
}

#[test]
fn a_damaged_node_is_named_and_repaired_without_a_respawn() {
    for (seed, is_busy) in (0..4).flat_map(|seed| [(seed, false), (seed, true)]) {
        let mut rig = audited(seed);
        let object = tank(&mut rig, options());
        let mural = rig.server.spawn(Mural { version: 4, pixels: vec![1; 2000] }).unwrap();
        rig.settle();
        let damaged = [(object, Tank::SERIAL.id()), (mural, Mural::VERSION.id())];
        assert!(damaged.iter().all(|&(object, node)| rig.seats[1].corrupt(object, node)));
        assert_ne!(rig.client(1).get(object, Tank::SERIAL), Some(7));
        for health in 0..5 * SECOND as u32 {
            rig.server.set(object, Tank::HEALTH, health * u32::from(is_busy)).unwrap();
            rig.step();
        }
        let mut named = Vec::new();
        for event in &rig.events {
            let &ServerEvent::Mismatch { player, object, node, tick, .. } = event else { panic!() };
            assert!(player == rig.player(1) && tick < rig.server.current_tick());
            named.push((object, node));
        }
        named.sort();
        named.dedup();
        assert_eq!(named, damaged, "seed {seed}");
        assert_eq!(rig.client(1).get(object, Tank::SERIAL), Some(7), "seed {seed}");
        assert_eq!(rig.client(1).get(mural, Mural::VERSION), Some(4), "seed {seed}");
        assert_eq!([object, mural].map(|id| stays(&rig.seats[1], id)), ["+"; 2]);
    }
}

#[test]
fn a_sound_replica_is_never_accused() {
    for seed in 0..10 {
        let (mut rig, mut rng) = (audited(seed), syncgrove::sim::Rng::new(seed));
        let object = tank(&mut rig, options());
        let chest = rig.server.spawn(Chest::default()).unwrap();
        for tick in 0..6 * SECOND as u32 {
            let (player, server) = (rig.player(rng.below(2) as usize), &mut rig.server);
            match rng.below(40) {
                0 => server.set_visibility(player, object, Visibility::Hidden),
                1..=4 => server.set_visibility(player, object, Visibility::ByRules),
                5 => server.set_owner(object, Some(player)),
                6..=8 => server.push(chest, Chest::ITEMS, tick).map(drop),
                9..=12 => server.set(object, Tank::SCORE, tick),
                13..=25 => server.set(object, Tank::HEALTH, tick % 3),
                _ => Ok(()),
            }
            .unwrap();
            rig.step();
        }
        assert_eq!(rig.events, [], "seed {seed}");
    }
}

#[test]
fn checksums_that_outrun_the_budget_wait_their_turn_and_none_is_dropped() {
    let config = config(|config| (config.checksums_per_tick, config.queue_bytes) = (30, 4096));
    let mut rig = rig_with(config, good_link(), 1, 1);
    let tanks: Vec<_> = (0..60).map(|_| tank(&mut rig, options())).collect();
    rig.run(10);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(8000));
    rig.run(2 * SECOND);
    assert!(tanks.iter().all(|&object| rig.seats[0].corrupt(object, Tank::HEALTH.id())));
    rig.until(|rig| tanks.iter().all(|&id| rig.seats[0].client.get(id, Tank::HEALTH) == Some(100)));
    assert_eq!(rig.server.player_stats(rig.player(0)).unwrap().dropped_messages, 0);
}
