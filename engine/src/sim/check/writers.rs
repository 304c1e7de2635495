//! Players' writes. The network decides which of them the server takes, so the server is asked,
//! and its answer enters the record only if the authority wrote just that.

use std::collections::BTreeMap;

use super::record::{Record, Timeline};
use super::replica::knows;
use super::state::{Fields, State};
use super::{Promise, Violation, require};
use crate::limits::MAX_WRITTEN_MOTION;
use crate::schema::NodeLayout;
use crate::{Client, HandOverCause, Modes, NodeId, ObjectId, PlayerId, Server, Tick, Value};

/// One player's writing of one object.
#[derive(Debug, Default)]
struct Author {
    /// It has heard of its grant, and has heard of a correction since the last one was made.
    is_granted: bool,
    is_informed: bool,
    /// A correction may or may not have undone its writes to migrate-only nodes.
    was_overruled: bool,
    /// The grants and corrections that it has not heard of. With none, all its writes count.
    unheard: u32,
    /// It has written a number for which the server may refuse a write, unseen by the game.
    is_wild: bool,
    /// By node, the writes that the server may still take, oldest first and with their serials.
    offers: BTreeMap<NodeId, Vec<(u64, State)>>,
    /// The server has run a call that followed the writes up to this serial.
    flushed: u64,
}

#[derive(Debug)]
struct Tenure {
    player: PlayerId,
    since: Tick,
    overruled: Tick,
    /// The writable nodes before the writes that no tick has sent.
    before: Option<Vec<(NodeId, State)>>,
}

#[derive(Debug, Default)]
pub(super) struct Writers {
    /// The count of all players' writes.
    pub serial: u64,
    tenures: BTreeMap<ObjectId, Tenure>,
    authors: BTreeMap<(PlayerId, ObjectId), Author>,
}

fn writable(
    record: &Record,
    id: ObjectId,
) -> impl Iterator<Item = (&NodeLayout, &Timeline<State>)> {
    let layout = record.schema.layout();
    record.nodes(id).filter(|(node, _)| layout.table(node.table).def.client_writable)
}

fn is_wild(node: &NodeLayout, state: &State) -> bool {
    let State::Data(Fields(values)) = state else { return false };
    let tame = -MAX_WRITTEN_MOTION..=MAX_WRITTEN_MOTION;
    node.set.defs.iter().zip(values).any(|(def, value)| {
        def.role.is_some()
            && matches!(value, Value::Vector(axes) if !axes.iter().all(|axis| tame.contains(axis)))
    })
}

impl Author {
    /// Whether the server is sure to take its writes.
    fn is_heeded(&self) -> bool {
        self.unheard == 0 && !self.is_wild
    }

    fn overrule(&mut self, record: &Record, id: ObjectId) {
        for (node, _) in writable(record, id).filter(|(node, _)| node.modes != Modes::MIGRATE) {
            self.offers.remove(&node.id);
        }
        (self.is_informed, self.was_overruled) = (false, true);
    }
}

impl Tenure {
    /// Whether the player has been in the node's audience throughout.
    fn has_held(&self, record: &Record, id: ObjectId, node: &NodeLayout) -> bool {
        (record.ticks_from(self.since))
            .all(|tick| record.is_in_audience(self.player, id, node.audience, tick))
    }
}

impl Writers {
    pub fn holder(&self, id: ObjectId) -> Option<PlayerId> {
        self.tenures.get(&id).map(|tenure| tenure.player)
    }

    pub fn has_had(&self, player: PlayerId, id: ObjectId) -> bool {
        self.authors.contains_key(&(player, id))
    }

    pub fn end_tick(&mut self) {
        self.tenures.values_mut().for_each(|tenure| tenure.before = None);
    }

    pub fn offer(&mut self, player: PlayerId, id: ObjectId, node: &NodeLayout, state: State) {
        self.serial += 1;
        let author = self.authors.entry((player, id)).or_default();
        author.is_wild |= is_wild(node, &state);
        if author.is_informed || author.is_granted && node.modes == Modes::MIGRATE {
            author.offers.entry(node.id).or_default().push((self.serial, state));
        }
    }

    /// The client was told of a grant, or else of a correction.
    pub fn inform(&mut self, record: &Record, player: PlayerId, id: ObjectId, is_grant: bool) {
        let author = self.authors.entry((player, id)).or_default();
        let unheard = author.unheard.saturating_sub(1);
        match is_grant {
            true => *author = Author { is_granted: true, ..Author::default() },
            false => author.overrule(record, id),
        }
        (author.is_informed, author.unheard) = (true, unheard);
    }

    pub fn overrule(&mut self, record: &Record, id: ObjectId) {
        if let Some(tenure) = self.tenures.get_mut(&id) {
            // The player hears of one tick's corrections together.
            let is_first = std::mem::replace(&mut tenure.overruled, record.tick) != record.tick;
            let author = self.authors.entry((tenure.player, id)).or_default();
            author.overrule(record, id);
            author.unheard += u32::from(is_first);
        }
    }

    /// The server has teleported a node. Rejecting the player's writes will not undo that.
    pub fn teleport(&mut self, record: &Record, id: ObjectId, moved: NodeId) {
        let Some(tenure) = self.tenures.get_mut(&id) else { return };
        let Some((_, values)) = writable(record, id).find(|(node, _)| node.id == moved) else {
            return;
        };
        for (_, before) in tenure.before.iter_mut().flatten().filter(|(node, _)| *node == moved) {
            before.clone_from(values.newest());
        }
        self.overrule(record, id);
    }

    pub fn reject(&mut self, record: &mut Record, id: ObjectId) {
        self.overrule(record, id);
        let before = self.tenures.get_mut(&id).and_then(|tenure| tenure.before.take());
        for (node, before) in before.into_iter().flatten() {
            record.write(id, node, |state| *state = before);
        }
    }

    /// The server has run a call that the player made after `serial` writes.
    pub fn flush(&mut self, record: &Record, player: PlayerId, id: ObjectId, serial: u64) {
        if record.living(id).is_some()
            && let Some(author) = self.authors.get_mut(&(player, id))
        {
            author.flushed = author.flushed.max(serial);
        }
    }

    /// The server says that a player has written.
    pub fn announce(
        &mut self,
        record: &Record,
        player: PlayerId,
        id: ObjectId,
    ) -> Result<(), Violation> {
        let Some(tenure) = self.tenures.get_mut(&id).filter(|own| own.player == player) else {
            let detail =
                format!("the server took a write to {id} from {player}, who lacks authority");
            return Err(Violation { promise: Promise::OneWriter, detail });
        };
        let nodes = writable(record, id).map(|(node, values)| (node.id, values.newest().clone()));
        tenure.before.get_or_insert_with(|| nodes.collect());
        Ok(())
    }

    /// Records the writes that an ingest has taken.
    pub fn absorb(&mut self, record: &mut Record, server: &Server) -> Result<(), Violation> {
        self.tenures.retain(|&id, _| record.living(id).is_some());
        for (&id, tenure) in &self.tenures {
            let (player, mut taken) = (tenure.player, Vec::new());
            let holder = server.authority(id);
            require!(
                holder == Some(player),
                OneWriter,
                "{id} went from {player} to {holder:?} without an event"
            );
            let author = self.authors.entry((player, id)).or_default();
            let is_heeded = author.is_heeded();
            for (node, values) in writable(record, id) {
                let state = State::on_server(server, id, node);
                let offers = author.offers.entry(node.id).or_default();
                let flushed = offers.partition_point(|&(serial, _)| serial <= author.flushed);
                let is_owed = flushed > 0
                    && is_heeded
                    && node.modes != Modes::MIGRATE
                    && tenure.has_held(record, id, node);
                if is_owed {
                    offers.drain(..flushed - 1);
                }
                let has_changed = state != *values.newest();
                let index = offers.iter().position(|(_, offer)| *offer == state);
                let name = format_args!("`{}` of {id} is {state:?} on the server", node.name);
                require!(
                    !has_changed || index.is_some() && tenure.before.is_some(),
                    OneWriter,
                    "{name}, which is no announced write of {player} in its present epoch"
                );
                require!(
                    !is_owed || index.is_some(),
                    CallsFollowState,
                    "{name}: a call of {player} overtook {offers:?}"
                );
                if has_changed {
                    offers.drain(..index.unwrap_or(0));
                    taken.push((node.id, state));
                }
            }
            for (node, new) in taken {
                record.write(id, node, |state| *state = new);
            }
        }
        Ok(())
    }

    /// Fails unless the server has the authority's last writes. Those to migrate-only nodes count
    /// only if it `has_ended`.
    pub fn check_taken(
        &self,
        record: &Record,
        id: ObjectId,
        has_ended: bool,
    ) -> Result<(), Violation> {
        let Some(tenure) = self.tenures.get(&id) else { return Ok(()) };
        let (player, author) = (tenure.player, &self.authors[&(tenure.player, id)]);
        for (node, values) in writable(record, id) {
            let last = author.offers.get(&node.id).and_then(|offers| offers.last());
            require!(
                last.is_none_or(|(_, last)| last == values.newest())
                    || !author.is_heeded()
                    || node.modes == Modes::MIGRATE && (!has_ended || author.was_overruled)
                    || !tenure.has_held(record, id, node),
                OneWriter,
                "the last write of {player} to `{}` of {id} is lost: {last:?}",
                node.name
            );
        }
        Ok(())
    }

    pub fn hand_over(
        &mut self,
        record: &Record,
        id: ObjectId,
        (from, to): (Option<PlayerId>, Option<PlayerId>),
        cause: HandOverCause,
    ) -> Result<(), Violation> {
        let holder = self.holder(id);
        require!(
            holder == from,
            OneWriter,
            "{id} was handed over by {from:?}, but {holder:?} had it"
        );
        if matches!(cause, HandOverCause::Orderly | HandOverCause::Released) {
            self.check_taken(record, id, true)?;
        }
        self.tenures.remove(&id);
        if let Some(player) = to {
            let author = self.authors.entry((player, id)).or_default();
            *author = Author { unheard: author.unheard + 1, ..Author::default() };
            let tenure = Tenure { player, since: record.tick, overruled: Tick(0), before: None };
            self.tenures.insert(id, tenure);
        }
        Ok(())
    }

    /// An authority reads its own last write, or else what the one before it left.
    pub fn check_view(
        &self,
        record: &Record,
        client: &Client,
        player: PlayerId,
        id: ObjectId,
    ) -> Result<(), Violation> {
        let tenure =
            record.living(id).and(self.tenures.get(&id)).filter(|own| own.player == player);
        let author = self.authors.get(&(player, id)).filter(|own| own.is_heeded());
        let Some((tenure, author)) = tenure.zip(author).filter(|_| client.has_authority(id)) else {
            return Ok(());
        };
        for (node, values) in writable(record, id) {
            let last = author.offers.get(&node.id).and_then(|offers| offers.last());
            let expected = last.map_or(values.newest(), |(_, last)| last);
            let state = State::shown(client, id, node);
            require!(
                state.as_ref() == Some(expected)
                    || node.modes == Modes::MIGRATE && author.was_overruled
                    || !knows(record, client, node)
                    || !tenure.has_held(record, id, node),
                OneWriter,
                "{player} writes {id}, and reads `{}` as {state:?} and not {expected:?}",
                node.name
            );
        }
        Ok(())
    }
}
