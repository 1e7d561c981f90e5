//! `libraries`: no kernel that is launched has code from a forbidden library.

use std::sync::Arc;

use warpgrade_reference::text::joined;

use super::common::over_cases;
use crate::model::check::{Cases, Kind, Notes, Subject, Verdict};
use crate::model::evidence::Problem;
use crate::model::libraries::{Library, LibraryUse};
use crate::model::rubric::{Keys, Mistake, Registration, position};

inventory::submit!(Registration {
    name: "libraries",
    keys: &["forbidden", "case"],
    read,
});

#[derive(Debug)]
struct Libraries {
    forbidden: Vec<Library>,
    cases: Cases,
}

fn read(keys: &Keys<'_>) -> Result<Arc<dyn Kind>, Mistake> {
    let mut forbidden = Vec::new();
    for name in keys.names("forbidden")? {
        let names = Library::NAMED.iter().map(|(name, _)| *name);
        let (_, library) = Library::NAMED[position("library", &name, names)?];
        forbidden.extend(Some(library).filter(|it| !forbidden.contains(it)));
    }
    if forbidden.is_empty() {
        return Err(keys.needs("\"thrust\", \"cub\" or both in `forbidden`"));
    }
    let cases = keys.chosen_cases()?;
    Ok(Arc::new(Libraries { forbidden, cases }))
}

impl Libraries {
    fn verdict_on(&self, used: &LibraryUse) -> Option<Verdict> {
        let (kernel, banned) = (&used.kernel, joined(&self.forbidden, " and "));
        let fails = |what: &dyn std::fmt::Display| {
            Problem::team(format!(
                "The code uses {what}, in the kernel {kernel}, and this part forbids {banned}. Write that step yourself."
            ))
        };
        let problem = match used.library {
            Some(library) if self.forbidden.contains(&library) => fails(&library),
            Some(_) => return None,
            None if self.forbidden.len() == Library::NAMED.len() => fails(&"Thrust or CUB"),
            None => Problem::limit(format!(
                "The launcher launches {kernel}, and the grader cannot tell whether it called Thrust or CUB for that. This part forbids {banned}, so ask staff to read the code."
            )),
        };
        Some(Verdict::Missed(problem.at(used.place.clone())))
    }
}

impl Kind for Libraries {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        let banned = joined(&self.forbidden, " or ");
        over_cases(subject, self.cases, |case, _| {
            let uses = subject.evidence.libraries.get(&case).into_iter().flatten();
            let holds =
                Verdict::Holds(format!("The launcher and its kernels do not use {banned}."));
            Verdict::worst(uses.filter_map(|it| self.verdict_on(it)).chain([holds]))
        })
    }

    /// A result that was stored with no such check may be from before uses were noted.
    fn evidence_key(&self) -> Option<String> {
        Some("Libraries".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::example::{Example, refusal};

    fn using(library: Option<Library>, forbidden: &str) -> Example {
        let mut example = Example::copy(&format!("id = 'libraries'\nforbidden = [{forbidden}]"));
        let (kernel, place) = ("cub::DeviceScanKernel".into(), None);
        let used = LibraryUse {
            library,
            kernel,
            place,
        };
        example.evidence.libraries.insert(0, vec![used]);
        example
    }

    #[test]
    fn a_kernel_that_either_library_may_have_launched_fails_only_if_both_are_forbidden() {
        using(Some(Library::Cub), "'thrust'").assert_holds();
        using(Some(Library::Cub), "'cub'").assert_fails("uses CUB");
        using(None, "'cub', 'cub'").assert_undecided("cannot tell");
        using(None, "'cub', 'thrust'").assert_fails("forbids CUB and Thrust");
    }

    #[test]
    fn a_misspelt_library_is_refused() {
        assert!(refusal("id = 'libraries'\nforbidden = ['trust']").contains("`thrust`"));
        assert!(refusal("id = 'libraries'").contains("or both"));
    }
}
