//! Each part fails in turn.

use syncgrove::{DisconnectReason, ServerEvent};

use crate::processes::{Game, Nats};

#[test]
#[ignore = "needs nats-server"]
fn an_edge_is_paused_and_nats_is_restarted_and_no_player_or_call_is_lost() {
    let mut nats = Nats::new("");
    let mut game = Game::new(nats.url(), None);
    let edges = [(); 2].map(|()| game.start_edge(""));
    let [paused, other] = edges.each_ref().map(|edge| game.join(&edge.1));
    edges[0].0.signal("STOP");
    game.run(5);
    game.catch_up("the other edge's player", other);
    edges[0].0.signal("CONT");
    game.catch_up("the paused edge's player", paused);

    nats.process = None;
    game.run(3);
    nats.start();
    [paused, other]
        .into_iter()
        .for_each(|player| game.catch_up("with NATS back, a player", player));
}

#[test]
#[ignore = "needs nats-server"]
fn an_edge_is_killed_and_the_game_is_told() {
    let nats = Nats::new("");
    let mut game = Game::new(nats.url(), None);
    let [killed, kept] = [(); 2].map(|()| game.start_edge(""));
    let [lost, other] = [&killed, &kept].map(|edge| game.join(&edge.1));
    drop(killed);
    let new = game.start_edge("");
    game.join(&new.1);
    let player = game.players[lost].client.player().unwrap();
    let reason = DisconnectReason::ClosedByServer(
        "the player's edge was lost: it was silent for too long".into(),
    );
    let ended = ServerEvent::Disconnected { player, reason };
    game.run_until("both ends know", |game| {
        game.origin.as_ref().unwrap().events.contains(&ended)
            && game.players[lost].client.disconnect_reason().is_some()
    });
    game.catch_up("the other edge's player", other);
}

#[test]
#[ignore = "needs nats-server"]
fn the_origin_is_killed_and_its_edge_serves_the_next() {
    let nats = Nats::new("");
    let mut game = Game::new(nats.url(), None);
    let edge = game.start_edge("");
    for (seconds, reason) in [(1, "the origin has restarted"), (9, "the edge has lost its origin")]
    {
        let player = game.join(&edge.1);
        game.origin = None;
        game.run(seconds);
        game.start_origin();
        game.run_until("the edge is back", |game| {
            game.origin.as_ref().unwrap().server.edge_count() == 1
        });
        game.run_until("its player is told", |game| {
            game.players[player].client.disconnect_reason().is_some()
        });
        assert_eq!(
            game.players[player].client.disconnect_reason(),
            Some(&DisconnectReason::ClosedByServer(reason.into()))
        );
    }
    game.join(&edge.1);
}
