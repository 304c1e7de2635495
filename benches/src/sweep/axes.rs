//! The values that a sweep crosses.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::value_parser;

use crate::Overrides;
use crate::conditions::{Conditions, chance, millis};

const MAX_POINTS: usize = 10_000;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "What to cross (each takes a list, such as 16,64,256)")]
pub(crate) struct Axes {
    /// Objects in the world
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    objects: Vec<u32>,
    /// Players. With --fit-ms, the most to try
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub players: Vec<u32>,
    /// The server's threads
    #[arg(long, value_name = "N", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    threads: Vec<u16>,
    /// Every player's round trip
    #[arg(long, value_name = "MS", value_delimiter = ',', value_parser = millis)]
    rtt: Vec<Duration>,
    /// The most that is added to each datagram's delay
    #[arg(long, value_name = "MS", value_delimiter = ',', value_parser = millis)]
    jitter: Vec<Duration>,
    /// The chance that a datagram is lost, in each direction
    #[arg(long, value_name = "P", value_delimiter = ',', value_parser = chance)]
    loss: Vec<f64>,
    /// The chance that a datagram is held back by up to 100 ms
    #[arg(long, value_name = "P", value_delimiter = ',', value_parser = chance)]
    reorder: Vec<f64>,
    /// Each player's kbit/s, with IP and UDP headers
    #[arg(long, value_name = "KBIT", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    budget: Vec<u32>,
    /// Objects that are despawned and replaced in each tick
    #[arg(long, value_name = "N", value_delimiter = ',')]
    churn: Vec<u32>,
}

/// One combination. What is `None` is as the scenario has it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub overrides: Overrides,
    pub threads: Option<u16>,
    pub conditions: Conditions,
}

fn cross<T: Copy>(
    points: &mut Vec<Point>,
    values: &[T],
    field: fn(&mut Point) -> &mut Option<T>,
) -> Result<()> {
    ensure!(
        points.len() * values.len() <= MAX_POINTS,
        "a sweep can have at most {MAX_POINTS} combinations: give fewer values"
    );
    let with = |mut point: Point, &value: &T| {
        *field(&mut point) = Some(value);
        point
    };
    if !values.is_empty() {
        let rows = points.iter().map(|&point| values.iter().map(move |value| with(point, value)));
        *points = rows.flatten().collect();
    }
    Ok(())
}

impl Axes {
    /// Every combination. The last axis changes fastest.
    pub fn points(&self) -> Result<Vec<Point>> {
        let mut points = vec![Point::default()];
        cross(&mut points, &self.objects, |point| &mut point.overrides.objects)?;
        cross(&mut points, &self.players, |point| &mut point.overrides.players)?;
        cross(&mut points, &self.threads, |point| &mut point.threads)?;
        cross(&mut points, &self.rtt, |point| &mut point.conditions.rtt)?;
        cross(&mut points, &self.jitter, |point| &mut point.conditions.jitter)?;
        cross(&mut points, &self.loss, |point| &mut point.conditions.loss)?;
        cross(&mut points, &self.reorder, |point| &mut point.conditions.reorder)?;
        cross(&mut points, &self.budget, |point| &mut point.conditions.budget)?;
        cross(&mut points, &self.churn, |point| &mut point.overrides.churn)?;
        Ok(points)
    }
}

impl Point {
    /// The values that the flags gave, each with its label.
    pub fn values(&self) -> Vec<(&'static str, f64)> {
        let (Overrides { objects, players, churn, .. }, links) = (self.overrides, self.conditions);
        let values = [
            ("objects", objects.map(f64::from)),
            ("players", players.map(f64::from)),
            ("threads", self.threads.map(f64::from)),
            ("round trip, ms", links.rtt.map(as_millis)),
            ("jitter, ms", links.jitter.map(as_millis)),
            ("loss", links.loss),
            ("reordering", links.reorder),
            ("budget, kbit/s", links.budget.map(f64::from)),
            ("churn per tick", churn.map(f64::from)),
        ];
        values.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
    }
}

pub(super) fn as_millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
