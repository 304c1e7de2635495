//! Inputs, from a player's frame to the ticks of both ends.

use std::marker::PhantomData;
use std::sync::Arc;

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use syncgrove::__private::HeldInput;
use syncgrove::{Error, Input, SyncData, Tick, Time, Value};

use crate::access::assign;
use crate::client::{ForwardInputs, LoadInputs};
use crate::codec::{Itself, to_entities, to_objects};
use crate::protocol::{Registered, Signal};
use crate::server::ReadInputs;
use crate::{Mine, Predicted, Replica, SyncClient, SyncError, SyncServer};

/// The tick that the fixed schedule is running, on a server or on a client that predicts.
#[derive(Resource, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SyncTick {
    /// It has the same number on both ends.
    pub tick: Tick,
    /// The client has run it before, so its sounds and effects have been played.
    pub is_replay: bool,
}

impl Default for SyncTick {
    fn default() -> Self {
        Self { tick: Tick(0), is_replay: false }
    }
}

/// Takes what the player does. The plug-in puts it on each entity that this app's player steers.
#[derive(Component)]
pub struct NextInput<I: Send + Sync + 'static> {
    signal: Arc<Signal>,
    held: HeldInput,
    /// What has come of the calls of `set` since the last tick or frame.
    outcome: Option<Result<(), Error>>,
    input: PhantomData<I>,
}

impl<I: SyncData + Send + Sync + 'static> NextInput<I> {
    /// Each tick takes the value that was set last. A `one_off` field goes to just one tick, however
    /// many frames lie between two ticks.
    pub fn set(&mut self, input: I) {
        let held = self.signal.codec.fields.hold(&mut self.held, &input);
        self.outcome = Some(self.outcome.take().unwrap_or(Ok(())).and(held));
    }
}

/// How the server has come by an entity's input of this tick.
#[derive(Component, Debug)]
pub struct Received<I: Send + Sync + 'static> {
    is_guess: bool,
    seen: Option<Time>,
    is_steered: bool,
    input: PhantomData<I>,
}

impl<I: Send + Sync + 'static> Received<I> {
    /// Whether nothing arrived in time, so that the input is the last one without its actions.
    pub fn is_guess(&self) -> bool {
        self.is_guess
    }

    /// The moment that was on the player's screen, for [`SyncServer::rewound`]. `None` if no remote
    /// player steers the entity: a host sees the present.
    pub fn seen(&self) -> Option<Time> {
        self.seen
    }

    fn new(is_steered: bool) -> Self {
        Self { is_guess: false, seen: None, is_steered, input: PhantomData }
    }
}

pub(crate) fn build<I: Component + SyncData + Default>(app: &mut App) {
    // The game may have required `Predicted` itself.
    _ = app.try_register_required_components::<I, Predicted>();
    app.register_required_components_with::<I, Received<I>>(|| Received::new(false));
    // An observer of what `offer` inserts may remove either resource.
    let (serves, plays) = (resource_exists::<SyncServer>, resource_exists::<SyncClient>);
    app.add_systems(ReadInputs, (offer::<I>, read::<I>.run_if(serves)).chain());
    app.add_systems(ForwardInputs, (offer::<I>, forward::<I>.run_if(plays)).chain());
    app.add_systems(LoadInputs, load::<I>.run_if(plays));
    app.add_observer(|on: On<Remove<I>>, replicas: Query<&Replica>, mut commands: Commands| {
        if replicas.contains(on.entity) {
            commands.entity(on.entity).try_remove::<Received<I>>().queue_silenced(release);
        }
    });
}

/// Ends the prediction that an input has brought, unless another component needs it too.
fn release(mut entity: EntityWorldMut) {
    let types = entity.world().components();
    let needs = |&id| {
        let required = types.get_info(id).map(|own| own.required_components().iter_ids());
        required.into_iter().flatten().any(|own| Some(own) == types.component_id::<Predicted>())
    };
    if !entity.archetype().components().iter().any(needs) {
        entity.remove::<Predicted>();
    }
}

fn offer<I: Component>(
    signal: Res<Registered<Signal, I>>,
    gained: Query<Entity, (With<I>, With<Mine>, Without<NextInput<I>>)>,
    lost: Query<Entity, (With<NextInput<I>>, Or<(Without<I>, Without<Mine>)>)>,
    mut commands: Commands,
) {
    for entity in gained {
        let (signal, held) = (signal.0.clone(), HeldInput::default());
        let next = NextInput::<I> { signal, held, outcome: None, input: PhantomData };
        commands.entity(entity).try_insert(next);
    }
    lost.iter().for_each(|entity| _ = commands.entity(entity).try_remove::<NextInput<I>>());
}

/// Gives the server's entities their inputs. One that nobody steers is left to the game, as a bot is.
fn read<I: Component + SyncData + Default>(
    server: Res<SyncServer>,
    signal: Res<Registered<Signal, I>>,
    steered: Query<(Entity, &mut Received<I>, Option<&mut NextInput<I>>), With<I>>,
    mut commands: Commands,
) {
    let codec = &signal.0.codec;
    for (entity, mut received, next) in steered {
        let remote = (server.object(entity).filter(|&object| server.owner(object).is_some()))
            .and_then(|object| server.input(object, Input::<Vec<Value>>::new(codec.id)));
        let was_steered = received.is_steered;
        *received = Received::new(next.is_some() || remote.is_some());
        let input = match (next.map(Mut::into_inner), remote) {
            (Some(next), _) => {
                next.outcome.take().unwrap_or(Ok(())).and(codec.fields.take(&mut next.held))
            }
            (_, Some(mut remote)) => {
                (received.is_guess, received.seen) = (remote.is_guess, Some(remote.seen));
                to_entities(&mut remote.value, |object| server.objects.entity(object));
                codec.typed::<Itself<I>>(&remote.value)
            }
            _ if was_steered => Ok(I::default()),
            _ => continue,
        };
        put(&mut commands, &signal.0, entity, input);
    }
}

fn forward<I: Component + SyncData>(
    mut client: ResMut<SyncClient>,
    steered: Query<(Entity, &mut NextInput<I>)>,
    mut commands: Commands,
) {
    for (entity, next) in steered {
        let NextInput { signal, held, outcome, .. } = next.into_inner();
        let Some((outcome, object)) = outcome.take().zip(client.object(entity)) else { continue };
        let sent = signal.codec.fields.take::<Vec<Value>>(held).and_then(|mut values| {
            to_objects(&mut values, |entity| client.object(entity));
            client.set_input(object, Input::new(signal.codec.id), values)
        });
        if let Err(cause) = outcome.and(sent) {
            put::<I>(&mut commands, signal, entity, Err(cause));
        }
    }
}

/// Gives a client's entities the inputs of the step's tick.
fn load<I: Component + SyncData>(
    client: Res<SyncClient>,
    signal: Res<Registered<Signal, I>>,
    steered: Query<Entity, (With<I>, With<Mine>)>,
    mut commands: Commands,
) {
    let input = Input::<Vec<Value>>::new(signal.0.codec.id);
    for entity in steered {
        if let Some(mut values) = client.object(entity).and_then(|own| client.input(own, input)) {
            to_entities(&mut values, |object| client.entity(object));
            put(&mut commands, &signal.0, entity, signal.0.codec.typed::<Itself<I>>(&values));
        }
    }
}

fn put<I: Component>(
    commands: &mut Commands,
    signal: &Signal,
    entity: Entity,
    input: Result<I, Error>,
) {
    let input = input.map_err(|cause| SyncError::new(&signal.codec.name, entity, cause));
    commands.queue(move |world: &mut World| match input {
        Ok(input) => assign(world, entity, input),
        Err(error) => error.report(world),
    });
}
