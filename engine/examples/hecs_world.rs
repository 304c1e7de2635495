//! A server that keeps its game in a `hecs` world. Three small systems mirror it to syncgrove.

use std::error::Error;

use hecs::{Entity, World};
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::{Config, ObjectId, Schema, Server, SyncTree};

struct Position([f32; 3]);
struct Velocity([f32; 3]);
/// The ticks until it burns out.
struct Fuse(u32);
/// The entity's object on the network.
struct Replicated(ObjectId);

/// What players see of an entity.
#[derive(SyncTree)]
struct Spark {
    #[sync(id = 1, position, range = -1024..=1024, step = 0.01)]
    position: [f32; 3],
}

fn simulate(world: &mut World) {
    for (position, velocity, fuse) in world.query_mut::<(&mut Position, &Velocity, &mut Fuse)>() {
        position.0 = std::array::from_fn(|axis| position.0[axis] + velocity.0[axis] / 30.0);
        fuse.0 -= 1;
    }
}

fn spawn_new(world: &mut World, server: &mut Server) -> Result<(), Box<dyn Error>> {
    let new = world.query_mut::<(Entity, &Position)>().without::<&Replicated>();
    let new: Vec<_> = new.into_iter().map(|(entity, position)| (entity, position.0)).collect();
    for (entity, position) in new {
        world.insert_one(entity, Replicated(server.spawn(Spark { position })?))?;
    }
    Ok(())
}

/// It needs no change tracking: a write that quantizes to the same value sends nothing.
fn write_positions(world: &mut World, server: &mut Server) -> Result<(), Box<dyn Error>> {
    let rows: Vec<_> = world.query_mut::<(&Replicated, &Position)>().into_iter().collect();
    server.write_each(&rows, |writer, (object, position)| {
        writer.set(object.0, Spark::POSITION, position.0)
    })?;
    Ok(())
}

fn despawn_burnt(world: &mut World, server: &mut Server) -> Result<(), Box<dyn Error>> {
    let all = world.query_mut::<(Entity, &Replicated, &Fuse)>().into_iter();
    let burnt = all.filter(|(.., fuse)| fuse.0 == 0).map(|(entity, object, _)| (entity, object.0));
    for (entity, object) in burnt.collect::<Vec<_>>() {
        server.despawn(object)?;
        world.despawn(entity)?;
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    // A server and one client, joined by a simulated link that loses a tenth of the datagrams.
    let mut rig = Rig::new(Schema::builder().register::<Spark>(1).build()?, Config::default(), 1)?;
    rig.join(LinkConfig::default().loss(0.1))?;

    let mut world = World::new();
    for tick in 0..120 {
        let (sin, cos) = (tick as f32).sin_cos();
        world.spawn((Position([0.0; 3]), Velocity([9.0 * cos, 9.0 * sin, 0.0]), Fuse(45)));
        simulate(&mut world);

        spawn_new(&mut world, &mut rig.server)?;
        write_positions(&mut world, &mut rig.server)?;
        despawn_burnt(&mut world, &mut rig.server)?;
        rig.step();
    }

    let has_caught_up = rig.run_until(100, |rig| {
        let (server, client) = (&rig.server, &rig.seats[0].client);
        let is_equal = |id| client.get(id, Spark::POSITION) == server.get(id, Spark::POSITION);
        client.objects().count() == world.len() as usize && server.objects().all(is_equal)
    });
    assert!(has_caught_up);
    println!("the client has all {} sparks of the world", world.len());
    Ok(())
}
