//! The still world, made again from its seed, and a replica's differences from it.

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use syncgrove::{Client, ObjectId};

use super::Still;
use crate::object::Object;
use crate::sight::{LEAVE_FACTOR, distance};
use crate::workload::POSITION_STEP;
use crate::{Seeded, Source};

pub(super) struct Truth {
    world: Seeded,
    /// Every slot with its position, sorted by x. The server's ids are unknown here, so a copy is
    /// matched with its original by where it is.
    places: Vec<([f64; 3], u32)>,
}

impl Truth {
    pub fn of(still: &Still) -> Result<Self> {
        let mut world = still.recipe.world()?;
        (0..still.frames).for_each(|_| _ = world.advance());
        let slots = 0..world.plan().slots as u32;
        let mut places: Vec<_> = slots.map(|slot| (world.position(slot), slot)).collect();
        places.sort_unstable_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        Ok(Self { world, places })
    }

    /// The objects that the player lacks, has without right, or has with a wrong value. One that is
    /// in the wrong place counts twice: as lacking, and as having no right.
    pub fn mismatches(&self, seat: usize, client: &Client) -> Result<u32> {
        ensure!(seat < self.world.plan().players, "the world has no player {seat}");
        let radius = self.world.plan().view_radius.unwrap_or(f64::INFINITY);
        let eye = self.world.eye(seat).unwrap_or_default();
        let mut held = FxHashSet::default();
        let mut is_rightly_held = |object: ObjectId| {
            let position = client.get(object, Object::MOTION)?.position.map(f64::from);
            let is_right = |&slot: &u32| self.world.is_right(client, object, slot);
            let near = || self.within(position, 2.0 * f64::from(POSITION_STEP));
            let slot = near().find(is_right).or_else(|| near().next())?;
            let is_in_reach = distance(eye, self.world.position(slot)) <= radius * LEAVE_FACTOR;
            Some(held.insert(slot) && is_in_reach && is_right(&slot))
        };
        let wrong =
            client.objects().filter(|&object| is_rightly_held(object) != Some(true)).count();
        let missing = self.within(eye, radius).filter(|slot| !held.contains(slot)).count();
        Ok((wrong + missing) as u32)
    }

    fn within(&self, centre: [f64; 3], radius: f64) -> impl Iterator<Item = u32> {
        let first = self.places.partition_point(|(place, _)| place[0] < centre[0] - radius);
        (self.places[first..].iter())
            .take_while(move |(place, _)| place[0] <= centre[0] + radius)
            .filter(move |&&(place, _)| distance(centre, place) <= radius)
            .map(|&(_, slot)| slot)
    }
}
