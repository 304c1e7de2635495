//! Checksum mode: has the player verify its units, a few in each tick.

use super::{LargeUnit, Presence};
use crate::ids::{LANES, LaneMask, Time, ViewId, ViewLane};
use crate::link::{Channel, Channels, OutgoingMessage, Tag};
use crate::server::encode;
use crate::server::world::{Occupant, World};
use crate::wire::ControlMessage;

/// The next lane of the player's views to verify.
#[derive(Default)]
pub(super) struct Audit(usize);

impl Presence {
    /// Sends the checksums of up to `count` units, as of their baselines, once the last have gone out.
    pub fn audit(&mut self, world: &World, count: u32, channels: &mut Channels, now: Time) {
        // A queue that overflowed at a steady pace could drop the same unit's in every round.
        if channels.unreliable_tags().any(|tag| matches!(tag, Tag::Audience(..))) {
            return;
        }
        let end = self.views.len() * LANES;
        let (mut left, mut views_left) = (count, self.views.len());
        while left > 0 && views_left > 0 {
            let from = self.audit.0 % end;
            let view = ViewId((from / LANES) as u32);
            let Some(lane) = (self.views.scope(view) & !LaneMask::below(from % LANES)).first()
            else {
                (self.audit.0, views_left) = ((view.index() + 1) * LANES, views_left - 1);
                continue;
            };
            let at = view.lane(lane);
            (self.audit.0, left) = (view.index() * LANES + lane + 1, left - 1);
            self.checksum(world, at)
                .into_iter()
                .for_each(|outgoing| _ = channels.send(Channel::Unreliable, now, outgoing));
        }
    }

    /// `None` if the server no longer knows the state that the player has acknowledged.
    fn checksum(&self, world: &World, at: ViewLane) -> Option<OutgoingMessage> {
        let (store, id, now) = (&world.store, self.views.block(at.view()), world.tick());
        let block = world.block(id);
        let Occupant { slot, table, .. } = block.occupants[at.lane()];
        let (object, unit) = (store.id_at(slot), store.unit(slot, table));
        let tick = match unit.layout.is_large {
            true => self.transfers.settled_baseline(LargeUnit { object, table })?,
            false => self.views.baseline(at)?,
        };
        let audience_bits = self.views.rules(at.view()).audience_bits(at.lane());
        // A change to a node that the player does not get never moves its baseline.
        let own_nodes = unit.layout.created[usize::from(audience_bits.0)];
        let old: Vec<_> = match now.since(tick) {
            age if unit.changed_within(now, age) & own_nodes == 0 => Vec::new(),
            age if age <= store.history_ticks().into() && id.shard().is_active() => {
                let (chunk, lane) = block.chunk_of(at.lane());
                chunk.words_before(lane, unit.layout, (store.ring(), age as u32)).collect()
            }
            _ => return None,
        };
        let control =
            ControlMessage::Checksum { object, unit: unit.layout.index, tick, audience_bits };
        let body = encode::checksums(unit, &old, audience_bits);
        Some(
            OutgoingMessage::new(control.head())
                .with_body(body)
                .tagged(Tag::Audience(object, audience_bits)),
        )
    }
}
