//! The parameters of delta coding, which the server fits to the game's data.

use bytemuck::{Pod, Zeroable, cast};
use wide::{f32x4, i32x4};

use super::Base;
use crate::bits::{BitReader, BitWriter, Malformed, bits_for, unzigzag, zigzag};
use crate::schema::{Kinematics, Layout, NodeMask, OVERREAD_WORDS, UnitLayout, round};

/// Deltas over 1, 2, 3 to 4, 5 to 8 and more ticks each have their own parameters.
const AGE_CLASSES: usize = 5;
/// Codebooks that a packet can tell apart.
pub(crate) const VERSIONS: u8 = 8;
/// Keeps every product finite.
const MAX_GAIN: f64 = 1e9;

/// The deltas that share their parameters: those of like age, with a trend or without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(usize);

impl Class {
    pub const COUNT: usize = 2 * AGE_CLASSES;

    #[inline]
    pub fn of(base: Base) -> Self {
        let ages = (bits_for(u64::from(base.age) - 1) as usize).min(AGE_CLASSES - 1);
        Self(2 * ages + usize::from(base.has_trend))
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    pub fn index(self) -> usize {
        self.0
    }

    pub fn has_trend(self) -> bool {
        self.0 % 2 == 1
    }

    /// The other class of the same ages.
    pub fn twin(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// How the deltas of one class code one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct WordCode(u8);

impl WordCode {
    const SHIFTS: u8 = u32::BITS as u8 - 1;
    const FOLLOWS_TREND: u8 = 1 << 5;
    const IS_STILL: u8 = 1 << 6;

    pub fn new(shift: u8, follows_trend: bool) -> Self {
        Self(shift & Self::SHIFTS | if follows_trend { Self::FOLLOWS_TREND } else { 0 })
    }

    pub fn with_stillness(self, is_still: bool) -> Self {
        Self(self.0 & !Self::IS_STILL | if is_still { Self::IS_STILL } else { 0 })
    }

    /// Of its Golomb code.
    #[inline(always)]
    pub fn shift(self) -> u8 {
        self.0 & Self::SHIFTS
    }

    /// It is expected to go on changing as it did before the base.
    #[inline(always)]
    pub fn follows_trend(self) -> bool {
        self.0 & Self::FOLLOWS_TREND != 0
    }

    /// All ones for each of the four that does.
    #[inline(always)]
    pub fn follow_trend(codes: [Self; 4]) -> i32x4 {
        let bits = i32x4::from([0, 8, 16, 24].map(|shift| i32::from(Self::FOLLOWS_TREND) << shift));
        (i32x4::splat(i32::from_le_bytes(cast(codes))) & bits).simd_eq(bits)
    }

    /// In a record of the usual shape it is just as predicted, and is left out. No word of a
    /// gated node is still.
    #[inline(always)]
    pub fn is_still(self) -> bool {
        self.0 & Self::IS_STILL != 0
    }
}

/// How the deltas of one class code one table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct UnitCodes<'a> {
    /// The nodes that a record of the usual shape has. None, if the table has no usual shape.
    pub usual: NodeMask,
    /// For each updated word.
    pub words: &'a [WordCode],
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Codebook {
    /// For one class after the other: by word of the schema, and by table.
    words: Vec<WordCode>,
    usual: Vec<NodeMask>,
    /// By node ordinal: the position steps that one velocity step adds in half a tick.
    gains: Vec<f32x4>,
    word_count: usize,
    table_count: usize,
}

/// All that is needed to code the deltas from one base.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    pub base: Base,
    words: &'a [WordCode],
    usual: &'a [NodeMask],
    pub(super) gains: &'a [f32x4],
    /// The half ticks that the old velocity counts for, and the new one.
    pub(super) weights: [f32; 2],
    /// The low half of the packet's time.
    pub millis: u32,
}

impl Codebook {
    /// The codebook with which both ends start.
    pub fn new(layout: &Layout, tick_rate: f32) -> Self {
        let specs = || layout.tables.iter().flat_map(|unit| &unit.specs);
        let words = Class::all().flat_map(|class| {
            let most = 1 + class.index() as u8 / 2;
            specs().map(move |spec| WordCode::new((spec.bits / 5).min(most), false))
        });
        let gain = |ratio: f64| (ratio / (2.0 * f64::from(tick_rate))).min(MAX_GAIN) as f32;
        let gains = layout.tables.iter().flat_map(|unit| &unit.nodes).map(|node| {
            f32x4::from(
                node.kinematics
                    .as_ref()
                    .map_or([0.0; 4], |kinematics| kinematics.steps_ratio.map(gain)),
            )
        });
        Self {
            words: words.chain([WordCode(0); OVERREAD_WORDS]).collect(),
            usual: vec![0; Class::COUNT * layout.tables.len()],
            gains: gains.collect(),
            word_count: layout.word_count,
            table_count: layout.tables.len(),
        }
    }

    #[inline(always)]
    pub fn codes(&self, base: Base, millis: u64) -> Codes<'_> {
        let class = Class::of(base).index();
        Codes {
            base,
            words: &self.words[class * self.word_count..],
            usual: &self.usual[class * self.table_count..],
            gains: &self.gains,
            weights: [f32::from(base.age - 1), f32::from(base.age + 1)],
            millis: millis as u32,
        }
    }

    pub fn unit(&self, Class(class): Class, unit: &UnitLayout) -> UnitCodes<'_> {
        UnitCodes {
            usual: self.usual[class * self.table_count + usize::from(unit.table)],
            words: &self.words[class * self.word_count + unit.word_base..][..unit.updated_words],
        }
    }

    /// The parts of [`Self::unit`].
    pub fn unit_mut(
        &mut self,
        Class(class): Class,
        unit: &UnitLayout,
    ) -> (&mut NodeMask, &mut [WordCode]) {
        (
            &mut self.usual[class * self.table_count + usize::from(unit.table)],
            &mut self.words[class * self.word_count + unit.word_base..][..unit.updated_words],
        )
    }

    /// Takes the parameters of another codebook of the same schema, and allocates nothing.
    pub fn copy_from(&mut self, other: &Self) {
        self.words.copy_from_slice(&other.words);
        self.usual.copy_from_slice(&other.usual);
    }

    /// Writes how this codebook differs from the initial one.
    pub fn write(&self, out: &mut BitWriter, layout: &Layout, initial: &Self) {
        for (class, unit) in classes_and_units(layout) {
            let (own, first) = (self.unit(class, unit), initial.unit(class, unit));
            out.put_bit(own != first);
            if own == first {
                continue;
            }
            out.put_long(own.usual, unit.updated_nodes as u32);
            for (word, first) in own.words.iter().zip(first.words) {
                let step = u32::from(word.shift()).wrapping_sub(first.shift().into());
                out.put_golomb(zigzag(step), 1);
                out.put(word.follows_trend().into(), class.has_trend().into());
                out.put(word.is_still().into(), (own.usual != 0).into());
            }
        }
    }

    pub fn read(input: &mut BitReader, layout: &Layout, initial: &Self) -> Result<Self, Malformed> {
        let mut codebook = initial.clone();
        for (class, unit) in classes_and_units(layout) {
            if !input.take_bit() {
                continue;
            }
            let (usual, words) = codebook.unit_mut(class, unit);
            *usual = input.take_long(unit.updated_nodes as u32);
            if *usual & !unit.updated[0] != 0 {
                return Err(Malformed);
            }
            for word in &mut *words {
                let shift = u32::from(word.shift()).wrapping_add(unzigzag(input.take_golomb(1)));
                let shift = if shift < u32::BITS { shift as u8 } else { return Err(Malformed) };
                *word = WordCode::new(shift, class.has_trend() && input.take_bit())
                    .with_stillness(*usual != 0 && input.take_bit());
            }
            let mut gated = unit.nodes_in(*usual).filter(|node| node.is_gated);
            if gated.any(|node| words[node.words()].iter().any(|word| word.is_still())) {
                return Err(Malformed);
            }
        }
        input.check().map(|()| codebook)
    }
}

/// A large unit has no deltas.
fn classes_and_units(layout: &Layout) -> impl Iterator<Item = (Class, &UnitLayout)> {
    let small = || layout.tables.iter().filter(|unit| !unit.is_large);
    Class::all().flat_map(move |class| small().map(move |unit| (class, unit)))
}

impl<'a> Codes<'a> {
    #[inline(always)]
    pub fn unit(&self, unit: &UnitLayout) -> UnitCodes<'a> {
        UnitCodes {
            usual: self.usual[usize::from(unit.table)],
            words: &self.words[unit.word_base..][..unit.updated_words],
        }
    }

    /// The codes of all the unit's words, and of some that follow.
    #[inline(always)]
    pub(super) fn quads(&self, unit: &UnitLayout) -> &'a [[WordCode; 4]] {
        self.words[unit.word_base..].as_chunks().0
    }

    /// The position steps covered while the velocity went evenly from `old` to `new` steps, by a
    /// simulation that moves each tick with that tick's new velocity.
    #[inline(always)]
    pub fn drift(&self, node_ordinal: u32, motion: &Kinematics, old: i32x4, new: i32x4) -> i32x4 {
        let (low, gain) = (motion.velocity_low, self.gains[node_ordinal as usize]);
        // Both ends must get the same integers, so there is no fused multiply-add here.
        let speed = |words: i32x4| (words + cast::<_, i32x4>(low)).round_float();
        round((speed(old) * self.weights[0] + speed(new) * self.weights[1]) * gain)
    }
}
