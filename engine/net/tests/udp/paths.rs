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
