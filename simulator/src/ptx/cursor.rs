//! A position in a list of tokens, and the errors found there.

use std::ops::Range;

use super::lexer::{Lexeme, Token};
use super::operand::parse_integer;

/// Why a text is not PTX. Lines count in the PTX text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ParseError {
    #[error("PTX line {line}: expected {what}")]
    Expected { line: u32, what: &'static str },
    #[error("PTX line {line}: the {what} never ends")]
    Unterminated { line: u32, what: &'static str },
    #[error("PTX line {line}: braces or brackets are nested too deeply")]
    TooDeep { line: u32 },
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [Lexeme<'a>],
    last_line: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(lexemes: &'a [Lexeme<'a>]) -> Self {
        Self {
            rest: lexemes,
            last_line: lexemes.last().map_or(1, |lexeme| lexeme.line),
        }
    }

    pub fn line(&self) -> u32 {
        self.rest.first().map_or(self.last_line, |next| next.line)
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> Option<Token<'a>> {
        self.rest.get(ahead).map(|lexeme| lexeme.token)
    }

    pub fn advance(&mut self) -> Option<Token<'a>> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        Some(first.token)
    }

    pub fn expected(&self, what: &'static str) -> ParseError {
        let line = self.line();
        ParseError::Expected { line, what }
    }

    pub fn eat(&mut self, punct: u8) -> bool {
        let found = self.peek() == Some(Token::Punct(punct));
        if found {
            self.advance();
        }
        found
    }

    pub fn require(&mut self, punct: u8, what: &'static str) -> Result<(), ParseError> {
        self.eat(punct).then_some(()).ok_or(self.expected(what))
    }

    pub fn word(&mut self, what: &'static str) -> Result<&'a str, ParseError> {
        let Some(Token::Word(word)) = self.peek() else {
            return Err(self.expected(what));
        };
        self.advance();
        Ok(word)
    }

    pub fn dotted(&mut self) -> Option<&'a str> {
        let Some(Token::Dotted(word)) = self.peek() else {
            return None;
        };
        self.advance();
        Some(word)
    }

    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Result<T, ParseError> {
        let value = match self.peek() {
            Some(Token::Number(digits)) => parse_integer(digits).and_then(|n| n.try_into().ok()),
            _ => None,
        };
        let value = value.ok_or(self.expected("a whole number"))?;
        self.advance();
        Ok(value)
    }

    /// Where the text from here through the next semicolon lies.
    pub fn statement_span(&self) -> Option<Range<usize>> {
        let end = self
            .rest
            .iter()
            .find(|lexeme| lexeme.token == Token::Punct(b';'))?;
        Some(self.rest.first()?.offset..end.offset + 1)
    }

    /// Splits off the tokens before the next semicolon, and moves past it.
    pub fn statement(&mut self) -> Result<Self, ParseError> {
        let is_end = |lexeme: &Lexeme| lexeme.token == Token::Punct(b';');
        let length = self.rest.iter().position(is_end);
        let (statement, rest) = self.rest.split_at(length.ok_or(self.expected("`;`"))?);
        self.rest = &rest[1..];
        Ok(Self::new(statement))
    }

    /// Moves past the next `open` and its matching `close`.
    pub fn skip_group(&mut self, open: u8, close: u8) -> Result<(), ParseError> {
        let line = self.line();
        let mut depth = 0usize;
        while let Some(token) = self.advance() {
            if token == Token::Punct(open) {
                depth += 1;
            } else if token == Token::Punct(close) {
                if depth <= 1 {
                    return Ok(());
                }
                depth -= 1;
            }
        }
        let what = "bracketed group";
        Err(ParseError::Unterminated { line, what })
    }
}
