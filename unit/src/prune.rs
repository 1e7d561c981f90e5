//! Which system declarations a translation unit can reach.
//!
//! A name in a file's own text keeps everything that goes by it, whatever its scope, so overloads and
//! specialisations stay together. A name that only the system's text has keeps less: a function that
//! takes a class waits until that class is mentioned too.

use std::collections::hash_map::Entry as Slot;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::declaration::{DeclarationKind, Declared, OPERATOR};
use crate::lexer::{self, Kind};
use crate::library::Library;
use crate::members::{self, Member};

/// What the language, or the code that nvcc generates, uses without the source naming it.
#[rustfmt::skip]
const IMPLICIT: &[&str] = &[
    OPERATOR, "initializer_list", "type_info", "begin", "end", "get", "tuple_size", "tuple_element",
    "strong_ordering", "weak_ordering", "partial_ordering", "coroutine_traits", "coroutine_handle",
    "size_t", "dim3", "uint3", "threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize",
    "cudaLaunchKernel", "cudaKernel_t", "atexit", "exit", "malloc", "free",
    "__nv_lambda_preheader_injection",
    // For the host's versions of CUDA's own maths functions.
    "__isnan", "__isnanf", "__isinf", "__isinff", "__finite", "__finitef", "__signbit", "__signbitf",
    "fabs", "floor", "fmod", "sqrt", "exp", "exp2", "log", "log1p", "log2", "sin", "cos", "erfc", "copysign",
    "sincos", "fma", "rint", "round", "ldexp", "memcpy",
];

/// Generated code also calls whatever begins with this.
const RUNTIME_PREFIX: &str = "__cuda";

/// What a translation unit needs of the library.
pub(crate) struct Reach {
    /// For each entry, whether it is needed.
    pub kept: Vec<bool>,
    /// By entry, the members of a class that are not, in order.
    pub unused: HashMap<usize, Vec<Range<usize>>>,
}

#[derive(Clone, Copy)]
enum Candidate {
    Entry(usize),
    /// An index into [`Search::members`].
    Member(usize),
}

/// The position of a file's own text, which is after every entry.
const OWN: usize = usize::MAX;

struct Search<'l, 'o, 't> {
    library: &'l Library<'o, 't>,
    present: Vec<bool>,
    kept: Vec<bool>,
    /// The members of the kept classes, each with its entry, until they are kept too.
    members: Vec<Option<(usize, Member<'t>)>>,
    /// Each name, with the first entry that has it.
    mentioned: HashMap<&'t str, usize>,
    /// The same for a namespace and a name after it.
    qualified: HashMap<[&'t str; 2], usize>,
    own_words: HashSet<&'t str>,
    /// By the name that each still lacks.
    waiting: HashMap<&'t str, Vec<Candidate>>,
    /// The entries that have waited only for a class that they take.
    passed_over: Vec<usize>,
    candidates: Vec<Candidate>,
}

impl<'t> Search<'_, '_, 't> {
    fn mention(&mut self, name: &'t str, position: usize) {
        match self.mentioned.entry(name) {
            Slot::Occupied(mut first) => *first.get_mut() = position.min(*first.get()),
            Slot::Vacant(first) => {
                first.insert(position);
                let named = self.library.named(name).iter();
                (self.candidates).extend(named.map(|&index| Candidate::Entry(index)));
                (self.candidates).extend(self.waiting.remove(name).unwrap_or_default());
            }
        }
    }

    fn read(&mut self, text: &'t str, position: usize) {
        let mut before = ["", ""];
        for token in lexer::code(text) {
            if token.kind == Kind::Word {
                // A member needs no declaration outside its class.
                let is_member = matches!(before[1], "." | "->");
                self.mention(token.text, if is_member { OWN } else { position });
                if let [qualifier, "::"] = before {
                    let is_global = self.library.named(qualifier).is_empty();
                    let qualifier = if is_global { "" } else { qualifier };
                    let first = self.qualified.entry([qualifier, token.text]).or_insert(OWN);
                    *first = position.min(*first);
                }
            }
            before = [before[1], token.text];
        }
    }

    fn lacking(&self, names: &[&'t str]) -> Option<&'t str> {
        (names.iter().copied()).find(|name| !self.mentioned.contains_key(name))
    }

    /// Whether a file's own text may call this, with arguments that convert to its parameters.
    fn is_called(&self, declared: &Declared<'_>) -> bool {
        let mut names = declared.member.last().into_iter().chain(&declared.names);
        names
            .next()
            .is_some_and(|&name| name != OPERATOR && self.own_words.contains(name))
    }

    fn consider_entry(&mut self, index: usize) -> Option<&'t str> {
        let declared = &self.library.entries[index].declared;
        if self.kept[index] || !self.present[index] || self.is_in_a_library(declared) {
            return None;
        }
        if let Some(name) = (self.lacking(&declared.needs)).or(self.lacking(&declared.member)) {
            return Some(name);
        }
        if declared.is_precompiled {
            // It matters only to code that uses all of the types that it names.
            let mut words = lexer::words(self.library.entries[index].piece.text);
            let is_lacking = |word: &&str| {
                !self.mentioned.contains_key(word) && !self.library.named(word).is_empty()
            };
            if let Some(word) = words.find(is_lacking) {
                return Some(word);
            }
        }
        // A member's definition follows its declaration, which will have mentioned what it takes.
        let is_called = declared.member.is_empty() && self.is_called(declared);
        let class = self.lacking(&declared.takes).filter(|_| !is_called);
        match class {
            Some(_) if declared.member.is_empty() => self.passed_over.push(index),
            Some(_) => {}
            None => self.keep(index),
        }
        class
    }

    fn consider_member(&mut self, index: usize) -> Option<&'t str> {
        let (_, member) = self.members[index].as_ref()?;
        let declared = &member.declared;
        let is_called = self.is_called(declared) && !member.is_explicit;
        let lacking = (self.lacking(&declared.names))
            .or(self.lacking(&declared.needs))
            .or(self.lacking(&declared.takes).filter(|_| !is_called));
        if lacking.is_none() {
            let (entry, member) = self.members[index].take()?;
            self.read(&self.library.entries[entry].piece.text[member.range], entry);
        }
        lacking
    }

    /// Whether this defines a member whose compiled code is in libstdc++, as that of `ostream` is. With
    /// other arguments than those that the library has, the program does not link.
    fn is_in_a_library(&self, declared: &Declared<'_>) -> bool {
        let is_precompiled = |name| {
            let mut others = self.library.named(name).iter();
            others.any(|&it| self.present[it] && self.library.entries[it].declared.is_precompiled)
        };
        declared.is_linkable
            && match (
                declared.templates,
                &declared.names[..],
                &declared.member[..],
            ) {
                (1, [class], [_, ..]) => is_precompiled(class),
                // A member that is a template itself is not compiled with its class.
                (2, [class], &[member]) => {
                    member != OPERATOR && is_precompiled(class) && is_precompiled(member)
                }
                _ => false,
            }
    }

    fn keep(&mut self, index: usize) {
        self.kept[index] = true;
        let entry = &self.library.entries[index];
        let (piece, mut at) = (entry.piece, 0);
        for member in members::of(entry, &self.library.classes) {
            self.read(&piece.text[at..member.range.start], index);
            at = member.range.end;
            self.candidates.push(Candidate::Member(self.members.len()));
            self.members.push(Some((index, member)));
        }
        self.read(&piece.text[at..], index);
    }

    /// Keeps whatever the candidates lead to.
    fn follow(&mut self) {
        while let Some(candidate) = self.candidates.pop() {
            let lacking = match candidate {
                Candidate::Entry(index) => self.consider_entry(index),
                Candidate::Member(index) => self.consider_member(index),
            };
            if let Some(name) = lacking {
                self.waiting.entry(name).or_default().push(candidate);
            }
        }
    }

    /// The first function that was passed over although its name is used, and is declared by nothing
    /// that is kept. A template must find a name even if it is never instantiated.
    fn undeclared(&self) -> Option<usize> {
        let entries = &self.library.entries;
        let is_undeclared = |&index: &usize| {
            let home = entries[index].piece.qualifier;
            entries[index].declared.names.iter().any(|&name| {
                let lacks = |used: Option<&usize>, counts: &dyn Fn(usize) -> bool| {
                    let used = used.copied().unwrap_or(OWN);
                    let mut others = self.library.named(name).iter();
                    (index..OWN).contains(&used)
                        && !others.any(|&it| self.kept[it] && it <= used && counts(it))
                };
                // `using a::f` would be kept beside the function that it lacks.
                let is_beside = |it: usize| {
                    entries[it].piece.qualifier == home
                        && entries[it].declared.kind == DeclarationKind::Overload
                };
                lacks(self.mentioned.get(name), &|_| true)
                    || lacks(self.qualified.get(&[home, name]), &is_beside)
            })
        };
        let waiting = self
            .passed_over
            .iter()
            .copied()
            .filter(|&index| !self.kept[index]);
        waiting.filter(is_undeclared).min()
    }
}

impl Library<'_, '_> {
    /// What a translation unit of `members` needs.
    pub(crate) fn reachable(&self, members: &[usize]) -> Reach {
        let mut search = Search {
            library: self,
            present: self.present(members),
            kept: vec![false; self.entries.len()],
            members: Vec::new(),
            mentioned: HashMap::default(),
            qualified: HashMap::default(),
            own_words: HashSet::default(),
            waiting: HashMap::default(),
            passed_over: Vec::new(),
            candidates: Vec::new(),
        };
        for file in members.iter().filter_map(|&member| self.files.get(member)) {
            for &index in file.entries.iter().flatten() {
                let declared = &self.entries[index].declared;
                let is_runtime = declared
                    .names
                    .iter()
                    .any(|name| name.starts_with(RUNTIME_PREFIX));
                if declared.names.is_empty()
                    || declared.kind == DeclarationKind::Object
                    || is_runtime
                {
                    search.candidates.push(Candidate::Entry(index));
                }
            }
            file.own().for_each(|piece| search.read(piece.text, OWN));
        }
        search.own_words = search.mentioned.keys().copied().collect();
        IMPLICIT.iter().for_each(|name| search.mention(name, OWN));
        search.follow();
        while let Some(index) = search.undeclared() {
            search.keep(index);
            search.follow();
        }
        let mut unused = HashMap::<_, Vec<_>>::default();
        for (entry, member) in search.members.into_iter().flatten() {
            unused.entry(entry).or_default().push(member.range);
        }
        Reach {
            kept: search.kept,
            unused,
        }
    }
}
