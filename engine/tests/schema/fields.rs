//! What a value becomes in each kind of field.

use std::num::NonZeroU64;

use proptest::prelude::*;

use super::*;

/// A schema of one field.
struct Field(Schema);

impl Field {
    fn new(kind: FieldKind) -> Self {
        Self::of(field_of(kind))
    }

    fn of(def: FieldDef) -> Self {
        Self(build([type_with([node_with(1, [def])])]).unwrap())
    }

    fn quantized(min: f64, max: f64, step: f64) -> Self {
        Self::new(FieldKind::Float(Real::Quantized { min, max, step }))
    }

    fn try_pass<T: SyncData>(&self, value: T) -> Result<T, Error> {
        self.0.quantize(ObjectType(1), Node::new(1), &value)
    }

    fn pass<T: SyncData>(&self, value: T) -> T {
        self.try_pass(value).unwrap()
    }
}

/// Binary fractions, which are exact, and others, which are not.
fn steps() -> impl Strategy<Value = f64> {
    prop_oneof![(-12..4).prop_map(|power| 2f64.powi(power)), 1e-4..10.0]
}

proptest! {
    #![proptest_config(seeded_cases())]

    #[test]
    fn an_integer_is_exact_inside_its_range_and_clamped_outside(ends: [i64; 2], value: i64, shift in 0..64u32) {
        let [a, b, value] = [ends[0], ends[1], value].map(|number| number >> shift);
        let (min, max) = (a.min(b), a.max(b));
        let field = Field::new(FieldKind::Int { min: min.into(), max: max.into() });
        for value in [value, min, max, i64::MIN, i64::MAX] {
            prop_assert_eq!(field.pass(value), value.clamp(min, max));
        }
    }

    #[test]
    fn full_width_numbers_keep_every_bit(bits: u64) {
        let (unsigned, narrow) = (Field::of(int("f", u64::MAX.into())), (bits >> 32) as u32);
        prop_assert_eq!([bits, u64::MAX].map(|value| unsigned.pass(value)), [bits, u64::MAX]);
        let double = Field::new(FieldKind::Float(Real::F64)).pass(f64::from_bits(bits));
        prop_assert_eq!(double.to_bits(), bits);
        let single = Field::new(FieldKind::Float(Real::F32)).pass(f32::from_bits(narrow));
        prop_assert!(single.to_bits() == narrow || single.is_nan() && f32::from_bits(narrow).is_nan());
    }

    #[test]
    fn an_f64_lands_within_half_a_step_and_stays(step in steps(), power in 0..48, at in -1.0..1.0f64) {
        let reach = step * 2f64.powi(power);
        let (field, value) = (Field::quantized(-reach, reach, step), at * reach);
        let stored = field.pass(value);
        prop_assert!((stored - value).abs() <= step / 2.0 + value.abs() * f64::EPSILON);
        prop_assert_eq!(field.pass(stored), stored);
    }

    #[test]
    fn an_f32_lands_within_half_a_step_and_stays(step in steps(), power in 16..26, places in prop::collection::vec(-1.0..1.0f64, 64)) {
        let reach = step * (2f64.powi(power) - 1.0);
        let field = Field::quantized(-reach, reach, step);
        for value in places.into_iter().map(|at| (at * reach) as f32) {
            let stored = field.pass(value);
            let rounding = f64::from(value.abs().max(stored.abs()) * 2.0 * f32::EPSILON);
            prop_assert!(f64::from(stored - value).abs() <= step / 2.0 + rounding);
            prop_assert_eq!(field.pass(stored), stored);
        }
    }

    #[test]
    fn both_float_widths_agree_on_a_binary_step(value in prop::array::uniform3(-5000f32..5000.0), power in -12..4) {
        let axis = |min| Real::Quantized { min, max: 4096.0, step: 2f64.powi(power) };
        let field = Field::new(FieldKind::Vector(vec![axis(-4096.0), axis(0.0), axis(64.0)]));
        prop_assert_eq!(field.pass(value).map(f64::from), field.pass(value.map(f64::from)));
    }

    #[test]
    fn a_rotation_stays_within_the_angle_that_its_bits_allow(raw in prop::array::uniform4(-9f32..9.0), bits in 4u8..=22) {
        let unit = |q: [f32; 4]| {
            let length = q.iter().map(|&c| f64::from(c).powi(2)).sum::<f64>().sqrt();
            q.map(|c| f64::from(c) / length)
        };
        let field = Field::new(FieldKind::Rotation { bits });
        let (stored, exact) = (field.pass(raw), unit(raw));
        let distance = |sign: f64| {
            exact.iter().zip(stored).map(|(a, b)| (a - sign * f64::from(b)).powi(2)).sum::<f64>().sqrt()
        };
        // Twice the distance between unit quaternions is about the angle between them.
        let angle = 2.0 * distance(1.0).min(distance(-1.0));
        prop_assert!(angle <= 6.0 / 2f64.powi(bits.into()) + 1e-6, "{angle}");
        prop_assert_eq!(field.pass(raw.map(|c| -c)), stored);
        prop_assert_eq!(field.pass(stored), stored);
        prop_assert_eq!(field.pass(raw.map(f64::from)), stored.map(f64::from));
    }

    #[test]
    fn text_and_bytes_fit_or_are_refused(text in "\\PC{0,150}", max_len in 1u32..400) {
        let fits = text.len() <= max_len as usize;
        let too_long = Error::Limit { what: "bytes in a field", limit: max_len as usize };
        let expected = if fits { Ok(text.clone()) } else { Err(too_long) };
        prop_assert_eq!(&Field::new(FieldKind::Text { max_len }).try_pass(text.clone()), &expected);
        let bytes = Field::new(FieldKind::Bytes { max_len }).try_pass(text.into_bytes());
        prop_assert_eq!(bytes, expected.map(String::into_bytes));
    }

    #[test]
    fn bools_options_and_references_come_back(flag: Option<bool>, text in prop::option::of("[a-z]{0,9}"), bits: u64) {
        prop_assert_eq!(Field::of(field_of(FieldKind::Bool).optional()).pass(flag), flag);
        for max_len in [9, 255, 256] {
            let field = Field::of(field_of(FieldKind::Text { max_len }).optional());
            prop_assert_eq!(&field.pass(text.clone()), &text);
        }
        let target = NonZeroU64::new(bits).filter(|_| flag.is_some()).map(ObjectId::from_bits);
        prop_assert_eq!(Field::new(FieldKind::Reference).pass(target), target);
    }
}

#[test]
fn nan_is_zero_and_infinity_is_clamped_in_both_widths() {
    let inputs = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 0.25, 0.75];
    for (min, max, expected) in [
        (-8.0, 8.0, [0.0, 8.0, -8.0, 8.0, 0.0, 1.0]),
        (2.0, 8.0, [2.0, 8.0, 2.0, 8.0, 2.0, 2.0]),
        (-1e9, 1e9, [0.0, 1e9, -1e9, 1e9, 0.0, 1.0]),
    ] {
        let field = Field::quantized(min, max, 0.5);
        assert_eq!(inputs.map(|value| f64::from(field.pass(value))), expected);
        assert_eq!(inputs.map(|value| field.pass(f64::from(value))), expected);
    }
}

#[test]
fn a_rotation_whose_largest_components_nearly_tie_survives_being_written_back() {
    let mut rng = syncgrove::sim::Rng::new(1);
    for bits in 4..=22 {
        let field = Field::new(FieldKind::Rotation { bits });
        for round in 0..300 {
            let mut raw = [(); 4].map(|()| rng.fraction() as f32 * 2.0 - 1.0);
            for tied in 0..2 + round % 3 {
                let own = &mut raw[(round + tied) % 4];
                *own = own.signum() + *own * 8.0 / 2f32.powi(bits.into());
            }
            let stored = field.pass(raw);
            assert_eq!(field.pass(stored), stored, "{raw:?} in {bits} bits");
        }
    }
}

#[test]
fn a_rotation_without_a_direction_is_the_identity() {
    let field = Field::new(FieldKind::Rotation { bits: 10 });
    for broken in [0.0, f32::NAN, f32::INFINITY] {
        assert_eq!(field.pass([broken, 0.0, 0.0, 0.0]), [0.0, 0.0, 0.0, 1.0]);
    }
}

#[test]
fn mint_types_are_vectors_and_rotations() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Pose {
        #[sync(range = -1e7..=1e7, step = 0.5)]
        at: mint::Point3<f64>,
        size: mint::Vector2<f32>,
        facing: mint::Quaternion<f32>,
    }
    #[derive(SyncTree)]
    struct Ship {
        #[sync(id = 1)]
        pose: Pose,
    }
    let pose = |x, length| Pose {
        at: [x, 2.0, 3.0].into(),
        size: [0.1, 0.2].into(),
        facing: [0.0, length, 0.0, 0.0].into(),
    };
    let schema = Schema::builder().register::<Ship>(1).build().unwrap();
    let stored = schema.quantize(ObjectType(1), Ship::POSE, &pose(9_999_999.4, 3.0));
    assert_eq!(stored, Ok(pose(9_999_999.5, 1.0)));
}

#[test]
fn run_time_values_follow_the_same_rules() {
    let pass = |kind, value: Value| Field::new(kind).pass(vec![value]).remove(0);
    let halves = Real::Quantized { min: 0.0, max: 10.0, step: 0.5 };
    assert_eq!(pass(enum_of(&["a", "b"]), 7.into()), 1.into());
    assert_eq!(pass(FieldKind::Float(halves), 3.into()), 3.0.into());
    assert_eq!(pass(FieldKind::Vector(vec![halves; 2]), [0.3, 11.0].into()), [0.5, 10.0].into());
    assert_eq!(pass(FieldKind::Text { max_len: 4 }, "é".into()), "é".into());
    assert_eq!(pass(FieldKind::Reference, Value::None), Value::None);
}

#[test]
fn values_of_another_kind_or_count_are_refused() {
    let field = Field::new(FieldKind::Vector(vec![Real::F32; 2]));
    let pair = Value::from([1.0, 2.0]);
    for values in [vec![], vec![pair.clone(), pair], vec![Value::None], vec![[0.0; 3].into()]] {
        assert!(matches!(field.try_pass(values), Err(Error::WrongValue(_))));
    }
    assert!(matches!(field.try_pass(true), Err(Error::WrongValue(_))));
    assert!(matches!(field.try_pass([0f32; 4]), Err(Error::WrongValue(_))));
}
