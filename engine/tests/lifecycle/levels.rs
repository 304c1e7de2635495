//! Objects that are placed in a level, of which the client has its own copy.

use syncgrove::sim::Rig;
use syncgrove::{ClientEvent, Error, Recipients, Visibility};

use crate::game::*;

const LEVEL: &str = "levels/fort";

fn load(rig: &mut Rig, seat: usize) {
    for (name, key) in [("gate", 1), ("well", 2), ("keep", 3)] {
        rig.client(seat).place(LEVEL, name, key);
    }
    rig.client(seat).resource_ready(LEVEL);
}

#[test]
fn a_placed_object_waits_for_its_level_and_is_matched_by_name() {
    let mut rig = rig(bad_link(), 1, 1);
    let well = tank(&mut rig, options().placed(LEVEL, "well"));
    let again = rig.server.spawn_with(Tank::default(), options().placed(LEVEL, "well"));
    assert!(matches!(again, Err(Error::Invalid(_))));
    rig.settle();
    assert_eq!(story(&rig, 0, &[(well, "well")]), ["needs levels/fort"]);
    load(&mut rig, 0);
    let client = rig.client(0);
    assert!(matches!(client.poll_event(), Some(ClientEvent::Spawned { placed: Some(2), .. })));
    assert_eq!((client.level(well), client.name(well)), (Some(LEVEL), Some("well")));
}

#[test]
fn leaving_the_scope_is_no_destruction_but_a_despawn_is() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        load(&mut rig, 0);
        let [gate, well] =
            ["gate", "well"].map(|name| tank(&mut rig, options().placed(LEVEL, name)));
        rig.settle();
        rig.forget_events();
        rig.server.set_visibility(rig.player(0), well, Visibility::Hidden).unwrap();
        rig.settle();
        rig.server.call(gate, Tank::EXPLODE, 1, Recipients::All).unwrap();
        rig.server.despawn(gate).unwrap();
        rig.settle();
        assert_eq!(
            story(&rig, 0, &[(gate, "gate"), (well, "well")]),
            [
                "despawned well",
                "called gate",
                "despawned gate",
                "destroyed levels/fort/gate Some(1)"
            ]
        );
    }
}

#[test]
fn a_late_joiner_learns_what_was_destroyed_before_its_first_sync_is_complete() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 0, seed);
        let gate = tank(&mut rig, options().placed(LEVEL, "gate"));
        rig.server.despawn(gate).unwrap();
        rig.server.destroy_placed(LEVEL, "keep").unwrap();
        rig.server.destroy_placed("levels/forgotten", "hut").unwrap();
        rig.server.forget_level("levels/forgotten");
        rig.join(bad_link()).unwrap();
        load(&mut rig, 0);
        rig.until(|rig| rig.seats[0].events.contains(&ClientEvent::Synced));
        let expected = ["destroyed levels/fort/gate Some(1)", "destroyed levels/fort/keep Some(3)"];
        assert_eq!(story(&rig, 0, &[]), expected);
    }
}

#[test]
fn a_level_that_is_loaded_later_still_hears_what_was_destroyed() {
    let mut rig = rig(bad_link(), 1, 1);
    rig.server.destroy_placed(LEVEL, "keep").unwrap();
    rig.settle();
    rig.forget_events();
    load(&mut rig, 0);
    rig.step();
    assert_eq!(story(&rig, 0, &[]), ["destroyed levels/fort/keep Some(3)"]);
}

#[test]
fn a_name_that_is_placed_again_ends_up_alive() {
    for seed in 0..30 {
        let mut rig = rig(bad_link(), 1, seed);
        load(&mut rig, 0);
        let old = tank(&mut rig, options().placed(LEVEL, "gate"));
        rig.until(|rig| rig.has(0, old));
        rig.server.despawn(old).unwrap();
        // Takes the old object's slot, so that only a remove or this create ends it.
        rig.run(seed as usize % 3);
        tank(&mut rig, options());
        let new = tank(&mut rig, options().placed(LEVEL, "gate"));
        rig.settle();
        let story = story(&rig, 0, &[(old, "old"), (new, "new")]);
        assert_eq!(story.last().unwrap(), "spawned new", "seed {seed}: {story:?}");
    }
}
