//! The engine's server, with a socket or without.

use std::ops::{Deref, DerefMut};

use syncgrove::{Outbox, PlayerId, Server, Time};
#[cfg(feature = "net")]
use syncgrove_net::{JoinRequest, NetServer};

#[cfg(feature = "net")]
type Screen = Box<dyn FnMut(&JoinRequest) -> Result<(), String> + Send + Sync>;

pub struct Transport {
    end: End,
    /// The frame's time, and that of the last tick, by `Time<Real>`.
    now: Time,
    last_tick: Time,
}

enum End {
    /// A frame can run several ticks, and each fills an outbox.
    Own { server: Box<Server>, outboxes: Vec<Outbox>, filled: usize },
    #[cfg(feature = "net")]
    Net { server: Box<NetServer>, screen: Screen },
}

impl Transport {
    pub fn own(server: Server, now: Time) -> Self {
        let end = End::Own { server: Box::new(server), outboxes: Vec::new(), filled: 0 };
        Self { end, now, last_tick: now }
    }

    pub fn begin_frame(&mut self, now: Time) {
        self.now = now;
        match &mut self.end {
            End::Own { filled, .. } => *filled = 0,
            #[cfg(feature = "net")]
            End::Net { .. } => {}
        }
    }

    pub fn since_last_tick(&self) -> std::time::Duration {
        self.now.since(self.last_tick)
    }

    /// Returns the players that it has let in, with their tokens.
    pub fn ingest(&mut self) -> Vec<(PlayerId, Vec<u8>)> {
        match &mut self.end {
            End::Own { server, .. } => {
                server.ingest(self.now);
                Vec::new()
            }
            #[cfg(feature = "net")]
            End::Net { server, screen } => {
                let mut joined = Vec::new();
                while let Some(request) = server.poll_join() {
                    let token = request.token().to_vec();
                    match screen(&request) {
                        // A server that has filled up meanwhile tells the client so itself.
                        Ok(()) => joined.extend(
                            server
                                .accept(request, Default::default())
                                .map(|player| (player, token)),
                        ),
                        Err(reason) => request.refuse(&reason),
                    }
                }
                server.ingest();
                joined
            }
        }
    }

    pub fn tick(&mut self, simulated: Time) {
        self.last_tick = self.now;
        match &mut self.end {
            End::Own { server, outboxes, filled } => {
                outboxes.resize_with(outboxes.len().max(*filled + 1), Outbox::default);
                server.tick_at(self.now, simulated, &mut outboxes[*filled]);
                *filled += 1;
            }
            #[cfg(feature = "net")]
            End::Net { server, .. } => server.tick_at(simulated),
        }
    }

    pub fn datagrams(&self) -> impl Iterator<Item = (PlayerId, &[u8])> {
        let outboxes = match &self.end {
            End::Own { outboxes, filled, .. } => &outboxes[..*filled],
            #[cfg(feature = "net")]
            End::Net { .. } => &[],
        };
        (outboxes.iter().flat_map(Outbox::iter))
            .flat_map(|(player, own)| own.iter().map(move |datagram| (player, datagram)))
    }
}

#[cfg(feature = "net")]
impl Transport {
    pub fn net(server: NetServer) -> Self {
        let end = End::Net { server: Box::new(server), screen: Box::new(|_| Ok(())) };
        Self { end, now: Time::ZERO, last_tick: Time::ZERO }
    }

    pub fn as_net(&self) -> Option<&NetServer> {
        if let End::Net { server, .. } = &self.end { Some(server) } else { None }
    }

    pub fn set_screen(&mut self, new: Screen) {
        if let End::Net { screen, .. } = &mut self.end {
            *screen = new;
        }
    }

    pub fn shutdown(self, reason: &str) {
        if let End::Net { server, .. } = self.end {
            server.shutdown(reason);
        }
    }
}

impl Deref for Transport {
    type Target = Server;

    #[inline]
    fn deref(&self) -> &Server {
        match &self.end {
            End::Own { server, .. } => server,
            #[cfg(feature = "net")]
            End::Net { server, .. } => server,
        }
    }
}

impl DerefMut for Transport {
    #[inline]
    fn deref_mut(&mut self) -> &mut Server {
        match &mut self.end {
            End::Own { server, .. } => server,
            #[cfg(feature = "net")]
            End::Net { server, .. } => server,
        }
    }
}
