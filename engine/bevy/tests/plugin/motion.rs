use bevy_time::Time;

use crate::*;

const FRAME: Duration = Duration::from_micros(15_625 / 5);

fn drifting() -> Rig {
    let (mut rig, _) = joined(game, Config::default(), &[clean()]);
    rig.server.add_systems(
        FixedUpdate,
        |all: Query<&mut Transform, With<Health>>, time: Res<Time>| {
            all.into_iter().for_each(|mut own| own.translation.x += 10.0 * time.delta_secs());
        },
    );
    spawn(&mut rig, 1, (Transform::default(), Health(9)));
    rig
}

fn drawn(rig: &mut Rig) -> f32 {
    get::<Transform>(&mut rig.clients[0], 1).map_or(0.0, |own| own.translation.x)
}

/// The slowest and the fastest drawn speed, with a server whose frames last this many of the client's.
fn speeds(frames: &[u32], delay_intervals: f64) -> (f32, f32) {
    let (mut rig, mut places) = (drifting(), Vec::new());
    let blend = syncgrove::BlendConfig::default().delay_intervals(delay_intervals);
    rig.clients[0].world_mut().resource_mut::<SyncClient>().set_blend_config(blend).unwrap();
    for &count in frames.iter().cycle().take(200) {
        rig.step_server(count * FRAME);
        for _ in 0..count {
            rig.step_clients(FRAME);
            places.push(drawn(&mut rig));
        }
    }
    let steps = places[places.len() / 2..].windows(2).map(|own| own[1] - own[0]);
    let speeds = steps.map(|metres| metres / FRAME.as_secs_f32());
    speeds.fold((f32::MAX, 0.0), |own, speed| (own.0.min(speed), own.1.max(speed)))
}

#[test]
fn ticks_that_catch_up_are_drawn_at_an_even_speed() {
    // A tick is five frames, so the server's run no tick, one, two or three. The last has stalls that
    // outlast the default delay.
    for (frames, delay_intervals) in
        [(&[6][..], 2.0), (&[11], 2.0), (&[3, 9, 1, 7, 6], 2.0), (&[3, 13, 1, 7, 11], 3.0)]
    {
        let (slowest, fastest) = speeds(frames, delay_intervals);
        assert!(slowest > 8.5 && fastest < 11.5, "{frames:?}: from {slowest} to {fastest} m/s");
    }
}

#[test]
fn an_entity_that_stops_rests_exactly_where_the_server_has_it() {
    let mut rig = drifting();
    run(&mut rig, 64);
    let entity = find(&mut rig.server, 1).unwrap();
    edit(&mut rig, entity).remove::<Health>();
    settle(&mut rig);
    assert_eq!(drawn(&mut rig), 10.0);
}

#[test]
fn a_teleport_is_not_drawn_as_a_glide() {
    for is_teleport in [false, true] {
        let (mut rig, _) = joined(game, Config::default(), &[clean()]);
        let entity = spawn(&mut rig, 1, Transform::default());
        settle(&mut rig);
        edit(&mut rig, entity).insert(Transform::from_xyz(2.0, 0.0, 0.0));
        if is_teleport {
            rig.server.world_mut().commands().teleport(entity);
            rig.server.world_mut().flush();
        }
        let mut glides = false;
        for _ in 0..200 {
            rig.step_server(FRAME);
            rig.step_clients(FRAME);
            glides |= (0.1..1.9).contains(&drawn(&mut rig));
        }
        assert_eq!((glides, drawn(&mut rig)), (!is_teleport, 2.0));
    }
}

#[test]
fn a_component_of_the_game_can_be_blended() {
    #[derive(Component, SyncData, Clone)]
    struct Fuel(f32);
    let app = || {
        let mut app = bare();
        app.replicate_with::<Fuel>(Rule::default().blended(true));
        app
    };
    let (mut rig, _) = joined(app, Config::default(), &[clean()]);
    rig.server.add_systems(FixedUpdate, |mut fuel: Single<&mut Fuel>| fuel.0 += 1.0);
    spawn(&mut rig, 1, Fuel(0.0));
    settle(&mut rig);
    let levels = [(); 20].map(|()| {
        rig.step_server(FRAME);
        rig.step_clients(FRAME);
        get::<Fuel>(&mut rig.clients[0], 1).unwrap().0
    });
    assert!(levels.windows(2).all(|own| own[0] < own[1]), "{levels:?}");
}
