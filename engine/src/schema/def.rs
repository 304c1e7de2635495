//! Sync trees as their author states them.

use std::any::TypeId;
use std::ops::BitOr;

use super::field::{FieldDef, FieldKind};
use crate::ids::{NodeId, ObjectType};

/// The walks of a tree that carry a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modes(pub(crate) u8);

impl Modes {
    /// Sent when the object enters a player's scope.
    pub const CREATE: Self = Self(1);
    /// Sent when it changes. Needs [`Self::CREATE`].
    pub const UPDATE: Self = Self(2);
    /// A change sends its unit at once, ahead of its rate. Needs [`Self::UPDATE`].
    pub const CRITICAL: Self = Self(4);
    /// Passed from one authority to the next and to nobody else. Stands alone.
    pub const MIGRATE: Self = Self(8);
    /// Compared when the server verifies a replica. Needs [`Self::CREATE`].
    pub const CHECKSUM: Self = Self(16);

    /// An ordinary node: created, updated and verified.
    pub const DEFAULT: Self = Self(1 | 2 | 16);
    /// A node that is fixed at spawn.
    pub const INIT_ONLY: Self = Self(1 | 16);

    /// Whether every mode of `other` is in the set.
    #[inline]
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Modes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Which of the players who have an object get one of its nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// All of them.
    #[default]
    Everyone,
    /// The object's owner.
    Owner,
    /// All but the owner.
    Others,
    /// The members of the group given to `Server::set_audience`.
    Group,
}

/// A step of priority when a budget is short. Those of a type, an object and a player's view of it
/// add up; each step weighs as much as half or twice the distance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Importance {
    /// Two steps down.
    Lowest = -2,
    /// One step down.
    Low = -1,
    /// No change.
    #[default]
    Normal = 0,
    /// One step up.
    High = 1,
    /// Two steps up.
    Highest = 2,
}

/// What a client does with an object whose resources are not ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourcePolicy {
    /// Spawns it once they are.
    #[default]
    Wait,
    /// Spawns it now, and says when they are ready.
    Degrade,
    /// Does not spawn it, until it enters the scope again.
    Cancel,
}

/// The settings of a unit: a subtree that is sent, acknowledged and applied whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnitDef {
    /// Changes go out on every 2^`level`-th tick.
    pub level: u8,
    /// Whether a player with authority over the object writes this unit.
    pub client_writable: bool,
}

impl UnitDef {
    /// Sets [`Self::level`].
    pub fn level(self, level: u8) -> Self {
        Self { level, ..self }
    }

    /// Sets [`Self::client_writable`].
    pub fn client_writable(self) -> Self {
        Self { client_writable: true, ..self }
    }
}

/// What is in a node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Content {
    /// Other nodes. One bit skips them all when none has changed.
    Parent(Vec<NodeDef>),
    /// Fields that change together.
    Data(Vec<FieldDef>),
    /// Elements in an order of the game's choice, each with a key that stays.
    List {
        /// The most elements.
        max_len: u32,
        /// The fields of an element.
        element: Vec<FieldDef>,
    },
    /// Elements under keys of the game's choice: see [`NodeDef::key`]. Without fields it is a set.
    Map {
        /// The most elements.
        max_len: u32,
        /// The fields of an element.
        element: Vec<FieldDef>,
    },
}

/// One node of a sync tree. A parent's modes and audience pass to the children that set none.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeDef {
    /// Identifies the node across versions of a schema.
    pub id: NodeId,
    /// For messages and statistics.
    pub name: String,
    /// What is in it.
    pub content: Content,
    /// When it is sent.
    pub modes: Modes,
    /// Who gets it.
    pub audience: Audience,
    /// Makes this subtree a unit of its own. A collection is one without [`Self::same_unit`].
    pub unit: Option<UnitDef>,
    /// A write of an equal value is sent too, and raises a change event.
    pub every_write: bool,
    /// Carries the time of its sample and its teleports, for exact blending. Costs two bits.
    pub smooth: bool,
    /// Makes a data node optional: an object lacks it until it is written, and can lose it again.
    pub removable: bool,
    /// Keeps a collection in the unit of the nodes around it, so that they change together.
    pub same_unit: bool,
    /// What the keys of a map are, if not `u64`: integers, text or references.
    pub key: Option<FieldKind>,
    /// The server keeps its recent past, for `Server::rewound`. With a position it is smooth too.
    pub rewind: bool,
    pub(crate) declared_by: Option<TypeId>,
}

impl NodeDef {
    /// An ordinary node that everyone gets.
    pub fn new(id: u16, name: impl Into<String>, content: Content) -> Self {
        Self {
            id: NodeId(id),
            name: name.into(),
            content,
            modes: Modes::DEFAULT,
            audience: Audience::Everyone,
            unit: None,
            every_write: false,
            smooth: false,
            removable: false,
            same_unit: false,
            key: None,
            rewind: false,
            declared_by: None,
        }
    }

    /// A data node.
    pub fn data(
        id: u16,
        name: impl Into<String>,
        fields: impl IntoIterator<Item = FieldDef>,
    ) -> Self {
        Self::new(id, name, Content::Data(fields.into_iter().collect()))
    }

    /// A parent node.
    pub fn parent(
        id: u16,
        name: impl Into<String>,
        children: impl IntoIterator<Item = Self>,
    ) -> Self {
        Self::new(id, name, Content::Parent(children.into_iter().collect()))
    }

    /// Sets [`Self::modes`].
    pub fn modes(self, modes: Modes) -> Self {
        Self { modes, ..self }
    }

    /// Sets [`Self::audience`].
    pub fn audience(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// Sets [`Self::unit`].
    pub fn unit(self, unit: UnitDef) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Sets [`Self::every_write`].
    pub fn every_write(self) -> Self {
        Self { every_write: true, ..self }
    }

    /// Sets [`Self::smooth`].
    pub fn smooth(self) -> Self {
        Self { smooth: true, ..self }
    }

    /// Sets [`Self::removable`].
    pub fn removable(self) -> Self {
        Self { removable: true, ..self }
    }

    /// Sets [`Self::same_unit`].
    pub fn same_unit(self) -> Self {
        Self { same_unit: true, ..self }
    }

    /// Sets [`Self::rewind`].
    pub fn rewind(self) -> Self {
        Self { rewind: true, ..self }
    }

    /// Sets [`Self::key`].
    pub fn key(self, kind: FieldKind) -> Self {
        Self { key: Some(kind), ..self }
    }

    #[doc(hidden)]
    pub fn declared_by<Tree: 'static>(self) -> Self {
        Self { declared_by: Some(TypeId::of::<Tree>()), ..self }
    }
}

/// Who makes a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// The server, to the owner, to one player or to all who have the object.
    Server,
    /// The object's owner, to the server.
    Owner,
    /// Any player who has the object, to the server.
    AnyPlayer,
    /// The object's owner, once in each tick. It is read with `Server::input`, and raises no event.
    Input,
}

/// A remote procedure call on the objects of a type.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallDef {
    /// Identifies the call within its type, across versions of a schema.
    pub id: u16,
    /// For messages.
    pub name: String,
    /// Who may make it.
    pub caller: Caller,
    /// An unreliable call is sent once and may be lost.
    pub reliable: bool,
    /// Its arguments.
    pub args: Vec<FieldDef>,
    pub(crate) declared_by: Option<TypeId>,
}

impl CallDef {
    /// A reliable call.
    pub fn new(
        id: u16,
        name: impl Into<String>,
        caller: Caller,
        args: impl IntoIterator<Item = FieldDef>,
    ) -> Self {
        Self {
            id,
            name: name.into(),
            caller,
            reliable: true,
            args: args.into_iter().collect(),
            declared_by: None,
        }
    }

    /// An input. It has an id among those of the calls.
    pub fn input(
        id: u16,
        name: impl Into<String>,
        args: impl IntoIterator<Item = FieldDef>,
    ) -> Self {
        Self::new(id, name, Caller::Input, args)
    }

    /// Clears [`Self::reliable`].
    pub fn unreliable(self) -> Self {
        Self { reliable: false, ..self }
    }

    #[doc(hidden)]
    pub fn declared_by<Tree: 'static>(self) -> Self {
        Self { declared_by: Some(TypeId::of::<Tree>()), ..self }
    }
}

/// An object type: the root of a sync tree.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TypeDef {
    /// Identifies the type across versions of a schema.
    pub id: ObjectType,
    /// For messages and statistics.
    pub name: String,
    /// The nodes below the root.
    pub nodes: Vec<NodeDef>,
    /// The calls on its objects, and their inputs.
    pub calls: Vec<CallDef>,
    /// The unit of every node that is not split off.
    pub unit: UnitDef,
    /// The priority of its objects.
    pub importance: Importance,
    /// What a client does while an object's resources are not ready. The client's schema decides.
    pub resources: ResourcePolicy,
}

impl TypeDef {
    /// A type with no calls and default settings.
    pub fn new(id: u16, name: impl Into<String>, nodes: impl IntoIterator<Item = NodeDef>) -> Self {
        Self {
            id: ObjectType(id),
            name: name.into(),
            nodes: nodes.into_iter().collect(),
            calls: Vec::new(),
            unit: UnitDef::default(),
            importance: Importance::Normal,
            resources: ResourcePolicy::Wait,
        }
    }

    /// Adds a call or an input.
    pub fn call(mut self, call: CallDef) -> Self {
        self.calls.push(call);
        self
    }

    /// Sets [`Self::unit`].
    pub fn unit(self, unit: UnitDef) -> Self {
        Self { unit, ..self }
    }

    /// Sets [`Self::importance`].
    pub fn importance(self, importance: Importance) -> Self {
        Self { importance, ..self }
    }

    /// Sets [`Self::resources`].
    pub fn resources(self, resources: ResourcePolicy) -> Self {
        Self { resources, ..self }
    }
}
