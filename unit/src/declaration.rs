//! What one declaration declares. Naming too much is safe; too little is not.

use foldhash::HashSet;

use crate::lexer::{self, Kind, Token};

pub const CLASS_KEYS: [&str; 4] = ["struct", "class", "union", "enum"];

/// The name that stands for every operator.
pub const OPERATOR: &str = "operator";

#[rustfmt::skip]
const AFTER_PARAMETERS: [&str; 9] = [
    "const", "volatile", "__restrict", "__restrict__", "noexcept", "requires", "override", "final", "try",
];

/// Whether the parentheses after this word are its own, and no list of parameters.
pub fn takes_an_operand(word: &str) -> bool {
    matches!(
        word,
        "__attribute__" | "__attribute" | "__declspec" | "alignas" | "_Alignas"
    ) || matches!(word, "decltype" | "__decltype" | "__typeof__" | "__typeof")
        || matches!(word, "asm" | "__asm" | "__asm__" | "static_assert")
        || matches!(word, "noexcept" | "throw" | "explicit" | "requires")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeclarationKind {
    /// A class or an enumeration with its body.
    Class,
    /// A class without one.
    Forward,
    /// A function, or a template's specialisation or member: it adds to a name that others share.
    Overload,
    /// Another name for a type.
    Alias,
    /// A variable that may have a constructor to run.
    Object,
    /// Anything else.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Declared<'t> {
    pub kind: DeclarationKind,
    /// The names that lead to it. A member that is defined outside its class has the class's. With
    /// none, it is not understood.
    pub names: Vec<&'t str>,
    /// Classes without which it cannot be chosen: those that a specialisation or an operator
    /// template is for.
    pub needs: Vec<&'t str>,
    /// For a function, the classes that are its parameters' types. An argument may convert to one.
    pub takes: Vec<&'t str>,
    /// The words of its parameters, or of the arguments that it specialises on.
    pub signature: Vec<&'t str>,
    /// For a member that is defined outside its class, the names after the class's.
    pub member: Vec<&'t str>,
    /// Whether its first braces hold the members of a class.
    pub has_members: bool,
    /// How many times it says `template` before its name.
    pub templates: usize,
    /// Whether it is `extern template`, which says that a library has the compiled code.
    pub is_precompiled: bool,
    /// Whether a library's compiled code can stand for it. It cannot if it is a class or inline.
    pub is_linkable: bool,
}

/// A token, or a pair of brackets with all that is between them.
#[derive(Clone, Copy)]
struct Atom<'a, 't> {
    first: Token<'t>,
    inside: &'a [Token<'t>],
    is_group: bool,
}

impl<'t> Atom<'_, 't> {
    fn is(&self, text: &str) -> bool {
        self.first.text == text
    }

    fn is_angles(&self) -> bool {
        self.is_group && self.is("<")
    }

    fn word(&self) -> Option<&'t str> {
        (self.first.kind == Kind::Word).then_some(self.first.text)
    }

    fn words(&self) -> impl Iterator<Item = &'t str> {
        let words = self.inside.iter().filter(|token| token.kind == Kind::Word);
        words.map(|token| token.text)
    }
}

/// Groups `tokens`, and leaves attributes out. `None` if a `<` turns out to be no bracket.
fn atoms<'a, 't>(tokens: &'a [Token<'t>]) -> Option<Vec<Atom<'a, 't>>> {
    let (mut atoms, mut at, mut in_expression) = (Vec::<Atom<'_, '_>>::new(), 0, false);
    while let Some(&first) = tokens.get(at) {
        let word = atoms.last().and_then(Atom::word);
        let is_angle =
            first.text == "<" && !in_expression && word.is_some_and(|word| word != OPERATOR);
        let is_group = is_angle || first.nesting() > 0;
        let length = if is_group {
            group_length(&tokens[at..])?
        } else {
            1
        };
        let inside = tokens.get(at + 1..at + length - 1).unwrap_or_default();
        at += length;
        in_expression |= first.text == "=";
        let is_requirement = first.text == "requires"
            && (atoms.last()).is_some_and(|atom| matches!(atom.first.text, "requires" | "&" | "|"));
        if is_requirement && !in_expression {
            at += group_length(&tokens[at..])?;
            if tokens.get(at)?.text == "{" {
                at += group_length(&tokens[at..])?;
            }
        } else if first.text == "(" && word.is_some_and(takes_an_operand) {
            atoms.pop();
        } else if first.text != "[" || inside.first().is_none_or(|token| token.text != "[") {
            atoms.push(Atom {
                first,
                inside,
                is_group,
            });
        }
    }
    Some(atoms)
}

/// How many tokens the brackets that begin `tokens` span.
fn group_length(tokens: &[Token<'_>]) -> Option<usize> {
    let (mut depth, mut angles) = (0, 0);
    for (index, token) in tokens.iter().enumerate() {
        depth += token.nesting();
        if depth == 0 && token.text == "<" {
            let is_comparison = tokens
                .get(index + 1)
                .is_some_and(|next| matches!(next.text, "<" | "=") && next.start == token.end());
            let follows_name = index == 0 || tokens[index - 1].kind == Kind::Word;
            angles += isize::from(index == 0 || (follows_name && !is_comparison));
        } else if depth == 0 && token.text == ">" {
            angles -= 1;
        }
        if depth == 0 && angles == 0 {
            return Some(index + 1);
        }
    }
    None
}

/// The classes that are whole items of a list, such as `b` in `(const a::b<c> &x, d<e>::f y)`.
/// With `templates_only`, only those that take arguments: nothing converts to one of them while its
/// arguments are deduced.
fn classes_in<'t>(
    list: &Atom<'_, 't>,
    classes: &Classes<'t>,
    templates_only: bool,
) -> Vec<&'t str> {
    let atoms = atoms(list.inside).unwrap_or_default();
    let whole = |(index, atom): (usize, &Atom<'_, 't>)| {
        let has_arguments = atoms.get(index + 1).is_some_and(Atom::is_angles);
        let next = atoms.get(index + 1 + usize::from(has_arguments));
        let ends = next.is_none_or(|next| !matches!(next.first.text, "::" | "(" | "{"));
        atom.word()
            .filter(|word| ends && classes.contains(word) && (has_arguments || !templates_only))
    };
    let required = atoms.iter().take_while(|atom| !atom.is("="));
    required.enumerate().filter_map(whole).collect()
}

/// Where the inside of a declaration's first pair of braces begins and ends in its text.
pub type Braces = Option<(usize, usize)>;

/// The names of the classes that have been declared so far.
pub type Classes<'t> = HashSet<&'t str>;

struct Reading<'a, 't> {
    atoms: Vec<Atom<'a, 't>>,
    classes: &'a Classes<'t>,
    /// Whether it defines no variable that is of use without being named.
    is_inert: bool,
    declared: Declared<'t>,
}

impl<'t> Declared<'t> {
    pub fn read(text: &'t str, braces: Braces, classes: &Classes<'t>) -> Self {
        // Most of the text is in bodies, and only an enumeration's declares anything outside itself.
        let (open, close) = braces.unwrap_or((text.len(), text.len()));
        let mut tokens: Vec<_> = lexer::code(&text[..open]).collect();
        let is_enumeration = tokens.iter().any(|token| token.text == "enum");
        tokens.extend(lexer::code(
            &text[if is_enumeration { open } else { close }..],
        ));
        let mut reading = Reading {
            atoms: atoms(&tokens).unwrap_or_default(),
            classes,
            is_inert: false,
            declared: Self::default(),
        };
        reading.read();
        reading.declared
    }
}

impl<'t> Reading<'_, 't> {
    fn text(&self, at: usize) -> &'t str {
        self.atoms.get(at).map_or(";", |atom| atom.first.text)
    }

    fn has(&self, words: &[&str]) -> bool {
        self.atoms
            .iter()
            .any(|atom| words.contains(&atom.first.text))
    }

    /// The first of `marks` from `at` on, or the end.
    fn find(&self, at: usize, marks: &[&str]) -> usize {
        (at..self.atoms.len())
            .find(|&index| marks.contains(&self.text(index)))
            .unwrap_or(self.atoms.len())
    }

    fn read(&mut self) {
        self.is_inert = self.has(&["extern", "typedef", "const", "constexpr", "namespace"]);
        self.declared.is_precompiled = (self.text(0), self.text(1)) == ("extern", "template");
        self.declared.is_linkable =
            !self.has(&["inline", "constexpr", "extern", "auto"]) && !self.has(&CLASS_KEYS);
        let mut at = 0;
        while at < self.atoms.len() {
            at = match self.text(at) {
                "template" => {
                    self.declared.templates += 1;
                    at + 1
                }
                "using" if self.text(at + 1) == "namespace" => return,
                "using" => return self.using(at + 1),
                key if CLASS_KEYS.contains(&key) => self.class(at),
                "(" => self.nested_declarator(at),
                _ if self.atoms[at].word().is_some() => self.declarator(at),
                _ => at + 1,
            };
        }
        if self.has(&["typedef"]) && self.declared.kind != DeclarationKind::Class {
            self.declared.kind = DeclarationKind::Alias;
        }
    }

    fn using(&mut self, at: usize) {
        self.declared.kind = DeclarationKind::Alias;
        if self.has(&[OPERATOR]) {
            return self.declared.names.push(OPERATOR);
        }
        let last = (at..self.find(at, &["="])).filter(|&index| self.text(index + 1) != "::");
        let names: Vec<_> = last.filter_map(|index| self.atoms[index].word()).collect();
        self.declared.names.extend(names);
    }

    /// Reads `a<b>::c<d>`, and gives its last word, the first qualifier that is a class, and its end.
    fn path(&self, mut at: usize) -> (usize, Option<&'t str>, usize) {
        let mut class = None;
        loop {
            let end = at + 1 + usize::from(self.atoms.get(at + 1).is_some_and(Atom::is_angles));
            if self.text(end) != "::" || self.text(at) == OPERATOR {
                return (at, class, end);
            }
            class = class.or(Some(self.text(at)).filter(|word| self.classes.contains(word)));
            at = end + 1 + usize::from(matches!(self.text(end + 1), "~" | "template"));
        }
    }

    /// Records the path that begins at `at` as declared.
    fn declare(&mut self, at: usize, kind: DeclarationKind) {
        let (last, class, end) = self.path(at);
        self.declared.names.push(class.unwrap_or(self.text(last)));
        if class.is_some() {
            let path = self
                .atoms
                .iter()
                .take(last + 1)
                .skip(at)
                .filter_map(Atom::word);
            let inner = path.skip_while(|&word| Some(word) != class).skip(1);
            self.declared.member = inner.filter(|&word| word != "template").collect();
        }
        let is_specialisation = end > last + 1 && class.is_none();
        if is_specialisation {
            let arguments = &self.atoms[last + 1];
            self.declared.signature.extend(arguments.words());
            self.declared.needs = classes_in(arguments, self.classes, false);
        }
        if class.is_some() || is_specialisation {
            self.declared.kind = DeclarationKind::Overload;
        } else if self.declared.kind != DeclarationKind::Class || kind == DeclarationKind::Object {
            self.declared.kind = kind;
        }
    }

    fn class(&mut self, key: usize) -> usize {
        let is_scoped = CLASS_KEYS.contains(&self.text(key + 1));
        let mut at = key + 1 + usize::from(is_scoped);
        if self.atoms.get(at).is_some_and(|atom| atom.word().is_some()) {
            let (last, _, end) = self.path(at);
            match self.text(end) {
                "{" | ":" | "final" => self.declare(at, DeclarationKind::Class),
                ";" => self.declare(at, DeclarationKind::Forward),
                // `struct a *b` declares `a` if nothing else has.
                _ => {
                    self.declared.names.push(self.text(last));
                    return end;
                }
            }
            at = end;
        }
        let body = self.find(at, &["{"]);
        self.declared.has_members |=
            self.text(key) != "enum" && body == self.find(0, &["{"]) && body < self.atoms.len();
        if let Some(body) = self.atoms.get(body)
            && self.text(key) == "enum"
            && !is_scoped
        {
            let (mut depth, mut before) = (0, ",");
            for token in body.inside {
                if depth == 0 && before == "," {
                    self.declared.names.push(token.text);
                }
                (depth, before) = (depth + token.nesting(), token.text);
            }
        }
        body + 1
    }

    /// `(*name)(int)`, or `(name)(int)`.
    fn nested_declarator(&mut self, at: usize) -> usize {
        let is_constraint = at > 0 && matches!(self.text(at - 1), "&" | "|");
        if is_constraint && !matches!(self.text(at + 1), "(" | "[") {
            return at + 1;
        }
        self.declared.names.extend(self.atoms[at].words());
        self.find(at, &[","])
    }

    fn declarator(&mut self, at: usize) -> usize {
        let (last, class, end) = self.path(at);
        if self.text(last) == OPERATOR {
            self.declare(at, DeclarationKind::Overload);
            // The first parentheses of `operator()` are part of its name.
            if let Some(list) = self.atoms.get(self.find(last + 2, &["("])) {
                self.declared.takes = classes_in(list, self.classes, false);
                if class.is_none() {
                    self.declared.signature.extend(list.words());
                }
                if class.is_none() && self.declared.templates > 0 {
                    self.declared.needs = classes_in(list, self.classes, true);
                }
            }
            return self.atoms.len();
        }
        match self.text(end) {
            "(" if self.is_nested(end) => end,
            // A type such as `_Atomic(int)`.
            "(" if self.is_declarator(end + 1) => end + 1,
            "(" => {
                self.declare(at, DeclarationKind::Overload);
                self.declared.signature.extend(self.atoms[end].words());
                self.declared.takes = classes_in(&self.atoms[end], self.classes, false);
                let next = self.find(end, &[",", ":", "->", "{"]);
                if self.text(next) == "," {
                    next
                } else {
                    self.atoms.len()
                }
            }
            "[" | "=" | "," | ";" | "{" => {
                let is_inert = self.declared.templates > 0 || self.is_inert;
                self.declare(
                    at,
                    if is_inert {
                        DeclarationKind::Other
                    } else {
                        DeclarationKind::Object
                    },
                );
                self.find(end, &[","])
            }
            _ => end,
        }
    }

    /// Whether a declarator begins at `at`, and not what may follow a function's parameters.
    fn is_declarator(&self, at: usize) -> bool {
        let word = self.atoms.get(at).and_then(Atom::word);
        self.text(at) == "*" || word.is_some_and(|word| !AFTER_PARAMETERS.contains(&word))
    }

    /// Whether the parentheses at `at` hold a declarator, and not parameters.
    fn is_nested(&self, at: usize) -> bool {
        let first = self.atoms[at].inside.first();
        first.is_some_and(|token| matches!(token.text, "*" | "&"))
            || matches!(self.text(at + 1), "(" | "[")
    }
}
