//! A schema file holds every schema, however it was saved.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const CAR: &str = include_str!("car.toml");

#[test]
fn a_derived_type_is_written_as_a_person_would() {
    let derived = derives::car_schema();
    assert_eq!(derived.to_toml(), CAR.replace("\r\n", "\n"));
    let loaded = Schema::from_toml(CAR).unwrap();
    assert_eq!(loaded.to_toml(), derived.to_toml());
    assert_eq!(loaded.quantize(ObjectType(1), derives::Car::FUEL, &200), Ok(100));
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let saved = format!("\u{feff}{}", CAR.lines().collect::<Vec<_>>().join("\r\n"));
    assert_eq!(Schema::from_toml(&saved).unwrap().types(), Schema::from_toml(CAR).unwrap().types());
}

#[test]
fn other_spellings_give_the_same_schema() {
    let by_hand = r#"
        version = 1
        [[type]]
        name = 'T' # in any order
        id = 0x1
        [[type.node]]
        id = 1
        name = "n1"
        smooth = false
        [[type.node.fields]]
        name = "f"
        kind = "u64"
        range = [0, 18_446_744_073_709_551_615]
        [[type.node.fields]]
        name = "g"
        kind = "f64"
        range = [-1, 1e3]
        step = 1
    "#;
    let float = FieldKind::Float(Real::Quantized { min: -1.0, max: 1000.0, step: 1.0 });
    let node = node_with(1, [int("f", u64::MAX.into()), FieldDef::new("g", float)]);
    assert_eq!(Schema::from_toml(by_hand).unwrap().types(), [type_with([node])]);
}

#[test]
fn types_can_be_read_from_among_other_tables() {
    let text = "ticks = 5\n[[type]]\nid = 1\nname = 'T'\n[[crowd]]\ncount = 9\n";
    let read = |ignored| Schema::from_toml_ignoring(text, ignored);
    assert_eq!(read(&["version", "ticks", "crowd"]).unwrap().types(), [type_with([])]);
    assert_eq!(read(&["version", "ticks"]).unwrap_err().line, 5);
}

fn name() -> impl Strategy<Value = String> {
    prop_oneof!["value", "[a-z]{1,8}", "(?s).{1,8}", "[\"'\\\\\n\r\0\u{7f}#]{1,4}"]
}

fn real() -> impl Strategy<Value = Real> {
    let steps = prop_oneof![Just(0.1), 1e-9..1e3];
    let quantized = (-1e3..0.0, 1e-9..1e5, steps);
    let quantized = quantized.prop_map(|(min, max, step)| Real::Quantized { min, max, step });
    prop_oneof![Just(Real::F32), Just(Real::F64), quantized.clone(), quantized]
}

/// A kind, and a default that suits it.
fn kind() -> impl Strategy<Value = (FieldKind, Value)> {
    let ends = || prop_oneof![select(vec![0, 255, u64::MAX]), any::<u64>()];
    let ints = (any::<bool>(), ends(), any::<i128>()).prop_map(|(is_signed, span, default)| {
        let min = if is_signed { i64::MIN.into() } else { 0 };
        (FieldKind::Int { min, max: min + i128::from(span) }, default.into())
    });
    let number = || prop_oneof![any::<f64>(), Just(f64::NEG_INFINITY)];
    let scalar = prop_oneof![number().prop_map(Value::from), any::<i128>().prop_map(Value::from)];
    let axes = prop_oneof![vec(real(), 2..=4), (real(), 2..=4usize).prop_map(|(a, n)| vec![a; n])];
    prop_oneof![
        any::<bool>().prop_map(|default| (FieldKind::Bool, default.into())),
        ints,
        (prop::collection::btree_set(name(), 1..4), -1..5i32)
            .prop_map(|(names, at)| (FieldKind::Enum(names.into_iter().collect()), at.into())),
        (real().prop_map(FieldKind::Float), scalar),
        (axes, number()).prop_map(|(axes, default)| {
            let default = Value::Vector(vec![default; axes.len()]);
            (FieldKind::Vector(axes), default)
        }),
        (4u8..=22).prop_map(|bits| (FieldKind::Rotation { bits }, [1.0, 0.0, 0.0, 0.0].into())),
        name().prop_map(|default| (FieldKind::Text { max_len: 32 }, default.into())),
        vec(any::<u8>(), 0..4)
            .prop_map(|default| (FieldKind::Bytes { max_len: 4 }, default.into())),
        (2u8..=22).prop_map(|bits| (FieldKind::Angle { bits }, 1.5.into())),
        (4u8..=20).prop_map(|bits| (FieldKind::Direction { bits }, [0.0, 1.0, 0.0].into())),
        Just((FieldKind::Reference, Value::None)),
    ]
}

fn key() -> impl Strategy<Value = Option<FieldKind>> {
    let integers = [(-5, 300), (0, 255)].map(|(min, max)| FieldKind::Int { min, max });
    let others = [FieldKind::Text { max_len: 9 }, FieldKind::Reference];
    prop::option::of(select([integers, others].concat()))
}

fn fields() -> impl Strategy<Value = Vec<FieldDef>> {
    let role = select(vec![None, Some(Role::Position), Some(Role::Velocity)]);
    let fields =
        prop::collection::btree_map(name(), (kind(), any::<bool>(), 0..3usize, role), 0..4);
    fields.prop_map(|fields| {
        Vec::from_iter(fields.into_iter().map(
            |(name, ((kind, default), optional, choice, role))| {
                let mut field = FieldDef::new(name, kind);
                if field.kind != FieldKind::Reference {
                    field.optional = optional;
                    field.default =
                        [None, Some(default), optional.then_some(Value::None)][choice].clone();
                    field.role =
                        role.filter(|_| !optional && matches!(field.kind, FieldKind::Vector(_)));
                }
                field
            },
        ))
    })
}

proptest! {
    #![proptest_config(seeded_cases())]

    #[test]
    fn any_names_and_fields_come_back(name in name(), fields in fields(), max_len in 1u32..99, key in key()) {
        let list = Content::List { max_len, element: fields.clone() };
        let mut map = NodeDef::new(3, "map", Content::Map { max_len, element: fields.clone() });
        (map.key, map.same_unit) = (key, max_len % 2 == 0);
        let mut data = NodeDef::data(1, &name, fields.clone());
        data.removable = max_len % 3 == 0 && fields.iter().all(|field| field.role.is_none());
        let nodes = [data, NodeDef::new(2, "list", list), map];
        let def = TypeDef::new(0, &name, [NodeDef::parent(u16::MAX, &name, nodes)]);
        let schema = build([def.call(CallDef::new(1, &name, Caller::Owner, fields))]).unwrap();
        let loaded = Schema::from_toml(&schema.to_toml())?;
        prop_assert_eq!(loaded.types(), schema.types());
    }
}

#[test]
fn every_set_of_modes_comes_back() {
    let all = [Modes::CREATE, Modes::UPDATE, Modes::CRITICAL, Modes::MIGRATE, Modes::CHECKSUM];
    let parents = (1..32).map(|set| {
        let modes = (0..5).filter(|bit| set >> bit & 1 == 1).map(|bit| all[bit]);
        NodeDef::parent(set, "p", []).modes(modes.reduce(|a, b| a | b).unwrap())
    });
    let schema = build([type_with(parents).unit(UnitDef::default().level(3).client_writable())]);
    let schema = schema.unwrap();
    assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap().types(), schema.types());
}

#[test]
fn a_default_that_is_not_a_number_comes_back() {
    let field = field_of(FieldKind::Float(Real::F32)).default_value(f64::NAN);
    let text = build([type_with([node_with(1, [field])])]).unwrap().to_toml();
    assert!(text.contains("default = nan"));
    assert_eq!(Schema::from_toml(&text).unwrap().to_toml(), text);
}
