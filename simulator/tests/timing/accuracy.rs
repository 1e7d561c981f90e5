//! Compares estimates with measurements that the fit never saw. `--nocapture` shows the figures.

use crate::case::{self, Case};

/// The course's two thresholds in TB/s, and how far from one the card must be for a side to be clear.
const THRESHOLDS: [f64; 2] = [2.1, 2.4];
const CLEAR: f64 = 0.07;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Tiles of 2 KB or more.
    Large,
    /// Smaller ones.
    Small,
    /// Tiles of any size whose rows are columns of at most 64 bytes.
    Narrow,
}

struct Compared {
    kind: Kind,
    case: Case,
    /// In TB/s.
    card: f64,
    model: f64,
    uncertainty: f64,
}

impl Compared {
    fn error(&self) -> f64 {
        (self.model / self.card - 1.0).abs()
    }

    fn is_in_range(&self) -> bool {
        (self.model / self.card).ln().abs() <= self.uncertainty.ln()
    }

    fn is_on_wrong_side(&self) -> bool {
        THRESHOLDS.iter().any(|&threshold| {
            (self.card / threshold - 1.0).abs() >= CLEAR
                && (self.card < threshold) != (self.model < threshold)
        })
    }
}

fn compare(set: &str) -> Vec<Compared> {
    let compared = |case: Case| {
        let estimate = crate::estimate(case);
        assert!(estimate.is_modelled, "{}", case.line);
        Compared {
            kind: match estimate.access_bytes {
                _ if case.has_narrow_columns() => Kind::Narrow,
                2048.. => Kind::Large,
                _ => Kind::Small,
            },
            case,
            card: case.tb_per_s(case.seconds),
            model: case.tb_per_s(estimate.seconds),
            uncertainty: estimate.uncertainty,
        }
    };
    case::measured(set).into_iter().map(compared).collect()
}

#[test]
fn estimates_agree_with_kernels_that_were_not_fitted() {
    let (held_out, other) = (compare("held-out"), compare("other"));
    let all: Vec<_> = held_out.iter().chain(&other).collect();
    let volumes = compare("volumes");
    for row in (all.iter().copied().chain(&volumes))
        .filter(|row| row.error() > 0.12 || row.is_on_wrong_side())
    {
        println!(
            "card {:.3}, model {:.3}, factor {:.2}: {}",
            row.card, row.model, row.uncertainty, row.case.line
        );
    }
    let only = |kind: Kind| Vec::from_iter(all.iter().copied().filter(|row| row.kind == kind));
    let mut worse = Vec::new();
    // The limits keep the figures in `docs/timing.md` true: the mean and the worst error in percent,
    // the kernels outside their range, and those on the wrong side of a threshold.
    for (name, rows, limits) in [
        ("large", only(Kind::Large), [1.3, 7.8, 0.0, 0.0]),
        ("small", only(Kind::Small), [2.1, 11.9, 0.0, 0.0]),
        ("narrow", only(Kind::Narrow), [3.1, 14.0, 0.0, 0.0]),
        ("held-out", Vec::from_iter(&held_out), [1.4, 7.8, 0.0, 0.0]),
        ("other", Vec::from_iter(&other), [2.2, 14.0, 0.0, 0.0]),
        ("all", all.clone(), [1.8, 14.0, 0.0, 0.0]),
        ("volumes", Vec::from_iter(&volumes), [3.6, 22.9, 0.0, 1.0]),
    ] {
        let count = |test: fn(&Compared) -> bool| rows.iter().filter(|row| test(row)).count();
        let errors = || rows.iter().map(|row| 100.0 * row.error());
        let (mean, worst) = (
            errors().sum::<f64>() / rows.len() as f64,
            errors().fold(0.0, f64::max),
        );
        let (outside, wrong_side) = (
            count(|row| !row.is_in_range()),
            count(Compared::is_on_wrong_side),
        );
        println!(
            "{name}: {} kernels, mean error {mean:.1}%, worst {worst:.1}%, {} over 12%, {outside} outside the range, {wrong_side} on the wrong side",
            rows.len(),
            count(|row| row.error() > 0.12)
        );
        let figures = [mean, worst, outside as f64, wrong_side as f64];
        if !figures.iter().zip(limits).all(|(&it, limit)| it <= limit) {
            worse.push(name);
        }
    }
    assert_eq!(worse, [""; 0]);
}
