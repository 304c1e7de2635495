//! The plug-in, as a game uses it.

mod components;
mod events;
mod hierarchy;
mod interest;
mod motion;
#[cfg(feature = "net")]
mod net;
mod prediction;
mod random;
mod sessions;

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::TimePlugin;
use bevy_transform::prelude::*;
use syncgrove_bevy::prelude::*;
use syncgrove_bevy::sim::{LinkConfig, Rig};

/// Tells entities apart on every end.
#[derive(Component, SyncData, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Tag(u32);

#[derive(Component, SyncData, Clone, Copy, Debug, PartialEq)]
struct Health(u8);

#[derive(Component, SyncData, Clone, Copy, Debug, PartialEq)]
struct Target(Option<Entity>);

/// The events of one type that an app has had.
#[derive(Resource)]
struct Log<E: Event>(Vec<E>);

fn keep<E: Event + Clone>(app: &mut App) {
    app.insert_resource(Log::<E>(Vec::new()));
    app.add_observer(|on: On<E>, mut log: ResMut<Log<E>>| log.0.push(on.event().clone()));
}

fn log<E: Event>(app: &App) -> &[E] {
    &app.world().resource::<Log<E>>().0
}

fn bare() -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, SyncPlugin)).replicate::<Tag>();
    keep::<SyncError>(&mut app);
    // Waking the task pool would take most of the time. Schedules that a test adds still use it.
    for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
        schedule.set_executor(bevy_ecs::schedule::SingleThreadedExecutor::new());
    }
    app
}

fn game() -> App {
    let mut app = bare();
    app.replicate::<Transform>().replicate::<Health>().replicate::<Target>();
    app
}

fn clean() -> LinkConfig {
    LinkConfig::default().delay(Duration::from_millis(50))
}

fn lossy() -> LinkConfig {
    clean().jitter(Duration::from_millis(40)).loss(0.2)
}

/// A server with its players, whose entities are in the order of the clients.
fn joined(app: impl Fn() -> App, config: Config, links: &[LinkConfig]) -> (Rig, Vec<Entity>) {
    let mut rig = Rig::new(app(), config, 1).unwrap();
    let players = links.iter().map(|link| join(&mut rig, app(), link.clone())).collect();
    (rig, players)
}

fn join(rig: &mut Rig, app: App, link: LinkConfig) -> Entity {
    let (before, place) = (all::<Player>(&mut rig.server), rig.join(app, link).unwrap());
    assert!(rig.run_until(500, |rig| all::<Player>(&mut rig.server).len() > before.len()));
    assert!(
        rig.run_until(500, |rig| rig.clients[place]
            .world()
            .resource::<SyncClient>()
            .is_connected())
    );
    all::<Player>(&mut rig.server).into_iter().find(|own| !before.contains(own)).unwrap()
}

fn all<C: Component>(app: &mut App) -> Vec<Entity> {
    let world = app.world_mut();
    world.query_filtered::<Entity, With<C>>().iter(world).collect()
}

fn spawn(rig: &mut Rig, tag: u32, bundle: impl Bundle) -> Entity {
    rig.server.world_mut().spawn((Replicated, Tag(tag), bundle)).id()
}

fn edit(rig: &mut Rig, entity: Entity) -> EntityWorldMut<'_> {
    rig.server.world_mut().entity_mut(entity)
}

fn find(app: &mut App, tag: u32) -> Option<Entity> {
    all::<Tag>(app).into_iter().find(|&own| app.world().get(own) == Some(&Tag(tag)))
}

fn get<C: Component + Clone>(app: &mut App, tag: u32) -> Option<C> {
    find(app, tag).and_then(|own| app.world().get(own).cloned())
}

fn tags(app: &mut App) -> Vec<u32> {
    let mut tags =
        Vec::from_iter(all::<Tag>(app).iter().map(|&own| app.world().get::<Tag>(own).unwrap().0));
    tags.sort_unstable();
    tags
}

fn run(rig: &mut Rig, frames: usize) {
    (0..frames).for_each(|_| rig.step());
}

/// Long enough for the lossy link and for blending. Nothing may have failed.
fn settle(rig: &mut Rig) {
    run(rig, 150);
    for app in rig.clients.iter().chain([&rig.server]) {
        assert_eq!(log::<SyncError>(app), []);
    }
}
