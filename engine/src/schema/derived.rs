//! What the code of the derives calls, so that it stays short.

use super::SchemaError;
use super::data::{Hints, SyncData};
use super::def::{CallDef, NodeDef, UnitDef};
use super::field::FieldDef;
use super::tree::SyncTree;

/// The fields that a struct gets from its member `name`.
pub fn member_fields<T: SyncData>(name: &str, hints: Hints) -> Result<Vec<FieldDef>, String> {
    let mut fields = T::fields(hints).map_err(|cause| format!("in `{name}`: {cause}"))?;
    for field in &mut fields {
        field.name = if T::IS_STRUCT { format!("{name}.{}", field.name) } else { name.into() };
    }
    Ok(fields)
}

/// The fields of the node, element or call `name` of the type `tree`.
pub fn node_fields<T: SyncData>(
    tree: &str,
    name: &str,
    hints: Hints,
) -> Result<Vec<FieldDef>, SchemaError> {
    T::fields(hints).map_err(|cause| SchemaError::new(cause).within(name).within(tree))
}

/// The nodes of `T` below a parent in the type `tree`. Its calls join `calls`.
pub fn parent_node<T: SyncTree>(
    tree: &str,
    id: u16,
    name: &str,
    calls: &mut Vec<CallDef>,
) -> Result<NodeDef, SchemaError> {
    let inner = T::describe().map_err(|mut error| {
        // The path starts with the inner type's name, which the outer type knows as `name`.
        error.path.drain(..error.path.len().min(1));
        error.within(name).within(tree)
    })?;
    calls.extend(inner.calls);
    let unit = Some(inner.unit).filter(|&unit| unit != UnitDef::default());
    Ok(NodeDef { unit, ..NodeDef::parent(id, name, inner.nodes) })
}
