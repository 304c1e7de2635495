//! Judges the poses that clients show against the recording that the server plays.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use serde::Serialize;
use syncgrove::{BlendMode, ObjectId, Pose, Time};

use crate::recording::Paths;
use crate::spread::Spread;
use crate::{
    Observer, Phase, Recording, Replay, Sample, Settings, Source, Stage, Summary, measure,
};

const FRAMES_PER_SECOND: u32 = 60;
const MICROMETRES: f64 = 1e6;

/// The modes, as the command line names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Blend {
    /// The newest state as it is
    None,
    /// Between two states, in the past
    Interpolate,
    /// The present, with errors smoothed
    Predict,
    /// The present, with errors jumped
    Precise,
}

impl From<Blend> for BlendMode {
    fn from(blend: Blend) -> Self {
        match blend {
            Blend::None => Self::None,
            Blend::Interpolate => Self::Interpolate,
            Blend::Predict => Self::Predict,
            Blend::Precise => Self::Precise,
        }
    }
}

/// A run's figures, with those of its poses. The latter are `None` if no pose was shown in time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BlendSummary {
    /// The figures that every run has.
    #[serde(flatten)]
    pub run: Summary,
    /// The mode.
    pub blend: Blend,
    /// Metres from the truth at the moment that the mode shows.
    pub blend_error_m_mean: Option<f64>,
    /// The 95th percentile of that.
    pub blend_error_m_p95: Option<f64>,
    /// The most of that.
    pub blend_error_m_max: Option<f64>,
    /// The furthest that a pose moved from one frame to the next.
    pub blend_jump_m_max: Option<f64>,
    /// The mean time from that moment to the server's true present.
    pub blend_delay_ms: Option<f64>,
    /// In metres.
    #[serde(skip)]
    pub(crate) errors: Spread,
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1]).hypot(a[2] - b[2])
}

/// Runs the clients' frames between the ticks, and scores every pose.
struct Judge {
    blend: Blend,
    paths: Paths,
    /// The recording's time of each frame that the server plays, and the server's for those played.
    frame_times: Vec<f64>,
    tick_times: Vec<Time>,
    is_measuring: bool,
    frames: u32,
    slots: FxHashMap<ObjectId, usize>,
    /// By seat: the positions of its last frame.
    shown: Vec<FxHashMap<ObjectId, [f64; 3]>>,
    poses: Vec<(ObjectId, Pose)>,
    errors: Histogram<u64>,
    largest_jump: f64,
    delays: Duration,
}

impl Judge {
    /// The two clocks differ by more than a constant, as a replay cuts long pauses short.
    fn recorded_time(&self, time: Time) -> Option<f64> {
        let tick = self.tick_times.partition_point(|&tick| tick <= time).checked_sub(1)?;
        Some(self.frame_times[tick] + time.since(self.tick_times[tick]).as_secs_f64())
    }

    fn score_frame(&mut self, stage: &mut Stage, now: Time) {
        self.shown.resize_with(stage.seats.len(), Default::default);
        for (index, seat) in stage.seats.iter_mut().enumerate().filter(|(_, it)| !it.is_stalled) {
            let client = &mut seat.client;
            let mut config = client.blend_config();
            config.mode = self.blend.into();
            client.set_blend_config(config).expect("only the mode differs from the default");
            client.blend_all(Replay::TYPE, Replay::POSITION, now, &mut self.poses);
            let render_time = client.render_time(now).filter(|_| self.blend == Blend::Interpolate);
            let moment = render_time.unwrap_or(now);
            let Some(time) = self.recorded_time(moment).filter(|_| self.is_measuring) else {
                continue;
            };
            for &(object, Pose { position, .. }) in &self.poses {
                let Some(truth) = self.paths.position(self.slots[&object], time) else { continue };
                let error = (distance(position, truth) * MICROMETRES).round() as u64;
                self.errors.saturating_record(error);
                self.delays += now.since(moment);
                let before = self.shown[index].get(&object);
                let jump = before.map_or(0.0, |&before| distance(before, position));
                self.largest_jump = self.largest_jump.max(jump);
            }
            self.shown[index].clear();
            self.shown[index].extend(self.poses.iter().map(|(id, pose)| (*id, pose.position)));
        }
    }

    fn summary(&self, run: Summary) -> BlendSummary {
        let errors = &self.errors;
        let figure = |value: f64| (!errors.is_empty()).then(|| (value * 1e4).round() / 1e4);
        BlendSummary {
            run,
            blend: self.blend,
            blend_error_m_mean: figure(errors.mean() / MICROMETRES),
            blend_error_m_p95: figure(errors.value_at_quantile(0.95) as f64 / MICROMETRES),
            blend_error_m_max: figure(errors.max() as f64 / MICROMETRES),
            blend_jump_m_max: figure(self.largest_jump),
            blend_delay_ms: figure((self.delays.as_secs_f64() * 1e3 / errors.len() as f64).round()),
            errors: Spread::new(errors, MICROMETRES.recip()),
        }
    }
}

impl Observer for Judge {
    fn phase(&mut self, phase: Phase, _: Option<u32>) {
        self.is_measuring = phase == Phase::Measure;
    }

    fn before_tick(&mut self, stage: &mut Stage, source: &dyn Source, due: Time) {
        loop {
            let now = Time::from(Duration::from_secs(self.frames.into()) / FRAMES_PER_SECOND);
            if now >= due {
                return;
            }
            self.frames += 1;
            stage.run_clients(source, now);
            self.score_frame(stage, now);
        }
    }

    fn after_tick(&mut self, stage: &Stage, _: &dyn Source, _: &Sample) {
        if self.is_measuring {
            self.tick_times.push(stage.now());
            let objects = stage.objects().iter().enumerate();
            self.slots.extend(objects.filter_map(|(slot, object)| Some(((*object)?, slot))));
        }
    }
}

/// Measures `replay` with clients that blend at 60 frames a second. `truth` is its recording, or the
/// one from which that was resampled.
pub fn measure_blend(
    replay: &mut Replay,
    truth: &Recording,
    blend: Blend,
    settings: &Settings,
    observer: impl Observer,
) -> Result<BlendSummary> {
    let judge = Judge {
        blend,
        paths: Paths::new(truth),
        frame_times: replay.recording().frames().map(|frame| frame[0].time).collect(),
        tick_times: Vec::new(),
        is_measuring: false,
        frames: 0,
        slots: FxHashMap::default(),
        shown: Vec::new(),
        poses: Vec::new(),
        errors: Histogram::new_with_max(1 << 62, 3)?,
        largest_jump: 0.0,
        delays: Duration::ZERO,
    };
    let mut observers = (judge, observer);
    let run = measure(replay, settings, &mut observers)?;
    Ok(observers.0.summary(run))
}

impl fmt::Display for BlendSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.run)?;
        let errors = [self.blend_error_m_mean, self.blend_error_m_p95, self.blend_error_m_max];
        let ([Some(mean), Some(p95), Some(most)], Some(jump), Some(delay)) =
            (errors, self.blend_jump_m_max, self.blend_delay_ms)
        else {
            return write!(f, "blend error   none: no object was shown while it lived");
        };
        writeln!(f, "blend error   {mean:.3} m mean, {p95:.3} m p95, {most:.3} m at most")?;
        writeln!(f, "blend jump    {jump:.3} m at most in a frame")?;
        write!(f, "blend delay   {delay} ms")
    }
}
