//! Compilers, C libraries and drivers as other machines have them.

use super::{CHECK, check_after, desk_with, put_script, run, shell};
use crate::batch::class::{Desk, Run};

#[test]
fn a_linker_that_fails_is_not_the_teams_fault_and_doctor_finds_it() {
    let desk = desk_with("", "");
    let gxx = "case \"$*\" in *-no-pie*) echo \"ld: recorder.o: undefined reference to \\`dlsym'\"; exit 1; esac
        exec /usr/bin/g++ \"$@\"";
    put_script(&desk, "host/bin/g++", gxx);
    let use_it = "export NVCC_CCBIN=$PWD/host/bin";
    check_after(&desk, use_it).expect(3, &["even the grader's own files", "dlsym"]);
    let mut doctor = shell(&desk, &format!("{use_it}; $W doctor"));
    run(&mut doctor).expect(3, &["broken", "dlsym"]);
}

#[test]
fn a_failure_that_does_not_recur_does_not_count() {
    let desk = desk_with("", "");
    // The part's folder is the one place that the compiler can write, and lasts from try to try.
    let gxx = "case \"$PWD $*\" in */part-*-no-pie*) mkdir tried 2>/dev/null && exit 1; esac
        exec /usr/bin/g++ \"$@\"";
    put_script(&desk, "host/bin/g++", gxx);
    let use_it = "export NVCC_CCBIN=$PWD/host/bin WARPGRADE_SHORTCUTS=none";
    check_after(&desk, use_it).expect(0, &[]);
}

/// A driver for CUDA 12.4 that sees an H100, and can do nothing else.
const DRIVER: &str = r#"#include <cstring>
extern "C" {
int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device, int) { *device = 0; return 0; }
int cuDeviceGetName(char *name, int, int) { strcpy(name, "NVIDIA H100 80GB HBM3"); return 0; }
int cuDeviceGetUuid(char *id, int) { memset(id, 1, 16); return 0; }
int cuDeviceGetUuid_v2(char *id, int) { return cuDeviceGetUuid(id, 0); }
int cuDeviceGetAttribute(int *value, int which, int) { *value = which == 75 ? 9 : 0; return 0; }
}"#;

#[test]
fn with_a_driver_older_than_nvcc_auto_takes_an_older_nvcc_or_the_simulator() {
    let desk = desk_with("", "");
    desk.put("driver.cpp", DRIVER);
    let version = "[ \"$1\" = --version ] && echo 'release, V";
    put_script(&desk, "new/bin/nvcc", &format!("{version}13.0.1'"));
    put_script(&desk, "old/bin/nvcc", &format!("{version}12.4.1'"));
    run(&mut shell(
        &desk,
        "g++ -shared -fPIC driver.cpp -o libcuda.so",
    ))
    .expect(0, &[]);
    let check = |setting: &str, backend| {
        let check = CHECK.replace("sim", backend);
        let script = format!("{setting}; LD_LIBRARY_PATH=$PWD $W {check} --format json");
        run(&mut shell(&desk, &script))
    };
    let only_new = "export WARPGRADE_NVCC=$PWD/new/bin/nvcc";
    check(only_new, "auto").expect(3, &["\"backend\": \"sim\"", "is for CUDA 12"]);
    check(only_new, "gpu").expect(3, &["--backend gpu needs", "is for CUDA 12"]);
    let both = "unset WARPGRADE_NVCC; export CUDA_HOME=$PWD/new PATH=$PWD/old/bin:$PATH";
    check(both, "auto").expect(3, &["\"backend\": \"gpu\"", "\"nvcc\": \"12.4.1\""]);
}

/// Unpacks Debian's `packages` into `root` at the desk, and installs nothing.
fn unpack_debian(desk: &Desk, suite: &str, packages: &str) {
    desk.put(
        "apt/sources.list",
        format!(
            "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] \
             http://deb.debian.org/debian {suite}\n"
        ),
    );
    let script = format!(
        "cd apt; mkdir -p lists/partial
        own=\"-o Dir::Etc::SourceList=$PWD/sources.list -o Dir::Etc::SourceParts=$PWD/none \
            -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD -o Acquire::Languages=none\"
        apt-get $own update; apt-get $own download {packages}
        for package in *.deb; do dpkg-deb --extract $package ../root; done"
    );
    run(&mut shell(desk, &script)).expect(0, &[]);
}

/// Runs `script` where the desk's `root` lies over `/usr` and `/etc`. No other process sees that.
fn with_root(desk: &Desk, script: &str) -> Run {
    let overlay = "mkdir -p root/usr root/etc
        for top in usr etc; do mount -t overlay -o lowerdir=$PWD/root/$top:/$top overlay /$top; done
        export WARPGRADE_CACHE=$PWD/cache";
    desk.put("script", format!("{overlay}\n{script}"));
    run(&mut shell(desk, "unshare --mount bash -e script"))
}

#[test]
#[ignore = "needs root on Debian, and downloads glibc and nvcc"]
fn as_root_with_a_new_glibc_a_later_nvcc_is_fetched_whatever_pip_is_told() {
    let desk = desk_with("", "");
    unpack_debian(&desk, "sid main", "libc6 libc6-dev");
    let script = format!(
        "$W {CHECK} || true
        export CUDA_HOME=$(dirname $WARPGRADE_NVCC)/..; unset WARPGRADE_NVCC
        PIP_USER=1 PIP_REQUIRE_VIRTUALENV=1 $W {CHECK} --fetch-nvcc --sandbox require
        echo >>cache/nvcc-13.5.37/nvidia/cu13/include/cuda_bf16.h; $W doctor"
    );
    let says = [
        "too old for this system's C library",
        "cuda_bf16.h has changed",
    ];
    with_root(&desk, &script).expect(3, &says);
}

#[test]
#[ignore = "needs root on Debian, and downloads Debian's nvcc"]
fn as_root_debians_nvcc_works_in_the_sandbox() {
    let desk = desk_with("", "");
    unpack_debian(&desk, "trixie non-free", "nvidia-cuda-toolkit");
    // Debian has the same headers only in a package of several gigabytes.
    let headers = "python3 -m pip install --quiet --no-deps --target wheels \
            nvidia-cuda-runtime-cu12==12.4.127 nvidia-cuda-nvcc-cu12==12.4.131
        for headers in wheels/nvidia/*/include; do cp -r $headers root/usr; done";
    run(&mut shell(&desk, headers)).expect(0, &[]);
    let script = format!("WARPGRADE_NVCC=/usr/bin/nvcc $W {CHECK} --sandbox require --format json");
    with_root(&desk, &script).expect(0, &["\"nvcc\": \"12.4"]);
}

#[test]
#[ignore = "needs root on Debian, and downloads ccache"]
fn as_root_a_ccache_compiler_works_in_the_sandbox() {
    let desk = desk_with("", "");
    unpack_debian(&desk, "bookworm main", "ccache libhiredis0.14");
    put_script(&desk, "script-bin/g++", "exec ccache /usr/bin/g++ \"$@\"");
    let check = format!("$W {CHECK} --sandbox require");
    let script = format!(
        "mkdir link-bin; ln -s /usr/bin/ccache link-bin/g++; export CCACHE_DIR=$PWD/ccache
        PATH=$PWD/link-bin:$PATH {check}; PATH=$PWD/script-bin:$PATH {check}"
    );
    with_root(&desk, &script).expect(0, &[]);
}
