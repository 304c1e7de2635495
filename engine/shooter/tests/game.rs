//! Bots use every part of the game, and every screen ends up with what the server has.

use std::time::Duration;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{PlayerId, Threads};
use syncgrove_shooter::types::*;
use syncgrove_shooter::{Bot, Host, News, Player};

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
