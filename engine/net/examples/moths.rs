//! A server for the page in `docs/browser.md`: moths that circle a lamp.
//!
//! `moths schema` prints its schema file. `moths ORIGIN` serves the pages of that origin.

use std::time::Duration;

use syncgrove::{Config, PlayerOptions, Relevance, Schema, SyncData, SyncTree};
use syncgrove_net::{Identity, NetConfig, NetServer};

#[derive(SyncData)]
struct Flight {
    #[sync(position, range = -256..=256, step = 0.0625)]
    position: [f32; 2],
}

#[derive(SyncTree)]
struct Moth {
    #[sync(id = 1, init_only, max_len = 16)]
    name: String,
    #[sync(id = 2, smooth)]
    flight: Flight,
}

fn flight(moth: usize, tick: u64) -> Flight {
    let (radius, angle) = (20.0 + 2.0 * moth as f32, tick as f32 / (20.0 + moth as f32));
    Flight { position: [radius * angle.cos(), radius * angle.sin()] }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = Schema::builder().register::<Moth>(1).build()?;
    let origin = std::env::args().nth(1).ok_or("usage: moths schema | moths ORIGIN")?;
    if origin == "schema" {
        print!("{}", schema.to_toml());
        return Ok(());
    }
    let (identity, net) = (Identity::short_lived()?, NetConfig::default().web_origins([&origin]));
    let config = Config::default().relevance(Relevance::Always);
    let mut server = NetServer::bind("127.0.0.1:0".parse()?, &identity, schema, config, net)?;
    let (address, fingerprint) = (server.address(), identity.fingerprint());
    println!("open {origin}/?server=https://{address}&fingerprint={fingerprint}");

    let moths =
        (0..50).map(|at| server.spawn(Moth { name: format!("moth {at}"), flight: flight(at, 0) }));
    let moths = moths.collect::<Result<Vec<_>, _>>()?;
    loop {
        while let Some(request) = server.poll_join() {
            server.accept(request, PlayerOptions::default())?;
        }
        server.ingest();
        while let Some(event) = server.poll_event() {
            println!("{event:?}");
        }
        let tick = server.current_tick().0;
        for (at, &moth) in moths.iter().enumerate() {
            server.set(moth, Moth::FLIGHT, flight(at, tick))?;
        }
        server.tick();
        std::thread::sleep(Duration::from_secs(1) / 30);
    }
}
