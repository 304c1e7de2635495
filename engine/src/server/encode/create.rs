//! Gathers what a create says about an object besides its state.

use std::borrow::Cow;

use crate::bits::BitWriter;
use crate::ids::Origin;
use crate::schema::{NodeLayout, Standing, UnitLayout};
use crate::server::world::store::{Life, Row};
use crate::server::world::{Block, World};
use crate::wire::{self, CreateHead};

pub(super) fn put_create(
    world: &World,
    (block, lane): (&Block, usize),
    (unit, row): (&UnitLayout, Row),
    standing: Standing,
    out: &mut BitWriter,
    count: impl FnMut(&NodeLayout, usize),
) {
    let (store, slot) = (&world.store, block.slots[lane]);
    let origin = block
        .tied
        .has(lane)
        .then(|| world.origin(slot))
        .flatten()
        .filter(|&origin| *origin != Origin::default());
    let origin = origin.map(|origin| {
        // A sub-object that is despawned on its own is not waited for, although some may yet get it.
        let is_listed = |slot| {
            store.slot(slot).life != Life::Deferred
                && !world.ties(slot).is_some_and(|ties| ties.is_lingering)
        };
        let children = origin.children.iter().copied().filter(|child| is_listed(child.slot()));
        if children.clone().count() == origin.children.len() {
            return Cow::Borrowed(origin);
        }
        Cow::Owned(Origin { children: children.collect(), ..origin.clone() })
    });
    let template =
        origin.as_ref().and_then(|origin| world.paths.get(origin.archetype?).template.as_ref());
    let template = template.map(|template| &template.units[usize::from(unit.index)].0[..]);
    CreateHead { object: store.id_at(slot), table: row.table(), standing, origin }
        .write(out, store.layout());
    if !unit.is_large {
        wire::put_created(out, unit, standing, (row.values(), template), count);
    }
}
