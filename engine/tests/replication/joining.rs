//! A join into a world that does not fit the budget.

use syncgrove::sim::{Rig, Rng};
use syncgrove::{ClientEvent, PlayerOptions, ServerEvent};

use crate::game::*;

fn join_on_a_budget(rig: &mut Rig, bytes_per_second: u64) {
    let mut options = PlayerOptions::default();
    options.bandwidth.bytes_per_second = Some(bytes_per_second);
    let link = good_link().delay(ms(40)).jitter(ms(20)).loss(0.05);
    rig.join_with(schema(), options, Default::default(), link).unwrap();
    look_from(rig, 0, [0.0, 0.0], 3000.0);
}

#[test]
fn a_join_into_100_000_objects_is_paced_nearest_first_and_says_when_it_is_complete() {
    const BUDGET: usize = 128_000;
    let (mut rig, mut rng) = (Rig::new(schema(), by_distance(), 1).unwrap(), Rng::new(1));
    for _ in 0..100_000 {
        park(&mut rig, rng.below(4000) as f32 - 2000.0, rng.below(4000) as f32 - 2000.0);
    }
    join_on_a_budget(&mut rig, BUDGET as u64);
    let (mut distances, mut sent, mut count_at_sync) = (Vec::new(), Vec::new(), None);
    while count_at_sync.is_none() {
        assert!(sent.len() < 40 * SECOND, "{} objects so far", distances.len());
        rig.step_with(|_, client, event| match *event {
            ClientEvent::Spawned { object, .. } => {
                let [x, y, _] = client.get(object, Car::MOTION).unwrap().position;
                distances.push(x.hypot(y));
            }
            ClientEvent::Synced => count_at_sync = Some(distances.len()),
            _ => {}
        });
        sent.push(rig.sent_bytes(0));
    }
    assert_eq!(count_at_sync, Some(100_000));
    assert!(rig.events.contains(&ServerEvent::Synced { player: rig.player(0) }));
    assert!(sent.windows(SECOND).all(|second| second.iter().sum::<usize>() <= BUDGET));
    let means: Vec<f32> =
        distances.chunks(10_000).map(|tenth| tenth.iter().sum::<f32>() / 1e4).collect();
    assert!(means.is_sorted(), "{means:?}");
    let last_near = distances.iter().rposition(|&distance| distance < 200.0).unwrap();
    assert!(last_near < 10_000, "{last_near}");
}

#[test]
fn a_join_completes_while_the_world_moves_and_churns() {
    let (mut rig, mut rng) = (Rig::new(schema(), by_distance(), 1).unwrap(), Rng::new(1));
    let mut cars: Vec<_> = (0..600).map(|index| park(&mut rig, index as f32, 0.0)).collect();
    let first = cars.clone();
    join_on_a_budget(&mut rig, 8000);
    rig.until(|rig| {
        shake(rig, &cars, &mut rng);
        let replaced = rng.below(600) as usize;
        rig.server.despawn(cars[replaced]).unwrap();
        cars[replaced] = park(rig, replaced as f32, 0.0);
        rig.seats[0].events.contains(&ClientEvent::Synced)
    });
    assert!(first.iter().all(|&object| rig.has(0, object) || !rig.server.contains(object)));
}
