//! The client as a resource.

mod blend;
mod calls;
mod predict;
mod reader;
mod receive;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bevy_app::prelude::*;
use bevy_ecs::entity::EntityHashMap;
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_time::Real;
use calls::Calls;
pub(crate) use predict::{ForwardInputs, LoadInputs};
pub(crate) use reader::Reader;
use rustc_hash::FxHashMap;
use syncgrove::{Call, Caller, Client, ClientConfig, Datagrams, Error, ObjectId, Time, Value};

use crate::codec::to_objects;
use crate::protocol::{ENTITY, Protocol, Signal};
use crate::{Replica, StartError, SyncSystems};

/// Makes an app a client. Removing or replacing it despawns its replicas.
///
/// It dereferences to the engine's [`Client`], for statistics, clocks, the input delay and the settings
/// of blending. Leave events and predictions to the plug-in.
#[derive(Resource)]
pub struct SyncClient {
    end: End,
    protocol: Arc<Protocol>,
    /// The frame's time, on the transport's clock.
    now: Time,
    bus: Option<ObjectId>,
    entities: FxHashMap<ObjectId, Entity>,
    objects: EntityHashMap<ObjectId>,
    /// The components, by their places in the protocol, that are to be read again.
    stale: Vec<(ObjectId, usize)>,
    /// Those that are being blended, with the time of their last change.
    moving: FxHashMap<(ObjectId, usize), Time>,
    /// The replicas that have got another parent, with the time when the render time reaches that.
    reparented: FxHashMap<ObjectId, Time>,
    calls: Calls,
    /// Until its first frame.
    is_new: bool,
}

enum End {
    Own(Box<Client>, Datagrams),
    #[cfg(feature = "net")]
    Net(Box<syncgrove_net::NetClient>),
}

impl SyncClient {
    /// A client without a socket, for a transport of the game's own.
    pub fn new(world: &World, config: ClientConfig) -> Result<Self, StartError> {
        let (protocol, schema) = Protocol::of(world)?;
        Self::start(
            protocol,
            End::Own(Box::new(Client::new(schema, config)?), Datagrams::default()),
        )
    }

    /// Starts to join a server that was made by `SyncServer::listen`, and returns at once.
    /// [`Connected`](crate::Connected) or [`Disconnected`](crate::Disconnected) follows.
    #[cfg(feature = "net")]
    pub fn connect(
        world: &World,
        server: std::net::SocketAddr,
        trust: &syncgrove_net::Trust,
        token: &[u8],
        config: ClientConfig,
    ) -> Result<Self, StartError> {
        let (protocol, schema) = Protocol::of(world)?;
        let client = syncgrove_net::NetClient::connect(server, trust, token, schema, config)?;
        Self::start(protocol, End::Net(Box::new(client)))
    }

    fn start(protocol: Arc<Protocol>, end: End) -> Result<Self, StartError> {
        let calls = Calls::new(protocol.names_entities(|caller| caller == Caller::Server));
        let (entities, objects, stale, moving, reparented) = Default::default();
        let (now, bus) = (Time::ZERO, None);
        let mut client = Self {
            end,
            protocol,
            now,
            bus,
            entities,
            objects,
            stale,
            moving,
            reparented,
            calls,
            is_new: true,
        };
        for part in client.protocol.clone().parts.iter().filter(|part| !part.codec.has_entities) {
            client.watch(ENTITY, part.node::<()>())?;
        }
        Ok(client)
    }

    /// Leaves in good order, as `NetClient::close` does. Take the resource out of the world for it.
    #[cfg(feature = "net")]
    pub fn close(self, reason: &str) {
        if let End::Net(client) = self.end {
            client.close(reason);
        }
    }

    /// For a transport of the game's own: what this frame sends. Read it in `Last`, or after the update.
    /// `Client::receive` takes what arrives, on the clock of `Time<Real>`.
    pub fn datagrams(&self) -> impl Iterator<Item = &[u8]> {
        let datagrams = match &self.end {
            End::Own(_, datagrams) => Some(datagrams),
            #[cfg(feature = "net")]
            End::Net(_) => None,
        };
        datagrams.into_iter().flat_map(Datagrams::iter)
    }

    /// A replica's object, which has the same id on the server and on every client.
    pub fn object(&self, entity: Entity) -> Option<ObjectId> {
        self.objects.get(&entity).copied()
    }

    /// The replica of an object.
    pub fn entity(&self, object: ObjectId) -> Option<Entity> {
        self.entities.get(&object).copied()
    }

    pub(crate) fn send_event(
        &mut self,
        signal: &Signal,
        mut values: Vec<Value>,
    ) -> Result<(), Error> {
        let bus = self.bus.ok_or(Error::NotConnected)?;
        to_objects(&mut values, |entity| self.object(entity));
        self.call(bus, Call::new(signal.codec.id), values)
    }

    fn begin_frame(&mut self, real: Time) {
        self.now = match &mut self.end {
            End::Own(..) => real,
            #[cfg(feature = "net")]
            End::Net(client) => {
                // A failed join comes as an event too.
                _ = client.receive();
                client.now()
            }
        };
    }
}

pub(crate) fn build(app: &mut App) {
    app.add_systems(PreUpdate, (begin_frame, receive::apply).chain().in_set(SyncSystems::Receive));
    app.add_systems(PostUpdate, transmit.in_set(SyncSystems::Send));
    predict::build(app);
}

fn begin_frame(
    mut client: Option<ResMut<SyncClient>>,
    time: Res<bevy_time::Time<Real>>,
    replicas: Query<Entity, (With<Replica>, Allow<Disabled>)>,
    mut commands: Commands,
) {
    // The replicas of one session mean nothing to the next.
    if client.as_mut().is_none_or(|client| std::mem::take(&mut client.is_new)) {
        replicas.iter().for_each(|replica| commands.entity(replica).try_despawn());
    }
    client.into_iter().for_each(|mut client| client.begin_frame(time.elapsed().into()));
}

fn transmit(client: Option<ResMut<SyncClient>>) {
    let Some(SyncClient { end, now, .. }) = client.map(ResMut::into_inner) else { return };
    match end {
        End::Own(client, datagrams) => client.transmit(*now, datagrams),
        #[cfg(feature = "net")]
        End::Net(client) => client.transmit(),
    }
}

impl Deref for SyncClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        match &self.end {
            End::Own(client, _) => client,
            #[cfg(feature = "net")]
            End::Net(client) => client,
        }
    }
}

impl DerefMut for SyncClient {
    fn deref_mut(&mut self) -> &mut Client {
        match &mut self.end {
            End::Own(client, _) => client,
            #[cfg(feature = "net")]
            End::Net(client) => client,
        }
    }
}
