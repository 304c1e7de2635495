use proptest::prelude::*;

use super::*;
use crate::Schema;

fn every_feature() -> Vec<TypeDef> {
    let quantized = Real::Quantized { min: -0.1, max: 4096.0, step: 1.0 / 128.0 };
    let field = FieldDef::new;
    let fields = [
        field("a", FieldKind::Bool).default_value(true),
        field("b", FieldKind::Int { min: 0, max: u64::MAX.into() }).default_value(i128::MIN),
        field("c", FieldKind::Int { min: i64::MIN.into(), max: -1 }).default_value(i128::MAX),
        field("d", FieldKind::Enum(vec!["é".into(), "e".into()])).optional(),
        field("e", FieldKind::Float(Real::F64)).default_value(-1e300),
        field("f", FieldKind::Vector(vec![quantized, Real::F32])).role(Role::Position),
        field("g", FieldKind::Vector(vec![quantized; 2])).role(Role::Velocity),
        field("h", FieldKind::Rotation { bits: 9 }).default_value([0.0, 1.0, 0.0, 0.0]),
        field("i", FieldKind::Text { max_len: 9 }).default_value("text"),
        field("j", FieldKind::Bytes { max_len: 9 }).default_value(vec![0, 255]),
        field("k", FieldKind::Bool).optional().default_value(Value::None),
        field("l", FieldKind::Reference).when(When::True { field: "a".into() }),
        field("p", FieldKind::Angle { bits: 22 }).default_value(1.5),
        field("q", FieldKind::Direction { bits: 4 }).default_value([0.0, 1.0, 0.0]),
        field("m", FieldKind::Int { min: 0, max: 9 }),
        field("n", FieldKind::Enum(vec!["é".into()]))
            .when(When::Above { field: "m".into(), count: 8 }),
        field("o", FieldKind::Bool).when(When::Variant { field: "n".into(), variant: "é".into() }),
    ];
    let (element, writable) = (fields.to_vec(), UnitDef::default().client_writable());
    let children = [
        NodeDef::data(0, "data", fields.clone()).smooth().audience(Audience::Owner),
        NodeDef::data(1, "kept", []).modes(Modes::MIGRATE).every_write().removable(),
    ];
    let nodes = [
        NodeDef::parent(u16::MAX, "parent", children).unit(writable.level(MAX_UPDATE_LEVEL)),
        NodeDef::new(2, "list", Content::List { max_len: 7, element }).audience(Audience::Others),
        NodeDef::new(3, "map", Content::Map { max_len: 9, element: Vec::new() })
            .audience(Audience::Group)
            .key(FieldKind::Text { max_len: 5 })
            .same_unit(),
    ];
    let full = TypeDef::new(u16::MAX, "full", nodes)
        .call(CallDef::new(1, "up", Caller::AnyPlayer, fields).unreliable())
        .call(CallDef::new(2, "down", Caller::Server, []))
        .importance(Importance::Highest)
        .resources(ResourcePolicy::Cancel);
    vec![full, TypeDef::new(0, "empty", []).unit(writable.level(2))]
}

fn one_type(nodes: impl IntoIterator<Item = NodeDef>) -> Vec<u8> {
    write(&[TypeDef::new(1, "type", nodes)])
}

#[test]
fn a_description_gives_the_same_schema() {
    let types = every_feature();
    assert_eq!(Schema::from_description(&write(&types)).unwrap().types(), types);
    assert_eq!(read(&write(&[])), Ok(Vec::new()));
}

#[test]
fn a_description_that_is_cut_short_or_runs_on_is_refused() {
    let mut bytes = write(&every_feature());
    for length in 0..bytes.len() {
        assert!(read(&bytes[..length]).is_err(), "{length} bytes");
    }
    bytes.push(0);
    assert!(read(&bytes).is_err());
}

#[test]
fn the_reader_goes_as_deep_as_the_builder_and_no_deeper() {
    let nested = |parents| {
        let leaf = NodeDef::data(0, "leaf", []);
        one_type([(1..=parents as u16).fold(leaf, |child, id| NodeDef::parent(id, "p", [child]))])
    };
    assert!(Schema::from_description(&nested(MAX_TREE_DEPTH)).is_ok());
    assert!(read(&nested(MAX_TREE_DEPTH + 1)).is_err());
}

#[test]
fn the_reader_takes_as_many_parts_as_the_builder_and_no_more() {
    let wide = |count| one_type((0..count).map(|id| NodeDef::parent(id as u16, "p", [])));
    assert!(Schema::from_description(&wide(MAX_SCHEMA_PARTS)).is_ok());
    let inner = NodeDef::parent(0, "p", vec![NodeDef::data(0, "n", []); MAX_SCHEMA_PARTS]);
    assert!(read(&one_type([inner])).is_err());
}

#[test]
fn no_flipped_bit_makes_the_reader_or_the_builder_panic() {
    let bytes = write(&every_feature());
    let local = Schema::from_description(&bytes).unwrap();
    let (mut refused, mut served, mut incompatible) = (0, 0, 0);
    for bit in 0..bytes.len() * 8 {
        let mut flipped = bytes.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        match Schema::from_description(&flipped).map(|remote| remote.can_serve(&local)) {
            Err(_) => refused += 1,
            Ok(Ok(())) => served += 1,
            Ok(Err(_)) => incompatible += 1,
        }
    }
    assert!(refused > 0 && served > 0 && incompatible > 0);
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn whatever_is_accepted_can_be_described_again(edits in prop::collection::vec(any::<(usize, u8)>(), 1..4)) {
        let mut bytes = write(&every_feature());
        for (at, byte) in edits {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        if let Ok(schema) = Schema::from_description(&bytes) {
            let description = &write(schema.types());
            prop_assert_eq!(&write(&read(description).unwrap()), description);
        }
    }
}
