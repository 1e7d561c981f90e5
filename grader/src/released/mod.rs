//! The paths of release 0.1.0, which must go on working. Nothing else in the project imports them.
//!
//! Most are re-exports. A type that has changed since keeps its old form here, and is converted to
//! and from today's. Before changing a re-exported type, copy it here in the same way.
#![allow(deprecated, missing_docs)]

/// Declares modules that are hidden from the documentation, and that warn whoever uses them.
macro_rules! released {
    ($($name:ident $contents:tt)*) => {$(
        #[doc(hidden)]
        #[deprecated(since = "0.1.1", note = "use the items at the crate's root")]
        pub mod $name $contents
    )*};
}

mod class;
mod downloads;
mod grading;
mod h100;
mod reports;
mod rubrics;
mod speeds;
mod stages;

released! {
    batch {
        pub use super::class::{Summary, run, run_task};
        pub use crate::class::{BatchError, Ending, Machine, Options, Slurm, StaffFileError, Watcher};
    }
    build {
        pub use crate::compile::{Compiler as Builder, Shortcuts, Support, UnknownShortcut, Workspace as Stage};
        pub use crate::model::image::{Image, Kernel, Program};
        pub use crate::model::routes::{Route, Routes};
    }
    cache {
        pub use crate::os::cache::{Cache, digest};
    }
    check {
        pub use super::stages::{code_probes, judge, wanted_probes, wants_simulator};
        pub mod rate {
            pub use crate::checks::speed::{Measured as Speed, tidy};
        }
    }
    doctor {
        pub use super::grading::examine;
        pub use crate::grading::doctor::{Diagnosis, Health};
    }
    evidence {
        pub use super::reports::Evidence;
        pub use crate::model::evidence::{CaseEvidence, Cause, Crossing, LaunchGroup, PlanSummary, Probe, Probed};
        pub use crate::model::evidence::{Problem as Setback, Run, Timing, Traffic, has_word};
    }
    files {
        pub use crate::os::files::{FileError, create_folder, read, read_at_most, scratch_folder};
        pub use crate::os::files::{write_atomically, write_program};
    }
    grade {
        pub use super::grading::{Grader, Prepared, hopper_gpus, score, ungraded};
        pub use crate::grading::{BackendChoice, Options, Progress, SetupError};
    }
    intake {
        pub use crate::model::submission::{Match, Submission, is_source};
        pub use crate::unpack::{IntakeError, MAX_ARCHIVE_BYTES, MAX_DEPTH, MAX_ENTRIES, MAX_FILE_BYTES};
        pub use crate::unpack::{MAX_NESTED_ARCHIVES, MAX_TOTAL_BYTES, MAX_UNPACKED_BYTES, Refusal};
        pub mod class {
            pub use crate::class::Submitter;
            pub use crate::class::download::{Arrival, ClassError, MAX_CLASS_BYTES, MAX_CLASS_ENTRIES};
            pub use crate::released::downloads::{Download, HandIn, Owner, read};
        }
        pub mod directives {
            pub use crate::compile::directives::{Directives, parse};
        }
    }
    interrupt {
        pub use crate::os::interrupt::{catch_signals, flag, requested};
    }
    plan {
        pub use crate::model::plan::{ARENA, ARENA_BYTES, GUARD_BYTES, HEAP, MAX_BUFFERS, SLOT_BYTES, SYMBOLS};
        pub use crate::model::plan::{Action, Launch, Plan, Step, Stream, Symbol};
        pub use crate::model::plan::{buffer_address, buffer_range, slot, token, tokens, volume};
    }
    process {
        pub use crate::os::process::{Child, Ending, Output, Watch, run};
        pub use crate::os::process::{KEPT_OUTPUT_BYTES, MAX_FILES, MAX_OUTPUT_BYTES, MAX_THREADS};
    }
    record {
        pub use super::stages::Recorder;
        pub mod h100 {
            pub use crate::released::h100::*;
        }
    }
    report {
        pub use super::reports::{Check, Facts, Finding, Part, Report, formats::*};
        pub use crate::model::points::{NotPoints, Points};
        pub use crate::model::report::{Backend, Bandwidth, LaunchFacts, Permutation, Place};
        pub use crate::model::report::{Provenance, Rate, SCHEMA, Status, Tile, Unit};
    }
    rubric {
        pub use super::rubrics::{Check, Part, Rubric, Rule};
        pub use crate::checks::common::Bounds;
        pub use super::speeds::Rate;
        pub use crate::model::rubric::{Advice, CallPattern, Case, DEFAULT, Device, FORMAT, Header};
        pub use crate::model::rubric::{InstructionPattern, Question, RubricError, Transfer, Visibility};
    }
    run {
        pub use super::stages::Job;
        pub use crate::{grading::gather::Engine, model::evidence::Recording};
        pub mod gpu {
            pub use crate::replay::gpu::{Gpu, Session, Survey, survey};
            pub mod worker {
                pub use crate::replay::gpu::worker::{COMMAND, serve};
            }
        }
    }
    sandbox {
        pub use crate::os::sandbox::{ConfineError, HELPER_COMMAND, HELPER_FAILED, Layers, Mode, Policy};
        pub use crate::os::sandbox::{Profile, Sandbox, enter, system_libraries};
    }
    text {
        pub use crate::strings::{clipped, closest, decode, printable, suggestion};
    }
    timings {
        pub use crate::os::timings::{start, table};
    }
    toolchain {
        pub use crate::os::toolchain::{FILE_BYTES, MEMORY_BYTES, Toolchain, ToolchainError};
    }
}

/// Converts each item of a list.
fn each<'a, T: 'a, U: From<&'a T>>(items: impl IntoIterator<Item = &'a T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}
