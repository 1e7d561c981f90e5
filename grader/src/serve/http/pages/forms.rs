//! Reading a small form, and making sure that a form came from one of our own pages.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;

use super::session::Visitor;
use crate::os::cache;
use crate::serve::Refusal;

/// The field that holds [`token`].
pub const TOKEN_FIELD: &str = "form-token";

const MAX_BYTES: usize = 4 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

/// What the visitor's forms must carry. Another site can read neither this nor the cookie behind it.
pub fn token(visitor: &Visitor) -> Option<String> {
    visitor
        .id
        .as_deref()
        .map(|id| cache::digest([TOKEN_FIELD, id]))
}

pub fn check_token(visitor: &Visitor, given: &str) -> Result<(), Refusal> {
    // These hashes are compared in constant time.
    match token(visitor) {
        Some(token) if blake3::hash(token.as_bytes()) == blake3::hash(given.as_bytes()) => Ok(()),
        _ => Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This form is out of date, or your browser blocks this site's cookie. Go back, reload the page, and try again.",
        )),
    }
}

/// Refuses a form that the browser says is another site's. `Sec-Fetch-Site` needs no host name, so
/// no proxy upsets it; but browsers send it only over HTTPS and to loopback.
pub fn check_site(request: &Request) -> Result<(), Refusal> {
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let is_ours = match (header("sec-fetch-site"), header("origin")) {
        _ if request.method().is_safe() => true,
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| {
            [header("host"), header("x-forwarded-host")].contains(&Some(host))
        }),
        (None, None) => true,
    };
    let message = "This form came from another site, so nothing was done. Open this site yourself, and try again.";
    is_ours
        .then_some(())
        .ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, message))
}

/// Waits for a few bytes of a request.
pub async fn in_time<T>(reading: impl Future<Output = T>) -> Result<T, Refusal> {
    let message = "The form took too long to arrive. Check your connection, and try again.";
    let read = tokio::time::timeout(PATIENCE, reading).await;
    read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
}

/// A form with no files, which had the right token.
pub struct Form(HashMap<String, String>);

impl Form {
    /// A field that is missing is empty.
    pub fn field(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl<S: Send + Sync> FromRequest<S> for Form {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let (mut head, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut head, state).await?;
        let bytes = in_time(to_bytes(body, MAX_BYTES)).await?;
        let bytes = bytes.map_err(|_| {
            Refusal::too_large("The form holds too much text. Go back, and shorten it.")
        })?;
        let form = Self(form_urlencoded::parse(&bytes).into_owned().collect());
        check_token(&visitor, form.field(TOKEN_FIELD))?;
        Ok(form)
    }
}
