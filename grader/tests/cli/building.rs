//! Finding a team's files, and the `compiles` check.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::support::report::Status;
use crate::support::situation::Situation;
use crate::support::{LOAD, folder, grade, grade_with, launcher, line, nvcc, record};

const ARGUMENTS: [&str; 4] = ["--part", "load", "--backend", "none"];

#[test]
fn each_tools_errors_point_at_the_teams_own_line() {
    let sources = [
        (launcher("int x = y;"), 7, "\"y\" is undefined"),
        (launcher("\n#include \"absent.h\""), 8, "absent.h"),
        (
            launcher("void helper();\nhelper();"),
            8,
            "undefined reference to `helper()'",
        ),
        (
            launcher("").replace(
                "kernel() {}",
                "kernel() {\n\nasm(\"cp.async.nonsense;\"); }",
            ),
            7,
            "nonsense",
        ),
    ];
    for (source, number, says) in sources {
        let graded = grade(
            folder(&[(format!("my lab $(x)/{LOAD}").as_str(), source)]).path(),
            &ARGUMENTS,
        );
        let place = graded
            .assert("compiles", Status::Fail, says)
            .place
            .clone()
            .unwrap();
        assert_eq!(
            (place.file, place.line),
            (format!("my lab $(x)/{LOAD}"), number),
            "{}",
            graded.stdout
        );
        assert!(
            !graded
                .assert("correct", Status::Skipped, "compiles")
                .undecided
                && graded.status == 1
        );
    }
}

#[test]
fn a_changed_launcher_is_shown_the_call() {
    let graded = record(&launcher("").replace("*dest", "*dest, int extra"));
    assert_eq!(
        line(graded.assert(
            "compiles",
            Status::Fail,
            "`launch_single_tma_load<64, 128>(src, dest)`"
        )),
        None
    );
}

#[test]
fn a_teams_names_and_macros_do_not_meet_ours() {
    let clutter = "#define src 1\n#define dest 2\n#define buffers 3\nint ask, launch, turn; void tell() {}\nint main(int, char **) { abort(); }\n";
    record(&(launcher("kernel<<<1, 1>>>();") + clutter)).assert("launch", Status::Pass, "");
}

#[test]
fn a_file_is_graded_however_it_was_saved_or_named() {
    let source = format!(
        "#include \"tma-interface.cuh\"\n// café\n{}",
        launcher("printf(GREETING); kernel<<<1, 1>>>();")
    )
    .replace('\n', "\r\n");
    let utf16: Vec<_> = format!("\u{feff}{source}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let files = [
        ("lab9/0-TMA-single-load (1).cu", utf16),
        (
            "include/tma-interface.cuh",
            b"#define GREETING \"own header\"".to_vec(),
        ),
        ("__MACOSX/lab9/0-tma-single-load.cu", b"junk".to_vec()),
    ];
    let graded = grade(folder(&files).path(), &ARGUMENTS);
    graded.assert("launch", Status::Pass, "");
    assert_eq!(
        (
            graded.part().output.as_str(),
            graded.part().findings[0].kind.as_str()
        ),
        ("own header", "file-match")
    );
}

#[test]
fn a_missing_file_fails_and_two_candidates_are_a_question() {
    grade(folder(&[("0-tma-single-lod.cu", "")]).path(), &ARGUMENTS).assert(
        "compiles",
        Status::Fail,
        "the closest name is 0-tma-single-lod.cu",
    );
    let graded = grade(
        folder(&[(LOAD, "a"), ("0-tma-single-load-1.cu", "b")]).path(),
        &ARGUMENTS,
    );
    assert!(
        graded
            .assert(
                "compiles",
                Status::Error,
                "0-tma-single-load.cu and 0-tma-single-load-1.cu differ"
            )
            .undecided
    );
    grade(folder(&[(LOAD, " ".repeat(5 << 20))]).path(), &ARGUMENTS).assert(
        "compiles",
        Status::Fail,
        "larger than 4 MiB",
    );
}

#[test]
fn static_shared_memory_is_ptxass_figure_and_cannot_be_printed_into_being() {
    let kernel = "kernel() { __shared__ volatile char bytes[4000]; bytes[threadIdx.x] = 1; }\n#pragma message(\"Used 8 registers, 232448 bytes smem\")";
    let graded = record(&launcher("kernel<<<1, 1, 96>>>();").replace("kernel() {}", kernel));
    let launch = &graded.part().facts.launches[0];
    assert_eq!(
        (launch.static_shared_bytes, launch.dynamic_shared_bytes),
        (4000, 96)
    );
}

#[test]
fn a_broken_compiler_is_never_the_teams_failure() {
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && echo 'release 13.0, V13.0.1' && exit\necho 'cuda.h(1): error: corrupt'; exit 1\n";
    let toolkit = folder(&[("bin/nvcc", script)]);
    let broken = toolkit.path().join("bin/nvcc");
    fs::set_permissions(&broken, fs::Permissions::from_mode(0o755)).unwrap();
    let submission = folder::<&str>(&[]);
    Situation::named("honest-32-threads").lay_out(submission.path());
    let graded = grade_with(submission.path(), &ARGUMENTS, |command| {
        command.env("WARPGRADE_NVCC", &broken);
    });
    graded.assert("compiles", Status::Error, "even the grader's own files");
    assert_eq!((graded.status, graded.report.undecided), (3, 10.0));
}

#[test]
fn a_teams_own_error_cannot_pass_for_a_fault_of_the_machine() {
    record("#error No space left on device\n").assert("compiles", Status::Fail, "No space left");
}

#[test]
fn a_build_is_reused_until_something_that_it_read_changes() {
    let (cache, arguments) = (
        folder::<&str>(&[]),
        [&ARGUMENTS[..], &["--seed", "1"]].concat(),
    );
    // No search of the text could tell that this includes other.cu.
    let include =
        "#define TEXT(name) #name\n#define SOURCE(name) TEXT(name.cu)\n#include SOURCE(other)\n";
    let submission = folder(&[(
        LOAD,
        include.to_owned() + &launcher("printf(WORD); kernel<<<1, 2048>>>();"),
    )]);
    let graded = |word: &str| {
        fs::write(
            submission.path().join("other.cu"),
            format!("#define WORD {word:?}"),
        )
        .unwrap();
        let graded = grade_with(submission.path(), &arguments, |command| {
            command
                .env("WARPGRADE_CACHE", cache.path())
                .env("WARPGRADE_NVCC", nvcc());
        });
        assert_eq!(graded.part().output, word);
        let entry = fs::read_dir(cache.path().join("builds"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        (graded.json, entry.metadata().unwrap().ino(), entry.path())
    };
    let (first, second) = (graded("one"), graded("one"));
    assert_eq!(first, second);
    let (changed, _, entry) = graded("two");
    let mut damaged = fs::read(&entry).unwrap();
    damaged
        .iter_mut()
        .rev()
        .step_by(997)
        .for_each(|byte| *byte ^= 1);
    fs::write(entry, damaged).unwrap();
    assert_eq!(graded("two").0, changed);
}

#[test]
fn code_written_for_cuda_12_compiles_under_any_nvcc() {
    let bodies = [
        "cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); if (p.memoryClockRate != 2619000 || p.major != 9) abort(); cudaThreadSynchronize();",
        "CUcontext context; cuCtxCreate(&context, 0, 0);",
        "char *p; cudaMallocManaged(&p, 8); cudaMemPrefetchAsync(p, 8, 0); cudaMemAdvise(p, 8, cudaMemAdviseSetReadMostly, cudaCpuDeviceId);",
        "PFN_cuTensorMapEncodeTiled encode = cuTensorMapEncodeTiled;",
    ];
    for body in bodies {
        let source = launcher(&format!("{body} kernel<<<1, 1>>>();"))
            .replace("<cuda.h>", "<cudaTypedefs.h>");
        record(&source).assert("launch", Status::Pass, "");
    }
}
