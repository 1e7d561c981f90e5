//! Signing in with a token, and out again.

use std::sync::Arc;

use askama::Template;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::forms::Form;
use super::frame::{Frame, render};
use super::session::Visitor;
use crate::model::wire::Role;
use crate::serve::{Refusal, Server, Store};

#[derive(Template)]
#[template(path = "serve/sign-in.html")]
struct Page<'a> {
    frame: Frame<'a>,
    next: &'a str,
    problem: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Onward {
    #[serde(default)]
    next: String,
}

/// `next` if it is a path on this site, else the first page's. Browsers read `\` as `/`.
fn on_this_site(next: &str) -> &str {
    let is_plain = next.len() < 500
        && next
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.contains("//") {
        next
    } else {
        "/"
    }
}

pub async fn page(
    mut visitor: Visitor,
    Query(Onward { next }): Query<Onward>,
) -> Result<Response, Refusal> {
    let next = on_this_site(&next);
    if visitor.holder.is_some() {
        return Ok(Redirect::to(next).into_response());
    }
    let mut cookie = None;
    if visitor.id.is_none() {
        visitor.id = Some(Store::new_session_id()?);
        cookie = Some(visitor.set_cookie());
    }
    let page = Page {
        frame: Frame::new(&visitor),
        next,
        problem: None,
    };
    Ok((cookie, render(&page)?).into_response())
}

pub async fn sign_in(mut visitor: Visitor, form: Form) -> Result<Response, Refusal> {
    let server = Arc::clone(&visitor.server);
    let answer = move |server: &Server| {
        let (token, next) = (form.field("token"), on_this_site(form.field("next")));
        let refusal = match server.store.holder(token)?.map(|holder| holder.role) {
            None => Refusal::new(
                StatusCode::UNAUTHORIZED,
                "This token is unknown here, or has been revoked. Check that you copied all of it, or ask staff for a new one.",
            ),
            Some(Role::Platform) => Refusal::new(
                StatusCode::FORBIDDEN,
                "This is a course platform's token, which cannot sign in. Use your own.",
            ),
            Some(Role::Student | Role::Staff) => {
                // The id is a new one, since someone else may have planted the old.
                if let Some(old) = visitor.id.replace(server.store.start_session(token)?) {
                    server.store.end_session(&old)?;
                }
                return Ok((visitor.set_cookie(), Redirect::to(next)).into_response());
            }
        };
        let page = render(&Page {
            frame: Frame::new(&visitor),
            next,
            problem: Some(&refusal.message),
        })?;
        Ok(refusal.with_body(page))
    };
    server.blocking(answer).await
}

pub async fn sign_out(mut visitor: Visitor, _: Form) -> Result<impl IntoResponse, Refusal> {
    if let Some(id) = visitor.id.take() {
        visitor
            .server
            .blocking(move |server| Ok(server.store.end_session(&id)?))
            .await?;
    }
    Ok((visitor.set_cookie(), Redirect::to("/sign-in")))
}
