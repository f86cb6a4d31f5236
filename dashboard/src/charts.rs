//! SVG charts of ratios, on logarithmic scales.

use std::ops::Range;

use bsan_bench::results::{Spread, figure};
use maud::{Markup, html};

const WIDTH: f64 = 900.0;
/// The number of `.series-N` classes in the style sheet.
const COLOURS: usize = 9;

pub struct Series<T> {
    pub name: String,
    pub colour: usize,
    /// One for each label.
    pub values: Vec<Option<T>>,
}

impl<T> Series<T> {
    fn class(&self) -> String {
        format!("series-{}", self.colour % COLOURS)
    }

    fn present(&self) -> impl Iterator<Item = (usize, &T)> {
        self.values.iter().enumerate().filter_map(|(index, value)| Some((index, value.as_ref()?)))
    }
}

/// Spans the values and 1, from one round number to another.
struct Scale {
    ticks: Vec<f64>,
    pixels: Range<f64>,
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, pixels: Range<f64>) -> Self {
        let (least, most) =
            values.fold((0.9, 1.1), |(least, most), value| (value.min(least), value.max(most)));
        let round: Vec<f64> = (-3..7)
            .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)))
            .collect();
        let first = round.iter().rposition(|&tick| tick <= least).unwrap_or(0);
        let last = round.iter().position(|&tick| tick >= most).unwrap_or(round.len() - 1);
        Self { ticks: round[first..=last].into(), pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let share = (value.clamp(first, last) / first).ln() / (last / first).ln();
        (self.pixels.start + share * (self.pixels.end - self.pixels.start)).round()
    }
}

fn tick_label(tick: f64) -> String {
    format!("{}×", tick as f32)
}

/// A band for each label. In it, each series has a dot at its median and a line over its spread.
pub fn dots(title: &str, labels: &[&str], series: &[Series<Spread>]) -> Markup {
    let ends =
        series.iter().flat_map(Series::present).flat_map(|(_, spread)| [spread.least, spread.most]);
    let scale = Scale::new(ends, 160.0..WIDTH - 30.0);
    let (top, lane) = (24.0, 6.0);
    let band = 16.0 + lane * series.len() as f64;
    let height = top + band * labels.len() as f64;
    frame(
        title,
        height,
        series,
        html! {
            @for (index, label) in labels.iter().enumerate() {
                @let y = top + band * index as f64;
                @if index % 2 == 0 { rect.band x="0" y=(y) width=(WIDTH) height=(band) {} }
                text x="8" y=(y + band / 2.0 + 4.0) { (label) }
            }
            @for &tick in &scale.ticks {
                @let x = scale.place(tick);
                line.grid.plain[tick == 1.0] x1=(x) x2=(x) y1=(top) y2=(height) {}
                text x=(x) y="16" text-anchor="middle" { (tick_label(tick)) }
            }
            @for (position, one) in series.iter().enumerate() {
                g class=(one.class()) { @for (index, spread) in one.present() {
                    @let y = top + band * index as f64 + 11.0 + lane * position as f64;
                    line x1=(scale.place(spread.least)) x2=(scale.place(spread.most)) y1=(y) y2=(y) {}
                    (dot(scale.place(spread.median), y, labels[index], &one.name, spread.median))
                } }
            }
        },
    )
}

/// A line for each series, with the labels from left to right.
pub fn lines(title: &str, labels: &[&str], series: &[Series<f64>]) -> Markup {
    let (height, left) = (280.0, 60.0);
    let values = series.iter().flat_map(Series::present).map(|(_, value)| *value);
    let scale = Scale::new(values, height - 32.0..12.0);
    let step = (WIDTH - left - 40.0) / labels.len() as f64;
    let x = |index: usize| (left + step * (index as f64 + 0.5)).round();
    let every = labels.len().div_ceil(8).max(1);
    frame(
        title,
        height,
        series,
        html! {
            @for &tick in &scale.ticks {
                @let y = scale.place(tick);
                line.grid.plain[tick == 1.0] x1=(left) x2=(WIDTH) y1=(y) y2=(y) {}
                text x=(left - 8.0) y=(y + 4.0) text-anchor="end" { (tick_label(tick)) }
            }
            @for (index, label) in labels.iter().enumerate().rev().step_by(every) {
                text x=(x(index)) y=(height - 8.0) text-anchor="middle" { (label) }
            }
            @for one in series {
                g class=(one.class()) {
                    polyline points={ @for (index, value) in one.present() { (x(index)) "," (scale.place(*value)) " " } } {}
                    @for (index, value) in one.present() {
                        (dot(x(index), scale.place(*value), labels[index], &one.name, *value))
                    }
                }
            }
        },
    )
}

fn dot(x: f64, y: f64, label: &str, name: &str, value: f64) -> Markup {
    html! { circle cx=(x) cy=(y) r="4" { title { (label) ", " (name) ": " (figure(value)) "×" } } }
}

fn frame<T>(title: &str, height: f64, series: &[Series<T>], drawing: Markup) -> Markup {
    html! {
        ul.legend { @for one in series { li class=(one.class()) { span { (one.name) } } } }
        .scrolls { svg role="img" aria-label=(title) viewBox={ "0 0 " (WIDTH) " " (height) } { (drawing) } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_ratios_take_equal_distances() {
        let scale = Scale::new([0.1, 70.0].into_iter(), 0.0..300.0);
        assert_eq!(
            [0.1, 1.0, 10.0, 100.0].map(|value| scale.place(value)),
            [0.0, 100.0, 200.0, 300.0]
        );
        assert!(scale.ticks.contains(&1.0));
    }
}
