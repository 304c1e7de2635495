//! The components by which a game steers replication, and those that it is given.

use bevy_ecs::prelude::*;
use syncgrove::{GroupKind, PlayerId, Relevance, WorldId};

/// Marks an entity of the server that clients get. Taking it away despawns their copies.
#[derive(Component, Clone, Copy, Debug, Default)]
#[component(on_add = crate::server::note_marked, on_remove = crate::server::note_marked)]
pub struct Replicated;

/// Marks a client's copy of one of the server's entities.
#[derive(Component, Debug)]
#[non_exhaustive]
pub struct Replica;

/// A connected player, on the server. Despawning it disconnects the player.
#[derive(Component, Debug)]
#[component(immutable)]
pub struct Player {
    pub(crate) id: Option<PlayerId>,
    pub(crate) token: Vec<u8>,
}

impl Player {
    /// What the engine's own calls take. A [`LocalPlayer`] has none.
    pub fn id(&self) -> Option<PlayerId> {
        self.id
    }

    /// What the client gave to `SyncClient::connect`.
    pub fn token(&self) -> &[u8] {
        &self.token
    }
}

/// Spawn one for a host that also plays. It is a [`Player`] whose inputs and events take no link.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(Player = Player { id: None, token: Vec::new() })]
pub struct LocalPlayer;

/// The [`Player`] who steers this entity and gets its owner-only components. It holds for the
/// descendants too, down to one with an owner of its own. A player always has a root that it owns.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[relationship(relationship_target = Owned)]
pub struct Owner(pub Entity);

/// The entities that name this player as their [`Owner`]. They outlive it.
#[derive(Component, Debug)]
#[relationship_target(relationship = Owner)]
pub struct Owned(Vec<Entity>);

impl std::ops::Deref for Owned {
    type Target = [Entity];

    fn deref(&self) -> &[Entity] {
        &self.0
    }
}

/// Marks what this app's player owns, on a client or a host.
#[derive(Component, Debug)]
#[non_exhaustive]
pub struct Mine;

/// Has a client simulate this entity's predicted components ahead of the server. Both ends need it,
/// as it has the server round them after each tick as the client does. An input brings it along.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Predicted;

/// Has a player see from this entity's place. It reveals what has the scope `Relevance::Near`.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
pub struct Viewer {
    /// The [`Player`].
    pub player: Entity,
    /// How far it sees, on the plane of `Config::grid`.
    pub radius: f64,
}

/// Which players have this entity and its descendants, down to one with a scope of its own. Without it,
/// `Config::relevance` says.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct Scope(pub Relevance);

/// The world, such as a match or a map, of a [`Player`], or of an entity and its descendants.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct InWorld(pub WorldId);

/// Makes this entity a group: the players in it have the entities in it.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct Group(pub GroupKind);

/// The [`Group`]s that this player or entity is in.
#[derive(Component, Clone, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct InGroups(pub Vec<Entity>);

/// The [`Group`] whose players get the `Audience::Group` components of this entity and its descendants.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[component(immutable)]
pub struct AudienceGroup(pub Entity);
