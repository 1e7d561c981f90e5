//! `launch`: the launcher returns, having launched a kernel, with no error pending.

use std::sync::Arc;

use crate::model::check::{Kind, Notes, Subject, Verdict};
use crate::model::rubric::Registration;

inventory::submit!(Registration {
    name: "launch",
    keys: &[],
    read: |_| Ok(Arc::new(Launch)),
});

#[derive(Debug)]
pub struct Launch;

impl Kind for Launch {
    fn verdict(&self, subject: &Subject<'_>, _: &mut Notes) -> Verdict {
        match &subject.evidence.launch_problem {
            _ if subject.evidence.compile_problem.is_some() => Verdict::NotApplicable,
            Some(problem) => Verdict::Missed(problem.clone()),
            None => Verdict::Holds("The launcher returned, having launched a kernel.".into()),
        }
    }

    fn evidence_key(&self) -> Option<String> {
        Some("Launch".into())
    }

    fn needs_launch(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use crate::checks::example::Example;
    use crate::model::evidence::Problem;
    use crate::model::report::Status;

    #[test]
    fn it_fails_only_for_a_file_that_compiles() {
        let mut example = Example::copy("id = 'launch'");
        assert_eq!(example.report().checks[1].status, Status::Pass);
        example.evidence.launch_problem = Some(Problem::team("The launcher crashed."));
        assert_eq!(example.report().checks[1].status, Status::Fail);
        example.evidence.compile_problem = Some(Problem::team("It does not compile."));
        assert_eq!(example.report().checks[1].status, Status::Skipped);
    }
}
