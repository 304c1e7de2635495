//! `serve` and `bots`, in processes of their own on loopback.

use std::io::{BufRead, BufReader, Lines};
use std::net::UdpSocket;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use syncgrove::{Client, Error, NodeId, ObjectId, Server};
use syncgrove_bench::live::{Host, HostSettings, Recipe};
use syncgrove_bench::object::Object;
use syncgrove_bench::{Changes, Overrides, Plan, Seeded, Source};

fn tool(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_syncgrove-bench"));
    command.args(arguments.split_whitespace());
    command
}

struct Served {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    address: String,
    fingerprint: String,
}

impl Served {
    fn start(arguments: &str) -> Self {
        let mut command = tool(&format!("serve --json --wait 60 {arguments}"));
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let contact: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        let [address, fingerprint] =
            ["address", "fingerprint"].map(|key| contact[key].as_str().unwrap().to_owned());
        Self { process, lines, address, fingerprint }
    }

    fn bots(&self, arguments: &str) -> Output {
        bots(&self.address, &self.fingerprint, arguments)
    }

    fn finish(mut self) -> (Option<i32>, Value) {
        let report = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
        (self.process.wait().unwrap().code(), report)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn bots(address: &str, fingerprint: &str, arguments: &str) -> Output {
    tool(&format!("bots {address} --fingerprint {fingerprint} --json {arguments}"))
        .output()
        .unwrap()
}

fn outcome(output: &Output) -> (Option<i32>, Value) {
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

fn assert_fails_with(output: &Output, cause: &str) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains(cause), "{output:?}");
}

#[test]
fn every_bot_is_verified_whichever_side_runs_out_of_time() {
    for (server_seconds, bot_seconds) in [(1, 600), (600, 1)] {
        let served = Served::start(&format!("royale --objects 2000 --seconds {server_seconds}"));
        let (code, bots) = outcome(&served.bots(&format!("--count 5 --seconds {bot_seconds}")));
        assert!(code == Some(0) && bots["objects_checked"].as_u64() > Some(50), "{bots}");
        let (code, server) = served.finish();
        assert!(code == Some(0) && server["bots"] == 5 && server["ticks"] != 0, "{server}");
    }
}

#[test]
fn bots_that_are_not_let_in_say_why_and_the_server_fails_for_those_who_left() {
    let served = Served::start("arena --objects 20 --players 2 --seconds 600");
    assert_fails_with(&bots(&served.address, &"0".repeat(64), ""), &served.fingerprint);
    assert_fails_with(&served.bots("--count 3"), "the server is full");
    let (code, server) = served.finish();
    assert!(code == Some(1) && server["unverified"] == 2, "{server}");
}

#[test]
fn serve_names_a_port_in_use() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut serve = tool(&format!("serve --seconds 0 --listen {}", taken.local_addr().unwrap()));
    assert_fails_with(&serve.output().unwrap(), "the port is in use");
}

/// A still world whose server loses one object, spoils another and doubles a third.
struct Faulty(Seeded);

impl Source for Faulty {
    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error> {
        if server.object_count() > 0 {
            return Ok(());
        }
        self.0.apply(server, objects)?;
        let [lost, spoiled, doubled] = [0, 1, 2].map(|slot| objects[slot].unwrap());
        server.despawn(lost)?;
        let mut status = server.get(spoiled, Object::STATUS).unwrap();
        status.flags ^= 1;
        server.set(spoiled, Object::STATUS, status)?;
        server.spawn(server.read::<Object>(doubled).unwrap()).map(drop)
    }

    fn plan(&self) -> &Plan {
        self.0.plan()
    }

    fn advance(&mut self) -> Option<Changes> {
        self.0.advance()
    }

    fn position(&self, slot: u32) -> [f64; 3] {
        self.0.position(slot)
    }

    fn eye(&self, player: usize) -> Option<[f64; 3]> {
        self.0.eye(player)
    }

    fn clock_node(&self, slot: u32) -> NodeId {
        self.0.clock_node(slot)
    }

    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool {
        self.0.is_right(client, object, slot)
    }
}

#[test]
fn a_missing_a_wrong_and_a_surplus_object_each_count_and_fail_the_bots() {
    let overrides = Overrides { objects: Some(20), moving: Some(0), ..Overrides::default() };
    let recipe = Recipe::new("arena", overrides, 1);
    let settings = HostSettings {
        address: ([127, 0, 0, 1], 0).into(),
        wait: Duration::from_secs(60),
        length: Duration::from_millis(200),
        threads: None,
        net_threads: None,
    };
    let mut world = Faulty(recipe.world().unwrap());
    let host = Host::bind(&mut world, settings).unwrap();
    let (address, fingerprint) = host.contact();
    let playing = std::thread::spawn(move || {
        bots(&address.to_string(), &fingerprint.to_string(), "--count 2 --patience 0.5")
    });
    assert_eq!(host.run(&recipe).unwrap().mismatches, 6);
    let (code, bots) = outcome(&playing.join().unwrap());
    assert!(code == Some(1) && bots["mismatches"] == 6, "{bots}");
}
