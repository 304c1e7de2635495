//! A non-blocking UDP socket that reads and writes in batches.

mod reader;
mod writer;

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use mio::net::UdpSocket;
use mio::{Interest, Registry, Token};
use quinn_udp::UdpSocketState;
pub(crate) use reader::{Packet, Reader};
use socket2::{Domain, Protocol, SockRef, Type};
pub(crate) use writer::Writer;

use crate::error::NetError;

pub(crate) struct Socket {
    io: UdpSocket,
    state: UdpSocketState,
    pub address: SocketAddr,
}

impl Socket {
    pub fn bind(address: SocketAddr, buffer_bytes: usize) -> Result<Self, NetError> {
        Self::open(address, buffer_bytes, false).map_err(|cause| failure(address, cause))
    }

    /// Opens `count` sockets on one port, among which the system deals out packets by their
    /// sender's address. Where it cannot, there is one socket.
    pub fn bind_group(
        address: SocketAddr,
        buffer_bytes: usize,
        count: usize,
    ) -> Result<Vec<Self>, NetError> {
        // The first is shared only once it is bound, so that it never joins another server's group.
        let mut group = vec![Self::bind(address, buffer_bytes)?];
        let address = group[0].address;
        if count > 1 && share_port(&SockRef::from(&group[0].io)).is_ok() {
            let others = (1..count).map(|_| Self::open(address, buffer_bytes, true));
            group.extend(others.collect::<io::Result<Vec<_>>>().unwrap_or_default());
        }
        Ok(group)
    }

    /// Has `registry` report when packets come after the socket has been read empty.
    pub fn watch(&mut self, registry: &Registry, token: Token) -> Result<(), NetError> {
        let outcome = registry.register(&mut self.io, token, Interest::READABLE);
        outcome.map_err(|cause| failure(self.address, cause))
    }

    /// Only then can probes find the path's packet size.
    pub fn keeps_packets_whole(&self) -> bool {
        !self.state.may_fragment()
    }

    #[cfg(test)]
    pub fn on_loopback() -> Self {
        Self::bind(([127, 0, 0, 1], 0).into(), 1 << 20).unwrap()
    }

    fn open(address: SocketAddr, buffer_bytes: usize, is_shared: bool) -> io::Result<Self> {
        let domain = Domain::for_address(address);
        let socket = socket2::Socket::new(domain, Type::DGRAM, Some(Protocol::UDP))?;
        // These are wishes: a system may have no dual stack, and caps its buffers.
        if address.is_ipv6() {
            _ = socket.set_only_v6(false);
        }
        _ = socket.set_recv_buffer_size(buffer_bytes);
        _ = socket.set_send_buffer_size(buffer_bytes);
        if is_shared {
            share_port(&socket)?;
        }
        socket.bind(&address.into())?;
        // This also makes it non-blocking.
        let state = UdpSocketState::new((&socket).into())?;
        let io = UdpSocket::from_std(socket.into());
        Ok(Self { state, address: io.local_addr()?, io })
    }
}

#[cfg(target_os = "linux")]
fn share_port(socket: &socket2::Socket) -> io::Result<()> {
    socket.set_reuse_port(true)
}

/// Other systems give all of a shared port's packets to one of its sockets.
#[cfg(not(target_os = "linux"))]
fn share_port(_: &socket2::Socket) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

fn failure(address: SocketAddr, cause: io::Error) -> NetError {
    match cause.kind() {
        ErrorKind::AddrInUse => NetError::PortInUse(address),
        _ => NetError::Socket { address, cause },
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn every_socket_of_a_group_gets_packets() {
        let mut silent = Socket::bind_group(([127, 0, 0, 1], 0).into(), 1 << 20, 3).unwrap();
        assert_eq!(silent.len(), 3);
        let (address, mut heard) = (silent[0].address, Vec::new());
        for _ in 0..10_000 {
            Socket::on_loopback().io.send_to(b"hello", address).unwrap();
            // They stay open, or the others would get their share.
            heard.extend(silent.extract_if(.., |socket| socket.io.recv(&mut [0; 8]).is_ok()));
            if silent.is_empty() {
                break;
            }
        }
        assert_eq!(heard.len(), 3);
    }
}
