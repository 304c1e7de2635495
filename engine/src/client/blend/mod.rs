//! Turns the states that arrive, late and unevenly, into a pose for every frame.

mod clock;
mod config;
mod curve;
mod error;
mod hold;
mod lag;
mod pose;
mod samples;
mod track;
mod window;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use clock::{Clock, follow};
pub use config::{BlendConfig, BlendDelay, BlendMode, ErrorSmoothing};
pub(crate) use error::Correction;
use lag::Overrides;
pub use pose::Pose;
use samples::Samples;
use track::Track;
pub(crate) use window::Window;

use crate::client::replica::History;
use crate::ids::{ObjectId, Time};
use crate::schema::{Between, NodeLayout};

/// Milliseconds on the server's clock, or a span of them.
pub(crate) type Millis = f64;

pub(crate) fn millis(duration: std::time::Duration) -> Millis {
    duration.as_micros() as f64 / 1000.0
}

#[derive(Default)]
struct Shown {
    is_off_screen: bool,
    /// This client has written the object, so a new track starts at a change of authority.
    was_written: bool,
    /// By node ordinal.
    tracks: SmallVec<[(u32, Track); 1]>,
    rare: Option<Box<Rare>>,
}

/// By node ordinal.
#[derive(Default)]
struct Rare {
    /// The last predicted pose, and the server's time in its frame.
    predicted: FxHashMap<u32, (Pose, Millis)>,
    /// For a node that is read as a value: the time of its newest sample, and of the last read.
    values: FxHashMap<u32, [Millis; 2]>,
}

/// What is remembered of the objects that the game has asked a pose of, and of no others.
#[derive(Default)]
pub(crate) struct Blender {
    objects: FxHashMap<ObjectId, Shown>,
    overrides: Overrides,
}

/// One node of one object, as the replica has it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub object: ObjectId,
    pub node: &'a NodeLayout,
    pub history: History<'a>,
    /// The server's time at the object's despawn, if that has arrived.
    pub despawned: Option<u64>,
}

impl<'a> Subject<'a> {
    pub fn newest(self) -> Option<&'a [u32]> {
        Some(&self.history.newest()?.words()[self.node.words()])
    }
}

impl Blender {
    /// The node's pose at the time to which the clock was last advanced.
    #[inline]
    pub fn pose(
        &mut self,
        subject: Subject,
        clock: &mut Clock,
        config: &BlendConfig,
    ) -> Option<Pose> {
        let Subject { object, node, history, despawned } = subject;
        self.overrides.apply(object, (clock, config), |clock, config| {
            if config.mode == BlendMode::None {
                return Some(Pose::read(node, subject.newest()?));
            }
            let Shown { is_off_screen, was_written, tracks, rare } =
                self.objects.entry(object).or_default();
            let snap = if *is_off_screen { config.snap_off_screen } else { config.snap_on_screen };
            let samples = Samples { node, history, config, despawned };
            let at = match tracks.iter().position(|(ordinal, _)| *ordinal == node.ordinal) {
                Some(at) => at,
                None => {
                    let mut track = Track::new(samples, clock, *was_written)?;
                    if let Some(last) =
                        rare.as_mut().and_then(|own| own.predicted.remove(&node.ordinal))
                    {
                        track.fade_from(last, (clock, config), snap);
                    }
                    tracks.push((node.ordinal, track));
                    tracks.len() - 1
                }
            };
            tracks[at].1.pose(samples, clock, snap)
        })
    }

    /// The node's value at the same time. Only a pose is carried on past the newest state.
    pub fn value<'a>(
        &mut self,
        subject: Subject<'a>,
        clock: &mut Clock,
        config: &'a BlendConfig,
    ) -> Option<Between<'a>> {
        let Subject { object, node, history, despawned } = subject;
        self.overrides.apply(object, (clock, config), |clock, own| match own.mode {
            BlendMode::Interpolate => {
                let samples = Samples { node, history, config, despawned };
                let (value, (sampled, interval)) = samples.around(clock.lag.render, clock)?;
                let shown = self.objects.entry(object).or_default();
                let read = shown
                    .rare
                    .get_or_insert_default()
                    .values
                    .insert(node.ordinal, [sampled, clock.server]);
                // An object that has a pose is paced by that.
                if let Some(([before, frame], interval)) = read.zip(interval)
                    && sampled > before
                    && frame >= clock.previous
                    && interval <= millis(config.max_delay)
                    && shown.tracks.is_empty()
                {
                    clock.count_update(sampled, interval);
                }
                Some(value)
            }
            _ => subject.newest().map(Between::at),
        })
    }

    pub fn render_time(
        &mut self,
        object: ObjectId,
        clock: &mut Clock,
        config: &BlendConfig,
    ) -> Time {
        self.overrides.apply(object, (clock, config), |clock, _| clock.render_time())
    }

    pub fn set_mode(&mut self, object: ObjectId, mode: Option<BlendMode>) {
        if self.overrides.set_mode(object, mode) {
            self.objects.entry(object).or_default().tracks.clear();
        }
    }

    pub fn set_delay(&mut self, object: ObjectId, delay: BlendDelay) {
        if self.overrides.set_delay(object, delay) {
            self.objects.entry(object).or_default().tracks.clear();
        }
    }

    pub fn set_on_screen(&mut self, object: ObjectId, is_on_screen: bool) {
        self.objects.entry(object).or_default().is_off_screen = !is_on_screen;
    }

    /// Notes that the node is shown as this client wrote it: the next blended pose starts afresh.
    pub fn restart(&mut self, object: ObjectId, node: &NodeLayout) {
        let shown = self.objects.entry(object).or_default();
        shown.was_written = true;
        shown.tracks.retain(|(ordinal, _)| *ordinal != node.ordinal);
    }

    /// Notes that the node is shown as predicted, so that the next blended pose can fade from there.
    pub fn note_predicted(
        &mut self,
        (object, node): (ObjectId, &NodeLayout),
        pose: Pose,
        clock: &Clock,
    ) {
        let shown = self.objects.entry(object).or_default();
        shown.tracks.retain(|(ordinal, _)| *ordinal != node.ordinal);
        shown.rare.get_or_insert_default().predicted.insert(node.ordinal, (pose, clock.server));
    }

    pub fn restart_all(&mut self) {
        self.objects.values_mut().for_each(|shown| shown.tracks.clear());
    }

    pub fn forget(&mut self, object: ObjectId) {
        self.objects.remove(&object);
        self.overrides.forget(object);
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }
}
