//! The wait that ends in a `Synced` event.

use super::Presence;
use crate::ids::ViewId;
use crate::server::world::World;

#[derive(Clone, Copy, Default)]
pub(super) enum SyncWait {
    #[default]
    Idle,
    /// It begins with the next update.
    Requested,
    /// It waits for the `awaited` lanes and removes, and for this many entries of the log of placed
    /// objects. An awaited lane that leaves unacknowledged is replaced by its remove, as its create
    /// may have been all that would end the slot's last object. Nothing else adds to the wait.
    Begun { log_len: u64 },
}

impl Presence {
    /// Waits for the scope as the next update leaves it, in place of any earlier wait.
    pub fn request_sync(&mut self) {
        self.sync = SyncWait::Requested;
    }

    #[inline]
    pub(super) fn begin_requested_sync(&mut self, world: &World) {
        if matches!(self.sync, SyncWait::Requested) {
            self.sync = SyncWait::Begun { log_len: world.paths.log_len() };
            self.removes.await_all();
            self.successors.iter_mut().for_each(|next| next.await_all());
            for view in (0..self.views.len() as u32).map(ViewId) {
                self.views.progress_mut(view).awaited = self.views.scope(view);
            }
        }
    }

    /// Ends the wait if the player has all that it was for, and says whether it did.
    #[inline]
    pub fn finish_sync(&mut self, world: &World) -> bool {
        let SyncWait::Begun { log_len } = self.sync else { return false };
        // A successor's remove is queued only once this tick is packed.
        let awaits_remove =
            self.removes.has_awaited() || self.successors.iter().any(|next| next.has_awaited());
        let mut views = (0..self.views.len() as u32).map(ViewId);
        let is_done = views.all(|view| self.has_awaited(world, view))
            && !awaits_remove
            && self.paths.has_told(world, log_len);
        if is_done {
            self.sync = SyncWait::Idle;
        }
        is_done
    }

    /// Strikes off the view's awaited lanes that have arrived, and says whether that was all.
    fn has_awaited(&mut self, world: &World, view: ViewId) -> bool {
        let awaited = self.views.progress(view).awaited;
        if awaited.is_empty() {
            return true;
        }
        let block = world.block(self.views.block(view));
        let arrived = awaited & self.views.arrived(view, block);
        let is_held_up = |lane: usize| self.may_lack_sub_objects(world, block.slot(lane));
        let held_up = (arrived & block.traits.leading & block.traits.related).filter(is_held_up);
        let left = awaited & !arrived | held_up;
        self.views.progress_mut(view).awaited = left;
        left.is_empty()
    }
}
