//! Sub-objects start before their parent and end with it.

use std::collections::BTreeSet;

use syncgrove::limits::{MAX_SUB_OBJECT_DEPTH, MAX_SUB_OBJECTS};
use syncgrove::sim::Rng;
use syncgrove::{Error, Recipients, Visibility};

use crate::game::*;

#[test]
fn a_family_starts_from_its_leaves_and_ends_from_its_leaves() {
    for seed in 0..20 {
        let mut rig = rig(bad_link(), 1, seed);
        let parent = tank(&mut rig, options());
        let child = turret(&mut rig, parent);
        let grandchild = turret(&mut rig, child);
        rig.until(|rig| rig.has(0, parent));
        assert_eq!(rig.client(0).parent(grandchild), Some(child));
        assert!(rig.client(0).sub_objects(parent).eq([child]));
        rig.server.despawn(parent).unwrap();
        assert_eq!(rig.server.object_count(), 0);
        rig.settle();
        let story = story(&rig, 0, &[(parent, "a"), (child, "b"), (grandchild, "c")]);
        assert_eq!(story[..3], ["spawned c", "spawned b", "spawned a"], "seed {seed}");
        assert_eq!(story[3..], ["despawned c", "despawned b", "despawned a"], "seed {seed}");
    }
}

#[test]
fn a_parent_waits_for_the_resources_of_its_first_sub_objects_but_not_of_later_ones() {
    let mut rig = rig(bad_link(), 1, 1);
    let parent = tank(&mut rig, options());
    let mut children = Vec::new();
    for (path, is_parent_shown) in [("first", false), ("later", true)] {
        let resources = [path];
        let options = syncgrove::SpawnOptions::default().parent(parent).resources(&resources);
        children.push(rig.server.spawn_with(Turret::default(), options).unwrap());
        rig.settle();
        assert_eq!(rig.has(0, parent), is_parent_shown);
        assert_eq!(rig.server.is_ready(rig.player(0), parent), is_parent_shown);
        rig.client(0).resource_ready(path);
    }
    rig.step();
    assert_eq!(
        story(&rig, 0, &[(parent, "tank"), (children[0], "a"), (children[1], "b")]),
        ["needs first", "spawned a", "spawned tank", "needs later", "spawned b"]
    );
}

#[test]
fn a_parent_stops_waiting_for_a_sub_object_that_is_despawned() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let parent = tank(&mut rig, options());
        let child = options().parent(parent).resources(&["never"]);
        let child = rig.server.spawn_with(Turret::default(), child).unwrap();
        rig.run(seed as usize * 3);
        rig.server.despawn(child).unwrap();
        rig.until(|rig| rig.has(0, parent));
    }
}

#[test]
fn sub_objects_that_come_and_go_end_as_the_server_has_them() {
    for seed in 0..20 {
        let (mut rig, mut rng) = (rig(bad_link(), 1, seed), Rng::new(seed));
        let (parent, mut children) = (tank(&mut rig, options()), Vec::new());
        for caliber in 1..=60 {
            if children.len() < 5 && rng.chance(0.5) {
                let child = Turret { caliber, angle: 0 };
                children.push(rig.server.spawn_with(child, options().parent(parent)).unwrap());
            } else if !children.is_empty() && rng.chance(0.5) {
                let child = children.swap_remove(rng.below(children.len() as u64) as usize);
                if rng.chance(0.5) {
                    rig.server.call(child, Turret::JAM, (), Recipients::All).unwrap();
                }
                rig.server.despawn(child).unwrap();
            }
            let is_hidden = caliber < 50 && rng.chance(0.1);
            let visibility = if is_hidden { Visibility::Hidden } else { Visibility::ByRules };
            rig.server.set_visibility(rig.player(0), parent, visibility).unwrap();
            rig.step();
        }
        rig.settle();
        let client = &rig.seats[0].client;
        let held: BTreeSet<_> = client.sub_objects(parent).collect();
        assert_eq!(held, children.iter().copied().collect(), "seed {seed}");
        assert_eq!(client.objects().count(), children.len() + 1, "seed {seed}");
        assert!(children.iter().all(|&id| client.read::<Turret>(id) == rig.server.read(id)));
    }
}

#[test]
fn a_call_on_a_sub_object_runs_before_its_parents_despawn() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let parent = tank(&mut rig, options());
        let child = turret(&mut rig, parent);
        rig.run(seed as usize * 2);
        rig.server.call(child, Turret::JAM, (), Recipients::All).unwrap();
        rig.server.despawn(parent).unwrap();
        rig.settle();
        assert_eq!(
            story(&rig, 0, &[(parent, "a"), (child, "b")]),
            ["spawned b", "spawned a", "called b", "despawned b", "despawned a"],
            "seed {seed}"
        );
    }
}

#[test]
fn the_widest_and_deepest_family_arrives_and_more_is_an_error() {
    let mut rig = rig(bad_link(), 1, 1);
    let root = tank(&mut rig, options());
    let leaf = (0..MAX_SUB_OBJECT_DEPTH).fold(root, |parent, _| turret(&mut rig, parent));
    (1..MAX_SUB_OBJECTS).for_each(|_| _ = turret(&mut rig, root));
    for parent in [root, leaf] {
        let refused = rig.server.spawn_with(Turret::default(), options().parent(parent));
        assert!(matches!(refused, Err(Error::Limit { .. })));
    }
    rig.until(|rig| rig.has(0, root));
    assert_eq!(rig.client(0).objects().count(), rig.server.object_count());
}
