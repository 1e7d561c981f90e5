//! Grading many submissions on one machine: every core compiles, and each GPU runs one at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::class::error::BatchError;
use crate::class::store::results::Accept;
use crate::grading::stored::{self, Outcome};
use crate::grading::{Grader, Prepared};
use crate::model::rubric::{Part, Rubric};
use crate::model::submission::Submission;
use crate::os::{interrupt, parallel};

/// The parts of one submission that are to be graded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub submission: Submission,
    pub parts: Vec<String>,
}

/// A job that has been built, and the parts that it is for.
type Built<'j, 'r> = (&'j Job, Vec<&'r Part>, Prepared);

/// A panic is a fault of ours. It leaves one submission ungraded, and the rest go on.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok()
}

/// Grades `jobs`, and hands each part's result to `accept` on this thread as it comes.
pub fn grade<'r>(
    grader: &Grader,
    rubric: &'r Rubric,
    jobs: &[Job],
    accept: Accept,
) -> Result<(), BatchError> {
    let cores = grader.jobs().get();
    let threads_each = parallel::share(grader.jobs(), jobs.len());
    let (queue, failed) = (Mutex::new(jobs.iter()), AtomicBool::new(false));
    let stopped = || failed.load(Ordering::Relaxed) || interrupt::requested();
    let build = || {
        let job = queue.lock().ok()?.next().filter(|_| !stopped())?;
        let parts: Vec<_> = rubric
            .parts
            .iter()
            .filter(|part| job.parts.contains(&part.id))
            .collect();
        Some(
            contained(|| grader.prepare(job.submission.clone(), &parts, threads_each, &|_| ()))
                .map(|prepared| (job, parts, prepared)),
        )
    };
    let run = |(job, parts, prepared): Built<'_, 'r>, gpu, done: &mpsc::Sender<_>| {
        let evidence = contained(|| {
            if stopped() {
                Vec::new()
            } else {
                grader.run(prepared, gpu, &|_| ())
            }
        });
        // What was cut short says nothing about the team.
        for (part, evidence) in parts
            .into_iter()
            .zip(evidence.unwrap_or_default())
            .filter(|_| !interrupt::requested())
        {
            let outcome = Outcome {
                run: grader.provenance(&job.submission, gpu),
                notes: grader.notes().to_vec(),
                evidence,
            };
            let _ = done.send((stored::key(rubric, part, &job.submission), outcome));
        }
    };
    thread::scope(|scope| {
        let (build, run) = (&build, &run);
        let (done, outcomes) = mpsc::channel();
        // Two take turns at each GPU, so that one gets ready and tidies up while the other has it.
        // With no GPU, each core stands in for one.
        let gpus = grader.gpus().len();
        let runners = if gpus > 0 { 2 * gpus } else { cores };
        // The bound keeps compiling from running far ahead of the GPUs, and filling the disk.
        let (to_gpus, built) = mpsc::sync_channel(cores);
        let built = Arc::new(Mutex::new(built));
        for gpu in (0..runners).map(|runner| runner % gpus.max(1)) {
            let (done, built) = (done.clone(), Arc::clone(&built));
            let next = move || built.lock().ok()?.recv().ok();
            scope.spawn(move || std::iter::from_fn(next).for_each(|job| run(job, gpu, &done)));
        }
        for _ in 0..cores.min(jobs.len()) {
            let to_gpus = to_gpus.clone();
            scope.spawn(move || {
                for job in std::iter::from_fn(build).flatten() {
                    let _ = to_gpus.send(job);
                }
            });
        }
        drop((done, to_gpus, built));
        outcomes
            .iter()
            .try_for_each(|(key, outcome)| accept(key, outcome))
            .inspect_err(|_| failed.store(true, Ordering::Relaxed))
    })
}
