//! A player who writes its own inputs gains nothing, and is counted.

use super::Piece;
use super::game::*;
use super::players::Impostor;
use crate::bits::BitWriter;
use crate::ids::Slot;
use crate::limits::{MAX_INPUTS, MAX_PREDICTED_OBJECTS};
use crate::link::Channel;
use crate::wire::{ControlMessage, InputCoder, InputId, InputSample};
use crate::{InputStats, ObjectId, SpawnOptions, Tick};

impl Impostor {
    fn kite(&mut self, seat: usize) -> ObjectId {
        let options = SpawnOptions::default().owner(self.rig.seats[seat].player);
        self.rig.server.spawn_with(Kite::default(), options).unwrap()
    }

    /// Sends a pull for each tick from `ahead` of the server's on.
    fn steer(&mut self, object: ObjectId, ahead: u64, pulls: impl IntoIterator<Item = u32>) {
        let (schema, first) = (schema(), self.rig.server.current_tick().0 + ahead);
        let sample =
            |(tick, pull)| InputSample { tick: Tick(tick), seen: 0, words: [pull, 0][..].into() };
        let samples = Vec::from_iter((first..).zip(pulls).map(sample));
        let (coder, id) =
            (InputCoder::new(schema.layout(), 30.0), InputId { object, type_index: 1, call: 2 });
        self.send_with(&[], &BitWriter::build(|out| coder.put_run(out, id, samples.iter())))
            .unwrap();
        self.rig.server.ingest(self.rig.now);
    }

    fn pulls(&mut self, kite: ObjectId, ticks: usize) -> Vec<(u8, bool)> {
        let tick = |_| {
            let input = self.rig.server.input(kite, Kite::REINS).unwrap();
            self.rig.step();
            (input.value.pull, input.is_guess)
        };
        (0..ticks).map(tick).collect()
    }

    fn input_stats(&self) -> InputStats {
        self.rig.server.player_stats(self.rig.seats[0].player).unwrap().inputs
    }
}

#[test]
fn inputs_that_come_all_at_once_take_a_tick_each_and_those_too_far_ahead_are_refused() {
    let mut player = Impostor::new();
    let kite = player.kite(0);
    player.steer(kite, 0, 0..100);
    let expected = (0..=64).map(|pull| (pull, false)).chain([(64, true); 5]);
    assert_eq!(player.pulls(kite, 70), Vec::from_iter(expected));
    let stats = player.input_stats();
    assert_eq!((stats.ticks, stats.guessed, stats.refused), (70, 5, 35));
    assert!(stats.clamped_views > 40, "{stats:?}");
    player.assert_refused(0);
}

#[test]
fn an_input_cannot_be_taken_back_or_made_for_another_players_object() {
    let mut player = Impostor::new();
    let [own, other] = [0, 1].map(|seat| player.kite(seat));
    player.steer(own, 1, [1, 2]);
    player.steer(own, 1, [1, 9]);
    player.steer(other, 3, [9]);
    assert_eq!(player.pulls(own, 3), [(0, true), (1, false), (2, false)]);
    assert_eq!(player.pulls(other, 1), [(0, true)]);
    assert_eq!(player.input_stats().refused, 2);
    player.assert_refused(0);
}

#[test]
fn a_player_has_a_limit_of_inputs_and_of_predicted_objects() {
    let mut player = Impostor::new();
    for _ in 0..MAX_INPUTS + 3 {
        let kite = player.kite(0);
        player.steer(kite, 1, [1]);
    }
    assert_eq!(player.input_stats().refused, 3);

    let objects = Vec::from_iter((0..MAX_PREDICTED_OBJECTS + 2).map(|_| player.kite(1)));
    let unknown = ObjectId::new(Slot(1 << 30), 1);
    for (id, object) in (0..).zip([unknown].into_iter().chain(objects)) {
        let control = ControlMessage::Predict { object, units: u16::MAX };
        player.send(&[Piece::whole(Channel::Control, id, control, &[])]);
        if id % 64 == 0 {
            player.rig.step();
        }
    }
    player.rig.run(2);
    player.assert_refused(2);
}
