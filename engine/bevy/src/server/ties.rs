//! Parents, owners, scopes, worlds and groups. Their components are immutable, so observers find
//! every change, and no tick has to look for one.

use std::mem::take;

use bevy_app::prelude::*;
use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::QueryData;
use syncgrove::limits::{MAX_SUB_OBJECT_DEPTH, MAX_SUB_OBJECTS};
use syncgrove::{Error, GroupId, ObjectId, PlayerId, Relevance, Server};

use super::{Pending, SyncServer};
use crate::{
    AudienceGroup, Group, InGroups, InWorld, LocalPlayer, Mine, Owner, Player, Scope, SyncError,
};

/// The ancestors that are looked at. It ends a walk around a cycle, which Bevy does not forbid.
pub const MAX_DEPTH: usize = 256;

pub type HasTies = (
    Or<(
        With<ChildOf>,
        With<Children>,
        With<Owner>,
        With<Mine>,
        With<Scope>,
        With<InWorld>,
        With<InGroups>,
        With<AudienceGroup>,
    )>,
    Allow<Disabled>,
);

#[derive(QueryData)]
pub struct Ties {
    parent: Option<&'static ChildOf>,
    children: Option<&'static Children>,
    owner: Option<&'static Owner>,
    scope: Option<&'static Scope>,
    world: Option<&'static InWorld>,
    groups: Option<&'static InGroups>,
    audience: Option<&'static AudienceGroup>,
    group: Option<&'static Group>,
    player: Option<&'static Player>,
    is_local_player: Has<LocalPlayer>,
    is_mine: Has<Mine>,
}

type AllTies<'w, 's> = Query<'w, 's, Ties, Allow<Disabled>>;

/// The engine's groups, and those that each player and object has been put in.
#[derive(Default)]
pub struct Groups {
    ids: EntityHashMap<GroupId>,
    of_players: EntityHashMap<Vec<GroupId>>,
    of_objects: EntityHashMap<Vec<GroupId>>,
}

impl Groups {
    pub fn forget_object(&mut self, entity: Entity) {
        self.of_objects.remove(&entity);
    }

    pub fn forget_player(&mut self, entity: Entity) {
        self.of_players.remove(&entity);
    }

    /// Makes the group at its first use. An entity that is no group reveals nothing.
    fn id(
        &mut self,
        server: &mut Server,
        all: &AllTies,
        entity: Entity,
    ) -> Result<Option<GroupId>, Error> {
        let Some(&Group(kind)) = all.get(entity).ok().and_then(|own| own.group) else {
            return Ok(None);
        };
        if !self.ids.contains_key(&entity) {
            self.ids.insert(entity, server.create_group(kind)?);
        }
        Ok(self.ids.get(&entity).copied())
    }

    fn wanted(
        &mut self,
        server: &mut Server,
        all: &AllTies,
        of: Option<&InGroups>,
    ) -> Result<Vec<GroupId>, Error> {
        let entities = of.into_iter().flat_map(|own| &own.0);
        let mut ids = (entities.filter_map(|&group| self.id(server, all, group).transpose()))
            .collect::<Result<Vec<_>, _>>()?;
        ids.sort_unstable();
        Ok(ids)
    }
}

/// Calls `change` for each group that the entity joins, or leaves.
fn regroup(
    (known, entity): (&mut EntityHashMap<Vec<GroupId>>, Entity),
    wanted: Vec<GroupId>,
    mut change: impl FnMut(GroupId, bool) -> Result<(), Error>,
) -> Result<(), Error> {
    let before = known.remove(&entity).unwrap_or_default();
    for &group in before.iter().filter(|own| wanted.binary_search(own).is_err()) {
        // It fails if the group is dissolved.
        _ = change(group, false);
    }
    let mut joined = wanted.iter().filter(|own| before.binary_search(own).is_err());
    let outcome = joined.try_for_each(|&group| change(group, true));
    known.extend(Some((entity, wanted)).filter(|own| !own.1.is_empty()));
    outcome
}

pub fn build(app: &mut App) {
    fn follow<C: Component>(app: &mut App, list: fn(&mut Pending) -> &mut Vec<Entity>) {
        app.add_observer(move |on: On<Insert<C>>, mut own: ResMut<Pending>| {
            list(&mut own).push(on.entity)
        });
        app.add_observer(move |on: On<Remove<C>>, mut own: ResMut<Pending>| {
            list(&mut own).push(on.entity)
        });
    }
    follow::<ChildOf>(app, |own| &mut own.tied);
    follow::<Owner>(app, |own| &mut own.tied);
    follow::<Scope>(app, |own| &mut own.tied);
    follow::<InWorld>(app, |own| &mut own.tied);
    follow::<InGroups>(app, |own| &mut own.tied);
    follow::<AudienceGroup>(app, |own| &mut own.tied);
    follow::<Group>(app, |own| &mut own.groups);
}

pub fn apply(
    server: ResMut<SyncServer>,
    mut pending: ResMut<Pending>,
    all: AllTies,
    members: Query<(Entity, AnyOf<(&InGroups, &AudienceGroup)>), Allow<Disabled>>,
    mut commands: Commands,
) {
    let server = server.into_inner();
    let mut tied = take(&mut pending.tied);
    let groups: EntityHashSet = pending.groups.drain(..).collect();
    for id in groups.iter().filter_map(|group| server.groups.ids.remove(group)) {
        // It fails if the game has dissolved it through the engine.
        _ = server.transport.remove_group(id);
    }
    if !groups.is_empty() {
        tied.extend(members.iter().filter_map(|(entity, (within, audience))| {
            let mut named =
                within.into_iter().flat_map(|own| &own.0).chain(audience.map(|own| &own.0));
            named.any(|group| groups.contains(group)).then_some(entity)
        }));
    }

    // A sibling may have made room.
    let refused = take(&mut server.refused);
    tied.extend(&refused);

    // Descendants inherit, and a parent's owner overwrites theirs, so they follow it.
    let (mut seen, mut order) = (EntityHashSet::new(), Vec::new());
    while let Some(entity) = tied.pop() {
        if let Some(own) = all.get(entity).ok().filter(|_| seen.insert(entity)) {
            tied.extend(own.children.into_iter().flatten());
            if server.objects.get(entity).is_some() || own.player.is_some() || own.is_mine {
                order.push((lineage(&all, entity).count(), entity, own));
            }
        }
    }
    order.sort_by_key(|own| own.0);
    for (_, entity, own) in order {
        let (object, player) = (server.objects.get(entity), own.player.and_then(Player::id));
        let owner = lineage(&all, entity).find_map(|above| above.owner);
        let owner = owner.and_then(|owner| all.get(owner.0).ok());
        match (own.is_mine, object.and(owner.as_ref()).is_some_and(|owner| owner.is_local_player)) {
            (false, true) => _ = commands.entity(entity).try_insert(Mine),
            (true, false) => _ = commands.entity(entity).try_remove::<Mine>(),
            _ => {}
        }
        let owner = owner.and_then(|owner| owner.player?.id());
        let outcomes = [
            player.map(|player| ("Player", tie_player(server, &all, (entity, &own), player))),
            object.map(|object| ("ChildOf", place(server, &all, (entity, object), &refused))),
            object.map(|object| ("Owner", own_by(server, object, owner))),
            object.map(|object| ("InGroups", group(server, &all, (entity, &own), object))),
        ];
        for (what, outcome) in outcomes.into_iter().flatten() {
            match outcome {
                // The game has disconnected it in this tick.
                Ok(()) | Err(Error::NoSuchPlayer(_)) => {}
                Err(cause) => pending.errors.push(SyncError::new(what, entity, cause)),
            }
        }
    }
}

/// The entity and its ancestors, whether or not they are replicated.
fn lineage<'a>(all: &'a AllTies, entity: Entity) -> impl Iterator<Item = TiesItem<'a, 'a>> {
    let parent = |below: &TiesItem| all.get(below.parent?.parent()).ok();
    std::iter::successors(all.get(entity).ok(), parent).take(MAX_DEPTH)
}

/// The nearest replicated ancestor, unless a scope or a world is set below it.
fn leader(server: &SyncServer, all: &AllTies, entity: Entity) -> Option<Entity> {
    let following =
        lineage(all, entity).take_while(|own| own.scope.is_none() && own.world.is_none());
    following
        .filter_map(|own| Some(own.parent?.parent()))
        .find(|&own| server.objects.get(own).is_some())
}

fn tie_player(
    server: &mut SyncServer,
    all: &AllTies,
    (entity, own): (Entity, &TiesItem),
    player: PlayerId,
) -> Result<(), Error> {
    let SyncServer { transport, groups, .. } = server;
    transport.set_player_world(player, own.world.map(|own| own.0).unwrap_or_default())?;
    let wanted = groups.wanted(transport, all, own.groups)?;
    regroup((&mut groups.of_players, entity), wanted, |group, joins| match joins {
        true => transport.join_group(group, player),
        false => transport.leave_group(group, player),
    })
}

/// Makes the object a sub-object of its leader's, so that players have both or neither.
fn place(
    server: &mut SyncServer,
    all: &AllTies,
    (entity, object): (Entity, ObjectId),
    refused_before: &EntityHashSet,
) -> Result<(), Error> {
    let parent = leader(server, all, entity).and_then(|own| server.objects.get(own));
    if parent.is_some()
        && (server.parent(object) == parent || server.set_parent(object, parent).is_ok())
    {
        return Ok(());
    }
    if server.parent(object).is_some() {
        server.set_parent(object, None)?;
    }
    let leaders = std::iter::successors(Some(entity), |&own| leader(server, all, own));
    let root = leaders.take(MAX_DEPTH).last().and_then(|root| server.objects.get(root));
    let located = server.protocol.locator().and_then(|part| part.marker).zip(root);
    let is_located = located.is_some_and(|(marker, root)| server.get(root, marker).is_some());
    let scope = lineage(all, entity).find_map(|own| own.scope);
    let relevance = match scope.map_or(server.config().relevance, |own| own.0) {
        Relevance::Near if !is_located => Relevance::Always,
        chosen => chosen,
    };
    let world = lineage(all, entity).find_map(|own| own.world);
    server.set_world(object, world.map(|own| own.0).unwrap_or_default())?;
    // Past the engine's limits a child stands alone, which is the same only if everyone has its root.
    if parent.is_none() || relevance == Relevance::Always {
        return server.set_relevance(object, relevance);
    }
    server.set_relevance(object, Relevance::Owner)?;
    server.refused.insert(entity);
    if refused_before.contains(&entity) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "only its owner gets it, as an entity that not every player has can have {MAX_SUB_OBJECTS} \
         replicated children, and {MAX_SUB_OBJECT_DEPTH} levels of them"
    )))
}

fn own_by(server: &mut Server, object: ObjectId, owner: Option<PlayerId>) -> Result<(), Error> {
    if server.owner(object) == owner {
        return Ok(());
    }
    // The one before must lose it also if the next has just left.
    server.set_owner(object, owner).or_else(|_| server.set_owner(object, None))
}

fn group(
    server: &mut SyncServer,
    all: &AllTies,
    (entity, own): (Entity, &TiesItem),
    object: ObjectId,
) -> Result<(), Error> {
    let audience = lineage(all, entity).find_map(|above| above.audience);
    let SyncServer { transport, groups, .. } = server;
    let audience = audience.map_or(Ok(None), |own| groups.id(transport, all, own.0))?;
    transport.set_audience(object, audience)?;
    // The groups of a sub-object neither count nor can change. It is tied again when it is detached.
    if transport.parent(object).is_some() {
        return Ok(());
    }
    let wanted = groups.wanted(transport, all, own.groups)?;
    regroup((&mut groups.of_objects, entity), wanted, |group, joins| match joins {
        true => transport.add_to_group(group, object),
        false => transport.remove_from_group(group, object),
    })
}
