//! Text as people save it, and text that is safe to show.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Reads UTF-8, UTF-16 or Latin-1, with or without a byte-order mark, and makes every line end LF.
pub fn decode(bytes: &[u8]) -> String {
    let encoding =
        Encoding::for_bom(bytes).map_or_else(|| guess_encoding(bytes), |(encoding, _)| encoding);
    let (text, _) = encoding.decode_with_bom_removal(bytes);
    // Some Windows tools end a file with Ctrl-Z, and some convert its line ends twice.
    let text = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\x1a', '\0']);
    text.replace("\r\r\n", "\n")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    let mostly_zero = |start| {
        bytes
            .iter()
            .skip(start)
            .step_by(2)
            .filter(|&&byte| byte == 0)
            .count()
            > bytes.len() / 4
    };
    match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => UTF_16LE,
        (true, false) => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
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
            let mut forms = vec![WINDOWS_1252.encode(&saved).0.into_owned()];
            for text in [&saved, &marked] {
                forms.extend([text.clone().into_bytes(), utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]);
            }
            for bytes in forms {
                prop_assert_eq!(decode(&bytes), lines.join("\n"));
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
