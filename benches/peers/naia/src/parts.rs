//! The replicated components. naia sends only the properties that changed, so a motion has one
//! property for each of position, rotation and velocity.

use harness::packed::Packed;
use naia_shared::{BitReader, BitWrite, Property, Replicate, Serde, SerdeErr};
use workload::Motion;

#[derive(Replicate)]
pub struct Kind {
    pub value: Property<u16>,
}

#[derive(Replicate)]
pub struct Status {
    pub health: Property<u8>,
    pub flags: Property<u8>,
}

#[derive(Replicate)]
pub struct PlainMotion {
    position: Property<[f32; 3]>,
    rotation: Property<[f32; 4]>,
    velocity: Property<[f32; 3]>,
}

#[derive(Replicate)]
pub struct PackedMotion {
    position: Property<Position>,
    rotation: Property<Rotation>,
    velocity: Property<Velocity>,
}

type Position = Bits<58>;
type Rotation = Bits<32>;
type Velocity = Bits<36>;

pub trait MotionPart: Replicate {
    fn new(motion: Motion) -> Self;
    fn set(&mut self, motion: Motion);
    fn get(&self) -> Motion;
}

impl MotionPart for PlainMotion {
    fn new(motion: Motion) -> Self {
        Self::new_complete(motion.position, motion.rotation, motion.velocity)
    }

    fn set(&mut self, motion: Motion) {
        set(&mut self.position, motion.position);
        set(&mut self.rotation, motion.rotation);
        set(&mut self.velocity, motion.velocity);
    }

    fn get(&self) -> Motion {
        Motion { position: *self.position, rotation: *self.rotation, velocity: *self.velocity }
    }
}

impl MotionPart for PackedMotion {
    fn new(motion: Motion) -> Self {
        let (position, rotation, velocity) = split(motion);
        Self::new_complete(position, rotation, velocity)
    }

    fn set(&mut self, motion: Motion) {
        let (position, rotation, velocity) = split(motion);
        set(&mut self.position, position);
        set(&mut self.rotation, rotation);
        set(&mut self.velocity, velocity);
    }

    fn get(&self) -> Motion {
        let [position, rotation, velocity] =
            [self.position.0, self.rotation.0, self.velocity.0].map(u128::from);
        Packed(position | rotation << 58 | velocity << 90).into()
    }
}

fn split(motion: Motion) -> (Position, Rotation, Velocity) {
    let Packed(bits) = motion.into();
    (Bits::lowest(bits), Bits::lowest(bits >> 58), Bits::lowest(bits >> 90))
}

/// Any write marks a property as changed, so an equal value is not written.
pub fn set<T: Serde>(property: &mut Property<T>, value: T) {
    if **property != value {
        **property = value;
    }
}

#[derive(Clone, PartialEq)]
pub struct Bits<const N: u32>(u64);

impl<const N: u32> Bits<N> {
    fn lowest(bits: u128) -> Self {
        Self(bits as u64 & ((1 << N) - 1))
    }
}

impl<const N: u32> Serde for Bits<N> {
    fn ser(&self, writer: &mut dyn BitWrite) {
        if writer.is_counter() {
            return writer.count_bits(N);
        }
        (0..N / 8).for_each(|byte| writer.write_byte((self.0 >> (8 * byte)) as u8));
        (N / 8 * 8..N).for_each(|bit| writer.write_bit(self.0 >> bit & 1 == 1));
    }

    fn de(reader: &mut BitReader) -> Result<Self, SerdeErr> {
        let mut bits = 0;
        for byte in 0..N / 8 {
            bits |= u64::from(u8::de(reader)?) << (8 * byte);
        }
        for bit in N / 8 * 8..N {
            bits |= u64::from(bool::de(reader)?) << bit;
        }
        Ok(Self(bits))
    }

    fn bit_length(&self) -> u32 {
        N
    }
}
