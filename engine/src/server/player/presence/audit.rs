//! Checksum mode: has the player verify its units, a few in each tick.

use super::{LargeUnit, Presence};
use crate::ids::{Address, LANES, LaneMask, Time};
use crate::link::{Channel, Channels, Parcel, Tag};
use crate::server::encode;
use crate::server::world::World;
use crate::wire::Note;

/// The next lane of the player's views to verify.
#[derive(Default)]
pub(super) struct Audit(u32);

impl Presence {
    /// Sends the checksums of up to `count` units, as of their baselines.
    pub fn audit(&mut self, world: &World, count: u32, channels: &mut Channels, now: Time) {
        let end = (self.views.heads.len() * LANES) as u32;
        let (mut left, mut views_left) = (count, self.views.heads.len());
        while left > 0 && views_left > 0 {
            let from = Address(self.audit.0 % end);
            let Some(lane) = (self.views.heads[from.block() as usize].scope
                & !LaneMask::below(from.lane()))
            .first() else {
                (self.audit.0, views_left) = (Address::new(from.block() + 1, 0).0, views_left - 1);
                continue;
            };
            let at = Address::new(from.block(), lane);
            (self.audit.0, left) = (at.0 + 1, left - 1);
            self.checksum(world, at)
                .into_iter()
                .for_each(|parcel| _ = channels.send(Channel::Unreliable, now, parcel));
        }
    }

    /// `None` if the server no longer knows the state that the player has acknowledged.
    fn checksum(&self, world: &World, at: Address) -> Option<Parcel> {
        let (store, masks) = (&world.store, &self.views.masks[at.block() as usize]);
        let block = &world.blocks[self.views.heads[at.block() as usize].block];
        let (object, occupant) = (store.id_at(block.slots[at.lane()]), block.occupants[at.lane()]);
        let (unit, row) = (store.layout().table(occupant.table), store.row_at(occupant.place));
        let tick = match unit.is_large {
            true => self.transfers.settled_baseline(LargeUnit::in_lane(world, block, at.lane()))?,
            false => self.views.baseline(at)?,
        };
        let standing = masks.standing(at.lane());
        // A change to a node that the player does not get never moves its baseline.
        let own_nodes = unit.created[usize::from(standing.0)];
        let old = match store.tick.since(tick) {
            age if row.changed_within(store.tick, age) & own_nodes == 0 => row.values(),
            age if age <= store.history_ticks().into() && !unit.is_large => {
                row.fetch_values_before(store.tick, age as u32)
            }
            _ => return None,
        };
        let note = Note::Checksum { object, unit: unit.index, tick, standing };
        Some(
            Parcel::new(note.head())
                .with_body(encode::checksums(unit, row, &old[..unit.updated_words], standing))
                .tagged(Tag::Standing(object, standing)),
        )
    }
}
