//! What the game has loaded, and its own copies of placed objects.

use super::{Client, ClientEvent};
use crate::ids::{ObjectId, is_in_level};

impl Client {
    /// Says that a resource is loaded. It may be said before any object needs it.
    pub fn resource_ready(&mut self, path: &str) {
        self.set_resource(path, true);
    }

    /// Says that a resource or level is no longer loaded. Objects that need it follow their type's
    /// `ResourcePolicy` as if they had just arrived.
    pub fn resource_unloaded(&mut self, path: &str) {
        self.set_resource(path, false);
    }

    fn set_resource(&mut self, path: &str, is_ready: bool) {
        let Some(joined) = &mut self.joined else {
            if is_ready {
                self.early_resources.insert(path.into())
            } else {
                self.early_resources.remove(path)
            };
            return;
        };
        joined.replica.notifications.is_wanted = !joined.held.is_empty();
        joined.replica.set_resource(path, is_ready, self.now);
        joined.follow_notifications(&mut self.link.channels, self.now);
        self.follow_predictions();
    }

    /// Says that a resource cannot be loaded. The objects that wait for it are cancelled, and the next
    /// one that needs it asks again.
    pub fn resource_failed(&mut self, path: &str) {
        let waiting = self.joined.as_mut().map(|joined| joined.replica.fail_resource(path));
        waiting.into_iter().flatten().for_each(|object| self.cancel_spawn(object));
    }

    /// Gives up on an object until it enters the scope again. If the game has it, it is despawned.
    pub fn cancel_spawn(&mut self, object: ObjectId) {
        if let Some(joined) = &mut self.joined {
            joined.replica.notifications.is_wanted = !joined.held.is_empty();
            joined.replica.cancel(object);
            joined.follow_notifications(&mut self.link.channels, self.now);
        }
        self.follow_predictions();
    }

    /// Registers the game's own copy of an object that is placed in a level, under a key of its
    /// choice. The object's `Spawned` or `Destroyed` event then has that key, until a `Destroyed` has
    /// ended the copy. Do this before saying that the level is ready.
    pub fn place(&mut self, level: &str, name: &str, key: u64) {
        let path = format!("{level}/{name}");
        match &mut self.joined {
            Some(joined) => joined.replica.paths.place(&path, key, &mut joined.replica.events),
            None => _ = self.early_placed.insert(path.into(), key),
        }
    }

    /// Forgets the copies that were registered for a level, and says that it is no longer loaded.
    pub fn unload_level(&mut self, level: &str) {
        match &mut self.joined {
            Some(joined) => {
                joined.replica.paths.unplace(level);
                joined.drop_events(|event| {
                    matches!(event, ClientEvent::Destroyed { path, placed: Some(_) } if is_in_level(path, level))
                });
            }
            None => self.early_placed.retain(|path, _| !is_in_level(path, level)),
        }
        self.resource_unloaded(level);
    }
}
