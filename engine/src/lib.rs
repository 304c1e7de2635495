//! A lock-free, data-oriented replication engine for game servers.
//!
//! Describe your objects with [`SyncTree`](macro@SyncTree) and build a [`Schema`]. A [`Server`] holds
//! the world; in each frame it [ingests](Server::ingest), the game writes, and it
//! [ticks](Server::tick). A [`Client`] holds one player's copy, and tells the game what happens to it
//! as [`ClientEvent`]s. [`sim`] joins the two by bad links, for tests, and `feed` records a game or
//! serves it from other machines.
//!
//! The crate does no I/O, reads no clock and has no global state: the host brings the datagrams and
//! the [`Time`]. It neither encrypts nor authenticates; `syncgrove-net` does both.

#![forbid(unsafe_code)]

// The derives name this crate by its path, also when they are used inside it.
extern crate self as syncgrove;

mod bit_set;
mod bits;
mod cache;
mod client;
mod elements;
mod error;
#[cfg(feature = "schema-file")]
pub mod feed;
#[cfg(test)]
mod forged;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(any(test, feature = "fuzzing"))]
mod golden;
mod headroom;
mod ids;
pub mod limits;
mod link;
mod schema;
mod server;
mod setters;
pub mod sim;
mod sync;
mod wire;

pub use client::blend::{BlendConfig, BlendDelay, BlendMode, ErrorSmoothing, Pose};
pub use client::replica::{Change, ClientEvent, Edit, ElementChange};
pub use client::{Client, ClientConfig, ClientStats, Partial, PredictedSpawn, Rollback, Step};
pub use error::{DisconnectReason, Error, ReceiveError};
pub use ids::{GroupId, NodeId, ObjectId, ObjectType, PlayerId, Tick, Time, WorldId};
pub use link::{Datagrams, Delivery};
pub use schema::Invocation;
#[cfg(feature = "schema-file")]
pub use schema::SchemaFileError;
pub use schema::{
    Audience, Call, CallDef, Caller, Collection, Content, FieldDef, FieldKind, Importance, Input,
    Map, Modes, Node, NodeDef, Real, ResourcePolicy, Role, Schema, SchemaBuilder, SchemaError, Set,
    Subtree, SyncData, SyncTree, TypeDef, UnitDef, Value, When,
};
pub use server::Threads;
pub use server::authority::{AuthorityConfig, HandOverCause, Succession};
pub use server::player::schedule::Bandwidth;
pub use server::world::store::Writer;
pub use server::world::{Exclusion, Grid, GroupKind, Plane, Relevance, Viewpoint, Visibility};
pub use server::{
    Config, Explanation, Inbox, InputStats, NodeStats, Outbox, PlayerOptions, PlayerStats,
    Recipients, Server, ServerEvent, SpawnOptions, TickInput, TickStats,
};
pub use syncgrove_derive::{SyncData, SyncTree};

/// What the derive, the tool and the C interface build on. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::schema::{FieldReader, FieldWriter, Hints, NodeSink, NodeSource, Within};
    #[cfg(feature = "_bevy")]
    pub use crate::schema::{Fields, HeldInput, as_entity, as_reference};
    pub use crate::schema::{enum_fields, key_kind, member_fields, node_fields, parent_node};
    #[cfg(feature = "schema-file")]
    pub use crate::schema::{read_toml, table};
    pub use crate::server::batch::{Probe, ProbeEvent};
}

/// The same cases on every run, and no regression files.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
