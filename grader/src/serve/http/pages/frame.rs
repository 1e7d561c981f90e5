//! What pages share: the header, the choice of assignment, and how a page is sent.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Html;
use jiff::Timestamp;
use serde::Deserialize;

use super::forms;
use super::session::Visitor;
use crate::render::html;
use crate::serve::assignments::Assignment;
use crate::serve::{Holder, Refusal, Server};

/// What `serve/frame.html` shows around a page.
pub struct Frame<'a> {
    visitor: &'a Visitor,
}

impl<'a> Frame<'a> {
    pub fn new(visitor: &'a Visitor) -> Self {
        Self { visitor }
    }

    pub fn holder(&self) -> Option<&Holder> {
        self.visitor.holder.as_ref()
    }

    pub fn is_staff(&self) -> bool {
        self.visitor.is_staff()
    }

    pub fn path(&self) -> &str {
        self.visitor.uri.path()
    }

    pub fn form_token(&self) -> String {
        forms::token(self.visitor).unwrap_or_default()
    }

    /// The path and the name of each page in the header.
    pub fn links(&self) -> Vec<(&str, &str)> {
        let mut links = vec![("/", "Send"), ("/history", "History")];
        links.extend(
            self.visitor
                .server
                .settings
                .has_leaderboard
                .then_some(("/leaderboard", "Leaderboard")),
        );
        links.extend(self.is_staff().then_some(("/staff", "Staff")));
        links
    }

    pub fn assignments(&self) -> Vec<&Assignment> {
        self.visitor.server.assignments.iter().collect()
    }

    /// A stored time for a `datetime`, from which the script shows it in the reader's zone.
    pub fn instant(&self, milliseconds: &i64) -> Timestamp {
        Timestamp::from_millisecond(*milliseconds).unwrap_or_default()
    }
}

/// A page's query.
#[derive(Deserialize)]
pub struct Wanted {
    pub assignment: Option<String>,
    pub team: Option<String>,
}

impl Wanted {
    /// The assignment that is named, else the one that `team` last worked on; with no team, the class.
    pub fn assignment<'s>(
        &self,
        server: &'s Server,
        team: Option<&str>,
    ) -> Result<&'s Assignment, Refusal> {
        let all = &server.assignments;
        let Some(id) = &self.assignment else {
            let latest = server.store.latest_assignment(team)?;
            return Ok(latest
                .and_then(|id| all.with_id(&id))
                .unwrap_or(all.first()));
        };
        let message = "This server has no such assignment. Choose one on the first page.";
        all.with_id(id)
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, message))
    }
}

pub fn render(page: &impl Template) -> Result<Html<String>, Refusal> {
    Ok(Html(html::cleaned(&page.render().map_err(Refusal::fault)?)))
}
