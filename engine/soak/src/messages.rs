//! Messages, which the checker leaves to the game.

use std::collections::BTreeMap;
use std::time::Duration;

use syncgrove::Delivery;

use crate::game::{Game, Outcome};

/// The messages of one direction that were queued and have not arrived. Each starts with its serial.
#[derive(Default)]
pub struct Ledger(BTreeMap<Vec<u8>, Delivery>);

const EXPIRING: Delivery = Delivery::RELIABLE.expiring_after(Duration::from_millis(200));

impl Ledger {
    pub fn arrive(&mut self, bytes: &[u8], is_reliable: bool) -> Outcome {
        let delivery = self.0.remove(bytes).ok_or("a message came twice, late or changed")?;
        if is_reliable == (delivery == Delivery::UNRELIABLE) {
            return Err("a message came on the wrong channel".into());
        }
        let is_overtaken = |earlier: &Vec<u8>| is_reliable && earlier[..] < *bytes;
        self.0.retain(|earlier, delivery| *delivery != EXPIRING || !is_overtaken(earlier));
        match self.first_owed() {
            Some(earlier) if is_overtaken(earlier) => Err("a reliable message was skipped".into()),
            _ => Ok(()),
        }
    }

    pub fn first_owed(&self) -> Option<&Vec<u8>> {
        self.0.iter().find(|(_, delivery)| **delivery == Delivery::RELIABLE).map(|(bytes, _)| bytes)
    }
}

impl Game<'_> {
    pub fn send_message(&mut self) -> Outcome {
        self.serial += 1;
        let bytes = [&self.serial.to_be_bytes()[..], &self.dice.bytes(2500)].concat();
        let delivery = self.dice.of(&[Delivery::RELIABLE, Delivery::UNRELIABLE, EXPIRING]);
        let (seat, is_down) = (self.seat(), self.dice.one_in(2));
        let result = if is_down {
            let player = self.player_at(seat);
            self.rig.server.send(player, &bytes, delivery)
        } else {
            self.rig.seats[seat].client.send(&bytes, delivery)
        };
        let (way, length) = (if is_down { "to" } else { "from" }, bytes.len());
        if self.judge(format_args!("{length} bytes {way} seat {seat}, {delivery:?}"), &result)? {
            let (server, id) = (&self.rig.server, self.rig.seats[seat].player);
            let queued = server.player_stats(id).map_or(0, |stats| stats.queue_bytes);
            if is_down && delivery != Delivery::UNRELIABLE && queued > server.config().queue_bytes {
                return Err(format!("a message took the queue of {id} to {queued} bytes").into());
            }
            let player = &mut self.players[seat];
            if is_down { &mut player.down } else { &mut player.up }.0.insert(bytes, delivery);
        }
        Ok(())
    }
}
