//! A worker's connections, by their handles.

use quinn_proto::ConnectionHandle;
use syncgrove::Outbox;

use super::guest::Guest;
use crate::cache::prefetch;

/// The endpoint reuses handles, so they are dense. The last slot is never empty.
#[derive(Default)]
pub(super) struct Guests(Vec<Option<Box<Guest>>>);

impl Guests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every handle is below this.
    pub fn slots(&self) -> usize {
        self.0.len()
    }

    fn get(&self, handle: ConnectionHandle) -> Option<&Guest> {
        self.0.get(handle.0)?.as_deref()
    }

    pub fn get_mut(&mut self, handle: ConnectionHandle) -> Option<&mut Guest> {
        self.0.get_mut(handle.0)?.as_deref_mut()
    }

    pub fn insert(&mut self, handle: ConnectionHandle, guest: Box<Guest>) {
        self.0.resize_with(self.0.len().max(handle.0 + 1), || None);
        self.0[handle.0] = Some(guest);
    }

    pub fn remove(&mut self, handle: ConnectionHandle) {
        self.0[handle.0] = None;
        while self.0.pop_if(|slot| slot.is_none()).is_some() {}
    }

    /// Prefetches for the guests that are served next. It goes in stages, because each has the
    /// addresses that the one after it needs.
    pub fn prefetch(&self, next: impl Iterator<Item = ConnectionHandle>, outbox: Option<&Outbox>) {
        let mut next = next.map(|handle| self.get(handle));
        let [first, second, third] = std::array::from_fn(|_| next.next().flatten());
        if let (Some(guest), Some(outbox)) = (first, outbox) {
            guest.prefetch_datagrams(outbox);
        }
        second.into_iter().for_each(Guest::prefetch_parts);
        // A guest has more cache lines than a core can wait for, so one round misses some.
        second.into_iter().chain(third).for_each(prefetch);
    }
}
