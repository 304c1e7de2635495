//! The player's inputs: what it holds now, and one sample for each recent tick.

use std::collections::VecDeque;

use crate::bits::BitWriter;
use crate::error::Error;
use crate::ids::{ObjectId, Tick};
use crate::limits::MAX_INPUTS;
use crate::schema::{FieldSet, InputWords, Layout};
use crate::wire::{InputCoder, InputId, InputSample};

struct Stream {
    id: InputId,
    /// The frame that had an action, with its view. The next tick takes it whole, so that a shot keeps
    /// its aim.
    action: Option<(InputWords, Option<u64>)>,
    /// What the other ticks take.
    held: InputWords,
    /// The view that goes with it, until the end of the first frame in which a tick takes it.
    seen: Option<u64>,
    is_taken: bool,
    /// For ticks in a row.
    samples: VecDeque<InputSample>,
}

impl Stream {
    /// What the server takes a tick after the newest sample for.
    fn guess(&self, set: &FieldSet) -> InputWords {
        let mut words =
            self.samples.back().map_or(set.defaults[..].into(), |last| last.words.clone());
        set.clear_one_offs(&mut words);
        words
    }
}

#[derive(Default)]
pub(super) struct Inputs {
    streams: Vec<Stream>,
    /// The newest tick that has samples.
    pub filled: Tick,
    /// The streams that are yet to be sent with that tick, and the one whose turn it is.
    unsent: usize,
    turn: usize,
}

fn set_of(layout: &Layout, id: InputId) -> &FieldSet {
    &id.layout(layout).expect("a stream is of one of the server's inputs").set
}

impl Inputs {
    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn set(
        &mut self,
        (id, set): (InputId, &FieldSet),
        mut words: InputWords,
        seen: Option<u64>,
    ) -> Result<(), Error> {
        let at = self.streams.iter().position(|own| own.id == id).unwrap_or(self.streams.len());
        if at == self.streams.len() {
            Error::check_limit("inputs of one player", at + 1, MAX_INPUTS)?;
            let (action, held, samples) = Default::default();
            self.streams.push(Stream { id, action, held, seen, is_taken: false, samples });
        }
        let stream = &mut self.streams[at];
        (stream.held, stream.seen, stream.is_taken) = (words.clone(), seen, false);
        set.clear_one_offs(&mut stream.held);
        if words != stream.held {
            stream.action.iter().for_each(|(earlier, _)| set.keep_one_offs(&mut words, earlier));
            stream.action = Some((words, seen));
        }
        Ok(())
    }

    pub fn retain(&mut self, is_owned: impl Fn(ObjectId) -> bool) {
        self.streams.retain(|stream| is_owned(stream.id.object));
        self.unsent = self.unsent.min(self.streams.len());
    }

    /// Gives each stream its samples up to `tick`, and keeps `kept` of them. The ticks up to `late`
    /// get what the server will guess, so that an action waits for a tick that it can reach.
    pub fn fill(&mut self, layout: &Layout, (tick, late): (Tick, Tick), seen: u64, kept: u64) {
        if tick <= self.filled {
            return;
        }
        let first = Tick(self.filled.0 + 1).max(tick.back(kept));
        for stream in &mut self.streams {
            let set = set_of(layout, stream.id);
            let start = if stream.samples.is_empty() { tick } else { first };
            for tick in (start.0..=tick.0).map(Tick) {
                let sample = if tick <= late {
                    InputSample { tick, seen, words: stream.guess(set) }
                } else {
                    let (words, own) =
                        stream.action.take().unwrap_or((stream.held.clone(), stream.seen));
                    stream.is_taken = true;
                    InputSample { tick, seen: own.unwrap_or(seen), words }
                };
                stream.samples.push_back(sample);
            }
            while stream.samples.pop_front_if(|old| old.tick < tick.back(kept)).is_some() {}
        }
        (self.filled, self.unsent) = (tick, self.streams.len());
    }

    /// A game that sets an input only when it changes still has each later frame's view sent.
    pub fn end_frame(&mut self) {
        self.streams.iter_mut().filter(|stream| stream.is_taken).for_each(|own| own.seen = None);
    }

    /// The input of a tick, as the server will have it.
    pub fn at(&self, (id, set): (InputId, &FieldSet), tick: Tick) -> InputWords {
        let samples = self.streams.iter().find(|stream| stream.id == id).map(|own| &own.samples);
        let own = samples.and_then(|samples| {
            samples.get(usize::try_from(tick.0.checked_sub(samples.front()?.tick.0)?).ok()?)
        });
        own.map_or(set.defaults[..].into(), |sample| sample.words.clone())
    }

    pub fn has_unsent(&self) -> bool {
        self.unsent > 0
    }

    /// Writes the samples after the tick `settled`, of as many streams as fit in `bits`. Says whether
    /// that is all of them.
    pub fn write(
        &mut self,
        out: &mut BitWriter,
        coder: InputCoder,
        settled: Tick,
        bits: usize,
    ) -> bool {
        let mut is_whole = self.unsent == self.streams.len();
        while self.unsent > 0 {
            let Stream { id, samples, .. } = &self.streams[self.turn % self.streams.len()];
            let wanted = self.filled.since(settled).max(1).min(samples.len() as u64) as usize;
            let start = out.bit_len();
            // Only a stream that has the room to itself gives up its older samples.
            let mut counts = std::iter::successors(Some(wanted), |count| Some(count / 2))
                .take_while(|&count| count == wanted || start == 0 && count > 0);
            let fits = |&count: &usize| {
                out.rewind(start);
                coder.put_run(out, *id, samples.range(samples.len() - count..));
                out.bit_len() < bits
            };
            let Some(count) = (if wanted == 0 { Some(0) } else { counts.find(fits) }) else {
                out.rewind(start);
                return false;
            };
            is_whole &= count == wanted;
            (self.unsent, self.turn) = (self.unsent - 1, self.turn.wrapping_add(1));
        }
        is_whole
    }
}
