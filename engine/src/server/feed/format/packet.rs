//! The head of one tick's frames, as a recording stores it.

use crate::ids::{Tick, Time};

const STARTS_ROUND: u8 = 1;
const ENDS_ROUND: u8 = 2;

/// It has a checksum of its own, so a file can be indexed without reading the frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PacketHead {
    pub tick: Tick,
    pub simulated: Time,
    /// From the start of a round of key frames to its end, each region has one.
    pub starts_round: bool,
    pub ends_round: bool,
    pub body_bytes: u32,
    checksum: u32,
}

impl PacketHead {
    pub const BYTES: usize = 29;

    pub fn new(
        tick: Tick,
        simulated: Time,
        [starts_round, ends_round]: [bool; 2],
        body: &[u8],
    ) -> Self {
        let (body_bytes, checksum) = (body.len() as u32, crc32fast::hash(body));
        Self { tick, simulated, starts_round, ends_round, body_bytes, checksum }
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; _];
        bytes[..8].copy_from_slice(&self.tick.0.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.simulated.as_micros().to_le_bytes());
        bytes[16] =
            u8::from(self.starts_round) * STARTS_ROUND + u8::from(self.ends_round) * ENDS_ROUND;
        bytes[17..21].copy_from_slice(&self.body_bytes.to_le_bytes());
        bytes[21..25].copy_from_slice(&self.checksum.to_le_bytes());
        let own = crc32fast::hash(&bytes[..25]);
        bytes[25..].copy_from_slice(&own.to_le_bytes());
        bytes
    }

    /// `None` unless `bytes` start with an undamaged head.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let long = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes);
        let short = |at: usize| bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
        (short(25)? == crc32fast::hash(&bytes[..25])).then_some(Self {
            tick: Tick(long(0)?),
            simulated: Time::from_micros(long(8)?),
            starts_round: bytes[16] & STARTS_ROUND != 0,
            ends_round: bytes[16] & ENDS_ROUND != 0,
            body_bytes: short(17)?,
            checksum: short(21)?,
        })
    }

    pub fn is_head_of(&self, body: &[u8]) -> bool {
        body.len() == self.body_bytes as usize && crc32fast::hash(body) == self.checksum
    }
}
