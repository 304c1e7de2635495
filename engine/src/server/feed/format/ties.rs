//! All that the game has said about an object besides its state.

use std::sync::Arc;

use super::stored::{Fault, Reader, Stored, Writer, stored_enum, stored_struct};
use crate::ids::{GroupId, ObjectId, PathId, PlayerId, Slot, WorldId};
use crate::limits::{MAX_RESOURCES, MAX_UPDATE_LEVEL};
use crate::schema::Importance;
use crate::server::world::{GroupKind, Relevance, Visibility, World};

stored_enum!(Relevance { 0 Always, 1 Near, 2 Listed, 3 Owner });
stored_enum!(Visibility { 0 ByRules, 1 Shown, 2 Hidden });
stored_enum!(GroupKind { 0 Anywhere, 1 Nearby });

/// What an object is to particular players, by their ids on the origin.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Claims {
    pub owner: Option<PlayerId>,
    pub predicted: Option<u64>,
    /// Visibility and importance, sorted by player.
    pub overrides: Vec<(PlayerId, (Visibility, i8))>,
}

stored_struct!(Claims { owner, predicted, overrides });

impl Claims {
    pub fn players(&self) -> impl Iterator<Item = PlayerId> {
        self.owner.into_iter().chain(self.overrides.iter().map(|own| own.0))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Links {
    pub parent: Option<ObjectId>,
    pub audience: Option<GroupId>,
    pub inherits_audience: bool,
    /// Sorted.
    pub groups: Vec<GroupId>,
    pub claims: Claims,
}

stored_struct!(Links { parent, audience, inherits_audience, groups, claims });

/// An object's settings and relations.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ties {
    pub world: WorldId,
    pub relevance: Relevance,
    pub importance: i8,
    pub level: i8,
    pub is_asleep: bool,
    /// `None` if all of them are empty.
    pub links: Option<Box<Links>>,
}

stored_struct!(Ties { world, relevance, importance, level, is_asleep, links });

impl Ties {
    #[inline]
    pub fn of(world: &World, slot: Slot) -> Self {
        let links = world.relations(slot).map(|relations| {
            let overrides = relations.overriders.iter().filter_map(|&player| {
                let viewer = &world.viewers[player];
                let own = viewer.overridden.get(&slot).map(|own| (own.visibility, own.importance));
                viewer.player.zip(own.filter(|&own| own != Default::default()))
            });
            let mut overrides = Vec::from_iter(overrides);
            let mut groups = Vec::from_iter(relations.groups.iter().copied());
            overrides.sort_unstable_by_key(|own| own.0);
            groups.sort_unstable();
            let (owner, predicted) = (relations.owner, relations.origin.predicted);
            Links {
                parent: relations.origin.parent,
                audience: relations.audience,
                inherits_audience: relations.inherits_audience,
                groups,
                claims: Claims { owner, predicted, overrides },
            }
        });
        let settings = world.settings(slot);
        Self {
            world: settings.world,
            relevance: settings.relevance,
            importance: settings.importance,
            level: settings.level as i8,
            is_asleep: settings.is_asleep,
            links: links.filter(|own| *own != Links::default()).map(Box::new),
        }
    }

    pub fn parent(&self) -> Option<ObjectId> {
        self.links.as_ref()?.parent
    }

    pub fn is_valid(&self) -> bool {
        let overrides = self.links.iter().flat_map(|links| &links.claims.overrides);
        let steps = Importance::Lowest as i8..=Importance::Highest as i8;
        (0..=MAX_UPDATE_LEVEL as i8).contains(&self.level)
            && overrides.map(|own| own.1.1).chain([self.importance]).all(|own| steps.contains(&own))
            && self.links.iter().all(|own| own.claims.overrides.is_sorted_by(|a, b| a.0 < b.0))
    }
}

/// The paths of an object, which are fixed at its spawn.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Names {
    pub archetype: Option<Arc<str>>,
    pub level: Option<Arc<str>>,
    pub placed: Option<Arc<str>>,
    pub resources: Vec<Arc<str>>,
}

stored_struct!(Names { archetype, level, placed, resources });

impl Names {
    #[inline]
    pub fn of(world: &World, slot: Slot) -> Option<Box<Self>> {
        let origin = world.origin(slot).filter(|origin| origin.paths().next().is_some())?;
        let text = |path: PathId| world.paths.get(path).text.clone();
        let [archetype, level, placed] =
            [origin.archetype, origin.level, origin.placed].map(|path| path.map(text));
        let resources = origin.resources.iter().copied().map(text).collect();
        Some(Box::new(Self { archetype, level, placed, resources }))
    }

    pub fn is_valid(&self) -> bool {
        self.resources.len() <= MAX_RESOURCES && (self.placed.is_none() || self.level.is_some())
    }
}
