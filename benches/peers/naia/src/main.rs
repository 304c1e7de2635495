//! naia without a game engine, with the link in the place of a socket.

mod parts;
mod transport;
mod world;

use std::marker::PhantomData;

use harness::{ACK_BATCH, Mode, Options, Packet, TICK, ViewChange};
use naia_client::{ClientConfig, JitterBufferType};
use naia_server::{ConnectEvent, RoomKey, ServerConfig, UserKey};
use naia_shared::{ConnectionConfig, Instant, Protocol, TestClock};
use parts::{Kind, MotionPart, PackedMotion, PlainMotion, Status};
use transport::{Logins, Socket};
use workload::{Frame, Object, Scenario};
use world::{Entity, World};

fn main() {
    let options = Options::from_args(&[Mode::Packed, Mode::Plain]);
    TestClock::init(0);
    match options.mode {
        Mode::Plain => run::<PlainMotion>(&options),
        _ => run::<PackedMotion>(&options),
    }
}

fn run<M: MotionPart>(options: &Options) {
    let logins = Logins::default();
    let socket = |player| Socket { logins: logins.clone(), player, ..Socket::default() };
    let server = || Server::<M>::new(options.scenario, socket(0));
    harness::run(("naia", "0.25.0"), options, server, |player| Client::<M>::new(socket(player)));
}

fn protocol<M: MotionPart>() -> Protocol {
    let mut protocol = Protocol::builder();
    protocol
        .tick_interval(TICK)
        .add_component::<Kind>()
        .add_component::<M>()
        .add_component::<Status>()
        .build()
}

/// Lifts the bandwidth cap, which would otherwise defer most of the work.
fn connection() -> ConnectionConfig {
    let mut connection = ConnectionConfig::default();
    connection.bandwidth.target_bytes_per_sec = u32::MAX;
    connection
}

struct Server<M> {
    server: naia_server::Server<Entity>,
    socket: Socket,
    world: World,
    slots: Vec<Entity>,
    players: Vec<Option<UserKey>>,
    /// Holds every entity.
    room: RoomKey,
    /// A despawn scans every pair of a user and an entity that share a room. Where objects come
    /// and go, the users therefore stay out of the room and have each entity included by name.
    users_in_room: bool,
    ticks: u32,
    motion: PhantomData<M>,
}

impl<M: MotionPart> Server<M> {
    fn new(scenario: Scenario, socket: Socket) -> Self {
        let config = ServerConfig {
            require_auth: false,
            connection: connection(),
            ..ServerConfig::default()
        };
        let mut server = naia_server::Server::new(config, protocol::<M>());
        server.listen(Box::new(socket.clone()) as Box<dyn naia_server::transport::Socket>);
        Self {
            room: server.create_room().key(),
            server,
            socket,
            world: World::default(),
            slots: Vec::new(),
            players: vec![None; scenario.players as usize],
            users_in_room: scenario.churn == 0 && scenario.view_radius.is_none(),
            ticks: 0,
            motion: PhantomData,
        }
    }
}

impl<M: MotionPart> harness::Server for Server<M> {
    fn receive(&mut self, player: usize, packet: &Packet) {
        self.socket.incoming.push(player, &packet.payload);
    }

    fn apply(&mut self, frame: &Frame, views: &[ViewChange]) {
        let Self { server, world, slots, .. } = self;
        for &(slot, Object { kind, motion, status }) in &frame.replaced {
            if let Some(old) = slots.get(slot as usize) {
                server.entity_mut(&mut *world, old).despawn();
            }
            let new = server
                .spawn_entity(&mut *world)
                .insert_component(Kind::new_complete(kind))
                .insert_component(M::new(motion))
                .insert_component(Status::new_complete(status.health, status.flags))
                .enter_room(&self.room)
                .id();
            match slots.get_mut(slot as usize) {
                Some(entity) => *entity = new,
                None => slots.push(new),
            }
            if !self.users_in_room && views.is_empty() {
                for user in self.players.iter().flatten() {
                    server.user_scope_mut(user).include(&new);
                }
            }
        }
        for &(slot, motion) in &frame.moved {
            world.get_mut::<M>(slots[slot as usize]).unwrap().set(motion);
        }
        for &(slot, status) in &frame.status {
            let part = world.get_mut::<Status>(slots[slot as usize]).unwrap();
            parts::set(&mut part.health, status.health);
            parts::set(&mut part.flags, status.flags);
        }
        for (user, view) in self.players.iter().zip(views) {
            let mut scope = server.user_scope_mut(&user.unwrap());
            for &slot in &view.left {
                scope.exclude(&slots[slot as usize]);
            }
            for &slot in &view.entered {
                scope.include(&slots[slot as usize]);
            }
        }
    }

    fn update(&mut self) {
        self.ticks += 1;
        TestClock::init((TICK * self.ticks).as_millis() as u64);
        let (server, now) = (&mut self.server, Instant::now());
        server.receive_all_packets();
        server.process_all_packets(&mut self.world, &now);
        for user in server.take_world_events().read::<ConnectEvent>() {
            let player = server.user_address(&user).unwrap().port();
            self.players[usize::from(player)] = Some(user);
            if self.users_in_room {
                server.room_mut(&self.room).add_user(&user);
            }
        }
        server.take_tick_events(&now);
        server.mark_scope_checks_pending_handled();
        server.send_all_packets(&mut self.world);
    }

    fn drain(&mut self, mut send: impl FnMut(usize, Packet<&[u8]>)) {
        while let Some((player, payload)) = self.socket.outgoing.pop() {
            send(player, Packet::datagram(payload));
        }
    }
}

struct Client<M> {
    client: naia_client::Client<Entity>,
    socket: Socket,
    world: World,
    motion: PhantomData<M>,
}

impl<M: MotionPart> Client<M> {
    fn new(socket: Socket) -> Self {
        let jitter_buffer = JitterBufferType::Bypass;
        let config =
            ClientConfig { connection: connection(), jitter_buffer, ..ClientConfig::default() };
        let mut client = naia_client::Client::new(config, protocol::<M>());
        client.connect(Box::new(socket.clone()) as Box<dyn naia_client::transport::Socket>);
        Self { client, socket, world: World::default(), motion: PhantomData }
    }
}

impl<M: MotionPart> harness::Client for Client<M> {
    fn update(&mut self, packets: &[Packet]) {
        let (client, now) = (&mut self.client, Instant::now());
        for batch in packets.chunks(ACK_BATCH) {
            batch.iter().for_each(|packet| self.socket.incoming.push(0, &packet.payload));
            client.receive_all_packets();
            client.send_all_packets(&mut self.world);
        }
        client.receive_all_packets();
        client.take_tick_events(&now);
        client.process_all_packets(&mut self.world, &now);
        client.take_world_events();
        client.send_all_packets(&mut self.world);
    }

    fn drain(&mut self, mut send: impl FnMut(Packet<&[u8]>)) {
        while let Some((_, payload)) = self.socket.outgoing.pop() {
            send(Packet::datagram(payload));
        }
    }

    fn is_connected(&mut self) -> bool {
        self.client.connection_status().is_connected()
    }

    fn objects(&mut self) -> Vec<Object> {
        let object = |entity| {
            let status = self.world.get::<Status>(entity)?;
            Some(Object {
                kind: *self.world.get::<Kind>(entity)?.value,
                motion: self.world.get::<M>(entity)?.get(),
                status: workload::Status { health: *status.health, flags: *status.flags },
            })
        };
        self.world.alive().filter_map(object).collect()
    }
}
