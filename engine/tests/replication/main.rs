//! State and presence on bad links, through the public interface.

mod convergence;
mod game;
