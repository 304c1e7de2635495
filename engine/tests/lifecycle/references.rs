//! Fields and arguments that name other objects.

use syncgrove::{ClientEvent, Recipients, Relevance, Visibility};

use crate::game::*;

#[test]
fn a_reference_is_unresolved_until_its_target_arrives_and_then_says_so_once() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let [late, never] =
            [(); 2].map(|()| tank(&mut rig, options().relevance(Relevance::Listed)));
        let [a, b] = [late, never].map(|target| {
            rig.server.spawn(Tank { target: Some(target), ..Tank::default() }).unwrap()
        });
        rig.settle();
        assert_eq!(rig.client(0).get(a, Tank::TARGET), Some(Some(late)));
        assert!(!rig.has(0, late));
        rig.forget_events();
        rig.server.set_visibility(rig.player(0), late, Visibility::Shown).unwrap();
        rig.settle();
        [late, never].into_iter().for_each(|target| rig.server.despawn(target).unwrap());
        rig.settle();
        let story = story(&rig, 0, &[(a, "a"), (b, "b"), (late, "late"), (never, "never")]);
        assert_eq!(story, ["spawned late", "a has late", "a lost late", "despawned late"]);
    }
}

#[test]
fn cycles_resolve() {
    for seed in 0..10 {
        let mut rig = rig(bad_link(), 1, seed);
        let [a, b, own] = [(); 3].map(|()| tank(&mut rig, options()));
        for (holder, target) in [(a, b), (b, a), (own, own)] {
            rig.server.set(holder, Tank::TARGET, Some(target)).unwrap();
        }
        rig.settle();
        assert_eq!(story(&rig, 0, &[(own, "own")]), ["spawned own"]);
        let story = story(&rig, 0, &[(a, "a"), (b, "b")]);
        let orders = [["spawned a", "spawned b", "a has b"], ["spawned b", "spawned a", "b has a"]];
        assert!(orders.iter().any(|order| story == order), "{story:?}");
    }
}

#[test]
fn a_reference_that_was_overwritten_or_whose_holder_is_gone_reports_nothing() {
    let mut rig = rig(bad_link(), 1, 1);
    let target = tank(&mut rig, options().relevance(Relevance::Listed));
    let [fickle, gone] = [(); 2]
        .map(|()| rig.server.spawn(Tank { target: Some(target), ..Tank::default() }).unwrap());
    rig.settle();
    rig.server.set(fickle, Tank::TARGET, None).unwrap();
    rig.server.despawn(gone).unwrap();
    rig.settle();
    rig.forget_events();
    rig.server.set_relevance(target, Relevance::Always).unwrap();
    rig.settle();
    assert!(matches!(rig.seats[0].events[..], [ClientEvent::Spawned { .. }]));
}

#[test]
fn an_element_of_a_collection_is_a_reference_too() {
    let mut rig = rig(bad_link(), 1, 1);
    let keeper = tank(&mut rig, options().relevance(Relevance::Listed));
    let chest = rig.server.spawn(Chest::default()).unwrap();
    rig.settle();
    (0..2).for_each(|key| rig.server.insert(chest, Chest::KEEPERS, key, Some(keeper)).unwrap());
    rig.settle();
    rig.server.set_relevance(keeper, Relevance::Always).unwrap();
    rig.settle();
    let story = story(&rig, 0, &[(chest, "chest"), (keeper, "keeper")]);
    assert_eq!(story, ["spawned chest", "spawned keeper", "chest has keeper"]);
}

#[test]
fn a_call_whose_argument_the_player_may_not_see_runs_with_it_unresolved() {
    let mut rig = rig(bad_link(), 1, 1);
    let [object, secret] = [Relevance::Always, Relevance::Listed]
        .map(|relevance| tank(&mut rig, options().relevance(relevance)));
    rig.server.call(object, Tank::AIM_AT, Some(secret), Recipients::All).unwrap();
    rig.settle();
    let seat = &rig.seats[0];
    let Some(ClientEvent::Call(call)) = seat.events.last() else { panic!("{:?}", seat.events) };
    assert_eq!(seat.client.args(call, Tank::AIM_AT), Some(Some(secret)));
    assert!(!seat.client.contains(secret));
}
