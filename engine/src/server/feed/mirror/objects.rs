//! A mirror's spawns, despawns and relations.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::writes::write_state;
use super::{Mirroring, SLOT_BYTES};
use crate::error::DisconnectReason;
use crate::ids::{ObjectId, Origin, Slot, Tick, ticks_in};
use crate::server::Server;
use crate::server::feed::format::{Fault, Names, News, Record, Ties};
use crate::server::feed::roster::RegionId;
use crate::server::world::store::Life;
use crate::server::world::{Paths, Relevance};

fn origin_of(paths: &mut Paths, names: &Names, type_index: u16) -> Result<Origin, Fault> {
    let mut intern = |text: &Arc<str>| paths.intern(text);
    let origin = Origin {
        archetype: names.archetype.as_ref().map(&mut intern).transpose()?,
        level: names.level.as_ref().map(&mut intern).transpose()?,
        placed: names.placed.as_ref().map(&mut intern).transpose()?,
        resources: names.resources.iter().map(intern).collect::<Result<_, _>>()?,
        ..Origin::default()
    };
    let is_defined =
        |path| paths.get(path).template.as_ref().is_some_and(|own| own.type_index == type_index);
    if origin.archetype.is_none_or(is_defined) { Ok(origin) } else { Err(Fault::Malformed) }
}

impl Server {
    /// Frees a despawned object at once. The players who still had calls to run on it are told.
    fn evict(&mut self, slot: Slot) {
        let holders = self.sessions.iter().filter(|own| own.calls.holds.contains_key(&slot));
        for player in Vec::from_iter(holders.map(|own| own.player)) {
            self.end_session(player, DisconnectReason::TooFarBehind);
        }
        self.world.free(slot);
    }
}

impl Mirroring {
    /// `regions` are those of the objects that have arrived. Returns the objects that are to be
    /// despawned after the tick's calls.
    pub(super) fn apply_objects(
        &mut self,
        server: &mut Server,
        News { left, arrived, mut dying, ties, changes, .. }: News,
        regions: &[RegionId],
    ) -> Result<Vec<ObjectId>, Fault> {
        let slots =
            arrived.iter().chain(&dying).map(|own| own.object.slot().index()).max().unwrap_or(0);
        if slots > self.max_bytes / SLOT_BYTES {
            return Err(Fault::TooLarge);
        } else if slots >= server.config.max_objects {
            return Err(Fault::TooMany(server.config.max_objects));
        }
        left.iter().for_each(|&(object, _)| _ = self.roster.leave(object));
        arrived.iter().zip(regions).for_each(|(own, &id)| self.roster.enter(own.object, id));
        // An origin that is full cannot spare a slot, and then only its last object is of use.
        dying.sort_by_key(|own| (own.object.slot(), Reverse(own.object)));
        dying.dedup_by_key(|own| own.object.slot());
        dying.retain(|own| {
            self.roster.member(own.object.slot()).is_none_or(|member| member <= own.object)
        });
        let doomed = FxHashSet::from_iter(dying.iter().map(|own| own.object));
        let missing = left
            .iter()
            .filter(|(own, _)| self.roster.region_of(*own).is_none() && !doomed.contains(own));
        let (gone, strays): (Vec<_>, Vec<_>) = missing.partition(|&&(_, is_gone)| is_gone);
        strays.into_iter().try_for_each(|(object, _)| self.hide(server, object))?;

        // A move between parents is a cycle or too deep for a moment, unless all leave theirs first.
        let records = || arrived.iter().chain(&dying);
        let all_ties = || {
            ties.iter()
                .map(|(object, ties)| (*object, ties))
                .chain(records().map(|own| (own.object, &own.ties)))
        };
        for (object, ties) in all_ties() {
            if server.parent(object).is_some_and(|parent| Some(parent) != ties.parent()) {
                server.set_parent(object, None)?;
            }
        }
        gone.into_iter().for_each(|(object, _)| self.despawn(server, object));
        let mut new = Vec::new();
        for record in records() {
            new.extend(self.take_record(server, record)?.then_some((record.object, &record.ties)));
        }
        // Sub-objects that are spawned with their parent arrive with it.
        let mut orphans = Vec::new();
        new.iter().try_for_each(|&own| self.attach(server, own, (&doomed, &mut orphans)))?;
        new.iter().for_each(|&(object, _)| _ = server.finish_spawn(object));
        for (object, ties) in all_ties() {
            self.attach(server, (object, ties), (&doomed, &mut orphans))?;
            if server.contains(object) {
                self.tie(server, object.slot(), ties)?;
            }
        }
        orphans.into_iter().try_for_each(|object| self.hide(server, object))?;
        changes.into_iter().try_for_each(|change| self.write_change(&mut server.world, change))?;
        let kept = ticks_in(server.config.max_lag, server.config.tick_rate);
        self.free_strays(server, server.current_tick().back(kept));
        Ok(dying.iter().map(|own| own.object).collect())
    }

    /// Says whether the object is new.
    fn take_record(&mut self, server: &mut Server, record: &Record) -> Result<bool, Fault> {
        let (Record { object, state, names, .. }, schema) = (record, server.schema().clone());
        let slot = object.slot();
        match server.world.store.last_in(slot) {
            _ if object.generation() == 0 => return Err(Fault::Malformed),
            Some((last, _)) if last.generation() > object.generation() => {
                return Err(Fault::Malformed);
            }
            None => {}
            Some((_, entry)) if entry.life == Life::Free => {}
            Some((last, entry)) if last == *object => {
                if entry.life != Life::Live || entry.type_index != state.type_index {
                    return Err(Fault::Malformed);
                }
                self.strays.remove(&slot);
                return write_state(&mut server.world.store, schema.layout(), slot, state)
                    .map(|()| false);
            }
            Some((last, _)) => {
                self.despawn(server, last);
                if server.world.store.find_kept(last).is_some() {
                    server.evict(slot);
                }
            }
        }
        let world = &mut server.world;
        let origin =
            names.as_ref().map(|names| origin_of(&mut world.paths, names, state.type_index));
        world.begin_mirrored(*object, state.type_index, origin.transpose()?);
        for (table, (words, cells)) in world.store.tables_of(slot).zip(&state.units) {
            world.store.fill(slot, table, words, cells);
        }
        self.check_room(server).map(|()| true)
    }

    /// An object that is `doomed`, and cannot get to its parent, is added to the `orphans`.
    fn attach(
        &mut self,
        server: &mut Server,
        (object, ties): (ObjectId, &Ties),
        (doomed, orphans): (&FxHashSet<ObjectId>, &mut Vec<ObjectId>),
    ) -> Result<(), Fault> {
        let Some(parent) = ties.parent() else { return Ok(()) };
        if server.set_parent(object, Some(parent)).is_ok() {
            return Ok(());
        }
        if doomed.contains(&object) {
            orphans.push(object);
            return Ok(());
        }
        // What the origin has despawned no longer counts against its limits, and here it may.
        let world = &server.world;
        world.store.find(object).and(world.store.find(parent))?;
        let below = world.family(object.slot()).into_iter().map(|slot| world.store.id_at(slot));
        for own in Vec::from_iter(below.chain(world.children(parent.slot()).iter().copied())) {
            if doomed.contains(&own) {
                self.despawn(server, own);
            }
            if server.world.store.find_kept(own).is_some_and(|own| own.life == Life::Lingering) {
                server.evict(own.slot());
            }
        }
        Ok(server.set_parent(object, Some(parent))?)
    }

    /// All but the parent.
    fn tie(&mut self, server: &mut Server, slot: Slot, ties: &Ties) -> Result<(), Fault> {
        let world = &mut server.world;
        world.edit_settings(slot, |own| {
            (own.world, own.relevance, own.is_asleep) =
                (ties.world, ties.relevance, ties.is_asleep);
            (own.importance, own.level) = (ties.importance, ties.level as u8);
        });
        if ties.links.is_some()
            || world.relations(slot).is_some()
            || self.claims.contains_key(&slot)
        {
            let links = ties.links.as_deref().cloned().unwrap_or_default();
            // The last ties of a despawned object can name a group that was removed after it.
            match links.inherits_audience {
                true => world.inherit_audience(slot),
                false => world.set_audience(
                    slot,
                    links.audience.filter(|&id| world.groups.check(id).is_ok()),
                )?,
            }
            let before = Vec::from_iter(
                world.relations(slot).into_iter().flat_map(|own| &own.groups).copied(),
            );
            for id in before.into_iter().filter(|id| links.groups.binary_search(id).is_err()) {
                world.set_in_group(id, slot, false)?;
            }
            links.groups.iter().for_each(|&id| _ = world.set_in_group(id, slot, true));
            self.claim(world, slot, links.claims);
        }
        self.weigh(world, slot)
    }

    /// Takes the object out of every scope.
    fn hide(&mut self, server: &mut Server, object: ObjectId) -> Result<(), Fault> {
        if server.contains(object) {
            server.set_parent(object, None)?;
            self.tie(
                server,
                object.slot(),
                &Ties { relevance: Relevance::Owner, ..Ties::default() },
            )?;
            self.strays.insert(object.slot(), server.current_tick());
            self.stray_order.push_back((server.current_tick(), object));
        }
        Ok(())
    }

    /// Frees the objects that have been strays since `tick` or longer.
    pub fn free_strays(&mut self, server: &mut Server, tick: Tick) {
        while let Some((since, object)) = self.stray_order.pop_front_if(|own| own.0 <= tick) {
            if self.strays.get(&object.slot()) == Some(&since) {
                self.despawn(server, object);
            }
        }
    }

    /// Whether the object exists, and is up to date.
    pub fn has(&self, server: &Server, object: ObjectId) -> bool {
        server.contains(object) && !self.strays.contains_key(&object.slot())
    }

    pub(super) fn despawn(&mut self, server: &mut Server, object: ObjectId) {
        if !server.contains(object) {
            return;
        }
        for member in server.world.family(object.slot()) {
            if self.strays.remove(&member).is_some() {
                server.world.drop_name(member);
            }
            self.roster.leave(server.world.store.id_at(member));
            self.drop_claims(member);
            self.set_weight(member, 0);
        }
        server.despawn(object).expect("it exists");
    }
}
