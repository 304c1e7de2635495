//! Interest by distance and by world.

use syncgrove::sim::Rng;
use syncgrove::{
    Error, Plane, Relevance, Schema, SpawnOptions, SyncTree, Viewpoint, WorldId, limits,
};

use crate::game::*;

#[test]
fn a_player_holds_all_within_its_radius_and_nothing_past_the_hysteresis() {
    for seed in 0..3 {
        let (mut rig, mut rng) = (rig(by_distance(), bad_link(), 2, seed), Rng::new(seed));
        let mut near = |reach: u64| rng.below(2 * reach) as f32 - reach as f32;
        let cars: Vec<_> = (0..300).map(|_| park(&mut rig, near(400), near(400))).collect();
        let mut eyes = [[0.0; 2], [200.0, -100.0]];
        for _ in 0..3 {
            for _ in 0..20 {
                for (seat, eye) in eyes.iter_mut().enumerate() {
                    *eye = eye.map(|value| value + near(10));
                    look_from(&mut rig, seat, *eye, 150.0);
                }
                for &object in cars.iter().step_by(2) {
                    let [x, y, _] = rig.server.get(object, Car::MOTION).unwrap().position;
                    rig.server.set(object, Car::MOTION, at(x + near(20), y + near(20))).unwrap();
                }
                rig.step();
            }
            rig.settle();
            for (seat, object) in (0..2).flat_map(|seat| cars.iter().map(move |&id| (seat, id))) {
                let truth = rig.server.read::<Car>(object).unwrap();
                let [x, y, _] = truth.motion.position;
                let distance = (x - eyes[seat][0]).hypot(y - eyes[seat][1]);
                match rig.client(seat).read::<Car>(object) {
                    Some(copy) => assert!(distance <= 165.0 && copy == truth, "at {distance}"),
                    None => assert!(distance > 150.0, "at {distance}"),
                }
                assert_eq!(rig.server.is_in_scope(rig.player(seat), object), rig.has(seat, object));
            }
        }
    }
}

#[test]
fn an_object_that_hovers_on_the_radius_is_spawned_once() {
    // The second radius lies on a border of cells.
    for radius in [100.0, 256.0] {
        let mut rig = rig(by_distance(), good_link(), 1, 1);
        look_from(&mut rig, 0, [0.0, 0.0], radius.into());
        let object = park(&mut rig, radius, 0.0);
        for tick in 0..60 {
            let x = radius * [0.95, 1.05][tick % 2];
            rig.server.set(object, Car::MOTION, at(x, 0.0)).unwrap();
            rig.step();
        }
        assert_eq!(stays(&rig.seats[0], object), "+");
    }
}

#[test]
fn crossing_cells_is_no_respawn() {
    for seed in 0..5 {
        let mut rig = rig(by_distance(), bad_link(), 1, seed);
        look_from(&mut rig, 0, [0.0, 0.0], 1000.0);
        let cars = [(); 4].map(|()| park(&mut rig, 0.0, 0.0));
        for tick in 0..100 {
            for (&object, speed) in cars.iter().zip([0.02, 0.1, 0.5, 2.0]) {
                let (y, x) = (tick as f32 * speed).sin_cos();
                rig.server.set(object, Car::MOTION, at(x * 600.0, y * 600.0)).unwrap();
            }
            rig.step();
        }
        rig.settle();
        assert!(is_in_sync(&rig));
        assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+"; 4], "seed {seed}");
    }
}

#[test]
fn viewpoints_add_up_and_hand_over_without_a_respawn() {
    let mut rig = rig(by_distance(), bad_link(), 1, 1);
    let cars = [0.0, 500.0, 1000.0].map(|x| park(&mut rig, x, 0.0));
    let eye = |x: f32, radius| Viewpoint::new([x, 0.0, 0.0], radius);
    for (eyes, expected) in [
        (vec![], ["", "", ""]),
        (vec![eye(0.0, 50.0), eye(900.0, 200.0)], ["+", "", "+"]),
        (vec![eye(1010.0, 20.0)], ["+-", "", "+"]),
        (vec![], ["+-", "", "+-"]),
    ] {
        rig.server.set_viewpoints(rig.player(0), &eyes).unwrap();
        rig.settle();
        assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), expected);
    }
    let too_many = [eye(0.0, 1.0); limits::MAX_VIEWPOINTS + 1];
    let mut set = |eyes: &[_]| rig.server.set_viewpoints(rig.seats[0].player, eyes);
    assert!(matches!(set(&too_many), Err(Error::Limit { .. })));
    assert!(matches!(set(&[eye(f32::NAN, 1.0)]), Err(Error::Invalid(_))));
}

#[test]
fn worlds_are_separate_but_for_objects_in_all_of_them() {
    let mut rig = rig(by_distance(), bad_link(), 1, 1);
    look_from(&mut rig, 0, [0.0, 0.0], 100.0);
    let (near, always) = (Relevance::Near, Relevance::Always);
    let kinds = [(0, near), (0, always), (1, near), (1, always), (WorldId::ALL.0, always)];
    let cars = kinds.map(|(world, relevance)| {
        let options = SpawnOptions::default().world(WorldId(world)).relevance(relevance);
        rig.server.spawn_with(car(0), options).unwrap()
    });
    rig.settle();
    assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+", "+", "", "", "+"]);
    // The first car travels with the player.
    rig.server.set_player_world(rig.player(0), WorldId(1)).unwrap();
    rig.server.set_world(cars[0], WorldId(1)).unwrap();
    rig.settle();
    assert_eq!(cars.map(|object| stays(&rig.seats[0], object)), ["+", "+-", "+", "+", "+"]);
}

#[derive(SyncTree)]
struct Probe {
    #[sync(id = 1, position, range = -1e9..=1e9, step = 0.001)]
    position: [f64; 3],
}

#[test]
fn millimetres_hold_far_from_the_origin_on_either_plane() {
    const FAR: f64 = 7e8;
    for (plane, height) in [(Plane::Xy, 2), (Plane::Xz, 1)] {
        let (schema, mut config) = (Schema::builder().register::<Probe>(1).build(), by_distance());
        config.grid.plane = plane;
        let mut rig = connected(schema.unwrap(), config, bad_link(), 1, 1);
        rig.server.set_viewpoints(rig.player(0), &[Viewpoint::new([FAR; 3], 10.0)]).unwrap();
        let beside = |axis: usize, metres: f64| {
            std::array::from_fn(|index| FAR + if index == axis { metres } else { 0.0 })
        };
        let probes = [beside(0, 9.999), beside(height, 500.0), beside(3 - height, 11.001)]
            .map(|position| rig.server.spawn(Probe { position }).unwrap());
        rig.settle();
        assert_eq!(probes.map(|probe| rig.has(0, probe)), [true, true, false]);
        let [x, ..] = rig.client(0).get(probes[0], Probe::POSITION).unwrap();
        assert!((x - FAR - 9.999).abs() < 1e-6);
        rig.server.set(probes[0], Probe::POSITION, beside(0, 11.001)).unwrap();
        rig.server.set(probes[2], Probe::POSITION, beside(3 - height, 9.999)).unwrap();
        rig.settle();
        assert_eq!(probes.map(|probe| rig.has(0, probe)), [false, true, true]);
    }
}

#[test]
fn the_hysteresis_of_one_viewpoint_does_not_reach_around_another() {
    let mut rig = rig(by_distance(), good_link(), 1, 1);
    let (player, object) = (rig.player(0), park(&mut rig, 10.0, 0.0));
    let viewpoints = [Viewpoint::new([0.0; 3], 20.0), Viewpoint::new([500.0, 0.0, 0.0], 100.0)];
    rig.server.set_viewpoints(player, &viewpoints).unwrap();
    rig.settle();
    for (x, is_in_scope) in [(21.0, true), (40.0, false)] {
        rig.server.set(object, Car::MOTION, at(x, 0.0)).unwrap();
        assert_eq!(rig.server.is_in_scope(player, object), is_in_scope, "at {x}");
    }
}
