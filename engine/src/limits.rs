//! The fixed limits of the engine. Those that a host can change are in its configuration.

use std::time::Duration;

/// The version of the datagram format. Peers with different versions refuse each other.
pub const WIRE_VERSION: u16 = 2;
/// The version of the format of recordings. Every later release reads it too.
pub const FEED_VERSION: u16 = 1;

/// Object types in a schema.
pub const MAX_TYPES: usize = 4096;
/// Units in an object type.
pub const MAX_UNITS_PER_TYPE: usize = 15;
/// Data nodes in a unit.
pub const MAX_NODES_PER_UNIT: usize = 64;
/// Fields in a node, a collection's element or a call.
pub const MAX_FIELDS: usize = 256;
/// Variants in an enum.
pub const MAX_VARIANTS: usize = 4096;
/// Calls in an object type.
pub const MAX_CALLS_PER_TYPE: usize = 256;
/// Levels of parent nodes above a data node.
pub const MAX_TREE_DEPTH: usize = 8;
/// Bytes in the name of a type, node, field, variant or call.
pub const MAX_NAME_BYTES: usize = 128;
/// Bytes in the description of a schema that the server sends at join.
pub const MAX_SCHEMA_BYTES: usize = 1 << 20;
/// Bytes in the text of a schema file.
pub const MAX_SCHEMA_FILE_BYTES: usize = 16 << 20;
/// Nodes, fields and calls in a schema. Each takes some hundred bytes once it is laid out, so the
/// limit on the description's bytes alone would let a server fill a client's memory.
pub const MAX_SCHEMA_PARTS: usize = 1 << 16;
/// Stored bytes of all nodes, one element of each collection and the arguments of each call, in all
/// types together, long fields aside.
pub const MAX_SCHEMA_STATE_BYTES: usize = 1 << 20;
/// The longest text or byte field that is stored in the columns. A longer one makes its unit large.
pub const MAX_SHORT_BYTES: u32 = 255;
/// Stored bytes of a unit that travels inside one datagram. A bigger unit is large.
pub const MAX_SMALL_UNIT_BYTES: usize = 512;
/// Bytes in a large unit or a collection at its greatest size.
pub const MAX_LARGE_UNIT_BYTES: usize = 4 << 20;
/// Large units and collections that one player can have in transfer at once.
pub const MAX_TRANSFERS: usize = 256;
/// Bytes in a reliable message.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Bytes in an unreliable message, and in the arguments of any call.
pub const MAX_UNRELIABLE_BYTES: usize = 64 << 10;
/// Bytes in a datagram.
pub const MAX_DATAGRAM_BYTES: usize = 16 << 10;
/// Bytes of text in a reason for a disconnect. The rest is cut off.
pub const MAX_REASON_BYTES: usize = 240;
/// Sub-objects directly below one object.
pub const MAX_SUB_OBJECTS: usize = 32;
/// Levels of sub-objects below an object.
pub const MAX_SUB_OBJECT_DEPTH: usize = 4;
/// Resources that an object names, besides its archetype and level.
pub const MAX_RESOURCES: usize = 4;
/// Bytes in a path.
pub const MAX_PATH_BYTES: usize = 512;
/// Distinct paths, with those that they are nested in.
pub const MAX_PATHS: usize = 1 << 20;
/// Metres, or metres per second, on each axis of a position or a velocity without a range that a
/// player writes. Poses then fit an `f32`.
pub const MAX_WRITTEN_MOTION: f64 = 1e30;
/// Viewpoints of one player.
pub const MAX_VIEWPOINTS: usize = 8;
/// Groups on a server.
pub const MAX_GROUPS: usize = 1 << 20;
/// The slowest update level: a change waits for at most 2 to this power ticks.
pub const MAX_UPDATE_LEVEL: u8 = 8;
/// Ticks of history that deltas can be taken against.
pub const MAX_HISTORY_TICKS: u32 = 512;
/// Objects with reliable calls that one player has yet to run.
pub const MAX_CALLED_OBJECTS: usize = 1 << 16;
/// Calls that a replica holds for one object that waits for its resources.
pub const MAX_WAITING_CALLS: usize = 1024;
/// Bytes of messages, calls and transfers that may wait to be polled, for each of `max_events`.
pub const MAX_BYTES_PER_EVENT: usize = 256;
/// Stored bytes of one input.
pub const MAX_INPUT_BYTES: usize = 96;
/// Inputs that one player steers with at once, each of one object.
pub const MAX_INPUTS: usize = 64;
/// How far a client can be ahead of the server, and how long the server repeats its last input.
pub const INPUT_WINDOW: Duration = Duration::from_secs(2);
/// The fewest ticks that [`INPUT_WINDOW`] counts for.
pub const MIN_INPUT_WINDOW_TICKS: u64 = 64;
/// The most ticks that it counts for.
pub const MAX_INPUT_WINDOW_TICKS: u64 = 1024;
/// Ticks from an input to its effect.
pub const MAX_INPUT_DELAY_TICKS: u8 = 32;
/// Nodes, and so objects, that one player predicts.
pub const MAX_PREDICTED_OBJECTS: usize = 4096;
/// The memory that a mirror or a recording's world may take, unless it is given another limit.
pub const DEFAULT_MIRROR_BYTES: usize = 2 << 30;
/// Edges of one origin.
pub const MAX_EDGES: usize = 1024;
/// Clients that wait for an origin's answer, at one edge and at the origin.
pub const MAX_EDGE_JOINS: usize = 4096;
/// Bytes that an origin queues for one edge, and bytes of frames that wait at an edge for their tick.
pub const MAX_EDGE_QUEUE_BYTES: usize = 256 << 20;
/// Bytes of the feed that an edge for spectators holds back.
pub const MAX_EDGE_DELAY_BYTES: usize = 2 << 30;
