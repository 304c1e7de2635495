//! The units that one player predicts. They are sent in every tick, changed or not, so that the
//! player can tell a move that was blocked from no news.

use super::views::Views;
use crate::bits::Malformed;
use crate::ids::ObjectId;
use crate::limits::MAX_PREDICTED_OBJECTS;
use crate::server::world::World;

/// Sorted by object, with a bit for each of its units.
#[derive(Default)]
pub(crate) struct Predicted(Vec<(ObjectId, u16)>);

impl Predicted {
    pub fn set(&mut self, object: ObjectId, units: u16) -> Result<(), Malformed> {
        match self.0.binary_search_by_key(&object, |&(own, _)| own) {
            Ok(at) if units == 0 => _ = self.0.remove(at),
            Ok(at) => self.0[at].1 = units,
            Err(_) if units == 0 => {}
            Err(_) if self.0.len() == MAX_PREDICTED_OBJECTS => return Err(Malformed),
            Err(at) => self.0.insert(at, (object, units)),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn make_due(&mut self, world: &World, views: &mut Views) {
        if self.0.is_empty() {
            return;
        }
        self.0.retain(|&(object, _)| world.store.find(object).is_ok());
        for &(object, units) in &self.0 {
            let lanes = (0..).zip(world.store.lanes(object.slot()));
            for (_, lane) in lanes.filter(|(unit, _)| units >> unit & 1 == 1) {
                let Some(at) = views.in_scope(lane) else { continue };
                let unsent =
                    views.rules(at.view()).authored | world.block(lane.block()).traits.large;
                views.make_due(at.view(), at.mask() & views.bound(at.view()) & !unsent);
            }
        }
    }
}
