//! A world that never stands still, in which every wait must end within its bound all the same.

use std::time::Duration;

use syncgrove::ClientEvent;

use crate::game::{Game, Outcome};
use crate::story::Operation;
use crate::traffic::{Traffic, times};

/// The world moves on for this long at most, for waits whose bound is longer still.
const LONGEST_OVERTIME: Duration = Duration::from_secs(30);

impl<'a> Game<'a> {
    /// Each with how often it happens in a second.
    const RESTLESS_OPERATIONS: [(Operation<'a>, f64); 18] = [
        (Self::write, 6.0),
        (Self::write_many, 10.0),
        (Self::play, 6.0),
        (Self::spawn, 1.5),
        (Self::finish_spawn, 1.0),
        (Self::despawn, 1.5),
        (Self::reparent, 1.5),
        (Self::call, 2.0),
        (Self::move_authority, 2.0),
        (Self::look, 1.0),
        (Self::travel, 1.0),
        (Self::rescope, 2.0),
        (Self::regroup, 2.0),
        (Self::send_message, 1.0),
        (Self::load, 4.0),
        (Self::reroute, 0.5),
        (Self::break_link, 0.2),
        (Self::leave, 0.3),
    ];

    pub fn play_without_rest(&mut self) -> Outcome {
        self.checker.bound_waits();
        self.traffic = Some(Traffic::start(self)?);
        let deck = Self::RESTLESS_OPERATIONS
            .map(|(operation, rate)| (operation, rate * self.dice.of(&[0.0, 1.0, 1.0, 2.0])));
        let end = self.rig.now + self.dice.millis(&[2000, 4000]);
        while self.rig.now < end {
            for (operation, rate) in deck {
                for _ in 0..times(self, rate) {
                    self.begin_operation();
                    operation(self)?;
                }
            }
            self.advance_links()?;
            self.predict()?;
            self.step()?;
        }
        // Stopping here would end the waits that only a still world ends.
        let is_open = |game: &Self| game.checker.oldest_wait().is_some_and(|began| began <= end);
        while is_open(self) && self.rig.now < end + LONGEST_OVERTIME {
            self.advance_links()?;
            self.step()?;
        }
        let is_decided = !is_open(self);
        self.situations.count("moving world: every wait ended", is_decided);
        self.situations.count("moving world: a bound outlasted the seed", !is_decided);
        self.traffic = None;
        Ok(())
    }

    /// Counts the waits that end while the world moves.
    pub fn see_in_motion(&mut self, seat: usize, event: &ClientEvent) {
        let Some(traffic) = &self.traffic else { return };
        let stats = || self.rig.server.player_stats(self.rig.seats[seat].player);
        let situation = match *event {
            ClientEvent::Synced => "moving world: synced",
            ClientEvent::Spawned { object, .. } if traffic.is_growing(object) => {
                "moving world: spawn of a growing parent"
            }
            ClientEvent::Spawned { .. } => "moving world: spawn",
            ClientEvent::Despawned { .. } if stats().is_some_and(|own| own.backlog > 0) => {
                "moving world: despawn behind a backlog"
            }
            ClientEvent::Despawned { .. } => "moving world: despawn",
            ClientEvent::OwnershipChanged { .. } => "moving world: change of owner",
            _ => return,
        };
        self.situations.count(situation, true);
    }
}
