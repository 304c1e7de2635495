//! The shooter, with its bots behind an edge.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use syncgrove::{ClientConfig, ObjectId, Outbox, PlayerOptions, Server, Threads, Tick, Time};
use syncgrove_nats::{NatsConfig, NatsOrigin};
use syncgrove_net::{NetClient, Trust};
use syncgrove_shooter::{Bot, Host, News, Player, Ruling, types};

use crate::processes::{Nats, Process};

const BOTS: u64 = 8;
const FRAME: Duration = Duration::from_micros(16_667);
/// Clocks settle before them, and the last shots are judged after them.
const MEASURED: std::ops::Range<u64> = 300..1500;

/// It prints `hit_agreement`, which real time and a busy machine decide. `run shooter --edge` holds it to
/// its target on a simulated clock.
#[test]
#[ignore = "needs nats-server"]
fn the_shooter_plays_through_an_edge() {
    let nats = Nats::new("");
    let mut server = Server::new(types::schema(), Host::config().threads(Threads::Inline)).unwrap();
    let mut origin =
        NatsOrigin::connect(&mut server, &NatsConfig::new(&nats.url(), "world")).unwrap();
    let mut host = Host::new(&mut server, u64::MAX).unwrap();
    let mut edge = Process::tool(&format!("edge --threads 1 --nats {}", nats.url()));
    let mut starting = Some(std::thread::spawn(move || (edge.json(), edge)));
    let (mut edge, mut bots, mut first) = (None, Vec::new(), None);
    // Whom each shot has hit for its shooter, and for the server.
    let mut shots = BTreeMap::<(Tick, ObjectId), [Option<ObjectId>; 2]>::new();

    let (started, mut outbox) = (Instant::now(), Outbox::default());
    while first.is_none_or(|first| server.current_tick().since(first) < MEASURED.end + 120) {
        if let Some(started) = starting.take_if(|own| own.is_finished()) {
            let (contact, process) = started.join().unwrap();
            let text = |key: &str| contact[key].as_str().unwrap();
            let (address, trust) = (
                text("address").parse().unwrap(),
                Trust::pinned(text("fingerprint").parse().unwrap()),
            );
            let connect = || {
                NetClient::connect(address, &trust, b"", types::schema(), ClientConfig::default())
            };
            bots.extend(
                (0..BOTS).map(|seed| (connect().unwrap(), Bot::new(seed), Player::default())),
            );
            (edge, first) = (Some(process), Some(server.current_tick()));
        }
        let (now, tick) = (Time::from(started.elapsed()), server.current_tick());
        origin.receive(&mut server, now);
        server.ingest(now);
        while let Some(join) = server.poll_edge_join() {
            let player = server.accept_edge_join(join, PlayerOptions::default()).unwrap();
            host.join(&mut server, player, "bot").unwrap();
        }
        while let Some(event) = server.poll_event() {
            host.handle(&mut server, &event).unwrap();
        }
        for ruling in host.step(&mut server).unwrap() {
            if let Ruling::Shot(soldier, hit) = ruling {
                shots.entry((tick, soldier)).or_default()[1] = hit;
            }
        }
        server.tick_at(now, Time::from(FRAME * tick.0 as u32), &mut outbox);
        origin.publish(&server);

        for (client, bot, player) in &mut bots {
            client.receive().unwrap();
            let (now, controls) = (client.now(), bot.play(player.view()));
            for news in player.frame(client, now, controls).unwrap() {
                if let (News::Shot(tick, hit), Some(soldier)) = (news, player.view().soldier) {
                    shots.entry((tick, soldier)).or_default()[0] = hit;
                }
            }
            client.transmit();
        }
        std::thread::sleep((FRAME * tick.0 as u32).saturating_sub(started.elapsed()));
    }
    drop(edge);

    shots.retain(|(tick, _), _| MEASURED.contains(&tick.since(first.unwrap())));
    let agreed = shots.values().filter(|[seen, judged]| seen == judged);
    let (hits, agreed) =
        (agreed.clone().filter(|[seen, _]| seen.is_some()).count(), agreed.count());
    println!("{} shots, hit_agreement {:.4}", shots.len(), agreed as f64 / shots.len() as f64);
    assert!(hits > 20 && bots.iter().all(|(client, ..)| client.is_connected()), "{hits} hits");
}
