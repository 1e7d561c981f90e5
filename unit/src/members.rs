//! The members of a system's class that can be left out if nothing names them.

use std::ops::Range;

use foldhash::HashSet;

use crate::declaration::{Classes, DeclarationKind, Declared, OPERATOR};
use crate::lexer;
use crate::library::Entry;
use crate::outline::{self, Extent};

/// A function, an inner class or a friend. Without it the class has the same layout and the same traits.
#[derive(Debug)]
pub(crate) struct Member<'t> {
    /// Where it lies in the class's text.
    pub range: Range<usize>,
    pub declared: Declared<'t>,
    pub is_explicit: bool,
}

/// Those of the class that `entry` defines, if it does, in order. A constructor or a destructor goes by
/// its class's name, and a function that overrides by one that its base has mentioned.
pub(crate) fn of<'t>(entry: &Entry<'t>, classes: &Classes<'t>) -> Vec<Member<'t>> {
    use DeclarationKind::{Class, Forward, Overload};
    let text = entry.piece.text;
    let Some((open, close)) = entry.piece.braces.filter(|_| entry.declared.has_members) else {
        return Vec::new();
    };
    let mut seen = HashSet::default();
    let optional = |extent: Extent| {
        let range = open + extent.range.start..open + extent.range.end;
        let text = &text[range.clone()];
        let mut declared = Declared::read(text, extent.braces, classes);
        let head = &text[..extent.braces.map_or(text.len(), |(open, _)| open)];
        let says = |word| head.contains(word) && lexer::code(head).any(|token| token.text == word);
        let &[name] = &declared.names[..] else {
            return None;
        };
        // A class that lost every constructor would be given others.
        let is_first = !says("friend") && !says("~") && seen.insert(name);
        // One operand is of this class, and the other may convert, as the 0 in `order < 0` does.
        if is_first || (name == OPERATOR && declared.templates == 0) {
            declared.takes.clear();
        }
        let is_optional = matches!(declared.kind, Class | Forward | Overload)
            && !text.contains("#pragma")
            && !says("virtual");
        is_optional.then(|| Member {
            range,
            declared,
            is_explicit: says("explicit"),
        })
    };
    let all = outline::declarations_in(&text[open..close]).unwrap_or_default();
    all.into_iter().filter_map(optional).collect()
}

/// `text` without what lies in `ranges`. All else stays on its line and in its column.
pub(crate) fn without(text: &str, ranges: &[Range<usize>]) -> String {
    let (mut out, mut at) = (String::new(), 0);
    for range in ranges {
        out.push_str(&text[at..range.start]);
        for line in text[range.clone()].split_inclusive('\n') {
            match line.ends_with('\n') {
                true if line.starts_with('#') => out.push_str(line),
                true => out.push('\n'),
                false => out.extend(std::iter::repeat_n(' ', line.len())),
            }
        }
        at = range.end;
    }
    out + &text[at..]
}
