//! What the columns and their history promise.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{Config, ObjectId, PlayerOptions};

use crate::game::*;

fn moving_rig(config: Config, round_trip_ms: u64) -> (Rig, Vec<ObjectId>) {
    let mut rig = rig(config, good_link().delay(ms(round_trip_ms / 2)), 3, 1);
    let cars = (0..300).map(|index| park(&mut rig, index as f32, 0.0)).collect();
    (rig, cars)
}

#[test]
fn avx2_and_every_other_instruction_set_give_the_bytes_of_the_baseline() {
    let play = |skipped| {
        let settings = config(|config| config.skipped_simd_levels = skipped);
        let (mut rig, mut rng) = (rig(settings, bad_link(), 3, 1), Rng::new(1));
        let cars: Vec<_> = (0..100).map(|index| park(&mut rig, index as f32, 0.0)).collect();
        let sign = rig.server.spawn(Sign { text: String::new(), count: 0 }).unwrap();
        let (mut sent, mut deltas) = (Vec::new(), 0);
        for tick in 0..60 {
            cars.iter().for_each(|&car| drive(&mut rig, car, &mut rng));
            shake(&mut rig, &cars[..10], &mut rng);
            rig.server.set(sign, Sign::TEXT, "x".repeat(tick % 40)).unwrap();
            rig.server.set(sign, Sign::COUNT, rng.next_u64()).unwrap();
            rig.step();
            sent.extend((0..3).map(|seat| rig.sent(seat)));
            deltas += rig.server.tick_stats().deltas;
        }
        assert!(deltas > 5000, "only {deltas} deltas");
        rig.until(|rig| is_in_sync(rig));
        sent
    };
    // On x86 the levels are the best, AVX2, SSE4.2 and the baseline.
    let baseline = play(usize::MAX);
    (0..3).for_each(|skipped| assert!(play(skipped) == baseline, "with {skipped} skipped"));
}

#[test]
fn a_steady_tick_allocates_nothing() {
    let ((mut rig, cars), mut rng) = (moving_rig(by_distance(), 100), Rng::new(1));
    (0..3).for_each(|seat| look_from(&mut rig, seat, [100.0, 0.0], 500.0));
    for tick in 0..14 * SECOND {
        let moves: Vec<_> =
            (0..).zip(&cars).map(|(x, &car)| (car, at(x as f32, rng.fraction() as f32))).collect();
        let Rig { server, outbox, now, .. } = &mut rig;
        let frame = allocation_counter::measure(|| {
            server.ingest(*now);
            server.set_each(Car::MOTION, &moves[..200], |&entry| entry).unwrap();
            moves[200..]
                .iter()
                .for_each(|&(car, motion)| server.set(car, Car::MOTION, motion).unwrap());
            server.tick(*now, outbox);
        });
        if tick >= 10 * SECOND {
            assert!(server.tick_stats().deltas > 800);
            assert_eq!(frame.count_total, 0, "in tick {tick}");
        }
        for seat in &mut rig.seats {
            rig.outbox
                .datagrams(seat.player)
                .for_each(|datagram| seat.down.send(rig.now, datagram));
        }
        rig.now += ms(33);
        rig.deliver();
        rig.seats.iter_mut().for_each(|seat| while seat.client.poll_event().is_some() {});
        rig.transmit();
        for seat in &mut rig.seats {
            while let Some((arrived, datagram)) = seat.up.receive(rig.now) {
                seat.inbox.receive(arrived, datagram).unwrap();
            }
        }
    }
}

#[test]
fn players_who_have_left_keep_no_memory_and_their_ids_stay_stale() {
    let mut rig = rig(config(|_| {}), good_link(), 1, 1);
    let visit = |rig: &mut Rig| {
        let connect = |_| rig.server.connect(PlayerOptions::default()).unwrap().0;
        let players: Vec<_> = (0..500).map(connect).collect();
        players.iter().for_each(|&player| rig.server.disconnect(player, "bye").unwrap());
        rig.run(3 * SECOND);
        rig.events = Vec::new();
        players
    };
    let mut first = Vec::new();
    let kept = allocation_counter::measure(|| first = visit(&mut rig)).bytes_current;
    assert!(kept < 500 * 1000, "{kept} bytes");
    assert!(visit(&mut rig).iter().all(|player| !first.contains(player)));
    assert!(first.iter().all(|&player| rig.server.bandwidth(player).is_none()));
}

#[test]
fn the_default_history_covers_half_a_second_at_any_rate() {
    for (tick_rate, history_ticks, gets_deltas) in
        [(30.0, 16, true), (128.0, 16, true), (500.0, 16, true), (128.0, 32, false)]
    {
        let settings =
            config(|config| (config.tick_rate, config.history_ticks) = (tick_rate, history_ticks));
        let ((mut rig, cars), mut rng) = (moving_rig(settings, 420), Rng::new(1));
        cars[10..].iter().for_each(|&car| rig.server.despawn(car).unwrap());
        let mut share = Vec::new();
        for _ in 0..3 * tick_rate as usize {
            cars[..10].iter().for_each(|&car| drive(&mut rig, car, &mut rng));
            rig.step();
            share.push(rig.server.tick_stats().absolute_share());
        }
        let last = &share[share.len() - 10..];
        assert!(
            last.iter().all(|&share| (share == 0.0) == gets_deltas),
            "{tick_rate} Hz: {last:?}"
        );
        assert_eq!(rig.server.tick_stats().deltas > 0, gets_deltas);
        rig.until(|rig| is_in_sync(rig));
    }
}
