//! A derived type with every sort of node, and the calls that a seed's own types have.

use std::collections::{BTreeMap, BTreeSet};

use syncgrove::{ObjectId, ObjectType, SyncData, SyncTree};

use crate::dice::Dice;

pub const WAGON: ObjectType = ObjectType(9);

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    #[sync(position, range = -1e6..=1e6, step = 0.25)]
    pub position: [f32; 3],
    #[sync(velocity, range = -64.0..=64.0, step = 0.25)]
    pub velocity: [f32; 3],
}

#[derive(SyncData)]
pub struct Order {
    pub serial: u32,
    pub target: Option<ObjectId>,
}

#[derive(SyncTree, Clone, Debug, PartialEq)]
#[sync(
    call(id = 0, name = CREAK, args = Order),
    call(id = 1, name = STEER, args = Order, from = owner),
    call(id = 2, name = PUSH, args = Order, from = any_player),
    call(id = 3, name = SPARK, args = Order, unreliable),
    call(id = 4, name = LEAN, args = Order, from = owner, unreliable),
    call(id = 5, name = NUDGE, args = Order, from = any_player, unreliable)
)]
pub struct Wagon {
    #[sync(id = 1, smooth, unit, client_writable)]
    pub motion: Motion,
    #[sync(id = 2, init_only)]
    pub model: u16,
    #[sync(id = 3, owner_only)]
    pub gold: u8,
    #[sync(id = 4)]
    pub tows: Option<ObjectId>,
    #[sync(id = 5, list, max_len = 8)]
    pub cargo: Vec<u16>,
    #[sync(id = 6, map, max_len = 4)]
    pub riders: BTreeMap<u64, Option<ObjectId>>,
    #[sync(id = 7, unit, max_len = 1500)]
    pub paint: Vec<u8>,
    #[sync(id = 8, parent, id_offset = 100)]
    pub front: Axle,
    #[sync(id = 9, parent, id_offset = 200, group_only)]
    pub rear: Axle,
}

#[derive(SyncTree, Clone, Debug, Default, PartialEq)]
pub struct Axle {
    #[sync(id = 1, removable)]
    pub brake: Option<u8>,
    #[sync(id = 2, set, max_len = 3, same_unit)]
    pub faults: BTreeSet<i8>,
}

impl Axle {
    fn random(dice: &mut Dice) -> Self {
        Self {
            brake: dice.of(&[None, Some(0), Some(9)]),
            faults: (-1..dice.of(&[-1, 0, 2])).collect(),
        }
    }
}

impl Motion {
    pub fn near(centre: [f64; 3], reach: f64, dice: &mut Dice) -> Self {
        Self {
            position: centre.map(|axis| (axis + dice.around(reach)) as f32),
            velocity: [(); 3].map(|()| dice.around(4.0) as f32),
        }
    }
}

impl Wagon {
    pub fn random(motion: Motion, dice: &mut Dice, objects: &[ObjectId]) -> Self {
        Self {
            motion,
            model: dice.below(3) as u16,
            gold: dice.below(3) as u8,
            tows: dice.pick(objects),
            cargo: (0..dice.below(4) as u16).collect(),
            riders: (0..dice.0.below(3)).map(|key| (key, dice.pick(objects))).collect(),
            paint: dice.bytes(1500),
            front: Axle::random(dice),
            rear: Axle::random(dice),
        }
    }
}
