//! The QUIC and TLS settings that both ends share.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use quinn_proto::{AckFrequencyConfig, TransportConfig};

use crate::MAX_TOKEN_BYTES;
use crate::window::{Factory, Window};

/// For ALPN. The engine's own handshake carries the wire version.
pub(crate) const PROTOCOL: &[u8] = b"syncgrove/1";
pub(crate) const WEB_PROTOCOL: &[u8] = b"h3";
/// The name in a self-signed certificate.
pub(crate) const PINNED_NAME: &str = "localhost";
/// What QUIC's smallest packet of 1,200 bytes carries for the engine, with the longest headers.
pub(crate) const BASE_DATAGRAM_BYTES: usize = 1150;
/// More than the engine makes for one peer in one tick, so that quinn itself never drops any.
pub(crate) const SEND_BUFFER_BYTES: usize = 2 << 20;

/// What a datagram to a client costs besides its own bytes.
pub(crate) fn datagram_overhead(local: SocketAddr) -> usize {
    // Flags, packet number, frame header and tag. Clients use no connection id.
    const QUIC: usize = 1 + 2 + 3 + 16;
    QUIC + if local.is_ipv4() { 28 } else { 48 }
}

/// Only a server has a `window`.
pub(crate) fn transport(window: Option<Window>) -> Arc<TransportConfig> {
    // ACKs ride on each frame's datagrams, so neither a count nor a gap needs one of its own.
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold(16u8.into()).reordering_threshold(0u8.into());
    // One byte more than a token, so that a longer one is seen and refused.
    let token_window = MAX_TOKEN_BYTES as u32 + 1;
    // A browser opens three one-way streams and perhaps one of noise, a request and a token's stream.
    let (one_way, two_way): (u8, u8) = if window.is_some() { (4, 2) } else { (0, 0) };
    let mut config = TransportConfig::default();
    config
        .max_concurrent_bidi_streams(two_way.into())
        .max_concurrent_uni_streams(one_way.into())
        .stream_receive_window(token_window.into())
        .receive_window((2 * token_window).into())
        // The engine's timeouts and the handshake's deadline are the only ones.
        .max_idle_timeout(None)
        .initial_rtt(Duration::from_millis(100))
        .ack_frequency_config(Some(acks))
        .datagram_receive_buffer_size(Some(64 << 10))
        .datagram_send_buffer_size(SEND_BUFFER_BYTES)
        .congestion_controller_factory(Arc::new(Factory(window)));
    Arc::new(config)
}
