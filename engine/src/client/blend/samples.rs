//! Reads a node's samples out of its unit's history, and fits the curve for one moment to them.

use smallvec::SmallVec;

use super::curve::{Curve, Point, length};
use super::{BlendConfig, BlendMode, Clock, Millis, Pose, millis};
use crate::client::replica::{History, State};
use crate::ids::Tick;
use crate::schema::{Between, NodeLayout, Smoothing};

/// A value that stood for longer than this was at rest, and not just between two writes.
const REST: Millis = 250.0;
/// A velocity is worked out over at least this time, so that quantization does not shake it.
const SLOPE_SPAN: Millis = 60.0;
/// Velocities say little about the way between samples that are further apart than this.
const MAX_CUBIC_SPAN: Millis = 600.0;
/// An object has stopped once this many of its intervals, of at most this length, bring no news.
const QUIET_INTERVALS: f64 = 2.5;
const MAX_INTERVAL: Millis = 1000.0;
/// However short the intervals, a player's writes can be this far apart by jitter alone.
const MIN_QUIET: Millis = 80.0;

/// The time of the newest sample, and how long it came after the one before, unless that rested.
type Pace = (Millis, Option<Millis>);

/// One value of a node. Several states have the same one if only other nodes changed.
#[derive(Clone, Copy)]
struct Sample<'a> {
    words: &'a [u32],
    time: Millis,
    /// When the server first sent it.
    sent: Millis,
    /// For how long before the next sample it is known to have stood.
    stood: Millis,
}

/// The curve for one moment, and for how long it holds while no new state comes.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub curve: Curve,
    /// It holds up to this time, and until a packet from after `quiet_at` has come.
    pub until: Millis,
    pub quiet_at: Millis,
    /// The hidden word that counts teleports and hand-overs: of this curve, and of the newest sample.
    pub cut: u32,
    pub newest_cut: u32,
    pub newest: Pace,
}

#[derive(Clone, Copy)]
pub(super) struct Samples<'a> {
    pub node: &'a NodeLayout,
    pub history: History<'a>,
    pub config: &'a BlendConfig,
    /// The server's time at the object's despawn, if that has arrived.
    pub despawned: Option<u64>,
}

impl<'a> Samples<'a> {
    /// Changes whenever a state is filed.
    #[inline]
    pub fn version(self) -> (Option<Tick>, usize) {
        (self.history.newest().map(State::tick), self.history.states().len())
    }

    /// Whether the newest state has a velocity, and that is zero.
    pub fn has_stopped(self) -> bool {
        let velocity =
            |state: State| Pose::read(self.node, &state.words()[self.node.words()]).velocity;
        self.node.velocity.is_some() && self.history.newest().map(velocity) == Some([0.0; 3])
    }

    fn cut(self, words: &[u32]) -> u32 {
        self.node.smoothing.map_or(0, |smoothing| words[smoothing.cut])
    }

    /// Newest first, back to a little before `time`, but to no writer before the one that is shown.
    fn collect(
        self,
        time: Millis,
        shown_cut: Option<u32>,
        clock: &Clock,
    ) -> SmallVec<[Sample<'a>; 16]> {
        let is_reached = |cut| shown_cut.is_none_or(|shown| !Smoothing::is_hand_over(shown, cut));
        let mut samples = SmallVec::<[Sample; 16]>::new();
        let (mut later, mut earlier) = (None::<State>, 0);
        let newest_audience_bits = self.history.newest().map(State::audience_bits);
        for state in self.history.states().rev() {
            // With other audience bits the player may not have had the node.
            if Some(state.audience_bits()) != newest_audience_bits
                && self.node.audience != crate::schema::Audience::Everyone
            {
                break;
            }
            let (words, sent) = (&state.words()[self.node.words()], clock.widen(state.millis()));
            let sampled = self.node.smoothing.map_or(sent, |at| clock.widen(words[at.clock]));
            let base = later.replace(state).and_then(State::base);
            let stood = base.map_or(0, |base| base.since(state.tick())) as f64 * clock.tick_length;
            let is_enough = earlier >= 3
                && samples[samples.len() - earlier].time - samples[samples.len() - 2].time
                    >= SLOPE_SPAN;
            match samples.last_mut() {
                Some(next) if next.words == words => {
                    next.stood += next.sent - sent;
                    (next.time, next.sent) = (next.time.min(sampled), sent);
                }
                Some(next)
                    if is_enough
                        || Smoothing::is_hand_over(self.cut(words), self.cut(next.words))
                            && is_reached(self.cut(next.words)) =>
                {
                    break;
                }
                // A writer's clock can be off, and the later state wins.
                Some(next) if sampled >= next.time => {}
                _ => {
                    samples.push(Sample { words, time: sampled, sent, stood });
                    earlier += usize::from(sampled <= time);
                }
            }
        }
        samples
    }

    fn point(self, sample: Sample) -> Point {
        Pose::read(self.node, sample.words).into()
    }

    /// When the object left `from` for `to`.
    fn departure(from: Sample, to: Sample, clock: &Clock) -> Millis {
        match from.stood > REST {
            true => (from.time + from.stood).min(to.time - clock.lag.interval).max(from.time),
            false => from.time,
        }
    }

    /// Whether the object got to the first sample from the second by a jump.
    fn is_jump(self, samples: &[Sample], clock: &Clock) -> bool {
        let [to, from, before @ ..] = samples else { return false };
        if Smoothing::is_teleport(self.cut(from.words), self.cut(to.words)) {
            return true;
        }
        let (start, end) = (self.point(*from), self.point(*to));
        let speed = match (self.node.velocity, before.first()) {
            (Some(_), _) => length(start.velocity).max(length(end.velocity)) / 1000.0,
            (None, Some(&before)) if from.stood <= REST => {
                length(start.position - self.point(before).position) / (from.time - before.time)
            }
            (None, _) => 0.0,
        };
        let explained = 2.0 * speed * (to.time - Self::departure(*from, *to, clock));
        length(end.position - start.position) > self.config.snap_on_screen + explained
    }

    fn pace(samples: &[Sample]) -> Option<Pace> {
        let (newest, before) = (samples.first()?, samples.get(1).filter(|from| from.stood <= REST));
        Some((newest.time, before.map(|from| newest.time - from.time)))
    }

    /// The two values around a moment. Past the newest there is only that.
    pub fn around(self, time: Millis, clock: &Clock) -> Option<(Between<'a>, Pace)> {
        let samples = self.collect(time, None, clock);
        let at = samples.iter().position(|sample| sample.time <= time);
        let from = *samples.get(at.unwrap_or(samples.len().saturating_sub(1)))?;
        let later = at.and_then(|at| at.checked_sub(1));
        let value = match later.filter(|&later| !self.is_jump(&samples[later..], clock)) {
            Some(later) => {
                let (to, start) = (samples[later], Self::departure(from, samples[later], clock));
                let share = ((time - start) / (to.time - start)).max(0.0);
                Between { from: from.words, to: to.words, share }
            }
            None => Between::at(from.words),
        };
        Some((value, Self::pace(&samples)?))
    }

    /// `shown_cut` is that of the last fit. `None` if the history is empty.
    pub fn fit(self, time: Millis, shown_cut: Option<u32>, clock: &Clock) -> Option<Fit> {
        let samples = self.collect(time, shown_cut, clock);
        let newest = *samples.first()?;
        let at = samples.iter().position(|sample| sample.time <= time);
        let from = samples[at.unwrap_or(samples.len() - 1)];
        let mut fit = Fit {
            curve: Curve::still(self.point(from)),
            until: Millis::INFINITY,
            quiet_at: Millis::INFINITY,
            cut: self.cut(from.words),
            newest_cut: self.cut(newest.words),
            newest: Self::pace(&samples)?,
        };
        match at {
            None => fit.until = from.time,
            Some(0) => self.fit_ahead(&mut fit, &samples, clock),
            Some(at) => {
                let to = samples[at - 1];
                let start = Self::departure(from, to, clock);
                fit.until = to.time;
                if time < start {
                    fit.until = start;
                } else if !self.is_jump(&samples[at - 1..], clock) {
                    let has_velocity = self.node.velocity.is_some();
                    let is_cubic = has_velocity
                        && self.node.position.is_some()
                        && to.time - start <= MAX_CUBIC_SPAN;
                    let ends = [(start, self.point(from)), (to.time, self.point(to))];
                    fit.curve = Curve::between(ends, has_velocity, is_cubic);
                }
            }
        }
        Some(fit)
    }

    /// Carries the newest sample on, unless later packets show that the object has stopped.
    fn fit_ahead(self, fit: &mut Fit, samples: &[Sample], clock: &Clock) {
        let (newest, config) = (samples[0], self.config);
        let has_velocity = self.node.velocity.is_some() && self.node.position.is_some();
        // A guess would overshoot every stop, which is what interpolation is chosen to avoid. The last
        // write before a despawn is never sent, so there is nothing but a guess.
        let guesses = config.mode != BlendMode::Interpolate || self.despawned.is_some();
        let interval = fit.newest.1.unwrap_or(0.0).min(MAX_INTERVAL).max(clock.lag.interval);
        let reach =
            if has_velocity { config.max_prediction + config.stop_time } else { <_>::default() };
        let quiet_at = newest.sent + (QUIET_INTERVALS * interval).max(MIN_QUIET).max(millis(reach));
        if !(has_velocity || guesses) || self.despawned.unwrap_or(clock.newest) as f64 > quiet_at {
            return;
        }
        let (mut start, mut from) = (newest.time, newest);
        for at in (1..samples.len()).take_while(|_| guesses) {
            let is_long_enough = newest.time - start >= SLOPE_SPAN;
            if is_long_enough || start > from.time || self.is_jump(&samples[at - 1..], clock) {
                break;
            }
            (start, from) = (Self::departure(samples[at], from, clock), samples[at]);
        }
        let ends = [(start, self.point(from)), (newest.time, self.point(newest))];
        fit.curve = Curve::ahead(ends, self.node);
        fit.quiet_at = if self.despawned.is_some() { Millis::INFINITY } else { quiet_at };
    }
}
