//! Checks on speed: what is measured, and what each speed earns.

use toml::Spanned;
use warpgrade_reference::workload::Workload;

use super::error::{self, Mistake};
use super::schema;
use crate::report::{Points, Unit};

/// What a `rate` or `bandwidth` check asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    /// The case that is timed.
    pub case: usize,
    /// The unit of every speed here.
    pub unit: Unit,
    /// One replay's work, in what `unit` counts each second.
    pub work: f64,
    /// Speeds and what they earn, slowest first. The last earns the check's points.
    steps: Vec<(f64, Points)>,
    /// The speed from which credit rises evenly to the last step.
    proportional_from: Option<f64>,
}

impl Rate {
    /// The speeds at which the credit jumps, slowest first.
    pub fn thresholds(&self) -> impl Iterator<Item = f64> + '_ {
        self.steps.iter().map(|&(speed, _)| speed)
    }

    /// The speed that earns every point.
    pub fn full(&self) -> f64 {
        self.thresholds().last().unwrap_or_default()
    }

    /// What `speed` earns.
    pub fn earned(&self, speed: f64) -> Points {
        let reached = self.steps.iter().rfind(|(least, _)| speed >= *least);
        match (reached, self.proportional_from, self.steps.last()) {
            (Some(&(_, points)), ..) => points,
            (None, Some(from), Some(&(full, points))) => {
                points.share((speed - from) / (full - from))
            }
            _ => Points::ZERO,
        }
    }
}

/// Takes the keys that both kinds of check share. `min` is the speed that earns `points`.
pub(super) fn resolve(
    check: &mut schema::Check,
    (case, workload): (usize, &Workload),
    unit: &Spanned<Unit>,
    min: &Spanned<f64>,
) -> Result<Rate, Mistake> {
    let work = match unit.get_ref() {
        Unit::TbPerS => workload.bytes_moved() as f64 / 1e12,
        Unit::GitemsPerS => workload.first_input().elements() as f64 / 1e9,
        Unit::TflopPerS => {
            let problem = "this part's kernel does no floating-point arithmetic. Use \"TB/s\" or \"Gitems/s\".";
            workload.flops().ok_or_else(|| Mistake::at(unit, problem))? / 1e12
        }
    };
    let most = if *unit.get_ref() == Unit::TbPerS {
        100.0
    } else {
        1e6
    };
    let full = (error::within(min, 0.0..=most)?, check.points());
    let tolerance = error::optional_within(check.tolerance.take().as_ref(), 0.0..=0.5)?;
    let (written, from) = (check.steps.take(), check.proportional_from.take());
    let mut steps = Vec::new();
    for step in written.iter().flat_map(Spanned::get_ref) {
        let (last, this) = (
            steps.last().copied().unwrap_or_default(),
            (*step.min.get_ref(), step.points),
        );
        let is_under = |low: (f64, Points), high: (f64, Points)| low.0 < high.0 && low.1 < high.1;
        if !is_under(last, this) || !is_under(this, full) {
            return Err(Mistake::at(
                &step.min,
                "each step needs more speed and more points than the one before, and less of both than the check itself.",
            ));
        }
        steps.push(this);
    }
    steps.push(full);
    if let Some(from) = &from {
        if written.is_some() {
            return Err(Mistake::at(
                from,
                "credit comes in `steps` or is proportional. Remove one of the two keys.",
            ));
        }
        if !(0.0..full.0).contains(from.get_ref()) || full.1 == Points::ZERO {
            return Err(Mistake::at(
                from,
                format!(
                    "proportional credit needs a check with points, and starts at a speed from 0 to under {}.",
                    full.0
                ),
            ));
        }
    }
    let eased = |speed: f64| speed * (1.0 - tolerance.unwrap_or(0.0));
    Ok(Rate {
        case,
        unit: *unit.get_ref(),
        work,
        steps: steps
            .into_iter()
            .map(|(speed, points)| (eased(speed), points))
            .collect(),
        proportional_from: from.map(|from| eased(from.into_inner())),
    })
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use crate::rubric::{DEFAULT, Rubric};

    /// What each speed earns of 10 points at 2.1 TB/s, with `keys` added.
    fn earned<const N: usize>(keys: &str, speeds: [f64; N]) -> [f64; N] {
        let rubric =
            Rubric::parse(&DEFAULT.replacen("tolerance = 0\n", keys, 1), Path::new("")).unwrap();
        let (_, rate) = rubric.parts[3].rates().next().unwrap();
        speeds.map(|speed| rate.earned(speed).value())
    }

    #[test]
    fn a_step_is_earned_from_its_own_speed_on() {
        let steps = "steps = [{ min = 1, points = 2 }, { min = 2, points = 7.5 }]\n";
        assert_eq!(
            earned(steps, [0.99, 1.0, 1.99, 2.0, 2.1, 9.0]),
            [0.0, 2.0, 2.0, 7.5, 10.0, 10.0]
        );
        assert_eq!(
            earned(&format!("{steps}tolerance = 0.5\n"), [0.49, 0.5, 1.05]),
            [0.0, 2.0, 10.0]
        );
    }

    #[test]
    fn proportional_credit_is_rounded_down_and_never_full_below_the_threshold() {
        assert_eq!(
            earned(
                "proportional_from = 0.1\n",
                [0.0, 0.1, 1.1, 1.119, 2.0999, 2.1, f64::NAN]
            ),
            [0.0, 0.0, 5.0, 5.0, 9.9, 10.0, 0.0]
        );
    }
}
