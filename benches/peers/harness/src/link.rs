use std::collections::VecDeque;

use workload::{MTU, Rng};

pub struct Packet<P = Vec<u8>> {
    pub channel: usize,
    /// For a peer that leaves reliability to its transport: never lost, and of any size.
    pub reliable: bool,
    pub payload: P,
}

impl<'a> Packet<&'a [u8]> {
    pub fn datagram(payload: &'a [u8]) -> Self {
        Self { channel: 0, reliable: false, payload }
    }
}

/// One direction of one player's connection.
pub struct Link {
    delay: u32,
    loss: f32,
    in_flight: VecDeque<(u32, Packet)>,
}

impl Link {
    pub fn new(delay: u32, loss: f32) -> Self {
        Self { delay, loss, in_flight: VecDeque::new() }
    }

    pub fn send(&mut self, now: u32, packet: Packet<&[u8]>, rng: &mut Rng) {
        let Packet { channel, reliable, payload } = packet;
        assert!(reliable || payload.len() <= MTU, "a datagram of {} bytes", payload.len());
        if reliable || rng.between(0.0, 1.0) >= self.loss {
            let packet = Packet { channel, reliable, payload: payload.to_vec() };
            self.in_flight.push_back((now + self.delay, packet));
        }
    }

    pub fn arrived(&mut self, now: u32) -> Vec<Packet> {
        let count = self.in_flight.partition_point(|&(due, _)| due <= now);
        self.in_flight.drain(..count).map(|(_, packet)| packet).collect()
    }
}
