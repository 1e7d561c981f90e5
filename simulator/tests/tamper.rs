//! Tampering with what passes between the blocks of a cluster.

mod support;

use support::DESTINATION;
use warpgrade_simulator::{Contents, Device, Launch, Outcome, Tamper};

/// Rank 0 holds sevens and rank 1 ones. Rank 1 gets a word from rank 0 by each route in turn, and
/// then a multicast brings both ranks the last word of `out`.
const ROUTES: &str = r#"
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
__device__ void meet() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
__device__ unsigned in(unsigned rank, void *own) {
    unsigned mapped;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"((unsigned)__cvta_generic_to_shared(own)), "r"(rank));
    return mapped;
}
extern "C" __global__ void __cluster_dims__(2) routes(int *out) {
    __shared__ alignas(16) int words[7][4];
    __shared__ unsigned long long barrier;
    const unsigned rank = blockIdx.x, own = in(rank, &barrier), other = in(1, &barrier);
    for (int i = 0; i < 28; i++) words[i / 4][i % 4] = rank ? 1 : 7;
    PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(own));
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(own), "r"(rank ? 52 : 16));
    meet();
    if (rank == 1) {
        asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(words[0][0]) : "r"(in(0, words[0])));
    } else {
        PTX("st.shared::cluster.u32 [%0], 7;", "r"(in(1, words[1])));
        PTX("red.shared::cluster.add.u32 [%0], 7;", "r"(in(1, words[2])));
        PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0], 7, [%1];", "r"(in(1, words[3])), "r"(other));
        PTX("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 16, [%2];",
            "r"(in(1, words[4])), "r"(in(0, words[4])), "r"(other));
        PTX("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], 16, [%2];",
            "r"(in(1, words[5])), "r"(in(0, words[5])), "r"(other));
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 16, [%2], 3;",
            "r"(in(0, words[6])), "l"(out + 8), "r"(own));
    }
    PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }", "r"(own));
    meet();
    for (int i = 0; i < 6 * rank; i++) out[i] = words[i][0];
    out[6 + rank] = words[6][0];
}"#;

#[test]
fn each_route_is_counted_and_only_the_chosen_ones_are_changed() {
    let program = support::compile(ROUTES);
    let run = |tamper| {
        let mut device = Device::new(&program).unwrap();
        device
            .memory_mut()
            .map(DESTINATION, 48, Contents::Plain)
            .unwrap();
        let parameters = DESTINATION.to_le_bytes();
        let launch = Launch {
            tamper,
            ..Launch::new("routes", [2, 1, 1], [1, 1, 1], &parameters)
        };
        let report = device.launch(&launch).unwrap();
        assert_eq!(
            (report.outcome, report.crossed_bytes),
            (Outcome::Finished, 48)
        );
        let mut bytes = [0; 32];
        device.memory().read(DESTINATION, &mut bytes).unwrap();
        bytes.into_iter().step_by(4).collect::<Vec<_>>()
    };
    let spoil = |min_blocks, rank| Some(Tamper::SpoilMulticast { min_blocks, rank });
    assert_eq!(run(None), [7, 7, 8, 7, 7, 8, 0, 0]);
    assert_eq!(run(Some(Tamper::ZeroRemote)), [0, 0, 1, 0, 0, 1, 0, 0]);
    assert_eq!(run(spoil(2, None)), [7, 7, 8, 7, 7, 8, 0x41, 0x41]);
    assert_eq!(run(spoil(2, Some(1)))[6..], [0, 0x41]);
    assert_eq!(run(spoil(3, None)), run(None));
}
