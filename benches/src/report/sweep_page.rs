//! The page of a sweep: how the figures scale with each setting that varies.

use maud::{Markup, html};

use super::chart::{Axis, Chart, MAX_SERIES, Series, Shape, colour};
use super::html::{Page, figure, section, table, tile};
use crate::Summary;

const MAX_TABLE_ROWS: usize = 1000;
const MAX_FAILURES: usize = 10;
const MAX_POINTS: usize = 32;
const MAX_LISTED_VALUES: usize = 12;

/// A title, a label with the unit, and how to read the figure off a run.
type Figure = (&'static str, &'static str, fn(&Summary) -> Option<f64>);

const MEDIAN: usize = 0;
/// A tick budget is for this figure.
const P99: usize = 1;
const FIGURES: [Figure; 6] = [
    ("Median tick", "median tick, ms", |run| Some(run.tick_ms_p50)),
    ("Slow ticks", "p99 tick, ms", |run| Some(run.tick_ms_p99)),
    ("Bytes to a player", "bytes per tick", |run| Some(run.bytes_per_tick / run.players as f64)),
    ("Bytes per update", "bytes per update", |run| run.bytes_per_update),
    ("State age", "p99 state age, ms", |run| run.state_age_ms_p99.map(|age| age as f64)),
    ("Server heap", "heap, MB", |run| Some(run.server_heap_mb)),
];

/// What the page needs of one run. A whole summary has a megabyte of histograms.
pub(super) struct Row {
    axes: Vec<(String, f64)>,
    figures: [Option<f64>; FIGURES.len()],
    /// The settings that every run has, whether or not they are axes.
    basics: [(&'static str, u64); 5],
    players: usize,
    mismatches: usize,
}

impl Row {
    pub fn new(axes: &[(&str, f64)], summary: &Summary) -> Self {
        Self {
            axes: axes.iter().map(|&(label, value)| (label.into(), value)).collect(),
            figures: FIGURES.map(|(_, _, read)| read(summary)),
            basics: [
                ("objects", summary.objects as u64),
                ("players", summary.players as u64),
                ("threads", summary.threads as u64),
                ("ticks", summary.ticks as u64),
                ("seed", summary.seed),
            ],
            players: summary.players,
            mismatches: summary.mismatches,
        }
    }

    fn tick_ms(&self) -> f64 {
        self.figures[MEDIAN].unwrap_or_default()
    }

    fn fits(&self, budget_ms: f64) -> bool {
        self.mismatches == 0 && self.figures[P99].is_some_and(|millis| millis <= budget_ms)
    }

    fn values(&self, settings: &[&Setting]) -> Vec<f64> {
        settings.iter().map(|setting| self.axes[setting.index].1).collect()
    }

    /// Such as "objects 1,000 · round trip 50 ms".
    fn describe(&self, settings: &[&Setting]) -> String {
        let parts = settings.iter().zip(self.values(settings)).map(|(setting, value)| {
            let (name, unit) = setting.name_and_unit();
            format!("{name} {} {unit}", figure(value)).trim_end().to_string()
        });
        parts.collect::<Vec<_>>().join(" · ")
    }
}

struct Setting<'a> {
    index: usize,
    label: &'a str,
    /// Rising, each once.
    values: Vec<f64>,
}

impl<'a> Setting<'a> {
    fn new(rows: &'a [Row], index: usize) -> Self {
        let mut values: Vec<_> = rows.iter().map(|row| row.axes[index].1).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        Self { index, label: &rows[0].axes[index].0, values }
    }

    fn name_and_unit(&self) -> (&str, &str) {
        self.label.split_once(", ").unwrap_or((self.label, ""))
    }

    fn listed(&self) -> (String, String) {
        let values: Vec<_> = self.values.iter().copied().map(figure).collect();
        let text = match &values[..] {
            [first, .., last] if values.len() > MAX_LISTED_VALUES => format!("{first} to {last}"),
            _ => values.join(" · "),
        };
        (self.label.into(), text)
    }
}

/// At most `most` items, evenly spaced, with the first and the last.
fn thinned<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = items.len().min(most);
    (0..count).map(|index| items[index * (items.len() - 1) / (count - 1).max(1)]).collect()
}

/// The rows that agree on these settings, group by group.
fn grouped<'a>(rows: &'a [Row], settings: &[&Setting]) -> Vec<Vec<&'a Row>> {
    let mut sorted: Vec<_> = rows.iter().map(|row| (row.values(settings), row)).collect();
    sorted.sort_by(|a, b| a.0.partial_cmp(&b.0).expect("no setting is NaN"));
    let groups = sorted.chunk_by(|a, b| a.0 == b.0);
    groups.map(|group| group.iter().map(|&(_, row)| row).collect()).collect()
}

/// A chart for each figure against `along`, with a line for each combination of the other settings.
fn curves(rows: &[Row], along: &Setting, varied: &[&Setting], fit_ms: Option<f64>) -> Markup {
    let others: Vec<_> = varied.iter().copied().filter(|it| it.index != along.index).collect();
    let x = |row: &Row| row.axes[along.index].1;
    let mut all = grouped(rows, &others);
    all.retain(|line| line.len() > 1);
    all.iter_mut().for_each(|line| line.sort_by(|a, b| x(a).total_cmp(&x(b))));
    if all.is_empty() {
        return html! {};
    }
    let lines = thinned(&all.iter().collect::<Vec<_>>(), MAX_SERIES);
    let chart = |index: usize, (title, label, _): Figure| {
        let series = lines.iter().enumerate().map(|(number, line)| {
            let points = line.iter().filter_map(|row| Some((x(row), row.figures[index]?)));
            let points = thinned(&points.collect::<Vec<_>>(), MAX_POINTS);
            Series::new(&line[0].describe(&others), Shape::Dotted, colour(number), points)
        });
        let ends = thinned(&along.values, 2);
        let budget = fit_ms.filter(|_| index == P99).map(|millis| {
            Series::reference("tick budget", ends.iter().map(|&x| (x, millis)).collect())
        });
        let x = Axis::through(along.label, &along.values);
        Chart::new(title, x, label, series.chain(budget).collect()).render()
    };
    let note = match all.len() {
        1 => "Each dot is a run.".into(),
        ..=MAX_SERIES => "Each dot is a run, and each line holds the other settings fixed.".into(),
        count => format!("{MAX_SERIES} of the {count} combinations of the other settings."),
    };
    let body = html! {
        .cards.small { @for (index, figure) in FIGURES.into_iter().enumerate() { (chart(index, figure)) } }
    };
    section(&format!("Scaling with {}", along.name_and_unit().0), &note, body)
}

/// For each combination of the other settings. If there is just one, the headline has it.
fn most_players(rows: &[Row], varied: &[&Setting], budget_ms: f64) -> Markup {
    let others: Vec<_> = varied.iter().copied().filter(|it| it.label != "players").collect();
    if others.is_empty() {
        return html! {};
    }
    let cells = grouped(rows, &others).into_iter().take(MAX_TABLE_ROWS).map(|group| {
        let best = group.iter().filter(|row| row.fits(budget_ms)).max_by_key(|row| row.players);
        let found = best.map_or([Some(0.0), None], |it| [Some(it.players as f64), it.figures[P99]]);
        group[0].values(&others).into_iter().map(Some).chain(found).map(cell).collect()
    });
    let heads = others.iter().map(|setting| setting.label).chain(["players", FIGURES[P99].1]);
    let note = "The most that were tried and whose p99 tick is within the budget.";
    let caption = format!("Within {} ms", figure(budget_ms));
    section("Players that fit", note, table(&caption, heads, cells))
}

fn cell(value: Option<f64>) -> String {
    value.map_or("–".into(), figure)
}

fn all_runs(rows: &[Row], varied: &[&Setting]) -> Markup {
    let heads = varied.iter().map(|setting| setting.label).chain(FIGURES.map(|it| it.1));
    let cells = rows.iter().take(MAX_TABLE_ROWS).map(|row| {
        let values = row.values(varied).into_iter().map(Some).chain(row.figures);
        let values = values.chain([Some(row.mismatches as f64)]);
        values.map(cell).collect()
    });
    let caption = match rows.len() {
        ..=MAX_TABLE_ROWS => "In the order in which they ran".into(),
        count => format!("The first {MAX_TABLE_ROWS} of {count}"),
    };
    let note = "Bytes per tick are those to one player, without IP and UDP headers.";
    section("Runs", note, table(&caption, heads.chain(["mismatches"]), cells))
}

pub(super) fn of_rows(
    scenario: &str,
    rows: &[Row],
    failures: &[String],
    fit_ms: Option<f64>,
) -> Page {
    let count = rows.first().map_or(0, |row| row.axes.len());
    let settings: Vec<_> = (0..count).map(|index| Setting::new(rows, index)).collect();
    let varied: Vec<_> = settings.iter().filter(|setting| setting.values.len() > 1).collect();
    let mismatches = rows.iter().map(|row| row.mismatches).sum();
    let by_tick = |a: &&Row, b: &&Row| a.tick_ms().total_cmp(&b.tick_ms());
    let ends = [("Fastest", rows.iter().min_by(by_tick)), ("Slowest", rows.iter().max_by(by_tick))];
    let headline = html! {
        @if !failures.is_empty() {
            .warning {
                "Runs that failed, and are not in the charts: " (failures.len())
                ul { @for failure in failures.iter().take(MAX_FAILURES) { li { (failure) } } }
            }
        }
        .tiles {
            @if let Some(budget) = fit_ms {
                @let best = rows.iter().filter(|row| row.fits(budget)).max_by_key(|it| it.players);
                @let note = best.map_or("no run fits".into(), |row| row.describe(&varied));
                @let label = format!("Most players in {} ms", figure(budget));
                (tile(&label, best.map_or(0.0, |row| row.players as f64), "", &note))
            }
            @for (name, row) in ends {
                @if let Some(row) = row {
                    (tile(&format!("{name} median tick"), row.tick_ms(), "ms", &row.describe(&varied)))
                }
            }
            (tile("Mismatches", mismatches as f64, "", &format!("runs: {}", rows.len())))
        }
    };
    let body = html! {
        @if let Some(budget_ms) = fit_ms { (most_players(rows, &varied, budget_ms)) }
        @for along in &varied { (curves(rows, along, &varied, fit_ms)) }
        (all_runs(rows, &varied))
    };
    let fixed = rows.iter().take(1).flat_map(|row| row.basics).filter(|basic| {
        settings.iter().all(|setting| setting.label != basic.0)
            && rows.iter().all(|row| row.basics.contains(basic))
    });
    let fixed = fixed.map(|(name, value)| (name.into(), value.to_string()));
    let settings = settings.iter().map(Setting::listed).chain(fixed).collect();
    Page { title: format!("Sweep of {scenario}"), mismatches, headline, settings, body }
}
