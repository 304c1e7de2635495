//! A server and a client over encrypted UDP.
//!
//! ```text
//! cargo run --example udp                          both, on loopback
//! cargo run --example udp serve 127.0.0.1:7777     prints its fingerprint
//! cargo run --example udp join 127.0.0.1:7777 FINGERPRINT
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::thread::{sleep, spawn};
use std::time::Duration;

use syncgrove::{ClientConfig, ClientEvent, Config, PlayerOptions, Schema, ServerEvent, SyncTree};
use syncgrove_net::{Fingerprint, Identity, NetClient, NetConfig, NetServer, Trust};

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const FRAME: Duration = Duration::from_millis(33);
const TOKEN: &[u8] = b"from the lobby";

#[derive(SyncTree)]
struct Rocket {
    #[sync(id = 1)]
    height: u32,
}

fn schema() -> Outcome<Schema> {
    Ok(Schema::builder().register::<Rocket>(1).build()?)
}

fn listen(address: &str) -> Outcome<(NetServer, Fingerprint)> {
    let (identity, config, net) =
        (Identity::self_signed()?, Config::default(), NetConfig::default());
    let server = NetServer::bind(address.parse()?, &identity, schema()?, config, net)?;
    println!("listening: {} {}", server.address(), identity.fingerprint());
    Ok((server, identity.fingerprint()))
}

/// Flies a rocket until a player leaves.
fn serve(mut server: NetServer) -> Outcome {
    let rocket = server.spawn(Rocket { height: 0 })?;
    for height in 1.. {
        while let Some(request) = server.poll_join() {
            if request.token() == TOKEN {
                server.accept(request, PlayerOptions::default())?;
            } else {
                request.refuse("ask the lobby for a token");
            }
        }
        server.ingest();
        while let Some(event) = server.poll_event() {
            if let ServerEvent::Disconnected { player, reason } = event {
                println!("server: {player} left: {reason}");
                server.shutdown("the show is over");
                return Ok(());
            }
        }
        server.set(rocket, Rocket::HEIGHT, height)?;
        server.tick();
        sleep(FRAME);
    }
    Ok(())
}

/// Watches the rocket climb ten times.
fn join(address: SocketAddr, fingerprint: Fingerprint) -> Outcome {
    let (trust, config) = (Trust::pinned(fingerprint), ClientConfig::default());
    let mut client = NetClient::connect(address, &trust, TOKEN, schema()?, config)?;
    let mut climbs = 0;
    while climbs < 10 {
        client.receive()?;
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Changed(change) => {
                    let height = client.get(change.object, Rocket::HEIGHT).ok_or("no rocket")?;
                    println!("client: the rocket is at {height} m");
                    climbs += 1;
                }
                ClientEvent::Disconnected { reason } => return Err(reason.into()),
                _ => {}
            }
        }
        client.transmit();
        sleep(FRAME);
    }
    client.close("seen enough");
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", address] => serve(listen(address)?.0),
        ["join", address, fingerprint] => join(address.parse()?, fingerprint.parse()?),
        [] => {
            let (server, fingerprint) = listen("127.0.0.1:0")?;
            let (address, serving) = (server.address(), spawn(|| serve(server)));
            join(address, fingerprint)?;
            serving.join().expect("the server does not panic")
        }
        _ => Err("give no arguments, `serve ADDRESS` or `join ADDRESS FINGERPRINT`".into()),
    }
}
