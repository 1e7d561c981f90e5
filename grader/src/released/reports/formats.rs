//! The renderers, taking the released [`Report`].

use super::{Check, Finding, Part, Report};
use crate::released::rubrics::Rubric;
use crate::render;

pub mod classroom50 {
    use super::*;
    pub use crate::render::classroom50::{Identity, NotInRunner, RELEASE_BODY_BYTES};

    pub fn render(
        report: &Report,
        identity: &Identity,
        now: jiff::Timestamp,
    ) -> serde_json::Result<String> {
        render::classroom50::render(&report.into(), identity, now)
    }
}

pub mod github {
    use super::*;
    pub use crate::render::github::{SUMMARY_BYTES, defused, without_commands};

    pub fn annotations(report: &Report, folder: &std::path::Path) -> String {
        render::github::annotations(&report.into(), folder)
    }
}

pub mod gradescope {
    use super::*;

    pub fn render(report: &Report, rubric: &Rubric) -> serde_json::Result<Option<String>> {
        let rubric = crate::model::rubric::Rubric::from(rubric);
        render::gradescope::render(&report.into(), &(&rubric).into())
    }
}

pub mod html {
    use super::*;
    pub use crate::render::html::{Grade, cleaned};

    pub fn render(report: &Report) -> askama::Result<String> {
        render_graded(report, None)
    }

    pub fn render_graded(report: &Report, grade: Option<&Grade>) -> askama::Result<String> {
        render::html::render_graded(&report.into(), grade)
    }
}

pub mod junit {
    use super::*;

    pub fn render(report: &Report) -> Result<Vec<u8>, junit_report::Error> {
        render::junit::render(&report.into())
    }

    pub fn suite(name: &str, part: &Part) -> junit_report::TestSuite {
        render::junit::suite(name, &part.into())
    }
}

pub mod markdown {
    use super::*;

    pub fn render(report: &Report, limit: usize) -> String {
        render::markdown::render(&report.into(), limit)
    }
}

pub mod prose {
    use super::*;
    pub use crate::render::prose::quoted;

    pub fn score(report: &Report) -> String {
        render::prose::score(&report.into())
    }

    pub fn standing(report: &Report) -> String {
        render::prose::standing(&report.into())
    }

    pub fn outcome(check: &Check) -> &'static str {
        render::prose::outcome(&check.into())
    }

    pub fn explanation(check: &Check, part: &Part) -> String {
        render::prose::explanation(&check.into(), &part.into())
    }

    pub fn news(part: &Part) -> impl Iterator<Item = &Finding> {
        let is_told = |finding: &Finding| {
            part.checks
                .iter()
                .any(|check| check.message.contains(&finding.message))
        };
        part.findings
            .iter()
            .filter(move |finding| !is_told(finding))
    }

    pub fn remarks(part: &Part) -> String {
        render::prose::remarks(&part.into())
    }
}

pub mod terminal {
    use super::*;

    pub fn render(report: &Report) -> String {
        render::terminal::render(&report.into())
    }
}
