//! The schema as the server sends it at join.

use super::SchemaError;
use super::def::TypeDef;

pub(super) fn write(_types: &[TypeDef]) -> Vec<u8> {
    Vec::new()
}

pub(super) fn read(_bytes: &[u8]) -> Result<Vec<TypeDef>, SchemaError> {
    Err(SchemaError::new("not written yet"))
}
