//! The settings of a client.

use std::time::Duration;

use crate::client::blend::BlendConfig;
use crate::error::Error;
use crate::limits::{MAX_DATAGRAM_BYTES, MAX_INPUT_DELAY_TICKS};

pub(super) const MIN_DATAGRAM_BYTES: usize = 320;

/// The settings of a client. Start from the default, and chain setters or change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientConfig {
    /// Tells this client from every earlier one, whose packets may still be on their way. With
    /// the default, [`Self::FRESH_NONCE`], each client draws its own. Set it for a run that repeats
    /// exactly, and on `wasm32-unknown-unknown`, where a draw has only the time to go by.
    pub nonce: u64,
    /// The longest datagram that it sends, from 320 bytes.
    pub datagram_bytes: usize,
    /// The average of the messages, calls and writes that it sends.
    pub bytes_per_second: u64,
    /// The messages and calls that can be queued for the server.
    pub queue_bytes: usize,
    /// A server that is silent for this long is given up.
    pub timeout: Duration,
    /// A packet that would take the replica past this is refused.
    pub max_objects: usize,
    /// While this many events are not polled, packets are refused, and the server sends them again.
    /// Large ones count for more: see [`MAX_BYTES_PER_EVENT`](crate::limits::MAX_BYTES_PER_EVENT).
    pub max_events: usize,
    /// With more than this in calls that wait for their state, the client disconnects.
    pub held_call_bytes: usize,
    /// How poses are blended. `Client::set_blend_config` changes it later.
    pub blend: BlendConfig,
    /// The ticks from an input to its effect, up to 32. `Client::set_input_delay` changes it later.
    pub input_delay_ticks: u8,
}

impl Default for ClientConfig {
    fn default() -> Self {
        Self {
            nonce: Self::FRESH_NONCE,
            datagram_bytes: 1200,
            bytes_per_second: 256 << 10,
            queue_bytes: 2 << 20,
            timeout: Duration::from_secs(10),
            max_objects: 1 << 22,
            max_events: 1 << 20,
            held_call_bytes: 32 << 20,
            blend: BlendConfig::default(),
            input_delay_ticks: 0,
        }
    }
}

impl ClientConfig {
    /// As `nonce`, it has each [`Client`](super::Client) draw its own.
    pub const FRESH_NONCE: u64 = u64::from_le_bytes(*b"draw one");

    pub(super) fn validate(&self) -> Result<(), Error> {
        check_datagram(self.datagram_bytes)?;
        self.blend.validate()?;
        check_input_delay(self.input_delay_ticks)?;
        if self.bytes_per_second == 0 || self.max_events == 0 || self.queue_bytes < 4 << 10 {
            return Err(Error::invalid(
                "bytes_per_second and max_events must be above zero, and queue_bytes at least 4 KiB",
            ));
        }
        Ok(())
    }
}

pub(super) fn check_input_delay(ticks: u8) -> Result<(), Error> {
    Error::check_limit("ticks of input delay", ticks.into(), MAX_INPUT_DELAY_TICKS.into())
}

pub(super) fn check_datagram(bytes: usize) -> Result<(), Error> {
    match bytes {
        MIN_DATAGRAM_BYTES..=MAX_DATAGRAM_BYTES => Ok(()),
        _ => Err(Error::invalid(format!(
            "datagram_bytes must be from {MIN_DATAGRAM_BYTES} to {MAX_DATAGRAM_BYTES}"
        ))),
    }
}
