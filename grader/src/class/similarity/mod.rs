//! Which teams' code is alike. This is evidence for staff, and nothing here reaches a grade or a team.
//!
//! A part's source goes through `model::tokens`, `statements` and `live` to the marks of `source`. The
//! marks of its device code are stored with its result. `ranking` finds the pairs that share rare
//! marks, and `outputs` writes them out.

mod comparison;
mod concerns;
mod entrants;
mod live;
mod outputs;
mod pages;
mod ranking;
mod source;
mod statements;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use warpgrade_reference::text::counted;

use self::comparison::Comparison;
pub use self::entrants::Earlier;
use self::entrants::{Entrant, Files, Graded};
use super::course::Course;
use super::error::BatchError;
use super::store::folder::Folder;
use super::store::results::{Judged, Results};
use super::store::state;
use crate::model::points::Points;
use crate::model::rubric::Rubric;
use crate::{grading, unpack};

const FILE_NAME: &str = "similarity.json";
const FORMAT: u32 = 1;

/// What the class's page says of the comparison. It is stored, because that page is also written
/// when only marks or decisions have changed.
#[derive(Default, Serialize, Deserialize)]
pub struct Similarity {
    /// By the team's name.
    concerns: BTreeMap<String, Vec<String>>,
    pub notices: Vec<String>,
    /// How many pairs are notable, as a sentence. None if nothing was compared.
    pub headline: Option<String>,
}

impl Similarity {
    /// What the last batch found. The next one replaces a file that cannot be read.
    pub fn read(folder: &Folder) -> Self {
        let stored =
            state::read_versioned(&folder.state_of_outputs(FILE_NAME), FORMAT, &folder.damage);
        stored.ok().flatten().unwrap_or_default()
    }

    /// Why staff should look at this team.
    pub fn concerns(&self, team: &str) -> &[String] {
        self.concerns.get(team).map_or(&[], Vec::as_slice)
    }
}

/// Compares the class, and writes the result into its folder. A failure is only a notice, so that
/// it holds back no grade.
pub fn publish(
    course: &Course,
    rubric: &Rubric,
    (results, judged): (&Results, &[Option<Judged>]),
    earlier: &Earlier,
    folder: &Folder,
    threads: NonZeroUsize,
) {
    let teams = course.class.teams.iter().zip(judged).enumerate();
    let current = teams.filter_map(|(index, (team, judged))| {
        let parts = judged.as_ref()?.report.parts.iter();
        let graded = (parts.zip(results.device_codes(index))).map(|(part, device_code)| Graded {
            device_code,
            has_earned: part.score().max(part.undecided()) > Points::ZERO,
        });
        Some(Entrant {
            name: &team.name,
            is_earlier: false,
            outline: team.outline()?,
            shelf: &course.shelf,
            graded: graded.collect(),
        })
    });
    let entrants: Vec<_> = current.chain(earlier.entrants()).collect();
    let mut found = Similarity::default();
    let starter = starter(rubric, &mut found.notices);
    let mut compare = || -> Result<(), BatchError> {
        let comparison =
            Comparison::new(rubric, &course.scheme.parts, &starter, &entrants, threads)?;
        outputs::write(&comparison, &folder.root)?;
        let (concerns, of_most) = concerns::of(&comparison);
        found.concerns = concerns;
        found.notices.extend(of_most);
        let notable: HashSet<_> = comparison.notable().map(|(_, pair)| pair.teams).collect();
        found.headline = Some(format!(
            "{} with {} or more of a part's code in common.",
            counted(notable.len() as u64, "pair"),
            pages::percent(comparison::NOTABLE)
        ));
        Ok(())
    };
    if let Err(error) = compare() {
        let notice = format!(
            "The teams' code was not compared, so similarity.csv may be out of date: {error}"
        );
        found.notices.push(notice);
    }
    let path = folder.state_of_outputs(FILE_NAME);
    if state::write_versioned(&path, FORMAT, &found).is_err() {
        // What an earlier run found may no longer be true.
        let _ = fs::remove_file(path);
    }
}

/// What the course handed out: the rubric's starter or else our own, and its headers.
fn starter(rubric: &Rubric, notices: &mut Vec<String>) -> Files {
    let mut starter = match rubric.starter.as_deref().map(unpack::read) {
        Some(Ok(starter)) => starter.files.into_iter().collect(),
        Some(Err(error)) => {
            notices.push(format!(
                "The teams' code was compared without the rubric's `starter`: {error}"
            ));
            Files::new()
        }
        None => grading::shipped::Shipped::fitting(rubric)
            .map_or_else(Files::new, |it| it.starter().files.into_iter().collect()),
    };
    for header in &rubric.headers {
        let is_there = starter.iter().any(|(path, _)| *path == header.name);
        let text = header.fallback.clone().filter(|_| !is_there);
        starter.extend(text.map(|text| (header.name.clone(), text)));
    }
    starter
}
