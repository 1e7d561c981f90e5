//! A server's URL, in the one spelling that its token is kept under.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use super::RemoteError;

/// What mail and editors put around a URL.
const QUOTES: [char; 5] = ['"', '\'', '<', '>', '\u{feff}'];

/// A scheme, a host, perhaps a port, and the path at which a proxy serves it. No `/` ends it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    url: String,
    loopback: bool,
}

impl Address {
    pub fn is_loopback(&self) -> bool {
        self.loopback
    }

    /// Whether others on the network could read what is sent to it.
    pub fn is_exposed(&self) -> bool {
        self.url.starts_with("http://") && !self.loopback
    }
}

impl FromStr for Address {
    type Err = RemoteError;

    fn from_str(pasted: &str) -> Result<Self, RemoteError> {
        let wrong = RemoteError::BadAddress;
        let text = pasted.trim_matches(|c: char| c.is_whitespace() || QUOTES.contains(&c));
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let scheme = scheme.to_ascii_lowercase();
        let usual_port = match scheme.as_str() {
            "http" => 80,
            "https" => 443,
            _ => return Err(wrong("starts with neither https:// nor http://")),
        };
        let uri: Uri = format!("{scheme}://{rest}")
            .parse()
            .map_err(|_| wrong("cannot be read"))?;
        let (authority, host) = uri
            .authority()
            .map(|authority| (authority.as_str(), authority.host().to_ascii_lowercase()))
            .filter(|(_, host)| !host.is_empty())
            .ok_or(wrong("names no host"))?;
        if uri.to_string().contains(QUOTES) {
            return Err(wrong("has a quotation mark in it"));
        }
        if authority.contains('@') {
            return Err(wrong("has a user name or a password in it"));
        }
        let port = match uri.port_u16() {
            Some(port) if port != usual_port => format!(":{port}"),
            None if authority.len() > host.len() => return Err(wrong("has a wrong port")),
            _ => String::new(),
        };
        let path = uri.path().trim_end_matches('/');
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        Ok(Self {
            url: format!("{scheme}://{host}{port}{path}"),
            loopback: host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback()),
        })
    }
}

impl TryFrom<String> for Address {
    type Error = RemoteError;

    fn try_from(text: String) -> Result<Self, RemoteError> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.url
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::{hostile_text, seeded};

    #[test]
    fn every_way_of_pasting_names_the_same_server() {
        for pasted in [
            "https://example.edu/gpu",
            " https://example.edu/gpu/\r\n",
            "HTTPS://Example.EDU:443/gpu//",
            "<https://example.edu/gpu/?from=mail#top>",
            "example.edu/gpu",
        ] {
            let address: Address = pasted.parse().unwrap();
            assert_eq!(address.to_string(), "https://example.edu/gpu");
        }
    }

    #[test]
    fn what_is_no_servers_url_is_refused() {
        for pasted in ["", "ftp://a", "https://", "a b", "me:pw@a", "a:99999"] {
            assert!(pasted.parse::<Address>().is_err(), "{pasted}");
        }
    }

    #[test]
    fn only_plain_http_beyond_this_machine_is_exposed() {
        for (url, exposed) in [
            ("http://example.edu", true),
            ("http://localhost.example.edu", true),
            ("https://example.edu", false),
            ("http://localhost:8080", false),
            ("http://127.0.0.2", false),
            ("http://[::1]:8080", false),
        ] {
            assert_eq!(url.parse::<Address>().unwrap().is_exposed(), exposed);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_saved_address_reads_back_the_same(
            text in prop_oneof![hostile_text(), "(http://)?[a-cA:/.0-9\\[\\]?#'%]{1,12}"],
        ) {
            if let Ok(address) = text.parse::<Address>() {
                prop_assert_eq!(address.to_string().parse::<Address>().ok(), Some(address));
            }
        }
    }
}
