//! What stands out across the class: teams that need a look, and the commonest failures.

use std::collections::{BTreeMap, HashMap};

use warpgrade_reference::text::joined;

use crate::class::shelf::Shelf;
use crate::class::standing::{GradeStatus, Scheme, Standing};
use crate::model::points::Points;
use crate::model::report::Status;
use crate::os::cache;
use crate::strings;

/// A hash of source text without its line comments and its spacing.
fn fingerprint(source: &str) -> String {
    let code = source
        .lines()
        .map(|line| line.split("//").next().unwrap_or(line));
    cache::digest([code.flat_map(str::split_whitespace).collect::<String>()])
}

/// For each team, why staff should look at it; and a notice of code that most of the class shares,
/// which says more about what was handed out than about any team. Only parts that earned points
/// are compared, since the untouched starter is the same for everyone.
pub fn concerns(
    scheme: &Scheme,
    shelf: &Shelf,
    standings: &[Standing],
) -> (Vec<Vec<String>>, Option<String>) {
    let mut concerns: Vec<_> = standings
        .iter()
        .map(|standing| {
            standing
                .holds
                .iter()
                .map(|hold| hold.cause.clone())
                .collect::<Vec<_>>()
        })
        .collect();
    let mut sharing = HashMap::<_, Vec<usize>>::new();
    for (index, standing) in standings.iter().enumerate() {
        if standing.status() == GradeStatus::Missing {
            concerns[index].push("Handed in nothing.".into());
        }
        let Some((report, submission)) = standing.report.zip(standing.team.outline()) else {
            continue;
        };
        let mut absent = Vec::new();
        for (at, (part, wanted)) in report.parts.iter().zip(&scheme.parts).enumerate() {
            let flagged = part.findings.iter().filter(|finding| finding.for_staff);
            concerns[index].extend(flagged.map(|finding| {
                format!("{}: {}", part.id, strings::clipped(&finding.message, 400))
            }));
            if let Some(source) = part
                .file
                .as_ref()
                .filter(|_| part.score() > Points::ZERO)
                .and_then(|file| shelf.text(submission.text(file)?).ok())
            {
                sharing
                    .entry((at, fingerprint(&source)))
                    .or_default()
                    .push(index);
            }
            absent.extend(
                matches!(
                    submission.find(&wanted.file),
                    crate::model::submission::Match::Missing(_)
                )
                .then_some(&wanted.file),
            );
        }
        if !absent.is_empty() {
            concerns[index].push(format!("Not among the files: {}. If it is there under another name, choose it with a [[file]] in decisions.toml.", joined(absent, ", ")));
        }
    }
    let is_common = |teams: &Vec<usize>| teams.len() > (standings.len() / 2).max(4);
    let common: BTreeMap<_, _> = sharing
        .extract_if(|_, teams| is_common(teams))
        .map(|((part, _), teams)| (part, teams.len()))
        .collect();
    let common = joined(
        common
            .into_iter()
            .map(|(at, count)| format!("{} ({count} teams)", scheme.parts[at].id)),
        ", ",
    );
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    sharing
        .into_iter()
        .filter(|(_, teams)| teams.len() > 1)
        .for_each(|((part, _), teams)| alike.entry(teams).or_default().push(part));
    for (teams, mut parts) in alike {
        parts.sort_unstable();
        let parts = joined(parts.iter().map(|&at| &scheme.parts[at].id), ", ");
        for &team in &teams {
            let others = teams
                .iter()
                .filter(|&&other| other != team)
                .map(|&other| standings[other].team.name.as_str());
            concerns[team].push(format!(
                "Identical code in {parts}: {}.",
                strings::some_of(others, teams.len() - 1)
            ));
        }
    }
    (
        concerns,
        (!common.is_empty()).then(|| format!("Most of the class has identical code in {common}.")),
    )
}

pub struct Failure {
    pub check: String,
    pub count: usize,
    pub teams: String,
    pub example: String,
}

/// The checks that the most teams failed.
pub fn failures(standings: &[Standing]) -> Vec<Failure> {
    let mut failed = BTreeMap::<_, (&str, Vec<&str>)>::new();
    for standing in standings {
        for part in standing.report.iter().flat_map(|report| &report.parts) {
            for check in part
                .checks
                .iter()
                .filter(|check| check.status == Status::Fail)
            {
                failed
                    .entry(format!("{}/{}", part.id, check.id))
                    .or_insert((&check.message, Vec::new()))
                    .1
                    .push(&standing.team.name);
            }
        }
    }
    let failure = |(check, (example, teams)): (_, (_, Vec<&str>))| Failure {
        check,
        count: teams.len(),
        teams: strings::some_of(teams.iter().copied(), teams.len()),
        example: strings::clipped(example, 240),
    };
    let mut failures: Vec<_> = failed.into_iter().map(failure).collect();
    failures.sort_by_key(|failure| std::cmp::Reverse(failure.count));
    failures.truncate(10);
    failures
}

/// How many teams have each status, as a sentence.
pub fn tally(standings: &[Standing]) -> String {
    let mut counts = BTreeMap::new();
    for standing in standings {
        *counts.entry(standing.status()).or_insert(0) += 1;
    }
    let counts = counts
        .iter()
        .map(|(status, count)| format!("{count} {status}"));
    format!(
        "{}: {}.",
        warpgrade_reference::text::counted(standings.len() as u64, "team"),
        joined(counts, ", ")
    )
}
