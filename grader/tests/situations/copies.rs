//! Lab 9 copies that were written with no sight of the model of time, each with its speed on an H100.

use std::fs;

use crate::support::report::Status;
use crate::support::{Graded, folder, grade, root};

const FOLDER: &str = "grader/tests/data/copies";

/// The course's two thresholds in TB/s, and how far from one the card must be for a side to be clear.
const THRESHOLDS: [f64; 2] = [2.1, 2.4];
const CLEAR: f64 = 0.07;

/// For each set, these keep the figures in `docs/timing.md` true: the mean and the worst error in percent,
/// the copies outside their range, and those on the wrong side of a threshold.
pub const LIMITS: [(&str, [f64; 4]); 2] = [
    ("blind", [2.3, 10.6, 0.0, 0.0]),
    ("seen", [1.7, 13.8, 0.0, 0.0]),
];

/// A line of `h100.csv`.
pub struct Line {
    set: String,
    style: String,
    defines: String,
    tb_per_s: String,
}

fn read(name: &str) -> String {
    fs::read_to_string(root().join(FOLDER).join(name)).unwrap()
}

pub fn lines() -> Vec<Line> {
    let line = |text: &str| {
        let fields = Vec::from_iter(text.split(',').map(String::from));
        let [set, style, defines, tb_per_s] = fields.try_into().unwrap();
        Line {
            set,
            style,
            defines,
            tb_per_s,
        }
    };
    read("h100.csv").lines().skip(1).map(line).collect()
}

impl Line {
    fn grade(&self, backend: &str) -> Graded {
        let define = |it: &str| format!("#define {}\n", it.replacen('=', " ", 1));
        let source = String::from_iter(self.defines.split_whitespace().map(define))
            + &read("common.cuh")
            + &read(&format!("{}.cu", self.style))
            + "int main() {}\n";
        let header = fs::read_to_string(crate::support::lab("starter/tma-interface.cuh")).unwrap();
        let submission = folder(&[("3-tma-memcpy.cu", source), ("tma-interface.cuh", header)]);
        let arguments = ["--part", "memcpy", "--backend", backend];
        let graded = grade(submission.path(), &arguments);
        graded.assert("correct", Status::Pass, "");
        graded
    }

    /// Prints the line with the card's speed, which must be near the kept one.
    pub fn on_card(&self) -> Vec<String> {
        let speed = self.grade("gpu").part().facts.bandwidth.unwrap().tb_per_s;
        println!("{},{},{},{speed:.4}", self.set, self.style, self.defines);
        let kept: f64 = self.tb_per_s.parse().unwrap();
        let differs = (speed / kept - 1.0).abs() > 0.12;
        Vec::from_iter(differs.then(|| format!("it reaches {speed} TB/s, not {kept}")))
    }
}

/// Compares the estimates that `check` gives with the kept speeds of one set.
pub fn on_simulator(set: &str, limits: [f64; 4]) -> Vec<String> {
    let (mut errors, mut outside, mut wrong_side) = (Vec::new(), 0.0, 0.0);
    for line in lines().into_iter().filter(|it| it.set == set) {
        let (graded, card) = (line.grade("sim"), line.tb_per_s.parse::<f64>().unwrap());
        let Some(it) = graded.part().facts.estimates.first() else {
            return vec![format!("{} {} has no estimate", line.style, line.defines)];
        };
        let error = 100.0 * (it.value / card - 1.0);
        println!(
            "{} {}: card {card}, model {}, {error:+.1}%",
            line.style, line.defines, it.value
        );
        let is_across =
            |&bar: &f64| (card / bar - 1.0).abs() >= CLEAR && (card < bar) != (it.value < bar);
        errors.push(error.abs());
        outside += f64::from(!(it.low..=it.high).contains(&card));
        wrong_side += f64::from(THRESHOLDS.iter().any(is_across));
    }
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let worst = errors.iter().copied().fold(0.0, f64::max);
    let summary = format!(
        "{set}: mean error {mean:.1}%, worst {worst:.1}%, {outside} outside the range, {wrong_side} on the wrong side"
    );
    println!("{summary}");
    let mut figures = [mean, worst, outside, wrong_side].into_iter().zip(limits);
    Vec::from_iter(figures.any(|(it, most)| it > most).then_some(summary))
}
