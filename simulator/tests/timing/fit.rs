//! Fits the constants to measurements, by Levenberg-Marquardt steps on their logarithms.

use warpgrade_reference::gpu::CopyTiming;

/// An error beyond this counts in proportion and not as its square, so that a few odd
/// measurements cannot pull the rest.
const SMALL_ERROR: f64 = 0.06;

/// The change in a constant's logarithm that shows its effect, and the largest in one step.
const NUDGE: f64 = 0.03;
const LARGEST_STEP: f64 = 0.7;

/// A step finds the slopes afresh for one case in this many.
const REFRESH: usize = 12;

fn loss(errors: &[f64]) -> f64 {
    let each = |error: &f64| error.hypot(SMALL_ERROR) - SMALL_ERROR;
    errors.iter().map(each).sum()
}

fn moved(mut timing: CopyTiming, step: impl Fn(usize) -> f64) -> CopyTiming {
    for (index, (_, value)) in timing.fitted().into_iter().enumerate() {
        *value *= step(index).clamp(-LARGEST_STEP, LARGEST_STEP).exp();
    }
    timing
}

/// Solves a positive definite system, whose right side is its last column.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for index in 0..rows.len() {
        let pivot: Vec<_> = rows[index]
            .iter()
            .map(|it| it / rows[index][index])
            .collect();
        for row in &mut rows {
            let factor = row[index];
            row.iter_mut()
                .zip(&pivot)
                .for_each(|(it, pivot)| *it -= factor * pivot);
        }
        rows[index] = pivot;
    }
    rows.iter().map(|row| row[rows.len()]).collect()
}

/// `near` gives, for one of so many `cases`, the logarithm of the model's time over the card's, as
/// a function of constants that are close to the given ones.
pub fn fit<Error: Fn(&CopyTiming) -> f64>(
    mut timing: CopyTiming,
    (cases, steps): (usize, usize),
    near: impl Fn(&CopyTiming, usize) -> Error,
) -> CopyTiming {
    let all = |timing: &CopyTiming| Vec::from_iter((0..cases).map(|it| near(timing, it)(timing)));
    let (count, mut errors) = (timing.fitted().len(), all(&timing));
    let (mut slopes, mut damping) = (vec![vec![0.0; cases]; count], 1.0);
    for step in 0..steps {
        // Slopes take most of the time, and change slowly.
        for case in (0..cases).filter(|case| step == 0 || (case + step) % REFRESH == 0) {
            let error = near(&timing, case);
            for (constant, slopes) in slopes.iter_mut().enumerate() {
                let nudged = moved(timing, |index| if index == constant { NUDGE } else { 0.0 });
                slopes[case] = (error(&nudged) - errors[case]) / NUDGE;
            }
        }
        let weights = Vec::from_iter(errors.iter().map(|it| 1.0 / it.hypot(SMALL_ERROR)));
        let product = |a: &[f64], b: &[f64]| {
            let term = |case: usize| a[case] * b[case] * weights[case];
            (0..cases).map(term).sum::<f64>()
        };
        let columns = || slopes.iter().chain([&errors]);
        let row = |a: &Vec<f64>| columns().map(|b| product(a, b)).collect::<Vec<_>>();
        let mut system: Vec<_> = slopes.iter().map(row).collect();
        (0..count).for_each(|index| system[index][index] += damping);
        let change = solve(system);
        let tried = moved(timing, |index| -change[index]);
        let new_errors = all(&tried);
        if loss(&new_errors) < loss(&errors) {
            (timing, errors, damping) = (tried, new_errors, (damping / 3.0).max(0.1));
        } else {
            damping *= 8.0;
        }
        eprintln!("loss {:.3}", loss(&errors));
    }
    timing
}

/// The constants as `reference/src/gpu/h100_timing.in` holds them.
pub fn text(mut timing: CopyTiming) -> String {
    let (stacks, gpcs) = (timing.stacks, timing.gpcs);
    let line = |(name, value): (&str, &mut f64)| {
        let decimals = (3.0 - value.log10().floor()).max(1.0) as usize;
        format!("    {name}: {value:.decimals$},\n")
    };
    let lines: String = timing.fitted().into_iter().map(line).collect();
    let correction = r#"correction: include_str!("h100_correction.txt")"#;
    format!(
        "CopyTiming {{\n    stacks: {stacks},\n    gpcs: &{gpcs:?},\n    {correction},\n{lines}}}\n"
    )
}
