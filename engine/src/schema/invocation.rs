use crate::ids::{ObjectId, Tick};

/// A call that has arrived. `Server::args` and `Client::args` read its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation {
    /// The object that it is aimed at.
    pub object: ObjectId,
    /// Compare it with `Call::id`.
    pub id: u16,
    /// The server's tick when it was made; for a player's call, the newest tick that the player had.
    pub tick: Tick,
    /// In the server's schema.
    pub(crate) type_index: u16,
    pub(crate) words: Vec<u32>,
    pub(crate) long: Vec<u8>,
}
