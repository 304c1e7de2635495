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
    note = "derive `SyncTree` for it, or mend the error in its derive",
    note = "a `parent` is one struct: for several, write a member with an `id_offset` for each"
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

    /// Takes a removable node that the object lacks.
    fn absent<T>(&mut self, _: Node<T>) -> Result<(), Error> {
        Ok(())
    }

    /// Takes one element that has a number for its key. A list's keys count from 0.
    fn element<T: SyncData>(
        &mut self,
        of: Collection<T>,
        key: u64,
        value: &T,
    ) -> Result<(), Error> {
        self.entry(of.into(), &key, value)
    }

    /// Takes one element of a map or a set.
    fn entry<K: SyncData, T: SyncData>(
        &mut self,
        of: Map<K, T>,
        _: &K,
        _: &T,
    ) -> Result<(), Error> {
        Err(Error::NoSuchNode(of.id()))
    }
}

/// Gives the nodes of an object.
pub trait NodeSource {
    /// Gives a data node, or its default if this end does not get it. A removable one has none.
    fn node<T: SyncData>(&self, node: Node<T>) -> Option<T>;
    /// Gives the elements in order.
    fn elements<K: SyncData, T: SyncData>(&self, collection: Map<K, T>) -> Option<Vec<(K, T)>>;
}

/// Names a `parent` member that has an `id_offset`, as one of two of the same type must.
///
/// The derive makes one as a constant of the outer tree. Give it to `within` of an inner constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Subtree {
    id_offset: u16,
}

impl Subtree {
    /// The subtree whose nodes and calls have their own ids plus this.
    pub const fn new(id_offset: u16) -> Self {
        Self { id_offset }
    }

    /// `None` past the last id.
    pub(super) fn shift(self, id: u16) -> Option<u16> {
        id.checked_add(self.id_offset)
    }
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
    ($(#[$doc:meta])* $name:ident<$($type:ident),*>) => {
        $(#[$doc])*
        ///
        /// The derive makes one as a constant of the tree. For a run-time schema use [`Self::new`].
        pub struct $name<$($type = Vec<Value>),*> {
            pub(crate) key: Key,
            value: ($(PhantomData<fn($type) -> $type>,)*),
        }

        impl<$($type),*> $name<$($type),*> {
            const fn of(id: u16, declared_by: Option<TypeId>) -> Self {
                let value = ($(PhantomData::<fn($type) -> $type>,)*);
                Self { key: Key { id, declared_by }, value }
            }

            /// The handle with this id, in whichever type it is used on.
            pub const fn new(id: u16) -> Self {
                Self::of(id, None)
            }

            /// The same in one subtree of an outer type: `Hand::GRIP.within(Hero::LEFT)`.
            #[must_use]
            pub const fn within(self, subtree: Subtree) -> Self {
                let key = Key { id: self.key.id.wrapping_add(subtree.id_offset), ..self.key };
                Self { key, value: self.value }
            }

            #[doc(hidden)]
            pub const fn declared_by<Tree: 'static>(id: u16) -> Self {
                Self::of(id, Some(TypeId::of::<Tree>()))
            }
        }

        impl<$($type),*> Clone for $name<$($type),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($type),*> Copy for $name<$($type),*> {}

        impl<$($type),*> fmt::Debug for $name<$($type),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.key.id).finish()
            }
        }
    };
}

handle!(
    /// Names a data node whose value is a `T`.
    Node<T>
);
handle!(
    /// Names a list, or a map with `u64` keys, whose elements are `T`.
    Collection<T>
);
handle!(
    /// Names a map from `K` to `T`. At run time a key is a `Vec` of one [`Value`].
    Map<K, T>
);
handle!(
    /// Names a call whose arguments are a `T`.
    Call<T>
);
handle!(
    /// Names an input whose value is a `T`.
    Input<T>
);

/// Names a set of `K`, which is a map whose elements have no fields.
pub type Set<K = Vec<Value>> = Map<K, ()>;

impl<T> From<Collection<T>> for Map<u64, T> {
    fn from(collection: Collection<T>) -> Self {
        Self::of(collection.key.id, collection.key.declared_by)
    }
}

impl<K, T> Map<K, T> {
    /// The id that events name.
    pub const fn id(self) -> NodeId {
        NodeId(self.key.id)
    }
}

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
