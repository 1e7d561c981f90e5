//! `grade` and `doctor`, taking and giving the released types.

use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::path::Path;

use super::each;
use super::reports::{Evidence, Report};
use super::rubrics::{Part, Rubric, with_parts};
use crate::grading::doctor::{self, Diagnosis};
use crate::grading::{self, Options, Progress, SetupError};
use crate::model::report::Provenance;
use crate::model::submission::Submission;
use crate::replay::gpu::{Gpu, Survey};

#[derive(Debug)]
pub struct Grader<'r>(grading::Grader, PhantomData<&'r Rubric>);

#[derive(Debug)]
pub struct Prepared<'r>(grading::Prepared, PhantomData<&'r Part>);

impl<'r> Grader<'r> {
    pub fn new(
        rubric: &'r Rubric,
        options: &Options,
        progress: Progress<'_>,
    ) -> Result<Self, SetupError> {
        Ok(Self(
            grading::Grader::new(&rubric.into(), options, progress)?,
            PhantomData,
        ))
    }

    pub fn gpus(&self) -> &[Gpu] {
        self.0.gpus()
    }

    pub fn jobs(&self) -> NonZeroUsize {
        self.0.jobs()
    }

    pub fn sandbox_gap(&self) -> Option<&str> {
        self.0.sandbox_gap()
    }

    pub fn notes(&self) -> &[String] {
        self.0.notes()
    }

    pub fn grade(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        progress: Progress<'_>,
    ) -> Report {
        (&with_parts(parts, |parts| self.0.grade(submission, parts, progress))).into()
    }

    pub fn provenance(&self, submission: &Submission, gpu: usize) -> Provenance {
        self.0.provenance(submission, gpu)
    }

    pub fn prepare(
        &self,
        submission: Submission,
        parts: &[&'r Part],
        threads: NonZeroUsize,
        progress: Progress<'_>,
    ) -> Prepared<'r> {
        Prepared(
            with_parts(parts, |parts| {
                self.0.prepare(submission, parts, threads, progress)
            }),
            PhantomData,
        )
    }

    pub fn run(&self, prepared: Prepared<'r>, gpu: usize, progress: Progress<'_>) -> Vec<Evidence> {
        // The released evidence has no room for what the simulator follows.
        let mut prepared = prepared.0;
        prepared.follows_bytes = false;
        each(&self.0.run(prepared, gpu, progress))
    }
}

pub fn score(
    rubric: &Rubric,
    parts: &[&Part],
    evidence: &[Evidence],
    run: Provenance,
    notes: Vec<String>,
) -> Report {
    (&with_parts(parts, |parts| {
        grading::score(&rubric.into(), parts, &each(evidence), run, notes)
    }))
        .into()
}

pub fn ungraded(
    rubric: &Rubric,
    parts: &[&Part],
    submission: &Submission,
    seed: u64,
    why: &str,
) -> Report {
    (&with_parts(parts, |parts| {
        grading::ungraded(&rubric.into(), parts, submission, seed, why)
    }))
        .into()
}

pub fn hopper_gpus(survey: Survey, rubric: &Rubric) -> Result<Survey, String> {
    grading::usable_gpus(survey, &rubric.into())
}

pub fn examine(rubric: &Rubric, helper: &Path, fetching: Option<&dyn Fn()>) -> Vec<Diagnosis> {
    doctor::examine(&rubric.into(), helper, fetching)
}
