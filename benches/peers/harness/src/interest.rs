//! Who sees what. None of this is timed.

use std::collections::HashMap;

use workload::{Frame, Scenario, World};

/// An object enters a view at the view radius and leaves it at this multiple of the radius.
const LEAVE_FACTOR: f32 = 1.1;

/// Slots that entered and left one player's view. A despawned object is not listed as leaving;
/// the object that replaces it starts outside every view.
pub struct ViewChange {
    pub entered: Vec<u32>,
    pub left: Vec<u32>,
}

pub struct Interest {
    scenario: Scenario,
    /// Sorted slots for each player, or one list for all if there is no view radius.
    seen: Vec<Vec<u32>>,
}

impl Interest {
    pub fn new(scenario: Scenario) -> Self {
        let seen = match scenario.view_radius {
            Some(_) => vec![Vec::new(); scenario.players as usize],
            None => vec![(0..scenario.objects).collect()],
        };
        Self { scenario, seen }
    }

    /// What each player must hold now, and what it may.
    pub fn bounds(scenario: Scenario, world: &World) -> [Self; 2] {
        [1.0, LEAVE_FACTOR].map(|factor| {
            let view_radius = scenario.view_radius.map(|radius| radius * factor);
            let mut interest = Self::new(Scenario { view_radius, ..scenario });
            interest.update(world, &Frame::default());
            interest
        })
    }

    pub fn seen(&self, player: usize) -> &[u32] {
        &self.seen[player % self.seen.len()]
    }

    /// Pairs of an object that the frame changed and a player who sees it.
    pub fn updates(&self, frame: &Frame) -> usize {
        let mut changed = self.replaced(frame);
        frame.moved.iter().for_each(|&(slot, _)| changed[slot as usize] = true);
        frame.status.iter().for_each(|&(slot, _)| changed[slot as usize] = true);
        let seen = (0..self.scenario.players as usize).flat_map(|player| self.seen(player));
        seen.filter(|&&slot| changed[slot as usize]).count()
    }

    pub fn update(&mut self, world: &World, frame: &Frame) -> Vec<ViewChange> {
        let Some(radius) = self.scenario.view_radius else {
            return Vec::new();
        };
        let reach = radius * LEAVE_FACTOR;
        let cell = |x: f32| (x / reach).floor() as i32;
        let mut grid = HashMap::<_, Vec<_>>::new();
        for (slot, object) in (0u32..).zip(world.objects()) {
            let [x, y, _] = object.motion.position;
            grid.entry((cell(x), cell(y))).or_default().push((slot, x, y));
        }

        let replaced = self.replaced(frame);
        let absent = |from: &[u32], slots: &[u32]| {
            slots.iter().copied().filter(|slot| from.binary_search(slot).is_err()).collect()
        };
        let update = |(player, seen): (u32, &mut Vec<u32>)| {
            seen.retain(|&slot| !replaced[slot as usize]);
            let [eye_x, eye_y, _] = world.viewpoint(player);
            let cells = (0..9).map(|i| (cell(eye_x) + i % 3 - 1, cell(eye_y) + i / 3 - 1));
            let mut now = Vec::new();
            for &(slot, x, y) in cells.filter_map(|cell| grid.get(&cell)).flatten() {
                let distance = (x - eye_x).hypot(y - eye_y);
                if distance <= radius || distance <= reach && seen.binary_search(&slot).is_ok() {
                    now.push(slot);
                }
            }
            now.sort_unstable();
            let change = ViewChange { entered: absent(seen, &now), left: absent(&now, seen) };
            *seen = now;
            change
        };
        (0..).zip(&mut self.seen).map(update).collect()
    }

    fn replaced(&self, frame: &Frame) -> Vec<bool> {
        let mut replaced = vec![false; self.scenario.objects as usize];
        frame.replaced.iter().for_each(|&(slot, _)| replaced[slot as usize] = true);
        replaced
    }
}
