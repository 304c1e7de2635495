//! What keeps a world from standing still: runners that cross cells, a stream of short-lived shots,
//! and a parent that keeps gaining sub-objects.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use syncgrove::sim::Action;
use syncgrove::{Node, ObjectId, ObjectType, Relevance, SpawnOptions, SyncTree};

use crate::game::{Game, Outcome};
use crate::wagon::Motion;

pub const DART: ObjectType = ObjectType(10);
pub const CHEST: ObjectType = ObjectType(11);
/// Runners circle and shots appear this near to the origin, so most stay in a player's scope.
const RING_METRES: f64 = 20.0;
const MOST_SUB_OBJECTS: usize = 6;
/// How often in a second a runner dies, and how often one changes its owner.
const DEATHS_PER_SECOND: f64 = 3.0;
const SALES_PER_SECOND: f64 = 3.0;

#[derive(SyncTree, Clone)]
pub struct Dart {
    #[sync(id = 1, smooth)]
    motion: Motion,
}

#[derive(SyncTree, Clone)]
pub struct Chest {
    #[sync(id = 1)]
    motion: Motion,
    #[sync(id = 2, list, max_len = 4)]
    goods: Vec<u16>,
    #[sync(id = 3, list, max_len = 4, owner_only)]
    secrets: Vec<u16>,
}

#[derive(Clone, Copy)]
struct Runner {
    object: ObjectId,
    node: Node<Motion>,
    radius: f64,
    angle: f64,
}

pub struct Traffic {
    relevance: Relevance,
    metres_per_second: f64,
    /// The first is the parent, which never dies.
    runners: Vec<Runner>,
    is_parent_still: bool,
    shots: VecDeque<ObjectId>,
    shots_per_second: f64,
    most_shots: usize,
    sub_objects: VecDeque<ObjectId>,
    sub_objects_per_second: f64,
}

impl Traffic {
    pub fn start(game: &mut Game) -> Result<Self, Box<dyn std::error::Error>> {
        let dice = &mut game.dice;
        let shots_per_second = dice.of(&[0.0, 30.0, 200.0]);
        let mut traffic = Self {
            relevance: dice.of(&[Relevance::Near, Relevance::Near, Relevance::Always]),
            metres_per_second: dice.of(&[7.0, 30.0, 60.0]),
            runners: Vec::new(),
            is_parent_still: dice.one_in(2),
            shots: VecDeque::new(),
            shots_per_second,
            most_shots: (shots_per_second * dice.of(&[0.1, 0.3])) as usize,
            sub_objects: VecDeque::new(),
            sub_objects_per_second: dice.of(&[0.0, 4.0, 10.0]),
        };
        for _ in 0..dice.of(&[4, 12, 30]) {
            traffic.add_runner(game)?;
        }
        Ok(traffic)
    }

    /// Whether this is the parent, and it keeps gaining sub-objects.
    pub fn is_growing(&self, object: ObjectId) -> bool {
        object == self.runners[0].object && !self.sub_objects.is_empty()
    }

    /// One tick's worth. A new object takes the slot of one that has just died.
    pub fn advance(&mut self, game: &mut Game) -> Outcome {
        self.run(game)?;
        for _ in 0..times(game, DEATHS_PER_SECOND) {
            let index = 1 + game.dice.below(self.runners.len() - 1);
            despawn(game, self.runners.swap_remove(index).object)?;
            self.shoot(game)?;
            self.add_runner(game)?;
        }
        (0..times(game, self.shots_per_second)).try_for_each(|_| self.shoot(game))?;
        for _ in 0..times(game, self.sub_objects_per_second) {
            if self.sub_objects.len() == MOST_SUB_OBJECTS {
                self.sub_objects.pop_front().map_or(Ok(()), |oldest| despawn(game, oldest))?;
            }
            let options = SpawnOptions::default().parent(self.runners[0].object);
            self.sub_objects.push_back(spawn(game, chest(self.motion(0.0, 0.0)), options)?);
        }
        for _ in 0..times(game, SALES_PER_SECOND) {
            game.begin_operation();
            let object = game.dice.of(&self.runners).object;
            let owner = (!game.dice.one_in(3)).then(|| game.player());
            let result = game.rig.server.set_owner(object, owner);
            game.conclude(Action::SetOwner(object, owner), result)?;
        }
        Ok(())
    }

    /// On a circle about the origin, whichever plane the grid has.
    fn motion(&self, radius: f64, angle: f64) -> Motion {
        let (sin, cos) = angle.sin_cos();
        Motion {
            position: [cos, sin, sin].map(|axis| (axis * radius) as f32),
            velocity: [-sin, cos, cos].map(|axis| (axis * self.metres_per_second) as f32),
        }
    }

    fn run(&mut self, game: &mut Game) -> Outcome {
        let config = game.rig.server.config();
        let stride = self.metres_per_second / f64::from(config.tick_rate);
        let cell_size = config.grid.cell_size;
        let cell = |motion: Motion| motion.position.map(|at| (f64::from(at) / cell_size).floor());
        let mut crossings = 0_u64;
        for index in usize::from(self.is_parent_still)..self.runners.len() {
            let Runner { object, node, radius, angle } = self.runners[index];
            self.runners[index].angle += stride / radius;
            let motion = self.motion(radius, self.runners[index].angle);
            crossings += u64::from(cell(motion) != cell(self.motion(radius, angle)));
            game.rig.server.set(object, node, motion)?;
            game.checker.wrote(object, node, &motion);
        }
        game.situations.count("moving world: cell crossed", crossings);
        Ok(())
    }

    fn add_runner(&mut self, game: &mut Game) -> Outcome {
        let radius = RING_METRES * (1.0 + game.dice.0.fraction()) / 2.0;
        let (angle, options) = (game.dice.around(TAU), SpawnOptions::default());
        let (motion, options) = (self.motion(radius, angle), options.relevance(self.relevance));
        let (object, node) = match game.dice.one_in(5) {
            true => (spawn(game, chest(motion), options)?, Chest::MOTION),
            false => (spawn(game, Dart { motion }, options)?, Dart::MOTION),
        };
        self.runners.push(Runner { object, node, radius, angle });
        Ok(())
    }

    fn shoot(&mut self, game: &mut Game) -> Outcome {
        if self.shots.len() > self.most_shots {
            self.shots.pop_front().map_or(Ok(()), |oldest| despawn(game, oldest))?;
        }
        let motion = Motion::near([0.0; 3], RING_METRES, &mut game.dice);
        let options = SpawnOptions::default().relevance(self.relevance);
        self.shots.push_back(spawn(game, Dart { motion }, options)?);
        Ok(())
    }
}

/// How often something of this rate happens in the present tick.
pub fn times(game: &mut Game, per_second: f64) -> usize {
    let mean = per_second / f64::from(game.rig.server.config().tick_rate);
    (mean + game.dice.0.fraction()) as usize
}

fn chest(motion: Motion) -> Chest {
    Chest { motion, goods: vec![1, 2], secrets: vec![3] }
}

fn spawn<T: SyncTree + Clone>(
    game: &mut Game,
    tree: T,
    options: SpawnOptions,
) -> Result<ObjectId, syncgrove::Error> {
    let object = game.rig.server.spawn_with(tree.clone(), options)?;
    game.checker.spawned(object, &tree, options);
    let name = std::any::type_name::<T>();
    game.log(format_args!("traffic: {object} is a new {name}, below {:?}", options.parent));
    Ok(object)
}

fn despawn(game: &mut Game, object: ObjectId) -> Outcome {
    game.begin_operation();
    let result = game.rig.server.despawn(object);
    game.conclude(Action::Despawn(object), result)
}
