//! The module that a page loads. `ts/client.ts` gives it types and documents it.

mod actions;
mod events;
mod reads;
mod session;
mod values;

fn main() {}
