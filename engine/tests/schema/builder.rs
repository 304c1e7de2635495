//! The builder refuses what cannot work, and names the place.

use super::*;

#[track_caller]
fn assert_refused(def: TypeDef, path: &str, cause: &str) {
    let error = build([def]).expect_err(cause);
    assert!(error.path.join(".") == path && error.cause.contains(cause), "{error}");
}

#[test]
fn a_wrong_field_is_refused() {
    let float = |min, max, step| field_of(FieldKind::Float(Real::Quantized { min, max, step }));
    let text = |max_len| field_of(FieldKind::Text { max_len });
    let vector = |count| field_of(FieldKind::Vector(vec![Real::F32; count]));
    for (field, cause) in [
        (int("f", -1), "must not fall"),
        (field_of(FieldKind::Int { min: -1, max: u64::MAX.into() }), "fit 64 bits"),
        (field_of(FieldKind::Int { min: i128::MIN, max: i128::MAX }), "fit 64 bits"),
        (field_of(enum_of(&[])), "variants, not 0"),
        (field_of(enum_of(&["a", "a"])), "two variants are named `a`"),
        (float(0.0, 1.0, 0.0), "above zero"),
        (float(0.0, 1.0, f64::NAN), "above zero"),
        (float(1.0, 1.0, 0.5), "finite and rise"),
        (float(0.0, f64::INFINITY, 0.5), "finite and rise"),
        (float(0.0, 1e18, 1.0), "coarser step"),
        (vector(1), "2 to 4 components"),
        (vector(5), "2 to 4 components"),
        (field_of(FieldKind::Rotation { bits: 3 }), "4 to 22 bits"),
        (field_of(FieldKind::Rotation { bits: 23 }), "4 to 22 bits"),
        (text(0), "max_len is 0"),
        (text(2).default_value("abc"), "the default is wrong"),
        (text(256).default_value("a"), "cannot have a default"),
        (int("f", 1).default_value(true), "the default is wrong"),
        (int("f", 1).role(Role::Position), "only a vector"),
        (vector(3).optional().role(Role::Velocity), "not optional"),
        (field_of(FieldKind::Reference).optional(), "can always be none"),
    ] {
        assert_refused(type_with([node_with(1, [field])]), "T.n1.f", cause);
    }
    assert_refused(type_with([node_with(1, [text(1), text(1)])]), "T.n1.f", "two fields");
    let second = FieldDef::new("g", FieldKind::Bytes { max_len: 256 });
    assert_refused(type_with([node_with(1, [text(256), second])]), "T.n1.g", "only one field");
}

#[test]
fn a_wrong_node_is_refused() {
    let plain = || node_with(1, [int("f", 1)]);
    let list =
        |max_len, field| NodeDef::new(1, "n1", Content::List { max_len, element: vec![field] });
    let set = |key| NodeDef::new(1, "n1", Content::Map { max_len: 1, element: vec![] }).key(key);
    let position = field_of(FieldKind::Vector(vec![Real::F32; 2])).role(Role::Position);
    for (node, cause) in [
        (plain().modes(Modes::UPDATE), "needs the create mode"),
        (plain().modes(Modes::INIT_ONLY | Modes::CRITICAL), "cannot be critical"),
        (plain().modes(Modes::MIGRATE), "client-writable unit"),
        (plain().modes(Modes::MIGRATE | Modes::CREATE), "no other mode"),
        (plain().smooth(), "has a position"),
        (NodeDef::parent(1, "n1", []).every_write(), "only a data node"),
        (list(0, int("f", 1)), "above zero"),
        (list(1, int("f", 1)).removable(), "only a data node"),
        (node_with(1, [position]).removable(), "must always be present"),
        (plain().same_unit(), "is for a collection"),
        (list(1, int("f", 1)).same_unit().unit(UnitDef::default()), "is for a collection"),
        (list(1, int("f", 1)).key(FieldKind::Reference), "only a map or a set"),
        (set(FieldKind::Bool), "an integer, text or an id"),
        (set(FieldKind::Text { max_len: 256 }), "a key is at most 255"),
        (list(1, field_of(FieldKind::Text { max_len: 256 })), "at most 255"),
    ] {
        assert_refused(type_with([node]), "T.n1", cause);
    }
}

#[test]
fn nodes_that_do_not_go_together_are_refused() {
    let long = || node_with(1, [field_of(FieldKind::Text { max_len: 256 })]);
    let child = node_with(1, []).audience(Audience::Others);
    let parent = NodeDef::parent(2, "p", [child]).audience(Audience::Owner);
    assert_refused(type_with([parent]), "T.p.n1", "audience differs");
    let writable = UnitDef::default().client_writable();
    assert_refused(type_with([long()]).unit(writable), "T", "split the rest off");
    let smooth = node_with(2, [field_of(FieldKind::Rotation { bits: 9 })]).smooth();
    assert_refused(type_with([long(), smooth]), "T", "a unit of its own");
}

#[test]
fn an_id_or_a_rust_type_is_used_once() {
    #[derive(SyncTree)]
    struct Marker;

    let twin = NodeDef::parent(2, "p", [node_with(1, [])]);
    assert_refused(type_with([node_with(1, []), twin]), "T.p.n1", "has id 1");
    let call = |name| CallDef::new(4, name, Caller::Server, []);
    assert_refused(type_with([]).call(call("a")).call(call("b")), "T.b", "has id 4");
    let twice = build([type_with([]), TypeDef::new(1, "U", [])]);
    assert_eq!(twice.unwrap_err().to_string(), "U: another type has id 1");
    let twice = Schema::builder().register::<Marker>(1).register::<Marker>(2).build();
    assert_eq!(twice.unwrap_err().to_string(), "Marker: the Rust type is registered twice");
    let once = Schema::builder().register::<Marker>(7).build().unwrap();
    assert_eq!(once.type_of::<Marker>(), Some(ObjectType(7)));
}
