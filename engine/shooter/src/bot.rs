//! A player that needs no person. It knows only what is on its screen.

use glam::{Vec2, vec2};
use syncgrove::sim::Rng;

use crate::View;
use crate::map::{EXTENT, Map};
use crate::types::{Controls, Item};

/// How far to either side of its target it may aim, in metres.
const SLOPPINESS: f32 = 1.2;
const SIGHT: f32 = 25.0;

/// It roams, dodges, and shoots at the nearest enemy in sight.
pub struct Bot {
    rng: Rng,
    goal: Vec2,
    dodge: Vec2,
}

impl Bot {
    /// The seed decides all of its whims.
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::new(seed), goal: Vec2::ZERO, dodge: Vec2::ZERO }
    }

    fn wobble(&mut self) -> Vec2 {
        vec2(self.rng.fraction() as f32, self.rng.fraction() as f32) * 2.0 - 1.0
    }

    /// Its controls for the next frame.
    pub fn play(&mut self, view: &View) -> Controls {
        let Some(me) = view.me().filter(|me| !me.body.is_down) else { return Controls::default() };
        let here = me.body.motion.position;
        if self.rng.chance(0.01) || here.distance(self.goal) < 1.0 {
            let things = view.pickups.iter().map(|own| own.1.spot.0).chain(view.jeeps.clone());
            let goals = Vec::from_iter(things.chain([0; 4].map(|_| self.wobble() * EXTENT)));
            self.goal = self.rng.pick(&goals).copied().unwrap_or_default();
        }
        if self.rng.chance(0.05) {
            self.dodge = self.wobble();
        }
        let stick = ((self.goal - here).normalize_or_zero() + self.dodge).normalize_or_zero();

        let standing = view.enemies().filter(|enemy| !enemy.body.is_down);
        let target = (standing.map(|enemy| enemy.body.motion.position - here))
            .filter(|&offset| {
                offset.length() < SIGHT && Map::of(view.round).reach(here, offset) > 1.0
            })
            .min_by(|a, b| a.length().total_cmp(&b.length()))
            .map(|offset| offset + self.wobble() * SLOPPINESS);
        let items = &view.gear.items;
        let medkit =
            items.iter().position(|&item| item == Item::Medkit).filter(|_| me.health < Some(50));
        let launcher = items.iter().position(|item| matches!(item, Item::Launcher(_)));
        let is_at_jeep = view.jeeps.iter().any(|jeep| jeep.distance(here) < 2.0);
        Controls {
            stick,
            aim: target.unwrap_or(stick).to_angle(),
            pocket: medkit.or(launcher).unwrap_or(0) as u8,
            trigger: target.is_some() || medkit.is_some(),
            board: is_at_jeep
                && self.rng.chance(if view.gear.jeep.is_some() { 0.005 } else { 0.1 }),
        }
    }
}
