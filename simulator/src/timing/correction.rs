//! Corrects the model's time by what it was seen to miss in similar launches.
//!
//! `CopyTiming::correction` holds regression trees over a launch's [figures](super::figures). It has a
//! line for each figure, with its name and the least and the most that were measured. After an empty
//! line comes a line for each tree, in prefix order. `3<0.5 A B` is the tree `A` if the fourth figure is
//! under 0.5, and `B` if not. The leaves add up to the logarithm of the factor, in ten-thousandths.

/// The trees may make a launch at most this many times slower or faster.
const MOST_FACTOR: f64 = 1.6;

/// The factor on the model's time. It is 1 if there are no trees.
pub(super) fn factor(correction: &str, figures: &[(&str, f64)]) -> f64 {
    let mut lines = correction.lines();
    let ranges = lines.by_ref().take_while(|it| !it.is_empty());
    let trust = (ranges.zip(figures))
        .map(|(range, figure)| trust(range, *figure).unwrap_or(0.0))
        .fold(1.0, f64::min);
    let leaves = lines.map(|tree| leaf(&mut tree.split(' '), figures));
    let sum = 1e-4 * leaves.sum::<Option<f64>>().unwrap_or(0.0);
    (trust * sum.clamp(-MOST_FACTOR.ln(), MOST_FACTOR.ln())).exp()
}

/// Falls from 1 within the measured range to 0 at half its least or twice its most.
fn trust(range: &str, (name, value): (&str, f64)) -> Option<f64> {
    let (least, most) = range.strip_prefix(name)?.trim_start().split_once(' ')?;
    let (least, most): (f64, f64) = (least.parse().ok()?, most.parse().ok()?);
    // `max` passes over 0 / 0.
    Some((2.0 - (least / value).max(value / most).max(1.0)).max(0.0))
}

/// Reads one tree, and gives the leaf that the figures lead to.
fn leaf<'a>(words: &mut impl Iterator<Item = &'a str>, figures: &[(&str, f64)]) -> Option<f64> {
    let word = words.next()?;
    let Some((figure, threshold)) = word.split_once('<') else {
        return word.parse().ok();
    };
    let (under, over) = (leaf(words, figures)?, leaf(words, figures)?);
    let (_, value) = figures.get(figure.parse::<usize>().ok()?)?;
    let is_under = *value < threshold.parse().ok()?;
    Some(if is_under { under } else { over })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trees_add_up_within_a_bound_and_fade_away_from_the_measurements() {
        let trees = "laps 1 100\nhits 0 0.5\n\n0<10 1<0.2 500 90000 -1000\n200\n";
        let log = |laps, hits| factor(trees, &[("laps", laps), ("hits", hits)]).ln();
        for (laps, hits, expected) in [
            (5.0, 0.0, 0.07),
            (50.0, 0.0, -0.08),
            (5.0, 0.3, MOST_FACTOR.ln()),
            (150.0, 0.0, -0.04),
            (0.5, 0.0, 0.0),
            (50.0, 1.0, 0.0),
        ] {
            assert!((log(laps, hits) - expected).abs() < 1e-9, "{laps} {hits}");
        }
        assert_eq!(factor(trees, &[("rows", 5.0), ("hits", 0.0)]), 1.0);
        assert_eq!(factor("", &[("laps", 5.0)]), 1.0);
    }
}
