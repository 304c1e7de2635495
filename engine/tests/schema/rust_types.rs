//! Arrays, tuples, ids, times, and members that are skipped or sent as another type.

// Users who deny warnings must get none from generated code.
#![deny(warnings)]

use std::fmt::Debug;
use std::marker::PhantomData;
use std::net::Ipv4Addr;
use std::num::NonZeroU64;
use std::time::Duration;

use proptest::prelude::*;
use syncgrove::*;

use crate::{int, seeded_cases};

#[derive(SyncTree)]
pub struct Holder<T> {
    #[sync(id = 1)]
    held: T,
}

pub fn schema_of<T: SyncData + 'static>() -> Result<Schema, SchemaError> {
    Schema::builder().register::<Holder<T>>(1).build()
}

fn fields_of<T: SyncData + 'static>() -> Vec<FieldDef> {
    let Content::Data(fields) = schema_of::<T>().unwrap().types()[0].nodes[0].content.clone()
    else {
        panic!("the node holds data")
    };
    fields
}

pub fn names_of<T: SyncData + 'static>() -> Vec<String> {
    fields_of::<T>().into_iter().map(|field| field.name).collect()
}

pub fn refusal_of<T: SyncData + 'static>() -> String {
    schema_of::<T>().unwrap_err().to_string()
}

pub fn passed<T: SyncData + 'static>(value: &T) -> T {
    schema_of::<T>().unwrap().quantize(ObjectType(1), Holder::HELD, value).unwrap()
}

#[track_caller]
pub fn assert_exact<T: SyncData + Debug + PartialEq + 'static>(value: T) {
    assert_eq!(passed(&value), value);
}

/// A server whose only object holds what was written as values.
pub fn server_with<T: SyncData + 'static>(values: Option<Vec<Value>>) -> (Server, ObjectId) {
    let mut server = Server::new(schema_of::<T>().unwrap(), Config::default()).unwrap();
    let object = server.begin_spawn(ObjectType(1), SpawnOptions::default()).unwrap();
    if let Some(values) = values {
        server.set(object, Node::new(1), values).unwrap();
    }
    server.finish_spawn(object).unwrap();
    (server, object)
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Wheel {
    #[sync(range = 0..=100)]
    grip: u8,
    is_flat: bool,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Target(ObjectId);

#[test]
fn arrays_and_tuples_name_their_fields_by_place() {
    #[derive(SyncData)]
    struct Car {
        wheels: [Wheel; 2],
        corners: [[f32; 2]; 2],
        weights: [f32; 5],
        spot: [f32; 3],
        pair: (bool, (u8,)),
    }
    let names = "wheels.0.grip wheels.0.is_flat wheels.1.grip wheels.1.is_flat corners.0 corners.1 \
        weights.0 weights.1 weights.2 weights.3 weights.4 spot pair.0 pair.1.0";
    assert_eq!(names_of::<Car>().join(" "), names);
    assert_eq!(names_of::<[f64; 1]>(), ["0"]);
    assert_eq!(names_of::<[f64; 4]>(), ["value"]);
}

#[test]
fn the_attributes_of_an_array_or_a_tuple_go_to_each_member() {
    #[derive(SyncData)]
    struct Ammo {
        #[sync(range = 0..=9, default = 3)]
        clips: [Option<u8>; 2],
        #[sync(range = 0..=5)]
        pair: (u8, i64),
    }
    let clip = |name| int(name, 9).optional().default_value(3);
    let expected = [clip("clips.0"), clip("clips.1"), int("pair.0", 5), int("pair.1", 5)];
    assert_eq!(fields_of::<Ammo>(), expected);
}

#[test]
fn a_type_that_cannot_be_built_says_what_to_use() {
    #[derive(SyncData)]
    struct Mixed(#[sync(max_len = 8)] (String, u8));
    #[derive(SyncData)]
    struct Few(#[sync(range = 0..=9)] PlayerId);
    #[derive(SyncData)]
    struct Listed(#[sync(default = [1, 2])] [u8; 2]);

    assert!(refusal_of::<Listed>().contains("give one value"));
    assert!(!refusal_of::<(Option<()>, u8)>().contains("attributes"));
    assert!(refusal_of::<Mixed>().contains("use a struct if they differ"));
    assert!(refusal_of::<Few>().contains("`range` does not apply"));
    assert_eq!(fields_of::<[bool; 256]>().len(), 256);
    assert!(refusal_of::<[bool; 257]>().contains("use a `list`"));
    assert!(refusal_of::<[[[bool; 256]; 256]; 256]>().contains("use a `list`"));
}

#[test]
fn ids_and_times_have_the_kinds_of_a_file() {
    let kind_of = |fields: Vec<FieldDef>| (fields[0].kind.clone(), fields[0].optional);
    for fields in [fields_of::<usize>(), fields_of::<Tick>(), fields_of::<PlayerId>()] {
        assert_eq!(kind_of(fields), (FieldKind::Int { min: 0, max: u64::MAX.into() }, false));
    }
    for fields in [fields_of::<Duration>(), fields_of::<Time>()] {
        assert_eq!(kind_of(fields), (FieldKind::Float(Real::F64), false));
    }
    for fields in
        [fields_of::<ObjectId>(), fields_of::<Option<ObjectId>>(), fields_of::<Option<Target>>()]
    {
        assert_eq!(kind_of(fields), (FieldKind::Reference, false));
    }
}

#[test]
fn an_id_that_was_never_written_is_a_placeholder_and_stays_none() {
    type Ids = (ObjectId, PlayerId);
    let (mut server, object) = server_with::<Ids>(None);
    let ids = server.get(object, Holder::<Ids>::HELD).unwrap();
    assert_eq!(ids, (ObjectId::PLACEHOLDER, PlayerId::PLACEHOLDER));
    assert!(!server.contains(ids.0));
    assert!(server.set_owner(object, Some(ids.1)).is_err());

    let none = Some(vec![Value::None, Value::Int(0)]);
    server.set(object, Holder::<Ids>::HELD, ids).unwrap();
    assert_eq!(server.get(object, Node::new(1)), none);
    server.set(object, Node::new(1), vec![Value::from(ids.0), ids.1.into()]).unwrap();
    assert_eq!(server.get(object, Node::new(1)), none);
}

#[test]
fn times_take_their_attributes_in_seconds() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Fuse {
        #[sync(range = 0..=60, step = 0.1, default = Duration::from_secs(3))]
        left: Duration,
        #[sync(range = 0..=86_400, step = 0.001)]
        lit: Time,
    }
    let fuse = |left, lit| Fuse { left: Duration::from_millis(left), lit: Time::from_micros(lit) };
    assert_eq!(passed(&fuse(349, 1_234_567)), fuse(300, 1_235_000));
    assert_eq!(passed(&fuse(61_000, u64::MAX)), fuse(60_000, 86_400_000_000));
    let (server, object) = server_with::<Fuse>(None);
    assert_eq!(server.get(object, Holder::HELD), Some(fuse(3000, 0)));
}

#[test]
fn seconds_that_are_no_time_read_as_the_nearest() {
    let (zero, most) = ((Duration::ZERO, Time::ZERO), (Duration::MAX, Time::from_micros(u64::MAX)));
    for (seconds, expected) in
        [(-1.0, zero), (f64::NAN, zero), (1e300, most), (f64::INFINITY, most)]
    {
        let (server, object) = server_with::<(Duration, Time)>(Some(vec![seconds.into(); 2]));
        assert_eq!(server.get(object, Holder::HELD), Some(expected));
    }
    assert_exact(most);
}

#[test]
fn a_skipped_member_is_not_in_the_schema_and_reads_as_its_default() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Lamp<T> {
        #[sync(skip)]
        cache: Vec<T>,
        level: u8,
    }
    #[derive(SyncData, Debug, PartialEq)]
    struct Index<T>(#[sync(skip)] PhantomData<T>, u16);

    assert_eq!(names_of::<Lamp<char>>(), ["level"]);
    assert_eq!(passed(&Lamp { cache: vec!['a'], level: 3 }), Lamp { cache: vec![], level: 3 });
    // Skipping one member does not rename another.
    assert_eq!(names_of::<Index<char>>(), ["1"]);
    assert_exact(Index::<char>(PhantomData, 7));
}

#[test]
fn a_foreign_type_has_the_fields_of_what_is_sent_for_it() {
    #[derive(SyncData, Debug, PartialEq)]
    struct Route<T> {
        #[sync(as = u32, range = 0..=200)]
        gateway: Ipv4Addr,
        #[sync(as = u32)]
        host: T,
    }
    let expected = [int("gateway", 200), int("host", u32::MAX.into())];
    assert_eq!(fields_of::<Route<Ipv4Addr>>(), expected);
    let route = |last| Route { gateway: Ipv4Addr::new(0, 0, 0, last), host: Ipv4Addr::BROADCAST };
    assert_eq!(passed(&route(255)), route(200));
}

fn object_ids() -> impl Strategy<Value = ObjectId> {
    any::<NonZeroU64>().prop_map(ObjectId::from_bits)
}

proptest! {
    #![proptest_config(seeded_cases())]

    #[test]
    fn arrays_and_tuples_round_trip(
        nested: [(i8, Option<u64>, [bool; 3]); 2],
        sizes: (usize, isize),
        floats in prop::array::uniform5(-1e9f32..1e9),
    ) {
        assert_exact((nested, sizes, floats, floats.map(f64::from), [floats[0]], [0u8; 0]));
    }

    #[test]
    fn ids_round_trip(object in object_ids(), maybe in prop::option::of(object_ids()), tick: u64) {
        let player = PlayerId::from_bits(object.to_bits());
        let players = [Some(player), None, Some(PlayerId::PLACEHOLDER)];
        assert_exact((maybe, object, maybe.map(Target), [None, maybe], player, players, Tick(tick)));
    }

    #[test]
    fn times_are_exact_as_far_as_the_manual_says(
        nanos in 0..=90 * 86_400 * 1_000_000_000u64,
        micros in 0..=70 * 366 * 86_400 * 1_000_000u64,
    ) {
        assert_exact((Duration::from_nanos(nanos), Time::from_micros(micros)));
    }
}
