use super::{WRAPS, frame};
use crate::bits::Malformed;
use crate::ids::Time;
use crate::link::inbox::{AckFrame, AckWindow, Sequence};

/// A window of two pages that has sent the sequences from `first` to before `unsent`.
fn window(first: u64, unsent: u64) -> AckWindow {
    let window = AckWindow::new(2, Sequence(first));
    (first..unsent).for_each(|sequence| window.open(Sequence(sequence)));
    window
}

fn acknowledged(window: &AckWindow, unsent: u64) -> Vec<u64> {
    (window.first().0..unsent).filter(|&at| window.is_acknowledged(Sequence(at))).collect()
}

#[test]
fn an_ack_for_a_packet_never_sent_is_refused_whole() {
    let window = window(10, 20);
    for named in [[15, 20], [5, 9], [(1 << 32) + 15; 2], [u64::MAX; 2]] {
        assert_eq!(window.publish(&frame(named), Time::ZERO), Err(Malformed));
    }
    assert_eq!((acknowledged(&window, 64), window.newest(Sequence(20))), (vec![], None));
}

#[test]
fn nothing_is_newest_before_the_first_ack() {
    for first in [0, 1, WRAPS[0] - 1, WRAPS[0], WRAPS[1]] {
        for unsent in [first, first + 5] {
            assert_eq!(window(first, unsent).newest(Sequence(unsent)), None);
        }
    }
}

#[test]
fn frames_add_up_in_any_order_across_the_wraps() {
    for wrap in WRAPS {
        let frames = [frame([wrap - 3]), frame([wrap - 1, wrap + 2]), frame([wrap])];
        for order in [[0, 1, 2, 1], [2, 1, 0, 0], [1, 2, 2, 0]] {
            let window = window(wrap - 5, wrap + 5);
            order.iter().for_each(|&index| window.publish(&frames[index], Time::ZERO).unwrap());
            assert_eq!(acknowledged(&window, wrap + 5), [wrap - 3, wrap - 1, wrap, wrap + 2]);
            assert_eq!(window.newest(Sequence(wrap + 5)), Some((Sequence(wrap + 2), 0)));
        }
    }
}

#[test]
fn bits_of_a_page_that_has_left_the_window_reach_no_other() {
    let window = window(0, 96);
    window.publish(&frame([3]), Time::ZERO).unwrap();
    window.publish(&frame([4, 40]), Time::ZERO).unwrap();
    assert_eq!(acknowledged(&window, 96), [40]);
}

#[test]
fn a_reused_word_forgets_its_bits() {
    let window = window(0, 64);
    window.publish(&frame(0..64), Time::ZERO).unwrap();
    window.open(Sequence(64));
    assert_eq!(acknowledged(&window, 96), (32..64).collect::<Vec<_>>());
}

#[test]
fn an_ack_too_old_to_compare_by_halves_changes_nothing() {
    let (window, last) = (window(0, 1), WRAPS[1]);
    window.open(Sequence(last));
    window.publish(&frame([last]), Time::ZERO).unwrap();
    window.open(Sequence(last + 1));
    window.publish(&frame([1]), Time::ZERO).unwrap();
    assert!(!window.is_acknowledged(Sequence(last + 1)));
    assert_eq!(window.newest(Sequence(last + 2)), Some((Sequence(last), 0)));
}

#[test]
fn the_soonest_answer_to_the_newest_packet_counts_across_the_clocks_wrap() {
    let window = window(0, 1);
    for (arrives, held_micros) in [(WRAPS[0] + 50, 0), (WRAPS[0] + 60, 70), (WRAPS[0] + 70, 0)] {
        let frame = AckFrame { held_micros, ..frame([0]) };
        window.publish(&frame, Time::from_micros(arrives)).unwrap();
    }
    assert_eq!(window.newest(Sequence(1)), Some((Sequence(0), 10u32.wrapping_neg())));
}
