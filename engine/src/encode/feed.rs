//! Looks up the units of the runs ahead of their encoding.
//!
//! A record takes three cache misses, each of which needs the one before: the lane, the row and the
//! history. Here each is asked for some records before it is read.

use super::runs::Run;
use crate::cache::{prefetch, prefetch_ends};
use crate::ids::LaneMask;
use crate::interest::{Block, World};
use crate::schema::{UnitLayout, WINDOW_WORDS};
use crate::store::Row;
use crate::wire::Basis;

/// Records between two stages.
const STAGE: usize = 8;
const RING: usize = 2 * STAGE;
const RUNS_AHEAD: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct Fetched<'a> {
    pub unit: &'a UnitLayout,
    pub table: u16,
    pub row: Row<'a>,
    /// The base of a delta.
    pub old: &'a [u32],
}

pub(super) struct Feed<'a> {
    world: &'a World,
    /// The runs that the first stage has not begun, and what is left of the one that it has.
    runs: &'a [Run],
    lanes: LaneMask,
    run: Option<(&'a Block, u32)>,
    /// Each with the age of its base, or zero.
    ring: [Option<(Fetched<'a>, u32)>; RING],
    at: usize,
}

impl<'a> Feed<'a> {
    pub fn new(world: &'a World, runs: &'a [Run]) -> Self {
        let mut feed =
            Self { world, runs, lanes: LaneMask::NONE, run: None, ring: [None; RING], at: 0 };
        (0..RING).for_each(|_| _ = feed.advance());
        feed
    }

    /// The next lane of the runs.
    #[inline(always)]
    pub fn next(&mut self) -> Fetched<'a> {
        self.advance().expect("every lane of the runs is fed").0
    }

    #[inline(always)]
    fn advance(&mut self) -> Option<(Fetched<'a>, u32)> {
        if let Some((fetched, age @ 1..)) = &mut self.ring[(self.at + STAGE) % RING] {
            fetched.old = fetched.row.values_before(self.world.store.tick, *age);
            prefetch_ends(&fetched.old[..fetched.old.len() - WINDOW_WORDS]);
        }
        let fresh = self.fetch();
        self.at = (self.at + 1) % RING;
        std::mem::replace(&mut self.ring[(self.at + RING - 1) % RING], fresh)
    }

    #[inline(always)]
    fn fetch(&mut self) -> Option<(Fetched<'a>, u32)> {
        if self.lanes.is_empty() {
            self.begin_run()?;
        }
        let (store, (block, age)) = (&self.world.store, self.run?);
        let occupant = block.occupants[self.lanes.first()?];
        self.lanes.0 &= self.lanes.0 - 1;
        let row = store.row(occupant.table, occupant.row);
        row.prefetch();
        Some((
            Fetched {
                unit: store.layout().table(occupant.table),
                table: occupant.table,
                row,
                old: &[],
            },
            age,
        ))
    }

    #[inline]
    fn begin_run(&mut self) -> Option<()> {
        if let Some(ahead) = self.runs.get(RUNS_AHEAD) {
            let occupants = &self.world.blocks[ahead.block].occupants;
            ahead.lanes.into_iter().take(STAGE).for_each(|lane| prefetch(&occupants[lane]));
        }
        let run = self.runs.split_off_first()?;
        let age = if let Basis::Delta { age } = run.form.basis() { age.into() } else { 0 };
        (self.lanes, self.run) = (run.lanes, Some((&self.world.blocks[run.block], age)));
        Some(())
    }
}
