//! Holds the model of time against measurements of an H100. `docs/timing.md` says how they were made.
#![expect(
    clippy::expect_used,
    clippy::unwrap_used,
    reason = "a test that goes wrong should stop"
)]

mod accuracy;
mod case;
mod correcting;
#[path = "../../src/timing/correction.rs"]
mod correction;
mod fit;
mod machine_code;
#[path = "../support/mod.rs"]
mod support;
mod trees;

use std::sync::LazyLock;

use case::Case;
use warpgrade_reference::gpu::{CopyTiming, GpuModel};
use warpgrade_simulator::timing::{Bottleneck, BufferState, Estimate, History, WarpState};
use warpgrade_simulator::{Launch, Outcome, Program};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let (ptx, cubin) = case::compile(&[
        include_str!("fitting.cu"),
        include_str!("styles.cu"),
        include_str!("fixed.cu"),
        include_str!("boxes.cuh"),
        include_str!("habits.cu"),
        include_str!("held_out.cu"),
        include_str!("odd.cu"),
    ]);
    support::load(&ptx).with_machine_code(&cubin, &ptx)
});

fn h100() -> &'static CopyTiming {
    GpuModel::H100.copy_timing().unwrap()
}

fn uncorrected() -> CopyTiming {
    let mut timing = *h100();
    timing.correction = "";
    timing
}

/// A copy of 1.4 GB by this kernel: its rank, blocks, threads and shared bytes, then the tile's row,
/// its rows, the pitch, the order, the stages and the lag.
fn copy(kernel: &str, launch: &str, tiles: &str) -> Case {
    Case::parse(format!("-,{kernel},{launch},1384120320,{tiles},0,0,0,32,1").leak())
}

fn estimate(case: Case) -> Estimate {
    case.survey(&PROGRAM).estimate(h100())
}

fn history(case: Case, gpu: &GpuModel) -> Option<History> {
    case.launch((&PROGRAM, gpu), |device, launch| {
        device.history(launch, 32, 1).unwrap()
    })
}

#[test]
#[ignore = "takes minutes, and rewrites reference/src/gpu/h100_timing.in"]
fn fit_the_constants() {
    let survey = |case: &Case| (case.survey(&PROGRAM), case.seconds);
    let surveys: Vec<_> = case::measured("fit").iter().map(survey).collect();
    let error = |known: &CopyTiming, index: usize| {
        let (survey, seconds) = &surveys[index];
        let model = survey.seconds_near(known);
        move |timing: &CopyTiming| (model(timing) / seconds).ln()
    };
    let fitted = fit::fit(*h100(), (surveys.len(), 10), error);
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../reference/src/gpu/h100_timing.in"
    );
    std::fs::write(path, fit::text(fitted)).unwrap();
}

#[test]
fn the_fit_finds_constants_that_made_the_data() {
    let time = |timing: &CopyTiming, case: usize| timing.launch + timing.jump * 20.0 * case as f64;
    let mut start = *h100();
    (start.launch, start.jump) = (start.launch * 2.0, start.jump / 3.0);
    let error = |_: &CopyTiming, case| {
        move |timing: &CopyTiming| (time(timing, case) / time(h100(), case)).ln()
    };
    let fitted = fit::fit(start, (40, 12), error);
    assert!((fitted.launch / h100().launch - 1.0).abs() < 0.01);
    assert!((fitted.jump / h100().jump - 1.0).abs() < 0.01);
    assert_eq!(fitted.byte, start.byte);
}

#[test]
fn each_bottleneck_is_named() {
    let stride = Bottleneck::BlockStride(1_310_720);
    #[rustfmt::skip]
    let cases = [
        ("pairs", "2,132,64,200000", "512,32,512,0,12,3", Bottleneck::Memory),
        ("serial", "2,66,1,16400", "512,32,512,0,1,0", Bottleneck::Latency),
        ("pairs", "2,16,64,200000", "512,32,512,0,12,3", Bottleneck::FewSms),
        ("ring", "1,132,1,30000", "512,1,512,0,56,1", Bottleneck::Issue),
        ("single", "1,2703360,1,528", "512,1,512,0,1,0", Bottleneck::BlockStarts),
        ("ring", "2,132,128,50000", "16,256,16,0,3,1", Bottleneck::ShortRows(16)),
        ("single", "2,168960,1,8208", "64,128,8192,2,1,0", Bottleneck::ShortRows(64)),
        ("ring", "2,33,128,200000", "48,128,48,0,8,1", Bottleneck::ShortRows(48)),
        ("serial", "2,1056,1,8208", "512,16,512,1,1,0", stride),
        // A last wave of few blocks, and SMs that hold two while the others hold one.
        ("pairs", "2,141,64,200000", "512,32,512,0,12,3", Bottleneck::UnevenSms(141)),
        ("ring", "2,141,32,65600", "32,256,32,0,8,1", Bottleneck::UnevenSms(141)),
        // The correction takes the first of these away from memory's ceiling, and the second to it.
        ("fan_out", "2,42240,512,23296", "512,3,4096,0,15,0", Bottleneck::Issue),
        ("single", "2,168960,128,8208", "64,128,128,0,1,0", Bottleneck::Memory),
    ];
    for (kernel, launch, tiles, bottleneck) in cases {
        let found = estimate(copy(kernel, launch, tiles));
        assert_eq!(
            (found.bottleneck, found.is_modelled),
            (bottleneck, true),
            "{kernel} {launch}"
        );
    }
    let serial = estimate(copy("serial", "2,66,1,16400", "512,32,512,0,1,0"));
    assert_eq!((serial.busy_sms, serial.access_bytes), (66, 16_384));
    assert!(
        (13_000..=16_384).contains(&serial.bytes_in_flight),
        "{serial:?}"
    );
}

#[test]
fn each_effect_that_a_copy_can_set_off_is_timed() {
    // The start of a measured line. A model without the effect is at least 15% out for each.
    #[rustfmt::skip]
    let effects = [
        ("named barriers limit an SM's blocks", "named_512_2_4,2,10560,64,2128,"),
        ("warps that exit make room for more blocks", "eager2,2,337920,256,544,"),
        ("a count in shared memory is no spin", "tickets_1024_2_1,2,44,1024,33296,"),
        ("a warp whose lanes have parted cannot sleep", "nested_256_4_2,2,44,64,232448,"),
        ("many mbarriers jam the TMA", "pairs,2,33,512,198160,"),
        ("a crowded group of SMs finishes late", "ring,2,56,1,232448,1384120320,512,16,512,0,20,"),
        ("L2 promotion fetches ahead", "serial,2,132,1,8208,1384120320,64,128,8192,1,1,0,0,0,3,"),
        ("L2 promotion wastes memory's time", "serial,2,528,1,8208,1384120320,64,128,512,2,1,0,0,0,3,"),
        ("starved warps fall out of step", "serial,2,528,256,32912,1384120320,32,128,65536,0,"),
        ("neighbours on SMs with unequal blocks part", "serial,2,1122,32,4112,1384120320,32,128,8192,"),
        ("neighbours on schedulers with unequal warps part", "serial,2,132,704,90464,1384120320,32,128,8192,"),
        ("spare buffers queue no loads", "spare4,2,264,256,41288,1384120320,16,64,8192,0,"),
        ("a box's rows that share a line go together", "spare4,2,330,128,49352,1384120320,16,128,32,0,"),
        ("a sector that is finished late is read first", "single,2,337920,1,2064,692060160,16,128,8192,0,"),
        ("a line is written in several visits", "single,2,168960,32,8224,1384120320,32,256,512,2,"),
    ];
    let cases = case::measured("fit");
    for (effect, start) in effects {
        let start = format!("fit,{start}");
        let case = cases.iter().find(|it| it.line.starts_with(&start));
        let case = *case.expect(effect);
        let ratio = case.seconds / case.survey(&PROGRAM).estimate(&uncorrected()).seconds;
        assert!((0.9..1.1).contains(&ratio), "{effect}: {ratio}");
    }
}

#[test]
fn only_loads_that_can_be_in_flight_together_count_as_a_rings_depth() {
    #[rustfmt::skip]
    let cases = [
        ("serial", "2,132,128,16500", "16,256,2048,0,1,0", 1.0),
        ("ping_pong", "2,132,1,8300", "16,256,2048,0,2,0", 2.0),
        // Each of these has buffers that only wait for their stores.
        ("halves", "2,132,64,8300", "16,256,2048,0,2,0", 1.0),
        ("spare1", "2,132,1,8300", "16,256,2048,3,2,1", 1.0),
        ("spare4", "2,132,64,57500", "16,256,2048,0,7,4", 3.0),
        ("pairs", "2,132,64,33000", "16,256,2048,0,8,3", 5.0),
    ];
    for (kernel, launch, tiles, loads) in cases {
        let figures = copy(kernel, launch, tiles).survey(&PROGRAM).figures(h100());
        let (_, depth) = figures.into_iter().find(|it| it.0 == "depth").unwrap();
        // A ring's first lap fills its spare buffers too, which adds a fraction.
        assert!((depth - loads).abs() < 0.25, "{kernel}: {depth}");
    }
}

#[test]
fn a_grids_bytes_are_found_from_a_few_blocks() {
    // Two thirds of the first grid have nothing to do, and the second claims its tiles.
    for (kernel, launch) in [("serial", "2,250000,1,16400"), ("claims", "2,1056,1,16400")] {
        let found = estimate(copy(kernel, launch, "512,32,512,0,1,0"));
        assert!(
            (found.bytes / 2_768_240_640.0 - 1.0).abs() < 0.011,
            "{found:?}"
        );
    }
}

#[test]
fn no_wait_ends_early_wherever_the_trace_stops() {
    // The number of tiles to a phase moves the trace's end to another place in the loop.
    for stages in 2..=14 {
        let tiles = format!("32,16,32,0,{stages},0");
        let found = estimate(copy("batch", "2,1782,1,7408", &tiles));
        assert!(found.is_modelled, "{stages}");
    }
}

#[test]
fn what_is_no_copy_or_was_never_measured_is_outside_the_model() {
    for kernel in ["loads", "computes", "sleeps"] {
        let case = copy(kernel, "2,8448,32,16400", "512,32,512,0,1,0");
        assert!(!estimate(case).is_modelled, "{kernel}");
    }
    let columns = estimate(copy("loads", "2,132,1,16400", "32,256,8192,2,1,0"));
    assert!(!columns.is_modelled && columns.seconds < 1.0, "{columns:?}");
    let (pcie, case) = (
        GpuModel::hopper_with(114).unwrap(),
        copy("serial", "2,66,1,16400", "512,32,512,0,1,0"),
    );
    assert_eq!((pcie.copy_timing(), history(case, pcie)), (None, None));
}

#[test]
fn a_serial_loop_has_one_copy_in_flight_and_a_ring_has_many() {
    let most_loading = |case| {
        let history = history(case, &GpuModel::H100).unwrap();
        let spans = || history.buffers.iter().flat_map(|row| &row.spans);
        for row in &history.buffers {
            assert!(row.spans.windows(2).all(|it| it[0].end <= it[1].start));
            assert!(row.spans.iter().any(|it| it.state == BufferState::Storing));
        }
        let at = |time: f64| {
            let loading = spans().filter(|it| it.state == BufferState::Loading);
            loading
                .filter(|it| (it.start..it.end).contains(&time))
                .count()
        };
        spans().map(|span| at(span.start)).max()
    };
    assert_eq!(
        most_loading(copy("serial", "2,66,1,16400", "512,32,512,0,1,0")),
        Some(1)
    );
    assert!(most_loading(copy("pairs", "2,132,64,200000", "512,32,512,0,12,3")) >= Some(9));
}

#[test]
fn a_history_ends_in_the_waits_of_a_late_hang() {
    let case = copy("hangs", "2,132,64,16400", "512,32,512,0,1,0");
    let history = history(case, &GpuModel::H100).unwrap();
    assert!(matches!(history.outcome, Some(Outcome::Deadlock(_))));
    let last = |warp: usize| history.warps[warp].spans.last().unwrap();
    assert!(matches!(
        last(0).state,
        WarpState::AtMbarrier {
            is_for_load: true,
            ..
        }
    ));
    assert_eq!(last(1).state, WarpState::AtBarrier(0));
    assert!(last(0).is_endless && last(1).is_endless && last(0).site.line.is_some());
    assert!(last(0).start > 300_000.0 && last(0).end == history.end);
    let launch = |device: &mut warpgrade_simulator::Device<'_>, launch: &Launch<'_>| {
        device.survey(launch, 1, 1 << 30).unwrap().is_none()
    };
    assert!(case.launch((&PROGRAM, &GpuModel::H100), launch));
}
