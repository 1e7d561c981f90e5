//! What grading found, stored part by part under a hash of all that it depends on. Points and
//! thresholds are not in the hash: reports are judged afresh from the evidence on every run.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::folder::{self, Folder};
use crate::checks;
use crate::model::evidence::{Evidence, Problem};
use crate::model::report::{Backend, Provenance, Report, Status};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;
use crate::os::cache;

/// One part's evidence, and how it was got.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub run: Provenance,
    pub notes: Vec<String>,
    pub evidence: Evidence,
}

/// Takes each result, with its key, as it comes.
pub type Accept<'a> = &'a mut dyn FnMut(String, Outcome) -> Result<(), BatchError>;

/// How much a machine can decide, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authority {
    Nothing,
    Simulator,
    OtherCard,
    RubricCard,
}

impl Authority {
    pub fn of(run: &Provenance, rubric: &Rubric) -> Self {
        match (run.backend, &run.device) {
            (Backend::Gpu, Some(device)) if rubric.device.is(device) => Self::RubricCard,
            (Backend::Gpu, _) => Self::OtherCard,
            (Backend::Sim, _) => Self::Simulator,
            (Backend::None, _) => Self::Nothing,
        }
    }
}

/// The name of the result of `part` for these files. Teams with the same files share it, and so
/// cannot get different verdicts.
pub fn key(rubric: &Rubric, part: &Part, submission: &Submission) -> String {
    let probes = part
        .checks
        .iter()
        .filter_map(|check| check.kind.evidence_key());
    let limits = (
        rubric.compile_seconds,
        rubric.launcher_seconds,
        part.deadline,
        rubric.device.control_bytes,
    );
    let recipe = format!(
        "{:?}",
        (
            &rubric.flags,
            &rubric.headers,
            limits,
            &part.id,
            &part.cases,
            &part.forbidden_calls
        )
    );
    cache::digest(
        [recipe, submission.hash_for(&part.file)]
            .into_iter()
            .chain(probes),
    )
}

pub struct Results<'a> {
    rubric: &'a Rubric,
    folder: PathBuf,
    seed: u64,
    /// The results that the class needs, each with its part.
    wanted: HashMap<String, (&'a Part, Option<Outcome>)>,
}

impl<'a> Results<'a> {
    pub fn new(rubric: &'a Rubric, folder: &Folder) -> Self {
        Self {
            rubric,
            folder: folder.state("results"),
            seed: folder.seed,
            wanted: HashMap::new(),
        }
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    /// Loads the result of `part` for these files, if there is one, and gives its key.
    pub fn want(&mut self, part: &'a Part, submission: &Submission) -> String {
        let key = key(self.rubric, part, submission);
        let path = self.path(&key);
        self.wanted
            .entry(key.clone())
            .or_insert_with(|| (part, folder::read_json(&path)));
        key
    }

    pub fn has(&self, key: &str) -> bool {
        self.wanted
            .get(key)
            .is_some_and(|(_, outcome)| outcome.is_some())
    }

    /// Whether the result is free of errors, and then how much its machine could decide.
    fn worth(&self, part: &Part, outcome: &Outcome) -> (bool, Authority) {
        let checks = checks::judge(
            &self.rubric.device,
            self.rubric.gpu,
            part,
            &outcome.evidence,
        )
        .checks;
        (
            checks.iter().all(|check| check.status != Status::Error),
            Authority::of(&outcome.run, self.rubric),
        )
    }

    /// Whether a machine of this authority has nothing to add to what is stored.
    pub fn is_settled(&self, key: &str, machine: Authority) -> bool {
        let Some((part, Some(outcome))) = self.wanted.get(key) else {
            return false;
        };
        let (sound, authority) = self.worth(part, outcome);
        let current =
            outcome.run.seed == self.seed && outcome.run.version == env!("CARGO_PKG_VERSION");
        sound && (authority > machine || (authority == machine && current))
    }

    /// Stores a result, unless it would replace a better one. False if the old one stays.
    pub fn accept(&mut self, key: &str, outcome: Outcome) -> Result<bool, BatchError> {
        let path = self.path(key);
        let is_better = match self.wanted.get(key) {
            Some((part, Some(old))) => self.worth(part, &outcome) >= self.worth(part, old),
            Some((_, None)) => true,
            None => !path.exists(),
        };
        if is_better {
            folder::write_json(&path, &outcome)?;
            self.wanted
                .get_mut(key)
                .into_iter()
                .for_each(|(_, stored)| *stored = Some(outcome.clone()));
        }
        Ok(is_better)
    }

    /// A team's report from what is stored. `keys` are those of `parts`; a refused team has none.
    pub fn report(
        &self,
        parts: &[&Part],
        keys: &[String],
        submission: Result<&Submission, &String>,
    ) -> Report {
        let outcomes: Vec<_> = (0..parts.len())
            .map(|at| self.wanted.get(keys.get(at)?)?.1.as_ref())
            .collect();
        let problem = Problem::grader(match submission {
            Ok(_) => "This part has not been graded yet. Run the same command again.".into(),
            Err(refusal) => format!("The hand-in was refused: {refusal}."),
        });
        let ungraded = Evidence {
            compile_problem: Some(problem),
            ..Evidence::default()
        };
        let judge = |(part, outcome): (&&Part, &Option<&Outcome>)| {
            checks::judge(
                &self.rubric.device,
                self.rubric.gpu,
                part,
                outcome.map_or(&ungraded, |outcome| &outcome.evidence),
            )
        };
        let weakest = outcomes
            .iter()
            .flatten()
            .map(|outcome| &outcome.run)
            .min_by_key(|run| Authority::of(run, self.rubric));
        let run = Provenance {
            source_hash: submission.map(Submission::hash).unwrap_or_default(),
            rubric_hash: self.rubric.hash.clone(),
            ..weakest.cloned().unwrap_or_else(|| Provenance {
                version: env!("CARGO_PKG_VERSION").into(),
                seed: self.seed,
                ..Provenance::default()
            })
        };
        let mut notes: Vec<_> = outcomes
            .iter()
            .flatten()
            .flat_map(|outcome| outcome.notes.clone())
            .collect();
        for (part, outcome) in parts
            .iter()
            .zip(&outcomes)
            .filter_map(|(part, outcome)| Some((part, (*outcome)?)))
        {
            notes.extend((outcome.run.seed != run.seed).then(|| {
                format!(
                    "The part `{}` was graded with seed {}.",
                    part.id, outcome.run.seed
                )
            }));
        }
        notes.sort();
        notes.dedup();
        let on_rubric_device = Authority::of(&run, self.rubric) == Authority::RubricCard;
        Report::new(
            self.rubric.name.clone(),
            run,
            on_rubric_device,
            notes,
            parts.iter().zip(&outcomes).map(judge).collect(),
        )
    }
}
