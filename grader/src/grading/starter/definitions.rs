//! A file cut into its definitions, each of which is the harness's or the team's to write.

use std::collections::HashSet;

use crate::model::rubric::Part;
use crate::model::tokens::{self, Token};

/// A function, or anything else with braces outside one.
pub(in crate::grading) struct Definition<'t> {
    /// Empty unless it is a function.
    pub name: &'t str,
    /// The namespaces around it, outermost first.
    pub scope: Vec<&'t str>,
    tokens: Vec<Token<'t>>,
    /// The index of its first token in the file.
    start: usize,
    opening: usize,
    /// Whether the rubric calls it.
    pub is_launcher: bool,
    /// Whether it is `main`, or follows the launchers and is there for `main`.
    pub is_harness: bool,
}

impl<'t> Definition<'t> {
    pub fn tokens(&self) -> &[Token<'t>] {
        &self.tokens
    }

    /// The indices of its tokens in the file.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.tokens.len()
    }

    /// The index of its opening brace among its own tokens.
    pub fn opening(&self) -> usize {
        self.opening
    }

    /// What lies between its braces.
    pub fn body(&self) -> &[Token<'t>] {
        let inside = self.opening + 1..self.tokens.len() - 1;
        self.tokens.get(inside).unwrap_or_default()
    }

    pub fn words(&self) -> impl Iterator<Item = &'t str> {
        self.tokens.iter().map(|token| token.text)
    }

    /// Whether the two differ only in comments and spacing.
    pub fn is_same_as(&self, other: &Definition<'_>) -> bool {
        self.words().eq(other.words())
    }
}

/// The most definitions that are looked at. A real file has a few dozen.
const MOST: usize = 1000;

/// The most namespaces that are kept of a definition's name.
const MOST_SCOPES: usize = 8;

/// The definitions in `text`, which is the file of `part`.
pub(super) fn read<'t>(text: &'t str, part: &Part) -> Vec<Definition<'t>> {
    let mut all = cut(&tokens::read([text]).code);
    let arguments = part.cases.iter().flat_map(|case| &case.harness.arguments);
    let sizes = arguments.filter_map(|argument| argument.bytes.as_deref());
    let calls = tokens::read(
        part.cases
            .iter()
            .map(|case| case.call.as_str())
            .chain(sizes),
    )
    .code;
    for definition in &mut all {
        definition.is_launcher = calls.iter().any(|word| word.text == definition.name);
    }
    let after = all.iter().rposition(|it| it.is_launcher);
    let mut wanted = HashSet::from(["main"]);
    // C++ defines a helper before its caller, so one pass from the end finds them all.
    for (index, definition) in all.iter_mut().enumerate().rev() {
        let may_be = definition.name == "main" || Some(index) > after;
        if may_be && wanted.contains(definition.name) {
            definition.is_harness = true;
            wanted.extend(definition.words());
        }
    }
    all
}

pub(in crate::grading) fn cut<'t>(code: &[Token<'t>]) -> Vec<Definition<'t>> {
    let (mut all, mut start, mut at) = (Vec::new(), 0, 0);
    let mut scopes: Vec<&[Token<'t>]> = Vec::new();
    while let Some(token) = code.get(at).filter(|_| all.len() < MOST) {
        let head = &code[start..at];
        match token.text {
            "{" if !opens_a_scope(head) => {
                let end = closing(code, at);
                all.push(Definition {
                    name: name(head),
                    scope: (scopes.iter().flat_map(|head| namespaces(head)))
                        .take(MOST_SCOPES)
                        .collect(),
                    start,
                    tokens: code[start..=end].to_vec(),
                    opening: head.len(),
                    is_launcher: false,
                    is_harness: false,
                });
                (start, at) = (end + 1, end);
            }
            "{" | "}" | ";" => {
                scopes.truncate(scopes.len().saturating_sub((token.text == "}").into()));
                scopes.extend((token.text == "{").then_some(head));
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    all
}

/// The names in `namespace a::b`.
fn namespaces<'t>(head: &[Token<'t>]) -> impl Iterator<Item = &'t str> {
    let words = head.iter().map(|token| token.text);
    let names = words.skip_while(|&word| word != "namespace").skip(1);
    names.filter(|&word| word != "::")
}

/// Whether a brace after `head` holds further definitions, as those of `namespace` and `extern "C"` do.
fn opens_a_scope(head: &[Token<'_>]) -> bool {
    matches!(head, [first, _] if first.text == "extern")
        || head.iter().any(|token| token.text == "namespace")
}

/// The index of the brace that closes the one at `opening`, or of the last token.
fn closing(code: &[Token<'_>], opening: usize) -> usize {
    let mut depth = 0;
    let closes = |&at: &usize| {
        depth += i32::from(code[at].text == "{") - i32::from(code[at].text == "}");
        depth == 0
    };
    (opening..code.len()).find(closes).unwrap_or(code.len() - 1)
}

/// The word before the last pair of round brackets. Earlier pairs are attributes'.
fn name<'t>(head: &[Token<'t>]) -> &'t str {
    let (mut depth, mut name) = (0, "");
    for pair in head.windows(2) {
        if pair[1].text == "(" && depth == 0 {
            name = pair[0].text;
        }
        depth += i32::from(pair[1].text == "(") - i32::from(pair[1].text == ")");
    }
    name
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::grading::rubric;
    use crate::strings::tests::seeded;

    #[test]
    fn the_harness_is_what_main_needs_after_the_launcher() {
        let text = "int shared() {} namespace lab { template <int> __global__ void __launch_bounds__(32) kernel(int (*f)()) { {} } }
            extern \"C\" { void launch_tma_copy() {} } void unused() {} struct S { int x; };
            void helper() { shared(); } int main() { helper(); launch_tma_copy(); }";
        let part = &rubric::load(None).unwrap().parts[3];
        let found = read(text, part);
        let names = |is_it: fn(&&Definition<'_>) -> bool| {
            Vec::from_iter(found.iter().filter(is_it).map(|it| it.name))
        };
        assert_eq!(names(|it| it.is_harness), ["helper", "main"]);
        assert_eq!(
            names(|it| !it.is_harness),
            ["shared", "kernel", "launch_tma_copy", "unused", ""]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_cut_into_pieces_that_do_not_overlap(text in "([{}();\"#\n é]|main|namespace|extern|/\\*){0,40}") {
            let code = tokens::read([text.as_str()]).code;
            let all = cut(&code);
            prop_assert!(all.iter().map(|it| it.tokens.len()).sum::<usize>() <= code.len());
            prop_assert!(all.iter().all(|it| it.body().len() < it.tokens.len()));
        }
    }
}
