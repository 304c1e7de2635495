//! What the game has chosen for a player.

use smallvec::SmallVec;

use super::stored::{Fault, Reader, Writer};
use crate::ids::{GroupId, WorldId};
use crate::limits::MAX_VIEWPOINTS;
use crate::server::world::{Viewer, Viewpoint};

const SHIFT_BITS: u32 = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PlayerState {
    pub world: WorldId,
    /// Sorted.
    pub groups: Vec<GroupId>,
    pub viewpoints: SmallVec<[Viewpoint; 1]>,
}

fn numbers(viewpoint: Option<&Viewpoint>) -> [u64; 4] {
    let Some(&Viewpoint { position: [x, y, z], radius }) = viewpoint else { return [0; 4] };
    [x, y, z, radius].map(f64::to_bits)
}

impl PlayerState {
    pub fn groups_of(viewer: &Viewer) -> Vec<GroupId> {
        let mut groups = Vec::from_iter(viewer.groups.iter().copied());
        groups.sort_unstable();
        groups
    }

    pub fn memory(&self) -> usize {
        2 * size_of::<Self>() + size_of_val(&self.groups[..]) + size_of_val(&self.viewpoints[..])
    }

    /// Takes the viewer's state, and writes the step there. Its groups count only if it is `regrouped`.
    pub fn put_step(&mut self, out: &mut Writer, viewer: &Viewer, regrouped: bool) {
        let groups = regrouped.then(|| Self::groups_of(viewer));
        out.put(&(viewer.world() != self.world).then(|| viewer.world()));
        out.put(&groups);
        out.put_each(viewer.viewpoints().iter().enumerate(), |out, (at, viewpoint)| {
            // A number that moves a little keeps its high bits, and one that was an `f32` has no low ones.
            for (new, old) in
                numbers(Some(viewpoint)).into_iter().zip(numbers(self.viewpoints.get(at)))
            {
                out.put(&(new != old));
                if new != old {
                    let shift = (new ^ old).trailing_zeros();
                    out.bits.put(shift.into(), SHIFT_BITS);
                    out.put(&((new ^ old) >> shift));
                }
            }
        });
        (self.world, self.viewpoints) = (viewer.world(), viewer.viewpoints().into());
        groups.into_iter().for_each(|groups| self.groups = groups);
    }

    pub fn take_step(&mut self, input: &mut Reader) -> Result<(), Fault> {
        self.world = input.take::<Option<_>>()?.unwrap_or(self.world);
        input.take::<Option<_>>()?.into_iter().for_each(|groups| self.groups = groups);
        let viewpoints = (0..input.bits.take_at_most(MAX_VIEWPOINTS)?).map(|at| {
            let [x, y, z, radius] = numbers(self.viewpoints.get(at)).map(|old| {
                let shift = input.bits.take_bit().then(|| input.bits.take(SHIFT_BITS));
                f64::from_bits(old ^ shift.map_or(0, |shift| input.bits.take_var() << shift))
            });
            Viewpoint { position: [x, y, z], radius }
        });
        self.viewpoints = viewpoints.collect();
        input.charge(self.memory())
    }
}
