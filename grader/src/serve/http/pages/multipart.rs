//! Reading a form that has files, a piece at a time.
//!
//! Left to itself, multer reads all that has arrived into memory, and keeps a field's headers there
//! however long they are. So it is given more only when it cannot go on without.

use std::pin::pin;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header;
use http_body_util::BodyExt;
use multer::{Field, Multipart};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::serve::Refusal;

/// The most that may arrive before multer has something to show for it.
const MAX_HELD_BYTES: usize = 128 << 10;

/// The longest value of a field that is no file.
const MAX_TEXT_BYTES: usize = 1 << 10;

pub fn malformed() -> Refusal {
    Refusal::bad_request(
        "The upload broke off, or is not this site's form. Reload the page, and send it again.",
    )
}

pub struct Fields {
    parser: Multipart<'static>,
    feed: Feed,
}

struct Feed {
    body: Body,
    /// There is none once the body has ended.
    to_parser: Option<UnboundedSender<Bytes>>,
    received: u64,
}

impl Feed {
    async fn until<T>(
        &mut self,
        parsed: impl Future<Output = multer::Result<T>>,
    ) -> Result<T, Refusal> {
        let (mut parsed, mut held) = (pin!(parsed), 0);
        while held <= MAX_HELD_BYTES {
            let frame = tokio::select! {
                biased;
                parsed = &mut parsed => return parsed.map_err(|_| malformed()),
                frame = self.body.frame(), if self.to_parser.is_some() => frame,
            };
            match (frame, &self.to_parser) {
                (Some(frame), Some(parser)) => {
                    let bytes = frame
                        .map_err(|_| malformed())?
                        .into_data()
                        .unwrap_or_default();
                    held += bytes.len();
                    self.received += bytes.len() as u64;
                    parser.send(bytes).map_err(|_| malformed())?;
                }
                _ => self.to_parser = None,
            }
        }
        Err(malformed())
    }
}

impl Fields {
    pub fn new(request: Request) -> Result<Self, Refusal> {
        let kind = request.headers().get(header::CONTENT_TYPE);
        let boundary = kind.and_then(|kind| multer::parse_boundary(kind.to_str().ok()?).ok());
        let (to_parser, mut pieces) = unbounded_channel();
        let pieces = futures_util::stream::poll_fn(move |context| {
            pieces
                .poll_recv(context)
                .map(|piece| piece.map(Ok::<_, multer::Error>))
        });
        Ok(Self {
            parser: Multipart::new(pieces, boundary.ok_or_else(malformed)?),
            feed: Feed {
                body: request.into_body(),
                to_parser: Some(to_parser),
                received: 0,
            },
        })
    }

    /// The bytes of the request so far.
    pub fn received(&self) -> u64 {
        self.feed.received
    }

    pub async fn next(&mut self) -> Result<Option<Field<'static>>, Refusal> {
        self.feed.until(self.parser.next_field()).await
    }

    pub async fn chunk(&mut self, field: &mut Field<'static>) -> Result<Option<Bytes>, Refusal> {
        self.feed.until(field.chunk()).await
    }

    pub async fn text(&mut self, field: Field<'static>) -> Result<String, Refusal> {
        let text = self.feed.until(field.text()).await?;
        (text.len() <= MAX_TEXT_BYTES)
            .then_some(text)
            .ok_or_else(malformed)
    }
}
