//! The secret that tells a server who is asking.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::RemoteError;

/// It is neither `Debug` nor `Display`, so that no message can show it by accident.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Token(String);

impl Token {
    /// The value of the `Authorization` header.
    pub(super) fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }
}

impl FromStr for Token {
    type Err = RemoteError;

    fn from_str(pasted: &str) -> Result<Self, RemoteError> {
        let text = pasted.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'".contains(c));
        let text = text.strip_prefix("Bearer ").unwrap_or(text);
        if text.is_empty() {
            Err(RemoteError::BadToken("is empty"))
        } else if text.len() > 1000 || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            Err(RemoteError::BadToken("has other text in it"))
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl TryFrom<String> for Token {
    type Error = RemoteError;

    fn try_from(text: String) -> Result<Self, RemoteError> {
        text.parse()
    }
}
