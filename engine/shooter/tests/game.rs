//! Bots use every part of the game, and every screen ends up with what the server has.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{PlayerId, Threads};
use syncgrove_shooter::types::*;
use syncgrove_shooter::{Bot, Host, KillCam, News, Player};

#[test]
fn a_game_has_rockets_jeeps_kills_chat_and_a_new_map_and_keeps_health_in_the_team() {
    let mut rig = Rig::new(schema(), Host::config().threads(Threads::Inline), 1).unwrap();
    let (mut host, mut players) = (Host::new(&mut rig.server, 1500).unwrap(), Vec::new());
    for seed in 0..6 {
        let link = LinkConfig::default().delay(Duration::from_millis(50)).loss(0.05);
        let seat = rig.join(link).unwrap();
        host.join(&mut rig.server, rig.seats[seat].player, "a name with twenty létters").unwrap();
        players.push((Bot::new(seed), Player::default()));
    }
    let (mut chat, mut seen) = (Vec::<(PlayerId, String)>::new(), [false; 4]);
    for tick in 0..1600 {
        host.step(&mut rig.server).unwrap();
        rig.step_frames(|index, seat, now| {
            let (bot, player) = &mut players[index];
            let controls = bot.play(player.view());
            for news in player.frame(&mut seat.client, now, controls).unwrap() {
                seen[0] |= matches!(news, News::Blast(_));
                if let News::Chat(from, text) = news {
                    chat.push((from, text));
                }
            }
            let view = player.view();
            seen[1] |= view.gear.jeep.is_some();
            seen[2] |= !view.rockets.is_empty();
            let scores = view.arena.and_then(|arena| seat.client.entries(arena, Arena::SCORES));
            seen[3] |= scores.into_iter().flatten().any(|(_, score)| score.kills > 1);
            for (me, figure) in
                view.me().iter().flat_map(|me| view.figures.iter().map(move |own| (me, own)))
            {
                assert_eq!(figure.health.is_some(), figure.team == me.team);
            }
            if (tick, index) == (100, 0) {
                seat.client.call(view.arena.unwrap(), Arena::SAY, Line("<b>hi".into())).unwrap();
            }
        });
        rig.events.drain(..).for_each(|event| host.handle(&mut rig.server, &event).unwrap());
        if tick == 1000 {
            rig.leave(5);
        }
    }
    assert_eq!(seen, [true; 4]);
    assert_eq!(chat, vec![(rig.seats[0].player, "<b>hi".to_owned()); 6]);
    for (seat, (_, player)) in rig.seats.iter().zip(&players) {
        let view = player.view();
        assert_eq!((view.round, view.figures.len(), view.enemies().count() / 2), (1, 5, 1));
        let scores = seat.client.entries(view.arena.unwrap(), Arena::SCORES).unwrap();
        assert_eq!(Vec::from_iter(scores.map(|(_, score)| score.name)), ["a name with twen"; 5]);
    }
}

#[test]
fn a_fallen_player_can_watch_its_fall_once_as_the_killer_saw_it() {
    let mut rig = Rig::new(schema(), Host::config().threads(Threads::Inline), 1).unwrap();
    let (mut host, mut players) = (Host::new(&mut rig.server, 9000).unwrap(), Vec::new());
    for seed in 0..4 {
        let seat = rig.join(LinkConfig::default()).unwrap();
        host.join(&mut rig.server, rig.seats[seat].player, "bot").unwrap();
        players.push((Bot::new(seed), Player::default()));
    }
    let (mut clips, mut ticks_left) = (Vec::new(), 3000);
    while ticks_left > 0 {
        host.step(&mut rig.server).unwrap();
        rig.step_frames(|index, seat, now| {
            let (bot, player) = &mut players[index];
            let controls = bot.play(player.view());
            for news in player.frame(&mut seat.client, now, controls).unwrap() {
                if let News::KillCam(clip) = news {
                    clips.push(clip);
                    ticks_left = ticks_left.min(30);
                }
            }
            if let Some(me) = player.view().me().filter(|me| index == 0 && me.body.is_down) {
                seat.client.call(me.id, Soldier::WATCH, ()).unwrap();
            }
        });
        rig.events.drain(..).for_each(|event| host.handle(&mut rig.server, &event).unwrap());
        ticks_left -= 1;
    }
    assert_eq!(clips.len(), 1);
    let (mut cam, victim) =
        (KillCam::open(clips.remove(0)).unwrap(), *players[0].1.view().me().unwrap());
    let (mut frames, mut tracers) = (0, 0);
    while let Some(news) = cam.frame(Duration::from_millis(20)).unwrap() {
        tracers +=
            news.iter().filter(|own| matches!(own, News::Tracer(..) | News::Blast(_))).count();
        frames += 1;
    }
    let (killer, seen) =
        (cam.view().me().unwrap(), cam.view().enemies().find(|own| own.id == victim.id).unwrap());
    assert!((200..=210).contains(&frames) && tracers > 0, "{frames}, {tracers}");
    assert!(killer.health.is_some() && seen.health.is_none());
    assert!(seen.body.motion.position.distance(victim.body.motion.position) < 2.0);
}
