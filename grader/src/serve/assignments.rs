//! The assignments that the server holds, and which of them an upload is for.

use warpgrade_reference::text::joined;

use super::{Refusal, ServeError};
use crate::grading::rubric::Snapshot;
use crate::model::rubric::{Rubric, Visibility};
use crate::model::submission::{Match, Submission};
use crate::model::wire::{self, Role};

pub struct Assignment {
    /// The rubric's name in lower case, with hyphens between its words.
    pub id: String,
    pub rubric: Rubric,
    pub snapshot: Snapshot,
}

pub struct Assignments {
    first: Assignment,
    others: Vec<Assignment>,
}

fn words(text: &str) -> Vec<String> {
    let words = text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

impl Assignment {
    /// What it answers to, best first: its name, that up to a colon, its file's name and its folder's.
    fn names(&self) -> [String; 4] {
        let (name, path) = (self.rubric.name.as_str(), &self.snapshot.path);
        let [file, folder] = [
            path.file_stem(),
            path.parent().and_then(|folder| folder.file_name()),
        ]
        .map(|name| name.and_then(|name| name.to_str()));
        [Some(name), name.split(':').next(), file, folder]
            .map(|name| words(name.unwrap_or_default()).concat())
    }

    /// What a client with this role is told of it.
    pub fn outline(&self, role: Role) -> wire::Assignment {
        let parts = self.rubric.parts.iter().map(|part| wire::Part {
            id: part.id.clone(),
            title: part.title.clone(),
            file: part.file.clone(),
            // A student's report is judged without the hidden checks, so the rest give nothing away.
            checks: (part.checks.iter().enumerate())
                .filter_map(|(index, check)| {
                    let visibility = match (role, check.visibility) {
                        (Role::Student, Visibility::Visible) => Visibility::Visible,
                        (Role::Student, _) => return None,
                        _ => part.visibility(index),
                    };
                    Some(wire::Check {
                        id: check.id.clone(),
                        visibility,
                    })
                })
                .collect(),
        });
        wire::Assignment {
            id: self.id.clone(),
            name: self.rubric.name.clone(),
            parts: parts.collect(),
        }
    }
}

impl Assignments {
    pub fn new(snapshots: Vec<Snapshot>) -> Result<Self, ServeError> {
        let mut all: Vec<Assignment> = Vec::new();
        for snapshot in snapshots {
            let rubric = snapshot.rubric()?;
            let id = words(&rubric.name).join("-");
            if all.iter().any(|earlier| earlier.id == id) {
                return Err(ServeError::SameName(rubric.name));
            }
            all.push(Assignment {
                id,
                rubric,
                snapshot,
            });
        }
        let mut all = all.into_iter();
        Ok(Self {
            first: all.next().ok_or(ServeError::NoRubric)?,
            others: all.collect(),
        })
    }

    pub fn first(&self) -> &Assignment {
        &self.first
    }

    pub fn iter(&self) -> impl Iterator<Item = &Assignment> + Clone {
        [&self.first].into_iter().chain(&self.others)
    }

    pub fn with_id(&self, id: &str) -> Option<&Assignment> {
        self.iter().find(|assignment| assignment.id == id)
    }

    /// The one that is called `name`; with none, the one of which `submission` has the most files.
    pub fn choose(
        &self,
        name: Option<&str>,
        submission: &Submission,
    ) -> Result<&Assignment, Refusal> {
        let wanted = name.map(|name| words(name).concat());
        let fit = |assignment: &Assignment| match &wanted {
            Some(wanted) => assignment
                .names()
                .iter()
                .rev()
                .rposition(|name| name == wanted && !name.is_empty()),
            None => {
                let files = assignment
                    .rubric
                    .parts
                    .iter()
                    .map(|part| submission.find(&part.file));
                let is_meant = |found: &Match| match (found, submission.single_file()) {
                    (Match::Found { path, .. }, Some(named)) => path == named,
                    (found, named) => named.is_none() && !matches!(found, Match::Missing(_)),
                };
                Some(files.filter(is_meant).count())
            }
        };
        let best = self.iter().filter_map(fit).max();
        let mut fitting = self
            .iter()
            .filter(|assignment| best.is_some() && fit(assignment) == best);
        if let (Some(only), None) = (fitting.next(), fitting.next()) {
            return Ok(only);
        }
        let problem = match (name, best) {
            (Some(name), None) => format!("This server has no assignment \"{name}\""),
            (Some(name), Some(_)) => format!("\"{name}\" could mean several assignments"),
            (None, _) => "The files do not show which assignment they are for".into(),
        };
        let ids = joined(self.iter().map(|assignment| &assignment.id), ", ");
        Err(Refusal::bad_request(format!(
            "{problem}. Name one with --assignment: {ids}."
        )))
    }
}
