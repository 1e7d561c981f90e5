//! Generated regions behave like plain arrays, and count each byte once.

mod support;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use support::{DESTINATION, SOURCE};
use warpgrade_simulator::{Contents, Launch, Limit, MemoryError, Outcome};

const SIZE: usize = 50_000;

/// Copies 4 KB by the TMA and 4 bytes by hand, the same ones a hundred times over.
const TOKEN_COPY: &str = "
    .entry k(.param .u64 from, .param .u64 to) {
        .shared .align 16 .b8 tile[4096]; .shared .u64 bar;
        .reg .b64 f, t; .reg .b32 x; .reg .pred c;
        ld.param.u64 f, [from]; ld.param.u64 t, [to];
        mbarrier.init.shared.b64 [bar], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [bar], 4096;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [f], 4096, [bar];
    L:  mbarrier.try_wait.parity.shared.b64 c, [bar], 0; @!c bra L;
        cp.async.bulk.global.shared::cta.bulk_group [t], [tile], 4096;
        cp.reduce.async.bulk.global.shared::cta.bulk_group.and.b32 [t], [tile], 1024;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
        ld.global.u32 x, [f+4092]; st.global.u32 [t+4092], x;
    }";

#[test]
fn travel_is_counted_in_distinct_bytes_by_the_last_writer() {
    let program = support::load(TOKEN_COPY);
    let mut device = support::copy_device(&program, 1 << 20);
    let parameters = [SOURCE, DESTINATION].map(u64::to_le_bytes).concat();
    let report = device
        .launch(&Launch::new("k", [100, 1, 1], [1; 3], &parameters))
        .unwrap();
    assert_eq!(report.outcome, Outcome::Finished);
    let [source, output] = [SOURCE, DESTINATION].map(|at| device.memory().tally(at, 2).unwrap());
    assert_eq!(
        (source.read_by_tma, source.read_by_loads, source.changed),
        (4096, 4, false)
    );
    let writers = [
        output.written_by_tma_reduce,
        output.written_by_tma_store,
        output.written_by_stores,
    ];
    assert_eq!(
        (writers, output.never_written),
        ([1024, 3068, 4], (1 << 20) - 4096)
    );
    assert_eq!(
        (output.first_wrong, output.last_wrong),
        (Some(2048), Some((1 << 19) - 1))
    );
}

#[test]
fn a_huge_wrong_output_keeps_its_lowest_bytes_and_an_exact_count() {
    const BYTES: u64 = 96 << 20;
    let program = support::load(TOKEN_COPY);
    let mut device = support::copy_device(&program, BYTES);
    let memory = device.memory_mut();
    memory.set_limit(80 << 20);
    // No input element is zero. Going downwards makes every new page displace a kept one.
    let zeros = vec![0; 1 << 20];
    for offset in (1..96).rev() {
        memory.write(DESTINATION + (offset << 20), &zeros).unwrap();
    }
    memory.copy(DESTINATION, SOURCE, 1 << 20).unwrap();
    let tally = memory.tally(DESTINATION, 2).unwrap();
    assert_eq!(
        (tally.wrong_elements, tally.first_wrong),
        (95 << 19, Some(1 << 19))
    );
    let mut window = [1; 64];
    memory.read(DESTINATION + (1 << 20), &mut window).unwrap();
    assert_eq!(window, [0; 64]);

    let address = DESTINATION + BYTES - 4096;
    assert_eq!(
        memory.read(address, &mut window),
        Err(MemoryError::NotKept { address })
    );
    let parameters = [address, DESTINATION].map(u64::to_le_bytes).concat();
    let report = device
        .launch(&Launch::new("k", [1; 3], [1; 3], &parameters))
        .unwrap();
    assert!(matches!(
        report.outcome,
        Outcome::Limit(Limit::Memory { .. })
    ));
}

#[test]
fn large_fills_and_untouched_regions_take_next_to_no_memory() {
    let program = support::load("");
    let mut device = support::copy_device(&program, 1_384_120_320);
    let memory = device.memory_mut();
    memory.set_limit(2 << 20);
    memory.map(1 << 40, 80 << 30, Contents::Plain).unwrap();
    memory.fill(DESTINATION + 1, 1_384_120_318, 7).unwrap();
    let mut window = [0; 3];
    memory
        .read(DESTINATION + 1_384_120_317, &mut window)
        .unwrap();
    assert_eq!(window, [7, 7, 0xff]);
    assert_eq!(
        memory.write(1 << 40, &vec![1; 4 << 20]),
        Err(MemoryError::Exhausted)
    );
    assert!(matches!(
        memory.map(SOURCE + 16, 16, Contents::Plain),
        Err(MemoryError::NoRoom { .. })
    ));
    memory.unmap(1 << 40).unwrap();
    assert_eq!(
        memory.read(1 << 40, &mut window),
        Err(MemoryError::Unmapped { address: 1 << 40 })
    );
    memory.write(DESTINATION, &vec![1; 1 << 19]).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn any_writes_read_back_and_tally_as_on_an_array(
        writes in prop::collection::vec((0..SIZE, prop_oneof![1..70usize, 1..SIZE], 0..3u8, any::<u8>()), 0..12),
        element in prop::sample::select(vec![1, 2, 4, 8, 16]),
    ) {
        let program = support::load("");
        let mut device = support::copy_device(&program, SIZE as u64);
        let memory = device.memory_mut();
        let mut expected = vec![0; SIZE];
        support::input()(0, &mut expected);
        let (mut model, mut written) = (vec![0xff; SIZE], vec![false; SIZE]);
        for (start, length, kind, value) in writes {
            let (range, address) = (start..SIZE.min(start + length), DESTINATION + start as u64);
            written[range.clone()].fill(true);
            if kind == 0 {
                memory.fill(address, range.len() as u64, value).unwrap();
                model[range].fill(value);
                continue;
            }
            model[range.clone()].copy_from_slice(&expected[range.clone()]);
            model[start + usize::from(value) % range.len()] ^= kind - 1;
            memory.write(address, &model[range]).unwrap();
        }

        let mut bytes = vec![0; SIZE];
        memory.read(DESTINATION, &mut bytes).unwrap();
        prop_assert!(bytes == model);
        let pairs = model.chunks(element).zip(expected.chunks(element)).zip(0..);
        let wrong: Vec<u64> = pairs.filter(|((a, b), _)| a != b).map(|(_, index)| index).collect();
        let tally = memory.tally(DESTINATION, element as u64).unwrap();
        prop_assert_eq!(tally.wrong_elements, wrong.len() as u64);
        prop_assert_eq!((tally.first_wrong, tally.last_wrong), (wrong.first().copied(), wrong.last().copied()));
        prop_assert_eq!(tally.changed, model.iter().any(|&byte| byte != 0xff));
        prop_assert_eq!(tally.never_written, written.iter().filter(|&&is| !is).count() as u64);
    }
}
