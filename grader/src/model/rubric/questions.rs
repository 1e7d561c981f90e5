//! From `[[question]]` tables to [`Question`]s.

use super::error::{self, Mistake};
use super::schema;
use crate::model::points::Points;

/// A question of the write-up.
#[derive(Clone, Debug)]
pub struct Question {
    /// Its column in the marks sheet.
    pub id: String,
    /// What it asks.
    pub title: String,
    /// The id of the part whose measurements bear on it.
    pub part: Option<String>,
    /// The most that it earns, on top of the parts' points.
    pub points: Points,
}

pub(super) fn resolve(
    written: Vec<schema::Question>,
    parts: &[schema::Part],
) -> Result<Vec<Question>, Mistake> {
    error::distinct("question", written.iter().map(|question| &question.id))?;
    let ids = parts.iter().map(|part| part.id.get_ref().as_str());
    let resolve = |question: schema::Question| {
        question
            .part
            .as_ref()
            .map(|part| error::position("part", part, ids.clone()))
            .transpose()?;
        Ok(Question {
            id: question.id.into_inner(),
            title: question.title,
            part: question.part.map(|part| part.into_inner()),
            points: question.points,
        })
    };
    written.into_iter().map(resolve).collect()
}
