use crate::*;

fn parent(app: &mut App, tag: u32) -> Option<u32> {
    get::<ChildOf>(app, tag).map(|own| app.world().get::<Tag>(own.parent()).unwrap().0)
}

#[test]
fn a_child_changes_parents_and_stays_the_same_entity() {
    let (mut rig, _) = joined(game, Config::default(), &[lossy()]);
    let (left, right) = (spawn(&mut rig, 1, ()), spawn(&mut rig, 2, ()));
    let sword = spawn(&mut rig, 3, ChildOf(left));
    settle(&mut rig);
    let replica = find(&mut rig.clients[0], 3);
    assert_eq!(parent(&mut rig.clients[0], 3), Some(1));

    edit(&mut rig, sword).insert(ChildOf(right));
    edit(&mut rig, left).despawn();
    settle(&mut rig);
    assert_eq!((parent(&mut rig.clients[0], 3), find(&mut rig.clients[0], 3)), (Some(2), replica));

    edit(&mut rig, right).remove::<Replicated>();
    settle(&mut rig);
    assert_eq!((parent(&mut rig.clients[0], 3), find(&mut rig.clients[0], 3)), (None, replica));

    edit(&mut rig, right).insert(Replicated);
    settle(&mut rig);
    assert_eq!(parent(&mut rig.clients[0], 3), Some(2));
    edit(&mut rig, right).despawn();
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), []);
}

#[test]
fn descendants_follow_the_scope_and_the_owner_of_their_root() {
    let (mut rig, players) = joined(game, Config::default(), &[clean(), clean()]);
    let root = spawn(&mut rig, 1, (Scope(Relevance::Owner), Owner(players[0])));
    let child = spawn(&mut rig, 2, ChildOf(root));
    spawn(&mut rig, 3, ChildOf(child));
    settle(&mut rig);
    assert_eq!((tags(&mut rig.clients[0]), tags(&mut rig.clients[1])), (vec![1, 2, 3], vec![]));
    assert_eq!(all::<Mine>(&mut rig.clients[0]).len(), 3);

    edit(&mut rig, child).insert(Owner(players[1]));
    edit(&mut rig, root).remove::<Scope>();
    settle(&mut rig);
    assert_eq!(all::<Mine>(&mut rig.clients[0]), [find(&mut rig.clients[0], 1).unwrap()]);
    assert_eq!(all::<Mine>(&mut rig.clients[1]).len(), 2);
}

#[test]
fn a_wide_and_deep_tree_arrives_whole_or_is_an_error_that_leaks_nothing() {
    let (mut rig, _) = joined(game, Config::default(), &[lossy()]);
    let root = spawn(&mut rig, 0, ());
    (1..=20).fold(root, |above, tag| spawn(&mut rig, tag, ChildOf(above)));
    (100..400).for_each(|tag| _ = spawn(&mut rig, tag, ChildOf(root)));
    settle(&mut rig);
    assert!((1..=20).all(|tag| parent(&mut rig.clients[0], tag) == Some(tag - 1)));
    assert!((100..400).all(|tag| parent(&mut rig.clients[0], tag) == Some(0)));

    edit(&mut rig, root).insert(Scope(Relevance::Listed));
    run(&mut rig, 150);
    assert_eq!(tags(&mut rig.clients[0]), []);
    assert!(
        log::<SyncError>(&rig.server)[0].to_string().contains("can have 32 replicated children")
    );
}

#[test]
fn a_relationship_of_the_game_is_kept_on_both_sides() {
    #[derive(Component, SyncData, Clone)]
    #[relationship(relationship_target = Followers)]
    struct Follows(Entity);
    #[derive(Component, Clone)]
    #[relationship_target(relationship = Follows, linked_spawn)]
    struct Followers(Vec<Entity>);
    let app = || {
        let mut app = bare();
        app.replicate::<Follows>();
        app
    };
    let (mut rig, _) = joined(app, Config::default(), &[lossy()]);
    let leader = spawn(&mut rig, 1, ());
    spawn(&mut rig, 2, Follows(leader));
    settle(&mut rig);
    let follower = find(&mut rig.clients[0], 2).unwrap();
    assert_eq!(get::<Followers>(&mut rig.clients[0], 1).unwrap().0, [follower]);

    edit(&mut rig, leader).insert(Scope(Relevance::Listed));
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [2]);
    assert!(get::<Follows>(&mut rig.clients[0], 2).is_none());
}

#[test]
fn a_scope_holds_for_a_child_and_through_an_entity_that_is_not_replicated() {
    let (mut rig, players) = joined(game, Config::default(), &[clean(), clean()]);
    let public = spawn(&mut rig, 1, Owner(players[0]));
    spawn(&mut rig, 2, (ChildOf(public), Scope(Relevance::Owner)));
    spawn(&mut rig, 3, (ChildOf(public), InWorld(syncgrove::WorldId(7)), Owner(players[1])));
    let secret = spawn(&mut rig, 4, Scope(Relevance::Listed));
    let pivot = rig.server.world_mut().spawn(ChildOf(secret)).id();
    spawn(&mut rig, 5, ChildOf(pivot));
    settle(&mut rig);
    assert_eq!((tags(&mut rig.clients[0]), tags(&mut rig.clients[1])), (vec![1, 2], vec![1, 3]));
    assert_eq!(parent(&mut rig.clients[0], 2), Some(1));
}

#[test]
fn the_groups_of_a_child_count_once_it_is_dropped() {
    let (mut rig, players) = joined(game, Config::default(), &[clean()]);
    let team = rig.server.world_mut().spawn(Group(GroupKind::Anywhere)).id();
    edit(&mut rig, players[0]).insert(InGroups(vec![team]));
    let carrier = spawn(&mut rig, 1, ());
    let stolen = spawn(&mut rig, 2, (Scope(Relevance::Listed), InGroups(vec![team])));
    let gift = spawn(&mut rig, 3, (ChildOf(carrier), InGroups(vec![team])));
    settle(&mut rig);
    edit(&mut rig, stolen).insert(ChildOf(carrier)).remove::<(Scope, InGroups)>();
    settle(&mut rig);
    for item in [stolen, gift] {
        edit(&mut rig, item).insert(Scope(Relevance::Listed)).remove::<ChildOf>();
    }
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [1, 3]);
}

#[test]
fn a_child_past_the_limit_is_reported_once_and_sent_when_there_is_room() {
    let (mut rig, players) = joined(game, Config::default(), &[clean()]);
    let root = spawn(&mut rig, 0, Scope(Relevance::Near));
    edit(&mut rig, root).insert((Transform::default(), Viewer { player: players[0], radius: 9.0 }));
    let first = Vec::from_iter((1..=32).map(|tag| spawn(&mut rig, tag, ChildOf(root))))[0];
    settle(&mut rig);
    spawn(&mut rig, 33, ChildOf(root));
    run(&mut rig, 30);
    assert_eq!(find(&mut rig.clients[0], 33), None);
    edit(&mut rig, first).despawn();
    run(&mut rig, 30);
    assert_eq!(
        (parent(&mut rig.clients[0], 33), log::<SyncError>(&rig.server).len()),
        (Some(0), 1)
    );
}

#[test]
fn what_is_picked_up_is_never_drawn_at_its_old_offset() {
    let (mut rig, _) = joined(game, Config::default(), &[clean()]);
    let [hand, item] = [1, 2].map(|tag| spawn(&mut rig, tag, Transform::from_xyz(5.0, 0.0, 0.0)));
    settle(&mut rig);
    edit(&mut rig, item).insert((ChildOf(hand), Transform::default()));
    for _ in 0..40 {
        rig.step();
        let offset = if parent(&mut rig.clients[0], 2).is_some() { 5.0 } else { 0.0 };
        assert_eq!(get::<Transform>(&mut rig.clients[0], 2).unwrap().translation.x + offset, 5.0);
    }
    assert_eq!(parent(&mut rig.clients[0], 2), Some(1));
}
