//! What the columns and their history promise.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{Config, ObjectId};

use crate::game::*;

fn moving_rig(config: Config, round_trip_ms: u64) -> (Rig, Vec<ObjectId>) {
    let mut rig = rig(config, good_link().delay(ms(round_trip_ms / 2)), 3, 1);
    let cars = (0..300).map(|index| park(&mut rig, index as f32, 0.0)).collect();
    (rig, cars)
}

#[test]
fn the_baseline_instructions_give_the_same_bytes_as_the_best() {
    let play = |uses_baseline_simd| {
        let settings = config(|config| config.uses_baseline_simd = uses_baseline_simd);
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
    assert!(play(true) == play(false));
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
