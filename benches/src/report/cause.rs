//! Why a player's state is as old as it is.

use super::phases::millis;
use super::players::Player;
use crate::network::REORDER_DELAY;
use crate::{LinkShare, mix};

/// A rate that reaches this share of a limit is held back by it.
const FULL: f64 = 0.75;
/// A second cause is named if it explains this share of the age.
const NOTABLE: f64 = 0.25;
/// The share of the writes that a p99 leaves out.
const TAIL: f64 = 0.01;
/// The ticks that it takes to notice a loss and to send again, beyond the round trip.
const RESEND_TICKS: f64 = 3.0;

/// What all the players of a run have in common.
#[derive(Clone, Copy)]
pub(super) struct Shared {
    pub tick_ms: f64,
    pub uplink_kbit: Option<u32>,
    /// The mean rate to all players together.
    pub total_kbit: f64,
}

fn is_full(kbit: f64, limit: Option<u32>) -> bool {
    limit.is_some_and(|limit| kbit >= f64::from(limit) * FULL)
}

/// A budget holds back a burst, which no second's rate shows. It also makes the server save up for a
/// datagram, and then the ticks that wait send nothing.
fn is_short_of_budget(player: &Player, link: &LinkShare) -> bool {
    let saves_up = player.had_backlog() && !player.was_backed_off_at_longest_wait();
    is_full(player.kbit_while_waiting(), link.budget_kbit)
        || saves_up && is_full(player.burst_kbit(), link.budget_kbit)
}

/// What kept state that was due from being sent.
fn bottleneck(player: &Player, link: &LinkShare, shared: Shared) -> &'static str {
    let has_trace = link.network.traces.is_some();
    // On a traced link, the longest wait can be a stall although the budget is short too.
    let is_held = !has_trace && is_short_of_budget(player, link);
    if is_full(player.kbit_at_longest_wait(), link.budget_kbit) || is_held {
        "budget"
    } else if is_full(shared.total_kbit, shared.uplink_kbit) {
        "server's uplink"
    } else if has_trace {
        "link capacity"
    } else {
        "rate control"
    }
}

/// Names the largest parts of a p99 age. Each cause in turn takes as much as it can explain.
pub(super) fn cause(age_ms: f64, player: &Player, link: &LinkShare, shared: Shared) -> String {
    let network = &link.network;
    let round_trip = millis(mix::round_trip(network, player.index()));
    // Clients run once in a tick, so a delay counts in whole ticks.
    let ticks = |millis: f64| (millis / shared.tick_ms - 1e-3).ceil().max(0.0) * shared.tick_ms;
    let (delay, jitter) = (ticks(round_trip / 2.0), millis(network.jitter));
    let held_back = if network.reordering > TAIL { millis(REORDER_DELAY) } else { 0.0 };
    let losses_in_a_row = (TAIL.ln() / network.loss.ln()).ceil();
    let resend = round_trip + 2.0 * jitter + RESEND_TICKS * shared.tick_ms;
    // The first arrivals did their waiting before the first reading.
    let other =
        if is_short_of_budget(player, link) { "budget" } else { "update levels or loading" };
    let limits = [
        ("round trip", delay),
        ("jitter", ticks(round_trip / 2.0 + jitter) - delay),
        (bottleneck(player, link, shared), millis(player.longest_state_wait())),
        ("reordering", held_back),
        ("link capacity", if network.traces.is_some() { f64::INFINITY } else { 0.0 }),
        ("loss", losses_in_a_row.abs() * resend),
        (other, f64::INFINITY),
    ];

    let (mut parts, mut rest) = (Vec::<(&str, f64)>::new(), age_ms);
    for (name, limit) in limits {
        let part = limit.min(rest);
        rest -= part;
        match parts.iter_mut().find(|(other, _)| *other == name) {
            Some((_, sum)) => *sum += part,
            None => parts.push((name, part)),
        }
    }
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    match parts[..] {
        _ if age_ms == 0.0 => "none".into(),
        [(first, _), (second, part), ..] if part >= age_ms * NOTABLE => {
            format!("{first} and {second}")
        }
        _ => parts[0].0.into(),
    }
}
