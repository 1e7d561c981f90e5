//! The numbers that a file's own harness calls a launcher with, and the arrays that it allocates.

use std::cell::Cell;

use super::source::{Function, Sort, Source};
use super::syntax::{Call, Code, assigned, closing, expression, has, split, text, word};
use crate::model::tokens::Kind;

/// The most names that are looked up for one call, since a name may be defined by itself.
const MOST_STEPS: u32 = 2000;
const MOST_DEPTH: u32 = 24;

/// One call of a launcher.
pub(super) struct Site<'s, 'a> {
    source: &'s Source<'a>,
    caller: &'s Function<'a>,
    pub call: &'s Call<'a>,
    steps: Cell<u32>,
}

/// An expression, with the function whose variables it may name.
type Scoped<'s, 'a> = (Code<'a>, &'s Function<'a>);

impl<'s, 'a> Site<'s, 'a> {
    pub fn of(source: &'s Source<'a>, launcher: &Function<'_>) -> Option<Self> {
        let (caller, call) = source.first_call(launcher)?;
        Some(Self {
            source,
            caller,
            call,
            steps: Cell::new(0),
        })
    }

    /// `None` once too many have been taken.
    fn step(&self) -> Option<()> {
        (self.steps.replace(self.steps.get().saturating_add(1)) < MOST_STEPS).then_some(())
    }

    /// What the name in `code` stands for: a variable, a caller's argument, or a constant.
    fn meaning(&self, (code, within): Scoped<'s, 'a>) -> Option<Scoped<'s, 'a>> {
        self.step()?;
        let name = match code {
            [name] if name.kind == Kind::Word => name.text,
            [scope, colons, name] if colons.text == "::" => {
                return Some((
                    assigned(self.source.find(scope.text)?.code, name.text)?,
                    within,
                ));
            }
            _ => return None,
        };
        let passed = || {
            let (caller, call) = self.source.first_call(within)?;
            let declared = within.parameters.iter().zip(&call.arguments);
            let mut all = declared.chain(within.template.iter().zip(&call.template));
            Some((*all.find(|(it, _)| it.name == name)?.1, caller))
        };
        let global = || match self.source.find(name)?.kind {
            Sort::Constant(value) => Some((value, within)),
            _ => None,
        };
        let local = assigned(within.body, name).map(|value| (value, within));
        passed().or(local).or_else(global)
    }

    /// `code` with the names of the caller's own template parameters put in.
    pub fn type_named(&self, code: Code<'a>) -> String {
        text(self.meaning((code, self.caller)).map_or(code, |it| it.0))
    }

    pub fn number(&self, code: Code<'a>) -> Option<f64> {
        self.evaluate((code, self.caller), 0)
            .filter(|it| it.is_finite())
    }

    /// The least `N` in any `rand() % N` of the file.
    pub fn random_bound(&self) -> Option<u32> {
        let bounds = self.source.functions.iter().flat_map(|function| {
            let is_draw = |code: &Code<'a>| {
                code.iter()
                    .map(|it| it.text)
                    .take(4)
                    .eq(["rand", "(", ")", "%"])
            };
            let draws = function.body.windows(5).filter(is_draw);
            draws.filter_map(move |code| self.evaluate((&code[4..], function), 0))
        });
        let usable = bounds.filter(|it| (2.0..=f64::from(i32::MAX)).contains(it));
        usable.map(|it| it as u32).min()
    }

    fn evaluate(&self, (code, within): Scoped<'s, 'a>, depth: u32) -> Option<f64> {
        let of = |code| (depth < MOST_DEPTH).then(|| self.evaluate((code, within), depth + 1))?;
        if let Some(number) = literal(&text(code)) {
            return Some(number);
        }
        for marks in [&["<"][..], &["+", "-"], &["*", "/"]] {
            let Some(at) = last_operator(code, marks) else {
                continue;
            };
            let is_shift = code[at].text == "<";
            let (a, b) = (
                of(&code[..at - usize::from(is_shift)])?,
                of(&code[at + 1..])?,
            );
            return Some(match code[at].text {
                "<" => a * b.exp2(),
                "+" => a + b,
                "-" => a - b,
                "*" => a * b,
                _ if code.iter().any(|it| it.text.contains('.')) => a / b,
                _ => (a / b).trunc(),
            });
        }
        match unwrapped(code) {
            inner if inner.len() < code.len() => of(inner),
            _ if depth < MOST_DEPTH => self.evaluate(self.meaning((code, within))?, depth + 1),
            _ => None,
        }
    }

    /// The factors of the number of elements that the harness allocates for this argument. Each
    /// is the text of one of `known`, or else a number.
    pub fn allocation(
        &self,
        argument: Code<'a>,
        known: &[String],
        item_bytes: usize,
    ) -> Option<Vec<String>> {
        let name = unwrapped(argument).first()?.text;
        let arguments = self.call.arguments.iter();
        if arguments.filter(|it| word(it, 0) == name).count() > 1 {
            return None;
        }
        let (body, mut calls) = (self.caller.body, self.caller.calls.iter());
        let allocated = calls.find_map(|call| match call.arguments[..] {
            [pointer, size, ..] if call.name.starts_with("cudaMalloc") && has(pointer, name) => {
                Some(size)
            }
            [size, ..] if call.name == name => Some(size),
            _ => None,
        });
        let made = || {
            let value = assigned(body, name)?;
            let is_size = |&at: &usize| matches!(value[at].text, "(" | "[") && at > 0;
            Some(expression(value, (0..value.len()).find(is_size)? + 1))
        };
        let mut factors = Vec::new();
        let size = (allocated.or_else(made)?, self.caller);
        self.factors(size, known, &mut factors, 0)?;
        // With no `sizeof`, a size in bytes has the element's size as a number.
        let is_size = |factor: &String| allocated.is_some() && *factor == item_bytes.to_string();
        let size = factors.iter().position(|factor| factor == "sizeof");
        if let Some(at) = size.or(factors.iter().rposition(is_size)) {
            factors.remove(at);
        }
        Some(factors)
    }

    fn factors(
        &self,
        (code, within): Scoped<'s, 'a>,
        known: &[String],
        factors: &mut Vec<String>,
        depth: u32,
    ) -> Option<()> {
        self.step()?;
        let is_sum = last_operator(code, &["+", "-", "/", "<"]).is_some();
        let pieces = if is_sum {
            vec![code]
        } else {
            split(code, "*", false)
        };
        for piece in pieces {
            if word(piece, 0) == "sizeof" {
                // The size of an array has its extents as factors.
                let (name, body) = (word(piece, 2), within.body);
                let declares = |&at: &usize| body[at].text == name && word(body, at + 1) == "[";
                let mut at = (0..body.len())
                    .find(declares)
                    .filter(|&at| word(body, at.wrapping_sub(1)) != "new")
                    .map_or(body.len(), |at| at + 1);
                while word(body, at) == "[" && depth < MOST_DEPTH {
                    let extent = expression(body, at + 1);
                    self.factors((extent, within), known, factors, depth + 1)?;
                    at += extent.len() + 2;
                }
                factors.push("sizeof".into());
                continue;
            }
            let inner = (unwrapped(piece), within);
            let further = (self.meaning(inner)).or((inner.0.len() < piece.len()).then_some(inner));
            match further {
                _ if known.contains(&text(inner.0)) => factors.push(text(inner.0)),
                Some(further) if depth < MOST_DEPTH => {
                    self.factors(further, known, factors, depth + 1)?;
                }
                _ => factors.push(self.evaluate(inner, depth)?.to_string()),
            }
        }
        Some(())
    }
}

fn literal(text: &str) -> Option<f64> {
    let plain = text.replace('\'', "");
    if let Some(digits) = plain.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(|it| it as f64);
    }
    let starts_so = plain.starts_with(|c: char| c.is_ascii_digit() || "-.".contains(c));
    let number = plain.trim_end_matches(['f', 'F', 'u', 'U', 'l', 'L']);
    number.parse().ok().filter(|_| starts_so)
}

/// The index of the last of these operators outside brackets. `<` stands for `<<`.
fn last_operator(code: Code<'_>, marks: &[&str]) -> Option<usize> {
    let mut depth = 0;
    (1..code.len()).rev().find(|&at| {
        depth += i32::from(code[at].text == ")") - i32::from(code[at].text == "(");
        depth == 0
            && marks.contains(&code[at].text)
            && (code[at].text != "<" || code[at - 1].text == "<")
    })
}

/// `code` without one cast, or one pair of brackets around it.
fn unwrapped(code: Code<'_>) -> Code<'_> {
    let opening = code.iter().position(|token| token.text == "(");
    let Some((opening, end)) = opening.and_then(|at| Some((at, closing(code, at)?))) else {
        return code;
    };
    let is_cast =
        matches!(word(code, 0), "static_cast" | "size_t" | "int") || word(code, 0).ends_with("_t");
    match (opening, end + 1 == code.len()) {
        (0, true) => &code[1..end],
        (_, true) if is_cast => &code[opening + 1..end],
        (0, false) if code[end + 1].kind != Kind::Punctuation => &code[end + 1..],
        _ => code,
    }
}
