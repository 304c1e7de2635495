//! The small game that these tests play.

use std::collections::BTreeMap;

use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{ClientEvent, Config, ObjectId, Schema, SpawnOptions, SyncTree};

pub use crate::support::*;

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(
    call(id = 1, name = EXPLODE, args = u32),
    call(id = 2, name = SPARK, args = u32, unreliable),
    call(id = 3, name = AIM_AT, args = Option<ObjectId>),
    call(id = 4, name = FIRE, args = u32, from = owner),
    call(id = 5, name = STEER, args = u32, from = owner, unreliable),
    call(id = 6, name = KNOCK, args = u32, from = any_player)
)]
pub struct Tank {
    #[sync(id = 1, init_only)]
    pub serial: u32,
    #[sync(id = 2)]
    pub health: u32,
    #[sync(id = 3)]
    pub target: Option<ObjectId>,
    #[sync(id = 4, unit, level = 3)]
    pub score: u32,
    #[sync(id = 5, max_len = 200)]
    pub motto: String,
    #[sync(id = 6, every_write)]
    pub horn: u8,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(call(id = 1, name = JAM))]
pub struct Turret {
    #[sync(id = 1, init_only)]
    pub caliber: u32,
    #[sync(id = 2)]
    pub angle: u32,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
#[sync(call(id = 1, name = RATTLE))]
pub struct Chest {
    #[sync(id = 1, list, max_len = 10_000)]
    pub items: Vec<u32>,
    #[sync(id = 2, map, max_len = 8)]
    pub keepers: BTreeMap<u64, Option<ObjectId>>,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
pub struct Mural {
    #[sync(id = 1)]
    pub version: u8,
    #[sync(id = 2, max_len = 1 << 20)]
    pub pixels: Vec<u8>,
}

#[derive(SyncTree, Default)]
#[sync(resources = degrade)]
pub struct Tree {
    #[sync(id = 1)]
    pub height: u8,
}

#[derive(SyncTree, Default)]
#[sync(resources = cancel, call(id = 1, name = PUFF))]
pub struct Smoke {
    #[sync(id = 1)]
    pub size: u8,
}

pub fn rig_with(config: Config, link: LinkConfig, players: usize, seed: u64) -> Rig {
    let vehicles = Schema::builder().register::<Tank>(1).register::<Turret>(2);
    let things = vehicles.register::<Chest>(3).register::<Mural>(4);
    let schema = things.register::<Tree>(5).register::<Smoke>(6).build().unwrap();
    connected(schema, config, link, players, seed)
}

/// A rig whose players are all connected.
pub fn rig(link: LinkConfig, players: usize, seed: u64) -> Rig {
    rig_with(config(|_| {}), link, players, seed)
}

pub fn options() -> SpawnOptions<'static> {
    SpawnOptions::default()
}

pub fn tank(rig: &mut Rig, options: SpawnOptions) -> ObjectId {
    rig.server.spawn_with(Tank { serial: 7, health: 100, ..Tank::default() }, options).unwrap()
}

pub fn turret(rig: &mut Rig, parent: ObjectId) -> ObjectId {
    rig.server.spawn_with(Turret { caliber: 88, angle: 0 }, options().parent(parent)).unwrap()
}

/// The seat's events in words, with `names` for the objects. Other objects' events are left out.
pub fn story(rig: &Rig, seat: usize, names: &[(ObjectId, &str)]) -> Vec<String> {
    let name = |id: &ObjectId| names.iter().find(|(own, _)| own == id).map(|&(_, name)| name);
    let tell = |event: &ClientEvent| {
        Some(match event {
            ClientEvent::Spawned { object, .. } => format!("spawned {}", name(object)?),
            ClientEvent::Despawned { object, .. } => format!("despawned {}", name(object)?),
            ClientEvent::Changed(change) => format!("changed {}", name(&change.object)?),
            ClientEvent::Call(call) => format!("called {}", name(&call.object)?),
            ClientEvent::ResourceNeeded { path } => format!("needs {path}"),
            ClientEvent::ResourcesReady { object } => format!("ready {}", name(object)?),
            ClientEvent::SpawnCancelled { object } => format!("cancelled {}", name(object)?),
            ClientEvent::Destroyed { path, placed } => format!("destroyed {path} {placed:?}"),
            ClientEvent::ReferenceResolved { holder, target, .. } => {
                format!("{} has {}", name(holder)?, name(target)?)
            }
            ClientEvent::ReferenceBroken { holder, target, .. } => {
                format!("{} lost {}", name(holder)?, name(target)?)
            }
            _ => return None,
        })
    };
    rig.seats[seat].events.iter().filter_map(tell).collect()
}

/// The arguments of the seat's `EXPLODE` calls.
pub fn explosions(rig: &Rig, seat: usize) -> Vec<u32> {
    let seat = &rig.seats[seat];
    let args = seat.events.iter().filter_map(|event| match event {
        ClientEvent::Call(call) => seat.client.args(call, Tank::EXPLODE),
        _ => None,
    });
    args.collect()
}

/// Takes some steps, and returns all that the first seat was sent in them.
pub fn record(rig: &mut Rig, steps: usize) -> Packet {
    let sent = (0..steps).flat_map(|_| {
        rig.step();
        rig.sent(0)
    });
    sent.collect()
}
