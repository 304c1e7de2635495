//! Who sees what, worked out from the source alone.

use rayon::iter::Either;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::ledger::Ledger;
use crate::source::Source;

/// An object enters a view at the radius, and leaves it at this multiple.
pub(crate) const LEAVE_FACTOR: f64 = 1.1;

/// On the x-y plane.
pub(crate) fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)).sqrt()
}

#[derive(Clone, Copy)]
struct Seen {
    slot: u32,
    /// The tick since which it has been within the radius. `None` while it is just outside.
    inside_since: Option<u32>,
}

pub(crate) struct Sight {
    radius: Option<f64>,
    /// By player, each sorted by slot. They stay empty without a radius.
    views: Vec<Vec<Seen>>,
    cells: FxHashMap<[i32; 2], Vec<(u32, [f64; 3])>>,
}

fn find(view: &[Seen], slot: u32) -> Option<Seen> {
    view.binary_search_by_key(&slot, |seen| seen.slot).ok().map(|index| view[index])
}

impl Sight {
    pub fn new(radius: Option<f64>, players: usize) -> Self {
        Self { radius, views: vec![Vec::new(); players], cells: FxHashMap::default() }
    }

    pub fn update(&mut self, source: &dyn Source, ledger: &Ledger) {
        let Some(radius) = self.radius else { return };
        let (reach, tick) = (radius * LEAVE_FACTOR, ledger.tick());
        let cell_of = |[x, y, _]: [f64; 3]| [x, y].map(|metres| (metres / reach).floor() as i32);
        self.cells.values_mut().for_each(Vec::clear);
        let (placed, everywhere): (Vec<_>, Vec<_>) =
            ledger.occupied().partition(|&slot| source.is_placed(slot));
        for slot in placed {
            let position = source.position(slot);
            self.cells.entry(cell_of(position)).or_default().push((slot, position));
        }
        self.views.par_iter_mut().enumerate().for_each(|(player, view)| {
            let before = std::mem::take(view);
            let always = |&slot: &u32| Seen { slot, inside_since: ledger.spawn_tick(slot) };
            let shown = source.shown_to(player);
            view.extend(everywhere.iter().chain(&shown).map(always));
            let Some(eye) = source.eye(player) else { return };
            let [column, row] = cell_of(eye);
            let around = (-1..=1).flat_map(|x| (-1..=1).map(move |y| [column + x, row + y]));
            let around = around.filter_map(|cell| self.cells.get(&cell)).flatten();
            for &(slot, position) in around.filter(|(slot, _)| !shown.contains(slot)) {
                let metres = distance(eye, position);
                let old = || find(&before, slot).filter(|_| ledger.spawn_tick(slot) != Some(tick));
                if metres <= radius {
                    let inside_since = old().and_then(|old| old.inside_since).or(Some(tick));
                    view.push(Seen { slot, inside_since });
                } else if metres <= reach && old().is_some() {
                    view.push(Seen { slot, inside_since: None });
                }
            }
            view.sort_unstable_by_key(|seen| seen.slot);
        });
    }

    /// Pairs of an object that the last tick changed and a player who sees it.
    pub fn updates(&self, ledger: &Ledger) -> usize {
        if self.radius.is_none() {
            return ledger.changed.len() * self.views.len();
        }
        let is_changed = |seen: &&Seen| ledger.last_write(seen.slot) == Some(ledger.tick());
        self.views.par_iter().map(|view| view.iter().filter(is_changed).count()).sum()
    }

    /// The slots whose objects the player must have.
    pub fn required(&self, player: usize, ledger: &Ledger) -> impl Iterator<Item = u32> {
        let inside = self.views[player].iter().filter(|seen| seen.inside_since.is_some());
        match self.radius {
            Some(_) => Either::Left(inside.map(|seen| seen.slot)),
            None => Either::Right(ledger.occupied()),
        }
    }

    /// The tick since which the player must have the slot's object, if it must.
    pub fn required_since(&self, player: usize, slot: u32, ledger: &Ledger) -> Option<u32> {
        match self.radius {
            Some(_) => find(&self.views[player], slot)?.inside_since,
            None => ledger.spawn_tick(slot),
        }
    }
}

/// All that the players are judged against.
#[derive(Clone, Copy)]
pub(crate) struct Truth<'a> {
    pub source: &'a dyn Source,
    pub ledger: &'a Ledger,
    pub sight: &'a Sight,
}

impl Truth<'_> {
    /// Infinite for a player who looks from nowhere, and for an object that is nowhere.
    pub fn distance(&self, player: usize, slot: u32) -> f64 {
        let eye = self.source.eye(player).filter(|_| self.source.is_placed(slot));
        eye.map_or(f64::INFINITY, |eye| distance(eye, self.source.position(slot)))
    }
}
