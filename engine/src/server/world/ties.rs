//! What links an object to particular players: its owner, its groups, and overrides.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::World;
use super::eyes::Viewpoint;
use super::groups::GroupKind;
use crate::ids::{GroupId, ObjectId, Origin, PlayerId, WorldId};
use crate::schema::Standing;
use crate::server::world::store::Life;

/// Which players have an object before groups and overrides are counted. Its owner always does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relevance {
    /// Every player in its world.
    #[default]
    Always,
    /// The players in its world with a viewpoint near it. For a type without a position: `Always`.
    Near,
    /// None: only its groups and `Visibility::Shown` reveal it.
    Listed,
    /// None, whatever groups and overrides say.
    Owner,
}

/// Overrides the rules for one player and one object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// Relevance and groups decide.
    #[default]
    ByRules,
    /// In scope at any distance and in any world.
    Shown,
    /// Out of scope, even for its owner.
    Hidden,
}

/// Why an object is not in a player's scope.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Exclusion {
    /// Its spawn is not finished.
    Deferred,
    /// It is hidden from this player.
    Hidden,
    /// It is for its owner only.
    NotOwner,
    /// It is listed, and no group or override of this player reveals it.
    NotListed,
    /// It is in another world.
    OtherWorld,
    /// The player has no viewpoint.
    NoViewpoint,
    /// It is beyond the radius of every viewpoint.
    OutOfRange {
        /// To the nearest viewpoint, in metres.
        distance: f64,
    },
}

#[derive(Default)]
pub(crate) struct Ties {
    pub owner: Option<PlayerId>,
    /// The group whose members get its group-only nodes.
    pub audience: Option<GroupId>,
    pub groups: SmallVec<[GroupId; 2]>,
    /// The slots of the players who have a [`Mark`] on it.
    pub marked: FxHashSet<u32>,
    pub origin: Origin,
    /// It was despawned, and only the players with calls on it or its sub-objects keep it.
    pub is_lingering: bool,
}

/// What is special about one object for one player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mark {
    pub visibility: Visibility,
    pub importance: i8,
    /// The player writes it, and is not sent its own writes.
    pub is_author: bool,
}

/// What the game has chosen for one player.
#[derive(Default)]
pub(crate) struct Viewer {
    pub player: Option<PlayerId>,
    pub world: WorldId,
    pub viewpoints: SmallVec<[Viewpoint; 1]>,
    pub groups: FxHashSet<GroupId>,
    /// By slot.
    pub marks: FxHashMap<u32, Mark>,
    owned: FxHashSet<u32>,
    /// The slots whose [`Rule`] may have changed in this tick.
    pub stale: Vec<u32>,
}

/// What an object's ties mean for one player.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rule {
    pub is_shown: bool,
    /// In scope if it is near.
    pub is_spotted: bool,
    pub standing: Standing,
    pub mark: Mark,
}

impl World {
    #[inline]
    pub fn ties(&self, slot: u32) -> Option<&Ties> {
        self.settings(slot).is_tied.then(|| self.ties.get(&slot)).flatten()
    }

    pub(super) fn ties_mut(&mut self, slot: u32) -> &mut Ties {
        if !std::mem::replace(&mut self.settings[slot as usize].is_tied, true) {
            self.describe_lanes(slot);
        }
        self.ties.entry(slot).or_default()
    }

    #[inline]
    pub fn origin(&self, slot: u32) -> Option<&Origin> {
        self.ties(slot).map(|ties| &ties.origin)
    }

    pub fn parent(&self, slot: u32) -> Option<ObjectId> {
        self.origin(slot)?.parent
    }

    /// The slot, then those of its parent, its parent's parent and so on.
    pub fn lineage(&self, slot: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(slot), |&slot| self.parent(slot).map(ObjectId::slot))
    }

    pub fn owner(&self, slot: u32) -> Option<PlayerId> {
        self.ties(slot)?.owner
    }

    pub fn rule(&self, viewer: &Viewer, slot: u32) -> Rule {
        let Some(ties) = self.ties(slot) else { return Rule::default() };
        let is_owner = ties.owner.is_some() && ties.owner == viewer.player;
        let mark = viewer.marks.get(&slot).copied().unwrap_or_default();
        let is_open = self.settings(slot).relevance != Relevance::Owner;
        let is_in = |kind| {
            let joined = ties.groups.iter().filter(|&id| is_open && viewer.groups.contains(id));
            joined.filter_map(|&id| self.groups.get(id)).any(|group| group.kind == kind)
        };
        Rule {
            is_shown: is_owner
                || is_open && mark.visibility == Visibility::Shown
                || is_in(GroupKind::Anywhere),
            is_spotted: is_in(GroupKind::Nearby),
            standing: Standing::new(
                is_owner,
                ties.audience.is_some_and(|id| viewer.groups.contains(&id)),
            ),
            mark,
        }
    }

    /// What the rules say as of now. An object within the hysteresis counts as out of range.
    pub fn exclusion(&self, viewer: &Viewer, slot: u32) -> Option<Exclusion> {
        if self.store.slot(slot).life == Life::Deferred {
            return Some(Exclusion::Deferred);
        }
        let slot = self.lineage(slot).last().unwrap_or(slot);
        let (rule, settings) = (self.rule(viewer, slot), self.settings(slot));
        let position = self.position(slot).filter(|_| settings.relevance != Relevance::Always);
        match settings.relevance {
            _ if rule.mark.visibility == Visibility::Hidden => Some(Exclusion::Hidden),
            _ if rule.is_shown => None,
            Relevance::Owner => Some(Exclusion::NotOwner),
            Relevance::Listed if !rule.is_spotted || position.is_none() => {
                Some(Exclusion::NotListed)
            }
            _ if settings.world != viewer.world && settings.world != WorldId::ALL => {
                Some(Exclusion::OtherWorld)
            }
            _ => {
                let position = position?;
                let mut nearest = None;
                for viewpoint in &viewer.viewpoints {
                    let distance = self.grid.distance(viewpoint, position);
                    if distance <= viewpoint.radius {
                        return None;
                    }
                    nearest = Some(distance.min(nearest.unwrap_or(distance)));
                }
                Some(
                    nearest.map_or(Exclusion::NoViewpoint, |distance| Exclusion::OutOfRange {
                        distance,
                    }),
                )
            }
        }
    }

    /// Has every player with a tie to the object look at it again.
    pub(super) fn mark_stale(&mut self, slot: u32) {
        let Some(ties) =
            self.settings[slot as usize].is_tied.then(|| self.ties.get(&slot)).flatten()
        else {
            return;
        };
        let players = ties.marked.iter().copied().chain(ties.owner.map(PlayerId::slot));
        players.for_each(|player| self.viewers[player as usize].stale.push(slot));
        ties.groups
            .iter()
            .chain(&ties.audience)
            .for_each(|&group| self.groups.mark_stale(group, slot));
    }

    pub fn edit_mark(&mut self, player: PlayerId, slot: u32, edit: impl FnOnce(&mut Mark)) {
        let viewer = &mut self.viewers[player.slot() as usize];
        let before = viewer.marks.get(&slot).copied().unwrap_or_default();
        let mut mark = before;
        edit(&mut mark);
        if mark == before {
            return;
        }
        viewer.stale.push(slot);
        if mark == Mark::default() {
            viewer.marks.remove(&slot);
            self.ties_mut(slot).marked.remove(&player.slot());
        } else {
            viewer.marks.insert(slot, mark);
            self.ties_mut(slot).marked.insert(player.slot());
        }
    }

    /// Gives the object and its sub-objects to `owner`.
    pub fn set_owner(&mut self, slot: u32, owner: Option<PlayerId>) {
        let ties = self.ties_mut(slot);
        let (before, children) =
            (std::mem::replace(&mut ties.owner, owner), ties.origin.children.clone());
        for (player, owns) in before
            .map(|player| (player, false))
            .into_iter()
            .chain(owner.map(|player| (player, true)))
        {
            let viewer = &mut self.viewers[player.slot() as usize];
            viewer.stale.push(slot);
            if owns {
                viewer.owned.insert(slot)
            } else {
                viewer.owned.remove(&slot)
            };
        }
        children.into_iter().for_each(|child| self.set_owner(child.slot(), owner));
    }

    pub fn add_viewer(&mut self, player: PlayerId, world: WorldId) {
        let slot = player.slot() as usize;
        self.viewers.resize_with(self.viewers.len().max(slot + 1), Viewer::default);
        self.viewers[slot] = Viewer { player: Some(player), world, ..Viewer::default() };
    }

    /// Its objects stay, without an owner.
    pub fn remove_viewer(&mut self, player: PlayerId) {
        let viewer = std::mem::take(&mut self.viewers[player.slot() as usize]);
        viewer.owned.iter().for_each(|&slot| self.ties_mut(slot).owner = None);
        viewer.marks.keys().for_each(|&slot| _ = self.ties_mut(slot).marked.remove(&player.slot()));
        viewer.groups.iter().for_each(|&id| {
            _ = self.groups.get_mut(id).map(|group| group.members.remove(&player.slot()))
        });
    }

    /// Cuts the ties of an object that is about to be freed, and returns where it came from.
    pub(super) fn untie(&mut self, slot: u32) -> Option<Origin> {
        let ties = std::mem::take(&mut self.settings[slot as usize].is_tied)
            .then(|| self.ties.remove(&slot))
            .flatten()?;
        ties.marked
            .iter()
            .for_each(|&player| _ = self.viewers[player as usize].marks.remove(&slot));
        ties.owner
            .into_iter()
            .for_each(|owner| _ = self.viewers[owner.slot() as usize].owned.remove(&slot));
        for &id in ties.groups.iter().chain(&ties.audience) {
            let _ = self
                .groups
                .get_mut(id)
                .map(|group| (group.objects.remove(&slot), group.audience_of.remove(&slot)));
        }
        Some(ties.origin)
    }
}
