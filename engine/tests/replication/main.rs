//! State, presence, interest and bandwidth on bad links, through the public interface.

mod audiences;
mod budgets;
mod bulk;
mod columns;
mod congestion;
mod convergence;
mod deltas;
mod game;
mod game_types;
#[cfg(feature = "glam")]
mod glam_types;
mod groups;
mod hops;
mod interface;
mod joining;
mod leaks;
mod levels;
mod messages;
mod nearness;
mod presence;
mod priority;
mod races;
mod sessions;
#[cfg(feature = "glam")]
mod shooter_types;
mod state;
mod statistics;
mod support;
#[cfg(any(feature = "tracing", feature = "metrics"))]
mod telemetry;
mod threads;
mod variants;
mod watching;
