//! Whole-number arithmetic on a case's values, such as `({n} + 255) / 256`.

use std::collections::BTreeMap;

const MAX_DEPTH: usize = 16;

/// Why a formula has no value.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fault<'t> {
    Syntax,
    UnknownName(&'t str),
    /// It overflows, or divides by zero.
    Arithmetic,
}

/// A division rounds towards zero, as in C++.
pub(super) fn value<'t>(text: &'t str, values: &BTreeMap<String, i64>) -> Result<i64, Fault<'t>> {
    let mut reader = Reader { rest: text, values };
    let value = reader.sum(0)?;
    (reader.rest.trim().is_empty())
        .then_some(value)
        .ok_or(Fault::Syntax)
}

struct Reader<'t, 'v> {
    rest: &'t str,
    values: &'v BTreeMap<String, i64>,
}

impl<'t> Reader<'t, '_> {
    /// Takes the next character if it is one of `marks`.
    fn take(&mut self, marks: &str) -> Option<char> {
        let mut rest = self.rest.trim_start().chars();
        let mark = rest.next().filter(|&mark| marks.contains(mark))?;
        self.rest = rest.as_str();
        Some(mark)
    }

    fn sum(&mut self, depth: usize) -> Result<i64, Fault<'t>> {
        self.chain("+-", |it| it.chain("*/", |it| it.operand(depth)))
    }

    /// Operands with `marks` between them, from left to right.
    fn chain(
        &mut self,
        marks: &str,
        operand: impl Fn(&mut Self) -> Result<i64, Fault<'t>>,
    ) -> Result<i64, Fault<'t>> {
        let mut value = operand(self)?;
        while let Some(mark) = self.take(marks) {
            let operation = match mark {
                '+' => i64::checked_add,
                '-' => i64::checked_sub,
                '*' => i64::checked_mul,
                _ => i64::checked_div,
            };
            value = operation(value, operand(self)?).ok_or(Fault::Arithmetic)?;
        }
        Ok(value)
    }

    fn operand(&mut self, depth: usize) -> Result<i64, Fault<'t>> {
        match self.take("({") {
            Some('(') if depth < MAX_DEPTH => {
                let inside = self.sum(depth + 1)?;
                self.take(")").map(|_| inside).ok_or(Fault::Syntax)
            }
            Some('{') => {
                let name;
                (name, self.rest) = self.rest.split_once('}').ok_or(Fault::Syntax)?;
                (self.values.get(name).copied()).ok_or(Fault::UnknownName(name))
            }
            Some(_) => Err(Fault::Syntax),
            None => {
                let text = self.rest.trim_start();
                self.rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
                let digits = &text[..text.len() - self.rest.len()];
                digits.parse().map_err(|_| Fault::Syntax)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strings::tests::seeded;

    #[test]
    fn it_follows_the_rules_of_cpp_or_says_why_not() {
        let values = [("n".into(), 1000), ("n-1".into(), 7)].into();
        let deep = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
        for (text, expected) in [
            ("{n}", Ok(1000)),
            (" ({n} + 255) / 256 ", Ok(4)),
            ("{n}-1-2*{n-1}", Ok(985)),
            ("{n} / 3 * 3", Ok(999)),
            ("{m} + 1", Err(Fault::UnknownName("m"))),
            ("{n} / ({n} - 1000)", Err(Fault::Arithmetic)),
            ("9223372036854775807 + 1", Err(Fault::Arithmetic)),
            ("n + 1", Err(Fault::Syntax)),
            ("{n} 1", Err(Fault::Syntax)),
            ("({n}", Err(Fault::Syntax)),
            (&deep, Err(Fault::Syntax)),
        ] {
            assert_eq!(value(text, &values), expected, "{text:.20}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn parentheses_around_a_formula_keep_its_value(text in r"(\{n\}|[-+*/(){} é0-9]){0,8}", n: i64) {
            let values = [("n".into(), n)].into();
            if let Ok(plain) = value(&text, &values) {
                let enclosed = format!("({text})");
                prop_assert_eq!(value(&enclosed, &values), Ok(plain));
            }
        }
    }
}
