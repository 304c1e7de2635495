//! A replay's client gets what a live one does.

use std::io::Cursor;
use std::time::Duration;

use syncgrove::feed::{FeedError, Recorder, Recording, Replay, View};
use syncgrove::sim::{LinkConfig, Rig};
use syncgrove::*;

use crate::game::*;

const TICK: Duration = Duration::from_nanos(33_333_334);

struct Match {
    bytes: Vec<u8>,
    player: PlayerId,
    /// The player's own, which drives 0.5 m and has the tick as its fuel in each tick, and a far one.
    carts: [ObjectId; 2],
    rings: Vec<(Tick, u32)>,
    server: Server,
}

fn play() -> Match {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let mut game = Game::new(&mut rig.server, 40, 6);
    rig.join(LinkConfig::default()).unwrap();
    let seat = rig.join(LinkConfig::default()).unwrap();
    let player = rig.seats[seat].player;
    let own = rig.server.spawn_with(cart(0.0, 0.0), SpawnOptions::default().owner(player)).unwrap();
    let far = rig.server.spawn(cart(3000.0, 0.0)).unwrap();
    let (mut recorder, mut rings) =
        (Recorder::new(&mut rig.server, Vec::new()).unwrap(), Vec::new());
    for tick in 1..=400 {
        let position = [tick as f32 / 2.0, 50.0, 0.0];
        if tick <= 370 {
            rig.server
                .set(own, Cart::MOTION, Motion { position, velocity: [15.0, 0.0, 0.0] })
                .unwrap();
            rig.server.set(own, Cart::FUEL, tick).unwrap();
            rig.server.set_viewpoints(player, &[Viewpoint::new(position, RADIUS)]).unwrap();
            game.step(&mut rig.server);
        }
        if tick % 10 == 0 {
            // It lives for no tick, and only its call shows that it was there.
            let flash = rig.server.spawn(cart(position[0].min(185.0), 50.0)).unwrap();
            rig.server
                .call(flash, Cart::RING, 1000 + u32::from(tick), Recipients::Player(player))
                .unwrap();
            rig.server.despawn(flash).unwrap();
            rings.push((Tick(tick.into()), 1000 + u32::from(tick)));
        }
        rig.step_with(|_, client, event| load(client, event));
        recorder.record(&rig.server).unwrap();
    }
    Match {
        bytes: recorder.finish().unwrap(),
        player,
        carts: [own, far],
        rings,
        server: rig.server,
    }
}

fn replay(game: &Match, schema: Schema, view: View) -> Result<Replay<Cursor<&[u8]>>, FeedError> {
    Replay::new(
        Recording::open(Cursor::new(&game.bytes[..]))?,
        schema,
        ClientConfig::default(),
        view,
    )
}

#[test]
fn as_a_player_it_has_private_nodes_calls_and_smooth_poses_at_any_speed() {
    let game = play();
    let mut replay = replay(&game, schema(), View::Player(game.player)).unwrap();
    for (start, speed) in [(333, 0.25), (15, 1.0), (110, 3.0)] {
        replay.seek(Tick(start)).unwrap();
        replay.set_speed(speed).unwrap();
        let client = replay.client();
        assert_eq!((client.player(), client.server_tick()), (Some(game.player), Some(Tick(start))));
        assert_eq!(client.get(game.carts[0], Cart::FUEL), Some(start as u16));
        let (mut rings, mut last) = (Vec::new(), None);
        while !replay.is_finished() {
            let (now, tick) = (replay.now(), replay.tick());
            let client = replay.client_mut();
            while let Some(event) = client.poll_event() {
                load(client, &event);
                if let ClientEvent::Call(call) = event {
                    rings.extend(
                        client
                            .args(&call, Cart::RING)
                            .filter(|&own| own > 1000)
                            .map(|own| (call.tick, own)),
                    );
                }
            }
            if let Some(pose) =
                client.blended(game.carts[0], Cart::MOTION, now).filter(|_| tick < Tick(360))
            {
                let (x, step) = (pose.position[0], speed / 4.0);
                assert!((-2.5..0.5).contains(&(x - tick.0 as f64 / 2.0)), "{x} at {tick}");
                assert!(
                    last.replace(x).is_none_or(|last| (x - last - step).abs() < 0.3 * step + 0.02),
                    "{x} at {tick}"
                );
            }
            replay.advance(TICK / 2).unwrap();
        }
        assert!(last.is_some());
        assert_eq!(
            rings,
            Vec::from_iter(game.rings.iter().copied().filter(|own| own.0.0 >= start))
        );
    }
    while replay.client_mut().poll_event().is_some() {}
    assert_eq!(replay.mirror().compare(&game.server), Ok(()));
    assert_eq!(replay.client().get(game.carts[0], Cart::FUEL), Some(370));
}

#[test]
fn a_free_view_moves_and_has_nothing_private_and_a_pause_holds() {
    let game = play();
    let from = |x| View::Free(WorldId::default(), Viewpoint::new([x, 0.0, 0.0], 100.0));
    let mut replay = replay(&game, schema(), from(0.0)).unwrap();
    replay.seek(Tick(50)).unwrap();
    let has = |replay: &mut Replay<_>| {
        while replay.client_mut().poll_event().is_some() {}
        game.carts.map(|id| replay.client().contains(id))
    };
    assert_eq!(
        (has(&mut replay), replay.client().get(game.carts[0], Cart::FUEL)),
        ([true, false], None)
    );
    replay.set_view(from(3000.0)).unwrap();
    replay.advance(TICK).unwrap();
    assert_eq!((has(&mut replay), replay.tick()), ([false, true], Tick(51)));

    replay.set_speed(0.0).unwrap();
    let now = replay.now();
    replay.advance(Duration::MAX).unwrap();
    assert_eq!((replay.tick(), replay.now()), (Tick(51), now));
    replay.set_view(View::Player(game.player)).unwrap();
    assert!(replay.set_view(from(f64::NAN)).is_err());
    assert_eq!(
        (has(&mut replay), replay.client().get(game.carts[0], Cart::FUEL)),
        ([true, false], Some(51))
    );
    replay.set_speed(1.0).unwrap();
    replay.advance(TICK).unwrap();
    assert!(replay.set_speed(-1.0).is_err() && replay.set_speed(f64::NAN).is_err());
}

#[test]
fn it_opens_with_a_newer_schema_under_the_usual_rules() {
    #[derive(SyncTree)]
    struct Wagon {
        #[sync(id = 2, owner_only)]
        fuel: u32,
        #[sync(id = 9)]
        wheels: u8,
    }
    #[derive(SyncTree)]
    struct Wrong {
        #[sync(id = 2, list, max_len = 4)]
        fuel: Vec<u8>,
    }
    let game = play();
    let (view, newer) =
        (View::Player(game.player), Schema::builder().register::<Wagon>(1).build().unwrap());
    let mut own = replay(&game, newer, view).unwrap();
    own.seek(Tick(200)).unwrap();
    assert_eq!(
        own.client().read(game.carts[0]).map(|Wagon { fuel, wheels }| (fuel, wheels)),
        Some((200, 0))
    );
    let wrong = Schema::builder().register::<Wrong>(1).build().unwrap();
    assert!(replay(&game, wrong, view).unwrap_err().to_string().contains("fuel"));
}

#[test]
fn the_calls_of_the_first_tick_and_of_the_last_are_played() {
    let mut rig = Rig::new(schema(), config(), 1).unwrap();
    let id = rig.server.spawn(cart(0.0, 0.0)).unwrap();
    rig.run(20);
    let mut recorder = Recorder::new(&mut rig.server, Vec::new()).unwrap();
    for number in 0..10 {
        rig.server.call(id, Cart::RING, number, Recipients::All).unwrap();
        rig.step();
        recorder.record(&rig.server).unwrap();
    }
    let recording = Recording::open(Cursor::new(recorder.finish().unwrap())).unwrap();
    let view = View::Free(WorldId::default(), Viewpoint::new([0.0; 3], 10.0));
    let (mut replay, mut rings) =
        (Replay::new(recording, schema(), ClientConfig::default(), view).unwrap(), Vec::new());
    while !replay.is_finished() {
        replay.advance(TICK / 2).unwrap();
        let now = replay.now();
        while let Some(event) = replay.client_mut().poll_event_at(now) {
            if let ClientEvent::Call(call) = event {
                rings.extend(replay.client().args(&call, Cart::RING));
            }
        }
    }
    assert_eq!(rings, Vec::from_iter(0..10));
}
