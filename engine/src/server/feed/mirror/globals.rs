//! A mirror's groups, archetypes and destroyed names.

use rustc_hash::FxHashSet;

use super::Mirroring;
use super::writes::weigh_cells;
use crate::server::Server;
use crate::server::feed::format::{Fault, Globals};
use crate::server::world::Groups;

impl Mirroring {
    /// What objects may name. `is_whole` says that there are no other groups.
    pub(super) fn define(
        &mut self,
        server: &mut Server,
        globals: &Globals,
        is_whole: bool,
    ) -> Result<(), Fault> {
        self.generation = globals.generation;
        let world = &mut server.world;
        let kept = FxHashSet::from_iter(globals.groups.iter().map(|own| own.0));
        let others = world
            .groups
            .iter()
            .take_while(|_| is_whole)
            .map(|own| own.0)
            .filter(|id| !kept.contains(id));
        let removed = globals.groups.iter().filter(|own| own.1.is_none()).map(|own| own.0);
        // One that was made and removed in one tick is unknown here.
        Vec::from_iter(others.chain(removed)).into_iter().for_each(|id| _ = world.remove_group(id));
        for (id, kind) in globals.groups.iter().filter_map(|&(id, kind)| Some((id, kind?))) {
            if id.slot() as usize > self.max_bytes / Groups::GROUP_BYTES {
                return Err(Fault::TooLarge);
            }
            world.groups.create_as(id, kind)?;
        }
        for (text, template) in &globals.templates {
            let world = &mut server.world;
            let path = world.paths.intern(text)?;
            if world.paths.get(path).template.is_none() {
                let layout = world.store.layout();
                let units =
                    layout.object_type(template.type_index).tables.clone().zip(&template.units);
                let weights = units.map(|(table, (words, cells))| {
                    size_of_val(&words[..]) + weigh_cells(layout.table(table), cells)
                });
                self.bytes += weights.sum::<usize>();
                world.paths.define(path, template.clone());
            }
            self.check_room(server)?;
        }
        Ok(())
    }

    /// It comes last in a tick, as spawns and despawns change names too.
    pub(super) fn rename(
        &mut self,
        server: &mut Server,
        globals: &Globals,
        is_whole: bool,
    ) -> Result<(), Fault> {
        let mut destroyed = FxHashSet::default();
        for (text, is_destroyed) in &globals.names {
            let paths = &mut server.world.paths;
            let path = paths.intern(text)?;
            match is_destroyed {
                true if paths.is_destroyed(path) => {}
                true => paths.destroy(path),
                false => paths.restore(path),
            }
            destroyed.insert(path);
            self.check_room(server)?;
        }
        let paths = &mut server.world.paths;
        let others =
            paths.destroyed().take_while(|_| is_whole).filter(|path| !destroyed.contains(path));
        Vec::from_iter(others).into_iter().for_each(|path| paths.restore(path));
        Ok(())
    }
}
