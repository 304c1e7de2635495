//! The server as a resource.

mod calls;
mod frame;
mod objects;
mod players;
mod ties;
mod transport;
mod viewers;
mod writes;

use std::any::{Any, TypeId};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Real};
pub(crate) use calls::Outgoing;
pub(crate) use frame::{ReadInputs, build, build_part};
use objects::Objects;
pub(crate) use objects::note_marked;
use players::Players;
use syncgrove::{
    Caller, Config, ObjectId, PlayerId, Relevance, Schema, Server, SpawnOptions, Threads, Time,
    Value, WorldId,
};
use ties::Groups;
use transport::Transport;

use crate::codec::{Form, to_entities};
use crate::protocol::{BUS, Part, Protocol};
use crate::{StartError, SyncError};

/// Makes an app a server, which ticks with Bevy's fixed schedule. Removing it despawns its players.
///
/// It dereferences to the engine's [`Server`], for statistics, bandwidth, priorities and visibility.
/// Leave spawns, writes and ticks to the plug-in.
#[derive(Resource)]
pub struct SyncServer {
    transport: Transport,
    protocol: Arc<Protocol>,
    bus: ObjectId,
    pub(crate) objects: Objects,
    players: Players,
    groups: Groups,
    /// The children that are hidden, as their parent has too many.
    refused: EntityHashSet,
    /// Until the first tick, which finds the entities that were there before.
    is_new: bool,
}

/// What the game has done since the last tick. It is apart from the server, which a game may have
/// taken out of the world meanwhile, as `resource_scope` does.
#[derive(Resource, Default)]
pub(crate) struct Pending {
    /// The entities that have got or lost `Replicated`.
    marked: Vec<Entity>,
    /// Those whose parent, owner, scope, world or groups may have changed.
    tied: Vec<Entity>,
    /// The players whose entities are gone.
    removed_players: Vec<(Entity, PlayerId)>,
    /// The groups that have come or gone.
    groups: Vec<Entity>,
    errors: Vec<SyncError>,
    pub teleports: Vec<Entity>,
    pub events: Vec<Outgoing>,
}

impl SyncServer {
    /// A server without a socket, for a transport of the game's own, or for playing alone.
    ///
    /// The tick rate is that of `Time<Fixed>`, whatever `config` says. `Threads::Ambient` stands for a
    /// pool of the server's own, which works while Bevy's systems wait.
    pub fn new(world: &World, config: Config) -> Result<Self, StartError> {
        Self::start(world, config, |schema, config| {
            let now = world.resource::<bevy_time::Time<Real>>().elapsed().into();
            Ok(Transport::own(Server::new(schema, config)?, now))
        })
    }

    /// Like [`Self::new`], on an encrypted UDP port. It lets everyone join: see [`Self::screen_joins`].
    #[cfg(feature = "net")]
    pub fn listen(
        world: &World,
        address: std::net::SocketAddr,
        identity: &syncgrove_net::Identity,
        config: Config,
        net: syncgrove_net::NetConfig,
    ) -> Result<Self, StartError> {
        Self::start(world, config, |schema, config| {
            let server = syncgrove_net::NetServer::bind(address, identity, schema, config, net)?;
            Ok(Transport::net(server))
        })
    }

    fn start(
        world: &World,
        mut config: Config,
        open: impl FnOnce(Schema, Config) -> Result<Transport, StartError>,
    ) -> Result<Self, StartError> {
        let (protocol, schema) = Protocol::of(world)?;
        config.tick_rate = tick_rate(world.resource());
        if config.threads == Threads::Ambient {
            // The global pool may be busy with the game's own work, and its callers may be Bevy's tasks.
            config.threads =
                Threads::Count(std::thread::available_parallelism().map_or(1, usize::from));
        }
        let mut transport = open(schema, config)?;
        let everywhere = SpawnOptions::default().relevance(Relevance::Always).world(WorldId::ALL);
        let bus = transport.begin_spawn(BUS, everywhere)?;
        transport.finish_spawn(bus)?;
        let reads_entities = protocol.names_entities(|caller| caller != Caller::Server)
            || protocol.parts.iter().any(|part| part.rule.is_rewound && part.codec.has_entities);
        let objects = Objects::new(reads_entities);
        let (players, groups, refused) = Default::default();
        Ok(Self { transport, protocol, bus, objects, players, groups, refused, is_new: true })
    }

    /// Has `screen` decide each join, as by its token. The client is told the text of an error.
    #[cfg(feature = "net")]
    #[must_use]
    pub fn screen_joins(
        mut self,
        screen: impl FnMut(&syncgrove_net::JoinRequest) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.transport.set_screen(Box::new(screen));
        self
    }

    /// The transport, if the server was made by [`Self::listen`].
    #[cfg(feature = "net")]
    pub fn net(&self) -> Option<&syncgrove_net::NetServer> {
        self.transport.as_net()
    }

    /// Stops in good order, as `NetServer::shutdown` does. Take the resource out of the world for it.
    #[cfg(feature = "net")]
    pub fn shutdown(self, reason: &str) {
        self.transport.shutdown(reason);
    }

    /// For a transport of the game's own: what the ticks of this frame send. Read it in `Last`, or after
    /// the update. `Server::connect` gives the inbox for what arrives, on the clock of `Time<Real>`.
    pub fn datagrams(&self) -> impl Iterator<Item = (PlayerId, &[u8])> {
        self.transport.datagrams()
    }

    /// The entity's object in the engine. It has one from its first tick as `Replicated`.
    pub fn object(&self, entity: Entity) -> Option<ObjectId> {
        self.objects.get(entity)
    }

    /// The component as it was at `seen`, which [`Received`](crate::Received) gives. `None` if its rule
    /// is not [`rewind`](crate::Rule::rewind), or the entity was not there.
    pub fn rewound<C: Component>(&self, entity: Entity, seen: Time) -> Option<C> {
        let part = self.protocol.parts.iter().find(|part| part.type_id == TypeId::of::<C>())?;
        let value = (part.rewound)(self, part, self.object(entity)?, seen)?;
        value.downcast().ok().map(|value| *value)
    }
}

pub(crate) fn rewound<F: Form>(
    server: &SyncServer,
    part: &Part,
    object: ObjectId,
    seen: Time,
) -> Option<Box<dyn Any>> {
    let engine: &Server = server;
    part.marker.map_or(Some(()), |marker| engine.get(object, marker))?;
    if !part.codec.has_entities {
        return Some(Box::new(F::value(engine.rewound(object, part.node(), seen).ok()?)));
    }
    let mut values: Vec<Value> = engine.rewound(object, part.node(), seen).ok()?;
    to_entities(&mut values, |object| server.objects.entity(object));
    Some(Box::new(part.codec.typed::<F>(&values).ok()?))
}

pub(crate) fn tick_rate(time: &bevy_time::Time<Fixed>) -> f32 {
    time.timestep().as_secs_f64().recip() as f32
}

impl Deref for SyncServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.transport
    }
}

impl DerefMut for SyncServer {
    fn deref_mut(&mut self) -> &mut Server {
        &mut self.transport
    }
}
