//! The paths that the server has named, and which of them the game has loaded or placed.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::events::ClientEvent;
use crate::bits::{BitReader, Malformed};
use crate::ids::{ObjectId, Origin, PathId};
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
}

#[derive(Default)]
pub(crate) struct Paths {
    paths: FxHashMap<PathId, Path>,
    ids: FxHashMap<Arc<str>, PathId>,
    template_words: usize,
    /// What the game has said, also of paths that the server has not named yet.
    pub ready: FxHashSet<Box<str>>,
    pub placed: FxHashMap<Box<str>, u64>,
    /// The names that the server has reported destroyed.
    destroyed: FxHashSet<PathId>,
}

impl Paths {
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
        origin.placed.into_iter().for_each(|path| _ = self.destroyed.remove(&path));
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
        let placed = self.placed_key(id);
        let path = self.paths.get_mut(&id).ok_or(Malformed)?;
        path.is_doomed = !path.users.is_empty();
        if !path.is_doomed {
            events.push_back(ClientEvent::Destroyed { path: path.text.clone(), placed });
            self.destroyed.insert(id);
        }
        Ok(())
    }

    /// Registers the game's own copy. If the server has already destroyed it, says so again.
    pub fn place(&mut self, text: &str, key: u64, events: &mut VecDeque<ClientEvent>) {
        self.placed.insert(text.into(), key);
        if let Some(&id) = self.ids.get(text).filter(|id| self.destroyed.contains(id)) {
            let _ = self.destroy(id, events);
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
        let Some(path) = self
            .ids
            .get(text)
            .and_then(|id| self.paths.get_mut(id))
            .filter(|path| path.is_ready != is_ready)
        else {
            return Vec::new();
        };
        (path.is_ready, path.is_requested) = (is_ready, !is_ready && !path.users.is_empty());
        events.extend(
            path.is_requested.then(|| ClientEvent::ResourceNeeded { path: path.text.clone() }),
        );
        path.users.iter().copied().collect()
    }
}
