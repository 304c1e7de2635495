//! Reading the replica, in the terms of the client's own schema.

use std::sync::Arc;

use super::{Client, Joined};
use crate::client::replica::{Change, Object, Old};
use crate::ids::{NodeId, ObjectId, ObjectType, Origin, PathId, Tick};
use crate::schema::{
    Call, Content, FieldLayout, FieldReader, Invocation, Key, Map, Node, NodeDef, NodeLayout,
    NodeSource, SyncData, SyncTree,
};

/// A node of the client's schema, and what the server's has for it.
pub(super) struct Found<'a> {
    pub local: &'a NodeLayout,
    /// The server's node, and the local fields as it lays them out. `None` if the server lacks it.
    pub remote: Option<(&'a NodeLayout, &'a [FieldLayout])>,
}

impl Found<'_> {
    fn default_value<T: SyncData>(&self) -> Option<T> {
        self.local.set.read(&self.local.set.fields, &self.local.set.defaults, &[])
    }
}

impl Joined {
    /// `type_index` is in the server's schema.
    #[inline]
    pub(super) fn find_node(
        &self,
        type_index: u16,
        key: Key,
        is_collection: bool,
    ) -> Option<Found<'_>> {
        let lens = self.replica.lens.types.get(usize::from(type_index))?.as_ref()?;
        let local = self.replica.local.layout().node(lens.local, key, is_collection).ok()?;
        let remote = lens.nodes[usize::from(local.index)]
            .as_ref()
            .map(|mapped| (self.replica.layout().at(mapped.remote), &mapped.fields[..]));
        Some(Found { local, remote })
    }
}

/// An object as one player has it, which may be without some of its nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Partial<T> {
    value: T,
    hidden: Vec<NodeId>,
}

impl<T> Partial<T> {
    /// The object. Its hidden nodes have their defaults.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The same, by value.
    pub fn into_value(self) -> T {
        self.value
    }

    /// Whether the player does not get this node or collection, or any below this parent.
    pub fn is_hidden(&self, node: NodeId) -> bool {
        self.hidden.contains(&node)
    }
}

/// The nodes, and all that are below them.
fn descendants(nodes: &[NodeDef]) -> impl Iterator<Item = &NodeDef> {
    let mut rest = vec![nodes.iter()];
    std::iter::from_fn(move || {
        while rest.pop_if(|nodes| nodes.len() == 0).is_some() {}
        let node = rest.last_mut()?.next()?;
        if let Content::Parent(nodes) = &node.content {
            rest.push(nodes.iter());
        }
        Some(node)
    })
}

struct Nodes<'a>(&'a Client, ObjectId);

impl NodeSource for Nodes<'_> {
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T> {
        let (joined, object) = self.0.object(self.1)?;
        self.0
            .get(self.1, node)
            .or_else(|| joined.find_node(object.type_index, node.key, false)?.default_value())
    }

    fn elements<K: SyncData, T: SyncData>(&self, collection: Map<K, T>) -> Option<Vec<(K, T)>> {
        Some(self.0.entries(self.1, collection).map(Iterator::collect).unwrap_or_default())
    }
}

impl Client {
    #[inline]
    pub(super) fn object(&self, object: ObjectId) -> Option<(&Joined, &Object)> {
        let joined = self.joined.as_deref()?;
        Some((joined, joined.replica.readable(object)?))
    }

    fn origin(&self, object: ObjectId) -> Option<&Origin> {
        self.object(object)?.1.origin.as_deref()
    }

    fn path(&self, path: PathId) -> Option<&str> {
        self.joined.as_ref()?.replica.paths.text(path).map(Arc::as_ref)
    }

    /// Whether the object can be read. A reference is resolved exactly when this holds for it.
    pub fn contains(&self, object: ObjectId) -> bool {
        self.object(object).is_some()
    }

    /// Every object that is spawned and not despawned, counting the events not yet polled.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.joined.iter().flat_map(|joined| joined.replica.shown()).map(|object| object.id)
    }

    /// The type of an object, or of a predicted spawn.
    pub fn object_type(&self, object: ObjectId) -> Option<ObjectType> {
        let replica = &self.joined.as_deref()?.replica;
        let spawn = || self.prediction.as_ref()?.spawn_type(object);
        let type_index = replica.readable(object).map(|own| own.type_index).or_else(spawn)?;
        Some(replica.layout().object_type(type_index).id)
    }

    /// Whether this player owns the object.
    pub fn is_owner(&self, object: ObjectId) -> bool {
        self.object(object).is_some_and(|(_, object)| object.is_owned)
    }

    /// The parent of a sub-object.
    pub fn parent(&self, object: ObjectId) -> Option<ObjectId> {
        self.origin(object)?.parent
    }

    /// The sub-objects directly below an object.
    pub fn sub_objects(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.joined.iter().flat_map(move |joined| joined.replica.shown_children(object))
    }

    /// The path of the object's archetype.
    pub fn archetype(&self, object: ObjectId) -> Option<&str> {
        self.path(self.origin(object)?.archetype?)
    }

    /// The path of the object's level.
    pub fn level(&self, object: ObjectId) -> Option<&str> {
        self.path(self.origin(object)?.level?)
    }

    /// The object's stable name in its level.
    pub fn name(&self, object: ObjectId) -> Option<&str> {
        self.path(self.origin(object)?.placed?)?
            .strip_prefix(self.level(object)?)?
            .strip_prefix('/')
    }

    /// The paths of all that the object needs: its level, its archetype and its other resources.
    pub fn resources(&self, object: ObjectId) -> impl Iterator<Item = &str> {
        self.origin(object).into_iter().flat_map(Origin::needs).filter_map(|path| self.path(path))
    }

    /// A node's newest value: this client's own if it has authority, or else the server's.
    ///
    /// `None` if there is no such object or node, the object lacks a removable node, or this player
    /// is not in the node's audience. A node that the server's schema lacks has its default.
    #[inline]
    pub fn get<T: SyncData>(&self, object: ObjectId, node: Node<T>) -> Option<T> {
        let (joined, own) = self.object(object)?;
        let found = joined.find_node(own.type_index, node.key, false)?;
        let Some((remote, fields)) = found.remote else { return found.default_value() };
        if let Some(words) = joined.authored.words(&joined.replica, object, remote) {
            return remote.set.read(fields, words, &[]);
        }
        let state = joined.replica.node(own, remote)?;
        remote.set.read(fields, state.words, state.long)
    }

    /// A node's value as the server last sent it, with the tick at which the server had it. Nodes of
    /// one unit have the same tick. Games that predict reconcile against this.
    pub fn confirmed<T: SyncData>(&self, object: ObjectId, node: Node<T>) -> Option<(T, Tick)> {
        let (joined, own) = self.object(object)?;
        let (remote, fields) = joined.find_node(own.type_index, node.key, false)?.remote?;
        let state = joined.replica.node(own, remote)?;
        Some((remote.set.read(fields, state.words, state.long)?, state.tick))
    }

    /// The tick at which the server had the state of this node's or collection's unit.
    pub fn confirmed_tick(&self, object: ObjectId, node: NodeId) -> Option<Tick> {
        let (joined, own) = self.object(object)?;
        let table = joined.replica.layout().node_by_id(own.type_index, node)?.table;
        Some(joined.replica.state(own, table)?.tick())
    }

    /// What `value` becomes when the server writes it to this node.
    pub fn quantize<T: SyncData>(&self, object: ObjectId, node: Node<T>, value: &T) -> Option<T> {
        let (joined, own) = self.object(object)?;
        let (remote, fields) = joined.find_node(own.type_index, node.key, false)?.remote?;
        let (mut words, mut long) = (remote.set.defaults.clone(), Vec::new());
        remote.set.write_known(fields, &mut words, &mut long, |out| value.write(out)).ok()?;
        remote.set.read(fields, &words, &long)
    }

    /// All of an object's nodes. Those that this player does not get have their defaults:
    /// [`Self::read_partial`] says which they are.
    pub fn read<T: SyncTree>(&self, object: ObjectId) -> Option<T> {
        self.object_type(object)
            .filter(|&own| Some(own) == self.schema.type_of::<T>())
            .and_then(|_| T::read_nodes(&Nodes(self, object)))
    }

    /// As [`Self::read`], with the nodes that this player does not get.
    pub fn read_partial<T: SyncTree>(&self, object: ObjectId) -> Option<Partial<T>> {
        let layout = self.schema.layout();
        let nodes = &self.schema.types()[usize::from(layout.type_of::<T>().ok()?)].nodes;
        let hidden = descendants(nodes).filter(|node| self.is_hidden_below(object, node));
        Some(Partial { value: self.read(object)?, hidden: hidden.map(|node| node.id).collect() })
    }

    /// Whether the server keeps this node or collection of the object from this player. A parent
    /// node is hidden if all below it are.
    pub fn is_hidden(&self, object: ObjectId, node: NodeId) -> bool {
        let types =
            self.object(object).map(|(joined, own)| (&joined.replica.remote, own.type_index));
        types.is_some_and(|(schema, type_index)| {
            let mut nodes = descendants(&schema.types()[usize::from(type_index)].nodes);
            nodes.any(|own| own.id == node && self.is_hidden_below(object, own))
        })
    }

    fn is_hidden_below(&self, object: ObjectId, node: &NodeDef) -> bool {
        if let Content::Parent(nodes) = &node.content {
            return !nodes.is_empty() && nodes.iter().all(|own| self.is_hidden_below(object, own));
        }
        self.object(object).is_some_and(|(joined, own)| {
            joined.replica.layout().node_by_id(own.type_index, node.id).is_some_and(|node| {
                joined.replica.node(own, node).is_none()
                    && joined.authored.words(&joined.replica, object, node).is_none()
            })
        })
    }

    /// Whether the replica has the node, whatever this client writes itself.
    pub(crate) fn is_sent(&self, object: ObjectId, node: NodeId) -> bool {
        self.object(object).is_some_and(|(Joined { replica, .. }, own)| {
            let node = replica.layout().node_by_id(own.type_index, node);
            node.is_some_and(|node| replica.node(own, node).is_some())
        })
    }

    /// The value before a change or a removal. `None` if it is another node's, or the player did not
    /// have the node.
    pub fn old_value<T: SyncData>(&self, change: &Change, node: Node<T>) -> Option<T> {
        self.read_old(change.old.as_ref().filter(|_| change.node == node.id())?, node)
    }

    pub(super) fn read_old<T: SyncData>(&self, old: &Old, node: Node<T>) -> Option<T> {
        let (remote, fields) =
            self.joined.as_ref()?.find_node(old.type_index, node.key, false)?.remote?;
        old.read(&remote.set, fields)
    }

    /// The arguments of the server's call, or `None` if it is another call.
    pub fn args<T: SyncData>(&self, invocation: &Invocation, call: Call<T>) -> Option<T> {
        let (layout, fields) = self.joined.as_ref()?.find_call(invocation.type_index, call.key)?;
        let is_own = layout.id == invocation.id && layout.set.specs.len() == invocation.words.len();
        is_own
            .then(|| T::read(&mut FieldReader::new(fields, &invocation.words, &invocation.long)))
            .flatten()
    }
}
