//! The figures of `shooter`.

use std::fmt;

use serde::Serialize;

use crate::check::Check;

/// The figures of `shooter`. The names of the fields are the keys of its JSON.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ShooterSummary {
    /// Always `shooter`.
    pub scenario: &'static str,
    /// The count of bots.
    pub players: u32,
    /// The ticks that were measured.
    pub ticks: u32,
    /// The seed.
    pub seed: u64,
    /// Those of all players.
    pub rollbacks: usize,
    /// Those that follow no ruling of the server on that player's soldier, and no guess of its input.
    pub needless_rollbacks: usize,
    /// The share of the soldiers' ticks for which no input had arrived.
    pub guessed_input_share: f64,
    /// The mean count of a player's inputs that wait on the server for later ticks.
    pub input_buffer_ticks: f64,
    /// Rifle shots that the shooter or the server has fired.
    pub shots: usize,
    /// Those that have hit on the server.
    pub hits: usize,
    /// The share of the shots for which both ends name the same target, or none.
    pub hit_agreement: Option<f64>,
    /// What a player sends, without IP and UDP headers.
    pub sent_bytes_per_second: f64,
    /// What a player receives, without them.
    pub received_bytes_per_second: f64,
    /// The datagrams that a player sends.
    pub sent_datagrams_per_second: f64,
    /// After settling, the copies that are missing, surplus or wrong.
    pub mismatches: usize,
    /// Players whom the server dropped.
    pub disconnected: usize,
}

impl ShooterSummary {
    pub(crate) fn check(&self) -> Check {
        Check { mismatches: self.mismatches, dropped: self.disconnected, unchecked: 0 }
    }
}

impl fmt::Display for ShooterSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { scenario, players, ticks, rollbacks, needless_rollbacks, shots, hits, .. } =
            self;
        writeln!(f, "{scenario}: players {players}, ticks {ticks}")?;
        let mut row = |label: &str, text: String| write!(f, "\n{label:<14}{text}");
        row("rollbacks", format!("{rollbacks}, of which {needless_rollbacks} needless"))?;
        let (guessed, buffer) = (self.guessed_input_share * 100.0, self.input_buffer_ticks);
        row("inputs", format!("{guessed:.3}% guessed, {buffer} ticks in the buffer"))?;
        row("shots", format!("{shots}, of which {hits} hit"))?;
        if let Some(share) = self.hit_agreement {
            row("  agreement", format!("{:.2}% judged alike by both ends", share * 100.0))?;
        }
        let (sent, received) = (self.sent_bytes_per_second, self.received_bytes_per_second);
        row("each player", format!("sends {sent} bytes a second, and receives {received}"))?;
        row("mismatches", self.check().to_string())
    }
}
