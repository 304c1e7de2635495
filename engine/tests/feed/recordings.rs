//! Stored recordings: whole, cut short, damaged and old.

use std::io::Cursor;
use std::time::Duration;

use syncgrove::feed::{FeedError, Recorder, Recording, Ring};
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::*;

use crate::game::*;

/// It is what `record(12, 70)` gave. It must open in every later release. A new version of the format gets a file of its own.
const VERSION_1: &[u8] = include_bytes!("version-1.recording");

/// With each tick's digest, and the length of the recording after it.
fn record(carts: usize, ticks: usize) -> (Vec<u8>, Vec<(u64, usize)>) {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let mut game = Game::new(&mut rig.server, carts, 5);
    let seat = rig.join(LinkConfig::default()).unwrap();
    let player = rig.seats[seat].player;
    rig.server.join_group(game.team, player).unwrap();
    let mut recorder = Recorder::new(&mut rig.server, Vec::new()).unwrap();
    rig.server.start_feed(Duration::from_secs(1));
    let mut length = feed::FeedHeader::of(&rig.server).to_bytes().len();
    let digests = Vec::from_iter((0..ticks).map(|_| {
        rig.server.set_viewpoints(player, &[Viewpoint::new(game.place(), RADIUS)]).unwrap();
        game.step(&mut rig.server);
        rig.step_with(|_, client, event| load(client, event));
        recorder.record(&rig.server).unwrap();
        length += rig.server.feed().unwrap().len();
        (rig.server.world_digest(), length)
    }));
    (recorder.finish().unwrap(), digests)
}

fn open(bytes: &[u8]) -> Result<Recording<Cursor<&[u8]>>, FeedError> {
    Recording::open(Cursor::new(bytes))
}

#[test]
fn version_1_opens_whole() {
    let survey = open(VERSION_1).unwrap().survey().unwrap();
    assert_eq!(survey.world_digest, 0xb4b0_e6ec_939b_7c44);
    assert!(survey.key_frame_bytes > 0 && survey.types[0].calls > 0 && survey.players == 1);
    assert!(
        survey
            .types
            .iter()
            .flat_map(|own| &own.nodes)
            .all(|node| node.changes > 0 || node.name == "plan"),
        "{survey:?}"
    );
}

#[test]
fn a_seek_gives_each_ticks_world_and_goes_on_from_there() {
    let (bytes, digests) = record(40, 100);
    let mut recording = open(&bytes).unwrap();
    assert_eq!(
        (recording.first_tick(), recording.last_tick(), recording.is_cut_short()),
        (Tick(1), Tick(100), false)
    );
    for tick in (1..=100).rev() {
        let mut mirror = recording.mirror_at(Tick(tick), config()).unwrap();
        assert_eq!(mirror.world_digest(), digests[tick as usize - 1].0);
        assert_eq!(recording.advance(&mut mirror).unwrap(), tick < 100);
        assert_eq!(mirror.world_digest(), digests[tick.min(99) as usize].0);
    }
}

#[test]
fn one_that_is_cut_anywhere_or_ends_in_zeros_opens_up_to_its_last_whole_tick() {
    let (bytes, digests) = record(12, 12);
    for cut in (0..bytes.len() - 29).step_by(7) {
        let whole = digests.iter().take_while(|own| own.1 <= cut).last();
        let padded = [&bytes[..cut], &[0; 5000]].concat();
        let is_zeroed = cut >= digests[0].1 && bytes[cut] != 0;
        for bytes in [&bytes[..cut], &padded].into_iter().take(1 + usize::from(is_zeroed)) {
            match (open(bytes), whole) {
                (Err(FeedError::Empty), None) => {}
                (Ok(mut own), Some(whole)) if own.is_cut_short() => {
                    assert_eq!(own.survey().unwrap().world_digest, whole.0)
                }
                (other, _) => panic!("cut at {cut}: {other:?}"),
            }
        }
    }
}

#[test]
fn a_damaged_foreign_newer_or_too_large_one_says_so() {
    let message =
        |bytes: &[u8]| open(bytes).and_then(|mut own| own.survey()).unwrap_err().to_string();
    let (bytes, digests) = record(12, 12);
    let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ 2], &bytes[at + 1..]].concat();
    assert_eq!(message(b"time,id,x,y\n0,1,2,3\n"), "this is not a syncgrove recording");
    assert_eq!(
        message(&flipped(14)),
        "the recording has format version 3, and this release reads up to 1"
    );
    assert_eq!(message(&flipped(60)), "the recording's header is damaged");
    for at in digests[4].1..digests[5].1 {
        assert_eq!(message(&flipped(at)), "the recording is damaged at tick 6");
        let restored =
            open(&flipped(at)).unwrap().restore(Tick(u64::MAX), schema(), config()).map(drop);
        assert!(matches!(restored, Err(FeedError::Damaged(Tick(6)))));
        assert_eq!(
            open(&flipped(at)).unwrap().mirror_at(Tick(5), config()).unwrap().world_digest(),
            digests[4].0
        );
    }
    let survey = Recording::open_with_limit(Cursor::new(record(3000, 2).0), 1 << 20)
        .and_then(|mut own| own.survey());
    assert_eq!(
        survey.unwrap_err().to_string(),
        "the recording needs more memory than the limit of 1048576 bytes"
    );
}

#[test]
fn a_recorder_refuses_to_leave_out_a_tick_and_a_ring_keeps_its_span() {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let mut game = Game::new(&mut rig.server, 20, 1);
    let mut recorder = Recorder::new(&mut rig.server, Vec::new()).unwrap();
    let mut ring = Ring::new(&mut rig.server, Duration::from_secs(2));
    for tick in 1..300 {
        game.step(&mut rig.server);
        rig.step();
        (0..2).for_each(|_| ring.record(&rig.server).unwrap());
        if tick % 7 == 0 {
            let bytes = ring.to_recording();
            let held = tick - open(&bytes).unwrap().first_tick().0;
            assert!((60.min(tick - 1)..120).contains(&held), "{held} at {tick}");
        }
    }
    rig.run(2);
    assert!(ring.record(&rig.server).is_err());
    for _ in 0..40 {
        rig.step();
        ring.record(&rig.server).unwrap();
    }
    assert_eq!(open(&ring.to_recording()).unwrap().last_tick(), Tick(341));
    assert!(matches!(recorder.record(&rig.server), Err(FeedError::Gap { expected: Tick(1), .. })));
}

#[test]
fn a_warm_restart_has_the_world_and_gives_out_no_id_again() {
    let (bytes, digests) = record(40, 100);
    let mut recording = open(&bytes).unwrap();
    let mut mirror = recording.mirror_at(Tick(1), config()).unwrap();
    let (mut used, old_player) =
        (std::collections::BTreeSet::new(), mirror.origin_players().next().unwrap());
    while recording.advance(&mut mirror).unwrap() {
        used.extend(mirror.objects());
    }
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    rig.server = recording.restore(Tick(u64::MAX), schema(), config()).unwrap();
    assert_eq!((rig.server.current_tick(), rig.server.world_digest()), (Tick(101), digests[99].0));
    assert!((0..100).all(|_| used.insert(rig.server.spawn(cart(0.0, 0.0)).unwrap())));

    let seat = rig.join(LinkConfig::default().loss(0.2)).unwrap();
    let player = rig.seats[seat].player;
    rig.server.set_viewpoints(player, &[Viewpoint::new([0.0; 3], 1e6)]).unwrap();
    (0..90).for_each(|_| rig.step_with(|_, client, event| load(client, event)));
    let client = &rig.seats[seat].client;
    assert_right(&rig.server, client, &[]);
    assert!(player != old_player && client.objects().count() == rig.server.object_count());
    let name = client.objects().find_map(|id| client.name(id)).unwrap();
    assert!(
        rig.server
            .spawn_with(Chest::default(), SpawnOptions::default().placed("yard", name))
            .is_err()
    );

    let refusal = recording.restore(Tick(1), schema(), config().max_objects(10)).unwrap_err();
    assert_eq!(refusal.to_string(), "objects on the server: the limit is 10");
    let other = Schema::builder().register::<Cart>(1).build().unwrap();
    assert!(matches!(recording.restore(Tick(1), other, config()), Err(FeedError::Schema(_))));
}
