//! Classroom 50's `result.json`.

use serde::Serialize;

use crate::model::points::Points;
use crate::model::report::{Report, Status};
use crate::render::prose;

/// The most that is written as a release's text, which GitHub limits.
pub const RELEASE_BODY_BYTES: usize = 100_000;

/// Whose submission this is, as Classroom 50's runner says.
#[derive(Clone, Debug, Serialize)]
pub struct Identity {
    classroom: String,
    assignment: String,
    assignment_type: String,
    owner: String,
    submission: String,
    commit: String,
    release: String,
    review: String,
}

/// A variable that the runner should have set, and what it should hold.
#[derive(Debug, thiserror::Error)]
#[error(
    "--format classroom50 needs the environment variable {0} to hold {1}. Classroom 50's runner sets it; to try the format elsewhere, set it yourself."
)]
pub struct NotInRunner(&'static str, &'static str);

impl Identity {
    /// Reads the runner's variables through `variable`.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, NotInRunner> {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let needed = |name, what| set(name).ok_or(NotInRunner(name, what));
        Ok(Self {
            classroom: needed("CLASSROOM", "the classroom's name")?,
            assignment: needed("ASSIGNMENT", "the assignment's name")?,
            assignment_type: Some(set("ASSIGNMENT_TYPE").unwrap_or_else(|| "individual".into()))
                .filter(|kind| ["individual", "group", "team"].contains(&kind.as_str()))
                .ok_or(NotInRunner(
                    "ASSIGNMENT_TYPE",
                    "`individual`, `group` or `team`",
                ))?,
            owner: set("OWNER")
                .or_else(|| set("USERNAME"))
                .ok_or(NotInRunner("OWNER", "a login"))?,
            submission: set("SUBMISSION_TAG")
                .filter(|tag| tag.starts_with("submit/"))
                .ok_or(NotInRunner(
                    "SUBMISSION_TAG",
                    "a tag that starts with `submit/`",
                ))?,
            commit: needed("COMMIT_URL", "a URL")?,
            release: needed("RELEASE_URL", "a URL")?,
            review: set("REVIEW_URL").map_or_else(|| needed("COMMIT_URL", "a URL"), Ok)?,
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Outcome<'a> {
    schema: &'static str,
    #[serde(flatten)]
    identity: &'a Identity,
    datetime: String,
    score: u64,
    max_score: u64,
    tests: Vec<Test>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct Test {
    test_name: String,
    passed: bool,
    score: u64,
    max_score: u64,
    message: String,
}

/// The text of `result.json`. A test there has either passed or failed, so undecided checks are
/// left out, of the maximum too.
pub fn render(
    report: &Report,
    identity: &Identity,
    now: jiff::Timestamp,
) -> serde_json::Result<String> {
    let checks = || {
        report
            .parts
            .iter()
            .flat_map(|part| part.checks.iter().map(move |check| (part, check)))
    };
    // Scores must be integers. Scaling keeps them exact, where rounding would move a grade.
    let thousandths = |points: Points| (points.value() * 1000.0).round() as u64;
    let divides = |unit: &u64| {
        checks()
            .flat_map(|(_, check)| [check.points, check.max_points])
            .all(|points| thousandths(points) % unit == 0)
    };
    let unit = [1000, 100, 10].into_iter().find(divides).unwrap_or(1);
    let tests: Vec<_> = checks()
        .filter(|(_, check)| {
            !check.undecided && (check.status != Status::Skipped || check.max_points > Points::ZERO)
        })
        .map(|(part, check)| Test {
            test_name: prose::quoted(&format!("{}: {}", part.id, check.id)),
            passed: check.status == Status::Pass,
            score: thousandths(check.points) / unit,
            max_score: thousandths(check.max_points) / unit,
            message: prose::explanation(check, part),
        })
        .collect();
    let outcome = Outcome {
        schema: "classroom50/result/v1",
        identity,
        datetime: now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        score: tests.iter().map(|test| test.score).sum(),
        max_score: tests.iter().map(|test| test.max_score).sum(),
        tests,
    };
    Ok(serde_json::to_string_pretty(&outcome)? + "\n")
}
