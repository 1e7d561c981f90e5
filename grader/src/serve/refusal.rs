//! Why a request is not granted, in words for whoever sent it.

use std::time::Duration;

use axum::http::StatusCode;

use super::ServeError;
use crate::strings;

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
    /// When it is worth asking again.
    pub retry_after: Option<Duration>,
    /// For a fault of ours, what staff need to know. It is logged, and never sent.
    pub cause: Option<String>,
}

impl Refusal {
    /// `message` may quote the request, so it is cut short.
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        let message = strings::printable(&strings::clipped(&message.to_string(), 1000));
        Self {
            status,
            message,
            retry_after: None,
            cause: None,
        }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn too_large(message: impl ToString) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    pub fn too_many(message: impl ToString, retry_after: Duration) -> Self {
        Self {
            retry_after: Some(retry_after),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, message)
        }
    }

    /// Another team's job gets the same answer as one that does not exist.
    pub fn no_such_job() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "Your team has no job with this id. Old jobs are removed; send your files again.",
        )
    }

    pub fn fault(cause: impl ToString) -> Self {
        let message = "The server failed, which costs you nothing. Try again, and tell staff if it fails again.";
        Self {
            cause: Some(cause.to_string()),
            ..Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
        }
    }
}

impl From<ServeError> for Refusal {
    fn from(error: ServeError) -> Self {
        match error {
            ServeError::Name(_) => Self::bad_request(error),
            _ => Self::fault(error),
        }
    }
}
