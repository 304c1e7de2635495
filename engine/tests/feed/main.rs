//! The feed, and what is built on it.

mod edges;
mod faults;
mod game;
mod mirrors;
mod recordings;
mod replays;
