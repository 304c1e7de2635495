//! Joins apps in memory, over links as bad as a test wants.

use std::time::Duration;

use bevy_app::{App, PluginsState};
use bevy_time::{Fixed, Real, TimeUpdateStrategy};
pub use syncgrove::sim::LinkConfig;
use syncgrove::sim::{Link, Rng};
use syncgrove::{ClientConfig, Config, Inbox, PlayerId, PlayerOptions, Time};

use crate::{StartError, SyncClient, SyncServer};

/// A server's app and its clients' on one simulated clock. The same calls give the same run.
pub struct Rig {
    /// The server.
    pub server: App,
    /// The clients, in the order of joining.
    pub clients: Vec<App>,
    seats: Vec<Seat>,
    now: Time,
    seeds: Rng,
}

struct Seat {
    player: PlayerId,
    inbox: Inbox,
    down: Link,
    up: Link,
}

impl Rig {
    /// Runs the app's startup, and makes it a server. `seed` decides what the links lose.
    pub fn new(mut server: App, config: Config, seed: u64) -> Result<Self, StartError> {
        start(&mut server);
        let resource = SyncServer::new(server.world(), config)?;
        server.insert_resource(resource);
        Ok(Self {
            now: elapsed(&server),
            server,
            clients: Vec::new(),
            seats: Vec::new(),
            seeds: Rng::new(seed),
        })
    }

    /// Runs the app's startup, and makes it a client behind this link. Returns its place in `clients`.
    pub fn join(&mut self, mut client: App, link: LinkConfig) -> Result<usize, StartError> {
        start(&mut client);
        let seat = connect(&mut self.server, &mut client, link, self.seeds.next_u64())?;
        self.clients.push(client);
        self.seats.push(seat);
        Ok(self.seats.len() - 1)
    }

    /// Gives the client at this place a new session behind this link. If the old one has not ended, it
    /// times out.
    pub fn rejoin(&mut self, place: usize, link: LinkConfig) -> Result<(), StartError> {
        let seed = self.seeds.next_u64();
        self.seats[place] = connect(&mut self.server, &mut self.clients[place], link, seed)?;
        Ok(())
    }

    /// Runs one frame of every app, as long as one of the server's ticks.
    pub fn step(&mut self) {
        let tick = self.server.world().resource::<bevy_time::Time<Fixed>>().timestep();
        self.step_server(tick);
        self.step_clients(tick);
    }

    /// Runs frames until `is_done`, and says whether it was within this many.
    pub fn run_until(&mut self, frames: usize, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        is_done(self)
            || (0..frames).any(|_| {
                self.step();
                is_done(self)
            })
    }

    /// Runs one frame of the server alone. Keep its frames and the clients' at the same total, so that a
    /// test can give either end a frame rate of its own, or a hitch.
    pub fn step_server(&mut self, length: Duration) {
        let now = elapsed(&self.server) + length;
        for seat in &mut self.seats {
            while let Some((arrival, datagram)) = seat.up.receive(now) {
                // The engine recovers from any datagram that it drops.
                _ = seat.inbox.receive(arrival, datagram);
            }
        }
        update(&mut self.server, length);
        let server = self.server.world().get_resource::<SyncServer>();
        for (player, datagram) in server.into_iter().flat_map(SyncServer::datagrams) {
            let seat = self.seats.iter_mut().find(|seat| seat.player == player);
            seat.into_iter().for_each(|seat| seat.down.send(now, datagram));
        }
    }

    /// Runs one frame of each client.
    pub fn step_clients(&mut self, length: Duration) {
        self.now += length;
        for (app, seat) in self.clients.iter_mut().zip(&mut self.seats) {
            // A client's own clock began when it joined.
            let own_now = (elapsed(app) + length).as_micros();
            while let Some((arrival, datagram)) = seat.down.receive(self.now) {
                let arrival = own_now.saturating_sub(self.now.since(arrival).as_micros() as u64);
                if let Some(mut client) = app.world_mut().get_resource_mut::<SyncClient>() {
                    _ = client.receive(Time::from_micros(arrival), datagram);
                }
            }
            update(app, length);
            let client = app.world().get_resource::<SyncClient>();
            client
                .into_iter()
                .flat_map(SyncClient::datagrams)
                .for_each(|own| seat.up.send(self.now, own));
        }
    }
}

fn connect(
    server: &mut App,
    app: &mut App,
    link: LinkConfig,
    seed: u64,
) -> Result<Seat, StartError> {
    let (down, up) = (Link::new(link.clone(), seed)?, Link::new(link, !seed)?);
    let client = SyncClient::new(app.world(), ClientConfig::default().nonce(seed))?;
    let mut server = server.world_mut().resource_mut::<SyncServer>();
    let (player, inbox) = server.connect(PlayerOptions::default())?;
    app.insert_resource(client);
    Ok(Seat { player, inbox, down, up })
}

fn start(app: &mut App) {
    if app.plugins_state() != PluginsState::Cleaned {
        app.finish();
        app.cleanup();
    }
    update(app, Duration::ZERO);
}

fn update(app: &mut App, length: Duration) {
    app.insert_resource(TimeUpdateStrategy::ManualDuration(length)).update();
}

fn elapsed(app: &App) -> Time {
    app.world().resource::<bevy_time::Time<Real>>().elapsed().into()
}
