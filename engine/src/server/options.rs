//! The settings of a new player and of a new object.

use crate::ids::{ObjectId, PlayerId, WorldId};
use crate::server::player::schedule::Bandwidth;
use crate::server::world::Relevance;

/// The settings of a new player. All can be changed later.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PlayerOptions {
    /// What it may be sent.
    pub bandwidth: Bandwidth,
    /// The world that it is in.
    pub world: WorldId,
}

/// The settings of a new object.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SpawnOptions<'a> {
    /// Who has it. Without this, `Config::relevance`.
    pub relevance: Option<Relevance>,
    /// The world that it is in.
    pub world: WorldId,
    /// Without this, a sub-object has its parent's owner.
    pub owner: Option<PlayerId>,
    /// Makes it a sub-object: in scope exactly when its parent is, and despawned with it. See also
    /// `Server::set_parent` and `Server::inherit_audience`.
    pub parent: Option<ObjectId>,
    /// The path given to `Server::define_archetype`. It is a resource too.
    pub archetype: Option<&'a str>,
    /// The path of its level. It is a resource too.
    pub level: Option<&'a str>,
    /// Its stable name in its level, by which clients match it with their own copy.
    pub name: Option<&'a str>,
    /// The paths of what else a client must load for it.
    pub resources: &'a [&'a str],
    /// The key under which its owner may have spawned it ahead, with `Client::predict_spawn`.
    pub predicted: Option<u64>,
}

impl<'a> SpawnOptions<'a> {
    /// Sets [`Self::relevance`].
    #[must_use]
    pub fn relevance(self, relevance: Relevance) -> Self {
        Self { relevance: Some(relevance), ..self }
    }

    /// Sets [`Self::world`].
    #[must_use]
    pub fn world(self, world: WorldId) -> Self {
        Self { world, ..self }
    }

    /// Sets [`Self::owner`].
    #[must_use]
    pub fn owner(self, owner: PlayerId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Sets [`Self::parent`].
    #[must_use]
    pub fn parent(self, parent: ObjectId) -> Self {
        Self { parent: Some(parent), ..self }
    }

    /// Sets [`Self::archetype`].
    #[must_use]
    pub fn archetype(self, path: &'a str) -> Self {
        Self { archetype: Some(path), ..self }
    }

    /// Sets [`Self::level`].
    #[must_use]
    pub fn level(self, path: &'a str) -> Self {
        Self { level: Some(path), ..self }
    }

    /// Sets [`Self::level`] and [`Self::name`].
    #[must_use]
    pub fn placed(self, level: &'a str, name: &'a str) -> Self {
        Self { level: Some(level), name: Some(name), ..self }
    }

    /// Sets [`Self::owner`] and [`Self::predicted`].
    #[must_use]
    pub fn predicted(self, player: PlayerId, key: u64) -> Self {
        Self { owner: Some(player), predicted: Some(key), ..self }
    }

    /// Sets [`Self::resources`].
    #[must_use]
    pub fn resources(self, resources: &'a [&'a str]) -> Self {
        Self { resources, ..self }
    }
}

/// [`SpawnOptions`] that borrow nothing.
pub(crate) struct OwnedSpawnOptions {
    /// Without its paths.
    plain: SpawnOptions<'static>,
    paths: Option<Box<OwnedPaths>>,
}

struct OwnedPaths {
    archetype: Option<String>,
    level: Option<String>,
    name: Option<String>,
    resources: Vec<String>,
}

impl OwnedSpawnOptions {
    #[inline]
    pub fn new(options: SpawnOptions) -> Self {
        let SpawnOptions {
            relevance,
            world,
            owner,
            parent,
            archetype,
            level,
            name,
            resources,
            predicted,
        } = options;
        let paths = (archetype.or(level).or(name).is_some() || !resources.is_empty()).then(|| {
            let [archetype, level, name] =
                [archetype, level, name].map(|path| path.map(String::from));
            Box::new(OwnedPaths {
                archetype,
                level,
                name,
                resources: resources.iter().map(|&path| path.into()).collect(),
            })
        });
        Self {
            plain: SpawnOptions {
                relevance,
                world,
                owner,
                parent,
                predicted,
                ..SpawnOptions::default()
            },
            paths,
        }
    }

    #[inline]
    pub fn borrowed<R>(&self, with: impl FnOnce(SpawnOptions) -> R) -> R {
        let Some(paths) = &self.paths else { return with(self.plain) };
        with(SpawnOptions {
            archetype: paths.archetype.as_deref(),
            level: paths.level.as_deref(),
            name: paths.name.as_deref(),
            resources: &paths.resources.iter().map(String::as_str).collect::<Vec<_>>(),
            ..self.plain
        })
    }
}
