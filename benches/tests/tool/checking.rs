//! The final check fails when a replica is wrong.

use syncgrove::{ObjectId, Relevance, Server};
use syncgrove_bench::object::{self, OBJECT_TYPE, Object, Status};
use syncgrove_bench::workload::{POSITION_STEP, SCENARIOS, World, XY_RANGE};
use syncgrove_bench::{Recording, Replay, Source, Stage};

use crate::runs::{short, small, with_radius};

/// The first player's mismatches after `tamper` has changed the server behind the source's back.
pub fn mismatches_after(
    mut source: impl Source,
    tamper: impl FnOnce(&mut Server, Vec<ObjectId>, Vec<ObjectId>),
) -> usize {
    let mut stage = Stage::new(source.plan(), &short()).unwrap();
    for _ in 0..2 {
        let changes = source.advance();
        stage.tick(&source, changes.as_ref()).unwrap();
    }
    let rest = |stage: &mut Stage| (0..40).for_each(|_| _ = stage.tick(&source, None).unwrap());
    rest(&mut stage);
    assert!(stage.is_in_sync(&source));

    // Nearest first, so that the ends are well inside and well outside a view.
    let mut objects: Vec<_> = (0..).zip(stage.objects().iter().flatten().copied()).collect();
    let eye = source.eye(0).unwrap_or_default();
    objects.sort_by_key(|&(slot, _)| {
        let [x, y, _] = source.position(slot);
        (x - eye[0]).hypot(y - eye[1]) as u32
    });
    let objects = objects.into_iter().map(|(_, object)| object);
    let (held, others) = objects.partition(|&object| stage.seats[0].client.contains(object));
    tamper(&mut stage.server, held, others);
    rest(&mut stage);
    assert!(!stage.is_in_sync(&source));
    stage.mismatches(&source, 0)
}

#[test]
fn missing_surplus_and_wrong_objects_each_count() {
    let count = mismatches_after(small("arena", 20, 1), |server, held, _| {
        let copy: Object = server.read(held[0]).unwrap();
        server.spawn(copy).unwrap();
        server.despawn(held[1]).unwrap();
        let status = Status { flags: !copy.status.flags, ..copy.status };
        server.set(held[0], Object::STATUS, status).unwrap();
        let mut motion = server.get(held[2], Object::MOTION).unwrap();
        motion.position[2] += POSITION_STEP;
        server.set(held[2], Object::MOTION, motion).unwrap();
    });
    assert_eq!(count, 4);
}

#[test]
fn a_near_object_must_be_held_and_a_far_one_must_not() {
    let count = mismatches_after(with_radius(), |server, held, others| {
        server.set_relevance(held[1], Relevance::Listed).unwrap();
        server.set_relevance(*others.last().unwrap(), Relevance::Always).unwrap();
    });
    assert_eq!(count, 2);
}

#[test]
fn a_value_that_quantizing_moves_by_more_than_a_step_is_wrong() {
    let schema = object::schema();
    let mut truth = Object::from(World::new(SCENARIOS[0], 1).objects()[0]);
    for (x, is_right) in [(XY_RANGE - 1.0, true), (XY_RANGE + 1.0, false)] {
        truth.motion.position[0] = x;
        let motion = schema.quantize(OBJECT_TYPE, Object::MOTION, &truth.motion).unwrap();
        assert_eq!(Object { motion, ..truth }.is_copy_of(&truth, &schema), is_right);
    }
}

#[test]
fn every_column_of_a_recording_is_checked() {
    let rows = (0..4).map(|id| format!("0,{id},{id},0,0,0,0,0,1,{id},0.5\n")).collect::<String>();
    let recording = Recording::parse(&format!("time,id,x,y,z,qx,qy,qz,qw,gear,load\n{rows}"));
    let replay = Replay::new("four", recording.unwrap(), 1, 0.01).unwrap();
    let count = mismatches_after(replay, |server, held, _| {
        server.set(held[0], Replay::POSITION, [0.01, 0.0, 0.0]).unwrap();
        server.set(held[1], Replay::ROTATION, [1.0, 0.0, 0.0, 0.0]).unwrap();
        server.set(held[2], syncgrove::Node::new(3), 0).unwrap();
        server.set(held[3], syncgrove::Node::new(4), 0.25).unwrap();
    });
    assert_eq!(count, 4);
}
