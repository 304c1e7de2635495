//! A player's recent inputs, which follow the fragments of its packets.

use super::message::Wire;
use crate::bits::{BitReader, BitWriter, Malformed, low_bits, unzigzag, zigzag};
use crate::ids::{ObjectId, Tick, ticks_in};
use crate::limits::{INPUT_WINDOW, MAX_INPUT_WINDOW_TICKS, MIN_INPUT_WINDOW_TICKS};
use crate::schema::{CallLayout, Caller, InputWords, Layout, WordSpec};

/// A word of up to this many bits gains nothing from being sent as a difference.
const SHORT_WORD_BITS: u8 = 4;

/// How far ahead of the server an input can be, and how long the last one is repeated.
pub(crate) fn input_window(tick_rate: f32) -> u64 {
    ticks_in(INPUT_WINDOW, tick_rate).clamp(MIN_INPUT_WINDOW_TICKS, MAX_INPUT_WINDOW_TICKS)
}

/// The number with these low bits that is nearest to `near`.
fn widen(low: u16, near: u64) -> u64 {
    near.saturating_add_signed((low.wrapping_sub(near as u16) as i16).into())
}

/// The input of one tick.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct InputSample {
    pub tick: Tick,
    /// The millisecond of the server's simulation that the player was looking at.
    pub seen: u64,
    pub words: InputWords,
}

/// One input of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InputId {
    pub object: ObjectId,
    pub type_index: u16,
    pub call: u16,
}

impl InputId {
    pub fn layout(self, layout: &Layout) -> Option<&CallLayout> {
        let calls = &layout.types.get(usize::from(self.type_index))?.calls;
        calls.iter().find(|own| own.id == self.call && own.caller == Caller::Input)
    }
}

/// Codes runs: the samples of one input for ticks in a row.
#[derive(Clone, Copy)]
pub(crate) struct InputCoder<'a> {
    layout: &'a Layout,
    /// By which `seen` is expected to go on.
    tick_millis: u16,
}

impl<'a> InputCoder<'a> {
    pub fn new(layout: &'a Layout, tick_rate: f32) -> Self {
        Self { layout, tick_millis: (1000.0 / tick_rate) as u16 }
    }

    /// There is at least one sample.
    pub fn put_run<'s>(
        self,
        out: &mut BitWriter,
        id: InputId,
        samples: impl Iterator<Item = &'s InputSample>,
    ) {
        let set = &id.layout(self.layout).expect("a client has only the server's inputs").set;
        out.put_bit(true);
        id.object.put(out);
        id.type_index.put(out);
        id.call.put(out);
        let mut before = None::<&InputSample>;
        for sample in samples {
            match before {
                None => out.put(sample.tick.0 & 0xFFFF | (sample.seen & 0xFFFF) << 16, 32),
                Some(before) => {
                    let step = sample.seen.wrapping_sub(before.seen) as u16;
                    out.put_bit(true);
                    out.put_golomb(zigzag(step.wrapping_sub(self.tick_millis) as i16 as u32), 1);
                }
            }
            let base = before.replace(sample).map_or(&set.defaults[..], |before| &before.words);
            put_words(out, &set.specs, base, &sample.words);
        }
        out.put_bit(false);
    }

    /// Gives `take` the samples of the next run, with their tick and time nearest to the server's
    /// own. False if the runs have ended.
    pub fn take_run(
        self,
        input: &mut BitReader,
        (tick, millis): (Tick, u64),
        mut take: impl FnMut(InputId, &InputSample),
    ) -> Result<bool, Malformed> {
        if !input.take_bit() {
            return Ok(false);
        }
        let (object, type_index) = (Wire::take(input)?, Wire::take(input)?);
        let id = InputId { object, type_index, call: Wire::take(input)? };
        let set = &id.layout(self.layout).ok_or(Malformed)?.set;
        let (tick, mut seen) = (Tick(widen(input.take(16) as u16, tick.0)), input.take(16) as u16);
        let mut sample = InputSample { tick, seen: 0, words: set.defaults[..].into() };
        loop {
            sample.seen = widen(seen, millis);
            take_words(input, &set.specs, &mut sample.words)?;
            take(id, &sample);
            if !input.take_bit() {
                return Ok(true);
            }
            sample.tick.0 += 1;
            seen = seen.wrapping_add(self.tick_millis);
            seen = seen.wrapping_add(unzigzag(input.take_golomb(1)) as u16);
        }
    }
}

/// The bits of a difference that counts as small.
fn near_bits(spec: &WordSpec) -> u32 {
    u32::from(spec.bits).div_ceil(2)
}

fn put_words(out: &mut BitWriter, specs: &[WordSpec], base: &[u32], words: &[u32]) {
    for (at, spec) in specs.iter().enumerate() {
        if !WordSpec::is_present(specs, &words[..at]) {
            continue;
        }
        let code = u64::from(zigzag(words[at].wrapping_sub(base[at])));
        let is_near = spec.bits > SHORT_WORD_BITS && code == low_bits(code, near_bits(spec));
        out.put_bit(code != 0);
        if code != 0 && spec.bits > 1 {
            out.put(is_near.into(), (spec.bits > SHORT_WORD_BITS).into());
            match is_near {
                true => out.put(code, near_bits(spec)),
                false => out.put(words[at].into(), spec.bits.into()),
            }
        }
    }
}

/// `words` are those of the base at first.
fn take_words(
    input: &mut BitReader,
    specs: &[WordSpec],
    words: &mut [u32],
) -> Result<(), Malformed> {
    for (at, spec) in specs.iter().enumerate() {
        words[at] = match words[at] {
            _ if !WordSpec::is_present(specs, &words[..at]) => 0,
            same if !input.take_bit() => same,
            other if spec.bits <= 1 => other ^ 1,
            base if spec.bits > SHORT_WORD_BITS && input.take_bit() => {
                base.wrapping_add(unzigzag(input.take(near_bits(spec)) as u32))
            }
            _ => input.take(spec.bits.into()) as u32,
        };
        if words[at] > spec.max {
            return Err(Malformed);
        }
    }
    input.check()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::ids::Slot;
    use crate::{Schema, SyncData, SyncTree};

    type Keys = (bool, u16, Option<i64>);

    #[derive(SyncTree)]
    #[sync(input(id = 7, name = KEYS, args = Keys))]
    struct Pawn;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_run_is_read_as_it_was_written_and_no_bytes_give_a_word_out_of_range(
            first in 40_000..1u64 << 40,
            values in prop::collection::vec((any::<Keys>(), 0..300u16, 0..5000u64), 1..8),
            noise in prop::collection::vec(any::<u8>(), 0..40),
        ) {
            let schema = Schema::builder().register::<Pawn>(1).build().unwrap();
            let id = InputId { object: ObjectId::new(Slot(3), 2), type_index: 0, call: 7 };
            let (coder, set) = (InputCoder::new(schema.layout(), 60.0), &id.layout(schema.layout()).unwrap().set);
            let samples = Vec::from_iter((first..).zip(values).map(|(tick, (mut keys, near, age))| {
                keys.1 = if keys.0 { keys.1 } else { near };
                let mut words = InputWords::from_slice(&set.defaults);
                set.write(&mut words, &mut Vec::new(), |out| keys.write(out)).unwrap();
                InputSample { tick: Tick(tick), seen: first - age, words }
            }));
            let bytes = BitWriter::build(|out| coder.put_run(out, id, samples.iter()));
            let read = |bytes: &[u8]| {
                let mut read = Vec::new();
                let near = (Tick(first - 900), first);
                let input = &mut BitReader::new(bytes);
                let result = coder.take_run(input, near, |_, sample| read.push(sample.clone()));
                (result, read)
            };
            prop_assert_eq!(read(&bytes), (Ok(true), samples));
            for sample in read(&[&bytes[..7], &noise].concat()).1 {
                prop_assert!(sample.words.iter().zip(&set.specs).all(|(&word, spec)| word <= spec.max));
            }
        }
    }
}
