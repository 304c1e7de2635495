//! `handover`: players write the objects nearest to them while they move, leave and join.

mod herd;
mod run;
mod summary;

use std::time::Duration;

use anyhow::{Result, ensure};
use run::Run;
pub use summary::HandOverSummary;

use crate::spread::Spread;
use crate::{Observer, Overrides, Phase, Settings, Unreachable};

const OBJECTS: u32 = 2000;
const PLAYERS: u32 = 50;
const TICKS: u32 = 600;
const MAX_OBJECTS: u32 = 200_000;
const MAX_PLAYERS: u32 = 1000;
/// A player is replaced once in this many ticks.
const TURNOVER_TICKS: u32 = 15;

/// Runs `handover`. The observer hears of its phases, and through [`Observer::hand_over_step`].
pub fn measure_hand_overs(
    sizes: Overrides,
    settings: &Settings,
    observer: &mut dyn Observer,
) -> Result<HandOverSummary> {
    let (objects, players) = (sizes.objects.unwrap_or(OBJECTS), sizes.players.unwrap_or(PLAYERS));
    ensure!((1..=MAX_OBJECTS).contains(&objects), "--objects must be from 1 to {MAX_OBJECTS}");
    ensure!((1..=MAX_PLAYERS).contains(&players), "--players must be from 1 to {MAX_PLAYERS}");
    ensure!(
        sizes.moving.is_none() && sizes.churn.is_none() && settings.stalled == 0,
        "handover takes no --moving, --churn or --stalled"
    );
    let (ticks, seed, threads) = (settings.ticks.unwrap_or(TICKS), settings.seed, settings.threads);
    let (scenario, loss) = ("handover", settings.network.loss);
    let blank = HandOverSummary {
        scenario,
        objects,
        players,
        ticks,
        threads,
        seed,
        loss,
        ..<_>::default()
    };
    observer.phase(Phase::Join, None);
    let mut run = Run::new(settings, objects, players, observer.tap().unwrap_or_default())?;
    let left = run.settle();
    ensure!(left == 0, Unreachable(format!("the join stopped with {left} mismatches")));

    observer.phase(Phase::Measure, None);
    (run.summary, run.times) = (blank, Vec::new());
    let (mut tick_times, mut bytes) = (Vec::new(), 0);
    observer.hand_over_step(&run, None);
    for tick in 1..=ticks {
        if tick % TURNOVER_TICKS == 0 {
            run.replace_a_player()?;
        }
        run.step(true);
        let sample = run.sample();
        tick_times.push(sample.server);
        bytes += sample.bytes;
        observer.hand_over_step(&run, Some(&sample));
    }
    let writes = run.writes;

    observer.phase(Phase::Settle, None);
    let mismatches = run.settle() + run.summary.lost_writes;
    tick_times.sort_unstable();
    run.times.sort_unstable();
    let millis = |time: &Duration| (time.as_secs_f64() * 1e3).round() as u64;
    Ok(HandOverSummary {
        tick_ms_p50: tick_times.get(tick_times.len() / 2).map_or(0, Duration::as_micros) as f64
            / 1e3,
        bytes_per_tick: (bytes as f64 / f64::from(ticks)).round(),
        writes_per_tick: (writes as f64 / f64::from(ticks)).round(),
        handover_ms_p50: run.times.get(run.times.len() / 2).map(millis),
        handover_ms_max: run.times.last().map(millis),
        mismatches,
        times: Spread::of_millis(run.times.iter().map(|time| (millis(time), 1))),
        ..run.summary
    })
}
