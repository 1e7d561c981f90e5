//! What the solution does with a pointer, as far as its text shows.

use super::source::{Function, Source};
use super::syntax::{Code, closing, expression, has, word};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Uses {
    pub is_read: bool,
    pub is_written: bool,
    /// As by `+=`.
    pub is_updated: bool,
    /// By an atomic.
    pub is_counted_in: bool,
    /// Whether it is the host's side of a copy.
    pub is_on_host: bool,
}

/// The most parameters that one pointer is followed through.
const MOST_FOLLOWED: usize = 64;

pub(super) fn uses(source: &Source<'_>, function: &Function<'_>, name: &str) -> Uses {
    let (mut uses, mut followed, mut next) = (Uses::default(), vec![(function, name)], 0);
    while let Some(&(function, name)) = followed.get(next).filter(|_| next < MOST_FOLLOWED) {
        next += 1;
        let names = aliases(function.body, name);
        for at in (0..function.body.len()).filter(|&at| names.contains(&function.body[at].text)) {
            uses.note_element(function.body, at);
        }
        for call in &function.calls {
            let arguments = call.arguments.iter().enumerate();
            for (place, _) in arguments.filter(|(_, it)| points_into(it, &names)) {
                let goes = |way| call.arguments.iter().any(|it| has(it, way));
                match (call.name.trim_end_matches("Async"), place) {
                    ("cudaMemset", 0) => uses.is_written = true,
                    ("cudaMemcpy", 0) => {
                        uses.is_written = true;
                        uses.is_on_host |= goes("cudaMemcpyDeviceToHost");
                    }
                    ("cudaMemcpy" | "cudaMemcpyToSymbol", 1) => {
                        uses.is_read = true;
                        uses.is_on_host |= goes("cudaMemcpyHostToDevice");
                        uses.is_on_host |= call.arguments.len() == 3;
                    }
                    (name, 0) if name.starts_with("atomic") => uses.is_counted_in = true,
                    _ => {}
                }
                let callee = source.callee(function, call);
                let inner = callee.and_then(|it| Some((it, it.parameters.get(place)?)));
                followed.extend(inner.map(|(callee, it)| (callee, it.name.as_str())));
            }
        }
    }
    uses
}

impl Uses {
    /// Takes note of the pointer at `at`, if an element of it is used there.
    fn note_element(&mut self, code: Code<'_>, at: usize) {
        let before = |back: usize| word(code, at.wrapping_sub(back));
        let mut end = match word(code, at + 1) {
            _ if matches!(before(1), "." | "->" | "&") => return,
            "[" => closing(code, at + 1).unwrap_or(at) + 1,
            _ if before(1) == "*" && matches!(before(2), ";" | "{" | "}" | ")" | "") => at + 1,
            _ => return,
        };
        while word(code, end) == "." {
            end += 2;
        }
        match word(code, end) {
            "=" => self.is_written = true,
            "+=" | "-=" | "*=" | "/=" | "|=" | "&=" | "^=" => self.is_updated = true,
            _ => self.is_read = true,
        }
    }
}

/// Whether `code` is an address in one of these arrays, and not an element of it.
fn points_into(code: Code<'_>, names: &[&str]) -> bool {
    (0..code.len()).any(|at| {
        names.contains(&code[at].text)
            && (word(code, at + 1) != "[" || word(code, at.wrapping_sub(1)) == "&")
    })
}

/// `name`, and the local pointers that are set from it.
fn aliases<'a>(code: Code<'a>, name: &'a str) -> Vec<&'a str> {
    let mut names = vec![name];
    for at in 1..code.len() {
        if matches!(code[at - 1].text, "*" | "auto" | "__restrict__")
            && word(code, at + 1) == "="
            && points_into(expression(code, at + 2), &names)
        {
            names.push(code[at].text);
        }
    }
    names
}
