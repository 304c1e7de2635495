//! Who writes an object, and how its motion is shown.

mod blending;
mod clock;
mod contention;
mod game;
mod hand_overs;
mod succession;
mod viewer;
mod writes;
