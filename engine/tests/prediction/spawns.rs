//! A predicted spawn and the server's copy are one object on screen.

use syncgrove::sim::LinkConfig;
use syncgrove::{Client, ClientEvent, ObjectId, SpawnOptions, Step};

use crate::game::*;

const SPEED: f32 = 0.5;

/// The runner shoots bullets, which end at a distance that the two ends may disagree on.
struct Range {
    game: Game,
    bullets: Vec<ObjectId>,
    server_reach: f32,
    client_reach: f32,
    is_armed: bool,
    /// What each frame has drawn.
    frames: Vec<Vec<(ObjectId, f64)>>,
}

fn flown(position: Option<[f32; 3]>) -> [f32; 3] {
    [position.unwrap()[0] + SPEED, 0.0, 0.0]
}

impl Range {
    fn new(link: LinkConfig, [server_reach, client_reach]: [f32; 2]) -> Self {
        let (game, bullets, frames) = (Game::new(link, 1), Vec::new(), Vec::new());
        Self { game, bullets, server_reach, client_reach, is_armed: true, frames }
    }

    fn serve(&mut self) {
        let (server, player) = (&mut self.game.rig.server, self.game.rig.seats[0].player);
        self.bullets.retain(|&bullet| {
            let position = flown(server.get(bullet, Bullet::POSITION));
            server.set(bullet, Bullet::POSITION, position).unwrap();
            position[0] < self.server_reach || server.despawn(bullet).is_err()
        });
        let shot = server.input(self.game.runner, Runner::KEYS).unwrap().value.shot;
        if let Some(key) = shot.filter(|_| self.is_armed) {
            let options = SpawnOptions::default().predicted(player, key.into());
            self.bullets.push(server.spawn_with(Bullet::default(), options).unwrap());
        }
    }

    /// The first tick has the shot.
    fn play(&mut self, ticks: usize, mut shot: Option<u16>) {
        let reach = self.client_reach;
        let step = |client: &mut Client, _: Step, keys: Keys| {
            for bullet in Vec::from_iter(client.predicted_spawns().map(|spawn| spawn.object)) {
                let position = flown(client.predicted(bullet, Bullet::POSITION));
                client.predict(bullet, Bullet::POSITION, position).unwrap();
                if position[0] >= reach {
                    client.predict_despawn(bullet).unwrap();
                }
            }
            keys.shot.map(|key| client.predict_spawn(key.into(), Bullet::default()).unwrap());
        };
        for _ in 0..ticks {
            self.serve();
            let (now, mut poses) = (self.game.rig.now, Vec::new());
            self.game.tick(|_| Keys { shot: shot.take(), ..run(0) }, step);
            self.game.client().blend_all(BULLET, Bullet::POSITION, now, &mut poses);
            self.frames.push(poses.iter().map(|(id, pose)| (*id, pose.position[0])).collect());
        }
    }

    /// Requires one bullet that only flies on, and never returns. Returns its last place.
    #[track_caller]
    fn assert_one_bullet(&self) -> f64 {
        let mut counts =
            Vec::from_iter(self.frames.iter().map(Vec::len).skip_while(|&own| own == 0));
        counts.dedup();
        assert_eq!(counts, [1, 0]);
        let drawn = self.frames.concat();
        assert!(drawn.is_sorted_by(|a, b| a.0 == b.0 && a.1 <= b.1), "{drawn:?}");
        drawn[drawn.len() - 1].1
    }

    /// The keys of the copies, and of the refusals.
    fn verdicts(&self) -> [Vec<u64>; 2] {
        let mut verdicts = [Vec::new(), Vec::new()];
        for event in &self.game.rig.seats[0].events {
            match *event {
                ClientEvent::Spawned { predicted: Some(key), .. } => verdicts[0].push(key),
                ClientEvent::SpawnRefused { key, .. } => verdicts[1].push(key),
                _ => {}
            }
        }
        verdicts
    }
}

#[test]
fn a_confirmed_bullet_is_there_at_once_and_needs_no_rollback() {
    let mut range = Range::new(clean_link(), [30.0; 2]);
    range.play(2, Some(7));
    assert_eq!(range.frames[1].len(), 1);
    range.play(120, None);
    assert!(range.assert_one_bullet() > 28.0);
    assert_eq!(range.verdicts(), [vec![7], vec![]]);
    assert_eq!(range.game.rollbacks, []);
}

#[test]
fn a_bullet_that_dies_before_its_copy_comes_never_returns() {
    for server_reach in [2.0, 30.0] {
        let mut range = Range::new(clean_link(), [server_reach, 2.0]);
        range.play(8, Some(7));
        // A replay goes over its whole life.
        range.game.rig.server.set(range.game.runner, Runner::JUMPS, 5).unwrap();
        range.play(200, None);
        assert!(range.assert_one_bullet() <= 2.0);
        assert_eq!((range.verdicts(), range.game.rollbacks.len()), ([vec![7], vec![]], 1));
    }
}

#[test]
fn a_bullet_that_the_server_ends_early_goes_with_its_copy() {
    let mut range = Range::new(poor_link(), [10.0, 100.0]);
    range.play(200, Some(7));
    assert!(range.assert_one_bullet() < 22.0);
}

#[test]
fn a_copy_that_comes_first_is_the_bullet_that_the_game_then_spawns() {
    let mut range = Range::new(clean_link(), [30.0; 2]);
    let options = SpawnOptions::default().predicted(range.game.rig.seats[0].player, 7);
    range.bullets.push(range.game.rig.server.spawn_with(Bullet::default(), options).unwrap());
    range.is_armed = false;
    range.play(20, None);
    range.play(200, Some(7));
    assert!(range.assert_one_bullet() > 28.0);
    assert_eq!(range.verdicts(), [vec![7], vec![]]);
}

#[test]
fn a_bullet_that_the_server_does_not_spawn_is_refused_once() {
    let mut range = Range::new(clean_link(), [100.0; 2]);
    range.is_armed = false;
    range.play(5, Some(7));
    range.game.rig.server.set(range.game.runner, Runner::JUMPS, 5).unwrap();
    range.play(200, None);
    assert!(range.assert_one_bullet() < 30.0);
    assert_eq!(range.verdicts(), [vec![], vec![7]]);
}

#[test]
fn a_replay_keeps_the_bullets_id_and_flight() {
    let mut range = Range::new(clean_link(), [30.0; 2]);
    range.game.rig.server.set(range.game.runner, Runner::JUMPS, 5).unwrap();
    range.play(120, Some(7));
    assert!(range.assert_one_bullet() > 28.0);
    assert_eq!((range.verdicts(), range.game.rollbacks.len()), ([vec![7], vec![]], 1));
}

#[test]
fn hundreds_of_bullets_over_a_poor_link_each_get_one_verdict() {
    let mut range = Range::new(poor_link(), [40.0; 2]);
    (0..300).for_each(|key| range.play(3, Some(key)));
    range.play(200, None);
    let mut verdicts = range.verdicts().concat();
    verdicts.sort_unstable();
    assert_eq!(verdicts, Vec::from_iter(0..300));
    assert!(range.verdicts()[1].len() <= 3);
    assert!(range.frames.iter().all(|drawn| drawn.len() <= 28));
    assert_eq!(range.frames.last(), Some(&Vec::new()));
}

#[test]
fn no_other_player_gets_the_key_even_as_the_next_owner() {
    let mut rig = rig(1);
    let [first, second] = [0, 1].map(|_| rig.join(clean_link()).unwrap());
    let options = SpawnOptions::default().predicted(rig.seats[first].player, 7);
    let bullets = [0, 1].map(|_| rig.server.spawn_with(Bullet::default(), options).unwrap());
    rig.server.set_owner(bullets[1], Some(rig.seats[second].player)).unwrap();
    rig.run(60);
    let keys = [first, second].map(|seat| {
        Vec::from_iter(rig.seats[seat].events.iter().filter_map(|event| match *event {
            ClientEvent::Spawned { object, predicted, .. } => Some((object, predicted?)),
            _ => None,
        }))
    });
    assert_eq!(keys, [vec![(bullets[0], 7)], vec![]]);
}

#[test]
fn a_copy_that_comes_after_the_refusal_is_an_ordinary_object() {
    let mut range = Range::new(clean_link(), [100.0; 2]);
    range.is_armed = false;
    range.play(60, Some(7));
    let options = SpawnOptions::default().predicted(range.game.rig.seats[0].player, 7);
    let copy = range.game.rig.server.spawn_with(Bullet::default(), options).unwrap();
    range.play(30, None);
    assert_eq!(range.verdicts(), [vec![], vec![7]]);
    assert_eq!(range.frames.last(), Some(&vec![(copy, 0.0)]));
}

#[test]
fn a_bullet_goes_with_its_copy_although_the_game_runs_no_more_steps() {
    let mut range = Range::new(clean_link(), [100.0; 2]);
    range.play(30, Some(7));
    range.game.rig.server.despawn(range.bullets[0]).unwrap();
    range.game.rig.run(10);
    assert_eq!(range.game.client().predicted_spawns().count(), 0);
}
