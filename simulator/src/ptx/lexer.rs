//! Splits PTX text into tokens.

use super::cursor::ParseError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier, which may hold `%`, `$` and `_`.
    Word(&'a str),
    /// A directive or modifier, without its dot.
    Dotted(&'a str),
    Number(&'a str),
    /// A string, without its quotes.
    Text(&'a str),
    Punct(u8),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Lexeme<'a> {
    pub token: Token<'a>,
    pub line: u32,
    /// Where it starts in the text.
    pub offset: usize,
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn skip_while(bytes: &[u8], from: usize, keep: impl Fn(u8) -> bool) -> usize {
    let rest = bytes.get(from..).unwrap_or_default();
    from + rest.iter().take_while(|&&byte| keep(byte)).count()
}

fn modifier_end(bytes: &[u8], from: usize) -> usize {
    let mut end = skip_while(bytes, from, continues_word);
    while bytes[end..].starts_with(b"::") {
        end = skip_while(bytes, end + 2, continues_word);
    }
    end
}

fn number_end(bytes: &[u8], start: usize) -> usize {
    let mut end = skip_while(bytes, start, |byte| byte.is_ascii_digit());
    if bytes.get(end) == Some(&b'.') {
        end = skip_while(bytes, end + 1, |byte| byte.is_ascii_digit());
    }
    if let [b'e' | b'E', b'+' | b'-', ..] = bytes[end..] {
        end += 2;
    }
    skip_while(bytes, end, continues_word)
}

fn closing_quote(bytes: &[u8], from: usize) -> Option<usize> {
    let mut at = from;
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// `.5` is a number, but `.5d` is a modifier.
fn starts_fraction(bytes: &[u8], dot: usize) -> bool {
    let end = skip_while(bytes, dot + 1, |byte| byte.is_ascii_digit());
    end > dot + 1 && !bytes.get(end).is_some_and(|&byte| continues_word(byte))
}

pub(super) fn tokenize(text: &str) -> Result<Vec<Lexeme<'_>>, ParseError> {
    let bytes = text.as_bytes();
    let mut lexemes = Vec::new();
    let mut line = 1u32;
    let mut at = 0;
    while let Some(&first) = bytes.get(at) {
        let unterminated = |what| ParseError::Unterminated { line, what };
        // Every cut below falls next to an ASCII byte, and so on a character boundary.
        let (token, end) = match &bytes[at..] {
            [b'/', b'/', ..] | [b'#', ..] | [b'@', b'@', ..] => {
                (None, skip_while(bytes, at, |byte| byte != b'\n'))
            }
            [b'/', b'*', ..] => {
                let length = text[at + 2..].find("*/").ok_or(unterminated("comment"))?;
                (None, at + length + 4)
            }
            [b'"', ..] => {
                let close = closing_quote(bytes, at + 1).ok_or(unterminated("string"))?;
                (Some(Token::Text(&text[at + 1..close])), close + 1)
            }
            [b'.', next, ..] if continues_word(*next) && !starts_fraction(bytes, at) => {
                let end = modifier_end(bytes, at + 1);
                (Some(Token::Dotted(&text[at + 1..end])), end)
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                let end = number_end(bytes, at);
                (Some(Token::Number(&text[at..end])), end)
            }
            [b'%', next, ..] if continues_word(*next) => {
                let end = skip_while(bytes, at + 1, continues_word);
                (Some(Token::Word(&text[at..end])), end)
            }
            _ if continues_word(first) => {
                let end = skip_while(bytes, at, continues_word);
                (Some(Token::Word(&text[at..end])), end)
            }
            _ if first.is_ascii_punctuation() => (Some(Token::Punct(first)), at + 1),
            _ => (None, at + 1),
        };
        lexemes.extend(token.map(|token| Lexeme {
            token,
            line,
            offset: at,
        }));
        let newlines = bytes[at..end].iter().filter(|&&byte| byte == b'\n').count();
        line = line.saturating_add(u32::try_from(newlines).unwrap_or(u32::MAX));
        at = end;
    }
    Ok(lexemes)
}

/// The bytes that a string literal stands for. nvcc writes non-ASCII paths with octal escapes.
pub(super) fn unescape(literal: &str) -> String {
    let bytes = literal.as_bytes();
    let mut plain = Vec::with_capacity(bytes.len());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let (value, length) = match bytes[at..] {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
            _ => (byte, 1),
        };
        plain.push(value);
        at += length;
    }
    String::from_utf8_lossy(&plain).into_owned()
}
