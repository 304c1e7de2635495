//! One player's inputs, from their arrival until their tick.

use std::collections::VecDeque;
use std::time::Duration;

use smallvec::SmallVec;

use super::Frame;
use crate::bits::{BitReader, Malformed};
use crate::ids::{ObjectId, PlayerId, Tick};
use crate::limits::MAX_INPUTS;
use crate::schema::InputWords;
use crate::wire::{InputCoder, InputId, InputSample, input_window};

/// A render time is up to this many of the player's send intervals behind its packets.
const VIEW_INTERVALS: u32 = 3;
/// What the buffer and the render delay of an honest player add to its view's age, at any tick rate.
const VIEW_TICKS: f64 = 6.0;

/// What has become of a player's inputs since its session began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputStats {
    /// One for each tick of each input that the player steers with.
    pub ticks: u64,
    /// Those of them for which nothing had arrived.
    pub guessed: u64,
    /// The inputs for later ticks that were waiting, added up over those ticks.
    pub buffered: u64,
    /// Inputs that were too far ahead, another's, past a limit, or a second one for a tick.
    pub refused: u64,
    /// Inputs whose view was older than the player's round trip explains.
    pub clamped_views: u64,
}

/// One input of one object.
struct Stream {
    id: InputId,
    /// By tick, from the present one on.
    waiting: VecDeque<InputSample>,
    /// What a guess repeats, and the tick that it is from.
    held: InputWords,
    held_tick: Tick,
    /// The view that the last tick was given, and the last that had an input, in milliseconds.
    seen: f64,
    claimed: f64,
}

/// The input of the tick that is being written.
pub(crate) struct Current<'a> {
    pub words: &'a [u32],
    pub is_guess: bool,
    /// In milliseconds.
    pub seen: f64,
}

/// What the server knows of the age of a player's view.
#[derive(Clone, Copy)]
pub(super) struct Lag {
    pub round_trip: Duration,
    pub send_interval: Duration,
}

/// The views that the tick that is being written allows.
#[derive(Clone, Copy)]
struct Bounds {
    oldest: f64,
    newest: f64,
    tick_millis: f64,
}

impl Bounds {
    fn after(Frame { config, simulated, .. }: Frame, lag: Lag) -> Self {
        let millis = |span: Duration| span.as_secs_f64() * 1000.0;
        let (newest, tick_millis) =
            (simulated.as_millis() as f64, 1000.0 / f64::from(config.tick_rate));
        let age = millis(lag.round_trip + config.max_view_delay)
            + f64::from(VIEW_INTERVALS) * millis(lag.send_interval)
            + VIEW_TICKS * tick_millis;
        Self { oldest: newest - age.min(millis(config.max_rewind)), newest, tick_millis }
    }
}

impl Stream {
    fn current(&self, tick: Tick, bounds: Bounds) -> Current<'_> {
        let own = self.waiting.front().filter(|sample| sample.tick == tick);
        let claimed = own.map_or(self.seen + bounds.tick_millis, |sample| sample.seen as f64);
        Current {
            words: own.map_or(&self.held, |sample| &sample.words),
            is_guess: own.is_none(),
            seen: claimed.max(self.claimed).max(bounds.oldest).min(bounds.newest),
        }
    }

    fn hold(&mut self, frame: Frame, sample: InputSample) {
        (self.held, self.held_tick) = (sample.words, sample.tick);
        if let Some(layout) = self.id.layout(frame.world.store.layout()) {
            layout.set.clear_one_offs(&mut self.held);
        }
    }

    /// False if it has another input for that tick.
    fn take(&mut self, frame: Frame, sample: &InputSample) -> bool {
        if sample.tick < frame.world.tick() {
            // Its tick is over, but it is a better guess.
            if sample.tick > self.held_tick {
                self.hold(frame, sample.clone());
            }
            return true;
        }
        match self.waiting.binary_search_by_key(&sample.tick, |own| own.tick) {
            Ok(at) => return self.waiting[at].words == sample.words,
            Err(at) => self.waiting.insert(at, sample.clone()),
        }
        true
    }
}

pub(crate) struct Inputs {
    streams: SmallVec<[Stream; 1]>,
    bounds: Bounds,
    pub stats: InputStats,
}

/// `None` if the object is gone, which its player may not know yet.
fn may_steer(Frame { world, .. }: Frame, player: PlayerId, id: InputId) -> Option<bool> {
    let is_of_type = world.store.find(id.object).ok()?.type_index == id.type_index;
    Some(is_of_type && world.owner(id.object.slot()) == Some(player))
}

impl Inputs {
    pub(super) fn new(frame: Frame, lag: Lag) -> Self {
        let bounds = Bounds::after(frame, lag);
        Self { streams: SmallVec::new(), bounds, stats: InputStats::default() }
    }

    /// Takes the runs of one packet.
    pub(super) fn take(
        &mut self,
        frame: Frame,
        player: PlayerId,
        runs: &[u8],
    ) -> Result<(), Malformed> {
        let Frame { world, config, simulated, .. } = frame;
        let coder = InputCoder::new(world.store.layout(), config.tick_rate);
        let (input, now) = (&mut BitReader::new(runs), (world.tick(), simulated.as_millis()));
        let window = input_window(config.tick_rate);
        while coder.take_run(input, now, |id, sample| {
            let is_taken =
                sample.tick.since(now.0) <= window && self.file(frame, player, id, sample);
            self.stats.refused += u64::from(!is_taken);
        })? {}
        Ok(())
    }

    fn file(&mut self, frame: Frame, player: PlayerId, id: InputId, sample: &InputSample) -> bool {
        // The end of each tick drops the streams that are no longer the player's.
        if let Some(stream) = self.streams.iter_mut().find(|stream| stream.id == id) {
            return stream.take(frame, sample);
        }
        let Some(may_steer) = may_steer(frame, player, id) else { return true };
        let layout = id.layout(frame.world.store.layout());
        let Some(layout) = layout.filter(|_| may_steer && self.streams.len() < MAX_INPUTS) else {
            return false;
        };
        let (waiting, held) = (VecDeque::new(), layout.set.defaults[..].into());
        let mut stream = Stream { id, waiting, held, held_tick: Tick(0), seen: 0.0, claimed: 0.0 };
        stream.take(frame, sample);
        self.streams.push(stream);
        true
    }

    pub fn current(&self, (object, call): (ObjectId, u16), tick: Tick) -> Option<Current<'_>> {
        let is_own = |stream: &&Stream| (stream.id.object, stream.id.call) == (object, call);
        self.streams.iter().find(is_own).map(|stream| stream.current(tick, self.bounds))
    }

    /// Uses up the inputs of the tick that is being sent.
    pub(super) fn end_tick(&mut self, frame: Frame, player: PlayerId, lag: Lag) {
        let (tick, window) = (frame.world.tick(), input_window(frame.config.tick_rate));
        let Self { streams, bounds, stats } = self;
        streams.retain(|stream| {
            stream.seen = stream.current(tick, *bounds).seen;
            let own = stream.waiting.pop_front_if(|sample| sample.tick == tick);
            // A stream whose first input is yet to have its tick has missed none.
            if own.is_some() || stream.held_tick > Tick(0) {
                stats.ticks += 1;
                stats.guessed += u64::from(own.is_none());
                stats.buffered += stream.waiting.len() as u64;
            }
            if let Some(sample) = own {
                stats.clamped_views += u64::from((sample.seen as f64) < bounds.oldest);
                stream.claimed = stream.seen;
                stream.hold(frame, sample);
            }
            let is_silent = stream.waiting.is_empty() && tick.since(stream.held_tick) >= window;
            !is_silent && may_steer(frame, player, stream.id) == Some(true)
        });
        *bounds = Bounds::after(frame, lag);
    }
}
