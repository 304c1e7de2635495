//! The resource gate and its three policies.

use syncgrove::limits::MAX_WAITING_CALLS;
use syncgrove::sim::Rig;
use syncgrove::{ClientEvent, Explanation, ObjectId, Recipients, SpawnOptions, Visibility};

use crate::game::*;

const MESH: &str = "meshes/big";

fn needing_mesh() -> SpawnOptions<'static> {
    options().resources(&[MESH])
}

fn explain(rig: &Rig, object: ObjectId) -> Explanation {
    rig.server.explain(rig.player(0), object).unwrap()
}

#[test]
fn a_waiting_object_keeps_its_newest_state_and_its_calls_while_others_flow() {
    let mut rig = rig(bad_link(), 1, 1);
    let [waiting, free] = [needing_mesh(), options()].map(|options| tank(&mut rig, options));
    for number in 0..3 {
        rig.server.set(waiting, Tank::HEALTH, number).unwrap();
        rig.server.call(waiting, Tank::EXPLODE, number, Recipients::All).unwrap();
        rig.run(10);
    }
    rig.server.call(free, Tank::EXPLODE, 9, Recipients::All).unwrap();
    rig.settle();
    assert_eq!(explosions(&rig, 0), [9]);
    assert_eq!(story(&rig, 0, &[(waiting, "tank")]), ["needs meshes/big"]);
    assert_eq!(explain(&rig, waiting), Explanation::WaitingForResources);

    rig.forget_events();
    rig.client(0).resource_ready(MESH);
    rig.until(|rig| rig.server.is_ready(rig.player(0), waiting));
    let ClientEvent::Spawned { waited, .. } = rig.seats[0].events[0] else { panic!("no spawn") };
    assert!((ms(4000)..ms(6000)).contains(&waited), "{waited:?}");
    assert_eq!((rig.seats[0].events.len(), explosions(&rig, 0)), (4, vec![0, 1, 2]));
    assert_eq!(rig.client(0).get(waiting, Tank::HEALTH), Some(2));
}

#[test]
fn a_resource_is_asked_for_once_and_all_of_an_objects_are_needed() {
    let mut rig = rig(bad_link(), 1, 1);
    let one = tank(&mut rig, needing_mesh());
    let both = tank(&mut rig, options().resources(&[MESH, "sounds/loud"]));
    rig.settle();
    rig.client(0).resource_ready(MESH);
    rig.step();
    let story = story(&rig, 0, &[(one, "one"), (both, "both")]);
    assert_eq!(story, ["needs meshes/big", "needs sounds/loud", "spawned one"]);
}

#[test]
fn a_degraded_object_spawns_at_once_and_says_when_it_is_ready() {
    let mut rig = rig(bad_link(), 1, 1);
    let tree = rig.server.spawn_with(Tree::default(), needing_mesh()).unwrap();
    rig.settle();
    assert_eq!(explain(&rig, tree), Explanation::Degraded);
    rig.client(0).resource_ready(MESH);
    rig.settle();
    assert_eq!(explain(&rig, tree), Explanation::Ready);
    rig.client(0).resource_unloaded(MESH);
    rig.settle();
    assert_eq!(explain(&rig, tree), Explanation::Degraded);
    let expected = ["needs meshes/big", "spawned tree", "ready tree", "needs meshes/big"];
    assert_eq!(story(&rig, 0, &[(tree, "tree")]), expected);
}

#[test]
fn a_cancelled_object_stays_away_until_it_enters_the_scope_again() {
    let mut rig = rig(bad_link(), 1, 1);
    let smoke = rig.server.spawn_with(Smoke::default(), needing_mesh()).unwrap();
    rig.server.call(smoke, Smoke::PUFF, (), Recipients::All).unwrap();
    rig.settle();
    rig.client(0).resource_ready(MESH);
    rig.server.set(smoke, Smoke::SIZE, 2).unwrap();
    rig.settle();
    assert_eq!(explain(&rig, smoke), Explanation::Cancelled);
    for visibility in [Visibility::Hidden, Visibility::ByRules] {
        rig.server.set_visibility(rig.player(0), smoke, visibility).unwrap();
        rig.settle();
    }
    let expected = ["needs meshes/big", "cancelled smoke", "spawned smoke"];
    assert_eq!(story(&rig, 0, &[(smoke, "smoke")]), expected);
    assert_eq!(explain(&rig, smoke), Explanation::Ready);
}

#[test]
fn a_failed_resource_cancels_what_waits_for_it_and_is_asked_for_again() {
    let mut rig = rig(bad_link(), 1, 1);
    let first = tank(&mut rig, needing_mesh());
    rig.settle();
    rig.client(0).resource_failed(MESH);
    rig.settle();
    assert_eq!(explain(&rig, first), Explanation::Cancelled);
    let second = tank(&mut rig, needing_mesh());
    rig.settle();
    rig.client(0).resource_ready(MESH);
    rig.settle();
    let expected = ["needs meshes/big", "cancelled first", "needs meshes/big", "spawned second"];
    assert_eq!(story(&rig, 0, &[(first, "first"), (second, "second")]), expected);
}

#[test]
fn too_many_calls_for_a_waiting_object_cancel_it_and_not_the_session() {
    let mut rig = rig(good_link(), 1, 1);
    let object = tank(&mut rig, needing_mesh());
    rig.run(10);
    for number in 0..=MAX_WAITING_CALLS as u32 {
        rig.server.call(object, Tank::EXPLODE, number, Recipients::All).unwrap();
    }
    rig.run(SECOND);
    assert_eq!(story(&rig, 0, &[(object, "tank")]), ["needs meshes/big", "cancelled tank"]);
    assert!(rig.client(0).is_connected());
}

#[test]
fn an_object_despawned_during_the_wait_shows_only_to_run_its_reliable_calls() {
    let mut rig = rig(bad_link(), 1, 1);
    let [quiet, called] = [(); 2].map(|()| tank(&mut rig, needing_mesh()));
    rig.settle();
    rig.server.call(called, Tank::EXPLODE, 1, Recipients::All).unwrap();
    [quiet, called].into_iter().for_each(|object| rig.server.despawn(object).unwrap());
    rig.settle();
    rig.client(0).resource_ready(MESH);
    rig.settle();
    let story = story(&rig, 0, &[(quiet, "quiet"), (called, "tank")]);
    assert_eq!(story, ["needs meshes/big", "spawned tank", "called tank", "despawned tank"]);
}

#[test]
fn unloading_takes_an_object_away_and_breaks_references_until_it_is_loaded_again() {
    let mut rig = rig(bad_link(), 1, 1);
    rig.client(0).resource_ready("level");
    let object = tank(&mut rig, options().level("level"));
    let (child, holder) = (turret(&mut rig, object), tank(&mut rig, options()));
    rig.server.set(holder, Tank::TARGET, Some(object)).unwrap();
    rig.settle();
    rig.forget_events();
    rig.client(0).unload_level("level");
    rig.server.set(object, Tank::HEALTH, 5).unwrap();
    rig.settle();
    assert_eq!(explain(&rig, child), Explanation::WaitingForResources);
    rig.client(0).resource_ready("level");
    rig.settle();
    let story = story(&rig, 0, &[(object, "tank"), (child, "turret"), (holder, "holder")]);
    let unloading = ["needs level", "despawned turret", "holder lost tank", "despawned tank"];
    assert_eq!(story[..4], unloading);
    assert_eq!(story[4..], ["spawned turret", "spawned tank", "holder has tank"]);
    assert_eq!(rig.client(0).get(object, Tank::HEALTH), Some(5));
}

#[test]
fn loading_and_unloading_at_any_moment_ends_with_both_ends_agreeing() {
    for seed in 0..20 {
        let (mut rig, mut rng) = (rig(bad_link(), 1, seed), syncgrove::sim::Rng::new(seed));
        let object = tank(&mut rig, needing_mesh());
        let (child, mut is_loaded) = (turret(&mut rig, object), false);
        for health in 0..40 {
            is_loaded ^= rng.chance(0.3);
            match is_loaded {
                true => rig.client(0).resource_ready(MESH),
                false => rig.client(0).resource_unloaded(MESH),
            }
            let is_hidden = health < 39 && rng.chance(0.2);
            let visibility = if is_hidden { Visibility::Hidden } else { Visibility::ByRules };
            rig.server.set_visibility(rig.player(0), object, visibility).unwrap();
            rig.server.set(object, Tank::HEALTH, health).unwrap();
            rig.step();
        }
        rig.settle();
        assert_eq!(rig.client(0).get(object, Tank::HEALTH), is_loaded.then_some(39), "seed {seed}");
        assert_eq!(rig.has(0, child), is_loaded, "seed {seed}");
        assert_eq!(rig.server.is_ready(rig.player(0), object), is_loaded, "seed {seed}");
    }
}
