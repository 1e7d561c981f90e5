//! Histograms, laid out for the 340 by 130 drawing in the class's page.

use std::collections::BTreeMap;

use warpgrade_reference::text::counted;

use crate::strings::some_of;

const LEFT: f64 = 10.0;
const WIDTH: f64 = 320.0;
const BASE: f64 = 110.0;
const TALLEST: f64 = 80.0;
const BINS: f64 = 20.0;

pub struct Plot {
    pub title: String,
    pub caption: String,
    pub bars: Vec<Bar>,
    pub ticks: Vec<(f64, f64)>,
    /// Where it is drawn, and its value.
    pub threshold: Option<(f64, f64)>,
}

pub struct Bar {
    pub left: f64,
    pub width: f64,
    pub top: f64,
    pub count: usize,
    pub teams: String,
    pub under: bool,
}

/// Plots each team's value from 0 to `most`. A threshold lies on the edge of a bin, so no bar
/// holds teams from both sides of it. It is missed from below, unless `less_is_better`.
pub fn histogram(
    title: String,
    values: &[(&str, f64)],
    most: f64,
    threshold: Option<f64>,
    less_is_better: bool,
) -> Plot {
    // The label of a threshold needs room to its right.
    let most = values.iter().map(|(_, value)| *value).fold(
        most.max(1.1 * threshold.unwrap_or(0.0)).max(0.001),
        f64::max,
    );
    let step = most / BINS;
    let x = |value: f64| LEFT + (value + step) / (most + 2.0 * step) * WIDTH;
    let edge = threshold.unwrap_or(step / 2.0);
    let mut bins = BTreeMap::<i64, Vec<&str>>::new();
    values.iter().for_each(|&(team, value)| {
        bins.entry(((value - edge) / step).floor() as i64)
            .or_default()
            .push(team)
    });
    let fullest = bins.values().map(Vec::len).max().unwrap_or(1) as f64;
    let bar = |(&bin, teams): (&i64, &Vec<&str>)| Bar {
        left: x(edge + bin as f64 * step) + 0.5,
        width: x(step) - x(0.0) - 1.0,
        top: BASE - (TALLEST * teams.len() as f64 / fullest).max(1.0),
        count: teams.len(),
        teams: some_of(teams),
        under: threshold.is_some() && (bin < 0) != less_is_better,
    };
    let decade = 10f64.powf((most / 5.0).log10().floor());
    let spacing = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|unit| unit * decade)
        .find(|spacing| most / spacing <= 7.0)
        .unwrap_or(10.0 * decade);
    let ticks =
        (0..=(most / spacing) as u32).map(|tick| (f64::from(tick) * spacing * 1e4).round() / 1e4);
    let mut sorted: Vec<_> = values.iter().map(|(_, value)| *value).collect();
    sorted.sort_by(f64::total_cmp);
    let caption = match (sorted.len(), threshold) {
        (0, _) => "Nothing is decided yet.".into(),
        (count, _) => {
            let median = ((sorted[(count - 1) / 2] + sorted[count / 2]) * 50.0).round() / 100.0;
            let under = threshold.map(|limit| match less_is_better {
                true => format!(
                    ", {} over the threshold",
                    count - sorted.partition_point(|it| *it <= limit)
                ),
                false => format!(
                    ", {} under the threshold",
                    sorted.partition_point(|it| *it < limit)
                ),
            });
            format!(
                "{}, median {median}{}",
                counted(count as u64, "team"),
                under.unwrap_or_default()
            )
        }
    };
    Plot {
        title,
        caption,
        bars: bins.iter().map(bar).collect(),
        ticks: ticks.map(|value| (x(value), value)).collect(),
        threshold: threshold.map(|value| (x(value), value)),
    }
}
