//! The state of one recording, and the table of operations that change it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::text::grouped;
use warpgrade_reference::workload::Workload;

use super::errors::{self, Code, Refusal};
use super::heap::HeapLog;
use super::kernels::Registered;
use super::maps::MapCall;
use super::memory::Memory;
use super::questions::Questions;
use super::second_call::Start;
use super::streams::Handles;
use super::unawaited::Unawaited;
use super::wire::{Answer, Call, Trace};
use crate::model::image::Image;
use crate::model::plan::{self, Action, Plan, Step};
use crate::model::report::FindingKind;
use crate::model::rubric::{CallPattern, Part};

/// The most steps in a plan, and the most tensor maps.
pub const MAX_STEPS: usize = 200_000;

/// The most parameter and upload bytes in a plan.
pub const MAX_PLAN_BYTES: usize = 128 << 20;

const MAX_REMARKS: usize = 16;

/// How many of a plan's steps can have their lines looked up.
const MAX_STEP_TRACES: usize = 1024;

/// Something that the launcher did and should hear about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub kind: RemarkKind,
    pub message: String,
    pub trace: Trace,
}

/// What a remark is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RemarkKind {
    /// Something that the report lists, whatever becomes of the launch.
    Finding(FindingKind),
    ForbiddenCall,
    /// A call that the recorder does not model.
    Unmodelled,
    /// A plan that outgrew the recorder's limits.
    TooLarge,
}

/// How far the host program has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    NotStarted,
    Running,
    Returned,
}

/// A GPU's runtime and driver, as far as a launcher can tell.
pub struct Runtime<'a> {
    pub gpu: &'static GpuModel,
    pub image: &'a Image,
    /// The case's buffers and work. A file's own `main` has none.
    pub workload: Option<&'a Workload>,
    case: usize,
    /// The functions that the launcher may not call.
    forbidden_calls: &'a [CallPattern],
    /// The indices of the buffers that are host memory. Touching and filling those is worth no remark.
    pub(super) host_arrays: Vec<usize>,
    /// Whether the launcher has pinned any memory that it did not allocate pinned.
    pub(super) has_registered: bool,
    /// The size that each workspace has been given, by the buffer's index.
    pub(super) workspaces: BTreeMap<usize, u64>,
    /// Whether it is to be called again once it has returned.
    pub calls_twice: bool,
    pub(super) second_call: Option<Start>,
    pub(super) questions: Questions,
    /// The byte that stands in for whatever is read back, where no backend is at hand.
    pub placeholder: u8,
    pub plan: Plan,
    /// Where each of the plan's launches was made.
    pub launch_traces: Vec<Trace>,
    /// Where each of its first steps was made.
    pub(super) step_traces: Vec<Trace>,
    /// How many steps the plan had when the launcher was first called.
    pub(super) steps_before_call: Option<usize>,
    pub phase: Phase,
    pub remarks: Vec<Remark>,
    /// The runtime's last error, until the launcher collects it.
    pub pending: Option<(Code, Remark)>,
    /// The latest refusal, if no call has succeeded since, other than those that report errors.
    pub last_refusal: Option<Remark>,
    /// Why the first map that was refused was refused, by its index.
    pub refused_maps: HashMap<usize, Remark>,
    /// The calls that made the first of the plan's maps.
    pub(super) map_calls: Vec<MapCall>,
    /// What the launcher did that we do not model, or cannot hold.
    pub gap: Option<Remark>,
    /// Its call to a forbidden function, or its request for an impossible workspace.
    pub offence: Option<Remark>,
    /// Where it was when it exited or crashed.
    pub last_trace: Trace,
    /// How many steps the plan had when placeholders were first read back.
    pub first_read_back: Option<usize>,
    pub(super) plan_bytes: usize,
    pub(super) kernels: HashMap<u64, Registered<'a>>,
    pub(super) memory: Memory,
    pub(super) heap: HeapLog,
    pub(super) unawaited: Unawaited,
    pub(super) handles: Handles,
}

impl<'a> Runtime<'a> {
    pub fn new(
        gpu: &'static GpuModel,
        image: &'a Image,
        part: &'a Part,
        case: usize,
        placeholder: u8,
    ) -> Self {
        let workload = part.cases.get(case).map(|case| &case.workload);
        Self {
            gpu,
            image,
            workload,
            case,
            forbidden_calls: &part.forbidden_calls,
            host_arrays: (part.cases.get(case).iter())
                .flat_map(|case| case.harness.arguments.iter().enumerate())
                .filter_map(|(index, it)| it.is_on_host.then_some(index))
                .collect(),
            has_registered: false,
            workspaces: BTreeMap::new(),
            calls_twice: false,
            second_call: None,
            questions: Questions::default(),
            placeholder,
            plan: Plan::default(),
            launch_traces: Vec::new(),
            step_traces: Vec::new(),
            steps_before_call: None,
            phase: Phase::NotStarted,
            remarks: Vec::new(),
            pending: None,
            last_refusal: None,
            refused_maps: HashMap::new(),
            map_calls: Vec::new(),
            gap: None,
            offence: None,
            last_trace: Trace::default(),
            first_read_back: None,
            plan_bytes: 0,
            kernels: HashMap::new(),
            memory: Memory::new(workload.map_or(Vec::new(), buffers)),
            heap: HeapLog::default(),
            unawaited: Unawaited::default(),
            handles: Handles::default(),
        }
    }

    /// Whether the program is a file's own `main`, and not the grader's call of a launcher.
    pub(super) fn runs_main(&self) -> bool {
        self.workload.is_none()
    }

    /// Answers a call; `None` ends the recording.
    pub fn answer(&mut self, call: &Call) -> Option<Answer> {
        self.last_trace.clone_from(&call.trace);
        // This holds from the program's start: a static object's constructor could do the work too.
        if !call.api.is_empty()
            && self
                .forbidden_calls
                .iter()
                .any(|pattern| pattern.matches(&call.api))
        {
            self.offence = Some(Remark {
                kind: RemarkKind::ForbiddenCall,
                message: format!(
                    "The launcher calls {}, which this assignment forbids. Do that work in your own kernel.",
                    call.api
                ),
                trace: call.trace.clone(),
            });
            return None;
        }
        match self.dispatch(call) {
            Ok(_) if call.operation == "dying" || self.offence.is_some() => None,
            Ok(answer) => Some(answer),
            Err(Refusal::Refused(code, reason)) => Some(self.refuse(call, code, &reason)),
            Err(Refusal::Unmodelled(what)) => {
                let message = match self.runs_main() {
                    true => format!(
                        "The program uses {what}, which warpgrade does not model. The code may well be right: to run it here, do without that."
                    ),
                    false => format!(
                        "The launcher uses {what}, which the grader does not model. The code may well be right: ask staff to grade it by hand, or do without it."
                    ),
                };
                self.gap = Some(Remark {
                    kind: RemarkKind::Unmodelled,
                    message,
                    trace: call.trace.clone(),
                });
                None
            }
        }
    }

    fn dispatch(&mut self, call: &Call) -> Result<Answer, Refusal> {
        let [first, second] = call.arguments();
        let done = |()| Answer::default();
        match call.operation.as_str() {
            "dying" => return Ok(Answer::default()),
            "last-error" => {
                let code = self.pending.as_ref().map_or(0, |(code, _)| *code as u32);
                self.pending.take_if(|_| first != 0);
                return Ok(Answer {
                    status: code,
                    ..Answer::default()
                });
            }
            "error-name" | "error-text" => {
                let (name, text) = errors::describe(first, call.is_runtime());
                return Ok(Answer {
                    blob: (if call.operation == "error-name" {
                        name
                    } else {
                        text
                    })
                    .into(),
                    ..Answer::default()
                });
            }
            _ => self.last_refusal = None,
        }
        match call.operation.as_str() {
            "started" => {
                self.phase = Phase::Running;
                Ok(Answer::words([self.runs_main().into()]))
            }
            "begin" => {
                self.steps_before_call.get_or_insert(self.plan.steps.len());
                let buffers = self.memory.buffers.iter().map(|buffer| buffer.start);
                Ok(Answer::words(
                    [self.case as u64]
                        .into_iter()
                        .chain(buffers)
                        .collect::<Vec<_>>(),
                ))
            }
            "returned" => {
                self.unawaited.wait();
                let again = self.begin_second_call();
                if !again {
                    self.phase = Phase::Returned;
                }
                Ok(Answer::words([again.into()]))
            }
            "workspace" => self.size_workspace(call),
            "output" | "output-value" => self.note_output(call),
            "blocked" => {
                self.remark(
                    FindingKind::BlockedCall,
                    format!(
                        "The call to {} was refused: a launcher cannot start processes.",
                        call.api
                    ),
                    call,
                );
                Ok(Answer::default())
            }
            "succeed" => {
                self.has_registered |= call.api == "cudaHostRegister";
                Ok(Answer::default())
            }

            "init" if first != 0 => Code::InvalidValue.because("its flags must be 0"),
            "init" => Ok(Answer::default()),
            "device" => device(first).map(|()| Answer {
                blob: self.gpu.name.into(),
                ..Answer::words([self.gpu.memory_bytes, self.free_memory()])
            }),
            "device-attribute" => match device(second).map(|()| self.gpu.attribute(first))? {
                Some(value) => Ok(Answer::words([i64::from(value).cast_unsigned()])),
                None => Code::InvalidValue.because(format!("there is no device attribute {first}")),
            },
            "priorities" => Ok(Answer::words([0, (-5i64).cast_unsigned()])),
            "limit" => match self.gpu.limits.get(first as usize) {
                Some(&value) => Ok(Answer::words([value])),
                None => Code::InvalidValue.because(format!("there is no limit {first}")),
            },
            // The stack and the heap decide whether a kernel runs; the other limits only tune it.
            "set-limit" if first == 0 || first == 2 => Err(Refusal::Unmodelled(
                "cudaDeviceSetLimit for the stack or the heap".into(),
            )),
            "set-limit" => Ok(Answer::default()),

            "encode-map" => self.encode_map(call),
            "move-map" => Ok(self.move_map(call, first)),

            "register-kernel" => self.register_kernel(call).map(done),
            "parameters" => self.parameters(first),
            "set-kernel-attribute" => self.set_kernel_attribute(call).map(done),
            "kernel-attributes" => self.kernel_attributes(first),
            "blocks-per-sm" | "shared-for-blocks" | "active-clusters" | "largest-cluster" => {
                self.occupancy(call)
            }
            "launch" => self.launch(call).map(done),

            "register-symbol" => self.register_symbol(call),
            "symbol" => self.symbol(call),
            "allocate" => self.allocate(call, false),
            "allocate-mirrored" => self.allocate(call, true),
            "allocation" => Ok(self.memory.allocation(first)),
            "free" => self.free(call).map(done),
            "fill" => self.fill(call).map(done),
            "copy" => self.copy(call),
            "read" => self.read(call),
            "touch" => {
                self.touch(call);
                Ok(Answer::default())
            }
            "host-wrote" => self.host_wrote(call).map(done),

            "new-stream" => self.new_stream(first, second),
            "stream" => self.describe_stream(first),
            "destroy-stream" => self.handles.destroy_stream(first).map(done),
            "new-event" => self.new_event(first),
            "destroy-event" => self.handles.destroy_event(first).map(done),
            "record-event" | "wait-event" | "sync-event" | "sync-stream" | "sync-device" => {
                self.order(call).map(done)
            }
            "elapsed" => self.elapsed(call),
            "graph-misuse" => super::streams::graph_misuse(first),

            // CUDA's headers add the suffix to the name that the team typed.
            _ => Err(Refusal::Unmodelled(call.api.trim_end_matches("_v2").into())),
        }
    }

    pub(super) fn refuse(&mut self, call: &Call, code: Code, reason: &str) -> Answer {
        let what = if call.api == "cudaLaunchKernel" {
            "A kernel launch"
        } else {
            &call.api
        };
        let (name, _) = errors::describe(code as u64, call.is_runtime());
        let remark = self.remark(
            FindingKind::RefusedCall,
            format!("{what} was refused ({name}): {reason}."),
            call,
        );
        if call.is_runtime() {
            // A first refusal usually causes the later ones, so it is the one to name.
            let cause = self
                .pending
                .take()
                .map_or(remark.clone(), |(_, first)| first);
            self.pending = Some((code, cause));
        }
        self.last_refusal = Some(remark);
        Answer {
            status: code as u32,
            ..Answer::default()
        }
    }

    pub(super) fn remark(&mut self, kind: FindingKind, message: String, call: &Call) -> Remark {
        let remark = Remark {
            kind: RemarkKind::Finding(kind),
            message,
            trace: call.trace.clone(),
        };
        if self.remarks.len() < MAX_REMARKS
            && self
                .remarks
                .iter()
                .all(|earlier| earlier.message != remark.message)
        {
            self.remarks.push(remark.clone());
        }
        remark
    }

    /// Adds a step. Past the limits the launcher runs on unrecorded, which tells one that merely
    /// asks for a great deal from one that never ends.
    pub(super) fn push(&mut self, stream: usize, action: Action, call: &Call) {
        self.advance_clock(&action);
        // Those steps only pass on what the host has written to pinned or managed memory.
        if call.operation != "host-wrote" {
            self.unawaited.note(&action, !self.host_arrays.is_empty());
        }
        self.plan_bytes = self.plan_bytes.saturating_add(action.payload().len());
        if self.plan.steps.len() >= MAX_STEPS || self.plan_bytes > MAX_PLAN_BYTES {
            return self.overflow(call);
        }
        if matches!(action, Action::Launch(_)) {
            self.launch_traces.push(call.trace.clone());
        }
        if self.step_traces.len() < MAX_STEP_TRACES {
            self.step_traces.push(call.trace.clone());
        }
        self.plan.steps.push(Step { stream, action });
    }

    pub(super) fn overflow(&mut self, call: &Call) {
        let limits = format!(
            "{} launches, copies or tensor maps, and {} MiB of parameters and uploads",
            grouped(MAX_STEPS as u64),
            MAX_PLAN_BYTES >> 20
        );
        let message = format!(
            "The launcher asks for more than the grader can record ({limits}). Do more work in each launch."
        );
        self.gap.get_or_insert(Remark {
            kind: RemarkKind::TooLarge,
            message,
            trace: call.trace.clone(),
        });
    }
}

fn buffers(workload: &Workload) -> Vec<Range<u64>> {
    let indices = 0..workload.buffers().len();
    (indices.map(|index| plan::buffer_range(workload, index))).collect()
}

fn device(ordinal: u64) -> Result<(), Refusal> {
    if ordinal == 0 {
        Ok(())
    } else {
        Code::InvalidDevice.because(format!(
            "there is one device, 0, and no device {}",
            ordinal.cast_signed()
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::image::Kernel;
    use crate::model::rubric::{DEFAULT, Rubric};
    use crate::strings::tests::seeded;

    fn any_call() -> impl Strategy<Value = Call> {
        let operations = "launch|copy|fill|host-wrote|allocate|allocate-mirrored|free|symbol|register-symbol|set-kernel-attribute|encode-map|move-map|\
            blocks-per-sm|shared-for-blocks|active-clusters|new-stream|destroy-stream|new-event|record-event|wait-event|sync-event|elapsed|read|touch|graph-misuse";
        let near = |base: u64| (0..20_000u64).prop_map(move |offset| base + offset);
        let word = prop_oneof![6 => 0..5u64, 2 => near(plan::buffer_address(1)), 1 => near(plan::HEAP), 1 => near(0), 1 => near(u64::MAX - 20_000), 1 => any::<u64>()];
        (
            proptest::sample::select(operations.split('|').map(String::from).collect::<Vec<_>>()),
            proptest::collection::vec(word, 0..14),
            proptest::collection::vec(any::<u8>(), 0..3),
        )
            .prop_map(|(operation, words, blob)| Call {
                api: "cudaForged".into(),
                operation,
                words,
                blob,
                ..Call::default()
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

        #[test]
        fn forged_calls_cannot_put_an_invalid_step_in_the_plan(calls in proptest::collection::vec(any_call(), 200)) {
            let rubric = Rubric::parse(DEFAULT, "".as_ref(), &|_, _| Ok(None)).unwrap();
            let workload = &rubric.parts[0].cases[0].workload;
            let image = Image { kernels: [("k".into(), Kernel::default())].into(), ..Image::default() };
            let mut runtime = Runtime::new(rubric.gpu, &image, &rubric.parts[0], 0, 0);
            runtime.answer(&Call { operation: "register-kernel".into(), words: vec![1], blob: "k".into(), ..Call::default() });
            calls.iter().for_each(|call| drop(runtime.answer(call)));
            let plan = runtime.plan;
            let owned = [plan::buffer_range(workload, 0), plan::buffer_range(workload, 1), plan::HEAP..plan::HEAP + plan.heap_bytes];
            let inside = |start: u64, bytes: u64| owned.iter().any(|range| range.start <= start && start + bytes <= range.end);
            for step in &plan.steps {
                prop_assert!(step.stream <= plan.streams.len());
                let valid = match &step.action {
                    Action::Launch(launch) => (1..=1024).contains(&plan::volume(launch.block)) && launch.parameters.is_empty(),
                    Action::Fill { to, bytes, .. } => inside(*to, *bytes),
                    Action::Upload { to, data } => inside(*to, data.len() as u64),
                    Action::Copy { to, from, bytes } => inside(*to, *bytes) && inside(*from, *bytes),
                    Action::Record(event) | Action::Wait(event) | Action::SyncEvent(event) => *event < plan.events,
                    Action::SyncStream | Action::SyncDevice => true,
                };
                prop_assert!(valid, "{step:?}");
            }
        }
    }
}
