//! The life of an object on bad links, through the public interface.

mod archetypes;
mod calls;
mod changes;
mod checksums;
mod collections;
mod game;
mod large_units;
mod levels;
mod maps;
mod nodes;
mod order;
mod parents;
mod player_calls;
mod references;
mod reordering;
mod resources;
mod schema_change;
mod sub_objects;
#[path = "../replication/support.rs"]
mod support;
