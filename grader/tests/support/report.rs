//! `report.json`, as an outside script reads it. These types are not the grader's own, so that a
//! field that is renamed there fails a test here. Unknown fields are ignored, because schema 1 may
//! gain some.

use std::fmt;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub score: f64,
    pub max_score: f64,
    pub undecided: f64,
    pub provisional: bool,
    #[serde(flatten)]
    pub run: Provenance,
    pub notes: Vec<String>,
    pub parts: Vec<Part>,
}

#[derive(Debug, Deserialize)]
pub struct Provenance {
    pub backend: Backend,
    // Left to itself, serde would read a missing field as a null one.
    #[serde(deserialize_with = "Option::deserialize")]
    pub device: Option<String>,
    pub sandbox: Sandbox,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Gpu,
    Sim,
    None,
}

#[derive(Debug, Deserialize)]
pub struct Sandbox {
    pub landlock: bool,
    pub seccomp: bool,
}

#[derive(Debug, Deserialize)]
pub struct Part {
    pub id: String,
    pub title: String,
    pub checks: Vec<Check>,
    pub findings: Vec<Finding>,
    pub facts: Facts,
    pub output: String,
    pub compiler_output: String,
}

impl Part {
    /// Points have at most three decimals, so rounding to those makes the sum exact.
    pub fn score(&self) -> f64 {
        let sum: f64 = self.checks.iter().map(|check| check.points).sum();
        (sum * 1000.0).round() / 1000.0
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Check {
    pub id: String,
    pub status: Status,
    pub points: f64,
    pub max_points: f64,
    pub undecided: bool,
    pub message: String,
    pub hint: Option<String>,
    #[serde(flatten)]
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Skipped,
    Error,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub message: String,
    pub for_staff: bool,
    #[serde(flatten)]
    pub place: Option<Place>,
    pub other: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub source: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Debug, Deserialize)]
pub struct Facts {
    pub rates: Vec<Rate>,
    #[serde(default)]
    pub times: Vec<Time>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub bandwidth: Option<Bandwidth>,
    pub launches: Vec<Launch>,
    #[serde(default)]
    pub estimates: Vec<Estimate>,
}

#[derive(Debug, Deserialize)]
pub struct Time {
    pub check: String,
    pub median_ms: f64,
}

#[derive(Debug, Deserialize)]
pub struct Estimate {
    pub check: String,
    pub unit: String,
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub limit: String,
}

impl Report {
    /// Where its estimates disagree with what the grader measured for this fixture on an H100.
    pub fn wrong_estimates(&self, fixture: &str) -> Vec<String> {
        let wrong = |line: &str| {
            let (id, card) = line
                .strip_prefix(fixture)?
                .strip_prefix(',')?
                .split_once(',')?;
            let card: f64 = card.parse().unwrap();
            let estimates = &self
                .parts
                .iter()
                .find(|part| part.id == id)?
                .facts
                .estimates;
            let is_right = |it: &Estimate| {
                println!(
                    "{fixture} {id}: card {card}, model {}: {}",
                    it.value, it.limit
                );
                (&*it.check, &*it.unit) == ("bandwidth", "TB/s")
                    && (it.value / card - 1.0).abs() <= 0.12
                    && (it.low..=it.high).contains(&card)
            };
            (!estimates.iter().any(is_right))
                .then(|| format!("{id} reaches {card} TB/s, but the estimates are {estimates:?}"))
        };
        let lines = include_str!("../data/h100-speeds.csv").lines();
        lines.filter_map(wrong).collect()
    }
}

#[derive(Debug, Deserialize)]
pub struct Rate {
    pub unit: String,
    pub median: f64,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Bandwidth {
    pub tb_per_s: f64,
    pub control_tb_per_s: f64,
}

#[derive(Debug, Deserialize)]
pub struct Launch {
    pub static_shared_bytes: u64,
    pub dynamic_shared_bytes: u64,
}
