//! The events that a game sends, and those that tell it of sessions.

use std::sync::Arc;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use syncgrove::{Caller, DisconnectReason, Error, SyncData, Tick, Value};

use crate::codec::{Codec, Itself, name_of};
use crate::protocol::{Registry, Signal};
use crate::server::{Outgoing, Pending};
use crate::{LocalPlayer, SyncClient, SyncError};

/// Triggered on a client when it has joined, and can send events.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Connected;

/// Triggered on a client when it has every entity that was in its scope as it joined.
#[derive(Event, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Synced;

/// Triggered on a client when its session has ended, or its join has failed. The replicas stay until
/// the [`SyncClient`] is removed or replaced.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct Disconnected {
    /// Why.
    pub reason: DisconnectReason,
}

/// Triggered on the server when a player's session has ended. Its entity is despawned next.
#[derive(EntityEvent, Clone, Debug)]
#[non_exhaustive]
pub struct PlayerLeft {
    /// The [`Player`](crate::Player).
    pub entity: Entity,
    /// Why.
    pub reason: DisconnectReason,
}

/// Triggered on a client when the server has proved a prediction wrong, before the replay.
#[derive(EntityEvent, Clone, Debug)]
#[non_exhaustive]
pub struct RolledBack {
    /// The first entity that differed.
    pub entity: Entity,
    /// The name of its component.
    pub component: String,
    /// The tick in which it did.
    pub tick: Tick,
    /// The ticks after that one, which are run again.
    pub replayed_ticks: u64,
}

/// Triggered on the server for a player's event. Its numbers are within their ranges, and the rest is
/// the player's word: an entity in it can be any that is replicated.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct FromPlayer<E: Send + Sync + 'static> {
    /// The [`Player`](crate::Player).
    pub player: Entity,
    /// What it has sent.
    pub event: E,
}

/// How a type of event travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// Each arrives once, and in order.
    Reliable,
    /// Each is sent once, and may be lost.
    Unreliable,
}

/// The players that an event goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum To {
    /// Every player.
    All,
    /// Every player but this one.
    AllExcept(Entity),
    /// This player.
    Player(Entity),
}

impl To {
    pub(crate) fn includes(self, player: Entity) -> bool {
        match self {
            Self::All => true,
            Self::AllExcept(other) => other != player,
            Self::Player(one) => one == player,
        }
    }
}

/// Sends events. What only a server can do does nothing on a client, so both can run one system.
pub trait SyncCommandsExt {
    /// Sends an event with the next tick. Reliable ones keep their order.
    fn send_to_players<E>(&mut self, to: To, event: E)
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData;

    /// Sends an event to those of the players who have this entity. It is triggered once they have
    /// its state of this tick, and if it is reliable, before the entity is despawned.
    fn send_about<E>(&mut self, entity: Entity, to: To, event: E)
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData;

    /// Sends an event from a client, or from a host's own player.
    fn send_to_server<E: SyncData + Send + Sync + 'static>(&mut self, event: E);

    /// Has clients jump to the place that this entity has after this tick, and not glide there.
    fn teleport(&mut self, entity: Entity);
}

impl SyncCommandsExt for Commands<'_, '_> {
    fn send_to_players<E>(&mut self, to: To, event: E)
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData,
    {
        self.queue(move |world: &mut World| send_to_players(world, None, to, event));
    }

    fn send_about<E>(&mut self, entity: Entity, to: To, event: E)
    where
        E: for<'a> Event<Trigger<'a>: Default> + SyncData,
    {
        self.queue(move |world: &mut World| send_to_players(world, Some(entity), to, event));
    }

    fn send_to_server<E: SyncData + Send + Sync + 'static>(&mut self, event: E) {
        self.queue(move |world: &mut World| {
            if let Err(cause) = send_to_server(world, event) {
                SyncError::new(&name_of::<E>(), None, cause).report(world);
            }
        });
    }

    fn teleport(&mut self, entity: Entity) {
        self.queue(move |world: &mut World| world.resource_mut::<Pending>().teleports.push(entity));
    }
}

/// The [`LocalPlayer`], if there is one.
#[derive(Resource, Default)]
pub(crate) struct Host(pub Option<Entity>);

pub(crate) fn build(app: &mut App) {
    app.init_resource::<Host>();
    app.add_observer(|on: On<Add<LocalPlayer>>, mut host: ResMut<Host>| host.0 = Some(on.entity));
    app.add_observer(|on: On<Remove<LocalPlayer>>, mut host: ResMut<Host>| {
        host.0.take_if(|own| *own == on.entity);
    });
}

fn encode<E: SyncData + Send + Sync + 'static>(
    world: &World,
    caller: Caller,
    event: &E,
) -> Result<(Arc<Signal>, Vec<Value>), Error> {
    let signal = world.get_resource::<Registry>().and_then(|own| own.0.signal_of::<E>(caller));
    let signal = signal.ok_or_else(|| {
        let end = if caller == Caller::Server { "server" } else { "client" };
        Error::Invalid(format!("register it with `add_{end}_event`"))
    })?;
    Ok((signal.clone(), signal.codec.values::<Itself<E>>(event)?))
}

fn send_to_players<E>(world: &mut World, about: Option<Entity>, to: To, event: E)
where
    E: for<'a> Event<Trigger<'a>: Default> + SyncData,
{
    let (signal, values) = match encode(world, Caller::Server, &event) {
        Ok(encoded) => encoded,
        Err(cause) => return SyncError::new(&name_of::<E>(), about, cause).report(world),
    };
    world.resource_mut::<Pending>().events.push(Outgoing { signal, about, to, values });
    if world.resource::<Host>().0.is_some_and(|player| to.includes(player)) {
        world.trigger(event);
    }
}

fn send_to_server<E: SyncData + Send + Sync + 'static>(
    world: &mut World,
    event: E,
) -> Result<(), Error> {
    let (signal, values) = encode(world, Caller::AnyPlayer, &event)?;
    if let Some(mut client) = world.get_resource_mut::<SyncClient>() {
        return client.send_event(&signal, values);
    }
    let player = world.resource::<Host>().0.ok_or(Error::NotConnected)?;
    trigger_from_player::<E>(world, &signal.codec, &values, Some(player))
}

pub(crate) fn trigger_from_server<E>(
    world: &mut World,
    codec: &Codec,
    values: &Vec<Value>,
    _: Option<Entity>,
) -> Result<(), Error>
where
    E: for<'a> Event<Trigger<'a>: Default> + SyncData,
{
    codec.typed::<Itself<E>>(values).map(|event| world.trigger(event))
}

pub(crate) fn trigger_from_player<E: SyncData + Send + Sync + 'static>(
    world: &mut World,
    codec: &Codec,
    values: &Vec<Value>,
    player: Option<Entity>,
) -> Result<(), Error> {
    let event = codec.typed::<Itself<E>>(values)?;
    player.map(|player| world.trigger(FromPlayer { player, event })).ok_or(Error::NotConnected)
}
