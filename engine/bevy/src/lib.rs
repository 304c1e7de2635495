//! Replicates Bevy's entities with [`syncgrove`].
//!
//! Add [`SyncPlugin`], and register components, events and inputs with [`SyncAppExt`]. An app is a
//! server while it has a [`SyncServer`], and a client while it has a [`SyncClient`]. The server's
//! entities that are marked [`Replicated`] then appear on its clients. [`sim`] joins apps in memory,
//! for tests.

#![expect(clippy::type_complexity, reason = "a system's queries read best in its signature")]

mod access;
mod app;
mod client;
mod codec;
mod components;
mod error;
mod events;
mod input;
mod protocol;
mod rule;
mod server;
pub mod sim;

pub use app::{SyncAppExt, SyncPlugin, SyncSystems};
pub use client::SyncClient;
pub use components::{
    AudienceGroup, Group, InGroups, InWorld, LocalPlayer, Mine, Owned, Owner, Player, Predicted,
    Replica, Replicated, Scope, Viewer,
};
pub use error::{StartError, SyncError};
pub use events::{
    Channel, Connected, Disconnected, FromPlayer, PlayerLeft, RolledBack, SyncCommandsExt, Synced,
    To,
};
pub use input::{NextInput, Received, SyncTick};
pub use rule::Rule;
pub use server::SyncServer;

/// What most games use.
pub mod prelude {
    pub use syncgrove::{Audience, ClientConfig, Config, GroupKind, Relevance, SyncData};
    #[cfg(feature = "net")]
    pub use syncgrove_net::{Identity, NetConfig, Trust};

    pub use crate::{
        AudienceGroup, Channel, Connected, Disconnected, FromPlayer, Group, InGroups, InWorld,
        LocalPlayer, Mine, NextInput, Owned, Owner, Player, PlayerLeft, Predicted, Received,
        Replica, Replicated, RolledBack, Rule, Scope, SyncAppExt, SyncClient, SyncCommandsExt,
        SyncError, SyncPlugin, SyncServer, SyncSystems, SyncTick, Synced, To, Viewer,
    };
}
