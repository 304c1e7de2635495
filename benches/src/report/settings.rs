//! A run's settings in words.

use std::time::Duration;

use super::html::{figure, percent};
use crate::{Network, Settings};

type Entry = (&'static str, Option<String>);

pub(super) fn kbit(rate: u32) -> String {
    figure(rate.into()) + " kbit/s"
}

fn conditions(network: &Network) -> [Entry; 6] {
    let millis = |time: Duration| figure(time.as_secs_f64() * 1e3) + " ms";
    let chance = |chance: f64| (chance > 0.0).then(|| figure(chance * 100.0) + "%");
    [
        ("round trip", Some(network.round_trip.map_or("67, 133 and 200 ms".into(), millis))),
        ("jitter", Some(network.jitter).filter(|jitter| !jitter.is_zero()).map(millis)),
        ("loss", Some(chance(network.loss).unwrap_or("none".into()))),
        ("duplicates", chance(network.duplication)),
        ("reordering", chance(network.reordering)),
        ("capacity", network.traces.as_ref().map(|_| "from a trace".into())),
    ]
}

/// Those that have a value.
pub(super) fn given(entries: impl IntoIterator<Item = Entry>) -> Vec<(String, String)> {
    entries.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// An entry for each condition of the one link, or for each link of a mix. `source_kbit` is the
/// budget that applies where no other does.
pub(super) fn links(settings: &Settings, source_kbit: Option<u32>) -> Vec<(String, String)> {
    let describe = |network: &Network, link_kbit: Option<u32>| {
        let budget = settings.budget_kbit.or(link_kbit).or(source_kbit).map_or("none".into(), kbit);
        given(conditions(network).into_iter().chain([("budget", Some(budget))]))
    };
    if settings.mix.is_empty() {
        return describe(&settings.network, None);
    }
    let weights = settings.mix.iter().map(|link| link.weight).sum();
    let kinds = settings.mix.iter().map(|link| {
        let parts = describe(&link.network, link.budget_kbit).into_iter();
        let parts: Vec<_> = parts.map(|(name, value)| format!("{name} {value}")).collect();
        (format!("link of {} of the players", percent(link.weight, weights)), parts.join(" · "))
    });
    kinds.collect()
}
