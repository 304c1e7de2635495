//! What a client's game is told.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use crate::cache::copy_words;
use crate::error::DisconnectReason;
use crate::ids::{NodeId, ObjectId, ObjectType, PlayerId, Tick};
use crate::schema::{ElementKey, FieldLayout, FieldSet, Invocation, SyncData};

/// The words that a node or an element had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Old {
    /// In the server's schema.
    pub type_index: u16,
    pub words: SmallVec<[u32; 12]>,
    pub long: Box<[u8]>,
}

impl Old {
    /// `None` if the words are not of this set, as those of another client's event may be.
    pub fn read<T: SyncData>(&self, set: &FieldSet, fields: &[FieldLayout]) -> Option<T> {
        (self.words.len() == set.specs.len()).then(|| set.read(fields, &self.words, &self.long))?
    }

    /// `SmallVec::from_slice` without its two calls.
    #[inline(always)]
    pub fn words_of(words: &[u32]) -> SmallVec<[u32; 12]> {
        let mut inline = [0; 12];
        let Some(front) = inline.get_mut(..words.len()) else { return SmallVec::from_slice(words) };
        copy_words(front, words);
        SmallVec::from_buf_and_len(inline, words.len())
    }
}

/// A data node has a new value, or has come or gone. `Client::old_value` reads the one before.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Whose node it is.
    pub object: ObjectId,
    /// Compare it with `Node::id`.
    pub node: NodeId,
    /// The tick of the state that brought the change.
    pub tick: Tick,
    /// `None` if the player did not have the node before.
    pub(crate) old: Option<Old>,
}

/// What happened to an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit {
    /// It is new.
    Added,
    /// It has a new value.
    Changed,
    /// It is gone.
    Removed,
    /// It has another place in its list.
    Moved,
}

/// An element was added, changed, moved or removed. `Client::old_element` reads what it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ElementChange {
    /// Whose collection it is.
    pub object: ObjectId,
    /// Compare it with `Collection::id`.
    pub node: NodeId,
    /// The element's key, if it is a `u64`. Another integer is cast, an id gives its bits, and text
    /// is 0: `Client::changed_key` reads them all.
    pub key: u64,
    /// What happened.
    pub edit: Edit,
    /// For an element of a list that was added or moved: the key of the one that it follows, once the
    /// events before this one are applied. `None` is the front.
    pub after: Option<u64>,
    /// The tick of the state that brought the change.
    pub tick: Tick,
    /// In the server's schema.
    pub(crate) type_index: u16,
    pub(crate) stored_key: ElementKey,
    pub(crate) old: Option<Box<Old>>,
}

/// What a client's game is told. For each object the order is: `Spawned`, then changes and calls,
/// then `Despawned`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The handshake is done.
    Connected {
        /// The id under which the server knows this client.
        player: PlayerId,
    },
    /// The session is over. The objects stay readable as they last were.
    Disconnected {
        /// Why.
        reason: DisconnectReason,
    },
    /// Every object that was in scope at the start, or at a `Server::request_sync`, has arrived.
    Synced,
    /// An object is complete and can be read. Its sub-objects came just before it.
    #[non_exhaustive]
    Spawned {
        /// The object.
        object: ObjectId,
        /// Its type.
        object_type: ObjectType,
        /// The key given to `Client::place`, if this is the game's own copy and not a new object.
        placed: Option<u64>,
        /// How long it waited for resources.
        waited: Duration,
        /// The key, if this is the server's copy of a predicted spawn. The game then draws that one.
        predicted: Option<u64>,
    },
    /// A data node has a new value.
    Changed(Change),
    /// An element of a collection was added, changed, moved or removed.
    Element(ElementChange),
    /// The server made a call.
    Call(Invocation),
    /// An object was despawned, or has left the scope. It could be read until this event was taken.
    #[non_exhaustive]
    Despawned {
        /// The object.
        object: ObjectId,
    },
    /// This player has become, or is no longer, an object's owner. Its private nodes and
    /// collections have all come or gone.
    OwnershipChanged {
        /// The object.
        object: ObjectId,
        /// Whether it is now.
        is_owner: bool,
    },
    /// The server sent a message.
    Message {
        /// Its content.
        bytes: Vec<u8>,
        /// Whether it was sent reliably.
        reliable: bool,
    },
    /// An object needs a resource. Load it, and call `Client::resource_ready`.
    ResourceNeeded {
        /// The archetype's, level's or resource's path.
        path: Arc<str>,
    },
    /// An object that was spawned without its resources now has them.
    ResourcesReady {
        /// The object.
        object: ObjectId,
    },
    /// An object will not be spawned in this stay in the scope.
    SpawnCancelled {
        /// The object.
        object: ObjectId,
    },
    /// An object that was placed in a level no longer exists. The game should drop its own copy,
    /// whose key no later event has.
    Destroyed {
        /// The level's path, a slash and the object's name.
        path: Arc<str>,
        /// The key given to `Client::place`, if any.
        placed: Option<u64>,
    },
    /// The object that a reference names has been spawned.
    ReferenceResolved {
        /// The object with the reference.
        holder: ObjectId,
        /// The node that holds it.
        node: NodeId,
        /// The object that it names.
        target: ObjectId,
    },
    /// The object that a reference names has been despawned.
    ReferenceBroken {
        /// The object with the reference.
        holder: ObjectId,
        /// The node that holds it.
        node: NodeId,
        /// The object that it names.
        target: ObjectId,
    },
    /// This player now writes the object's client-writable units.
    AuthorityGained {
        /// The object.
        object: ObjectId,
    },
    /// This player no longer writes the object. After a `Despawned` it is left out.
    AuthorityLost {
        /// The object.
        object: ObjectId,
    },
    /// The server overruled this player's writes. The object now reads as the server has it.
    WriteOverruled {
        /// The object.
        object: ObjectId,
        /// Whether the write was undone, and not corrected.
        rejected: bool,
    },
    /// An object has got a removable node, or this player has joined the node's audience.
    NodeAdded(Change),
    /// An object has lost a removable node, or this player has left the node's audience.
    NodeRemoved(Change),
    /// An object was attached, moved to another parent, or detached. The game has both parents.
    #[non_exhaustive]
    ParentChanged {
        /// The object.
        object: ObjectId,
        /// Its new parent.
        parent: Option<ObjectId>,
        /// The one that it had.
        before: Option<ObjectId>,
    },
    /// A predicted spawn has ended, as no copy has come in time, or a replay did not spawn it again.
    #[non_exhaustive]
    SpawnRefused {
        /// Its id on this client.
        object: ObjectId,
        /// What the game has named it.
        key: u64,
    },
}
