//! Runs the game's fixed schedule on the engine's clock, ahead of the server and again after a rollback.

use std::time::Duration;

use bevy_app::FixedMain;
use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_time::{Fixed, Time, Virtual};
use syncgrove::Caller;

use super::reader::{Moment, Site};
use super::{SyncClient, blend};
use crate::app::add_inner_schedules;
use crate::server::tick_rate;
use crate::{Predicted, Replica, RolledBack, SyncTick};

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct ForwardInputs;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoadInputs;

type Simulated = QueryState<Entity, (With<Predicted>, With<Replica>)>;

pub fn build(app: &mut App) {
    use RunFixedMainLoopSystems::{AfterFixedMainLoop, FixedMainLoop};
    add_inner_schedules(app, &[ForwardInputs.intern(), LoadInputs.intern()]);
    app.configure_sets(RunFixedMainLoop, FixedMainLoop.run_if(not(leads)));
    let draw = |world: &mut World| _ = blend::draw(world);
    let systems = (run.run_if(leads), draw).chain();
    app.add_systems(RunFixedMainLoop, systems.after(FixedMainLoop).before(AfterFixedMainLoop));
    app.add_observer(stop);
}

/// Whether the engine's clock takes the place of Bevy's. A game that predicts nothing keeps its own.
fn leads(
    client: Option<Res<SyncClient>>,
    predicted: Query<(), (With<Predicted>, With<Replica>)>,
) -> bool {
    client.is_some_and(|client| {
        let has_inputs = client.protocol.signals.iter().any(|own| own.caller == Caller::Input);
        client.is_connected() && (has_inputs || !predicted.is_empty())
    })
}

fn stop(on: On<Remove<Predicted>>, client: Option<ResMut<SyncClient>>) {
    let Some(client) = client.map(ResMut::into_inner) else { return };
    let Some(object) = client.object(on.entity) else { return };
    client.stop_predicting(object);
    let predicted = client.protocol.parts.iter().enumerate().filter(|own| own.1.is_predicted);
    client.stale.extend(predicted.map(|(index, _)| (object, index)));
}

fn run(world: &mut World, simulated: &mut Simulated) {
    step(world, simulated);
    *world.resource_mut::<Time>() = world.resource::<Time<Virtual>>().as_generic();
    world.resource_mut::<SyncTick>().is_replay = false;
}

fn step(world: &mut World, simulated: &mut Simulated) -> Option<()> {
    let rate = world.get_resource::<SyncClient>()?.tick_rate()?;
    let mut fixed = world.resource_mut::<Time<Fixed>>();
    if tick_rate(&fixed) != rate {
        fixed.set_timestep(Duration::from_secs_f64(f64::from(rate).recip()));
    }
    world.run_schedule(ForwardInputs);
    let mut has_stepped = roll_back(world).is_some();
    loop {
        let client = world.get_resource_mut::<SyncClient>()?.into_inner();
        let now = client.now;
        let Some(step) = client.next_tick(now) else { break };
        // This takes back what was drawn, and rounds as the server does.
        each_predicted(world, simulated, restore)?;
        world.run_schedule(LoadInputs);
        *world.resource_mut() = SyncTick { tick: step.tick, is_replay: step.is_replay };
        let fixed = world.resource_mut::<Time<Fixed>>().into_inner();
        fixed.advance_by(fixed.timestep());
        *world.resource_mut::<Time>() = fixed.as_generic();
        world.run_schedule(FixedMain);
        each_predicted(world, simulated, |world, site| {
            _ = (site.part.reader.predict)(world, site)
        })?;
        has_stepped = true;
    }
    has_stepped.then_some(())?;
    each_predicted(world, simulated, |world, site| {
        match world
            .get_resource_mut::<SyncClient>()
            .filter(|_| site.part.is_blended)
            .map(Mut::into_inner)
        {
            Some(client) => _ = client.moving.insert((site.object, site.index), client.now),
            None => restore(world, site),
        }
    })
}

fn restore(world: &mut World, site: Site) {
    (site.part.reader.load)(world, site, Moment::Predicted);
}

fn roll_back(world: &mut World) -> Option<()> {
    let mut client = world.get_resource_mut::<SyncClient>()?;
    let syncgrove::Rollback { object, node, tick, replayed_ticks, .. } = client.rollback()?;
    let part = client.protocol.by_node.get(&node).map(|&index| &client.protocol.parts[index]);
    if let Some((entity, part)) = client.entity(object).zip(part) {
        let component = part.codec.name.clone();
        world.trigger(RolledBack { entity, component, tick, replayed_ticks });
        world.flush();
    }
    Some(())
}

fn each_predicted(
    world: &mut World,
    simulated: &mut Simulated,
    mut visit: impl FnMut(&mut World, Site),
) -> Option<()> {
    let client = world.get_resource::<SyncClient>()?;
    let find = |entity| Some((entity, client.object(entity)?));
    let (protocol, all) =
        (client.protocol.clone(), Vec::from_iter(simulated.iter(world).filter_map(find)));
    for (index, part) in protocol.parts.iter().enumerate().filter(|own| own.1.is_predicted) {
        all.iter().for_each(|&(entity, object)| visit(world, Site { part, index, object, entity }));
    }
    world.contains_resource::<SyncClient>().then_some(())
}
