//! Takes players' writes into the store, where the game can still overrule them before the tick.

use super::VERBATIM;
use super::grants::{Grant, Grants, held_nodes, stored_migrating_words};
use crate::bits::{BitReader, Malformed};
use crate::error::Error;
use crate::ids::{ObjectId, PlayerId, Time};
use crate::limits::MAX_WRITTEN_MOTION;
use crate::schema::{Key, Modes, NodeLayout};
use crate::server::world::World;
use crate::server::world::store::Store;
use crate::wire::{self, Verdict};

/// A sample is taken to be at most this old, in milliseconds.
const MAX_SAMPLE_AGE: i32 = 2000;
/// And at most this early: after a late tick, the simulation's time is behind the player's by that much.
const MAX_SAMPLE_LEAD: i32 = 20;

/// What became of a player's write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Intake {
    /// The game hears of each such write, as it may ingest and judge several times between two ticks.
    Changed,
    /// It changed nothing.
    Taken,
    /// Overtaken by a later write, a correction or a hand-over.
    Stale,
    /// It had a number that would spoil the poses of others. The writer is told.
    Refused,
}

pub(crate) struct Write<'a> {
    pub player: PlayerId,
    pub object: ObjectId,
    pub epoch: u32,
    pub serial: u64,
    pub is_last: bool,
    pub body: &'a [u8],
}

/// Whether motion without a range has become NaN, infinite, or so large that blending it could
/// overflow. What the server wrote itself may stay, and other fields mean what the game says.
fn gains_wild_number(node: &NodeLayout, before: &[u32], after: &[u32]) -> bool {
    let tame = -MAX_WRITTEN_MOTION..=MAX_WRITTEN_MOTION;
    node.set.defs.iter().enumerate().filter(|(_, def)| def.role.is_some()).any(|(field, _)| {
        let numbers = |words| node.unbounded_reals(field, words);
        numbers(before)
            .zip(numbers(after))
            .any(|(old, new)| !tame.contains(&new) && old.to_bits() != new.to_bits())
    })
}

/// Where a node's unit is among the writable ones of the object.
fn writable_index(store: &Store, object: ObjectId, node: &NodeLayout) -> Option<usize> {
    store
        .layout()
        .writable_units(store.slot(object.slot()).type_index)
        .position(|(table, _)| table == node.table)
}

impl Grants {
    fn grant_mut(&mut self, object: ObjectId) -> Option<&mut Grant> {
        self.by_object.get_mut(&object)?.grant.as_mut()
    }

    pub fn take_write(
        &mut self,
        world: &mut World,
        write: Write,
        simulated: Time,
    ) -> Result<Intake, Malformed> {
        let Write { player, object, epoch, serial, is_last, body } = write;
        let is_own = |grant: &&mut Grant| {
            grant.player == player
                && !grant.is_collected
                && epoch.wrapping_sub(grant.first_epoch)
                    <= grant.epoch.wrapping_sub(grant.first_epoch)
        };
        let (Some(grant), Ok(slot)) =
            (self.grant_mut(object).filter(is_own), world.store.find(object))
        else {
            return Ok(Intake::Stale);
        };
        let is_overruled = epoch != grant.epoch;
        if is_overruled || serial <= grant.serial {
            grant.is_collected = is_last;
            // A last write that crossed a verdict still has the only copy of the migrate-only nodes.
            if !(is_last && grant.given == stored_migrating_words(&world.store, object)) {
                return Ok(Intake::Stale);
            }
        }
        let is_taken = |node: &&NodeLayout| {
            node.modes == Modes::MIGRATE || node.modes.contains(Modes::UPDATE) && !is_overruled
        };
        let audience_bits = world.rule(&world.viewers[player.slot()], object.slot()).audience_bits;
        let (schema, input) = (world.store.schema().clone(), &mut BitReader::new(body));
        let units = schema.layout().writable_units(slot.type_index).map(|(table, unit)| {
            let before = world.store.unit(object.slot(), table).values().to_vec();
            let mut after = before.clone();
            let nodes =
                wire::take_nodes(input, unit, &mut after)? & held_nodes(unit, audience_bits);
            Ok((unit, nodes, before, after))
        });
        let mut units = units.collect::<Result<Vec<_>, Malformed>>()?;
        (grant.serial, grant.is_collected) = (serial, is_last);
        let is_wild = units.iter().any(|(unit, nodes, before, after)| {
            let mut taken = unit.nodes_in(*nodes).filter(is_taken);
            taken.any(|node| gains_wild_number(node, &before[node.words()], &after[node.words()]))
        });
        if is_wild {
            self.overrule(object, Verdict::Rejected).expect("the player has authority");
            return Ok(Intake::Refused);
        }
        let mut has_changed = false;
        for (unit, nodes, before, after) in &mut units {
            for node in unit.nodes_in(*nodes).filter(is_taken) {
                let (before, after) = (&before[node.words()], &mut after[node.words()]);
                let clock = node.smoothing.map(|smoothing| smoothing.clock);
                if (0..node.len).any(|at| before[at] != after[at] && Some(at) != clock) {
                    let millis = simulated.as_millis() as u32;
                    clock.into_iter().for_each(|at| {
                        let age = millis.wrapping_sub(after[at]) as i32;
                        after[at] =
                            millis.wrapping_sub(age.clamp(-MAX_SAMPLE_LEAD, MAX_SAMPLE_AGE) as u32)
                    });
                    world.store.write(object.slot(), node.place(), after, VERBATIM);
                    has_changed = true;
                }
            }
        }
        if !has_changed {
            return Ok(Intake::Taken);
        }
        grant
            .before
            .get_or_insert_with(|| units.into_iter().map(|(_, _, before, _)| before).collect());
        Ok(Intake::Changed)
    }

    /// The words of a writable node before the player's writes that no tick has sent yet.
    pub fn before_write(
        &self,
        store: &Store,
        object: ObjectId,
        node: &NodeLayout,
    ) -> Option<&[u32]> {
        let before = self.by_object.get(&object)?.grant.as_ref()?.before.as_ref()?;
        Some(&before[writable_index(store, object, node)?][node.words()])
    }

    /// Makes a node's present value the one that the player's unsent writes are judged against, so
    /// that rejecting them does not undo the server's teleport.
    pub fn keep_on_reject(
        &mut self,
        store: &Store,
        object: ObjectId,
        key: Key,
    ) -> Result<(), Error> {
        let slot = store.find(object)?;
        let node = store.layout().node(slot.type_index, key, false)?;
        let before = self.grant_mut(object).and_then(|grant| grant.before.as_mut());
        if let Some((before, index)) = before.zip(writable_index(store, object, node)) {
            let words = &store.unit(object.slot(), node.table).values()[node.words()];
            before[index][node.words()].copy_from_slice(words);
        }
        Ok(())
    }

    /// Has the writer told the server's state, and fences off what it writes until it knows.
    pub fn overrule(&mut self, object: ObjectId, verdict: Verdict) -> Result<(), Error> {
        let epoch = self.epochs.wrapping_add(1);
        let grant = self
            .grant_mut(object)
            .ok_or_else(|| Error::invalid(format!("no player has authority over {object}")))?;
        (grant.epoch, grant.verdict) = (epoch, Some(verdict));
        self.epochs = epoch;
        Ok(())
    }

    /// Undoes the player's writes that no tick has sent yet.
    pub fn reject(&mut self, store: &mut Store, object: ObjectId) -> Result<(), Error> {
        let (slot, schema) = (store.find(object)?, store.schema().clone());
        self.overrule(object, Verdict::Rejected)?;
        let before =
            self.grant_mut(object).and_then(|grant| grant.before.take()).unwrap_or_default();
        for ((_, unit), words) in schema.layout().writable_units(slot.type_index).zip(before) {
            unit.nodes.iter().for_each(|node| {
                store.write(object.slot(), node.place(), &words[node.words()], VERBATIM)
            });
        }
        Ok(())
    }
}
