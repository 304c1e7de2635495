//! A runner that its player predicts, and that another player sees blended. It needs no window: a
//! server and two clients run in memory, over links with a round trip of 150 ms and 5% loss.

use std::time::Duration;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_time::{Time, TimePlugin};
use bevy_transform::prelude::*;
use syncgrove_bevy::prelude::*;
use syncgrove_bevy::sim::{LinkConfig, Rig};

const SHOVED_AT_METRES: f32 = 5.0;

#[derive(Component, SyncData, Default)]
struct Keys {
    #[sync(range = -1..=1)]
    run: i8,
}

/// What both ends have.
fn game() -> App {
    let mut app = App::new();
    app.add_plugins((TimePlugin, SyncPlugin))
        .replicate::<Transform>()
        .add_input::<Keys>()
        .add_systems(FixedUpdate, run);
    app
}

/// On the server every runner has `Keys`, and on a client only its own.
fn run(runners: Query<(&mut Transform, &Keys)>, time: Res<Time>) {
    for (mut transform, keys) in runners {
        transform.translation.x += 4.0 * f32::from(keys.run) * time.delta_secs();
    }
}

fn server() -> App {
    let mut app = game();
    app.add_systems(FixedUpdate, shove.after(run));
    app.add_observer(|joined: On<Add<Player>>, mut commands: Commands| {
        commands.spawn((Replicated, Transform::default(), Keys::default(), Owner(joined.entity)));
    });
    app
}

/// No client can foresee this.
fn shove(runners: Query<&mut Transform>) {
    for mut transform in runners {
        if transform.translation.x > SHOVED_AT_METRES {
            transform.translation.z = 1.0;
        }
    }
}

fn client(run: i8) -> App {
    let mut app = game();
    // A real game reads its keyboard here.
    app.add_systems(Update, move |mut next: Single<&mut NextInput<Keys>>| next.set(Keys { run }));
    app.add_observer(|rollback: On<RolledBack>| {
        let RolledBack { component, replayed_ticks, .. } = &*rollback;
        println!("{component} was mispredicted: {replayed_ticks} ticks run again");
    });
    app
}

/// How far the foremost runner is, as this app would draw it.
fn lead(app: &mut App) -> f32 {
    let world = app.world_mut();
    world.query::<&Transform>().iter(world).map(|own| own.translation.x).fold(0.0, f32::max)
}

fn main() -> Result {
    let mut rig = Rig::new(server(), Config::default(), 1)?;
    let link = LinkConfig::default().delay(Duration::from_millis(75)).loss(0.05);
    let (runner, watcher) = (rig.join(client(1), link.clone())?, rig.join(client(0), link)?);
    for _ in 0..3 {
        (0..64).for_each(|_| rig.step());
        let [own, other] = [runner, watcher].map(|place| lead(&mut rig.clients[place]));
        let server = lead(&mut rig.server);
        println!("its player sees {own:.2} m, the server {server:.2} m, the other {other:.2} m");
        assert!(own > server && server > other);
    }
    Ok(())
}
