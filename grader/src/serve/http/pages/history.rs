//! A team's earlier jobs, and how its speeds have moved.

use askama::Template;
use axum::extract::Query;
use axum::response::Response;

use super::frame::{Frame, Wanted, render};
use super::plot::{self, Plot};
use super::session::User;
use super::speeds::SpeedCheck;
use crate::model::wire::State;
use crate::serve::Refusal;
use crate::serve::assignments::Assignment;
use crate::serve::store::Attempt;

const MOST_SHOWN: u32 = 200;

#[derive(Template)]
#[template(path = "serve/history.html")]
struct Page<'a> {
    frame: Frame<'a>,
    assignment: &'a Assignment,
    /// The team that staff are looking at.
    other_team: Option<&'a str>,
    attempts: &'a [Attempt],
    plots: Vec<Plot<'a>>,
}

pub async fn page(user: User, Query(wanted): Query<Wanted>) -> Result<Response, Refusal> {
    user.answer(move |server, user| {
        let other_team = match &wanted.team {
            Some(name) if !name.eq_ignore_ascii_case(&user.holder.team) => {
                user.must_be_staff()?;
                Some(name.as_str())
            }
            _ => None,
        };
        let team = other_team.unwrap_or(&user.holder.team);
        let assignment = wanted.assignment(server, Some(team))?;
        let attempts = server.store.attempts(team, &assignment.id, MOST_SHOWN)?;
        let checks = SpeedCheck::visible(&assignment.rubric);
        let plots = checks.iter().filter_map(|speed| {
            let speeds = attempts
                .iter()
                .rev()
                .filter_map(|attempt| attempt.speed(&speed.part.id, &speed.check.id));
            Plot::new(speed, &Vec::from_iter(speeds))
        });
        render(&Page {
            frame: Frame::new(&user.visitor),
            assignment,
            other_team,
            attempts: &attempts,
            plots: plots.collect(),
        })
    })
    .await
}
