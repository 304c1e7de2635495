//! The objects that the game spawns ahead of the server.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Slot, Tick};
use crate::limits::MAX_PREDICTED_OBJECTS;

/// No server has this many objects.
const OWN_SLOT: Slot = Slot(u32::MAX - 1);

/// An object that this client has spawned ahead of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PredictedSpawn {
    /// Its id on this client, for `predicted`, `predict` and `blended`. It stays when the copy comes.
    pub object: ObjectId,
    /// Its type.
    pub object_type: ObjectType,
    /// What the game has named it.
    pub key: u64,
    /// The server's object, once that has arrived. Calls and events name this one.
    pub copy: Option<ObjectId>,
}

pub(super) struct Spawn {
    pub public: PredictedSpawn,
    /// In the server's schema.
    pub type_index: u16,
    pub born: Tick,
    /// A rollback has gone to before its birth, and the replay has not spawned it again.
    pub is_undone: bool,
    /// The tick in which the game has despawned it. No rollback takes that back.
    pub died: Option<Tick>,
    /// When it was refused, or its copy was gone. It is remembered so that a replay cannot revive it.
    pub ended: Option<Tick>,
}

impl Spawn {
    pub fn is_alive(&self, tick: Tick) -> bool {
        let is_born = !self.is_undone || self.public.copy.is_some() && self.born < tick;
        is_born && self.ended.is_none() && self.died.is_none_or(|died| tick < died)
    }
}

#[derive(Default)]
pub(super) struct Spawns {
    /// In the order of their first spawn.
    by_id: BTreeMap<ObjectId, Spawn>,
    by_key: FxHashMap<u64, ObjectId>,
    by_copy: FxHashMap<ObjectId, ObjectId>,
    last_generation: u32,
}

impl Spawns {
    #[inline]
    pub fn get(&self, object: ObjectId) -> Option<&Spawn> {
        self.by_id.get(&object)
    }

    pub fn get_mut(&mut self, object: ObjectId) -> Option<&mut Spawn> {
        self.by_id.get_mut(&object)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Spawn> {
        self.by_id.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Spawn> {
        self.by_id.values_mut()
    }

    #[inline]
    pub fn is_copy(&self, object: ObjectId) -> bool {
        self.by_copy.contains_key(&object)
    }

    /// The spawn with this key. A new one is undone.
    pub fn entry(
        &mut self,
        key: u64,
        of: (ObjectType, u16),
        born: Tick,
    ) -> Result<&mut Spawn, Error> {
        let (object_type, type_index) = of;
        let object = match self.by_key.get(&key) {
            Some(&object) => object,
            None => {
                // Those that have ended count too, for a few seconds.
                Error::check_limit(
                    "predicted spawns",
                    self.by_id.len() + 1,
                    4 * MAX_PREDICTED_OBJECTS,
                )?;
                self.last_generation = self.last_generation.checked_add(1).unwrap_or(1);
                ObjectId::new(OWN_SLOT, self.last_generation)
            }
        };
        self.by_key.insert(key, object);
        let public = PredictedSpawn { object, object_type, key, copy: None };
        let new = Spawn { public, type_index, born, is_undone: true, died: None, ended: None };
        match self.by_id.entry(object).or_insert(new) {
            spawn if spawn.type_index == type_index => Ok(spawn),
            _ => {
                Err(Error::invalid(format!("a predicted object of another type has the key {key}")))
            }
        }
    }

    /// The server's object for a key has arrived with its state as of `tick`, before or after the
    /// game's own. False if the key stands for something else, or was refused.
    pub fn take_copy(
        &mut self,
        (key, copy): (u64, ObjectId),
        of: (ObjectType, u16),
        tick: Tick,
    ) -> bool {
        let Ok(spawn) = self.entry(key, of, tick) else { return false };
        let was_refused =
            spawn.ended.is_some() && spawn.died.is_none() && spawn.public.copy.is_none();
        if was_refused || *spawn.public.copy.get_or_insert(copy) != copy {
            return false;
        }
        (spawn.is_undone, spawn.ended) = (false, None);
        let object = spawn.public.object;
        self.by_copy.insert(copy, object);
        true
    }

    pub fn forget_ended(&mut self, before: Tick) {
        self.by_id.retain(|_, spawn| {
            let is_kept = spawn.ended.is_none_or(|ended| ended >= before);
            if !is_kept {
                self.by_key.remove(&spawn.public.key);
                spawn.public.copy.iter().for_each(|copy| _ = self.by_copy.remove(copy));
            }
            is_kept
        });
    }
}
