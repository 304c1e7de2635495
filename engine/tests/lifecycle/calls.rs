//! The server's calls: who runs them, and in what order with the state.

use syncgrove::{
    ClientEvent, Delivery, DisconnectReason, Error, Recipients, Relevance, Visibility,
};

use crate::game::*;

#[test]
fn a_write_a_call_and_a_despawn_in_one_tick_arrive_in_that_order() {
    // An age of zero is the tick of the spawn.
    for (seed, age) in (0..10).flat_map(|seed| [0, 1, 40].map(|age| (seed, age))) {
        let mut rig = rig(bad_link(), 2, seed);
        let object = tank(&mut rig, options());
        rig.run(age);
        rig.server.set(object, Tank::HEALTH, 0).unwrap();
        rig.server.call(object, Tank::EXPLODE, 1, Recipients::All).unwrap();
        let tick = rig.server.current_tick();
        rig.server.despawn(object).unwrap();
        assert!(!rig.server.contains(object));
        tank(&mut rig, options());
        for _ in 0..5 * SECOND {
            rig.step_with(|_, client, event| {
                if let ClientEvent::Call(call) = event {
                    assert_eq!((client.get(object, Tank::HEALTH), call.tick), (Some(0), tick));
                }
            });
        }
        for seat in 0..2 {
            let mut story = story(&rig, seat, &[(object, "it")]);
            story.retain(|line| line != "changed it");
            assert_eq!(story, ["spawned it", "called it", "despawned it"], "seed {seed}, {age}");
        }
    }
}

#[test]
fn a_call_follows_a_collection_and_hurries_a_sleeper() {
    let mut rig = rig(bad_link(), 1, 1);
    let chest = rig.server.spawn(Chest::default()).unwrap();
    rig.server.sleep(chest).unwrap();
    rig.settle();
    (0..2000).for_each(|item| _ = rig.server.push(chest, Chest::ITEMS, item).unwrap());
    rig.server.call(chest, Chest::RATTLE, (), Recipients::All).unwrap();
    rig.run(3 * SECOND);
    let events = &rig.seats[0].events;
    assert_eq!(events.iter().position(|event| matches!(event, ClientEvent::Call(_))), Some(2001));
}

#[test]
fn recipients_are_fixed_when_the_call_is_made() {
    let mut rig = rig(bad_link(), 4, 1);
    let [owner, second, third, outsider] = [0, 1, 2, 3].map(|seat| rig.player(seat));
    let object = tank(&mut rig, options().owner(owner));
    rig.server.set_visibility(outsider, object, Visibility::Hidden).unwrap();
    let all = [Recipients::Owner, Recipients::Player(second), Recipients::All];
    for (number, recipients) in (0..).zip(all.into_iter().chain([Recipients::AllExcept(third)])) {
        rig.server.call(object, Tank::EXPLODE, number, recipients).unwrap();
    }
    let refused = rig.server.call(object, Tank::EXPLODE, 9, Recipients::Player(outsider));
    assert_eq!(refused, Err(Error::NotInScope { player: outsider, object }));
    assert_eq!(rig.server.call(object, Tank::FIRE, 9, Recipients::All), Err(Error::NoSuchCall(4)));
    rig.server.set_visibility(outsider, object, Visibility::ByRules).unwrap();
    rig.settle();
    let got = [0, 1, 2, 3].map(|seat| explosions(&rig, seat));
    assert_eq!(got, [vec![0, 2, 3], vec![1, 2, 3], vec![2], vec![]]);
}

#[test]
fn call_each_gives_the_events_and_the_first_error_of_single_calls() {
    let play = |is_bulk| {
        let mut rig = rig(good_link(), 3, 1);
        let [owner, second, outsider] = [0, 1, 2].map(|seat| rig.player(seat));
        let [object, gone] = [(); 2].map(|()| tank(&mut rig, options().owner(owner)));
        rig.server.set_visibility(outsider, object, Visibility::Hidden).unwrap();
        rig.server.despawn(gone).unwrap();
        rig.settle();
        let kinds = [
            (object, Recipients::Owner),
            (object, Recipients::Player(outsider)),
            (object, Recipients::All),
            (gone, Recipients::All),
            (object, Recipients::AllExcept(owner)),
            (object, Recipients::Player(second)),
        ];
        // Enough for the server's threads to share them.
        let calls: Vec<_> = (0..1200).zip(kinds.into_iter().cycle()).collect();
        for call in [Tank::EXPLODE, Tank::SPARK] {
            let server = &mut rig.server;
            let result = match is_bulk {
                true => server.call_each(call, &calls, |&(number, (id, to))| (id, number, to)),
                false => (calls.iter())
                    .map(|&(number, (id, to))| server.call(id, call, number, to))
                    .fold(Ok(()), Result::and),
            };
            assert_eq!(result, Err(Error::NotInScope { player: outsider, object }));
        }
        rig.settle();
        [0, 1, 2].map(|seat| std::mem::take(&mut rig.seats[seat].events))
    };
    let events = play(true);
    let is_call = |event: &&ClientEvent| matches!(event, ClientEvent::Call(_));
    assert_eq!(events.each_ref().map(|own| own.iter().filter(is_call).count()), [800, 1200, 0]);
    assert_eq!(events, play(false));
}

#[test]
fn unreliable_calls_leave_in_the_order_in_which_they_were_made() {
    let mut rig = rig(good_link(), 1, 1);
    let (object, mut sparks) = (tank(&mut rig, options()), Vec::new());
    rig.settle();
    let kinds = [Recipients::All, Recipients::Player(rig.player(0))];
    for (number, recipients) in (0..4).zip(kinds.into_iter().cycle()) {
        rig.server.call(object, Tank::SPARK, number, recipients).unwrap();
    }
    for _ in 0..SECOND {
        rig.step_with(|_, client, event| {
            if let ClientEvent::Call(call) = event {
                sparks.extend(client.args(call, Tank::SPARK));
            }
        });
    }
    assert_eq!(sparks, [0, 1, 2, 3]);
}

#[test]
fn a_call_of_an_earlier_stay_never_runs_in_a_later_one() {
    for seed in 0..20 {
        let mut rig = rig(bad_link(), 1, seed);
        let object = tank(&mut rig, options().resources(&["slow"]));
        rig.server.call(object, Tank::EXPLODE, 1, Recipients::All).unwrap();
        rig.run(seed as usize);
        rig.server.set_relevance(object, Relevance::Listed).unwrap();
        rig.step();
        rig.server.set_relevance(object, Relevance::Always).unwrap();
        rig.server.call(object, Tank::EXPLODE, 2, Recipients::All).unwrap();
        rig.settle();
        rig.client(0).resource_ready("slow");
        rig.step();
        assert_eq!(explosions(&rig, 0), [2], "seed {seed}");
    }
}

#[test]
fn an_unreliable_call_runs_at_most_once_and_after_its_state() {
    let mut rig = rig(bad_link(), 1, 1);
    let (object, mut sparks) = (tank(&mut rig, options()), Vec::new());
    for number in 101..300 {
        rig.server.set(object, Tank::SCORE, number).unwrap();
        rig.server.call(object, Tank::SPARK, number, Recipients::All).unwrap();
        rig.step_with(|_, client, event| {
            if let ClientEvent::Call(call) = event {
                let number = client.args(call, Tank::SPARK);
                assert!(client.get(object, Tank::SCORE) >= number && !sparks.contains(&number));
                sparks.push(number);
            }
        });
    }
    assert!((120..190).contains(&sparks.len()), "{}", sparks.len());
}

#[test]
fn a_full_queue_fails_a_single_call_and_a_multicast_drops_only_that_player() {
    let mut rig = rig_with(config(|config| config.queue_bytes = 4096), good_link(), 2, 1);
    let (object, full) = (tank(&mut rig, options()), rig.player(0));
    while rig.server.send(full, &[], Delivery::RELIABLE).is_ok() {}
    let single = rig.server.call(object, Tank::EXPLODE, 1, Recipients::Player(full));
    assert_eq!(single, Err(Error::QueueFull));
    rig.server.call(object, Tank::SPARK, 2, Recipients::All).unwrap();
    assert_eq!(rig.server.players().count(), 2);
    rig.server.call(object, Tank::EXPLODE, 3, Recipients::All).unwrap();
    rig.run(5);
    assert_eq!([0, 1].map(|seat| rig.ending(seat)), [Some(DisconnectReason::QueueOverflow), None]);
    assert_eq!(rig.client(0).disconnect_reason(), Some(&DisconnectReason::QueueOverflow));
    assert_eq!(explosions(&rig, 1), [3]);
}

#[test]
fn a_despawned_object_gives_up_its_slot_when_its_last_recipient_is_gone() {
    let mut rig = rig_with(config(|config| config.max_objects = 1), good_link(), 1, 1);
    let object = tank(&mut rig, options().resources(&["never"]));
    rig.server.call(object, Tank::EXPLODE, 1, Recipients::All).unwrap();
    rig.server.despawn(object).unwrap();
    rig.run(10);
    rig.server.disconnect(rig.player(0), "").unwrap();
    rig.run(2);
    let next = tank(&mut rig, options());
    assert_eq!(next.to_bits().get() as u32, object.to_bits().get() as u32);
}

#[test]
fn a_flood_of_unreliable_calls_is_capped_before_the_tick_and_the_newest_run() {
    const CALLS: u32 = 400_000;
    let mut rig = rig_with(config(|config| config.queue_bytes = 4096), good_link(), 1, 1);
    let object = tank(&mut rig, options());
    rig.run(5);
    (0..CALLS).for_each(|n| rig.server.call(object, Tank::SPARK, n, Recipients::All).unwrap());
    let dropped = rig.server.player_stats(rig.player(0)).unwrap().dropped_messages;
    assert!(dropped > u64::from(CALLS) / 2, "only {dropped} were dropped");
    rig.run(5);
    let sparks = rig.seats[0].events.iter().filter_map(|event| match event {
        ClientEvent::Call(call) => rig.seats[0].client.args(call, Tank::SPARK),
        _ => None,
    });
    let sparks: Vec<_> = sparks.collect();
    assert!(sparks.len() > 10 && sparks.iter().copied().eq(CALLS - sparks.len() as u32..CALLS));
}
