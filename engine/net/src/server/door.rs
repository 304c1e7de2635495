//! A worker's QUIC endpoint: it matches packets to connections, and starts handshakes.

use std::time::Instant;

use quinn_proto::{ConnectionHandle, DatagramEvent, Endpoint, EndpointEvent, Incoming, Transmit};

use super::guest::{Arrival, Guest};
use super::threads::Shared;
use crate::peer::Peer;
use crate::socket::{Packet, Writer};
use crate::stats::NetStats;

#[allow(clippy::large_enum_variant, reason = "nearly all are packets, which a box would slow")]
pub(super) enum Inbound {
    Guest(Box<Guest>),
    Packet(Arrival),
}

pub(super) struct Door(Endpoint);

impl Door {
    pub fn new(endpoint: Endpoint) -> Self {
        Self(endpoint)
    }

    /// What a packet is for a connection. One that is for none may get an answer.
    pub fn route(
        &mut self,
        packet: Packet,
        writer: &mut Writer,
        shared: &Shared,
        counts: &mut NetStats,
    ) -> Option<(ConnectionHandle, Inbound)> {
        let (from, bytes, time) = (packet.from, packet.bytes.len(), packet.arrived);
        let mut routed = None;
        writer.gather(|response| match packet.route(&mut self.0, response) {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                routed = Some((handle, Inbound::Packet(Arrival { event, from, bytes, time })));
                None
            }
            Some(DatagramEvent::NewConnection(incoming)) => {
                match self.greet(incoming, response, shared, counts) {
                    Ok((handle, guest)) => routed = Some((handle, Inbound::Guest(guest))),
                    Err(answer) => return answer,
                }
                None
            }
            Some(DatagramEvent::Response(answer)) => {
                counts.strays += 1;
                Some(answer)
            }
            None => {
                counts.strays += 1;
                None
            }
        });
        routed
    }

    /// Starts a handshake. An error has the answer to a client that gets none yet.
    fn greet(
        &mut self,
        incoming: Incoming,
        response: &mut Vec<u8>,
        shared: &Shared,
        counts: &mut NetStats,
    ) -> Result<(ConnectionHandle, Box<Guest>), Option<Transmit>> {
        let (endpoint, now) = (&mut self.0, Instant::now());
        if shared.farewell.get().is_some() {
            return Err(Some(endpoint.refuse(incoming, response)));
        }
        // A forged address never gets past this, so it takes no memory and nobody's place.
        if !incoming.remote_address_validated() {
            let retry = endpoint.retry(incoming, response);
            return Err(retry.map_err(|refused| endpoint.ignore(refused.into_incoming())).ok());
        }
        let Some(ticket) = shared.gate.enter(now, incoming.remote_address().ip()) else {
            counts.handshakes_deferred += 1;
            endpoint.ignore(incoming);
            return Err(None);
        };
        let settings = Some(shared.settings.lock().clone());
        let (handle, connection) = endpoint
            .accept(incoming, now, response, settings)
            .map_err(|failure| failure.response)?;
        Ok((handle, Box::new(Guest::new(connection, ticket, now, shared))))
    }

    /// Answers what a connection asks of its endpoint.
    pub fn serve(&mut self, handle: ConnectionHandle, peer: &mut Peer) {
        peer.consult(&mut self.0, handle);
    }

    /// Call it exactly once for each connection, as its handle then goes to another.
    pub fn forget(&mut self, handle: ConnectionHandle) {
        self.0.handle_event(handle, EndpointEvent::drained());
    }
}
