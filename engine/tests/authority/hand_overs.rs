use syncgrove::HandOverCause::{Disconnected, Orderly, OutOfScope, Released, TimedOut};
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{ClientEvent, Error, ObjectId, ServerEvent, SpawnOptions, Visibility};

use crate::game::*;

/// A cart whose model the given seats have loaded, with seat 0 as its writer.
fn modelled_cart(rig: &mut Rig, loaded: &[usize]) -> ObjectId {
    let options = SpawnOptions::default().resources(&["model"]);
    let cart = rig.server.spawn_with(Cart::default(), options).unwrap();
    loaded.iter().for_each(|&seat| rig.seats[seat].client.resource_ready("model"));
    wait(rig, |rig| loaded.iter().all(|&seat| rig.server.is_ready(rig.seats[seat].player, cart)));
    give(rig, cart, 0);
    rig.events.clear();
    cart
}

#[test]
fn the_new_authority_starts_from_the_old_ones_last_write() {
    with_writer(|rig, cart| {
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        let mut last = 0;
        wait_writing(rig, cart, &mut last, |rig| rig.seats[1].client.has_authority(cart));
        let heir = rig.seats[1].client.read::<Cart>(cart).unwrap().body;
        assert_eq!((heir.mark, heir.plan, heir.is_lit), (last, last, last % 2 == 1));
        assert_eq!(hand_overs(rig), [(player(rig, 0), player(rig, 1), Orderly)]);
        assert!(heard(rig, 0, ClientEvent::AuthorityLost { object: cart }));
        assert!(heard(rig, 1, ClientEvent::AuthorityGained { object: cart }));
        assert_eq!([0, 2].map(|seat| rig.seats[seat].client.get(cart, Body::PLAN)), [None; 2]);
        rig.seats[1].client.set(cart, Body::MARK, 9999).unwrap();
        wait_for_mark(rig, cart, 9999);
    });
}

/// Has seat 0 write rising numbers for as long as it may.
fn wait_writing(rig: &mut Rig, cart: ObjectId, last: &mut u32, is_done: impl Fn(&Rig) -> bool) {
    assert!(rig.run_until(PATIENCE, |rig| {
        let client = &mut rig.seats[0].client;
        if client.has_authority(cart) {
            *last += 1;
            client.set(cart, Body::MARK, *last).unwrap();
            client.set(cart, Body::PLAN, *last).unwrap();
            client.set(cart, Body::IS_LIT, *last % 2 == 1).unwrap();
        }
        assert!(client.get(cart, Body::MARK) >= Some(*last), "the old writer's view went back");
        is_done(rig)
    }));
}

#[test]
fn the_server_reclaims_an_object_with_its_last_write() {
    with_writer(|rig, cart| {
        rig.server.reclaim_authority(cart).unwrap();
        let mut last = 0;
        wait_writing(rig, cart, &mut last, |rig| rig.server.authority(cart).is_none());
        assert_eq!(rig.server.get(cart, Body::PLAN), Some(last));
        rig.server.set(cart, Body::MARK, 9999).unwrap();
        wait_for_mark(rig, cart, 9999);
    });
}

#[test]
fn a_player_releases_and_requests_again() {
    with_writer(|rig, cart| {
        let client = &mut rig.seats[0].client;
        client.set(cart, Body::MARK, 3).unwrap();
        client.release_authority(cart).unwrap();
        client.request_authority(cart).unwrap();
        let request = ServerEvent::AuthorityRequested { player: rig.seats[0].player, object: cart };
        wait(rig, |rig| rig.events.contains(&request));
        give(rig, cart, 0);
        assert_eq!(hand_overs(rig)[0].2, Released);
        assert_eq!(rig.seats[0].client.get(cart, Body::MARK), Some(3));
    });
}

#[test]
fn without_loss_a_request_is_met_within_two_round_trips_and_two_ticks() {
    let mut config = config();
    config.tick_rate = 50.0;
    for one_way in [0, 20, 60, 100] {
        let (mut rig, cart) = scene(config.clone(), LinkConfig::default().delay(ms(one_way)), 0);
        give(&mut rig, cart, 0);
        rig.events.clear();
        rig.seats[1].client.request_authority(cart).unwrap();
        let asked = rig.now;
        wait(&mut rig, |rig| !rig.events.is_empty());
        give(&mut rig, cart, 1);
        // A step ends one tick after its clients have received.
        let took = rig.now.since(asked) - ms(20);
        assert!(took <= ms(4 * one_way + 2 * 20), "{took:?} at {one_way} ms");
        let Some(&ServerEvent::AuthorityChanged { took, .. }) = rig.events.last() else { panic!() };
        assert_eq!(took, ms((2 * one_way).max(20)));
    }
}

#[test]
fn the_writer_goes_on_until_its_heir_is_ready() {
    with_writer(|rig, _| {
        let cart = modelled_cart(rig, &[0]);
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.run(30);
        rig.seats[0].client.set(cart, Body::MARK, 5).unwrap();
        rig.seats[1].client.resource_ready("model");
        wait(rig, |rig| rig.seats[1].client.has_authority(cart));
        assert_eq!(rig.seats[1].client.get(cart, Body::MARK), Some(5));
    });
}

#[test]
fn an_heir_who_is_not_ready_in_time_is_given_up() {
    with_writer(|rig, _| {
        let cart = modelled_cart(rig, &[0]);
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.run(125);
        rig.seats[1].client.resource_ready("model");
        rig.run(60);
        assert!(rig.seats[0].client.has_authority(cart) && hand_overs(rig).is_empty());
        assert_eq!(lapses(rig), [(cart, rig.seats[1].player, TimedOut)]);
        give(rig, cart, 1);
    });
}

#[test]
fn a_second_heir_has_a_timeout_of_its_own() {
    with_writer(|rig, _| {
        let cart = modelled_cart(rig, &[0]);
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.run(115);
        rig.server.grant_authority(cart, rig.seats[2].player).unwrap();
        rig.run(10);
        rig.seats[2].client.resource_ready("model");
        wait(rig, |rig| rig.seats[2].client.has_authority(cart));
    });
}

#[test]
fn a_frozen_writer_gets_the_object_back_if_its_heir_leaves() {
    with_writer(|rig, cart| {
        rig.seats[0].client.set(cart, Body::PLAN, 5).unwrap();
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.step();
        rig.server.disconnect(rig.seats[1].player, "").unwrap();
        wait(rig, |rig| heard(rig, 0, ClientEvent::AuthorityGained { object: cart }));
        assert_eq!(hand_overs(rig), [(player(rig, 0), player(rig, 0), Orderly)]);
        assert_eq!(rig.seats[0].client.get(cart, Body::PLAN), Some(5));
    });
}

#[test]
fn a_silent_writer_loses_the_object_and_is_told_what_stands() {
    with_writer(|rig, cart| {
        rig.seats[0].set_link(blackout()).unwrap();
        rig.seats[0].client.set(cart, Body::MARK, 666).unwrap();
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        wait(rig, |rig| rig.seats[1].client.has_authority(cart));
        assert_eq!(hand_overs(rig), [(player(rig, 0), player(rig, 1), TimedOut)]);
        rig.seats[0].set_link(bad_link()).unwrap();
        wait_for_mark(rig, cart, 0);
        let seat = &rig.seats[0];
        let [ClientEvent::AuthorityLost { .. }, ClientEvent::Changed(change)] = &seat.events[..]
        else {
            panic!("{:?}", seat.events)
        };
        assert_eq!(seat.client.old_value(change, Body::MARK), Some(666));
        rig.run(60);
        assert_eq!(rig.server.get(cart, Body::MARK), Some(0));
    });
}

#[test]
fn the_server_takes_over_in_the_tick_after_a_disconnect() {
    with_writer(|rig, cart| {
        rig.seats[0].client.set(cart, Body::MARK, 5).unwrap();
        wait_for_mark(rig, cart, 5);
        rig.seats[0].client.set(cart, Body::MARK, 666).unwrap();
        rig.server.disconnect(rig.seats[0].player, "").unwrap();
        rig.step();
        assert_eq!(hand_overs(rig), [(player(rig, 0), None, Disconnected)]);
        rig.run(30);
        assert_eq!(rig.server.get(cart, Body::MARK), Some(5));
        assert_eq!(rig.server.set(cart, Body::MARK, 6), Ok(()));
    });
}

#[test]
fn one_tick_out_of_scope_ends_a_tenure() {
    with_writer(|rig, cart| {
        let writer = rig.seats[0].player;
        rig.server.set_visibility(writer, cart, Visibility::Hidden).unwrap();
        rig.step();
        let refusal = Error::NotInScope { player: writer, object: cart };
        assert_eq!(rig.server.grant_authority(cart, writer), Err(refusal));
        rig.server.set_visibility(writer, cart, Visibility::ByRules).unwrap();
        rig.step();
        assert_eq!(hand_overs(rig), [(Some(writer), None, OutOfScope)]);
        rig.server.set(cart, Body::MARK, 6).unwrap();
        wait_for_mark(rig, cart, 6);
        assert!(!rig.seats[0].client.has_authority(cart));
    });
}

#[test]
fn a_writer_who_unloads_in_mid_hand_over_loses_no_write() {
    with_writer(|rig, _| {
        let cart = modelled_cart(rig, &[0, 1]);
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.step();
        rig.seats[0].client.set(cart, Body::PLAN, 5).unwrap();
        rig.seats[0].client.resource_unloaded("model");
        wait(rig, |rig| rig.seats[1].client.has_authority(cart));
        assert_eq!(rig.seats[1].client.get(cart, Body::PLAN), Some(5));
    });
}

#[test]
fn an_heir_who_unloads_in_mid_hand_over_leaves_no_orphan() {
    with_writer(|rig, _| {
        let cart = modelled_cart(rig, &[0, 1]);
        rig.seats[0].client.set(cart, Body::PLAN, 5).unwrap();
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        wait(rig, |rig| !rig.seats[0].client.has_authority(cart));
        rig.seats[1].client.resource_unloaded("model");
        wait(rig, |rig| rig.server.authority(cart).is_none());
        assert_eq!(rig.server.get(cart, Body::PLAN), Some(5));
        assert!(!heard(rig, 1, ClientEvent::AuthorityGained { object: cart }));
    });
}

#[test]
fn an_object_in_a_despawned_ones_slot_inherits_no_authority() {
    with_writer(|rig, cart| {
        rig.server.grant_authority(cart, rig.seats[1].player).unwrap();
        rig.step();
        rig.seats[0].client.set(cart, Body::MARK, 666).unwrap();
        rig.server.despawn(cart).unwrap();
        let next = rig.server.spawn(Cart::default()).unwrap();
        rig.run(30);
        rig.server.set(next, Body::MARK, 1).unwrap();
        wait_for_mark(rig, next, 1);
        assert!(rig.seats.iter().all(|seat| !seat.client.has_authority(next)));
        assert_eq!(hand_overs(rig), []);
    });
}

#[test]
fn a_watched_node_gives_the_value_that_the_server_wrote_while_the_authority_was_ending() {
    with_writer(|rig, cart| {
        let (kind, mut marks) = (syncgrove::ObjectType(1), Vec::new());
        rig.seats[0].client.watch(kind, Body::MARK).unwrap();
        rig.seats[0].client.set(cart, Body::MARK, 3).unwrap();
        wait_for_mark(rig, cart, 3);
        rig.server.reclaim_authority(cart).unwrap();
        wait(rig, |rig| rig.server.authority(cart).is_none());
        rig.server.set(cart, Body::MARK, 500).unwrap();
        wait_for_mark(rig, cart, 500);
        rig.seats[0].client.take_changes(kind, Body::MARK, &mut marks).unwrap();
        assert_eq!(marks, [(cart, 500)]);
    });
}
