//! The C interface of syncgrove. `include/syncgrove.h` is generated from this crate.
//!
//! The top of that header is the safety contract of every function: "the contract" in the comments
//! here. Handles and single results cross as references, which have the layout of C's pointers.
//!
//! The header is the interface. The Rust paths are public only for this crate's own benchmark, and
//! may change in any release.

#![allow(unsafe_code, non_camel_case_types)]
#![allow(clippy::missing_safety_doc, reason = "the header states the contract once")]
#![deny(clippy::undocumented_unsafe_blocks)]

pub mod binding;
pub mod client;
pub mod delivery;
pub mod event;
pub mod feed;
pub mod ids;
pub mod loss;
pub mod memory;
#[cfg(feature = "net")]
pub mod net;
pub mod outbox;
pub mod schema;
pub mod server;
pub mod status;

use std::ffi::c_char;

/// Stays the same while the interface only gains. Nothing is ever changed or taken away.
pub const SG_INTERFACE_VERSION: u32 = 1;

/// The library's interface version. It serves a header whose `SG_INTERFACE_VERSION` is no higher.
#[unsafe(no_mangle)]
pub extern "C" fn sg_interface_version() -> u32 {
    SG_INTERFACE_VERSION
}

/// The library's release, such as "0.1.0". The text lasts for ever.
#[unsafe(no_mangle)]
pub extern "C" fn sg_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The header lets handles pass between threads, which `extern "C"` hides from the compiler. An outbox
/// is left out, as it points into its own buffers.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(server::SgServer, server::SgInbox, client::SgClient)>();
    shared::<(schema::SgSchema, binding::SgBinding, feed::recording::SgRecording)>();
    shared::<(feed::recorder::SgRecorder, feed::recorder::SgRing)>();
    #[cfg(feature = "net")]
    shared::<(net::join::SgJoin, net::credentials::SgIdentity, net::credentials::SgTrust)>();
};
