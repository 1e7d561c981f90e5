//! The `// TL {…}` and `// TL+ {…}` comments with which a file instructs the course's remote runner.
//!
//! They are the student's text, so only the flags that `flags.rs` finds harmless are honoured.

use serde_json::{Map, Value};

use super::flags::{self, Use};

/// The most flags and headers that are read from one file.
const MAX_ITEMS: usize = 64;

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
    let mut words_so_far = Vec::new();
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
            update(&mut words_so_far, appends, words);
        }
        if let Some(value) = object.get("header_files") {
            update(
                &mut directives.headers,
                appends,
                strings(value).map(String::from),
            );
        }
    }
    let mut words = words_so_far.into_iter().peekable();
    while let Some((line, mut flag)) = words.next() {
        if flags::takes_value(&flag)
            && let Some((_, value)) = words.next()
        {
            flag = format!("{flag} {value}");
            // The value of `-Xptxas` is a flag itself, which may have one too.
            if flags::takes_value(&value)
                && let Some((_, value)) = words.next_if(|(_, next)| !next.starts_with('-'))
            {
                flag = format!("{flag}={value}");
            }
        }
        for (piece, verdict) in flags::read(&flag) {
            match verdict {
                Use::Honoured(flag) => directives.flags.push(flag),
                Use::Covered => {}
                Use::Dropped => {
                    let flag = crate::strings::clipped(&piece, 80);
                    directives.dropped.push((
                        line,
                        format!(
                            "Dropped the flag `{flag}`, which is not on the grader's allow-list."
                        ),
                    ));
                }
            }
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

    #[test]
    fn flags_are_read_as_nvcc_reads_them() {
        let cases: [(&[&str], &str, usize); 9] = [
            (&["-std", "c++20"], "-std=c++20", 0),
            (&["--std c++17 -O 2 --optimize=1"], "-std=c++17 -O2 -O1", 0),
            (
                &["-D", "N=4", "--define-macro=A,B=-1", "-U", "C"],
                "-DN=4 -DA -DB=-1 -UC",
                0,
            ),
            (&["--maxrregcount 64"], "-maxrregcount=64", 0),
            (
                &["-Xptxas", "-v,-O2", "--ptxas-options=-dlcm=cg"],
                "-Xptxas=-O2 -Xptxas=-dlcm=cg",
                0,
            ),
            (&["-Xptxas -maxrregcount 40"], "-maxrregcount=40", 0),
            (
                &[
                    "-arch",
                    "sm_90a",
                    "-l",
                    "cuda",
                    "-gencode arch=compute_90a,code=sm_90a",
                    "-Xcompiler -Wall",
                ],
                "",
                0,
            ),
            (
                &["--fmad", "false", "--use_fast_math"],
                "-fmad=false -use_fast_math",
                0,
            ),
            (&["-ccbin", "evil", "-Xptxas", "-o=x", "-std", "-D"], "", 3),
        ];
        for (given, honoured, dropped) in cases {
            let read = parse(&format!(
                "// TL+ {}",
                serde_json::json!({ "compile_flags": given })
            ));
            assert_eq!(
                (read.flags.join(" "), read.dropped.len()),
                (honoured.into(), dropped),
                "{given:?}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_honoured_flag_means_anything_to_a_shell(start in "-D|-U|-DX=|-maxrregcount=|-Xptxas |-D |-std |", rest in prop_oneof![hostile_text(), "[ -~]{0,6}"]) {
            let source = format!("// TL+ {}", serde_json::json!({ "compile_flags": [start + &rest] }));
            for flag in parse(&source).flags {
                prop_assert!(flag.starts_with('-') && flag.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+.".contains(c)), "{flag}");
            }
        }
    }
}
