//! The best speeds of the teams that have chosen a name to show them under.

use askama::Template;
use axum::extract::Query;
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::forms::Form;
use super::frame::{Frame, Wanted, render};
use super::session::User;
use super::speeds::SpeedCheck;
use crate::serve::assignments::Assignment;
use crate::serve::store::{Alias, AliasError, MAX_ALIAS_CHARACTERS};
use crate::serve::{Refusal, Server};

#[derive(Template)]
#[template(path = "serve/leaderboard.html")]
struct Page<'a> {
    frame: Frame<'a>,
    assignment: &'a Assignment,
    boards: Vec<Board<'a>>,
    aliases: &'a [Alias],
    own: Option<&'a Alias>,
    /// Why the name that was just asked for was refused.
    problem: Option<&'a str>,
}

struct Board<'a> {
    speed: SpeedCheck<'a>,
    /// Fastest first.
    rows: Vec<(&'a Alias, f64)>,
}

impl Board<'_> {
    /// Equal speeds share a place.
    fn place(&self, speed: &f64) -> usize {
        1 + self.rows.partition_point(|(_, other)| other > speed)
    }
}

impl Page<'_> {
    fn is_own(&self, alias: &Alias) -> bool {
        self.own.is_some_and(|own| own.team == alias.team)
    }
}

fn show(
    server: &Server,
    user: &User,
    wanted: &Wanted,
    problem: Option<&str>,
) -> Result<Html<String>, Refusal> {
    let team = &user.holder.team;
    let assignment = wanted.assignment(server, (!user.visitor.is_staff()).then_some(team))?;
    let aliases = server.store.aliases()?;
    let mut boards = Vec::new();
    for speed in SpeedCheck::visible(&assignment.rubric) {
        let mut rows = Vec::new();
        for alias in &aliases {
            let best = server.store.best_speed(
                &alias.team,
                &assignment.id,
                &speed.part.id,
                &speed.check.id,
            )?;
            rows.extend(best.map(|best| (alias, best)));
        }
        rows.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        boards.push(Board { speed, rows });
    }
    render(&Page {
        frame: Frame::new(&user.visitor),
        assignment,
        boards,
        aliases: &aliases,
        own: aliases
            .iter()
            .find(|alias| alias.team.eq_ignore_ascii_case(team)),
        problem,
    })
}

fn back(wanted: &Wanted) -> Redirect {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(wanted.assignment.iter().map(|id| ("assignment", id)));
    Redirect::to(&format!("/leaderboard?{}", query.finish()))
}

pub async fn page(user: User, Query(wanted): Query<Wanted>) -> Result<Response, Refusal> {
    user.answer(move |server, user| show(server, user, &wanted, None))
        .await
}

pub async fn choose(
    user: User,
    Query(wanted): Query<Wanted>,
    form: Form,
) -> Result<Response, Refusal> {
    user.answer(move |server, user| {
        match server
            .store
            .choose_alias(&user.holder.team, form.field("name"))
        {
            Ok(()) => Ok(back(&wanted).into_response()),
            Err(AliasError::Store(error)) => Err(error.into()),
            Err(problem) => {
                let refusal = Refusal::bad_request(problem);
                let page = show(server, user, &wanted, Some(&refusal.message))?;
                Ok(refusal.with_body(page))
            }
        }
    })
    .await
}

/// Takes the user's own team off the leaderboard; or for staff, the team that the form names.
pub async fn clear(
    user: User,
    Query(wanted): Query<Wanted>,
    form: Form,
) -> Result<Response, Refusal> {
    user.answer(move |server, user| {
        let team = match form.field("team") {
            "" => &user.holder.team,
            other => user.must_be_staff().map(|()| other)?,
        };
        server.store.clear_alias(team)?;
        Ok(back(&wanted))
    })
    .await
}
