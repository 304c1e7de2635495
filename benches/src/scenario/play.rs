//! A scenario file as a source of frames: it writes the truth, and checks copies against it.

use std::borrow::Cow;
use std::f64::consts::PI;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use syncgrove::{
    Audience, Client, Collection, Content, Error, FieldKind, Map, Node, NodeId, ObjectId, Server,
    SpawnOptions, Value,
};

use super::ScenarioFile;
use super::body::Edit;
use super::group::{Group, resized};
use super::roster::Roster;
use super::shape::Leaf;
use super::truth::{Frame, Truth};
use crate::check::{are_near, holds_node};
use crate::{Changes, Overrides, Plan, Source};

/// Of the tool's own truth, and of the state on all clients together.
const MAX_BYTES: f64 = 4e9;

/// The objects of a [`ScenarioFile`]. It takes no memory for them before the first frame.
pub struct Population {
    plan: Plan,
    truth: Truth,
    frame: Frame,
    /// By birth number. A reference keeps its target's id after the target is gone.
    ids: Vec<OnceLock<ObjectId>>,
    /// By group: what a client must load for its objects.
    resources: Vec<String>,
    roster: OnceLock<Roster>,
}

/// About how many of a group's objects one player has.
fn in_view(file: &ScenarioFile, group: &Group) -> f64 {
    let (land, is_placed) = (file.world.land, file.shapes[group.shape].position.is_some());
    let Some(radius) = file.world.view_radius.filter(|_| is_placed) else {
        return group.count.into();
    };
    let spread = (PI * (radius / land.side).powi(2)).min(1.0);
    let crowded = (radius / land.crowd_radius).powi(2).min(1.0) / f64::from(land.crowds);
    f64::from(group.count) * (spread + group.crowded_share * crowded).min(1.0)
}

impl Population {
    /// Fails if the counts do not fit together, or are past a limit.
    pub fn new(file: &ScenarioFile, overrides: Overrides, seed: u64) -> Result<Self> {
        let mut file = file.clone();
        let players = overrides.players.unwrap_or(file.world.players);
        file.groups = resized(&file.groups, overrides, players, file.world.tick_rate)?;
        file.world.players = players;

        let (mut truth_bytes, mut copy_bytes, mut objects_in_view) = (0.0, 0.0, 0.0);
        for group in &file.groups {
            let ([truth, copy], seen) = (file.shapes[group.shape].bytes(), in_view(&file, group));
            truth_bytes += truth * f64::from(group.count);
            copy_bytes += copy * seen * f64::from(players);
            objects_in_view += seen;
        }
        for (what, bytes) in [("the objects", truth_bytes), ("the clients' copies", copy_bytes)] {
            ensure!(
                bytes <= MAX_BYTES,
                "{what} could take {:.1} GB, and the limit is {} GB: \
                 use fewer objects or players, or a lower `max_len`",
                bytes / 1e9,
                MAX_BYTES / 1e9
            );
        }
        let world = &file.world;
        let plan = Plan {
            name: file.name.clone(),
            schema: file.schema.clone(),
            slots: file.groups.iter().map(|group| group.count as usize).sum(),
            objects_in_view: objects_in_view as usize,
            players: players as usize,
            // Rounded up, so that no second holds a tick too many.
            interval: Duration::from_nanos((1e9 / world.tick_rate).ceil() as u64),
            view_radius: world.view_radius,
            grid: world.grid,
            budget_kbit: world.budget_kbit,
            warm_up_ticks: 30,
            ticks: world.ticks,
        };
        Ok(Self {
            plan,
            resources: (0..file.groups.len()).map(|group| format!("objects/{group}")).collect(),
            truth: Truth::new(file, seed),
            frame: Frame::default(),
            ids: Vec::new(),
            roster: OnceLock::new(),
        })
    }

    /// An entry's key and values, with ids in its references.
    fn entry(
        &self,
        slot: u32,
        (index, leaf): (usize, &Leaf),
        place: usize,
    ) -> (u64, Cow<'_, [Value]>) {
        let (key, values) = &self.truth.bodies[slot as usize].leaves[index].all[place];
        if leaf.fields().iter().all(|field| field.kind != FieldKind::Reference) {
            return (*key, values.into());
        }
        let values = leaf.fields().iter().zip(values).map(|(field, value)| match value {
            &Value::Int(birth) if field.kind == FieldKind::Reference => {
                self.ids[birth as usize].get().copied().into()
            }
            value => value.clone(),
        });
        (*key, values.collect())
    }

    fn edit(
        &self,
        server: &mut Server,
        object: ObjectId,
        (slot, index, edit): (u32, usize, Edit),
    ) -> Result<(), Error> {
        let leaf = &self.truth.shape(slot).leaves[index];
        let (id, map) = (leaf.def.id.0, Map::new(leaf.def.id.0));
        let (key, values) = match edit {
            Edit::Add(place) | Edit::Change(place) | Edit::Move(place) => {
                self.entry(slot, (index, leaf), place)
            }
            Edit::Remove(_) if leaf.def.removable => {
                return server.remove_node(object, <Node>::new(id));
            }
            Edit::Remove(key) => {
                return server.remove_entry(object, map, self.key(leaf, key)).map(drop);
            }
        };
        match (&leaf.def.content, edit) {
            (Content::Data(_), _) => server.set(object, Node::new(id), values),
            (Content::List { .. }, Edit::Add(_)) => {
                server.push(object, Collection::new(id), values).map(drop)
            }
            (_, Edit::Move(place)) => {
                let next = self.truth.bodies[slot as usize].leaves[index].all.get(place + 1);
                server.move_before(object, <Collection>::new(id), key, next.map(|next| next.0))
            }
            _ => server.insert_entry(object, map, self.key(leaf, key), values),
        }
    }

    fn key(&self, leaf: &Leaf, number: u64) -> Vec<Value> {
        vec![match leaf.def.key {
            Some(FieldKind::Reference) => self.ids[number as usize].get().copied().into(),
            _ => leaf.key(number),
        }]
    }

    fn begin_spawn(
        &self,
        server: &mut Server,
        roster: &Roster,
        slot: u32,
    ) -> Result<ObjectId, Error> {
        let (group, shape) = (self.truth.group(slot), self.truth.shape(slot));
        let resource = group.load.map(|_| &*self.resources[self.truth.bodies[slot as usize].herd]);
        let mut options = SpawnOptions::default().resources(resource.as_slice());
        options.owner = roster.owner(slot).filter(|_| group.is_avatars);
        let object = server.begin_spawn(shape.id, options)?;
        if shape.leaves.iter().any(|leaf| leaf.def.audience == Audience::Group) {
            server.set_audience(object, Some(roster.team(slot as usize)))?;
        }
        self.ids[self.truth.birth(slot)].get_or_init(|| object);
        Ok(object)
    }

    fn holds_leaf(&self, client: &Client, object: ObjectId, slot: u32, index: usize) -> bool {
        let leaf = &self.truth.shape(slot).leaves[index];
        let Some((roster, player)) = self.roster.get().zip(client.player()) else { return false };
        let is_sent = roster.gets(player, leaf, slot, self.truth.group(slot).is_avatars);
        let entry = |place| self.entry(slot, (index, leaf), place);
        let (id, count) = (leaf.def.id, self.truth.bodies[slot as usize].leaves[index].all.len());
        if leaf.max_len().is_none() {
            return match is_sent && count > 0 {
                true => holds_node(client, object, &leaf.def, &entry(0).1),
                false => {
                    client.get(object, <Node>::new(id.0)).is_none()
                        && client.is_hidden(object, id) != is_sent
                }
            };
        }
        let Some(held) = client.entries(object, <Map>::new(id.0)) else { return !is_sent };
        let held: Vec<_> = held.collect();
        is_sent
            && held.len() == count
            && (0..count).map(entry).zip(&held).all(|((key, truth), (held_key, held))| {
                // The order of text and of ids is not that of their numbers.
                let key = self.key(leaf, key);
                let held = match leaf.def.key {
                    Some(_) => client.entry(object, <Map>::new(id.0), key),
                    None => (key == *held_key).then(|| held.clone()),
                };
                held.is_some_and(|held| are_near(leaf.fields(), &held, &truth))
            })
    }
}

impl Source for Population {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn advance(&mut self) -> Option<Changes> {
        let is_first = self.ids.is_empty();
        self.frame = self.truth.advance();
        self.ids.resize_with(self.truth.births, OnceLock::new);
        Some(Changes {
            interval: self.plan.interval,
            despawned: if is_first { Vec::new() } else { self.frame.spawned.clone() },
            spawned: self.frame.spawned.clone(),
            written: std::mem::take(&mut self.frame.written),
        })
    }

    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error> {
        let roster = match self.roster.get() {
            Some(roster) => roster,
            None => {
                let roster = Roster::new(server, self.truth.file.world.teams)?;
                self.roster.get_or_init(|| roster)
            }
        };
        // All of them begin before any is filled, as they may refer to each other.
        for &slot in &self.frame.spawned {
            let occupant = &mut objects[slot as usize];
            occupant.map_or(Ok(()), |old| server.despawn(old))?;
            *occupant = Some(self.begin_spawn(server, roster, slot)?);
        }
        let id = |slot: u32| objects[slot as usize].expect("the first frame fills every slot");
        for &slot in &self.frame.spawned {
            for (index, entries) in self.truth.bodies[slot as usize].leaves.iter().enumerate() {
                for place in 0..entries.all.len() {
                    self.edit(server, id(slot), (slot, index, Edit::Add(place)))?;
                }
            }
            server.finish_spawn(id(slot))?;
        }
        server.write_each(&self.frame.sets, |writer, &(slot, index)| {
            let leaf = &self.truth.shape(slot).leaves[index];
            writer.set(id(slot), Node::new(leaf.def.id.0), self.entry(slot, (index, leaf), 0).1)
        })?;
        self.frame.edits.iter().try_for_each(|&edit| self.edit(server, id(edit.0), edit))
    }

    fn position(&self, slot: u32) -> [f64; 3] {
        self.truth.bodies[slot as usize].position
    }

    fn is_placed(&self, slot: u32) -> bool {
        self.truth.bodies[slot as usize].walker.is_some()
    }

    fn eye(&self, player: usize) -> Option<[f64; 3]> {
        let Truth { watchers, bodies, .. } = &self.truth;
        let watcher = watchers.get(player).map(|watcher| [watcher.place[0], watcher.place[1], 0.0]);
        watcher.or_else(|| Some(bodies.get(player)?.position))
    }

    fn clock_node(&self, slot: u32) -> NodeId {
        self.truth.bodies[slot as usize].clock_node
    }

    fn load_time(&self, resource: &str) -> Duration {
        let group = self.resources.iter().position(|path| path == resource);
        group.and_then(|group| self.truth.file.groups[group].load).unwrap_or_default()
    }

    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool {
        let shape = self.truth.shape(slot);
        client.object_type(object) == Some(shape.id)
            && (0..shape.leaves.len()).all(|leaf| self.holds_leaf(client, object, slot, leaf))
    }
}
