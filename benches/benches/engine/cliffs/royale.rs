//! `royale` as a first game would write it, and as the tool does.

use std::time::Duration;

use syncgrove::{Config, Error, ObjectId, Relevance, Server, Viewpoint};
use syncgrove_bench::object::{self, Object};
use syncgrove_bench::workload::{Frame, Scenario, World};
use syncgrove_bench::{Network, Settings};

use super::timed::{Timed, warmed_up};
use super::{Group, bench_frames};

/// Writes a frame's moves and statuses, given the object in each slot.
type Write = fn(&mut Server, &Frame, &[ObjectId]) -> Result<(), Error>;

fn set(server: &mut Server, frame: &Frame, objects: &[ObjectId]) -> Result<(), Error> {
    for &(slot, motion) in &frame.moved {
        server.set(objects[slot as usize], Object::MOTION, motion.into())?;
    }
    for &(slot, status) in &frame.status {
        server.set(objects[slot as usize], Object::STATUS, status.into())?;
    }
    Ok(())
}

fn set_each(server: &mut Server, frame: &Frame, objects: &[ObjectId]) -> Result<(), Error> {
    let id = |slot: u32| objects[slot as usize];
    server.set_each(Object::MOTION, &frame.moved, |&(slot, motion)| (id(slot), motion.into()))?;
    server.set_each(Object::STATUS, &frame.status, |&(slot, status)| (id(slot), status.into()))
}

fn royale(write: Write) -> impl FnMut() -> Duration + Send {
    let scenario = Scenario::named("royale").unwrap();
    let (mut truth, radius) = (World::new(scenario, 1), scenario.view_radius.unwrap().into());
    // The one setting that it cannot do without, or every player would have every object.
    let mut world = Timed::new(object::schema(), Config::default().relevance(Relevance::Near));
    let spawn = |&object| world.rig.server.spawn(Object::from(object)).unwrap();
    let mut objects: Vec<_> = truth.objects().iter().map(spawn).collect();
    let mut players = Vec::new();
    for index in 0..scenario.players {
        players.push(world.join(Duration::ZERO, Viewpoint::new(truth.viewpoint(index), radius)));
        let [link, _] = Network::default().links(index as usize);
        world.rig.seats[index as usize].set_link(link).unwrap();
    }
    world.sync();
    warmed_up(move || {
        let frame = truth.step();
        world.frame(|server| {
            for &(slot, object) in &frame.replaced {
                server.despawn(objects[slot as usize])?;
                objects[slot as usize] = server.spawn(Object::from(object))?;
            }
            write(server, &frame, &objects)?;
            (0..).zip(&players).try_for_each(|(index, &player)| {
                server.set_viewpoints(player, &[Viewpoint::new(truth.viewpoint(index), radius)])
            })
        })
    })
}

pub fn bench(group: &mut Group) {
    bench_frames(group, "royale", "plain", || royale(set));
    bench_frames(group, "royale", "tuned", || {
        let pool = Settings { threads: 2, ..Settings::default() }.pool().unwrap();
        let mut frame = pool.install(|| royale(set_each));
        move || pool.install(&mut frame)
    });
}
