//! Text as people save it, and text that is safe to show.

use encoding_rs::UTF_8;

/// Reads UTF-8, or UTF-16 that starts with a byte-order mark, and makes every line end LF. Any
/// other byte becomes U+FFFD, which does no harm in a comment.
pub fn decode(bytes: &[u8]) -> String {
    with_plain_line_ends(&UTF_8.decode(bytes).0)
}

/// A file with bytes that are not text as [`decode`] reads it.
#[derive(Debug, thiserror::Error)]
#[error(
    "this line is not in the UTF-8 encoding. Save the file as UTF-8; Excel calls that \"CSV UTF-8\"."
)]
pub struct WrongEncoding {
    /// The first line that has such a byte, from 1.
    pub line: usize,
    /// That line's text.
    pub excerpt: String,
}

/// The same for a file of staff's, in which a misread letter could change a name.
pub fn decode_exactly(bytes: &[u8]) -> Result<String, WrongEncoding> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    let text = with_plain_line_ends(&text);
    let is_misread = |line: &str| {
        (is_malformed && line.contains(char::REPLACEMENT_CHARACTER)) || line.contains('\0')
    };
    match (1..).zip(text.lines()).find(|(_, line)| is_misread(line)) {
        Some((line, excerpt)) => Err(WrongEncoding {
            line,
            excerpt: clipped(excerpt, 160),
        }),
        None => Ok(text),
    }
}

/// Some Windows tools end a file with Ctrl-Z, and some convert its line ends twice.
pub fn with_plain_line_ends(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .trim_end_matches(['\x1a', '\0'])
        .replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// Drops terminal escape sequences, and replaces every other character that could steer a
/// terminal, reorder a line or make XML invalid. Line feeds and tabs stay.
pub fn printable(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut shown = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|c| (' '..='?').contains(c)).is_some() {}
                characters.next_if(|c| ('@'..='~').contains(c));
            }
            '\r' if characters.peek() == Some(&'\n') => {}
            '\n' | '\t' => shown.push(character),
            _ if is_unsafe(character) => shown.push(char::REPLACEMENT_CHARACTER),
            _ => shown.push(character),
        }
    }
    shown
}

/// At most `limit` characters of `text`, with an ellipsis where it was cut.
pub fn clipped(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The choice most like `word`, if one is close enough to be what was meant.
pub fn closest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = clipped(word, 200).to_lowercase();
    let scored = choices
        .into_iter()
        .map(|choice| (strsim::jaro_winkler(&word, &choice.to_lowercase()), choice));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, choice)| choice)
}

/// "Did you mean …?" for the closest choice, else the list of them all.
pub fn suggestion<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    match closest(word, choices.iter().copied()) {
        Some(choice) => format!("Did you mean `{choice}`?"),
        None if choices.is_empty() => "There is none to choose from.".into(),
        None => format!("Choose from `{}`.", choices.join("`, `")),
    }
}

/// The name of a card or of its generation, after "a" or "an". Capitals are read one by one.
pub fn with_article(name: &str) -> String {
    let is_spelt = !name.chars().nth(1).is_some_and(char::is_lowercase);
    let vowel_sounds = if is_spelt {
        "AEFHILMNORSX"
    } else {
        "AEIOUaeiou"
    };
    match name.starts_with(|first| vowel_sounds.contains(first)) {
        true => format!("an {name}"),
        false => format!("a {name}"),
    }
}

/// How many names a sentence lists.
const LISTED: usize = 8;

/// The first few names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let mut names = names.into_iter();
    let listed = warpgrade_reference::text::joined(names.by_ref().take(LISTED), ", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The settings of every property test: the same cases on each run.
    pub fn seeded() -> Config {
        Config {
            rng_seed: RngSeed::Fixed(9),
            failure_persistence: None,
            ..Config::default()
        }
    }

    /// Any characters, mixed with the sequences that break terminals and XML.
    pub fn hostile_text() -> impl Strategy<Value = String> {
        let traps = vec![
            "]]>",
            "]]",
            ">",
            "<![CDATA[",
            "<a>",
            "\x1b[31m",
            "\x1b]0;",
            "\x1b",
            "\0",
            "\r",
            "\n",
            "\"",
            "&",
            "\u{fffe}",
            "\u{9b}",
            "[[ATTACHMENT|x]]",
        ];
        let piece = prop_oneof![
            any::<char>().prop_map(String::from),
            proptest::sample::select(traps).prop_map(String::from)
        ];
        proptest::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
    }

    #[test]
    fn another_encoding_is_refused_at_its_first_line() {
        for (bytes, line) in [(&b"name\r\nAnn\r\nZo\xeb\r\n"[..], 3), (b"n\0a\0m\0e\0", 1)] {
            assert_eq!(decode_exactly(bytes).unwrap_err().line, line);
        }
    }

    #[test]
    fn colours_go_and_layout_stays() {
        assert_eq!(
            printable("\x1b[1;31mred\x1b[0m\tok\r\n\x07"),
            "red\tok\n\u{fffd}"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_way_of_saving_reads_the_same(lines in proptest::collection::vec("[ -~é]{1,20}", 1..6), end in 0..3usize) {
            let saved = lines.join(["\n", "\r\n", "\r"][end]);
            let marked = format!("\u{feff}{saved}");
            let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
            let forms = [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), marked.into_bytes(), saved.into_bytes()];
            for bytes in forms {
                prop_assert_eq!(decode(&bytes), lines.join("\n"));
                prop_assert_eq!(decode_exactly(&bytes).unwrap(), lines.join("\n"));
            }
        }

        #[test]
        fn printable_text_has_no_control_characters(text in hostile_text()) {
            let shown = printable(&text);
            prop_assert!(shown.chars().all(|c| !c.is_control() || c == '\n' || c == '\t'));
            prop_assert_eq!(printable(&shown), shown);
        }
    }
}
