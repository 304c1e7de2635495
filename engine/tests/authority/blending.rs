use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    BlendConfig, BlendMode, Client, ClientConfig, ErrorSmoothing, ObjectId, ObjectType, Pose,
};

use crate::game::*;
use crate::viewer::*;

/// Round a circle of 10 m at 10 m/s, facing along it.
fn circling(time: f64) -> Motion {
    let (sin, cos) = time.sin_cos();
    Motion {
        position: [10.0 * cos, 10.0 * sin, 0.0],
        velocity: [-10.0 * sin, 10.0 * cos, 0.0],
        rotation: [0.0, 0.0, (time / 2.0).sin(), (time / 2.0).cos()],
    }
}

fn cruising(x: f64, speed: f64) -> Motion {
    Motion { velocity: [speed, 0.0, 0.0], ..parked(x) }
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

struct Frame {
    /// The moment that the mode shows.
    time: f64,
    /// Of the three nodes.
    poses: [Pose; 3],
}

/// Flies the drone along `way`, a function of the time, and returns what seat 0 shows.
fn fly(rig: &mut Rig, object: ObjectId, ticks: u32, way: impl Fn(f64) -> Motion) -> Vec<Frame> {
    let mut frames = Vec::new();
    for _ in 0..ticks {
        let Drone { motion, timed, plain, .. } = drone(way(seconds(rig.now)));
        rig.server.set(object, Drone::MOTION, motion).unwrap();
        rig.server.set(object, Drone::TIMED, timed).unwrap();
        rig.server.set(object, Drone::PLAIN, plain).unwrap();
        play_tick(rig, |rig| {
            let (client, now) = (&mut rig.seats[0].client, rig.now);
            let is_late = client.blend_config().mode == BlendMode::Interpolate;
            let time = seconds(if is_late { client.render_time(now).unwrap() } else { now });
            let poses = [
                client.blended(object, Drone::MOTION, now),
                client.blended(object, Drone::TIMED, now),
                client.blended(object, Drone::PLAIN, now),
            ];
            frames.push(Frame { time, poses: poses.map(Option::unwrap) });
        });
    }
    frames
}

fn launch(mode: BlendMode, link: LinkConfig, seed: u64) -> (Rig, ObjectId) {
    let mut rig = theatre(mode, link, seed);
    let object = rig.server.spawn(drone(parked(0.0))).unwrap();
    wait(&mut rig, |rig| rig.seats[0].client.contains(object));
    (rig, object)
}

fn xs(frames: &[Frame], node: usize) -> impl Iterator<Item = f64> + Clone {
    frames.iter().map(move |frame| frame.poses[node].position[0])
}

fn largest_step(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().zip(values.skip(1)).map(|(a, b)| (b - a).abs()).fold(0.0, f64::max)
}

#[test]
fn each_mode_follows_a_curve_as_closely_as_it_should() {
    for (mode, metres) in MODES.into_iter().zip([0.6..2.0, 0.0..0.02, 0.0..0.3, 0.0..0.25]) {
        let (mut rig, object) = launch(mode, rough_link(), 1);
        let frames = &fly(&mut rig, object, 400, circling)[120..];
        let p95 = |error: &dyn Fn(&Frame, Motion) -> f64| {
            quantile(frames.iter().map(|frame| error(frame, circling(frame.time))).collect(), 0.95)
        };
        for node in 0..3 {
            let error = p95(&|frame, truth| distance(frame.poses[node].position, truth.position));
            assert!(metres.contains(&error), "{mode:?}, node {node}: {error}");
            let error = p95(&|frame, truth| distance(frame.poses[node].velocity, truth.velocity));
            assert!(mode == BlendMode::None || error < 2.5, "{mode:?}, node {node}: {error}");
        }
        let radians = p95(&|frame, truth| {
            let dot: f64 = (0..4).map(|at| frame.poses[0].rotation[at] * truth.rotation[at]).sum();
            2.0 * dot.abs().min(1.0).acos()
        });
        assert_eq!(radians < 0.04, mode != BlendMode::None, "{mode:?}: {radians}");
    }
}

#[test]
fn an_object_that_stops_settles_exactly_on_its_final_value() {
    for (mode, seed) in MODES.into_iter().flat_map(|mode| (0..4).map(move |seed| (mode, seed))) {
        let (mut rig, object) = launch(mode, bad_link(), seed);
        let end = seconds(rig.now) + 2.0;
        // The game even leaves the velocity as it was.
        let frames = fly(&mut rig, object, 100, |time| circling(time.min(end)));
        let last = rig.server.read::<Drone>(object).unwrap();
        for Frame { poses: [full, timed, plain], .. } in &frames[frames.len() - 30..] {
            assert_eq!(
                (full.position, full.rotation),
                (last.motion.position, last.motion.rotation)
            );
            assert_eq!(
                (timed.position, timed.velocity),
                (last.timed.position.map(f64::from), [0.0; 3])
            );
            assert_eq!(plain, timed);
        }
    }
}

#[test]
fn interpolation_neither_creeps_before_a_start_nor_overshoots_a_stop() {
    for seed in 0..5 {
        let (mut rig, object) = launch(BlendMode::Interpolate, rough_link(), seed);
        let start = seconds(rig.now) + 5.0;
        let frames =
            fly(&mut rig, object, 160, |time| parked((time - start).clamp(0.0, 1.0) * 4.0));
        for (frame, node) in frames.iter().flat_map(|frame| [(frame, 1), (frame, 2)]) {
            let x = frame.poses[node].position[0];
            assert!(x <= 4.0 && (x == 0.0 || frame.time > start - 0.01), "{x} at {}", frame.time);
        }
    }
}

#[test]
fn an_object_that_rests_for_a_minute_and_teleports_snaps() {
    for mode in MODES {
        let (mut rig, object) = launch(mode, bad_link(), 4);
        rig.run(1180);
        fly(&mut rig, object, 20, |_| parked(0.0));
        // A marked jump may be short. One that is not marked is known by its length.
        rig.server.teleport(object, Drone::MOTION, parked(1.0)).unwrap();
        rig.server.teleport(object, Drone::TIMED, at(1.0)).unwrap();
        let near = fly(&mut rig, object, 40, |_| parked(1.0));
        let far = fly(&mut rig, object, 40, |_| parked(500.0));
        for (frames, nodes, ends) in [(near, 0..2, [0.0, 1.0]), (far, 0..3, [1.0, 500.0])] {
            for node in nodes {
                let mut shown: Vec<_> = xs(&frames, node).collect();
                shown.dedup();
                assert_eq!(shown, ends, "{mode:?}, node {node}");
            }
        }
    }
}

#[test]
fn prediction_stops_in_a_blackout() {
    let (mut rig, object) = launch(BlendMode::Predict, LinkConfig::default(), 0);
    let start = seconds(rig.now);
    fly(&mut rig, object, 40, |time| cruising((time - start) * 10.0, 10.0));
    let last = rig.seats[0].client.get(object, Drone::MOTION).unwrap().position[0];
    rig.seats[0].set_link(blackout()).unwrap();
    let frames = fly(&mut rig, object, 40, |time| cruising((time - start) * 10.0, 10.0));
    for node in 0..3 {
        // 300 ms at full speed, and 200 ms at half of it on average.
        let pose = frames.last().unwrap().poses[node];
        assert!((pose.position[0] - last - 4.0).abs() < 0.02 && pose.velocity == [0.0; 3]);
        assert!(largest_step(frames.iter().map(|frame| frame.poses[node].velocity[0])) < 1.0);
    }
}

/// What is shown of a drone that turns round at 10 m/s, which a predictor learns 200 ms late.
fn bounce(prepare: impl Fn(&mut Client, ObjectId)) -> Vec<Frame> {
    let (mut rig, object) = launch(BlendMode::Predict, LinkConfig::default().delay(ms(200)), 0);
    prepare(&mut rig.seats[0].client, object);
    let turn = seconds(rig.now) + 2.0;
    let way = |time: f64| cruising(20.0 - 10.0 * (time - turn).abs(), 10f64.copysign(turn - time));
    fly(&mut rig, object, 60, way).split_off(60)
}

#[test]
fn an_error_is_smoothed_unless_it_is_too_large_for_the_screen() {
    let step = |prepare: &dyn Fn(&mut Client, ObjectId)| largest_step(xs(&bounce(prepare), 0));
    assert!(step(&|_, _| {}) < 1.1);
    assert!(step(&|client, _| tune(client, |config| config.smoothing_time = ms(400))) < 0.4);
    assert!(step(&|client, object| client.set_on_screen(object, false).unwrap()) > 3.0);
    assert!(step(&|client, _| tune(client, |config| config.snap_on_screen = 2.0)) > 3.0);
    assert!(step(&|client, _| tune(client, |config| config.mode = BlendMode::Precise)) > 3.0);
}

#[test]
fn smoothing_by_velocity_turns_without_a_kink() {
    let kink = |smoothing| {
        let frames = bounce(|client, _| {
            tune(client, |config| (config.smoothing, config.smoothing_time) = (smoothing, ms(500)))
        });
        let last = frames.last().unwrap();
        assert!((last.poses[0].velocity[0] + 10.0).abs() < 0.01);
        let speeds = xs(&frames, 0).zip(xs(&frames[1..], 0)).map(|(a, b)| (b - a) / FRAME_SECONDS);
        largest_step(speeds)
    };
    assert!(kink(ErrorSmoothing::Velocity) < 6.0 && kink(ErrorSmoothing::Position) > 20.0);
}

#[test]
fn a_node_keeps_its_own_time_in_a_busy_unit() {
    let (mut rig, object) = launch(BlendMode::Interpolate, rough_link(), 0);
    let mut errors = Vec::new();
    for tick in 0..400 {
        rig.server.set(object, Drone::CHARGE, tick).unwrap();
        if tick % 4 == 0 {
            rig.server.set(object, Drone::TIMED, at(seconds(rig.now) as f32 * 10.0)).unwrap();
        }
        play_tick(&mut rig, |rig| {
            let (client, now) = (&mut rig.seats[0].client, rig.now);
            let x = client.blended(object, Drone::TIMED, now).unwrap().position[0];
            errors.push((x - seconds(client.render_time(now).unwrap()) * 10.0).abs());
        });
    }
    assert!(quantile(errors.split_off(300), 0.99) < 0.02);
}

#[test]
fn a_players_write_is_shown_at_once_to_it_and_at_its_sample_time_to_others() {
    let mut rig = theatre(BlendMode::Interpolate, rough_link(), 0);
    let cart = rig.server.spawn(Cart::default()).unwrap();
    rig.step();
    give(&mut rig, cart, 0);
    let mut errors = Vec::new();
    for _ in 0..300 {
        play_tick(&mut rig, |rig| {
            let ([writer, viewer, _], now) = (&mut rig.seats[..], rig.now) else { panic!() };
            let x = (seconds(writer.client.server_time(now).unwrap()) * 1280.0).round() / 128.0;
            writer.client.set(cart, Body::PLACE, at(x as f32)).unwrap();
            assert_eq!(writer.client.blended(cart, Body::PLACE, now).unwrap().position[0], x);
            let shown = viewer.client.blended(cart, Body::PLACE, now).map(|pose| pose.position[0]);
            let truth = seconds(viewer.client.render_time(now).unwrap()) * 10.0;
            errors.extend(shown.map(|x| (x - truth).abs()));
        });
    }
    // The jitter of the way up alone is worth 0.2 m.
    assert!(quantile(errors.split_off(300), 0.95) < 0.02);
}

#[test]
fn no_older_pose_is_shown_when_authority_changes() {
    for seed in 0..10 {
        let mut rig = theatre(BlendMode::Interpolate, bad_link(), seed);
        let cart = rig.server.spawn(Cart::default()).unwrap();
        wait(&mut rig, |rig| rig.seats.iter().all(|seat| seat.client.contains(cart)));
        let mut shown = [0.0; 3];
        for tick in 0..300 {
            if tick % 50 == 0 {
                rig.server.grant_authority(cart, rig.seats[tick / 50 % 2].player).unwrap();
            }
            play_tick(&mut rig, |rig| {
                for (seat, shown) in rig.seats.iter_mut().zip(&mut shown) {
                    let x = seat.client.get(cart, Body::PLACE).unwrap().position[0];
                    _ = seat.client.set(cart, Body::PLACE, at(x + 0.125));
                    let x = seat.client.blended(cart, Body::PLACE, rig.now).unwrap().position[0];
                    assert!(x >= *shown - 1e-9, "seed {seed}, tick {tick}: {x} after {shown}");
                    *shown = x;
                }
            });
        }
        assert!(shown.iter().all(|&x| x > 50.0), "{shown:?}");
    }
}

#[test]
fn the_bulk_call_gives_the_poses_of_single_calls() {
    let [(mut single, object), (mut bulk, _)] =
        [(); 2].map(|()| launch(BlendMode::Predict, rough_link(), 0));
    let mut poses = vec![(object, Pose::default()); 9];
    for rig in [&mut single, &mut bulk] {
        rig.server.spawn(Cart::default()).unwrap();
    }
    for _ in 0..60 {
        let (mut expected, mut got) = (Vec::new(), Vec::new());
        for rig in [&mut single, &mut bulk] {
            rig.server.set(object, Drone::MOTION, circling(seconds(rig.now))).unwrap();
        }
        play_tick(&mut single, |rig| {
            let pose = rig.seats[0].client.blended(object, Drone::MOTION, rig.now);
            expected.push((object, pose.unwrap()));
        });
        play_tick(&mut bulk, |rig| {
            rig.seats[0].client.blend_all(ObjectType(2), Drone::MOTION, rig.now, &mut poses);
            got.extend(&poses);
        });
        assert_eq!(expected, got);
    }
}

#[test]
fn only_objects_that_are_blended_and_alive_have_blend_state() {
    let (mut rig, object) = launch(BlendMode::Predict, bad_link(), 0);
    fly(&mut rig, object, 5, circling);
    assert_eq!([0, 1].map(|seat| rig.seats[seat].client.stats().blended_objects), [1, 0]);
    assert_eq!(rig.seats[0].client.blended(object, Drone::CHARGE, rig.now), None);
    rig.server.despawn(object).unwrap();
    wait(&mut rig, |rig| !rig.seats[0].client.contains(object));
    let client = &mut rig.seats[0].client;
    assert_eq!(client.blended(object, Drone::MOTION, rig.now), None);
    assert!(client.set_on_screen(object, false).is_err());
    assert_eq!(client.stats().blended_objects, 0);
}

#[test]
fn a_setting_out_of_range_is_named() {
    let (rig, _) = launch(BlendMode::None, LinkConfig::default(), 0);
    type Spoiler = fn(&mut BlendConfig);
    let spoilers: [(&str, Spoiler); 3] = [
        ("snap_off_screen", |config| config.snap_off_screen = f64::NAN),
        ("delay_intervals", |config| config.delay_intervals = -1.0),
        ("stop_time", |config| config.stop_time = ms(10_001)),
    ];
    for (name, spoil) in spoilers {
        let mut config = ClientConfig::default();
        spoil(&mut config.blend);
        let error = Client::new(rig.server.schema().clone(), config).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
