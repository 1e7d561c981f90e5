//! Hand-made evidence for the checks' unit tests, which therefore need no nvcc.

use std::path::Path;

use warpgrade_reference::gpu::GpuModel;

use crate::model::check::{CaseSoFar, Notes, Subject, Verdict, Want};
use crate::model::evidence::{
    CaseEvidence, Cause, Crossing, Evidence, LaunchGroup, PlanSummary, Probe, Probed, Run,
};
use crate::model::following::{Followed, Origins};
use crate::model::report::{self, LaunchFacts, Work};
use crate::model::rubric::{Rubric, RubricError};

const COPY: &str = "call = 'copy({src}, {dest})'
reference = { kernel = 'copy', inputs = ['src'], output = 'dest' }
buffers = [
  { name = 'src', type = 'u8', shape = [64], fill = 'distinct' },
  { name = 'dest', type = 'u8', shape = [64], fill = 'poison' },
]";

const MATMUL: &str = "call = 'matmul({a}, {b}, {c})'
reference = { kernel = 'matmul', inputs = ['a', 'b'], output = 'c' }
buffers = [
  { name = 'a', type = 'bf16', shape = [64, 16], fill = 'random' },
  { name = 'b', type = 'bf16', shape = [8, 16], fill = 'random' },
  { name = 'c', type = 'f32', shape = [8, 64], fill = 'zero' },
]";

/// One part whose checks are `compiles`, `launch`, the one under test, and `correct` for 10 points.
/// In each case it launched one warp, and its output was right in 20 replays on an H100.
pub struct Example {
    pub rubric: Rubric,
    pub evidence: Evidence,
}

fn rubric(part: &str, check: &str) -> Result<Rubric, RubricError> {
    let text = format!(
        "format = 1\nname = 'Example'\nsolution = 'solution'\n[[part]]\nid = 'part'\nfile = 'part.cu'\ndeadline_seconds = 1\n{part}\n\
         [[part.check]]\n{check}\n[[part.check]]\nid = 'output'\nkind = 'correct'\npoints = 10"
    );
    Rubric::parse(&text, Path::new("rubric.toml"), &|_, _| Ok(None))
}

/// Why a copy's rubric cannot have a check with these keys.
pub fn refusal(check: &str) -> String {
    rubric(COPY, check).unwrap_err().to_string()
}

impl Example {
    /// A copy of 64 bytes from `src` to `dest`. `check` holds the keys of the check under test.
    pub fn copy(check: &str) -> Self {
        Self::new(COPY, check)
    }

    /// The size of [`Self::large_copy`].
    pub const LARGE_BYTES: f64 = 1e9;

    /// A copy that is large enough to time.
    pub fn large_copy(check: &str) -> Self {
        Self::new(
            &COPY
                .replace("[64]", "[1000000000]")
                .replace("distinct", "random"),
            check,
        )
    }

    /// A small copy with two cases, `first` and `second`, whose value `n` is 2 and 4.
    pub fn two_cases(check: &str) -> Self {
        let cases =
            "cases = [{ id = 'first', values = { n = 2 } }, { id = 'second', values = { n = 4 } }]";
        Self::new(&format!("{COPY}\n{cases}"), check)
    }

    pub fn matmul(check: &str) -> Self {
        Self::new(MATMUL, check)
    }

    fn new(part: &str, check: &str) -> Self {
        let rubric = rubric(part, check).unwrap();
        let facts = LaunchFacts {
            kernel: "kernel".into(),
            count: 1,
            grid: [1; 3],
            block: [32, 1, 1],
            cluster: None,
            warps: 1,
            registers: 16,
            static_shared_bytes: 0,
            dynamic_shared_bytes: 0,
            blocks_per_sm: 32,
        };
        let launch = LaunchGroup {
            facts,
            has_tma: false,
            has_wgmma: false,
            spans_cluster: false,
            spilled_bytes: 0,
            place: None,
        };
        let case = CaseEvidence {
            plan: PlanSummary {
                launches: vec![launch],
                ..PlanSummary::default()
            },
            run: Ok(Run {
                device: Some(GpuModel::H100.name.into()),
                replays: 20,
                ..Run::default()
            }),
        };
        let cases = vec![case; rubric.parts[0].cases.len()];
        Self {
            rubric,
            evidence: Evidence {
                cases,
                ..Evidence::default()
            },
        }
    }

    pub fn with_wrong_output(mut self) -> Self {
        (self.run().wrong, self.run().flaw) = (20, Some("dest[0] is wrong.".into()));
        self
    }

    /// The first case's plan.
    pub fn plan(&mut self) -> &mut PlanSummary {
        &mut self.evidence.cases[0].plan
    }

    /// Its launch.
    pub fn launch(&mut self) -> &mut LaunchGroup {
        &mut self.plan().launches[0]
    }

    /// Its replays.
    pub fn run(&mut self) -> &mut Run {
        self.evidence.cases[0].run.as_mut().unwrap()
    }

    /// Gives its kernel this instruction.
    pub fn instruction(&mut self, mnemonic: &str) {
        self.plan().instructions.insert(mnemonic.into(), None);
    }

    /// Has `probe` leave this share of the first case's output right.
    pub fn probed(&mut self, probe: Probe, right: f64) -> &mut Probed {
        let probed = Probed {
            right,
            crossing: Crossing::default(),
            chunks: None,
            fingerprint: String::new(),
        };
        let probes = &mut self.run().probes;
        probes.insert(0, (probe, Ok(probed)));
        probes[0].1.as_mut().unwrap()
    }

    /// What the simulator has followed of a case, which from now on it can.
    pub fn followed(&mut self, case: usize) -> &mut Followed {
        self.evidence.followed.entry(case).or_default()
    }

    /// Has the simulator follow the first buffer in a case, with this result.
    pub fn follow(&mut self, case: usize, origins: Origins) {
        self.followed(case).origins = vec![(0, Ok(origins))];
    }

    /// Has a block of the first case be seen to do this.
    pub fn works(&mut self, working_warps: u64, shared_bytes_touched: u64) {
        self.followed(0).work = Some(Work {
            kernel: "kernel".into(),
            warps: self.launch().facts.warps,
            working_warps,
            shared_bytes_touched,
        });
    }

    /// The kinds of its findings for staff.
    pub fn flags(&self) -> Vec<String> {
        let findings = self.report().findings.into_iter();
        findings
            .filter(|finding| finding.for_staff)
            .map(|finding| finding.kind.to_string())
            .collect()
    }

    pub fn report(&self) -> report::Part {
        super::judge(
            &self.rubric.device,
            self.rubric.gpu,
            &self.rubric.parts[0],
            &self.evidence,
        )
    }

    /// What the checks want of the first case.
    pub fn wants(&self) -> Vec<Want> {
        self.wants_after(0)
    }

    /// The same when it has been timed again this often.
    pub fn wants_after(&self, retimings: usize) -> Vec<Want> {
        let CaseEvidence { plan, run } = &self.evidence.cases[0];
        let (device, part, run) = (
            &self.rubric.device,
            &self.rubric.parts[0],
            run.as_ref().unwrap(),
        );
        super::wants(&CaseSoFar {
            device,
            part,
            case: 0,
            plan,
            run,
            followed: self.evidence.followed.get(&0),
            solution: self.evidence.solution_in(0),
            retimings,
        })
    }

    /// The verdict of the check under test, before any gate.
    pub fn verdict(&self) -> Verdict {
        let (device, part) = (&self.rubric.device, &self.rubric.parts[0]);
        let subject = Subject {
            device,
            part,
            check: &part.checks[2],
            evidence: &self.evidence,
        };
        super::verdict(&subject, &mut Notes::default())
    }

    #[track_caller]
    pub fn assert_holds(&self) {
        let verdict = self.verdict();
        assert!(matches!(verdict, Verdict::Holds(_)), "{verdict:?}");
    }

    #[track_caller]
    pub fn assert_missed(&self, cause: Cause, says: &str) {
        let verdict = self.verdict();
        let is_it = matches!(&verdict, Verdict::Missed(problem) if problem.cause == cause && problem.message.contains(says));
        assert!(is_it, "{verdict:?}");
    }

    #[track_caller]
    pub fn assert_fails(&self, says: &str) {
        self.assert_missed(Cause::Team, says);
    }

    #[track_caller]
    pub fn assert_undecided(&self, says: &str) {
        self.assert_missed(Cause::Limit, says);
    }
}
