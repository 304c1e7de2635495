//! What the code of the derives calls, so that it stays short.

use super::data::{Hints, PLAIN_FIELD, SyncData};
use super::def::{CallDef, Content, NodeDef, UnitDef};
use super::field::{FieldDef, FieldKind};
use super::tree::{Map, Node, NodeSink, NodeSource, Subtree, SyncTree};
use super::{SchemaError, When};
use crate::error::Error;

/// The fields that a struct gets from its member `name`.
pub fn member_fields<T: SyncData>(name: &str, hints: Hints) -> Result<Vec<FieldDef>, String> {
    let (one_off, hints) = (hints.one_off, Hints { one_off: false, ..hints });
    let mut fields = T::fields(hints).map_err(|cause| format!("in `{name}`: {cause}"))?;
    fields.iter_mut().for_each(|field| field.one_off |= one_off);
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

/// What the keys of the map or set `name` are.
pub fn key_kind<K: SyncData>(
    tree: &str,
    name: &str,
    max_len: Option<u32>,
) -> Result<FieldKind, SchemaError> {
    let kind = match K::fields(Hints { max_len, ..Hints::default() }).as_deref() {
        Ok([field]) if !field.optional => Ok(field.kind.clone()),
        Ok(_) => Err("a key is one integer, text or id".into()),
        Err(cause) => Err(format!("in the key: {}", cause.replace("max_len", "key_max_len"))),
    };
    kind.map_err(|cause| SchemaError::new(cause).within(name).within(tree))
}

/// The nodes of `T` below a parent in the type `tree`. Its calls join `calls`.
pub fn parent_node<T: SyncTree>(
    tree: &str,
    (id, name): (u16, &str),
    subtree: Subtree,
    calls: &mut Vec<CallDef>,
) -> Result<NodeDef, SchemaError> {
    let mut inner = T::describe().map_err(|mut error| {
        // The path starts with the inner type's name, which the outer type knows as `name`.
        error.path.drain(..error.path.len().min(1));
        error.within(name).within(tree)
    })?;
    let shift = |call: &mut CallDef| subtree.shift(call.id).map(|id| call.id = id);
    if inner
        .calls
        .iter_mut()
        .try_for_each(shift)
        .and(shift_ids(&mut inner.nodes, subtree))
        .is_none()
    {
        let cause = "`id_offset` takes an id past 65535: lower it";
        return Err(SchemaError::new(cause).within(name).within(tree));
    }
    calls.extend(inner.calls);
    let unit = Some(inner.unit).filter(|&unit| unit != UnitDef::default());
    Ok(NodeDef { unit, ..NodeDef::parent(id, name, inner.nodes) })
}

fn shift_ids(nodes: &mut [NodeDef], subtree: Subtree) -> Option<()> {
    nodes.iter_mut().try_for_each(|node| {
        node.id.0 = subtree.shift(node.id.0)?;
        match &mut node.content {
            Content::Parent(children) => shift_ids(children, subtree),
            _ => Some(()),
        }
    })
}

/// The nodes of one subtree, under the ids that its own type gives them.
pub struct Within<Nodes>(pub Nodes, pub Subtree);

impl<S: NodeSink> NodeSink for Within<&mut S> {
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error> {
        self.0.node(node.within(self.1), value)
    }

    fn absent<T>(&mut self, node: Node<T>) -> Result<(), Error> {
        self.0.absent(node.within(self.1))
    }

    fn entry<K: SyncData, T: SyncData>(
        &mut self,
        collection: Map<K, T>,
        key: &K,
        value: &T,
    ) -> Result<(), Error> {
        self.0.entry(collection.within(self.1), key, value)
    }
}

impl<S: NodeSource> NodeSource for Within<&S> {
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T> {
        self.0.node(node.within(self.1))
    }

    fn elements<K: SyncData, T: SyncData>(&self, collection: Map<K, T>) -> Option<Vec<(K, T)>> {
        self.0.elements(collection.within(self.1))
    }
}
