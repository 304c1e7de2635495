use syncgrove::sim::Rng;
use syncgrove::{Delivery, ServerEvent};

use crate::game::*;
use crate::relay::{self, Relay};

fn has_lost_a_player(game: &Game) -> bool {
    game.server_events.iter().any(|event| matches!(event, ServerEvent::Disconnected { .. }))
}

#[test]
fn garbage_on_the_servers_port_disturbs_no_player() {
    let (mut game, mut rng) = (Game::new(), Rng::new(1));
    let (relay, stranger) = (Relay::clean(game.server.address()), relay::socket());
    game.spawn(100);
    game.join();
    game.join_at(relay.address);
    // Noise, and a player's real packets: repeated, cut short and with a bit flipped.
    game.play(40, |game| {
        for round in 0..100 {
            let mut packet = rng.pick(&relay.wires().seen[0]).unwrap().clone();
            let at = rng.below(packet.len() as u64) as usize;
            match round % 4 {
                0 => packet = (0..rng.below(1473)).map(|_| rng.next_u64() as u8).collect(),
                1 => packet.truncate(at),
                2 => packet[at] ^= 1 << rng.below(8),
                _ => {}
            }
            _ = stranger.send_to(&packet, game.server.address());
        }
    });
    game.join();
    game.run_until(|game| game.is_in_sync() && game.server.net_stats().strays > 100);
    assert_eq!(game.tokens.len(), 3);
    assert!(!has_lost_a_player(&game));
}

#[test]
fn a_client_over_the_inbound_rate_loses_packets_and_another_does_not() {
    let mut game = Game::with(|_, net| net.inbound_bytes_per_second = 64 << 10);
    game.spawn(100);
    let [_, calm] = [game.join(), game.join()];
    game.run_until(|game| {
        _ = game.clients[0].send(&[0; 20_000], Delivery::RELIABLE);
        game.server.net_stats().over_rate > 0
    });
    game.clients[1].send(b"hello", Delivery::RELIABLE).unwrap();
    let message = ServerEvent::Message { player: calm, bytes: b"hello".into(), reliable: true };
    game.run_until(|game| game.server_events.contains(&message) && game.is_in_sync());
    assert!(!has_lost_a_player(&game));
}
