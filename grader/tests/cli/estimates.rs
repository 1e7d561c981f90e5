//! What a student with no GPU is told of a copy's speed.

use crate::support::report::Status;
use crate::support::{Graded, folder, grade};

/// The array has rows of WIDTH tiles and EXTRA bytes. A block takes every `gridDim.y`th row of one column.
const COPY: &str = r#"
#include <cuda_bf16.h>
#include <stdint.h>
#define PTX(text, ...) asm volatile(text : : __VA_ARGS__ : "memory")
constexpr size_t TILE = 32768, PITCH = WIDTH * TILE + EXTRA;
__global__ void copy(char *dest, char *src, size_t all) {
    __shared__ alignas(128) char buffer[TILE];
    __shared__ uint64_t barrier;
    const uint32_t tile = __cvta_generic_to_shared(buffer), bar = __cvta_generic_to_shared(&barrier);
    PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(bar));
    const size_t x = blockIdx.x * TILE, step = gridDim.y * PITCH;
    for (size_t at = blockIdx.y * PITCH + x, lap = 0; at < all; at += step, lap++) {
        const int bytes = min(min(TILE, PITCH - x), all - at);
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
            "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
            "r"(tile), "l"(src + at), "r"(bytes), "r"(bar));
        PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }",
            "r"(bar), "r"(int(lap % 2)));
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
            "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;", "l"(dest + at), "r"(tile), "r"(bytes));
    }
}
void launch_tma_copy(__nv_bfloat16 *dest, __nv_bfloat16 *src, int n) {
    cudaFuncSetAttribute(copy, cudaFuncAttributeMaxDynamicSharedMemorySize, PADDING);
    copy<<<dim3(WIDTH + (EXTRA > 0), DOWN), 1, PADDING>>>((char *)dest, (char *)src, 2 * size_t(n));
}
"#;

fn copy([width, extra, down, padding]: [u32; 4]) -> Graded {
    let sizes = format!(
        "constexpr int WIDTH = {width}, EXTRA = {extra}, DOWN = {down}, PADDING = {padding};"
    );
    let submission = folder(&[("3-tma-memcpy.cu", sizes + COPY)]);
    grade(submission.path(), &["--backend=sim", "--part=memcpy"])
}

#[test]
fn a_grid_with_a_ragged_edge_is_estimated_like_a_whole_one() {
    let speed = |sizes| {
        let graded = copy(sizes);
        graded.assert("bandwidth", Status::Skipped, "Expect about");
        graded.part().facts.estimates[0].value
    };
    let whole = speed([2, 0, 21_120, 0]);
    for sizes in [[2, 2048, 20_480, 0], [1, 1024, 40_960, 0]] {
        assert!((speed(sizes) / whole - 1.0).abs() < 0.1, "{sizes:?}");
    }
}

#[test]
fn a_last_wave_of_few_blocks_is_named_as_the_limit() {
    let says = "141 blocks do not divide evenly among 132 SMs";
    let graded = copy([1, 0, 141, 150_000]);
    graded.assert("bandwidth", Status::Skipped, says);
    graded.assert(
        "bandwidth",
        Status::Skipped,
        "Launch a multiple of 132 blocks",
    );
}
