//! Fields that can be absent: enums with data, options of structs and bounded `Vec`s.

// Users who deny warnings must get none from generated code.
#![deny(warnings)]

use std::net::Ipv4Addr;
use std::num::NonZeroU64;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use syncgrove::*;

use crate::rust_types::*;
use crate::{build, int, node_with, seeded_cases, type_with};

#[derive(SyncData, Clone, Debug, PartialEq)]
enum Item {
    Weapon {
        kind: u8,
        #[sync(range = -1..=500, default = 30)]
        ammo: i16,
    },
    Potion(u8),
    Key(#[sync(max_len = 8)] String),
    Nothing,
}

#[derive(SyncData, Clone, Debug, PartialEq)]
enum Either<A, B> {
    Left(A),
    Right(B, bool),
}

#[derive(SyncData, Clone, Debug, PartialEq)]
struct Bag {
    hand: Option<Item>,
    #[sync(max_len = 3)]
    slots: Vec<Either<Item, Option<Option<i8>>>>,
    #[sync(max_len = 2, element_max_len = 5)]
    tags: Vec<String>,
    #[sync(max_len = 2, element_max_len = 2)]
    grid: Option<Vec<Vec<i32>>>,
    last: u8,
}

fn item() -> impl Strategy<Value = Item> {
    prop_oneof![
        (any::<u8>(), -1..=500i16).prop_map(|(kind, ammo)| Item::Weapon { kind, ammo }),
        any::<u8>().prop_map(Item::Potion),
        "[a-z]{0,8}".prop_map(Item::Key),
        Just(Item::Nothing),
    ]
}

fn bag() -> impl Strategy<Value = Bag> {
    let right = (any::<Option<Option<i8>>>(), any::<bool>()).prop_map(|(a, b)| Either::Right(a, b));
    let slots = vec(prop_oneof![item().prop_map(Either::Left), right], 0..=3);
    let grid = option::of(vec(vec(any::<i32>(), 0..=2), 0..=2));
    (option::of(item()), slots, vec("[a-z]{0,5}", 0..=2), grid, any::<u8>())
        .prop_map(|(hand, slots, tags, grid, last)| Bag { hand, slots, tags, grid, last })
}

proptest! {
    #![proptest_config(seeded_cases())]

    #[test]
    fn any_nesting_comes_back_and_leaves_no_trace_of_the_value_before(first in bag(), second in bag()) {
        let (mut server, object) = server_with::<Bag>(None);
        server.set(object, Holder::HELD, first).unwrap();
        server.set(object, Holder::HELD, second.clone()).unwrap();
        prop_assert_eq!(server.get(object, Holder::HELD), Some(second.clone()));

        let values: Vec<Value> = server.get(object, Node::new(1)).unwrap();
        let (other, object) = server_with::<Bag>(Some(values));
        prop_assert_eq!(other.get(object, Holder::HELD), Some(second));
    }
}

#[test]
fn a_selector_has_its_members_name_and_the_rest_follow_it() {
    #[derive(SyncData)]
    struct Kit {
        item: Item,
        shield: Option<(u8, u8)>,
        #[sync(max_len = 2)]
        marks: Vec<u16>,
    }
    assert_eq!(names_of::<Item>(), ["value", "Weapon.kind", "Weapon.ammo", "Potion", "Key"]);
    let item = ["item", "item.Weapon.kind", "item.Weapon.ammo", "item.Potion", "item.Key"];
    let rest = ["shield", "shield.Some.0", "shield.Some.1", "marks", "marks.0", "marks.1"];
    assert_eq!(names_of::<Kit>(), [&item[..], &rest].concat());
}

#[test]
fn an_absent_field_reads_as_none_and_drops_what_is_written() {
    let written = vec![1.into(), 7.into(), Value::None, 9.into(), "far too long".into()];
    let (mut server, object) = server_with::<Item>(Some(written));
    let mut read = vec![1.into(), Value::None, Value::None, 9.into(), Value::None];
    assert_eq!(server.get(object, Node::new(1)), Some(read.clone()));

    let beyond = vec![4.into(), Value::None, Value::None, Value::None, Value::None];
    let error = server.set::<Vec<Value>>(object, Node::new(1), beyond).unwrap_err();
    assert!(error.to_string().contains("a variant or a length"), "{error}");
    read[0] = 0.into();
    assert!(matches!(server.set(object, Node::new(1), read), Err(Error::WrongValue(_))));
    assert_eq!(server.get(object, Holder::HELD), Some(Item::Potion(9)));
}

#[test]
fn defaults_pick_a_variant_and_its_fields_have_their_own() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Start {
        first: Item,
        #[sync(default = Item::Nothing)]
        chosen: Item,
        empty: Option<Item>,
        #[sync(default = None)]
        emptied: Option<Item>,
        #[sync(default = Some(Item::Potion(0)))]
        held: Option<Item>,
    }
    let (server, object) = server_with::<Start>(None);
    let (first, held) = (Item::Weapon { kind: 0, ammo: 30 }, Some(Item::Potion(0)));
    let start = Start { first, chosen: Item::Nothing, empty: None, emptied: None, held };
    assert_eq!(server.get(object, Holder::HELD), Some(start));
}

#[test]
fn variants_take_skip_as_references_and_a_long_field() {
    #[derive(SyncData, Debug, PartialEq)]
    enum Order {
        Dial(#[sync(as = u32)] Ipv4Addr, #[sync(skip)] char),
        Follow(Option<(ObjectId,)>),
        Say(#[sync(max_len = 999)] String),
        Wait(#[sync(skip)] char),
    }
    assert_eq!(
        passed(&Order::Dial(Ipv4Addr::LOCALHOST, 'x')),
        Order::Dial(Ipv4Addr::LOCALHOST, '\0')
    );
    assert_exact(Order::Follow(Some(
        (ObjectId::from_bits(NonZeroU64::new(5 << 32 | 5).unwrap()),),
    )));
    assert_exact(Order::Follow(None));
    assert_exact(Order::Say("é".repeat(400)));
    assert_exact(Order::Wait('\0'));
}

#[test]
fn a_vec_that_is_too_long_is_an_error_and_changes_nothing() {
    let (mut server, object) = server_with::<Bag>(None);
    let before = server.get::<Bag>(object, Holder::HELD).unwrap();
    let long = Bag { tags: vec![String::new(); 300], last: 1, ..before.clone() };
    let error = server.set(object, Holder::HELD, long);
    assert_eq!(error, Err(Error::Limit { what: "elements in a `Vec`", limit: 2 }));
    assert_eq!(server.get(object, Holder::HELD), Some(before));
}

#[test]
fn bare_numbers_still_do_for_bytes() {
    #[derive(SyncData)]
    struct Stamp(#[sync(max_len = 4)] Vec<u8>);
    let (mut server, object) = server_with::<Stamp>(None);
    server.set(object, Node::new(1), vec![1, 255]).unwrap();
    assert_eq!(server.get(object, Node::new(1)), Some(vec![1, 255]));
    assert!(server.set(object, Node::new(1), vec![256]).is_err());
}

#[test]
fn a_type_that_cannot_be_built_says_why() {
    #[derive(SyncData)]
    struct Tree(#[sync(max_len = 2)] Vec<Fork>);
    #[derive(SyncData)]
    enum Fork {
        Leaf,
        Branch(Tree),
    }
    #[derive(SyncData)]
    struct Wide(#[sync(max_len = 4_000_000_000u32)] Vec<u16>);
    #[derive(SyncData)]
    struct Filled(#[sync(max_len = 2, default = 1)] Vec<u16>);
    #[derive(SyncData)]
    enum Place {
        At(#[sync(position)] [f32; 3]),
    }
    assert!(refusal_of::<Tree>().contains("no type can hold itself"));
    assert!(refusal_of::<Wide>().contains("use a `list`"));
    assert!(refusal_of::<Filled>().contains("starts empty"));
    assert!(refusal_of::<Place>().contains("must always be present"));
    assert!(refusal_of::<Vec<u16>>().contains("add `max_len = N`"));
}

#[test]
fn a_wrong_condition_names_its_cause() {
    let variant = |field: &str| When::Variant { field: field.into(), variant: "b".into() };
    let above = |field: &str, count| When::Above { field: field.into(), count };
    for (when, cause) in [
        (variant("last"), "no field before this one"),
        (variant("kind"), "no variant `b`"),
        (variant("count"), "must be an enum"),
        (When::True { field: "count".into() }, "must be a bool"),
        (above("count", 3), "never above 3"),
        (above("wide", 0), "at most 65535"),
        (above("maybe", 0), "must not be optional"),
    ] {
        let kind = FieldDef::new("kind", FieldKind::Enum(vec!["a".into()]));
        let counts = [int("count", 3), int("wide", 65_536), int("maybe", 3).optional()];
        let fields = counts.into_iter().chain([kind, int("last", 1).when(when)]);
        let message = build([type_with([node_with(1, fields)])]).unwrap_err().to_string();
        assert!(message.contains("last") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_field_cannot_change_its_condition_between_versions() {
    let schema =
        |last: FieldDef| build([type_with([node_with(1, [int("count", 3), last])])]).unwrap();
    let counted = schema(int("last", 1).when(When::Above { field: "count".into(), count: 0 }));
    let message = counted.can_serve(&schema(int("last", 1))).unwrap_err().to_string();
    assert!(message.contains("an integer when `count` is above 0 on the server"), "{message}");
}

#[cfg(feature = "schema-file")]
#[test]
fn a_file_holds_conditions() {
    let text = schema_of::<Bag>().unwrap().to_toml();
    assert_eq!(Schema::from_toml(&text).unwrap().to_toml(), text);
    for (written, mistake, cause) in [
        (r#"{ field = "grid", is = true }"#, r#"{ field = "grid", is = false }"#, "or `true`"),
        (r#"{ field = "hand", is = "Key" }"#, r#"{ field = "hand" }"#, "`is"),
        (r#"{ field = "tags", above = 1 }"#, r#"{ field = "tag", above = 1 }"#, "`tag`, but no"),
    ] {
        let error = Schema::from_toml(&text.replace(written, mistake)).unwrap_err();
        let line = 1 + text.lines().position(|line| line.contains(written)).unwrap();
        assert!(error.line == line && error.message.contains(cause), "{error}");
    }
}
