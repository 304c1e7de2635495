//! Fits the codebook to the game's data, from a few records of each tick.

use std::sync::Arc;

use fearless_simd::Level;

use super::samples::{Estimate, Samples};
use super::{Pick, Source};
use crate::bits::BitWriter;
use crate::ids::{CHUNK_LANES, LaneMask, Tick, scramble};
use crate::schema::Layout;
use crate::server::world::World;
use crate::wire::{self, Basis, Codebook, VERSIONS};

/// Chunks sampled in each tick: for the first fits, while the fit is new, and once it has held.
const FIRST_SAMPLES: u32 = 48;
const EAGER_SAMPLES: u32 = 12;
const STEADY_SAMPLES: u32 = 2;
/// This many fits are the first ones. They are taken for a smaller gain.
const FIRST_FITS: u64 = 3;
/// The most from one fit to the next, in shortest periods.
const MAX_PERIODS: u64 = 8;
/// A new codebook is used after this many shortest periods even if some players lack it. They get
/// absolute values.
const AWAITED_PERIODS: u64 = 4;

/// A codebook with its number and its form on the wire.
pub(crate) struct Edition {
    pub number: u64,
    pub codebook: Codebook,
    pub bytes: Arc<[u8]>,
}

impl Edition {
    pub fn version(&self) -> u8 {
        (self.number % u64::from(VERSIONS)) as u8
    }
}

/// Chooses samples among the players' picks, by chance but the same on any number of threads.
#[derive(Clone, Copy)]
pub(crate) struct Sampler {
    tick: Tick,
    /// The samples that each player gives, in 65,536ths.
    share: u64,
}

impl Sampler {
    /// Adds this player's samples: each is the picked lanes of one chunk.
    #[inline]
    pub fn sample(self, player: u32, picks: &[Pick], samples: &mut Vec<Pick>) {
        let mut dice = scramble(self.tick.0 << 20 ^ u64::from(player));
        let count = ((self.share + dice % (1 << 16)) >> 16) as usize;
        // No more than there are, or a few records would pass for many.
        for _ in picks.iter().flat_map(|pick| pick.lanes.chunks()).take(count) {
            dice = scramble(dice + 1);
            let mut rank = dice % picks.iter().map(|pick| u64::from(pick.count)).sum::<u64>();
            for pick in picks {
                if let Some(lane) = pick.lanes.into_iter().nth(rank.min(pick.count.into()) as usize)
                {
                    samples.push(Pick {
                        lanes: pick.lanes & LaneMask::of_chunk(lane / CHUNK_LANES),
                        ..*pick
                    });
                    break;
                }
                rank -= u64::from(pick.count);
            }
        }
    }
}

pub(crate) struct Tuner {
    initial: Codebook,
    pub current: Edition,
    /// Being sent to the players.
    pub next: Option<Edition>,
    samples: Samples,
    /// Scratch space.
    draft: Codebook,
    /// The records that the samples stand for.
    records: u64,
    fitted: Tick,
    fits: u64,
    /// Ticks from one fit to the next.
    period: u64,
    /// Half the reorder window, so that no version is used again while a late packet can name it.
    min_period: u64,
}

impl Tuner {
    pub fn new(layout: &Layout, tick_rate: f32, tick: Tick) -> Self {
        let initial = Codebook::new(layout, tick_rate);
        let min_period = wire::reorder_ticks(tick_rate).div_ceil(2);
        let current = Edition { number: 0, codebook: initial.clone(), bytes: Arc::default() };
        Self {
            draft: initial.clone(),
            initial,
            current,
            next: None,
            samples: Samples::default(),
            records: 0,
            fitted: tick,
            fits: 0,
            period: min_period,
            min_period,
        }
    }

    /// The edition that players should be sent.
    pub fn newest(&self) -> &Edition {
        self.next.as_ref().unwrap_or(&self.current)
    }

    /// Starts to use the next codebook, once `all_have` it or it has waited long enough.
    pub fn promote(&mut self, tick: Tick, all_have: impl FnOnce(u64) -> bool) {
        let is_overdue = tick.since(self.fitted) >= AWAITED_PERIODS * self.min_period;
        if let Some(next) = self.next.take_if(|next| is_overdue || all_have(next.number)) {
            self.current = next;
        }
    }

    /// How the players choose this tick's samples, if about `players` of them have picks.
    pub fn sampler(&self, tick: Tick, players: usize) -> Sampler {
        let wanted = match () {
            () if self.fits < FIRST_FITS => FIRST_SAMPLES,
            () if self.period < MAX_PERIODS / 2 * self.min_period => EAGER_SAMPLES,
            () => STEADY_SAMPLES,
        };
        Sampler { tick, share: (u64::from(wanted) << 16) / players.max(1) as u64 }
    }

    /// Takes the residuals of the samples' records. `millis` is the time of the tick.
    pub fn observe(&mut self, world: &World, (simd, millis): (Level, u64), samples: &[Pick]) {
        let source = Source::new(world, simd, &self.current.codebook, millis);
        for sample in samples {
            if let Basis::Delta(base) = sample.form.heading().basis {
                world.block(sample.block).prefetch_deltas(source.deltas, sample.lanes, base);
            }
        }
        samples.iter().for_each(|sample| self.samples.observe(source, sample));
    }

    /// Ends a tick that sent `records`, and now and then proposes a better codebook.
    pub fn end_tick(&mut self, layout: &Layout, tick: Tick, records: u64) {
        self.records += records;
        if self.next.is_none() && !self.samples.is_empty() && tick.since(self.fitted) >= self.period
        {
            self.fit(layout, tick);
        }
    }

    fn fit(&mut self, layout: &Layout, tick: Tick) {
        let Estimate { bits, saved_bits, records } =
            self.samples.fit(layout, &self.current.codebook, &mut self.draft);
        // It must save this part, and pay for being sent within a few periods.
        let part = if self.fits < FIRST_FITS { 0.005 } else { 0.02 };
        let saved_in_all = saved_bits * self.records as f64 / f64::from(records.max(1));
        let cost = 8 * self.current.bytes.len().max(layout.word_count) + 128;
        let is_better = saved_bits > part * bits && 4.0 * saved_in_all > cost as f64;
        if is_better {
            let codebook = self.draft.clone();
            let bytes = BitWriter::build(|out| codebook.write(out, layout, &self.initial)).into();
            self.next = Some(Edition { number: self.current.number + 1, codebook, bytes });
        }
        self.period = if is_better || records == 0 {
            self.min_period.max(self.period / 2)
        } else {
            (MAX_PERIODS * self.min_period).min(self.period * 2)
        };
        (self.fitted, self.fits, self.records) = (tick, self.fits + 1, self.records / 2);
    }
}
