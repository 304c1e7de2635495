use smallvec::SmallVec;

use super::ObjectId;

/// The short id under which a path crosses the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PathId(pub u32);

/// Whether a path is below a level, and not the level itself or one whose name starts alike.
pub(crate) fn is_in_level(path: &str, level: &str) -> bool {
    path.strip_prefix(level).is_some_and(|rest| rest.starts_with('/'))
}

/// All that a create says about an object besides its state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub archetype: Option<PathId>,
    pub level: Option<PathId>,
    /// The object's stable name, as a path below its level.
    pub placed: Option<PathId>,
    pub resources: SmallVec<[PathId; 4]>,
    pub parent: Option<ObjectId>,
    /// It has had a sub-object, or has changed its parent.
    pub has_relatives: bool,
    /// On a replica, only those that every create so far has listed.
    pub children: Vec<ObjectId>,
    /// The key under which its owner has predicted it. No other player is sent it.
    pub predicted: Option<u64>,
}

impl Origin {
    /// Whether it says nothing.
    #[inline]
    pub fn is_blank(&self) -> bool {
        !self.may_wait()
            && self.placed.is_none()
            && self.parent.is_none()
            && self.children.is_empty()
            && self.predicted.is_none()
    }

    /// What a client must load before it shows the object.
    pub fn needs(&self) -> impl Iterator<Item = PathId> {
        self.level.into_iter().chain(self.archetype).chain(self.resources.iter().copied())
    }

    /// Whether a client may hold the object back although it has all its units. If so, the client
    /// reports how far it is.
    pub fn may_wait(&self) -> bool {
        self.has_relatives || self.needs().next().is_some()
    }

    pub fn paths(&self) -> impl Iterator<Item = PathId> {
        self.needs().chain(self.placed)
    }
}
