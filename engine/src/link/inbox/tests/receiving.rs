use std::collections::VecDeque;

use proptest::prelude::*;

use super::frame;
use crate::bits::BitWriter;
use crate::error::ReceiveError;
use crate::ids::Time;
use crate::link::inbox::ring::Ring;
use crate::link::inbox::{DatagramKind, Mailbox, Sequence, write_upstream_header};

const SESSION: u64 = 5;

fn pop(ring: &Ring, end: u64) -> Option<(Time, Vec<u8>)> {
    let mut datagram = vec![0xEE];
    ring.pop(end, &mut datagram).map(|arrived| (arrived, datagram))
}

fn mailbox() -> Mailbox {
    let mailbox = Mailbox::new(SESSION, Sequence(0), 1, 256);
    mailbox.acks.open(Sequence(0));
    mailbox
}

fn data(session: u64, acknowledges: u64, has_payload: bool) -> Vec<u8> {
    let ack = frame([acknowledges]);
    BitWriter::build(|out| write_upstream_header(out, session, Some(&ack), has_payload))
}

fn control(kind: DatagramKind, session: u64) -> Vec<u8> {
    BitWriter::build(|out| {
        kind.write(out);
        out.put_u64(session);
    })
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn the_ring_is_a_queue_that_refuses_only_what_does_not_fit(
        steps in prop::collection::vec(prop::option::of(prop::collection::vec(any::<u8>(), 0..60)), 0..60),
    ) {
        let (ring, mut queue) = (Ring::new(128), VecDeque::<(Time, Vec<u8>)>::new());
        let size = |datagram: &[u8]| 16 + datagram.len().next_multiple_of(8);
        for (now, step) in (0..).map(Time::from_micros).zip(steps) {
            let Some(datagram) = step else {
                prop_assert_eq!(pop(&ring, ring.end()), queue.pop_front());
                continue;
            };
            let used: usize = queue.iter().map(|(_, queued)| size(queued)).sum();
            let fits = used + size(&datagram) <= 128;
            prop_assert_eq!(ring.push(now, &datagram), fits);
            queue.extend(fits.then_some((now, datagram)));
        }
    }
}

#[test]
fn one_datagram_can_fill_the_ring_from_any_position() {
    let ring = Ring::new(64);
    for round in 0..8 {
        assert!(!ring.push(Time::ZERO, &[round; 49]));
        for datagram in [&[round; 48][..], &[round]] {
            assert!(ring.push(Time::ZERO, datagram));
            assert_eq!(pop(&ring, ring.end()), Some((Time::ZERO, datagram.to_vec())));
        }
    }
}

#[test]
fn a_flood_does_not_prolong_a_drain() {
    let ring = Ring::new(64);
    assert!(ring.push(Time::ZERO, &[1]));
    let end = ring.end();
    assert!(ring.push(Time::ZERO, &[2]));
    assert_eq!([pop(&ring, end), pop(&ring, end)], [Some((Time::ZERO, vec![1])), None]);
}

#[test]
fn a_bare_ack_takes_no_room_and_all_else_is_queued() {
    let (mailbox, now) = (mailbox(), Time::from_millis(3));
    assert_eq!(mailbox.receive(now, &data(SESSION, 0, false)), Ok(()));
    assert!(mailbox.acks.is_acknowledged(Sequence(0)));
    assert_eq!((mailbox.heard(), mailbox.payloads.end()), (now, 0));
    let controls = [control(DatagramKind::Hello, 0), control(DatagramKind::Close, SESSION)];
    for datagram in controls.into_iter().chain([data(SESSION, 0, true)]) {
        assert_eq!(mailbox.receive(now, &datagram), Ok(()));
        assert_eq!(pop(&mailbox.payloads, mailbox.payloads.end()), Some((now, datagram)));
    }
}

#[test]
fn a_refused_datagram_is_counted_and_leaves_no_other_trace() {
    let cut = |mut datagram: Vec<u8>| datagram.pop().map(|_| datagram).unwrap();
    for (datagram, error) in [
        (vec![], ReceiveError::Malformed),
        (data(SESSION + 1, 0, true), ReceiveError::WrongSession),
        (data(SESSION, 1, true), ReceiveError::Malformed),
        (cut(data(SESSION, 0, true)), ReceiveError::Malformed),
        (control(DatagramKind::LongData, SESSION), ReceiveError::Malformed),
        (control(DatagramKind::Close, SESSION + 1), ReceiveError::WrongSession),
        (cut(control(DatagramKind::Close, SESSION)), ReceiveError::Malformed),
    ] {
        let mailbox = mailbox();
        assert_eq!(mailbox.receive(Time::from_millis(1), &datagram), Err(error), "{datagram:?}");
        assert!(!mailbox.acks.is_acknowledged(Sequence(0)));
        assert_eq!((mailbox.heard(), mailbox.payloads.end()), (Time::ZERO, 0));
        assert_eq!(mailbox.dropped(), 1);
    }
}
