use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{BlendMode, Client, ClientConfig, Datagrams, ObjectId, Time};

use crate::game::*;
use crate::viewer::*;

/// Flies a drone that is written on every `period`-th tick. Returns, for each frame, the local time,
/// the server time and the render time.
fn watch(rig: &mut Rig, object: ObjectId, ticks: u32, period: u32) -> Vec<[f64; 3]> {
    let mut frames = Vec::new();
    for tick in 0..ticks {
        if tick % period == 0 {
            rig.server.set(object, Drone::TIMED, at(seconds(rig.now) as f32)).unwrap();
        }
        play_tick(rig, |rig| {
            let (client, now) = (&mut rig.seats[0].client, rig.now);
            client.blended(object, Drone::TIMED, now);
            let times = [now, client.server_time(now).unwrap(), client.render_time(now).unwrap()];
            frames.push(times.map(seconds));
        });
    }
    frames
}

fn scene(link: LinkConfig, seed: u64) -> (Rig, ObjectId) {
    let mut rig = theatre(BlendMode::Interpolate, link, seed);
    let object = rig.server.spawn(drone(parked(0.0))).unwrap();
    (rig, object)
}

fn last_delay(frames: &[[f64; 3]]) -> f64 {
    frames.last().map(|[_, server, render]| server - render).unwrap()
}

#[test]
fn the_server_time_is_found_whatever_the_clients_origin() {
    let (mut rig, _) = scene(LinkConfig::default().delay(ms(50)), 0);
    let ahead = Duration::from_secs(86_400 * 400);
    let mut client = Client::new(rig.server.schema().clone(), ClientConfig::default()).unwrap();
    assert_eq!(client.server_time(Time::ZERO), None);
    let ((player, inbox), mut out) =
        (rig.server.connect(<_>::default()).unwrap(), Datagrams::default());
    for _ in 0..100 {
        client.transmit(rig.now + ahead, &mut out);
        out.iter().for_each(|datagram| _ = inbox.receive(rig.now, datagram));
        rig.server.ingest(rig.now);
        rig.tick();
        rig.outbox.datagrams(player).for_each(|it| client.receive(rig.now + ahead, it).unwrap());
        rig.now += ms(50);
    }
    let error = seconds(client.server_time(rig.now + ahead).unwrap()) - seconds(rig.now);
    assert!(error.abs() < 0.005, "{error}");
}

#[test]
fn both_times_run_evenly_on_a_rough_link() {
    for seed in 0..5 {
        let (mut rig, object) = scene(rough_link(), seed);
        let frames = watch(&mut rig, object, 300, 1);
        for pair in frames.windows(2) {
            let pace = |hand: usize| (pair[1][hand] - pair[0][hand]) / (pair[1][0] - pair[0][0]);
            assert!((0.89..1.11).contains(&pace(1)) && (0.89..1.11).contains(&pace(2)));
        }
        assert!(frames[150..].iter().all(|[now, server, _]| (server - now).abs() < 0.02));
    }
}

#[test]
fn the_delay_follows_jitter_and_the_update_rate() {
    let even = LinkConfig::default().delay(ms(50));
    let (mut rig, object) = scene(even.clone(), 1);
    let calm = last_delay(&watch(&mut rig, object, 100, 1));
    assert!((calm - 0.15).abs() < 0.01, "{calm}");
    rig.seats[0].set_link(even.clone().jitter(ms(100))).unwrap();
    assert!(last_delay(&watch(&mut rig, object, 200, 1)) > calm + 0.05);
    rig.seats[0].set_link(even).unwrap();
    let slow = last_delay(&watch(&mut rig, object, 300, 3));
    assert!((slow - 0.35).abs() < 0.01, "{slow}");
    assert!((last_delay(&watch(&mut rig, object, 200, 1)) - calm).abs() < 0.01);
}

#[test]
fn a_hitch_leaves_no_overshoot() {
    let (mut rig, object) = scene(LinkConfig::default().delay(ms(50)), 2);
    let before = watch(&mut rig, object, 100, 1);
    // The game stands still for two seconds, and then takes all that has arrived at once.
    for _ in 0..40 {
        rig.server.set(object, Drone::TIMED, at(seconds(rig.now) as f32)).unwrap();
        rig.tick();
        rig.ingest();
    }
    let seat = &mut rig.seats[0];
    while let Some((_, datagram)) = seat.down.receive(rig.now) {
        _ = seat.client.receive(rig.now, datagram);
    }
    for [now, server, render] in watch(&mut rig, object, 100, 1) {
        assert!((server - now).abs() < 0.01, "{}", server - now);
        assert!((now - render - last_delay(&before)).abs() < 0.02, "{}", now - render);
    }
}

#[test]
fn time_never_runs_backwards_when_the_path_gets_longer() {
    let (mut rig, object) = scene(LinkConfig::default(), 3);
    let mut frames = watch(&mut rig, object, 60, 1);
    rig.seats[0].down.set_config(LinkConfig::default().delay(ms(900))).unwrap();
    frames.extend(watch(&mut rig, object, 200, 1));
    assert!(frames.windows(2).all(|pair| pair[1][1] >= pair[0][1] && pair[1][2] >= pair[0][2]));
    let (client, now) = (&mut rig.seats[0].client, rig.now);
    assert_eq!(client.render_time(now), client.render_time(Time::ZERO));
}
