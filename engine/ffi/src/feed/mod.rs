//! Recording a server's world, and playing it again.

pub mod recorder;
pub mod recording;
pub mod replay;

use std::io;
use std::mem::MaybeUninit;

use syncgrove::feed::FeedError;

use crate::memory::give;
use crate::server::SgServer;
use crate::status::SgStatus::{self, *};
use crate::status::{Failure, change, inspect};

impl From<FeedError> for Failure {
    fn from(error: FeedError) -> Self {
        let status = match error {
            FeedError::Invalid(error) => return error.into(),
            FeedError::Io(_) => SG_SYSTEM,
            FeedError::Schema(_) => SG_BAD_SCHEMA,
            FeedError::TooLarge(_) => SG_LIMIT,
            FeedError::Gap { .. } => SG_MISSED_TICK,
            _ => SG_BAD_RECORDING,
        };
        status.because(error.to_string())
    }
}

fn file_error(verb: &str, path: &str, cause: io::Error) -> Failure {
    SG_SYSTEM.because(format!("cannot {verb} `{path}`: {cause}"))
}

/// Ends the work that a server does in each tick for recorders and rings, which goes on after they
/// are freed. Those that are left fail at the next tick.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_stop_feed(server: Option<&mut SgServer>) -> SgStatus {
    change(server, |server| {
        server.stop_feed();
        Ok(())
    })
}

/// Gives a hash of the objects and their values, to compare a world with its restored copy. It
/// reads the whole world.
#[unsafe(no_mangle)]
pub extern "C" fn sg_server_world_digest(
    server: Option<&SgServer>,
    out: Option<&mut MaybeUninit<u64>>,
) -> SgStatus {
    inspect(server, |server| give(out, || Ok(server.world_digest())))
}
