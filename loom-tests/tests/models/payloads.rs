use syncgrove_loom_tests::Fate::{Acknowledged, TimedOut};
use syncgrove_loom_tests::ReceiveError::Full;
use syncgrove_loom_tests::{Delivery, Session, Setup, TIMEOUT_MICROS, assert_endings};

/// A datagram without an ACK that takes five words of the ring, and arrives at time `mark`.
fn payload(session: &Session, mark: u8) -> Delivery {
    session.ack_with_payload(&[], &[mark; 9]).at(mark.into())
}

/// The marks of what was taken from the ring, which must be whole.
fn marks(session: &Session) -> Vec<u8> {
    let mark_of = |record: &(u64, Vec<u8>)| {
        assert_eq!(*record, payload(session, record.0 as u8).record(), "a torn record");
        record.0 as u8
    };
    session.records.iter().map(mark_of).collect()
}

#[test]
fn two_receivers_hand_over_whole_payloads_once() {
    let endings = [0, 1, 2].map(|taken| [(taken, vec![1, 2]), (taken, vec![2, 1])]).concat();
    assert_endings(&endings, |race| {
        let session = Session::new(Setup { ring_bytes: 128, ..Setup::default() }, 0);
        let payloads = [payload(&session, 1), payload(&session, 2)];
        let (mut session, results) = race.run(session, payloads, Session::drain);
        let taken_during_race = session.records.len();
        session.finish();
        assert_eq!(results, [Ok(()); 2]);
        (taken_during_race, marks(&session))
    });
}

/// The ring has eight words, so the second record wraps over the start of the first.
#[test]
fn a_full_ring_takes_a_wrapping_record_only_once_ingest_has_made_room() {
    assert_endings(&[(Ok(()), vec![1, 2, 3]), (Err(Full), vec![1, 3])], |race| {
        let session = Session::new(Setup::default(), 0);
        assert_eq!(payload(&session, 1).make(), Ok(()));
        let second = payload(&session, 2);
        let (mut session, [result]) = race.run(session, [second], Session::drain);
        session.drain();
        assert_eq!(payload(&session, 3).make(), Ok(()));
        session.finish();
        (result, marks(&session))
    });
}

/// The third record starts on a word that held bytes of the first.
#[test]
fn old_bytes_are_not_taken_for_a_published_record() {
    assert_endings(&[2, 3], |race| {
        let mut session = Session::new(Setup::default(), 0);
        for mark in [1, 2] {
            assert_eq!(payload(&session, mark).make(), Ok(()));
            session.drain();
        }
        let third = payload(&session, 3);
        let (mut session, _) = race.run(session, [third], Session::drain);
        let taken_during_race = session.records.len();
        session.finish();
        assert_eq!(marks(&session), [1, 2, 3]);
        taken_during_race
    });
}

#[test]
fn two_receivers_do_not_both_get_the_last_room() {
    let endings = [
        ([Ok(()), Err(Full)], vec![1]),
        ([Err(Full), Ok(())], vec![2]),
        ([Ok(()), Ok(())], vec![1, 2]),
        ([Ok(()), Ok(())], vec![2, 1]),
    ];
    assert_endings(&endings, |race| {
        let session = Session::new(Setup::default(), 0);
        let payloads = [payload(&session, 1), payload(&session, 2)];
        let (mut session, results) = race.run(session, payloads, Session::drain);
        session.finish();
        (results, marks(&session))
    });
}

#[test]
fn a_full_inbox_counts_each_refusal_and_still_takes_acks() {
    assert_endings(&[Acknowledged, TimedOut], |race| {
        let session = Session::new(Setup::default(), 2);
        assert_eq!(payload(&session, 1).make(), Ok(()));
        let datagrams = [session.ack_with_payload(&[0], &[2]), payload(&session, 3)];
        let (mut session, results) =
            race.run(session, datagrams, |session| session.settle(TIMEOUT_MICROS));
        session.finish();
        assert_eq!((results, session.dropped()), ([Err(Full); 2], 2));
        assert_eq!((marks(&session), session.fates[1]), (vec![1], TimedOut));
        session.fates[0]
    });
}
