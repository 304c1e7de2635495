//! Projects a tick onto more cores than the machine has, from the times of its batches.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use serde::Serialize;
use syncgrove::__private::{Probe, ProbeEvent};

/// The server cuts its batches as for this many threads.
pub(crate) const PROBE: Probe = Probe { threads: 16, listener: hear };

thread_local! {
    static TIMELINE: RefCell<Option<Timeline>> = const { RefCell::new(None) };
}

/// What more cores could make of the server's time. Each figure is the median over the ticks.
///
/// The speed-ups are upper bounds: they leave out that cores share their memory, and take time to wake.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Projection {
    /// The share of the time that is in no parallel pass.
    pub serial_share: f64,
    /// The time on one core, divided by the critical path on 16.
    pub projected_speedup_16: f64,
    /// The same on 64, with the batches that 16 would get.
    pub projected_speedup_64: f64,
}

impl Projection {
    /// `None` without a tick.
    pub(crate) fn median(ticks: &[Self]) -> Option<Self> {
        let median = |of: fn(&Self) -> f64, parts: f64| {
            let mut values: Vec<_> = ticks.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            Some((values.get(values.len() / 2)? * parts).round() / parts)
        };
        Some(Self {
            serial_share: median(|tick| tick.serial_share, 1000.0)?,
            projected_speedup_16: median(|tick| tick.projected_speedup_16, 10.0)?,
            projected_speedup_64: median(|tick| tick.projected_speedup_64, 10.0)?,
        })
    }
}

/// One tick's serial stretches and batches.
struct Timeline {
    last: Instant,
    serial: Duration,
    batches: Vec<Duration>,
    /// Where each pass starts among the batches.
    passes: Vec<usize>,
}

impl Timeline {
    /// Its lists are large enough for any usual tick, so that they do not count as the server's heap.
    fn new() -> Self {
        let (batches, passes) = (Vec::with_capacity(1 << 14), Vec::with_capacity(1 << 10));
        Self { last: Instant::now(), serial: Duration::ZERO, batches, passes }
    }

    fn note(&mut self, event: ProbeEvent, now: Instant) {
        let lap = now - std::mem::replace(&mut self.last, now);
        match event {
            ProbeEvent::Fork => {
                self.serial += lap;
                self.passes.push(self.batches.len());
            }
            ProbeEvent::BatchEnds => self.batches.push(lap),
        }
    }

    /// The serial stretches, and each pass as long as its busiest core, if every batch goes to the
    /// core that is free first.
    fn critical_path(&self, cores: usize) -> Duration {
        let pass = |ends: &[usize]| {
            let mut busy = vec![Duration::ZERO; cores];
            for &batch in &self.batches[ends[0]..ends[1]] {
                busy.iter_mut().min().into_iter().for_each(|core| *core += batch);
            }
            busy.into_iter().max().unwrap_or_default()
        };
        self.serial + self.passes.windows(2).map(pass).sum::<Duration>()
    }

    /// The last event must be a fork, which ends the last serial stretch.
    fn projection(&self) -> Projection {
        let total = self.critical_path(1).max(Duration::from_nanos(1));
        Projection {
            serial_share: self.serial.div_duration_f64(total),
            projected_speedup_16: total.div_duration_f64(self.critical_path(16)),
            projected_speedup_64: total.div_duration_f64(self.critical_path(64)),
        }
    }
}

/// Notes a moment of the tick that this thread is projecting, if any.
pub(crate) fn hear(event: ProbeEvent) {
    TIMELINE.with_borrow_mut(|timeline| {
        timeline.iter_mut().for_each(|own| own.note(event, Instant::now()))
    });
}

/// Runs one tick of a server that has [`PROBE`].
pub(crate) fn project<R>(tick: impl FnOnce() -> R) -> (R, Projection) {
    TIMELINE.set(Some(Timeline::new()));
    let result = tick();
    hear(ProbeEvent::Fork);
    (result, TIMELINE.take().expect("it was set above").projection())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_takes_as_long_as_its_busiest_core() {
        let mut timeline = Timeline::new();
        let mut now = timeline.last;
        let mut after = |micros, event| {
            now += Duration::from_micros(micros);
            timeline.note(event, now);
        };
        after(10, ProbeEvent::Fork);
        (0..32).for_each(|_| after(20, ProbeEvent::BatchEnds));
        after(20, ProbeEvent::Fork);
        [100, 20].into_iter().for_each(|micros| after(micros, ProbeEvent::BatchEnds));
        after(10, ProbeEvent::Fork);
        let projection = timeline.projection();
        assert_eq!(projection.serial_share, 40.0 / 800.0);
        assert_eq!(projection.projected_speedup_16, 800.0 / (40.0 + 40.0 + 100.0));
        assert_eq!(projection.projected_speedup_64, 800.0 / (40.0 + 20.0 + 100.0));
    }
}
