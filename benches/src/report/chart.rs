//! Charts, drawn by plotters as SVG. Titles and legends are HTML, so that they wrap.

use std::error::Error;
use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::html::{figure, swatch};

/// Small, so that the text is still legible when a narrow window scales it down.
const SIZE: (u32, u32) = (380, 220);
const MAX_MARKS: usize = 6;
/// The least share of an axis between two labelled values.
const MARK_SPACING: f64 = 0.14;

/// Okabe and Ito's, which colour-blind readers can tell apart, and one more.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xb8, 0xad, 0x1e),
    RGBColor(0x8a, 0x63, 0xd2),
];
pub(super) const MAX_SERIES: usize = COLOURS.len();
pub(super) const GREY: RGBColor = RGBColor(0x88, 0x8e, 0x96);

pub(super) fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

/// As short as an axis needs it.
fn mark(value: f64) -> (f64, String) {
    let text = match value {
        1e6.. => figure(value / 1e6) + "M",
        1e4.. => figure(value / 1e3) + "k",
        _ => figure(value),
    };
    (value, text)
}

#[derive(Clone)]
pub(super) struct Axis {
    label: String,
    range: Range<f64>,
    is_logarithmic: bool,
    marks: Vec<(f64, String)>,
}

impl Axis {
    fn linear(label: &str, range: Range<f64>) -> Self {
        let marks = RangedCoordf64::from(range.clone()).key_points(MAX_MARKS);
        let marks = marks.into_iter().map(mark).collect();
        Self { label: label.into(), range, is_logarithmic: false, marks }
    }

    /// For a count.
    pub fn whole(label: &str, from: f64, to: f64) -> Self {
        let mut axis = Self::linear(label, from..to.max(from + 1.0));
        axis.marks.retain(|(value, _)| (value - value.round()).abs() < 1e-6);
        axis
    }

    /// The names stand at 0, 1, 2 and so on.
    pub fn named(label: &str, names: Vec<String>) -> Self {
        let range = -0.5..names.len() as f64 - 0.5;
        let marks = (0..).map(f64::from).zip(names).collect();
        Self { label: label.into(), range, is_logarithmic: false, marks }
    }

    /// Marks the values themselves, which must be rising and at least two. It is logarithmic if they
    /// are far apart.
    pub fn through(label: &str, values: &[f64]) -> Self {
        let (low, high) = (values[0], values[values.len() - 1]);
        let is_logarithmic = low > 0.0 && high / low >= 16.0;
        let (ratio, margin) = ((high / low).powf(0.04), (high - low) * 0.04);
        let range =
            if is_logarithmic { low / ratio..high * ratio } else { low - margin..high + margin };
        let mut axis = Self { label: label.into(), range, is_logarithmic, marks: Vec::new() };
        for &value in values {
            let last = axis.marks.last().map_or(f64::MIN, |last| axis.share(last.0));
            if axis.share(value) - last >= MARK_SPACING {
                axis.marks.push(mark(value));
            }
        }
        axis
    }

    /// From zero, unless it may be logarithmic and the values call for that.
    fn over(label: &str, series: &[Series], may_be_logarithmic: bool) -> Self {
        let values = || series.iter().flat_map(|series| &series.points).map(|point| point.1);
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max));
        if !(may_be_logarithmic && low > 0.0 && high / low >= 16.0) {
            return Self::linear(label, 0.0..if high > 0.0 { high * 1.08 } else { 1.0 });
        }
        let range = low / 1.3..high * 1.3;
        let decades = range.start.log10().floor() as i32..=range.end.log10() as i32;
        let marks = decades.flat_map(|power| [1.0, 3.0].map(|digit| digit * 10_f64.powi(power)));
        let marks = marks.filter(|value| range.contains(value)).map(mark).collect();
        Self { label: label.into(), range, is_logarithmic: true, marks }
    }

    fn share(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.is_logarithmic { value.ln() } else { value };
        let start = scaled(self.range.start);
        (scaled(value) - start) / (scaled(self.range.end) - start)
    }

    fn text(&self, value: f64) -> String {
        self.marks.iter().find(|mark| mark.0 == value).map_or_else(String::new, |it| it.1.clone())
    }

    fn title(&self) -> String {
        format!("{}{}", self.label, if self.is_logarithmic { " (log scale)" } else { "" })
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_bold = !hint.weight().allow_light_points();
        self.marks.iter().filter(|_| is_bold).map(|mark| mark.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    /// Filled down to zero. Earlier areas are in front of later ones.
    Area,
    /// Side by side with those of the other series.
    Bars,
    Line,
    /// A line with a dot on each point.
    Dotted,
}

pub(super) struct Series {
    /// The legend leaves out a series without one.
    name: String,
    shape: Shape,
    colour: RGBColor,
    pub points: Vec<(f64, f64)>,
}

impl Series {
    pub fn new(name: &str, shape: Shape, colour: RGBColor, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.into(), shape, colour, points }
    }

    /// A line to compare the others with.
    pub fn reference(name: &str, points: Vec<(f64, f64)>) -> Self {
        Self::new(name, Shape::Line, GREY, points)
    }
}

pub(super) struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y_label: &str, series: Vec<Series>) -> Self {
        let y = Axis::over(y_label, &series, x.is_logarithmic);
        Self { title: title.into(), x, y, series }
    }

    pub fn render(&self) -> Markup {
        let mut svg = String::new();
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        html! {
            figure {
                figcaption { (self.title) }
                div role="img" aria-label={ (self.y.label) " against " (self.x.label) } {
                    // plotters escapes its texts.
                    (PreEscaped(svg))
                }
                ul.legend {
                    @for series in self.series.iter().filter(|series| !series.name.is_empty()) {
                        li { (swatch(series.colour)) (series.name) }
                    }
                }
            }
        }
    }

    fn draw<'a>(&self, svg: &'a mut String) -> Result<(), Box<dyn Error + 'a>> {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut chart = (ChartBuilder::on(&area).margin_top(8).margin_right(18))
            .x_label_area_size(40)
            .y_label_area_size(60)
            .build_cartesian_2d(self.x.clone(), self.y.clone())?;
        (chart.configure_mesh().disable_x_mesh())
            .bold_line_style(GREY.mix(0.25))
            .axis_style(GREY)
            .label_style(("sans-serif", 15))
            .x_desc(self.x.title())
            .y_desc(self.y.title())
            .x_label_formatter(&|&value| self.x.text(value))
            .y_label_formatter(&|&value| self.y.text(value))
            .draw()?;
        let plot = chart.plotting_area();
        for series in self.series.iter().rev().filter(|series| series.shape == Shape::Area) {
            let ends = [series.points.last(), series.points.first()];
            let floor = ends.into_iter().flatten().map(|&(x, _)| (x, 0.0));
            let outline: Vec<_> = series.points.iter().copied().chain(floor).collect();
            plot.draw(&Polygon::new(outline, series.colour))?;
        }
        let bar_width = 0.8 / self.series.len() as f64;
        for (index, Series { shape, colour, points, .. }) in self.series.iter().enumerate() {
            if matches!(shape, Shape::Line | Shape::Dotted) {
                plot.draw(&PathElement::new(points.clone(), colour.stroke_width(2)))?;
            }
            for &(x, y) in points {
                let left = x - 0.4 + bar_width * index as f64;
                let bar = [(left, y), (left + bar_width, 0.0)];
                match shape {
                    Shape::Bars => plot.draw(&Rectangle::new(bar, colour.filled()))?,
                    Shape::Dotted => plot.draw(&Circle::new((x, y), 3, colour.filled()))?,
                    Shape::Area | Shape::Line => {}
                }
            }
        }
        Ok(area.present()?)
    }
}
