//! The `// TL {…}` and `// TL+ {…}` comments with which a file instructs the course's remote runner.
//!
//! They are the student's text, so only flags that cannot name a file or a program are honoured.

use serde_json::{Map, Value};

/// The most flags and headers that are read from one file.
const MAX_ITEMS: usize = 64;

/// Flags that change only how the team's own code is compiled.
#[rustfmt::skip]
const HONOURED: &[&str] = &[
    "-O0", "-O1", "-O2", "-O3", "-std=c++14", "-std=c++17", "-std=c++20", "--std=c++14", "--std=c++17", "--std=c++20",
    "-use_fast_math", "--use_fast_math", "-expt-relaxed-constexpr", "--expt-relaxed-constexpr",
    "-extended-lambda", "--extended-lambda", "--expt-extended-lambda", "-restrict", "--restrict",
    "-fmad=false", "--fmad=false", "-ftz=true", "--ftz=true", "-w",
];

/// Flags that the grader's own command already covers.
#[rustfmt::skip]
const COVERED: &[&str] = &[
    "-lcuda", "-lcudart", "-lcublas", "-lcublasLt", "-lm", "-lineinfo", "--generate-line-info", "-arch=sm_90",
    "-arch=sm_90a", "-gencode=arch=compute_90a,code=sm_90a",
];

/// What a file's directives come to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Directives {
    /// Flags for nvcc.
    pub flags: Vec<String>,
    /// The names of headers that it asks for.
    pub headers: Vec<String>,
    /// What was dropped: the line, and a message.
    pub dropped: Vec<(u32, String)>,
}

/// Reads the directives of one file.
pub fn parse(source: &str) -> Directives {
    let mut directives = Directives::default();
    let mut flags = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        let Some((appends, json)) = directive(text) else {
            continue;
        };
        let Ok(object) = serde_json::from_str::<Map<String, Value>>(json) else {
            directives.dropped.push((
                line,
                "Ignored this directive, which is not one JSON object.".into(),
            ));
            continue;
        };
        if let Some(value) = object.get("compile_flags") {
            let words = strings(value)
                .flat_map(str::split_whitespace)
                .map(|flag| (line, flag.to_owned()));
            update(&mut flags, appends, words);
        }
        if let Some(value) = object.get("header_files") {
            update(
                &mut directives.headers,
                appends,
                strings(value).map(String::from),
            );
        }
    }
    for (line, flag) in flags {
        if is_harmless(&flag) {
            directives.flags.push(flag);
        } else if !COVERED.contains(&flag.as_str()) {
            let flag = crate::strings::clipped(&flag, 80);
            directives.dropped.push((
                line,
                format!("Dropped the flag `{flag}`, which is not on the grader's allow-list."),
            ));
        }
    }
    directives.dropped.truncate(MAX_ITEMS);
    directives
}

/// Whether the line appends, and its JSON.
fn directive(line: &str) -> Option<(bool, &str)> {
    let rest = line
        .trim_start()
        .strip_prefix("//")?
        .trim_start()
        .strip_prefix("TL")?;
    let json = rest.strip_prefix('+').unwrap_or(rest).trim();
    json.starts_with('{')
        .then_some((rest.starts_with('+'), json))
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

fn update<T>(list: &mut Vec<T>, appends: bool, items: impl Iterator<Item = T>) {
    if !appends {
        list.clear();
    }
    list.extend(items.take(MAX_ITEMS - list.len()));
}

/// nvcc hands its arguments to a shell, so even a macro's value is kept to a plain word.
fn is_harmless(flag: &str) -> bool {
    let is_word = |word: &str| {
        (1..100).contains(&word.len())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
    };
    let is_macro = |definition: &str| {
        definition.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && definition.splitn(2, '=').all(is_word)
    };
    let registers = flag
        .strip_prefix("--maxrregcount=")
        .or(flag.strip_prefix("-maxrregcount="));
    HONOURED.contains(&flag)
        || registers.is_some_and(|count| count.parse::<u8>().is_ok() && is_word(count))
        || flag
            .strip_prefix("-D")
            .or(flag.strip_prefix("-U"))
            .is_some_and(is_macro)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::{hostile_text, seeded};

    #[test]
    fn plus_appends_and_a_bare_directive_replaces() {
        let source = r#"// TL+ {"compile_flags": ["-O1"], "header_files": ["a.cuh"]}
            // TL {"compile_flags": ["-DTILE=64 -lcuda"]}
            // TLB miss
            //TL+ {"compile_flags": ["-std=c++20", "-o/tmp/x"]}
            // TL+ {"oops"#;
        let directives = parse(source);
        assert_eq!(
            (directives.flags, directives.headers),
            (
                vec!["-DTILE=64".into(), "-std=c++20".into()],
                vec!["a.cuh".into()]
            )
        );
        assert_eq!(
            directives
                .dropped
                .iter()
                .map(|(line, _)| *line)
                .collect::<Vec<_>>(),
            [5, 4]
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_honoured_flag_means_anything_to_a_shell(start in "-D|-U|-DX=|-maxrregcount=|", rest in prop_oneof![hostile_text(), "[ -~]{0,6}"]) {
            let source = format!("// TL+ {}", serde_json::json!({ "compile_flags": [start + &rest] }));
            for flag in parse(&source).flags {
                prop_assert!(flag.starts_with('-') && flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+.".contains(c)), "{flag}");
            }
        }
    }
}
