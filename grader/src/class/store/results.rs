//! The stored results that a class needs, and which of two results is kept.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use super::folder::Folder;
use super::state::{self, Damage};
use crate::checks;
use crate::class::error::BatchError;
use crate::grading::stored::{self, Authority, Outcome};
use crate::model::report::Report;
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;

/// Takes each result, with its key, as it comes.
pub type Accept<'a> = &'a mut dyn FnMut(String, Outcome) -> Result<(), BatchError>;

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
    pub fn want(
        &mut self,
        part: &'a Part,
        submission: &Submission,
        damage: &Damage,
    ) -> Result<String, BatchError> {
        let key = stored::key(self.rubric, part, submission);
        if !self.wanted.contains_key(&key) {
            let outcome = state::read_outcome(&self.path(&key), damage)?;
            self.wanted.insert(key.clone(), (part, outcome));
        }
        Ok(key)
    }

    /// How many results came from each version of warpgrade other than this one.
    pub fn other_versions(&self) -> BTreeMap<&str, u64> {
        let mut counts = BTreeMap::new();
        for outcome in self.wanted.values().flat_map(|(_, outcome)| outcome) {
            *counts.entry(outcome.run.version.as_str()).or_default() += 1;
        }
        counts.remove(env!("CARGO_PKG_VERSION"));
        counts
    }

    pub fn has(&self, key: &str) -> bool {
        self.wanted
            .get(key)
            .is_some_and(|(_, outcome)| outcome.is_some())
    }

    /// Whether the result is free of errors, and then how much its machine could decide.
    fn worth(&self, part: &Part, outcome: &Outcome) -> (bool, Authority) {
        (
            outcome.is_sound(self.rubric, part),
            Authority::of(&outcome.run, self.rubric),
        )
    }

    /// Whether a machine of this authority has nothing to add to what is stored. The version that
    /// stored it plays no part: an upgrade changes no grade unless staff ask.
    pub fn is_settled(&self, key: &str, machine: Authority) -> bool {
        let Some((part, Some(outcome))) = self.wanted.get(key) else {
            return false;
        };
        let (sound, authority) = self.worth(part, outcome);
        let is_enough = || {
            outcome.run.seed == self.seed
                && !checks::lack_evidence(&self.rubric.device, part, &outcome.evidence)
        };
        sound && (authority > machine || (authority == machine && is_enough()))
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
            state::write_outcome(&path, &outcome)?;
            self.wanted
                .get_mut(key)
                .into_iter()
                .for_each(|(_, stored)| *stored = Some(outcome.clone()));
        }
        Ok(is_better)
    }

    /// A team's report from what is stored. `keys` are those of `parts`; a refused team has none.
    /// `source_hash` is that of its files, or why they were refused.
    pub fn report(
        &self,
        parts: &[&Part],
        keys: &[String],
        source_hash: Result<&str, &String>,
    ) -> Report {
        let outcome = |key| self.wanted.get(key)?.1.as_ref();
        let why_missing = match source_hash {
            Ok(_) => "This part has not been graded yet. Run the same command again.".into(),
            Err(refusal) => format!("The hand-in was refused: {refusal}."),
        };
        stored::report(
            self.rubric,
            parts,
            &keys.iter().map(outcome).collect::<Vec<_>>(),
            source_hash.unwrap_or_default().into(),
            self.seed,
            &why_missing,
        )
    }
}
