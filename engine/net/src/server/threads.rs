//! Starts, feeds and stops the network threads.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};
use crossbeam::sync::WaitGroup;
use parking_lot::Mutex;
use quinn_proto::{Endpoint, EndpointConfig, ServerConfig};
use syncgrove::{Config, Outbox};

use super::caps::Gate;
use super::door::Door;
use super::intake::{Intake, Job, Post};
use super::rests::IngestForecast;
use super::steering::Steering;
use super::web::Origins;
use super::worker::Worker;
use super::{JoinRequest, NetConfig};
use crate::error::NetError;
use crate::identity::Identity;
use crate::peer::Farewell;
use crate::quic;
use crate::socket::Socket;
use crate::stats::NetStats;
use crate::window::Window;

/// The least time between two answers to stray packets, of all workers together.
const RESET_INTERVAL: Duration = Duration::from_millis(20);

/// What all threads of a server share.
pub(super) struct Shared {
    pub config: NetConfig,
    pub origins: Origins,
    /// Those of the next handshake, with the newest certificate.
    pub settings: Mutex<Arc<ServerConfig>>,
    pub address: SocketAddr,
    /// The origin of the engine's clock.
    pub started: Instant,
    pub tick: Duration,
    pub forecast: IngestForecast,
    pub gate: Gate,
    /// Each request holds a ticket of the gate, which bounds the channel.
    pub joins: Sender<JoinRequest>,
    pub stats: Mutex<NetStats>,
    /// Set at shutdown, for every client.
    pub farewell: OnceLock<Farewell>,
}

pub(super) struct Threads {
    pub shared: Arc<Shared>,
    /// By worker.
    posts: Arc<[Post]>,
    workers: Vec<JoinHandle<()>>,
    requests: Receiver<JoinRequest>,
    outbox: Arc<Outbox>,
    sending: WaitGroup,
}

impl Threads {
    /// There is a socket for each thread, or one for all.
    pub fn start(
        sockets: Vec<Socket>,
        identity: &Identity,
        engine: &Config,
        config: NetConfig,
    ) -> Result<Self, NetError> {
        let mut settings = ServerConfig::with_crypto(identity.tls.clone());
        let tick = Duration::from_secs_f32(engine.tick_rate.recip());
        let fixed_bytes = engine.backs_off.then_some(config.window_bytes);
        settings.transport_config(quic::transport(Some(Window { fixed_bytes, tick })));
        let (settings, mut routing) = (Arc::new(settings), EndpointConfig::default());
        routing.min_reset_interval(RESET_INTERVAL * config.threads as u32);

        let steering = Steering::new(config.threads, sockets.len());
        let (mut intakes, posts) = Intake::group(&steering).map_err(NetError::Thread)?;
        let sockets: Vec<_> = (intakes.iter_mut().zip(sockets))
            .map(|(intake, socket)| intake.adopt(socket))
            .collect::<Result<_, _>>()?;
        let ((joins, requests), started) = (unbounded(), Instant::now());
        let shared = Arc::new(Shared {
            origins: Origins::new(&config.web_origins)?,
            settings: Mutex::new(settings.clone()),
            address: sockets[0].address,
            started,
            tick,
            forecast: IngestForecast::default(),
            gate: Gate::new(&config, started),
            joins,
            stats: Mutex::default(),
            farewell: OnceLock::new(),
            config,
        });

        let (workers, outbox, sending) = Default::default();
        // If a thread is refused, dropping this stops the others.
        let mut threads = Self { shared, posts, workers, requests, outbox, sending };
        for (index, (intake, socket)) in intakes.into_iter().zip(sockets.iter().cycle()).enumerate()
        {
            let (shared, socket) = (threads.shared.clone(), socket.clone());
            let steering = steering.clone();
            let routing = routing.cid_generator(move || steering.ids_of(index)).clone().into();
            let probes = socket.keeps_packets_whole();
            let door = Door::new(Endpoint::new(routing, Some(settings.clone()), probes, None));
            let run = move || Worker::run(shared, intake, door, socket);
            let thread = thread::Builder::new().name("syncgrove-net".into()).spawn(run);
            threads.workers.push(thread.map_err(NetError::Thread)?);
        }
        Ok(threads)
    }

    pub fn poll_join(&self) -> Option<JoinRequest> {
        self.requests.try_recv().ok()
    }

    /// Waits until the last tick has gone out, has `fill` make the next, and starts to send that.
    pub fn send(&mut self, fill: impl FnOnce(&mut Outbox)) {
        std::mem::take(&mut self.sending).wait();
        fill(Arc::make_mut(&mut self.outbox));
        for post in self.posts.iter() {
            let is_given = post.give(Job::Send(self.outbox.clone(), self.sending.clone()));
            assert!(is_given, "a worker runs until it is stopped");
        }
    }

    /// Closes every connection, and answers the clients that missed it for at most `patience`.
    pub fn stop(&mut self, reason: &str, patience: Duration) {
        _ = self.shared.farewell.set(Farewell::Closed(reason.into()));
        let (deadline, closing) = (Instant::now() + patience, WaitGroup::new());
        // A thread that panicked has reported it, and this may run during that unwinding.
        let posts = &self.posts[..self.workers.len()];
        posts.iter().for_each(|post| _ = post.give(Job::Close(deadline, closing.clone())));
        closing.wait();
        posts.iter().for_each(|post| _ = post.give(Job::Stop));
        self.workers.drain(..).for_each(|worker| _ = worker.join());
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop("the server has stopped", Duration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use syncgrove::{ClientConfig, Schema};

    use super::*;
    use crate::{JoinError, NetClient, Trust};

    /// The way of systems that cannot spread a port over sockets.
    #[test]
    fn several_workers_serve_their_clients_through_one_socket() {
        let (identity, patience) = (Identity::self_signed().unwrap(), Duration::from_secs(60));
        let net = NetConfig::default().threads(4).join_timeout(patience);
        let sockets = vec![Socket::on_loopback()];
        let threads = Threads::start(sockets, &identity, &Config::default(), net).unwrap();
        let (address, trust) = (threads.shared.address, Trust::pinned(identity.fingerprint()));
        let schema = Schema::builder().build().unwrap();
        let config = ClientConfig::default().timeout(patience);
        let mut clients = Vec::from_iter((0..12).map(|_| {
            NetClient::connect(address, &trust, b"", schema.clone(), config.clone()).unwrap()
        }));
        while !clients.is_empty() {
            threads.poll_join().into_iter().for_each(|request| request.refuse("heard"));
            clients.retain_mut(|client| {
                client.transmit();
                let failure = client.receive().err();
                failure.inspect(|it| assert_eq!(*it, JoinError::Refused("heard".into()))).is_none()
            });
            thread::sleep(Duration::from_millis(5));
        }
    }
}
