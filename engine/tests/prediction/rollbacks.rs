//! A prediction is taken back when, and only when, the server disagrees.

use syncgrove::sim::LinkConfig;
use syncgrove::{Error, SpawnOptions};

use crate::game::*;

#[test]
fn a_shared_step_on_a_clean_link_never_rolls_back_although_it_rounds() {
    for (delay, frame_rate) in [(0, 60.0), (75, 60.0), (75, 25.0), (200, 144.0)] {
        let mut game = Game::new(LinkConfig::default().delay(ms(delay)), 1);
        game.rig.seats[0].set_frame_rate(frame_rate).unwrap();
        game.play(240, |_| run(0));
        game.play(1200, restless);
        game.assert_agreement();
        assert_eq!(game.rollbacks, [], "{delay} ms, {frame_rate} frames");
        assert!(game.rig.server.get(game.runner, Runner::JUMPS) > Some(20));
    }
}

#[test]
fn a_move_that_the_server_blocks_is_rolled_back_although_nothing_changes() {
    let mut game = Game::new(clean_link(), 1);
    game.wall = 0.0;
    game.play(30, |_| run(1));
    let (runner, rollback) = (game.runner, game.rollbacks[0].clone());
    let first_move = game.new_steps().find(|(_, keys)| keys.run == 1).unwrap().0;
    assert_eq!(
        (rollback.object, rollback.node, rollback.tick),
        (runner, Runner::STRIDE.id(), first_move)
    );
    let predicted = game.client().mispredicted(&rollback, Runner::STRIDE).unwrap();
    let confirmed = game.client().corrected(&rollback, Runner::STRIDE).unwrap();
    assert!(predicted.speed > 0.8 && confirmed.speed.abs() < 0.05 && confirmed.position[0] == 0.0);
    assert_eq!(game.client().mispredicted(&rollback, Runner::JUMPS), None);
    game.assert_agreement();
}

#[test]
fn one_surprise_replays_each_later_tick_once_with_its_own_input_and_a_flag() {
    let mut game = Game::new(clean_link(), 1);
    game.play(60, restless);
    let tick = game.rig.server.current_tick();
    game.rig.server.set(game.runner, Runner::JUMPS, 500).unwrap();
    game.play(60, restless);
    let [rollback] = &game.rollbacks[..] else { panic!("{:?}", game.rollbacks) };
    // Its unit is on a slow rate, which a predicted one is exempt from.
    assert_eq!((rollback.node, rollback.tick), (Runner::JUMPS.id(), tick));
    let replayed = game.steps.iter().filter(|(step, _)| step.is_replay);
    let original = game.new_steps().filter(|&(own, _)| own > tick);
    assert!(rollback.replayed_ticks >= 9);
    assert_eq!(
        Vec::from_iter(replayed.map(|&(step, keys)| (step.tick, keys))),
        Vec::from_iter(original.take(rollback.replayed_ticks as usize))
    );
    game.assert_agreement();
}

#[test]
fn a_state_at_or_past_the_clients_tick_is_still_compared() {
    let mut game = Game::new(clean_link(), 1);
    game.rig.seats[0].is_stalled = true;
    game.play(20, restless);
    game.rig.server.set(game.runner, Runner::JUMPS, 9).unwrap();
    game.play(20, restless);
    let (last, runner) = (game.steps.last().unwrap().0.tick, game.runner);
    game.rig.seats[0].is_stalled = false;
    game.play(1, |_| run(0));
    let [rollback] = &game.rollbacks[..] else { panic!("{:?}", game.rollbacks) };
    assert!(rollback.tick > last && rollback.replayed_ticks == 0);
    assert_eq!(game.client().predicted(runner, Runner::JUMPS), Some(9));
    game.assert_agreement();
    assert_eq!(game.rollbacks.len(), 1);
}

/// The runner pushes a hundred crates that are nobody's, each of which follows the one before.
#[test]
fn objects_that_depend_on_each_other_are_replayed_together_from_one_tick() {
    let mut game = Game::new(clean_link().jitter(ms(20)).loss(0.02), 5);
    let mut chain = vec![game.runner];
    chain.extend((0..100).map(|_| game.rig.server.spawn(Runner::default()).unwrap()));
    game.play(60, |_| run(0));
    let pushed =
        |before: Stride, own: Stride| Stride { speed: before.speed, ..advance(own, run(0)) };
    let play = |game: &mut Game, ticks| {
        for _ in 0..ticks {
            for pair in chain.windows(2).rev() {
                let [before, own] = [0, 1].map(|at| game.rig.server.get(pair[at], Runner::STRIDE));
                let own = pushed(before.unwrap(), own.unwrap());
                game.rig.server.set(pair[1], Runner::STRIDE, own).unwrap();
            }
            let (runner, rollbacks) = (game.runner, &mut Vec::new());
            game.serve();
            game.rig.step_frames(|_, seat, now| {
                let client = &mut seat.client;
                client.set_input(runner, Runner::KEYS, restless(now)).unwrap();
                rollbacks.extend(client.rollback());
                while client.next_tick(now).is_some() {
                    for pair in chain.windows(2).rev() {
                        let [before, own] =
                            [0, 1].map(|at| client.predicted(pair[at], Runner::STRIDE));
                        let own = pushed(before.unwrap(), own.unwrap());
                        client.predict(pair[1], Runner::STRIDE, own).unwrap();
                    }
                    simulate(client, runner);
                }
            });
            game.rollbacks.append(rollbacks);
        }
    };
    play(&mut game, 200);
    let (guessed, _) = (game.stats().guessed, game.rollbacks.clear());
    play(&mut game, 100);
    game.rig.server.set(chain[40], Runner::STRIDE, Stride { speed: 15.0, ..at(3.0) }).unwrap();
    play(&mut game, 100);
    assert_eq!(game.stats().guessed, guessed);
    let [rollback] = &game.rollbacks[..] else { panic!("{:?}", game.rollbacks) };
    assert!(chain[40..46].contains(&rollback.object));
}

#[test]
fn poses_are_drawn_between_predicted_ticks_and_a_correction_fades() {
    let mut game = Game::new(clean_link(), 1);
    game.rig.seats[0].set_frame_rate(240.0).unwrap();
    game.play(240, |_| run(1));
    let (runner, mut drawn) = (game.runner, Vec::new());
    let mut play = |game: &mut Game, ticks| {
        drawn.drain(..drawn.len().saturating_sub(1));
        for _ in 0..ticks {
            game.serve();
            game.rig.step_frames(|_, seat, now| {
                seat.client.rollback();
                while seat.client.next_tick(now).is_some() {
                    simulate(&mut seat.client, runner);
                }
                drawn.push(seat.client.blended(runner, Runner::STRIDE, now).unwrap().position[0]);
            });
        }
        let moves = drawn.windows(2).map(|pair| pair[1] - pair[0]);
        (
            moves.clone().fold(f64::MAX, f64::min),
            moves.fold(f64::MIN, f64::max),
            drawn[drawn.len() - 1],
        )
    };
    let (least, most, _) = play(&mut game, 60);
    assert!(least > 0.028 && most < 0.038, "{least} to {most}");

    let shove = |game: &mut Game, metres| {
        let own = game.rig.server.get(runner, Runner::STRIDE).unwrap();
        Stride { speed: own.speed, ..at(own.position[0] + metres) }
    };
    let shoved = shove(&mut game, 2.0);
    game.rig.server.set(runner, Runner::STRIDE, shoved).unwrap();
    let (_, most, last) = play(&mut game, 30);
    assert!((0.06..0.14).contains(&most), "{most}");
    let predicted = game.client().predicted(runner, Runner::STRIDE).unwrap().position[0];
    assert!((0.0..0.14).contains(&(f64::from(predicted) - last)));

    let moved = shove(&mut game, 2.0);
    game.rig.server.teleport(runner, Runner::STRIDE, moved).unwrap();
    assert!(play(&mut game, 30).1 > 2.0);

    game.client().stop_predicting(runner);
    drawn.drain(..drawn.len() - 1);
    for _ in 0..30 {
        game.serve();
        game.rig.step_frames(|_, seat, now| {
            drawn.push(seat.client.blended(runner, Runner::STRIDE, now).unwrap().position[0]);
        });
    }
    assert!(drawn.windows(2).all(|pair| (pair[1] - pair[0]).abs() < 0.1), "{drawn:?}");
}

#[test]
fn a_still_world_falls_quiet_once_the_client_stops_predicting() {
    let mut game = Game::new(clean_link(), 1);
    let runner = game.runner;
    let age = |game: &mut Game| {
        let confirmed = game.client().confirmed_tick(runner, Runner::JUMPS.id()).unwrap();
        game.rig.server.current_tick().since(confirmed)
    };
    assert!(age(&mut game) < 8);
    game.client().stop_predicting(runner);
    game.rig.run(120);
    assert!(age(&mut game) > 100);
}

#[test]
fn predictions_survive_an_outage_and_end_with_their_object() {
    let mut game = Game::new(poor_link(), 3);
    game.rig.seats[0].set_link(LinkConfig::default().loss(1.0)).unwrap();
    game.play(300, restless);
    let newest = game.client().server_tick().unwrap();
    assert!((42..50).contains(&game.steps.last().unwrap().0.tick.since(newest)));
    game.rig.seats[0].set_link(poor_link()).unwrap();
    game.play(120, restless);
    game.assert_agreement();

    let (runner, player) = (game.runner, game.rig.seats[0].player);
    let outside = game.client().predict(runner, Runner::JUMPS, 1).unwrap_err();
    assert!(outside.to_string().contains("next_tick"), "{outside}");
    game.rig.server.despawn(runner).unwrap();
    let options = SpawnOptions::default().owner(player);
    game.runner = game.rig.server.spawn_with(Runner::default(), options).unwrap();
    game.rig.run(30);
    assert_eq!(game.client().predicted(runner, Runner::JUMPS), None);
    assert_eq!(game.client().predict(runner, Runner::JUMPS, 1), Err(Error::NoSuchObject(runner)));
    game.play(60, restless);
    game.assert_agreement();
}
