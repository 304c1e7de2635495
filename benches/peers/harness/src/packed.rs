//! Motion quantized with the workload's steps into 126 bits.

use std::array::from_fn;
use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use workload::{
    Motion, POSITION_STEP, ROTATION_BITS, VELOCITY_RANGE, VELOCITY_STEP, XY_RANGE, Z_RANGE,
};

const ROTATION_STEP: f32 = SQRT_2 / ((1 << ROTATION_BITS) - 1) as f32;
const XY: Scale = Scale { range: XY_RANGE, step: POSITION_STEP, bits: 21 };
const Z: Scale = Scale { range: Z_RANGE, step: POSITION_STEP, bits: 16 };
const ROTATION: Scale = Scale { range: FRAC_1_SQRT_2, step: ROTATION_STEP, bits: ROTATION_BITS };
const VELOCITY: Scale = Scale { range: VELOCITY_RANGE, step: VELOCITY_STEP, bits: 12 };

/// From the lowest bit: position (58 bits), the three smallest rotation components and the index
/// of the largest (32 bits), velocity (36 bits).
#[derive(Clone, Copy, PartialEq)]
pub struct Packed(pub u128);

const WIDTHS: [u32; 10] = {
    let (r, v) = (ROTATION.bits, VELOCITY.bits);
    [XY.bits, XY.bits, Z.bits, r, r, r, 2, v, v, v]
};

impl Packed {
    #[inline]
    pub fn from_fields(fields: [u32; 10]) -> Self {
        let fields = fields.into_iter().zip(WIDTHS).rev();
        Self(fields.fold(0, |bits, (field, width)| bits << width | u128::from(field)))
    }

    #[inline]
    pub fn fields(mut self) -> [u32; 10] {
        WIDTHS.map(|width| {
            let field = self.0 as u32 & ((1 << width) - 1);
            self.0 >>= width;
            field
        })
    }
}

impl From<Motion> for Packed {
    #[inline]
    fn from(Motion { position: [x, y, z], rotation, velocity }: Motion) -> Self {
        let largest = (1..4)
            .fold(0, |best, i| if rotation[i].abs() > rotation[best].abs() { i } else { best });
        let sign = rotation[largest].signum();
        let [a, b, c] =
            from_fn(|i| ROTATION.encode(sign * rotation[i + usize::from(i >= largest)]));
        let [u, v, w] = velocity.map(|value| VELOCITY.encode(value));
        Self::from_fields([
            XY.encode(x),
            XY.encode(y),
            Z.encode(z),
            a,
            b,
            c,
            largest as u32,
            u,
            v,
            w,
        ])
    }
}

impl From<Packed> for Motion {
    fn from(packed: Packed) -> Self {
        let [x, y, z, a, b, c, largest, u, v, w] = packed.fields();
        let [a, b, c] = [a, b, c].map(|field| ROTATION.decode(field));
        let mut rotation = [a, b, c, (1.0 - a * a - b * b - c * c).sqrt()];
        rotation[largest as usize..].rotate_right(1);
        Self {
            position: [XY.decode(x), XY.decode(y), Z.decode(z)],
            rotation,
            velocity: [u, v, w].map(|field| VELOCITY.decode(field)),
        }
    }
}

/// The rebuilt rotation component gathers the errors of the other three, hence its two steps.
pub(crate) fn within_steps(a: &Motion, b: &Motion) -> bool {
    let near =
        |a: &[f32], b: &[f32], step: f32| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= step);
    let same_rotation = |b: [f32; 4]| near(&a.rotation, &b, 2.0 * ROTATION_STEP);
    near(&a.position, &b.position, POSITION_STEP)
        && near(&a.velocity, &b.velocity, VELOCITY_STEP)
        && (same_rotation(b.rotation) || same_rotation(b.rotation.map(|value| -value)))
}

struct Scale {
    range: f32,
    step: f32,
    bits: u32,
}

impl Scale {
    #[inline]
    fn encode(&self, value: f32) -> u32 {
        (((value + self.range) * self.step.recip() + 0.5) as u32).min((1 << self.bits) - 1)
    }

    fn decode(&self, field: u32) -> f32 {
        field as f32 * self.step - self.range
    }
}
