//! A UDP relay on loopback between one client and a server, with a simulated link each way.

use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use syncgrove::Time;
use syncgrove::sim::{Link, LinkConfig};

use crate::game::loopback;

pub struct Wires {
    pub server: SocketAddr,
    /// The socket that the server sees. Replacing it is a change of the client's address.
    pub back: UdpSocket,
    /// Longer packets are dropped. Zero cuts the line.
    pub max_bytes: usize,
    pub up: Link,
    pub down: Link,
    /// Every packet that either end has sent, the client's first.
    pub seen: [Vec<Vec<u8>>; 2],
    front: UdpSocket,
    client: Option<SocketAddr>,
}

pub struct Relay {
    pub address: SocketAddr,
    wires: Arc<Mutex<Wires>>,
}

pub fn socket() -> UdpSocket {
    let socket = UdpSocket::bind(loopback()).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

impl Relay {
    pub fn new(server: SocketAddr, link: LinkConfig, seed: u64) -> Self {
        let (front, back, start) = (socket(), socket(), Instant::now());
        let address = front.local_addr().unwrap();
        let [up, down] = [0, 1].map(|way| Link::new(link.clone(), 2 * seed + way).unwrap());
        let (seen, client) = Default::default();
        let wires = Wires { server, back, max_bytes: 1500, up, down, seen, front, client };
        let wires = Arc::new(Mutex::new(wires));
        let alive = Arc::downgrade(&wires);
        std::thread::spawn(move || {
            while let Some(wires) = alive.upgrade() {
                wires.lock().unwrap().forward(start.elapsed().into());
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        Self { address, wires }
    }

    pub fn clean(server: SocketAddr) -> Self {
        Self::new(server, LinkConfig::default(), 0)
    }

    pub fn wires(&self) -> MutexGuard<'_, Wires> {
        self.wires.lock().unwrap()
    }
}

impl Wires {
    fn forward(&mut self, now: Time) {
        let mut buffer = [0; 2048];
        for (way, socket, link) in [(0, &self.front, &mut self.up), (1, &self.back, &mut self.down)]
        {
            while let Ok((length, from)) = socket.recv_from(&mut buffer) {
                if way == 0 {
                    self.client = Some(from);
                }
                self.seen[way].push(buffer[..length].into());
                if length <= self.max_bytes {
                    link.send(now, &buffer[..length]);
                }
            }
        }
        while let Some((_, packet)) = self.up.receive(now) {
            _ = self.back.send_to(packet, self.server);
        }
        while let (Some(client), Some((_, packet))) = (self.client, self.down.receive(now)) {
            _ = self.front.send_to(packet, client);
        }
    }
}
