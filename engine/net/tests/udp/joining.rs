use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use syncgrove::sim::LinkConfig;
use syncgrove::{ClientEvent, Config, DisconnectReason, PlayerOptions, Schema, SyncTree};
use syncgrove_net::{
    Identity, JoinError, JoinRequest, MAX_TOKEN_BYTES, NetClient, NetConfig, NetError, NetServer,
    Trust,
};

use crate::game::*;
use crate::relay::{self, Relay};

#[test]
fn clients_join_over_ipv4_and_ipv6_and_converge() {
    let mut addresses = vec![loopback()];
    let ipv6 = SocketAddr::from((Ipv6Addr::LOCALHOST, 0));
    // Containers often have no IPv6.
    addresses.extend(UdpSocket::bind(ipv6).map(|_| ipv6));
    for address in addresses {
        let identity = Identity::self_signed().unwrap();
        let mut game = Game::of(listen(address, &identity, |_, _| {}), identity);
        game.spawn(300);
        (0..3).for_each(|_| _ = game.join());
        game.play(10, |_| {});
        game.run_until(Game::is_in_sync);
    }
}

#[test]
fn a_refused_token_gives_the_games_reason_and_makes_no_player() {
    let mut game = Game::new();
    game.knock(game.server.address(), &game.trust(), b"forged");
    assert_eq!(game.await_failure(), JoinError::Refused("unknown ticket".into()));
    game.frame();
    let reason = DisconnectReason::ClosedByServer("unknown ticket".into());
    assert_eq!(game.client_events, [ClientEvent::Disconnected { reason }]);
    assert_eq!((game.server.players().count(), game.server_events.len()), (0, 0));
}

#[test]
fn tokens_arrive_whole_from_empty_up_to_the_limit() {
    let mut game = Game::new();
    let mut token: Vec<_> = TOKEN.iter().copied().cycle().take(MAX_TOKEN_BYTES).collect();
    game.knock(game.server.address(), &game.trust(), &token);
    game.await_last();
    game.knock(game.server.address(), &game.trust(), b"");
    game.await_failure();
    assert_eq!(game.tokens, [token.clone(), Vec::new()]);

    token.push(0);
    let (address, trust) = (game.server.address(), game.trust());
    let error = NetClient::connect(address, &trust, &token, schema(), client_config()).unwrap_err();
    assert_eq!(error.to_string(), "bytes in a join token: the limit is 8192");
}

#[test]
fn a_full_server_says_so_until_a_player_leaves() {
    let mut game = Game::with(|config, _| config.max_players = 1);
    let first = game.join();
    game.knock(game.server.address(), &game.trust(), TOKEN);
    assert_eq!(game.await_failure(), JoinError::ServerFull);
    game.clients.clear();
    game.await_end(first);
    assert_ne!(game.join(), first);
}

#[test]
fn a_server_that_fills_while_a_token_is_checked_says_that_it_is_full() {
    let mut game = Game::with(|config, _| config.max_players = 1);
    game.decides_joins = false;
    let [first, second] = [(); 2].map(|()| {
        game.knock(game.server.address(), &game.trust(), TOKEN);
        game.wait_for(|game| game.server.poll_join())
    });
    assert_eq!(first.address().ip(), Ipv4Addr::LOCALHOST);
    game.server.accept(first, PlayerOptions::default()).unwrap();
    game.server.accept(second, PlayerOptions::default()).unwrap_err();
    assert_eq!(game.await_failure(), JoinError::ServerFull);
}

#[test]
fn a_request_that_is_dropped_or_never_decided_is_refused() {
    let mut game = Game::new();
    game.decides_joins = false;
    game.knock(game.server.address(), &game.trust(), TOKEN);
    drop(game.wait_for(|game| game.server.poll_join()));
    assert_eq!(game.await_failure(), JoinError::Refused("no reason was given".into()));

    let mut game = Game::with(|_, net| net.join_timeout = Duration::from_secs(4));
    game.decides_joins = false;
    game.knock(game.server.address(), &game.trust(), TOKEN);
    let request = game.wait_for(|game| game.server.poll_join());
    let why = "the join was not decided in time";
    assert_eq!(game.await_failure(), JoinError::Refused(why.into()));
    let late = game.server.accept(request, PlayerOptions::default()).unwrap();
    assert_eq!(game.await_end(late), DisconnectReason::ClosedByServer(why.into()));
}

#[test]
fn a_client_past_the_cap_on_handshakes_gets_in_when_there_is_room() {
    let mut game = Game::with(|_, net| net.max_pending = 1);
    game.decides_joins = false;
    game.knock(game.server.address(), &game.trust(), TOKEN);
    let first = game.wait_for(|game| game.server.poll_join());
    game.knock(game.server.address(), &game.trust(), TOKEN);
    game.run_until(|game| game.server.net_stats().handshakes_deferred > 1);
    assert!(game.server.poll_join().is_none());
    game.server.accept(first, PlayerOptions::default()).unwrap();
    game.decides_joins = true;
    game.run_until(Game::is_in_sync);
}

/// Keeps the only place for handshakes taken while a client waits `seconds` and `meanwhile` happens.
fn assert_joins_within_two_seconds_of_a_place(seconds: u64, meanwhile: fn(&Relay)) {
    let mut game = Game::with(|_, net| net.max_pending = 1);
    game.decides_joins = false;
    game.knock(game.server.address(), &game.trust(), TOKEN);
    let first = game.wait_for(|game| game.server.poll_join());
    let link = LinkConfig::default().delay(Duration::from_millis(30));
    let (relay, start) = (Relay::new(game.server.address(), link, 1), Instant::now());
    game.knock(relay.address, &game.trust(), TOKEN);
    game.run_until(|game| game.server.net_stats().handshakes_deferred > 0);
    meanwhile(&relay);
    game.run_until(|_| start.elapsed().as_secs() >= seconds);

    game.server.accept(first, PlayerOptions::default()).unwrap();
    (game.decides_joins, relay.wires().max_bytes) = (true, 1500);
    (0..2 * FRAMES_PER_SECOND).for_each(|_| game.paced_frame());
    assert_eq!(game.clients[1].receive(), Ok(()), "after {seconds} s");
    assert!(game.clients[1].is_connected(), "after {seconds} s");
}

#[test]
fn a_deferred_client_joins_within_two_seconds_of_a_place_however_long_it_has_waited() {
    std::thread::scope(|scope| {
        for seconds in [5, 16] {
            scope.spawn(move || assert_joins_within_two_seconds_of_a_place(seconds, |_| {}));
        }
    });
}

#[test]
fn a_deferred_client_joins_after_a_change_of_address() {
    assert_joins_within_two_seconds_of_a_place(1, |relay| relay.wires().back = relay::socket());
}

#[test]
fn a_client_joins_within_two_seconds_of_an_outage_during_its_handshake() {
    assert_joins_within_two_seconds_of_a_place(5, |relay| relay.wires().max_bytes = 0);
}

#[test]
fn a_port_in_use_is_named_and_is_free_once_its_server_is_dropped() {
    let Game { server, identity, .. } = Game::new();
    let address = server.address();
    let bind = |threads| {
        let net = NetConfig::default().threads(threads);
        NetServer::bind(address, &identity, schema(), Config::default(), net)
    };
    // Threads share their server's port, but not with those of another.
    for threads in [1, 2] {
        assert!(matches!(bind(threads), Err(NetError::PortInUse(named)) if named == address));
    }
    drop(server);
    bind(2).unwrap();
}

#[test]
fn a_setting_out_of_range_is_named() {
    let (identity, mut net) = (Identity::self_signed().unwrap(), NetConfig::default());
    net.threads = 0;
    let error = NetServer::bind(loopback(), &identity, schema(), Config::default(), net);
    assert_eq!(error.unwrap_err().to_string(), "threads must be from 1 to 256");
}

#[test]
fn an_incompatible_schema_names_the_field_on_both_ends() {
    #[derive(SyncTree)]
    struct Barrel {
        #[sync(id = 2, max_len = 8)]
        mark: String,
    }
    let (mut game, other) = (Game::new(), Schema::builder().register::<Barrel>(1).build().unwrap());
    let (address, trust) = (game.server.address(), game.trust());
    game.clients.push(NetClient::connect(address, &trust, TOKEN, other, client_config()).unwrap());
    let player = game.wait_for(|game| game.server.players().next());
    let reason = game.await_end(player);
    assert!(matches!(&reason, DisconnectReason::IncompatibleSchema(text) if text.contains("mark")));
    assert_eq!(game.clients[0].disconnect_reason(), Some(&reason));
}

#[test]
fn a_silent_address_is_named() {
    let (silent, mut config) = (relay::socket(), client_config());
    config.timeout = Duration::from_millis(200);
    let (address, trust) = (silent.local_addr().unwrap(), Game::new().trust());
    let mut clients = [NetClient::connect(address, &trust, TOKEN, schema(), config).unwrap()];
    let failure = eventually(|| {
        run_clients(&mut clients);
        clients[0].receive().err()
    });
    assert_eq!(failure, JoinError::NoAnswer(address));
}

#[test]
fn the_ends_and_a_request_can_be_shared_between_threads() {
    fn shared<T: Send + Sync + 'static>() {}
    shared::<(NetServer, NetClient, JoinRequest, Identity, Trust, NetError, JoinError)>();
}
