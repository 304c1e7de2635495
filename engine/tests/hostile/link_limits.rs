//! What waits, or is dropped, past each limit of the sending side.

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{
    ClientEvent, Config, Delivery, DisconnectReason, ObjectId, Schema, ServerEvent, SyncTree,
};

use crate::game::*;

/// With back-off, the rate would fall before any of these limits is reached.
fn eager() -> Config {
    let mut config = config();
    config.backs_off = false;
    config
}

fn blackout() -> LinkConfig {
    LinkConfig::default().loss(1.0)
}

fn messages(rig: &Rig) -> usize {
    rig.seats[0].events.iter().filter(|event| matches!(event, ClientEvent::Message { .. })).count()
}

#[test]
fn packets_past_those_in_flight_wait_for_an_ack() {
    let (mut rig, cart) = scene(eager());
    let mut sent = 0;
    for mark in 1..=3000 {
        rig.server.set(cart, Body::MARK, mark % 997).unwrap();
        rig.tick();
        sent += rig.outbox.datagrams(rig.seats[0].player).count();
    }
    // The window moves by pages of 32.
    assert!((2048 - 32..=2048).contains(&sent), "{sent}");
    wait(&mut rig, |rig| rig.seats[0].client.get(cart, Body::MARK) == Some(3000 % 997));
}

#[test]
fn messages_past_a_channels_window_wait_for_an_ack() {
    // A message counts for 33 bytes more than its own.
    for (bytes, count, window) in [(0, 5000, 4096), (4096 - 33, 100, (256 << 10) / 4096)] {
        let (mut rig, _) = scene(eager());
        rig.seats[0].up.set_config(blackout()).unwrap();
        for _ in 0..count {
            rig.server.send(rig.seats[0].player, &vec![0; bytes], Delivery::RELIABLE).unwrap();
        }
        rig.run(10);
        assert_eq!(messages(&rig), window);
        rig.seats[0].up.set_config(LinkConfig::default()).unwrap();
        wait(&mut rig, |rig| messages(rig) == count);
    }
}

#[test]
fn an_unreliable_message_waits_for_a_second() {
    for (ticks, arrived) in [(28, 1), (33, 0)] {
        let (mut rig, _) = scene(eager());
        let player = rig.seats[0].player;
        rig.server.set_path_limits(player, 1200, 0).unwrap();
        rig.server.send(player, &[0; 100], Delivery::UNRELIABLE).unwrap();
        rig.run(ticks);
        rig.server.set_path_limits(player, 1200, 1 << 20).unwrap();
        rig.run(5);
        assert_eq!(messages(&rig), arrived);
    }
}

#[test]
fn the_engines_own_notes_end_a_session_at_twice_the_queue() {
    for (grants, has_ended) in [(150, false), (300, true)] {
        let mut config = config();
        config.queue_bytes = 4096;
        let (mut rig, _) = scene(config);
        let kites: Vec<_> = (0..grants).map(|_| rig.server.spawn(Kite::default())).collect();
        rig.run(10);
        let player = rig.seats[0].player;
        for kite in kites {
            rig.server.grant_authority(kite.unwrap(), player).unwrap();
        }
        rig.tick();
        let queued = rig.server.player_stats(player).map(|stats| stats.queue_bytes);
        assert!(queued.is_none_or(|bytes| bytes > 4096), "{queued:?}");
        rig.step();
        let ending = ServerEvent::Disconnected { player, reason: DisconnectReason::QueueOverflow };
        assert_eq!(rig.events.contains(&ending), has_ended);
    }
}

#[derive(SyncTree, Default)]
struct Mural {
    #[sync(id = 1, max_len = 2 << 20)]
    pixels: Vec<u8>,
}

/// A transfer holds the version of its start, so the version that arrives tells when that was.
#[test]
fn a_large_unit_waits_while_eight_mebibytes_are_in_transfer() {
    let schema = Schema::builder().register::<Mural>(1).build().unwrap();
    let mut rig = Rig::new(schema, eager(), 0).unwrap();
    rig.join(LinkConfig::default()).unwrap();
    let murals = [(); 5].map(|()| rig.server.spawn(Mural::default()).unwrap());
    rig.run(10);
    let first = rig.server.current_tick();
    for pixels in [vec![1; 2 << 20], vec![2]] {
        murals.iter().for_each(|&id| rig.server.set(id, Mural::PIXELS, pixels.clone()).unwrap());
        rig.step();
    }
    let is_done = |rig: &Rig, id: ObjectId| {
        rig.seats[0].client.confirmed_tick(id, Mural::PIXELS.id()) > Some(first)
    };
    wait(&mut rig, |rig| murals.iter().all(|&id| is_done(rig, id)));
    let is_first =
        |event: &&_| matches!(event, ClientEvent::Changed(change) if change.tick == first);
    assert_eq!(rig.seats[0].events.iter().filter(is_first).count(), 4);
}
