//! One request to a server, made again until it is answered or patience runs out.

use std::cell::Cell;
use std::io;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tokio_rustls::rustls;
use ureq::Agent;
use ureq::http::{HeaderName, Response, header};
use ureq::tls::{RootCerts, TlsConfig};

use super::waiting::{interruptibly, pause};
use super::{Address, RemoteError, Token};
use crate::grading::Progress;
use crate::model::wire::Refused;
use crate::strings::{clipped, printable};

const MAX_ANSWER_BYTES: u64 = 32 << 20;

/// Above this, the server is asked before a body is sent. One that refuses in mid-upload hangs up,
/// and its reason would be lost.
const ASK_FIRST_BYTES: usize = 64 << 10;

/// How long a server that has never answered is tried. Most likely the URL is wrong or a VPN is off.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

/// The longest wait for a server that is too busy. A longer one means that a quota is used up.
const LONGEST_TURN: Duration = Duration::from_secs(60);

/// How long a server that has answered may then be away, as it is during a restart.
#[derive(Clone, Copy)]
pub struct Patience(Duration);

impl Default for Patience {
    fn default() -> Self {
        Self(Duration::from_secs(300))
    }
}

impl FromStr for Patience {
    type Err = RemoteError;

    fn from_str(text: &str) -> Result<Self, RemoteError> {
        let seconds = text.trim().parse().ok();
        seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .map(Self)
            .ok_or_else(|| RemoteError::BadPatience(clipped(text, 40)))
    }
}

pub struct Connection {
    pub address: Address,
    token: Token,
    agent: Agent,
    patience: Duration,
    has_answered: Cell<bool>,
}

type Answer = Response<Vec<u8>>;

impl Connection {
    pub fn new(address: Address, token: Token, patience: Patience) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let seconds = |seconds| Some(Duration::from_secs(seconds));
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("warpgrade/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(seconds(5))
            .timeout_connect(seconds(5))
            .timeout_recv_response(seconds(30))
            .timeout_global(seconds(120));
        if address.is_loopback() {
            // A proxy's loopback is not ours, and it would see the token.
            config = config.proxy(None);
        }
        Self {
            address,
            token,
            agent: config.build().new_agent(),
            patience: patience.0,
            has_answered: Cell::new(false),
        }
    }

    /// The JSON at `route`, which is under `/api/v1`. With a body, the request is a POST.
    pub fn ask<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Option<Arc<[u8]>>,
        progress: Progress<'_>,
    ) -> Result<T, RemoteError> {
        let (mut away_since, mut waited) = (None, Duration::ZERO);
        let mut backoff = Duration::from_millis(100);
        loop {
            let started = Instant::now();
            let cause = match self.send(route, body.clone())? {
                Ok(answer) if matches!(answer.status().as_u16(), 502..=504) => {
                    message(&answer).unwrap_or_else(|| answer.status().to_string())
                }
                Ok(answer) if answer.status() == 429 => {
                    let turn = self.turn(&answer, waited)?;
                    progress(&format!(
                        "the server is busy; asking again in {} s",
                        turn.as_secs()
                    ));
                    pause(turn)?;
                    (away_since, waited) = (None, waited + turn);
                    continue;
                }
                Ok(answer) => return self.read(&answer),
                Err(error) => self.passing_cause(error)?,
            };
            let away = away_since.get_or_insert(started).elapsed();
            let patience = if self.has_answered.get() {
                self.patience
            } else {
                self.patience.min(FIRST_CONTACT)
            };
            let Some(left) = patience.checked_sub(away) else {
                return Err(RemoteError::Unreachable {
                    address: self.address.clone(),
                    cause,
                    seconds: away.as_secs(),
                });
            };
            progress(&format!(
                "the server does not answer; trying for up to {} s",
                patience.as_secs()
            ));
            pause(backoff.min(left))?;
            backoff = (backoff * 2).min(Duration::from_secs(2));
        }
    }

    fn send(
        &self,
        route: &str,
        body: Option<Arc<[u8]>>,
    ) -> Result<Result<Answer, ureq::Error>, RemoteError> {
        let url = format!("{}/api/v1/{route}", self.address);
        let (agent, bearer) = (self.agent.clone(), self.token.bearer());
        interruptibly(move || {
            let response = match body {
                None => agent.get(url).header(header::AUTHORIZATION, bearer).call(),
                Some(body) => {
                    let mut request = agent.post(url).header(header::AUTHORIZATION, bearer);
                    if body.len() > ASK_FIRST_BYTES {
                        request = request.header(header::EXPECT, "100-continue");
                    }
                    request.content_type("application/gzip").send(&*body)
                }
            };
            let (head, body) = response?.into_parts();
            let bytes = body.into_with_config().limit(MAX_ANSWER_BYTES);
            Ok(Response::from_parts(head, bytes.read_to_vec()?))
        })
    }

    /// What went wrong, if trying again could help.
    fn passing_cause(&self, error: ureq::Error) -> Result<String, RemoteError> {
        let address = self.address.clone();
        let cause = one_line(&match &error {
            ureq::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        });
        let is_tls = |error: &io::Error| error.get_ref().is_some_and(|e| e.is::<rustls::Error>());
        match error {
            ureq::Error::Io(error) if is_tls(&error) => {
                Err(RemoteError::Insecure { address, cause })
            }
            ureq::Error::Tls(_) | ureq::Error::Rustls(_) => {
                Err(RemoteError::Insecure { address, cause })
            }
            ureq::Error::BodyExceedsLimit(_) | ureq::Error::LargeResponseHeader(..) => {
                Err(self.garbled(cause))
            }
            _ => Ok(cause),
        }
    }

    /// How long a busy server asks us to wait, unless that is too long after what we have `waited`.
    fn turn(&self, answer: &Answer, waited: Duration) -> Result<Duration, RemoteError> {
        let asked = text_of(answer, header::RETRY_AFTER).parse::<u32>().ok();
        let turn = Duration::from_secs(asked.unwrap_or(5).max(1).into());
        if waited + turn <= self.patience.min(LONGEST_TURN) {
            return Ok(turn);
        }
        Err(RemoteError::Busy {
            address: self.address.clone(),
            message: message(answer)
                .unwrap_or_else(|| format!("try again in {} s.", turn.as_secs())),
        })
    }

    fn read<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T, RemoteError> {
        let (address, status) = (self.address.clone(), answer.status());
        if status.is_success() {
            self.has_answered.set(true);
            return serde_json::from_slice(answer.body()).map_err(|error| self.garbled(error));
        }
        // A proxy's refusal is a web page, with no message of the server's.
        let message = message(answer)
            .unwrap_or_else(|| format!("{status}. Try again, and tell staff if it goes on."));
        Err(match status.as_u16() {
            300..400 => RemoteError::Redirected {
                address,
                to: one_line(text_of(answer, header::LOCATION)),
            },
            401 => RemoteError::Unauthorised { address, message },
            400 | 403 | 413 => RemoteError::Refused { address, message },
            404 | 405 if !self.has_answered.get() => RemoteError::NotAServer(address),
            _ => RemoteError::Failed { address, message },
        })
    }

    pub fn garbled(&self, cause: impl ToString) -> RemoteError {
        RemoteError::Garbled {
            address: self.address.clone(),
            cause: one_line(&cause.to_string()),
        }
    }
}

fn text_of(answer: &Answer, name: HeaderName) -> &str {
    let value = answer.headers().get(name);
    value.and_then(|value| value.to_str().ok()).unwrap_or("")
}

fn message(answer: &Answer) -> Option<String> {
    let refused: Refused = serde_json::from_slice(answer.body()).ok()?;
    Some(one_line(&refused.message))
}

/// A server's words, made short and safe to show. On a line of their own they could pass for ours.
pub fn one_line(text: &str) -> String {
    printable(&clipped(text, 1000)).replace('\n', " ")
}
