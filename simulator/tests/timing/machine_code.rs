//! How the model reads a cubin.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpgrade_simulator::timing::Estimate;

use crate::{case, h100, support};

/// A ring of small tiles, which its instructions limit. Built in two ways, it differs only in
/// whether ptxas can tell that one lane issues the copies.
const RING: &str = r#"
template <bool ELECTS> INLINE void ring(const Map &from, const Map &to, const Shape &s) {
    int leads = threadIdx.x % 32 == 0;
    if (ELECTS) asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(leads));
    if (!leads) return;
    uint64_t *bars = (uint64_t *)(pool + 32 * s.tile_bytes);
    for (int k = 0; k < 32; k++) init(bars + k, 1);
#pragma unroll 1
    for (int i = 0; i < s.stretch + 30; i++) {
        const int t = blockIdx.x * s.stretch + i, old = (i + 2) & 31;
        if (i < s.stretch) expect(bars + (i & 31), s.tile_bytes), load(pool + (i & 31) * s.tile_bytes, from, 0, t, bars + (i & 31));
        if (i >= 30) wait(bars + old, (i - 30) >> 5 & 1), store(to, 0, t - 30, pool + old * s.tile_bytes);
        commit(), drain<1>();
    }
}
KERNEL elects_2(PARAMETERS) { ring<true>(from, to, s); }
KERNEL compares_2(PARAMETERS) { ring<false>(from, to, s); }
"#;

fn estimate(kernel: &str, ptx: &str, cubin: &[u8]) -> Estimate {
    let line = format!("-,{kernel},2,132,32,9000,21626880,256,1,256,1,32,0,0,0,0,32,1");
    let program = support::load(ptx).with_machine_code(cubin, ptx);
    let survey = case::Case::parse(line.leak()).survey(&program);
    survey.estimate(h100())
}

#[test]
fn the_loop_that_ptxas_puts_round_a_copy_is_timed() {
    let (ptx, cubin) = case::compile(&[RING]);
    let [elects, compares] = ["elects", "compares"].map(|it| estimate(it, &ptx, &cubin));
    assert!(
        compares.seconds > 1.1 * elects.seconds,
        "{elects:?} {compares:?}"
    );
    let guess = estimate("compares", &ptx, &[]);
    assert!(
        compares.uncertainty < 1.2 && guess.uncertainty > 1.5,
        "{compares:?} {guess:?}"
    );
}

#[test]
fn a_damaged_cubin_still_gives_a_time() {
    let (ptx, cubin) = case::compile(&[RING]);
    let mut runner = TestRunner::new(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let changes = prop::collection::vec(any::<(Index, u8)>(), 1..400);
    let check = |changes: Vec<(Index, u8)>| {
        let mut cubin = cubin.clone();
        for (place, byte) in changes {
            *place.get_mut(&mut cubin) = byte;
        }
        let seconds = estimate("compares", &ptx, &cubin).seconds;
        prop_assert!(seconds > 0.0 && seconds < 1.0);
        Ok(())
    };
    runner.run(&changes, check).unwrap();
}
