//! Calls, a short budget and a high tick rate.

use std::time::Duration;

use syncgrove::{Bandwidth, ClientEvent, GroupKind, Recipients, Relevance, Viewpoint};

use super::flock::{self, Body, FLYING, Field, Flock, ROUND_TRIP, RUNNING, Shot, VIEW_RADIUS};
use super::timed::warmed_up;
use super::{Group, bench_frames};

const FAST_TICK_RATE: u16 = 128;

/// Each player is alone with its avatar, which makes a call to all who have it in each tick. The
/// avatars and the players may all be in one `Nearby` group.
fn multicasts(players: usize, are_spotted: bool) -> impl FnMut() -> Duration {
    let (mut world, mut avatars) = (flock::world(flock::config()), Vec::new());
    let group = world.rig.server.create_group(GroupKind::Nearby).unwrap();
    for index in 0..players {
        let position = [index % 32, index / 32, 0].map(|place| place as f32 * 1000.0);
        let player = world.join(ROUND_TRIP, Viewpoint::new(position, VIEW_RADIUS));
        let server = &mut world.rig.server;
        let avatar = server.spawn(Body::at(position)).unwrap();
        if are_spotted {
            server.join_group(group, player).unwrap();
            server.add_to_group(group, avatar).unwrap();
            server.set_relevance(avatar, Relevance::Listed).unwrap();
        }
        avatars.push(avatar);
    }
    world.sync();
    let mut frames = 0;
    warmed_up(move || {
        let time = world.frame(|server| {
            avatars.iter().try_for_each(|&avatar| {
                server.call(avatar, Body::FIRE, Shot { weapon: 1 }, Recipients::All)
            })
        });
        frames += 1;
        let events = world.rig.seats.iter().flat_map(|seat| &seat.events);
        let calls = events.filter(|event| matches!(event, ClientEvent::Call(_))).count();
        assert!(frames < 10 || calls == players, "{players} players ran {calls} calls");
        time
    })
}

/// One player has every object in scope, and a budget for few of their moves.
fn short_budget(objects: usize) -> impl FnMut() -> Duration {
    let mut world = flock::world(flock::config());
    let mut flock = Flock::spawn(&mut world.rig.server, objects, Field::of_side(4000.0), FLYING);
    let player = world.join(ROUND_TRIP, Viewpoint::new([0.0; 3], 5000.0));
    // The budget begins after the join, which it would draw out.
    world.sync();
    assert_eq!(world.rig.seats[0].client.objects().count(), objects);
    let mut bandwidth = Bandwidth::default();
    bandwidth.bytes_per_second = Some(32_000);
    world.rig.server.set_bandwidth(player, bandwidth).unwrap();
    warmed_up(move || flock.frame(&mut world))
}

/// 16 players see 500 runners. At this rate the default history is 125 ms long.
fn fast_ticks(round_trip: Duration) -> impl FnMut() -> Duration {
    let mut world = flock::world(flock::config().tick_rate(FAST_TICK_RATE.into()));
    let mut flock = Flock::spawn(&mut world.rig.server, 500, Field::of_side(200.0), RUNNING);
    (0..16).for_each(|_| _ = world.join(round_trip, Viewpoint::new([0.0; 3], VIEW_RADIUS)));
    world.sync();
    // Rate control takes some round trips to allow this much.
    (0..5 * FAST_TICK_RATE).for_each(|_| _ = flock.frame(&mut world));
    let before = world.rig.seats[0].down.stats().sent_bytes;
    (0..FAST_TICK_RATE).for_each(|_| _ = flock.frame(&mut world));
    let bytes = world.rig.seats[0].down.stats().sent_bytes - before;
    println!("with a round trip of {round_trip:?}, one player gets {bytes} bytes per second");
    move || flock.frame(&mut world)
}

pub fn bench(group: &mut Group) {
    for players in [100, 1000] {
        bench_frames(group, "multicasts", players, || multicasts(players, false));
        bench_frames(group, "multicasts in a group", players, || multicasts(players, true));
    }
    for objects in [2000, 20_000] {
        bench_frames(group, "short budget", objects, || short_budget(objects));
    }
    for round_trip in [100, 150].map(Duration::from_millis) {
        bench_frames(group, "128 Hz", format!("{round_trip:?}"), || fast_ticks(round_trip));
    }
}
