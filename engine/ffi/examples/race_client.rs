//! A Rust client of `race_server.cpp`. It derives the type that the server reads from `race.toml`.
//!
//! Give it the port that the server prints.

use std::error::Error;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, Instant};

use syncgrove::{Client, ClientConfig, ClientEvent, Datagrams, DisconnectReason};
use syncgrove::{ObjectId, Schema, SyncTree, Time};

const FINISH_LINE: f32 = 20.0;

#[derive(SyncTree)]
#[sync(call(id = 1, name = DRIVE, from = owner, args = f32))]
struct Car {
    #[sync(id = 1, position, range = -4096..=4096, step = 0.01)]
    position: [f32; 3],
}

fn has_finished(client: &Client, car: ObjectId) -> bool {
    client.get(car, Car::POSITION).is_some_and(|[x, ..]| x >= FINISH_LINE)
}

fn main() -> Result<(), Box<dyn Error>> {
    let port: u16 = std::env::args().nth(1).ok_or("give the server's port")?.parse()?;
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    socket.connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_nonblocking(true)?;

    let schema = Schema::builder().register::<Car>(1).build()?;
    let mut client = Client::new(schema, ClientConfig::default())?;
    let (start, mut buffer, mut datagrams) = (Instant::now(), [0; 2048], Datagrams::default());
    while start.elapsed() < Duration::from_secs(30) {
        let now = Time::from(start.elapsed());
        while let Ok(length) = socket.recv(&mut buffer) {
            // A dropped datagram is no error.
            _ = client.receive(now, &buffer[..length]);
        }
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Spawned { object, .. } => client.call(object, Car::DRIVE, 30.0)?,
                ClientEvent::Changed(change) if has_finished(&client, change.object) => {
                    client.disconnect("finished");
                }
                _ => {}
            }
        }
        client.transmit(now, &mut datagrams);
        datagrams.iter().try_for_each(|datagram| socket.send(datagram).map(drop))?;
        match client.disconnect_reason() {
            Some(DisconnectReason::ClosedByClient(_)) if !datagrams.is_empty() => {
                println!("the car crossed the line");
                return Ok(());
            }
            Some(DisconnectReason::ClosedByClient(_)) | None => {}
            Some(reason) => return Err(reason.clone().into()),
        }
        std::thread::sleep(Duration::from_millis(16));
    }
    Err("the car never reached the line".into())
}
