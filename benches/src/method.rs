//! The steps of a run: connect, join, warm up, measure, settle, check.

use std::fmt;
use std::num::NonZero;
use std::thread::available_parallelism;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use syncgrove::Time;

use crate::age::Ages;
use crate::mix::LinkShare;
use crate::network::Network;
use crate::recovery::Recovery;
use crate::scene::Scene;
use crate::source::{Changes, Plan, Source};
use crate::stage::{Sample, Stage};
use crate::summary::{Measured, Summary};
use crate::tap::Tap;

pub(crate) const MAX_PLAYERS: usize = 10_000;
pub(crate) const MAX_TICKS: u32 = 10_000_000;
/// Copies of objects on all clients together. Each takes some hundred bytes.
const MAX_COPIES: f64 = 50e6;
const REST_TICKS: u32 = 30;
/// A wait ends when no client has had anything new for this long.
const QUIET_PATIENCE: Duration = Duration::from_secs(30);
const MAX_WAIT_TICKS: usize = 100_000;

/// How to run a source.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The ticks to measure. Without it, the source's, or enough for one round of a link trace.
    pub ticks: Option<u32>,
    /// The server's threads. The clients run on them too, outside the timed part.
    pub threads: usize,
    /// Decides all that the links do.
    pub seed: u64,
    /// The links.
    pub network: Network,
    /// If there are any, the players are dealt to these in place of [`Self::network`].
    pub mix: Vec<LinkShare>,
    /// Each player's budget, with IP and UDP headers. Without it, its link's or the source's.
    pub budget_kbit: Option<u32>,
    /// The budget of all players together.
    pub uplink_kbit: Option<u32>,
    /// This many of the last players send nothing from the join until the world settles.
    pub stalled: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ticks: None,
            threads: available_parallelism().map_or(1, NonZero::get),
            seed: 1,
            network: Network::default(),
            mix: Vec::new(),
            budget_kbit: None,
            uplink_kbit: None,
            stalled: 0,
        }
    }
}

impl Settings {
    /// The pool of [`Self::threads`], inside which a run's whole loop is played, as a game's would be.
    pub fn pool(&self) -> Result<rayon::ThreadPool> {
        ensure!(self.threads > 0, "a server needs at least one thread");
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.threads).build()?)
    }
    fn measured_ticks(&self, plan: &Plan) -> u32 {
        let periods = self.network.traces.iter().flatten().map(|trace| trace.period());
        let ticks = periods.map(|period| period.div_duration_f64(plan.interval).ceil() as u32);
        self.ticks.unwrap_or_else(|| ticks.fold(plan.ticks, u32::max))
    }
}

/// A step of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The clients shake hands with an empty world.
    Connect,
    /// The world is spawned, and stands still until every client has its share.
    Join,
    /// The world runs, unmeasured.
    WarmUp,
    /// The world runs.
    Measure,
    /// The world stands still until every replica is right.
    Settle,
}

/// Watches a run. `()` watches nothing, and a pair does what both do.
#[allow(unused_variables, reason = "the defaults do nothing")]
pub trait Observer: Send {
    /// A phase starts. `ticks` is the most that it takes, if that is known.
    fn phase(&mut self, phase: Phase, ticks: Option<u32>) {}

    /// The source has prepared a tick that will run at `due`. [`Stage::run_clients`] can run
    /// frames until then.
    fn before_tick(&mut self, stage: &mut Stage, source: &dyn Source, due: Time) {}

    /// The server and the clients have run a tick.
    fn after_tick(&mut self, stage: &Stage, source: &dyn Source, sample: &Sample) {}

    /// `handover` has no [`Stage`], and calls this in place of the two above: without a sample before
    /// its first measured tick, and with one after each.
    fn hand_over_step(&mut self, scene: &dyn Scene, sample: Option<&Sample>) {}

    /// What takes the server's feed, from its first tick on.
    fn tap(&self) -> Option<Tap> {
        None
    }
}

impl Observer for () {}

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn phase(&mut self, phase: Phase, ticks: Option<u32>) {
        self.0.phase(phase, ticks);
        self.1.phase(phase, ticks);
    }

    fn before_tick(&mut self, stage: &mut Stage, source: &dyn Source, due: Time) {
        self.0.before_tick(stage, source, due);
        self.1.before_tick(stage, source, due);
    }

    fn after_tick(&mut self, stage: &Stage, source: &dyn Source, sample: &Sample) {
        self.0.after_tick(stage, source, sample);
        self.1.after_tick(stage, source, sample);
    }

    fn hand_over_step(&mut self, scene: &dyn Scene, sample: Option<&Sample>) {
        self.0.hand_over_step(scene, sample);
        self.1.hand_over_step(scene, sample);
    }

    fn tap(&self) -> Option<Tap> {
        self.0.tap().or_else(|| self.1.tap())
    }
}

impl<T: Observer> Observer for &mut T {
    fn phase(&mut self, phase: Phase, ticks: Option<u32>) {
        T::phase(self, phase, ticks);
    }

    fn before_tick(&mut self, stage: &mut Stage, source: &dyn Source, due: Time) {
        T::before_tick(self, stage, source, due);
    }

    fn after_tick(&mut self, stage: &Stage, source: &dyn Source, sample: &Sample) {
        T::after_tick(self, stage, source, sample);
    }

    fn hand_over_step(&mut self, scene: &dyn Scene, sample: Option<&Sample>) {
        T::hand_over_step(self, scene, sample);
    }

    fn tap(&self) -> Option<Tap> {
        T::tap(self)
    }
}

/// The error of a run whose settings were valid, but whose players never got as far as measuring.
#[derive(Debug)]
pub struct Unreachable(pub(crate) String);

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreachable {}

struct Run<'a> {
    stage: Stage,
    source: &'a mut dyn Source,
    observer: &'a mut dyn Observer,
}

impl Run<'_> {
    fn tick(&mut self, changes: Option<&Changes>) -> Result<Sample> {
        let interval = changes.map_or(self.source.plan().interval, |changes| changes.interval);
        let due = self.stage.next_tick(interval);
        self.observer.before_tick(&mut self.stage, self.source, due);
        let sample = self.stage.tick(self.source, changes)?;
        self.observer.after_tick(&self.stage, self.source, &sample);
        Ok(sample)
    }

    /// `None` at the source's end.
    fn play(&mut self) -> Result<Option<Sample>> {
        self.source.advance().map(|changes| self.tick(Some(&changes))).transpose()
    }

    /// Lets the world stand still until `is_done`, or until nothing happens any more.
    fn wait(
        &mut self,
        is_done: impl Fn(&Stage, &dyn Source) -> bool,
    ) -> Result<(bool, Vec<Sample>)> {
        let (start, mut samples) = (self.stage.now(), Vec::new());
        while !is_done(&self.stage, self.source) {
            let quiet = self.stage.quiet_time().min(self.stage.now().since(start));
            if quiet > QUIET_PATIENCE || samples.len() == MAX_WAIT_TICKS {
                return Ok((false, samples));
            }
            samples.push(self.tick(None)?);
        }
        Ok((true, samples))
    }

    fn connect(&mut self) -> Result<()> {
        self.observer.phase(Phase::Connect, None);
        let (is_connected, _) =
            self.wait(|stage, _| stage.seats.iter().all(|seat| seat.client.is_connected()))?;
        ensure!(is_connected, Unreachable("the players could not connect over these links".into()));
        (0..REST_TICKS).try_for_each(|_| self.tick(None).map(drop))
    }

    fn join(&mut self) -> Result<Vec<Sample>> {
        self.observer.phase(Phase::Join, None);
        let spawning = self.play()?.context("the source has no frames")?;
        let (is_joined, mut samples) = self.wait(Stage::is_in_sync)?;
        if !is_joined {
            let count = self.mismatches(self.stage.seats.len());
            return Err(Unreachable(format!("the join stopped with {count} mismatches")).into());
        }
        samples.push(spawning);
        Ok(samples)
    }

    /// A stalled player, one from `active` on, who has timed out is not expected to be right.
    fn mismatches(&self, active: usize) -> usize {
        let (stage, source) = (&self.stage, &*self.source);
        (stage.seats.par_iter().enumerate())
            .filter(|&(index, seat)| index < active || seat.dropped.is_none())
            .map(|(index, _)| stage.mismatches(source, index))
            .sum()
    }
}

/// Refuses a run that the machine is unlikely to hold, before it takes any memory.
pub(crate) fn check_size(plan: &Plan, stalled: usize) -> Result<()> {
    let &Plan { players, objects_in_view, .. } = plan;
    ensure!(
        (1..=MAX_PLAYERS).contains(&players),
        "--players must be from 1 to {MAX_PLAYERS}, not {players}"
    );
    ensure!(stalled < players, "--stalled must be less than the {players} players, not {stalled}");
    let copies = objects_in_view as f64 * players as f64;
    ensure!(
        copies <= MAX_COPIES,
        "the clients would hold {copies} objects together, and the limit is {MAX_COPIES}: \
         use fewer --players or --objects"
    );
    Ok(())
}

/// Replicates a source to its players, and checks every replica at the end.
///
/// Mismatches are a figure of the summary, and no error.
pub fn measure(
    source: &mut dyn Source,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Summary> {
    check_size(source.plan(), settings.stalled)?;
    settings.pool()?.install(|| measure_in_pool(source, (settings, false), observer))
}

/// Like [`measure`], but the server runs on one thread and times each batch, so that the summary
/// has a [`Projection`](crate::Projection).
pub fn project(
    source: &mut dyn Source,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<Summary> {
    check_size(source.plan(), settings.stalled)?;
    settings.pool()?.install(|| measure_in_pool(source, (settings, true), observer))
}

fn measure_in_pool(
    source: &mut dyn Source,
    (settings, projects): (&Settings, bool),
    observer: &mut dyn Observer,
) -> Result<Summary> {
    let plan = source.plan().clone();
    let active = plan.players - settings.stalled;
    let mut run = Run { stage: Stage::build(&plan, settings, projects)?, source, observer };
    run.stage.tap = run.observer.tap().unwrap_or_default();
    run.stage.tap.start(&mut run.stage.server)?;
    run.connect()?;
    let join = run.join()?;

    run.stage.seats[active..].iter_mut().for_each(|seat| seat.is_stalled = true);
    run.observer.phase(Phase::WarmUp, Some(plan.warm_up_ticks));
    (0..plan.warm_up_ticks).try_for_each(|_| run.play().map(drop))?;

    let ticks = settings.measured_ticks(&plan);
    let (mut samples, mut recovery) = (Vec::new(), Recovery::default());
    run.observer.phase(Phase::Measure, Some(ticks));
    run.stage.ages = Some(Ages::default());
    run.stage.take_projection();
    while samples.len() < ticks as usize
        && let Some(sample) = run.play()?
    {
        samples.push(sample);
        let now = run.stage.now();
        let is_stalled = settings.network.traces.iter().flatten().any(|link| link.is_stalled(now));
        let staleness = |seat| run.stage.near_staleness(run.source, seat);
        recovery.observe(now, is_stalled, 0..active, staleness);
    }
    ensure!(!samples.is_empty(), "there is no tick to measure");
    let (ages, heap_bytes) = (run.stage.finish_ages(run.source), run.stage.heap_bytes());

    let projection = run.stage.take_projection();

    run.observer.phase(Phase::Settle, None);
    run.stage.seats.iter_mut().for_each(|seat| seat.is_stalled = false);
    run.wait(Stage::is_in_sync)?;
    let mismatches = run.mismatches(active);
    run.stage.tap.end(&run.stage.server);
    let recovery = recovery.longest.filter(|_| run.source.eye(0).is_some());
    let measured = Measured { join, samples, ages, heap_bytes, recovery, mismatches, projection };
    Ok(Summary::new(&plan, settings, &run.stage, measured))
}
