//! A world's changes as bytes, and what is built on them: mirrors, recordings, replays and edges.
//!
//! [`Server::start_feed`](crate::Server::start_feed) turns the feed on, and a [`Mirror`] applies it. A
//! [`Recorder`] or a [`Ring`] keeps it, and a [`Replay`] plays a [`Recording`] to a client of its own.
//! An [`Edge`] serves an origin's world to players on another machine.

mod mirror;
mod recorder;
mod recording;
mod replay;
mod survey;

pub use self::mirror::Mirror;
pub use self::recorder::{Recorder, Ring};
pub use self::recording::Recording;
pub use self::replay::{Replay, View};
pub use self::survey::{NodeSurvey, Survey, TypeSurvey};
pub use crate::server::feed::edges::{
    Edge, EdgeConfig, EdgeJoin, EdgeStats, Gateway, Knock, Subject,
};
pub use crate::server::feed::{FeedError, FeedHeader};
