//! When the server does what.
//!
//! Its systems are in schedules of its own, which exclusive systems run on their own thread. So Bevy's
//! task pool is idle while the engine's threads work, and neither ever waits for a task of the other.

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_time::{Fixed, Real, Time, TimeSystems};

use super::{Pending, SyncServer, calls, objects, players, ties, viewers, writes};
use crate::app::add_inner_schedules;
use crate::codec::Form;
use crate::protocol::Part;
use crate::{SyncSystems, SyncTick};

/// A paused game still ticks this often, or at a quarter of its rate, so that no session times out.
const PAUSED_INTERVAL: Duration = Duration::from_millis(100);

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReadInputs;

/// Bevy remembers removals for two frames only, so this also runs in frames without a tick.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Removals;

#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
struct Changes;

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
struct Writes;

pub fn build(app: &mut App) {
    app.init_resource::<Pending>();
    add_inner_schedules(app, &[ReadInputs.intern(), Removals.intern(), Changes.intern()]);
    let after_writes = (
        objects::finish,
        ties::apply,
        viewers::place,
        calls::send,
        players::disconnect,
        objects::end,
    );
    app.add_systems(
        Changes,
        (objects::begin.before(Writes), after_writes.chain_ignore_deferred().after(Writes)),
    );
    app.add_systems(First, begin_frame.after(TimeSystems));
    app.add_systems(FixedFirst, receive.in_set(SyncSystems::Receive));
    app.add_systems(FixedLast, send.in_set(SyncSystems::Send));
    app.add_systems(PostUpdate, end_frame.in_set(SyncSystems::Send));
    players::build(app);
    ties::build(app);
}

pub fn build_part<F: Form<Value: Component>>(app: &mut App, part: &Part) {
    app.init_resource::<writes::Referrers<F::Value>>();
    app.add_systems(Removals, writes::remove::<F::Value>);
    app.add_systems(Changes, writes::write::<F>.in_set(Writes));
    if part.is_predicted {
        app.add_systems(Changes, writes::round::<F>.after(objects::end));
    }
}

fn begin_frame(server: Option<ResMut<SyncServer>>, time: Res<Time<Real>>) {
    if let Some(mut server) = server {
        server.transport.begin_frame(time.elapsed().into());
    }
}

fn despawn_former_players(world: &mut World) {
    if world.get_resource::<SyncServer>().is_none_or(|server| server.is_new) {
        world
            .run_system_cached(players::despawn_former)
            .expect("it needs nothing that can be missing");
    }
}

fn receive(world: &mut World) {
    despawn_former_players(world);
    players::receive(world);
    if let Some(server) = world.get_resource::<SyncServer>() {
        *world.resource_mut() = SyncTick { tick: server.current_tick(), is_replay: false };
        world.run_schedule(ReadInputs);
    }
}

fn send(world: &mut World) {
    if !world.contains_resource::<SyncServer>() {
        return;
    }
    world.run_schedule(Removals);
    world.run_schedule(Changes);
    // Ticks that catch up in one frame keep their even spacing, so clients draw no judder.
    let simulated = world.resource::<Time<Fixed>>().elapsed();
    let Some(mut server) = world.get_resource_mut::<SyncServer>() else { return };
    server.transport.tick(simulated.into());
    std::mem::take(&mut world.resource_mut::<Pending>().errors)
        .into_iter()
        .for_each(|error| error.report(world));
}

fn end_frame(world: &mut World) {
    despawn_former_players(world);
    let Some(server) = world.get_resource::<SyncServer>() else {
        // The next server finds what is there.
        return *world.resource_mut() = Pending::default();
    };
    let longest = PAUSED_INTERVAL.max(4 * world.resource::<Time<Fixed>>().timestep());
    if server.transport.since_last_tick() < longest {
        return world.run_schedule(Removals);
    }
    players::receive(world);
    send(world);
}
