//! A Rust client of `race_server.cpp`. It derives the type that the server reads from `race.toml`.
//!
//! Give it the address and the fingerprint that the server prints.

use std::error::Error;
use std::time::Duration;

use syncgrove::{ClientConfig, ClientEvent, Schema, SyncTree};
use syncgrove_net::{NetClient, Trust};

const FINISH_LINE: f32 = 20.0;
const TICKET: &[u8] = b"let me race";

#[derive(SyncTree)]
#[sync(call(id = 1, name = DRIVE, from = owner, args = f32))]
struct Car {
    #[sync(id = 1, position, range = -4096..=4096, step = 0.01)]
    position: [f32; 3],
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, address, fingerprint] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: race_client ADDRESS FINGERPRINT".into());
    };
    let schema = Schema::builder().register::<Car>(1).build()?;
    let (trust, config) = (Trust::pinned(fingerprint.parse()?), ClientConfig::default());
    let mut client = NetClient::connect(address.parse()?, &trust, TICKET, schema, config)?;

    let mut car = None;
    while car.and_then(|car| client.get(car, Car::POSITION)).is_none_or(|[x, ..]| x < FINISH_LINE) {
        client.receive()?;
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Spawned { object, .. } if client.is_owner(object) => {
                    client.call(*car.insert(object), Car::DRIVE, 30.0)?;
                }
                ClientEvent::Disconnected { reason } => return Err(reason.into()),
                _ => {}
            }
        }
        client.transmit();
        std::thread::sleep(Duration::from_millis(16));
    }
    println!("the car crossed the line");
    client.close("finished");
    Ok(())
}
