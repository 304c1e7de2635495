//! The step function. The server and the clients run the same code on the same values, so they get
//! the same results.
//!
//! It keeps all of its state in replicated nodes, and uses no randomness and no clock but the tick.

use glam::Vec2;
use syncgrove::{ObjectId, Tick};

use crate::map::Map;
use crate::types::{Body, Controls, Gear, Item, Motion};

/// Ticks in a second.
pub const TICK_RATE: f32 = 60.0;
/// That of a soldier, in metres.
pub const RADIUS: f32 = 0.6;
const ROCKET_SPEED: f32 = 40.0;

/// What a soldier does in a tick, besides moving. Its effects differ between the two ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Fires the rifle in this direction.
    Shoot(Vec2),
    /// Fires a rocket.
    Launch(Motion),
    /// Uses a medkit.
    Heal,
    /// Tries to get into a jeep, or gets out.
    Board,
}

/// The standard library's sine can differ between platforms, and that would cause rollbacks.
pub fn direction(aim: f32) -> Vec2 {
    let (sin, cos) = libm::sincosf(aim);
    Vec2::new(cos, sin)
}

/// Advances a soldier by one tick.
pub fn step(
    (map, tick): (Map, Tick),
    (body, gear): (&mut Body, &mut Gear),
    controls: Controls,
) -> Option<Action> {
    body.is_down = gear.falls_at.is_some_and(|fall| fall <= tick);
    let controls =
        if body.is_down { Controls { aim: body.aim, ..<_>::default() } } else { controls };
    let (speed, acceleration) = if gear.jeep.is_some() { (16.0, 20.0) } else { (7.0, 50.0) };
    let Motion { position, velocity } = body.motion;
    let wanted = controls.stick.clamp_length_max(1.0) * speed;
    let velocity = velocity.move_towards(wanted, acceleration / TICK_RATE);
    let next = map.push_out(position + velocity / TICK_RATE, RADIUS);
    body.motion = Motion { position: next, velocity: (next - position) * TICK_RATE };
    body.aim = controls.aim;

    if controls.board {
        // That is longer than it takes to learn who got the jeep, so no shot is predicted wrongly.
        gear.busy = 30;
        return Some(Action::Board);
    }
    gear.busy = gear.busy.saturating_sub(1);
    if !controls.trigger || gear.busy > 0 || gear.jeep.is_some() {
        return None;
    }
    let (pocket, aim) = (usize::from(controls.pocket), direction(controls.aim));
    let (action, busy, left) = match *gear.items.get(pocket)? {
        Item::Rifle => (Action::Shoot(aim), 10, Some(Item::Rifle)),
        Item::Launcher(rockets) => {
            let rocket = Motion { position: next, velocity: aim * ROCKET_SPEED };
            (Action::Launch(rocket), 45, (rockets > 1).then(|| Item::Launcher(rockets - 1)))
        }
        Item::Medkit => (Action::Heal, 45, None),
    };
    gear.items.splice(pocket..=pocket, left);
    gear.busy = busy;
    Some(action)
}

/// Advances a rocket by one tick. `None` if it hits a wall.
pub fn fly(map: Map, Motion { position, velocity }: Motion) -> Option<Motion> {
    let is_free = map.reach(position, velocity) > 1.0 / TICK_RATE;
    is_free.then(|| Motion { position: position + velocity / TICK_RATE, velocity })
}

/// Where a shot ends, and whom it hits.
pub fn trace(
    map: Map,
    (from, direction): (Vec2, Vec2),
    targets: impl Iterator<Item = (ObjectId, Body)>,
) -> (Vec2, Option<ObjectId>) {
    let (mut reach, mut hit) = (map.reach(from, direction), None);
    for (target, body) in targets.filter(|(_, body)| !body.is_down) {
        let offset = body.motion.position - from;
        let along = offset.dot(direction);
        if (0.0..reach).contains(&along) && offset.perp_dot(direction).abs() < RADIUS {
            (reach, hit) = (along, Some(target));
        }
    }
    (from + direction * reach, hit)
}
