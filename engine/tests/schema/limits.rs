//! Each limit admits a schema that reaches it, and refuses the next bigger one.

use syncgrove::limits::*;

use super::*;

#[track_caller]
fn assert_limit<Types>(limit: usize, cause: &str, types: impl Fn(usize) -> Types)
where
    Types: IntoIterator<Item = TypeDef>,
{
    build(types(limit)).unwrap();
    let error = build(types(limit + 1)).map(drop).unwrap_err();
    assert!(error.cause.contains(cause), "{error}");
}

fn ids(count: usize) -> impl Iterator<Item = u16> {
    (0..count).map(|id| id as u16)
}

fn flags(count: usize) -> impl Iterator<Item = FieldDef> {
    ids(count).map(|id| FieldDef::new(id.to_string(), FieldKind::Bool))
}

fn bytes(max_len: usize) -> FieldDef {
    field_of(FieldKind::Bytes { max_len: max_len as u32 })
}

#[test]
fn counts_are_limited() {
    assert_limit(MAX_TYPES, "types", |count| ids(count).map(|id| TypeDef::new(id, "T", [])));
    assert_limit(MAX_UNITS_PER_TYPE, "units", |count| {
        [type_with(ids(count - 1).map(|id| node_with(id, []).unit(UnitDef::default())))]
    });
    assert_limit(MAX_NODES_PER_UNIT, "data nodes", |count| {
        [type_with(ids(count).map(|id| node_with(id, [])))]
    });
    assert_limit(MAX_FIELDS, "fields", |count| [type_with([node_with(1, flags(count))])]);
    assert_limit(MAX_CALLS_PER_TYPE, "calls", |count| {
        let calls = ids(count).map(|id| CallDef::new(id, "c", Caller::Owner, []));
        [calls.fold(type_with([]), TypeDef::call)]
    });
    assert_limit(MAX_VARIANTS, "variants", |count| {
        let variants = ids(count).map(|id| id.to_string()).collect();
        [type_with([node_with(1, [field_of(FieldKind::Enum(variants))])])]
    });
}

#[test]
fn depth_names_and_levels_are_limited() {
    assert_limit(MAX_TREE_DEPTH, "levels of parents", |count| {
        let nest = |child, id| NodeDef::parent(id, "p", [child]);
        [type_with([ids(count).fold(node_with(99, []), nest)])]
    });
    assert_limit(MAX_NAME_BYTES, "a name has", |count| [TypeDef::new(1, "x".repeat(count), [])]);
    assert_limit(MAX_UPDATE_LEVEL.into(), "slowest", |level| {
        [type_with([]).unit(UnitDef::default().level(level as u8))]
    });
}

#[test]
fn the_bytes_of_units_and_calls_are_limited() {
    assert_limit(MAX_LARGE_UNIT_BYTES - 4, "bytes in a unit", |count| {
        [type_with([node_with(1, [bytes(count), int("g", 1)])])]
    });
    // An element of one word takes 12 bytes with its key and tick.
    assert_limit(MAX_LARGE_UNIT_BYTES / 12, "bytes in a unit", |count| {
        let content = Content::Map { max_len: count as u32, element: vec![int("f", 1)] };
        [type_with([NodeDef::new(1, "m", content)])]
    });
    assert_limit(MAX_SMALL_UNIT_BYTES / 4, "client-writable", |count| {
        [type_with([node_with(1, flags(count))]).unit(UnitDef::default().client_writable())]
    });
    assert_limit(MAX_UNRELIABLE_BYTES, "bytes of arguments", |count| {
        [type_with([]).call(CallDef::new(1, "c", Caller::Server, [bytes(count)]))]
    });
}

#[test]
fn a_node_has_one_long_field_at_most_and_an_element_none() {
    let text = |max_len| FieldDef::new("g", FieldKind::Text { max_len: max_len as u32 });
    assert_limit(MAX_SHORT_BYTES as usize, "only one field", |count: usize| {
        [type_with([node_with(1, [bytes(count), text(count)])])]
    });
    assert_limit(MAX_SHORT_BYTES as usize, "an element's text", |count| {
        [type_with([NodeDef::new(
            1,
            "l",
            Content::List { max_len: 1, element: vec![text(count)] },
        )])]
    });
}

#[test]
fn nodes_elements_and_arguments_all_count_as_state() {
    let homes: [fn(Vec<FieldDef>) -> TypeDef; 3] = [
        |fields| type_with([node_with(1, fields)]),
        |element| type_with([NodeDef::new(1, "l", Content::List { max_len: 1, element })]),
        |args| type_with([]).call(CallDef::new(1, "c", Caller::Server, args)),
    ];
    // With their lengths, the two fields take 512 bytes.
    let fields = vec![bytes(252), FieldDef::new("g", FieldKind::Text { max_len: 252 })];
    for home in homes {
        assert_limit(MAX_SCHEMA_STATE_BYTES / 512, "bytes of state", |count| {
            let home = home(fields.clone());
            ids(count).map(move |id| {
                let mut def = home.clone();
                def.id = ObjectType(id);
                def
            })
        });
    }
}

#[test]
fn the_parts_of_all_types_together_are_limited() {
    assert_limit(MAX_SCHEMA_PARTS, "nodes, fields and calls", |count| {
        let full = ids(count / 256).map(|id| TypeDef::new(id, "T", [node_with(1, flags(255))]));
        let rest = ids(count % 256).map(|id| CallDef::new(id, "c", Caller::Server, []));
        full.chain([rest.fold(TypeDef::new(999, "U", []), TypeDef::call)])
    });
}

#[test]
fn the_description_is_limited() {
    let variants: Vec<_> = (0..4096).map(|index| format!("{index:0>120}")).collect();
    assert_limit(MAX_SCHEMA_BYTES / (4096 * 120), "bytes to describe", |count| {
        let node = |id| node_with(id, [field_of(FieldKind::Enum(variants.clone()))]);
        [type_with(ids(count).map(node))]
    });
}
