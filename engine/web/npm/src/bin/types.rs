//! The module behind `syncgrove types`. It has the reader of schema files, which no page should load.

use syncgrove::Schema;
use wasm_bindgen::prelude::*;

/// The TypeScript for the text of a schema file.
#[wasm_bindgen]
pub fn typescript(file: &str) -> Result<String, JsError> {
    Ok(syncgrove_npm::typescript::write(&Schema::from_toml(file)?))
}

fn main() {}
