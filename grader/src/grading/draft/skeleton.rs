//! The C++ reference of a drafted part: a skeleton, around the harness's CPU version if it has one.

use std::collections::BTreeSet;

use warpgrade_reference::text::joined;

use super::part::{Part, Role};
use super::source::Function;
use super::syntax::{Declared, pieces_of, sounds_like};
use super::types::{self, Type};

const CPU_WORDS: &str = "cpu ref reference gold golden host serial sequential";

/// One part's share of the reference's file.
pub(super) struct Skeleton {
    /// The definitions that it needs of the solution's files, each after those that it needs itself.
    pub copied: Vec<String>,
    pub function: String,
    /// The name of the harness's function that it calls, if it is finished.
    pub calls: Option<String>,
}

/// A variable of the reference, for one of the launcher's parameters.
struct Variable {
    name: String,
    /// How it is passed to a function that takes a pointer or a number.
    passed: String,
    of: String,
    is_pointer: bool,
}

fn spelled(of: &Type) -> &str {
    match of {
        Type::Number(_, Some(own)) | Type::Struct(own, _) => own,
        Type::Number(scalar, None) => types::spelling(*scalar),
        Type::Other(_) => "uint8_t",
    }
}

/// `lines` are those of the files that `part` was guessed from.
pub(super) fn write(part: &Part<'_, '_>, name: &str, lines: &[&str]) -> Skeleton {
    let mut names =
        (part.values.iter().map(|it| &it.name)).chain(part.buffers.iter().map(|it| &it.name));
    let case = if names.any(|name| name == "c") {
        "the_case"
    } else {
        "c"
    };
    let (mut body, mut variables) = (String::new(), Vec::new());
    let mut declare = |name: &str, of: &Type, source: &str, own: String| {
        let (of, is_pointer) = (spelled(of), source != "value");
        let declared = if is_pointer { "auto" } else { of };
        body += &format!("    {declared} {own} = {case}.{source}<{of}>(\"{name}\");\n");
        if own != name {
            body += &format!("    std::copy({name}.begin(), {name}.end(), {own}.begin());\n");
        }
        variables.retain(|it: &Variable| it.name != name);
        variables.push(Variable {
            name: name.into(),
            passed: if is_pointer { own + ".data()" } else { own },
            of: of.into(),
            is_pointer,
        });
    };
    for value in &part.values {
        declare(&value.name, &value.of, "value", value.name.clone());
    }
    let is_given = |role: &Role| matches!(role, Role::Input | Role::Output("random"));
    let given = || part.buffers.iter().filter(|it| is_given(&it.role));
    given().for_each(|it| declare(&it.name, &it.of, "input", it.name.clone()));
    for output in &part.outputs {
        let is_in_place = given().any(|it| it.name == output.name);
        let own = format!("{}{}", output.name, if is_in_place { "_after" } else { "" });
        declare(&output.name, &output.of, "expected", own);
    }

    let cpu = cpu_call(part, &variables);
    let grows = part.outputs.iter().any(|it| it.has("count"));
    body += &match &cpu {
        Some((_, statement)) => format!("    {statement};\n"),
        None => format!(
            "    // TODO: compute {}{}, and delete the next line.\n    \
             warpgrade::misuse(\"`{name}` is still a skeleton\");\n",
            joined(
                variables
                    .iter()
                    .rev()
                    .take(part.outputs.len())
                    .rev()
                    .map(|it| it.passed.trim_end_matches(".data()")),
                ", "
            ),
            if grows { " with push_back" } else { "" },
        ),
    };
    let types = variables.iter().filter_map(|it| it.of.split("::").next());
    let calls = cpu.map(|(function, _)| function.name);
    Skeleton {
        copied: copied(part, types.chain(calls), lines),
        function: format!("void {name}(Case &{case}) {{\n{body}}}\n"),
        calls: calls.map(String::from),
    }
}

/// The harness's function that computes the same on the CPU, with a statement that calls it.
fn cpu_call<'s, 'a>(
    part: &Part<'s, 'a>,
    variables: &[Variable],
) -> Option<(&'s Function<'a>, String)> {
    let is_plain = |function: &&Function<'_>| {
        let needed = part.source.needed([function.name]).into_iter();
        let mut words = needed.flat_map(|at| part.source.named[at].code);
        !words.any(|it| it.text.starts_with("cuda") || it.text == "__global__")
    };
    let is_for_the_cpu = |it: &&Function<'_>| it.is_host && sounds_like(it.name, CPU_WORDS);
    let mut likely: Vec<_> = (part
        .source
        .functions
        .iter()
        .filter(is_for_the_cpu)
        .filter(is_plain))
    .collect();
    let own_words = pieces_of(&part.launcher.path);
    likely.sort_by_key(|it| {
        own_words
            .iter()
            .filter(|word| !sounds_like(it.name, word))
            .count()
    });
    let returned = part.outputs.iter().find(|it| it.has("value"));
    let likely = likely
        .into_iter()
        .filter(|_| !part.outputs.iter().any(|it| it.has("count")));
    likely.into_iter().find_map(|function| {
        let passed = |(at, parameter): (usize, &Declared)| {
            let in_its_place = (part.launcher.parameters.get(at)).map(|it| it.name.as_str());
            let bare = |name: &str| {
                name.trim_start_matches("d_")
                    .trim_start_matches("h_")
                    .to_lowercase()
            };
            let namesake = variables
                .iter()
                .find(|it| bare(&it.name) == bare(&parameter.name));
            let variable =
                namesake.or(variables.iter().find(|it| Some(&*it.name) == in_its_place))?;
            let fits =
                !variable.is_pointer || spelled(&part.type_of(&parameter.base)) == variable.of;
            (fits && variable.is_pointer == parameter.is_pointer).then_some(variable)
        };
        let arguments: Vec<_> = function
            .parameters
            .iter()
            .enumerate()
            .map(passed)
            .collect::<Option<_>>()?;
        let is_passed = |name: &str| arguments.iter().any(|it| it.name == name);
        let mut unfilled = part.outputs.iter().filter(|it| !is_passed(&it.name));
        let call = format!(
            "{}({})",
            function.name,
            joined(arguments.iter().map(|it| &it.passed), ", ")
        );
        let gives_a_number = function.returns.base != "void";
        match (unfilled.next(), unfilled.next()) {
            _ if !function.template.is_empty() => None,
            (None, _) => Some((function, call)),
            (Some(only), None)
                if gives_a_number && (returned.is_some() || part.outputs.len() == 1) =>
            {
                Some((function, format!("{}[0] = {call}", only.name)))
            }
            _ => None,
        }
    })
}

/// The text of all that these words need.
fn copied<'w>(
    part: &Part<'_, '_>,
    words: impl Iterator<Item = &'w str> + Clone,
    lines: &[&str],
) -> Vec<String> {
    let needed = part.source.needed(words.clone());
    let within = needed.iter().flat_map(|&at| part.source.named[at].code);
    let mut named: BTreeSet<&str> = within.map(|token| token.text).collect();
    for word in words {
        named.insert(word);
    }
    let vectors = named.into_iter().filter_map(|name| {
        let fields = types::vector(name)?;
        let base = part.type_of(&fields.first()?.base);
        let of = types::spelling(base.scalar()?);
        Some(format!(
            "struct {name} {{ {of} {}; }};",
            joined(fields.iter().map(|it| &it.name), ", ")
        ))
    });
    let place = |at: usize| {
        let named = &part.source.named[at];
        let (first, last) = (named.code.first()?.line, named.code.last()?.line);
        // Headers are read after the file, and must come before it.
        Some((first < part.source.own_lines, first, last))
    };
    let places: BTreeSet<_> = needed.iter().copied().filter_map(place).collect();
    let texts = places
        .into_iter()
        .filter_map(|(_, first, last)| Some(lines.get(first..=last)?.join("\n")));
    vectors.chain(texts).collect()
}
