//! The native half of `engine/web/bench.js`: it serves `arena` to a native client, which it times, and
//! to the wasm client at the other end of its standard streams. Each tick is a line of JSON each way.

use std::io::{BufRead, stdin};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::json;
use syncgrove::*;
use syncgrove_bench::object::{OBJECT_TYPE, Object, schema};
use syncgrove_bench::workload::{Scenario, TICK_HZ, World};

fn main() -> Result<()> {
    let mut world = World::new(Scenario::named("arena").context("it is built in")?, 1);
    let config = Config::default().relevance(Relevance::Always).threads(Threads::Inline);
    let mut server = Server::new(schema(), config)?;
    let objects = world.objects().iter().map(|&own| server.spawn(Object::from(own)));
    let mut objects = objects.collect::<Result<Vec<_>, _>>()?;
    let (native, native_inbox) = server.connect(PlayerOptions::default())?;
    let (web, web_inbox) = server.connect(PlayerOptions::default())?;
    let mut client = Client::new(schema(), ClientConfig::default())?;
    client.watch(OBJECT_TYPE, Object::MOTION)?;
    let (mut outbox, mut replies, mut moves, mut poses): (Outbox, Datagrams, _, _) =
        Default::default();

    let mut now = Time::ZERO;
    for line in stdin().lock().lines() {
        now += Duration::from_secs(1) / TICK_HZ;
        for datagram in serde_json::from_str::<Vec<String>>(&line?)? {
            web_inbox.receive(now, &BASE64_STANDARD.decode(datagram)?)?;
        }
        replies.iter().try_for_each(|datagram| native_inbox.receive(now, datagram))?;
        server.ingest(now);
        while server.poll_event().is_some() {}
        let frame = world.step();
        for (slot, new) in frame.replaced {
            let new = server.spawn(Object::from(new))?;
            server.despawn(std::mem::replace(&mut objects[slot as usize], new))?;
        }
        let id = |slot: u32| objects[slot as usize];
        server.set_each(Object::MOTION, &frame.moved, |&(slot, own)| (id(slot), own.into()))?;
        server.set_each(Object::STATUS, &frame.status, |&(slot, own)| (id(slot), own.into()))?;
        server.tick(now, &mut outbox);

        let start = Instant::now();
        outbox.datagrams(native).try_for_each(|datagram| client.receive(now, datagram))?;
        while client.poll_event().is_some() {}
        client.take_changes(OBJECT_TYPE, Object::MOTION, &mut moves)?;
        let received = start.elapsed();
        client.blend_all(OBJECT_TYPE, Object::MOTION, now, &mut poses);
        let blending = start.elapsed() - received;
        client.transmit(now, &mut replies);
        let times = [start.elapsed() - blending, blending].map(|own| own.as_secs_f64() * 1e3);

        let datagrams =
            Vec::from_iter(outbox.datagrams(web).map(|own| BASE64_STANDARD.encode(own)));
        let millis = now.as_micros() as f64 / 1e3;
        println!(
            "{}",
            json!({"now": millis, "datagrams": datagrams, "times": times, "moves": moves.len()})
        );
    }
    Ok(())
}
