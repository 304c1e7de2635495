//! A player who never runs its calls keeps despawned objects for a limited time only.

use std::time::Duration;

use syncgrove::sim::Rig;
use syncgrove::{
    ClientEvent, DisconnectReason, ObjectId, Recipients, ServerEvent, SpawnOptions, Visibility,
};

use crate::game::*;

/// The server is full of kites that need silk, each with a call for the first player.
fn called_kites(count: usize) -> (Rig, Vec<ObjectId>) {
    let mut config = config();
    (config.max_lag, config.max_objects) = (Duration::from_secs(2), 1 + count);
    let (mut rig, _) = scene(config);
    let (options, first) = (SpawnOptions::default().resources(&["silk"]), rig.seats[0].player);
    let spawn = |_| {
        let kite = rig.server.spawn_with(Kite::default(), options).unwrap();
        rig.server.call(kite, Kite::FLAP, (), Recipients::Player(first)).unwrap();
        kite
    };
    let kites = (0..count).map(spawn).collect();
    (rig, kites)
}

fn calls(rig: &Rig) -> usize {
    rig.seats[0].events.iter().filter(|event| matches!(event, ClientEvent::Call(_))).count()
}

fn free_slots(rig: &mut Rig) -> usize {
    std::iter::from_fn(|| rig.server.spawn(Kite::default()).ok()).count()
}

#[test]
fn a_despawn_stops_waiting_for_resources_after_the_greatest_lag() {
    let (mut rig, kites) = called_kites(3);
    // The wait counts from the despawn, and a living object has no limit.
    rig.run(100);
    kites[1..].iter().for_each(|&kite| rig.server.despawn(kite).unwrap());
    rig.run(55);
    assert_eq!(free_slots(&mut rig), 0);
    rig.run(10);
    assert_eq!(free_slots(&mut rig), 2);
    rig.seats[0].client.resource_ready("silk");
    rig.run(10);
    assert_eq!((calls(&rig), rig.server.players().count()), (1, 2));
}

#[test]
fn a_player_who_takes_a_call_and_never_its_object_falls_too_far_behind() {
    let (mut rig, _) = scene(config());
    let mut own = syncgrove::ClientConfig::default();
    own.max_objects = 1;
    let seat = rig.join_with(schema(), Default::default(), own, Default::default()).unwrap();
    let player = rig.seats[seat].player;
    rig.run(10);
    let kite = rig.server.spawn(Kite::default()).unwrap();
    rig.server.call(kite, Kite::FLAP, (), Recipients::Player(player)).unwrap();
    rig.server.despawn(kite).unwrap();
    let ending = ServerEvent::Disconnected { player, reason: DisconnectReason::TooFarBehind };
    assert!(rig.run_until(62 * 30, |rig| rig.events.contains(&ending)));
}

#[test]
fn a_tick_looks_at_a_limited_number_of_called_objects() {
    let (mut rig, kites) = called_kites(3000);
    rig.run(30);
    kites.iter().for_each(|&kite| rig.server.despawn(kite).unwrap());
    rig.seats[0].client.resource_ready("silk");
    let mut freed = Vec::new();
    for _ in 0..40 {
        rig.step();
        freed.push(free_slots(&mut rig));
    }
    assert_eq!((freed.iter().sum(), calls(&rig)), (3000, 3000));
    assert!(freed.iter().all(|&count| count <= 1024), "{freed:?}");
}

#[test]
fn an_exit_from_the_scope_does_not_wait_for_its_turn() {
    let (mut rig, kites) = called_kites(3000);
    rig.run(30);
    for &kite in &kites {
        rig.server.set_visibility(rig.seats[0].player, kite, Visibility::Hidden).unwrap();
        rig.server.despawn(kite).unwrap();
    }
    rig.run(2);
    assert_eq!(free_slots(&mut rig), 3000);
}
