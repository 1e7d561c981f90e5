//! Instructions give the results that PTX defines, and threads cooperate as CUDA describes.
#![expect(clippy::unwrap_used, reason = "all of this is a test")]

mod support;

use support::{DESTINATION, SOURCE};
use warpgrade_simulator::{Contents, Device, Launch, Outcome, Program};

/// Runs a kernel of `card/written.cu`'s signature, and returns its output, which starts as zeros.
fn run(program: &Program, kernel: &str, blocks: u32, threads: u32) -> Vec<u32> {
    let mut device = support::copy_device(program, 1 << 15);
    let memory = device.memory_mut();
    memory.unmap(DESTINATION).unwrap();
    memory.map(DESTINATION, 1 << 15, Contents::Plain).unwrap();
    let [input, output] = [SOURCE, DESTINATION].map(u64::to_le_bytes);
    let parameters = support::pack(program, kernel, &[&[0; 128], &[0; 128], &input, &output]);
    let report = device
        .launch(&Launch::new(
            kernel,
            [blocks, 1, 1],
            [threads, 1, 1],
            &parameters,
        ))
        .unwrap();
    assert_eq!(
        (report.outcome, report.hazards),
        (Outcome::Finished, vec![]),
        "{kernel}"
    );
    words(&device, DESTINATION)
}

fn words(device: &Device<'_>, address: u64) -> Vec<u32> {
    let mut bytes = vec![0; 1 << 15];
    device.memory().read(address, &mut bytes).unwrap();
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

/// Each leaves its result in `r`. Lane 5 reports it; `t` is the lane, `l` and `h` are 64 and 16 bits.
#[rustfmt::skip]
const RESULTS: &[(&str, u32)] = &[
    ("mul.hi.s32 r, -2, 0x7fffffff", u32::MAX),
    ("mul.wide.u32 l, -1, -1; mov.b64 {_, r}, l", 0xffff_fffe),
    ("div.s32 r, -7, 2", -3i32 as u32),
    ("rem.s32 r, -7, 2", u32::MAX),
    ("add.sat.s32 r, 0x7fffffff, t", 0x7fff_ffff),
    ("min.u32 r, -1, t", 5),
    ("shr.s32 r, -8, 40", u32::MAX),
    ("shl.b32 r, t, 32", 0),
    ("add.u32 r, -1, t; shr.u32 r, r, 1", 2),
    ("add.cc.u32 r, -1, t; addc.u32 r, 10, 0", 11),
    ("sub.cc.u32 r, 4, t; subc.u32 r, 10, 0", 9),
    ("bfe.s32 r, 0xf00, 8, 4", u32::MAX),
    ("bfi.b32 r, t, -1, 4, 4", 0xffff_ff5f),
    ("prmt.b32 r, 0x33221180, 0x77665544, 0x8471", 0xff44_7711),
    ("lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x1e", 0x1e),
    ("shf.l.wrap.b32 r, 0x80000000, 1, 33", 3),
    ("clz.b32 r, t", 29),
    ("bfind.s32 r, -6", 2),
    ("cvt.s32.s8 r, 0x180", -128i32 as u32),
    ("cvt.sat.u8.s32 r, 300", 255),
    ("cvt.rni.s32.f32 r, 2.5", 2),
    ("cvt.rzi.u32.f32 r, -1.5", 0),
    ("cvt.rz.f32.u32 r, 0xffffffff", 0x4f7f_ffff),
    ("cvt.rn.bf16x2.f32 r, 1.0, 0f3F818000", 0x3f80_3f82),
    ("cvt.rn.f16.f32 h, 65520.0; cvt.u32.u16 r, h", 0x7c00),
    ("fma.rn.f32 r, 0f3F800001, 0f3F800001, 0fBF800002", 0x2880_0000),
    ("div.rz.f32 r, 1.0, 3.0", 0x3eaa_aaaa),
    ("add.ftz.f32 r, 0f00000001, 0f00000001", 0),
    ("max.f32 r, 0f7FC00000, -2.0", 0xc000_0000),
    ("add.rn.bf16x2 r, 0x3f804000, 0x3f803f80", 0x4000_4040),
    ("setp.ltu.f32 p, 0f7FC00000, 1.0; selp.b32 r, 1, 2, p", 1),
    ("setp.lt.s32 p|q, -1, t; @!q selp.b32 r, 1, 2, p", 1),
    ("setp.lo.u32 p, -1, t; selp.b32 r, 1, 2, p", 2),
    ("shfl.sync.up.b32 r, t, 2, 0, -1", 3),
    ("shfl.sync.down.b32 r, t, 4, 0x181f, -1", 5),
    ("shfl.sync.bfly.b32 r, t, 16, 31, -1", 21),
    ("setp.lt.u32 p, t, 3; vote.sync.ballot.b32 r, !p, -1", !7),
    ("redux.sync.add.u32 r, t, -1", 496),
    ("shr.u32 r, t, 2; match.any.sync.b32 r, r, -1", 0xf0),
    ("setp.gt.u32 p, t, 3; @p activemask.b32 r", !15),
    ("mov.u32 r, %lanemask_lt", 31),
    ("and.b32 r, t, 1; T: .branchtargets A, B; brx.idx r, T; B: mov.u32 r, 7; A: add.u32 r, r, 1", 8),
];

#[test]
fn single_instructions() {
    for &(code, expected) in RESULTS {
        let program = support::load(&format!(
            ".entry k() {{
                 .reg .b32 r, t; .reg .b64 l; .reg .b16 h; .reg .pred p, q;
                 mov.u32 t, %laneid; {code};
                 setp.eq.u32 p, t, 5; @p st.global.u32 [{DESTINATION}], r;
             }}"
        ));
        assert_eq!(run(&program, "k", 1, 32)[0], expected, "{code}");
    }
}

#[test]
fn cooperating_threads() {
    let program = support::compile(&format!(
        "#include \"tma.cuh\"\n{}",
        include_str!("card/written.cu")
    ));
    let input = words(&support::copy_device(&program, 1 << 15), SOURCE);
    let check = |kernel, blocks, threads, start: usize, expected: Vec<u32>| {
        assert_eq!(
            run(&program, kernel, blocks, threads)[start..][..expected.len()],
            expected,
            "{kernel}"
        );
    };

    let total = input[..64]
        .iter()
        .fold(0u32, |sum, &word| sum.wrapping_add(word));
    check("lanes_take_a_lock", 2, 64, 0, vec![total; 2]);
    check(
        "named_barriers",
        1,
        128,
        64,
        (0..64).map(|t| input[t ^ 5]).collect(),
    );
    let neighbours = (0..192).map(|n| input[n % 32].wrapping_add((n as u32 / 32 + 1) % 6));
    check(
        "blocks_wait_for_each_other",
        6,
        32,
        512,
        neighbours.collect(),
    );
    let staged = (0..320)
        .rev()
        .map(|n| input[if n < 256 { n } else { 7 * (n - 256) }]);
    check("library_barrier", 1, 64, 0, staged.collect());
    let exchanged = (0..64).map(|n| input[n ^ 32].wrapping_add((n % 32 + n / 32) as u32));
    check("block_to_block", 2, 32, 0, exchanged.collect());

    let mut bins = vec![0; 2 * 192];
    for (n, word) in input[..4096].iter().enumerate() {
        bins[n / 2048 * 192 + *word as usize % 192] += 1;
    }
    check("cluster_histogram", 4, 96, 0, bins);

    let mut called = Vec::new();
    for t in 0..210 {
        let mut peaks = [0; 8];
        for i in 0..8 {
            let (mut n, mut steps) = (input[t] % 1000 + i as u32, 0);
            let doubles = input[t + i] >> 9 & 1 == 1;
            while !doubles && n > 1 && steps < 200 {
                (n, steps) = (if n % 2 == 1 { 3 * n + 1 } else { n / 2 }, steps + 1);
                peaks[input[i] as usize % 8] = n.max(peaks[input[i] as usize % 8]);
            }
            called.push(if doubles { 2 * n } else { steps });
        }
        called[8 * t] += peaks[t % 8] * [2, 3, 5, 7, 11, 13, 17, 19][input[t] as usize % 8];
    }
    check("calls_and_local_arrays", 3, 70, 0, called);
}
