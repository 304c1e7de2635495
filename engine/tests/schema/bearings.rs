//! Angles that wrap, and unit directions.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use proptest::prelude::*;
use syncgrove::*;

use crate::rust_types::{passed, refusal_of};
use crate::{build, field_of, node_with, seeded_cases, type_with};

fn schema(kind: FieldKind) -> Result<Schema, SchemaError> {
    build([type_with([node_with(1, [field_of(kind)])])])
}

fn quantized<T: SyncData>(kind: FieldKind, value: T) -> T {
    schema(kind).unwrap().quantize(ObjectType(1), Node::new(1), &value).unwrap()
}

proptest! {
    #![proptest_config(seeded_cases())]

    #[test]
    fn an_angle_is_within_half_a_step_and_stays_when_written_back(bits in 2u8..=22, radians in -99.0..99.0) {
        let kind = || FieldKind::Angle { bits };
        let read: f64 = quantized(kind(), radians);
        let error = (read - radians + PI).rem_euclid(TAU) - PI;
        prop_assert!((-PI..PI).contains(&read) && error.abs() <= PI / f64::from(1 << bits) + 1e-12);
        prop_assert_eq!(quantized(kind(), read as f32), read as f32);
    }

    #[test]
    fn a_direction_is_within_its_bound_and_stays_when_written_back(
        bits in 4u8..=20,
        // Zeros put it on the seams of the octahedron.
        vector in prop::array::uniform3(prop_oneof![-9.0..9.0, -1e-4..1e-4, Just(0.0), Just(-1.0)]),
    ) {
        let length = vector.iter().map(|part| part * part).sum::<f64>().sqrt();
        prop_assume!(length > 0.0);
        let kind = || FieldKind::Direction { bits };
        let read: [f64; 3] = quantized(kind(), vector);
        let error = (0..3).map(|at| (read[at] - vector[at] / length).powi(2)).sum::<f64>().sqrt();
        prop_assert!(error <= 5.0 / f64::from(1 << bits));
        let narrow = read.map(|part| part as f32);
        prop_assert_eq!(quantized(kind(), narrow), narrow);
    }
}

#[test]
fn right_angles_and_axes_are_exact_and_nonsense_has_a_value() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Aim(#[sync(angle)] f64, #[sync(direction, bits = 8)] [f32; 3]);
    for (written, read) in [
        (Aim(-3.0 * FRAC_PI_2, [0.0, -7.0, 0.0]), Aim(FRAC_PI_2, [0.0, -1.0, 0.0])),
        (Aim(PI, [0.0, 0.0, -0.1]), Aim(-PI, [0.0, 0.0, -1.0])),
        (Aim(f64::NAN, [0.0; 3]), Aim(0.0, [1.0, 0.0, 0.0])),
        (Aim(f64::INFINITY, [1.0, 2.0, f32::NEG_INFINITY]), Aim(0.0, [1.0, 0.0, 0.0])),
    ] {
        assert_eq!(passed(&written), read);
    }
}

#[test]
fn a_wrong_width_or_type_is_refused() {
    #[derive(SyncData)]
    struct Flat(#[sync(direction)] [f32; 2]);
    assert!(refusal_of::<Flat>().contains("`direction` does not apply"));
    let cause = |kind| schema(kind).unwrap_err().to_string();
    assert!(cause(FieldKind::Angle { bits: 23 }).contains("2 to 22 bits"));
    assert!(cause(FieldKind::Direction { bits: 3 }).contains("4 to 20 bits"));
    let [angle, float] = [FieldKind::Angle { bits: 8 }, FieldKind::Float(Real::F32)].map(schema);
    assert!(
        angle.unwrap().can_serve(&float.unwrap()).unwrap_err().to_string().contains("an angle")
    );
}
