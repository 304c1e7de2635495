//! Rust types as sync trees, and typed handles to their parts.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;

use super::SchemaError;
use super::data::SyncData;
use super::def::TypeDef;
use super::field::Value;
use crate::error::Error;
use crate::ids::NodeId;

/// A struct whose members are the nodes of an object type. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sync tree",
    note = "derive `SyncTree` for it"
)]
pub trait SyncTree: Sized + 'static {
    /// The type's id is left at 0.
    #[doc(hidden)]
    fn describe() -> Result<TypeDef, SchemaError>;
    #[doc(hidden)]
    fn write_nodes(&self, out: &mut impl NodeSink) -> Result<(), Error>;
    #[doc(hidden)]
    fn read_nodes(input: &impl NodeSource) -> Option<Self>;
}

/// Takes the nodes of a new object.
pub trait NodeSink {
    /// Takes a data node.
    fn node<T: SyncData>(&mut self, node: Node<T>, value: &T) -> Result<(), Error>;
    /// Takes one element. A list's keys count from 0.
    fn element<T: SyncData>(
        &mut self,
        collection: Collection<T>,
        key: u64,
        value: &T,
    ) -> Result<(), Error>;
}

/// Gives the nodes of an object.
pub trait NodeSource {
    /// Gives a data node, or its default if this end does not get it.
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T>;
    /// Gives the elements in the order of their keys.
    fn elements<T: SyncData>(&self, collection: Collection<T>) -> Option<Vec<(u64, T)>>;
}

/// A handle without its value type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    pub id: u16,
    /// The Rust type that declared it, so that it is not mistaken for another type's equal id.
    pub declared_by: Option<TypeId>,
}

impl Key {
    #[inline]
    pub fn matches(self, declared_by: Option<TypeId>) -> bool {
        self.declared_by == declared_by || self.declared_by.is_none() || declared_by.is_none()
    }
}

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// The derive makes one as a constant of the tree. For a run-time schema use [`Self::new`].
        pub struct $name<T = Vec<Value>> {
            pub(crate) key: Key,
            value: PhantomData<fn(T) -> T>,
        }

        impl<T> $name<T> {
            /// The handle with this id, in whichever type it is used on.
            pub const fn new(id: u16) -> Self {
                Self { key: Key { id, declared_by: None }, value: PhantomData }
            }

            #[doc(hidden)]
            pub const fn declared_by<Tree: 'static>(id: u16) -> Self {
                Self { key: Key { id, declared_by: Some(TypeId::of::<Tree>()) }, value: PhantomData }
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.key.id).finish()
            }
        }
    };
}

handle!(
    /// Names a data node whose value is a `T`.
    Node
);
handle!(
    /// Names a list or a map whose elements are `T`.
    Collection
);
handle!(
    /// Names a call whose arguments are a `T`.
    Call
);

impl<T> Node<T> {
    /// The id that events name.
    pub const fn id(self) -> NodeId {
        NodeId(self.key.id)
    }
}

impl<T> Collection<T> {
    /// The id that events name.
    pub const fn id(self) -> NodeId {
        NodeId(self.key.id)
    }
}

impl<T> Call<T> {
    /// The id that events name.
    pub const fn id(self) -> u16 {
        self.key.id
    }
}
