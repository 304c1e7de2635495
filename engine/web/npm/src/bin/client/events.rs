//! The client's events as JavaScript objects.

use js_sys::Uint8Array;
use syncgrove::{
    Call, Change, Client, ClientEvent, DisconnectReason, Edit, ElementChange, Map, Node, NodeId,
    ObjectId,
};
use syncgrove_npm::catalog::{Part, Type};
use wasm_bindgen::prelude::*;

use crate::session::Session;
use crate::values::{bits, field_to_js, record, to_js};

type Members = Vec<(&'static str, JsValue)>;

/// The object that an event is about.
fn subject(event: &ClientEvent) -> Option<ObjectId> {
    use ClientEvent::*;
    match event {
        Changed(change) | NodeAdded(change) | NodeRemoved(change) => Some(change.object),
        Element(change) => Some(change.object),
        Call(call) => Some(call.object),
        Spawned { object, .. }
        | Despawned { object, .. }
        | OwnershipChanged { object, .. }
        | ParentChanged { object, .. }
        | ResourcesReady { object }
        | SpawnCancelled { object }
        | SpawnRefused { object, .. }
        | AuthorityGained { object }
        | AuthorityLost { object }
        | WriteOverruled { object, .. }
        | ReferenceResolved { holder: object, .. }
        | ReferenceBroken { holder: object, .. } => Some(*object),
        _ => None,
    }
}

fn node(own: Option<&Type>, id: NodeId) -> Option<&Part> {
    own?.nodes.iter().find(|part| part.id == id.0)
}

fn change(engine: &Client, own: Option<&Type>, change: &Change) -> Option<Members> {
    let part = node(own, change.node)?;
    let old = to_js(&part.fields, engine.old_value(change, Node::new(part.id)));
    Some(vec![("node", (&part.name).into()), ("tick", (change.tick.0 as f64).into()), ("old", old)])
}

fn element(engine: &Client, own: Option<&Type>, change: &ElementChange) -> Option<Members> {
    let part = node(own, change.node)?;
    let map = <Map>::new(part.id);
    let edit = match change.edit {
        Edit::Added => "added",
        Edit::Removed => "removed",
        Edit::Moved => "moved",
        _ => "changed",
    };
    let key = engine.changed_key(change, map)?;
    Some(vec![
        ("collection", (&part.name).into()),
        ("edit", edit.into()),
        ("key", field_to_js(&part.key(), &key[0])),
        ("after", change.after.into()),
        ("value", to_js(&part.fields, engine.entry(change.object, map, key))),
        ("old", to_js(&part.fields, engine.old_entry(change, map))),
    ])
}

fn ending(reason: &DisconnectReason) -> Members {
    let (code, text) = match reason {
        DisconnectReason::TimedOut => ("timedOut", "the server was silent for too long".into()),
        DisconnectReason::ClosedByServer(text) => ("closedByServer", text.clone()),
        DisconnectReason::ClosedByClient(text) => ("closedByClient", text.clone()),
        reason => ("failed", reason.to_string()),
    };
    vec![("code", code.into()), ("reason", text.into())]
}

/// Its kind, and what it has besides its object and type. `None` for one that a page does not get.
fn describe(
    engine: &Client,
    own: Option<&Type>,
    event: &ClientEvent,
) -> Option<(&'static str, Members)> {
    let reference = |id, target| {
        Some(vec![("node", (&node(own, id)?.name).into()), ("target", bits(target).into())])
    };
    Some(match *event {
        ClientEvent::Disconnected { ref reason } => ("disconnected", ending(reason)),
        ClientEvent::Synced => ("synced", Vec::new()),
        ClientEvent::Spawned { predicted, .. } => {
            ("spawned", vec![("predicted", predicted.into())])
        }
        ClientEvent::Despawned { .. } => ("despawned", Vec::new()),
        ClientEvent::Changed(ref it) => ("changed", change(engine, own, it)?),
        ClientEvent::NodeAdded(ref it) => ("nodeAdded", change(engine, own, it)?),
        ClientEvent::NodeRemoved(ref it) => ("nodeRemoved", change(engine, own, it)?),
        ClientEvent::Element(ref it) => ("element", element(engine, own, it)?),
        ClientEvent::Call(ref call) => {
            let part = own?.calls.iter().find(|part| part.id == call.id)?;
            let args = to_js(&part.fields, engine.args(call, Call::new(call.id)));
            ("call", vec![("call", (&part.name).into()), ("args", args)])
        }
        ClientEvent::Message { ref bytes, .. } => {
            ("message", vec![("bytes", Uint8Array::from(&bytes[..]).into())])
        }
        ClientEvent::OwnershipChanged { is_owner, .. } => {
            ("ownershipChanged", vec![("isOwner", is_owner.into())])
        }
        ClientEvent::ParentChanged { parent, before, .. } => {
            let [parent, before] = [parent, before].map(|own| own.map(bits).into());
            ("parentChanged", vec![("parent", parent), ("before", before)])
        }
        ClientEvent::ResourceNeeded { ref path } => {
            ("resourceNeeded", vec![("path", (**path).into())])
        }
        ClientEvent::Destroyed { ref path, .. } => ("destroyed", vec![("path", (**path).into())]),
        ClientEvent::ResourcesReady { .. } => ("resourcesReady", Vec::new()),
        ClientEvent::SpawnCancelled { .. } => ("spawnCancelled", Vec::new()),
        ClientEvent::SpawnRefused { key, .. } => ("spawnRefused", vec![("key", key.into())]),
        ClientEvent::ReferenceResolved { node, target, .. } => {
            ("referenceResolved", reference(node, target)?)
        }
        ClientEvent::ReferenceBroken { node, target, .. } => {
            ("referenceBroken", reference(node, target)?)
        }
        ClientEvent::AuthorityGained { .. } => ("authorityGained", Vec::new()),
        ClientEvent::AuthorityLost { .. } => ("authorityLost", Vec::new()),
        ClientEvent::WriteOverruled { rejected, .. } => {
            ("writeOverruled", vec![("isRejected", rejected.into())])
        }
        _ => return None,
    })
}

#[wasm_bindgen]
impl Session {
    pub fn poll_event(&mut self) -> JsValue {
        let (now, mut engine) = (self.now(), self.client.engine());
        loop {
            // Once its despawn is taken, an object has no type.
            let own =
                engine.peek_event().and_then(subject).and_then(|it| self.types.of(&engine, it));
            let event = match self.has_timed_events {
                true => engine.poll_event_at(now),
                false => engine.poll_event(),
            };
            let Some(event) = event else { return JsValue::UNDEFINED };
            if let Some((kind, members)) = describe(&engine, own, &event) {
                let object = subject(&event).map(|object| ("object", bits(object).into()));
                let head = [Some(("kind", kind.into())), object];
                let name = own.map(|own| ("type", (&own.name).into()));
                return record(head.into_iter().flatten().chain(name).chain(members));
            }
        }
    }
}
