//! One end of a session: sequence numbers, ACKs, loss detection, the rate, and the channels on top
//! of them.

mod bucket;
mod channels;
mod datagrams;
mod delivery;
mod fragment;
pub(crate) mod inbox;
mod incoming;
mod partial;
mod rate;
mod received;
mod round_trip;
mod stream;

use std::collections::VecDeque;
use std::time::Duration;

pub(crate) use bucket::Bucket;
pub(crate) use channels::{Channels, Quota};
pub use datagrams::Datagrams;
pub use delivery::Delivery;
pub(crate) use fragment::Channel;
pub(crate) use incoming::Incoming;
pub(crate) use rate::RateControl;
use rate::Tally;
pub(crate) use received::Received;
pub(crate) use round_trip::RoundTrip;
pub(crate) use stream::{OutgoingMessage, Tag};

use crate::cache::Lookahead;
use crate::headroom::{Headroom, fit};
use crate::ids::{LaneMask, Slot, Tick, Time, ViewId};
use crate::link::inbox::{AckWindow, Flight, Outcome, Sequence};

/// Pages of ACK bits: 2,048 packets can be in flight.
pub(crate) const ACK_PAGES: usize = 64;
/// The longest that either end stays silent.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_millis(250);

/// An end that closes a session repeats its reason for this long.
pub(crate) const CLOSING_TIME: Duration = Duration::from_secs(1);

/// One thing that a packet carried.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item {
    Lanes {
        view: ViewId,
        lanes: LaneMask,
    },
    Remove {
        slot: Slot,
    },
    Despawn(Despawn),
    /// `id` is the low half of a reliable message's.
    Fragment {
        channel: Channel,
        id: u32,
        offset: u32,
        len: u16,
    },
}

impl Item {
    #[inline]
    pub fn view(&self) -> Option<ViewId> {
        if let Self::Lanes { view, .. } = *self { Some(view) } else { None }
    }
}

/// A remove of all that a slot had before one generation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Despawn {
    pub slot: Slot,
    pub spared: u32,
    /// Tells the sender which `Synced` waits for it.
    pub epoch: u32,
}

/// The moment of the world that a server's packet tells of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub tick: Tick,
    pub simulated: Time,
}

struct Packet {
    stamp: Stamp,
    bytes: u32,
    item_count: u32,
    /// Counted from the first item of the session.
    first_item: u64,
}

/// Totals since the session began.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub packets_sent: u64,
    pub packets_acknowledged: u64,
    pub packets_lost: u64,
    pub bytes_sent: u64,
    pub bytes_acknowledged: u64,
}

pub(crate) struct LinkEnd {
    flight: Flight<Packet>,
    items: VecDeque<Item>,
    item_room: Headroom,
    packet_room: Headroom,
    /// What the last settling reported.
    last_item_count: usize,
    items_gone: u64,
    /// Items that belong to the packets before the one being built.
    items_sent: u64,
    /// The newest packet that the peer has acknowledged.
    pub acknowledged: Option<(Sequence, Stamp)>,
    pub last_sent: Option<Time>,
    pub round_trip: RoundTrip,
    pub rate: RateControl,
    /// The share of the recent packets that were lost.
    pub loss: f64,
    /// When a packet was last seen to have been overtaken, and to arrive all the same.
    pub reordered: Option<Time>,
    tally: Tally,
    pub totals: Totals,
    pub received: Received,
    pub channels: Channels,
    pub incoming: Incoming,
}

/// An item, the tick of its packet, and whether that was acknowledged.
type Settled = (Item, Tick, bool);

/// Adds `next` to the item that is being put together, or else returns that and starts another.
#[inline(always)]
fn join(open: &mut Option<Settled>, next: Settled) -> Option<Settled> {
    match (&mut *open, next) {
        (
            Some((Item::Lanes { view, lanes }, tick, fate)),
            (Item::Lanes { view: other, lanes: more }, ..),
        ) if (*view, *tick, *fate) == (other, next.1, next.2) => {
            *lanes |= more;
            None
        }
        _ => open.replace(next),
    }
}

impl LinkEnd {
    /// `max_incoming` is the longest reliable message that the peer may send.
    pub fn new(window: &AckWindow, queue_bytes: usize, max_incoming: usize) -> Self {
        Self {
            flight: Flight::new(window),
            items: VecDeque::new(),
            item_room: Headroom::default(),
            packet_room: Headroom::default(),
            last_item_count: 0,
            items_gone: 0,
            items_sent: 0,
            acknowledged: None,
            last_sent: None,
            round_trip: RoundTrip::default(),
            rate: RateControl::new(window.first()),
            loss: 0.0,
            reordered: None,
            tally: Tally::default(),
            totals: Totals::default(),
            received: Received::default(),
            channels: Channels::new(queue_bytes),
            incoming: Incoming::new(max_incoming),
        }
    }

    pub fn next_sequence(&self) -> Sequence {
        self.flight.next()
    }

    /// That of the oldest packet in flight, or else of the next.
    #[inline]
    pub fn oldest_sequence(&self) -> Sequence {
        self.flight.oldest().map_or(self.flight.next(), |packet| packet.sequence)
    }

    pub fn has_room(&self, window: &AckWindow) -> bool {
        self.flight.has_room(window)
    }

    pub fn oldest_unsettled(&self) -> Option<Time> {
        self.flight.oldest().map(|packet| packet.at)
    }

    pub fn needs_keep_alive(&self, now: Time) -> bool {
        self.last_sent.is_none_or(|sent| now >= sent + KEEP_ALIVE)
    }

    /// Notes something in the packet that is being built.
    #[inline]
    pub fn carry(&mut self, item: Item) {
        self.items.push_back(item);
    }

    /// Writes the packet's section of fragments, up to bit `end` of `out`.
    pub fn write_fragments(
        &mut self,
        out: &mut crate::bits::BitWriter,
        end: usize,
        quota: &mut Quota,
    ) {
        self.channels.write(out, end, quota, |item| self.items.push_back(item));
    }

    /// Ends the packet that is being built.
    pub fn send(&mut self, window: &AckWindow, now: Time, stamp: Stamp, bytes: usize) {
        let end = self.items_gone + self.items.len() as u64;
        let first_item = std::mem::replace(&mut self.items_sent, end);
        self.flight.send(
            window,
            now,
            Packet {
                stamp,
                bytes: bytes as u32,
                item_count: (end - first_item) as u32,
                first_item,
            },
        );
        self.item_room.note(self.items.len());
        self.packet_room.note(self.flight.len());
        self.last_sent = Some(now);
        self.totals.packets_sent += 1;
        self.totals.bytes_sent += bytes as u64;
    }

    /// Ends a tick or a frame whose packets took `bytes` on the path.
    #[inline]
    pub fn end_burst(&mut self, now: Time, bytes: usize, wanted_more: bool) {
        self.rate.spend(now, self.flight.next(), bytes, wanted_more);
    }

    /// Reports each item whose packet is now acknowledged (true) or lost, with the packet's tick.
    /// The lanes of one view that follow each other in one tick come as one item.
    #[inline]
    pub fn settle(&mut self, window: &AckWindow, now: Time, mut report: impl FnMut(Settled)) {
        let Self { flight, items, items_gone, acknowledged, totals, channels, round_trip, .. } =
            self;
        let (mut timed_out, mut joined) = (None, None);
        let feedback = flight.settle(window, now, round_trip.patience(), |packet, outcome| {
            let Packet { stamp, bytes, item_count, first_item } = packet.content;
            let is_acknowledged = outcome == Outcome::Acknowledged;
            self.tally.count(!is_acknowledged);
            // A timeout may be a deep queue or a stall of the way back.
            if outcome != Outcome::TimedOut {
                self.rate.count(packet.at, !is_acknowledged);
            }
            if is_acknowledged {
                *acknowledged = (*acknowledged).max(Some((packet.sequence, stamp)));
                totals.packets_acknowledged += 1;
                totals.bytes_acknowledged += u64::from(bytes);
            } else {
                totals.packets_lost += 1;
                timed_out = timed_out.max((outcome == Outcome::TimedOut).then_some(packet.at));
            }
            let first = (first_item - *items_gone) as usize;
            for &item in items.range(first..first + item_count as usize) {
                match item {
                    Item::Fragment { channel, id, offset, len } => {
                        channels.stream_mut(channel).settle(
                            id,
                            offset,
                            len.into(),
                            is_acknowledged,
                        );
                    }
                    _ => {
                        let next = (item, stamp.tick, is_acknowledged);
                        join(&mut joined, next).into_iter().for_each(&mut report);
                    }
                }
            }
        });
        joined.into_iter().for_each(report);
        let kept_from = flight.oldest().map_or(self.items_sent, |packet| packet.content.first_item);
        self.last_item_count = (kept_from - *items_gone) as usize;
        items.drain(..self.last_item_count);
        *items_gone = kept_from;
        round_trip.learn(now, &feedback, timed_out);
        if feedback.was_reordered {
            self.reordered = Some(now);
        }
        if let Some(loss) = self.tally.loss() {
            (self.loss, self.tally) = (loss, Tally::default());
        }
        if let Some(arrival) = window.arrival(flight.next()) {
            self.rate.observe(now, arrival);
        }
    }

    /// Fits the memory to the recent ticks.
    pub fn fit(&mut self) {
        fit!(self.items, self.item_room, 64);
        if let Some(packets) = self.packet_room.review(self.flight.capacity(), 32) {
            self.flight.set_capacity(packets);
        }
    }

    /// The items that the next [`Self::settle`] is likely to report.
    #[inline]
    pub fn oldest_items(&self) -> impl Iterator<Item = &Item> + Clone {
        self.items.iter().take(self.last_item_count)
    }

    /// Lists what the next [`Self::settle`] reads first.
    #[inline]
    pub fn look_ahead_to_settling(&self, ahead: &mut Lookahead) {
        let (packets, items) = (self.flight.ends().0, self.items.as_slices().0);
        ahead.add(&items[..items.len().min(self.last_item_count)]);
        ahead.add(&packets[..packets.len().min(2 + self.last_item_count / 4)]);
        self.rate.look_ahead(ahead);
        self.channels.look_ahead(ahead);
    }

    /// Lists where the next packets and their items will be noted.
    #[inline]
    pub fn look_ahead_to_sending(&self, ahead: &mut Lookahead) {
        self.flight.oldest().into_iter().for_each(|oldest| ahead.add(oldest));
        self.flight.ends().1.into_iter().for_each(|last| ahead.add_after(last, 2));
        self.items.back().into_iter().for_each(|last| ahead.add_after(last, self.last_item_count));
        self.rate.look_ahead(ahead);
        self.channels.look_ahead(ahead);
    }
}
