//! Where a run's frames come from.

use std::time::Duration;

use syncgrove::{Client, Error, Grid, Invocation, NodeId, ObjectId, Schema, Server, Time};

/// What is known of a run before its first frame.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Names the run in its summary.
    pub name: String,
    /// The schema of both ends.
    pub schema: Schema,
    /// The places for objects. A slot holds at most one object at a time.
    pub slots: usize,
    /// About the most objects that one player has at once.
    pub objects_in_view: usize,
    /// The count of players.
    pub players: usize,
    /// The usual time between two ticks.
    pub interval: Duration,
    /// A player must have the objects this near on the x-y plane. Without it, all of them.
    pub view_radius: Option<f64>,
    /// The server's grid. Whatever its plane, a source's own positions have the height last.
    pub grid: Grid,
    /// Each player's budget, unless the settings give one.
    pub budget_kbit: Option<u32>,
    /// The frames between the join and the measured ones.
    pub warm_up_ticks: u32,
    /// The frames to measure, unless the settings say otherwise.
    pub ticks: u32,
}

/// The slots that one frame touches.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The time since the tick before.
    pub interval: Duration,
    /// Their objects are despawned.
    pub despawned: Vec<u32>,
    /// They get a new object, after the despawns.
    pub spawned: Vec<u32>,
    /// A quantized value of their object changes. A slot may be listed more than once.
    pub written: Vec<u32>,
}

/// A world that changes frame by frame, and knows its own truth without asking the server.
pub trait Source: Send + Sync {
    /// It must not change during a run.
    fn plan(&self) -> &Plan;

    /// Prepares the next frame, or returns `None` at the end. The first frame is the world that the
    /// players join. Not timed.
    fn advance(&mut self) -> Option<Changes>;

    /// Writes the prepared frame, and keeps `objects`, which is by slot, up to date. Timed.
    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error>;

    /// Lets a player act, once in each tick in which the world runs.
    fn steer(&self, _player: usize, _client: &mut Client, _objects: &[Option<ObjectId>]) {}

    /// Runs a client's own ticks, in each of its frames.
    fn simulate(&self, _client: &mut Client, _now: Time) {}

    /// Takes a player's call on the server. Timed.
    fn hear(&self, _server: &Server, _call: &Invocation) {}

    /// Where the object in an occupied slot is.
    fn position(&self, slot: u32) -> [f64; 3];

    /// Whether the slot's object is anywhere at all. If not, every player must have it.
    fn is_placed(&self, _slot: u32) -> bool {
        true
    }

    /// The occupied slots that a player must have at any distance, as for its team.
    fn shown_to(&self, _player: usize) -> Vec<u32> {
        Vec::new()
    }

    /// Where a player looks from, if anywhere.
    fn eye(&self, player: usize) -> Option<[f64; 3]>;

    /// A node of the unit whose tick tells how old a copy of the slot's object is.
    fn clock_node(&self, slot: u32) -> NodeId;

    /// How long a client takes to load a resource that an object needs.
    fn load_time(&self, _resource: &str) -> Duration {
        Duration::ZERO
    }

    /// Whether the client's copy of `object` has the true values of `slot`.
    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool;
}
