//! Orders of events in which one end could wait for ever on the other.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    ClientEvent, Config, ObjectId, Recipients, Schema, SpawnOptions, SyncTree, Visibility,
};

#[derive(SyncTree, Default)]
#[sync(call(id = 1, name = RING))]
struct Safe {
    #[sync(id = 1, owner_only)]
    code: u8,
}

/// One player, with a slow link to the server, who has a safe and does not own it.
fn scene() -> (Rig, ObjectId) {
    let schema = Schema::builder().register::<Safe>(1).build().unwrap();
    let mut rig = Rig::new(schema, Config::default(), 1).unwrap();
    rig.join(LinkConfig::default()).unwrap();
    let safe = rig.server.spawn(Safe::default()).unwrap();
    rig.run(30);
    assert!(rig.seats[0].client.contains(safe));
    rig.seats[0].up.set_config(LinkConfig::default().delay(Duration::from_millis(200))).unwrap();
    (rig, safe)
}

#[test]
fn a_call_does_not_wait_for_a_later_change_that_its_recipient_never_gets() {
    let (mut rig, safe) = scene();
    rig.server.call(safe, Safe::RING, (), Recipients::All).unwrap();
    rig.step();
    rig.server.set(safe, Safe::CODE, 1).unwrap();
    rig.server.despawn(safe).unwrap();
    assert!(rig.run_until(60, |rig| !rig.seats[0].client.contains(safe)));
}

#[test]
fn a_cancel_that_arrives_during_the_next_stay_is_taken_back() {
    let (mut rig, safe) = scene();
    let player = rig.seats[0].player;
    rig.seats[0].client.cancel_spawn(safe);
    rig.step();
    for visibility in [Visibility::Hidden, Visibility::ByRules] {
        rig.server.set_visibility(player, safe, visibility).unwrap();
        rig.step();
    }
    rig.run(60);
    assert!(rig.seats[0].client.contains(safe) && rig.server.is_ready(player, safe));
}

/// The safe is shown when it gets a lock that the client cannot load. In its next stay it waits.
#[test]
fn a_report_of_an_earlier_stay_does_not_let_a_despawn_overtake_a_call() {
    let (mut rig, safe) = scene();
    let (player, lock) = (rig.seats[0].player, SpawnOptions::default().parent(safe));
    rig.server.spawn_with(Safe::default(), lock.resources(&["brass"])).unwrap();
    rig.seats[0].up.set_config(LinkConfig::default()).unwrap();
    // The lock's create follows its path.
    rig.step();
    rig.tick();
    rig.deliver();
    assert!(matches!(rig.seats[0].client.poll_event(), Some(ClientEvent::ResourceNeeded { .. })));
    let mut reports = syncgrove::Datagrams::default();
    rig.seats[0].client.transmit(rig.now, &mut reports);
    rig.ingest();

    // Only bare ACKs get through, so the server hears of the new stay before the old report.
    rig.server.set_visibility(player, safe, Visibility::Hidden).unwrap();
    step_with_bare_acks(&mut rig);
    rig.server.set_visibility(player, safe, Visibility::ByRules).unwrap();
    rig.server.call(safe, Safe::RING, (), Recipients::All).unwrap();
    rig.server.despawn(safe).unwrap();
    step_with_bare_acks(&mut rig);
    reports.iter().for_each(|report| rig.seats[0].inbox.receive(rig.now, report).unwrap());
    (0..4).for_each(|_| step_with_bare_acks(&mut rig));

    rig.seats[0].client.resource_ready("brass");
    rig.run(60);
    assert!(rig.seats[0].events.iter().any(|event| matches!(event, ClientEvent::Call(_))));
    assert!(!rig.seats[0].client.contains(safe));
}

/// A frame in which the client's ACKs arrive and its notes do not, as its inbox is full.
fn step_with_bare_acks(rig: &mut Rig) {
    rig.tick();
    rig.deliver();
    // A hello names no session, so any inbox queues it.
    while rig.seats[0].inbox.receive(rig.now, &[0b11]).is_ok() {}
    rig.transmit();
    rig.ingest();
}
