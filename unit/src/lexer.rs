//! The tokens of preprocessed C++. Only words, brackets and a few marks are told apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or a keyword.
    Word,
    /// A number, a string or a character.
    Literal,
    /// `::`, `->`, or one byte of punctuation.
    Mark,
    /// A whole line that begins with `#`: a line marker or a pragma.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What it adds to the depth of round, square and curly brackets.
    pub fn nesting(&self) -> isize {
        match self.text.as_bytes() {
            b"(" | b"[" | b"{" => 1,
            b")" | b"]" | b"}" => -1,
            _ => 0,
        }
    }
}

#[derive(Clone)]
pub struct Lexer<'t> {
    text: &'t str,
    at: usize,
}

/// Every byte of a character beyond ASCII counts, so no token ends inside one.
const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, at: 0 }
    }

    fn end_of_run(&self, from: usize, wanted: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[from..];
        from + rest.iter().take_while(|&&byte| wanted(byte)).count()
    }

    fn quoted(&self, start: usize) -> usize {
        let (bytes, mut at) = (self.text.as_bytes(), start + 1);
        while let Some(&byte) = bytes.get(at) {
            at += if byte == b'\\' { 2 } else { 1 };
            if byte == bytes[start] || byte == b'\n' {
                return at;
            }
        }
        bytes.len()
    }

    fn raw_string(&self, quote: usize) -> usize {
        let end = self.text[quote + 1..]
            .split_once('(')
            .and_then(|(fence, body)| {
                let length = body.find(&format!("){fence}\""))?;
                Some(quote + 2 * fence.len() + length + 4)
            });
        end.unwrap_or(self.text.len())
    }

    /// A quote between digits separates them.
    fn number(&self, start: usize) -> usize {
        let mut end = start;
        loop {
            end = self.end_of_run(end, |byte| IN_WORD[usize::from(byte)] || byte == b'.');
            match self.text.as_bytes()[end..] {
                [b'\'', next, ..] if next.is_ascii_alphanumeric() => end += 1,
                _ => return end,
            }
        }
    }
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    #[inline]
    fn next(&mut self) -> Option<Token<'t>> {
        let bytes = self.text.as_bytes();
        let start = self.end_of_run(self.at, |byte| byte <= b' ');
        let (kind, end) = match bytes[start..] {
            [] => return None,
            [b'0'..=b'9', ..] => (Kind::Literal, self.number(start)),
            [first, ..] if IN_WORD[usize::from(first)] => {
                let end = self.end_of_run(start, |byte| IN_WORD[usize::from(byte)]);
                if bytes.get(end) == Some(&b'"')
                    && matches!(&bytes[start..end], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
                {
                    (Kind::Literal, self.raw_string(end))
                } else {
                    (Kind::Word, end)
                }
            }
            [b'"' | b'\'', ..] => (Kind::Literal, self.quoted(start)),
            [b'#', ..] => (
                Kind::Directive,
                self.end_of_run(start, |byte| byte != b'\n'),
            ),
            [b':', b':', ..] | [b'-', b'>', ..] => (Kind::Mark, start + 2),
            _ => (Kind::Mark, start + 1),
        };
        self.at = end;
        let text = &self.text[start..end];
        Some(Token { kind, text, start })
    }
}

/// The tokens of `text` that are not directives.
pub fn code(text: &str) -> impl Iterator<Item = Token<'_>> + Clone {
    Lexer::new(text).filter(|token| token.kind != Kind::Directive)
}

/// The identifiers and keywords of `text`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    Lexer::new(text)
        .filter(|token| token.kind == Kind::Word)
        .map(|token| token.text)
}
