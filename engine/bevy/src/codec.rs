//! A game's types as the engine's fields, with the entities in them mapped.

use std::marker::PhantomData;

use bevy_ecs::prelude::*;
use syncgrove::__private::{FieldReader, FieldWriter, Fields, Hints, as_entity, as_reference};
use syncgrove::{Error, FieldDef, FieldKind, ObjectId, SchemaError, SyncData, Value};

/// The form in which a type travels.
pub trait Form: Send + Sync + 'static {
    type Value: Send + Sync + 'static;
    type Wire: SyncData;

    fn write(value: &Self::Value, out: &mut FieldWriter);
    fn value(wire: Self::Wire) -> Self::Value;
}

/// As its own fields.
pub struct Itself<T>(PhantomData<T>);

impl<T: SyncData + Send + Sync + 'static> Form for Itself<T> {
    type Value = T;
    type Wire = T;

    #[inline(always)]
    fn write(value: &T, out: &mut FieldWriter) {
        value.write(out);
    }

    fn value(wire: T) -> T {
        wire
    }
}

/// As another type.
pub struct Through<T, W>(PhantomData<fn() -> (T, W)>);

impl<T, W> Form for Through<T, W>
where
    T: Clone + Into<W> + From<W> + Send + Sync + 'static,
    W: SyncData + 'static,
{
    type Value = T;
    type Wire = W;

    #[inline(always)]
    fn write(value: &T, out: &mut FieldWriter) {
        Into::<W>::into(value.clone()).write(out);
    }

    fn value(wire: W) -> T {
        wire.into()
    }
}

/// As no more than that it is there.
pub struct Presence<T>(PhantomData<T>);

impl<T: Default + Send + Sync + 'static> Form for Presence<T> {
    type Value = T;
    type Wire = ();

    fn write(_: &T, _: &mut FieldWriter) {}

    fn value((): ()) -> T {
        T::default()
    }
}

/// `ChildOf` as its entity.
pub struct Parent;

impl Form for Parent {
    type Value = ChildOf;
    type Wire = Entity;

    fn write(value: &ChildOf, out: &mut FieldWriter) {
        value.parent().write(out);
    }

    fn value(wire: Entity) -> ChildOf {
        ChildOf(wire)
    }
}

/// A value that the engine writes where it lies, so that a component need not be `Clone`.
pub struct Lent<'a, F: Form>(pub &'a F::Value);

impl<F: Form> SyncData for Lent<'_, F> {
    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        F::Wire::fields(hints)
    }

    #[inline(always)]
    fn write(&self, out: &mut FieldWriter) {
        F::write(self.0, out);
    }

    fn read(_: &mut FieldReader) -> Option<Self> {
        None
    }
}

/// The name, the id and the fields of a component, an event or an input.
pub struct Codec {
    pub name: String,
    pub id: u16,
    pub defs: Vec<FieldDef>,
    pub fields: Fields,
    /// Such a value goes through [`Value`]s, where its entities can be told from its other fields.
    pub has_entities: bool,
}

impl Codec {
    pub fn new<F: Form>(name: Option<String>) -> Result<Self, SchemaError> {
        let name = name.unwrap_or_else(name_of::<F::Value>);
        let within = |error: SchemaError| error.within(&name);
        let defs = F::Wire::fields(Hints::default()).map_err(SchemaError::new).map_err(within)?;
        let fields = Fields::new(&defs).map_err(within)?;
        let has_entities = defs.iter().any(|field| field.kind == FieldKind::Reference);
        Ok(Self { id: id_of(&name), name, defs, fields, has_entities })
    }

    /// The value's fields, with its entities as they are.
    pub fn values<F: Form>(&self, value: &F::Value) -> Result<Vec<Value>, Error> {
        self.fields.recast(&Lent::<F>(value))
    }

    pub fn typed<F: Form>(&self, values: &Vec<Value>) -> Result<F::Value, Error> {
        self.fields.recast(values).map(F::value)
    }

    /// The value as the other end reads it.
    pub fn rounded<F: Form>(&self, value: &F::Value) -> Result<F::Value, Error> {
        self.fields.recast(&Lent::<F>(value)).map(F::value)
    }
}

pub fn name_of<T>() -> String {
    disqualified::ShortName::of::<T>().to_string()
}

/// The ids below this are those of parent nodes.
const FIRST_ID: u32 = 32;

/// Ids follow from names, so that the two ends can register different things, and in any order.
pub fn id_of(name: &str) -> u16 {
    (FIRST_ID + crc32fast::hash(name.as_bytes()) % ((1 << 16) - FIRST_ID)) as u16
}

/// Turns the entities among the values into objects. One that has none is emptied.
pub fn to_objects(values: &mut [Value], mut object_of: impl FnMut(Entity) -> Option<ObjectId>) {
    map_references(values, |reference| object_of(as_entity(reference)?));
}

/// Turns the objects among the values into entities. One that has none is emptied.
pub fn to_entities(values: &mut [Value], mut entity_of: impl FnMut(ObjectId) -> Option<Entity>) {
    map_references(values, |object| as_reference(entity_of(object)?));
}

pub fn map_references(values: &mut [Value], mut map: impl FnMut(ObjectId) -> Option<ObjectId>) {
    for value in values {
        if let Value::Reference(target) = *value {
            *value = map(target).into();
        }
    }
}

pub fn references(values: &[Value]) -> impl Iterator<Item = ObjectId> {
    values.iter().filter_map(|value| match *value {
        Value::Reference(target) => Some(target),
        _ => None,
    })
}
