//! A seed's schema.

use syncgrove::{
    Audience, CallDef, Caller, Content, FieldDef, FieldKind, Importance, Modes, NodeDef, Real,
    ResourcePolicy, Role, Schema, TypeDef, UnitDef, When,
};

use crate::dice::Dice;
use crate::prediction::Prediction;
use crate::traffic::{CHEST, Chest, DART, Dart};
use crate::wagon::{WAGON, Wagon};

pub const IMPORTANCES: [Importance; 5] = {
    use Importance::*;
    [Lowest, Low, Normal, High, Highest]
};

fn real(dice: &mut Dice) -> Real {
    let step = dice.of(&[1.0, 0.01, 1.0 / 128.0, 1e-8]);
    let quantized = Real::Quantized { min: -200.0, max: 200.0, step };
    dice.of(&[quantized, quantized, quantized, Real::F32, Real::F64])
}

fn field(dice: &mut Dice, index: usize) -> FieldDef {
    let kind = match dice.below(13) {
        0 => FieldKind::Bool,
        1 => FieldKind::Enum(["a", "b", "c"].map(String::from).into()),
        2 => FieldKind::Float(real(dice)),
        3 => FieldKind::Vector(vec![real(dice); 2 + dice.below(3)]),
        4 => FieldKind::Rotation { bits: dice.of(&[4, 10, 22]) },
        5 => FieldKind::Text { max_len: dice.of(&[1, 6, 40]) },
        6 => FieldKind::Bytes { max_len: dice.of(&[3, 20]) },
        7 => return FieldDef::new(format!("f{index}"), FieldKind::Reference),
        8 => FieldKind::Angle { bits: dice.of(&[2, 10, 22]) },
        9 => FieldKind::Direction { bits: dice.of(&[4, 10, 20]) },
        _ => {
            let (min, max) = dice.of(&[
                (7, 7),
                (0, 3),
                (-100, 1000),
                (0, u32::MAX.into()),
                (i64::MIN.into(), i64::MAX.into()),
            ]);
            FieldKind::Int { min, max }
        }
    };
    let mut field = FieldDef::new(format!("f{index}"), kind);
    field.default = dice.one_in(6).then(|| dice.value(&field.kind, &[]));
    field.optional = dice.one_in(6);
    field
}

pub fn fields(dice: &mut Dice) -> Vec<FieldDef> {
    let mut fields: Vec<_> = (0..1 + dice.below(3)).map(|index| field(dice, index)).collect();
    if dice.one_in(4) {
        add_selected(dice, &mut fields, None);
    }
    fields
}

/// Adds a selector, and fields that come and go with it. Some are selectors in turn.
fn add_selected(dice: &mut Dice, fields: &mut Vec<FieldDef>, when: Option<When>) {
    let (name, sort) = (format!("f{}", fields.len()), dice.below(3));
    let kind = match sort {
        0 => FieldKind::Enum(["a", "b"].map(String::from).into()),
        1 => FieldKind::Bool,
        _ => FieldKind::Int { min: 0, max: 2 },
    };
    let mut selector = FieldDef::new(&name, kind);
    selector.default = dice.one_in(3).then(|| dice.value(&selector.kind, &[]));
    (selector.when, selector.optional) = (when, sort == 0 && dice.one_in(3));
    fields.push(selector);
    for (count, variant) in [(0, "a"), (1, "b")] {
        let when = match sort {
            0 => When::Variant { field: name.clone(), variant: variant.into() },
            1 => When::True { field: name.clone() },
            _ => When::Above { field: name.clone(), count },
        };
        if fields.len() < 8 && dice.one_in(3) {
            add_selected(dice, fields, Some(when));
        } else {
            fields.push(field(dice, fields.len()).when(when));
        }
    }
}

fn key(dice: &mut Dice) -> Option<FieldKind> {
    dice.of(&[
        None,
        Some(FieldKind::Int { min: -3, max: 100 }),
        Some(FieldKind::Int { min: i64::MIN.into(), max: i64::MAX.into() }),
        Some(FieldKind::Text { max_len: 9 }),
        Some(FieldKind::Reference),
    ])
}

fn unit(dice: &mut Dice, may_be_writable: bool) -> UnitDef {
    let unit = UnitDef::default().level(dice.of(&[0, 0, 0, 0, 1, 3]));
    if may_be_writable && !dice.one_in(3) { unit.client_writable() } else { unit }
}

fn motion(dice: &mut Dice, id: u16) -> NodeDef {
    let axes = vec![real(dice); 2 + dice.below(2)];
    let vector = |name, role| FieldDef::new(name, FieldKind::Vector(axes.clone())).role(role);
    let mut fields = vec![vector("position", Role::Position)];
    fields.extend((!dice.one_in(3)).then(|| vector("velocity", Role::Velocity)));
    fields.extend(dice.one_in(3).then(|| FieldDef::new("turn", FieldKind::Rotation { bits: 9 })));
    let mut node = NodeDef::data(id, "motion", fields);
    node.smooth = dice.one_in(3);
    node.unit = dice.one_in(4).then(|| unit(dice, true));
    node
}

/// `above` is the unit that the node is in unless it has its own.
fn node(dice: &mut Dice, ids: &mut u16, above: UnitDef, depth: usize) -> NodeDef {
    *ids += 1;
    let (id, sort) = (*ids, dice.below(12));
    let (is_large, same_unit) = (sort < 3, sort < 2 && !above.client_writable && dice.one_in(2));
    let has_own = !same_unit && (is_large && above.client_writable || dice.one_in(4));
    let own = has_own.then(|| unit(dice, !is_large));
    let max_len = if same_unit { dice.of(&[2, 3, 5, 40]) } else { dice.of(&[3, 40]) };
    let here = own.unwrap_or(above);
    let content = match sort {
        0 => Content::List { max_len, element: fields(dice) },
        1 if dice.one_in(4) => Content::Map { max_len, element: Vec::new() },
        1 => Content::Map { max_len, element: fields(dice) },
        2 => {
            let long = FieldKind::Bytes { max_len: dice.of(&[300, 1500, 6000]) };
            Content::Data(vec![field(dice, 0), FieldDef::new("long", long)])
        }
        3 | 4 if depth < 2 => Content::Parent(
            (0..1 + dice.below(3)).map(|_| node(dice, ids, here, depth + 1)).collect(),
        ),
        _ => Content::Data(fields(dice)),
    };
    let mut node = NodeDef::new(id, format!("n{id}"), content);
    (node.unit, node.same_unit, node.key) =
        (own, same_unit, (sort == 1).then(|| key(dice)).flatten());
    node.removable = matches!(node.content, Content::Data(_)) && dice.one_in(4);
    if matches!(node.content, Content::Parent(_)) {
        return node;
    }
    node.every_write = matches!(node.content, Content::Data(_)) && dice.one_in(10);
    match dice.below(10) {
        0 => node.modes = Modes::INIT_ONLY,
        1 => node.modes = Modes::DEFAULT | Modes::CRITICAL,
        2 | 3 if here.client_writable => return node.modes(Modes::MIGRATE),
        _ => {}
    }
    if dice.one_in(3) {
        node.audience = dice.of(&[Audience::Owner, Audience::Others, Audience::Group]);
    }
    node
}

fn object_type(dice: &mut Dice, id: u16) -> TypeDef {
    let (root, mut ids) = (unit(dice, true), 1);
    let mut nodes: Vec<_> = (!dice.one_in(4)).then(|| motion(dice, 1)).into_iter().collect();
    nodes.extend((0..dice.below(5)).map(|_| node(dice, &mut ids, root, 0)));
    let mut def = TypeDef::new(id, format!("T{id}"), nodes).unit(root);
    def.importance = dice.of(&IMPORTANCES);
    def.resources = {
        use ResourcePolicy::*;
        dice.of(&[Wait, Wait, Degrade, Cancel])
    };
    for (id, caller) in (0..).zip([Caller::Server, Caller::Owner, Caller::AnyPlayer].repeat(2)) {
        // The serial tells equal calls apart.
        let serial = FieldDef::new("serial", FieldKind::Int { min: 0, max: u32::MAX.into() });
        let mut args = vec![serial];
        match dice.below(8) {
            0 => args.push(FieldDef::new("long", FieldKind::Bytes { max_len: 2500 })),
            1 => add_selected(dice, &mut args, None),
            _ => args.push(field(dice, 0)),
        }
        let mut call = CallDef::new(id, format!("c{id}"), caller, args);
        call.reliable = id < 3;
        def.calls.push(call);
    }
    def
}

pub fn build(types: impl IntoIterator<Item = TypeDef>) -> Option<Schema> {
    types.into_iter().fold(Schema::builder(), |builder, def| builder.define(def)).build().ok()
}

pub fn random(
    dice: &mut Dice,
    has_traffic: bool,
    mut prediction: Option<&mut Prediction>,
) -> Schema {
    let types = (1..=1 + dice.below(3) as u16).map(|id| {
        loop {
            // Some draws do not go together, such as a smooth node in a large unit.
            let mut def = object_type(dice, id);
            if build([def.clone()]).is_some() {
                prediction.iter_mut().for_each(|own| own.equip(&mut def));
                break def;
            }
        }
    });
    let builder = types.fold(Schema::builder(), |builder, def| builder.define(def));
    let mut builder = if dice.one_in(4) { builder.register::<Wagon>(WAGON.0) } else { builder };
    if has_traffic {
        builder = builder.register::<Dart>(DART.0).register::<Chest>(CHEST.0);
    }
    builder.build().expect("each type builds")
}

/// Another version of the schema, which lacks some types and nodes and has them in another order.
pub fn older(dice: &mut Dice, schema: &Schema) -> Schema {
    let mut types = schema.types().to_vec();
    types.retain(|_| !dice.one_in(4));
    types.reverse();
    for def in &mut types {
        def.nodes.retain(|_| !dice.one_in(4));
        def.nodes.reverse();
    }
    build(types).unwrap_or_else(|| schema.clone())
}

/// The nodes that are no parents.
pub fn leaves(nodes: &[NodeDef]) -> Vec<&NodeDef> {
    let below = |node| match &<&NodeDef>::clone(&node).content {
        Content::Parent(children) => leaves(children),
        _ => vec![node],
    };
    nodes.iter().flat_map(below).collect()
}

pub fn fields_of(node: &NodeDef) -> &[FieldDef] {
    match &node.content {
        Content::Data(fields)
        | Content::List { element: fields, .. }
        | Content::Map { element: fields, .. } => fields,
        _ => &[],
    }
}
