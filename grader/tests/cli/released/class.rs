//! Grading a class through `batch::run`.

use std::cell::Cell;

use warpgrade::batch::{self, Ending, Machine, Options, Watcher};
use warpgrade::report::Points;
use warpgrade::rubric::Rubric;

use super::grading::{SEED, load, on_the_simulator};
use crate::support::{LOAD, folder, lab};

#[derive(Default)]
struct Count {
    started: Cell<usize>,
    finished: Cell<usize>,
}

impl Watcher for Count {
    fn say(&self, _: &str) {}

    fn start(&self, parts: usize) {
        self.started.set(parts);
    }

    fn advance(&self) {
        self.finished.set(self.finished.get() + 1);
    }
}

#[test]
fn a_class_is_graded_once_and_scored_again_under_an_edited_rubric() {
    let source = std::fs::read(lab("solution").join(LOAD)).unwrap();
    let work = folder(&[(&format!("class/wrens/{LOAD}"), source)]);
    let options = Options {
        input: work.path().join("class"),
        out: work.path().join("out"),
        rosters: Vec::new(),
        gradebook: None,
        column: None,
        staff: None,
        regrade: Vec::new(),
    };
    let mut rubric = Rubric::load(None).unwrap();
    for (points, parts_run) in [(10.0, 1), (4.0, 0)] {
        rubric.parts[0].checks[4].points = Points::try_from(points).unwrap();
        let machine = Machine {
            options: on_the_simulator(),
            seed_is_given: true,
            slurm: None,
        };
        let count = Count::default();
        let summary = batch::run(&options, &rubric, load(&rubric), machine, &count).unwrap();
        assert_eq!(summary.ending, Ending::Graded, "{:?}", summary.lines);
        let [(team, report)] = &summary.reports[..] else {
            panic!("{:?}", summary.reports);
        };
        assert_eq!(
            (team.as_str(), report.score.value(), report.run.seed),
            ("wrens", points, SEED)
        );
        assert_eq!([count.started.get(), count.finished.get()], [parts_run; 2]);
    }
    assert!(options.out.join("grades.csv").is_file());
}
