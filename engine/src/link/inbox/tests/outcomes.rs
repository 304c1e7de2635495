use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::*;

use super::{WRAPS, frame};
use crate::ids::Time;
use crate::link::inbox::Outcome::{self, Acknowledged, Overtaken, TimedOut};
use crate::link::inbox::flight::Feedback;
use crate::link::inbox::{AckFrame, AckWindow, Flight, Sequence};

const REORDER_WAIT: u64 = 20;
const TIMEOUT: u64 = 100;

/// Times are in milliseconds.
struct Sender {
    window: AckWindow,
    flight: Flight<()>,
    feedback: Feedback,
}

impl Sender {
    fn new(first: u64) -> Self {
        let window = AckWindow::new(2, Sequence(first));
        Self { flight: Flight::new(&window), window, feedback: Feedback::default() }
    }

    /// Returns how many had room.
    fn send(&mut self, now: u64, packets: usize) -> usize {
        let mut sent = 0;
        while sent < packets && self.flight.has_room(&self.window) {
            self.flight.send(&self.window, Time::from_millis(now), ());
            sent += 1;
        }
        sent
    }

    fn hear(&self, now: u64, frame: AckFrame) {
        self.window.publish(&frame, Time::from_millis(now)).unwrap();
    }

    fn settle(&mut self, now: u64) -> Vec<(u64, Outcome)> {
        let waits = [REORDER_WAIT, TIMEOUT].map(Duration::from_millis).into();
        let mut ended = Vec::new();
        self.feedback =
            self.flight.settle(&self.window, Time::from_millis(now), waits, |sent, outcome| {
                ended.push((sent.sequence.0, outcome));
            });
        ended
    }
}

#[test]
fn a_gap_waits_for_reordering_and_silence_for_the_timeout() {
    let mut sender = Sender::new(0);
    sender.send(0, 4);
    sender.hear(5, frame([2]));
    assert_eq!(sender.settle(5), [(2, Acknowledged)]);
    sender.hear(6, frame([0, 2]));
    assert_eq!(sender.settle(REORDER_WAIT - 1), [(0, Acknowledged)]);
    assert_eq!(sender.settle(REORDER_WAIT), [(1, Overtaken)]);
    assert_eq!(sender.settle(TIMEOUT - 1), []);
    assert_eq!(sender.settle(TIMEOUT), [(3, TimedOut)]);
    assert_eq!(sender.flight.len(), 0);
}

#[test]
fn one_open_packet_holds_the_window() {
    let mut sender = Sender::new(31);
    assert_eq!(sender.send(0, 100), 33);
    sender.hear(1, frame(32..64));
    sender.settle(1);
    assert_eq!(sender.send(1, 100), 0);
    assert_eq!(sender.settle(REORDER_WAIT), [(31, Overtaken)]);
    assert_eq!(sender.send(REORDER_WAIT, 100), 64);
}

#[test]
fn the_round_trip_leaves_out_both_ends_waiting_and_is_sampled_once() {
    // The low half of the clock wraps on the way.
    let start = WRAPS[0] / 1000 - 10;
    let mut sender = Sender::new(0);
    sender.send(start, 1);
    sender.hear(start + 50, AckFrame { held_micros: 8000, ..frame([0]) });
    sender.settle(start + 60);
    assert_eq!(sender.feedback.round_trip, Some(Duration::from_millis(42)));
    sender.hear(start + 70, frame([0]));
    assert_eq!((sender.settle(start + 70), sender.feedback.round_trip), (vec![], None));
}

#[test]
fn a_false_holding_time_keeps_the_round_trip_within_the_packets_age() {
    for (held_micros, millis) in [(1_000_000, 0), (u32::MAX - 1_000_000, 60)] {
        let mut sender = Sender::new(0);
        sender.send(0, 1);
        sender.hear(50, AckFrame { held_micros, ..frame([0]) });
        sender.settle(60);
        assert_eq!(sender.feedback.round_trip, Some(Duration::from_millis(millis)));
    }
}

#[test]
fn a_late_ack_is_noticed_and_changes_no_outcome() {
    let mut sender = Sender::new(0);
    sender.send(0, 1);
    assert_eq!(sender.settle(TIMEOUT), [(0, TimedOut)]);
    sender.hear(150, frame([0]));
    assert_eq!(sender.settle(150), []);
    assert!(sender.feedback.late_ack);
    assert_eq!(sender.feedback.round_trip, Some(Duration::from_millis(150)));
}

#[test]
fn an_overtaken_packet_is_late_only_if_it_arrives() {
    let mut sender = Sender::new(0);
    sender.send(0, 4);
    for (named, is_late) in [(&[1][..], false), (&[1, 2], false), (&[0, 1, 2, 3], true)] {
        sender.hear(REORDER_WAIT, frame(named.iter().copied()));
        sender.settle(REORDER_WAIT);
        assert_eq!(sender.feedback.late_ack, is_late);
    }
}

#[test]
fn an_ack_after_a_real_blackout_is_not_late() {
    let mut sender = Sender::new(0);
    sender.send(0, 40);
    sender.settle(TIMEOUT);
    sender.send(TIMEOUT, 1);
    sender.hear(TIMEOUT + 10, frame([40]));
    assert_eq!(sender.settle(TIMEOUT + 10), [(40, Acknowledged)]);
    assert!(!sender.feedback.late_ack);
}

/// Otherwise the timeout would never grow, and no packet would ever count as acknowledged.
#[test]
fn a_path_slower_than_the_timeout_is_noticed_however_much_was_sent_since() {
    for packets_per_round in [10, 64] {
        let mut sender = Sender::new(0);
        for round in 0..3 {
            sender.send(round * TIMEOUT, packets_per_round);
            sender.settle((round + 1) * TIMEOUT);
        }
        sender.hear(3 * TIMEOUT, frame(0..5));
        assert_eq!(sender.settle(3 * TIMEOUT), []);
        assert!(sender.feedback.late_ack, "at {packets_per_round} packets per round");
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn each_packet_ends_once_and_is_acknowledged_just_if_named_before_that(
        first in prop::sample::select(vec![0, WRAPS[0] - 70, WRAPS[1] - 70]),
        steps in prop::collection::vec(
            (1..30usize, prop::collection::vec(1..90u64, 0..12), 0..60u64),
            1..30,
        ),
    ) {
        let (mut sender, mut now) = (Sender::new(first), 0);
        let (mut named, mut ended) = (BTreeSet::new(), BTreeMap::new());
        for (packets, ages, wait) in steps.into_iter().chain([(0, vec![], TIMEOUT)]) {
            sender.send(now, packets);
            let next = sender.flight.next().0;
            let sequences = ages.iter().map(|age| next.saturating_sub(*age).max(first));
            if !ages.is_empty() {
                sender.hear(now, frame(sequences.clone()));
                named.extend(sequences);
            }
            now += wait;
            for (sequence, outcome) in sender.settle(now) {
                prop_assert_eq!(outcome == Acknowledged, named.contains(&sequence));
                prop_assert_eq!(ended.insert(sequence, outcome), None);
            }
        }
        prop_assert!(ended.into_keys().eq(first..sender.flight.next().0));
    }
}
