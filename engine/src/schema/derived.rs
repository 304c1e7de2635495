//! What the code of the derives calls, so that it stays short.

use super::data::{Hints, PLAIN_FIELD, SyncData};
use super::def::{CallDef, NodeDef, UnitDef};
use super::field::{FieldDef, FieldKind};
use super::tree::SyncTree;
use super::{SchemaError, When};

/// The fields that a struct gets from its member `name`.
pub fn member_fields<T: SyncData>(name: &str, hints: Hints) -> Result<Vec<FieldDef>, String> {
    let fields = T::fields(hints).map_err(|cause| format!("in `{name}`: {cause}"))?;
    Ok(named::<T>(name, fields))
}

/// Names the fields of a `T` as those of the member `name`.
pub(super) fn named<T: SyncData>(name: &str, mut fields: Vec<FieldDef>) -> Vec<FieldDef> {
    // A plain value, or the selector of an enum, an option or a `Vec`, takes the member's name.
    let own = fields.first().filter(|_| !T::IS_STRUCT).map(|field| field.name.clone());
    let rename = |old: &mut String| {
        *old = if own.as_ref() == Some(old) { name.into() } else { format!("{name}.{old}") };
    };
    for field in &mut fields {
        rename(&mut field.name);
        field.when.iter_mut().for_each(|when| rename(when.field_mut()));
    }
    fields
}

/// The fields of an enum: its selector, and then those of each variant.
pub fn enum_fields(
    hints: Hints,
    variants: Vec<(&str, Vec<FieldDef>)>,
) -> Result<Vec<FieldDef>, String> {
    let names = variants.iter().map(|&(name, _)| name.into()).collect();
    let mut fields = hints.into_field(FieldKind::Enum(names))?;
    for (variant, members) in variants {
        let when = When::Variant { field: PLAIN_FIELD.into(), variant: variant.into() };
        fields.extend(present(members, when));
    }
    Ok(fields)
}

/// Makes the fields absent but for `when`. Those that have a selector among them follow it.
pub(super) fn present(fields: Vec<FieldDef>, when: When) -> impl Iterator<Item = FieldDef> {
    let own = move |field: FieldDef| FieldDef { when: field.when.or(Some(when.clone())), ..field };
    fields.into_iter().map(own)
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
