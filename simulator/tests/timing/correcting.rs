//! Fits the correction, and shows what it gains on styles of kernel that it has not seen.

use std::collections::BTreeSet;
use std::thread;

use crate::case::{self, Case};
use crate::trees::{self, Launch};
use crate::{PROGRAM, correction, uncorrected};

/// The styles are dealt into so many groups, and each is left out in turn.
const GROUPS: usize = 4;

fn style(case: &Case) -> &'static str {
    (case.kernel).trim_end_matches(|it: char| it == '_' || it.is_ascii_digit())
}

/// `work` on each item, on every core and in the items' order.
fn each<A: Sync, B: Send>(items: &[A], work: impl Fn(&A) -> B + Sync) -> Vec<B> {
    let cores = thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        let share = |first| Vec::from_iter(items.iter().skip(first).step_by(cores).map(&work));
        let start = |first| scope.spawn(move || share(first));
        let threads = Vec::from_iter((0..cores).map(start));
        let mut shares =
            Vec::from_iter(threads.into_iter().map(|it| it.join().unwrap().into_iter()));
        Vec::from_iter((0..items.len()).filter_map(|nth| shares[nth % cores].next()))
    })
}

fn show(name: &str, logarithms: impl Iterator<Item = f64>) {
    let errors: Vec<_> = logarithms.map(|it| 100.0 * it.exp_m1().abs()).collect();
    let (count, sum) = (errors.len() as f64, errors.iter().sum::<f64>());
    let over = errors.iter().filter(|&&it| it > 12.0).count() as f64;
    let (mean, over) = (sum / count, 100.0 * over / count);
    println!("{name}: {count} kernels, mean error {mean:.1}%, {over:.1}% of them over 12%");
}

#[test]
#[ignore = "takes over an hour of two cores, and rewrites reference/src/gpu/h100_correction.txt"]
fn fit_the_correction() {
    let timing = uncorrected();
    let launch = |&case: &Case| {
        let survey = case.survey(&PROGRAM);
        let estimate = survey.estimate(&timing);
        let error = (case.seconds / estimate.seconds).ln();
        (estimate.is_modelled).then(|| (case, (survey.figures(&timing), error)))
    };
    let cases = ["fit", "fit-more"].map(case::measured).concat();
    let all: Vec<(Case, Launch)> = each(&cases, launch).into_iter().flatten().collect();
    let fit = |is_fitted: &dyn Fn(&Case) -> bool| {
        let fitted = all.iter().filter(|it| is_fitted(&it.0));
        trees::fit(&Vec::from_iter(fitted.map(|it| &it.1)))
    };
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../reference/src/gpu/h100_correction.txt"
    );
    std::fs::write(path, fit(&|_| true)).unwrap();

    let styles = BTreeSet::from_iter(all.iter().map(|it| style(&it.0)));
    let group = |case: &Case| styles.range(..style(case)).count() % GROUPS;
    let without = each(&Vec::from_iter(0..GROUPS), |&out| {
        fit(&|case| group(case) != out)
    });
    let corrected = |(case, (figures, error)): &(Case, Launch)| {
        error - correction::factor(&without[group(case)], figures).ln()
    };
    for (name, is_narrow) in [("narrow columns", true), ("the rest", false)] {
        let is_shown = |it: &Case| it.set == "fit-more" && it.has_narrow_columns() == is_narrow;
        let shown = || all.iter().filter(|it| is_shown(&it.0));
        show(&format!("{name}, uncorrected"), shown().map(|it| it.1.1));
        show(name, shown().map(corrected));
    }
}

#[test]
fn the_trees_find_a_step_that_the_model_misses() {
    let figures = |laps: u32, rows: u32| vec![("laps", f64::from(laps)), ("rows", f64::from(rows))];
    let launch = |nth: u32| {
        let (laps, rows) = (1 + nth % 40, 1 + nth / 40);
        let error = if laps > 10 && rows <= 5 { 0.2 } else { 0.0 };
        (figures(laps, rows), error)
    };
    let launches: Vec<_> = (0..800).map(launch).collect();
    let text = trees::fit(&Vec::from_iter(&launches));
    for (figures, error) in &launches {
        let found = correction::factor(&text, figures).ln();
        assert!((found - error).abs() < 0.05, "{figures:?}: {found}");
    }
}
