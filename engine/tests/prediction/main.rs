//! Inputs, prediction, rewinds, and the timeline of what is drawn.

mod game;
mod inputs;
mod rewinds;
mod rollbacks;
mod spawns;
mod timeline;
