//! Network threads against ingest. In every model, `Session` checks that each packet ends exactly
//! once, and is acknowledged only if an ACK named it.

mod acks;
mod payloads;
mod slot_reuse;
mod wanted;
