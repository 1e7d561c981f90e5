//! Checksums on what is kept from one run to the next, so that damage is never taken for data.

use serde::de::Error;

const JSON_START: &[u8] = br#"{"checksum":""#;

/// `body`, after its checksum.
pub fn seal(body: &[u8]) -> Vec<u8> {
    [blake3::hash(body).as_bytes(), body].concat()
}

/// What was sealed, if it is unchanged.
pub fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    let (checksum, body) = sealed.split_first_chunk::<32>()?;
    (blake3::hash(body) == *checksum).then_some(body)
}

/// A struct as JSON, whose first field is a checksum of all the text after it. A reader that does
/// not know that field passes over it.
pub fn to_json(value: &impl serde::Serialize) -> serde_json::Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    let fields = json
        .strip_prefix(b"{")
        .filter(|fields| *fields != b"}")
        .ok_or_else(|| Error::custom("only an object with fields can hold a checksum"))?;
    let checksum = blake3::hash(fields).to_hex();
    Ok([JSON_START, checksum.as_bytes(), b"\",", fields].concat())
}

/// Reads JSON, unless its checksum is wrong. What release 0.1.0 wrote has none.
pub fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let is_sound = |rest: &[u8]| {
        let (checksum, rest) = rest.split_first_chunk::<64>()?;
        let fields = rest.strip_prefix(b"\",")?.trim_ascii_end();
        Some(blake3::hash(fields).to_hex().as_bytes() == checksum)
    };
    match json.strip_prefix(JSON_START) {
        Some(rest) if is_sound(rest) != Some(true) => {
            Err(Error::custom("it does not match its checksum"))
        }
        _ => serde_json::from_slice(json),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn no_changed_bit_changes_what_is_read() {
        let (stored, sealed) = (to_json(&json!({"grid": [1, 1]})).unwrap(), seal(b"grid"));
        let grid = |bytes: &[u8]| from_json::<Value>(bytes).ok().map(|it| it["grid"].clone());
        assert_eq!(grid(&stored), Some(json!([1, 1])));
        assert_eq!(unseal(&sealed), Some(&b"grid"[..]));
        let flipped = |bytes: &[u8], bit: usize| {
            let mut bytes = bytes.to_vec();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        };
        for bit in 0..8 * stored.len() {
            assert!(grid(&flipped(&stored, bit)).is_none_or(|grid| grid == json!([1, 1])));
        }
        for bit in 0..8 * sealed.len() {
            assert_eq!(unseal(&flipped(&sealed, bit)), None);
        }
    }
}
