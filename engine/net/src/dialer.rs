//! A client's QUIC endpoint, which has one connection at a time.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::{
    ClientConfig, ConnectionEvent, ConnectionHandle, DatagramEvent, Endpoint, EndpointConfig,
    RandomConnectionIdGenerator,
};

use crate::error::NetError;
use crate::peer::Peer;
use crate::socket::Packet;

/// What each attempt to connect starts from.
#[derive(Clone)]
pub(crate) struct Target {
    pub address: SocketAddr,
    pub name: String,
    pub settings: ClientConfig,
    pub probes_path_size: bool,
}

pub(crate) struct Dialer {
    target: Target,
    endpoint: Endpoint,
    handle: ConnectionHandle,
}

impl Dialer {
    pub fn connect(target: Target) -> Result<(Self, Peer), NetError> {
        // A socket with one connection needs no id, which saves eight bytes in each packet to it.
        let mut settings = EndpointConfig::default();
        settings.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(0)));
        let mut endpoint = Endpoint::new(Arc::new(settings), None, target.probes_path_size, None);
        let now = Instant::now();
        let (handle, connection) = endpoint
            .connect(now, target.settings.clone(), target.address, &target.name)
            .map_err(|cause| NetError::Invalid(format!("cannot connect: {cause}")))?;
        Ok((Self { target, endpoint, handle }, Peer::new(connection, now)))
    }

    /// Forgets the connection, and starts another handshake.
    pub fn reconnect(&mut self) -> Result<Peer, NetError> {
        let (dialer, peer) = Self::connect(self.target.clone())?;
        *self = dialer;
        Ok(peer)
    }

    /// `None` if the packet is not for the connection.
    pub fn route(&mut self, packet: Packet) -> Option<ConnectionEvent> {
        match packet.route(&mut self.endpoint, &mut Vec::new())? {
            DatagramEvent::ConnectionEvent(_, event) => Some(event),
            _ => None,
        }
    }

    /// Answers what the connection asks of its endpoint.
    pub fn serve(&mut self, peer: &mut Peer) {
        peer.consult(&mut self.endpoint, self.handle);
    }
}
