//! The server gets one input for each tick, whatever the link or the player does.

use syncgrove::sim::LinkConfig;
use syncgrove::{
    BlendConfig, CallDef, ClientConfig, Error, FieldDef, FieldKind, NodeDef, PlayerOptions, Schema,
    ServerEvent, SpawnOptions, Tick, Time, TypeDef, limits,
};

use crate::game::*;

/// Each input that the server has used since a tick is the one that the client has simulated.
#[track_caller]
fn assert_same_inputs(game: &Game, since: Tick) {
    let mut compared = 0;
    for (tick, keys) in game.new_steps().filter(|&(tick, _)| tick >= since) {
        if let Some(served) = game.served.get(&tick).filter(|served| !served.is_guess) {
            assert_eq!(served.value, keys, "{tick}");
            compared += 1;
        }
    }
    assert!(compared > 50, "{compared}");
}

#[test]
fn inputs_arrive_in_time_over_a_poor_link_at_any_frame_rate() {
    for (seed, frame_rate) in [(1, 24.0), (2, 60.0), (3, 144.0), (4, 1000.0)] {
        let mut game = Game::new(poor_link(), seed);
        game.rig.seats[0].set_frame_rate(frame_rate).unwrap();
        game.play(180, restless);
        let (before, since) = (game.stats(), game.rig.server.current_tick());
        game.play(3000, restless);
        let after = game.stats();
        assert_eq!((after.ticks - before.ticks, after.refused, after.clamped_views), (3000, 0, 0));
        assert!(after.guessed - before.guessed <= 9, "{frame_rate}: {after:?}");
        let ticks: Vec<_> = game.new_steps().map(|(tick, _)| tick.0).collect();
        assert!(ticks.windows(2).all(|pair| pair[1] == pair[0] + 1));
        assert_same_inputs(&game, since);
        game.assert_agreement();
    }
}

#[test]
fn an_action_goes_to_one_tick_whether_frames_are_shorter_or_longer() {
    for frame_rate in [20.0, 500.0] {
        let mut game = Game::new(clean_link(), 1);
        game.rig.seats[0].set_frame_rate(frame_rate).unwrap();
        game.play(240, |_| run(0));
        let (mut next, mut pressed) = (Time::ZERO, 0);
        game.play(300, |now| {
            let jump = now >= next;
            (next, pressed) = if jump { (now + ms(170), pressed + 1) } else { (next, pressed) };
            Keys { jump, shot: jump.then_some(pressed), ..run(1) }
        });
        game.play(60, |_| run(0));
        assert_eq!(game.rig.server.get(game.runner, Runner::JUMPS), Some(pressed));
        let shots = game.served.values().filter_map(|input| input.value.shot);
        assert_eq!(Vec::from_iter(shots), Vec::from_iter(1..=pressed));
    }
}

#[test]
fn a_guess_repeats_held_state_and_no_action_until_the_player_counts_as_silent() {
    let mut game = Game::new(clean_link(), 1);
    let keys = Keys { run: 1, jump: true, shot: Some(7) };
    game.play(60, |_| keys);
    game.rig.seats[0].up.set_config(LinkConfig::default().loss(1.0)).unwrap();
    game.served.clear();
    game.play(200, |_| keys);
    let guesses: Vec<_> =
        game.served.values().filter(|input| input.is_guess).map(|input| input.value).collect();
    assert!(guesses.len() > 190);
    assert_eq!(guesses[..120], [run(1); 120]);
    assert!(guesses[121..].iter().all(|&keys| keys == Keys::default()));

    game.rig.seats[0].set_link(clean_link()).unwrap();
    game.assert_agreement();
    assert!(!game.served.values().last().unwrap().is_guess);
}

#[test]
fn a_change_of_the_input_delay_leaves_one_input_for_each_tick() {
    let mut game = Game::new(clean_link(), 1);
    let (lead, since, guessed) =
        (game.lead(), game.rig.server.current_tick(), game.stats().guessed);
    for delay in [4, 0, 7, 2, 32, 0] {
        game.client().set_input_delay(delay).unwrap();
        game.play(420, restless);
        // It is never behind the states that it gets.
        let expected = lead - i64::from(delay).min(9);
        assert!((game.lead() - expected).abs() <= 1, "{delay}: {} for {expected}", game.lead());
    }
    assert_eq!((game.stats().guessed, game.stats().refused), (guessed, 0));
    assert_eq!(game.rollbacks, []);
    assert_same_inputs(&game, since);
    game.client().set_input_delay(8).unwrap();
    game.play(240, restless);
    game.client().set_input_delay(0).unwrap();
    let before = game.lead();
    game.play(10, restless);
    assert!(game.lead() <= before + 2, "the clock has jumped");
    assert!(matches!(game.client().set_input_delay(33), Err(Error::Limit { .. })));
}

#[test]
fn a_delayed_input_takes_effect_that_many_ticks_later() {
    let mut game = Game::new(clean_link(), 1);
    game.client().set_input_delay(3).unwrap();
    game.play(200, |_| run(0));
    game.steps.clear();
    game.play(6, |_| run(1));
    assert_eq!(game.new_steps().position(|(_, keys)| keys.run == 1), Some(3));
}

#[test]
fn after_a_hitch_the_lead_recovers_without_overshoot() {
    for (seed, link) in [(1, clean_link()), (2, poor_link())] {
        let mut game = Game::new(link, seed);
        let mut leads = Vec::new();
        let mut play = |game: &mut Game, ticks| {
            leads.clear();
            for _ in 0..ticks {
                game.play(1, restless);
                leads.push(game.lead());
            }
            (*leads.iter().min().unwrap(), *leads.iter().max().unwrap())
        };
        let (least, most) = play(&mut game, 600);
        game.rig.seats[0].is_stalled = true;
        game.play(30, restless);
        game.rig.seats[0].is_stalled = false;
        let since = game.rig.server.current_tick();
        let (low, high) = play(&mut game, 10);
        assert!(low >= least - 1 && high <= most, "{low}..{high} after {least}..{most}");
        let guessed = game.stats().guessed;
        let (low, high) = play(&mut game, 240);
        assert!(low >= least - 1 && high <= most, "{low}..{high} after {least}..{most}");
        assert!(game.stats().guessed <= guessed + 1);
        assert!(game.new_steps().map(|(tick, _)| tick).is_sorted_by(|a, b| a < b));
        assert_same_inputs(&game, since);
        game.assert_agreement();
    }
}

#[test]
fn the_lead_follows_a_step_in_latency_both_ways() {
    let mut game = Game::new(clean_link(), 1);
    let lead = game.lead();
    for (delay, expected) in [(175, lead + 6), (25, lead - 3)] {
        game.rig.seats[0].set_link(LinkConfig::default().delay(ms(delay))).unwrap();
        game.play(360, restless);
        let guessed = game.stats().guessed;
        game.play(120, restless);
        assert!((game.lead() - expected).abs() <= 1, "{} for {expected}", game.lead());
        assert_eq!(game.stats().guessed, guessed);
    }
    game.assert_agreement();
}

#[test]
fn a_player_whose_clock_runs_fast_gains_no_tick() {
    let (mut fair, mut fast) = (Game::new(clean_link(), 1), Game::new(clean_link(), 1));
    fair.play(300, |_| run(1));
    let (start, runner, mut out) = (fast.rig.now, fast.runner, <_>::default());
    for _ in 0..300 {
        fast.serve();
        fast.rig.tick();
        let (now, seat) = (fast.rig.now, &mut fast.rig.seats[0]);
        let own = now + now.since(start) * 2;
        while let Some((_, datagram)) = seat.down.receive(now) {
            _ = seat.client.receive(own, datagram);
        }
        seat.client.set_input(runner, Runner::KEYS, run(1)).unwrap();
        while seat.client.next_tick(own).is_some() {}
        seat.client.transmit(own, &mut out);
        out.iter().for_each(|datagram| seat.up.send(now, datagram));
        fast.rig.ingest();
    }
    let distance = |game: &Game| game.rig.server.get(runner, Runner::STRIDE).unwrap().position[0];
    assert!(distance(&fair) > 30.0 && distance(&fast) <= distance(&fair));
    assert_eq!(fast.stats().ticks, fair.stats().ticks);
    assert!(fast.stats().buffered > 4 * fair.stats().buffered, "{:?}", fast.stats());
}

#[test]
fn a_player_who_claims_an_old_view_gets_no_longer_rewind_and_is_counted() {
    let mut game = Game::new(clean_link(), 1);
    let age = |game: &Game| {
        let (&tick, input) = game.served.last_key_value().unwrap();
        game.rig.server.time_of(tick).since(input.seen).as_millis()
    };
    assert!((180..260).contains(&age(&game)), "{}", age(&game));
    assert_eq!(game.stats().clamped_views, 0);
    let config = BlendConfig::default().delay_intervals(100.0).max_delay(ms(900));
    game.client().set_blend_config(config).unwrap();
    game.play(120, restless);
    // The round trip, `max_view_delay`, six ticks and the present one.
    assert!((410..=440).contains(&age(&game)), "{}", age(&game));
    assert!(game.stats().clamped_views > 60);
    let served = game.served.values().skip_while(|input| input.is_guess);
    assert!(served.map(|input| input.seen).is_sorted());
}

#[test]
fn inputs_follow_the_owner() {
    let mut game = Game::new(clean_link(), 1);
    let (runner, second) = (game.runner, game.rig.join(clean_link()).unwrap());
    game.play(60, |_| run(1));
    let refusal = game.rig.seats[second].client.set_input(runner, Runner::KEYS, run(-1));
    assert_eq!(refusal, Err(Error::NotOwner(runner)));

    game.rig.server.set_owner(runner, Some(game.rig.seats[second].player)).unwrap();
    let mut served = Vec::new();
    for _ in 0..60 {
        let input = game.rig.server.input(runner, Runner::KEYS).unwrap();
        served.push((input.value.run, input.is_guess));
        game.rig.step_frames(|index, seat, now| {
            // The first has not polled the event, so it cannot know.
            let result = seat.client.set_input(runner, Runner::KEYS, run([1, -1][index]));
            assert!(result.is_ok() || index == 1);
            while seat.client.next_tick(now).is_some() {}
        });
    }
    served.dedup();
    assert_eq!(served, [(0, true), (-1, false)]);
}

#[test]
fn a_player_steers_up_to_the_limit_of_objects_and_then_leaves() {
    let mut rig = rig(1);
    rig.join(poor_link()).unwrap();
    let (player, count) = (rig.seats[0].player, limits::MAX_INPUTS);
    let options = SpawnOptions::default().owner(player);
    let runners: Vec<_> =
        (0..=count).map(|_| rig.server.spawn_with(Runner::default(), options).unwrap()).collect();
    rig.run(60);
    for _ in 0..240 {
        rig.step_frames(|_, seat, now| {
            for (at, &runner) in runners.iter().enumerate() {
                let keys = Keys { shot: Some(at as u16), ..restless(now) };
                assert_eq!(seat.client.set_input(runner, Runner::KEYS, keys).is_ok(), at < count);
            }
            while seat.client.next_tick(now).is_some() {}
        });
    }
    let stats = rig.server.player_stats(player).unwrap().inputs;
    assert!(stats.ticks > 200 * count as u64 && stats.guessed * 50 < stats.ticks, "{stats:?}");
    assert_eq!(rig.server.input(runners[9], Runner::KEYS).unwrap().value.shot, Some(9));

    rig.leave(0);
    let has_left = |event: &ServerEvent| matches!(event, ServerEvent::Disconnected { .. });
    assert!(rig.run_until(30, |rig| rig.events.iter().any(has_left)));
    let input = rig.server.input(runners[9], Runner::KEYS).unwrap();
    assert_eq!((input.value, input.is_guess), (Keys::default(), true));
}

#[test]
fn a_client_with_an_older_input_steers_with_the_fields_that_it_has() {
    #[derive(syncgrove::SyncData, Clone, Copy)]
    struct OldKeys {
        #[sync(range = -1..=1)]
        run: i8,
    }
    #[derive(syncgrove::SyncTree)]
    #[sync(input(id = 1, name = KEYS, args = OldKeys))]
    struct OldRunner;

    let (mut rig, old) = (rig(1), Schema::builder().register::<OldRunner>(1).build().unwrap());
    rig.join_with(old, PlayerOptions::default(), ClientConfig::default(), clean_link()).unwrap();
    let options = SpawnOptions::default().owner(rig.seats[0].player);
    let runner = rig.server.spawn_with(Runner::default(), options).unwrap();
    for _ in 0..90 {
        rig.step_frames(|_, seat, now| {
            _ = seat.client.set_input(runner, OldRunner::KEYS, OldKeys { run: -1 });
            while seat.client.next_tick(now).is_some() {}
        });
    }
    let input = rig.server.input(runner, Runner::KEYS).unwrap();
    assert_eq!((input.value, input.is_guess), (run(-1), false));
}

#[test]
fn a_schema_file_keeps_inputs_and_rewinds_and_mistakes_name_their_cause() {
    let text = schema().to_toml();
    assert!(
        ["[[type.input]]", "one_off = true", "rewind = true"].iter().all(|own| text.contains(own))
    );
    assert_eq!(Schema::from_toml(&text).unwrap().to_toml(), text);

    let action = || [FieldDef::new("fire", FieldKind::Bool).one_off()];
    let wide = (0..25).map(|at| FieldDef::new(format!("key{at}"), FieldKind::Bool));
    for (def, cause) in [
        (TypeDef::new(1, "a", [NodeDef::data(1, "b", action())]), "only the field of an input"),
        (TypeDef::new(1, "a", []).call(CallDef::input(1, "b", wide)), "bytes in an input"),
    ] {
        let error = Schema::builder().define(def).build().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_server_that_runs_several_ticks_at_once_gets_an_input_for_each() {
    for burst in [2, 4, 6] {
        let mut game = Game::new(clean_link(), 1);
        let (runner, mut guessed) = (game.runner, 0);
        game.rig.simulated = Some(game.rig.now);
        for frame in 0..900 {
            if frame % burst == 0 {
                for _ in 0..burst {
                    game.serve();
                    game.rig.tick();
                    game.rig.simulated = game.rig.simulated.map(|time| time + TICK);
                }
            }
            game.rig.deliver();
            let (now, client) = (game.rig.now, game.client());
            client.set_input(runner, Runner::KEYS, restless(now)).unwrap();
            while client.next_tick(now).is_some() {}
            game.rig.transmit();
            let simulated = game.rig.simulated;
            game.rig.ingest();
            game.rig.simulated = simulated;
            guessed = if frame == 300 { game.stats().guessed } else { guessed };
        }
        assert_eq!(game.stats().guessed, guessed, "{burst}");
    }
}

#[test]
fn after_a_stall_of_the_server_the_lead_is_back_within_seconds() {
    let mut game = Game::new(clean_link(), 1);
    let (lead, runner) = (game.lead(), game.runner);
    for _ in 0..300 {
        game.rig.deliver();
        let (now, client) = (game.rig.now, game.client());
        while client.next_tick(now).is_some() {
            simulate(client, runner);
        }
        game.rig.transmit();
        game.rig.ingest();
    }
    game.play(30, restless);
    assert!(game.lead() <= lead + 36, "{}", game.lead());
    game.play(240, restless);
    assert!((game.lead() - lead).abs() <= 1, "{} for {lead}", game.lead());
    game.assert_agreement();
}

#[test]
fn a_shot_keeps_the_view_and_the_held_state_of_its_own_frame_also_after_a_hitch() {
    let mut game = Game::new(clean_link(), 1);
    game.rig.seats[0].set_frame_rate(300.0).unwrap();
    let (runner, mut views) = (game.runner, Vec::<Time>::new());
    for tick in 0..400 {
        game.serve();
        game.rig.seats[0].is_stalled = tick % 50 >= 45;
        game.rig.step_frames(|_, seat, now| {
            let last =
                views.len().checked_sub(1).filter(|_| tick % 10 == 0 && views.len() % 5 == 0);
            let keys = Keys { shot: last.map(|last| last as u16), ..run(last.is_some().into()) };
            seat.client.set_input(runner, Runner::KEYS, keys).unwrap();
            while seat.client.next_tick(now).is_some() {}
            views.extend(seat.client.render_time(now));
        });
    }
    let shots = game.served.values().filter_map(|input| Some((input, input.value.shot?)));
    assert!(shots.clone().count() > 30);
    for (input, frame) in shots {
        let error = input.seen.as_micros().abs_diff(views[usize::from(frame)].as_micros());
        assert!(error <= 500 && input.value.run == 1, "{input:?} is {error} off");
    }
}
