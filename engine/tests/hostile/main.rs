//! Damaged datagrams, the limits, and receiving during ticks, through the public interface.

mod damage;
mod game;
mod lingering;
mod link_limits;
mod session_limits;
mod story;
mod threads;
mod world_limits;
