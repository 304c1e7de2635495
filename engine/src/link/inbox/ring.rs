use crossbeam::utils::CachePadded;

use crate::ids::Time;
use crate::sync::{AtomicU64, Ordering};

/// A record starts with its length and its time of arrival.
const HEADER_WORDS: u64 = 2;

/// A bounded queue of datagrams with many producers and one consumer, none of which ever waits.
///
/// The words of a record go through these states:
/// - *free*: zero, at or after `head`;
/// - *claimed*: a producer has moved `head` past them and is filling them; the first is still zero;
/// - *published*: the first holds the length plus one;
/// - *free* again, once the consumer has zeroed them and moved `tail` past them.
///
/// The consumer stops at a claimed record and finds it published the next time.
pub(crate) struct Ring {
    words: Box<[AtomicU64]>,
    head: CachePadded<AtomicU64>,
    tail: AtomicU64,
}

impl Ring {
    /// `bytes` is a power of two.
    pub fn new(bytes: usize) -> Self {
        debug_assert!(bytes.is_power_of_two());
        let words = (0..bytes / 8).map(|_| AtomicU64::new(0)).collect();
        Self { words, head: CachePadded::new(AtomicU64::new(0)), tail: AtomicU64::new(0) }
    }

    fn word(&self, position: u64) -> &AtomicU64 {
        &self.words[position as usize & (self.words.len() - 1)]
    }

    /// False if there is no room.
    #[must_use]
    pub fn push(&self, arrived: Time, datagram: &[u8]) -> bool {
        let length = HEADER_WORDS + datagram.len().div_ceil(8) as u64;
        let claim = self.head.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |head| {
            // The acquire puts the consumer's zeroing before this producer's stores.
            let end_of_room = self.tail.load(Ordering::Acquire) + self.words.len() as u64;
            (head + length <= end_of_room).then_some(head + length)
        });
        let Ok(start) = claim else { return false };
        self.word(start + 1).store(arrived.as_micros(), Ordering::Relaxed);
        for (position, chunk) in (start + HEADER_WORDS..).zip(datagram.chunks(8)) {
            let mut bytes = [0; 8];
            bytes[..chunk.len()].copy_from_slice(chunk);
            self.word(position).store(u64::from_le_bytes(bytes), Ordering::Relaxed);
        }
        self.word(start).store(datagram.len() as u64 + 1, Ordering::Release);
        true
    }

    /// Where the datagrams that are claimed by now end. A flood cannot keep the consumer past it.
    pub fn end(&self) -> u64 {
        self.head.load(Ordering::Relaxed)
    }

    /// Where the next datagram starts, if there is one, for prefetching.
    #[inline]
    pub fn unread(&self) -> Option<&[AtomicU64]> {
        let tail = self.tail.load(Ordering::Relaxed);
        let rest = &self.words[tail as usize & (self.words.len() - 1)..];
        (tail < self.end()).then(|| &rest[..rest.len().min(8)])
    }

    /// Moves the oldest datagram before `end` into `datagram`. Only one thread may call this.
    pub fn pop(&self, end: u64, datagram: &mut Vec<u8>) -> Option<Time> {
        let start = self.tail.load(Ordering::Relaxed);
        if start >= end {
            return None;
        }
        let length = self.word(start).load(Ordering::Acquire).checked_sub(1)?;
        let take = |position| {
            let word = self.word(position).load(Ordering::Relaxed);
            self.word(position).store(0, Ordering::Relaxed);
            word
        };
        take(start);
        let arrived = Time::from_micros(take(start + 1));
        let end = start + HEADER_WORDS + length.div_ceil(8);
        datagram.clear();
        datagram
            .extend((start + HEADER_WORDS..end).flat_map(|position| take(position).to_le_bytes()));
        datagram.truncate(length as usize);
        self.tail.store(end, Ordering::Release);
        Some(arrived)
    }
}
