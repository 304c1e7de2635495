//! What happens past each limit of a session.

use std::time::Duration;

use syncgrove::limits::*;
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    Bandwidth, ClientConfig, ClientEvent, Config, Delivery, DisconnectReason, Error, ObjectId,
    PlayerOptions, ReceiveError, Recipients, ServerEvent, SpawnOptions,
};

use crate::game::*;
use crate::world_limits::assert_size;

fn scene_with(edit: impl FnOnce(&mut Config)) -> (Rig, ObjectId) {
    let mut config = config();
    edit(&mut config);
    scene(config)
}

/// A scene with a third player, who has these settings.
fn third_with(edit: impl FnOnce(&mut ClientConfig)) -> (Rig, ObjectId) {
    let ((mut rig, cart), mut own) = (scene(config()), ClientConfig::default());
    edit(&mut own);
    rig.join_with(schema(), PlayerOptions::default(), own, LinkConfig::default()).unwrap();
    wait(&mut rig, |rig| rig.seats[2].events.contains(&ClientEvent::Synced));
    (rig, cart)
}

fn count(rig: &Rig, is_it: fn(&ServerEvent) -> bool) -> usize {
    rig.events.iter().filter(|event| is_it(event)).count()
}

fn calls(rig: &Rig) -> usize {
    count(rig, |event| matches!(event, ServerEvent::Call { .. }))
}

fn has_ended(rig: &Rig, reason: DisconnectReason) -> bool {
    rig.events.contains(&ServerEvent::Disconnected { player: rig.seats[0].player, reason })
}

#[test]
fn the_longest_messages_arrive_both_ways_and_longer_ones_are_errors() {
    for (delivery, most) in
        [(Delivery::RELIABLE, MAX_MESSAGE_BYTES), (Delivery::UNRELIABLE, MAX_UNRELIABLE_BYTES)]
    {
        let (mut rig, _) = scene(config());
        let (player, reliable) = (rig.seats[0].player, delivery == Delivery::RELIABLE);
        let content = |count| (0..count).map(|at| (at % 251) as u8).collect::<Vec<_>>();
        assert_size(most, |count| rig.server.send(player, &content(count), delivery));
        assert_size(most, |count| rig.seats[0].client.send(&content(count), delivery));
        let down = ClientEvent::Message { bytes: content(most), reliable };
        let up = ServerEvent::Message { player, bytes: content(most), reliable };
        wait(&mut rig, |rig| rig.events.contains(&up) && rig.seats[0].events.contains(&down));
    }
}

#[test]
fn datagrams_are_limited_in_size_and_number() {
    let (mut rig, _) = scene_with(|config| config.max_datagrams_per_tick = 3);
    let player = rig.seats[0].player;
    let mut set = |bytes| {
        let mut bandwidth = Bandwidth::default();
        bandwidth.datagram_bytes = bytes;
        rig.server.set_bandwidth(player, bandwidth)
    };
    assert_size(MAX_DATAGRAM_BYTES, &mut set);
    assert!(set(100).is_err() && set(1000).is_ok());
    let accepted = [319, 320, MAX_DATAGRAM_BYTES, MAX_DATAGRAM_BYTES + 1]
        .map(|bytes| rig.seats[0].client.set_datagram_bytes(bytes).is_ok());
    assert_eq!(accepted, [false, true, true, false]);

    rig.server.send(player, &[0; 50_000], Delivery::RELIABLE).unwrap();
    rig.step();
    assert_eq!(rig.outbox.datagrams(player).count(), 3);
    assert!(rig.outbox.datagrams(player).all(|datagram| datagram.len() <= 1000));
}

#[test]
fn a_long_reason_is_cut_between_characters() {
    let (mut rig, _) = scene(config());
    rig.server.disconnect(rig.seats[0].player, &format!("x{}", "é".repeat(200))).unwrap();
    rig.step();
    let kept = format!("x{}", "é".repeat(MAX_REASON_BYTES / 2 - 1));
    assert_eq!(
        rig.seats[0].client.disconnect_reason(),
        Some(&DisconnectReason::ClosedByServer(kept))
    );
}

#[test]
fn a_client_cannot_pass_its_leaving_off_as_the_servers_doing() {
    use DisconnectReason::*;
    let versions = WireVersion { server: 7, client: 8 };
    for claim in [ClosedByServer("kicked".into()), versions, QueueOverflow, TooFarBehind] {
        let (mut rig, _) = scene(config());
        rig.seats[0].client.disconnect_with(claim.clone());
        rig.step();
        assert!(has_ended(&rig, ClosedByClient(claim.to_string())), "{:?}", rig.events);
    }
}

#[test]
fn silence_ends_a_session_at_each_end_after_its_own_timeout() {
    let (mut rig, _) = scene_with(|config| config.timeout = Duration::from_secs(2));
    rig.seats[0].set_link(LinkConfig::default().loss(1.0)).unwrap();
    rig.run(50);
    assert!(!has_ended(&rig, DisconnectReason::TimedOut));
    rig.run(15);
    assert!(has_ended(&rig, DisconnectReason::TimedOut));
    rig.run(220);
    assert!(rig.seats[0].client.is_connected());
    rig.run(20);
    assert_eq!(rig.seats[0].client.disconnect_reason(), Some(&DisconnectReason::TimedOut));
}

#[test]
fn a_player_who_takes_no_messages_falls_too_far_behind() {
    let (mut rig, cart) = scene_with(|config| config.max_lag = Duration::from_secs(1));
    rig.seats[0].down.set_config(LinkConfig::default().loss(1.0)).unwrap();
    rig.server.send(rig.seats[0].player, b"hello", Delivery::RELIABLE).unwrap();
    rig.run(28);
    assert_eq!(rig.server.players().count(), 2);
    rig.run(5);
    assert!(has_ended(&rig, DisconnectReason::TooFarBehind));
    assert_bystander_is_served(&mut rig, cart);
}

#[test]
fn a_full_queue_fails_a_send_and_a_multicast_ends_that_player_alone() {
    let (mut rig, cart) = scene_with(|config| config.queue_bytes = 4096);
    let player = rig.seats[0].player;
    rig.server.send(player, &[0; 4060], Delivery::RELIABLE).unwrap();
    assert_eq!(rig.server.send(player, &[], Delivery::RELIABLE), Err(Error::QueueFull));
    rig.server.send(player, &[], Delivery::UNRELIABLE).unwrap();
    assert_eq!(rig.server.player_stats(player).unwrap().dropped_messages, 1);
    rig.server.call(cart, Cart::CREAK, 1, Recipients::All).unwrap();
    assert_bystander_is_served(&mut rig, cart);
    assert!(has_ended(&rig, DisconnectReason::QueueOverflow));
}

#[test]
fn a_client_sends_at_its_rate_and_queues_up_to_its_limit() {
    let (mut rig, _) =
        third_with(|own| (own.queue_bytes, own.bytes_per_second) = (64 << 10, 10_000));
    let client = &mut rig.seats[2].client;
    client.send(&[0; 50_000], Delivery::RELIABLE).unwrap();
    assert_eq!(client.send(&[0; 20_000], Delivery::RELIABLE), Err(Error::QueueFull));
    let messages = |rig: &Rig| count(rig, |event| matches!(event, ServerEvent::Message { .. }));
    rig.run(90);
    assert_eq!(messages(&rig), 0);
    wait(&mut rig, |rig| messages(rig) == 1);
}

#[test]
fn calls_past_the_rate_wait_if_reliable_and_are_dropped_if_not() {
    for (call, expected) in [(Cart::PUSH, 50), (Cart::NUDGE, 10)] {
        let (mut rig, cart) = scene_with(|config| config.calls_per_second = 10);
        (0..50).for_each(|_| rig.seats[0].client.call(cart, call, ()).unwrap());
        rig.step();
        assert_eq!(calls(&rig), 10);
        assert_bystander_is_served(&mut rig, cart);
        rig.run(150);
        assert_eq!((calls(&rig), refused(&rig, 0)), (expected, 50 - expected as u64));
    }
}

#[test]
fn reliable_notes_wait_while_the_server_is_not_polled() {
    let (mut rig, cart) = scene_with(|config| config.max_events = 8);
    (0..30).for_each(|_| rig.seats[0].client.call(cart, Cart::PUSH, ()).unwrap());
    rig.transmit();
    (0..20).for_each(|_| rig.ingest());
    rig.events.extend(std::iter::from_fn(|| rig.server.poll_event()));
    assert_eq!(calls(&rig), 8);
    wait(&mut rig, |rig| calls(rig) == 30);
}

#[test]
fn events_that_are_not_polled_are_limited_in_bytes_at_both_ends() {
    const EVENTS: usize = 400;
    let mut own = ClientConfig::default();
    own.max_events = EVENTS;
    let (mut rig, _) = scene_with(|config| config.max_events = EVENTS);
    rig.join_with(schema(), PlayerOptions::default(), own, LinkConfig::default()).unwrap();
    rig.run(10);
    let message = [0; EVENTS * MAX_BYTES_PER_EVENT / 4];
    for _ in 0..8 {
        rig.server.send(rig.seats[2].player, &message, Delivery::RELIABLE).unwrap();
        rig.seats[0].client.send(&message, Delivery::RELIABLE).unwrap();
    }
    for _ in 0..100 {
        rig.tick();
        rig.deliver();
        rig.transmit();
        rig.ingest();
    }
    assert_eq!(std::iter::from_fn(|| rig.server.poll_event()).count(), 4);
    assert_eq!(std::iter::from_fn(|| rig.seats[2].client.poll_event()).count(), 4);
    wait(&mut rig, |rig| {
        let down = rig.seats[2].events.iter();
        down.filter(|event| matches!(event, ClientEvent::Message { .. })).count() == 4
            && count(rig, |event| matches!(event, ServerEvent::Message { .. })) == 4
    });
}

#[test]
fn a_flood_fills_its_own_inbox_and_no_other() {
    let (mut rig, cart) = scene_with(|config| config.inbox_bytes = 4096);
    rig.seats[0].client.send(&[0; 990], Delivery::RELIABLE).unwrap();
    rig.transmit();
    let (now, seat) = (rig.now, &mut rig.seats[0]);
    let datagram = seat.up.receive(now).unwrap().1.to_vec();
    let is_full = |_: &_| seat.inbox.receive(now, &datagram) == Err(ReceiveError::Full);
    let dropped = (0..1000).filter(is_full).count() as u64;
    assert!((996..=997).contains(&dropped), "{dropped}");
    assert_bystander_is_served(&mut rig, cart);
    assert_eq!(refused(&rig, 0), dropped);
    assert_eq!(count(&rig, |event| matches!(event, ServerEvent::Message { .. })), 1);
}

#[test]
fn a_client_that_is_not_polled_refuses_packets_and_loses_nothing() {
    let (mut rig, cart) = third_with(|own| own.max_events = 4);
    for health in 1..=10 {
        rig.server.set(cart, Cart::HEALTH, health).unwrap();
        rig.tick();
        rig.deliver();
        rig.transmit();
        rig.ingest();
    }
    assert_eq!(rig.seats[2].client.get(cart, Cart::HEALTH), Some(4));
    assert!(rig.seats[2].client.stats().refused > 0);
    wait(&mut rig, |rig| rig.seats[2].client.get(cart, Cart::HEALTH) == Some(10));
}

#[test]
fn a_client_holds_no_more_objects_than_its_limit() {
    let (mut rig, _) = third_with(|own| own.max_objects = 5);
    (0..10).for_each(|_| _ = rig.server.spawn(Kite::default()).unwrap());
    rig.run(30);
    assert_eq!([1, 2].map(|seat| rig.seats[seat].client.objects().count()), [11, 5]);
    assert!(rig.seats[2].client.stats().refused > 0);
}

#[test]
fn too_many_calls_on_an_object_without_its_resources_cancel_it() {
    let (mut rig, _) = scene(config());
    let object = rig
        .server
        .spawn_with(Kite::default(), SpawnOptions::default().resources(&["silk"]))
        .unwrap();
    for (count, is_cancelled) in [(MAX_WAITING_CALLS, false), (1, true)] {
        (0..count).for_each(|_| rig.server.call(object, Kite::FLAP, (), Recipients::All).unwrap());
        rig.run(30);
        assert_eq!(
            rig.seats[0].events.contains(&ClientEvent::SpawnCancelled { object }),
            is_cancelled
        );
    }
}

#[test]
fn too_many_bytes_in_waiting_calls_end_the_session() {
    let (mut rig, _) = third_with(|own| own.held_call_bytes = 1000);
    let object = rig
        .server
        .spawn_with(Kite::default(), SpawnOptions::default().resources(&["silk"]))
        .unwrap();
    (0..20).for_each(|_| rig.server.call(object, Kite::FLAP, (), Recipients::All).unwrap());
    rig.run(10);
    assert!(matches!(rig.seats[2].client.disconnect_reason(), Some(DisconnectReason::Protocol(_))));
    assert!(rig.seats[1].client.is_connected());
}

#[test]
fn transfers_past_the_limit_wait_their_turn() {
    let (mut rig, _) = scene_with(|config| config.backs_off = false);
    let carts: Vec<_> =
        (0..MAX_TRANSFERS + 50).map(|_| rig.server.spawn(Cart::default()).unwrap()).collect();
    wait(&mut rig, |rig| rig.seats[0].client.objects().count() == carts.len() + 1);
    rig.run(5);
    carts.iter().for_each(|&cart| rig.server.set(cart, Cart::PAINT, vec![1]).unwrap());
    let painted = |rig: &Rig| {
        carts
            .iter()
            .filter(|&&cart| rig.seats[0].client.get(cart, Cart::PAINT) == Some(vec![1]))
            .count()
    };
    rig.step();
    assert_eq!(painted(&rig), MAX_TRANSFERS);
    wait(&mut rig, |rig| painted(rig) == carts.len());
}
