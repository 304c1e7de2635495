//! What the two sides report.

use std::fmt;

use serde::Serialize;

use crate::summary::write_rows;

/// Processor time after the join, each as a percentage of one core.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CpuShares {
    /// The process without the other two: ingest, writes and ticks, on all of the engine's threads.
    pub engine: f64,
    /// The network threads, with their time in the kernel.
    pub transport: f64,
    /// Moving the world.
    pub workload: f64,
}

/// The server's side of a run. Rates and times are of the play after the join.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HostReport {
    /// The world's name.
    pub scenario: String,
    /// All that were accepted.
    pub bots: usize,
    /// From the first bot until all had their share of the world.
    pub join_seconds: f64,
    /// How long the world played after that.
    pub seconds: f64,
    /// In that time.
    pub ticks: u32,
    /// 30, if the server kept up.
    pub ticks_per_second: f64,
    /// Those that ended after the next was due.
    pub late_ticks: u32,
    /// The game thread's longest frame.
    pub tick_ms_max: f64,
    /// Where the processor's time went.
    pub cpu_percent: CpuShares,
    /// The engine's datagrams. They fall if it backs off from bots that cannot keep up.
    pub datagrams_per_second: f64,
    /// UDP packets, with QUIC's own.
    pub packets_out_per_second: f64,
    /// The same from the bots.
    pub packets_in_per_second: f64,
    /// In the packets to all bots.
    pub mbit_per_second: f64,
    /// The transport's processor time for each datagram, with that for the packets that answer it.
    pub transport_us_per_datagram: f64,
    /// The average share of the bots from which the engine had backed off, in percent.
    pub backed_off_percent: f64,
    /// Bots that left, or fell silent, without a verdict.
    pub unverified: usize,
    /// In all verdicts together.
    pub mismatches: u64,
}

/// The bots' side of a run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BotReport {
    /// All that were started.
    pub bots: usize,
    /// Until all had their share of the world.
    pub join_seconds: f64,
    /// From then until the world stood still.
    pub seconds: f64,
    /// The bots' own frames in that time. Below 30, they were the bottleneck.
    pub frames_per_second: f64,
    /// Changes of a node that all bots together saw in each of those seconds.
    pub changes_per_second: f64,
    /// Copies that were compared with the truth.
    pub objects_checked: usize,
    /// Bots whose session ended before they could compare.
    pub unverified: usize,
    /// Why the first of them did.
    pub first_failure: Option<String>,
    /// Objects that a bot lacked, had without right, or had with a wrong value.
    pub mismatches: u64,
}

impl fmt::Display for HostReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scenario, bots, seconds, ticks, ticks_per_second, late_ticks, .. } = self;
        let Self { packets_out_per_second: sent, packets_in_per_second: received, .. } = self;
        let (longest, each) = (self.tick_ms_max, self.transport_us_per_datagram);
        let (datagrams, mbit) = (self.datagrams_per_second, self.mbit_per_second);
        let CpuShares { engine, transport, workload } = self.cpu_percent;
        writeln!(f, "{scenario}: bots {bots}, ticks {ticks}, {seconds:.1} s")?;
        let rows = [
            ("join", format!("{:.1} s", self.join_seconds)),
            ("ticks", format!("{ticks_per_second:.2} a second, {late_ticks} late")),
            ("longest tick", format!("{longest:.1} ms")),
            ("engine", format!("{engine:.1}% of a core")),
            ("transport", format!("{transport:.1}% of a core, {each:.1} µs a datagram")),
            ("workload", format!("{workload:.1}% of a core")),
            (
                "sent",
                format!("{datagrams:.0} datagrams in {sent:.0} packets, {mbit:.1} Mbit a second"),
            ),
            ("received", format!("{received:.0} packets a second")),
            ("backed off", format!("{:.1}% of the bots on average", self.backed_off_percent)),
            ("unverified", self.unverified.to_string()),
            ("mismatches", self.mismatches.to_string()),
        ];
        write_rows(f, &rows)
    }
}

impl fmt::Display for BotReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failure = self.first_failure.as_ref().map_or(String::new(), |why| format!(" ({why})"));
        writeln!(f, "bots {}, {:.1} s", self.bots, self.seconds)?;
        let rows = [
            ("join", format!("{:.1} s", self.join_seconds)),
            ("frames", format!("{:.2} a second", self.frames_per_second)),
            ("changes", format!("{:.0} a second", self.changes_per_second)),
            ("checked", format!("{} objects", self.objects_checked)),
            ("unverified", format!("{}{failure}", self.unverified)),
            ("mismatches", self.mismatches.to_string()),
        ];
        write_rows(f, &rows)
    }
}
