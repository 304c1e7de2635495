//! The events of both ends as one flat struct.

pub mod kinds;

use std::ffi::c_char;
use std::mem::{self, MaybeUninit};

use kinds::SgEventKind::{self, *};
use kinds::{SgCause, disconnect_cause, hand_over_cause};
use syncgrove::{
    Change, Client, ClientEvent, DisconnectReason, Edit, Invocation, Map, ObjectId, ObjectType,
    Server, ServerEvent,
};

use crate::binding::batch::End;
use crate::binding::key::text_of;
use crate::binding::{SgBinding, some_value};
use crate::ids::{Number, SgMicros, SgObject, SgPlayer, to_object};
use crate::memory::{Results, required};
use crate::status::{Outcome, SgStatus::SG_INVALID};

/// What a server's or a client's game is told. Members that its kind does not name are 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SgEvent {
    kind: SgEventKind,
    cause: SgCause,
    player: SgPlayer,
    object: SgObject,
    /// A second player or object.
    other: u64,
    key: u64,
    tick: u64,
    took: SgMicros,
    /// Set for every event whose object can be read.
    object_type: u16,
    /// Of a node or a call.
    id: u16,
    flag: bool,
    /// `len` bytes and then a NUL. They last until the next poll, or until the handle is freed.
    bytes: *const c_char,
    len: usize,
}

impl SgEvent {
    fn new(kind: SgEventKind) -> Self {
        Self {
            kind,
            cause: SgCause::SG_CAUSE_OTHER,
            player: 0,
            object: 0,
            other: 0,
            key: 0,
            tick: 0,
            took: 0,
            object_type: 0,
            id: 0,
            flag: false,
            bytes: c"".as_ptr(),
            len: 0,
        }
    }

    fn about(kind: SgEventKind, object: ObjectId) -> Self {
        Self { object: object.number(), ..Self::new(kind) }
    }

    fn call(call: &Invocation) -> Self {
        Self { id: call.id, tick: call.tick.0, ..Self::about(SG_EVENT_CALL, call.object) }
    }

    fn change(kind: SgEventKind, change: &Change) -> Self {
        Self { id: change.node.0, tick: change.tick.0, ..Self::about(kind, change.object) }
    }

    fn by(self, player: impl Number) -> Self {
        Self { player: player.number(), ..self }
    }

    fn placed(self, key: Option<u64>) -> Self {
        Self { key: key.unwrap_or(0), flag: key.is_some(), ..self }
    }
}

/// The bytes that the last poll's events point to.
#[derive(Default)]
pub(crate) struct Payloads(Vec<Vec<u8>>);

impl Payloads {
    fn event(&mut self, kind: SgEventKind, bytes: impl Into<Vec<u8>>) -> SgEvent {
        let mut bytes = bytes.into();
        let len = bytes.len();
        bytes.push(0);
        let event = SgEvent { bytes: bytes.as_ptr().cast(), len, ..SgEvent::new(kind) };
        self.0.push(bytes);
        event
    }

    fn message(&mut self, bytes: &mut Vec<u8>, reliable: bool) -> SgEvent {
        SgEvent { flag: reliable, ..self.event(SG_EVENT_MESSAGE, mem::take(bytes)) }
    }

    fn disconnected(&mut self, reason: &DisconnectReason) -> SgEvent {
        let (cause, text) = disconnect_cause(reason);
        SgEvent { cause, ..self.event(SG_EVENT_DISCONNECTED, text) }
    }
}

/// An event of the engine.
pub(crate) trait Flatten {
    /// The end that raises it.
    type End: End;

    fn flatten(&mut self, end: &Self::End, payloads: &mut Payloads) -> SgEvent;
}

impl Flatten for ServerEvent {
    type End = Server;

    fn flatten(&mut self, _: &Server, payloads: &mut Payloads) -> SgEvent {
        let about = SgEvent::about;
        match *self {
            Self::Connected { player } => SgEvent::new(SG_EVENT_CONNECTED).by(player),
            Self::Disconnected { player, ref reason } => payloads.disconnected(reason).by(player),
            Self::Synced { player } => SgEvent::new(SG_EVENT_SYNCED).by(player),
            Self::Message { player, ref mut bytes, reliable } => {
                payloads.message(bytes, reliable).by(player)
            }
            Self::Call { player, ref call } => SgEvent::call(call).by(player),
            Self::Written { player, object } => about(SG_EVENT_WRITTEN, object).by(player),
            Self::AuthorityRequested { player, object } => {
                about(SG_EVENT_AUTHORITY_REQUESTED, object).by(player)
            }
            Self::AuthorityChanged { object, from, to, cause, took, .. } => SgEvent {
                other: from.number(),
                cause: hand_over_cause(cause),
                took: took.number(),
                ..about(SG_EVENT_AUTHORITY_CHANGED, object).by(to)
            },
            Self::GrantLapsed { object, player, cause, .. } => SgEvent {
                cause: hand_over_cause(cause),
                ..about(SG_EVENT_GRANT_LAPSED, object).by(player)
            },
            Self::Mismatch { player, object, node, tick, .. } => {
                SgEvent { id: node.0, tick: tick.0, ..about(SG_EVENT_MISMATCH, object).by(player) }
            }
            _ => SgEvent::new(SG_EVENT_OTHER),
        }
    }
}

impl Flatten for ClientEvent {
    type End = Client;

    fn flatten(&mut self, client: &Client, payloads: &mut Payloads) -> SgEvent {
        let about = SgEvent::about;
        let reference = |kind, holder, id, target: ObjectId| SgEvent {
            id,
            other: target.number(),
            ..about(kind, holder)
        };
        match *self {
            Self::Connected { player } => SgEvent::new(SG_EVENT_CONNECTED).by(player),
            Self::Disconnected { ref reason } => payloads.disconnected(reason),
            Self::Synced => SgEvent::new(SG_EVENT_SYNCED),
            Self::Message { ref mut bytes, reliable } => payloads.message(bytes, reliable),
            Self::Call(ref call) => SgEvent::call(call),
            Self::Spawned { object, placed, waited, predicted, .. } => SgEvent {
                took: waited.number(),
                other: predicted.unwrap_or(0),
                ..about(SG_EVENT_SPAWNED, object).placed(placed)
            },
            Self::SpawnRefused { object, key, .. } => {
                SgEvent { key, ..about(SG_EVENT_SPAWN_REFUSED, object) }
            }
            Self::Despawned { object, .. } => about(SG_EVENT_DESPAWNED, object),
            Self::Changed(ref change) => SgEvent::change(SG_EVENT_CHANGED, change),
            Self::NodeAdded(ref change) => SgEvent::change(SG_EVENT_NODE_ADDED, change),
            Self::NodeRemoved(ref change) => SgEvent::change(SG_EVENT_NODE_REMOVED, change),
            Self::ParentChanged { object, parent, before, .. } => SgEvent {
                other: parent.number(),
                key: before.number(),
                ..about(SG_EVENT_PARENT_CHANGED, object)
            },
            Self::Element(ref change) => {
                let kind = match change.edit {
                    Edit::Added => SG_EVENT_ELEMENT_ADDED,
                    Edit::Removed => SG_EVENT_ELEMENT_REMOVED,
                    Edit::Moved => SG_EVENT_ELEMENT_MOVED,
                    _ => SG_EVENT_ELEMENT_CHANGED,
                };
                let (id, key, tick) = (change.node.0, change.key, change.tick.0);
                let (other, flag) = (change.after.unwrap_or(0), change.after.is_some());
                let text = client.changed_key(change, <Map>::new(id)).and_then(text_of);
                let event = text.map_or(SgEvent::new(kind), |text| payloads.event(kind, text));
                SgEvent { object: change.object.number(), id, key, tick, other, flag, ..event }
            }
            Self::OwnershipChanged { object, is_owner } => {
                SgEvent { flag: is_owner, ..about(SG_EVENT_OWNERSHIP_CHANGED, object) }
            }
            Self::ResourceNeeded { ref path } => payloads.event(SG_EVENT_RESOURCE_NEEDED, &**path),
            Self::ResourcesReady { object } => about(SG_EVENT_RESOURCES_READY, object),
            Self::SpawnCancelled { object } => about(SG_EVENT_SPAWN_CANCELLED, object),
            Self::Destroyed { ref path, placed } => {
                payloads.event(SG_EVENT_DESTROYED, &**path).placed(placed)
            }
            Self::ReferenceResolved { holder, node, target } => {
                reference(SG_EVENT_REFERENCE_RESOLVED, holder, node.0, target)
            }
            Self::ReferenceBroken { holder, node, target } => {
                reference(SG_EVENT_REFERENCE_BROKEN, holder, node.0, target)
            }
            Self::AuthorityGained { object } => about(SG_EVENT_AUTHORITY_GAINED, object),
            Self::AuthorityLost { object } => about(SG_EVENT_AUTHORITY_LOST, object),
            Self::WriteOverruled { object, rejected } => {
                SgEvent { flag: rejected, ..about(SG_EVENT_WRITE_OVERRULED, object) }
            }
            _ => SgEvent::new(SG_EVENT_OTHER),
        }
    }
}

/// The events of the last poll, kept so that their values can be read.
pub(crate) struct Polled<E> {
    /// With its object's type, as the game may despawn the object before it reads the value.
    events: Vec<(E, Option<ObjectType>)>,
    payloads: Payloads,
}

impl<E: Flatten> Polled<E> {
    pub fn new() -> Self {
        Self { events: Vec::new(), payloads: Payloads::default() }
    }

    /// Fills `out` from `next`, which also gets the event before.
    pub fn refill(
        &mut self,
        end: &mut E::End,
        (mut out, count): (Results<SgEvent>, Option<&mut MaybeUninit<usize>>),
        next: impl Fn(&mut E::End, Option<&E>) -> Option<E>,
    ) -> Outcome {
        let count = required(count, "count")?;
        self.events.clear();
        self.payloads.0.clear();
        while self.events.len() < out.capacity
            && let Some(mut event) = next(end, self.events.last().map(|(event, _)| event))
        {
            let flat = event.flatten(end, &mut self.payloads);
            let found = end.type_of(to_object(flat.object));
            let object_type = found.map_or(0, |found| found.0);
            out.put(self.events.len(), SgEvent { object_type, ..flat });
            self.events.push((event, found));
        }
        count.write(self.events.len());
        Ok(())
    }

    /// An event about an object of the binding's type.
    pub fn get(&self, index: usize, binding: &SgBinding) -> Outcome<&E> {
        let missing = || SG_INVALID.because(format!("the last poll gave no event {index}"));
        let (event, object_type) = self.events.get(index).ok_or_else(missing)?;
        some_value((*object_type == Some(binding.object_type)).then_some(event))
    }
}
