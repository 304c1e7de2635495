//! The server's events, held until the entities that they name have arrived.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use rustc_hash::FxHashMap;
use syncgrove::{Call, Invocation, ObjectId, Time, Value};

use super::SyncClient;
use crate::SyncError;
use crate::codec::{references, to_entities};
use crate::protocol::Signal;

/// An entity that has left the scope before it was sent never comes.
const PATIENCE: Duration = Duration::from_secs(2);

struct Held {
    signal: Arc<Signal>,
    carrier: ObjectId,
    values: Vec<Value>,
    /// When it stops waiting. Those behind it wait too, which keeps the order.
    deadline: Time,
}

pub struct Calls {
    held: VecDeque<Held>,
    /// How many of them are about each object.
    carriers: FxHashMap<ObjectId, usize>,
    /// The objects that were lately despawned, for which nothing waits, if any event can name one.
    gone: Option<FxHashMap<ObjectId, (Entity, Time)>>,
    next_sweep: Time,
}

impl Calls {
    pub fn new(names_entities: bool) -> Self {
        let gone = names_entities.then(FxHashMap::default);
        Self { held: VecDeque::new(), carriers: FxHashMap::default(), gone, next_sweep: Time::ZERO }
    }

    pub fn is_waiting_about(&self, object: ObjectId) -> bool {
        self.carriers.contains_key(&object)
    }

    pub fn note_gone(&mut self, object: ObjectId, entity: Entity, now: Time) {
        let Some(gone) = &mut self.gone else { return };
        if now >= self.next_sweep {
            gone.retain(|_, &mut (_, at)| now.since(at) < PATIENCE);
            self.next_sweep = now + PATIENCE;
        }
        gone.insert(object, (entity, now));
    }

    pub fn stop_waiting(&mut self) {
        self.held.iter_mut().for_each(|held| held.deadline = Time::ZERO);
    }
}

pub fn hold(client: &mut SyncClient, call: &Invocation) {
    let signal = client.protocol.signal(call.id).cloned();
    if let Some((signal, values)) = signal.zip(client.args(call, Call::new(call.id))) {
        let (carrier, deadline) = (call.object, client.now + PATIENCE);
        client.calls.held.push_back(Held { signal, carrier, values, deadline });
        *client.calls.carriers.entry(carrier).or_default() += 1;
    }
}

pub fn trigger_ready(world: &mut World) -> Option<()> {
    loop {
        let client = world.get_resource_mut::<SyncClient>()?.into_inner();
        let SyncClient { calls: Calls { held, carriers, gone, .. }, entities, now, .. } = client;
        let is_known = |object| {
            entities.contains_key(&object)
                || gone.as_ref().is_some_and(|own| own.contains_key(&object))
        };
        let is_ready =
            |own: &mut Held| own.deadline <= *now || references(&own.values).all(is_known);
        let Some(Held { signal, carrier, mut values, .. }) = held.pop_front_if(is_ready) else {
            return Some(());
        };
        if carriers.get_mut(&carrier).is_some_and(|count| {
            *count -= 1;
            *count == 0
        }) {
            carriers.remove(&carrier);
        }
        let client = world.resource::<SyncClient>();
        // One that is despawned in this frame is there until its end.
        let going = |object| Some(client.calls.gone.as_ref()?.get(&object)?.0);
        to_entities(&mut values, |object| {
            client
                .entity(object)
                .or_else(|| going(object).filter(|&own| world.get_entity(own).is_ok()))
        });
        if let Some(Err(cause)) = signal.trigger.map(|own| own(world, &signal.codec, &values, None))
        {
            SyncError::new(&signal.codec.name, None, cause).report(world);
        }
        world.flush();
    }
}
