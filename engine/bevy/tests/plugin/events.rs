use crate::*;

#[derive(Event, SyncData, Clone, Debug, PartialEq)]
struct Count(u32);

#[derive(Event, SyncData, Clone, Debug, PartialEq)]
struct Points(Option<Entity>);

#[derive(EntityEvent, SyncData, Clone)]
struct Died(Entity);

fn app() -> App {
    let mut app = game();
    app.add_server_event::<Count>(Channel::Reliable).add_client_event::<Count>(Channel::Reliable);
    app.add_server_event::<Points>(Channel::Reliable).add_client_event::<Points>(Channel::Reliable);
    app.add_server_event::<Died>(Channel::Reliable);
    keep::<Count>(&mut app);
    keep::<Points>(&mut app);
    keep::<FromPlayer<Count>>(&mut app);
    keep::<FromPlayer<Points>>(&mut app);
    app
}

fn command(app: &mut App, queue: impl FnOnce(&mut Commands)) {
    queue(&mut app.world_mut().commands());
    app.world_mut().flush();
}

#[test]
fn events_reach_their_players_once_and_in_order_and_a_host_too() {
    let (mut rig, players) = joined(app, Config::default(), &[lossy(), lossy()]);
    let host = rig.server.world_mut().spawn(LocalPlayer).id();
    let ways = [
        To::All,
        To::Player(players[0]),
        To::AllExcept(players[0]),
        To::Player(host),
        To::AllExcept(host),
    ];
    for (count, to) in (0..100).zip(ways.into_iter().cycle()) {
        command(&mut rig.server, |own| own.send_to_players(to, Count(count)));
        rig.step();
    }
    settle(&mut rig);
    let counts = |ways: [u32; 3]| {
        Vec::from_iter((0..100).filter(|own| ways.contains(&(own % 5))).map(Count))
    };
    assert_eq!(log::<Count>(&rig.clients[0]), counts([0, 1, 4]));
    assert_eq!(log::<Count>(&rig.clients[1]), counts([0, 2, 4]));
    assert_eq!(log::<Count>(&rig.server), counts([0, 2, 3]));
}

#[test]
fn either_end_can_send_as_soon_as_it_hears_of_the_join() {
    let (mut server, mut client) = (app(), app());
    server.add_observer(|on: On<Add<Player>>, mut commands: Commands| {
        commands.send_to_players(To::Player(on.entity), Count(1));
    });
    client
        .add_observer(|_: On<Connected>, mut commands: Commands| commands.send_to_server(Count(2)));
    let mut rig = Rig::new(server, Config::default(), 1).unwrap();
    let player = join(&mut rig, client, lossy());
    settle(&mut rig);
    assert_eq!(log::<Count>(&rig.clients[0]), [Count(1)]);
    let [FromPlayer { player: sender, event, .. }] = log::<FromPlayer<Count>>(&rig.server) else {
        panic!()
    };
    assert_eq!((*sender, event), (player, &Count(2)));
}

#[test]
fn entities_in_events_are_mapped_and_a_hidden_one_holds_nothing_up() {
    let (mut rig, players) = joined(app, Config::default(), &[lossy(), clean()]);
    for tag in 0..30 {
        let secret = spawn(&mut rig, tag, (Scope(Relevance::Owner), Owner(players[0])));
        command(&mut rig.server, |own| own.send_to_players(To::All, Points(Some(secret))));
        rig.step();
    }
    run(&mut rig, 10);
    assert_eq!(log::<Points>(&rig.clients[1]), vec![Points(None); 30]);
    settle(&mut rig);
    let replicas = Vec::from_iter((0..30).map(|tag| Points(find(&mut rig.clients[0], tag))));
    assert_eq!(log::<Points>(&rig.clients[0]), replicas);

    command(&mut rig.clients[0], |own| own.send_to_server(replicas[7].clone()));
    settle(&mut rig);
    let original = find(&mut rig.server, 7);
    assert_eq!(log::<FromPlayer<Points>>(&rig.server)[0].event, Points(original));
}

#[test]
fn an_event_about_an_entity_comes_with_its_state_and_before_its_despawn() {
    #[derive(Resource, Default)]
    struct Last(Vec<(u32, u8)>);
    let app = || {
        let mut app = app();
        app.init_resource::<Last>();
        app.add_observer(|died: On<Died>, all: Query<(&Tag, &Health)>, mut last: ResMut<Last>| {
            last.0.push(all.get(died.0).map(|(tag, health)| (tag.0, health.0)).unwrap());
        });
        app
    };
    let (mut rig, _) = joined(app, Config::default(), &[lossy()]);
    let entities = Vec::from_iter((0..30).map(|tag| spawn(&mut rig, tag, Health(9))));
    let hidden = spawn(&mut rig, 99, (Health(9), Scope(Relevance::Listed)));
    settle(&mut rig);
    for entity in entities.into_iter().chain([hidden]) {
        edit(&mut rig, entity).insert(Health(0));
        rig.step();
        command(&mut rig.server, |own| own.send_about(entity, To::All, Died(entity)));
        edit(&mut rig, entity).despawn();
    }
    settle(&mut rig);
    let mut last = rig.clients[0].world().resource::<Last>().0.clone();
    last.sort_unstable();
    assert_eq!(last, Vec::from_iter((0..30).map(|tag| (tag, 0))));
}

#[test]
fn a_host_sends_to_itself_and_a_mistake_is_an_error() {
    #[derive(SyncData)]
    struct Unknown;
    let mut rig = Rig::new(app(), Config::default(), 1).unwrap();
    command(&mut rig.server, |own| own.send_to_server(Count(1)));
    let host = rig.server.world_mut().spawn(LocalPlayer).id();
    command(&mut rig.server, |own| own.send_to_server(Count(2)));
    command(&mut rig.server, |own| own.send_to_server(Unknown));
    let [FromPlayer { player, event, .. }] = log::<FromPlayer<Count>>(&rig.server) else {
        panic!()
    };
    assert_eq!((*player, event), (host, &Count(2)));
    assert_eq!(
        Vec::from_iter(log::<SyncError>(&rig.server).iter().map(ToString::to_string)),
        ["`Count`: the client is not connected", "`Unknown`: register it with `add_client_event`"]
    );
}

#[test]
fn an_event_names_an_entity_that_is_despawned_in_its_tick() {
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    let victim = spawn(&mut rig, 1, ());
    settle(&mut rig);
    let replica = find(&mut rig.clients[0], 1);
    command(&mut rig.server, |own| own.send_to_players(To::All, Points(Some(victim))));
    edit(&mut rig, victim).despawn();
    settle(&mut rig);
    assert!(replica.is_some() && tags(&mut rig.clients[0]).is_empty());
    assert_eq!(log::<Points>(&rig.clients[0]), [Points(replica)]);
}
