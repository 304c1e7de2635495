//! Events, values and poses show one moment.

use std::f32::consts::PI;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    BlendDelay, BlendMode, Client, ClientConfig, ClientEvent, Config, Delivery, ObjectId,
    PlayerOptions, Schema, SyncTree, Threads, Tick, Time,
};

use crate::game::*;

/// One tick, in which the first client polls at render time and `draw` gets its events.
fn frame(rig: &mut Rig, mut draw: impl FnMut(&mut Client, Time, Vec<ClientEvent>)) {
    rig.tick();
    rig.deliver();
    let (client, now) = (&mut rig.seats[0].client, rig.now);
    let events = std::iter::from_fn(|| client.poll_event_at(now)).collect();
    draw(client, now, events);
    rig.transmit();
    rig.ingest();
}

fn watched(link: LinkConfig) -> Rig {
    let mut rig = rig(1);
    rig.join(link).unwrap();
    (0..120).for_each(|_| frame(&mut rig, |_, _, _| {}));
    rig
}

#[test]
fn a_rocket_appears_at_its_muzzle_and_flies_without_a_pause_to_its_impact() {
    let mut rig = watched(clean_link().jitter(ms(30)).in_order());
    let rocket = rig.server.spawn(Bullet::default()).unwrap();
    let (mut drawn, mut poses, mut is_spawned) = (Vec::new(), Vec::new(), false);
    for tick in 0..90 {
        _ = rig.server.set(rocket, Bullet::POSITION, [tick as f32 * 40.0 / 60.0, 0.0, 0.0]);
        if tick == 45 {
            rig.server.despawn(rocket).unwrap();
        }
        rig.tick();
        for now in (0..8).map(|part| rig.now + TICK * part / 8) {
            let seat = &mut rig.seats[0];
            while let Some((arrived, datagram)) = seat.down.receive(now) {
                seat.client.receive(arrived, datagram).unwrap();
            }
            while let Some(event) = seat.client.poll_event_at(now) {
                is_spawned |= matches!(event, ClientEvent::Spawned { .. });
                is_spawned &= !matches!(event, ClientEvent::Despawned { .. });
            }
            seat.client.blend_all(BULLET, Bullet::POSITION, now, &mut poses);
            assert_eq!(poses.len(), usize::from(is_spawned));
            drawn.extend(poses.first().map(|(_, pose)| pose.position[0]));
        }
        rig.transmit();
        rig.ingest();
    }
    // It flies 8 cm in a frame.
    assert!(drawn[0] < 0.1 && drawn[drawn.len() - 1] > 29.85, "{drawn:?}");
    assert!(drawn.windows(2).skip(1).all(|pair| (0.06..0.11).contains(&(pair[1] - pair[0]))));
}

#[test]
fn a_change_a_call_and_the_value_on_screen_come_in_the_frame_that_shows_their_tick() {
    let mut rig = watched(clean_link());
    let runner = rig.server.spawn(Runner::default()).unwrap();
    (0..60).for_each(|_| frame(&mut rig, |_, _, _| {}));
    let (tick, time) = (rig.server.current_tick(), rig.now);
    rig.server.set(runner, Runner::HEADING, 1.0).unwrap();
    rig.server.call(runner, Runner::SHOUT, (), syncgrove::Recipients::All).unwrap();
    let mut seen = Vec::new();
    for _ in 0..30 {
        frame(&mut rig, |client, now, events| {
            let is_shown = client.render_time(now).unwrap() + ms(1) >= time;
            let has_turned = client.blended_value(runner, Runner::HEADING, now).unwrap() > 0.95;
            seen.push((is_shown, has_turned, events.len()));
        });
    }
    seen.dedup();
    assert_eq!(seen, [(false, false, 0), (true, true, 2), (true, true, 0)]);
    let times = [rig.seats[0].client.time_of(tick).unwrap(), rig.server.time_of(tick)];
    assert!(times.iter().all(|own| own.as_micros().abs_diff(time.as_micros()) <= 1000));
    assert_eq!(rig.server.time_of(Tick(0)), Time::ZERO);
}

#[test]
fn scalars_and_angles_blend_finer_than_their_steps_and_the_short_way_round() {
    let mut rig = rig(1);
    rig.join(clean_link()).unwrap();
    rig.seats[0].set_frame_rate(300.0).unwrap();
    let (runner, mut drawn) = (rig.server.spawn(Runner::default()).unwrap(), Vec::new());
    for tick in 0..280 {
        rig.server.set(runner, Runner::HEADING, tick as f32 * PI / 32.0).unwrap();
        let stride = Stride { speed: tick as f32 * 0.07, ..at(0.0) };
        rig.server.set(runner, Runner::STRIDE, stride).unwrap();
        rig.step_frames(|_, seat, now| {
            let heading = seat.client.blended_value(runner, Runner::HEADING, now);
            let speed = seat.client.blended_value(runner, Runner::STRIDE, now).map(|own| own.speed);
            drawn.extend(heading.zip(speed).filter(|_| tick > 120));
        });
    }
    assert!(drawn.len() > 700 && drawn.iter().all(|own| own.0.abs() <= PI));
    for pair in drawn.windows(2) {
        let turn = (pair[1].0 - pair[0].0).rem_euclid(2.0 * PI);
        assert!((0.015..0.025).contains(&turn), "{pair:?}");
        assert!((0.011..0.017).contains(&(pair[1].1 - pair[0].1)), "{pair:?}");
    }
}

#[test]
fn events_come_in_a_paused_simulation_and_a_queue_that_never_empties_refuses_nothing() {
    let mut rig = rig(1);
    let config = ClientConfig::default().max_events(200);
    rig.join_with(schema(), PlayerOptions::default(), config, clean_link()).unwrap();
    let (player, mut received) = (rig.seats[0].player, 0);
    let mut play = |rig: &mut Rig, ticks, sends: bool, paused: Option<Time>| {
        for _ in 0..ticks {
            if sends {
                rig.server.send(player, &[0; 500], Delivery::RELIABLE).unwrap();
            }
            rig.simulated = paused;
            frame(rig, |_, _, events| {
                received +=
                    events.iter().filter(|own| matches!(own, ClientEvent::Message { .. })).count();
            });
        }
        received
    };
    play(&mut rig, 60, false, None);
    play(&mut rig, 600, true, None);
    let paused = Some(rig.now);
    play(&mut rig, 40, true, paused);
    assert_eq!(play(&mut rig, 6, false, paused), 640);
    assert_eq!(rig.seats[0].client.stats().refused, 0);
}

#[derive(SyncTree, Default)]
#[sync(client_writable)]
struct Jeep {
    #[sync(id = 1, position, range = -2000.0..=2000.0, step = 0.01)]
    position: [f32; 3],
}

/// The mean error of a jeep that a far player drives among characters, and its mean delay in ms.
fn jeep_error(characters: usize, set_up: impl Fn(&mut Client, ObjectId)) -> (f64, f64) {
    let schema = Schema::builder().register::<Runner>(1).register::<Jeep>(2).build().unwrap();
    let config = Config::default().threads(Threads::Inline).tick_rate(60.0);
    let mut rig = Rig::new(schema, config, 1).unwrap();
    (0..2).for_each(|_| _ = rig.join(clean_link().jitter(ms(10))).unwrap());
    let jeep = rig.server.spawn(Jeep::default()).unwrap();
    let runners =
        Vec::from_iter((0..characters).map(|_| rig.server.spawn(Runner::default()).unwrap()));
    rig.run(60);
    rig.server.grant_authority(jeep, rig.seats[1].player).unwrap();
    set_up(&mut rig.seats[0].client, jeep);
    let path = |time: Time| (time.as_micros() as f64 / 2e6).sin() * 40.0;
    let (mut error, mut delay, mut poses) = (0.0, 0.0, Vec::new());
    for tick in 0..900 {
        let place = at(tick as f32 * 0.1);
        runners.iter().for_each(|&own| rig.server.set(own, Runner::STRIDE, place).unwrap());
        rig.step_frames(|index, seat, now| {
            let client = &mut seat.client;
            if index == 1 {
                let position = [path(client.server_time(now).unwrap()) as f32, 0.0, 0.0];
                _ = client.set(jeep, Jeep::POSITION, position);
                return;
            }
            client.blend_all(RUNNER, Runner::STRIDE, now, &mut poses);
            let drawn = client.blended(jeep, Jeep::POSITION, now).unwrap().position[0];
            let shown = client.render_time_of(jeep, now).unwrap();
            if tick >= 300 {
                error += (drawn - path(shown)).abs() / 600.0;
                delay += now.since(shown).as_secs_f64() * 1000.0 / 600.0;
            }
        });
    }
    (error, delay)
}

#[test]
fn a_jeep_with_a_delay_of_its_own_is_as_exact_among_characters_as_alone() {
    let delay =
        |delay| move |client: &mut Client, jeep| client.set_blend_delay(jeep, delay).unwrap();
    let (alone, shared) = (jeep_error(0, |_, _| {}), jeep_error(16, |_, _| {}));
    let own = jeep_error(16, delay(BlendDelay::Own));
    assert!(shared.0 > 10.0 * alone.0, "{shared:?} {alone:?}");
    assert!(own.0 < 1.5 * alone.0 && (own.1 - alone.1).abs() < 10.0, "{own:?} {alone:?}");
    let fixed = jeep_error(16, delay(BlendDelay::Fixed(ms(550))));
    assert!(fixed.0 < 1.5 * alone.0 && (fixed.1 - 550.0).abs() < 10.0, "{fixed:?}");
}

#[test]
fn an_object_with_a_mode_of_its_own_leaves_the_others_as_they_are() {
    let mut rig = watched(clean_link());
    let runners = [0; 3].map(|_| rig.server.spawn(Runner::default()).unwrap());
    rig.run(30);
    let modes = [None, Some(BlendMode::None), Some(BlendMode::Predict)];
    for (runner, mode) in runners.into_iter().zip(modes) {
        rig.seats[0].client.set_blend_mode(runner, mode).unwrap();
    }
    let mut drawn = [0.0; 3];
    for tick in 0..=120 {
        runners
            .iter()
            .for_each(|&own| rig.server.set(own, Runner::STRIDE, at(tick as f32)).unwrap());
        frame(&mut rig, |client, now, _| {
            drawn =
                runners.map(|own| client.blended(own, Runner::STRIDE, now).unwrap().position[0]);
        });
    }
    let [interpolated, newest, predicted] = drawn;
    assert!(
        interpolated < 114.0 && newest == 115.0 && (predicted - 120.0).abs() < 1.0,
        "{drawn:?}"
    );
}

#[test]
fn a_level_can_be_unloaded_while_its_events_wait() {
    let mut rig = watched(clean_link());
    rig.seats[0].client.place("farm", "gate", 1);
    rig.server.destroy_placed("farm", "gate").unwrap();
    let (runner, mut all) = (rig.server.spawn(Runner::default()).unwrap(), Vec::new());
    while rig.seats[0].client.peek_event().is_none() {
        frame(&mut rig, |_, _, events| assert_eq!(events, []));
    }
    rig.seats[0].client.unload_level("farm");
    (0..20).for_each(|_| frame(&mut rig, |_, _, events| all.extend(events)));
    assert!(matches!(all[..], [ClientEvent::Spawned { object, .. }] if object == runner));
}

#[test]
fn a_value_on_a_slow_rate_gets_a_delay_that_keeps_it_moving() {
    let mut rig = watched(clean_link());
    let (runner, mut drawn) = (rig.server.spawn(Runner::default()).unwrap(), Vec::new());
    rig.server.set_update_level(runner, 3).unwrap();
    for tick in 0..400 {
        rig.server.set(runner, Runner::STRIDE, at(tick as f32)).unwrap();
        frame(&mut rig, |client, now, _| {
            drawn.extend(client.blended_value(runner, Runner::STRIDE, now))
        });
    }
    let steps = drawn[300..].windows(2).map(|pair| pair[1].position[0] - pair[0].position[0]);
    assert!(steps.into_iter().all(|step| (0.9..1.1).contains(&step)));
}

#[test]
fn a_predicted_node_shows_the_players_own_writes_once_it_has_authority() {
    let mut rig =
        Rig::new(Schema::builder().register::<Jeep>(1).build().unwrap(), <_>::default(), 1)
            .unwrap();
    let (jeep, _) = (rig.server.spawn(Jeep::default()).unwrap(), rig.join(clean_link()).unwrap());
    for tick in 0..90 {
        if tick == 60 {
            assert_eq!(rig.seats[0].client.predicted(jeep, Jeep::POSITION), Some([1.0; 3]));
            rig.server.grant_authority(jeep, rig.seats[0].player).unwrap();
        }
        rig.step_frames(|_, seat, now| {
            while seat.client.next_tick(now).is_some() {
                _ = seat.client.predict(jeep, Jeep::POSITION, [1.0; 3]);
            }
        });
    }
    let (client, now) = (&mut rig.seats[0].client, rig.now);
    client.set(jeep, Jeep::POSITION, [5.0; 3]).unwrap();
    assert_eq!(client.blended(jeep, Jeep::POSITION, now).unwrap().position, [5.0; 3]);
    assert_eq!(client.predicted(jeep, Jeep::POSITION), Some([5.0; 3]));
}
