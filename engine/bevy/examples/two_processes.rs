//! Start it without arguments for a server, and again with the fingerprint that this prints.

use bevy_app::{ScheduleRunnerPlugin, prelude::*};
use bevy_ecs::prelude::*;
use bevy_time::{Time, TimePlugin};
use bevy_transform::prelude::*;
use syncgrove_bevy::prelude::*;

fn main() -> Result {
    let (mut app, address) = (App::new(), "127.0.0.1:7777".parse()?);
    let runner = ScheduleRunnerPlugin::run_loop(std::time::Duration::from_millis(8));
    app.add_plugins((runner, TimePlugin, SyncPlugin)).replicate::<Transform>();
    if let Some(fingerprint) = std::env::args().nth(1) {
        let (trust, config) = (Trust::pinned(fingerprint.parse()?), ClientConfig::default());
        let client = SyncClient::connect(app.world(), address, &trust, b"", config)?;
        app.insert_resource(client).add_systems(Update, watch);
        app.add_observer(|ended: On<Disconnected>| println!("{}", ended.reason));
    } else {
        let (identity, net) = (Identity::self_signed()?, NetConfig::default());
        let server = SyncServer::listen(app.world(), address, &identity, Config::default(), net)?;
        app.insert_resource(server).add_systems(FixedUpdate, climb);
        app.world_mut().spawn((Replicated, Transform::default()));
        println!("{}", identity.fingerprint());
    }
    app.run();
    Ok(())
}

fn climb(mut rocket: Single<&mut Transform>, time: Res<Time>) {
    rocket.translation.y += 10.0 * time.delta_secs();
}

fn watch(rocket: Single<&Transform>) {
    println!("the rocket is at {:.2} m", rocket.translation.y);
}
