//! Schemas through the public interface: fields, the builder, the derives and the file.

mod bearings;
mod builder;
mod compatibility;
mod derives;
mod fields;
#[cfg(feature = "schema-file")]
mod file_mistakes;
#[cfg(feature = "schema-file")]
mod file_round_trip;
mod limits;
mod rust_types;
mod variants;

use proptest::test_runner::{Config, RngSeed};
use syncgrove::*;

/// The same cases on every run, and no regression files.
fn seeded_cases() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn build(types: impl IntoIterator<Item = TypeDef>) -> Result<Schema, SchemaError> {
    types.into_iter().fold(Schema::builder(), SchemaBuilder::define).build()
}

/// Type 1, named `T`.
fn type_with(nodes: impl IntoIterator<Item = NodeDef>) -> TypeDef {
    TypeDef::new(1, "T", nodes)
}

/// A node named `n` and its id.
fn node_with(id: u16, fields: impl IntoIterator<Item = FieldDef>) -> NodeDef {
    NodeDef::data(id, format!("n{id}"), fields)
}

/// A field named `f`.
fn field_of(kind: FieldKind) -> FieldDef {
    FieldDef::new("f", kind)
}

fn int(name: &str, max: i128) -> FieldDef {
    FieldDef::new(name, FieldKind::Int { min: 0, max })
}

fn enum_of(variants: &[&str]) -> FieldKind {
    FieldKind::Enum(variants.iter().map(|&name| name.into()).collect())
}
