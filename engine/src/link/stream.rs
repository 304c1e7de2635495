//! The sending side of one reliable channel.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::Item;
use super::fragment::{Channel, Fragment, MAX_HEAD_BYTES};
use crate::bits::BitWriter;
use crate::ids::{ObjectId, Time};
use crate::schema::AudienceBits;

/// A sender starts no message while this many bytes, or messages, are not yet delivered.
pub(super) const WINDOW_BYTES: usize = 256 << 10;
pub(super) const WINDOW_MESSAGES: u64 = 4096;
/// Counted for each queued message beside its bytes, so that empty ones are bounded too.
pub(super) const MESSAGE_OVERHEAD_BYTES: usize = 32;
/// A message is not cut into pieces smaller than this.
const MIN_PIECE_BYTES: usize = 16;
/// Copying a message up to this long costs less than counting its references from many threads.
const INLINE_BYTES: usize = 32;

/// Says whose data a message holds, so that it can be withdrawn when the player loses access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    Object(ObjectId),
    Owner(ObjectId),
    Audience(ObjectId, AudienceBits),
}

/// A message to send.
#[derive(Clone, Default)]
pub(crate) struct OutgoingMessage {
    pub head: SmallVec<[u8; INLINE_BYTES]>,
    /// Shared between the players who get the same bytes.
    pub body: Option<Arc<[u8]>>,
    pub tag: Option<Tag>,
    pub expires: Option<Time>,
}

impl OutgoingMessage {
    pub fn new(head: Vec<u8>) -> Self {
        Self { head: head.into(), ..Self::default() }
    }

    /// A message whose clones allocate nothing.
    pub fn shared(head: &[u8], body: &[u8]) -> Self {
        let bytes = head.iter().chain(body).copied();
        match head.len() + body.len() {
            ..=INLINE_BYTES => Self { head: bytes.collect(), ..Self::default() },
            _ => Self { body: Some(bytes.collect()), ..Self::default() },
        }
    }

    pub fn with_body(self, body: impl Into<Arc<[u8]>>) -> Self {
        Self { body: Some(body.into()), ..self }
    }

    pub fn tagged(self, tag: Tag) -> Self {
        Self { tag: Some(tag), ..self }
    }

    pub fn len(&self) -> usize {
        self.head.len() + self.body.as_ref().map_or(0, |body| body.len())
    }

    /// What it counts for in a queue.
    pub fn weight(&self) -> usize {
        self.len() + MESSAGE_OVERHEAD_BYTES
    }

    /// Writes as much of `wanted` bytes from `offset` as fits before bit `end`, and says how many.
    pub(super) fn write(
        &self,
        out: &mut BitWriter,
        end: usize,
        (channel, id): (Channel, u64),
        (offset, wanted): (usize, usize),
    ) -> Option<usize> {
        let room = (end.saturating_sub(out.bit_len()) / 8).checked_sub(MAX_HEAD_BYTES)?;
        if room < wanted.min(MIN_PIECE_BYTES) {
            return None;
        }
        let len = wanted.min(room);
        Fragment::write_head(out, channel, id, self.len(), (offset, len));
        let mut skip = offset;
        let mut left = len;
        for part in [&self.head[..], self.body.as_deref().unwrap_or_default()] {
            let piece = &part[skip.min(part.len())..];
            let piece = &piece[..left.min(piece.len())];
            out.put_bytes(piece);
            (skip, left) = (skip.saturating_sub(part.len()), left - piece.len());
        }
        Some(len)
    }
}

struct Queued {
    /// Empty once the message is withdrawn. Its id is still sent, so that later ones are delivered.
    outgoing: OutgoingMessage,
    queued_at: Time,
    /// The weight with which it entered the window, or zero before that.
    window_weight: usize,
    sent: usize,
    acknowledged: usize,
    is_done: bool,
    /// It is on its way in full, and is withdrawn if a piece is lost.
    is_recalled: bool,
}

#[derive(Default)]
pub(crate) struct Stream {
    queue: VecDeque<Queued>,
    /// The id at the front of the queue. The peer has all before it.
    delivered: u64,
    /// The first message with bytes that were never sent.
    unsent: u64,
    /// Lost pieces: id, offset and length.
    resends: VecDeque<(u64, usize, usize)>,
    window_bytes: usize,
    /// Messages before this one have had their tag checked.
    checked: u64,
    /// No message from this one on has been withdrawn.
    intact: u64,
    pub bytes: usize,
    pub resent_bytes: u64,
}

impl Stream {
    fn end(&self) -> u64 {
        self.delivered + self.queue.len() as u64
    }

    pub(super) fn push(&mut self, now: Time, outgoing: OutgoingMessage) -> u64 {
        self.bytes += outgoing.weight();
        self.queue.push_back(Queued {
            outgoing,
            queued_at: now,
            window_weight: 0,
            sent: 0,
            acknowledged: 0,
            is_done: false,
            is_recalled: false,
        });
        self.end() - 1
    }

    pub(super) fn postpone(&mut self, by: Duration) {
        for message in &mut self.queue {
            message.queued_at += by;
            message.outgoing.expires = message.outgoing.expires.map(|expires| expires + by);
        }
    }

    /// Whether the peer has this message and every one before it.
    pub fn has_delivered(&self, id: u64) -> bool {
        id < self.delivered
    }

    pub fn is_intact_from(&self, id: u64) -> bool {
        id >= self.intact
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether a new message would have to wait for earlier ones to be delivered.
    pub fn is_backed_up(&self) -> bool {
        self.bytes >= WINDOW_BYTES
    }

    pub fn oldest(&self) -> Option<Time> {
        self.queue.front().map(|message| message.queued_at)
    }

    /// The next message with unsent bytes, if the window lets it go.
    fn next_unsent(&self) -> Option<usize> {
        let index = self.unsent - self.delivered;
        let has_room = self.window_bytes < WINDOW_BYTES && index < WINDOW_MESSAGES;
        self.queue
            .get(index as usize)
            .filter(|message| has_room || message.window_weight > 0)
            .map(|_| index as usize)
    }

    pub(super) fn has_work(&self) -> bool {
        !self.resends.is_empty() || self.next_unsent().is_some()
    }

    /// Writes one fragment that ends before bit `end`.
    pub(super) fn write(
        &mut self,
        out: &mut BitWriter,
        end: usize,
        channel: Channel,
    ) -> Option<Item> {
        let item = |id: u64, offset: usize, len: usize| Item::Fragment {
            channel,
            id: id as u32,
            offset: offset as u32,
            len: len as u16,
        };
        if let Some((id, offset, left)) = self.resends.front_mut() {
            let len = self.queue[(*id - self.delivered) as usize].outgoing.write(
                out,
                end,
                (channel, *id),
                (*offset, *left),
            )?;
            let item = item(*id, *offset, len);
            (*offset, *left) = (*offset + len, *left - len);
            self.resends.pop_front_if(|&mut (_, _, left)| left == 0);
            self.resent_bytes += len as u64;
            return Some(item);
        }
        let (id, index) = (self.unsent, self.next_unsent()?);
        let message = &mut self.queue[index];
        let (offset, total) = (message.sent, message.outgoing.len());
        let len = message.outgoing.write(out, end, (channel, id), (offset, total - offset))?;
        if message.window_weight == 0 {
            message.window_weight = message.outgoing.weight();
            self.window_bytes += message.window_weight;
        }
        message.sent += len;
        self.unsent += u64::from(message.sent == total);
        Some(item(id, offset, len))
    }

    /// Every byte is in exactly one fragment that is not settled, so counting them is enough.
    pub(super) fn settle(&mut self, low_id: u32, offset: u32, len: usize, is_acknowledged: bool) {
        let index = low_id.wrapping_sub(self.delivered as u32) as usize;
        let Some(message) = self.queue.get_mut(index) else { return };
        if message.outgoing.len() == 0 && len > 0 {
            return;
        }
        if !is_acknowledged && message.is_recalled && len > 0 {
            return self.withdraw(self.delivered + index as u64);
        }
        if !is_acknowledged {
            return self.resends.push_back((self.delivered + index as u64, offset as usize, len));
        }
        message.acknowledged += len;
        message.is_done = message.acknowledged == message.outgoing.len();
        while let Some(message) = self.queue.pop_front_if(|message| message.is_done) {
            self.delivered += 1;
            self.bytes -= message.outgoing.weight();
            self.window_bytes -= message.window_weight;
        }
    }

    /// Withdraws the messages that fail `keep`: all of them, or only those not seen here before.
    pub(super) fn retain(&mut self, all: bool, mut keep: impl FnMut(&OutgoingMessage) -> bool) {
        let (first, end) =
            (if all { self.delivered } else { self.checked.max(self.delivered) }, self.end());
        for id in first..end {
            let message = &mut self.queue[(id - self.delivered) as usize];
            if message.is_done || keep(&message.outgoing) {
                continue;
            }
            // Or nothing would be known to arrive while the audience bits change in each round trip.
            message.is_recalled = matches!(message.outgoing.tag, Some(Tag::Audience(..)))
                && id < self.unsent
                && self.resends.iter().all(|resend| resend.0 != id);
            if !message.is_recalled {
                self.withdraw(id);
            }
        }
        self.checked = end;
    }

    fn withdraw(&mut self, id: u64) {
        let message = &mut self.queue[(id - self.delivered) as usize];
        self.bytes -= std::mem::take(&mut message.outgoing).len();
        (message.sent, message.acknowledged) = (0, 0);
        if message.window_weight > 0 {
            self.resends.retain(|resend| resend.0 != id);
        }
        if id < self.unsent {
            self.resends.push_back((id, 0, 0));
        }
        self.intact = self.intact.max(id + 1);
    }
}
