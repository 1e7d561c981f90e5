//! Taking a unit's PTX apart, so that ptxas lays out each file's shared memory as it would alone.

use foldhash::{HashMap, HashSet};

use crate::write::{NAMESPACE_PREFIX, namespace};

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

/// The PTX of each of the unit's `members`: its own kernels and variables, and what they refer to.
/// `None` for a file that refers to another's, or whose shared memory is not all its own.
pub fn split_ptx(ptx: &str, members: &[usize]) -> Vec<Option<String>> {
    let Some(statements) = statements(ptx) else {
        return vec![None; members.len()];
    };
    let mut by_name = HashMap::<_, Vec<_>>::default();
    for statement in &statements {
        if let Some(name) = statement.name {
            by_name.entry(name).or_default().push(statement);
        }
    }
    let extract = |&member: &usize| {
        let own = namespace(member);
        let is_root = |statement: &&Statement<'_>| {
            statement.name.is_some_and(|name| {
                name.contains(&own) || (statement.is_kernel && !name.contains(NAMESPACE_PREFIX))
            })
        };
        let roots = statements.iter().filter(is_root);
        let mut pending: Vec<_> = roots.filter_map(|statement| statement.name).collect();
        let mut reached: HashSet<_> = pending.iter().copied().collect();
        while let Some(name) = pending.pop() {
            for statement in by_name.get(name)? {
                let is_out_of_reach = statement.is_shared || name.contains(NAMESPACE_PREFIX);
                if is_out_of_reach && !name.contains(&own) {
                    return None;
                }
                let used = symbols(statement.text).filter(|word| by_name.contains_key(word));
                pending.extend(used.filter(|&word| reached.insert(word)));
            }
        }
        let wanted = statements
            .iter()
            .filter(|statement| statement.name.is_none_or(|name| reached.contains(name)));
        Some(wanted.map(|statement| statement.text).collect())
    };
    members.iter().map(extract).collect()
}
