//! Deals what has happened in a tick to the regions.

use rustc_hash::FxHashSet;

use super::format::{FeedRegion, Globals, Record};
use super::{Feed, all_globals};
use crate::ids::{Slot, Tick, Time};
use crate::schema::Layout;
use crate::server::world::{BlockKey, FeedLog, Region, World};

/// The region of an object without a parent, which belongs in blocks of this key.
pub(super) fn region_of(world: &World, slot: Slot, key: BlockKey) -> FeedRegion {
    match key {
        BlockKey::Wide(world) => FeedRegion::World { world },
        BlockKey::Near(world, region) => {
            let [x, y] = Region::area_of(region.cell());
            FeedRegion::Area { world, x, y }
        }
        BlockKey::Apart | BlockKey::Following(_) => FeedRegion::Apart {
            edge: world.owner(slot).map_or(0, |owner| world.viewers[owner.slot()].edge),
        },
    }
}

/// The seal, which sets the clocks, did not see the object.
fn set_clocks(Record { state, .. }: &mut Record, layout: &Layout, now: Time) {
    let tables = layout.object_type(state.type_index).tables.clone();
    for (table, (words, _)) in tables.zip(&mut state.units) {
        let nodes = layout.table(table).nodes.iter();
        let clocks = nodes.filter_map(|node| Some(node.start + node.smoothing?.clock));
        clocks.for_each(|at| words[at] = now.as_millis() as u32);
    }
}

impl Feed {
    pub(super) fn sort(&mut self, world: &mut World, simulated: Time) {
        let mut log = world.take_log();
        self.sort_objects(world, &mut log);
        for mut record in std::mem::take(&mut self.dying) {
            set_clocks(&mut record, world.store.layout(), simulated);
            let id = self.roster.find_or_add(self.graves[&record.object]);
            self.job(id).events.dying.push(record);
        }
        for call in std::mem::take(&mut self.calls) {
            let grave = || self.roster.find(*self.graves.get(&call.call.object)?);
            if let Some(id) = self.roster.region_of(call.call.object).or_else(grave) {
                self.job(id).events.calls.push(call);
            }
        }
        self.called = FxHashSet::default();
        for player in std::mem::take(&mut self.joined) {
            let id = self
                .roster
                .find_or_add(FeedRegion::Players { edge: world.viewers[player.slot()].edge });
            self.job(id).events.joined.push(player);
        }
        self.sort_globals(world, log);
    }

    fn sort_objects(&mut self, world: &World, log: &mut FeedLog) {
        let store = &world.store;
        for &object in &log.gone {
            self.generation = self.generation.max(object.generation());
            self.roster
                .leave(object)
                .into_iter()
                .for_each(|id| self.job(id).events.left.push((object, true)));
        }
        // Their records have all there is to say of them. A load has too many to look up.
        let (mut arrived, keeps) =
            (FxHashSet::default(), log.retied.len() + log.woken.len() + log.changed.len() > 0);
        log.retied.sort_unstable();
        log.retied.dedup();
        for &slot in log.placed.iter().chain(&log.retied).filter(|&&slot| store.is_live(slot)) {
            let top = world.top_level(slot);
            let region = region_of(world, top, world.block(store.leading_lane(top).block()).key);
            if self
                .roster
                .region_of(store.id_at(slot))
                .is_some_and(|id| self.roster[id].region == region)
            {
                continue;
            }
            let to = self.roster.find_or_add(region);
            for member in world.family(slot).into_iter().filter(|&member| store.is_live(member)) {
                let object = store.id_at(member);
                match self.roster.region_of(object) {
                    Some(from) if from == to => continue,
                    Some(from) => self.job(from).events.left.push((object, false)),
                    None => self.generation = self.generation.max(object.generation()),
                }
                self.roster.enter(object, to);
                self.job(to).events.arrived.push(member);
                arrived.extend(keeps.then_some(member));
            }
        }
        let stayed = |feed: &Self, slot: Slot| {
            feed.roster.region_of(store.id_at(slot)).filter(|_| !arrived.contains(&slot))
        };
        for &slot in &log.retied {
            stayed(self, slot).into_iter().for_each(|id| self.job(id).events.retied.push(slot));
        }
        for &(table, slot) in &log.woken {
            stayed(self, slot)
                .into_iter()
                .for_each(|id| self.job(id).events.woken.push((table, slot)));
        }
        log.changed.sort_unstable_by_key(|&(slot, place)| (slot, place.table, place.bit));
        log.changed.dedup_by_key(|&mut (slot, place)| (slot, place.table, place.bit));
        for &(slot, place) in &log.changed {
            stayed(self, slot)
                .into_iter()
                .for_each(|id| self.job(id).events.changed.push((slot, place)));
        }
    }

    fn sort_globals(
        &mut self,
        world: &World,
        FeedLog { groups, mut names, templates, .. }: FeedLog,
    ) {
        self.generation = groups.iter().map(|id| id.generation()).fold(self.generation, u32::max);
        let (id, generation) = (self.roster.find_or_add(FeedRegion::Global), self.generation);
        let is_older = std::mem::replace(&mut self.told_generation, generation) == generation;
        if self.roster[id].changed == Tick(0) {
            self.job(id).events.globals = Some(all_globals(world, generation));
        } else if !is_older || groups.len() + names.len() + templates.len() > 0 {
            names.sort_unstable();
            names.dedup();
            let paths = &world.paths;
            let templates = templates.into_iter().map(|id| paths.get(id));
            self.job(id).events.globals = Some(Globals {
                generation,
                groups: groups.into_iter().map(|id| (id, world.groups.kind(id))).collect(),
                names: names
                    .into_iter()
                    .map(|id| (paths.get(id).text.clone(), paths.is_destroyed(id)))
                    .collect(),
                templates: templates
                    .filter_map(|own| Some((own.text.clone(), own.template.clone()?)))
                    .collect(),
            });
        }
    }
}
