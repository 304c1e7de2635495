//! A seeded network, for testing a game on bad links. The same seed and calls give the same run.
//!
//! ```
//! use std::time::Duration;
//! use syncgrove::Time;
//! use syncgrove::sim::{Link, LinkConfig};
//!
//! let config = LinkConfig::default().delay(Duration::from_millis(40)).loss(0.2);
//! let mut link = Link::new(config, 7)?;
//! for number in 0..100 {
//!     link.send(Time::ZERO, &[number]);
//! }
//! while let Some((arrived, datagram)) = link.receive(Time::from_millis(50)) {
//!     assert_eq!((arrived, datagram.len()), (Time::from_millis(40), 1));
//! }
//! assert_eq!(link.stats().delivered + link.stats().lost, 100);
//! # Ok::<(), syncgrove::Error>(())
//! ```

mod bottleneck;
mod check;
#[cfg(feature = "schema-file")]
mod edge_rig;
mod link;
mod link_config;
#[cfg(test)]
mod link_tests;
#[cfg(feature = "schema-file")]
mod mirror_check;
mod rig;
mod rng;

pub use bottleneck::{CapacityTrace, HEADER_BYTES};
pub use check::{Action, Checker, Promise, Violation};
#[cfg(feature = "schema-file")]
pub use edge_rig::EdgeRig;
pub use link::{Link, LinkStats};
pub use link_config::LinkConfig;
#[cfg(feature = "schema-file")]
pub use mirror_check::MirrorCheck;
pub use rig::{Rig, Seat};
pub use rng::Rng;
