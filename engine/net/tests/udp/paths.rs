use std::time::Duration;

use syncgrove::sim::LinkConfig;
use syncgrove::{Delivery, ServerEvent};

use crate::game::*;
use crate::relay::{self, Relay};

#[test]
fn replicas_converge_and_messages_keep_their_order_through_a_lossy_relay() {
    let ms = Duration::from_millis;
    let link = LinkConfig::default().delay(ms(15)).jitter(ms(15)).loss(0.15).duplication(0.05);
    let mut game = Game::new();
    game.spawn(300);
    let relays = [1, 2, 3].map(|seed| Relay::new(game.server.address(), link.clone(), seed));
    relays.iter().for_each(|relay| game.knock(relay.address, &game.trust(), TOKEN));
    game.run_until(Game::is_in_sync);
    let mut numbers = 0..;
    game.play(80, |game| {
        game.clients[0].send(&[numbers.next().unwrap()], Delivery::RELIABLE).unwrap();
    });
    game.run_until(|game| game.is_in_sync() && game.clients[0].stats().queue_bytes == 0);
    let received = game.server_events.iter().filter_map(|event| match event {
        ServerEvent::Message { bytes, .. } => Some(bytes[0]),
        _ => None,
    });
    assert!(received.eq(0..80));
    let lost = |player| game.server.player_stats(player).unwrap().packets_lost;
    assert!(game.server.players().all(|player| lost(player) > 0));
}

#[test]
fn the_size_of_the_path_reaches_the_engine() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    relay.wires().max_bytes = 1200;
    let player = game.join_at(relay.address);
    let mut bandwidth = game.server.bandwidth(player).unwrap();
    bandwidth.datagram_bytes = 8000;
    game.server.set_bandwidth(player, bandwidth).unwrap();
    game.spawn(2000);
    game.run_until(Game::is_in_sync);
}

#[test]
fn the_allowance_of_the_path_reaches_the_engine() {
    let mut game = Game::with(|_, net| net.window_bytes = 8 << 10);
    let player = game.join();
    game.spawn(3000);
    let mut most = (0, 0);
    game.run_until(|game| {
        let backlog = game.server.player_stats(player).unwrap().backlog;
        most = (most.0.max(game.server.tick_stats().bytes), most.1.max(backlog));
        game.is_in_sync()
    });
    assert!(most.0 <= 10 << 10 && most.1 > 1000, "{most:?}");
}

#[test]
fn without_the_engines_back_off_quic_finds_the_rate() {
    let mut game = Game::with(|config, _| config.backs_off = false);
    let link = LinkConfig::default().bit_rate(2_000_000, 16 << 10);
    let relay = Relay::new(game.server.address(), link, 1);
    game.join_at(relay.address);
    game.spawn(3000);
    game.play(10, |_| {});
    game.run_until(Game::is_in_sync);
}

#[test]
fn a_session_outlives_a_blackout_and_a_change_of_address() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    game.spawn(300);
    game.join_at(relay.address);
    relay.wires().max_bytes = 0;
    game.play(30, |_| {});
    assert!(!game.is_in_sync());
    (relay.wires().back, relay.wires().max_bytes) = (relay::socket(), 1500);
    game.run_until(Game::is_in_sync);
}

#[test]
fn a_session_outlives_moves_to_the_sockets_of_other_threads() {
    let mut game = Game::with(|_, net| net.threads = 8);
    let relay = Relay::clean(game.server.address());
    game.spawn(30);
    game.join_at(relay.address);
    for _ in 0..8 {
        relay.wires().back = relay::socket();
        game.play(2, |_| {});
        game.run_until(Game::is_in_sync);
    }
}

/// Only Linux has every address of 127/8.
#[cfg(target_os = "linux")]
#[test]
fn a_server_on_all_addresses_answers_each_client_from_the_one_that_it_called() {
    let identity = syncgrove_net::Identity::self_signed().unwrap();
    let server = listen(([0; 4], 0).into(), &identity, |_, net| net.threads = 1);
    let (port, mut game) = (server.address().port(), Game::of(server, identity));
    game.spawn(30);
    (1..=3).for_each(|host| _ = game.join_at(([127, 0, 0, host], port).into()));
    game.play(5, |_| {});
    game.run_until(Game::is_in_sync);
    assert!(game.clients.iter().all(|client| client.net_stats().strays == 0));
}

#[test]
fn every_frame_of_16_kb_arrives_from_a_client_at_15_frames_a_second() {
    // The inbox also holds the frames that a stall of the machine bunches up.
    let mut game = Game::with(|config, _| config.inbox_bytes = 1 << 20);
    let link = LinkConfig::default().delay(Duration::from_millis(50));
    let relay = Relay::new(game.server.address(), link, 1);
    game.join_at(relay.address);
    let frame = |game: &mut Game, byte| {
        (0..16).for_each(|_| game.clients[0].send(&[byte; 1000], Delivery::UNRELIABLE).unwrap());
        game.paced_frame();
        std::thread::sleep(Duration::from_secs(1) / FRAMES_PER_SECOND);
    };
    // The engine starts gently.
    eventually(|| {
        frame(&mut game, 0);
        (game.clients[0].stats().queue_bytes == 0).then_some(())
    });
    (0..45).for_each(|_| frame(&mut game, 1));
    game.clients[0].send(b"end", Delivery::RELIABLE).unwrap();
    game.run_until(|game| game.clients[0].stats().queue_bytes == 0);
    game.frame();
    let is_counted =
        |event: &&_| matches!(event, ServerEvent::Message { bytes, .. } if bytes[0] == 1);
    assert_eq!(game.server_events.iter().filter(is_counted).count(), 45 * 16);
    assert_eq!(game.clients[0].net_stats().unsent, 0);
}

#[test]
fn no_packet_invites_a_router_to_mark_it() {
    for backs_off in [true, false] {
        let mut game = Game::with(|config, _| config.backs_off = backs_off);
        let relay = Relay::clean(game.server.address());
        game.spawn(300);
        game.join_at(relay.address);
        game.play(10, |_| {});
        game.run_until(Game::is_in_sync);
        assert_eq!(relay.wires().ecn_capable, 0);
    }
}

#[test]
fn datagrams_from_before_the_verdict_are_counted() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    game.decides_joins = false;
    game.knock(relay.address, &game.trust(), TOKEN);
    game.run_until(|game| game.server.net_stats().outside_session > 0);
    assert!(game.clients[0].net_stats().outside_session > 0);
    game.decides_joins = true;
    game.spawn(300);
    game.run_until(Game::is_in_sync);
    assert_eq!(game.server.net_stats().unsent, 0);
}

#[test]
fn a_session_outlives_new_addresses_that_do_not_answer_at_first() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    game.spawn(300);
    game.join_at(relay.address);
    for _ in 0..5 {
        relay.wires().down.set_config(LinkConfig::default().loss(1.0)).unwrap();
        relay.wires().back = relay::socket();
        game.play(5, |_| {});
        assert!(!game.is_in_sync());
        relay.wires().down.set_config(LinkConfig::default()).unwrap();
        game.run_until(Game::is_in_sync);
    }
}

#[test]
fn a_client_counts_the_packets_that_the_path_sees() {
    let mut game = Game::new();
    let relay = Relay::clean(game.server.address());
    game.spawn(300);
    game.join_at(relay.address);
    game.run_until(Game::is_in_sync);
    let Game { server, mut clients, .. } = game;
    drop(server);
    eventually(|| {
        _ = clients[0].receive();
        let stats = clients[0].net_stats();
        let counted = [
            (stats.packets_sent, stats.bytes_sent),
            (stats.packets_received, stats.bytes_received),
        ];
        let seen = relay.wires().seen.clone();
        (counted == seen.map(|way| (way.len() as u64, way.concat().len() as u64))).then_some(())
    });
}
