//! The workload's values as fields. The plug-in's adapter compiles this file too, so both send the same.

use syncgrove::SyncData;
use workload::{POSITION_STEP, ROTATION_BITS, VELOCITY_RANGE, VELOCITY_STEP, XY_RANGE, Z_RANGE};

const XY: std::ops::RangeInclusive<f32> = -XY_RANGE..=XY_RANGE - POSITION_STEP;
const Z: std::ops::RangeInclusive<f32> = -Z_RANGE..=Z_RANGE - POSITION_STEP;

#[derive(SyncData, Clone, Copy)]
pub struct Motion {
    #[sync(position, range = [XY, XY, Z], step = POSITION_STEP)]
    position: [f32; 3],
    #[sync(rotation, bits = ROTATION_BITS as u8)]
    rotation: [f32; 4],
    #[sync(velocity, range = -VELOCITY_RANGE..=VELOCITY_RANGE - VELOCITY_STEP, step = VELOCITY_STEP)]
    velocity: [f32; 3],
}

#[derive(SyncData)]
pub struct Status {
    #[sync(range = 0..=100)]
    pub health: u8,
    pub flags: u8,
}

impl From<workload::Motion> for Motion {
    fn from(workload::Motion { position, rotation, velocity }: workload::Motion) -> Self {
        Self { position, rotation, velocity }
    }
}

impl From<Motion> for workload::Motion {
    fn from(Motion { position, rotation, velocity }: Motion) -> Self {
        Self { position, rotation, velocity }
    }
}

impl From<workload::Status> for Status {
    fn from(workload::Status { health, flags }: workload::Status) -> Self {
        Self { health, flags }
    }
}
