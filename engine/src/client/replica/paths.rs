//! The paths that the server has named, and which of them the game has loaded or placed.

use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::events::ClientEvent;
use crate::bits::{BitReader, Malformed};
use crate::ids::{ObjectId, Origin, PathId, is_in_level};
use crate::limits::{MAX_PATH_BYTES, MAX_PATHS};
use crate::schema::{Layout, UnitLayout};
use crate::wire;

/// The most that a server can make a client keep in templates.
const MAX_TEMPLATE_WORDS: usize = 16 << 20;

struct Path {
    text: Arc<str>,
    /// An archetype's type, and the words of each of its small units.
    template: Option<(u16, Vec<Vec<u32>>)>,
    /// The objects that have arrived and need it, or are placed under it.
    users: BTreeSet<ObjectId>,
    is_ready: bool,
    is_requested: bool,
    /// It is to be reported as destroyed once its object has gone.
    is_doomed: bool,
    /// The game has unloaded it before, so as a level it may be played again.
    was_unloaded: bool,
}

#[derive(Default)]
pub(crate) struct KnownPaths {
    paths: FxHashMap<PathId, Path>,
    ids: FxHashMap<Arc<str>, PathId>,
    template_words: usize,
    /// What the game has said, also of paths that the server has not named yet.
    pub ready: FxHashSet<Box<str>>,
    pub placed: FxHashMap<Box<str>, u64>,
    /// The names that the server has reported destroyed.
    destroyed: FxHashSet<PathId>,
    /// Those of them that the game has placed again, each with the `Recheck` that will settle it.
    doubted: FxHashMap<PathId, u64>,
    /// The serials of the newest `Recheck` that is needed, and of the newest that was sent.
    wanted_recheck: u64,
    sent_recheck: u64,
}

impl KnownPaths {
    pub fn define(
        &mut self,
        path: PathId,
        parent: Option<PathId>,
        last_part: &[u8],
    ) -> Result<(), Malformed> {
        let last_part = str::from_utf8(last_part).map_err(|_| Malformed)?;
        let text: Arc<str> = match parent {
            Some(parent) => format!("{}/{last_part}", self.text(parent).ok_or(Malformed)?).into(),
            None => last_part.into(),
        };
        if text.len() > MAX_PATH_BYTES
            || path.0 as usize >= MAX_PATHS
            || self.paths.contains_key(&path)
        {
            return Err(Malformed);
        }
        let is_ready = self.ready.contains(&*text);
        self.ids.insert(text.clone(), path);
        self.paths.insert(
            path,
            Path {
                text,
                template: None,
                users: BTreeSet::new(),
                is_ready,
                is_requested: false,
                is_doomed: false,
                was_unloaded: false,
            },
        );
        Ok(())
    }

    pub fn define_template(
        &mut self,
        path: PathId,
        type_index: u16,
        body: &[u8],
        layout: &Layout,
    ) -> Result<(), Malformed> {
        let tables = layout.types.get(usize::from(type_index)).ok_or(Malformed)?.tables.clone();
        let input = &mut BitReader::new(body);
        let units = tables.map(|table| layout.table(table)).map(|unit| {
            let mut words =
                if unit.is_large { return Ok(Vec::new()) } else { unit.defaults.clone() };
            self.template_words += words.len();
            wire::take_nodes(input, unit, &mut words).map(|_| words)
        });
        let units = units.collect::<Result<_, _>>()?;
        self.paths
            .get_mut(&path)
            .filter(|_| self.template_words <= MAX_TEMPLATE_WORDS)
            .ok_or(Malformed)?
            .template = Some((type_index, units));
        Ok(())
    }

    pub fn text(&self, path: PathId) -> Option<&Arc<str>> {
        self.paths.get(&path).map(|path| &path.text)
    }

    /// The words of the origin's archetype for this unit. Fails if it names an unknown path.
    pub(super) fn template(
        &self,
        origin: &Origin,
        unit: &UnitLayout,
    ) -> Result<Option<&[u32]>, Malformed> {
        if !origin.paths().all(|path| self.paths.contains_key(&path)) {
            return Err(Malformed);
        }
        let Some(archetype) = origin.archetype else { return Ok(None) };
        let (_, units) = self.paths[&archetype]
            .template
            .as_ref()
            .filter(|(type_index, _)| *type_index == unit.type_index)
            .ok_or(Malformed)?;
        Ok(Some(&units[usize::from(unit.index)]))
    }

    pub(super) fn is_ready(&self, path: PathId) -> bool {
        self.paths.get(&path).is_some_and(|path| path.is_ready)
    }

    pub(super) fn placed_key(&self, path: PathId) -> Option<u64> {
        self.placed.get(&**self.text(path)?).copied()
    }

    /// An object has arrived. Asks the game for what it needs.
    pub(super) fn enter(
        &mut self,
        object: ObjectId,
        origin: &Origin,
        events: &mut VecDeque<ClientEvent>,
    ) {
        for id in origin.paths() {
            let Some(path) = self.paths.get_mut(&id) else { continue };
            path.users.insert(object);
            path.is_doomed &= Some(id) != origin.placed;
            if Some(id) != origin.placed
                && !path.is_ready
                && !std::mem::replace(&mut path.is_requested, true)
            {
                events.push_back(ClientEvent::ResourceNeeded { path: path.text.clone() });
            }
        }
    }

    pub(super) fn leave(
        &mut self,
        object: ObjectId,
        origin: &Origin,
        events: &mut VecDeque<ClientEvent>,
    ) {
        for id in origin.paths() {
            let Some(path) = self.paths.get_mut(&id) else { continue };
            if path.users.remove(&object) && std::mem::take(&mut path.is_doomed) {
                let _ = self.destroy(id, events);
            }
        }
    }

    /// Reports a placed object as destroyed, after its despawn if the game still has it.
    pub fn destroy(
        &mut self,
        id: PathId,
        events: &mut VecDeque<ClientEvent>,
    ) -> Result<(), Malformed> {
        let path = self.paths.get_mut(&id).ok_or(Malformed)?;
        path.is_doomed = !path.users.is_empty();
        if !path.is_doomed {
            // The game drops its copy, so no later event may name it.
            let placed = self.placed.remove(&*path.text);
            events.push_back(ClientEvent::Destroyed { path: path.text.clone(), placed });
            self.doubted.remove(&id);
            self.destroyed.insert(id);
        }
        Ok(())
    }

    /// Takes back the name's destruction.
    pub fn restore(&mut self, id: PathId) -> Result<(), Malformed> {
        self.paths.get_mut(&id).ok_or(Malformed)?.is_doomed = false;
        self.destroyed.remove(&id);
        Ok(())
    }

    /// Registers the game's own copy. If the server has already destroyed it, says so again.
    pub fn place(&mut self, text: &str, key: u64, events: &mut VecDeque<ClientEvent>) {
        self.placed.insert(text.into(), key);
        let Some(&id) = self.ids.get(text).filter(|id| self.destroyed.contains(id)) else { return };
        let mut levels = text.match_indices('/').filter_map(|(end, _)| self.ids.get(&text[..end]));
        if levels.any(|level| self.paths[level].was_unloaded) {
            // The server may have begun the level anew, with its word of that still on the way.
            self.wanted_recheck = self.sent_recheck + 1;
            self.doubted.insert(id, self.wanted_recheck);
        } else {
            let _ = self.destroy(id, events);
        }
    }

    /// Forgets the game's copies in a level.
    pub fn unplace(&mut self, level: &str) {
        self.placed.retain(|path, _| !is_in_level(path, level));
    }

    /// The serial of a `Recheck` to send now.
    pub fn next_recheck(&mut self) -> Option<u64> {
        let before = std::mem::replace(&mut self.sent_recheck, self.wanted_recheck);
        (before < self.sent_recheck).then_some(self.sent_recheck)
    }

    /// Reports the copies that waited for this echo, and whose names were not restored before it.
    pub fn finish_recheck(&mut self, serial: u64, events: &mut VecDeque<ClientEvent>) {
        let settled = self.doubted.extract_if(|_, wanted| *wanted <= serial).map(|(id, _)| id);
        for id in BinaryHeap::from_iter(settled).into_sorted_vec() {
            if self.destroyed.contains(&id) && self.placed_key(id).is_some() {
                let _ = self.destroy(id, events);
            }
        }
    }

    /// Returns the objects that need the path, if it was asked for and is not ready.
    pub(super) fn withdraw_request(&mut self, text: &str) -> Vec<ObjectId> {
        let path = self.ids.get(text).and_then(|id| self.paths.get_mut(id));
        let Some(path) = path.filter(|path| path.is_requested) else { return Vec::new() };
        path.is_requested = false;
        path.users.iter().copied().collect()
    }

    /// Returns the objects that it matters to.
    pub(super) fn set_ready(
        &mut self,
        text: &str,
        is_ready: bool,
        events: &mut VecDeque<ClientEvent>,
    ) -> Vec<ObjectId> {
        if is_ready {
            self.ready.insert(text.into())
        } else {
            self.ready.remove(text)
        };
        let Some(path) = self.ids.get(text).and_then(|id| self.paths.get_mut(id)) else {
            return Vec::new();
        };
        path.was_unloaded |= !is_ready;
        if path.is_ready == is_ready {
            return Vec::new();
        }
        (path.is_ready, path.is_requested) = (is_ready, !is_ready && !path.users.is_empty());
        events.extend(
            path.is_requested.then(|| ClientEvent::ResourceNeeded { path: path.text.clone() }),
        );
        path.users.iter().copied().collect()
    }
}
