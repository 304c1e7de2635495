//! A game's own structs cross a bad link with attributes alone.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use syncgrove::sim::Rig;
use syncgrove::*;

use crate::support::*;

#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
struct Wheel {
    #[sync(range = 0..=100)]
    grip: u8,
    is_flat: bool,
}

/// As if of another crate.
#[derive(Clone, Debug, PartialEq)]
struct Engine(u16);

#[derive(SyncTree)]
struct EngineNodes {
    #[sync(id = 20)]
    revs: u16,
}

impl From<Engine> for EngineNodes {
    fn from(Engine(revs): Engine) -> Self {
        Self { revs }
    }
}

impl From<EngineNodes> for Engine {
    fn from(nodes: EngineNodes) -> Self {
        Self(nodes.revs)
    }
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
#[sync(call(id = 1, name = RAMMED, args = (PlayerId, ObjectId, Tick)))]
struct Truck {
    #[sync(id = 1)]
    wheels: [Wheel; 6],
    #[sync(id = 2)]
    driver: (PlayerId, Time),
    #[sync(id = 3)]
    tows: ObjectId,
    #[sync(id = 4, as = u32)]
    radio: Ipv4Addr,
    #[sync(id = 5, list, max_len = 4, as = u32)]
    relays: Vec<Ipv4Addr>,
    #[sync(id = 6, map, max_len = 4, as = u32)]
    peers: BTreeMap<u64, Ipv4Addr>,
    #[sync(id = 7, parent, as = EngineNodes)]
    engine: Engine,
    #[sync(skip)]
    dents: Vec<char>,
}

/// Fewer wheels, other Rust types of the same kinds, and a node that the server lacks.
#[derive(SyncTree, Debug, PartialEq)]
struct OlderTruck {
    #[sync(id = 1)]
    wheels: [Wheel; 4],
    #[sync(id = 2)]
    driver: (u64, Duration),
    #[sync(id = 3)]
    tows: Option<ObjectId>,
    #[sync(id = 4)]
    radio: usize,
    #[sync(id = 9)]
    escort: (ObjectId, Option<ObjectId>, PlayerId),
}

#[test]
fn they_converge_also_for_a_late_joiner_and_an_older_client() {
    let schema = Schema::builder().register::<Truck>(1).build().unwrap();
    let older = Schema::builder().register::<OlderTruck>(1).build().unwrap();
    let (mut rig, link) = (Rig::new(schema, config(|_| ()), 1).unwrap(), bad_link().loss(0.3));
    rig.join(link.clone()).unwrap();
    rig.join_with(older, PlayerOptions::default(), ClientConfig::default(), link.clone()).unwrap();
    assert!(rig.run_until(PATIENCE, |rig| rig.seats.iter().all(|seat| seat.client.is_connected())));

    let player = rig.seats[0].player;
    let mut expected = Truck {
        wheels: Default::default(),
        driver: (player, Time::ZERO),
        tows: ObjectId::PLACEHOLDER,
        radio: Ipv4Addr::LOCALHOST,
        relays: vec![Ipv4Addr::new(1, 2, 3, 4)],
        peers: [(9, Ipv4Addr::BROADCAST)].into(),
        engine: Engine(800),
        dents: vec!['x'],
    };
    let [truck, trailer] = [(); 2].map(|()| rig.server.spawn(expected.clone()).unwrap());
    for frame in 0..100u8 {
        expected.wheels[usize::from(frame) % 6] = Wheel { grip: frame, is_flat: frame % 4 == 0 };
        expected.driver.1 = rig.now;
        expected.tows = if frame % 2 == 1 { trailer } else { ObjectId::PLACEHOLDER };
        expected.radio = Ipv4Addr::new(1, 0, 0, frame);
        rig.server.set(truck, Truck::WHEELS, expected.wheels).unwrap();
        rig.server.set(truck, Truck::DRIVER, expected.driver).unwrap();
        rig.server.set(truck, Truck::TOWS, expected.tows).unwrap();
        rig.server.set(truck, Truck::RADIO, expected.radio.into()).unwrap();
        if frame == 50 {
            rig.join(link.clone()).unwrap();
        }
        rig.step();
    }
    let rammed = (player, trailer, Tick(77));
    rig.server.call(truck, Truck::RAMMED, rammed, Recipients::Player(player)).unwrap();
    rig.run(PATIENCE);

    expected.dents.clear();
    for seat in [0, 2] {
        assert_eq!(rig.seats[seat].client.read(truck).as_ref(), Some(&expected));
    }
    let expected = OlderTruck {
        wheels: *expected.wheels.first_chunk().unwrap(),
        driver: (player.to_bits().get(), expected.driver.1.since(Time::ZERO)),
        tows: Some(trailer),
        radio: u32::from(expected.radio) as usize,
        escort: (ObjectId::PLACEHOLDER, None, PlayerId::PLACEHOLDER),
    };
    assert_eq!(rig.seats[1].client.read(truck), Some(expected));
    let seat = &rig.seats[0];
    let calls = seat.events.iter().filter_map(|event| match event {
        ClientEvent::Call(call) => seat.client.args(call, Truck::RAMMED),
        _ => None,
    });
    assert_eq!(calls.collect::<Vec<_>>(), [rammed]);
}
