//! syncgrove's Bevy plug-in, with the entities, the writes and the app of bevy_replicon's adapter.

#[path = "../../syncgrove/src/data.rs"]
mod data;

use bevy::ecs::component::{Mutable, StorageType};
use bevy::ecs::schedule::SingleThreadedExecutor;
use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::tasks::{ComputeTaskPool, TaskPool};
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use data::{Motion, Status};
use harness::{Mode, Options, Packet, TICK, ViewChange};
use syncgrove::{Inbox, PlayerId, PlayerOptions, Schema, SyncTree};
use syncgrove_bevy::prelude::*;
use workload::{Frame, Object};

#[derive(Component, SyncData)]
struct Kind(u16);

impl Component for Status {
    const STORAGE_TYPE: StorageType = StorageType::Table;
    type Mutability = Mutable;
}

impl Component for Motion {
    const STORAGE_TYPE: StorageType = StorageType::Table;
    type Mutability = Mutable;
}

/// Tells the harness what a motion becomes on its way.
#[derive(SyncTree)]
struct Rounding {
    #[sync(id = 1)]
    motion: Motion,
}

fn main() {
    let options = Options::from_args(&[Mode::Packed]);
    let peer = ("syncgrove-bevy", env!("CARGO_PKG_VERSION"));
    harness::run(peer, &options, || Server::new(&options), |_| Client::new());
}

/// An app whose clock advances by one tick in each update.
fn new_app(threads: bool) -> App {
    ComputeTaskPool::get_or_init(TaskPool::new);
    let mut app = App::new();
    app.add_plugins((TimePlugin, StatesPlugin, SyncPlugin))
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
        .insert_resource(Time::<Fixed>::from_duration(TICK))
        .replicate_with::<Kind>(Rule::default().once())
        .replicate::<Status>()
        .replicate::<Motion>();
    app.finish();
    app.cleanup();
    if !threads {
        for (_, schedule) in app.world_mut().resource_mut::<Schedules>().iter_mut() {
            schedule.set_executor(SingleThreadedExecutor::new());
        }
    }
    // Bevy's first update only starts its clock.
    app.update();
    app
}

fn next_frame(app: &App) -> syncgrove::Time {
    (app.world().resource::<Time<Real>>().elapsed() + TICK).into()
}

struct Server {
    app: App,
    players: Vec<(PlayerId, Inbox)>,
    /// By slot.
    entities: Vec<Entity>,
    motion: QueryState<&'static mut Motion>,
    status: QueryState<&'static mut Status>,
}

impl Server {
    fn new(options: &Options) -> Self {
        assert!(options.scenario.view_radius.is_none(), "this adapter has no viewers");
        let mut app = new_app(options.threads);
        let mut server = SyncServer::new(app.world(), Config::default()).unwrap();
        let connect = |_| server.connect(PlayerOptions::default()).unwrap();
        let players = (0..options.scenario.players).map(connect).collect();
        let world = app.insert_resource(server).world_mut();
        let (motion, status) = (world.query(), world.query());
        Self { app, players, entities: Vec::new(), motion, status }
    }
}

impl harness::Server for Server {
    fn receive(&mut self, player: usize, packet: &Packet) {
        self.players[player].1.receive(next_frame(&self.app), &packet.payload).unwrap();
    }

    fn apply(&mut self, frame: &Frame, _: &[ViewChange]) {
        let world = self.app.world_mut();
        for &(slot, Object { kind, motion, status }) in &frame.replaced {
            if let Some(&old) = self.entities.get(slot as usize) {
                world.despawn(old);
            }
            let status = Status::from(status);
            let new = world.spawn((Replicated, Kind(kind), status, Motion::from(motion))).id();
            match self.entities.get_mut(slot as usize) {
                Some(entity) => *entity = new,
                None => self.entities.push(new),
            }
        }
        for &(slot, motion) in &frame.moved {
            *self.motion.get_mut(world, self.entities[slot as usize]).unwrap() = motion.into();
        }
        for &(slot, status) in &frame.status {
            let entity = self.entities[slot as usize];
            *self.status.get_mut(world, entity).unwrap() = status.into();
        }
    }

    fn update(&mut self) {
        self.app.update();
    }

    fn drain(&mut self, mut send: impl FnMut(usize, Packet<&[u8]>)) {
        for (player, datagram) in self.app.world().resource::<SyncServer>().datagrams() {
            let index = self.players.iter().position(|own| own.0 == player).unwrap();
            send(index, Packet::datagram(datagram));
        }
    }
}

struct Client(App, Schema);

impl Client {
    fn new() -> Self {
        let mut app = new_app(false);
        let client = SyncClient::new(app.world(), ClientConfig::default()).unwrap();
        app.insert_resource(client);
        Self(app, Schema::builder().register::<Rounding>(1).build().unwrap())
    }
}

impl harness::Client for Client {
    fn update(&mut self, packets: &[Packet]) {
        let now = next_frame(&self.0);
        let mut client = self.0.world_mut().resource_mut::<SyncClient>();
        packets.iter().for_each(|packet| client.receive(now, &packet.payload).unwrap());
        self.0.update();
    }

    fn drain(&mut self, send: impl FnMut(Packet<&[u8]>)) {
        self.0.world().resource::<SyncClient>().datagrams().map(Packet::datagram).for_each(send);
    }

    fn is_connected(&mut self) -> bool {
        self.0.world().resource::<SyncClient>().is_connected()
    }

    fn objects(&mut self) -> Vec<Object> {
        let world = self.0.world_mut();
        let mut query = world.query::<(&Kind, &Status, &Motion)>();
        let objects = query.iter(world).map(|(&Kind(kind), &Status { health, flags }, &motion)| {
            Object { kind, motion: motion.into(), status: workload::Status { health, flags } }
        });
        objects.collect()
    }

    fn quantize(&self, motion: workload::Motion) -> workload::Motion {
        let rounding = self.1.type_of::<Rounding>().unwrap();
        self.1.quantize(rounding, Rounding::MOTION, &motion.into()).unwrap().into()
    }
}
