//! `--record` and `--mirror`: what a run does with its server's feed.

use std::fmt;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use syncgrove::Server;
use syncgrove::feed::{FeedError, FeedHeader, Recorder};
use syncgrove::sim::MirrorCheck;

use crate::summary::write_rows;
use crate::{Observer, Unreachable};

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct TapFlags {
    /// Also record the whole run, for `inspect` or a replay. Writing it counts in the tick's time
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Also compare a mirror of the server's feed with it in every tick, and after seeks
    #[arg(long)]
    mirror: bool,
}

impl TapFlags {
    /// Fails if a file of another kind is in the way.
    pub fn open(&self) -> Result<Tap> {
        if let Some((path, file)) =
            self.record.as_ref().and_then(|path| Some((path, File::open(path).ok()?)))
        {
            let is_foreign = matches!(FeedHeader::read(file), Err(FeedError::Foreign));
            ensure!(
                !is_foreign,
                "--record would overwrite {}, which is no recording",
                path.display()
            );
        }
        let state = State { flags: self.clone(), ..State::default() };
        Ok(Tap((self.record.is_some() || self.mirror).then(|| Arc::new(Mutex::new(state)))))
    }
}

#[derive(Default)]
struct State {
    flags: TapFlags,
    recorder: Option<Recorder<File>>,
    check: Option<MirrorCheck>,
    failure: Option<FeedError>,
    digest: u64,
}

/// Takes the feed of a run's server. Clones share it, and the default does nothing.
#[derive(Clone, Default)]
pub struct Tap(Option<Arc<Mutex<State>>>);

impl Tap {
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.0.as_ref().map(|state| state.lock().expect("a run that panics does not go on"))
    }

    pub(crate) fn start(&self, server: &mut Server) -> Result<()> {
        let Some(mut state) = self.state() else { return Ok(()) };
        if let Some(path) = state.flags.record.clone() {
            let started = File::create(&path)
                .map_err(Into::into)
                .and_then(|file| Recorder::new(server, file));
            state.recorder =
                Some(started.with_context(|| format!("cannot write {}", path.display()))?);
        }
        state.check = state.flags.mirror.then(|| MirrorCheck::new(server)).transpose()?;
        Ok(())
    }

    /// After each tick: the part that a game would do.
    pub(crate) fn record(&self, server: &Server) {
        if let Some(mut state) = self.state().filter(|state| state.failure.is_none()) {
            state.failure = state.recorder.as_mut().and_then(|own| own.record(server).err());
        }
    }

    /// After each tick: the rest.
    pub(crate) fn check(&self, server: &Server) {
        self.state()
            .into_iter()
            .for_each(|mut state| state.check.iter_mut().for_each(|own| own.after_tick(server)));
    }

    /// After the last tick.
    pub(crate) fn end(&self, server: &Server) {
        self.state().into_iter().for_each(|mut state| state.digest = server.world_digest());
    }

    /// Adds its figures to a run's.
    pub(crate) fn finish<'a, T>(&self, summary: &'a T) -> Result<Tapped<'a, T>> {
        let mut tapped =
            Tapped { summary, world_digest: None, recording_bytes: None, mirrored_ticks: None };
        let Some(mut state) = self.state() else { return Ok(tapped) };
        if let Some(recorder) = state.recorder.take() {
            let file = state.failure.take().map_or_else(|| recorder.finish(), Err);
            tapped.recording_bytes =
                Some(file.context("cannot write the recording")?.metadata()?.len());
        }
        let differs = |cause| anyhow!(Unreachable(format!("the mirror differs at {cause}")));
        tapped.mirrored_ticks =
            state.check.as_ref().map(|own| own.result().map_err(differs)).transpose()?;
        Ok(Tapped { world_digest: Some(digest_text(state.digest)), ..tapped })
    }
}

impl Observer for Tap {
    fn tap(&self) -> Option<Tap> {
        Some(self.clone())
    }
}

/// As text, since JSON's readers round a number of 64 bits.
pub(crate) fn digest_text(digest: u64) -> String {
    format!("{digest:016x}")
}

#[derive(Serialize)]
pub(crate) struct Tapped<'a, T> {
    #[serde(flatten)]
    summary: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    world_digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recording_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mirrored_ticks: Option<u64>,
}

impl<T: fmt::Display> fmt::Display for Tapped<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary.fmt(f)?;
        let rows = [
            ("recording", self.recording_bytes.map(|bytes| format!("{bytes} bytes"))),
            ("mirror", self.mirrored_ticks.map(|ticks| format!("right in all {ticks} ticks"))),
            ("world digest", self.world_digest.clone()),
        ];
        let rows = rows.into_iter().filter_map(|(label, text)| Some((label, text?)));
        write_rows(f, &Vec::from_iter(rows))
    }
}
