//! The derives describe the same types as the builder, and move values in and out of them.

// Users who deny warnings must get none from generated code.
#![deny(warnings)]

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use syncgrove::__private::NodeSink;
use syncgrove::*;

use crate::{enum_of, int};

const HALF_WORLD: f32 = 4096.0;
const SEATS: usize = 4;
const SPEEDS: RangeInclusive<f64> = -64.0..=64.0;

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Motion {
    #[sync(position, range = [-HALF_WORLD..=HALF_WORLD, 0..=256, -1.0..=1.0], step = 1.0 / 128.0)]
    position: [f32; 3],
    #[sync(rotation, bits = 12, default = [0, 1, 0, 0])]
    rotation: [f32; 4],
    #[sync(velocity, range = SPEEDS, step = 0.25)]
    velocity: [f32; 3],
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
enum Gear {
    Neutral = 5,
    #[sync(name = "Forward")]
    Drive,
    Reverse = 1,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Percent(#[sync(range = 0..=100)] u8);

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Wrapper<T> {
    value: T,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Dashboard {
    #[sync(default = Gear::Drive)]
    gear: Gear,
    #[sync(default = 50)]
    charge: Percent,
    lights: Wrapper<bool>,
    #[sync(name = "odometer", range = 0..=1 << 40, default = Some(5_000_000_000))]
    metres: Option<u64>,
    #[sync(range = 0..=SEATS - 1)]
    r#type: u8,
}

#[derive(SyncTree, Debug, PartialEq)]
#[sync(level = 1, call(id = 9, name = REPAIR, from = any_player))]
struct Body {
    #[sync(id = 20, critical, no_checksum, every_write)]
    health: Percent,
}

#[derive(SyncTree, Debug, PartialEq)]
#[sync(importance = high, resources = degrade, call(id = 1, name = EXPLODE, args = Wrapper<u8>))]
#[sync(call(id = 2, name = HONK, from = owner, unreliable))]
pub struct Car {
    #[sync(id = 1, init_only)]
    model: u16,
    #[sync(id = 2, smooth, client_writable)]
    motion: Motion,
    #[sync(id = 3, owner_only, range = 0..=100)]
    fuel: u8,
    #[sync(id = 4, except_owner, unit)]
    dashboard: Dashboard,
    #[sync(id = 5, parent, group_only)]
    body: Body,
    #[sync(id = 6, list, max_len = SEATS, element_max_len = 16)]
    riders: Vec<String>,
    #[sync(id = 7, map, max_len = 8, range = 0..=9, level = 3)]
    cargo: BTreeMap<u64, u8>,
    #[sync(id = 8, migrate_only, client_writable)]
    seed: bool,
}

const MOTION: Motion =
    Motion { position: [1.5, 2.0, 0.0], rotation: [0.0, 0.0, 0.0, 1.0], velocity: [0.25; 3] };
const DASHBOARD: Dashboard = Dashboard {
    gear: Gear::Reverse,
    charge: Percent(7),
    lights: Wrapper { value: true },
    metres: Some(1 << 39),
    r#type: 3,
};

pub fn car_schema() -> Schema {
    Schema::builder().register::<Car>(1).build().unwrap()
}

fn vector(name: &str, ranges: [(f64, f64); 3], step: f64) -> FieldDef {
    let axes = ranges.map(|(min, max)| Real::Quantized { min, max, step });
    FieldDef::new(name, FieldKind::Vector(axes.into()))
}

fn built_car() -> TypeDef {
    let motion = [
        vector("position", [(-4096.0, 4096.0), (0.0, 256.0), (-1.0, 1.0)], 1.0 / 128.0)
            .role(Role::Position),
        FieldDef::new("rotation", FieldKind::Rotation { bits: 12 })
            .default_value([0.0, 1.0, 0.0, 0.0]),
        vector("velocity", [(-64.0, 64.0); 3], 0.25).role(Role::Velocity),
    ];
    let gears = enum_of(&["Neutral", "Forward", "Reverse"]);
    let dashboard = [
        FieldDef::new("gear", gears).default_value(1),
        int("charge", 100).default_value(50),
        FieldDef::new("lights.value", FieldKind::Bool),
        int("odometer", 1 << 40).optional().default_value(5_000_000_000u64),
        int("type", 3),
    ];
    let health = NodeDef::data(20, "health", [int("value", 100)])
        .modes(Modes::CREATE | Modes::UPDATE | Modes::CRITICAL)
        .every_write();
    let rider = FieldDef::new("value", FieldKind::Text { max_len: 16 });
    let unit = UnitDef::default();
    let nodes = [
        NodeDef::data(1, "model", [int("value", 65535)]).modes(Modes::INIT_ONLY),
        NodeDef::data(2, "motion", motion).smooth().unit(unit.client_writable()),
        NodeDef::data(3, "fuel", [int("value", 100)]).audience(Audience::Owner),
        NodeDef::data(4, "dashboard", dashboard).audience(Audience::Others).unit(unit),
        NodeDef::parent(5, "body", [health.declared_by::<Body>()])
            .audience(Audience::Group)
            .unit(unit.level(1)),
        NodeDef::new(6, "riders", Content::List { max_len: 4, element: vec![rider] }),
        NodeDef::new(7, "cargo", Content::Map { max_len: 8, element: vec![int("value", 9)] })
            .unit(unit.level(3)),
        NodeDef::data(8, "seed", [FieldDef::new("value", FieldKind::Bool)])
            .modes(Modes::MIGRATE)
            .unit(unit.client_writable()),
    ];
    TypeDef::new(1, "Car", nodes.map(NodeDef::declared_by::<Car>))
        .importance(Importance::High)
        .resources(ResourcePolicy::Degrade)
        .call(CallDef::new(1, "explode", Caller::Server, [int("value", 255)]).declared_by::<Car>())
        .call(CallDef::new(2, "honk", Caller::Owner, []).unreliable().declared_by::<Car>())
        .call(CallDef::new(9, "repair", Caller::AnyPlayer, []).declared_by::<Body>())
}

#[test]
fn every_attribute_reaches_the_definition() {
    assert_eq!(car_schema().types(), [built_car()]);
    assert_eq!((Car::FUEL.id(), Car::CARGO.id(), Car::HONK.id()), (NodeId(3), NodeId(7), 2));
}

#[test]
fn derived_values_are_written_and_read_in_order() {
    let (schema, car) = (car_schema(), ObjectType(1));
    assert_eq!(schema.quantize(car, Car::MOTION, &MOTION), Ok(MOTION));
    for gear in [Gear::Neutral, Gear::Drive, Gear::Reverse] {
        let dashboard = Dashboard { gear, ..DASHBOARD };
        assert_eq!(schema.quantize(car, Car::DASHBOARD, &dashboard), Ok(dashboard));
    }
}

#[test]
fn a_constant_works_through_a_parent_but_not_on_another_type() {
    #[derive(SyncTree)]
    struct Crate {
        #[sync(id = 3)]
        weight: u8,
    }
    let (schema, car) = (car_schema(), ObjectType(1));
    assert_eq!(schema.quantize(car, Body::HEALTH, &Percent(200)), Ok(Percent(100)));
    assert_eq!(schema.quantize(car, Crate::WEIGHT, &1), Err(Error::NoSuchNode(NodeId(3))));
}

#[test]
fn an_unknown_variant_reads_as_the_first() {
    /// Writes an index as a newer server would, and reads it as the older enum.
    struct Newer(Result<Gear, u8>);

    impl SyncData for Newer {
        fn fields(hints: __private::Hints) -> Result<Vec<FieldDef>, String> {
            u8::fields(hints)
        }
        fn write(&self, out: &mut __private::FieldWriter) {
            self.0.unwrap_err().write(out);
        }
        fn read(input: &mut __private::FieldReader) -> Option<Self> {
            Gear::read(input).map(|gear| Self(Ok(gear)))
        }
    }
    let schema = car_schema();
    let read = |index| schema.quantize(ObjectType(1), Node::new(1), &Newer(Err(index))).unwrap().0;
    assert_eq!([2, 3, 255].map(read), [Gear::Reverse, Gear::Neutral, Gear::Neutral].map(Ok));
}

#[test]
fn a_hint_that_only_the_builder_can_judge_names_its_place() {
    #[derive(SyncData)]
    struct Lamp {
        #[sync(range = 0..=300)]
        level: u8,
    }
    #[derive(SyncTree)]
    struct Roof {
        #[sync(id = 2)]
        lamp: Lamp,
    }
    #[derive(SyncTree)]
    struct House<T> {
        #[sync(id = 1, parent)]
        top: T,
    }
    let error = Schema::builder().register::<House<Roof>>(1).build().unwrap_err();
    assert_eq!(
        error.to_string(),
        "House.top.lamp: in `level`: the range must be one pair of integers from 0 to 255"
    );
}

/// Notes the id of each node that it is given, and the key of each element.
#[derive(Default)]
struct Recorder(Vec<(u16, Option<u64>)>);

impl NodeSink for Recorder {
    fn node<T: SyncData>(&mut self, node: Node<T>, _: &T) -> Result<(), Error> {
        self.0.push((node.id().0, None));
        Ok(())
    }

    fn element<T: SyncData>(&mut self, of: Collection<T>, key: u64, _: &T) -> Result<(), Error> {
        self.0.push((of.id().0, Some(key)));
        Ok(())
    }
}

#[test]
fn a_tree_writes_every_node_and_element() {
    let car = Car {
        model: 1,
        motion: MOTION,
        fuel: 2,
        dashboard: DASHBOARD,
        body: Body { health: Percent(3) },
        riders: vec!["Ann".into(), "Bo".into()],
        cargo: [(40, 1)].into(),
        seed: true,
    };
    let mut recorder = Recorder::default();
    car.write_nodes(&mut recorder).unwrap();
    let nodes = [1, 2, 3, 4, 20].map(|id| (id, None));
    let rest = [(6, Some(0)), (6, Some(1)), (7, Some(40)), (8, None)];
    assert_eq!(recorder.0, [&nodes[..], &rest].concat());
}
