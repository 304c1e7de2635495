//! Reads a delta in two steps: its bits, which need no state, and then the state that they give.
//!
//! Between the two, a replica has time to fetch the bases of many deltas.

use arrayvec::ArrayVec;
use bytemuck::cast;
use wide::{i32x4, u32x4};

use super::Base;
use super::codebook::{Class, Codebook, Codes, WordCode};
use super::record::{SCRATCH_QUADS, Scratch, take_tree};
use crate::bits::{BitReader, Malformed, unzigzag};
use crate::schema::{AudienceBits, Layout, NodeLayout, NodeMask, Quad, UnitLayout, WordSpec};

/// The states that a delta builds on.
#[derive(Clone, Copy)]
pub(crate) struct Bases<'a> {
    pub base: &'a [Quad],
    /// Where the trend starts. Without one, it is the base again.
    pub older: &'a [Quad],
}

/// By four bits: all ones in the place of each that is set.
const SPREAD: [Quad; 16] = {
    let (mut spread, mut at) = ([[0; 4]; 16], 0);
    while at < 64 {
        spread[at / 4][at % 4] = (((at / 4) >> (at % 4)) as u32 & 1).wrapping_neg();
        at += 1;
    }
    spread
};

/// Four words from `at` on, with zeros past the end.
#[inline(always)]
fn quad(words: &[u32], at: usize) -> i32x4 {
    #[cold]
    #[inline(never)]
    fn padded(words: &[u32]) -> i32x4 {
        cast::<Quad, _>(std::array::from_fn(|at| words.get(at).copied().unwrap_or(0)))
    }
    words[at..].first_chunk::<4>().map_or_else(|| padded(&words[at..]), |&quad| cast(quad))
}

/// How far words go on from the base, if they changed by `change` in the span before it.
#[inline(always)]
fn trend(change: i32x4, base: Base) -> i32x4 {
    let rounding = i32x4::splat(Base::TREND_ROUNDING.cast_signed());
    (change * i32x4::splat(base.age.into()) + rounding) >> Base::TREND_SHIFT
}

/// A codebook, with what a reader derives from it.
pub(crate) struct Decoder {
    codebook: Codebook,
    /// The place and the shift of each word that is sent.
    places: Vec<(u8, u8)>,
    /// By class and then by table: where those of the usual shape start, where those of all updated
    /// words follow, and where they end.
    bounds: Vec<[u32; 3]>,
    tables: usize,
}

impl Decoder {
    pub fn new(codebook: Codebook, layout: &Layout) -> Self {
        let (mut places, mut bounds) = (Vec::new(), Vec::new());
        for class in Class::all() {
            for unit in &layout.tables {
                let (own, first) = (codebook.unit(class, unit), places.len());
                let place = |at: usize| (at as u8, own.words[at].shift());
                let usual = unit.nodes_in(own.usual).flat_map(NodeLayout::words);
                places.extend(usual.filter(|&at| !own.words[at].is_still()).map(place));
                let middle = places.len();
                places.extend((0..unit.history.len()).map(place));
                bounds.push([first, middle, places.len()].map(|bound| bound as u32));
            }
        }
        Self { codebook, places, bounds, tables: layout.tables.len() }
    }

    /// For the deltas of one small table and one base, in a packet of this time.
    #[inline(always)]
    pub fn reader<'a>(&'a self, unit: &'a UnitLayout, base: Base, millis: u64) -> DeltaReader<'a> {
        let [first, middle, end] =
            self.bounds[Class::of(base).index() * self.tables + usize::from(unit.table)];
        let (usual_places, places) =
            self.places[first as usize..end as usize].split_at((middle - first) as usize);
        let codes = self.codebook.codes(base, millis);
        DeltaReader { unit, codes, usual: codes.unit(unit).usual, usual_places, places }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct DeltaReader<'a> {
    unit: &'a UnitLayout,
    codes: Codes<'a>,
    usual: NodeMask,
    usual_places: &'a [(u8, u8)],
    places: &'a [(u8, u8)],
}

impl<'a> DeltaReader<'a> {
    #[inline(always)]
    pub fn unit(&self) -> &'a UnitLayout {
        self.unit
    }

    /// Reads each word's difference from its prediction into `residuals`, which must be zero, and
    /// returns the nodes that the delta has. A gated unit needs its `bases` for that.
    #[inline(always)]
    pub fn take(
        &self,
        input: &mut BitReader,
        bases: Option<Bases>,
        residuals: &mut Scratch,
    ) -> Result<(AudienceBits, NodeMask), Malformed> {
        let is_usual = self.usual != 0 && input.take_bit();
        match bases {
            _ if !is_usual => return self.take_unusual(input, bases, residuals),
            Some(_) => self.take_usual_gated(input, bases, residuals),
            None => input.take_differences(self.usual_places, residuals),
        }
        input.check().map(|()| (AudienceBits::default(), self.usual))
    }

    #[inline(never)]
    fn take_usual_gated(
        &self,
        input: &mut BitReader,
        bases: Option<Bases>,
        residuals: &mut Scratch,
    ) {
        let mut rest = self.usual_places;
        for node in self.unit.nodes_in(self.usual) {
            let places;
            (places, rest) =
                rest.split_at(rest.partition_point(|&(at, _)| usize::from(at) < node.words().end));
            self.take_node(input, (node, places), bases, residuals);
        }
    }

    #[inline(never)]
    fn take_unusual(
        &self,
        input: &mut BitReader,
        bases: Option<Bases>,
        residuals: &mut Scratch,
    ) -> Result<(AudienceBits, NodeMask), Malformed> {
        take_tree(
            input,
            self.unit,
            #[inline(always)]
            |input, node| {
                self.take_node(input, (node, &self.places[node.words()]), bases, residuals);
                true
            },
        )
    }

    #[inline(always)]
    fn take_node(
        &self,
        input: &mut BitReader,
        (node, places): (&NodeLayout, &[(u8, u8)]),
        bases: Option<Bases>,
        residuals: &mut Scratch,
    ) {
        match bases.filter(|_| node.is_gated) {
            Some(bases) => {
                let word_codes = &self.codes.unit(self.unit).words[node.words()];
                take_gated(
                    input,
                    (node, self.codes.base),
                    word_codes,
                    bases,
                    &mut residuals[node.words()],
                );
            }
            None => input.take_differences(places, residuals),
        }
    }

    /// For the deltas that have these nodes.
    #[inline(always)]
    pub fn predictor(&self, nodes: NodeMask) -> Predictor<'a> {
        let Self { unit, codes, .. } = *self;
        let mut predictor = Predictor { unit, codes, nodes, follows: ArrayVec::new() };
        let mut present = unit.nodes_in(nodes).fold(0, |words, node| words | node.word_mask);
        for &word_codes in &codes.quads(unit)[..unit.maxima.len()] {
            let is_present: i32x4 = cast(SPREAD[present as usize % SPREAD.len()]);
            predictor.follows.push(WordCode::follow_trend(word_codes) & is_present);
            present >>= 4;
        }
        predictor
    }
}

/// An absent word is not sent. Its residual is what turns its prediction into zero.
fn take_gated(
    input: &mut BitReader,
    (node, ages): (&NodeLayout, Base),
    word_codes: &[WordCode],
    bases: Bases,
    residuals: &mut [u32],
) {
    let (base, older) = (bases.base.as_flattened(), bases.older.as_flattened());
    let mut words = smallvec::SmallVec::<[u32; 32]>::new();
    for (at, (code, residual)) in word_codes.iter().zip(residuals).enumerate() {
        let was = base[node.start + at];
        let change = if code.follows_trend() {
            was.wrapping_sub(older[node.start + at]).cast_signed()
        } else {
            0
        };
        let predicted = was.wrapping_add_signed(trend(i32x4::splat(change), ages).to_array()[0]);
        *residual = match WordSpec::is_present(&node.set.specs, &words) {
            true => unzigzag(input.take_golomb(code.shift().into())),
            false => predicted.wrapping_neg(),
        };
        words.push(predicted.wrapping_add(*residual));
    }
}

/// Makes the states of deltas that have one table, one base and the same nodes.
pub(crate) struct Predictor<'a> {
    unit: &'a UnitLayout,
    codes: Codes<'a>,
    nodes: NodeMask,
    /// All ones for each word of those nodes that follows its trend.
    follows: ArrayVec<i32x4, SCRATCH_QUADS>,
}

impl Predictor<'_> {
    /// Puts the state into `out`. There are residuals for all its words.
    #[inline(always)]
    pub fn apply(
        &self,
        residuals: &[Quad],
        bases: Bases,
        out: &mut [Quad; SCRATCH_QUADS],
    ) -> Result<(), Malformed> {
        let (Self { unit, codes, .. }, count) = (self, residuals.len());
        let [base, older] = [&bases.base[..count], &bases.older[..count]];
        for (at, &follows) in self.follows[..count].iter().enumerate() {
            let [base, older, residual]: [i32x4; 3] = cast([base[at], older[at], residuals[at]]);
            out[at] = cast(base + residual + (trend(base - older, codes.base) & follows));
        }
        let words: &mut [u32] = out.as_flattened_mut();
        for node in unit.nodes_in(self.nodes & unit.predicted_nodes) {
            if let Some(motion) = &node.kinematics {
                let (position, velocity) =
                    (node.start + motion.position, node.start + motion.velocity);
                let speeds = (quad(base.as_flattened(), velocity), quad(words, velocity));
                let moved =
                    quad(words, position) + codes.drift(node.ordinal, motion, speeds.0, speeds.1);
                words[position..][..4].copy_from_slice(&cast::<_, Quad>(moved));
            }
            if let Some(clock) = node.smoothing.map(|smoothing| node.start + smoothing.clock) {
                words[clock] = codes.millis.wrapping_add(residuals.as_flattened()[clock]);
            }
        }
        let excess =
            out.iter().zip(&unit.maxima[..count]).fold(u32x4::ZERO, |excess, (&own, &most)| {
                excess | u32x4::from(own).simd_gt(u32x4::from(most))
            });
        if cast::<_, i32x4>(excess).any() { Err(Malformed) } else { Ok(()) }
    }
}
