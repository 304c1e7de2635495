//! Large units and collections: one frozen version at a time, while newer writes wait.
//!
//! What a player has of them is kept by object and not by lane, so that a transfer goes on when its
//! object crosses a cell or is created again.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ids::{ObjectId, Tick, Time};
use crate::limits::MAX_TRANSFERS;
use crate::link::{Channel, Channels, OutgoingMessage, Tag};
use crate::schema::AudienceBits;
use crate::server::encode::LargeCache;
use crate::server::player::views::Views;
use crate::server::world::store::Unit;
use crate::server::world::{Block, World};
use crate::wire::ControlMessage;

const MAX_SHORT_TRANSFER_BYTES: usize = 4096;
/// No transfer starts while this much of the long ones is not delivered.
const MAX_BYTES_IN_TRANSFER: usize = 8 << 20;

/// One large unit of one object.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct LargeUnit {
    pub object: ObjectId,
    pub table: u16,
}

impl LargeUnit {
    pub fn in_lane(world: &World, block: &Block, lane: usize) -> Self {
        Self { object: world.store.id_at(block.slot(lane)), table: block.occupants[lane].table }
    }

    fn stored(self, world: &World) -> Unit<'_> {
        world.store.unit(self.object.slot(), self.table)
    }
}

/// What the player has, and is being sent, of one large unit.
struct Content {
    table: u16,
    /// `None` for a unit that is the same for everyone.
    audience_bits: Option<AudienceBits>,
    /// The tick of the newest version that was delivered.
    baseline: Option<Tick>,
    /// It is waiting or active.
    is_busy: bool,
}

struct Active {
    unit: LargeUnit,
    tick: Tick,
    channel: Channel,
    message: u64,
    /// The unit was restarted since. If this version still arrives, the player has one.
    is_outdated: bool,
}

#[derive(Default)]
struct Contents(FxHashMap<ObjectId, SmallVec<[Content; 1]>>);

impl Contents {
    fn get(&self, unit: LargeUnit) -> Option<&Content> {
        self.0.get(&unit.object)?.iter().find(|content| content.table == unit.table)
    }

    fn get_mut(&mut self, unit: LargeUnit) -> Option<&mut Content> {
        self.0.get_mut(&unit.object)?.iter_mut().find(|content| content.table == unit.table)
    }
}

#[derive(Default)]
pub(super) struct Transfers {
    contents: Contents,
    waiting: VecDeque<LargeUnit>,
    active: Vec<Active>,
    /// An object has left the scope, and the queues may still name it.
    has_orphans: bool,
}

impl Transfers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.contents.0.is_empty()
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn baseline(&self, unit: LargeUnit) -> Option<Tick> {
        self.contents.get(unit)?.baseline
    }

    /// The baseline, unless a newer version is on its way.
    pub fn settled_baseline(&self, unit: LargeUnit) -> Option<Tick> {
        self.contents.get(unit).filter(|content| !content.is_busy)?.baseline
    }

    /// Queues a transfer unless the player has, or is being sent, the unit as it is.
    pub fn refresh(&mut self, world: &World, unit: LargeUnit, audience_bits: Option<AudienceBits>) {
        if self.contents.get(unit).is_some_and(|content| content.audience_bits != audience_bits) {
            self.restart(unit);
        }
        let Some(content) = self.contents.get_mut(unit) else {
            let content =
                Content { table: unit.table, audience_bits, baseline: None, is_busy: true };
            self.contents.0.entry(unit.object).or_default().push(content);
            return self.waiting.push_back(unit);
        };
        content.audience_bits = audience_bits;
        if !content.is_busy && content.baseline < Some(unit.stored(world).last_change(world.tick()))
        {
            content.is_busy = true;
            self.waiting.push_back(unit);
        }
    }

    /// Has the unit's next transfer carry all of it.
    pub fn restart(&mut self, unit: LargeUnit) {
        let Some(content) = self.contents.get_mut(unit) else { return };
        content.baseline = None;
        if let Some(active) =
            self.active.iter_mut().find(|own| own.unit == unit && !own.is_outdated)
        {
            (active.is_outdated, content.is_busy) = (true, false);
        }
    }

    pub fn end_stay(&mut self, object: ObjectId) {
        if let Some(contents) = self.contents.0.remove(&object) {
            self.has_orphans |= !self.active.is_empty() || contents.iter().any(|own| own.is_busy);
        }
    }

    #[inline]
    pub fn drop_orphans(&mut self) {
        if std::mem::take(&mut self.has_orphans) {
            self.waiting.retain(|&unit| self.contents.get(unit).is_some());
            self.active.retain(|active| self.contents.get(active.unit).is_some());
        }
    }

    /// Moves up the baselines of the units whose transfer is delivered.
    #[inline]
    pub fn complete(&mut self, views: &mut Views, world: &World, channels: &Channels) {
        for Active { unit, tick, channel, message, is_outdated } in self
            .active
            .extract_if(.., |active| channels.stream(active.channel).has_delivered(active.message))
        {
            let (content, stored) = (self.contents.get_mut(unit), unit.stored(world));
            let lane = world.store.lane(unit.object.slot(), stored.layout.index);
            let (Some(content), Some(at)) = (content, views.in_scope(lane)) else {
                continue;
            };
            if !is_outdated || channels.stream(channel).is_intact_from(message) {
                views.progress_mut(at.view()).filled |= at.mask();
            }
            if is_outdated {
                continue;
            }
            (content.baseline, content.is_busy) =
                (Some(tick), stored.last_change(world.tick()) > tick);
            self.waiting.extend(content.is_busy.then_some(unit));
        }
    }

    pub fn start(
        &mut self,
        world: &World,
        cache: &mut LargeCache,
        channels: &mut Channels,
        now: Time,
    ) {
        let store = &world.store;
        while self.active.len() < MAX_TRANSFERS
            && channels.stream(Channel::LongTransfers).bytes
                + channels.stream(Channel::ShortTransfers).bytes
                < MAX_BYTES_IN_TRANSFER
            && let Some(unit @ LargeUnit { object, table }) = self.waiting.pop_front()
        {
            let &Content { audience_bits, baseline, .. } =
                self.contents.get(unit).expect("the update dropped the orphans");
            let tag = audience_bits
                .map_or(Tag::Object(object), |audience_bits| Tag::Audience(object, audience_bits));
            let audience_bits = audience_bits.unwrap_or_default();
            let body = cache.body(store, object, table, audience_bits, baseline);
            let channel = if body.len() <= MAX_SHORT_TRANSFER_BYTES {
                Channel::ShortTransfers
            } else {
                Channel::LongTransfers
            };
            let control = ControlMessage::Transfer {
                object,
                unit: store.layout().table(table).index,
                tick: store.tick(),
                audience_bits,
                is_whole: baseline.is_none(),
            };
            let message = channels.force(
                channel,
                now,
                OutgoingMessage::new(control.head()).with_body(body).tagged(tag),
            );
            self.active.push(Active {
                unit,
                tick: store.tick(),
                channel,
                message,
                is_outdated: false,
            });
        }
    }
}
