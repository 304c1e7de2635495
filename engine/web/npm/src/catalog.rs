//! A schema's types, nodes and calls by name.

use syncgrove::{Caller, Content, FieldDef, FieldKind, NodeDef, ObjectType, Schema};

use crate::shape::Shape;

/// The fields of one value, and how they nest.
#[derive(Debug)]
pub struct Fields {
    /// In the engine's order.
    pub defs: Vec<FieldDef>,
    /// What JavaScript sees.
    pub shape: Shape,
}

impl Fields {
    fn new(defs: &[FieldDef]) -> Self {
        Self { defs: defs.into(), shape: Shape::of(defs) }
    }
}

/// What a name stands for.
#[derive(Debug)]
pub enum Form {
    /// A data node.
    Data,
    /// A list, which is an array.
    List,
    /// A `Map` with such keys. Without fields it is a `Set`.
    Map(FieldDef),
    /// A call or an input.
    Call(Caller),
}

/// A node or a call.
#[derive(Debug)]
pub struct Part {
    /// That of the schema.
    pub id: u16,
    /// A node's has those of its parents before it, with dots.
    pub name: String,
    /// What it is.
    pub form: Form,
    /// Those of its value, its elements or its arguments.
    pub fields: Fields,
}

impl Part {
    /// The key of a collection's elements.
    pub fn key(&self) -> FieldDef {
        match &self.form {
            Form::Map(key) => key.clone(),
            _ => plain_key(None),
        }
    }
}

fn plain_key(kind: Option<FieldKind>) -> FieldDef {
    FieldDef::new("key", kind.unwrap_or(FieldKind::Int { min: 0, max: u64::MAX.into() }))
}

/// An object type.
#[derive(Debug)]
pub struct Type {
    /// That of the schema.
    pub id: ObjectType,
    /// Unique among the types.
    pub name: String,
    /// Its data nodes and collections.
    pub nodes: Vec<Part>,
    /// Its calls and inputs.
    pub calls: Vec<Part>,
}

/// All types of a schema.
pub fn types(schema: &Schema) -> Vec<Type> {
    let mut types = Vec::from_iter(schema.types().iter().map(|def| {
        let mut calls = Vec::from_iter(def.calls.iter().map(|call| Part {
            id: call.id,
            name: call.name.clone(),
            form: Form::Call(call.caller),
            fields: Fields::new(&call.args),
        }));
        let mut nodes = Vec::new();
        add_nodes(&mut nodes, "", &def.nodes);
        tell_apart(&mut nodes, |part| (&mut part.name, part.id));
        tell_apart(&mut calls, |part| (&mut part.name, part.id));
        Type { id: def.id, name: def.name.clone(), nodes, calls }
    }));
    tell_apart(&mut types, |own| (&mut own.name, own.id.0));
    types
}

fn add_nodes(parts: &mut Vec<Part>, parents: &str, nodes: &[NodeDef]) {
    for node in nodes {
        let name = format!("{parents}{}", node.name);
        let (form, fields) = match &node.content {
            Content::Data(fields) => (Form::Data, fields),
            Content::List { element, .. } => (Form::List, element),
            Content::Map { element, .. } => (Form::Map(plain_key(node.key.clone())), element),
            Content::Parent(below) => {
                add_nodes(parts, &format!("{name}."), below);
                continue;
            }
            _ => unreachable!("the crates are built together"),
        };
        parts.push(Part { id: node.id.0, name, form, fields: Fields::new(fields) });
    }
}

/// A schema's names need not be unique. One that an earlier item has gets `#` and its id.
fn tell_apart<T>(items: &mut [T], parts: fn(&mut T) -> (&mut String, u16)) {
    let mut taken: Vec<String> = Vec::new();
    for (name, id) in items.iter_mut().map(parts) {
        if taken.contains(name) {
            *name = format!("{name}#{id}");
        }
        taken.push(name.clone());
    }
}
