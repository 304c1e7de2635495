//! Keeping scopes up to date.

use std::time::Duration;

use syncgrove::{GroupKind, Relevance, Viewpoint};
use syncgrove_bench::workload::Rng;

use super::flock::{self, Body, FLYING, Field, Flock, ROUND_TRIP, RUNNING, VIEW_RADIUS};
use super::timed::warmed_up;
use super::{Group, bench_frames};

/// 200 runners are near every player, whose own group holds the half that it sees. In each tick a
/// few of those go out of sight, and others come into it.
fn line_of_sight(players: usize) -> impl FnMut() -> Duration {
    const IN_SIGHT: usize = 100;
    const SWAPS_PER_TICK: usize = 4;
    let (mut world, mut rng) = (flock::world(flock::config().relevance(Relevance::Listed)), Rng(1));
    let mut flock =
        Flock::spawn(&mut world.rig.server, 2 * IN_SIGHT, Field::of_side(300.0), RUNNING);
    let mut sights = Vec::new();
    for _ in 0..players {
        let player = world.join(ROUND_TRIP, Viewpoint::new([0.0; 3], VIEW_RADIUS));
        // The order in which this player gets to see them, round and round.
        let (server, mut order) = (&mut world.rig.server, flock.objects());
        order.sort_by_cached_key(|_| rng.next_u64());
        let group = server.create_group(GroupKind::Nearby).unwrap();
        server.join_group(group, player).unwrap();
        order[..IN_SIGHT].iter().for_each(|&object| server.add_to_group(group, object).unwrap());
        sights.push((group, order));
    }
    world.sync();
    assert!(world.rig.seats.iter().all(|seat| seat.client.objects().count() == IN_SIGHT));
    let mut oldest = 0;
    warmed_up(move || {
        let time = flock.frame_with(&mut world, |server| {
            for (group, order) in &sights {
                for place in oldest..oldest + SWAPS_PER_TICK {
                    server.remove_from_group(*group, order[place % order.len()])?;
                    server.add_to_group(*group, order[(place + IN_SIGHT) % order.len()])?;
                }
            }
            Ok(())
        });
        oldest += SWAPS_PER_TICK;
        time
    })
}

/// 300 players stand among 20,000 resting objects, and nobody sees the projectiles.
fn far_projectiles(projectiles: usize) -> impl FnMut() -> Duration {
    let (mut world, mut rng) = (flock::world(flock::config()), Rng(1));
    let town = Field::of_side(3000.0);
    for _ in 0..20_000 {
        world.rig.server.spawn(Body::at(town.point(&mut rng))).unwrap();
    }
    (0..300).for_each(|_| _ = world.join(ROUND_TRIP, town.viewpoint(&mut rng)));
    // So wide that most of them have a cell to themselves.
    let range = Field { centre: [52_500.0, 0.0], side: 20_000.0 };
    let mut flock = Flock::spawn(&mut world.rig.server, projectiles, range, FLYING);
    world.sync();
    warmed_up(move || flock.frame(&mut world))
}

/// 100 players stand in a wide field of runners. One more, who saw only 5 m far, may have come, and
/// may have gone again.
fn small_viewpoint(runners: usize, [has_come, has_gone]: [bool; 2]) -> impl FnMut() -> Duration {
    let (mut world, mut rng) = (flock::world(flock::config()), Rng(1));
    let field = Field::of_side(14_000.0);
    let mut flock = Flock::spawn(&mut world.rig.server, runners, field, RUNNING);
    (0..100).for_each(|_| _ = world.join(ROUND_TRIP, field.viewpoint(&mut rng)));
    world.sync();
    if has_come {
        let visitor = world.join(ROUND_TRIP, Viewpoint::new([0.0; 3], 5.0));
        (0..15).for_each(|_| _ = flock.frame(&mut world));
        if has_gone {
            world.rig.server.disconnect(visitor, "bye").unwrap();
        }
    }
    warmed_up(move || flock.frame(&mut world))
}

pub fn bench(group: &mut Group) {
    for players in [50, 500] {
        bench_frames(group, "line of sight", players, || line_of_sight(players));
    }
    for projectiles in [450, 750] {
        bench_frames(group, "far projectiles", projectiles, || far_projectiles(projectiles));
    }
    for runners in [5000, 50_000] {
        bench_frames(group, "before a 5 m viewpoint", runners, || {
            small_viewpoint(runners, [false; 2])
        });
        bench_frames(group, "during a 5 m viewpoint", runners, || {
            small_viewpoint(runners, [true, false])
        });
        bench_frames(group, "after a 5 m viewpoint", runners, || {
            small_viewpoint(runners, [true; 2])
        });
    }
}
