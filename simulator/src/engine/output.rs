//! What running clusters adds up to, besides memory.

use crate::context::Context;
use crate::event::{Observer, Reporter};
use crate::examination::Examination;
use crate::findings::Findings;
use crate::flaw::Flaw;
use crate::report::{Limit, Outcome, Report};

/// How much of what `printf` wrote a report has, and how much an examination has.
const REPORTED_BYTES: usize = 16 << 10;
const MOST_PRINTED_BYTES: usize = 8 << 20;

pub(super) struct Output<O: Observer> {
    pub steps: u64,
    /// Those of the clusters that used global memory and ran to their end.
    pub fruitful_steps: u64,
    /// The number of the first cluster that deadlocked.
    pub hung: Option<u64>,
    /// What to try about the fault that ended the launch.
    pub advice: Option<&'static str>,
    observed: O::Output,
    findings: Findings,
    /// At most one byte more than the limit, which shows that it was cut.
    printed: Vec<u8>,
}

impl<O: Observer> Default for Output<O> {
    fn default() -> Self {
        Self {
            steps: 0,
            fruitful_steps: 0,
            hung: None,
            advice: None,
            observed: O::Output::default(),
            findings: Findings::default(),
            printed: Vec::new(),
        }
    }
}

impl<O: Observer> Output<O> {
    pub fn print(&mut self, text: &[u8]) {
        let room = MOST_PRINTED_BYTES + 1 - self.printed.len();
        self.printed.extend(text.iter().take(room));
    }

    pub fn merge(&mut self, later: Self) {
        self.steps += later.steps;
        self.fruitful_steps += later.fruitful_steps;
        self.hung = self.hung.or(later.hung);
        self.advice = self.advice.or(later.advice);
        O::merge(&mut self.observed, later.observed);
        self.findings.merge(later.findings);
        self.print(&later.printed);
    }

    /// The parts that an observer may write to.
    #[inline(always)]
    pub fn split<'a>(
        &'a mut self,
        context: &'a Context<'a>,
        cluster: &'a [u32; 3],
    ) -> (Reporter<'a>, &'a mut O::Output) {
        let reporter = Reporter {
            context,
            cluster,
            findings: &mut self.findings,
            steps: &mut self.steps,
        };
        (reporter, &mut self.observed)
    }

    pub fn into_examination(self, outcome: Outcome) -> Examination {
        let printed_is_cut = self.printed.len() > REPORTED_BYTES;
        let start = &self.printed[..self.printed.len().min(REPORTED_BYTES)];
        let flaws = self.findings.into_flaws();
        let advice = (self.advice).filter(|_| matches!(outcome, Outcome::Fault(_)));
        // An endless loop would have had most of the steps, however many clusters came before it.
        let is_only_long = matches!(outcome, Outcome::Limit(Limit::StepBudget { budget, .. })
            if self.steps.saturating_sub(self.fruitful_steps) < budget.min(self.steps) / 2);
        let report = Report {
            outcome,
            hazards: flaws.iter().filter_map(Flaw::as_hazard).collect(),
            printed: String::from_utf8_lossy(start).into_owned(),
            printed_is_cut,
            steps: self.steps,
            crossed_bytes: 0,
        };
        let mut examination = Examination {
            report,
            flaws,
            printed: String::from_utf8_lossy(&self.printed).into_owned(),
            hang: None,
            advice,
            is_only_long,
            sweeps: Vec::new(),
        };
        O::finish(self.observed, &mut examination);
        examination
    }
}
