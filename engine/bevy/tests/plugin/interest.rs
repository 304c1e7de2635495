use syncgrove::WorldId;

use crate::*;

#[test]
fn a_viewer_reveals_what_is_near_it() {
    let (mut rig, players) = joined(game, Config::default().relevance(Relevance::Near), &[lossy()]);
    spawn(&mut rig, 1, Transform::from_xyz(10.0, 0.0, 0.0));
    let far = spawn(&mut rig, 2, Transform::from_xyz(500.0, 0.0, 0.0));
    let nowhere = spawn(&mut rig, 3, ());
    let viewer = (Viewer { player: players[0], radius: 50.0 }, Transform::default());
    let camera = rig.server.world_mut().spawn(viewer).id();
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [1, 3]);

    edit(&mut rig, camera).insert(ChildOf(far));
    edit(&mut rig, nowhere).insert(Transform::default());
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [2]);

    edit(&mut rig, camera).despawn();
    edit(&mut rig, nowhere).remove::<Transform>();
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [3]);
}

#[test]
fn a_position_of_the_game_places_entities_and_viewers() {
    #[derive(Component, SyncData)]
    struct Place(#[sync(position, range = -1000..=1000, step = 0.5)] [f32; 2]);
    let app = || {
        let mut app = bare();
        app.replicate::<Place>();
        app
    };
    let (mut rig, players) = joined(app, Config::default().relevance(Relevance::Near), &[clean()]);
    spawn(&mut rig, 1, Place([0.0, 0.0]));
    spawn(&mut rig, 2, (Place([0.0, 500.0]), Viewer { player: players[0], radius: 50.0 }));
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [2]);
}

#[test]
fn groups_reveal_entities_and_private_components() {
    let app = || {
        let mut app = bare();
        app.replicate_with::<Health>(Rule::default().audience(Audience::Group));
        app.replicate_with::<Transform>(Rule::default().audience(Audience::Owner));
        app
    };
    let (mut rig, players) = joined(app, Config::default(), &[lossy(), lossy()]);
    let team = rig.server.world_mut().spawn(Group(GroupKind::Anywhere)).id();
    edit(&mut rig, players[0]).insert(InGroups(vec![team]));
    spawn(&mut rig, 1, (Scope(Relevance::Listed), InGroups(vec![team])));
    let hero = spawn(
        &mut rig,
        2,
        (Health(9), Transform::default(), AudienceGroup(team), Owner(players[1])),
    );
    let seen = |rig: &mut Rig| {
        settle(rig);
        let own = |app: &mut App| {
            (
                find(app, 1).is_some(),
                get::<Health>(app, 2).is_some(),
                get::<Transform>(app, 2).is_some(),
            )
        };
        Vec::from_iter(rig.clients.iter_mut().map(own))
    };
    assert_eq!(seen(&mut rig), [(true, true, false), (false, false, true)]);

    edit(&mut rig, players[0]).remove::<InGroups>();
    edit(&mut rig, players[1]).insert(InGroups(vec![team]));
    edit(&mut rig, hero).insert(Owner(players[0]));
    assert_eq!(seen(&mut rig), [(false, false, true), (true, true, false)]);

    edit(&mut rig, team).remove::<Group>();
    assert_eq!(seen(&mut rig), [(false, false, true), (false, false, false)]);
    edit(&mut rig, team).insert(Group(GroupKind::Anywhere));
    assert_eq!(seen(&mut rig), [(false, false, true), (true, true, false)]);
}

#[test]
fn a_player_has_the_entities_of_its_world() {
    let (mut rig, players) = joined(game, Config::default(), &[lossy()]);
    spawn(&mut rig, 1, ());
    spawn(&mut rig, 2, InWorld(WorldId(7)));
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [1]);
    edit(&mut rig, players[0]).insert(InWorld(WorldId(7)));
    settle(&mut rig);
    assert_eq!(tags(&mut rig.clients[0]), [2]);
}
