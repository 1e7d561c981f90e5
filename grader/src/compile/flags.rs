//! A team's flags for nvcc, in any of their spellings. Only those that cannot name a file or a
//! program are honoured, each in one spelling of ours.

/// What becomes of a flag.
#[derive(Debug, PartialEq, Eq)]
pub enum Use {
    Honoured(String),
    /// The grader's own command covers it, or it changes only what the compiler says.
    Covered,
    Dropped,
}

/// nvcc's options that take a value: the short name, and the long one.
#[rustfmt::skip]
const VALUED: &[(&str, &str)] = &[
    ("O", "optimize"), ("D", "define-macro"), ("U", "undefine-macro"), ("l", "library"), ("L", "library-path"),
    ("I", "include-path"), ("o", "output-file"), ("x", "x"), ("t", "threads"), ("std", "std"),
    ("maxrregcount", "maxrregcount"), ("fmad", "fmad"), ("ftz", "ftz"), ("prec-div", "prec-div"),
    ("prec-sqrt", "prec-sqrt"), ("Xptxas", "ptxas-options"), ("Xcompiler", "compiler-options"),
    ("Xlinker", "linker-options"), ("Xcudafe", "Xcudafe"), ("arch", "gpu-architecture"), ("code", "gpu-code"),
    ("gencode", "generate-code"), ("ccbin", "compiler-bindir"), ("include", "pre-include"),
    ("isystem", "system-include"), ("rdc", "relocatable-device-code"), ("Werror", "Werror"),
    ("default-stream", "default-stream"), ("diag-suppress", "diag-suppress"), ("cudart", "cudart"),
    // Of ptxas.
    ("O", "opt-level"), ("dlcm", "def-load-cache"), ("dscm", "def-store-cache"),
];

/// Switches that change only how the team's own code is compiled.
#[rustfmt::skip]
const SWITCHES: &[(&str, &str)] = &[
    ("use_fast_math", "use_fast_math"), ("expt-relaxed-constexpr", "expt-relaxed-constexpr"),
    ("extended-lambda", "extended-lambda"), ("extended-lambda", "expt-extended-lambda"), ("restrict", "restrict"),
    ("w", "disable-warnings"), ("extra-device-vectorization", "extra-device-vectorization"),
];

#[rustfmt::skip]
const COVERED_SWITCHES: &[&str] = &[
    "lineinfo", "generate-line-info", "v", "verbose", "res-usage", "resource-usage", "m64", "warn-spills",
    "warn-on-spills", "warn-lmem-usage", "warn-on-local-memory-usage", "Wno-deprecated-gpu-targets",
];

const LIBRARIES: &[&str] = &["cuda", "cudart", "cublas", "cublasLt", "m", "pthread", "dl"];

fn short_name(table: &[(&'static str, &str)], name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("--").or(name.strip_prefix('-'))?;
    let known = table
        .iter()
        .find(|(short, long)| name == *short || name == *long);
    known.map(|(short, _)| *short)
}

/// Whether the next word is the value of this one.
pub fn takes_value(word: &str) -> bool {
    short_name(VALUED, word).is_some()
}

/// The short name and the value of `-name value`, `-name=value` or, for one letter, `-Nvalue`.
fn split(flag: &str) -> Option<(&'static str, &str)> {
    let apart = flag.split_once([' ', '=']);
    let apart = apart.and_then(|(name, value)| Some((short_name(VALUED, name)?, value)));
    let joined = || {
        let (name, value) = flag.split_at_checked(2)?;
        Some((short_name(VALUED, name)?, value))
    };
    apart.or_else(joined)
}

/// What becomes of one flag, with its value after a space if that was a word of its own. A list of
/// values gives an entry for each, with the text that names it.
pub fn read(flag: &str) -> Vec<(String, Use)> {
    let whole = |verdict| vec![(flag.to_owned(), verdict)];
    if let Some(name) = short_name(SWITCHES, flag) {
        return whole(Use::Honoured(format!("-{name}")));
    }
    if is_covered_switch(flag) {
        return whole(Use::Covered);
    }
    match split(flag) {
        Some((name @ ("D" | "U" | "l" | "Xptxas" | "Xcompiler"), values)) => {
            // A directive that was written for a shell may quote the list.
            let values = values
                .split(',')
                .map(|value| value.trim_matches(['"', '\'']));
            values
                .map(|value| (format!("-{name} {value}"), valued(name, value)))
                .collect()
        }
        Some((name, value)) => whole(valued(name, value)),
        None => whole(Use::Dropped),
    }
}

fn is_covered_switch(flag: &str) -> bool {
    flag.starts_with('-') && COVERED_SWITCHES.contains(&flag.trim_start_matches('-'))
}

fn valued(name: &str, value: &str) -> Use {
    let is_count = value.bytes().all(|byte| byte.is_ascii_digit()) && value.parse::<u8>().is_ok();
    match (name, value) {
        ("O", "0" | "1" | "2" | "3") => Use::Honoured(format!("-O{value}")),
        ("D" | "U", _) if is_macro(value) => Use::Honoured(format!("-{name}{value}")),
        ("std", "c++14" | "c++17" | "c++20")
        | ("fmad" | "ftz" | "prec-div" | "prec-sqrt", "true" | "false") => {
            Use::Honoured(format!("-{name}={value}"))
        }
        ("maxrregcount", _) if is_count => Use::Honoured(format!("-{name}={value}")),
        ("Xptxas", _) if is_covered_switch(value) => Use::Covered,
        ("Xptxas", _) => match split(value) {
            Some(("O", level @ ("0" | "1" | "2" | "3"))) => {
                Use::Honoured(format!("-Xptxas=-O{level}"))
            }
            Some((
                cache @ ("dlcm" | "dscm"),
                policy @ ("ca" | "cg" | "cs" | "cv" | "wb" | "wt"),
            )) => Use::Honoured(format!("-Xptxas=-{cache}={policy}")),
            Some((name @ ("maxrregcount" | "fmad"), value)) => valued(name, value),
            _ => Use::Dropped,
        },
        // The rubric's card decides.
        ("arch" | "code" | "gencode", _) if names_targets(value) => Use::Covered,
        ("l", _) if LIBRARIES.contains(&value) => Use::Covered,
        ("Xcompiler", "-Wall" | "-Wextra" | "-O2" | "-O3" | "-fPIC" | "-pthread")
        | ("x", "cu")
        | ("t" | "diag-suppress", _) => Use::Covered,
        _ => Use::Dropped,
    }
}

/// Whether `value` is like `sm_89`, `native` or `arch=compute_90a,code=sm_90a`.
fn names_targets(value: &str) -> bool {
    value.split([',', '=']).all(|word| {
        let number = word.strip_prefix("sm_").or(word.strip_prefix("compute_"));
        let is_number = |it: &str| it.trim_end_matches(['a', 'f']).parse::<u8>().is_ok();
        matches!(word, "arch" | "code" | "native") || number.is_some_and(is_number)
    })
}

/// nvcc hands its arguments to a shell, so even a macro's value is kept to a plain word.
fn is_macro(definition: &str) -> bool {
    let is_word = |word: &str, others: &str| {
        (1..100).contains(&word.len())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
    };
    let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && is_word(name, "_")
        && is_word(value, "_.+-")
}
