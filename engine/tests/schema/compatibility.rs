//! Which changes to a schema keep older and newer peers working together.

use super::*;

/// The refusal of `server` to `client`. The reverse pairing must be judged alike.
#[track_caller]
fn refusal(server: TypeDef, client: TypeDef) -> Option<String> {
    let (server, client) = (build([server]).unwrap(), build([client]).unwrap());
    assert_eq!(server.can_serve(&client).is_ok(), client.can_serve(&server).is_ok());
    server.can_serve(&client).err().map(|error| error.to_string())
}

fn holding(field: FieldDef) -> TypeDef {
    type_with([node_with(1, [field])])
}

fn calling(caller: Caller, field: FieldDef) -> TypeDef {
    type_with([]).call(CallDef::new(1, "c", caller, [field]))
}

#[test]
fn parts_may_be_added_removed_renamed_and_moved() {
    let old = type_with([node_with(1, [int("a", 9), int("b", 9)]), node_with(2, [int("a", 9)])])
        .call(CallDef::new(1, "gone", Caller::Server, []));
    let moved = NodeDef::data(1, "renamed", [int("c", 9), int("a", 9)]).audience(Audience::Owner);
    let parent = NodeDef::parent(4, "p", [moved]).unit(UnitDef::default().level(2));
    let new = TypeDef::new(1, "Renamed", [node_with(3, [field_of(FieldKind::Bool)]), parent])
        .call(CallDef::new(2, "new", Caller::Owner, []));
    assert_eq!(refusal(old.clone(), new), None);
    assert_eq!(refusal(old, TypeDef::new(2, "Other", [])), None);
}

#[test]
fn bounds_and_precision_may_change() {
    let steps = Real::Quantized { min: 0.0, max: 1.0, step: 0.1 };
    for (old, new) in [
        (FieldKind::Int { min: 0, max: 9 }, FieldKind::Int { min: -5, max: 1 << 40 }),
        (FieldKind::Float(Real::F64), FieldKind::Float(steps)),
        (FieldKind::Vector(vec![Real::F32; 3]), FieldKind::Vector(vec![steps; 3])),
        (FieldKind::Rotation { bits: 8 }, FieldKind::Rotation { bits: 16 }),
        (FieldKind::Text { max_len: 8 }, FieldKind::Text { max_len: 8000 }),
        (enum_of(&["a", "b"]), enum_of(&["a", "b", "c"])),
    ] {
        assert_eq!(refusal(holding(field_of(old)), holding(field_of(new))), None);
    }
    let call = |caller| calling(caller, int("f", 1));
    assert_eq!(refusal(call(Caller::Owner), call(Caller::AnyPlayer)), None);
}

#[test]
fn a_changed_kind_is_refused_by_name() {
    let vector = |count| field_of(FieldKind::Vector(vec![Real::F32; count]));
    let (text, bytes) = (FieldKind::Text { max_len: 4 }, FieldKind::Bytes { max_len: 4 });
    for (server, client, expected) in [
        (int("f", 1), field_of(FieldKind::Bool), "an integer on the server and a bool on"),
        (int("f", 1).optional(), int("f", 1), "an integer or nothing on the server"),
        (vector(2), vector(3), "a vector of 2 on the server and a vector of 3"),
        (field_of(text), field_of(bytes), "text on the server and bytes"),
        (field_of(enum_of(&["a", "b"])), field_of(enum_of(&["b"])), "add variants at the end"),
    ] {
        let in_node = refusal(holding(server.clone()), holding(client.clone())).unwrap();
        assert!(in_node.starts_with("T.n1.f: ") && in_node.contains(expected), "{in_node}");
        let in_call = refusal(calling(Caller::Owner, server), calling(Caller::Owner, client));
        assert_eq!(in_call, Some(in_node.replace("n1", "c")));
    }
}

#[test]
fn a_node_stays_removable_and_a_client_can_hold_every_key() {
    let node = || node_with(1, [int("f", 1)]);
    assert!(
        refusal(type_with([node()]), type_with([node().removable()]))
            .unwrap()
            .contains("removable")
    );
    let plain = || NodeDef::new(1, "n1", Content::Map { max_len: 1, element: Vec::new() });
    let keyed = |key| type_with([plain().key(key)]);
    let text = |max_len| keyed(FieldKind::Text { max_len });
    assert_eq!(refusal(text(4), text(40)), None);
    assert_eq!(refusal(type_with([plain()]), type_with([plain().same_unit()])), None);
    assert!(refusal(text(4), keyed(FieldKind::Reference)).unwrap().contains("a key is text"));
    let narrow = build([keyed(FieldKind::Int { min: 0, max: 255 })]).unwrap();
    let wide = build([type_with([plain()])]).unwrap();
    assert_eq!(narrow.can_serve(&wide), Ok(()));
    assert!(wide.can_serve(&narrow).unwrap_err().cause.contains("only from 0 to 255"));
}

#[test]
fn a_node_keeps_its_shape_and_a_call_its_direction() {
    let shaped = |content| type_with([NodeDef::new(1, "n1", content)]);
    let list = |max_len| shaped(Content::List { max_len, element: Vec::new() });
    assert_eq!(refusal(list(1), list(9)), None);
    for other in [Content::Data(Vec::new()), Content::Map { max_len: 1, element: Vec::new() }] {
        assert!(refusal(list(1), shaped(other)).unwrap().contains("data, list and map"));
    }
    let call = |caller| calling(caller, int("f", 1));
    assert!(refusal(call(Caller::Server), call(Caller::Owner)).unwrap().contains("opposite"));
}
