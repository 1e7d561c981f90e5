//! The changed code of the `wgmma` probes, as far as it can be tried with no card.

use std::fs;
use std::process::Command;

use warpgrade::build::{Builder, Image};
use warpgrade::cache::Cache;
use warpgrade::evidence::Probe;
use warpgrade::sandbox::{Mode, Sandbox};
use warpgrade::toolchain::Toolchain;
use warpgrade_reference::swizzle::Swizzle;

use crate::support::{binary, folder, nvcc, run};

/// A guarded `wgmma`, one with A in registers and one on integers, beside a kernel that would take
/// more registers than it is given.
const FORMS: &str = r#"
#define D "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
extern "C" __global__ void forms(float *out, unsigned long long a, unsigned long long b, int r) {
    float d[4] = {};
    int n[4] = {};
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %6, 0; wgmma.fence.sync.aligned;\n"
                 "@!p wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%0,%1,%2,%3}, %4, %5, p, 1, -1, 0, 0; }" : D : "l"(a), "l"(b), "r"(r));
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%5,%5,%5,%5}, %4, 1, -1, 1, 0;" : D : "l"(b), "r"(r));
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%0,%1,%2,%3}, %4, %5, 1; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+r"(n[0]), "+r"(n[1]), "+r"(n[2]), "+r"(n[3]) : "l"(a), "l"(b));
    for (int i = 0; i < 4; i++) out[i] = d[i] + n[i];
}
extern "C" __global__ void hungry(volatile int *to) {
    int live[100];
    _Pragma("unroll") for (int i = 0; i < 100; i++) live[i] = to[i];
    _Pragma("unroll") for (int i = 0; i < 100; i++) to[i] = live[99 - i];
}"#;

#[test]
fn every_form_of_wgmma_assembles_again_within_its_registers() {
    let scratch = folder(&[("k.cu", FORMS)]);
    for (kind, from) in [("-ptx", "k.cu"), ("-cubin", "k.ptx")] {
        let flags = [
            "-gencode=arch=compute_90a,code=sm_90a",
            "-maxrregcount=64",
            kind,
            from,
        ];
        let built = run(Command::new(nvcc()).args(flags).current_dir(scratch.path()));
        assert_eq!(built.status, 0, "{}", built.stderr);
    }
    let ptx = fs::read_to_string(scratch.path().join("k.ptx")).unwrap();
    let image = Image::read(fs::read(scratch.path().join("k.cubin")).unwrap(), &ptx).unwrap();
    let (cache, sandbox) = (Cache::locate(), Sandbox::detect(&binary(), Mode::Auto));
    let builder = Builder::new(Toolchain::find(&cache, None).unwrap(), sandbox, cache, 60);
    let probes = vec![
        Probe::NegateWgmma,
        Probe::TrapWgmmaWithout(Swizzle::Bytes64),
    ];
    for (probe, cubin) in builder.variants(&image, probes, scratch.path()) {
        let variant = Image::read(cubin.unwrap(), &ptx).unwrap();
        assert_eq!(variant.kernels["hungry"].registers, 64, "{probe:?}");
    }
}
