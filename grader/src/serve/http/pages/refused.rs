//! A refusal as a page, with the message, status and headers that the API would give it.

use askama::Template;
use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::frame::{Frame, render};
use crate::model::wire;
use crate::serve::Refusal;

#[derive(Template)]
#[template(path = "serve/refused.html")]
struct Page<'a> {
    frame: Frame<'a>,
    heading: &'a str,
    message: String,
}

pub fn no_such_page() -> Refusal {
    Refusal::new(
        StatusCode::NOT_FOUND,
        "There is no page at this address. Check the address, or start again.",
    )
}

/// Leaves alone a response that is no refusal, or is a page already.
pub async fn as_page(response: Response, frame: Frame<'_>) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if response.status().as_u16() < 400
        || kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
    {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let message = match serde_json::from_slice(&body) {
        Ok(wire::Refused { message }) => message,
        // The router's own refusals, as of the wrong method, have no words for a student.
        Err(_) => {
            "This address cannot be opened like this. Check the address, or start again.".into()
        }
    };
    let heading = match head.status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::UNAUTHORIZED => "Signed out",
        StatusCode::FORBIDDEN => "Not allowed",
        StatusCode::PAYLOAD_TOO_LARGE => "Too large",
        StatusCode::TOO_MANY_REQUESTS => "Please wait",
        _ => "That did not work",
    };
    head.headers.remove(header::CONTENT_TYPE);
    head.headers.remove(header::CONTENT_LENGTH);
    match render(&Page {
        frame,
        heading,
        message,
    }) {
        Ok(page) => (head, page).into_response(),
        Err(fault) => fault.into_response(),
    }
}
