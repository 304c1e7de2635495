//! Everything that one end has queued for the other.

use std::collections::VecDeque;
use std::time::Duration;

use super::Item;
use super::fragment::Channel;
use super::stream::{OutgoingMessage, Stream, Tag};
use crate::bits::BitWriter;
use crate::cache::Lookahead;
use crate::error::Error;
use crate::ids::Time;

/// An unreliable message that gives no expiry is dropped after waiting this long.
const UNRELIABLE_LIFE: Duration = Duration::from_secs(1);
/// The channels that carry the game's own traffic, and share one cap.
const CAPPED: [Channel; 2] = [Channel::Calls, Channel::Messages];

/// The bytes that fragments may still take in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quota {
    pub total: usize,
    /// Of the total, for the game's reliable messages and calls.
    pub reliable: usize,
    pub unreliable: usize,
    /// Only the control channel may send.
    pub is_opening: bool,
}

impl Quota {
    pub const UNLIMITED: Self =
        Self { total: usize::MAX, reliable: usize::MAX, unreliable: usize::MAX, is_opening: false };

    fn throttle(&mut self, channel: Channel) -> Option<&mut usize> {
        match channel {
            Channel::Calls | Channel::Messages => Some(&mut self.reliable),
            Channel::Unreliable => Some(&mut self.unreliable),
            _ => None,
        }
    }
}

pub(crate) struct Channels {
    /// Nothing is queued, so a tick need not look at the streams.
    is_idle: bool,
    streams: Box<[Stream; Channel::RELIABLE.len()]>,
    unreliable: VecDeque<OutgoingMessage>,
    unreliable_bytes: usize,
    /// The id of the message at the front of `unreliable`, and the bytes of it that are sent.
    unreliable_front: (u64, usize),
    cap_bytes: usize,
    /// The channel after the control channel that goes first, in turn.
    turn: usize,
    /// The earliest expiry among the reliable messages, or an earlier time.
    next_expiry: Option<Time>,
    pub dropped_messages: u64,
}

impl Channels {
    pub(super) fn new(cap_bytes: usize) -> Self {
        Self {
            is_idle: true,
            streams: Default::default(),
            unreliable: VecDeque::new(),
            unreliable_bytes: 0,
            unreliable_front: (0, 0),
            cap_bytes,
            turn: 0,
            next_expiry: None,
            dropped_messages: 0,
        }
    }

    /// Lists the streams, if there is anything to send or to settle.
    #[inline]
    pub(super) fn look_ahead(&self, ahead: &mut Lookahead) {
        if !self.is_idle {
            ahead.add(&*self.streams);
        }
    }

    pub fn stream(&self, channel: Channel) -> &Stream {
        &self.streams[channel as usize]
    }

    pub(super) fn stream_mut(&mut self, channel: Channel) -> &mut Stream {
        &mut self.streams[channel as usize]
    }

    fn reliable_bytes(&self) -> usize {
        CAPPED.iter().map(|&channel| self.stream(channel).bytes).sum()
    }

    /// The bytes under the cap.
    pub fn queued_bytes(&self) -> usize {
        self.reliable_bytes() + self.unreliable_bytes
    }

    /// The tags of the unreliable messages that wait.
    pub fn unreliable_tags(&self) -> impl Iterator<Item = Tag> {
        self.unreliable.iter().filter_map(|outgoing| outgoing.tag)
    }

    pub fn resent_bytes(&self) -> u64 {
        self.streams.iter().map(|stream| stream.resent_bytes).sum()
    }

    /// When the oldest undelivered message under the cap was queued.
    pub fn oldest(&self) -> Option<Time> {
        CAPPED.iter().filter_map(|&channel| self.stream(channel).oldest()).min()
    }

    /// Whether a message of this weight fits, if need be by evicting unreliable ones.
    pub fn has_room(&self, weight: usize) -> bool {
        self.reliable_bytes().saturating_add(weight) <= self.cap_bytes
    }

    /// Whether the engine's own messages have taken the queue to twice its cap.
    pub fn has_overflowed(&self) -> bool {
        self.reliable_bytes() / 2 > self.cap_bytes
    }

    /// Queues one of the engine's own messages whatever the cap, and returns its id.
    pub fn force(&mut self, channel: Channel, now: Time, outgoing: OutgoingMessage) -> u64 {
        self.next_expiry = self.next_expiry.into_iter().chain(outgoing.expires).min();
        self.is_idle = false;
        self.stream_mut(channel).push(now, outgoing)
    }

    /// Queues a message under the cap, and returns its id. An unreliable one that has no room is
    /// dropped.
    pub fn send(
        &mut self,
        channel: Channel,
        now: Time,
        mut outgoing: OutgoingMessage,
    ) -> Result<u64, Error> {
        if !self.has_room(outgoing.weight()) {
            self.dropped_messages += u64::from(channel == Channel::Unreliable);
            return if channel == Channel::Unreliable { Ok(0) } else { Err(Error::QueueFull) };
        }
        while self.queued_bytes() + outgoing.weight() > self.cap_bytes {
            self.pop_unreliable();
            self.dropped_messages += 1;
        }
        if channel != Channel::Unreliable {
            return Ok(self.force(channel, now, outgoing));
        }
        outgoing.expires.get_or_insert(now + UNRELIABLE_LIFE);
        self.unreliable_bytes += outgoing.weight();
        self.unreliable.push_back(outgoing);
        self.is_idle = false;
        Ok(0)
    }

    fn pop_unreliable(&mut self) {
        self.unreliable_bytes -=
            self.unreliable.pop_front().map_or(0, |outgoing| outgoing.weight());
        self.unreliable_front = (self.unreliable_front.0 + 1, 0);
    }

    fn retain_unreliable(&mut self, mut keep: impl FnMut(&OutgoingMessage) -> bool) {
        let queued = self.unreliable.len();
        while self.unreliable.front().is_some_and(|outgoing| !keep(outgoing)) {
            self.pop_unreliable();
        }
        self.unreliable.retain(keep);
        self.unreliable_bytes = self.unreliable.iter().map(OutgoingMessage::weight).sum();
        self.dropped_messages += (queued - self.unreliable.len()) as u64;
    }

    /// The host has told the time for the first time: what was queued before counts from `now`.
    pub fn start_clock(&mut self, now: Time) {
        let by = now.since(Time::ZERO);
        self.streams.iter_mut().for_each(|stream| stream.postpone(by));
        let expiries = self.unreliable.iter_mut().flat_map(|outgoing| &mut outgoing.expires);
        expiries.for_each(|expires| *expires += by);
    }

    /// Drops the messages whose time is up.
    pub fn expire(&mut self, now: Time) {
        let is_alive =
            |outgoing: &OutgoingMessage| outgoing.expires.is_none_or(|expires| now <= expires);
        // One that is begun is finished, or an overloaded queue would only ever send beginnings.
        let is_begun = self.unreliable_front.1 > 0;
        self.unreliable
            .front_mut()
            .filter(|_| is_begun)
            .into_iter()
            .for_each(|outgoing| outgoing.expires = None);
        if !self.unreliable.is_empty() {
            self.retain_unreliable(is_alive);
        }
        if self.next_expiry.take_if(|expires| now > *expires).is_some() {
            self.streams[Channel::Messages as usize].retain(true, |outgoing| {
                let expires = outgoing.expires.filter(|_| is_alive(outgoing));
                self.next_expiry = self.next_expiry.into_iter().chain(expires).min();
                self.dropped_messages += u64::from(!is_alive(outgoing));
                is_alive(outgoing)
            });
        }
    }

    /// Withdraws the messages that the peer may no longer get. Unless `access_changed`, only those
    /// queued since the last call are checked.
    pub fn revoke(&mut self, access_changed: bool, may_get: impl Fn(Tag) -> bool) {
        let keep = |outgoing: &OutgoingMessage| outgoing.tag.is_none_or(&may_get);
        self.streams
            .iter_mut()
            .filter(|stream| !stream.is_empty())
            .for_each(|stream| stream.retain(access_changed, keep));
        if !self.unreliable.is_empty() {
            self.retain_unreliable(keep);
        }
    }

    #[inline]
    pub fn check_idle(&mut self) -> bool {
        self.is_idle =
            self.is_idle || self.unreliable.is_empty() && self.streams.iter().all(Stream::is_empty);
        self.is_idle
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        !self.is_idle && (!self.unreliable.is_empty() || self.streams.iter().any(Stream::has_work))
    }

    /// Writes fragments and the end of their section, all before bit `end`.
    pub(super) fn write(
        &mut self,
        out: &mut BitWriter,
        end: usize,
        quota: &mut Quota,
        mut carry: impl FnMut(Item),
    ) {
        if self.has_work() {
            let mut others = [
                Channel::Calls,
                Channel::Unreliable,
                Channel::Messages,
                Channel::ShortTransfers,
                Channel::LongTransfers,
            ];
            others.rotate_left(self.turn);
            let count = if quota.is_opening { 0 } else { others.len() };
            let mut next_turn = None;
            for (place, channel) in
                [Channel::Control].into_iter().chain(others.into_iter().take(count)).enumerate()
            {
                let start = out.byte_len();
                let bytes =
                    quota.throttle(channel).map_or(usize::MAX, |bytes| *bytes).min(quota.total);
                let end = (end - 1).min(out.bit_len().saturating_add(bytes.saturating_mul(8)));
                match channel {
                    Channel::Unreliable => while self.write_unreliable(out, end).is_some() {},
                    _ => std::iter::from_fn(|| self.stream_mut(channel).write(out, end, channel))
                        .for_each(&mut carry),
                }
                let used = out.byte_len() - start;
                quota.total = quota.total.saturating_sub(used);
                quota
                    .throttle(channel)
                    .into_iter()
                    .for_each(|bytes| *bytes = bytes.saturating_sub(used));
                next_turn = next_turn.or((place > 0 && used > 0).then_some(place));
            }
            self.turn = (self.turn + next_turn.unwrap_or(0)) % others.len();
        }
        out.put_bit(false);
    }

    fn write_unreliable(&mut self, out: &mut BitWriter, end: usize) -> Option<()> {
        let (outgoing, (id, offset)) = (self.unreliable.front()?, self.unreliable_front);
        let len = outgoing.write(
            out,
            end,
            (Channel::Unreliable, id),
            (offset, outgoing.len() - offset),
        )?;
        self.unreliable_front.1 += len;
        if offset + len == outgoing.len() {
            self.pop_unreliable();
        }
        Some(())
    }
}
