//! Brackets, lists, calls and declarations among the tokens of C++. Nothing here fails on any text.

use crate::model::tokens::{Kind, Token};

pub(super) type Code<'a> = &'a [Token<'a>];

/// What a declaration may have that says nothing of its type.
const QUALIFIERS: [&str; 14] = [
    "const",
    "constexpr",
    "volatile",
    "static",
    "inline",
    "extern",
    "typename",
    "struct",
    "__restrict",
    "__restrict__",
    "__grid_constant__",
    "__host__",
    "__forceinline__",
    "\"C\"",
];

/// The text of the token at `at`; empty beyond either end.
pub(super) fn word<'a>(code: Code<'a>, at: usize) -> &'a str {
    code.get(at).map_or("", |token| token.text)
}

pub(super) fn has(code: Code<'_>, text: &str) -> bool {
    code.iter().any(|token| token.text == text)
}

/// The code again, with spaces only where a reader needs them.
pub(super) fn text(code: Code<'_>) -> String {
    let mut text = String::new();
    for (at, token) in code.iter().enumerate() {
        let is_named = |token: &Token<'_>| token.kind != Kind::Punctuation;
        let before = at.checked_sub(1).map(|at| &code[at]);
        if before.is_some_and(|it| it.text == "," || (is_named(it) && is_named(token))) {
            text.push(' ');
        }
        text += token.text;
    }
    text
}

fn nesting(text: &str, with_angles: bool) -> i32 {
    match text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        "<" => with_angles.into(),
        ">" => -i32::from(with_angles),
        _ => 0,
    }
}

/// The index of the bracket that closes the one at `opening`, within the same statement.
pub(super) fn closing(code: Code<'_>, opening: usize) -> Option<usize> {
    let (with_angles, mut depth) = (word(code, opening) == "<", 0);
    let mut statement = (opening..code.len()).take_while(|&at| code[at].text != ";");
    statement.find(|&at| {
        depth += nesting(code[at].text, with_angles);
        depth <= 0
    })
}

/// The pieces between each `mark` that is outside brackets.
pub(super) fn split<'a>(code: Code<'a>, mark: &str, with_angles: bool) -> Vec<Code<'a>> {
    let mut depth = 0;
    let pieces = code.split(|token| {
        depth += nesting(token.text, with_angles);
        depth <= 0 && token.text == mark
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// The expression that starts at `from`.
pub(super) fn expression(code: Code<'_>, from: usize) -> Code<'_> {
    let (rest, mut depth) = (code.get(from..).unwrap_or_default(), 0);
    let end = rest.iter().position(|token| {
        depth += nesting(token.text, false);
        depth < 0 || (depth == 0 && matches!(token.text, "," | ";"))
    });
    &rest[..end.unwrap_or(rest.len())]
}

/// What `name` is first set to in `code`.
pub(super) fn assigned<'a>(code: Code<'a>, name: &str) -> Option<Code<'a>> {
    let sets = |&at: &usize| code[at].text == name && word(code, at + 1) == "=";
    (0..code.len())
        .find(sets)
        .map(|at| expression(code, at + 2))
}

/// A call of a function, or a launch of a kernel.
pub(super) struct Call<'a> {
    pub name: &'a str,
    /// The word before a `::` before its name.
    pub scope: Option<&'a str>,
    pub template: Vec<Code<'a>>,
    /// What stands between `<<<` and `>>>`.
    pub launch: Option<Code<'a>>,
    pub arguments: Vec<Code<'a>>,
}

pub(super) fn calls(code: Code<'_>) -> Vec<Call<'_>> {
    (0..code.len()).filter_map(|at| call(code, at)).collect()
}

fn call(code: Code<'_>, start: usize) -> Option<Call<'_>> {
    let name = Some(&code[start]).filter(|it| it.kind == Kind::Word)?.text;
    let (mut at, mut template, mut launch) = (start + 1, Vec::new(), None);
    let is_three = |at: usize, mark| (at..at + 3).all(|at| word(code, at) == mark);
    if word(code, at) == "<" && word(code, at + 1) != "<" {
        let end = closing(code, at)?;
        (template, at) = (split(&code[at + 1..end], ",", true), end + 1);
    }
    if is_three(at, "<") {
        let mut statement = (at + 3..code.len()).take_while(|&at| code[at].text != ";");
        let end = statement.find(|&at| is_three(at, ">") && word(code, at + 3) == "(")?;
        (launch, at) = (Some(&code[at + 3..end]), end + 3);
    }
    let end = (word(code, at) == "(").then(|| closing(code, at))??;
    let is_scoped = word(code, start.wrapping_sub(1)) == "::";
    Some(Call {
        name,
        scope: is_scoped.then(|| word(code, start.wrapping_sub(2))),
        template,
        launch,
        arguments: split(&code[at + 1..end], ",", false),
    })
}

/// A parameter, a field, or a function's name with what it returns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Declared {
    /// Empty if it has none.
    pub name: String,
    /// Its type without qualifiers, stars or `&`.
    pub base: String,
    pub is_pointer: bool,
    pub is_reference: bool,
    pub is_const: bool,
}

pub(super) fn declared(code: Code<'_>) -> Declared {
    let end = code.iter().position(|it| matches!(it.text, "=" | "["));
    let (head, rest) = code.split_at(end.unwrap_or(code.len()));
    let mut kept: Vec<_> = head.to_vec();
    kept.retain(|token| !QUALIFIERS.contains(&token.text));
    let is_named = kept.len() > 1 && kept.last().is_some_and(|it| it.kind == Kind::Word);
    let name = is_named.then(|| kept.pop()).flatten();
    let marks = kept
        .iter()
        .rev()
        .take_while(|it| matches!(it.text, "*" | "&"));
    let (base, marks) = kept.split_at(kept.len() - marks.count());
    let before_star = head.split(|token| token.text == "*").next();
    Declared {
        name: name.map_or("", |token| token.text).into(),
        base: text(base),
        is_pointer: has(marks, "*") || word(rest, 0) == "[",
        is_reference: has(marks, "&"),
        is_const: has(before_star.unwrap_or_default(), "const"),
    }
}

/// The pieces of a name such as `d_inputImage2`, in lower case.
pub(super) fn pieces_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// Whether a piece of `name`, with or without its last digits, is one of these `words`.
pub(super) fn sounds_like(name: &str, words: &str) -> bool {
    let is_among = |own: &str| words.split(' ').any(|word| word == own);
    (pieces_of(name).iter())
        .any(|own| is_among(own) || is_among(own.trim_end_matches(char::is_numeric)))
}
