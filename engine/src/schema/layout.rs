//! Sync trees as the engine walks them.

use std::any::TypeId;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::codec::{Codec, FieldLayout, FieldSet, WordSpec};
use super::collection::CollectionLayout;
use super::def::{Audience, Caller, Importance, Modes, ResourcePolicy, TypeDef, UnitDef};
use super::field_reader::{load_number, load_reals};
use super::quantize::Axis;
use super::tree::Key;
use crate::error::Error;
use crate::ids::{NodeId, ObjectType};

/// Words are read four at a time, so a node's are followed by this many more that can be read.
pub(crate) const OVERREAD_WORDS: usize = 3;
/// Four words of a unit.
pub(crate) type Quad = [u32; 4];
/// A set of the data nodes of one unit.
pub(crate) type NodeMask = u64;

/// How a player stands to an object, which decides the nodes that it gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct AudienceBits(pub u8);

impl AudienceBits {
    pub const COUNT: usize = 4;
    pub const BITS: u32 = 2;

    pub fn new(is_owner: bool, is_member: bool) -> Self {
        Self(u8::from(is_owner) | u8::from(is_member) << 1)
    }

    pub fn is_owner(self) -> bool {
        self.0 & 1 != 0
    }

    pub fn gets(self, audience: Audience) -> bool {
        match audience {
            Audience::Everyone => true,
            Audience::Owner => self.is_owner(),
            Audience::Others => !self.is_owner(),
            Audience::Group => self.0 & 2 != 0,
        }
    }
}

/// A quantized position and its velocity, for predicting the one from the other.
#[derive(Clone, Debug)]
pub(crate) struct Kinematics {
    /// First words, within the node.
    pub position: usize,
    pub velocity: usize,

    /// The steps that a velocity word of zero stands for.
    pub velocity_low: [i32; 4],
    /// Position steps in one velocity step held for a second. Zero past the last axis.
    pub steps_ratio: [f64; 4],
}

/// The hidden words of a smooth node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Smoothing {
    /// The low half of the server millisecond at which the value was sampled.
    pub clock: usize,
    /// Counts teleports, across which nothing is blended, and changes of authority.
    pub cut: usize,
}

impl Smoothing {
    pub const MAX_CUT: u32 = 0xFF;
    /// What a change of authority adds to the cut word. A teleport adds one.
    pub const HAND_OVER: u32 = 32;

    pub fn is_hand_over(cut_before: u32, cut_after: u32) -> bool {
        cut_after.wrapping_sub(cut_before) & Self::MAX_CUT >= Self::HAND_OVER
    }

    /// There may have been a change of authority too.
    pub fn is_teleport(cut_before: u32, cut_after: u32) -> bool {
        !cut_after.wrapping_sub(cut_before).is_multiple_of(Self::HAND_OVER)
    }
}

/// A data node or a collection.
#[derive(Clone, Debug)]
pub(crate) struct NodeLayout {
    pub id: NodeId,
    pub declared_by: Option<TypeId>,
    /// Its place in its type's nodes.
    pub index: u16,
    /// Its place among all nodes of the schema.
    pub ordinal: u32,
    pub table: u16,
    /// Its place in its unit's masks.
    pub bit: u8,
    /// Its first word among those of its unit, and their count. A collection has none
    /// unless its unit is small.
    pub start: usize,
    pub len: usize,
    /// In a small unit, a bit for each of those words.
    pub word_mask: u128,
    /// The same without the clock and the cut, which are no change of value.
    pub value_mask: u128,
    /// Its words. Hidden ones follow the fields.
    pub set: FieldSet,
    pub is_gated: bool,
    pub collection: Option<Box<CollectionLayout>>,
    /// Its place among the unit's values that are kept outside the columns.
    pub cell: Option<usize>,
    pub modes: Modes,
    pub audience: Audience,
    /// A hidden word that counts writes.
    pub counter: Option<usize>,
    pub smoothing: Option<Smoothing>,
    pub kinematics: Option<Kinematics>,
    /// The fields with a role, and the first rotation.
    pub position: Option<usize>,
    pub velocity: Option<usize>,
    pub rotation: Option<usize>,
    /// Whether its position is that of the object.
    pub locates: bool,
    pub is_rewound: bool,
    pub name: String,
}

impl NodeLayout {
    #[inline]
    pub fn words(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Its fields, or those of an element.
    #[inline]
    pub fn value_set(&self) -> &FieldSet {
        self.collection.as_ref().map_or(&self.set, |collection| &collection.element)
    }

    /// Whether it is a collection whose elements are in the words of a small unit.
    #[inline]
    pub fn is_inline(&self) -> bool {
        self.collection.is_some() && self.len > 0
    }

    pub fn has_references(&self) -> bool {
        let key = self.collection.as_ref().map(|collection| &collection.key);
        key.into_iter().chain([self.value_set()]).any(|set| !set.references.is_empty())
    }

    /// Fails unless an object can lack the node.
    pub fn check_removable(&self) -> Result<(), Error> {
        let cause = || format!("every object has the node `{}`: mark it `removable`", self.name);
        if self.set.is_removable { Ok(()) } else { Err(Error::invalid(cause())) }
    }

    #[inline]
    pub fn place(&self) -> NodePlace {
        NodePlace { id: self.id, table: self.table, bit: self.bit }
    }

    #[inline]
    pub fn mask(&self) -> NodeMask {
        1 << self.bit
    }

    /// The numbers of a vector or rotation field, padded with zeros. `words` are the node's.
    #[inline]
    pub fn reals(&self, field: usize, words: &[u32]) -> [f64; 4] {
        let field = &self.set.fields[field];
        load_reals(&field.codec, &words[field.range()]).map_or([0.0; 4], |(values, _)| values)
    }

    /// The numbers of a field that have no range. Those of an empty optional field are zero.
    pub fn unbounded_reals(&self, field: usize, words: &[u32]) -> impl Iterator<Item = f64> {
        let FieldLayout { codec, start, optional, .. } = &self.set.fields[field];
        let axes = if let Codec::Reals { axes, .. } = codec { &axes[..] } else { &[] };
        let mut words = &words[*start as usize + usize::from(*optional)..];
        axes.iter().filter_map(move |axis| {
            let stored = load_number(&mut words, axis.span());
            matches!(axis, Axis::F32 | Axis::F64).then(|| axis.load(stored))
        })
    }
}

/// One node in the walk of a unit's tree, parents first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    /// The data nodes at or below it.
    pub nodes: NodeMask,
    /// Those of the step above it. None, at the top.
    pub parent: NodeMask,
    /// The steps below it. A data node has none.
    pub below: u16,
}

/// What a delta expects a word to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prediction {
    /// What it was.
    Base,
    /// The time of the packet.
    Clock,
    /// Where its node's velocity has taken it along this axis.
    Drift { axis: u8 },
}

/// How an updated word is kept in the history, and predicted from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WordHistory {
    /// Its first half word within one past state.
    pub half: u32,
    /// It needs two halves.
    pub is_wide: bool,
    pub prediction: Prediction,
}

/// One unit of one type. The store has a table for each.
#[derive(Clone, Debug)]
pub(crate) struct UnitLayout {
    pub table: u16,
    pub type_index: u16,
    /// Its place in its type. Unit 0 leads: the object is where that unit's lane is.
    pub index: u8,
    pub def: UnitDef,
    /// By their bit. Those that updates carry come first, and so do their words.
    pub nodes: Vec<NodeLayout>,
    /// By [`AudienceBits`]: the steps of the tree that updates carry.
    pub walks: [Vec<Step>; AudienceBits::COUNT],
    /// The steps of the whole tree.
    pub guards: usize,
    pub specs: Vec<WordSpec>,
    pub defaults: Vec<u32>,
    /// For a small unit: the highest value of each word, by fours. Those past the last can have any.
    pub maxima: Vec<Quad>,
    pub updated_nodes: usize,
    pub updated_words: usize,
    /// For each updated word of a small unit.
    pub history: Vec<WordHistory>,
    /// The half words of one past state.
    pub history_halves: usize,
    /// Words of the units before it.
    pub word_base: usize,
    pub cells: usize,
    /// The nodes that creates and updates carry, by [`AudienceBits`].
    pub created: [NodeMask; AudienceBits::COUNT],
    pub updated: [NodeMask; AudienceBits::COUNT],
    /// Whether some node is not for everyone.
    pub is_restricted: bool,
    /// Whether some updated node has words that can be absent.
    pub is_gated: bool,
    /// Whether its state travels as a reliable transfer and not inside one datagram.
    pub is_large: bool,
    pub smooth_nodes: NodeMask,
    pub rewound_nodes: NodeMask,
    /// The nodes with a word that is not predicted from itself.
    pub predicted_nodes: NodeMask,
}

impl UnitLayout {
    #[inline(always)]
    pub fn walk(&self, audience_bits: AudienceBits) -> &[Step] {
        &self.walks[usize::from(audience_bits.0) % AudienceBits::COUNT]
    }

    /// The step's data node, if it is one.
    #[inline(always)]
    pub fn node_at(&self, step: &Step) -> Option<&NodeLayout> {
        (step.below == 0).then(|| &self.nodes[step.nodes.trailing_zeros() as usize])
    }

    pub fn nodes_in(&self, mask: NodeMask) -> impl Iterator<Item = &NodeLayout> {
        crate::ids::LaneMask(mask).into_iter().map(|bit| &self.nodes[bit])
    }

    /// Of the unit's `words`, those of its migrate-only nodes.
    pub fn migrating_words(&self, words: &[u32]) -> impl Iterator<Item = u32> {
        let nodes = self.nodes.iter().filter(|node| node.modes == Modes::MIGRATE);
        nodes.flat_map(|node| &words[node.words()]).copied()
    }

    /// The nodes for which `keep` holds.
    pub fn mask_of(&self, keep: impl Fn(&NodeLayout) -> bool) -> NodeMask {
        self.nodes.iter().filter(|node| keep(node)).fold(0, |mask, node| mask | node.mask())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct CallLayout {
    pub id: u16,
    pub declared_by: Option<TypeId>,
    pub caller: Caller,
    pub reliable: bool,
    pub set: FieldSet,
    pub name: String,
}

/// Finds a node's layout: its id, its table and its bit there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NodePlace {
    pub id: NodeId,
    pub table: u16,
    pub bit: u8,
}

#[derive(Clone, Debug)]
pub(crate) struct TypeLayout {
    pub id: ObjectType,
    pub tables: Range<u16>,
    /// Sorted by id.
    pub nodes: Vec<NodePlace>,
    pub calls: Vec<CallLayout>,
    /// The node with the object's position.
    pub locator: Option<NodePlace>,
    pub importance: Importance,
    pub resources: ResourcePolicy,
    pub has_references: bool,
    pub is_writable: bool,
}

impl TypeLayout {
    pub fn call(&self, key: Key) -> Option<(usize, &CallLayout)> {
        self.calls
            .iter()
            .enumerate()
            .find(|(_, call)| call.id == key.id && key.matches(call.declared_by))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub defs: Vec<TypeDef>,
    pub types: Vec<TypeLayout>,
    pub tables: Vec<UnitLayout>,
    pub by_id: FxHashMap<ObjectType, u16>,
    pub by_rust_type: FxHashMap<TypeId, u16>,
    pub node_count: usize,
    pub word_count: usize,
    pub has_inputs: bool,
    pub has_rewinds: bool,
    /// What the server sends at join.
    pub description: Vec<u8>,
}

impl Layout {
    #[inline]
    pub fn table(&self, table: u16) -> &UnitLayout {
        &self.tables[usize::from(table)]
    }

    #[inline]
    pub fn object_type(&self, type_index: u16) -> &TypeLayout {
        &self.types[usize::from(type_index)]
    }

    #[inline]
    pub fn at(&self, place: NodePlace) -> &NodeLayout {
        &self.table(place.table).nodes[usize::from(place.bit)]
    }

    /// The client-writable units of a type, with their tables.
    pub fn writable_units(&self, type_index: u16) -> impl Iterator<Item = (u16, &UnitLayout)> {
        let tables = self.object_type(type_index).tables.clone();
        tables.map(|table| (table, self.table(table))).filter(|(_, unit)| unit.def.client_writable)
    }

    /// A data node or collection by its id alone.
    #[inline(always)]
    pub fn node_by_id(&self, type_index: u16, id: NodeId) -> Option<&NodeLayout> {
        let nodes = &self.object_type(type_index).nodes;
        // Most types number their nodes from one, without gaps.
        let place = match nodes.get(usize::from(id.0).wrapping_sub(1)) {
            Some(&place) if place.id == id => place,
            _ => nodes[nodes.binary_search_by_key(&id, |place| place.id).ok()?],
        };
        Some(self.at(place))
    }

    #[inline(always)]
    pub fn node(
        &self,
        type_index: u16,
        key: Key,
        is_collection: bool,
    ) -> Result<&NodeLayout, Error> {
        match self.node_by_id(type_index, NodeId(key.id)) {
            Some(node)
                if key.matches(node.declared_by) && node.collection.is_some() == is_collection =>
            {
                Ok(node)
            }
            _ => Err(Error::NoSuchNode(NodeId(key.id))),
        }
    }

    pub fn type_of<T: 'static>(&self) -> Result<u16, Error> {
        let type_index = self.by_rust_type.get(&TypeId::of::<T>());
        type_index.copied().ok_or_else(|| Error::NotRegistered(std::any::type_name::<T>()))
    }

    pub fn type_by_id(&self, id: ObjectType) -> Result<u16, Error> {
        self.by_id.get(&id).copied().ok_or(Error::NoSuchType(id))
    }
}
