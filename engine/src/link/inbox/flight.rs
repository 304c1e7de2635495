use std::collections::VecDeque;
use std::time::Duration;

use super::ack_frame::Sequence;
use super::ack_window::AckWindow;
use crate::ids::Time;

/// Lost packets that are still watched for a late ACK.
const WATCHED_LOSSES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Acknowledged,
    /// Later packets were acknowledged and this one was not.
    Overtaken,
    /// Neither this packet nor any later one was acknowledged in time.
    TimedOut,
}

pub(crate) struct Sent<T> {
    pub sequence: Sequence,
    pub at: Time,
    pub content: T,
    is_settled: bool,
}

/// What [`Flight::settle`] learned about the path.
#[derive(Default)]
pub(crate) struct Feedback {
    pub round_trip: Option<Duration>,
    /// With a round trip: the age of its packet, which includes the frames of both ends.
    pub waited: Duration,
    /// A packet that was declared lost turned out to have arrived.
    pub late_ack: bool,
    /// A packet arrived after a later one had been acknowledged.
    pub was_reordered: bool,
}

/// The sender's own record of its packets. It gives each of them exactly one [`Outcome`].
pub(crate) struct Flight<T> {
    /// Consecutive packets, from the oldest that is not settled.
    packets: VecDeque<Sent<T>>,
    next: Sequence,
    newest_acknowledged: Option<Sequence>,
    newest_timed_out: Option<Sequence>,
    losses: VecDeque<(Sequence, Time)>,
}

impl<T> Flight<T> {
    pub fn new(window: &AckWindow) -> Self {
        Self {
            packets: VecDeque::new(),
            next: window.first(),
            newest_acknowledged: None,
            newest_timed_out: None,
            losses: VecDeque::with_capacity(WATCHED_LOSSES),
        }
    }

    pub fn next(&self) -> Sequence {
        self.next
    }

    pub fn oldest(&self) -> Option<&Sent<T>> {
        self.packets.front()
    }

    /// The oldest packets, and the newest one.
    pub fn ends(&self) -> (&[Sent<T>], Option<&Sent<T>>) {
        (self.packets.as_slices().0, self.packets.back())
    }

    pub fn len(&self) -> usize {
        self.packets.len()
    }

    pub fn capacity(&self) -> usize {
        self.packets.capacity()
    }

    pub fn set_capacity(&mut self, packets: usize) {
        self.packets.shrink_to(packets);
        self.packets.reserve_exact(packets.saturating_sub(self.packets.len()));
    }

    /// False while another packet would reuse the ACK bit of one that is not settled.
    pub fn has_room(&self, window: &AckWindow) -> bool {
        self.oldest().is_none_or(|oldest| window.spans(oldest.sequence, self.next))
    }

    pub fn send(&mut self, window: &AckWindow, at: Time, content: T) {
        debug_assert!(self.has_room(window));
        window.open(self.next);
        self.packets.push_back(Sent { sequence: self.next, at, content, is_settled: false });
        self.next.0 += 1;
    }

    /// Reports the packets that are acknowledged, overtaken and older than `reorder_wait`, or older
    /// than `timeout`.
    #[inline]
    pub fn settle(
        &mut self,
        window: &AckWindow,
        now: Time,
        (reorder_wait, timeout): (Duration, Duration),
        mut report: impl FnMut(&Sent<T>, Outcome),
    ) -> Feedback {
        let (mut feedback, newest_before) = (Feedback::default(), self.newest_acknowledged);
        if let Some((newest, answered)) = window.newest(self.next)
            && self.newest_acknowledged < Some(newest)
        {
            self.newest_acknowledged = Some(newest);
            feedback.round_trip = self.sent_at(newest).map(|at| {
                feedback.waited = now.since(at);
                let micros = answered.wrapping_sub(at.as_micros() as u32) as i32;
                Duration::from_micros(micros.max(0) as u64).min(now.since(at))
            });
            let watched = self.losses.len();
            self.losses.retain(|&(sequence, _)| !window.is_acknowledged(sequence));
            // On a path slower than the timeout, a loss may be long out of the watch by now.
            feedback.late_ack =
                self.losses.len() < watched || self.newest_timed_out >= Some(newest);
        }
        for packet in self.packets.iter_mut().filter(|packet| !packet.is_settled) {
            let is_overtaken = self.newest_acknowledged > Some(packet.sequence);
            let outcome = if window.is_acknowledged(packet.sequence) {
                feedback.was_reordered |= newest_before > Some(packet.sequence);
                Outcome::Acknowledged
            } else if is_overtaken && now >= packet.at + reorder_wait {
                Outcome::Overtaken
            } else if is_overtaken {
                continue;
            } else if now >= packet.at + timeout {
                self.newest_timed_out = Some(packet.sequence);
                Outcome::TimedOut
            } else {
                break;
            };
            packet.is_settled = true;
            if outcome != Outcome::Acknowledged {
                if self.losses.len() == WATCHED_LOSSES {
                    self.losses.pop_front();
                }
                self.losses.push_back((packet.sequence, packet.at));
            }
            report(packet, outcome);
        }
        while self.packets.pop_front_if(|packet| packet.is_settled).is_some() {}
        feedback
    }

    fn sent_at(&self, sequence: Sequence) -> Option<Time> {
        let index = self.oldest().and_then(|oldest| sequence.0.checked_sub(oldest.sequence.0));
        match index {
            Some(index) => self.packets.get(index as usize).map(|packet| packet.at),
            None => self.losses.iter().find(|loss| loss.0 == sequence).map(|loss| loss.1),
        }
    }
}
