//! When nothing fails.

use std::fs;

use serde_json::Value;
use syncgrove::{Config, Server};
use syncgrove_nats::{NatsConfig, NatsOrigin};

use crate::processes::{Game, Nats, Process, schema};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

#[test]
#[ignore = "needs nats-server"]
fn an_origin_two_edges_and_200_bots_end_with_no_mismatch() {
    let nats = Nats::new("");
    let world =
        "royale --objects 10000 --moving 1000 --players 200 --party 200 --seconds 6 --wait 60";
    let mut origin = Process::tool(&format!("serve {world} --threads 1 --nats {}", nats.url()));
    origin.json();
    let mut edges = [(); 2]
        .map(|()| Process::tool(&format!("edge --threads 1 --seconds 20 --nats {}", nats.url())));
    let mut bots = edges.each_mut().map(|edge| {
        let contact = edge.json();
        let [address, fingerprint] =
            ["address", "fingerprint"].map(|key| contact[key].as_str().unwrap().to_owned());
        Process::tool(&format!("bots {address} --fingerprint {fingerprint} --count 100"))
    });
    let verdict =
        |own: &Value| ["bots", "unverified", "mismatches"].map(|key| own[key].as_u64().unwrap());
    assert_eq!(verdict(&origin.json()), [200, 0, 0]);
    for (bots, edge) in bots.iter_mut().zip(&mut edges) {
        let (bots, edge) = (bots.json(), edge.json());
        println!("{edge}");
        assert!(
            verdict(&bots) == [100, 0, 0] && bots["objects_checked"].as_u64() > Some(5000),
            "{bots}"
        );
    }
}

#[test]
#[ignore = "needs nats-server"]
fn a_password_and_tls_guard_the_feed_and_large_frames_are_split() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [certificate, key, settings] =
        ["nats.pem", "nats.key", "nats.conf"].map(|name| format!("{SCRATCH}/{name}"));
    fs::write(&certificate, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    fs::write(&settings, "max_payload: 4096\n").unwrap();
    let nats = Nats::new(&format!(
        "-c {settings} --user game --pass p@ss --tls --tlscert {certificate} --tlskey {key}"
    ));
    let refusal = |password: &str, trusts: bool| {
        let mut config =
            NatsConfig::new(&format!("tls://game:{password}@{}", nats.address), "world");
        config.root_certificates = trusts.then(|| certificate.clone().into());
        NatsOrigin::connect(&mut Server::new(schema(), Config::default()).unwrap(), &config)
            .unwrap_err()
            .to_string()
    };
    let (unknown, untrusted) = (refusal("wrong", true), refusal("p%40ss", false));
    assert!(
        unknown.contains("authorization") && untrusted.contains("certificate"),
        "{unknown}; {untrusted}"
    );

    let mut game = Game::new(format!("tls://game:p%40ss@{}", nats.address), Some(certificate));
    for flags in ["", "--delay 0.5"] {
        let edge = game.start_edge(flags);
        game.join(&edge.1);
    }
    assert_eq!(game.origin.unwrap().server.players().count(), 1, "a spectator is no player");
}
