//! A server and a client in one process: a car drives, and the client's copy follows it.

use syncgrove::{Client, ClientConfig, ClientEvent, Config, Datagrams, Outbox, PlayerOptions};
use syncgrove::{Schema, Server, SpawnOptions, SyncData, SyncTree, Time};

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
struct Motion {
    #[sync(position, range = -4096..=4096, step = 0.01)]
    position: [f32; 3],
    #[sync(velocity, range = -64..=64, step = 0.02)]
    velocity: [f32; 3],
}

#[derive(SyncTree, Debug, PartialEq)]
struct Car {
    #[sync(id = 1, init_only)]
    model: u16,
    #[sync(id = 2)]
    motion: Motion,
    #[sync(id = 3, owner_only, range = 0..=100)]
    fuel: u8,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let schema = Schema::builder().register::<Car>(1).build()?;
    let mut server = Server::new(schema.clone(), Config::default())?;
    let mut client = Client::new(schema, ClientConfig::default())?;
    let (player, inbox) = server.connect(PlayerOptions::default())?;

    let mut motion = Motion { position: [0.0; 3], velocity: [12.0, 0.0, 0.0] };
    let owned = SpawnOptions::default().owner(player);
    let car = server.spawn_with(Car { model: 7, motion, fuel: 100 }, owned)?;

    let (mut outbox, mut replies) = (Outbox::default(), Datagrams::default());
    for tick in 1..=60 {
        let now = Time::from_micros(tick * 33_333);

        server.ingest(now);
        motion.position[0] += motion.velocity[0] / 30.0;
        server.set(car, Car::MOTION, motion)?;
        server.tick(now, &mut outbox);

        // A game would put these datagrams, and the replies, on its sockets.
        outbox.datagrams(player).try_for_each(|datagram| client.receive(now, datagram))?;
        while let Some(event) = client.poll_event() {
            if let ClientEvent::Spawned { object, .. } = event {
                println!("{object} arrived: {:?}", client.read::<Car>(object));
            }
        }
        if let Some(pose) = client.blended(car, Car::MOTION, now).filter(|_| tick % 20 == 0) {
            println!("tick {tick}: drawn at x = {:.2}", pose.position[0]);
        }
        client.transmit(now, &mut replies);
        replies.iter().try_for_each(|datagram| inbox.receive(now, datagram))?;
    }

    assert_eq!(client.read::<Car>(car), server.read(car));
    Ok(())
}
