//! Fits the codebook to the game's data, from a few records of each tick.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x8};
use rustc_hash::FxHashMap;

use super::{Pick, Source};
use crate::bits::{BitWriter, bits_for, golomb_code};
use crate::ids::{CHUNK_LANES, LaneMask, Tick, scramble};
use crate::schema::Layout;
use crate::server::world::World;
use crate::wire::{self, AGE_CLASSES, Basis, Codebook, Deltas, VERSIONS, age_class};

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
const MIN_SAMPLES: u32 = 16;

/// Residuals by size: 0 to 3 exactly, then two buckets for each power of two.
#[derive(Clone)]
struct Histogram([u16; 64]);

impl Histogram {
    fn add(&mut self, value: u32) {
        let length = bits_for(value.into());
        let bucket = if length <= 2 { value } else { 2 * length - 2 + (value >> (length - 2) & 1) };
        self.0[bucket as usize] = self.0[bucket as usize].saturating_add(1);
    }

    /// The bits that the samples would take with this shift.
    fn bits(&self, shift: u8) -> u32 {
        let middle = |bucket: u32| {
            if bucket < 4 { bucket } else { (5 + 2 * (bucket & 1)) << (bucket / 2 - 2) }
        };
        (0..)
            .zip(self.0)
            .filter(|&(_, count)| count > 0)
            .map(|(bucket, count)| u32::from(count) * golomb_code(middle(bucket), shift.into()).1)
            .sum()
    }

    /// The cost falls and then rises with the shift, but the escape makes it flat far from the best.
    fn best_shift(&self) -> u8 {
        let highest = self.0.iter().rposition(|&count| count > 0).unwrap_or(0) as u8 / 2;
        (highest.saturating_sub(12)..=highest).min_by_key(|&shift| self.bits(shift)).unwrap_or(0)
    }
}

/// The residuals that were sampled.
#[derive(Default)]
struct Samples {
    /// One for each word, for one age class after the other.
    by_table: FxHashMap<u16, Vec<Histogram>>,
    records: u64,
}

impl Samples {
    /// Takes the residuals of a sample's records.
    fn observe(&mut self, source: Source, sample: &Pick) {
        let (Basis::Delta { age }, Some(lane)) =
            (sample.form.heading().basis, sample.lanes.first())
        else {
            return;
        };
        let ((chunk, _), of, age) =
            (source.world.block(sample.block).chunk_of(lane), source.deltas, u32::from(age));
        let (unit, codes) = (of.layout.table(chunk.table()), of.codebook.codes(age, of.millis));
        let chunks = [chunk.states(unit, of.ring, age); 2];
        let deltas = Deltas { unit, codes: &codes, chunks, now: of.now.stamp(), age };
        // All classes at once, so that a rare one does not allocate in the middle of a steady run.
        let fresh = || vec![Histogram([0; 64]); AGE_CLASSES * unit.updated_words];
        let histograms = &mut self.by_table.entry(chunk.table()).or_insert_with(fresh)
            [age_class(age) * unit.updated_words..];
        // Only what everyone gets shapes the codebook, as everyone gets that too.
        for node in unit.nodes_in(unit.updated[0] & unit.updated[1]) {
            dispatch!(source.simd, simd => {
                let changed = deltas.changed::<_, u32x8<_>>(simd, node.mask()).to_bitmask() as u8;
                let lanes = sample.lanes & LaneMask::from_chunk(lane / CHUNK_LANES, changed);
                for at in node.words().filter(|_| lanes.any()) {
                    let residuals: u32x8<_> = deltas.residuals(simd, node, at);
                    lanes.into_iter().for_each(|lane| histograms[at].add(residuals[lane % CHUNK_LANES]));
                }
            });
        }
        self.records += u64::from(sample.lanes.count());
    }
}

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
            if let Basis::Delta { age } = sample.form.heading().basis {
                world.block(sample.block).prefetch_deltas(source.deltas, sample.lanes, age.into());
            }
        }
        samples.iter().for_each(|sample| self.samples.observe(source, sample));
    }

    /// Ends a tick that sent `records`, and now and then proposes a better codebook.
    pub fn end_tick(&mut self, layout: &Layout, tick: Tick, records: u64) {
        self.records += records;
        if self.next.is_none() && self.samples.records > 0 && tick.since(self.fitted) >= self.period
        {
            self.fit(layout, tick);
        }
    }

    /// Calls `visit` with the place, the samples and the present shift of each word that has enough.
    fn sampled_words(&self, layout: &Layout, mut visit: impl FnMut(usize, &Histogram, u8)) {
        for (&table, histograms) in &self.samples.by_table {
            let unit = layout.table(table);
            for (index, histogram) in histograms.iter().enumerate() {
                let (class, word) = (index / unit.updated_words, index % unit.updated_words);
                let at = class * layout.word_count + unit.word_base + word;
                if histogram.0.iter().map(|&count| u32::from(count)).sum::<u32>() >= MIN_SAMPLES {
                    visit(at, histogram, self.current.codebook.shifts[at]);
                }
            }
        }
    }

    fn fit(&mut self, layout: &Layout, tick: Tick) {
        let (mut before, mut after) = (0, 0);
        self.sampled_words(layout, |_, histogram, shift| {
            before += u64::from(histogram.bits(shift));
            after += u64::from(histogram.bits(histogram.best_shift()).min(histogram.bits(shift)));
        });
        // It must save this part, and pay for being sent within a few periods.
        let part = if self.fits < FIRST_FITS { 200 } else { 25 };
        let saved_bits = (before - after) * self.records / self.samples.records;
        let is_better = (before - after) * part > before
            && saved_bits * 4 > self.initial.shifts.len() as u64 + 128;
        if is_better {
            let mut codebook = self.current.codebook.clone();
            self.sampled_words(layout, |at, histogram, _| {
                codebook.shifts[at] = histogram.best_shift()
            });
            let bytes = BitWriter::build(|out| codebook.write(out, &self.initial)).into();
            self.next = Some(Edition { number: self.current.number + 1, codebook, bytes });
        }
        self.period = if is_better || before == 0 {
            self.min_period.max(self.period / 2)
        } else {
            (MAX_PERIODS * self.min_period).min(self.period * 2)
        };
        (self.fitted, self.fits) = (tick, self.fits + 1);
        // Old samples fade where there are plenty, and pile up where they are rare.
        for histogram in self
            .samples
            .by_table
            .values_mut()
            .flatten()
            .filter(|histogram| histogram.0.iter().any(|&count| count > 64))
        {
            histogram.0.iter_mut().for_each(|count| *count /= 2);
        }
        (self.records, self.samples.records) = (self.records / 2, self.samples.records / 2);
    }
}
