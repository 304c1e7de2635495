//! The atomics of the receive path. `loom-tests` puts loom's in their place.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
