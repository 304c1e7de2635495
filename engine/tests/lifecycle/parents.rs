//! Objects that are attached, moved to another parent and detached while they live.

use syncgrove::limits::{MAX_SUB_OBJECT_DEPTH, MAX_SUB_OBJECTS};
use syncgrove::sim::Rig;
use syncgrove::{
    ClientEvent, Error, ObjectId, ObjectType, Recipients, Relevance, Visibility, WorldId,
};

use crate::game::*;

/// The parents that the first seat's events have given the object.
fn parents(rig: &Rig, id: ObjectId) -> Vec<Option<ObjectId>> {
    let moves = rig.seats[0].events.iter().filter_map(|event| match *event {
        ClientEvent::ParentChanged { object, parent, .. } if object == id => Some(parent),
        _ => None,
    });
    moves.collect()
}

/// A tank and its turret, which the only player has.
fn armed(seed: u64) -> (Rig, ObjectId, ObjectId) {
    let mut rig = rig(bad_link(), 1, seed);
    let tank = tank(&mut rig, options());
    let gun = turret(&mut rig, tank);
    rig.until(|rig| rig.has(0, tank));
    (rig, tank, gun)
}

#[test]
fn each_move_is_one_event_and_no_respawn() {
    for seed in 0..10 {
        let (mut rig, first, gun) = armed(seed);
        let (second, sight) = (tank(&mut rig, options()), turret(&mut rig, gun));
        let path = [Some(second), None, Some(first)];
        for parent in path {
            rig.server.set_parent(gun, parent).unwrap();
            for angle in 0..3 * SECOND as u32 {
                rig.server.set(gun, Turret::ANGLE, angle).unwrap();
                rig.step();
            }
            assert_eq!((rig.server.parent(gun), rig.seats[0].client.parent(gun)), (parent, parent));
        }
        assert_eq!(
            (parents(&rig, gun), parents(&rig, sight)),
            (path.into(), vec![]),
            "seed {seed}"
        );
        assert_eq!([gun, sight].map(|id| stays(&rig.seats[0], id)), ["+", "+"], "seed {seed}");
        assert!(rig.client(0).sub_objects(first).eq([gun]));
        assert_eq!(rig.client(0).sub_objects(second).count(), 0);
    }
}

#[test]
fn what_is_dropped_outlives_a_parent_that_ends_or_leaves_in_the_same_tick() {
    for seed in 0..40 {
        let (mut rig, holder, gun) = armed(seed);
        let kept = turret(&mut rig, holder);
        rig.until(|rig| rig.has(0, kept));
        rig.forget_events();
        rig.server.set_parent(gun, None).unwrap();
        if seed % 2 == 0 {
            rig.server.despawn(holder).unwrap();
            // These take the slots, and their creates stand in for the removes.
            (0..2).for_each(|_| _ = tank(&mut rig, options()));
        } else {
            rig.server.set_visibility(rig.player(0), holder, Visibility::Hidden).unwrap();
        }
        rig.settle();
        let story = story(&rig, 0, &[(holder, "holder"), (gun, "gun"), (kept, "kept")]);
        assert_eq!(story, ["despawned kept", "despawned holder"], "seed {seed}");
        assert_eq!(parents(&rig, gun), [None], "seed {seed}");
    }
}

#[test]
fn a_parent_stays_until_the_news_of_its_sub_object_and_synced_waits_for_it() {
    let mut rig = rig(syncgrove::sim::LinkConfig::default(), 1, 1);
    let holder = tank(&mut rig, options());
    let gun = turret(&mut rig, holder);
    rig.settle();
    rig.forget_events();
    rig.server.set_parent(gun, None).unwrap();
    rig.hold();
    rig.server.despawn(holder).unwrap();
    rig.server.request_sync(rig.player(0)).unwrap();
    let remove = rig.hold();
    rig.give(&remove).unwrap();
    assert_eq!((rig.has(0, holder), &rig.seats[0].events[..]), (true, &[][..]));
    rig.settle();
    use ClientEvent::{Despawned, ParentChanged, Synced};
    assert!(matches!(rig.seats[0].events[..], [ParentChanged { .. }, Despawned { .. }, Synced]));
}

#[test]
fn an_object_stays_where_it_was_until_its_new_parent_is_loaded_or_declined() {
    for is_loaded in [true, false] {
        let (mut rig, first, gun) = armed(1);
        let second = tank(&mut rig, options().resources(&["hull"]));
        rig.server.set_parent(gun, Some(second)).unwrap();
        rig.settle();
        assert_eq!(rig.client(0).parent(gun), Some(first));
        if is_loaded {
            rig.client(0).resource_ready("hull");
        } else {
            rig.client(0).resource_failed("hull");
        }
        rig.settle();
        assert_eq!(stays(&rig.seats[0], gun), if is_loaded { "+" } else { "+-" });
        assert_eq!(parents(&rig, gun), Vec::from_iter(is_loaded.then_some(Some(second))));
    }
}

#[test]
fn a_parent_and_its_sub_object_trade_places_without_a_cycle_on_the_replica() {
    for seed in 0..10 {
        let (mut rig, mut above, mut below) = armed(seed);
        for _ in 0..60 {
            rig.server.set_parent(below, None).unwrap();
            rig.step();
            rig.server.set_parent(above, Some(below)).unwrap();
            (above, below) = (below, above);
            rig.step();
            let client = rig.client(0);
            assert!(client.parent(above).and(client.parent(below)).is_none(), "seed {seed}");
        }
        rig.settle();
        assert_eq!(rig.client(0).parent(below), Some(above));
        assert_eq!([above, below].map(|id| stays(&rig.seats[0], id)), ["+", "+"], "seed {seed}");
    }
}

#[test]
fn an_object_has_its_parents_scope_and_then_its_own_in_that_world() {
    let mut rig = rig(bad_link(), 2, 1);
    rig.server.set_player_world(rig.player(1), WorldId(7)).unwrap();
    let far = tank(&mut rig, options().world(WorldId(7)));
    let (plain, listed) =
        (tank(&mut rig, options()), tank(&mut rig, options().relevance(Relevance::Listed)));
    for (parent, expected) in [
        (None, [[true, false], [false, false]]),
        (Some(far), [[false, true], [false, true]]),
        (None, [[false, true], [false, false]]),
    ] {
        [plain, listed].into_iter().for_each(|id| rig.server.set_parent(id, parent).unwrap());
        rig.settle();
        assert_eq!([plain, listed].map(|id| [0, 1].map(|seat| rig.has(seat, id))), expected);
    }
}

#[test]
fn a_call_comes_after_an_earlier_move_and_before_the_despawn_of_a_later_parent() {
    for seed in 0..20 {
        let (mut rig, first, gun) = armed(seed);
        let (second, third) = (tank(&mut rig, options()), tank(&mut rig, options()));
        rig.settle();
        rig.server.set_parent(gun, Some(second)).unwrap();
        rig.server.call(gun, Turret::JAM, (), Recipients::All).unwrap();
        rig.step();
        rig.server.set_parent(gun, Some(third)).unwrap();
        rig.server.despawn(third).unwrap();
        let mut at_call = None;
        for _ in 0..5 * SECOND {
            rig.step_with(|_, client, event| {
                if let ClientEvent::Call(_) = event {
                    at_call = client.parent(gun);
                }
            });
        }
        assert!(at_call.is_some_and(|parent| parent != first), "seed {seed}: {at_call:?}");
        assert!(!rig.has(0, gun) && !rig.has(0, third) && rig.has(0, second));
    }
}

#[test]
fn a_wrong_move_is_an_error_and_changes_nothing() {
    let (mut rig, root, gun) = armed(1);
    let leaf = (1..MAX_SUB_OBJECT_DEPTH).fold(gun, |parent, _| turret(&mut rig, parent));
    let (loose, crowded, gone) = [(); 3].map(|()| tank(&mut rig, options())).into();
    (0..MAX_SUB_OBJECTS).for_each(|_| _ = turret(&mut rig, crowded));
    let server = &mut rig.server;
    let unfinished = server.begin_spawn(ObjectType(1), options()).unwrap();
    server.despawn(gone).unwrap();
    for (object, parent, cause) in [
        (root, root, "its own sub-object"),
        (root, leaf, "its own sub-object"),
        (root, loose, "levels of sub-objects"),
        (loose, leaf, "levels of sub-objects"),
        (gun, crowded, "sub-objects of one object"),
        (gun, unfinished, "finish_spawn"),
        (gun, gone, "does not exist"),
    ] {
        let before = server.parent(object);
        let error = server.set_parent(object, Some(parent)).unwrap_err();
        assert!(error.to_string().contains(cause) && server.parent(object) == before, "{error}");
    }
    assert_eq!(server.set_parent(gone, None), Err(Error::NoSuchObject(gone)));
}

#[test]
fn thousands_are_dropped_at_once_by_parents_that_end() {
    let mut rig = rig(bad_link(), 1, 1);
    let holders = Vec::from_iter((0..3000).map(|_| tank(&mut rig, options())));
    let guns = Vec::from_iter(holders.iter().map(|&holder| turret(&mut rig, holder)));
    rig.until(|rig| rig.client(0).objects().count() == 6000);
    rig.forget_events();
    guns.iter().for_each(|&gun| rig.server.set_parent(gun, None).unwrap());
    holders.iter().for_each(|&holder| rig.server.despawn(holder).unwrap());
    rig.until(|rig| rig.client(0).objects().count() == 3000);
    assert!(guns.iter().all(|&gun| rig.has(0, gun)));
    assert_eq!(rig.seats[0].events.len(), 6000, "one move and one despawn for each");
}

#[test]
fn a_replica_at_its_limit_takes_a_newcomer_in_the_place_of_a_parent_that_drops_a_sub_object() {
    let mut rig = rig(good_link(), 0, 1);
    let (schema, config) = (rig.server.schema().clone(), syncgrove::ClientConfig::default());
    rig.join_with(schema, <_>::default(), config.max_objects(3), good_link()).unwrap();
    let [newcomer, _, holder] = [(); 3].map(|()| tank(&mut rig, options()));
    let (gun, player) = (turret(&mut rig, holder), rig.player(0));
    rig.server.set_visibility(player, newcomer, Visibility::Hidden).unwrap();
    rig.settle();
    rig.server.set_visibility(player, newcomer, Visibility::ByRules).unwrap();
    rig.server.set_parent(gun, None).unwrap();
    rig.server.despawn(holder).unwrap();
    rig.settle();
    assert_eq!([newcomer, gun, holder].map(|id| rig.has(0, id)), [true, true, false]);
}

#[test]
fn a_placed_parent_is_despawned_before_its_successor_is_spawned() {
    let mut rig = rig(good_link(), 1, 1);
    rig.client(0).resource_ready("fort");
    let old = tank(&mut rig, options().placed("fort", "gate"));
    turret(&mut rig, old);
    rig.settle();
    rig.forget_events();
    rig.server.despawn(old).unwrap();
    let new = tank(&mut rig, options().placed("fort", "gate"));
    rig.settle();
    assert_eq!(story(&rig, 0, &[(old, "old"), (new, "new")]), ["despawned old", "spawned new"]);
}

#[test]
fn a_sub_object_cannot_leave_the_spawn_that_would_finish_it() {
    let mut rig = rig(good_link(), 1, 1);
    let live = tank(&mut rig, options());
    let [first, second] =
        [(); 2].map(|()| rig.server.begin_spawn(ObjectType(1), options()).unwrap());
    let gun = turret(&mut rig, first);
    for parent in [None, Some(live)] {
        assert!(
            rig.server.set_parent(gun, parent).unwrap_err().to_string().contains("finish_spawn")
        );
    }
    rig.server.set_parent(gun, Some(second)).unwrap();
    rig.server.finish_spawn(second).unwrap();
    rig.settle();
    assert_eq!(rig.client(0).parent(gun), Some(second));
}
