//! How a schema looks from JavaScript. The client converts values by it, and `syncgrove types` writes
//! it down, so the two cannot differ.

pub mod catalog;
pub mod shape;
pub mod typescript;
