//! `warpgrade run`: compiling one file, and running its own `main` with a device behind it.

use std::thread;
use std::time::Duration;

use super::{Grader, Progress};
use crate::compile::Workspace;
use crate::model::evidence::{Evidence, Problem};
use crate::model::live::{Execution, Print};
use crate::model::report::Backend;
use crate::model::rubric::Part;
use crate::model::submission::{Submission, base_name};
use crate::recorder::Recorder;
use crate::replay::gpu::{LiveGpu, Session};
use crate::replay::{self, LiveSimulator};

/// A `main` makes and checks its own data, so it gets this many times a launcher's processor time.
const TIME_FACTOR: u64 = 3;

impl Grader {
    /// Runs the `main` of the one file that `submission` names, on the GPU at this index if the
    /// backend is a GPU.
    pub fn run_main(
        &self,
        submission: Submission,
        gpu: usize,
        progress: Progress<'_>,
        print: Print<'_>,
    ) -> Execution {
        let mut execution = Execution {
            run: self.provenance(&submission, gpu),
            notes: self.notes().to_vec(),
            ..Execution::default()
        };
        execution.problem = (self.execute(submission, gpu, progress, print, &mut execution)).err();
        execution
    }

    fn execute(
        &self,
        submission: Submission,
        gpu: usize,
        progress: Progress<'_>,
        print: Print<'_>,
        execution: &mut Execution,
    ) -> Result<(), Problem> {
        if self.backend() == Backend::None {
            return Err(Problem::limit(
                "Nothing here runs kernels. Use --backend sim, or a GPU.",
            ));
        }
        let part = self.own_part(submission.single_file().unwrap_or_default())?;
        let (workspace, mut evidence) = (Workspace::new(submission)?, Evidence::default());
        progress("compiling");
        let program = thread::scope(|scope| {
            // On a cold cache our own code is built meanwhile. A thread that cannot start costs only time.
            let _ = thread::Builder::new().spawn_scoped(scope, || self.warm_up());
            (self.compiler).compile_main(&self.rubric, &part, &workspace, &mut evidence)
        });
        execution.findings = evidence.findings;
        execution.compiler_output = evidence.compiler_output;
        let (mut program, sources) = (program?, &workspace.sources);
        self.fit_to_card(&mut program, &workspace)?;
        let recorder = Recorder {
            toolchain: &self.compiler.toolchain,
            sandbox: &self.compiler.sandbox,
            gpu: self.told_gpu(),
            sources,
            part: &part,
            program: &program,
            seconds: TIME_FACTOR * self.rubric.launcher_seconds,
        };
        progress("running main");
        let image = &program.image;
        if let Some(gpu) = self.gpus().get(gpu) {
            let waiting = || progress("waiting for another grader to leave the GPU");
            let open = || {
                let kernels = self.compiler.checking_kernels()?;
                Session::open(&self.compiler.sandbox, gpu, kernels, true, &waiting)
            };
            let deadline = Duration::from_secs(self.rubric.launcher_seconds);
            let ran = recorder.run_main(&mut LiveGpu::new(&open, image, deadline), print);
            execution.findings.extend(ran.findings);
            return ran.outcome;
        }
        let decoded = replay::decode(&self.rubric, sources, image);
        let mut simulator = LiveSimulator::new(
            self.rubric.gpu,
            image,
            sources,
            &decoded,
            self.seed,
            self.jobs,
        )?;
        let ran = recorder.run_main(&mut simulator, print);
        execution.findings.extend(ran.findings);
        execution.findings.append(&mut simulator.hazards);
        if ran.has_launched {
            execution.notes.push(
                "On the simulator, any time or speed that the program prints means nothing.".into(),
            );
        }
        ran.outcome
    }

    /// The file at `path` as a part with no cases, in which the grader calls nothing and forbids nothing.
    fn own_part(&self, path: &str) -> Result<Part, Problem> {
        let any = self.rubric.parts.first();
        let any = any.ok_or_else(|| Problem::grader("The rubric has no parts."))?;
        Ok(Part {
            id: "main".into(),
            file: base_name(path).into(),
            cases: Vec::new(),
            forbidden_calls: Vec::new(),
            checks: Vec::new(),
            ..any.clone()
        })
    }
}
