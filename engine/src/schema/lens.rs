//! Reads state that is laid out by the server's schema in the terms of the client's.

use super::SchemaError;
use super::codec::{Codec, FieldLayout, FieldSet};
use super::def::Caller;
use super::field::{FieldDef, FieldKind};
use super::layout::{Layout, NodeLayout, NodePlace};

/// A local node or call, and where the server keeps it.
pub(crate) struct Mapped<Place> {
    pub remote: Place,
    /// The local fields in local order, each with the server's codec and words.
    pub fields: Vec<FieldLayout>,
}

pub(crate) struct TypeLens {
    pub local: u16,
    /// By local node index; `None` where the server lacks the node.
    pub nodes: Vec<Option<Mapped<NodePlace>>>,
    /// By local call index.
    pub calls: Vec<Option<Mapped<usize>>>,
}

pub(crate) struct Lens {
    /// By the server's type index; `None` for a type that the client does not know.
    pub types: Vec<Option<TypeLens>>,
    /// By the server's node ordinal: whether the client knows the node.
    pub knows: Vec<bool>,
}

impl Lens {
    pub fn new(server: &Layout, client: &Layout) -> Result<Self, SchemaError> {
        let mut lens = Self { types: Vec::new(), knows: vec![false; server.node_count] };
        for (remote, remote_type) in (0..).zip(&server.types) {
            let mapped = client.by_id.get(&remote_type.id).map(|&local| {
                let name = &client.defs[usize::from(local)].name;
                lens.map_type(server, remote, client, local).map_err(|error| error.within(name))
            });
            lens.types.push(mapped.transpose()?);
        }
        Ok(lens)
    }

    fn map_type(
        &mut self,
        server: &Layout,
        remote: u16,
        client: &Layout,
        local: u16,
    ) -> Result<TypeLens, SchemaError> {
        let mut lens = TypeLens { local, nodes: Vec::new(), calls: Vec::new() };
        for own in client.object_type(local).nodes.iter().map(|&place| client.at(place)) {
            let mapped = server.node_by_id(remote, own.id).map(|theirs| {
                self.knows[theirs.ordinal as usize] = true;
                map_node(theirs, own).map_err(|error| error.within(&own.name))
            });
            lens.nodes.push(mapped.transpose()?);
        }
        let calls = &server.object_type(remote).calls;
        for own in &client.object_type(local).calls {
            let mapped = calls.iter().position(|theirs| theirs.id == own.id).map(|remote| {
                if (calls[remote].caller == Caller::Server) != (own.caller == Caller::Server) {
                    return Err(SchemaError::new(
                        "the call goes in opposite directions on the server and the client",
                    ));
                }
                if (calls[remote].caller == Caller::Input) != (own.caller == Caller::Input) {
                    return Err(SchemaError::new(
                        "it is an input on only one of server and client",
                    ));
                }
                Ok(Mapped { remote, fields: map_fields(&calls[remote].set, &own.set)? })
            });
            lens.calls.push(mapped.transpose().map_err(|error| error.within(&own.name))?);
        }
        Ok(lens)
    }
}

fn map_node(theirs: &NodeLayout, own: &NodeLayout) -> Result<Mapped<NodePlace>, SchemaError> {
    let is_list = |node: &NodeLayout| node.collection.as_ref().map(|collection| collection.is_list);
    if is_list(theirs) != is_list(own) {
        return Err(SchemaError::new(
            "the node is a different one of data, list and map on the server and the client",
        ));
    }
    if theirs.set.is_removable != own.set.is_removable {
        return Err(SchemaError::new("the node is removable on only one of server and client"));
    }
    if let Some((theirs, own)) = theirs.collection.as_ref().zip(own.collection.as_ref()) {
        check_keys(&theirs.key.defs[0], &own.key.defs[0])?;
    }
    Ok(Mapped { remote: theirs.place(), fields: map_fields(theirs.value_set(), own.value_set())? })
}

/// A client that clamped keys would take two of them for one.
fn check_keys(theirs: &FieldDef, own: &FieldDef) -> Result<(), SchemaError> {
    let (server, client) = match (&theirs.kind, &own.kind) {
        (FieldKind::Int { min, max }, FieldKind::Int { min: lowest, max: highest })
            if min < lowest || max > highest =>
        {
            (format!("from {min} to {max}"), format!("only from {lowest} to {highest}"))
        }
        _ => (sort_of(theirs), sort_of(own)),
    };
    let cause = || format!("a key is {server} on the server and {client} on the client");
    if server == client { Ok(()) } else { Err(SchemaError::new(cause())) }
}

fn map_fields(theirs: &FieldSet, own: &FieldSet) -> Result<Vec<FieldLayout>, SchemaError> {
    let mut fields = Vec::new();
    for (def, field) in own.defs.iter().zip(&own.fields) {
        // Gates count the client's fields, and presets are in the server's words.
        let (gate, selects) = (field.gate, field.selects.as_ref().map(|_| theirs.presets.clone()));
        let Some(index) = theirs.defs.iter().position(|other| other.name == def.name) else {
            let stand_in = Some(own.presets[field.range()].into());
            fields.push(FieldLayout { stand_in, selects, ..field.clone() }.classified());
            continue;
        };
        let other = &theirs.defs[index];
        let (server, client) = (sort_of(other), sort_of(def));
        if server != client {
            return Err(SchemaError::new(format!(
                "it is {server} on the server and {client} on the client"
            ))
            .within(&def.name));
        }
        if let (FieldKind::Enum(server), FieldKind::Enum(client)) = (&other.kind, &def.kind)
            && let Some((server, client)) =
                server.iter().zip(client).find(|(server, client)| server != client)
        {
            let cause = format!(
                "the server has variant `{server}` where the client has `{client}`: add variants at the end"
            );
            return Err(SchemaError::new(cause).within(&def.name));
        }
        let is_exact = field.is_exact || theirs.fields[index].is_exact;
        let mut mapped = FieldLayout { gate, selects, is_exact, ..theirs.fields[index].clone() };
        // A length must not count elements that the client has no fields for.
        if let (Some(_), &FieldKind::Int { max, .. }) = (&mapped.selects, &def.kind) {
            let Codec::Int { min: 0, span: span @ ..=0xFFFF } = &mut mapped.codec else {
                let cause = "it is a length on the client, but not on the server";
                return Err(SchemaError::new(cause).within(&def.name));
            };
            *span = (*span).min(max as u64);
        }
        fields.push(mapped.classified());
    }
    Ok(fields)
}

/// All about a field that must stay the same. Ranges, steps and bounds may change.
fn sort_of(def: &FieldDef) -> String {
    let sort = match &def.kind {
        FieldKind::Bool => "a bool".into(),
        FieldKind::Int { .. } => "an integer".into(),
        FieldKind::Enum(_) => "an enum".into(),
        FieldKind::Float(_) => "a float".into(),
        FieldKind::Vector(axes) => format!("a vector of {}", axes.len()),
        FieldKind::Rotation { .. } => "a rotation".into(),
        FieldKind::Angle { .. } => "an angle".into(),
        FieldKind::Direction { .. } => "a direction".into(),
        FieldKind::Text { .. } => "text".into(),
        FieldKind::Bytes { .. } => "bytes".into(),
        FieldKind::Reference => "a reference".into(),
    };
    let sort: String = if def.optional { sort + " or nothing" } else { sort };
    def.when.iter().fold(sort, |sort, when| format!("{sort} {when}"))
}
