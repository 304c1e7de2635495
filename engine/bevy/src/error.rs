//! What can go wrong.

use bevy_ecs::prelude::*;
use syncgrove::{Error, SchemaError};

/// Why a server or a client cannot be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The app lacks one of the two plug-ins.
    #[error("add `SyncPlugin` and Bevy's `TimePlugin` first")]
    MissingPlugin,
    /// Something that was registered cannot be sent.
    #[error(transparent)]
    Schema(#[from] SchemaError),
    /// A setting is out of its range.
    #[error(transparent)]
    Engine(#[from] Error),
    /// The transport cannot start.
    #[cfg(feature = "net")]
    #[error(transparent)]
    Net(#[from] syncgrove_net::NetError),
}

/// Triggered, and logged, when something could not be sent or read. All else goes on.
#[derive(Event, Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{what}`{}: {cause}", .entity.map(|entity| format!(" of {entity}")).unwrap_or_default())]
#[non_exhaustive]
pub struct SyncError {
    /// The name of the component, the event or the input.
    pub what: String,
    /// The entity that it concerns, if one does.
    pub entity: Option<Entity>,
    /// Why.
    pub cause: Error,
}

impl SyncError {
    pub(crate) fn new(what: &str, entity: impl Into<Option<Entity>>, cause: Error) -> Self {
        Self { what: what.into(), entity: entity.into(), cause }
    }

    pub(crate) fn report(self, world: &mut World) {
        log::error!("{self}");
        world.trigger(self);
    }
}
