//! How a session begins and ends.

use syncgrove::limits::WIRE_VERSION;
use syncgrove::sim::Rig;
use syncgrove::{
    Client, ClientConfig, ClientEvent, Config, Datagrams, Delivery, DisconnectReason, Error,
    GroupKind, ObjectId, ReceiveError, ServerEvent, Time,
};

use crate::game::*;

/// Waits until both ends have ended the first seat's session, and checks that they agree why.
#[track_caller]
fn assert_ends(rig: &mut Rig, reason: DisconnectReason) {
    rig.until(|rig| rig.ending(0).is_some() && rig.client(0).disconnect_reason().is_some());
    rig.step();
    assert_eq!(rig.ending(0), Some(reason.clone()));
    assert_eq!(rig.seats[0].events.last(), Some(&ClientEvent::Disconnected { reason }));
}

#[test]
fn both_ends_hear_once_of_a_connect_and_then_of_the_first_sync() {
    for seed in 0..20 {
        let mut rig = Rig::new(schema(), Config::default(), seed).unwrap();
        rig.join(bad_link()).unwrap();
        rig.run(10 * SECOND);
        let player = rig.player(0);
        assert_eq!(rig.events, [ServerEvent::Connected { player }, ServerEvent::Synced { player }]);
        assert_eq!(rig.seats[0].events, [ClientEvent::Connected { player }, ClientEvent::Synced]);
    }
}

#[test]
fn another_wire_version_is_refused_on_both_ends() {
    for client in [1, WIRE_VERSION ^ 1 << 6] {
        let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
        rig.join(good_link()).unwrap();
        let mut out = Datagrams::default();
        rig.seats[0].client.transmit(rig.now, &mut out);
        let mut hello = out.iter().next().unwrap().to_vec();
        // The version follows the two bits of the datagram's kind.
        let flips = ((client ^ WIRE_VERSION) << 2).to_le_bytes();
        hello.iter_mut().zip(flips).for_each(|(byte, flips)| *byte ^= flips);
        rig.seats[0].inbox.receive(rig.now, &hello).unwrap();
        assert_ends(&mut rig, DisconnectReason::WireVersion { server: WIRE_VERSION, client });
    }
}

#[test]
fn the_close_of_an_old_session_spares_a_client_with_the_same_settings() {
    let ends_with = |config: ClientConfig| {
        let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
        rig.join(good_link()).unwrap();
        rig.seats[0].client = Client::new(schema(), config.clone()).unwrap();
        rig.run(10);
        rig.server.disconnect(rig.player(0), "restarting").unwrap();
        let close = rig.hold();
        rig.seats[0].client = Client::new(schema(), config).unwrap();
        rig.transmit();
        let _ = rig.give(&close);
        rig.client(0).disconnect_reason().is_some()
    };
    let mut config = ClientConfig::default();
    assert!(!ends_with(config.clone()));
    config.nonce = 7;
    assert!(ends_with(config), "a nonce that the game has set is kept");
}

#[test]
fn a_goodbye_reaches_the_other_end() {
    for seed in 0..5 {
        let [mut kicked, mut quit] = [(); 2].map(|()| rig(Config::default(), bad_link(), 1, seed));
        kicked.server.disconnect(kicked.player(0), "cheating").unwrap();
        assert_ends(&mut kicked, DisconnectReason::ClosedByServer("cheating".into()));
        quit.client(0).disconnect("bedtime");
        assert_ends(&mut quit, DisconnectReason::ClosedByClient("bedtime".into()));
    }
}

#[test]
fn a_player_turned_away_before_its_first_hello_learns_why() {
    let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
    rig.join(good_link().delay(ms(100))).unwrap();
    rig.server.disconnect(rig.player(0), "banned").unwrap();
    assert_ends(&mut rig, DisconnectReason::ClosedByServer("banned".into()));
}

#[test]
fn a_connect_past_the_limit_is_an_error_until_someone_leaves() {
    let mut rig = rig(config(|config| config.max_players = 2), good_link(), 2, 1);
    assert_eq!(rig.join(good_link()), Err(Error::Limit { what: "players", limit: 2 }));
    rig.server.disconnect(rig.player(0), "").unwrap();
    rig.join(good_link()).unwrap();
    rig.until(|rig| rig.client(2).is_connected());
}

#[test]
fn silence_ends_a_session_on_both_ends_after_the_timeout() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    rig.seats[0].set_link(dead_link()).unwrap();
    rig.run(9 * SECOND);
    assert!(rig.ending(0).is_none() && rig.client(0).is_connected());
    rig.run(SECOND + 5);
    assert!(rig.ending(0).is_some() && !rig.client(0).is_connected());
    assert_ends(&mut rig, DisconnectReason::TimedOut);
}

#[test]
fn a_handshake_that_is_never_answered_times_out() {
    let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
    rig.join(dead_link()).unwrap();
    assert_ends(&mut rig, DisconnectReason::TimedOut);
}

#[test]
fn keep_alives_hold_a_still_session_open_for_a_few_bytes() {
    let mut rig = rig(Config::default(), bad_link(), 1, 1);
    park(&mut rig, 0.0, 0.0);
    rig.settle();
    let before = rig.seats[0].down.stats();
    rig.run(60 * SECOND);
    let after = rig.seats[0].down.stats();
    assert!(rig.ending(0).is_none() && rig.client(0).is_connected());
    assert!(after.sent - before.sent <= 60 * 8, "{}", after.sent - before.sent);
    assert!(after.sent_bytes - before.sent_bytes <= 60 * 200);
}

#[test]
fn packets_of_an_earlier_session_are_dropped_by_both_ends() {
    let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
    rig.join(good_link()).unwrap();
    let object = park(&mut rig, 0.0, 0.0);
    rig.client(0).send(b"old", Delivery::RELIABLE).unwrap();
    let (mut down, mut up, mut out) = (Vec::new(), Vec::new(), Datagrams::default());
    for tick in 0..2 * SECOND {
        if tick == 20 {
            rig.server.disconnect(rig.player(0), "old").unwrap();
        }
        rig.tick();
        down.extend(rig.sent(0));
        rig.deliver();
        let seat = &mut rig.seats[0];
        seat.client.transmit(rig.now, &mut out);
        out.iter().for_each(|datagram| seat.up.send(rig.now, datagram));
        up.extend(out.iter().map(<[u8]>::to_vec));
        rig.ingest();
    }
    rig.server.despawn(object).unwrap();
    rig.step();
    let old = rig.seats.remove(0);
    rig.forget_events();

    // They come again at every stage of the new session, which has the old one's slot.
    rig.join(good_link().delay(ms(40))).unwrap();
    for _ in 0..SECOND {
        let seat = &mut rig.seats[0];
        assert!(down.iter().all(|datagram| seat.client.receive(rig.now, datagram).is_err()));
        up.iter().for_each(|datagram| _ = seat.inbox.receive(rig.now, datagram));
        rig.step();
    }
    let player = rig.player(0);
    assert_ne!(player, old.player);
    assert_eq!(rig.events, [ServerEvent::Connected { player }, ServerEvent::Synced { player }]);
    assert_eq!(rig.seats[0].events, [ClientEvent::Connected { player }, ClientEvent::Synced]);
    assert_eq!(old.inbox.receive(rig.now, &up[up.len() - 1]), Err(ReceiveError::Closed));
}

#[test]
fn a_clock_with_a_distant_origin_loses_nothing_that_was_queued_before_the_first_frame() {
    let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
    rig.now = Time::from_millis(1_700_000_000_000);
    rig.join(good_link()).unwrap();
    let delivery = Delivery::RELIABLE.expiring_after(ms(5000));
    rig.server.send(rig.player(0), b"down", delivery).unwrap();
    rig.client(0).send(b"up", delivery).unwrap();
    rig.run(SECOND);
    assert_eq!(rig.ending(0), None);
    assert!(rig.seats[0].events.iter().any(|event| matches!(event, ClientEvent::Message { .. })));
    assert!(rig.events.iter().any(|event| matches!(event, ServerEvent::Message { .. })));
}

#[test]
fn stale_ids_are_errors_and_never_name_a_successor() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    let (object, player) = (park(&mut rig, 0.0, 0.0), rig.player(0));
    let group = rig.server.create_group(GroupKind::Anywhere).unwrap();
    rig.run(3);
    rig.server.despawn(object).unwrap();
    rig.server.remove_group(group).unwrap();
    rig.server.disconnect(player, "").unwrap();
    rig.run(2 * SECOND);
    let successor = park(&mut rig, 0.0, 0.0);
    rig.server.create_group(GroupKind::Anywhere).unwrap();
    rig.join(good_link()).unwrap();
    rig.until(|rig| rig.has(1, successor));

    let (never, server) = (ObjectId::from_bits(std::num::NonZeroU64::MAX), &mut rig.server);
    for stale in [object, never] {
        assert_eq!(server.set(stale, Car::HEALTH, 1), Err(Error::NoSuchObject(stale)));
        assert_eq!(server.despawn(stale), Err(Error::NoSuchObject(stale)));
        assert_eq!(server.get(stale, Car::HEALTH), None);
        assert_eq!(rig.seats[1].client.get(stale, Car::HEALTH), None);
    }
    assert_eq!(server.add_to_group(group, successor), Err(Error::NoSuchGroup(group)));
    assert_eq!(server.send(player, b"", Delivery::RELIABLE), Err(Error::NoSuchPlayer(player)));
    assert_eq!(server.set_owner(successor, Some(player)), Err(Error::NoSuchPlayer(player)));
    assert_eq!(server.set(successor, Sign::COUNT, 1), Err(Error::NoSuchNode(Sign::COUNT.id())));
    assert_eq!(ObjectId::from_bits(successor.to_bits()), successor);
}
