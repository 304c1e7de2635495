//! What links an object to particular players: its owner, its groups, and overrides.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::World;
use super::groups::GroupKind;
use super::viewers::Viewer;
use super::{BlockKey, BlockLane};
use crate::ids::{GroupId, Origin, PlayerId, Slot, Tick, WorldId};
use crate::schema::AudienceBits;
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
pub(crate) struct Relations {
    pub owner: Option<PlayerId>,
    /// The group whose members get its group-only nodes.
    pub audience: Option<GroupId>,
    pub inherits_audience: bool,
    pub groups: FxHashSet<GroupId>,
    /// The slots of the players who have a [`Overrides`] on it.
    pub overriders: FxHashSet<u32>,
    pub origin: Origin,
    /// The tick of its last change of parent, or zero.
    pub reparented: Tick,
    /// It was despawned, and only the players with calls on it or its sub-objects keep it.
    pub is_lingering: bool,
}

/// What is special about one object for one player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overrides {
    pub visibility: Visibility,
    pub importance: i8,
    /// The player writes it, and is not sent its own writes.
    pub is_author: bool,
}

/// What an object's relations mean for one player.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rule {
    pub is_shown: bool,
    /// In scope if it is near.
    pub is_spotted: bool,
    pub audience_bits: AudienceBits,
    pub overrides: Overrides,
}

impl World {
    #[inline]
    pub fn relations(&self, slot: Slot) -> Option<&Relations> {
        self.settings(slot).has_relations.then(|| self.relations.get(&slot)).flatten()
    }

    pub(super) fn relations_mut(&mut self, slot: Slot) -> &mut Relations {
        self.note(|log| log.retied.push(slot));
        if !std::mem::replace(&mut self.settings[slot.index()].has_relations, true) {
            self.describe_lanes(slot);
        }
        self.relations.entry(slot).or_default()
    }

    #[inline]
    pub fn origin(&self, slot: Slot) -> Option<&Origin> {
        self.relations(slot).map(|relations| &relations.origin)
    }

    pub fn owner(&self, slot: Slot) -> Option<PlayerId> {
        self.relations(slot)?.owner
    }

    pub fn rule(&self, viewer: &Viewer, slot: Slot) -> Rule {
        let Some(relations) = self.relations(slot) else { return Rule::default() };
        let is_owner = relations.owner.is_some() && relations.owner == viewer.player;
        let overrides = viewer.overridden.get(&slot).copied().unwrap_or_default();
        let is_open = self.settings(slot).relevance != Relevance::Owner;
        let is_in = |kind| {
            let is_of_kind =
                |id: &GroupId| self.groups.get(*id).is_some_and(|own| own.kind == kind);
            is_open && relations.groups.intersection(&viewer.groups).any(is_of_kind)
        };
        Rule {
            is_shown: is_owner
                || is_open && overrides.visibility == Visibility::Shown
                || is_in(GroupKind::Anywhere),
            is_spotted: is_in(GroupKind::Nearby),
            audience_bits: AudienceBits::new(
                is_owner,
                relations.audience.is_some_and(|id| viewer.groups.contains(&id)),
            ),
            overrides,
        }
    }

    /// What the rules say as of now. An object within the hysteresis counts as out of range.
    pub fn exclusion(&self, viewer: &Viewer, slot: Slot) -> Option<Exclusion> {
        if self.store.slot(slot).life == Life::Deferred {
            return Some(Exclusion::Deferred);
        }
        let slot = self.top_level(slot);
        let (rule, settings) = (self.rule(viewer, slot), self.settings(slot));
        let position =
            self.store.position(slot).filter(|_| settings.relevance != Relevance::Always);
        match settings.relevance {
            _ if rule.overrides.visibility == Visibility::Hidden => Some(Exclusion::Hidden),
            _ if rule.is_shown => None,
            Relevance::Owner => Some(Exclusion::NotOwner),
            Relevance::Listed if !rule.is_spotted || position.is_none() => {
                Some(Exclusion::NotListed)
            }
            _ if settings.world != viewer.world() && settings.world != WorldId::ALL => {
                Some(Exclusion::OtherWorld)
            }
            _ => {
                let position = position?;
                let mut nearest = None;
                for viewpoint in viewer.viewpoints() {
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

    /// Lists, in order, the slot of every player who can have the object in scope, and whether it
    /// surely has.
    pub fn list_viewers(&self, slot: Slot, players: &mut Vec<(u32, bool)>) {
        let (top, viewers) = (self.top_level(slot), &self.viewers);
        let settings = self.settings(top);
        let position = self.store.position(top).filter(|_| settings.relevance != Relevance::Always);
        players.clear();
        let groups = || {
            let ids = self.relations(top).into_iter().flat_map(|relations| &relations.groups);
            ids.filter_map(|&id| self.groups.get(id))
        };
        let can_be_spotted = || groups().any(|group| group.kind == GroupKind::Nearby);
        let is_listed = settings.relevance == Relevance::Listed;
        match (settings.relevance, position) {
            _ if self.store.slot(slot).life == Life::Deferred => return,
            (Relevance::Owner, _) => {}
            (Relevance::Listed, _) if position.is_none() || !can_be_spotted() => {}
            (_, None) if settings.world == WorldId::ALL => {
                players.extend(viewers.players().map(|player| (player.slot(), true)))
            }
            (_, None) => players
                .extend(viewers.in_world(settings.world).iter().map(|&player| (player, true))),
            (_, Some(position)) => {
                for player in viewers.around(settings.world, self.grid.cell_of(position)) {
                    let is_within = |factor| self.is_within(&viewers[player], position, factor);
                    players.extend(
                        is_within(1.0 + self.grid.hysteresis)
                            .then(|| (player, !is_listed && is_within(1.0))),
                    );
                }
            }
        }
        if let Some(relations) = self.relations(top) {
            players.extend(relations.overriders.iter().map(|&player| (player, false)));
            players.extend(relations.owner.map(|owner| (owner.slot(), true)));
            for group in groups().filter(|group| group.kind == GroupKind::Anywhere) {
                let is_sure = settings.relevance != Relevance::Owner;
                players.extend(group.members.iter().map(|&player| (player, is_sure)));
            }
            // Of two entries for a player the first counts. An override can hide what is otherwise sure.
            match relations.overriders.is_empty() {
                true => players.sort_unstable_by_key(|&(player, is_sure)| (player, !is_sure)),
                false => players.sort_unstable(),
            }
        } else {
            players.sort_unstable();
        }
        players.dedup_by_key(|&mut (player, _)| player);
    }

    /// Whether the position is within `factor` times the radius of one of the viewpoints.
    #[inline]
    pub fn is_within(&self, viewer: &Viewer, position: [f64; 2], factor: f64) -> bool {
        let mut viewpoints = viewer.viewpoints().iter();
        viewpoints
            .any(|viewpoint| self.grid.distance(viewpoint, position) <= viewpoint.radius * factor)
    }

    /// Has every player with a relation to the object look at it again. For a unit that `arrived` in a
    /// lane, a large `Nearby` group needs only the players around that: the others look at its rules
    /// when they come near.
    pub(super) fn mark_stale(&mut self, slot: Slot, arrived: Option<BlockLane>) {
        let Some(relations) =
            self.settings[slot.index()].has_relations.then(|| self.relations.get(&slot)).flatten()
        else {
            return;
        };
        let around = || {
            let key = arrived.map(|at| self.store.shards()[at.block()].key);
            let Some(BlockKey::Near(world, region)) = key else {
                return None.into_iter().flatten();
            };
            Some(self.viewers.around(world, region.cell())).into_iter().flatten()
        };
        let mut looks_around = false;
        for &id in &relations.groups {
            let group = self.groups.get(id).filter(|group| group.kind == GroupKind::Nearby);
            match arrived.and(group) {
                Some(group) if group.members.len() > around().count() => looks_around = true,
                _ => self.groups.mark_stale(id, slot),
            }
        }
        let near: SmallVec<[u32; 16]> = looks_around.then(around).into_iter().flatten().collect();
        let owner = relations.owner.map(PlayerId::slot);
        for player in relations.overriders.iter().copied().chain(owner).chain(near) {
            self.viewers.mark_stale(player, slot);
        }
        relations.audience.into_iter().for_each(|group| self.groups.mark_stale(group, slot));
    }

    pub fn edit_overrides(
        &mut self,
        player: PlayerId,
        slot: Slot,
        edit: impl FnOnce(&mut Overrides),
    ) {
        let viewer = &mut self.viewers[player.slot()];
        let before = viewer.overridden.get(&slot).copied().unwrap_or_default();
        let mut overrides = before;
        edit(&mut overrides);
        if overrides == before {
            return;
        }
        self.viewers.mark_stale(player.slot(), slot);
        let viewer = &mut self.viewers[player.slot()];
        if overrides == Overrides::default() {
            viewer.overridden.remove(&slot);
            self.relations_mut(slot).overriders.remove(&player.slot());
        } else {
            viewer.overridden.insert(slot, overrides);
            self.relations_mut(slot).overriders.insert(player.slot());
        }
    }

    /// Gives the object and its sub-objects to `owner`.
    pub fn set_owner(&mut self, slot: Slot, owner: Option<PlayerId>) {
        self.replace_owner(slot, owner);
        let children = self.children(slot).to_vec();
        children.into_iter().for_each(|child| self.set_owner(child.slot(), owner));
    }

    pub(super) fn replace_owner(&mut self, slot: Slot, owner: Option<PlayerId>) {
        let relations = self.relations_mut(slot);
        let before = std::mem::replace(&mut relations.owner, owner);
        // A key means something else to every other player.
        relations.origin.predicted.take_if(|_| before.is_some() && before != owner);
        for (player, owns) in before
            .map(|player| (player, false))
            .into_iter()
            .chain(owner.map(|player| (player, true)))
        {
            self.viewers.mark_stale(player.slot(), slot);
            let viewer = &mut self.viewers[player.slot()];
            if owns {
                viewer.owned.insert(slot)
            } else {
                viewer.owned.remove(&slot)
            };
        }
    }

    /// Its objects stay, without an owner.
    pub fn remove_viewer(&mut self, player: PlayerId) {
        let viewer = self.viewers.remove(player, &self.grid);
        for &slot in &viewer.owned {
            let relations = self.relations_mut(slot);
            (relations.owner, relations.origin.predicted) = (None, None);
        }
        viewer
            .overridden
            .keys()
            .for_each(|&slot| _ = self.relations_mut(slot).overriders.remove(&player.slot()));
        viewer.groups.iter().for_each(|&id| {
            _ = self.groups.get_mut(id).map(|group| group.members.remove(&player.slot()))
        });
    }

    /// Cuts the relations of an object that is about to be freed, and returns where it came from.
    pub(super) fn cut_relations(&mut self, slot: Slot) -> Option<Origin> {
        let relations = std::mem::take(&mut self.settings[slot.index()].has_relations)
            .then(|| self.relations.remove(&slot))
            .flatten()?;
        relations
            .overriders
            .iter()
            .for_each(|&player| _ = self.viewers[player].overridden.remove(&slot));
        relations
            .owner
            .into_iter()
            .for_each(|owner| _ = self.viewers[owner.slot()].owned.remove(&slot));
        for &id in relations.groups.iter().chain(&relations.audience) {
            let _ = self
                .groups
                .get_mut(id)
                .map(|group| (group.objects.remove(&slot), group.audience_of.remove(&slot)));
        }
        Some(relations.origin)
    }
}
