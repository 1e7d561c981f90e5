//! Keeping other sites from acting through a browser that is signed in to ours.

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, header};
use cookie::Cookie;

/// The field of a form that shows it to be from one of our own pages.
pub const TOKEN_FIELD: &str = "form-token";

/// A page may load only our own style sheet and script, and nobody may frame it.
pub const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; \
    img-src 'self' data:; frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Adds the headers that every response needs, where it has none of its own.
pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
}

/// Refuses a form that the browser says is another site's. `Sec-Fetch-Site` needs no host name, so
/// no proxy upsets it; but browsers send it only over HTTPS and to loopback.
pub fn check_site(request: &Request) -> Result<(), &'static str> {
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
    is_ours.then_some(()).ok_or(
        "This form came from another site, so nothing was done. Open this site yourself, and try again.",
    )
}

/// The value of the cookie of this name.
pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    // Another site's cookie in the same header may be in any encoding.
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        let mut cookies = Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten();
        let ours = cookies.find(|cookie| cookie.name() == name)?;
        Some(ours.value().to_owned()).filter(|value| !value.is_empty())
    })
}

/// Compares in constant time, as these hashes do.
pub fn is_secret(given: &str, secret: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes())
}

/// `N` bytes that nobody can guess, in hexadecimal.
pub fn random_hex<const N: usize>() -> std::io::Result<String> {
    let mut bytes = [0; N];
    rustix::io::retry_on_intr(|| {
        rustix::rand::getrandom(&mut bytes, rustix::rand::GetRandomFlags::empty())
    })?;
    Ok(bytes.map(|byte| format!("{byte:02x}")).concat())
}
