//! What may still be in the path. A deep queue holds packets long after their timeout, so this is
//! kept apart from loss detection.

use std::collections::VecDeque;

use super::{Bytes, Seconds, seconds};
use crate::cache::Lookahead;
use crate::ids::Time;
use crate::link::inbox::Sequence;

/// Bursts that are followed through the path. Older ones give no sample.
const MAX_BURSTS: usize = 1024;

/// A place in all that was sent: the next packet, and the bytes before it.
#[derive(Clone, Copy)]
struct Mark {
    next: Sequence,
    bytes: Bytes,
}

/// The packets of one tick or frame.
#[derive(Clone, Copy)]
struct Burst {
    end: Mark,
    sent: Time,
    /// The time since the burst before.
    spacing: Seconds,
    /// The bytes that had passed when it was sent.
    passed_before: Bytes,
    /// When the oldest of the others was sent.
    flight_began: Time,
}

/// What is known of a packet that the peer has reported.
#[derive(Clone, Copy)]
pub(super) struct Passage {
    pub sent: Time,
    /// The time between its burst and the one before.
    pub spacing: Seconds,
    /// The bytes up to its end, which have all arrived or never will.
    pub passed: Bytes,
    /// Of those, the bytes that were reported while it was on its way.
    pub flight: Bytes,
    /// When the first of them was sent.
    pub flight_began: Time,
    /// When the oldest packet that this report covers was sent.
    pub oldest: Time,
}

pub(super) struct Transit {
    bursts: VecDeque<Burst>,
    passed: Mark,
    /// Where the first of `bursts` starts, or else `passed` if that is later.
    followed: Mark,
    sent: Bytes,
    last_sent: Option<Time>,
}

impl Transit {
    pub fn new(first: Sequence) -> Self {
        let start = Mark { next: first, bytes: 0.0 };
        Self { bursts: VecDeque::new(), passed: start, followed: start, sent: 0.0, last_sent: None }
    }

    #[inline]
    pub fn look_ahead(&self, ahead: &mut Lookahead) {
        self.bursts.front().into_iter().for_each(|first| ahead.add(first));
        self.bursts.back().into_iter().for_each(|last| ahead.add_after(last, 1));
    }

    #[inline]
    pub fn in_flight(&self) -> Bytes {
        self.sent - self.passed.bytes
    }

    /// Notes a burst of `bytes`, whose last packet is the one before `next`.
    #[inline]
    pub fn send(&mut self, now: Time, next: Sequence, bytes: Bytes) {
        if self.bursts.len() == MAX_BURSTS {
            self.followed = self.bursts.pop_front().map_or(self.followed, |burst| burst.end);
        }
        self.bursts.reserve(32usize.saturating_sub(self.bursts.len()));
        self.sent += bytes;
        self.bursts.push_back(Burst {
            end: Mark { next, bytes: self.sent },
            sent: now,
            spacing: self.last_sent.replace(now).map_or(0.0, |last| seconds(last, now)),
            passed_before: self.passed.bytes,
            flight_began: self.bursts.front().map_or(now, |oldest| oldest.sent),
        });
    }

    /// Takes the newest packet that the peer has. `None` if that is no news.
    #[inline]
    pub fn pass(&mut self, packet: Sequence) -> Option<Passage> {
        let oldest = self.bursts.front().filter(|_| packet >= self.followed.next)?.sent;
        while let Some(burst) = self.bursts.pop_front_if(|burst| burst.end.next <= packet) {
            self.followed = burst.end;
        }
        let (burst, start, next) = (*self.bursts.front()?, self.followed, Sequence(packet.0 + 1));
        // The packets of a burst are of about one size.
        let share = (next.0 - start.next.0) as f64 / (burst.end.next.0 - start.next.0) as f64;
        self.passed = Mark { next, bytes: start.bytes + share * (burst.end.bytes - start.bytes) };
        self.followed = self.passed;
        self.bursts.pop_front_if(|burst| burst.end.next == next);
        Some(Passage {
            sent: burst.sent,
            spacing: burst.spacing,
            passed: self.passed.bytes,
            flight: self.passed.bytes - burst.passed_before,
            flight_began: burst.flight_began,
            oldest,
        })
    }
}
