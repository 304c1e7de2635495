//! Making, saving and comparing schemas.

pub mod choices;
pub mod defs;

use std::ffi::c_char;
use std::fmt::Display;
use std::mem::MaybeUninit;

use defs::SgTypeDef;
use syncgrove::Schema;

use crate::memory::{SgText, give, list_text, required, settings_array};
use crate::status::{Failure, SgStatus, free, guard};

/// The object types of a game. It never changes.
pub struct SgSchema(pub(crate) Schema);

impl From<Schema> for SgSchema {
    /// For a Rust program that gives its derived schema to its C parts.
    fn from(schema: Schema) -> Self {
        Self(schema)
    }
}

fn mistake(error: impl Display) -> Failure {
    SgStatus::SG_BAD_SCHEMA.because(error.to_string())
}

/// Builds a schema from the descriptions of its types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_schema_new(
    types: *const SgTypeDef,
    count: usize,
    out: Option<&mut MaybeUninit<Box<SgSchema>>>,
) -> SgStatus {
    guard(|| {
        give(out, || {
            let mut builder = Schema::builder();
            // SAFETY: the contract covers the array.
            for def in unsafe { settings_array(types, count, "types") }? {
                builder = builder.define(def.resolve()?);
            }
            Ok(Box::new(SgSchema(builder.build().map_err(mistake)?)))
        })
    })
}

/// Builds a schema from the text of a schema file. An error names the line and the column.
#[unsafe(no_mangle)]
pub extern "C" fn sg_schema_from_toml(
    text: SgText,
    out: Option<&mut MaybeUninit<Box<SgSchema>>>,
) -> SgStatus {
    let read = || Schema::from_toml(text.get("text")?).map_err(mistake);
    guard(|| give(out, || Ok(Box::new(SgSchema(read()?)))))
}

/// Lists the characters of the schema's file, with a NUL as the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sg_schema_to_toml(
    schema: Option<&SgSchema>,
    out: *mut c_char,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> SgStatus {
    guard(|| {
        let text = required(schema, "schema")?.0.to_toml();
        // SAFETY: the contract covers the buffer.
        unsafe { list_text((out, capacity, count), &text) }
    })
}

/// Fails, with the cause, if a server with the first schema would refuse a client with the second.
#[unsafe(no_mangle)]
pub extern "C" fn sg_schema_can_serve(
    server: Option<&SgSchema>,
    client: Option<&SgSchema>,
) -> SgStatus {
    guard(|| {
        required(server, "server")?.0.can_serve(&required(client, "client")?.0).map_err(mistake)
    })
}

/// Frees a schema. What was made from it goes on working.
#[unsafe(no_mangle)]
pub extern "C" fn sg_schema_free(schema: Option<Box<SgSchema>>) {
    free(schema);
}
