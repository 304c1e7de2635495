//! `inspect`: what a recording of the feed holds.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use syncgrove::feed::{Recording, Replay, TypeSurvey, View};
use syncgrove::{ClientConfig, Tick, Viewpoint, WorldId};

use crate::tap::digest_text;

/// The names of the fields are the keys of its JSON.
#[derive(Serialize)]
pub(crate) struct Inspection {
    pub file: String,
    pub ticks: u64,
    pub first_tick: u64,
    pub seconds: f64,
    pub is_cut_short: bool,
    pub objects: usize,
    pub players: usize,
    pub bytes: u64,
    pub changes: u64,
    pub bytes_per_change: Option<f64>,
    pub key_frame_bytes: u64,
    pub player_bytes: u64,
    /// Headers, checksums, relations, despawns and groups.
    pub other_bytes: u64,
    pub world_digest: String,
    /// The median and the longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seek_ms: Option<[f64; 2]>,
    /// The largest first.
    pub types: Vec<Type>,
}

#[derive(Serialize)]
pub(crate) struct Type {
    pub name: String,
    pub objects: usize,
    pub bytes: u64,
    /// The largest first: its nodes, and then `(whole objects)`, `(starts and stops)` and `(calls)`.
    pub nodes: Vec<Part>,
}

#[derive(Serialize)]
pub(crate) struct Part {
    pub name: String,
    pub count: Option<u64>,
    pub bytes: u64,
}

impl From<TypeSurvey> for Type {
    fn from(own: TypeSurvey) -> Self {
        let nodes = own.nodes.into_iter().map(|node| (node.name, Some(node.changes), node.bytes));
        let others = [
            ("(whole objects)".into(), Some(own.records), own.record_bytes),
            ("(starts and stops)".into(), None, own.upkeep_bytes),
            ("(calls)".into(), Some(own.calls), own.call_bytes),
        ];
        let parts = nodes.chain(others.into_iter().filter(|own| own.2 > 0));
        let mut nodes =
            Vec::from_iter(parts.map(|(name, count, bytes)| Part { name, count, bytes }));
        nodes.sort_by_key(|part| std::cmp::Reverse(part.bytes));
        Self {
            name: own.name,
            objects: own.objects,
            bytes: nodes.iter().map(|own| own.bytes).sum(),
            nodes,
        }
    }
}

impl Inspection {
    /// Times `seeks` seeks too, if any.
    pub fn of(path: &Path, max_bytes: usize, seeks: u64) -> Result<Self> {
        let mut recording = Recording::open_with_limit(File::open(path)?, max_bytes)?;
        let (survey, bytes) = (recording.survey()?, recording.byte_len());
        let ticks = recording.last_tick().since(recording.first_tick()) + 1;
        let changes = survey.types.iter().flat_map(|own| &own.nodes).map(|node| node.changes).sum();
        let mut types = Vec::from_iter(survey.types.into_iter().map(Type::from));
        types.sort_by_key(|own| std::cmp::Reverse(own.bytes));
        let known = types.iter().map(|own| own.bytes).sum::<u64>()
            + survey.key_frame_bytes
            + survey.player_bytes;
        Ok(Self {
            file: path.file_name().unwrap_or_default().to_string_lossy().into(),
            ticks,
            first_tick: recording.first_tick().0,
            seconds: (ticks as f64 / f64::from(recording.header().tick_rate()) * 1e3).round() / 1e3,
            is_cut_short: recording.is_cut_short(),
            objects: types.iter().map(|own| own.objects).sum(),
            players: survey.players,
            bytes,
            changes,
            bytes_per_change: (changes > 0)
                .then(|| (bytes as f64 / changes as f64 * 100.0).round() / 100.0),
            key_frame_bytes: survey.key_frame_bytes,
            player_bytes: survey.player_bytes,
            other_bytes: bytes.saturating_sub(known),
            world_digest: digest_text(survey.world_digest),
            seek_ms: (seeks > 0).then(|| time_seeks(recording, seeks)).transpose()?,
            types,
        })
    }
}

/// As the last tick's first player, or from above everything if there is none.
fn time_seeks(recording: Recording<File>, count: u64) -> Result<[f64; 2]> {
    let (first, last, schema) =
        (recording.first_tick(), recording.last_tick(), recording.header().schema().clone());
    let above = View::Free(WorldId::default(), Viewpoint::new([0.0; 3], 1e12));
    let mut replay = Replay::new(recording, schema, ClientConfig::default(), above)?;
    replay.seek(last)?;
    let player = replay.mirror().origin_players().next();
    replay.set_view(player.map_or(above, View::Player))?;
    let mut times = Vec::new();
    for seek in 0..count {
        // The golden ratio spreads them evenly, also over the time since a key frame.
        let share = (seek as f64 * 0.618_033_988_75).fract();
        let start = Instant::now();
        replay.seek(Tick(last.0 - (share * last.since(first) as f64) as u64))?;
        times.push((start.elapsed().as_secs_f64() * 1e4).round() / 10.0);
    }
    times.sort_by(f64::total_cmp);
    Ok([times[times.len() / 2], times[times.len() - 1]])
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, ticks, seconds, objects, players, bytes, changes, .. } = self;
        writeln!(
            f,
            "{file}: ticks {ticks}, {seconds} s{}",
            if self.is_cut_short { ", cut short" } else { "" }
        )?;
        let mut row = |label: &str, text: String| write!(f, "\n{label:<14}{text}");
        row("at the end", format!("objects {objects}, players {players}"))?;
        let each = self
            .bytes_per_change
            .map_or(String::new(), |own| format!(", {own} for each of {changes} changes"));
        row("bytes", format!("{bytes}{each}"))?;
        row("  key frames", self.key_frame_bytes.to_string())?;
        row("  players", self.player_bytes.to_string())?;
        row("  other", self.other_bytes.to_string())?;
        for Type { name, objects, bytes, nodes } in &self.types {
            row("  type", format!("{bytes:<12} {}, objects {objects}", name.escape_debug()))?;
            for Part { name, count, bytes } in nodes.iter().filter(|part| part.bytes > 0) {
                let count = count.map_or(String::new(), |count| format!(", {count} times"));
                row("", format!("  {bytes:<12} {}{count}", name.escape_debug()))?;
            }
        }
        if let Some([median, longest]) = self.seek_ms {
            row("seek", format!("{median} ms, at most {longest} ms"))?;
        }
        row("world digest", self.world_digest.clone())
    }
}
