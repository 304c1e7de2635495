use bevy_time::{Time, Virtual};
use syncgrove::DisconnectReason;

use crate::*;

fn app() -> App {
    let mut app = game();
    keep::<Synced>(&mut app);
    keep::<Disconnected>(&mut app);
    keep::<PlayerLeft>(&mut app);
    app
}

#[test]
fn a_session_ends_from_either_side() {
    let (mut rig, players) = joined(app, Config::default(), &[clean(), clean()]);
    rig.server.add_observer(|left: On<PlayerLeft>, mut commands: Commands| {
        commands.entity(left.entity).despawn_related::<Owned>();
    });
    spawn(&mut rig, 1, Owner(players[0]));
    spawn(&mut rig, 2, Owner(players[1]));
    settle(&mut rig);
    assert_eq!(log::<Synced>(&rig.clients[0]).len(), 1);

    rig.clients[0].world_mut().resource_mut::<SyncClient>().disconnect("bye");
    edit(&mut rig, players[1]).despawn();
    settle(&mut rig);
    let [left] = log::<PlayerLeft>(&rig.server) else { panic!("one has left by itself") };
    assert_eq!(
        (left.entity, &left.reason),
        (players[0], &DisconnectReason::ClosedByClient("bye".into()))
    );
    assert!(matches!(
        log::<Disconnected>(&rig.clients[1])[0].reason,
        DisconnectReason::ClosedByServer(_)
    ));
    assert_eq!((all::<Player>(&mut rig.server), tags(&mut rig.server)), (vec![], vec![2]));

    assert_eq!(tags(&mut rig.clients[1]), [1, 2]);
    rig.clients[1].world_mut().remove_resource::<SyncClient>();
    rig.step();
    assert_eq!(tags(&mut rig.clients[1]), []);
}

#[test]
fn a_paused_game_keeps_its_players_and_lets_more_in() {
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    rig.server.world_mut().resource_mut::<Time<Virtual>>().pause();
    spawn(&mut rig, 1, ());
    run(&mut rig, 15 * 64);
    join(&mut rig, app(), clean());
    settle(&mut rig);
    for client in &mut rig.clients {
        assert_eq!((tags(client), log::<Disconnected>(client).len()), (vec![1], 0));
    }
}

#[test]
fn a_second_server_sends_what_the_first_one_did() {
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    let parent = spawn(&mut rig, 1, Health(9));
    spawn(&mut rig, 2, (ChildOf(parent), Target(Some(parent))));
    spawn(&mut rig, 3, Scope(Relevance::Listed));
    settle(&mut rig);
    let mut rig = Rig::new(rig.server, Config::default(), 2).unwrap();
    rig.step();
    assert_eq!(all::<Player>(&mut rig.server), []);
    join(&mut rig, app(), clean());
    settle(&mut rig);
    let (parent, client) = (find(&mut rig.clients[0], 1), &mut rig.clients[0]);
    assert_eq!((tags(client), get(client, 1)), (vec![1, 2], Some(Health(9))));
    assert_eq!((get(client, 2), get(client, 2)), (Some(Target(parent)), parent.map(ChildOf)));
}

#[test]
fn a_game_can_borrow_the_server_and_the_world_together() {
    let (mut rig, players) = joined(app, Config::default(), &[clean()]);
    rig.server
        .world_mut()
        .resource_scope(|world, _: Mut<SyncServer>| _ = world.spawn((Replicated, Tag(1))));
    settle(&mut rig);
    assert_eq!((tags(&mut rig.clients[0]), all::<Player>(&mut rig.server)), (vec![1], players));
}

#[test]
fn an_observer_can_remove_the_client() {
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    rig.clients[0].add_observer(|_: On<Add<Tag>>, mut commands: Commands| {
        commands.remove_resource::<SyncClient>()
    });
    (0..5).for_each(|tag| _ = spawn(&mut rig, tag, Transform::default()));
    let count = rig.clients[0].world().entities().count_spawned();
    settle(&mut rig);
    assert_eq!(rig.clients[0].world().entities().count_spawned(), count);
}

#[test]
fn a_server_needs_no_thread_of_the_global_rayon_pool_beside_systems_on_the_task_pool() {
    let gate = std::sync::Arc::new(std::sync::Barrier::new(rayon::current_num_threads() + 1));
    let held = gate.clone();
    rayon::spawn_broadcast(move |_| _ = held.wait());
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    rig.server.add_systems(FixedUpdate, |mut all: Query<&mut Health>| {
        all.par_iter_mut().for_each(|mut own| own.0 = (own.0 + 1).min(5));
    });
    (0..3000).for_each(|tag| _ = spawn(&mut rig, tag, Health(0)));
    settle(&mut rig);
    gate.wait();
    let world = rig.clients[0].world_mut();
    assert_eq!(world.query::<&Health>().iter(world).filter(|own| own.0 == 5).count(), 3000);
}

#[test]
fn a_client_that_reconnects_has_each_entity_once() {
    let (mut rig, _) = joined(app, Config::default(), &[lossy()]);
    let gone = spawn(&mut rig, 1, ());
    spawn(&mut rig, 2, ());
    settle(&mut rig);
    rig.rejoin(0, lossy()).unwrap();
    edit(&mut rig, gone).despawn();
    settle(&mut rig);
    assert_eq!((tags(&mut rig.clients[0]), log::<Synced>(&rig.clients[0]).len()), (vec![2], 2));
}
