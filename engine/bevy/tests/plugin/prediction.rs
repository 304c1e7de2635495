use bevy_time::{Fixed, Time};

use crate::*;

#[derive(Component, SyncData, Clone, Copy, Debug, Default, PartialEq)]
struct Keys {
    runs: bool,
    #[sync(one_off)]
    jumps: bool,
}

#[derive(Component, SyncData, Clone, Copy, Debug, PartialEq)]
struct Jumps(u32);

/// The jumps that have made a sound.
#[derive(Resource, Default)]
struct Sounds(u32);

fn app() -> App {
    let mut app = bare();
    app.replicate_with::<Transform>(Rule::default().rewind()).replicate::<Health>();
    app.replicate_with::<Jumps>(Rule::default().predicted(true)).add_input::<Keys>();
    app.init_resource::<Sounds>().add_systems(FixedUpdate, step);
    keep::<RolledBack>(&mut app);
    app
}

/// Neither step is a multiple of the rounding.
fn step(
    all: Query<(&mut Transform, &mut Jumps, &Keys)>,
    time: Res<Time>,
    tick: Res<SyncTick>,
    mut sounds: ResMut<Sounds>,
) {
    for (mut transform, mut jumps, keys) in all {
        if keys.runs {
            transform.translation.x += 3.3 * time.delta_secs();
            transform.rotate_y(0.0123);
        }
        jumps.0 += u32::from(keys.jumps);
        sounds.0 += u32::from(keys.jumps && !tick.is_replay);
    }
}

fn runner(rig: &mut Rig, player: Entity) -> Entity {
    let runner = spawn(rig, 1, (Transform::default(), Jumps(0), Keys::default(), Owner(player)));
    settle(rig);
    runner
}

fn press(app: &mut App, keys: Keys) {
    let [steered] = all::<NextInput<Keys>>(app)[..] else { panic!("one entity is steered") };
    app.world_mut().get_mut::<NextInput<Keys>>(steered).unwrap().set(keys);
}

fn place(app: &mut App) -> f32 {
    get::<Transform>(app, 1).unwrap().translation.x
}

const RUN: Keys = Keys { runs: true, jumps: false };
const JUMP: Keys = Keys { runs: true, jumps: true };

#[test]
fn a_clean_link_has_no_rollback_and_the_player_leads() {
    let mut server = app();
    // The clients must take this rate over.
    server.insert_resource(Time::<Fixed>::from_hz(60.0));
    let mut rig = Rig::new(server, Config::default(), 1).unwrap();
    let player = join(&mut rig, app(), clean());
    join(&mut rig, app(), clean());
    runner(&mut rig, player);
    for frame in 0..600 {
        press(
            &mut rig.clients[0],
            if frame % 100 == 50 { JUMP } else { Keys { runs: frame % 200 > 40, ..RUN } },
        );
        rig.step();
    }
    assert!(place(&mut rig.clients[0]) > place(&mut rig.server));
    assert!(place(&mut rig.clients[1]) < place(&mut rig.server));
    assert!(all::<Keys>(&mut rig.clients[1]).is_empty());

    press(&mut rig.clients[0], Keys::default());
    settle(&mut rig);
    assert_eq!(log::<RolledBack>(&rig.clients[0]).len(), 0);
    let truth = get::<Transform>(&mut rig.server, 1).unwrap();
    for client in &mut rig.clients {
        let own = get::<Transform>(client, 1).unwrap();
        assert!(
            own.translation == truth.translation && own.rotation.abs_diff_eq(truth.rotation, 1e-6)
        );
        assert_eq!(get(client, 1), Some(Jumps(6)));
    }
}

#[test]
fn a_shove_is_one_rollback_that_fades_in_and_plays_no_sound_again() {
    let (mut rig, players) = joined(app, Config::default(), &[clean()]);
    let runner = runner(&mut rig, players[0]);
    let mut sideways = Vec::new();
    for frame in 0..100 {
        press(&mut rig.clients[0], if frame == 50 { JUMP } else { RUN });
        if frame == 50 {
            edit(&mut rig, runner).get_mut::<Transform>().unwrap().translation.z = 1.0;
        }
        rig.step();
        sideways.push(get::<Transform>(&mut rig.clients[0], 1).unwrap().translation.z);
    }
    let replica = find(&mut rig.clients[0], 1).unwrap();
    let [rollback] = log::<RolledBack>(&rig.clients[0]) else { panic!("one rollback") };
    assert_eq!((rollback.entity, &*rollback.component), (replica, "Transform"));
    assert_eq!(
        (rig.clients[0].world().resource::<Sounds>().0, get(&mut rig.clients[0], 1)),
        (1, Some(Jumps(1)))
    );
    assert!(
        sideways.windows(2).all(|own| own[1] - own[0] < 0.4) && sideways[99] == 1.0,
        "{sideways:?}"
    );
}

#[test]
fn an_action_goes_to_one_tick_whatever_the_frame_rate() {
    for (is_host, frame) in [(false, 2), (false, 40), (true, 2), (true, 40)] {
        let (mut rig, players) = joined(app, Config::default(), &[clean()]);
        let host = rig.server.world_mut().spawn(LocalPlayer).id();
        runner(&mut rig, if is_host { host } else { players[0] });
        for count in 0..300 {
            let app = if is_host { &mut rig.server } else { &mut rig.clients[0] };
            press(app, if count >= 200 && count % 25 == 0 { JUMP } else { RUN });
            rig.step_server(Duration::from_millis(frame));
            rig.step_clients(Duration::from_millis(frame));
        }
        settle(&mut rig);
        assert_eq!(get(&mut rig.server, 1), Some(Jumps(4)), "{is_host} {frame}");
    }
}

#[test]
fn control_passes_to_another_player_and_then_to_the_game() {
    let (mut rig, players) = joined(app, Config::default(), &[lossy(), lossy()]);
    let runner = runner(&mut rig, players[0]);
    press(&mut rig.clients[0], RUN);
    run(&mut rig, 50);
    edit(&mut rig, runner).insert(Owner(players[1]));
    settle(&mut rig);
    assert!(all::<Predicted>(&mut rig.clients[0]).is_empty());
    assert!(all::<NextInput<Keys>>(&mut rig.clients[0]).is_empty());
    assert_eq!(place(&mut rig.clients[0]), place(&mut rig.server));

    press(&mut rig.clients[1], RUN);
    run(&mut rig, 50);
    assert_eq!(get(&mut rig.server, 1), Some(RUN));
    edit(&mut rig, runner).remove::<Owner>();
    run(&mut rig, 5);
    assert_eq!(get(&mut rig.server, 1), Some(Keys::default()));

    edit(&mut rig, runner).insert(RUN);
    run(&mut rig, 5);
    assert_eq!(get(&mut rig.server, 1), Some(RUN));
}

#[test]
fn a_rewind_gives_what_the_player_had_on_screen() {
    let (mut rig, players) = joined(app, Config::default(), &[clean()]);
    let shooter = runner(&mut rig, players[0]);
    let target = spawn(&mut rig, 2, (Transform::default(), Jumps(0), RUN));
    settle(&mut rig);
    let aimed_at = get::<Transform>(&mut rig.clients[0], 2).unwrap().translation.x;
    press(&mut rig.clients[0], JUMP);
    assert!(rig.run_until(50, |rig| get(&mut rig.server, 1) == Some(JUMP)));
    let world = rig.server.world();
    let seen = world.get::<Received<Keys>>(shooter).unwrap().seen().unwrap();
    let then: Transform = world.resource::<SyncServer>().rewound(target, seen).unwrap();
    assert!((then.translation.x - aimed_at).abs() < 0.01, "{} {aimed_at}", then.translation.x);
    assert!(world.get::<Transform>(target).unwrap().translation.x > aimed_at + 0.3);
    assert_eq!(world.resource::<SyncServer>().rewound::<Jumps>(target, seen), None);
}

#[test]
fn a_ball_is_still_predicted_when_its_player_lets_go() {
    #[derive(Component, SyncData)]
    #[require(Predicted)]
    struct Ball;
    let app = || {
        let mut app = app();
        app.replicate::<Ball>();
        app
    };
    let (mut rig, players) = joined(app, Config::default(), &[clean()]);
    let ball = runner(&mut rig, players[0]);
    edit(&mut rig, ball).insert(Ball).remove::<Owner>();
    settle(&mut rig);
    assert_eq!(
        (all::<Keys>(&mut rig.clients[0]).len(), all::<Predicted>(&mut rig.clients[0]).len()),
        (0, 1)
    );
}

#[test]
fn an_observer_of_control_can_remove_either_end() {
    let (mut rig, players) = joined(app, Config::default(), &[clean()]);
    rig.clients[0].add_observer(|_: On<Add<NextInput<Keys>>>, mut commands: Commands| {
        commands.remove_resource::<SyncClient>()
    });
    rig.server.add_observer(|_: On<Add<Mine>>, mut commands: Commands| {
        commands.remove_resource::<SyncServer>()
    });
    let runner = runner(&mut rig, players[0]);
    let host = rig.server.world_mut().spawn(LocalPlayer).id();
    edit(&mut rig, runner).insert(Owner(host));
    run(&mut rig, 5);
    assert_eq!((tags(&mut rig.clients[0]), all::<Player>(&mut rig.server)), (vec![], vec![host]));
}
