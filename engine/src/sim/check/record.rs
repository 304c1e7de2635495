//! What the game has done, tick by tick. Nothing here is read from the server.

use std::collections::{BTreeMap, BTreeSet};

use super::Action;
use super::state::{Entries, State};
use crate::schema::NodeLayout;
use crate::{
    Config, Grid, GroupId, GroupKind, Modes, NodeId, ObjectId, ObjectType, PlayerId, Relevance,
    Schema, SpawnOptions, Tick, Viewpoint, Visibility, WorldId,
};

/// Every value that something has had. The first one also stands for all earlier ticks.
#[derive(Clone, Debug)]
pub(super) struct Timeline<T>(Vec<(Tick, T)>);

impl<T: Clone> Timeline<T> {
    fn new(value: T) -> Self {
        Self(vec![(Tick(0), value)])
    }

    pub fn at(&self, tick: Tick) -> &T {
        &self.0[self.0.partition_point(|(since, _)| *since <= tick) - 1].1
    }

    pub fn newest(&self) -> &T {
        &self.0[self.0.len() - 1].1
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn last_change(&self) -> Tick {
        self.0[self.0.len() - 1].0
    }

    pub fn edit(&mut self, tick: Tick) -> &mut T {
        if self.last_change() < tick {
            self.0.push((tick, self.newest().clone()));
        }
        &mut self.0.last_mut().expect("a timeline is never empty").1
    }
}

/// What decides who gets an object and its nodes.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub relevance: Relevance,
    pub world: WorldId,
    pub owner: Option<PlayerId>,
    pub parent: Option<ObjectId>,
    pub audience: Option<GroupId>,
    pub inherits_audience: bool,
    pub groups: BTreeSet<GroupId>,
    pub overrides: BTreeMap<PlayerId, Visibility>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Viewer {
    pub world: WorldId,
    pub viewpoints: Vec<Viewpoint>,
    pub groups: BTreeSet<GroupId>,
}

#[derive(Debug)]
pub(super) struct Object {
    pub type_index: u16,
    pub children: Vec<ObjectId>,
    /// Its place in [`Record::kins`].
    pub kin: usize,
    /// The tick of its last change of parent.
    pub moved: Option<Tick>,
    pub resources: Vec<String>,
    /// The tick in which its spawn was finished, and the one in which it was despawned.
    pub born: Option<Tick>,
    pub died: Option<Tick>,
    pub rules: Timeline<Rules>,
    /// By node index.
    pub nodes: Vec<Timeline<State>>,
}

impl Object {
    pub fn needs(&self, path: &str) -> bool {
        self.resources.iter().any(|own| own == path)
    }
}

#[derive(Debug)]
pub(super) struct Record {
    pub schema: Schema,
    pub grid: Grid,
    /// The ticks that a despawn waits for a player's resources.
    pub lag_ticks: u64,
    /// The tick that is being written.
    pub tick: Tick,
    /// The ticks in which anything was done.
    pub busy: BTreeSet<Tick>,
    pub objects: BTreeMap<ObjectId, Object>,
    pub kins: Vec<Vec<ObjectId>>,
    pub viewers: BTreeMap<PlayerId, Timeline<Viewer>>,
    pub groups: BTreeMap<GroupId, GroupKind>,
    archetypes: BTreeMap<String, Vec<Timeline<State>>>,
    relevance: Relevance,
}

impl Record {
    pub fn new(schema: Schema, config: &Config, tick: Tick) -> Self {
        let (busy, objects, kins, viewers, groups, archetypes) = Default::default();
        let Config { grid, relevance, .. } = *config;
        let lag_ticks = (config.max_lag.as_secs_f64() * f64::from(config.tick_rate)) as u64;
        Self {
            schema,
            grid,
            lag_ticks,
            tick,
            busy,
            objects,
            kins,
            viewers,
            groups,
            archetypes,
            relevance,
        }
    }

    /// The object's nodes, each with its values.
    pub fn nodes(&self, id: ObjectId) -> impl Iterator<Item = (&NodeLayout, &Timeline<State>)> {
        let (layout, object) = (self.schema.layout(), &self.objects[&id]);
        let places = layout.object_type(object.type_index).nodes.iter();
        places.map(|&place| layout.at(place)).zip(&object.nodes)
    }

    /// The nodes that replicas get.
    pub fn sent_nodes(
        &self,
        id: ObjectId,
    ) -> impl Iterator<Item = (&NodeLayout, &Timeline<State>)> {
        self.nodes(id).filter(|(node, _)| node.modes.contains(Modes::CREATE))
    }

    pub fn node(&self, id: ObjectId, node: NodeId) -> Option<&NodeLayout> {
        self.schema.layout().node_by_id(self.living(id)?.type_index, node)
    }

    pub fn living(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id).filter(|object| object.died.is_none())
    }

    /// Changes a node. Like all that follows, it gives `None` for what does not exist.
    pub fn write(
        &mut self,
        id: ObjectId,
        node: NodeId,
        edit: impl FnOnce(&mut State),
    ) -> Option<()> {
        let node = self.node(id, node)?;
        let (index, is_collection) = (usize::from(node.index), node.collection.is_some());
        let timeline = &mut self.objects.get_mut(&id)?.nodes[index];
        let mut state = timeline.newest().clone();
        edit(&mut state);
        if state != *timeline.newest() {
            *timeline.edit(self.tick) = state;
            // A collection that is cleared and filled again may end as it was.
            if is_collection && matches!(&timeline.0[..], [.., before, last] if before.1 == last.1)
            {
                timeline.0.pop();
            }
            self.busy.insert(self.tick);
        }
        Some(())
    }

    /// `edit` learns whether the collection is a list.
    pub fn edit(
        &mut self,
        id: ObjectId,
        node: NodeId,
        edit: impl FnOnce(&mut Entries, bool) -> Option<()>,
    ) -> Option<()> {
        let (is_list, mut result) = (self.node(id, node)?.collection.as_ref()?.is_list, None);
        self.write(id, node, |state| {
            if let State::Elements(entries) = state {
                result = edit(entries, is_list);
            }
        })
        .and(result)
    }

    fn begin(&mut self, id: ObjectId, of: ObjectType, options: SpawnOptions) -> Option<()> {
        let layout = self.schema.layout();
        let type_index = layout.type_by_id(of).ok().filter(|_| !self.objects.contains_key(&id))?;
        let nodes = match options.archetype {
            Some(path) => self.archetypes.get(path)?.clone(),
            None => (layout.object_type(type_index).nodes.iter())
                .map(|&place| Timeline::new(State::default_of(layout.at(place))))
                .collect(),
        };
        let mut owner = options.owner;
        if let Some(parent) = options.parent {
            owner = owner.or(self.living(parent)?.rules.newest().owner);
            self.objects.get_mut(&parent)?.children.push(id);
        }
        let rules = Rules {
            relevance: options.relevance.unwrap_or(self.relevance),
            world: options.world,
            owner,
            parent: options.parent,
            audience: None,
            inherits_audience: false,
            groups: BTreeSet::new(),
            overrides: BTreeMap::new(),
        };
        let paths = options.level.iter().chain(&options.archetype).chain(options.resources);
        let object = Object {
            type_index,
            children: Vec::new(),
            kin: self.kins.len(),
            moved: None,
            resources: paths.map(|&path| path.into()).collect(),
            born: None,
            died: None,
            rules: Timeline::new(rules),
            nodes,
        };
        self.objects.insert(id, object);
        self.kins.push(vec![id]);
        options.parent.into_iter().for_each(|parent| self.join_kins(parent, id));
        Some(())
    }

    fn rules(&mut self, id: ObjectId) -> Option<&mut Rules> {
        self.living(id)?;
        Some(self.objects.get_mut(&id)?.rules.edit(self.tick))
    }

    fn viewer(&mut self, player: PlayerId) -> &mut Viewer {
        let timeline = self.viewers.entry(player);
        timeline.or_insert_with(|| Timeline::new(Viewer::default())).edit(self.tick)
    }

    fn edit_family(&mut self, id: ObjectId, edit: impl Fn(&mut Object)) -> Option<()> {
        self.living(id)?;
        for member in self.family(id) {
            edit(self.objects.get_mut(&member)?);
        }
        Some(())
    }

    pub fn apply(&mut self, action: Action) -> Option<()> {
        let tick = self.tick;
        self.busy.insert(tick);
        let toggle = |groups: &mut BTreeSet<_>, group, is_in| {
            _ = if is_in { groups.insert(group) } else { groups.remove(&group) }
        };
        match action {
            Action::BeginSpawn(id, of, options) => self.begin(id, of, options)?,
            Action::FinishSpawn(id) => {
                let parent = self.living(id)?.rules.newest().parent;
                if parent.is_none_or(|parent| self.objects[&parent].born.is_some())
                    && self.objects[&id].born.is_none()
                {
                    self.edit_family(id, |member| {
                        member.born = member.born.or(member.died.is_none().then_some(tick))
                    })?;
                }
            }
            Action::Despawn(id) => {
                self.edit_family(id, |member| _ = member.died.get_or_insert(tick))?
            }
            Action::DefineArchetype(path, id) => {
                let nodes = self.living(id)?.nodes.iter();
                let template = nodes.map(|node| Timeline::new(node.newest().clone())).collect();
                self.archetypes.insert(path.into(), template);
            }
            Action::Remove(id, node, key) => {
                self.edit(id, node, |entries, _| entries.remove(&key.into()).map(drop))?
            }
            Action::MoveBefore(id, node, key, before) => self.edit(id, node, |entries, _| {
                entries.move_before(&key.into(), before.map(Into::into))
            })?,
            Action::Clear(id, node) => {
                self.write(id, node, |state| *state = State::Elements(Entries::default()))?
            }
            Action::RemoveNode(id, node) => self.write(id, node, |state| *state = State::Absent)?,
            Action::SetParent(id, parent) => self.set_parent(id, parent)?,
            Action::InheritAudience(id) => self.rules(id)?.inherits_audience = true,
            Action::SetOwner(id, owner) => {
                self.edit_family(id, |member| member.rules.edit(tick).owner = owner)?
            }
            Action::SetRelevance(id, relevance) => self.rules(id)?.relevance = relevance,
            Action::SetWorld(id, world) => self.rules(id)?.world = world,
            Action::SetAudience(id, group) => {
                let rules = self.rules(id)?;
                (rules.audience, rules.inherits_audience) = (group, false);
            }
            Action::SetVisibility(player, id, visibility) => {
                self.rules(id)?.overrides.insert(player, visibility);
            }
            Action::SetPlayerWorld(player, world) => self.viewer(player).world = world,
            Action::SetViewpoints(player, all) => self.viewer(player).viewpoints = all.to_vec(),
            Action::CreateGroup(group, kind) => {
                self.groups.insert(group, kind).is_none().then_some(())?
            }
            Action::RemoveGroup(group) => {
                for viewer in self.viewers.values_mut() {
                    viewer.edit(tick).groups.remove(&group);
                }
            }
            Action::SetMember(group, player, is_in) => {
                toggle(&mut self.viewer(player).groups, group, is_in)
            }
            Action::SetInGroup(group, id, is_in) => {
                toggle(&mut self.rules(id)?.groups, group, is_in)
            }
            Action::Correct(id) | Action::RejectWrite(id) => _ = self.living(id)?,
            Action::SetResource(..) | Action::RequestSync(_) => {}
        }
        Some(())
    }
}
