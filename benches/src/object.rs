//! The workload's object, as a game would declare it to syncgrove.

use std::f32::consts::SQRT_2;

use syncgrove::{ObjectType, Schema, SyncData, SyncTree};

use crate::workload::{
    self, POSITION_STEP, ROTATION_BITS, VELOCITY_RANGE, VELOCITY_STEP, XY_RANGE, Z_RANGE,
};

/// The id of [`Object`] in [`schema`].
pub const OBJECT_TYPE: ObjectType = ObjectType(1);

// A range that ends one step short of its top has a power of two of values, and wastes no bit.
const XY_TOP: f32 = XY_RANGE - POSITION_STEP;
const Z_TOP: f32 = Z_RANGE - POSITION_STEP;
const VELOCITY_TOP: f32 = VELOCITY_RANGE - VELOCITY_STEP;

/// 126 bits at full width.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    /// In metres.
    #[sync(position, step = POSITION_STEP)]
    #[sync(range = [-XY_RANGE..=XY_TOP, -XY_RANGE..=XY_TOP, -Z_RANGE..=Z_TOP])]
    pub position: [f32; 3],
    /// A unit quaternion: x, y, z, w.
    #[sync(rotation, bits = ROTATION_BITS as u8)]
    pub rotation: [f32; 4],
    /// In metres per second.
    #[sync(velocity, range = -VELOCITY_RANGE..=VELOCITY_TOP, step = VELOCITY_STEP)]
    pub velocity: [f32; 3],
}

/// What changes now and then.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// In percent.
    #[sync(range = 0..=100)]
    pub health: u8,
    /// Any eight bits.
    pub flags: u8,
}

/// The one type of the seeded worlds.
#[derive(SyncTree, Clone, Copy, Debug, PartialEq)]
pub struct Object {
    /// Fixed at spawn.
    #[sync(id = 1, init_only)]
    pub kind: u16,
    /// Where it is and how it moves.
    #[sync(id = 2)]
    pub motion: Motion,
    /// Its health and flags.
    #[sync(id = 3)]
    pub status: Status,
}

/// A schema of [`Object`] alone.
pub fn schema() -> Schema {
    Schema::builder().register::<Object>(OBJECT_TYPE.0).build().expect("its ranges are valid")
}

impl Object {
    /// Whether this is what a replica must hold for `truth`: its quantized value exactly, and so
    /// that a fault in quantizing shows too, within a step of `truth` itself.
    pub fn is_copy_of(&self, truth: &Self, schema: &Schema) -> bool {
        let (held, raw) = (self.motion, truth.motion);
        let rotation_step = SQRT_2 / ((1 << ROTATION_BITS) - 1) as f32;
        (self.kind, self.status) == (truth.kind, truth.status)
            && schema.quantize(OBJECT_TYPE, Self::MOTION, &raw) == Ok(held)
            && is_within(held.position, raw.position, POSITION_STEP.into())
            && is_within(held.velocity, raw.velocity, VELOCITY_STEP.into())
            && is_same_rotation(held.rotation, raw.rotation, rotation_step.into())
    }
}

pub(crate) fn is_within<T: Into<f64>, const N: usize>(a: [T; N], b: [T; N], step: f64) -> bool {
    a.into_iter().zip(b).all(|(a, b)| (a.into() - b.into()).abs() <= step)
}

/// Allows two steps, as the component that is not sent takes on the errors of the other three.
pub(crate) fn is_same_rotation<T: Into<f64>>(a: [T; 4], b: [T; 4], step: f64) -> bool {
    let (a, b) = (a.map(Into::into), b.map(Into::<f64>::into));
    is_within(a, b, 2.0 * step) || is_within(a, b.map(|part| -part), 2.0 * step)
}

impl From<workload::Motion> for Motion {
    fn from(workload::Motion { position, rotation, velocity }: workload::Motion) -> Self {
        Self { position, rotation, velocity }
    }
}

impl From<workload::Status> for Status {
    fn from(workload::Status { health, flags }: workload::Status) -> Self {
        Self { health, flags }
    }
}

impl From<workload::Object> for Object {
    fn from(workload::Object { kind, motion, status }: workload::Object) -> Self {
        Self { kind, motion: motion.into(), status: status.into() }
    }
}
