//! The server reads the world as a player saw it.

use std::f32::consts::PI;

use syncgrove::sim::{Rig, Rng};
use syncgrove::{Error, ObjectId, SpawnOptions, Time, WorldId};

use crate::game::*;

/// Has the object run at a metre a tick, and returns the time of the first of those ticks.
fn dash(rig: &mut Rig, object: ObjectId, metres: std::ops::Range<u16>) -> Time {
    let start = rig.now;
    for metre in metres {
        rig.server.set(object, Runner::STRIDE, at(metre.into())).unwrap();
        rig.step();
    }
    start
}

fn x(rig: &Rig, object: ObjectId, seen: Time) -> Result<f32, Error> {
    rig.server.rewound(object, Runner::STRIDE, seen).map(|stride| stride.position[0])
}

fn near(rig: &Rig, seen: Time, x: f64, radius: f64) -> Vec<ObjectId> {
    let (world, mut found) = (WorldId::default(), Vec::new());
    rig.server
        .rewound_near(Runner::STRIDE, seen, world, [x, 0.0, 0.0], radius, &mut found)
        .unwrap();
    found.into_iter().map(|(object, _)| object).collect()
}

#[test]
fn the_view_of_an_input_gives_what_its_player_had_on_screen() {
    let mut game = Game::new(poor_link(), 2);
    game.rig.seats[0].set_frame_rate(90.0).unwrap();
    let (runner, target) = (game.runner, game.rig.server.spawn(Runner::default()).unwrap());
    let (mut on_screen, mut errors) = (Vec::new(), Vec::new());
    for tick in 0..1200 {
        let server = &mut game.rig.server;
        server.set(target, Runner::STRIDE, at((tick as f32 / 40.0).sin() * 5.0)).unwrap();
        let input = server.input(runner, Runner::KEYS).unwrap();
        if let Some(shot) = input.value.shot.filter(|_| tick > 120) {
            let seen = x(&game.rig, target, input.seen).unwrap();
            errors.push((f64::from(seen) - on_screen[usize::from(shot)]) as f32);
        }
        game.rig.step_frames(|_, seat, now| {
            let shot = on_screen.len().checked_sub(1).map(|last| last as u16);
            seat.client.set_input(runner, Runner::KEYS, Keys { shot, ..run(0) }).unwrap();
            while seat.client.next_tick(now).is_some() {}
            let pose = seat.client.blended(target, Runner::STRIDE, now);
            on_screen.extend(pose.map(|pose| pose.position[0]));
        });
    }
    // The target moves 12 cm in a tick. It has no velocity, so it waits on screen for a late state.
    let close = errors.iter().filter(|error| error.abs() < 0.015).count();
    assert!(errors.len() > 1000 && close * 100 >= errors.len() * 97, "{close} of {}", errors.len());
}

#[test]
fn values_are_blended_between_ticks_and_kept_for_a_second() {
    let mut rig = rig(1);
    let target = rig.server.spawn(Runner { heading: 0.95 * PI, ..<_>::default() }).unwrap();
    let start = dash(&mut rig, target, 0..100);
    assert!((x(&rig, target, start + TICK * 70 + TICK / 2).unwrap() - 70.5).abs() < 0.1);
    assert!((x(&rig, target, start).unwrap() - 39.0).abs() < 0.1);
    assert_eq!(x(&rig, target, rig.now + ms(500)), Ok(99.0));

    let turned = rig.now;
    rig.server.set(target, Runner::HEADING, -0.95 * PI).unwrap();
    rig.run(200);
    assert_eq!(x(&rig, target, start), Ok(99.0));
    assert!(rig.server.rewound(target, Runner::HEADING, turned).unwrap() < -2.9);
    let before = rig.server.time_of(rig.server.current_tick()).as_micros() - 8_000;
    rig.server.set(target, Runner::HEADING, 0.95 * PI).unwrap();
    rig.step();
    let half_way = rig.server.rewound(target, Runner::HEADING, Time::from_micros(before)).unwrap();
    assert!(half_way.abs() > 3.1, "{half_way}");

    let unmarked = rig.server.rewound(target, Runner::JUMPS, start).unwrap_err();
    assert!(unmarked.to_string().contains("mark it `rewind`"), "{unmarked}");
    let (world, near) = (WorldId::default(), &mut Vec::new());
    assert!(rig.server.rewound_near(Bullet::POSITION, start, world, [0.0; 3], 9.0, near).is_err());
}

#[test]
fn a_teleport_leaves_nothing_to_hit_along_the_jump_or_before_it() {
    let mut rig = rig(1);
    let target = rig.server.spawn(Runner::default()).unwrap();
    let start = dash(&mut rig, target, 0..10);
    rig.server.teleport(target, Runner::STRIDE, at(500.0)).unwrap();
    rig.step();
    dash(&mut rig, target, 501..510);
    for seen in (0..167).map(|millis| start + ms(millis)) {
        assert_eq!(x(&rig, target, seen), Ok(500.0));
        assert_eq!(near(&rig, seen, 245.0, 250.0), []);
    }
}

#[test]
fn an_object_can_be_read_for_the_time_in_which_it_existed() {
    let mut rig = rig(1);
    rig.run(5);
    let (before, target) = (Time::ZERO, rig.server.spawn(Runner::default()).unwrap());
    let start = dash(&mut rig, target, 0..10);
    rig.server.despawn(target).unwrap();
    assert_eq!(near(&rig, start, 0.0, 0.5), [target]);
    let (despawned, _) = (rig.now, rig.run(10));
    let heir = rig.server.spawn(Runner::default()).unwrap();
    rig.run(10);
    assert_eq!(x(&rig, target, start + TICK * 4).map(f32::round), Ok(4.0));
    assert_eq!(near(&rig, start + TICK * 4, 4.0, 10.0), [target]);
    for (object, seen) in [(target, before), (target, despawned), (heir, start)] {
        assert_eq!(x(&rig, object, seen), Err(Error::NoSuchObject(object)));
    }
    rig.run(60);
    assert_eq!(x(&rig, target, start), Err(Error::NoSuchObject(target)));
}

#[test]
fn a_query_finds_what_single_reads_find_in_a_world_that_never_rests() {
    let (mut rig, mut rng) = (rig(1), Rng::new(9));
    let (mut all, mut found) = (Vec::<(ObjectId, WorldId)>::new(), 0);
    for tick in 0..240 {
        for _ in 0..if tick == 0 { 400 } else { 2 } {
            let (stride, world) = (at(rng.fraction() as f32 * 600.0), WorldId(rng.below(2) as u32));
            let (runner, options) = (Runner { stride, ..<_>::default() }, SpawnOptions::default());
            all.push((rig.server.spawn_with(runner, options.world(world)).unwrap(), world));
        }
        for (index, &(object, _)) in all.iter().enumerate() {
            let Some(own) = rig.server.get(object, Runner::STRIDE) else { continue };
            let next = at(own.position[0] + (index % 7) as f32 - 3.0);
            match rng.below(300) {
                0 => rig.server.despawn(object),
                1 => rig.server.teleport(object, Runner::STRIDE, at(rng.fraction() as f32 * 600.0)),
                _ => rig.server.set(object, Runner::STRIDE, next),
            }
            .unwrap();
        }
        rig.step();
        let seen = Time::from_millis(rig.now.as_millis().saturating_sub(rng.below(1100)));
        let (centre, radius) = (rng.fraction() * 600.0, rng.fraction().powi(3) * 400.0);
        let is_near = |x: f32| (f64::from(x) - centre).abs() <= radius;
        let mut expected: Vec<_> = (all.iter().filter(|own| own.1 == WorldId::default()))
            .map(|own| own.0)
            .filter(|&object| x(&rig, object, seen).is_ok_and(is_near))
            .collect();
        expected.sort_unstable();
        assert_eq!(near(&rig, seen, centre, radius), expected, "tick {tick}");
        found += expected.len();
    }
    assert!(found > 5000, "{found}");
}

#[test]
fn a_paused_simulation_keeps_nothing_of_what_comes_and_goes_meanwhile() {
    let mut rig = rig(1);
    let (stayer, mut last) = (rig.server.spawn(Runner::default()).unwrap(), None);
    let mut play = |rig: &mut Rig, ticks: u16| {
        for tick in 0..ticks {
            let new = rig.server.spawn(Runner::default()).unwrap();
            last.replace(new).into_iter().for_each(|old| rig.server.despawn(old).unwrap());
            rig.server.set(stayer, Runner::STRIDE, at(f32::from(tick % 2) * 100.0)).unwrap();
            rig.simulated = Some(Time::from_millis(500));
            rig.step();
        }
    };
    play(&mut rig, 600);
    assert!(allocation_counter::measure(|| play(&mut rig, 2000)).bytes_current < 10_000);
}
