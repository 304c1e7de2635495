//! The figures agree with what the link saw, and the server can say why an object is missing.

use std::sync::atomic::{AtomicU64, Ordering};

use syncgrove::sim::{Rig, Rng};
use syncgrove::{
    Config, Delivery, Exclusion, Explanation, ObjectId, ObjectType, Relevance, SpawnOptions,
    Visibility, WorldId,
};

use crate::game::*;

fn play(rig: &mut Rig, cars: &[ObjectId], ticks: usize) {
    let mut rng = Rng::new(1);
    for _ in 0..ticks {
        shake(rig, cars, &mut rng);
        rig.step();
    }
}

#[test]
fn a_players_figures_agree_with_its_link() {
    let mut rig = rig(Config::default(), good_link().delay(ms(60)), 1, 1);
    rig.seats[0].down.set_config(good_link().delay(ms(60)).loss(0.2)).unwrap();
    let cars: Vec<_> = (0..300).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    rig.server.send(rig.player(0), &[0; 30_000], Delivery::RELIABLE).unwrap();
    play(&mut rig, &cars, 5 * SECOND);
    let before = rig.server.player_stats(rig.player(0)).unwrap().bytes_sent;
    play(&mut rig, &cars, 3 * SECOND);
    let (stats, link) =
        (rig.server.player_stats(rig.player(0)).unwrap(), rig.seats[0].down.stats());
    assert!((ms(115)..ms(135)).contains(&stats.round_trip.unwrap()), "{stats:?}");
    assert!((0.05..0.35).contains(&stats.loss), "{stats:?}");
    assert_eq!(
        (stats.packets_sent, stats.bytes_sent),
        (link.sent, link.sent_bytes + 28 * link.sent)
    );
    assert!(link.lost.abs_diff(stats.packets_lost) <= 5, "{stats:?} {link:?}");
    let rate = (stats.bytes_sent - before) / 3;
    assert!(stats.bytes_per_second.abs_diff(rate) < rate / 5, "{stats:?} {rate}");
    assert!(stats.resent_units > 0 && stats.resent_bytes > 0 && stats.scope == 300);
    assert!((ms(90)..ms(500)).contains(&stats.oldest_unacknowledged), "{stats:?}");
}

#[test]
fn queues_and_backlogs_show_and_clear() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(3000));
    (0..1000).for_each(|_| _ = park(&mut rig, 0.0, 0.0));
    rig.server.send(rig.player(0), &[0; 9000], Delivery::RELIABLE).unwrap();
    rig.run(SECOND);
    let stats = rig.server.player_stats(rig.player(0)).unwrap();
    assert_eq!(stats.backlog, 1000 - rig.client(0).objects().count());
    assert!(stats.queue_bytes >= 9000);
    assert_eq!([stats.queue_age, stats.state_age].map(|age| age.as_millis() / 10), [99; 2]);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = None);
    rig.run(5);
    let stats = rig.server.player_stats(rig.player(0)).unwrap();
    assert_eq!((stats.backlog, stats.queue_bytes, stats.state_age), (0, 0, ms(0)));
}

#[test]
fn a_ticks_figures_count_records_sharing_bytes_and_phases() {
    static READINGS: AtomicU64 = AtomicU64::new(0);
    let timed = config(|c| c.stopwatch = Some(|| ms(READINGS.fetch_add(1, Ordering::Relaxed))));
    let mut rig = rig(timed, good_link(), 4, 1);
    let cars: Vec<_> = (0..100).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    rig.step();
    assert_eq!(rig.server.tick_stats().creates, 400);
    play(&mut rig, &cars, 5);
    let stats = rig.server.tick_stats();
    assert_eq!((stats.deltas, stats.sharing(), stats.absolute_share()), (400, 4.0, 0.0));
    assert_eq!(stats.bytes, rig.outbox.byte_len() as u64);
    let phases = [stats.ingest, stats.seal, stats.select, stats.encode, stats.pack];
    assert!(phases.iter().all(|&time| time > ms(0)));

    // A round trip longer than the history leaves no baseline to take a delta from.
    rig.seats[0].set_link(good_link().delay(ms(400))).unwrap();
    let has_absolutes = rig.run_until(4 * SECOND, |rig| {
        play(rig, &cars, 1);
        rig.server.tick_stats().absolute_share() == 0.25
    });
    assert!(has_absolutes);
}

#[test]
fn bytes_are_booked_to_the_node_that_changed() {
    let mut rig = rig(Config::default(), good_link(), 2, 1);
    let cars: Vec<_> = (0..100).map(|_| park(&mut rig, 0.0, 0.0)).collect();
    rig.run(3);
    let sent = |rig: &Rig| rig.seats.iter().map(|seat| seat.down.stats().sent_bytes).sum::<u64>();
    let (before, sent_before) = (rig.server.node_stats(), sent(&rig));
    play(&mut rig, &cars, 20);
    let total = sent(&rig) - sent_before;
    for (after, before) in rig.server.node_stats().into_iter().zip(before) {
        let is_motion = (&*after.type_name, &*after.node_name) == ("Car", "motion");
        let expected = if is_motion { total * 7 / 10..=total } else { 0..=0 };
        assert!(expected.contains(&(after.bytes - before.bytes)), "{after:?} of {total}");
    }
}

#[test]
fn what_a_budget_leaves_over_is_booked_to_no_node() {
    let mut rig = rig(Config::default(), good_link(), 1, 1);
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(6000));
    let (before, mut left_over) = (rig.seats[0].down.stats().sent_bytes, 0);
    for count in 0..100 {
        // Far longer than the schedule expects of a create.
        rig.server.spawn(Sign { text: "x".repeat(40), count }).unwrap();
    }
    for _ in 0..2 {
        rig.step();
        left_over += rig.server.tick_stats().left_over;
    }
    let booked: u64 = rig.server.node_stats().iter().map(|node| node.bytes).sum();
    let sent = rig.seats[0].down.stats().sent_bytes - before;
    assert!(left_over > 0 && (sent / 2..sent).contains(&booked), "{booked} of {sent}");
}

#[test]
fn the_server_says_which_rule_keeps_an_object_from_a_player() {
    let mut rig = rig(by_distance(), good_link(), 1, 1);
    let (player, options) = (rig.player(0), SpawnOptions::default());
    let [far, hidden] = [300.0, 0.0].map(|x| park(&mut rig, x, 0.0));
    assert_eq!(rig.server.explain(player, far), Ok(Explanation::Excluded(Exclusion::NoViewpoint)));
    look_from(&mut rig, 0, [0.0, 0.0], 100.0);
    rig.server.set_visibility(player, hidden, Visibility::Hidden).unwrap();
    let deferred = rig.server.begin_spawn(ObjectType(1), options).unwrap();
    let mut spawn = |options| rig.server.spawn_with(car(0), options).unwrap();
    let cases = [
        (far, Exclusion::OutOfRange { distance: 300.0 }),
        (hidden, Exclusion::Hidden),
        (deferred, Exclusion::Deferred),
        (spawn(options.relevance(Relevance::Owner)), Exclusion::NotOwner),
        (spawn(options.relevance(Relevance::Listed)), Exclusion::NotListed),
        (spawn(options.world(WorldId(1))), Exclusion::OtherWorld),
    ];
    rig.run(3);
    for (object, exclusion) in cases {
        assert_eq!(rig.server.explain(player, object), Ok(Explanation::Excluded(exclusion)));
    }
    assert_eq!(rig.client(0).objects().count(), 0);
}

#[test]
fn the_server_says_how_far_an_object_has_come() {
    use Explanation::*;
    let mut rig = Rig::new(schema(), Config::default(), 1).unwrap();
    rig.join(good_link().delay(ms(50))).unwrap();
    rig.edit_bandwidth(0, |bandwidth| bandwidth.bytes_per_second = Some(4000));
    let last = (0..300).map(|_| park(&mut rig, 0.0, 0.0)).last().unwrap();
    let mut stages = Vec::new();
    rig.until(|rig| {
        stages.push(rig.server.explain(rig.player(0), last).unwrap());
        rig.server.is_ready(rig.player(0), last)
    });
    stages.dedup();
    assert_eq!(stages, [Entering, Handshaking, Queued, InFlight, Ready]);
    assert!(rig.has(0, last));
}

#[test]
fn records_are_shared_again_when_players_gather() {
    let (mut rig, mut rng) = (rig(by_distance(), good_link(), 4, 1), Rng::new(1));
    let cars: Vec<_> = (0..40).map(|_| park(&mut rig, 50.0, 50.0)).collect();
    for watchers in [1, 4] {
        (0..watchers).for_each(|seat| look_from(&mut rig, seat, [50.0, 50.0], 100.0));
        for _ in 0..40 {
            shake(&mut rig, &cars, &mut rng);
            rig.step();
        }
        let stats = rig.server.tick_stats();
        assert_eq!((stats.deltas, stats.records_encoded), (40 * watchers as u64, 40));
    }
}
