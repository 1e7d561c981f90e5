//! A preprocessed file, cut into the declarations and scopes at namespace level.

use std::hash::{BuildHasher, Hasher};
use std::iter::Peekable;
use std::ops::Range;

use foldhash::quality::FixedState;

use crate::declaration::{Braces, CLASS_KEYS, takes_an_operand};
use crate::lexer::{self, Kind, Lexer, Token};

/// Pragmas that speak of the declaration after them, and so must go wherever it goes.
const ATTACHED: [&str; 4] = [
    "nv_exec_check_disable",
    "hd_warning_disable",
    "nv_abi",
    "omp",
];

/// The file's brackets do not match, or it ends inside a declaration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the preprocessed text is not a series of whole declarations")]
pub struct Unreadable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// `namespace a {` or `extern "C" {`.
    Open,
    Close,
    Pragma,
    Declaration,
}

/// A line, as a line marker names it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place<'t> {
    pub line: usize,
    /// With its quotes.
    pub file: &'t str,
    pub flags: &'t str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece<'t> {
    pub role: Role,
    pub text: &'t str,
    pub place: Place<'t>,
    /// Whether it is the file's own, and not a system header's.
    pub is_own: bool,
    /// Whether a plain name can find it from the global namespace.
    pub is_global: bool,
    /// The name that qualifies it: that of the innermost namespace which is not inline.
    pub qualifier: &'t str,
    /// A hash of its tokens, its namespaces and, unless it declares a type, its linkage. Which
    /// `extern "C"` blocks surround a header depends on the header that first included it.
    pub identity: u64,
    pub braces: Braces,
}

/// The extent of one declaration or opening.
pub(crate) struct Extent {
    role: Role,
    pub range: Range<usize>,
    pub braces: Braces,
    /// A hash of its tokens.
    identity: u64,
}

/// An open pair of braces at namespace level.
#[derive(Clone, Copy)]
struct Scope<'t> {
    is_own: bool,
    is_global: bool,
    qualifier: &'t str,
    /// The identity of the innermost namespace.
    namespace: u64,
    has_c_linkage: bool,
}

/// One preprocessed file. A header is the system's if it was included by an absolute path. So is
/// whatever the main file declares before it includes a file of its own.
#[derive(Debug)]
pub struct Outline<'t> {
    pub(crate) pieces: Vec<Piece<'t>>,
    /// [`Reader::includes`] at the end.
    includes: Vec<bool>,
}

struct Reader<'t> {
    text: &'t str,
    tokens: Peekable<Lexer<'t>>,
    /// The place of the byte at `counted`.
    place: Place<'t>,
    counted: usize,
    /// For the main file and each that is being included, whether it is the file's own.
    includes: Vec<bool>,
}

impl<'t> Outline<'t> {
    /// Reads the output of `g++ -E`.
    pub fn read(text: &'t str) -> Result<Self, Unreadable> {
        Self::read_on(Vec::new(), Reader::new(text))
    }

    /// The outline of this file and then `text`, which begins with a line marker. Files that start
    /// alike need that start read only once.
    pub fn followed_by(&self, text: &'t str) -> Result<Self, Unreadable> {
        let reader = Reader {
            includes: self.includes.clone(),
            ..Reader::new(text)
        };
        Self::read_on(self.pieces.clone(), reader)
    }

    fn read_on(mut pieces: Vec<Piece<'t>>, mut reader: Reader<'t>) -> Result<Self, Unreadable> {
        let (text, mut scopes) = (reader.text, Vec::<Scope<'_>>::new());
        while let Some(first) = reader.tokens.next() {
            if reader.follow_marker(first) {
                continue;
            }
            let (place, outer) = (reader.place_of(first), scopes.last().copied());
            let mut piece = Piece {
                role: Role::Pragma,
                text: first.text,
                place,
                is_own: reader.includes.last() == Some(&true)
                    || outer.is_some_and(|scope| scope.is_own),
                is_global: outer.is_none_or(|scope| scope.is_global),
                qualifier: outer.map_or("", |scope| scope.qualifier),
                identity: outer.map_or(0, |scope| scope.namespace),
                braces: None,
            };
            let has_c_linkage = outer.is_some_and(|scope| scope.has_c_linkage);
            if outer.is_some_and(|scope| scope.is_own != piece.is_own) {
                return Err(Unreadable);
            }
            if first.text == "}" {
                scopes.pop().ok_or(Unreadable)?;
                piece.role = Role::Close;
            } else if first.kind != Kind::Directive || is_attached(first.text) {
                let extent = reader.finish(first, piece.identity)?;
                (piece.role, piece.text) = (extent.role, &text[extent.range]);
                (piece.identity, piece.braces) = (extent.identity, extent.braces);
            }
            if piece.role == Role::Open {
                let is_linkage = piece.text.starts_with("extern");
                scopes.push(Scope {
                    is_own: piece.is_own,
                    is_global: piece.is_global && is_transparent(piece.text),
                    qualifier: qualifier_inside(&piece),
                    namespace: if is_linkage {
                        outer.map_or(0, |scope| scope.namespace)
                    } else {
                        piece.identity
                    },
                    has_c_linkage: if is_linkage {
                        piece.text.contains("\"C\"")
                    } else {
                        has_c_linkage
                    },
                });
            } else if has_c_linkage && !declares_a_type(piece.text) {
                piece.identity = !piece.identity;
            }
            pieces.push(piece);
        }
        let includes = reader.includes;
        scopes
            .is_empty()
            .then_some(Self { pieces, includes })
            .ok_or(Unreadable)
    }
}

/// Where each declaration lies in the body of a class.
pub(crate) fn declarations_in(body: &str) -> Result<Vec<Extent>, Unreadable> {
    let (mut reader, mut found) = (Reader::new(body), Vec::new());
    while let Some(first) = reader.tokens.next() {
        let is_label = matches!(first.text, "public" | "protected" | "private" | ":");
        if !is_label && (first.kind != Kind::Directive || is_attached(first.text)) {
            found.push(reader.finish(first, 0)?);
        }
    }
    Ok(found)
}

fn is_attached(pragma: &str) -> bool {
    let name = pragma.split_whitespace().nth(1);
    name.is_some_and(|name| ATTACHED.contains(&name))
}

fn declares_a_type(text: &str) -> bool {
    let first = lexer::words(text).find(|&word| word != "__extension__");
    first.is_some_and(|word| word == "typedef" || CLASS_KEYS.contains(&word))
}

fn is_transparent(opening: &str) -> bool {
    opening.starts_with("extern")
        || opening.starts_with("inline")
        || opening.trim_end_matches('{').trim() == "namespace"
}

fn qualifier_inside<'t>(opening: &Piece<'t>) -> &'t str {
    let path = lexer::code(opening.text).take_while(|token| !token.text.starts_with("__attribute"));
    let name = path.filter(|token| token.kind == Kind::Word).last();
    (name.filter(|_| !is_transparent(opening.text))).map_or(opening.qualifier, |name| name.text)
}

/// What has been seen of a declaration outside its brackets.
#[derive(Default)]
struct Head {
    is_template: bool,
    is_namespace: bool,
    has_class_key: bool,
    has_parameters: bool,
    /// The next braces belong to a `requires` expression.
    in_requirement: bool,
}

impl Head {
    fn note(&mut self, before: &str, token: &str) {
        match token {
            "template" => self.is_template = true,
            "namespace" => self.is_namespace = true,
            "requires" => self.in_requirement = matches!(before, "requires" | "&" | "|"),
            "(" => self.has_parameters |= !takes_an_operand(before),
            _ => self.has_class_key |= CLASS_KEYS.contains(&token),
        }
    }

    /// Whether the declaration goes on with `next`, after a closing brace.
    fn continues(&mut self, next: Token<'_>) -> bool {
        std::mem::take(&mut self.in_requirement)
            || next.text == "catch"
            || (next.kind == Kind::Mark && !matches!(next.text, "::" | "[" | "}" | "~"))
            || (self.has_class_key && !self.has_parameters && !self.is_template)
    }
}

impl<'t> Reader<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            text,
            tokens: Lexer::new(text).peekable(),
            place: Place::default(),
            counted: 0,
            includes: vec![false],
        }
    }

    /// Takes note of `token` if it is a line marker, such as `# 12 "/usr/include/a.h" 1 3`.
    fn follow_marker(&mut self, token: Token<'t>) -> bool {
        let marker = || {
            let (line, rest) = token.text.strip_prefix("# ")?.split_once(' ')?;
            let (file, flags) = rest.split_at(rest.rfind('"')? + 1);
            Some((line.parse::<u32>().ok()?, file, flags))
        };
        let Some((line, file, mut flags)) = marker() else {
            return false;
        };
        if let Some(rest) = flags.strip_prefix(" 1") {
            let is_own = !file.starts_with("\"/");
            self.includes[0] |= is_own;
            self.includes.push(is_own);
            flags = rest;
        } else if let Some(rest) = flags.strip_prefix(" 2") {
            self.includes.truncate(self.includes.len().max(2) - 1);
            flags = rest;
        }
        let line = line as usize;
        (self.place, self.counted) = (Place { line, file, flags }, token.end() + 1);
        true
    }

    fn place_of(&mut self, token: Token<'t>) -> Place<'t> {
        let passed = &self.text.as_bytes()[self.counted..token.start];
        self.place.line += passed.iter().filter(|&&byte| byte == b'\n').count();
        self.counted = token.start;
        self.place
    }

    /// The next token that is not a line marker, which stays to be read.
    fn peek(&mut self) -> Option<Token<'t>> {
        loop {
            let token = *self.tokens.peek()?;
            if !self.follow_marker(token) {
                return Some(token);
            }
            self.tokens.next();
        }
    }

    /// Whether the next tokens are `__attribute__((…));`, which belong to the class before them.
    fn only_attributes_follow(&self) -> bool {
        let mut depth = 0;
        let mut outside = self.tokens.clone().filter(|token| {
            depth += token.nesting();
            depth <= 0 && !matches!(token.text, "__attribute__" | ")")
        });
        outside.next().is_some_and(|token| token.text == ";")
    }

    /// Reads to the end of the declaration or opening that begins with `first`.
    fn finish(&mut self, first: Token<'t>, seed: u64) -> Result<Extent, Unreadable> {
        let mut hasher = FixedState::with_seed(seed).build_hasher();
        let (mut head, mut depth) = (Head::default(), 0);
        let (mut before, mut token) = ("", first);
        let (mut open, mut close) = (None, None);
        let role = loop {
            if token.kind == Kind::Directive && self.follow_marker(token) {
                token = self.tokens.next().ok_or(Unreadable)?;
                continue;
            }
            hasher.write(token.text.as_bytes());
            if depth == 0 {
                let is_linkage = first.text == "extern" && before.starts_with('"');
                match token.text {
                    ";" => break Role::Declaration,
                    "{" if head.is_namespace || is_linkage => break Role::Open,
                    "{" => open = open.or(Some(token.end() - first.start)),
                    text => head.note(before, text),
                }
            }
            depth += token.nesting();
            if depth < 0 {
                return Err(Unreadable);
            }
            if depth == 0 && token.text == "}" {
                close = close.or(Some(token.start - first.start));
                if !self.peek().is_some_and(|next| head.continues(next))
                    && !self.only_attributes_follow()
                {
                    break Role::Declaration;
                }
            }
            (before, token) = (token.text, self.tokens.next().ok_or(Unreadable)?);
        };
        Ok(Extent {
            role,
            range: first.start..token.end(),
            braces: open.zip(close).filter(|(open, close)| open <= close),
            identity: hasher.finish(),
        })
    }
}
