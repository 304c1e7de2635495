//! Samples of the deltas that players are sent, and the codes that suit them.

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8};
use rustc_hash::FxHashMap;

use super::{Pick, Source};
use crate::bits::{bits_for, golomb_code};
use crate::ids::{CHUNK_LANES, LaneMask};
use crate::limits::MAX_SMALL_UNIT_BYTES;
use crate::schema::{AudienceBits, Layout, NodeLayout, NodeMask, UnitLayout};
use crate::wire::{Basis, Class, Codebook, Deltas, UnitCodes, WordCode};

/// Fewer samples than this change no code.
const MIN_SAMPLES: u32 = 16;
/// From this many records on, the samples of a table and class are halved at each fit.
const PLENTY: u32 = 256;
/// A word is tried as still if at most one sample in this many is off its prediction.
const STILL_ODDS: u32 = 4;

/// Residuals by size: 0 to 3 exactly, then two buckets for each power of two.
#[derive(Clone)]
struct Histogram([u16; 64]);

impl Histogram {
    fn add(&mut self, value: u32) {
        let length = bits_for(value.into());
        let bucket = if length <= 2 { value } else { 2 * length - 2 + (value >> (length - 2) & 1) };
        self.0[bucket as usize] = self.0[bucket as usize].saturating_add(1);
    }

    fn count(&self) -> u32 {
        self.0.iter().copied().map(u32::from).sum()
    }

    /// The share of the samples that are zero. One more that is not allows for what few samples miss.
    fn share_of_zeros(&self) -> f64 {
        f64::from(self.0[0]) / f64::from(self.count() + 1)
    }

    /// The middle and the count of each bucket in use.
    fn buckets(&self) -> impl Iterator<Item = (u32, u32)> {
        let middle = |bucket: u32| {
            if bucket < 4 { bucket } else { (5 + 2 * (bucket & 1)) << (bucket / 2 - 2) }
        };
        let used = (0..).zip(&self.0).filter(|&(_, &count)| count > 0);
        used.map(move |(bucket, &count)| (middle(bucket), count.into()))
    }

    /// The bits that the samples would take with this shift.
    fn bits(&self, shift: u8) -> u32 {
        bits_of(self.buckets(), shift)
    }

    /// The best shift, and its bits. The cost falls and then rises with the shift, but the escape
    /// makes it flat far from the best.
    fn best(&self) -> (u8, u32) {
        let buckets: ArrayVec<_, 64> = self.buckets().collect();
        let highest = buckets.last().map_or(0, |&(value, _)| value.max(1).ilog2() as u8);
        let shifts = highest.saturating_sub(12)..=highest;
        let costs = shifts.map(|shift| (shift, bits_of(buckets.iter().copied(), shift)));
        costs.min_by_key(|&(_, bits)| bits).unwrap_or_default()
    }
}

fn bits_of(buckets: impl Iterator<Item = (u32, u32)>, shift: u8) -> u32 {
    buckets.map(|(value, count)| count * golomb_code(value, shift.into()).1).sum()
}

/// The samples of one table in one class.
#[derive(Clone)]
struct Observed {
    records: u32,
    /// By node: the records that have it.
    nodes: Vec<u32>,
    /// By word: its residuals without the trend, and with it.
    words: Vec<[Histogram; 2]>,
}

/// Only what everyone gets shapes the codebook, as everyone gets that too.
fn public_nodes(unit: &UnitLayout) -> impl Iterator<Item = &NodeLayout> {
    unit.nodes_in(unit.updated[0] & unit.updated[1])
}

/// The bits that a record of the usual shape saves on its audience bits and guards.
fn framing_bits(unit: &UnitLayout, usual: NodeMask) -> u32 {
    let steps = unit.walk(AudienceBits::default()).iter();
    let guards = steps.filter(|step| step.parent == 0 || step.parent & usual != 0).count() as u32;
    guards * u32::from(!unit.updated[0].is_power_of_two())
        + AudienceBits::BITS * u32::from(unit.is_restricted)
}

impl Observed {
    fn new(unit: &UnitLayout) -> Self {
        let words = vec![[Histogram([0; 64]), Histogram([0; 64])]; unit.updated_words];
        Self { records: 0, nodes: vec![0; unit.updated_nodes], words }
    }

    fn residuals(&self, at: usize, code: WordCode) -> &Histogram {
        &self.words[at][usize::from(code.follows_trend())]
    }

    /// The chance that a record has just these nodes, if they change independently.
    fn chance_of(&self, unit: &UnitLayout, nodes: NodeMask) -> f64 {
        let chance = |node: &NodeLayout| {
            let share = f64::from(self.nodes[usize::from(node.bit)]) / f64::from(self.records);
            if nodes & node.mask() != 0 { share } else { 1.0 - share }
        };
        public_nodes(unit).map(chance).product()
    }

    /// What a usual shape saves in a record, on average. It costs each record a bit.
    fn saving(&self, unit: &UnitLayout, codes: UnitCodes) -> f64 {
        if codes.usual == 0 {
            return 0.0;
        }
        let (mut chance, mut bits) =
            (self.chance_of(unit, codes.usual), framing_bits(unit, codes.usual));
        for (at, &code) in codes.words.iter().enumerate().filter(|(_, code)| code.is_still()) {
            chance *= self.residuals(at, code).share_of_zeros();
            bits += 1 + u32::from(code.shift());
        }
        chance * f64::from(bits) - 1.0
    }

    /// About the bits of the sampled records in these codes.
    fn bits(&self, unit: &UnitLayout, codes: UnitCodes) -> f64 {
        let word = |(at, &code): (_, &WordCode)| self.residuals(at, code).bits(code.shift());
        let words = f64::from(codes.words.iter().enumerate().map(word).sum::<u32>());
        let framing = f64::from(framing_bits(unit, NodeMask::MAX)) - self.saving(unit, codes);
        words + framing * f64::from(self.records)
    }

    fn fit_words(&self, codes: &mut [WordCode], tries_trend: bool) {
        for (code, [plain, trended]) in codes.iter_mut().zip(&self.words) {
            if plain.count() >= MIN_SAMPLES {
                let plain = plain.best();
                let trended = tries_trend.then(|| trended.best()).filter(|own| own.1 < plain.1);
                *code = WordCode::new(trended.unwrap_or(plain).0, trended.is_some());
            }
            // Samples of the twin class say nothing of a trend.
            *code = WordCode::new(code.shift(), code.follows_trend() && tries_trend);
        }
    }

    /// Marks the words that are best left out of the usual shape, and returns its nodes.
    fn fit_shape(&self, unit: &UnitLayout, codes: &mut [WordCode]) -> NodeMask {
        let is_usual = |node: &&NodeLayout| 2 * self.nodes[usize::from(node.bit)] > self.records;
        let usual = public_nodes(unit).filter(is_usual).fold(0, |all, node| all | node.mask());
        // A node that all but the owner get is in most records, and in no sample.
        if usual == 0 || unit.updated[0] & !unit.updated[1] != 0 {
            return 0;
        }
        let words = unit.nodes_in(usual).filter(|node| !node.is_gated).flat_map(NodeLayout::words);
        let mut quiet: ArrayVec<_, { MAX_SMALL_UNIT_BYTES / 4 }> = words
            .map(|at| (self.residuals(at, codes[at]).share_of_zeros(), at))
            .filter(|&(zeros, _)| zeros >= 1.0 - f64::from(STILL_ODDS).recip())
            .collect();
        quiet.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let (mut chance, mut bits) = (self.chance_of(unit, usual), framing_bits(unit, usual));
        let mut best = (chance * f64::from(bits), 0);
        for (count, &(zeros, at)) in (1..).zip(&quiet) {
            (chance, bits) = (chance * zeros, bits + 1 + u32::from(codes[at].shift()));
            best = if chance * f64::from(bits) > best.0 {
                (chance * f64::from(bits), count)
            } else {
                best
            };
        }
        if best.0 <= 1.0 {
            return 0;
        }
        quiet[..best.1].iter().for_each(|&(_, at)| codes[at] = codes[at].with_stillness(true));
        usual
    }

    /// Old samples fade where there are plenty, and pile up where they are rare.
    fn fade(&mut self) {
        if self.records >= PLENTY {
            self.records /= 2;
            self.nodes.iter_mut().for_each(|count| *count /= 2);
            let histograms = self.words.as_flattened_mut().iter_mut();
            // Rounding up would keep an outlier for good, and down would lose every rare node.
            for Histogram(counts) in histograms.filter(|own| own.count() >= 4 * MIN_SAMPLES) {
                counts.iter_mut().for_each(|count| *count /= 2);
            }
        }
    }
}

/// What a better codebook would make of the samples.
pub(super) struct Estimate {
    pub bits: f64,
    pub saved_bits: f64,
    pub records: u32,
}

#[derive(Default)]
pub(super) struct Samples {
    /// By class. A table gets all at once, so that a rare one does not allocate in a steady run.
    by_table: FxHashMap<u16, Vec<Observed>>,
}

impl Samples {
    pub fn is_empty(&self) -> bool {
        self.by_table.is_empty()
    }

    /// Takes the records of a sample, whose lanes are in one chunk.
    pub fn observe(&mut self, source: Source, sample: &Pick) {
        let (Basis::Delta(base), Some(lane)) = (sample.form.heading().basis, sample.lanes.first())
        else {
            return;
        };
        let ((chunk, _), of) = (source.world.block(sample.block).chunk_of(lane), source.deltas);
        let (unit, codes) = (of.layout.table(chunk.table()), of.codebook.codes(base, of.millis));
        let chunks = [chunk.states(unit, of.ring, base); 2];
        let deltas = Deltas { unit, codes: &codes, chunks, now: of.now.stamp() };
        let fresh = || vec![Observed::new(unit); Class::COUNT];
        let observed =
            &mut self.by_table.entry(unit.table).or_insert_with(fresh)[Class::of(base).index()];
        observed.records += sample.lanes.count();
        for node in public_nodes(unit) {
            dispatch!(source.simd, simd => {
                let changed = deltas.changed::<_, u32x8<_>>(simd, node.mask()).to_bitmask() as u8;
                let lanes = sample.lanes & LaneMask::from_chunk(lane / CHUNK_LANES, changed);
                observed.nodes[usize::from(node.bit)] += lanes.count();
                for at in node.words().filter(|_| lanes.any()) {
                    for follows_trend in [false, true].into_iter().take(1 + usize::from(base.has_trend)) {
                        let residuals: u32x8<_> = deltas.residuals(simd, (node, at), follows_trend);
                        let histogram = &mut observed.words[at][usize::from(follows_trend)];
                        lanes.into_iter().for_each(|lane| histogram.add(residuals[lane % CHUNK_LANES]));
                    }
                }
            });
        }
    }

    /// Makes `fitted` the codebook that suits the samples, and compares it with `current`.
    pub fn fit(&mut self, layout: &Layout, current: &Codebook, fitted: &mut Codebook) -> Estimate {
        let mut estimate = Estimate { bits: 0.0, saved_bits: 0.0, records: 0 };
        fitted.copy_from(current);
        // The sums are of whole numbers, and so the same in any order.
        for (&table, classes) in &mut self.by_table {
            let unit = layout.table(table);
            for class in Class::all() {
                let own = &classes[class.index()];
                let is_sampled = own.records >= MIN_SAMPLES;
                let observed = if is_sampled { own } else { &classes[class.twin().index()] };
                if observed.records < MIN_SAMPLES {
                    continue;
                }
                let (usual, words) = fitted.unit_mut(class, unit);
                observed.fit_words(words, is_sampled && class.has_trend());
                *usual = observed.fit_shape(unit, words);
                if is_sampled {
                    let [before, after] = [current, fitted]
                        .map(|book| own.bits(unit, book.unit(class, unit)).round());
                    estimate.bits += before;
                    estimate.saved_bits += before - after;
                    estimate.records += own.records;
                }
            }
            classes.iter_mut().for_each(Observed::fade);
        }
        estimate
    }
}
