//! Reliable and unreliable messages, and the queues that they wait in.

use syncgrove::limits::{MAX_MESSAGE_BYTES, MAX_UNRELIABLE_BYTES};
use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, Config, Delivery, DisconnectReason, Error, ServerEvent};

use crate::game::*;

/// What the first client has got, and what the server has.
fn received(rig: &Rig) -> [Vec<&[u8]>; 2] {
    let down = rig.seats[0].events.iter().filter_map(|event| match event {
        ClientEvent::Message { bytes, .. } => Some(&bytes[..]),
        _ => None,
    });
    let up = rig.events.iter().filter_map(|event| match event {
        ServerEvent::Message { bytes, .. } => Some(&bytes[..]),
        _ => None,
    });
    [down.collect(), up.collect()]
}

fn send_both_ways(rig: &mut Rig, bytes: &[u8], delivery: Delivery) -> [Result<(), Error>; 2] {
    [rig.server.send(rig.player(0), bytes, delivery), rig.client(0).send(bytes, delivery)]
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.next_u64() as u8).collect()
}

const SENT: [Result<(), Error>; 2] = [Ok(()), Ok(())];

#[test]
fn reliable_messages_of_any_size_arrive_once_and_in_order() {
    for seed in 0..4 {
        let (mut rig, mut rng) = (rig(Config::default(), bad_link(), 1, seed), Rng::new(seed));
        let sizes = [0, 1, 40, 1150, 1200, 5000, 3, 20_000].into_iter().cycle().take(40);
        let sent: Vec<_> = sizes.map(|len| noise(&mut rng, len)).collect();
        for bytes in &sent {
            assert_eq!(send_both_ways(&mut rig, bytes, Delivery::RELIABLE), SENT);
            rig.step();
        }
        rig.until(|rig| received(rig).iter().all(|got| got.len() >= sent.len()));
        rig.settle();
        assert!(received(&rig).iter().all(|got| *got == sent), "seed {seed}");
    }
}

#[test]
fn the_longest_message_arrives_and_a_longer_one_is_an_error() {
    let mut rig = rig(Config::default(), good_link().delay(ms(20)).loss(0.05), 1, 1);
    let bytes = noise(&mut Rng::new(1), MAX_MESSAGE_BYTES + 1);
    for (len, delivery) in
        [(MAX_MESSAGE_BYTES, Delivery::RELIABLE), (MAX_UNRELIABLE_BYTES, Delivery::UNRELIABLE)]
    {
        let results = send_both_ways(&mut rig, &bytes[..=len], delivery);
        assert!(results.iter().all(|result| matches!(result, Err(Error::Limit { .. }))));
    }
    assert_eq!(send_both_ways(&mut rig, &bytes[1..], Delivery::RELIABLE), SENT);
    rig.until(|rig| received(rig).iter().all(|got| *got == [&bytes[1..]]));
}

#[test]
fn unreliable_messages_arrive_whole_or_not_at_all_and_never_twice() {
    let link = good_link().delay(ms(30)).jitter(ms(40)).loss(0.1).duplication(0.3);
    let (mut rig, mut rng) = (rig(Config::default(), link, 1, 1), Rng::new(1));
    let sent: Vec<_> = (0..100).map(|index| noise(&mut rng, [20, 3000][index % 2])).collect();
    for bytes in &sent {
        assert_eq!(send_both_ways(&mut rig, bytes, Delivery::UNRELIABLE), SENT);
        rig.step();
    }
    rig.settle();
    for got in received(&rig) {
        let times = |bytes: &Vec<u8>| got.iter().filter(|got| **got == *bytes).count();
        assert_eq!(sent.iter().filter(|bytes| times(bytes) == 1).count(), got.len());
        assert!((60..100).contains(&got.len()), "{}", got.len());
    }
}

#[test]
fn an_expired_message_is_skipped_and_later_ones_arrive() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    rig.seats[0].set_link(dead_link()).unwrap();
    let [brief, lasting] = [300, 20_000].map(|life| Delivery::RELIABLE.expiring_after(ms(life)));
    for (bytes, delivery) in [(&[1; 9][..], lasting), (&[2; 4000], brief), (&[3], lasting)] {
        assert_eq!(send_both_ways(&mut rig, bytes, delivery), SENT);
    }
    rig.run(SECOND);
    rig.seats[0].set_link(bad_link()).unwrap();
    rig.settle();
    assert!(received(&rig).iter().all(|got| *got == [&[1; 9][..], &[3]]));
    assert_eq!(rig.server.player_stats(rig.player(0)).unwrap().dropped_messages, 1);
}

#[test]
fn a_full_queue_evicts_unreliable_messages_and_only_then_refuses() {
    let mut rig = rig(config(|config| config.queue_bytes = 10_000), good_link(), 1, 1);
    let player = rig.player(0);
    (0..9).for_each(|_| rig.server.send(player, &[0; 1000], Delivery::UNRELIABLE).unwrap());
    let mut accepted = 0;
    while rig.server.can_send(player, 1000) {
        rig.server.send(player, &[1; 1000], Delivery::RELIABLE).unwrap();
        assert!(rig.server.player_stats(player).unwrap().queue_bytes <= 10_000);
        accepted += 1;
    }
    assert_eq!(accepted, 9);
    assert_eq!(rig.server.send(player, &[2; 1000], Delivery::RELIABLE), Err(Error::QueueFull));
    assert_eq!(rig.server.player_stats(player).unwrap().dropped_messages, 9);
    rig.run(5);
    assert_eq!(received(&rig)[0], [[1; 1000]; 9]);
    assert!(rig.server.can_send(player, 9000));
}

#[test]
fn each_kind_of_message_has_its_own_throttle() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    rig.edit_bandwidth(0, |bandwidth| {
        bandwidth.reliable_bytes_per_second = Some(3000);
        bandwidth.unreliable_bytes_per_second = Some(9000);
    });
    let object = park(&mut rig, 0.0, 0.0);
    for tick in 0..5 * SECOND {
        for (kind, delivery) in [(0, Delivery::RELIABLE), (1, Delivery::UNRELIABLE)].repeat(5) {
            rig.server.send(rig.player(0), &[kind; 100], delivery).unwrap();
        }
        rig.server.set(object, Car::HEALTH, tick as u8).unwrap();
        rig.step();
        assert!(is_in_sync(&rig), "state is not throttled");
    }
    let rate = |kind| received(&rig)[0].iter().filter(|bytes| bytes[0] == kind).count() * 100 / 5;
    assert!((2400..=3300).contains(&rate(0)), "{}", rate(0));
    assert!((7200..=9300).contains(&rate(1)), "{}", rate(1));
}

#[test]
fn a_player_who_stays_too_far_behind_is_disconnected_and_told_so() {
    let mut rig = rig(config(|config| config.max_lag = ms(3000)), good_link(), 2, 1);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(3000));
    for seat in 0..2 {
        rig.server.send(rig.player(seat), &[0; 50_000], Delivery::RELIABLE).unwrap();
    }
    rig.settle();
    assert_eq!([0, 1].map(|seat| rig.ending(seat)), [Some(DisconnectReason::TooFarBehind), None]);
    assert_eq!(rig.client(0).disconnect_reason(), Some(&DisconnectReason::TooFarBehind));
}

#[test]
fn reliable_messages_wait_while_the_game_takes_no_events() {
    let mut rig = rig(config(|config| config.max_events = 10), good_link(), 1, 1);
    let sent: Vec<_> = (0..200).map(|number| vec![number]).collect();
    sent.iter().for_each(|bytes| rig.client(0).send(bytes, Delivery::RELIABLE).unwrap());
    for _ in 0..SECOND {
        rig.tick();
        rig.deliver();
        rig.transmit();
        rig.ingest();
    }
    rig.events.extend(std::iter::from_fn(|| rig.server.poll_event()));
    assert_eq!(rig.events.len(), 10);
    rig.until(|rig| received(rig)[1] == sent);
}
