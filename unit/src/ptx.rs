//! Taking a translation unit's PTX apart, so that ptxas lays out each file's shared memory as it
//! would alone.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::write::{NAMESPACE_PREFIX, namespace};

/// Each kernel is searched by itself, so a file with more of them is not taken out.
const MAX_KERNELS: usize = 256;

/// One statement at the top level of a module, with the comments before it.
struct Statement<'t> {
    text: &'t str,
    /// The function or variable that it declares.
    name: Option<&'t str>,
    is_kernel: bool,
    is_shared: bool,
}

fn symbols(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().map(code_of);
    let words = code.flat_map(|line| {
        line.split(|c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '.' | '%')))
    });
    words.filter(|word| !word.is_empty())
}

fn code_of(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code).trim()
}

impl<'t> Statement<'t> {
    fn read(text: &'t str) -> Self {
        let is_name = |word: &&str| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit());
        let directives: Vec<_> = symbols(text).take_while(|word| !is_name(word)).collect();
        let has = |wanted: &[&str]| directives.iter().any(|word| wanted.contains(word));
        let mut names = symbols(text).filter(is_name);
        // A function's result comes before its name.
        let name = if has(&[".func"]) && has(&[".param"]) {
            names.nth(1)
        } else {
            names.next()
        };
        Self {
            text,
            name: name.filter(|_| has(&[".entry", ".func", ".global", ".const", ".shared"])),
            is_kernel: has(&[".entry"]),
            is_shared: has(&[".shared"]),
        }
    }
}

/// `None` if the braces do not match, which inline assembly can bring about.
fn statements(ptx: &str) -> Option<Vec<Statement<'_>>> {
    let (mut all, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0usize);
    for line in ptx.split_inclusive('\n') {
        end += line.len();
        let code = code_of(line);
        let is_one_line = [".version", ".target", ".address_size", ".file"]
            .iter()
            .any(|directive| code.starts_with(directive));
        if !is_one_line {
            depth = (depth + code.matches('{').count()).checked_sub(code.matches('}').count())?;
        }
        if depth == 0 && (is_one_line || code.ends_with([';', '}'])) {
            all.push(Statement::read(&ptx[start..end]));
            start = end;
        }
    }
    symbols(&ptx[start..]).next().is_none().then_some(all)
}

/// The function that declares the variable of this mangled name, or else the name itself.
fn owner(variable: &str) -> &str {
    let is_the_rest = |&(at, _): &(usize, &str)| {
        let rest = &variable[at + 1..];
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - name.len()].parse::<usize>();
        // A number may follow, to tell two variables of one name apart.
        let after = length.ok().and_then(|length| name.get(length..));
        after.is_some_and(|after| after.chars().all(|c| c == '_' || c.is_ascii_digit()))
    };
    let end = variable.rmatch_indices('E').take(16).find(is_the_rest);
    end.filter(|_| variable.starts_with("_ZZ"))
        .map_or(variable, |(at, _)| &variable[..at])
}

struct Module<'t> {
    statements: Vec<Statement<'t>>,
    by_name: HashMap<&'t str, Vec<usize>>,
}

impl<'t> Module<'t> {
    /// The statements that declare `roots`, and all that they refer to.
    fn reach(&self, roots: impl Iterator<Item = &'t str>) -> BTreeSet<usize> {
        let (mut pending, mut reached): (Vec<_>, _) = (roots.collect(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            for &index in self.by_name.get(name).into_iter().flatten() {
                if reached.insert(index) {
                    pending.extend(symbols(self.statements[index].text));
                }
            }
        }
        reached
    }

    /// cicc keeps one function's shared variables in order, but orders the functions by their scope.
    fn has_fixed_layout(&self, kernel: &'t str) -> bool {
        let reached = self.reach([kernel].into_iter()).into_iter();
        let lines = reached.flat_map(|index| self.statements[index].text.lines());
        let variables = lines.filter(|line| code_of(line).starts_with(".shared"));
        let owners: HashSet<_> = variables
            .filter_map(|line| Statement::read(line).name.map(owner))
            .collect();
        owners.len() <= 1
    }

    fn extract(&self, own: &str) -> Option<String> {
        let named = self
            .statements
            .iter()
            .filter_map(|statement| Some((statement.name?, statement)));
        let roots: Vec<_> = named
            .filter(|(name, statement)| {
                name.contains(own) || (statement.is_kernel && !name.contains(NAMESPACE_PREFIX))
            })
            .collect();
        let kernels: Vec<_> = roots
            .iter()
            .filter(|(_, statement)| statement.is_kernel)
            .collect();
        if kernels.len() > MAX_KERNELS
            || !kernels.iter().all(|(name, _)| self.has_fixed_layout(name))
        {
            return None;
        }
        let reached = self.reach(roots.iter().map(|(name, _)| *name));
        let mut ptx = String::new();
        for (index, statement) in self.statements.iter().enumerate() {
            match statement.name {
                Some(_) if !reached.contains(&index) => {}
                Some(name)
                    if (statement.is_shared || name.contains(NAMESPACE_PREFIX))
                        && !name.contains(own) =>
                {
                    return None;
                }
                _ => ptx.push_str(statement.text),
            }
        }
        Some(ptx)
    }
}

/// The PTX of each of the translation unit's `members`: its own kernels and variables, and what
/// they refer to. `None` for a file that refers to another's, or whose shared memory might lie
/// otherwise alone.
pub fn split_ptx(ptx: &str, members: &[usize]) -> Vec<Option<String>> {
    let Some(statements) = statements(ptx) else {
        return vec![None; members.len()];
    };
    let mut by_name = HashMap::<_, Vec<_>>::default();
    for (index, statement) in statements.iter().enumerate() {
        if let Some(name) = statement.name {
            by_name.entry(name).or_default().push(index);
        }
    }
    let module = Module {
        statements,
        by_name,
    };
    members
        .iter()
        .map(|&member| module.extract(&namespace(member)))
        .collect()
}
