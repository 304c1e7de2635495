//! Draws the README's chart from the lines that `benches/peers/run` prints.
//!
//! ```sh
//! benches/peers/run | cargo run -p syncgrove-bench --example chart > docs/figures.svg
//! ```
//!
//! A scenario may come more than once: each figure is then the median.

use std::io::{Write, read_to_string, stdin, stdout};

use anyhow::{Context, Result, ensure};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use serde::Deserialize;

const OURS: &str = "syncgrove";
const WIDTH: u32 = 760;
const ROW_HEIGHT: u32 = 44;
const HEAD_HEIGHT: u32 = 52;
const NAME_WIDTH: u32 = 110;
// The picture has no background, and these stand out from both white and near black.
const INK: RGBColor = RGBColor(0x73, 0x7c, 0x87);
const BLUE: RGBColor = RGBColor(0x2b, 0x7b, 0xd6);
const GREY: RGBColor = RGBColor(0x91, 0x98, 0xa1);

#[derive(Deserialize)]
struct Run {
    peer: String,
    scenario: String,
    tick_ms_p50: f64,
    bytes_per_update: f64,
    mismatches: u64,
}

#[derive(Debug)]
struct Comparison {
    scenario: String,
    peer: String,
    times_faster: f64,
    /// Ours, and the peer's.
    bytes: [f64; 2],
}

fn read_runs(text: &str) -> Result<Vec<Run>> {
    let runs: Vec<Run> =
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?;
    ensure!(!runs.is_empty(), "there are no runs");
    for Run { peer, scenario, tick_ms_p50, mismatches, .. } in &runs {
        ensure!(*mismatches == 0, "{peer} has mismatches in {scenario}");
        ensure!(*tick_ms_p50 > 0.0, "{peer} took no time in {scenario}");
    }
    Ok(runs)
}

/// With the fastest of the scenario's peers.
fn compare(runs: &[Run], scenario: &str) -> Result<Comparison> {
    let runs = || runs.iter().filter(|run| run.scenario == scenario);
    let median = |peer: &str, figure: fn(&Run) -> f64| {
        let mut values: Vec<_> = runs().filter(|run| run.peer == peer).map(figure).collect();
        values.sort_by(f64::total_cmp);
        (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
    };
    let tick_ms = |peer: &str| median(peer, |run| run.tick_ms_p50);
    ensure!(runs().any(|run| run.peer == OURS), "{scenario} has no run of {OURS}");
    let peers = runs().map(|run| run.peer.as_str()).filter(|peer| !peer.starts_with(OURS));
    let peer = peers.min_by(|a, b| tick_ms(a).total_cmp(&tick_ms(b)));
    let peer = peer.with_context(|| format!("{scenario} has no run of a peer"))?;
    Ok(Comparison {
        scenario: scenario.into(),
        peer: peer.into(),
        times_faster: tick_ms(peer) / tick_ms(OURS),
        bytes: [OURS, peer].map(|peer| median(peer, |run| run.bytes_per_update)),
    })
}

/// In the order of each scenario's first run.
fn comparisons(text: &str) -> Result<Vec<Comparison>> {
    let runs = read_runs(text).context("standard input is not what benches/peers/run prints")?;
    let mut rows: Vec<Comparison> = Vec::new();
    for Run { scenario, .. } in &runs {
        if rows.iter().all(|row| row.scenario != *scenario) {
            rows.push(compare(&runs, scenario)?);
        }
    }
    Ok(rows)
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn font(size: u32, style: FontStyle) -> TextStyle<'static> {
    ("sans-serif", size, style).into_font().color(&INK).pos(Pos::new(HPos::Left, VPos::Center))
}

/// A length, its colour and its label.
type Bar = (f64, RGBColor, String);

/// A row of bars for each scenario. Each bar has its value beside it, in place of an axis.
fn draw_panel(
    area: &Area,
    [title, note]: [&str; 2],
    rows: &[Vec<Bar>],
    label_room: u32,
) -> Result<()> {
    area.draw_text(title, &font(19, FontStyle::Bold), (0, 14))?;
    area.draw_text(note, &font(16, FontStyle::Normal), (0, 34))?;
    let longest = rows.iter().flatten().map(|bar| bar.0).fold(0.0, f64::max);
    let chart = (ChartBuilder::on(area).margin_top(HEAD_HEIGHT).margin_right(label_room))
        .build_cartesian_2d(0.0..longest, rows.len() as f64..0.0)?;
    for (row, bars) in (0..).map(f64::from).zip(rows) {
        let height = 0.38;
        let tops = (0..).map(|it| row + 0.5 + height * (f64::from(it) - bars.len() as f64 / 2.0));
        for (top, (length, colour, label)) in tops.zip(bars) {
            let plot = chart.plotting_area();
            plot.draw(&Rectangle::new([(0.0, top), (*length, top + height)], colour.filled()))?;
            let text = Text::new(label.clone(), (6, 0), font(16, FontStyle::Normal));
            plot.draw(&(EmptyElement::at((*length, top + height / 2.0)) + text))?;
        }
    }
    Ok(())
}

fn draw(rows: &[Comparison]) -> Result<String> {
    let (mut svg, height) = (String::new(), HEAD_HEIGHT + ROW_HEIGHT * rows.len() as u32);
    {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        let panels = area.split_by_breakpoints([NAME_WIDTH, 410], [0_u32; 0]);
        for (index, row) in (0..).zip(rows) {
            let middle = HEAD_HEIGHT + ROW_HEIGHT * index + ROW_HEIGHT / 2;
            panels[0].draw_text(&row.scenario, &font(18, FontStyle::Bold), (2, middle as i32))?;
        }
        let speed = |row: &Comparison| {
            let decimals = usize::from(row.times_faster < 10.0);
            vec![(row.times_faster, BLUE, format!("{:.decimals$}×", row.times_faster))]
        };
        let bytes = |Comparison { bytes: [ours, theirs], peer, .. }: &Comparison| {
            vec![
                (*ours, BLUE, format!("{ours:.1} {OURS}")),
                (*theirs, GREY, format!("{theirs:.1} {peer}")),
            ]
        };
        let head = ["Times faster", "The peer's median tick over syncgrove's"];
        draw_panel(&panels[1], head, &rows.iter().map(speed).collect::<Vec<_>>(), 70)?;
        let head = ["Bytes per update", "Fewer is better"];
        draw_panel(&panels[2], head, &rows.iter().map(bytes).collect::<Vec<_>>(), 140)?;
        area.present()?;
    }
    Ok(svg)
}

fn main() -> Result<()> {
    let svg = draw(&comparisons(&read_to_string(stdin())?)?)?;
    Ok(stdout().write_all(svg.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(peer: &str, millis: f64, bytes: f64) -> String {
        let run = serde_json::json!({
            "peer": peer, "scenario": "arena", "tick_ms_p50": millis, "bytes_per_update": bytes,
            "mismatches": 0,
        });
        format!("{run}\n")
    }

    #[test]
    fn medians_are_compared_with_the_fastest_peer() {
        let ours = [1.0, 9.0, 2.0].map(|millis| line(OURS, millis, 5.0)).concat();
        let rows = comparisons(&(line("slow", 90.0, 8.0) + &line("a<b", 50.0, 20.0) + &ours));
        let svg = draw(&rows.unwrap()).unwrap();
        for text in ["\n25×\n", "5.0 syncgrove", "20.0 a&lt;b"] {
            assert!(svg.contains(text), "{text}");
        }
    }

    #[test]
    fn runs_that_prove_nothing_are_refused() {
        let wrong = line(OURS, 1.0, 5.0).replace(":0,", ":3,");
        for (text, cause) in [
            (String::new(), "no runs"),
            (line(OURS, 1.0, 5.0), "no run of a peer"),
            (line("naia", 1.0, 5.0), "no run of syncgrove"),
            (wrong, "has mismatches"),
            (line("naia", 1.0, 5.0) + "Compiling", "line 2"),
        ] {
            let message = format!("{:#}", comparisons(&text).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
