//! An edge, the origin or the link between them fails.

use syncgrove::feed::EdgeConfig;
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::*;

use crate::edges::{Cluster, new_edge};
use crate::game::*;

fn closed(reason: &str) -> DisconnectReason {
    DisconnectReason::ClosedByServer(reason.into())
}

#[test]
fn after_a_pause_or_a_cut_players_are_right_again_and_have_every_reliable_call() {
    for (is_cut, ticks) in
        [(true, 1), (true, 20), (true, 150), (false, 5), (false, 20), (false, 150)]
    {
        let mut cluster = Cluster::new(2);
        let mut game = Game::new(&mut cluster.origin.server, 60, ticks);
        let players = [0, 1].map(|edge| cluster.join(edge, LinkConfig::default()));
        let bell = cluster
            .origin
            .server
            .spawn_with(cart(0.0, 0.0), SpawnOptions::default().relevance(Relevance::Always))
            .unwrap();
        game.rings = false;
        for player in players {
            cluster
                .origin
                .server
                .set_viewpoints(player, &[Viewpoint::new(game.place(), RADIUS)])
                .unwrap();
        }
        for tick in 0..ticks as u32 + 20 {
            let is_down = (10..10 + ticks as u32).contains(&tick);
            (cluster.edges[0].is_cut, cluster.edges[0].is_paused) =
                (is_down && is_cut, is_down && !is_cut);
            game.step(&mut cluster.origin.server);
            cluster.origin.server.call(bell, Cart::RING, tick, Recipients::All).unwrap();
            if tick > 5 {
                cluster.seat(players[0]).client.send(&[tick as u8], Delivery::RELIABLE).unwrap();
            }
            cluster.run(1);
        }
        cluster.run(40);
        for player in players {
            assert_eq!(
                cluster.rings(player),
                Vec::from_iter(0..ticks as u32 + 20),
                "{is_cut} for {ticks}"
            );
        }
        cluster
            .edges
            .iter()
            .for_each(|edge| assert_right(&cluster.origin.server, &edge.rig.seats[0].client, &[]));
        let heard = cluster.origin.events.iter().filter_map(|event| match event {
            ServerEvent::Message { bytes, .. } => Some(bytes[0]),
            _ => None,
        });
        assert!(heard.eq(6..ticks as u8 + 20));
        let gaps = [0, 1].map(|edge| cluster.edges[edge].edge.stats().gaps > 0);
        assert_eq!(gaps, [is_cut || ticks > 5, false], "{is_cut} for {ticks}");
    }
}

#[test]
fn a_call_that_can_no_longer_be_made_ends_the_session() {
    let mut cluster = Cluster::new(1);
    let [called, spared] = [0, 0].map(|edge| cluster.join(edge, LinkConfig::default()));
    let id = cluster
        .origin
        .server
        .spawn_with(cart(0.0, 0.0), SpawnOptions::default().owner(called))
        .unwrap();
    cluster.run(5);
    cluster.edges[0].is_cut = true;
    cluster.origin.server.call(id, Cart::RING, 1, Recipients::All).unwrap();
    cluster.origin.server.despawn(id).unwrap();
    cluster.run(5);
    cluster.edges[0].is_cut = false;
    cluster.run(30);
    let ended =
        ServerEvent::Disconnected { player: called, reason: DisconnectReason::TooFarBehind };
    assert_eq!(cluster.origin.events.last(), Some(&ended));
    assert_eq!(Vec::from_iter(cluster.origin.server.players()), [spared]);
}

#[test]
fn a_late_call_is_never_withdrawn_in_silence_and_late_words_come_before_a_goodbye() {
    let mut cluster = Cluster::new(1);
    let [called, greeted] = [0, 0].map(|edge| cluster.join(edge, LinkConfig::default()));
    let id = cluster.origin.server.spawn(cart(10.0, 10.0)).unwrap();
    cluster
        .origin
        .server
        .set_viewpoints(called, &[Viewpoint::new([10.0, 10.0, 0.0], 5.0)])
        .unwrap();
    cluster.run(5);
    cluster.edges[0].is_cut = true;
    let server = &mut cluster.origin.server;
    server.call(id, Cart::RING, 1, Recipients::Player(called)).unwrap();
    server.send(greeted, b"results", Delivery::RELIABLE).unwrap();
    server
        .send(
            greeted,
            b"stale",
            Delivery::RELIABLE.expiring_after(std::time::Duration::from_millis(100)),
        )
        .unwrap();
    cluster.run(10);
    cluster.origin.server.teleport(id, Cart::MOTION, cart(30.0, 10.0).motion).unwrap();
    cluster.origin.server.disconnect(greeted, "bye").unwrap();
    cluster.edges[0].is_cut = false;
    cluster.run(30);
    let [called, greeted] = &cluster.edges[0].rig.seats[..] else { panic!("there were two") };
    assert_eq!(called.client.disconnect_reason(), Some(&DisconnectReason::TooFarBehind));
    let last = [
        ClientEvent::Message { bytes: b"results".into(), reliable: true },
        ClientEvent::Disconnected { reason: closed("bye") },
    ];
    assert!(greeted.events.ends_with(&last), "{:?}", greeted.events);
}

#[test]
fn one_players_flood_does_not_hold_up_another() {
    let mut cluster = Cluster::with_config(1, config().max_events(256));
    let [loud, quiet] = [0, 0].map(|edge| cluster.join(edge, LinkConfig::default()));
    (0..3000).for_each(|_| cluster.seat(loud).client.send(&[0], Delivery::RELIABLE).unwrap());
    cluster.run(2);
    cluster.seat(quiet).client.send(&[1], Delivery::RELIABLE).unwrap();
    cluster.run(3);
    assert!(cluster.origin.events.contains(&ServerEvent::Message {
        player: quiet,
        bytes: vec![1],
        reliable: true
    }));
}

#[test]
fn the_game_hears_of_a_killed_edge_and_is_sent_nothing_for_it_meanwhile() {
    let mut cluster = Cluster::new(2);
    let [lost, kept] = [0, 1].map(|edge| cluster.join(edge, LinkConfig::default()));
    cluster.edges[0] = new_edge(9, EdgeConfig::default());
    cluster.run(3);
    let back = cluster.join(0, LinkConfig::default());
    cluster.run(10);
    assert_eq!(
        (cluster.origin.server.edge_count(), cluster.origin.server.edge_messages().count()),
        (3, 2)
    );
    cluster.run(270);
    let reason = closed("the player's edge was lost: it was silent for too long");
    assert_eq!(
        cluster.origin.events.last(),
        Some(&ServerEvent::Disconnected { player: lost, reason })
    );
    assert_eq!(Vec::from_iter(cluster.origin.server.players()), [kept, back]);
}

#[test]
fn players_are_told_of_a_dead_origin_and_can_join_the_next() {
    for (ticks, reason) in [(20, "the origin has restarted"), (270, "the edge has lost its origin")]
    {
        let mut cluster = Cluster::new(1);
        Game::new(&mut cluster.origin.server, 30, 1);
        cluster.join(0, LinkConfig::default());
        cluster.edges[0].is_cut = true;
        cluster.run(ticks);
        if ticks > 240 {
            cluster.edges[0].knock(b"friend", LinkConfig::default());
            cluster.run(3);
            assert_eq!(cluster.edges[0].refusals, ["the edge has no origin"]);
        }
        let now =
            std::mem::replace(&mut cluster.origin, Rig::new(schema(), config(), 1).unwrap()).now;
        (cluster.origin.now, cluster.edges[0].is_cut) = (now, false);
        cluster.origin.server.serve_edges(2);
        Game::new(&mut cluster.origin.server, 30, 2);
        cluster.run(15);
        assert_eq!(cluster.edges[0].rig.seats[0].client.disconnect_reason(), Some(&closed(reason)));
        let player = cluster.join(0, LinkConfig::default());
        cluster
            .origin
            .server
            .set_viewpoints(player, &[Viewpoint::new([80.0, 80.0, 0.0], RADIUS)])
            .unwrap();
        cluster.run(5);
        assert_right(&cluster.origin.server, &cluster.edges[0].rig.seats[1].client, &[]);
    }
}

#[test]
fn no_bytes_upset_an_origin_or_an_edge() {
    let mut cluster = Cluster::new(1);
    let mut game = Game::new(&mut cluster.origin.server, 30, 1);
    let mut rng = syncgrove::sim::Rng::new(1);
    let mut refused = 0;
    for _ in 0..300 {
        cluster.edges[0].knock(b"friend", LinkConfig::default());
        let Cluster { origin, edges, .. } = &mut cluster;
        let mut damage = |bytes: &[u8]| {
            let mut bytes = bytes.to_vec();
            let at = rng.next_u64() as usize % bytes.len();
            bytes[at] ^= 1 << (rng.next_u64() % 8);
            bytes.truncate(at + rng.next_u64() as usize % 400);
            bytes
        };
        for (subject, message) in origin.server.edge_messages() {
            refused +=
                usize::from(edges[0].edge.receive(origin.now, subject, damage(message)).is_err());
        }
        let message = edges[0].edge.take_message(origin.now + std::time::Duration::from_secs(1));
        refused += usize::from(message.is_some_and(|own| {
            origin.server.receive_from_edge(origin.now, &damage(&own)).is_err()
        }));
        Vec::from_iter(origin.server.players().skip(4))
            .into_iter()
            .for_each(|own| _ = origin.server.disconnect(own, ""));
        game.step(&mut origin.server);
        cluster.run(1);
    }
    assert!(refused > 10, "{refused}");
}
