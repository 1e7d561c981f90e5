//! Which system declarations a translation unit can reach. A name keeps everything that goes by it,
//! whatever its scope, so overloads and specialisations stay together.

use foldhash::{HashMap, HashSet};

use crate::declaration::{DeclarationKind, OPERATOR};
use crate::lexer;
use crate::library::Library;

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

struct Search<'l, 'o, 't> {
    library: &'l Library<'o, 't>,
    present: Vec<bool>,
    kept: Vec<bool>,
    mentioned: HashSet<&'t str>,
    /// Entries that are named, by the class that they still lack.
    waiting: HashMap<&'t str, Vec<usize>>,
    candidates: Vec<usize>,
}

impl<'t> Search<'_, '_, 't> {
    fn mention(&mut self, name: &'t str) {
        if self.mentioned.insert(name) {
            self.candidates.extend(self.library.named(name));
            self.candidates
                .extend(self.waiting.remove(name).unwrap_or_default());
        }
    }

    fn consider(&mut self, index: usize) {
        let entry = &self.library.entries[index];
        if self.kept[index] || !self.present[index] {
            return;
        }
        let mut needs = entry.declared.needs.iter();
        match needs.find(|class| !self.mentioned.contains(*class)) {
            Some(class) => self.waiting.entry(class).or_default().push(index),
            None => {
                self.kept[index] = true;
                lexer::words(entry.piece.text).for_each(|word| self.mention(word));
            }
        }
    }
}

impl Library<'_, '_> {
    /// For each entry, whether a translation unit of `members` needs it.
    pub(crate) fn reachable(&self, members: &[usize]) -> Vec<bool> {
        let mut search = Search {
            library: self,
            present: self.present(members),
            kept: vec![false; self.entries.len()],
            mentioned: HashSet::default(),
            waiting: HashMap::default(),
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
                    search.candidates.push(index);
                }
            }
            let words = file.own().flat_map(|piece| lexer::words(piece.text));
            words.for_each(|word| search.mention(word));
        }
        IMPLICIT.iter().for_each(|name| search.mention(name));
        while let Some(index) = search.candidates.pop() {
            search.consider(index);
        }
        search.kept
    }
}
