//! NATS, edges and an origin, as things that a test starts and stops.

use std::io::{BufRead, BufReader, Lines};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use syncgrove::*;
use syncgrove_nats::{NatsConfig, NatsOrigin};
use syncgrove_net::{NetClient, Trust};

/// It has every character that means something in a subject.
pub const WORLD: &str = "eu.west*>1";
const FRAME: Duration = Duration::from_millis(33);
const PATIENCE: Duration = Duration::from_secs(30);

/// It is killed when it is dropped.
pub struct Process(pub Child, Lines<BufReader<ChildStdout>>);

impl Process {
    fn start(program: &str, arguments: &str) -> Self {
        let mut command = Command::new(program);
        let started = command.args(arguments.split_whitespace()).stdout(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|cause| panic!("{program}: {cause}"));
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    /// `TOOL` can name a release build.
    pub fn tool(arguments: &str) -> Self {
        let tool = std::env::var("TOOL").unwrap_or(env!("CARGO_BIN_EXE_syncgrove-bench").into());
        Self::start(&tool, &format!("{arguments} --json"))
    }

    pub fn json(&mut self) -> Value {
        serde_json::from_str(&self.1.next().expect("it has ended").unwrap()).unwrap()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Nats {
    pub process: Option<Process>,
    pub address: SocketAddr,
    flags: String,
}

impl Nats {
    pub fn new(flags: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut nats = Self { process: None, address, flags: flags.into() };
        nats.start();
        nats
    }

    pub fn start(&mut self) {
        let arguments =
            format!("-a 127.0.0.1 -p {} -l /dev/null {}", self.address.port(), self.flags);
        self.process = Some(Process::start("nats-server", &arguments));
        let start = Instant::now();
        while TcpStream::connect(self.address).is_err() {
            assert!(start.elapsed() < PATIENCE, "NATS did not start");
            sleep(FRAME);
        }
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.address)
    }
}

#[derive(SyncTree)]
#[sync(call(id = 1, name = CHIME, args = u64))]
pub struct Clock {
    #[sync(id = 1)]
    tick: u64,
    #[sync(id = 2, max_len = 100_000)]
    story: String,
}

pub fn schema() -> Schema {
    Schema::builder().register::<Clock>(1).build().unwrap()
}

pub struct Origin {
    pub server: Server,
    nats: NatsOrigin,
    clock: ObjectId,
    pub events: Vec<ServerEvent>,
}

pub struct Player {
    pub client: NetClient,
    /// The ticks of its calls.
    chimes: Vec<u64>,
}

/// An origin and players in this process, and edges in their own.
pub struct Game {
    pub origin: Option<Origin>,
    pub players: Vec<Player>,
    pub url: String,
    pub roots: Option<String>,
    started: Instant,
}

impl Game {
    pub fn new(url: String, roots: Option<String>) -> Self {
        let mut game =
            Self { origin: None, players: Vec::new(), url, roots, started: Instant::now() };
        game.start_origin();
        game
    }

    pub fn start_origin(&mut self) {
        let mut server = Server::new(schema(), Config::default().threads(Threads::Inline)).unwrap();
        let clock = server.spawn(Clock { tick: 0, story: "tick tock ".repeat(9000) }).unwrap();
        let mut config = NatsConfig::new(&self.url, WORLD);
        config.root_certificates = self.roots.as_ref().map(Into::into);
        let nats = NatsOrigin::connect(&mut server, &config).unwrap();
        self.origin = Some(Origin { server, nats, clock, events: Vec::new() });
    }

    /// With what clients need to reach it.
    pub fn start_edge(&mut self, flags: &str) -> (Process, Value) {
        let roots =
            self.roots.as_ref().map_or(String::new(), |path| format!("--nats-roots {path}"));
        let mut edge = Process::tool(&format!(
            "edge --nats {} --world {WORLD} --threads 1 {roots} {flags}",
            self.url
        ));
        let reading = std::thread::spawn(move || (edge.json(), edge));
        self.run_until("the edge has started", |_| reading.is_finished());
        reading.join().map(|(contact, edge)| (edge, contact)).unwrap()
    }

    /// Returns its place in `players`, once it is right.
    pub fn join(&mut self, contact: &Value) -> usize {
        let text = |key: &str| contact[key].as_str().unwrap();
        let (address, trust) =
            (text("address").parse().unwrap(), Trust::pinned(text("fingerprint").parse().unwrap()));
        let client =
            NetClient::connect(address, &trust, b"", schema(), ClientConfig::default()).unwrap();
        self.players.push(Player { client, chimes: Vec::new() });
        self.catch_up("a new player", self.players.len() - 1);
        self.players.len() - 1
    }

    /// Runs until the player has all of the world as it is now, and every call since it came.
    pub fn catch_up(&mut self, who: &str, player: usize) {
        self.frame();
        let Origin { server, clock, .. } = self.origin.as_ref().unwrap();
        let (now, clock, story) =
            (server.current_tick().0, *clock, server.get(*clock, Clock::STORY));
        self.run_until(&format!("{who} is right"), |game| {
            let Player { client, chimes } = &game.players[player];
            assert_eq!(client.disconnect_reason(), None);
            client.get(clock, Clock::TICK) >= Some(now)
                && chimes.last() >= Some(&now)
                && client.get(clock, Clock::STORY) == story
        });
        assert!(self.players[player].chimes.is_sorted_by(|a, b| a + 1 == *b));
    }

    /// It prints how long that took, and allows far more, as a test's machine may be busy.
    pub fn run_until(&mut self, what: &str, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < PATIENCE, "never: {what}");
            self.frame();
        }
        println!("{what} after {} ms", start.elapsed().as_millis());
    }

    pub fn run(&mut self, seconds: u32) {
        (0..30 * seconds).for_each(|_| self.frame());
    }

    fn frame(&mut self) {
        if let Some(Origin { server, nats, clock, events }) = &mut self.origin {
            let (now, tick) = (Time::from(self.started.elapsed()), server.current_tick().0);
            nats.receive(server, now);
            server.ingest(now);
            while let Some(join) = server.poll_edge_join() {
                server.accept_edge_join(join, PlayerOptions::default()).unwrap();
            }
            events.extend(std::iter::from_fn(|| server.poll_event()));
            server.set(*clock, Clock::TICK, tick).unwrap();
            server.call(*clock, Clock::CHIME, tick, Recipients::All).unwrap();
            server.tick(now, &mut Outbox::default());
            nats.publish(server);
        }
        for Player { client, chimes } in &mut self.players {
            client.receive().unwrap();
            while let Some(event) = client.poll_event() {
                if let ClientEvent::Call(call) = event {
                    chimes.extend(client.args(&call, Clock::CHIME));
                }
            }
            client.transmit();
        }
        sleep(FRAME);
    }
}
