//! Acts on what the sessions found: turns players' notes into events and writes.

use super::{Server, ServerEvent};
use crate::bits::Malformed;
use crate::ids::{ObjectId, PlayerId};
use crate::limits::MAX_BYTES_PER_EVENT;
use crate::schema::Caller;
use crate::server::authority::{Intake, Write};
use crate::server::player::Finding;
use crate::wire;
use crate::wire::Note;

impl Server {
    /// Each player's share of the room for events.
    pub(super) fn event_room(&mut self) -> usize {
        if self.events.is_empty() {
            self.event_bytes = 0;
        }
        let used = self.events.len().max(self.event_bytes / MAX_BYTES_PER_EVENT);
        self.config.max_events.saturating_sub(used).div_ceil(self.sessions.len().max(1))
    }

    pub(super) fn act_on_findings(&mut self) {
        for slot in 0..self.sessions.len() {
            if self.sessions[slot].findings.is_empty() {
                continue;
            }
            let (player, mut findings) =
                (self.sessions[slot].player, std::mem::take(&mut self.sessions[slot].findings));
            let mut ending = None;
            for finding in findings.drain(..) {
                match finding {
                    Finding::Connected => self.events.push_back(ServerEvent::Connected { player }),
                    Finding::Synced => self.events.push_back(ServerEvent::Synced { player }),
                    // What came with a goodbye is taken first.
                    Finding::Ended(reason) => ending = ending.or(Some(reason)),
                    Finding::Note { bytes, is_reliable } => {
                        let is_refused = self.take_note(player, &bytes, is_reliable).is_err();
                        self.sessions[slot].refused += u64::from(is_refused);
                    }
                }
            }
            self.sessions[slot].findings = findings;
            ending.into_iter().for_each(|reason| self.end_session(player, reason));
        }
    }

    /// The type of an object that exists and that the player has.
    fn held_type(&self, player: PlayerId, object: ObjectId) -> Result<u16, Malformed> {
        self.sessions[player.slot() as usize]
            .presence
            .locate(&self.world, object)
            .ok_or(Malformed)?;
        self.world.store.find(object).map(|slot| slot.type_index).map_err(|_| Malformed)
    }

    /// Fails if the note makes no sense, or the player has no right to it.
    fn take_note(
        &mut self,
        player: PlayerId,
        bytes: &[u8],
        reliable: bool,
    ) -> Result<(), Malformed> {
        let (note, body) = Note::read(bytes)?;
        let event = match note {
            Note::Message {} => ServerEvent::Message { player, bytes: body.to_vec(), reliable },
            Note::Call { object, call, tick, .. } => {
                let type_index = self.held_type(player, object)?;
                let (layout, call) = wire::decode_call(
                    self.world.store.layout(),
                    (object, tick.min(self.current_tick())),
                    (type_index, call),
                    body,
                )?;
                match layout.caller {
                    Caller::AnyPlayer => {}
                    Caller::Owner if self.world.owner(object.slot()) == Some(player) => {}
                    Caller::Owner | Caller::Server => return Err(Malformed),
                }
                self.event_bytes += size_of_val(&call.words[..]);
                ServerEvent::Call { player, call }
            }
            Note::Write { object, epoch, serial, is_last } => {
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
            Note::Request { object }
                if self
                    .world
                    .store
                    .layout()
                    .object_type(self.held_type(player, object)?)
                    .is_writable =>
            {
                ServerEvent::AuthorityRequested { player, object }
            }
            Note::Status { object, tick, readiness } => {
                self.sessions[player.slot() as usize].presence.report(
                    &self.world,
                    object,
                    (tick, readiness),
                );
                return Ok(());
            }
            Note::Recheck { serial } => {
                self.sessions[player.slot() as usize].presence.recheck(serial);
                return Ok(());
            }
            Note::Mismatch { object, node, tick } if self.config.checksums_per_tick > 0 => {
                let store = &self.world.store;
                let table = store
                    .layout()
                    .node_by_id(self.held_type(player, object)?, node)
                    .ok_or(Malformed)?
                    .table;
                let address = store.row(table, store.slot(object.slot()).row).address();
                self.sessions[player.slot() as usize].presence.repair(&self.world, address);
                ServerEvent::Mismatch { player, object, node, tick }
            }
            _ => return Err(Malformed),
        };
        self.event_bytes += body.len();
        self.events.push_back(event);
        Ok(())
    }
}
