//! A seed's links.

use syncgrove::sim::{CapacityTrace, LinkConfig};

use crate::dice::Dice;
use crate::game::{Game, Outcome};

const DELAYS_MILLIS: [u64; 6] = [0, 0, 20, 60, 125, 200];
const DEEP_BUFFER_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

/// A few seconds of a mobile link: its capacity jumps about, and it stalls once.
fn mobile_trace(dice: &mut Dice) -> CapacityTrace {
    let (mut openings, mut start, stalled) = (Vec::new(), 0, dice.below(6));
    for stretch in 0..6 {
        start += if stretch == stalled { dice.of(&[300, 800, 2000]) } else { 0 };
        let (length, gap) = (dice.of(&[300, 1000]), dice.of(&[6, 25, 100]));
        openings.extend((start..start + length).step_by(gap));
        start += length;
    }
    CapacityTrace::new(openings).expect("the times rise")
}

/// Loses, repeats and reorders, but always delivers something.
fn unreliable(dice: &mut Dice, link: LinkConfig) -> LinkConfig {
    let mut link = link
        .jitter(dice.millis(&[0, 0, 30, 150]))
        .loss(dice.of(&[0.0, 0.0, 0.05, 0.2, 0.4]))
        .duplication(dice.of(&[0.0, 0.0, 0.3]));
    if dice.one_in(2) {
        link = link.reordering(dice.of(&[0.05, 0.3]), dice.millis(&[150, 500, 1500]));
    }
    if dice.one_in(5) {
        link = link.burst_loss(0.03, 6.0);
    }
    link
}

impl Game<'_> {
    fn link(&mut self, seat: usize, direction: Direction) -> LinkConfig {
        let dice = &mut self.dice;
        let mut link = LinkConfig::default().delay(dice.millis(&DELAYS_MILLIS));
        // Loss lengthens a wait's bound, so it is rare where waits are timed.
        if !self.is_restless || dice.one_in(6) {
            link = unreliable(dice, link);
        }
        if dice.one_in(5) {
            link = link.jitter(dice.millis(&[30, 100])).in_order();
            self.situations.count("link with jitter in order", true);
        }
        let buffer = dice.of(&[4000, 64 << 10, DEEP_BUFFER_BYTES]);
        let (situation, link) = match dice.below(16) {
            0 => ("link with a short buffer", link.bit_rate(100_000, 4000)),
            1 => {
                let bits_per_second = dice.of(&[100_000, 1_000_000]);
                ("link with a deep buffer", link.bit_rate(bits_per_second, DEEP_BUFFER_BYTES))
            }
            2 if direction == Direction::Up => {
                ("link with a narrow uplink", link.bit_rate(dice.of(&[32_000, 64_000]), buffer))
            }
            3 | 4 => {
                self.players[seat].has_suffered = true;
                ("link with a mobile trace", link.capacity_trace(mobile_trace(dice), buffer))
            }
            _ => return link,
        };
        self.situations.count(situation, true);
        link
    }

    pub fn draw_link(&mut self, seat: usize, direction: Direction) -> Outcome {
        let (link, own) = (self.link(seat, direction), &mut self.rig.seats[seat]);
        let (name, way) = match direction {
            Direction::Down => ("down", &mut own.down),
            Direction::Up => ("up", &mut own.up),
        };
        way.set_config(link.clone())?;
        self.log(format_args!("seat {seat} {name}: {link:?}"));
        Ok(())
    }

    /// Also ends a stall or a blackout.
    pub fn draw_links(&mut self, seat: usize) -> Outcome {
        (self.rig.seats[seat].is_stalled, self.players[seat].recovers) = (false, None);
        self.players[seat].has_wandering_delay = self.dice.one_in(8);
        self.draw_link(seat, Direction::Down)?;
        self.draw_link(seat, Direction::Up)
    }

    /// A route changes: the round trip steps up or down, and all else stays.
    pub fn reroute(&mut self) -> Outcome {
        self.situations.count("round trip stepped", true);
        let seat = self.seat();
        self.draw_delay(seat)
    }

    fn draw_delay(&mut self, seat: usize) -> Outcome {
        let delay = self.dice.millis(&DELAYS_MILLIS);
        self.log(format_args!("seat {seat} has a delay of {delay:?} each way"));
        let own = &mut self.rig.seats[seat];
        for link in [&mut own.down, &mut own.up] {
            link.set_config(link.config().clone().delay(delay))?;
        }
        Ok(())
    }

    pub fn break_link(&mut self) -> Outcome {
        let (index, fault) = (self.seat(), self.dice.below(8));
        let (seat, blackout) = (&mut self.rig.seats[index], LinkConfig::default().loss(1.0));
        match fault {
            0 => seat.is_stalled = true,
            1 => seat.up.set_config(blackout)?,
            2 => seat.down.set_config(blackout)?,
            3 => seat.set_link(blackout)?,
            4 | 5 => return self.draw_link(index, Direction::Up),
            _ => return self.draw_link(index, Direction::Down),
        }
        let what = ["stalls", "loses its uplink", "loses its downlink", "loses both links"][fault];
        self.log(format_args!("seat {index} {what}"));
        self.situations.count("stall or blackout", true);
        let player = &mut self.players[index];
        player.recovers = Some(self.steps + self.dice.of(&[2, 5, 12, 20, 40]));
        player.has_suffered = true;
        Ok(())
    }

    /// Ends the stalls and blackouts whose time is up, and moves the delays that wander.
    pub fn advance_links(&mut self) -> Outcome {
        (0..self.players.len()).try_for_each(|seat| match self.players[seat].recovers {
            Some(step) if step <= self.steps => self.draw_links(seat),
            _ if self.players[seat].has_wandering_delay && self.dice.one_in(8) => {
                self.situations.count("link whose delay wanders", true);
                self.draw_delay(seat)
            }
            _ => Ok(()),
        })
    }
}
