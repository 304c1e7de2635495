use syncgrove_loom_tests::Fate::{Acknowledged, Open, Overtaken, TimedOut};
use syncgrove_loom_tests::{
    REORDER_WAIT_MICROS, ReceiveError, Session, Setup, TIMEOUT_MICROS, assert_endings,
};

#[test]
fn two_receivers_keep_each_others_bits_and_the_newest_ack() {
    let endings =
        [[Open, Open], [Acknowledged, Open], [Open, Acknowledged], [Acknowledged, Acknowledged]];
    assert_endings(&endings, |race| {
        let session = Session::new(Setup::default(), 5);
        let acks = [session.ack(&[0, 3]), session.ack(&[1])];
        let (mut session, results) = race.run(session, acks, |session| session.settle(0));
        let during_race = [session.fates[0], session.fates[1]];
        session.finish();
        assert_eq!(results, [Ok(()); 2]);
        assert_eq!(session.fates, [Acknowledged, Acknowledged, Overtaken, Acknowledged, TimedOut]);
        during_race
    });
}

/// The second receiver may find the bits set, write none, and still be the one to publish `newest`.
#[test]
fn a_duplicate_ack_never_makes_its_own_packets_look_overtaken() {
    assert_endings(&[Open, Acknowledged], |race| {
        let session = Session::new(Setup { first: 0, ..Setup::default() }, 2);
        let acks = [session.ack(&[0, 1]), session.ack(&[0, 1])];
        let (mut session, _) =
            race.run(session, acks, |session| session.settle(REORDER_WAIT_MICROS));
        let during_race = session.fates[0];
        session.finish();
        assert_eq!(session.fates, [Acknowledged; 2]);
        during_race
    });
}

#[test]
fn the_order_of_receivers_changes_neither_the_round_trip_nor_the_time_last_heard() {
    assert_endings(&[(vec![300], 500)], |race| {
        let session = Session::new(Setup::default(), 1);
        let acks = [session.ack(&[0]).at(500), session.ack(&[0]).at(300)];
        let (mut session, _) = race.run(session, acks, |_| {});
        session.finish();
        (session.round_trips.clone(), session.heard_micros())
    });
}

#[test]
fn loss_detection_takes_only_the_gap_in_an_arriving_ack() {
    let endings = [
        vec![Open, Open, Open],
        vec![Acknowledged, Open, Open],
        vec![Acknowledged, Overtaken, Acknowledged],
    ];
    assert_endings(&endings, |race| {
        let session = Session::new(Setup::default(), 3);
        let ack = session.ack(&[0, 2]);
        let (mut session, _) =
            race.run(session, [ack], |session| session.settle(REORDER_WAIT_MICROS));
        let during_race = session.fates.clone();
        session.finish();
        assert_eq!(session.fates, [Acknowledged, Overtaken, Acknowledged]);
        during_race
    });
}

#[test]
fn an_ack_against_the_timeout_either_counts_or_is_reported_late() {
    assert_endings(&[(Acknowledged, false), (TimedOut, true)], |race| {
        let session = Session::new(Setup::default(), 1);
        let ack = session.ack(&[0]);
        let (mut session, _) = race.run(session, [ack], |session| session.settle(TIMEOUT_MICROS));
        session.finish();
        (session.fates[0], session.saw_late_ack)
    });
}

/// Packet 0 stays open, and so keeps packet 1 in the sender's record after its end.
#[test]
fn a_packet_behind_an_open_one_ends_once() {
    assert_endings(&[Open, Acknowledged], |race| {
        let session = Session::new(Setup::default(), 2);
        let ack = session.ack(&[1]);
        let (mut session, _) = race.run(session, [ack], |session| session.settle(0));
        let during_race = session.fates[1];
        session.finish();
        assert_eq!(session.fates, [Overtaken, Acknowledged]);
        during_race
    });
}

/// Packet 2 opens a page.
#[test]
fn an_ack_for_a_packet_being_sent_is_refused_or_counts() {
    let endings = [(Ok(()), Acknowledged, 0), (Err(ReceiveError::Malformed), TimedOut, 1)];
    assert_endings(&endings, |race| {
        let session = Session::new(Setup::default(), 2);
        let ack = session.ack(&[2]);
        let (mut session, [result]) =
            race.run(session, [ack], |session| assert!(session.try_send()));
        session.finish();
        (result, session.fates[2], session.dropped())
    });
}
