//! The functions, structs and constants of one CUDA file and of the files around it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::syntax::{self, Call, Code, Declared, closing, declared, has, split, word};
use crate::grading::starter::definitions;
use crate::model::tokens::{Kind, Tokens};

pub(super) struct Function<'a> {
    pub name: &'a str,
    /// Its name with its namespaces.
    pub path: String,
    pub returns: Declared,
    pub template: Vec<Declared>,
    pub parameters: Vec<Declared>,
    pub is_kernel: bool,
    pub is_host: bool,
    /// Whether it is in the file itself.
    pub is_own: bool,
    pub body: Code<'a>,
    pub calls: Vec<Call<'a>>,
}

/// Anything with a name outside all functions.
pub(super) struct Named<'a> {
    pub name: &'a str,
    pub code: Code<'a>,
    pub kind: Sort<'a>,
}

pub(super) enum Sort<'a> {
    Function,
    /// With what lies between its braces.
    Struct(Code<'a>),
    /// A constant or a macro, with what it stands for.
    Constant(Code<'a>),
    /// A `typedef` or a `using`, with the type that it stands for.
    Alias(String),
}

pub(super) struct Source<'a> {
    pub functions: Vec<Function<'a>>,
    pub named: Vec<Named<'a>>,
    /// How many of the lines are the file's own. They come first.
    pub own_lines: usize,
}

impl<'a> Source<'a> {
    pub fn read(tokens: &'a Tokens<'a>, own_lines: usize) -> Self {
        let (code, mut functions, mut named) = (&tokens.code, Vec::new(), Vec::new());
        let mut done = 0;
        for definition in definitions::cut(code) {
            let Range { start, end } = definition.range();
            named.extend(statements(&code[done..start]));
            let (whole, length) = (&code[start..end], definition.body().len());
            let (head, rest) = whole.split_at(definition.opening());
            let body = rest.get(1..=length).unwrap_or_default();
            done = end;
            if let Some(function) = function(head, definition.name) {
                let path = [&definition.scope[..], &[definition.name]].concat();
                named.push(Named {
                    name: definition.name,
                    code: whole,
                    kind: Sort::Function,
                });
                functions.push(Function {
                    path: path.join("::"),
                    is_own: whole[0].line < own_lines,
                    calls: syntax::calls(body),
                    body,
                    ..function
                });
            } else if let Some(at) = head
                .iter()
                .rposition(|it| matches!(it.text, "struct" | "class"))
                .filter(|_| !has(head, "enum"))
            {
                let is_typedef = has(head, "typedef");
                named.push(Named {
                    name: if is_typedef {
                        word(code, end)
                    } else {
                        head[at..]
                            .split(|it| it.text == ":")
                            .next()
                            .and_then(<[_]>::last)
                            .map_or("", |it| it.text)
                    },
                    code: whole,
                    kind: Sort::Struct(body),
                });
            } else if let Some(at) = head.iter().position(|it| matches!(it.text, "=" | "[")) {
                named.push(Named {
                    name: word(head, at.wrapping_sub(1)),
                    code: whole,
                    kind: Sort::Constant(rest),
                });
            }
        }
        named.extend(statements(&code[done..]));
        named.extend(tokens.macros.iter().map(|words| Named {
            name: word(words, 1),
            code: words,
            kind: Sort::Constant(words.get(2..).unwrap_or_default()),
        }));
        Self {
            functions,
            named,
            own_lines,
        }
    }

    pub fn find(&self, name: &str) -> Option<&Named<'a>> {
        self.named.iter().find(|it| it.name == name)
    }

    /// The function that `call` means in `caller`: the one in the nearest namespace.
    pub fn callee(&self, caller: &Function<'_>, call: &Call<'_>) -> Option<&Function<'a>> {
        let namesakes = self.functions.iter().filter(|it| it.name == call.name);
        namesakes.rev().max_by_key(|it| {
            let scope = it.path.strip_suffix(it.name).unwrap_or_default();
            let is_named = call.scope.is_some_and(|name| scope.contains(name));
            let is_near = caller.path.starts_with(scope);
            let fits = it.parameters.len() == call.arguments.len();
            (is_named, is_near, fits, scope.len())
        })
    }

    /// The first call of `function`, with the function that makes it.
    pub fn first_call(&self, function: &Function<'_>) -> Option<(&Function<'a>, &Call<'a>)> {
        let callers = self.functions.iter().filter(|it| it.path != function.path);
        let mut calls = callers.flat_map(|it| it.calls.iter().map(move |call| (it, call)));
        calls.find(|(caller, call)| {
            call.name == function.name
                && (self.callee(caller, call)).is_some_and(|it| it.path == function.path)
        })
    }

    /// The indices in `named` of all that these words need, and of all that those need in turn.
    pub fn needed<'w>(&self, words: impl IntoIterator<Item = &'w str>) -> BTreeSet<usize> {
        let index = |word: &str| self.named.iter().position(|it| it.name == word);
        let mut waiting: Vec<_> = words.into_iter().filter_map(index).collect();
        let mut found = BTreeSet::new();
        while let Some(at) = waiting.pop() {
            if found.insert(at) {
                let words = self.named[at]
                    .code
                    .iter()
                    .filter(|it| it.kind == Kind::Word);
                waiting.extend(words.filter_map(|it| index(it.text)));
            }
        }
        found
    }
}

/// The function with this head, as far as the head tells.
fn function<'a>(head: Code<'a>, name: &'a str) -> Option<Function<'a>> {
    let is_name = |&at: &usize| head[at].text == name && word(head, at + 1) == "(";
    let at = (0..head.len()).rfind(is_name)?;
    if matches!(name, "alignas" | "__align__" | "__attribute__") {
        return None;
    }
    let list = |opening: usize| {
        let end = closing(head, opening)?;
        let all = split(&head[opening + 1..end], ",", true).into_iter();
        let all = all.filter(|it| syntax::text(it) != "void");
        Some((all.collect::<Vec<_>>(), end + 1))
    };
    let (template, start) = match (word(head, 0), word(head, 1)) {
        ("template", "<") => list(1)?,
        _ => (Vec::new(), 0),
    };
    let of_template = |code: Code<'_>| match word(code, 0) {
        "typename" | "class" => Declared {
            name: word(code, 1).into(),
            ..Declared::default()
        },
        _ => declared(code),
    };
    let is_kernel = has(head, "__global__");
    Some(Function {
        name,
        path: String::new(),
        returns: declared(head.get(start..=at)?),
        template: template.into_iter().map(of_template).collect(),
        parameters: list(at + 1)?.0.into_iter().map(declared).collect(),
        is_kernel,
        is_host: !is_kernel && (has(head, "__host__") || !has(head, "__device__")),
        is_own: false,
        body: &[],
        calls: Vec::new(),
    })
}

/// The constants and aliases among statements that have no braces.
pub(super) fn statements(code: Code<'_>) -> Vec<Named<'_>> {
    let mut named = Vec::new();
    for code in code.split(|token| matches!(token.text, ";" | "{" | "}")) {
        let mut add = |name, kind| named.push(Named { name, code, kind });
        match code {
            [first, of @ .., name] if first.text == "typedef" => {
                add(name.text, Sort::Alias(syntax::text(of)));
            }
            [first, name, is, of @ ..] if (first.text, is.text) == ("using", "=") => {
                add(name.text, Sort::Alias(syntax::text(of)));
            }
            _ => {
                for at in (1..code.len()).filter(|&at| code[at].text == "=") {
                    let value = syntax::expression(code, at + 1);
                    add(code[at - 1].text, Sort::Constant(value));
                }
            }
        }
    }
    named
}
