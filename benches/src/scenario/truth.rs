//! The true world of a scenario file, frame by frame.

use syncgrove::sim::Rng;
use syncgrove::{Node, Schema};

use super::ScenarioFile;
use super::body::{Body, Edit};
use super::group::{Group, USUAL_SPEEDS};
use super::herd::Herd;
use super::shape::Shape;
use super::values::Dice;
use super::walker::Walker;

/// What one tick does. The values are in the bodies.
#[derive(Default)]
pub(super) struct Frame {
    /// Slots and leaves, sorted.
    pub sets: Vec<(u32, usize)>,
    /// At most one for each collection.
    pub edits: Vec<(u32, usize, Edit)>,
    /// Slots in which a quantized value changes that all players get.
    pub written: Vec<u32>,
    /// Slots that get a new object. They are in none of the other lists.
    pub spawned: Vec<u32>,
}

impl Frame {
    /// Lets `change` alter one leaf of a body, and notes what the server must be told. It returns
    /// an edit, unless the change is a plain write.
    fn write(
        &mut self,
        schema: &Schema,
        (slot, body): (u32, &mut Body),
        (shape, index): (&Shape, usize),
        change: impl FnOnce(&mut Body) -> Option<Edit>,
    ) {
        let leaf = &shape.leaves[index];
        let quantized = |body: &Body| {
            let (_, values) =
                body.leaves[index].all.first().filter(|_| leaf.max_len().is_none())?;
            schema.quantize(shape.id, Node::new(leaf.def.id.0), values).ok()
        };
        let (old, edit) = (quantized(body), change(body));
        match edit {
            Some(edit) => self.edits.push((slot, index, edit)),
            None => self.sets.push((slot, index)),
        }
        if leaf.is_public() && (edit.is_some() || leaf.def.every_write || old != quantized(body)) {
            body.clock_node = leaf.def.id;
            self.written.push(slot);
        }
    }
}

pub(super) struct Truth {
    /// Its groups have their final counts, and the avatars have the first slots.
    pub file: ScenarioFile,
    /// By slot. It is empty before the first frame.
    pub bodies: Vec<Body>,
    /// By player, in a world without avatars.
    pub watchers: Vec<Walker>,
    /// The count of objects so far.
    pub births: usize,
    herds: Vec<Herd>,
    crowds: Vec<[f64; 2]>,
    dice: Dice,
}

impl Truth {
    pub fn new(file: ScenarioFile, seed: u64) -> Self {
        Self {
            file,
            bodies: Vec::new(),
            watchers: Vec::new(),
            births: 0,
            herds: Vec::new(),
            crowds: Vec::new(),
            dice: Dice { rng: Rng::new(seed), births: Vec::new() },
        }
    }

    pub fn group(&self, slot: u32) -> &Group {
        &self.file.groups[self.bodies[slot as usize].herd]
    }

    pub fn shape(&self, slot: u32) -> &Shape {
        &self.file.shapes[self.group(slot).shape]
    }

    pub fn birth(&self, slot: u32) -> usize {
        self.dice.births[slot as usize]
    }

    pub fn advance(&mut self) -> Frame {
        if self.bodies.is_empty() {
            return self.populate();
        }
        let (mut frame, first_birth) = (Frame::default(), self.births);
        let (land, seconds) = (self.file.world.land, self.file.world.tick_rate.recip());
        for watcher in &mut self.watchers {
            watcher.step(&land, USUAL_SPEEDS, seconds, &mut self.dice);
        }
        for herd in 0..self.herds.len() {
            self.change(herd, &mut frame);
            let churn = self.file.groups[herd].churn_per_second * seconds;
            for slot in self.herds[herd].leaving(churn, &mut self.dice) {
                self.dice.births[slot as usize] = self.births;
                self.births += 1;
                self.bodies[slot as usize] = self.new_body(herd);
                frame.spawned.push(slot);
            }
        }
        let is_old = |slot| self.birth(slot) < first_birth;
        frame.sets.retain(|&(slot, _)| is_old(slot));
        frame.edits.retain(|&(slot, ..)| is_old(slot));
        frame.written.retain(|&slot| is_old(slot));
        frame.sets.sort_unstable();
        frame.sets.dedup();
        frame
    }

    fn populate(&mut self) -> Frame {
        let (land, players) = (self.file.world.land, self.file.world.players);
        self.births = self.file.groups.iter().map(|group| group.count as usize).sum();
        self.dice.births = (0..self.births).collect();
        let crowds = (0..land.crowds).map(|_| land.any_place(land.crowd_radius, &mut self.dice));
        self.crowds = crowds.collect();
        if !self.file.groups[0].is_avatars {
            self.watchers =
                (0..players).map(|_| Walker::new(&land, None, &mut self.dice)).collect();
        }
        for herd in 0..self.file.groups.len() {
            let (group, first) = (&self.file.groups[herd], self.bodies.len() as u32);
            let slots = first..first + group.count;
            self.herds.push(Herd::new(group, slots.clone(), &mut self.dice));
            for _ in slots {
                let body = self.new_body(herd);
                self.bodies.push(body);
            }
        }
        Frame { spawned: (0..self.births as u32).collect(), ..Frame::default() }
    }

    fn new_body(&mut self, herd: usize) -> Body {
        let Self { file, crowds, dice, .. } = self;
        let (group, world) = (&file.groups[herd], &file.world);
        let shape = &file.shapes[group.shape];
        let walker = shape.position.is_some().then(|| {
            let is_crowded = dice.rng.chance(group.crowded_share);
            let crowd = dice.rng.pick(crowds).copied().filter(|_| is_crowded);
            Walker::new(&world.land, crowd, dice)
        });
        Body::new((herd, shape), walker, world.grid.plane, dice)
    }

    /// Moves and changes those of a herd whose turn it is.
    fn change(&mut self, herd: usize, frame: &mut Frame) {
        let Self { file, bodies, herds, dice, .. } = self;
        let (group, herd, world) = (&file.groups[herd], &mut herds[herd], &file.world);
        let (shape, seconds) = (&file.shapes[group.shape], world.tick_rate.recip());
        let following = (0..shape.leaves.len()).filter(|&leaf| shape.leaves[leaf].follows_motion());
        let following: Vec<_> = following.collect();
        for slot in herd.moving(seconds, dice) {
            let body = &mut bodies[slot as usize];
            body.walker.iter_mut().for_each(|it| it.step(&world.land, group.speeds, seconds, dice));
            for &index in &following {
                frame.write(&file.schema, (slot, body), (shape, index), |body| {
                    body.follow_walker(shape, index, world.grid.plane);
                    None
                });
            }
        }
        for (index, leaf) in shape.leaves.iter().enumerate() {
            for slot in herd.changing(index, group.changes_per_second[index] * seconds, dice) {
                let body = &mut bodies[slot as usize];
                frame.write(&file.schema, (slot, body), (shape, index), |body| {
                    match leaf.max_len() {
                        Some(_) => Some(body.leaves[index].edit(leaf, group.reordered_share, dice)),
                        None => body.leaves[index].change_node(leaf, dice),
                    }
                });
            }
        }
    }
}
