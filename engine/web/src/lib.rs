//! A [`syncgrove::Client`] in a browser, which joins a `NetServer` over WebTransport.
//!
//! It is for a Rust game that is compiled to `wasm32-unknown-unknown` and bound with wasm-bindgen.
//! On other targets it compiles, and panics when it is used. A game in JavaScript or TypeScript takes
//! the npm package, which is built on this crate.

mod client;
mod transport;

pub use client::{JoinError, Target, WebClient};
