//! Preprocessing a file once for both sides, the host and the device.
//!
//! After a prologue, the sides differ only in some macros, such as `__CUDA_ARCH__`. A file that uses
//! none of those has the same text on both. They are poisoned, so the preprocessor fails if it does.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use super::macros::words;
use super::store::Names;

/// The line that defines each macro, once all of `lines` have been read.
fn definitions(lines: &str) -> HashMap<&str, &str> {
    let mut defined = HashMap::new();
    for line in lines.lines() {
        let mut words = line.split([' ', '(']);
        match (words.next(), words.next()) {
            (Some("#define"), Some(name)) => defined.insert(name, line),
            (_, Some(name)) => defined.remove(name),
            _ => None,
        };
    }
    defined
}

/// The names that may not expand alike on both sides.
fn differing([host, device]: &[String; 2]) -> BTreeSet<&str> {
    let (host, device) = (definitions(host), definitions(device));
    let mut found: Vec<_> = (host.keys().chain(device.keys()).copied())
        .filter(|name| host.get(name) != device.get(name))
        .collect();
    // Poison does not act inside a macro that was defined before it.
    let mut users = HashMap::<_, Vec<_>>::new();
    for (&name, line) in &host {
        words(line).for_each(|word| users.entry(word).or_default().push(name));
    }
    let mut all = BTreeSet::new();
    while let Some(name) = found.pop() {
        found.extend(users.remove(name).unwrap_or_default());
        all.insert(name);
    }
    all
}

/// Given each side's `#define` and `#undef` lines, the host's, and poison for what differs.
pub(super) fn common_macros(macros: &[String; 2]) -> String {
    let poison = differing(macros)
        .into_iter()
        .map(|name| format!("#pragma GCC poison {name}\n"));
    macros[0].clone() + &poison.collect::<String>()
}

/// Whether the poison has acted wherever it should in `inputs`, which a pass in `folder` read. g++ lets
/// it by in an `#elif`, so every file but the prologue's must be the team's own, and have none.
pub(super) fn is_proved(inputs: &Names, prologue: &Names, folder: &Path) -> bool {
    let has_no_elif = |text: String| {
        // A backslash can continue a line in the middle of a word.
        let joined: String = text.split('\\').map(str::trim_start).collect();
        !joined.contains("elif")
    };
    inputs.difference(prologue).all(|input| {
        Path::new(input).is_relative()
            && fs::read_to_string(folder.join(input)).is_ok_and(has_no_elif)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macro_differs_by_its_last_definition_or_by_what_it_expands_to() {
        let both =
            "#define SAME 1\n#define NEAR(x) x+ARCH\n#define FAR NEAR(SAME)\n#define GONE 1\n";
        let host = format!("#define LATE 1\n{both}#undef LATE\n#define LATE 2\n#define F(a) a\n");
        let device =
            format!("{both}#define ARCH 900\n#undef GONE\n#define LATE 2\n#define F (a) a\n");
        let macros = [host, device];
        assert_eq!(
            Vec::from_iter(differing(&macros)),
            ["ARCH", "F", "FAR", "GONE", "NEAR"]
        );
    }
}
