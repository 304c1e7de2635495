//! The page of one run.

use clap::ValueEnum;
use maud::{Markup, html};

use super::chart::{Axis, Chart, Series, Shape, colour};
use super::html::{Page, Share, figure, percent, section, table, tile};
use super::record::Record;
use super::settings::{given, kbit, links};
use crate::spread::Spread;
use crate::{Ages, BAND_METRES, BlendSummary, HandOverSummary, Settings, Summary};

/// The figures that every kind of run has.
struct Basics {
    objects: usize,
    players: usize,
    ticks: usize,
    tick_ms_p50: f64,
    budget_kbit: Option<u32>,
    mismatches: usize,
}

fn setting_list(record: &Record, settings: &Settings, run: &Basics) -> Vec<(String, String)> {
    let count = |count: usize| (count > 0).then(|| figure(count as f64));
    let view = record.view_radius.map_or("everything".into(), |radius| figure(radius) + " m");
    let general = given([
        ("objects", count(run.objects)),
        ("players", count(run.players)),
        ("stalled", count(settings.stalled)),
        ("ticks", Some(format!("{} at {} Hz", figure(run.ticks as f64), figure(record.tick_rate)))),
        ("view", Some(view)),
        ("threads", count(settings.threads)),
        ("seed", Some(settings.seed.to_string())),
        ("uplink", settings.uplink_kbit.map(kbit)),
    ]);
    [general, links(settings, record.source_budget_kbit)].concat()
}

/// Names the largest share, as a part of the `what` that make up `whole`.
fn leader(shares: &[Share], whole: f64, what: &str) -> Markup {
    html! {
        @if let Some(share) = shares.iter().max_by(|a, b| a.value.total_cmp(&b.value)) {
            b { bdi { (share.name) } } " (" (percent(share.value, whole)) " of the " (what) ")"
        }
    }
}

/// `tiles` and `sections` are those that only this kind of run has.
fn page(
    title: &str,
    (record, settings, run): (&Record, &Settings, Basics),
    tiles: Markup,
    sections: Markup,
) -> Page {
    let (phases, (mean_kbit, peak_kbit)) = (record.timeline.phases(), record.players.kbit());
    let (nodes, bytes) = (record.bytes.nodes(), record.bytes.total());
    let interval = 1e3 / record.tick_rate;
    let load = format!("{} of {} ms", percent(run.tick_ms_p50, interval), figure(interval));
    let check = if run.mismatches == 0 { "every replica is right" } else { "the check failed" };
    let headline = html! {
        .tiles {
            (tile("Median tick", run.tick_ms_p50, "ms", &load))
            (tile("To a player", mean_kbit, "kbit/s", &format!("{} at the peak", figure(peak_kbit))))
            (tiles)
            (tile("Mismatches", run.mismatches as f64, "", check))
        }
        p.verdict {
            "The costliest phase is " (leader(&phases, phases.iter().map(|it| it.value).sum(), "time"))
            ". "
            @if nodes.iter().any(|node| node.value > 0.0) {
                "The costliest node is " (leader(&nodes, bytes, "bytes")) ", and framing takes "
                (percent(record.bytes.framing().value, bytes)) "."
            } @else { "No node was sent." }
        }
    };
    let body = html! {
        (record.timeline.section())
        (record.bytes.section(record.timeline.bytes_chart()))
        (sections)
        (record.players.section(run.budget_kbit))
        (record.film.section())
    };
    let settings = setting_list(record, settings, &run);
    Page { title: title.into(), mismatches: run.mismatches, headline, settings, body }
}

fn state_ages(ages: &Ages) -> Markup {
    const QUANTILES: [(&str, f64); 3] = [("median", 0.5), ("p99", 0.99), ("most", 1.0)];
    let age = |band: usize, share| ages.quantile_ms(band..band + 1, share).map(|it| it as f64);
    let bands: Vec<_> = (0..BAND_METRES.len()).filter(|&band| age(band, 1.0).is_some()).collect();
    if bands.is_empty() {
        return html! {};
    }
    // Players who look from nowhere have everything in the last band.
    let name = |&band: &usize| match BAND_METRES[band] {
        f64::INFINITY if bands.len() == 1 => "any".to_string(),
        f64::INFINITY => format!("> {}", BAND_METRES[band - 1]),
        outer => format!("≤ {outer}"),
    };
    let series = QUANTILES.iter().enumerate().map(|(index, &(label, share))| {
        let points = (0..).map(f64::from).zip(bands.iter().filter_map(|&band| age(band, share)));
        Series::new(label, Shape::Bars, colour(index), points.collect())
    });
    let x = Axis::named("distance from the player, m", bands.iter().map(name).collect());
    let rows = bands.iter().map(|band| {
        let ages = QUANTILES.iter().filter_map(|&(_, share)| age(*band, share)).map(figure);
        [name(band)].into_iter().chain(ages).collect()
    });
    let heads = ["distance, m", "median, ms", "p99, ms", "most, ms"].into_iter();
    let body = html! {
        .cards {
            (Chart::new("Age on arrival", x, "state age, ms", series.collect()).render())
            (table("In figures", heads, rows))
        }
    };
    let note = "The time from a write until a player has it or something newer. It includes the \
        way over the link. Each band begins where the one before ends.";
    section("State age by distance", note, body)
}

/// Nothing if there were no values. `counted` says what they are, in the plural.
fn spread(title: &str, note: &str, (unit, counted): (&str, &str), spread: &Spread) -> Markup {
    let Spread { count, percentiles } = spread;
    if percentiles.is_empty() {
        return html! {};
    }
    let points = (0..).map(f64::from).zip(percentiles.iter().copied()).collect();
    let series = vec![Series::new("", Shape::Area, colour(0), points)];
    let x = Axis::whole(&format!("percentile, % of {counted}"), 0.0, 100.0);
    let label = format!("{}, {unit}", title.to_lowercase());
    let rows = [("median", 50), ("p90", 90), ("p95", 95), ("p99", 99), ("most", 100)].into_iter();
    let rows = rows.map(|(name, percent)| vec![name.into(), figure(percentiles[percent])]);
    let caption = format!("Of {} {counted}", figure(*count as f64));
    let body = html! {
        .cards {
            (Chart::new(caption, x, &label, series).render())
            (table("In figures", ["", &label].into_iter(), rows))
        }
    };
    section(title, note, body)
}

pub(super) fn of_run(
    record: &Record,
    settings: &Settings,
    summary: &Summary,
    blend: Option<&BlendSummary>,
) -> Page {
    let Summary { objects, players, ticks, tick_ms_p50, budget_kbit, mismatches, .. } = *summary;
    let basics = Basics { objects, players, ticks, tick_ms_p50, budget_kbit, mismatches };
    let updates = format!("{} updates per tick", figure(summary.updates_per_tick));
    let tiles = html! {
        @if let Some(bytes) = summary.bytes_per_update {
            (tile("Per update", bytes, "bytes", &updates))
        }
        @if let Some((p99, most)) = summary.state_age_ms_p99.zip(summary.state_age_ms_max) {
            (tile("State age, p99", p99 as f64, "ms", &format!("{} at most", figure(most as f64))))
        }
        @if let Some((mean, delay)) = blend.and_then(|it| it.blend_error_m_mean.zip(it.blend_delay_ms)) {
            (tile("Mean blend error", mean, "m", &format!("shown {} ms late", figure(delay))))
        } @else {
            @let allocations = figure(summary.allocations_p50) + " allocations per tick";
            (tile("Server heap", summary.server_heap_mb, "MB", &allocations))
        }
    };
    let sections = html! {
        (state_ages(&summary.ages))
        @if let Some(blend) = blend {
            @let note = "How far each pose that a client shows is from the recording at the moment \
                that it stands for.";
            (spread("Blend error", note, ("m", "poses"), &blend.errors))
        }
        @let note = "How long the spawns that needed a resource were held back, the join included.";
        (spread("Resource wait", note, ("ms", "spawns"), &summary.resource_waits))
    };
    let mut page = page(&summary.scenario, (record, settings, basics), tiles, sections);
    let mode = blend.and_then(|blend| blend.blend.to_possible_value());
    page.settings.extend(mode.map(|mode| ("blend".into(), mode.get_name().into())));
    page
}

pub(super) fn of_hand_overs(record: &Record, settings: &Settings, run: &HandOverSummary) -> Page {
    let basics = Basics {
        objects: run.objects as usize,
        players: run.players as usize,
        ticks: run.ticks as usize,
        tick_ms_p50: run.tick_ms_p50,
        budget_kbit: settings.budget_kbit,
        mismatches: run.mismatches,
    };
    let forced = format!("and {} forced", figure(run.takeovers as f64));
    let tiles = html! {
        (tile("Orderly hand-overs", run.handovers as f64, "", &forced))
        @if let Some((median, most)) = run.handover_ms_p50.zip(run.handover_ms_max) {
            (tile("Median hand-over", median as f64, "ms", &format!("{} at most", figure(most as f64))))
        }
        (tile("Lost writes", run.lost_writes as f64, "", "in orderly hand-overs"))
    };
    let note = "From the start of an orderly hand-over until the heir can write.";
    let sections = spread("Hand-over time", note, ("ms", "finished hand-overs"), &run.times);
    page(run.scenario, (record, settings, basics), tiles, sections)
}
