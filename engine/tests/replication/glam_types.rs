//! glam's vectors and quaternions as fields and as poses.

use glam::{Affine3A, DAffine3, DQuat, DVec2, DVec3, DVec4, Quat, Vec2, Vec3, Vec3A, Vec4};
use syncgrove::sim::Rig;
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Copy, Debug)]
struct Transform {
    #[sync(position, range = -512..=512, step = 0.25)]
    translation: Vec3,
    #[sync(bits = 16)]
    rotation: Quat,
    #[sync(default = Vec3::ONE)]
    scale: Vec3,
}

type Vectors = (Vec2, Vec3A, Vec4, DVec2, DVec3, DVec4);

#[derive(SyncTree)]
struct Ship {
    #[sync(id = 1, smooth)]
    transform: Transform,
    #[sync(id = 2)]
    vectors: Vectors,
    #[sync(id = 3, bits = 16)]
    turret: DQuat,
}

fn schema() -> Schema {
    Schema::builder().register::<Ship>(1).build().unwrap()
}

#[test]
fn a_constant_can_be_a_default() {
    let mut server = Server::new(schema(), config(|_| ())).unwrap();
    let ship = server.begin_spawn(ObjectType(1), SpawnOptions::default()).unwrap();
    server.finish_spawn(ship).unwrap();
    assert_eq!(server.get(ship, Ship::TRANSFORM).unwrap().scale, Vec3::ONE);
}

#[test]
fn they_cross_a_bad_link_and_a_pose_converts_to_them() {
    let mut rig = Rig::new(schema(), config(|_| ()), 1).unwrap();
    rig.join(bad_link().loss(0.3)).unwrap();
    let (quarter_turn, turret) =
        (Quat::from_rotation_z(90f32.to_radians()), DQuat::from_rotation_x(1.0));
    let mut transform =
        Transform { translation: Vec3::ZERO, rotation: quarter_turn, scale: Vec3::splat(2.0) };
    let vectors: Vectors = (
        Vec2::new(0.1, 0.2),
        Vec3A::new(0.1, 0.2, 0.3),
        Vec4::new(0.1, 0.2, 0.3, 0.4),
        DVec2::new(0.1, 0.2),
        DVec3::new(0.1, 0.2, 0.3),
        DVec4::new(0.1, 0.2, 0.3, 0.4),
    );
    let id = rig.server.spawn(Ship { transform, vectors, turret }).unwrap();
    for _ in 0..100 {
        transform.translation += Vec3::new(0.25, 0.5, 0.0);
        rig.server.set(id, Ship::TRANSFORM, transform).unwrap();
        rig.step();
    }
    rig.run(PATIENCE);

    let (client, end) = (&mut rig.seats[0].client, Vec3::new(25.0, 50.0, 0.0));
    let ship = client.read::<Ship>(id).unwrap();
    assert_eq!((ship.transform.translation, ship.transform.scale), (end, transform.scale));
    assert_eq!(ship.vectors, vectors);
    assert!(ship.turret.angle_between(turret) < 0.002);

    let pose = client.blended(id, Ship::TRANSFORM, rig.now).unwrap();
    let ((translation, rotation), nose) = (<(Vec3, Quat)>::from(pose), end + Vec3::Y);
    assert!((translation + rotation * Vec3::X).abs_diff_eq(nose, 0.001));
    assert!(Affine3A::from(pose).transform_point3(Vec3::X).abs_diff_eq(nose, 0.001));
    assert!(DAffine3::from(pose).transform_point3(DVec3::X).abs_diff_eq(nose.as_dvec3(), 0.001));
}
