//! Which functions of a file the grader should call.

use super::source::{Function, Source};
use super::syntax::{Code, has};

/// The functions of the solution's file that teams must make work, in order. Each is a host function
/// that the starter has too, or else a kernel that only the harness launches.
pub(super) fn find<'s, 'a>(
    solution: &'s Source<'a>,
    starter: &Source<'_>,
) -> Vec<&'s Function<'a>> {
    let given = |it: &Function<'_>| starter.functions.iter().find(|given| given.path == it.path);
    let is_changed = |it: &Function<'_>| given(it).is_none_or(|given| !same(given.body, it.body));
    let all = &solution.functions;
    // The file's own functions come first.
    let reaches: Vec<_> = (0..all.len())
        .take_while(|&at| all[at].is_own)
        .map(|at| reached(all, at))
        .collect();
    let reached_from = |at: usize| reaches[at].iter().map(|&other| &all[other]);
    let is_launcher = |at: usize| {
        let it = &all[at];
        let takes_arrays = it
            .parameters
            .iter()
            .any(|it| it.is_pointer || it.is_reference)
            || (it.parameters.iter()).any(|it| solution.find(&it.base).is_some());
        it.is_host
            && it.name != "main"
            && given(it).is_some()
            && takes_arrays
            && reached_from(at).any(launches)
            && (is_changed(it) || (launches(it) && reached_from(at).any(is_changed)))
    };
    let launchers: Vec<_> = (0..reaches.len()).filter(|&at| is_launcher(at)).collect();
    let is_used = |at: usize| (launchers.iter()).any(|&by| by != at && reaches[by].contains(&at));
    let is_lone_kernel = |at: usize| {
        let it = &all[at];
        it.is_kernel && given(it).is_some() && reached_from(at).any(is_changed)
    };
    let chosen = |&at: &usize| (launchers.contains(&at) || is_lone_kernel(at)) && !is_used(at);
    (0..reaches.len())
        .filter(chosen)
        .map(|at| &all[at])
        .collect()
}

fn same(a: Code<'_>, b: Code<'_>) -> bool {
    a.iter().map(|it| it.text).eq(b.iter().map(|it| it.text))
}

/// Whether it starts work on the device itself.
pub(super) fn launches(function: &Function<'_>) -> bool {
    let mut calls = function.calls.iter();
    calls.any(|call| call.launch.is_some() || call.name.starts_with("cudaLaunch"))
        || ["thrust", "cub"].iter().any(|it| has(function.body, it))
}

/// The function at `start`, and all that it names, directly or through others.
fn reached(all: &[Function<'_>], start: usize) -> Vec<usize> {
    let (mut found, mut next) = (vec![start], 0);
    while let Some(user) = found.get(next).map(|&at| &all[at]) {
        for (at, used) in all.iter().enumerate() {
            // A namesake in another namespace is meant only if the user has none of its own.
            let own_path = format!("{}{}", user.path.trim_end_matches(user.name), used.name);
            let is_meant = || used.path == own_path || all.iter().all(|it| it.path != own_path);
            if !found.contains(&at) && has(user.body, used.name) && is_meant() {
                found.push(at);
            }
        }
        next += 1;
    }
    found
}
