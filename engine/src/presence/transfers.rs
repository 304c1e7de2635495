//! Large units and collections: one frozen version at a time, while newer writes wait.

use std::collections::VecDeque;

use super::Presence;
use crate::encode::LargeCache;
use crate::ids::{Address, Tick, Time};
use crate::interest::{Views, World};
use crate::limits::MAX_TRANSFERS;
use crate::link::{Channel, Channels, Parcel, Tag};
use crate::schema::Standing;
use crate::wire::Note;

const MAX_SHORT_TRANSFER_BYTES: usize = 4096;
/// No transfer starts while this much of the long ones is not delivered.
const MAX_BYTES_IN_TRANSFER: usize = 8 << 20;

struct Active {
    at: Address,
    tick: Tick,
    channel: Channel,
    message: u64,
}

#[derive(Default)]
pub(super) struct Transfers {
    waiting: VecDeque<Address>,
    active: Vec<Active>,
}

impl Transfers {
    pub fn enqueue(&mut self, at: Address) {
        self.waiting.push_back(at);
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn retain(&mut self, is_blocked: impl Fn(Address) -> bool) {
        self.waiting.retain(|&at| is_blocked(at));
        self.active.retain(|active| is_blocked(active.at));
    }

    /// Moves up the baselines of the lanes whose transfer is delivered.
    #[inline]
    pub fn complete(&mut self, views: &mut Views, world: &World, channels: &Channels) {
        for Active { at, tick, .. } in self
            .active
            .extract_if(.., |active| channels.stream(active.channel).has_delivered(active.message))
        {
            let (view, offset) = (at.block() as usize, views.offset(tick).unwrap_or(0));
            views.baselines[view].set(&mut views.offsets[view], at.mask(), offset);
            views.masks[view].filled |= at.mask();
            views.masks[view].blocked &= !at.mask();
            let occupant = world.blocks[views.heads[view].block].occupants[at.lane()];
            if offset == 0
                || world.store.row_at(occupant.place).last_change(world.store.tick) > tick
            {
                views.make_due(at.block(), at.mask());
            }
        }
    }
}

impl Presence {
    /// Queues the waiting transfers that there is room for.
    pub fn start_transfers(
        &mut self,
        world: &World,
        cache: &mut LargeCache,
        channels: &mut Channels,
        now: Time,
    ) {
        let (Transfers { waiting, active }, store) = (&mut self.transfers, &world.store);
        while active.len() < MAX_TRANSFERS
            && channels.stream(Channel::LongTransfers).bytes
                + channels.stream(Channel::ShortTransfers).bytes
                < MAX_BYTES_IN_TRANSFER
            && let Some(at) = waiting.pop_front()
        {
            let (block, masks) = (
                &world.blocks[self.views.heads[at.block() as usize].block],
                &self.views.masks[at.block() as usize],
            );
            let (object, table) =
                (store.id_at(block.slots[at.lane()]), block.occupants[at.lane()].table);
            let unit = store.layout().table(table);
            let standing = unit.is_restricted.then(|| masks.standing(at.lane()));
            let baseline = self.views.baseline(at).filter(|_| masks.filled.has(at.lane()));
            let tag =
                standing.map_or(Tag::Object(object), |standing| Tag::Standing(object, standing));
            let standing: Standing = standing.unwrap_or_default();
            let body = cache.body(store, object, table, standing, baseline);
            let channel = if body.len() <= MAX_SHORT_TRANSFER_BYTES {
                Channel::ShortTransfers
            } else {
                Channel::LongTransfers
            };
            let note = Note::Transfer {
                object,
                unit: unit.index,
                tick: store.tick,
                standing,
                is_whole: baseline.is_none(),
            };
            let message =
                channels.force(channel, now, Parcel::new(note.head()).with_body(body).tagged(tag));
            active.push(Active { at, tick: store.tick, channel, message });
        }
    }
}
