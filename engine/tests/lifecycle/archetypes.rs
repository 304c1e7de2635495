//! Templates, paths and deferred spawns.

use syncgrove::{Error, ObjectType};

use crate::game::*;

const PATH: &str = "vehicles-of-war/panther";
const MOTTO: &str = "onward and ever onward";

fn panther() -> Tank {
    Tank { serial: 1, health: 500, motto: MOTTO.into(), ..Tank::default() }
}

#[test]
fn a_path_its_parents_and_its_template_are_not_sent_again_once_acknowledged() {
    for seed in 0..5 {
        let mut rig = rig(bad_link(), 1, seed);
        rig.client(0).resource_ready(PATH);
        rig.server.define_archetype(PATH, panther()).unwrap();
        let first = rig.server.spawn_with(panther(), options().archetype(PATH)).unwrap();
        let markers = ["vehicles-of-war", "panther", MOTTO].map(str::as_bytes);
        let sent = record(&mut rig, 5 * SECOND);
        assert!(markers.iter().all(|marker| carries(&sent, marker)));

        rig.server.despawn(first).unwrap();
        let hurt = Tank { health: 3, ..panther() };
        let second = rig.server.spawn_with(hurt.clone(), options().archetype(PATH)).unwrap();
        tank(&mut rig, options().resources(&["vehicles-of-war/leopard"]));
        let sent = record(&mut rig, 5 * SECOND);
        assert!(carries(&sent, b"leopard") && !markers.iter().any(|marker| carries(&sent, marker)));
        assert_eq!(rig.client(0).read(second), Some(hurt));
        assert_eq!(rig.client(0).archetype(second), Some(PATH));
    }
}

#[test]
fn a_value_that_differs_from_the_template_arrives_also_if_it_is_the_schemas_default() {
    let mut rig = rig(bad_link(), 1, 1);
    rig.client(0).resource_ready(PATH);
    rig.client(0).resource_ready("chest");
    rig.server.define_archetype(PATH, panther()).unwrap();
    rig.server.define_archetype("chest", Chest { items: vec![1, 2], ..Chest::default() }).unwrap();
    let blank = rig.server.spawn_with(Tank::default(), options().archetype(PATH)).unwrap();
    let empty = rig.server.spawn_with(Chest::default(), options().archetype("chest")).unwrap();
    let stocked = rig.server.begin_spawn(ObjectType(3), options().archetype("chest")).unwrap();
    rig.server.push(stocked, Chest::ITEMS, 3).unwrap();
    rig.server.finish_spawn(stocked).unwrap();
    rig.settle();
    assert_eq!(rig.client(0).read(blank), Some(Tank::default()));
    assert_eq!(rig.client(0).read(empty), Some(Chest::default()));
    assert_eq!(rig.client(0).read::<Chest>(stocked).unwrap().items, [1, 2, 3]);
}

#[test]
fn a_wrong_archetype_or_path_is_an_error_that_spawns_nothing() {
    let mut rig = rig(good_link(), 0, 1);
    rig.server.define_archetype(PATH, panther()).unwrap();
    let server = &mut rig.server;
    let unknown = Err(Error::NoSuchArchetype(PATH.into()));
    assert_eq!(server.spawn_with(Turret::default(), options().archetype(PATH)), unknown);
    assert!(matches!(server.define_archetype(PATH, panther()), Err(Error::Invalid(_))));
    assert!(matches!(
        server.spawn_with(panther(), options().level("a//b")),
        Err(Error::Invalid(_))
    ));
    assert!(server.spawn(Tank { motto: "x".repeat(201), ..panther() }).is_err());
    assert_eq!((server.object_count(), server.objects().count()), (0, 0));
}

#[test]
fn a_deferred_spawn_arrives_whole_once_it_is_finished() {
    let mut rig = rig(bad_link(), 1, 1);
    rig.client(0).resource_ready(PATH);
    rig.server.define_archetype(PATH, panther()).unwrap();
    let object = rig.server.begin_spawn(ObjectType(1), options().archetype(PATH)).unwrap();
    let child = turret(&mut rig, object);
    let dropped = rig.server.begin_spawn(ObjectType(1), options()).unwrap();
    rig.settle();
    rig.server.set(object, Tank::SERIAL, 42).unwrap();
    rig.server.despawn(dropped).unwrap();
    assert_eq!(rig.seats[0].events, []);

    rig.server.finish_spawn(object).unwrap();
    assert_eq!(rig.server.set(object, Tank::SERIAL, 43), Err(Error::InitOnly(Tank::SERIAL.id())));
    rig.settle();
    let names = [(object, "tank"), (child, "turret"), (dropped, "dropped")];
    assert_eq!(story(&rig, 0, &names), ["spawned turret", "spawned tank"]);
    assert_eq!(rig.client(0).read(object), Some(Tank { serial: 42, ..panther() }));
}
