//! The client's events as JavaScript objects.

use js_sys::Uint8Array;
use syncgrove::{Call, Client, ClientEvent, DisconnectReason, Edit, Map, Node, NodeId, ObjectId};
use syncgrove_npm::catalog::{Part, Type};
use wasm_bindgen::prelude::*;

use crate::session::Session;
use crate::values::{bits, field_to_js, name, record, set, to_js};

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

/// Gives `out` its members besides the object and its type, and returns its kind. `None` for an event
/// that a page does not get.
fn describe(
    engine: &Client,
    own: Option<&Type>,
    event: &ClientEvent,
    out: &JsValue,
) -> Option<&'static str> {
    let put = |key, value: JsValue| set(out, key, &value);
    match *event {
        ClientEvent::Disconnected { ref reason } => {
            let (code, text) = match reason {
                DisconnectReason::TimedOut => ("timedOut", "the server was silent for too long"),
                DisconnectReason::ClosedByServer(text) => ("closedByServer", &text[..]),
                DisconnectReason::ClosedByClient(text) => ("closedByClient", &text[..]),
                reason => ("failed", &reason.to_string()[..]),
            };
            put("code", name(code));
            put("reason", text.into());
        }
        ClientEvent::Changed(ref change)
        | ClientEvent::NodeAdded(ref change)
        | ClientEvent::NodeRemoved(ref change) => {
            let part = node(own, change.node)?;
            put("node", name(&part.name));
            put("tick", (change.tick.0 as f64).into());
            put("old", to_js(&part.fields, engine.old_value(change, Node::new(part.id))));
        }
        ClientEvent::Element(ref change) => {
            let part = node(own, change.node)?;
            let (map, edit) = (<Map>::new(part.id), edit_name(change.edit));
            let key = engine.changed_key(change, map)?;
            put("collection", name(&part.name));
            put("edit", name(edit));
            put("key", field_to_js(&part.key(), &key[0]));
            put("after", change.after.into());
            put("value", to_js(&part.fields, engine.entry(change.object, map, key)));
            put("old", to_js(&part.fields, engine.old_entry(change, map)));
        }
        ClientEvent::Call(ref call) => {
            let part = own?.calls.iter().find(|part| part.id == call.id)?;
            put("call", name(&part.name));
            put("args", to_js(&part.fields, engine.args(call, Call::new(call.id))));
        }
        ClientEvent::ReferenceResolved { node: id, target, .. }
        | ClientEvent::ReferenceBroken { node: id, target, .. } => {
            put("node", name(&node(own, id)?.name));
            put("target", bits(target).into());
        }
        ClientEvent::ParentChanged { parent, before, .. } => {
            put("parent", parent.map(bits).into());
            put("before", before.map(bits).into());
        }
        ClientEvent::ResourceNeeded { ref path } | ClientEvent::Destroyed { ref path, .. } => {
            put("path", (**path).into())
        }
        ClientEvent::Spawned { predicted, .. } => put("predicted", predicted.into()),
        ClientEvent::Message { ref bytes, .. } => put("bytes", Uint8Array::from(&bytes[..]).into()),
        ClientEvent::OwnershipChanged { is_owner, .. } => put("isOwner", is_owner.into()),
        ClientEvent::SpawnRefused { key, .. } => put("key", key.into()),
        ClientEvent::WriteOverruled { rejected, .. } => put("isRejected", rejected.into()),
        _ => {}
    }
    kind(event)
}

fn edit_name(edit: Edit) -> &'static str {
    match edit {
        Edit::Added => "added",
        Edit::Removed => "removed",
        Edit::Moved => "moved",
        _ => "changed",
    }
}

fn kind(event: &ClientEvent) -> Option<&'static str> {
    use ClientEvent::*;
    Some(match event {
        Disconnected { .. } => "disconnected",
        Synced => "synced",
        Spawned { .. } => "spawned",
        Despawned { .. } => "despawned",
        Changed(_) => "changed",
        NodeAdded(_) => "nodeAdded",
        NodeRemoved(_) => "nodeRemoved",
        Element(_) => "element",
        Call(_) => "call",
        Message { .. } => "message",
        OwnershipChanged { .. } => "ownershipChanged",
        ParentChanged { .. } => "parentChanged",
        ResourceNeeded { .. } => "resourceNeeded",
        ResourcesReady { .. } => "resourcesReady",
        Destroyed { .. } => "destroyed",
        SpawnCancelled { .. } => "spawnCancelled",
        SpawnRefused { .. } => "spawnRefused",
        ReferenceResolved { .. } => "referenceResolved",
        ReferenceBroken { .. } => "referenceBroken",
        AuthorityGained { .. } => "authorityGained",
        AuthorityLost { .. } => "authorityLost",
        WriteOverruled { .. } => "writeOverruled",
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
            let out = record(&[]);
            if let Some(kind) = describe(&engine, own, &event, &out) {
                set(&out, "kind", &name(kind));
                subject(&event).into_iter().for_each(|it| set(&out, "object", &bits(it).into()));
                own.into_iter().for_each(|own| set(&out, "type", &name(&own.name)));
                return out;
            }
        }
    }
}
