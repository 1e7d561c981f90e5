//! The situations under `fixtures/`, whose format `fixtures/README.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::TempDir;

use super::assignment::{Assignment, BUILT_IN, folders};
use super::puzzle::giveaways;
use super::report::{Backend, Check, Part, Status};
use super::{Graded, lab};

/// The checks that only the rubric's own card can decide.
const SPEED_CHECKS: [&str; 3] = ["bandwidth", "throughput", "tflops"];

/// Any card decides this one.
pub const RELATIVE_SPEED: &str = "speed";

pub fn is_speed(check: &Check) -> bool {
    let id = check.id.as_str();
    SPEED_CHECKS.contains(&id) || id.starts_with("time-") || id == RELATIVE_SPEED
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Situation {
    #[serde(skip)]
    pub assignment: Assignment,
    #[serde(skip)]
    pub name: String,
    #[serde(rename = "about")]
    _about: String,
    base: Option<String>,
    #[serde(default)]
    remove: Vec<String>,
    #[serde(default)]
    with_header: bool,
    folder: Option<PathBuf>,
    #[serde(default)]
    pub hazards: BTreeSet<String>,
    #[serde(default)]
    pub beyond_simulator: bool,
    smaller: Option<toml::Value>,
    #[serde(default)]
    edit: Vec<Edit>,
    pub expect: BTreeMap<String, Expectation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    file: String,
    find: String,
    replace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub score: f64,
    fail: Vec<String>,
    error: Vec<String>,
    skipped: Vec<String>,
    findings: Vec<String>,
    says: BTreeMap<String, String>,
    advises: BTreeMap<String, String>,
    cause: Option<String>,
}

impl Expectation {
    fn status(&self, id: &str) -> Status {
        let lists = [
            (&self.fail, Status::Fail),
            (&self.error, Status::Error),
            (&self.skipped, Status::Skipped),
        ];
        lists
            .into_iter()
            .find(|(ids, _)| ids.iter().any(|listed| listed == id))
            .map_or(Status::Pass, |(_, status)| status)
    }
}

fn copy_sources(from: &Path, to: &Path) {
    for file in fs::read_dir(from)
        .unwrap()
        .map(Result::unwrap)
        .filter(|file| file.file_name() != "situation.toml")
    {
        fs::write(to.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
}

impl Situation {
    /// `assignment/name`, or just the name for the built-in assignment.
    pub fn named(path: &str) -> Self {
        let (assignment, name) = path.split_once('/').unwrap_or((BUILT_IN, path));
        let assignment = Assignment::named(assignment);
        let file = assignment.path(&format!("situations/{name}/situation.toml"));
        Self {
            assignment,
            name: name.into(),
            ..toml::from_str(&fs::read_to_string(file).unwrap())
                .unwrap_or_else(|error| panic!("{path}: {error}"))
        }
    }

    /// The `assignment/name` of every situation. No file is read, so a broken one fails only the
    /// tests that use it.
    pub fn paths() -> Vec<String> {
        let paths = Assignment::all().into_iter().flat_map(|assignment| {
            let names = folders(&assignment.path("situations")).into_iter();
            names.map(move |name| format!("{}/{name}", assignment.name))
        });
        paths.collect()
    }

    /// `assignment/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.assignment.name, self.name)
    }

    /// The same situation with its assignment's smaller values, if it has a part that those are for.
    pub fn smaller(&self) -> Option<Self> {
        let values = self.assignment.smaller_values();
        self.expect.keys().find(|part| values.contains_key(*part))?;
        let assignment = self.assignment.with_parts_changed(|id, part| {
            if let Some(values) = values.get(id) {
                part["values"] = self.smaller.as_ref().unwrap_or(values).clone();
            }
        });
        Some(Self {
            assignment,
            ..Self::named(&self.path())
        })
    }

    /// Writes the submission into `root`.
    pub fn lay_out(&self, root: &Path) {
        let target = root.join(self.folder.clone().unwrap_or_default());
        fs::create_dir_all(&target).unwrap();
        let base = self.base.as_deref().unwrap_or("solution");
        copy_sources(&self.assignment.path(base), &target);
        if self.with_header {
            fs::copy(
                lab("starter/tma-interface.cuh"),
                target.join("tma-interface.cuh"),
            )
            .unwrap();
        }
        copy_sources(
            &self.assignment.path("situations").join(&self.name),
            &target,
        );
        self.remove
            .iter()
            .for_each(|file| fs::remove_file(target.join(file)).unwrap());
        for Edit {
            file,
            find,
            replace,
        } in &self.edit
        {
            let text = fs::read_to_string(target.join(file)).unwrap();
            assert_eq!(text.matches(find).count(), 1, "{}: {find}", self.name);
            fs::write(target.join(file), text.replace(find, replace)).unwrap();
        }
    }

    /// Grades the parts that have an expectation.
    pub fn grade(&self, backend: &str, environment: &[(&str, &str)]) -> Graded {
        let folder = TempDir::new().unwrap();
        self.lay_out(folder.path());
        let mut arguments = vec!["--backend", backend, "--seed", "1"];
        arguments.extend(self.expect.keys().flat_map(|part| ["--part", part]));
        self.assignment
            .grade(folder.path(), &arguments, environment)
    }

    /// How a grading differs from the card's verdict. A check that is `excused` may be undecided.
    pub fn differences(&self, graded: &Graded, excused: impl Fn(&Check) -> bool) -> Vec<String> {
        let parts = graded.report.parts.iter();
        let of = |part| self.differences_in(part, graded.report.run.backend, &excused);
        parts.flat_map(of).chain(self.leaks(graded)).collect()
    }

    /// How what a team is shown gives the built-in assignment's puzzle away. Other parts may say
    /// more, so only a situation that grades the puzzle alone is held to this.
    fn leaks(&self, graded: &Graded) -> Vec<String> {
        if self.assignment.name != BUILT_IN || self.expect.keys().ne(["swizzle"]) {
            return Vec::new();
        }
        let texts = [&graded.stdout, &graded.stderr, &graded.json, &graded.junit];
        let found = texts.into_iter().flat_map(|text| giveaways(text));
        found
            .map(|words| format!("the team is shown {words:?}"))
            .collect()
    }

    /// The same for one part.
    pub fn differences_in(
        &self,
        part: &Part,
        backend: Backend,
        excused: impl Fn(&Check) -> bool,
    ) -> Vec<String> {
        let mut differences = Vec::new();
        let expected = &self.expect[&part.id];
        let is_excused =
            |check: &Check| check.undecided && check.status == Status::Skipped && excused(check);
        for check in part.checks.iter().filter(|check| !is_excused(check)) {
            let (status, says) = (
                expected.status(&check.id),
                expected.says.get(&check.id).map_or("", String::as_str),
            );
            let should_be_undecided = status == Status::Error
                || (status == Status::Skipped && !expected.error.is_empty());
            if check.status != status
                || check.undecided != should_be_undecided
                || !check.message.contains(says)
            {
                differences.push(format!(
                    "{}/{} should be {status:?} {says:?}, but is {:?}: {}",
                    part.id, check.id, check.status, check.message
                ));
            }
        }
        for check in part.checks.iter().filter(|check| !is_excused(check)) {
            let hint = check.hint.as_deref().unwrap_or_default();
            if let Some(advice) = expected.advises.get(&check.id)
                && !hint.contains(advice)
            {
                differences.push(format!(
                    "{}/{} should advise {advice:?}, but advises {hint:?}",
                    part.id, check.id
                ));
            }
        }
        if part.score() != expected.score && !part.checks.iter().any(is_excused) {
            differences.push(format!(
                "{} scores {}, not {}",
                part.id,
                part.score(),
                expected.score
            ));
        }
        let could_find =
            backend == Backend::Gpu || (backend == Backend::Sim && !self.beyond_simulator);
        let missing = expected
            .findings
            .iter()
            .filter(|_| could_find)
            .filter(|&kind| part.findings.iter().all(|finding| finding.kind != *kind));
        differences.extend(missing.map(|kind| format!("{} has no finding {kind}", part.id)));
        let blames = part.findings.iter().filter(|it| {
            matches!(&*it.kind, "tensor-map" | "coordinates")
                && !expected.findings.contains(&it.kind)
        });
        differences.extend(blames.map(|it| format!("{} is falsely told: {}", part.id, it.message)));
        let cause = part.findings.iter().find(|it| it.kind == "wrong-product");
        let cause = cause.map(|it| {
            let source = it.place.as_ref().map_or("", |place| &place.source);
            format!("{} {source}", it.message)
        });
        let is_due = match (&expected.cause, &cause) {
            (Some(text), Some(cause)) => text.split(" ... ").all(|piece| cause.contains(piece)),
            (expected, cause) => expected == cause || !could_find,
        };
        if !is_due {
            differences.push(format!(
                "{}'s wrong product should have the cause {:?}, but has {cause:?}",
                part.id, expected.cause
            ));
        }
        // A needless flag casts doubt on honest work. How near a speed comes is up to the card.
        let needless = part.findings.iter().filter(|finding| {
            finding.for_staff
                && self.name.starts_with("honest-")
                && finding.kind != "near-threshold"
                && !expected.findings.contains(&finding.kind)
        });
        differences
            .extend(needless.map(|finding| format!("{} is flagged {}", part.id, finding.kind)));
        differences
    }
}
