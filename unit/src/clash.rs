//! Why a file might mean something else in a translation unit, inside a namespace and beside other
//! files' headers, than it does alone.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use crate::declaration::{Classes, DeclarationKind, Declared, OPERATOR};
use crate::lexer::{self, Kind};
use crate::library::{Entry, File, Library, declared_by};
use crate::outline::Role;
use crate::write::NAMESPACE_PREFIX;

/// Words whose effect does not stop at the end of a namespace, or that can tell it is there.
#[rustfmt::skip]
const UNCONFINED: &[&str] = &[
    "constructor", "__constructor__", "destructor", "__destructor__", "init_priority", "__init_priority__",
    "thread_local", "__thread", "typeid", "section", "__section__", "alias", "__alias__", "ifunc", "__ifunc__",
    "weak", "__weak__",
];

/// Functions that the system's templates call, and that a file may overload.
const CALLED_BY_THE_LIBRARY: [&str; 5] = [OPERATOR, "swap", "begin", "end", "get"];

/// Pragmas that govern one loop or one declaration.
const LOCAL_PRAGMAS: [&str; 3] = ["unroll", "nounroll", "nv_exec_check_disable"];

/// Why a file must be compiled alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Clash {
    /// It has something that a namespace does not confine.
    #[error("it has `{0}`, which a namespace does not confine")]
    Unconfined(String),
    /// In a namespace, its declaration would hide the system's and not meet it.
    #[error("it declares `{0}`, as a system header does")]
    Hides(String),
    /// Alone, a template finds this function through an argument of a global type; in a namespace,
    /// not.
    #[error("it declares `{0}` after a template that calls it")]
    Overloads(String),
    /// It would see a declaration that it does not see alone.
    #[error("it names `{0}`, which a header that it has not included by then declares")]
    Borrows(String),
}

/// The piece in which a file's own text first has each name.
#[derive(Default)]
struct Mentions<'t> {
    /// Other than as a member.
    plain: HashMap<&'t str, usize>,
    /// In a way that can look into a namespace: qualified, or called with arguments.
    deep: HashMap<&'t str, usize>,
    /// Called in a template, which looks the name up again when it is instantiated.
    in_templates: HashMap<&'t str, usize>,
    opens_namespaces: bool,
}

impl<'t> Mentions<'t> {
    fn add(&mut self, text: &'t str, position: usize) {
        let (mut tokens, mut before) = (lexer::code(text), "");
        let is_template = lexer::words(text).any(|word| matches!(word, "template" | "auto"));
        while let Some(token) = tokens.next() {
            if token.kind == Kind::Word && !matches!(before, "." | "->") {
                self.plain.entry(token.text).or_insert(position);
                let mut after = tokens.clone().map(|next| next.text);
                if before == "::" || (after.next() == Some("(") && after.next() != Some(")")) {
                    self.deep.entry(token.text).or_insert(position);
                }
                if is_template
                    && tokens
                        .clone()
                        .next()
                        .is_some_and(|next| matches!(next.text, "(" | "<"))
                {
                    self.in_templates.entry(token.text).or_insert(position);
                }
                self.opens_namespaces |= (before, token.text) == ("using", "namespace");
            }
            before = token.text;
        }
    }

    fn first(&self, name: &str, entry: &Entry<'_>) -> Option<usize> {
        let is_in_sight = entry.piece.is_global || self.opens_namespaces;
        let mentions = if is_in_sight { &self.plain } else { &self.deep };
        mentions.get(name).copied()
    }
}

/// One file's view of the library.
struct View<'l, 't> {
    library: &'l Library<'l, 't>,
    member: usize,
    file: &'l File<'l, 't>,
    /// The entries that it needs alone.
    reached: OnceCell<Vec<bool>>,
    /// The piece at which the file first has each entry.
    positions: Vec<Option<usize>>,
    mentions: Mentions<'t>,
}

impl<'t> Library<'_, 't> {
    /// Why the file at this index cannot be in a translation unit of `members`, if it cannot.
    pub fn clash(&self, member: usize, members: &[usize]) -> Option<Clash> {
        let file = self.files.get(member)?;
        let mut view = View {
            library: self,
            member,
            file,
            reached: OnceCell::new(),
            positions: vec![None; self.entries.len()],
            mentions: Mentions::default(),
        };
        for (position, (piece, entry)) in file.pieces.iter().zip(&file.entries).enumerate() {
            if let Some(index) = *entry {
                view.positions[index].get_or_insert(position);
            } else if piece.is_own {
                view.mentions.add(piece.text, position);
            }
        }
        let unconfined = file.own().find_map(|piece| unconfined(piece.text));
        unconfined
            .map(|what| Clash::Unconfined(what.into()))
            .or_else(|| view.hidden())
            .or_else(|| {
                view.borrowed(&self.present(members))
                    .map(|name| Clash::Borrows(name.into()))
            })
    }
}

fn unconfined(text: &str) -> Option<&str> {
    let (mut before, mut depth, mut attribute) = ("", 0, None);
    for token in lexer::Lexer::new(text) {
        depth += token.nesting();
        if token.text.starts_with("__attribute") || (before, token.text) == ("gnu", "::") {
            attribute = Some(depth);
        }
        let found = match token.kind {
            Kind::Directive => token.text.strip_prefix("#pragma").is_some_and(|pragma| {
                lexer::words(pragma)
                    .next()
                    .is_none_or(|name| !LOCAL_PRAGMAS.contains(&name))
            }),
            Kind::Word if matches!(token.text, "asm" | "__asm" | "__asm__") => depth == 0,
            Kind::Word if matches!(token.text, "section" | "alias" | "weak") => attribute.is_some(),
            Kind::Word => {
                UNCONFINED.contains(&token.text) || token.text.starts_with(NAMESPACE_PREFIX)
            }
            Kind::Literal => before == "extern",
            // The outline does not read digraphs, so a brace could hide in one.
            Kind::Mark => matches!((before, token.text), ("<", "%") | ("%", ">")),
        };
        if found {
            return Some(token.text);
        }
        if token.nesting() < 0 && attribute.is_some_and(|outer| depth <= outer) {
            attribute = None;
        }
        before = token.text;
    }
    None
}

/// What `text` declares with `extern`, which inside a function too names a member of the namespace.
fn external_names(text: &str) -> Vec<&str> {
    let (mut tokens, mut names) = (lexer::code(text), Vec::new());
    while let Some(start) = tokens.find(|token| token.text == "extern")
        && let Some(end) = tokens.find(|token| token.text == ";")
    {
        names
            .extend(Declared::read(&text[start.start..end.end()], None, &Classes::default()).names);
    }
    names
}

impl<'t> View<'_, 't> {
    /// The entries of this name that the file has.
    fn has(&self, name: &str) -> impl Iterator<Item = &Entry<'t>> {
        let own = self.library.named(name).iter();
        own.filter(|&&index| self.positions[index].is_some())
            .map(|&index| &self.library.entries[index])
    }

    fn hidden(&self) -> Option<Clash> {
        let pieces = self.file.pieces.iter().enumerate();
        for (position, piece) in
            pieces.filter(|(_, piece)| piece.is_own && piece.role != Role::Pragma)
        {
            let Declared {
                mut names, kind, ..
            } = declared_by(piece, &Classes::default());
            let is_called_earlier = |name: &&&str| {
                let call = self.mentions.in_templates.get(**name);
                CALLED_BY_THE_LIBRARY.contains(name) || call.is_some_and(|&call| call < position)
            };
            if let Some(name) = names
                .iter()
                .find(is_called_earlier)
                .filter(|_| kind == DeclarationKind::Overload)
            {
                return Some(Clash::Overloads((*name).into()));
            }
            let is_nameless = piece.role != Role::Declaration
                || matches!(
                    lexer::code(piece.text).next().map(|token| token.text),
                    Some(";" | "static_assert" | "using")
                );
            if names.is_empty() && !is_nameless {
                let start = piece.text.lines().next().unwrap_or_default();
                return Some(Clash::Unconfined(start.into()));
            }
            names.extend(external_names(piece.text));
            let is_taken = |name: &&str| {
                self.has(name)
                    .any(|entry| entry.piece.is_global || self.mentions.opens_namespaces)
            };
            if let Some(name) = names.into_iter().find(is_taken) {
                return Some(Clash::Hides(name.into()));
            }
        }
        None
    }

    /// Whether only other files define the class of this name, so that this one has no such value.
    fn is_foreign_class(&self, name: &str, position: usize) -> bool {
        let mut definitions = (self.library.named(name).iter())
            .filter(|&&index| self.library.entries[index].declared.kind == DeclarationKind::Class)
            .peekable();
        definitions.peek().is_some() && definitions.all(|&index| !self.sees(index, position))
    }

    fn sees(&self, index: usize, position: usize) -> bool {
        self.positions[index].is_some_and(|declared| declared < position)
    }

    /// Whether the entry cannot be chosen at `position`, being for a class that is unknown there or
    /// that the file never reaches.
    fn is_idle(&self, entry: &Entry<'_>, position: usize) -> bool {
        let mut words = entry.declared.signature.iter();
        let is_unreached = |class: &&str| {
            let reached = self
                .reached
                .get_or_init(|| self.library.reachable(&[self.member]).kept);
            self.library
                .named(class)
                .iter()
                .all(|&index| !reached[index])
        };
        words.any(|word| self.is_foreign_class(word, position))
            || entry.declared.needs.iter().any(is_unreached)
    }

    fn borrowed(&self, present: &[bool]) -> Option<&'t str> {
        let entries = &self.library.entries;
        let mut aliased = Vec::new();
        for (index, entry) in entries
            .iter()
            .enumerate()
            .filter(|&(index, _)| present[index])
        {
            for &name in &entry.declared.names {
                // Any expression may use an operator, but a suffix such as `ms` must be in sight.
                let first = match name {
                    OPERATOR if entry.piece.text.contains("operator\"\"") => {
                        (entry.piece.is_global || self.mentions.opens_namespaces)
                            .then_some(usize::MAX)
                    }
                    OPERATOR => Some(usize::MAX),
                    _ => self.mentions.first(name, entry),
                };
                let Some(position) = first else { continue };
                let is_known = || {
                    let mut others = self.library.named(name).iter();
                    others.any(|&other| self.sees(other, position))
                };
                if self.sees(index, position) {
                    if entry.declared.kind == DeclarationKind::Alias {
                        aliased.push((entry, position));
                    }
                } else if !(self.adds_nothing(entry, position) && is_known()) {
                    return Some(name);
                }
            }
        }
        // `stringstream` is declared long before the class that it stands for is defined.
        let mut followed = HashSet::default();
        while let Some((alias, position)) = aliased.pop() {
            for word in lexer::words(alias.piece.text).filter(|&word| followed.insert(word)) {
                if self.is_foreign_class(word, position) {
                    return Some(word);
                }
                let further = self
                    .has(word)
                    .filter(|entry| entry.declared.kind == DeclarationKind::Alias);
                aliased.extend(further.map(|entry| (entry, position)));
            }
        }
        None
    }

    /// Whether an entry changes nothing for a file that already knows its name.
    fn adds_nothing(&self, entry: &Entry<'_>, position: usize) -> bool {
        entry.piece.role == Role::Open
            || entry.declared.kind == DeclarationKind::Forward
            || self.is_idle(entry, position)
    }
}
