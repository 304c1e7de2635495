//! A mirror is its origin.

use std::time::Duration;

use syncgrove::feed::{FeedError, FeedHeader, Mirror};
use syncgrove::sim::{LinkConfig, MirrorCheck, Rig};
use syncgrove::*;

use crate::game::*;

#[test]
fn a_mirror_equals_its_origin_also_where_key_frames_take_many_ticks() {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let mut game = Game::new(&mut rig.server, 3000, 1);
    let seat = rig.join(LinkConfig::default().loss(0.2)).unwrap();
    rig.run(3);
    rig.mirror = Some(MirrorCheck::new(&mut rig.server).unwrap());
    for _ in 0..90 {
        rig.server
            .set_viewpoints(rig.seats[seat].player, &[Viewpoint::new(game.place(), RADIUS)])
            .unwrap();
        game.step(&mut rig.server);
        rig.step_with(|_, client, event| load(client, event));
    }
    assert_eq!(rig.mirror.unwrap().result(), Ok(90));
}

#[test]
fn a_late_mirror_waits_for_key_frames_and_then_needs_every_tick_undamaged() {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let mut game = Game::new(&mut rig.server, 30, 2);
    rig.server.start_feed(Duration::from_secs(1));
    rig.run(5);
    let mut mirror = Mirror::new(&FeedHeader::of(&rig.server), config()).unwrap();
    while mirror.applied_tick().is_none() {
        assert!(mirror.connect(PlayerOptions::default(), None).is_err());
        game.step(&mut rig.server);
        rig.step();
        mirror.apply(rig.server.feed().unwrap()).unwrap();
    }
    assert_eq!(
        (mirror.applied_tick(), mirror.world_digest()),
        (Some(Tick(31)), rig.server.world_digest())
    );

    rig.server.set(game.carts[0], Cart::FUEL, 999).unwrap();
    rig.step();
    assert_ne!(mirror.world_digest(), rig.server.world_digest());
    assert!(mirror.compare(&rig.server).unwrap_err().contains(&game.carts[0].to_string()));
    let packet = rig.server.feed().unwrap().to_vec();
    rig.step();
    assert!(matches!(
        mirror.apply(rig.server.feed().unwrap()),
        Err(FeedError::Gap { expected: Tick(32), found: Tick(33) })
    ));
    assert!(matches!(mirror.apply(&packet[..packet.len() - 1]), Err(FeedError::Damaged(Tick(32)))));
    mirror.apply(&packet).unwrap();
    assert_eq!(mirror.get(game.carts[0], Cart::FUEL), Some(999));
    mirror.apply(rig.server.feed().unwrap()).unwrap();
    rig.server.stop_feed();
    game.carts.iter().for_each(|&id| rig.server.despawn(id).unwrap());
    rig.server.start_feed(Duration::from_secs(1));
    rig.step();
    mirror.apply(rig.server.feed().unwrap()).unwrap();
    assert_eq!(mirror.compare(&rig.server), Ok(()));
    rig.server.stop_feed();
    rig.step();
    assert_eq!(rig.server.feed(), None);
}

#[test]
fn the_feed_is_the_same_on_any_threads_and_a_still_world_has_only_heads() {
    let run = |threads| {
        let mut rig = Rig::new(schema(), config().threads(threads), 1).unwrap();
        let mut game = Game::new(&mut rig.server, 6000, 3);
        rig.server.start_feed(Duration::from_secs(60));
        Vec::from_iter((0..30).map(|tick| {
            (tick < 10).then(|| game.step(&mut rig.server));
            rig.step();
            rig.server.feed().unwrap().to_vec()
        }))
    };
    let packets = run(Threads::Inline);
    assert!(packets == run(Threads::Count(3)));
    assert_eq!(packets[29].len(), 29);
}

#[test]
fn a_full_origin_can_use_a_called_objects_slot_again_at_once() {
    let mut rig = Rig::new(schema(), config().max_objects(1), 1).unwrap();
    rig.mirror = Some(MirrorCheck::new(&mut rig.server).unwrap());
    let mut id = rig.server.spawn(cart(0.0, 0.0)).unwrap();
    for number in 0..6 {
        rig.server.call(id, Cart::RING, number, Recipients::All).unwrap();
        rig.server.despawn(id).unwrap();
        id = rig.server.spawn(cart(200.0 * number as f32, 0.0)).unwrap();
        rig.run(number as usize % 2);
    }
    assert_eq!(rig.mirror.unwrap().result(), Ok(3));
}
