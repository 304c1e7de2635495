//! Holds a mirror against its origin.

use std::collections::BTreeSet;

use super::Mirroring;
use crate::ids::{ObjectId, PathId};
use crate::server::Server;
use crate::server::feed::digest::hash_state;
use crate::server::feed::format::{Names, PlayerState, Ties};
use crate::server::world::World;

fn spawned(World { store, .. }: &World) -> impl Iterator<Item = ObjectId> {
    store.objects().filter(|object| store.is_live(object.slot()))
}

fn differ<T: PartialEq + std::fmt::Debug>(
    what: impl FnOnce() -> String,
    [own, true_one]: [T; 2],
) -> Result<(), String> {
    match own == true_one {
        true => Ok(()),
        false => Err(format!("{}: the mirror has {own:?}, and the origin {true_one:?}", what())),
    }
}

impl Mirroring {
    /// Names the first difference.
    pub fn compare(&self, mirror: &Server, origin: &Server) -> Result<(), String> {
        let worlds = [&mirror.world, &origin.world];
        let mut objects = [spawned(worlds[0]), spawned(worlds[1])];
        loop {
            let pair = objects.each_mut().map(Iterator::next);
            differ(|| "the next object".into(), pair)?;
            let Some(object) = pair[0] else { break };
            let slot = object.slot();
            let state = |World { store, .. }: &World| {
                (store.slot(slot).type_index, hash_state(store, slot, true))
            };
            differ(|| format!("the type and the hash of {object}"), worlds.map(state))?;
            differ(
                || format!("the paths of {object}"),
                worlds.map(|world| Names::of(world, slot)),
            )?;
            let mut ties = worlds.map(|world| Ties::of(world, slot));
            ties[0].links.get_or_insert_default().claims =
                self.claims.get(&slot).cloned().unwrap_or_default();
            ties[1].links.get_or_insert_default();
            differ(|| format!("the relations of {object}"), ties)?;
        }
        let texts = |world: &World, paths: &mut dyn Iterator<Item = PathId>| {
            BTreeSet::from_iter(paths.map(|path| world.paths.get(path).text.clone()))
        };
        differ(|| "the groups".into(), worlds.map(|world| Vec::from_iter(world.groups.iter())))?;
        differ(
            || "the destroyed names".into(),
            worlds.map(|own| texts(own, &mut own.paths.destroyed())),
        )?;
        let archetypes = |own: &World| texts(own, &mut own.paths.templates().map(|own| own.0));
        differ(|| "the archetypes".into(), worlds.map(archetypes))?;
        let players = [BTreeSet::from_iter(self.players()), BTreeSet::from_iter(origin.players())];
        differ(|| "the players".into(), players)?;
        origin.players().try_for_each(|player| {
            let viewer = &origin.world.viewers[player.slot()];
            let (world, groups) = (viewer.world(), PlayerState::groups_of(viewer));
            let state = PlayerState { world, groups, viewpoints: viewer.viewpoints().into() };
            differ(|| player.to_string(), [self.state_of(player), Some(&state)])
        })
    }
}
