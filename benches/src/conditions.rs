//! The flags that change every player's link.

use std::time::Duration;

use clap::value_parser;

use crate::Settings;
use crate::network::MAX_DELAY_MILLIS;

/// Changes to every player's link. What is `None` stays as the scenario has it.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Conditions {
    /// Every player's round trip [default: 67, 133 and 200 in turn]
    #[arg(long, value_name = "MS", value_parser = millis, allow_negative_numbers = true)]
    pub rtt: Option<Duration>,
    /// The most that is added to each datagram's delay
    #[arg(long, value_name = "MS", value_parser = millis, allow_negative_numbers = true)]
    pub jitter: Option<Duration>,
    /// The chance that a datagram is lost, in each direction
    #[arg(long, value_name = "P", value_parser = chance, allow_negative_numbers = true)]
    pub loss: Option<f64>,
    /// The chance that a datagram arrives twice
    #[arg(long, value_name = "P", value_parser = chance, allow_negative_numbers = true)]
    pub duplicate: Option<f64>,
    /// The chance that a datagram is held back by up to 100 ms
    #[arg(long, value_name = "P", value_parser = chance, allow_negative_numbers = true)]
    pub reorder: Option<f64>,
    /// Each player's kbit/s, with IP and UDP headers [default: no limit; 256 for crowd]
    #[arg(long, value_name = "KBIT", value_parser = value_parser!(u32).range(1..))]
    pub budget: Option<u32>,
}

impl Conditions {
    /// The settings with these changes to all their links.
    pub fn applied_to(self, mut settings: Settings) -> Settings {
        for network in settings.networks_mut() {
            network.round_trip = self.rtt.or(network.round_trip);
            network.jitter = self.jitter.unwrap_or(network.jitter);
            network.loss = self.loss.unwrap_or(network.loss);
            network.duplication = self.duplicate.unwrap_or(network.duplication);
            network.reordering = self.reorder.unwrap_or(network.reordering);
        }
        Settings { budget_kbit: self.budget.or(settings.budget_kbit), ..settings }
    }
}

pub(crate) fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|chance| (0.0..=1.0).contains(chance));
    chance.ok_or("a chance is a number from 0 to 1, such as 0.05 for 5%")
}

pub(crate) fn millis(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(millis @ 0.0..=MAX_DELAY_MILLIS) => Ok(Duration::from_micros((millis * 1e3) as u64)),
        _ => Err(format!("it must be a number of milliseconds from 0 to {MAX_DELAY_MILLIS}")),
    }
}
