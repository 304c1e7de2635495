//! Encrypted UDP sessions, by `syncgrove-net`.

pub mod client;
pub mod config;
pub mod credentials;
pub mod join;
pub mod server;
pub mod stats;

use std::net::SocketAddr;

use syncgrove_net::{JoinError, NetError};

use crate::memory::SgText;
use crate::status::SgStatus::*;
use crate::status::{Failure, Outcome};

/// The most bytes in a join token.
pub const SG_MAX_TOKEN_BYTES: usize = 8192;
// cbindgen cannot read the other crate's constant.
const _: () = assert!(SG_MAX_TOKEN_BYTES == syncgrove_net::MAX_TOKEN_BYTES);

fn parse_address(address: SgText) -> Outcome<SocketAddr> {
    let text = address.get("address")?;
    text.parse().map_err(|_| {
        SG_INVALID.because(format!(
            "`{text}` is not an IP address with a port, such as 127.0.0.1:7777 or [::1]:7777"
        ))
    })
}

impl From<NetError> for Failure {
    fn from(error: NetError) -> Self {
        let status = match error {
            NetError::Engine(error) => return error.into(),
            NetError::PortInUse(_) => SG_PORT_IN_USE,
            NetError::Socket { .. } | NetError::Thread(_) => SG_SYSTEM,
            NetError::Credentials(_) => SG_BAD_CREDENTIALS,
            _ => SG_INVALID,
        };
        status.because(error.to_string())
    }
}

impl From<JoinError> for Failure {
    fn from(error: JoinError) -> Self {
        let status = match error {
            JoinError::WrongFingerprint { .. } => SG_WRONG_FINGERPRINT,
            JoinError::Untrusted(_) => SG_UNTRUSTED,
            JoinError::Refused(_) => SG_REFUSED,
            JoinError::ServerFull => SG_SERVER_FULL,
            JoinError::NoAnswer(_) => SG_NO_ANSWER,
            _ => SG_HANDSHAKE_FAILED,
        };
        status.because(error.to_string())
    }
}
