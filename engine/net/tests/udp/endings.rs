use std::thread;
use std::time::Duration;

use syncgrove::DisconnectReason::{ClosedByClient, ClosedByServer, TimedOut};
use syncgrove::{
    ClientEvent, Delivery, DisconnectReason, ServerEvent, Succession, Time, Viewpoint,
};
use syncgrove_net::NetClient;

use crate::game::*;
use crate::relay::Relay;

fn await_reason(clients: &mut [NetClient], events: &mut Vec<ClientEvent>) -> DisconnectReason {
    eventually(|| {
        events.extend(run_clients(clients));
        clients[0].disconnect_reason().cloned()
    })
}

#[test]
fn a_kick_a_leave_and_a_drop_each_reach_the_other_end() {
    let mut game = Game::new();
    let [kicked, leaving, dropped] = [(); 3].map(|()| game.join());
    game.server.disconnect(kicked, "cheating").unwrap();
    game.clients[1].disconnect("bedtime");
    game.clients.pop();
    assert_eq!(game.await_end(leaving), ClosedByClient("bedtime".into()));
    assert_eq!(game.await_end(dropped), ClosedByClient("the client has quit".into()));
    let reason = game.wait_for(|game| game.clients[0].disconnect_reason().cloned());
    assert_eq!(reason, ClosedByServer("cheating".into()));
}

#[test]
fn a_client_that_closes_delivers_its_last_message_first() {
    let mut game = Game::new();
    let player = game.join();
    let mut client = game.clients.remove(0);
    client.send(b"goodbye", Delivery::RELIABLE).unwrap();
    let closing = thread::spawn(|| client.close("bedtime"));
    assert_eq!(game.await_end(player), ClosedByClient("bedtime".into()));
    closing.join().unwrap();
    let message = ServerEvent::Message { player, bytes: b"goodbye".into(), reliable: true };
    assert!(game.server_events.contains(&message));
}

#[test]
fn a_killed_client_is_dropped_after_the_timeout_and_its_objects_pass_to_the_nearest() {
    let timeout = Duration::from_secs(4);
    let mut game = Game::with(|config, _| config.timeout = timeout);
    let relay = Relay::clean(game.server.address());
    let [far, near, victim] = [game.join(), game.join(), game.join_at(relay.address)];
    for (player, x) in [(far, 200.0), (near, 50.0), (victim, 1.0)] {
        game.server.set_viewpoints(player, &[Viewpoint::new([x, 0.0, 0.0], 500.0)]).unwrap();
    }
    let object = game.spawn(1)[0];
    game.run_until(Game::is_in_sync);
    game.server.grant_authority(object, victim).unwrap();
    game.server.set_succession(object, Succession::Nearest).unwrap();
    game.run_until(|game| game.clients[2].has_authority(object));
    let last_spoke = game.server.now();
    game.clients[2].set(object, Barrel::MARK, 7).unwrap();
    game.run_until(|game| game.server.get(object, Barrel::MARK) == Some(7));

    // With the line cut, not even its close gets out.
    relay.wires().max_bytes = 0;
    game.clients.pop();
    let (killed, mut last_seen) = (game.server.now(), Time::ZERO);
    let dropped = eventually(|| {
        let before = game.server.now();
        game.frame();
        if game.server.players().any(|player| player == victim) {
            last_seen = before;
            return None;
        }
        Some(game.server.now())
    });
    assert_eq!(game.await_end(victim), TimedOut);
    // A slow machine only widens these bounds, but for packets that were still on their way.
    assert!(dropped.since(last_spoke) >= timeout && last_seen.since(killed) < timeout * 3 / 2);

    game.run_until(|game| game.clients[1].has_authority(object));
    assert_eq!(game.clients[1].get(object, Barrel::MARK), Some(7));
    game.clients[1].set(object, Barrel::MARK, 8).unwrap();
    game.run_until(|game| game.clients[0].get(object, Barrel::MARK) == Some(8));
}

#[test]
fn a_server_that_restarts_gives_its_reason_and_a_reconnect_has_no_stale_object() {
    let mut game = Game::new();
    game.spawn(50);
    let player = game.join();
    game.run_until(Game::is_in_sync);
    let Game { mut server, mut clients, identity, .. } = game;
    let (address, seed, mut events) = (server.address(), server.config().seed, Vec::new());
    server.send(player, b"final score", Delivery::RELIABLE).unwrap();
    let stopping = thread::spawn(|| server.shutdown("patch day"));
    assert_eq!(await_reason(&mut clients, &mut events), ClosedByServer("patch day".into()));
    assert!(
        events.contains(&ClientEvent::Message { bytes: b"final score".into(), reliable: true })
    );
    stopping.join().unwrap();

    let mut game = Game::of(listen(address, &identity, |_, _| {}), identity);
    assert_ne!(game.server.config().seed, seed);
    game.server.spawn(barrel(999)).unwrap();
    game.join();
    game.run_until(Game::is_in_sync);
}

#[test]
fn a_client_of_a_crashed_server_times_out_and_takes_nothing_from_its_successor() {
    let (mut game, mut config) = (Game::new(), client_config());
    let relay = Relay::clean(game.server.address());
    config.timeout = Duration::from_secs(4);
    let client = NetClient::connect(relay.address, &game.trust(), TOKEN, schema(), config);
    game.clients.push(client.unwrap());
    let first = game.spawn(50)[0];
    game.run_until(Game::is_in_sync);

    // The relay now leads to a new server, and the old one's close reaches nobody.
    let mut next = Game::of(listen(loopback(), &game.identity, |_, _| {}), game.identity.clone());
    (relay.wires().back, relay.wires().server) = (crate::relay::socket(), next.server.address());
    assert_eq!(next.server.spawn(barrel(999)).unwrap(), first);
    next.clients = std::mem::take(&mut game.clients);
    drop(game);
    assert_eq!(next.wait_for(|next| next.clients[0].disconnect_reason().cloned()), TimedOut);
    assert_eq!(next.clients[0].get(first, Barrel::MARK), Some(0));

    next.clients.clear();
    next.join();
    next.run_until(Game::is_in_sync);
}
