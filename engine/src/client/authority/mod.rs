//! The client's side of authority: what it writes, and when that goes up.

mod copy;

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Duration;

use self::copy::UnitCopy;
use crate::bits::{BitReader, BitWriter, Malformed};
use crate::client::replica::{ClientEvent, Replica};
use crate::error::Error;
use crate::ids::{ObjectId, Tick, Time};
use crate::link::{Channel, Channels, OutgoingMessage};
use crate::schema::{Layout, Modes, NodeLayout};
use crate::wire::{ControlMessage, Verdict};

/// Writes go up unreliably while newer ones follow. After this long without one, the last is sent
/// reliably.
const SETTLE: Duration = Duration::from_millis(120);
/// About what a write takes in a datagram besides its own bytes.
const FRAGMENT_BYTES: usize = 8;
/// Keeps a small `max_objects` from ending an honest session.
const SPARE_TENURES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Writing,
    /// The last write is sent. The server follows every tenure with a revocation.
    Stopped,
    /// The copy is still read, until the replica has caught up with this tick.
    Revoked(Tick),
}

struct Own {
    epoch: u32,
    phase: Phase,
    /// Empty once the game has lost the object.
    units: Vec<UnitCopy>,
    is_unsent: bool,
    /// When a write was last sent unreliably, unless a reliable one has followed.
    unsettled_since: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Authored {
    by_object: BTreeMap<ObjectId, Own>,
    revoked: Vec<ObjectId>,
    serial: u64,
    /// The first object whose write did not fit the last flush.
    next_turn: Option<ObjectId>,
}

impl Own {
    fn outgoing(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        serial: &mut u64,
        is_last: bool,
    ) -> OutgoingMessage {
        *serial += 1;
        let body = BitWriter::build(|out| {
            self.units.iter().for_each(|copy| copy.put(out, layout.table(copy.table), is_last))
        });
        self.is_unsent = false;
        OutgoingMessage::new(
            ControlMessage::Write { object, epoch: self.epoch, serial: *serial, is_last }.head(),
        )
        .with_body(body)
    }
}

impl Authored {
    pub fn is_writing(&self, object: ObjectId) -> bool {
        self.by_object.get(&object).is_some_and(|own| own.phase == Phase::Writing)
    }

    fn writing(by_object: &mut BTreeMap<ObjectId, Own>, object: ObjectId) -> Option<&mut Own> {
        by_object.get_mut(&object).filter(|own| own.phase == Phase::Writing)
    }

    /// This client's own words of a node, while they are newer than the replica's.
    #[inline]
    pub fn words(&self, replica: &Replica, object: ObjectId, node: &NodeLayout) -> Option<&[u32]> {
        let own = self.by_object.get(&object)?;
        let copy = own.units.iter().find(|copy| copy.table == node.table)?;
        copy.words(node).filter(|_| match own.phase {
            Phase::Writing => true,
            _ if node.modes == Modes::MIGRATE => false,
            Phase::Stopped => true,
            Phase::Revoked(tick) => !copy.is_overtaken(replica, object, tick),
        })
    }

    /// Lets `write` fill in a copy of the node's words, and keeps it if it succeeds. `sample` is the
    /// server's millisecond, and whether it is a teleport.
    pub fn write(
        &mut self,
        object: ObjectId,
        node: &NodeLayout,
        sample: (u32, bool),
        write: impl FnOnce(&mut [u32]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let own = Self::writing(&mut self.by_object, object).ok_or(Error::NotAuthority(object))?;
        let copy = own.units.iter_mut().find(|copy| copy.words(node).is_some());
        let has_changed = copy.ok_or(Error::NotAuthority(object))?.write(node, sample, write)?;
        own.is_unsent |= has_changed && node.modes != Modes::MIGRATE;
        Ok(())
    }

    /// False if a tenure has begun over an object that the game does not have.
    pub fn take_grant(
        &mut self,
        replica: &mut Replica,
        (object, type_index): (ObjectId, u16),
        (epoch, verdict): (u32, Verdict),
        body: &[u8],
    ) -> Result<bool, Malformed> {
        let (layout, input) = (replica.layout(), &mut BitReader::new(body));
        layout.types.get(usize::from(type_index)).ok_or(Malformed)?;
        let units = layout
            .writable_units(type_index)
            .map(|(table, unit)| UnitCopy::read(input, table, unit))
            .collect::<Result<Vec<_>, _>>()?;
        let is_ongoing = |own: &&mut Own| !matches!(own.phase, Phase::Revoked(_));
        if let Some(own) = self.by_object.get_mut(&object).filter(is_ongoing) {
            if own.units.iter().zip(&units).any(|(copy, fresh)| copy.table != fresh.table) {
                return Err(Malformed);
            }
            // With the same epoch only the audience bits have changed. The server may have dropped nodes
            // that it did not allow for a while, so they go up again.
            let is_overruled = std::mem::replace(&mut own.epoch, epoch) != epoch;
            own.is_unsent = !is_overruled;
            own.unsettled_since = None;
            for (copy, fresh) in own.units.iter_mut().zip(units) {
                copy.renew(fresh, layout.table(copy.table), is_overruled);
            }
            if is_overruled && !own.units.is_empty() {
                let rejected = verdict == Verdict::Rejected;
                replica.events.push_back(ClientEvent::WriteOverruled { object, rejected });
            }
            return Ok(true);
        }
        if verdict != Verdict::Granted {
            return Ok(true);
        }
        // Besides those of present objects, there are tenures whose revocation is on its way.
        if self.by_object.len() / 2 >= replica.max_objects.max(SPARE_TENURES) {
            return Err(Malformed);
        }
        let phase = Phase::Writing;
        let own = Own { epoch, phase, units, is_unsent: false, unsettled_since: None };
        self.by_object.insert(object, own);
        let is_shown = replica
            .present(object)
            .is_some_and(|own| own.is_shown() && own.type_index == type_index);
        if is_shown {
            replica.mute(object, true);
            replica.events.push_back(ClientEvent::AuthorityGained { object });
        }
        Ok(is_shown)
    }

    /// Sends the last write, and says whether the client was writing the object.
    pub fn end(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        channels: &mut Channels,
        now: Time,
    ) -> bool {
        let Some(own) = Self::writing(&mut self.by_object, object) else { return false };
        channels.force(Channel::Calls, now, own.outgoing(layout, object, &mut self.serial, true));
        own.phase = Phase::Stopped;
        true
    }

    /// The server has ended the authority.
    pub fn revoke(&mut self, replica: &mut Replica, object: ObjectId, tick: Tick) {
        let Some(own) = self.by_object.get_mut(&object) else { return };
        let before = std::mem::replace(&mut own.phase, Phase::Revoked(tick));
        if before == Phase::Writing {
            replica.events.push_back(ClientEvent::AuthorityLost { object });
        }
        if !matches!(before, Phase::Revoked(_)) && !self.catch_up(replica, object) {
            self.revoked.push(object);
        }
    }

    /// Drops the copies that the replica has caught up with, and reports what that changes.
    #[inline]
    pub fn follow(&mut self, replica: &mut Replica) {
        if !self.revoked.is_empty() {
            let mut revoked = std::mem::take(&mut self.revoked);
            revoked.retain(|&object| !self.catch_up(replica, object));
            self.revoked = revoked;
        }
    }

    /// False while the object's copy waits for the replica.
    fn catch_up(&mut self, replica: &mut Replica, object: ObjectId) -> bool {
        let Some(Own { phase: Phase::Revoked(tick), units, .. }) = self.by_object.get(&object)
        else {
            return true;
        };
        if !units.iter().all(|copy| copy.is_overtaken(replica, object, *tick)) {
            return false;
        }
        for copy in units {
            copy.changes(replica, object).into_iter().for_each(|change| replica.announce(change));
        }
        replica.mute(object, false);
        self.by_object.remove(&object);
        true
    }

    /// The game no longer has the object.
    pub fn forget(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        channels: &mut Channels,
        now: Time,
    ) {
        self.end(layout, object, channels, now);
        self.by_object.entry(object).and_modify(|own| own.units = Vec::new());
    }

    /// Puts the object's writes ahead of a call.
    pub fn flush_before_call(
        &mut self,
        layout: &Layout,
        object: ObjectId,
        (channel, channels): (Channel, &mut Channels),
        now: Time,
    ) -> Result<(), Error> {
        let is_open = |own: &&mut Own| own.is_unsent || own.unsettled_since.is_some();
        let Some(own) = Self::writing(&mut self.by_object, object).filter(is_open) else {
            return Ok(());
        };
        own.unsettled_since = Some(now);
        channels.send(channel, now, own.outgoing(layout, object, &mut self.serial, false))?;
        own.unsettled_since.take_if(|_| channel != Channel::Unreliable);
        Ok(())
    }

    /// Queues about `bytes` of the writes that are due. The others wait their turn unqueued, where a
    /// newer value replaces them.
    pub fn flush(&mut self, layout: &Layout, channels: &mut Channels, now: Time, mut bytes: usize) {
        let first = self.next_turn.take();
        let rest = first.map(|first| (Unbounded, Excluded(first)));
        for range in [(first.map_or(Unbounded, Included), Unbounded)].into_iter().chain(rest) {
            for (&object, own) in self.by_object.range_mut(range) {
                let is_settled = own.unsettled_since.is_some_and(|since| now >= since + SETTLE);
                if own.phase != Phase::Writing || !(own.is_unsent || is_settled) {
                    continue;
                }
                if bytes == 0 {
                    self.next_turn = Some(object);
                    return;
                }
                let channel = if own.is_unsent { Channel::Unreliable } else { Channel::Calls };
                let outgoing = own.outgoing(layout, object, &mut self.serial, false);
                bytes = bytes.saturating_sub(outgoing.len() + FRAGMENT_BYTES);
                let sent = channels.send(channel, now, outgoing);
                own.unsettled_since =
                    (channel == Channel::Unreliable || sent.is_err()).then_some(now);
            }
        }
    }
}
