//! Ends with different versions of a schema.

use syncgrove::sim::Rig;
use syncgrove::{
    ClientEvent, DisconnectReason, Error, Explanation, Recipients, Schema, SpawnOptions, SyncData,
    SyncTree,
};

use crate::support::*;

mod old {
    use super::*;

    #[derive(SyncData, Debug, Default, PartialEq)]
    pub struct Gauges {
        pub heat: u8,
        pub fuel: u8,
    }

    #[derive(SyncTree, Debug, Default, PartialEq)]
    #[sync(call(id = 1, name = HAIL, args = Gauges), call(id = 2, name = RETIRED))]
    #[sync(call(id = 4, name = DOCK, args = Gauges, from = any_player))]
    pub struct Ship {
        #[sync(id = 1)]
        pub gauges: Gauges,
        #[sync(id = 2, default = 5)]
        pub sails: u8,
        #[sync(id = 3, list, max_len = 4)]
        pub cargo: Vec<u16>,
    }

    pub fn schema() -> Schema {
        Schema::builder().register::<Ship>(2).build().unwrap()
    }
}

/// Adds, removes and reorders types, nodes, fields and calls.
mod new {
    use super::*;

    #[derive(SyncData, Debug, Default, PartialEq)]
    pub struct Gauges {
        pub fuel: u16,
        #[sync(default = 9)]
        pub oxygen: u8,
    }

    #[derive(SyncTree, Debug, Default, PartialEq)]
    #[sync(call(id = 3, name = WARP), call(id = 1, name = HAIL, args = Gauges))]
    #[sync(call(id = 4, name = DOCK, args = Gauges, from = any_player))]
    pub struct Ship {
        #[sync(id = 3, list, max_len = 8)]
        pub cargo: Vec<u16>,
        #[sync(id = 4, default = 2)]
        pub engines: u8,
        #[sync(id = 1, unit)]
        pub gauges: Gauges,
    }

    #[derive(SyncTree, Default)]
    pub struct Drone {
        #[sync(id = 1)]
        pub charge: u8,
    }

    pub fn schema() -> Schema {
        Schema::builder().register::<Drone>(1).register::<Ship>(2).build().unwrap()
    }
}

fn pair(server: Schema, client: Schema, seed: u64) -> Rig {
    let mut rig = Rig::new(server, config(|config| config.checksums_per_tick = 1), seed).unwrap();
    rig.join_with(client, Default::default(), Default::default(), bad_link()).unwrap();
    rig
}

fn calls(rig: &Rig) -> Vec<&syncgrove::Invocation> {
    let calls = rig.seats[0].events.iter().filter_map(|event| match event {
        ClientEvent::Call(call) => Some(call),
        _ => None,
    });
    calls.collect()
}

#[test]
fn an_old_client_converges_on_what_it_shares_with_a_new_server() {
    for seed in 0..5 {
        let mut rig = pair(new::schema(), old::schema(), seed);
        let ship = rig.server.spawn(new::Ship { cargo: vec![1], ..Default::default() }).unwrap();
        let drone =
            rig.server.spawn_with(new::Drone::default(), SpawnOptions::default().parent(ship));
        let drone = drone.unwrap();
        for fuel in 0..60 {
            rig.server.set(ship, new::Ship::GAUGES, new::Gauges { fuel, oxygen: 1 }).unwrap();
            rig.server.set(ship, new::Ship::ENGINES, fuel as u8).unwrap();
            rig.server.set(drone, new::Drone::CHARGE, fuel as u8).unwrap();
            rig.step();
        }
        let hail = new::Gauges { fuel: 300, oxygen: 1 };
        rig.server.call(ship, new::Ship::WARP, (), Recipients::All).unwrap();
        rig.server.call(ship, new::Ship::HAIL, hail, Recipients::All).unwrap();
        rig.settle();
        let (gauges, client) = (|fuel| old::Gauges { heat: 0, fuel }, &rig.seats[0].client);
        assert_eq!(
            client.read(ship),
            Some(old::Ship { gauges: gauges(59), sails: 5, cargo: vec![1] })
        );
        let args: Vec<_> =
            calls(&rig).iter().map(|call| client.args(call, old::Ship::HAIL)).collect();
        assert_eq!(args, [Some(gauges(255))]);
        assert!(client.objects().eq([ship]));
        assert_eq!(rig.server.explain(rig.player(0), drone), Ok(Explanation::Cancelled));
        assert_eq!(rig.events.len(), 2, "no checksum fails: {:?}", rig.events);

        rig.client(0).call(ship, old::Ship::DOCK, gauges(7)).unwrap();
        rig.settle();
        let Some(syncgrove::ServerEvent::Call { call, .. }) = rig.events.last() else { panic!() };
        assert_eq!(
            rig.server.args(call, new::Ship::DOCK),
            Some(new::Gauges { fuel: 7, oxygen: 9 })
        );
    }
}

#[test]
fn a_new_client_converges_on_what_it_shares_with_an_old_server() {
    for seed in 0..5 {
        let mut rig = pair(old::schema(), new::schema(), seed);
        let ship = rig.server.spawn(old::Ship::default()).unwrap();
        for fuel in 0..60 {
            rig.server.set(ship, old::Ship::GAUGES, old::Gauges { heat: 1, fuel }).unwrap();
            rig.server.set(ship, old::Ship::SAILS, fuel).unwrap();
            rig.step();
        }
        rig.server.push(ship, old::Ship::CARGO, 3).unwrap();
        rig.server.call(ship, old::Ship::RETIRED, (), Recipients::All).unwrap();
        rig.settle();
        let gauges = new::Gauges { fuel: 59, oxygen: 9 };
        assert_eq!(
            rig.client(0).read(ship),
            Some(new::Ship { cargo: vec![3], engines: 2, gauges })
        );
        assert!(calls(&rig).is_empty());
        assert_eq!(rig.client(0).call(ship, new::Ship::WARP, ()), Err(Error::NoSuchCall(3)));
    }
}

#[derive(SyncTree)]
struct Changed {
    #[sync(id = 2, max_len = 8)]
    sails: String,
}

#[test]
fn an_incompatible_join_is_refused_on_both_ends_with_the_reason_that_can_serve_gives() {
    let changed = Schema::builder().register::<Changed>(2).build().unwrap();
    let cause = old::schema().can_serve(&changed).unwrap_err().to_string();
    assert!(cause.contains("sails"), "{cause}");
    for seed in 0..10 {
        let mut rig = pair(old::schema(), changed.clone(), seed);
        rig.server.spawn(old::Ship::default()).unwrap();
        rig.settle();
        let (player, reason) = (rig.player(0), DisconnectReason::IncompatibleSchema(cause.clone()));
        assert_eq!(rig.seats[0].events, [ClientEvent::Disconnected { reason: reason.clone() }]);
        assert_eq!(rig.events, [syncgrove::ServerEvent::Disconnected { player, reason }]);
    }
}
