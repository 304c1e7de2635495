//! Sync trees and codecs.

mod bearing;
mod between;
mod codec;
mod collection;
mod compile;
mod condition;
mod data;
mod def;
mod derived;
mod description;
mod field;
mod field_reader;
mod field_writer;
#[cfg(feature = "schema-file")]
mod file;
mod input;
mod invocation;
mod layout;
mod lens;
mod quantize;
#[cfg(feature = "_bevy")]
mod recast;
mod tree;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

pub(crate) use between::Between;
pub(crate) use codec::{Codec, FieldLayout, FieldSet, WordSpec};
pub(crate) use collection::{CollectionLayout, ElementKey};
pub(crate) use condition::Test;
pub use condition::When;
pub use data::{Hints, SyncData};
pub use def::{
    Audience, CallDef, Caller, Content, Importance, Modes, NodeDef, ResourcePolicy, TypeDef,
    UnitDef,
};
pub use derived::{Within, enum_fields, key_kind, member_fields, node_fields, parent_node};
pub use field::{FieldDef, FieldKind, Real, Role, Value};
pub use field_reader::FieldReader;
pub(crate) use field_reader::load_reference;
pub use field_writer::FieldWriter;
#[cfg(feature = "schema-file")]
pub use file::{SchemaFileError, read_toml, table};
pub(crate) use input::InputWords;
pub use invocation::Invocation;
pub(crate) use layout::*;
pub(crate) use lens::Lens;
pub(crate) use quantize::{Axis, ROUNDER, round};
pub(crate) use tree::Key;
pub use tree::{Call, Collection, Input, Map, Node, NodeSink, NodeSource, Set, Subtree, SyncTree};
#[cfg(feature = "_bevy")]
pub use {
    data::bevy::{as_entity, as_reference},
    recast::{Fields, HeldInput},
};

use crate::error::Error;
use crate::ids::ObjectType;
use crate::limits::{MAX_NAME_BYTES, MAX_SCHEMA_BYTES};

/// Why a schema cannot be built, or why two schemas do not work together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchemaError {
    /// The names of the type, nodes and field that it concerns, outermost first.
    pub path: Vec<String>,
    /// What is wrong there.
    pub cause: String,
}

impl SchemaError {
    #[doc(hidden)]
    pub fn new(cause: impl Into<String>) -> Self {
        Self { path: Vec::new(), cause: cause.into() }
    }

    #[doc(hidden)]
    pub fn within(mut self, name: &str) -> Self {
        self.path.insert(0, name.into());
        self
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for SchemaError {}

fn check_name(name: &str) -> Result<(), String> {
    match name.len() {
        1..=MAX_NAME_BYTES => Ok(()),
        length => Err(format!("a name has 1 to {MAX_NAME_BYTES} bytes, not {length}")),
    }
}

/// The object types of a game. It is immutable, and clones share it.
#[derive(Clone)]
pub struct Schema(Arc<Layout>);

impl Schema {
    /// Starts a schema with no types.
    pub fn builder() -> SchemaBuilder {
        SchemaBuilder::default()
    }

    /// The types, in the order in which they were added.
    pub fn types(&self) -> &[TypeDef] {
        &self.0.defs
    }

    /// The id under which `T` is registered.
    pub fn type_of<T: SyncTree>(&self) -> Option<ObjectType> {
        self.0.type_of::<T>().ok().map(|type_index| self.0.object_type(type_index).id)
    }

    /// Says whether a server with this schema can serve a client with that one, and why not.
    ///
    /// Types, nodes and calls are matched by id and fields by name; either side may lack any of
    /// them. Those that both have must be of the same kind.
    pub fn can_serve(&self, client: &Self) -> Result<(), SchemaError> {
        Lens::new(&self.0, &client.0).map(drop)
    }

    /// What `value` becomes when it is written to `node` of an object of that type.
    pub fn quantize<T: SyncData>(
        &self,
        object_type: ObjectType,
        node: Node<T>,
        value: &T,
    ) -> Result<T, Error> {
        let set = &self.0.node(self.0.type_by_id(object_type)?, node.key, false)?.set;
        let (mut words, mut long) = (set.defaults.clone(), Vec::new());
        set.write(&mut words, &mut long, |out| value.write(out))?;
        set.read(&set.fields, &words, &long).ok_or(Error::NoSuchNode(node.id()))
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.0
    }

    /// The schema that a server described at join.
    pub(crate) fn from_description(bytes: &[u8]) -> Result<Self, SchemaError> {
        let types = description::read(bytes)?.into_iter();
        let layout = types.fold(Self::builder(), SchemaBuilder::define).compile()?;
        Ok(Self(Arc::new(Layout { description: bytes.into(), ..layout })))
    }

    /// One without types, for a client that has yet to get the server's.
    pub(crate) fn pending() -> Self {
        Self(Arc::default())
    }

    #[cfg(any(test, feature = "schema-file"))]
    pub(crate) fn from_types(types: Vec<TypeDef>) -> Result<Self, SchemaError> {
        types.into_iter().fold(Self::builder(), SchemaBuilder::define).build()
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.types()).finish()
    }
}

/// Collects the types of a [`Schema`].
#[derive(Debug, Default)]
pub struct SchemaBuilder {
    types: Vec<(Result<TypeDef, SchemaError>, Option<TypeId>)>,
}

impl SchemaBuilder {
    /// Adds a derived type under a stable id.
    pub fn register<T: SyncTree>(mut self, id: u16) -> Self {
        let def = T::describe().map(|def| TypeDef { id: ObjectType(id), ..def });
        self.types.push((def, Some(TypeId::of::<T>())));
        self
    }

    /// Adds a type that is described at run time.
    pub fn define(mut self, def: TypeDef) -> Self {
        self.types.push((Ok(def), None));
        self
    }

    /// Checks every type, and reports the first mistake.
    pub fn build(self) -> Result<Schema, SchemaError> {
        let mut layout = self.compile()?;
        layout.description = description::write(&layout.defs);
        match layout.description.len() {
            0..=MAX_SCHEMA_BYTES => Ok(Schema(Arc::new(layout))),
            bytes => Err(SchemaError::new(format!(
                "the schema takes {bytes} bytes to describe; the limit is {MAX_SCHEMA_BYTES}"
            ))),
        }
    }

    /// All but the description, which a client has already.
    fn compile(self) -> Result<Layout, SchemaError> {
        let (mut layout, mut size) = (Layout::default(), compile::SchemaSize::default());
        for (type_index, (def, rust_type)) in (0..=u16::MAX).zip(self.types) {
            let def = def?;
            if rust_type.is_some_and(|rust_type| {
                layout.by_rust_type.insert(rust_type, type_index).is_some()
            }) {
                return Err(SchemaError::new("the Rust type is registered twice").within(&def.name));
            }
            layout.add_type(&def, &mut size).map_err(|error| error.within(&def.name))?;
            layout.defs.push(def);
        }
        Ok(layout)
    }
}
