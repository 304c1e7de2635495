//! Finds the worker that a packet is for.
//!
//! The system picks a socket by the sender's address, so the packets of a client that has moved may
//! come to any worker. Each worker therefore issues only connection ids that hash to itself. The
//! hash has a secret key, so an observer cannot link two ids of one client by it.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::Duration;

use quinn_proto::{ConnectionId, ConnectionIdGenerator, RandomConnectionIdGenerator};

use crate::socket::Packet;

/// quinn's default ids have only 24 random bits, and a client whose retry draws one that is in use
/// gets no answer. On a full server that is one join in some thousands.
const ID_BYTES: usize = 8;
/// Set in the first byte of a handshake's packets.
const LONG_HEADER: u8 = 0x80;

#[derive(Clone)]
pub(super) struct Steering {
    key: RandomState,
    workers: usize,
    /// If not, the first worker reads for all.
    has_socket_each: bool,
}

impl Steering {
    pub fn new(workers: usize, sockets: usize) -> Self {
        Self { key: RandomState::new(), workers, has_socket_each: sockets == workers }
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    /// The worker for a packet that the worker `reader` has read.
    pub fn worker_for(&self, packet: &Packet, reader: usize) -> usize {
        match packet.bytes.split_first() {
            _ if self.workers == 1 => reader,
            Some((flags, rest)) if flags & LONG_HEADER == 0 => {
                rest.get(..ID_BYTES).map_or(reader, |id| self.pick(id))
            }
            // A handshake starts with an id of the client's choice, but never changes its address.
            _ if self.has_socket_each => reader,
            _ => self.pick(packet.from),
        }
    }

    pub fn ids_of(&self, worker: usize) -> Box<dyn ConnectionIdGenerator> {
        Box::new(Ids { steering: self.clone(), worker })
    }

    fn pick(&self, value: impl Hash) -> usize {
        (self.key.hash_one(value) % self.workers as u64) as usize
    }
}

struct Ids {
    steering: Steering,
    worker: usize,
}

impl ConnectionIdGenerator for Ids {
    fn generate_cid(&mut self) -> ConnectionId {
        loop {
            let id = RandomConnectionIdGenerator::new(ID_BYTES).generate_cid();
            if self.steering.pick(&id[..]) == self.worker {
                return id;
            }
        }
    }

    fn cid_len(&self) -> usize {
        ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::time::Instant;

    use super::*;

    fn packet(port: u16, flags: u8, rest: &[u8]) -> Packet {
        let (bytes, from) = ([&[flags], rest].concat()[..].into(), ([127, 0, 0, 1], port).into());
        Packet { bytes, from, to: None, arrived: Instant::now() }
    }

    #[test]
    fn the_ids_of_a_full_server_do_not_collide() {
        let mut source = Steering::new(2, 2).ids_of(1);
        let ids: HashSet<_> = (0..100_000).map(|_| source.generate_cid()).collect();
        assert_eq!(ids.len(), 100_000);
    }

    #[test]
    fn an_id_leads_to_its_worker_from_any_address_and_socket() {
        let steering = Steering::new(5, 5);
        for (port, worker) in (0..5).cycle().enumerate().take(100) {
            let packet = packet(port as u16, 0x40, &steering.ids_of(worker).generate_cid());
            assert!((0..5).all(|reader| steering.worker_for(&packet, reader) == worker));
        }
    }

    #[test]
    fn handshakes_on_one_socket_are_spread_by_their_address_alone() {
        let steering = Steering::new(3, 1);
        let workers = |id: [u8; 20]| -> Vec<_> {
            (0..200).map(|port| steering.worker_for(&packet(port, 0xc0, &id), 0)).collect()
        };
        assert_eq!(workers([1; 20]), workers([2; 20]));
        assert_eq!(HashSet::from_iter(workers([1; 20])), HashSet::from([0, 1, 2]));
    }

    #[test]
    fn a_packet_too_short_for_an_id_stays_with_its_reader() {
        let steering = Steering::new(5, 5);
        for length in 0..ID_BYTES {
            assert_eq!(steering.worker_for(&packet(1, 0x40, &vec![0; length]), 3), 3);
        }
    }
}
