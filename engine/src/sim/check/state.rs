//! The value of a node, as the checker keeps and compares it.

use crate::schema::{FieldSet, NodeLayout};
use crate::{Client, Map, Node, ObjectId, Server, SyncData, Value};

/// The quantized fields of a node, an element, a key or a call. Floats are equal if their bits are.
#[derive(Clone, Debug)]
pub(super) struct Fields(pub Vec<Value>);

impl Fields {
    pub fn quantize<T: SyncData>(set: &FieldSet, value: &T) -> Option<Self> {
        let (mut words, mut long) = (set.defaults.clone(), Vec::new());
        set.write(&mut words, &mut long, |out| value.write(out)).ok()?;
        set.read(&set.fields, &words, &long).map(Self)
    }

    /// What orders keys.
    fn rank(&self) -> (i128, &str) {
        match &self.0[..] {
            &[Value::Int(number)] => (number, ""),
            [Value::Reference(target)] => (target.to_bits().get().into(), ""),
            [Value::Text(text)] => (0, text),
            _ => (0, ""),
        }
    }
}

impl From<u64> for Fields {
    fn from(key: u64) -> Self {
        Self(vec![key.into()])
    }
}

impl PartialEq for Fields {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |pair: (&Value, &Value)| match pair {
            (Value::Float(own), Value::Float(other)) => own.to_bits() == other.to_bits(),
            (Value::Vector(own), Value::Vector(other)) => {
                own.iter().map(|value| value.to_bits()).eq(other.iter().map(|v| v.to_bits()))
            }
            (own, other) => own == other,
        };
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(is_same)
    }
}

/// The keys and elements of a collection, in its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Entries(pub Vec<(Fields, Fields)>);

impl Entries {
    fn index(&self, key: &Fields) -> Option<usize> {
        self.0.iter().position(|(own, _)| own == key)
    }

    pub fn get(&self, key: &Fields) -> Option<&Fields> {
        self.index(key).map(|index| &self.0[index].1)
    }

    /// A new element goes to the end of a list, and in a map to the place of its key.
    pub fn insert(&mut self, is_list: bool, key: Fields, element: Fields) {
        if let Some(index) = self.index(&key) {
            return self.0[index].1 = element;
        }
        let index = self.0.partition_point(|(own, _)| is_list || own.rank() < key.rank());
        self.0.insert(index, (key, element));
    }

    pub fn remove(&mut self, key: &Fields) -> Option<(Fields, Fields)> {
        self.index(key).map(|index| self.0.remove(index))
    }

    pub fn move_before(&mut self, key: &Fields, before: Option<Fields>) -> Option<()> {
        if before.as_ref() != Some(key) {
            let entry = self.remove(key)?;
            let index = before.map_or(Some(self.0.len()), |before| self.index(&before))?;
            self.0.insert(index, entry);
        }
        Some(())
    }

    pub fn move_after(&mut self, key: &Fields, after: Option<Fields>) -> Option<()> {
        let entry = self.remove(key)?;
        let index = after.map_or(Some(0), |after| Some(self.index(&after)? + 1))?;
        self.0.insert(index, entry);
        Some(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Data(Fields),
    /// Of a removable node.
    Absent,
    Elements(Entries),
}

impl State {
    pub fn default_of(node: &NodeLayout) -> Self {
        match node.collection {
            Some(_) => Self::Elements(Entries::default()),
            None => Self::of(node.set.read(&node.set.fields, &node.set.defaults, &[])),
        }
    }

    fn of(values: Option<Vec<Value>>) -> Self {
        values.map_or(Self::Absent, |values| Self::Data(Fields(values)))
    }

    /// A data node of an object that exists.
    pub fn on_server(server: &Server, id: ObjectId, node: &NodeLayout) -> Self {
        Self::of(server.get(id, Node::new(node.id.0)))
    }

    /// The node as the client's game reads it. `None` if the player does not get it.
    pub fn shown(client: &Client, id: ObjectId, node: &NodeLayout) -> Option<Self> {
        if node.collection.is_some() {
            let entries = client.entries(id, Map::new(node.id.0))?;
            let entries = entries.map(|(key, element)| (Fields(key), Fields(element)));
            return Some(Self::Elements(Entries(entries.collect())));
        }
        let values = client.get(id, Node::new(node.id.0));
        (values.is_some() || !client.is_hidden(id, node.id)).then(|| Self::of(values))
    }

    /// The node as the server last sent it. `None` if the player does not get it.
    pub fn confirmed(client: &Client, id: ObjectId, node: &NodeLayout) -> Option<Self> {
        if node.collection.is_some() {
            return Self::shown(client, id, node);
        }
        let values = client.confirmed(id, Node::new(node.id.0)).map(|(values, _)| values);
        (values.is_some() || client.is_sent(id, node.id)).then(|| Self::of(values))
    }

    /// What the game's events tell of it. They do not tell a removed node from a hidden one.
    pub fn told(state: &Option<Self>) -> Option<&Self> {
        state.as_ref().filter(|state| **state != Self::Absent)
    }

    /// Its fields, or its keys and elements.
    pub fn fields(&self) -> Vec<&Fields> {
        match self {
            Self::Data(fields) => vec![fields],
            Self::Absent => Vec::new(),
            Self::Elements(all) => all.0.iter().flat_map(|(key, element)| [key, element]).collect(),
        }
    }

    /// The objects that it names.
    pub fn targets(&self) -> Vec<ObjectId> {
        let target =
            |value: &Value| if let Value::Reference(id) = *value { Some(id) } else { None };
        self.fields().into_iter().flat_map(|fields| &fields.0).filter_map(target).collect()
    }
}
