//! Fits the codebook to the game's data, from a few records of each tick.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Pick;
use crate::bits::{BitWriter, bits_for, golomb_code, zigzag};
use crate::ids::Tick;
use crate::schema::Layout;
use crate::server::world::World;
use crate::wire::{self, AGE_CLASSES, Basis, Codebook, Scratch, VERSIONS, age_class};

/// Records sampled in each tick: for the first fits, while the fit is new, and once it has held.
const FIRST_SAMPLES: usize = 128;
const EAGER_SAMPLES: usize = 24;
const STEADY_SAMPLES: usize = 6;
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

pub(crate) struct Tuner {
    initial: Codebook,
    pub current: Edition,
    /// Being sent to the players.
    pub next: Option<Edition>,
    /// By table and age class: one for each word.
    histograms: FxHashMap<(u16, usize), Vec<Histogram>>,
    /// The records that the samples stand for, and the samples.
    records: u64,
    samples: u64,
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
        let current =
            Edition { number: 0, codebook: initial.clone().prepare(), bytes: Arc::default() };
        Self {
            initial,
            current,
            next: None,
            histograms: FxHashMap::default(),
            records: 0,
            samples: 0,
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

    /// Looks at some of this tick's `records`, and now and then proposes a better codebook.
    /// `pick_by` finds one of this tick's picks by a random number.
    pub fn observe(
        &mut self,
        world: &World,
        pick_by: impl Fn(u64) -> Option<Pick>,
        records: u64,
        millis: u64,
    ) {
        let (store, mut scratch): (_, Scratch) = (&world.store, [0; _]);
        let wanted = match () {
            () if self.fits < FIRST_FITS => FIRST_SAMPLES,
            () if self.period < MAX_PERIODS / 2 * self.min_period => EAGER_SAMPLES,
            () => STEADY_SAMPLES,
        };
        for sample in 0..wanted.min(records as usize) as u64 {
            let dice = crate::ids::scramble(store.tick.0 << 8 | sample);
            let Some(run) = pick_by(dice >> 8) else { continue };
            let Basis::Delta { age } = run.form.basis() else { continue };
            let Some(lane) =
                run.lanes.into_iter().nth(dice as usize % 256 % run.lanes.count() as usize)
            else {
                continue;
            };
            let occupant = world.blocks[run.block].occupants[lane];
            let (unit, row, age) = (
                store.layout().table(occupant.table),
                store.row_at(occupant.place),
                u32::from(age),
            );
            let (old, codes) = (
                row.fetch_values_before(store.tick, age),
                self.current.codebook.codes(age, millis),
            );
            if !self.histograms.contains_key(&(occupant.table, 0)) {
                // All classes at once, so that a rare one does not allocate in the middle of a steady run.
                let fresh =
                    |class| ((occupant.table, class), vec![Histogram([0; 64]); unit.updated_words]);
                self.histograms.extend((0..AGE_CLASSES).map(fresh));
            }
            let Some(histograms) = self.histograms.get_mut(&(occupant.table, age_class(age)))
            else {
                continue;
            };
            // Only what everyone gets shapes the codebook, as everyone gets that too.
            for node in unit.nodes_in(
                row.changed_within(store.tick, age.into()) & unit.updated[0] & unit.updated[1],
            ) {
                let residuals =
                    wire::residuals(node, &codes, old, row.padded_values(), &mut scratch);
                histograms[node.words()]
                    .iter_mut()
                    .zip(residuals)
                    .for_each(|(histogram, &residual)| histogram.add(zigzag(residual)));
            }
            self.samples += 1;
        }
        self.records += records;
        if self.next.is_none() && self.samples > 0 && store.tick.since(self.fitted) >= self.period {
            self.fit(store.layout(), store.tick);
        }
    }

    /// Calls `visit` with the place, the samples and the present shift of each word that has enough.
    fn sampled_words(&self, layout: &Layout, mut visit: impl FnMut(usize, &Histogram, u8)) {
        for (&(table, class), histograms) in &self.histograms {
            for (at, histogram) in
                (class * layout.word_count + layout.table(table).word_base..).zip(histograms)
            {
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
        let saved_bits = (before - after) * self.records / self.samples;
        let is_better = (before - after) * part > before
            && saved_bits * 4 > self.initial.shifts.len() as u64 + 128;
        if is_better {
            let mut codebook = self.current.codebook.clone();
            self.sampled_words(layout, |at, histogram, _| {
                codebook.shifts[at] = histogram.best_shift()
            });
            let bytes = BitWriter::build(|out| codebook.write(out, &self.initial)).into();
            self.next = Some(Edition {
                number: self.current.number + 1,
                codebook: codebook.prepare(),
                bytes,
            });
        }
        self.period = if is_better || before == 0 {
            self.min_period.max(self.period / 2)
        } else {
            (MAX_PERIODS * self.min_period).min(self.period * 2)
        };
        (self.fitted, self.fits) = (tick, self.fits + 1);
        // Old samples fade where there are plenty, and pile up where they are rare.
        for histogram in self
            .histograms
            .values_mut()
            .flatten()
            .filter(|histogram| histogram.0.iter().any(|&count| count > 64))
        {
            histogram.0.iter_mut().for_each(|count| *count /= 2);
        }
        (self.records, self.samples) = (self.records / 2, self.samples / 2);
    }
}
