//! Acts on what the passes by player have reported.

use super::authority::{Intake, Write};
use super::player::{Phase, Session, SessionEvent};
use super::{Server, ServerEvent};
use crate::bits::Malformed;
use crate::ids::PlayerId;
use crate::limits::MAX_BYTES_PER_EVENT;
use crate::wire::ControlMessage;

impl Server {
    /// Each player's share of the room for events.
    pub(super) fn event_room(&mut self) -> usize {
        self.event_room_in_all().div_ceil(self.sessions.len().max(1))
    }

    pub(super) fn event_room_in_all(&mut self) -> usize {
        if self.events.is_empty() {
            self.event_bytes = 0;
        }
        let used = self.events.len().max(self.event_bytes / MAX_BYTES_PER_EVENT);
        self.config.max_events.saturating_sub(used)
    }

    pub(super) fn act_on_reports(&mut self) {
        for index in 0..self.batches.count() {
            let report = &mut self.reports[index];
            self.event_bytes += std::mem::take(&mut report.event_bytes);
            report.released.drain(..).for_each(|slot| self.holders.release(slot));
            let reusable = report.vacated.drain(..).filter(|last| last.generation() < u32::MAX);
            self.vacant.extend(reusable.map(|last| (last.slot(), last)));
            let mut events = std::mem::take(&mut report.events);
            let (mut drain, mut ending) = (events.drain(..).peekable(), None);
            while let Some((player, event)) = drain.next() {
                match event {
                    SessionEvent::ForGame(event) => self.events.push_back(event),
                    SessionEvent::Ended(reason) => ending = ending.or(Some(reason)),
                    SessionEvent::Inputs(runs) => self.relayed_inputs.push((player, runs)),
                    SessionEvent::Message(bytes) => {
                        let is_refused = self.take_message(player, &bytes).is_err();
                        self.sessions[player.slot() as usize].refused += u64::from(is_refused);
                    }
                }
                // What came with a goodbye is taken first.
                if let Some(reason) =
                    ending.take_if(|_| drain.peek().is_none_or(|next| next.0 != player))
                {
                    self.end_session(player, reason);
                }
            }
            drop(drain);
            self.reports[index].events = events;
        }
        self.drop_last_vacancies();
    }

    /// Newcomers take the lowest slot, so after a peak the highest run empty, and then cost nothing.
    fn drop_last_vacancies(&mut self) {
        let is_vacant = |last: &mut Session| {
            last.phase == Phase::Vacant && self.vacant.contains_key(&last.player.slot())
        };
        while self.sessions.pop_if(is_vacant).is_some() {}
        self.costs.truncate(self.sessions.len());

        if self.sessions.capacity() > 4 * self.sessions.len().max(16) {
            self.sessions.shrink_to(2 * self.sessions.len());
        }
    }

    /// Fails if the message makes no sense, or the player has no right to it.
    fn take_message(&mut self, player: PlayerId, bytes: &[u8]) -> Result<(), Malformed> {
        let (control, body) = ControlMessage::read(bytes)?;
        let event = match control {
            ControlMessage::Write { object, epoch, serial, is_last } => {
                let simulated = self.simulated_now();
                match self.grants.take_write(
                    &mut self.world,
                    Write { player, object, epoch, serial, is_last, body },
                    simulated,
                )? {
                    Intake::Changed => ServerEvent::Written { player, object },
                    Intake::Taken => return Ok(()),
                    // A copy that the network delayed is no fault of the writer.
                    Intake::Stale if self.grants.holder(object) == Some(player) => return Ok(()),
                    Intake::Stale | Intake::Refused => return Err(Malformed),
                }
            }
            ControlMessage::Mismatch { object, node, tick }
                if self.config.checksums_per_tick > 0 =>
            {
                let (world, session) = (&self.world, &mut self.sessions[player.slot() as usize]);
                let layout = world.store.layout();
                let table = layout
                    .node_by_id(session.held_type(world, object)?, node)
                    .ok_or(Malformed)?
                    .table;
                session
                    .presence
                    .repair(world, world.store.lane(object.slot(), layout.table(table).index));
                ServerEvent::Mismatch { player, object, node, tick }
            }
            _ => return Err(Malformed),
        };
        self.event_bytes += body.len();
        self.events.push_back(event);
        Ok(())
    }
}
