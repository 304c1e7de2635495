//! A recording as a source of frames, with a schema that is made from its columns.

use std::f64::consts::SQRT_2;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;
use syncgrove::{
    Client, Error, FieldDef, FieldKind, Grid, Node, NodeDef, NodeId, ObjectId, ObjectType, Real,
    Role, Schema, Server, SpawnOptions, SyncData, TypeDef,
};

use super::{Recording, Row};
use crate::object::{is_same_rotation, is_within};
use crate::seeded::TICK;
use crate::source::{Changes, Plan, Source};

const TYPE: ObjectType = ObjectType(1);
const ROTATION_BITS: u8 = 10;
const FIRST_EXTRA_NODE: u16 = 3;
/// Longer pauses are cut short, as a session that is not ticked would time out.
const LONGEST_INTERVAL: f64 = 1.0;
const SHORTEST_INTERVAL: f64 = 0.001;

/// The node of a column besides position and rotation.
#[derive(Clone, Copy)]
enum Extra {
    Whole(Node<i64>),
    Fractional(Node<f64>),
}

/// Plays a recording, one tick for each distinct time. The players join an empty world.
pub struct Replay {
    recording: Recording,
    plan: Plan,
    step: f64,
    extras: Vec<Extra>,
    /// By slot: its last row of all, and its newest row so far.
    last_rows: Vec<usize>,
    newest_rows: Vec<Option<usize>>,
    /// The rows of the prepared frame. `None` before the empty one.
    frame: Option<Range<usize>>,
    changes: Changes,
}

fn interval(from: f64, to: f64) -> Duration {
    Duration::from_secs_f64((to - from).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
}

fn bounds(rows: &[Row], of: impl Fn(&Row) -> f64) -> (f64, f64) {
    let widen = |(min, max): (f64, f64), value| (min.min(value), max.max(value));
    rows.iter().map(of).fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// A node for the position, one for the rotation, and one for each other column.
fn describe(recording: &Recording, step: f64) -> Result<(Schema, Vec<Extra>)> {
    let rows = recording.rows();
    let axes = [0, 1, 2].map(|axis| {
        let (min, max) = bounds(rows, |row| row.position[axis]);
        Real::Quantized { min: min - step, max: max + step, step }
    });
    let value = |kind| FieldDef::new("value", kind);
    let position = value(FieldKind::Vector(axes.into())).role(Role::Position);
    let mut nodes = vec![NodeDef::data(Replay::POSITION.id().0, "x y z", [position])];
    if rows[0].rotation.is_some() {
        let rotation = value(FieldKind::Rotation { bits: ROTATION_BITS });
        nodes.push(NodeDef::data(Replay::ROTATION.id().0, "qx qy qz qw", [rotation]));
    }
    let mut extras = Vec::new();
    for (id, (index, name)) in (FIRST_EXTRA_NODE..).zip(recording.extras().iter().enumerate()) {
        let (extra, kind) = if rows.iter().all(|row| row.extras[index].fract() == 0.0) {
            let (min, max) = bounds(rows, |row| row.extras[index]);
            (Extra::Whole(Node::new(id)), FieldKind::Int { min: min as i128, max: max as i128 })
        } else {
            (Extra::Fractional(Node::new(id)), FieldKind::Float(Real::F64))
        };
        extras.push(extra);
        nodes.push(NodeDef::data(id, name, [value(kind)]));
    }
    let schema = Schema::builder().define(TypeDef::new(TYPE.0, "Recorded", nodes)).build();
    Ok((schema.context("the recording's columns and --step make no valid schema")?, extras))
}

/// The most objects that are alive at once.
fn most_alive(recording: &Recording, last_rows: &[usize]) -> usize {
    let (mut alive, mut most) = (FxHashSet::default(), 0);
    for frame in recording.frames() {
        alive.extend(frame.iter().map(|row| row.slot));
        most = alive.len().max(most);
        let is_last = |row: &&Row| recording.rows()[last_rows[row.slot as usize]].time == row.time;
        frame.iter().filter(is_last).for_each(|row| _ = alive.remove(&row.slot));
    }
    most
}

impl Replay {
    /// The type of every object.
    pub const TYPE: ObjectType = TYPE;
    /// The node of the columns x, y and z.
    pub const POSITION: Node<[f64; 3]> = Node::new(1);
    /// The node of the columns qx, qy, qz and qw, if there are any.
    pub const ROTATION: Node<[f64; 4]> = Node::new(2);

    /// `step` is the precision of positions, in metres.
    pub fn new(name: &str, recording: Recording, players: usize, step: f64) -> Result<Self> {
        ensure!((1e-9..=1e6).contains(&step), "--step must be from 1e-9 to 1e6 metres, not {step}");
        let (schema, extras) = describe(&recording, step)?;
        let times: Vec<_> = recording.frames().map(|frame| frame[0].time).collect();
        let mut intervals: Vec<_> =
            times.windows(2).map(|pair| interval(pair[0], pair[1])).collect();
        intervals.sort_unstable();
        let mut last_rows = vec![0; recording.slots()];
        for (index, row) in recording.rows().iter().enumerate() {
            last_rows[row.slot as usize] = index;
        }
        let plan = Plan {
            name: name.into(),
            schema,
            slots: recording.slots(),
            objects_in_view: most_alive(&recording, &last_rows),
            players,
            interval: intervals.get(intervals.len() / 2).copied().unwrap_or(TICK),
            view_radius: None,
            grid: Grid::default(),
            budget_kbit: None,
            warm_up_ticks: 0,
            ticks: times.len() as u32,
        };
        let (newest_rows, changes) = (vec![None; plan.slots], Changes::default());
        Ok(Self { recording, plan, step, extras, last_rows, newest_rows, frame: None, changes })
    }

    /// What it plays.
    pub fn recording(&self) -> &Recording {
        &self.recording
    }

    /// The rows of the frame that was prepared last.
    pub fn frame(&self) -> &[Row] {
        &self.recording.rows()[self.frame.clone().unwrap_or_default()]
    }

    fn newest(&self, slot: u32) -> Option<&Row> {
        self.newest_rows[slot as usize].map(|index| &self.recording.rows()[index])
    }

    fn quantized<T: SyncData>(&self, node: Node<T>, value: T) -> Option<T> {
        self.plan.schema.quantize(TYPE, node, &value).ok()
    }

    fn pose(&self, row: &Row) -> (Option<[f64; 3]>, Option<[f64; 4]>) {
        let rotation = row.rotation.and_then(|rotation| self.quantized(Self::ROTATION, rotation));
        (self.quantized(Self::POSITION, row.position), rotation)
    }
}

impl Source for Replay {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn advance(&mut self) -> Option<Changes> {
        let mut changes = Changes { interval: self.plan.interval, ..Changes::default() };
        let Some(before) = self.frame.clone() else {
            self.frame = Some(0..0);
            return Some(changes);
        };
        let rows = self.recording.rows();
        let time = rows.get(before.end)?.time;
        let frame = before.end..rows.partition_point(|row| row.time <= time);
        if !before.is_empty() {
            changes.interval = interval(rows[before.start].time, time);
        }
        let ended = before.filter(|&index| self.last_rows[rows[index].slot as usize] == index);
        changes.despawned.extend(ended.map(|index| rows[index].slot));
        for (index, row) in frame.clone().zip(&rows[frame.clone()]) {
            match self.newest(row.slot) {
                None => changes.spawned.push(row.slot),
                Some(old) if old.extras != row.extras || self.pose(old) != self.pose(row) => {
                    changes.written.push(row.slot);
                }
                Some(_) => {}
            }
            self.newest_rows[row.slot as usize] = Some(index);
        }
        (self.frame, self.changes) = (Some(frame), changes.clone());
        Some(changes)
    }

    fn apply(&self, server: &mut Server, objects: &mut [Option<ObjectId>]) -> Result<(), Error> {
        for &slot in &self.changes.despawned {
            objects[slot as usize].take().map_or(Ok(()), |object| server.despawn(object))?;
        }
        for &slot in &self.changes.spawned {
            objects[slot as usize] = Some(server.begin_spawn(TYPE, SpawnOptions::default())?);
        }
        let id =
            |slot: u32| objects[slot as usize].expect("it lives from its first row to its last");
        server.write_each(self.frame(), |writer, row| {
            let object = id(row.slot);
            writer.set(object, Self::POSITION, row.position)?;
            row.rotation.map_or(Ok(()), |rotation| writer.set(object, Self::ROTATION, rotation))?;
            self.extras.iter().zip(&row.extras).try_for_each(|(&extra, &value)| match extra {
                Extra::Whole(node) => writer.set(object, node, value as i64),
                Extra::Fractional(node) => writer.set(object, node, value),
            })
        })?;
        self.changes.spawned.iter().try_for_each(|&slot| server.finish_spawn(id(slot)))
    }

    fn position(&self, slot: u32) -> [f64; 3] {
        self.newest(slot).map_or([0.0; 3], |row| row.position)
    }

    fn eye(&self, _player: usize) -> Option<[f64; 3]> {
        None
    }

    fn clock_node(&self, _slot: u32) -> NodeId {
        Self::POSITION.id()
    }

    fn is_right(&self, client: &Client, object: ObjectId, slot: u32) -> bool {
        let Some(truth) = self.newest(slot) else { return false };
        let (position, rotation) =
            (client.get(object, Self::POSITION), client.get(object, Self::ROTATION));
        let rotation_step = SQRT_2 / f64::from((1 << ROTATION_BITS) - 1);
        (position, rotation) == self.pose(truth)
            && position.is_some_and(|held| is_within(held, truth.position, self.step))
            && truth.rotation.is_none_or(|raw| {
                rotation.is_some_and(|held| is_same_rotation(held, raw, rotation_step))
            })
            && self.extras.iter().zip(&truth.extras).all(|(&extra, &value)| match extra {
                Extra::Whole(node) => client.get(object, node) == Some(value as i64),
                Extra::Fractional(node) => client.get(object, node) == Some(value),
            })
    }
}
