//! The client's side of authority: its own copy of the units that it writes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::writable_units;
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::error::Error;
use crate::ids::{ObjectId, Tick, Time};
use crate::link::{Channel, Channels, Parcel};
use crate::replica::{ClientEvent, Replica};
use crate::schema::{Layout, Modes, NodeLayout, NodeMask, Smoothing};
use crate::wire::{self, Note, Verdict};

/// Writes go up unreliably while newer ones follow. After this long without one, the last is sent
/// reliably.
const SETTLE: Duration = Duration::from_millis(120);

struct OwnUnit {
    table: u16,
    words: Vec<u32>,
    /// The nodes that the server gave, and those of them that the game has written since.
    held: NodeMask,
    written: NodeMask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Writing,
    /// The last write is sent. The copy is still read, until the replica has caught up with the
    /// tick that the server names.
    Ended(Option<Tick>),
}

struct Own {
    epoch: u32,
    phase: Phase,
    units: Vec<OwnUnit>,
    is_unsent: bool,
    /// When a write was last sent unreliably, unless a reliable one has followed.
    unsettled_since: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Authored {
    by_object: BTreeMap<ObjectId, Own>,
    serial: u64,
}

impl Own {
    fn parcel(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        serial: &mut u64,
        is_last: bool,
    ) -> Parcel {
        *serial += 1;
        let body = BitWriter::build(|out| {
            for own in &self.units {
                let unit = layout.table(own.table);
                let kept_back =
                    if is_last { 0 } else { unit.mask_of(|node| node.modes == Modes::MIGRATE) };
                wire::put_nodes(out, unit, own.written & !kept_back, &own.words);
            }
        });
        self.is_unsent = false;
        Parcel::new(Note::Write { object, epoch: self.epoch, serial: *serial, is_last }.head())
            .with_body(body)
    }
}

impl Authored {
    pub fn is_writing(&self, object: ObjectId) -> bool {
        self.by_object.get(&object).is_some_and(|own| own.phase == Phase::Writing)
    }

    /// This client's own words of a node, while they are newer than the replica's.
    #[inline]
    pub fn words(&self, replica: &Replica, object: ObjectId, node: &NodeLayout) -> Option<&[u32]> {
        let own = self.by_object.get(&object)?;
        let unit = own
            .units
            .iter()
            .find(|unit| unit.table == node.table && unit.held & node.mask() != 0)?;
        let is_current = match own.phase {
            Phase::Writing => true,
            Phase::Ended(_) if node.modes == Modes::MIGRATE => false,
            Phase::Ended(tick) => {
                !tick.is_some_and(|tick| has_caught_up(replica, object, node.table, tick))
            }
        };
        is_current.then(|| &unit.words[node.words()])
    }

    /// Lets `write` fill in a copy of the node's words, and keeps it if it succeeds. `millis` is the
    /// server's time of the sample.
    pub fn write(
        &mut self,
        object: ObjectId,
        node: &NodeLayout,
        (millis, is_cut): (u32, bool),
        write: impl FnOnce(&mut [u32]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let own = self
            .by_object
            .get_mut(&object)
            .filter(|own| own.phase == Phase::Writing)
            .ok_or(Error::NotAuthority(object))?;
        let unit = own
            .units
            .iter_mut()
            .find(|unit| unit.table == node.table && unit.held & node.mask() != 0)
            .ok_or(Error::NotAuthority(object))?;
        if node.modes.contains(Modes::CREATE) && !node.modes.contains(Modes::UPDATE) {
            return Err(Error::InitOnly(node.id));
        }
        let words = &mut unit.words[node.words()];
        let mut new = smallvec::SmallVec::<[u32; 16]>::from_slice(words);
        write(&mut new)?;
        if *words == *new && !is_cut && node.counter.is_none() {
            return Ok(());
        }
        node.counter.into_iter().for_each(|at| new[at] = (new[at] as u16).wrapping_add(1).into());
        if let Some(Smoothing { clock, cut }) = node.smoothing {
            (new[clock], new[cut]) = (millis, (new[cut] + u32::from(is_cut)) & Smoothing::MAX_CUT);
        }
        words.copy_from_slice(&new);
        unit.written |= node.mask();
        own.is_unsent |= node.modes != Modes::MIGRATE;
        Ok(())
    }

    pub fn take_grant(
        &mut self,
        replica: &mut Replica,
        (object, type_index): (ObjectId, u16),
        (epoch, verdict): (u32, Verdict),
        body: &[u8],
    ) -> Result<bool, Malformed> {
        let (layout, input) = (replica.layout(), &mut BitReader::new(body));
        layout.types.get(usize::from(type_index)).ok_or(Malformed)?;
        let units = writable_units(layout, type_index).map(|(table, unit)| {
            let mut words = unit.defaults.clone();
            wire::take_nodes(input, unit, &mut words).map(|held| OwnUnit {
                table,
                words,
                held,
                written: 0,
            })
        });
        let mut granted = Own {
            epoch,
            phase: Phase::Writing,
            units: units.collect::<Result<_, _>>()?,
            is_unsent: false,
            unsettled_since: None,
        };
        let is_shown = replica
            .present(object)
            .is_some_and(|own| own.is_shown() && own.type_index == type_index);
        match self.by_object.get_mut(&object) {
            // Only the standing has changed: what the game wrote meanwhile stands.
            Some(own) if own.epoch == epoch => {
                for (unit, fresh) in own.units.iter_mut().zip(&mut granted.units) {
                    for node in layout.table(unit.table).nodes_in(fresh.held & !unit.held) {
                        unit.words[node.words()].copy_from_slice(&fresh.words[node.words()]);
                    }
                    (unit.held, unit.written) = (fresh.held, unit.written & fresh.held);
                }
                return Ok(true);
            }
            Some(own) if own.phase == Phase::Writing => {
                *own = granted;
                replica.events.push_back(ClientEvent::WriteOverruled {
                    object,
                    rejected: verdict == Verdict::Rejected,
                });
                return Ok(true);
            }
            _ if verdict != Verdict::Granted => return Ok(true),
            _ => {}
        }
        self.by_object.insert(object, granted);
        if is_shown {
            replica.mute(object, true);
            replica.events.push_back(ClientEvent::AuthorityGained { object });
        }
        Ok(is_shown)
    }

    /// Sends the last write, and says whether the client was writing the object.
    pub fn end(
        &mut self,
        replica: &mut Replica,
        object: ObjectId,
        channels: &mut Channels,
        now: Time,
    ) -> bool {
        let Some(own) = self.by_object.get_mut(&object).filter(|own| own.phase == Phase::Writing)
        else {
            return false;
        };
        channels.force(
            Channel::Calls,
            now,
            own.parcel(replica.layout(), object, &mut self.serial, true),
        );
        (own.phase, own.unsettled_since) = (Phase::Ended(None), None);
        replica.mute(object, false);
        true
    }

    /// The server has ended the authority. Says whether the client was still writing.
    pub fn revoke(&mut self, replica: &mut Replica, object: ObjectId, tick: Tick) -> bool {
        replica.mute(object, false);
        self.by_object.get_mut(&object).is_some_and(|own| {
            std::mem::replace(&mut own.phase, Phase::Ended(Some(tick))) == Phase::Writing
        })
    }

    /// The game no longer has the object.
    pub fn forget(
        &mut self,
        replica: &mut Replica,
        object: ObjectId,
        channels: &mut Channels,
        now: Time,
    ) {
        self.end(replica, object, channels, now);
        self.by_object.remove(&object);
    }

    /// Puts the object's writes ahead of a call.
    pub fn flush_before_call(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        (channel, channels): (Channel, &mut Channels),
        now: Time,
    ) -> Result<(), Error> {
        let is_open = |own: &&mut Own| {
            own.phase == Phase::Writing && (own.is_unsent || own.unsettled_since.is_some())
        };
        let Some(own) = self.by_object.get_mut(&object).filter(is_open) else { return Ok(()) };
        own.unsettled_since = Some(now);
        channels.send(channel, now, own.parcel(layout, object, &mut self.serial, false))?;
        own.unsettled_since.take_if(|_| channel != Channel::Unreliable);
        Ok(())
    }

    /// Queues the writes that are due, and drops the copies that the replica has caught up with.
    pub fn flush(&mut self, replica: &Replica, channels: &mut Channels, now: Time) {
        self.by_object.retain(|&object, own| {
            if let Phase::Ended(tick) = own.phase {
                return !tick.is_some_and(|tick| {
                    own.units.iter().all(|unit| has_caught_up(replica, object, unit.table, tick))
                });
            }
            let is_settled = own.unsettled_since.is_some_and(|since| now >= since + SETTLE);
            if own.is_unsent || is_settled {
                let channel = if own.is_unsent { Channel::Unreliable } else { Channel::Calls };
                let sent = channels.send(
                    channel,
                    now,
                    own.parcel(replica.layout(), object, &mut self.serial, false),
                );
                own.unsettled_since =
                    (channel == Channel::Unreliable || sent.is_err()).then_some(now);
            }
            true
        });
    }
}

fn has_caught_up(replica: &Replica, object: ObjectId, table: u16, tick: Tick) -> bool {
    let unit = replica.present(object).and_then(|object| replica.unit(object, table));
    unit.and_then(|unit| unit.history.newest()).is_none_or(|state| state.tick() >= tick)
}
