//! The paths of archetypes, levels, placed objects and resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;
use crate::ids::{PathId, Slot, is_in_level};
use crate::limits::{MAX_PATH_BYTES, MAX_PATHS};
use crate::server::world::store::{Cell, Store};

/// An archetype's values: the words and cells of each unit.
pub(crate) struct Template {
    pub type_index: u16,
    pub units: Vec<(Vec<u32>, Vec<Cell>)>,
}

impl Template {
    /// The values that the slot's object has now.
    pub fn of(store: &Store, slot: Slot) -> Self {
        let units = store.units(slot).map(|unit| (unit.values().to_vec(), unit.cells().to_vec()));
        Self { type_index: store.slot(slot).type_index, units: units.collect() }
    }
}

pub(crate) struct Path {
    pub parent: Option<PathId>,
    pub text: Arc<str>,
    pub template: Option<Arc<Template>>,
    /// Whether an object is placed under this name.
    pub is_taken: bool,
    /// Its place in the log of destroyed names, or in that of restored ones.
    entry: Option<u64>,
}

impl Path {
    /// What it adds to its parent.
    pub fn last_part(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct Paths {
    paths: Vec<Path>,
    ids: FxHashMap<Arc<str>, PathId>,
    /// The placed objects that are gone, in the order in which they went.
    destroyed: BTreeMap<u64, PathId>,
    /// The names that were destroyed and no longer are. The two logs share their numbers.
    restored: BTreeMap<u64, PathId>,
    log_len: u64,
    /// The names that are destroyed when their despawned object stops lingering.
    doomed: FxHashSet<PathId>,
    /// The paths that have a template.
    defined: Vec<PathId>,
    /// About the memory of all that was ever interned.
    bytes: usize,
    /// While there is a feed: the names that were destroyed, doomed or restored since the last tick.
    pub(super) changed: Option<Vec<PathId>>,
}

impl Paths {
    pub fn find(&self, text: &str) -> Option<PathId> {
        self.ids.get(text).copied()
    }

    pub fn get(&self, path: PathId) -> &Path {
        &self.paths[path.0 as usize]
    }

    pub fn get_mut(&mut self, path: PathId) -> &mut Path {
        &mut self.paths[path.0 as usize]
    }

    pub fn count(&self) -> usize {
        self.paths.len()
    }

    /// Takes back the paths that a failed operation has added since there were `count`.
    #[cold]
    pub fn truncate(&mut self, count: usize) {
        self.paths.drain(count..).for_each(|path| _ = self.ids.remove(&path.text));
    }

    /// The id of a path. It, and the paths that it is nested in, are kept for the server's life.
    pub fn intern(&mut self, text: &str) -> Result<PathId, Error> {
        if let Some(path) = self.find(text) {
            return Ok(path);
        }
        Error::check_limit("bytes in a path", text.len(), MAX_PATH_BYTES)?;
        if text.split('/').any(str::is_empty) {
            return Err(Error::invalid(format!(
                "the path `{text}` has an empty part: write it like `levels/forest/door`"
            )));
        }
        let count = self.count();
        let parent = text.rsplit_once('/').map(|(parent, _)| self.intern(parent)).transpose()?;
        Error::check_limit("paths", self.count() + 1, MAX_PATHS)
            .inspect_err(|_| self.truncate(count))?;
        let (path, text) = (PathId(self.paths.len() as u32), Arc::<str>::from(text));
        self.bytes += 4 * size_of::<Path>() + text.len();
        self.ids.insert(text.clone(), path);
        self.paths.push(Path { parent, text, template: None, is_taken: false, entry: None });
        Ok(path)
    }

    pub fn memory(&self) -> usize {
        self.bytes
    }

    /// The path has no template yet.
    pub fn define(&mut self, path: PathId, template: Arc<Template>) {
        self.get_mut(path).template = Some(template);
        self.defined.push(path);
    }

    pub fn templates(&self) -> impl Iterator<Item = (PathId, &Arc<Template>)> {
        self.defined.iter().filter_map(|&path| Some((path, self.get(path).template.as_ref()?)))
    }

    /// The names that are destroyed, or will be once their object stops lingering.
    pub fn destroyed(&self) -> impl Iterator<Item = PathId> {
        self.destroyed.values().chain(&self.doomed).copied()
    }

    pub fn is_destroyed(&self, path: PathId) -> bool {
        self.doomed.contains(&path)
            || self.get(path).entry.is_some_and(|own| self.destroyed.contains_key(&own))
    }

    fn note(&mut self, path: PathId) {
        self.changed.iter_mut().for_each(|changed| changed.push(path));
    }

    pub fn destroy(&mut self, path: PathId) {
        self.note(path);
        if let Some(entry) = self.get(path).entry {
            self.destroyed.remove(&entry);
            self.restored.remove(&entry);
        }
        let entry = self.next_entry(path);
        self.destroyed.insert(entry, path);
    }

    /// Takes back the name's destruction, also one that is still to come.
    pub fn restore(&mut self, path: PathId) {
        self.note(path);
        self.doomed.remove(&path);
        if self.get(path).entry.is_some_and(|entry| self.destroyed.remove(&entry).is_some()) {
            let entry = self.next_entry(path);
            self.restored.insert(entry, path);
        }
    }

    fn next_entry(&mut self, path: PathId) -> u64 {
        self.log_len += 1;
        self.get_mut(path).entry = Some(self.log_len);
        self.log_len
    }

    /// Frees the name of an object that is despawned, but lingers.
    pub fn doom(&mut self, path: PathId) {
        self.get_mut(path).is_taken = false;
        self.doomed.insert(path);
        self.note(path);
    }

    /// An object that had this name has stopped lingering.
    pub fn destroy_if_doomed(&mut self, path: PathId) {
        if self.doomed.remove(&path) {
            self.destroy(path);
        }
    }

    /// The number of the newest entry in either log.
    pub fn log_len(&self) -> u64 {
        self.log_len
    }

    /// The entries of the log of destroyed names after `seen`.
    #[inline]
    pub fn destroyed_after(&self, seen: u64) -> impl Iterator<Item = (u64, PathId)> {
        self.destroyed.range(seen + 1..).map(|(&entry, &path)| (entry, path))
    }

    /// The entries of the log of restored names after `seen`.
    #[inline]
    pub fn restored_after(&self, seen: u64) -> impl Iterator<Item = (u64, PathId)> {
        self.restored.range(seen + 1..).map(|(&entry, &path)| (entry, path))
    }

    /// Forgets which objects of a level were destroyed.
    pub fn restore_level(&mut self, level: &str) {
        let is_inside = |path: &PathId| is_in_level(&self.get(*path).text, level);
        let restored: Vec<_> = self.destroyed().filter(is_inside).collect();
        restored.into_iter().for_each(|path| self.restore(path));
    }
}
