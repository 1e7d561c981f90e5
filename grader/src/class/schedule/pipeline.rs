//! Grading many submissions on one machine: the cores compile, and each GPU runs one at a time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::{iter, thread};

use serde::{Deserialize, Serialize};

use crate::class::error::BatchError;
use crate::class::store::results::Accept;
use crate::grading::stored::{self, Outcome};
use crate::grading::{Grader, Prepared};
use crate::model::report::Provenance;
use crate::model::rubric::Rubric;
use crate::model::submission::Submission;
use crate::os::files::FileError;
use crate::os::{interrupt, parallel};

/// With fewer cores than this for each GPU, the GPUs wait for them anyway, and none must be idle.
const MIN_CORES_TO_PAIR: usize = 16;

/// Of those, these are left at first to the GPU's workers and to compiling the grader's own code.
const CORES_FOR_A_GPU: usize = 4;

/// The parts of one submission that are to be graded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub submission: Submission,
    pub parts: Vec<String>,
}

/// Gives the whole of a job's submission, which may be only an outline.
pub type Fetch<'a> = &'a (dyn Fn(&Submission) -> Result<Submission, FileError> + Sync);

/// A job that has been built.
struct Built {
    /// The key of each part's result.
    keys: Vec<String>,
    source_hash: String,
    prepared: Prepared,
}

/// A panic is a fault of ours. It leaves one submission ungraded, and the rest go on.
fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).ok()
}

/// Grades `jobs`, and hands each part's result to `accept` on this thread as it comes.
pub fn grade(
    grader: &Grader,
    rubric: &Rubric,
    jobs: &[Job],
    fetch: Fetch,
    accept: Accept,
) -> Result<(), BatchError> {
    let cores = grader.jobs().get();
    let gpus = grader.gpus().len();
    // With two cores for each team, the first ones reach an idle GPU sooner.
    let is_paired = gpus > 0 && cores >= MIN_CORES_TO_PAIR * gpus;
    let builders = match is_paired {
        true => (cores - CORES_FOR_A_GPU * gpus) / 2,
        false => cores,
    }
    .min(jobs.len());
    let threads_each = parallel::share(grader.jobs(), builders);
    let (queue, failed) = (Mutex::new(jobs.iter()), AtomicBool::new(false));
    let stopped = || failed.load(Ordering::Relaxed) || interrupt::requested();
    let next_job = || queue.lock().ok()?.next().filter(|_| !stopped());
    let unfetched = Mutex::new(None);
    let build = |job: &Job| {
        let parts = rubric.parts.iter();
        let parts: Vec<_> = parts.filter(|part| job.parts.contains(&part.id)).collect();
        let submission = fetch(&job.submission)
            .map_err(|error| unfetched.lock().map(|mut first| first.replace(error)))
            .ok()?;
        let keys = parts.iter();
        contained(|| Built {
            keys: (keys.map(|part| stored::key(rubric, part, &submission))).collect(),
            source_hash: submission.hash(),
            prepared: grader.prepare(submission, &parts, threads_each, &|_| ()),
        })
    };
    let run = |built: Built, gpu| -> Vec<_> {
        let device_codes = built.prepared.device_codes();
        let evidence = (!stopped()).then(|| contained(|| grader.run(built.prepared, gpu, &|_| ())));
        // What was cut short says nothing about the team.
        let evidence = evidence.flatten().filter(|_| !interrupt::requested());
        let outcome = |(evidence, device_code)| Outcome {
            run: Provenance {
                source_hash: built.source_hash.clone(),
                ..grader.provenance(&Submission::default(), gpu)
            },
            notes: grader.notes().to_vec(),
            evidence,
            device_code,
        };
        let outcomes = evidence
            .into_iter()
            .flatten()
            .zip(device_codes)
            .map(outcome);
        built.keys.into_iter().zip(outcomes).collect()
    };
    thread::scope(|scope| {
        let (next_job, build, run) = (&next_job, &build, &run);
        let (done, outcomes) = mpsc::channel();
        // Several take turns at each GPU. Those that wait for it make their contexts together, while
        // others tidy up or simulate. With no GPU, each core stands in for one.
        let runners = if gpus > 0 { 6 * gpus } else { cores };
        // A builder waits for a runner to take its team. So fewer compile while the GPUs are behind,
        // which leaves the cores to their workers, and keeps the disk from filling.
        let (to_gpus, built) = mpsc::sync_channel(0);
        let built = Arc::new(Mutex::new(built));
        let mut has_runner = false;
        for gpu in (0..runners).map(|runner| runner % gpus.max(1)) {
            let (done, built) = (done.clone(), Arc::clone(&built));
            let next = move || built.lock().ok()?.recv().ok();
            let runner = move || {
                for outcome in iter::from_fn(next).flat_map(|job| run(job, gpu)) {
                    let _ = done.send(outcome);
                }
            };
            has_runner |= thread::Builder::new().spawn_scoped(scope, runner).is_ok();
        }
        for _ in (0..builders).filter(|_| has_runner) {
            let to_gpus = to_gpus.clone();
            let build_up_to = move |count| {
                for job in iter::from_fn(next_job).take(count).filter_map(build) {
                    let _ = to_gpus.send(job);
                }
            };
            let _ = thread::Builder::new().spawn_scoped(scope, move || {
                if is_paired {
                    parallel::give_way();
                    // A team leaves one of its two cores idle at times. A second builder uses that,
                    // but would have kept the first teams from the GPU.
                    build_up_to(1);
                    let more = build_up_to.clone();
                    let _ = thread::Builder::new().spawn_scoped(scope, move || more(usize::MAX));
                }
                build_up_to(usize::MAX);
            });
        }
        drop((done, to_gpus, built));
        // Jobs are left only if threads could not be started. This one then does them.
        let left = iter::from_fn(next_job).filter_map(build);
        (outcomes.iter().chain(left.flat_map(|job| run(job, 0))))
            .try_for_each(|(key, outcome)| accept(key, outcome))
            .inspect_err(|_| failed.store(true, Ordering::Relaxed))
    })?;
    let unfetched = unfetched.into_inner().ok().flatten();
    unfetched.map_or(Ok(()), |error| Err(error.into()))
}
