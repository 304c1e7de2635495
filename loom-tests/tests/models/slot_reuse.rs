use syncgrove_loom_tests::Fate::{Acknowledged, TimedOut};
use syncgrove_loom_tests::{ReceiveError, Session, Setup, TIMEOUT_MICROS, assert_endings};

/// The only word of the window is in use for packets 0 to 31, so 32 needs the bit of packet 0.
fn full_window() -> Session {
    Session::new(Setup { first: (1 << 32) - 32, ack_pages: 1, ..Setup::default() }, 32)
}

#[test]
fn a_late_ack_does_not_reach_the_packet_that_takes_its_bit() {
    // An ACK that lands in the midst of loss detection is past the timeout, and may also count.
    assert_endings(&[(Acknowledged, false), (Acknowledged, true), (TimedOut, true)], |race| {
        let mut session = full_window();
        assert!(!session.try_send());
        let ack = session.ack(&[0]);
        let (mut session, results) = race.run(session, [ack], |session| {
            session.settle(TIMEOUT_MICROS);
            assert!(session.try_send());
            session.settle(0);
        });
        session.finish();
        assert_eq!(results, [Ok(())]);
        assert_eq!(session.fates[1..], [TimedOut; 32]);
        (session.fates[0], session.saw_late_ack)
    });
}

#[test]
fn a_late_ack_does_not_undo_the_reuse_of_its_word() {
    assert_endings(&[(Ok(()), Acknowledged), (Err(ReceiveError::Malformed), TimedOut)], |race| {
        let mut session = full_window();
        session.settle(TIMEOUT_MICROS);
        let acks = [session.ack(&[1]), session.ack(&[32])];
        let (mut session, [_, result]) =
            race.run(session, acks, |session| assert!(session.try_send()));
        assert!(session.try_send());
        session.finish();
        assert_eq!(session.fates[33], TimedOut);
        (result, session.fates[32])
    });
}

/// One thread still holds the old session's mailbox, and another routes an old datagram to the new
/// one, whose packet has the same sequence.
#[test]
fn the_next_player_in_a_slot_gets_nothing_of_the_last_one() {
    let endings =
        [(Ok(()), Acknowledged), (Ok(()), TimedOut), (Err(ReceiveError::Closed), TimedOut)];
    assert_endings(&endings, |race| {
        let old = Session::new(Setup::default(), 1);
        let new = Session::new(Setup { id: 2, ..Setup::default() }, 0);
        let datagram = old.ack_with_payload(&[0], &[7]).at(100);
        let deliveries = [datagram.clone(), datagram.clone().astray(&new)];
        let ((mut old, mut new), [held, astray]) =
            race.run((old, new), deliveries, |(old, new)| {
                old.close();
                old.settle(TIMEOUT_MICROS);
                assert!(new.try_send());
                new.settle(0);
            });
        assert_eq!(datagram.make(), Err(ReceiveError::Closed));
        old.finish();
        new.finish();
        assert_eq!(new.fates, [TimedOut]);
        assert_eq!(astray, Err(ReceiveError::WrongSession));
        assert_eq!((new.records.len(), new.heard_micros(), new.dropped()), (0, 0, 1));
        (held, old.fates[0])
    });
}
