//! The nodes that the types of `mixed` and `battle` are made of. Each value follows from the workload's object.
//!
//! Every step is a power of two, so that an `f32` and the `f64` of a [`Value`] quantize alike.

use syncgrove::{SyncData, Value};

use crate::object::Motion;
use crate::workload::{self, Object, POSITION_STEP, VELOCITY_STEP};

/// The value of a node, for the typed API and for the dynamic one.
pub(crate) trait Part: SyncData {
    fn of(object: &Object) -> Self;
    fn values(self) -> Vec<Value>;
}

/// Declares structs, each field with the expression that gives it.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident($source:pat) {
        $($(#[$hint:meta])* $field:ident: $type:ty = $value:expr,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(SyncData)]
        pub(crate) struct $name {
            $($(#[$hint])* $field: $type,)*
        }

        impl Part for $name {
            #[inline]
            fn of(object: &Object) -> Self {
                let $source = *object;
                Self { $($field: $value,)* }
            }

            fn values(self) -> Vec<Value> {
                vec![$(self.$field.into(),)*]
            }
        }
    )*};
}

impl Part for Motion {
    #[inline]
    fn of(object: &Object) -> Self {
        object.motion.into()
    }

    fn values(self) -> Vec<Value> {
        vec![self.position.into(), self.rotation.into(), self.velocity.into()]
    }
}

#[derive(SyncData, Clone, Copy)]
enum Pose {
    Standing,
    Crouching,
    Prone,
    Swimming,
    Falling,
}

const POSES: [Pose; 5] =
    [Pose::Standing, Pose::Crouching, Pose::Prone, Pose::Swimming, Pose::Falling];

// Fixed at spawn.
parts! {
    Model(Object { kind, .. }) {
        #[sync(range = 0..=499)]
        model: u16 = kind,
    }
    Named(Object { kind, status, .. }) {
        model: u16 = kind,
        #[sync(max_len = 24)]
        name: String = format!("wanderer {kind}-{}", status.flags),
        #[sync(max_len = 12)]
        looks: Vec<u8> = (0..kind % 13).map(|part| (part * kind) as u8).collect(),
    }
}

// These change in every tick in which the object walks.
parts! {
    /// No position: it turns where it stands.
    Aim(Object { motion, .. }) {
        pan: i16 = (motion.position[0] * 50.0).floor() as i32 as i16,
        tilt: i16 = (motion.position[1] * 50.0).floor() as i32 as i16,
    }
    Flat(Object { motion, .. }) {
        #[sync(position, range = -1024..=1024, step = POSITION_STEP)]
        position: [f32; 2] = [motion.position[0], motion.position[1]],
        #[sync(range = -1..=1, step = 1.0 / 256.0)]
        facing: f32 = motion.rotation[2],
    }
    /// No velocity to predict it from.
    Placed(Object { motion, .. }) {
        #[sync(position, range = -1024..=1024, step = POSITION_STEP)]
        position: [f64; 3] = motion.position.map(f64::from),
        #[sync(rotation, bits = 9)]
        rotation: [f32; 4] = motion.rotation,
    }
    Driven(Object { motion: workload::Motion { position, rotation, velocity }, .. }) {
        #[sync(position, range = -1024..=1024, step = POSITION_STEP)]
        position: [f32; 3] = position,
        #[sync(rotation, bits = 12)]
        rotation: [f32; 4] = rotation,
        #[sync(velocity, range = -32..=32, step = VELOCITY_STEP)]
        velocity: [f32; 3] = velocity,
        #[sync(range = -1..=1, step = 1.0 / 128.0)]
        springs: [f32; 4] = [0.2, -0.2, 0.1, -0.1].map(|share| share * velocity[2]),
        #[sync(range = 0..=8000)]
        revs: u16 = (velocity[0].abs().max(velocity[1].abs()) * 400.0) as u16,
        is_climbing: bool = velocity[2] > 0.0,
    }
    /// A vehicle in a wide world.
    Roving(Object { motion: workload::Motion { position, rotation, velocity }, .. }) {
        #[sync(position, range = -4096..=4096, step = POSITION_STEP)]
        position: [f32; 3] = position,
        #[sync(rotation, bits = 12)]
        rotation: [f32; 4] = rotation,
        #[sync(velocity, range = -32..=32, step = VELOCITY_STEP)]
        velocity: [f32; 3] = velocity,
        #[sync(range = 0..=8000)]
        revs: u16 = (velocity[0].hypot(velocity[1]) * 400.0) as u16,
    }
}

// These change about once a second while it walks.
parts! {
    Switch(Object { status, .. }) {
        is_on: bool = status.health % 2 == 0,
    }
    Health(Object { status, .. }) {
        #[sync(range = 0..=100)]
        health: u8 = status.health,
        flags: u8 = status.flags,
    }
    Stance(Object { status, .. }) {
        pose: Pose = POSES[usize::from(status.health) % POSES.len()],
        is_aiming: bool = status.health > 50,
        #[sync(range = 0..=1, step = 1.0 / 64.0)]
        stamina: f32 = f32::from(status.health) / 100.0,
    }
    Weapon(Object { kind, status, .. }) {
        item: Option<u16> = (status.health > 20).then_some(kind * 7),
        #[sync(range = 0..=300)]
        rounds: u16 = u16::from(status.health) * 3,
        heat: i8 = status.health as i8 - 50,
    }
    Light(Object { status, .. }) {
        colour: [f32; 3] = [status.health, status.flags, 200].map(|part| f32::from(part) / 255.0),
        #[sync(range = 0..=64, step = 0.25)]
        reach: f32 = f32::from(status.health) * 0.6,
    }
    Account(Object { kind, status, .. }) {
        key: u64 = u64::from(kind).wrapping_mul(0x9E37_79B9_7F4A_7C15),
        balance: i64 = (i64::from(status.health) - 30) * 1_000_003,
        expiry: f64 = 1e6 + f64::from(status.health) / 3.0,
    }
    Orders(Object { kind, status, .. }) {
        #[sync(range = -1024..=1024, step = 0.125)]
        goal: Option<[f32; 3]> =
            (status.health > 10).then_some([kind.into(), status.health.into(), 0.0]),
        #[sync(range = 0..=15)]
        squad: u8 = status.flags % 16,
        pose: Pose = POSES[usize::from(status.flags) % POSES.len()],
        issued: u32 = u32::from(status.health) * 977,
    }
    Sheet(Object { kind, status, .. }) {
        health: u16 = u16::from(status.health) * 40,
        mana: u16 = u16::from(100 - status.health) * 25,
        #[sync(range = 1..=60)]
        level: u8 = 1 + (kind % 60) as u8,
        experience: u32 = u32::from(kind) * 5000 + u32::from(status.health),
        gold: u32 = u32::from(status.flags) * 311,
        buffs: u64 = 1 << (status.health % 64),
        resistances: [f32; 4] = [0.1, 0.2, 0.3, 0.4].map(|share| share * f32::from(status.flags)),
        #[sync(range = 0..=60, step = 0.125)]
        cooldowns: [f32; 4] = [0.1, 0.2, 0.3, 0.5].map(|share| share * f32::from(status.health)),
        guild: Option<u32> = (kind % 3 == 0).then_some(kind.into()),
        is_fighting: bool = status.health < 70,
    }
}
