//! Counts how often the rare situations come up, so that a soak which misses one is noticed.

use std::collections::BTreeMap;

use syncgrove::{ClientEvent, DisconnectReason, Edit, HandOverCause, ServerEvent};

/// By situation, the times that it came up. One that was looked for in vain has zero.
#[derive(Clone, Debug, Default)]
pub struct Situations(pub BTreeMap<&'static str, u64>);

impl Situations {
    pub(crate) fn count(&mut self, situation: &'static str, times: impl Into<u64>) {
        *self.0.entry(situation).or_default() += times.into();
    }

    pub(crate) fn see_server(&mut self, event: &ServerEvent) {
        match event {
            ServerEvent::AuthorityChanged { from, to, cause, .. } => {
                use HandOverCause::*;
                let is_direct = from.and(*to).is_some() && *cause == Orderly;
                self.count("orderly hand-over between players", is_direct);
                self.count("authority released", *cause == Released);
                self.count("authority timed out", *cause == TimedOut);
                self.count("authority disconnected", *cause == Disconnected);
                self.count("authority out of scope", *cause == OutOfScope);
            }
            ServerEvent::Disconnected { reason, .. } => {
                self.count("session timed out", *reason == DisconnectReason::TimedOut);
                self.count("queue overflowed", *reason == DisconnectReason::QueueOverflow);
            }
            ServerEvent::Written { .. } => self.count("player's write taken", true),
            ServerEvent::Call { .. } => self.count("player's call run", true),
            _ => {}
        }
    }

    pub(crate) fn see_client(&mut self, event: &ClientEvent) {
        let situation = match event {
            ClientEvent::Spawned { predicted: Some(_), .. } => "predicted spawn confirmed",
            ClientEvent::SpawnRefused { .. } => "predicted spawn refused",
            ClientEvent::Spawned { placed: Some(_), .. } => "placed object matched",
            ClientEvent::Spawned { waited, .. } if !waited.is_zero() => {
                "spawn waited for resources"
            }
            ClientEvent::Element(change) if change.edit == Edit::Moved => "element moved",
            ClientEvent::NodeAdded(_) => "node added",
            ClientEvent::NodeRemoved(_) => "node removed",
            ClientEvent::ParentChanged { before: None, .. } => "object attached",
            ClientEvent::ParentChanged { parent: None, .. } => "object detached",
            ClientEvent::ParentChanged { .. } => "object moved to another parent",
            ClientEvent::Element(_) => "element changed",
            ClientEvent::Call(_) => "server's call run",
            ClientEvent::OwnershipChanged { .. } => "ownership changed",
            ClientEvent::ResourcesReady { .. } => "degraded object completed",
            ClientEvent::SpawnCancelled { .. } => "spawn cancelled",
            ClientEvent::Destroyed { .. } => "placed object destroyed",
            ClientEvent::ReferenceResolved { .. } => "reference resolved",
            ClientEvent::ReferenceBroken { .. } => "reference broken",
            ClientEvent::WriteOverruled { .. } => "write overruled",
            _ => return,
        };
        self.count(situation, true);
    }
}
