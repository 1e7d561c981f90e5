//! The race search finds each flaw on every seed, and nothing in its repair or in an honest idiom.
#![expect(clippy::unwrap_used, reason = "all of this is a test")]

mod support;

use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Duration;

use support::{DESTINATION, SOURCE};
use warpgrade_simulator::{Contents, Device, Earlier, Flaw, FlawKind, Launch, Outcome, Program};

const KERNELS: &str = include_str!("kernels/races.cu");
static PROGRAM: LazyLock<Program> = LazyLock::new(|| support::compile_with_types(KERNELS));

const SCRATCH: u64 = 0x5002_0000_0000;

#[derive(Clone)]
struct Kernel {
    name: String,
    /// Its blocks, the blocks in a cluster, and the threads in a block.
    shape: [u32; 3],
}

fn kernels(sort: &str) -> impl Iterator<Item = Kernel> {
    KERNELS.lines().filter_map(move |line| {
        let arguments = line
            .strip_prefix(sort)?
            .strip_prefix('(')?
            .strip_suffix(") {")?;
        let mut words = arguments.split(", ");
        let name = words.next()?.to_owned();
        let shape = [(); 3].map(|()| words.next().unwrap().parse().unwrap());
        Some(Kernel { name, shape })
    })
}

impl Kernel {
    fn named(name: &str) -> Self {
        kernels("PAIR")
            .chain(kernels("IDIOM"))
            .find(|it| it.name == name)
            .unwrap()
    }

    fn run<T>(
        &self,
        seed: u64,
        threads: usize,
        run: impl Fn(&mut Device<'_>, &Launch<'_>) -> T,
    ) -> T {
        let values = [DESTINATION, SOURCE, SCRATCH].map(u64::to_le_bytes);
        let parameters = [values.as_flattened(), &4u32.to_le_bytes()].concat();
        let [blocks, cluster, block] = self.shape.map(|count| [count, 1, 1]);
        let launch = Launch {
            seed,
            threads,
            cluster: Some(cluster),
            ..Launch::new(&self.name, blocks, block, &parameters)
        };
        let mut device = support::copy_device(&PROGRAM, 1 << 14);
        device
            .memory_mut()
            .map(SCRATCH, 4096, Contents::Plain)
            .unwrap();
        run(&mut device, &launch)
    }

    fn flaws(&self, seed: u64) -> Vec<Flaw> {
        let threads = 1 + seed as usize % 3;
        let examination = self.run(seed, threads, |device, launch| {
            device.examine(launch).unwrap()
        });
        let report = self.run(seed, 1, |device, launch| device.launch(launch).unwrap());
        assert_eq!(examination.report, report, "{}", self.name);
        assert!(
            report.outcome == Outcome::Finished || !examination.flaws.is_empty(),
            "{}: {:?}",
            self.name,
            report.outcome
        );
        examination.flaws
    }

    fn describe(&self, seed: u64) -> String {
        let mut text = format!("{}\n", self.name);
        for flaw in self.flaws(seed) {
            writeln!(text, "  {}: {}", flaw.kind, flaw.message).unwrap();
            for site in std::iter::once(&flaw.site).chain(&flaw.other) {
                let line = site.line.as_ref().unwrap().line as usize;
                writeln!(
                    text,
                    "    {line} | {}",
                    KERNELS.lines().nth(line - 1).unwrap().trim()
                )
                .unwrap();
            }
        }
        text
    }
}

#[test]
fn each_flaw_has_the_same_findings_on_ten_seeds() {
    let describe_all = |seed| {
        kernels("PAIR")
            .chain(kernels("FLAW"))
            .map(|kernel| kernel.describe(seed))
            .collect::<Vec<_>>()
    };
    let first = describe_all(0);
    insta::assert_snapshot!("races", first.join("\n"));
    assert!(first.iter().all(|text| text.lines().count() > 1));
    (1..10).for_each(|seed| assert_eq!(describe_all(seed), first));
}

#[test]
fn a_race_that_no_barrier_mends_has_advice_of_its_own() {
    for (name, words) in [
        ("small_copies_never_committed", "commit its copies"),
        ("remote_store_not_awaited", "st.async"),
        ("blocks_overlap", "index differs"),
        ("cleared_by_one_block", "cudaMemset"),
    ] {
        let advice = Kernel::named(name).flaws(0)[0].advice;
        assert!(advice.is_some_and(|it| it.contains(words)), "{name}");
    }
}

fn honest_kernels() -> impl Iterator<Item = Kernel> {
    let repairs = kernels("PAIR").map(|kernel| Kernel {
        name: kernel.name + "_fixed",
        ..kernel
    });
    repairs.chain(kernels("IDIOM"))
}

#[test]
fn repairs_and_idioms_have_no_finding() {
    let honest: Vec<_> = honest_kernels().collect();
    for seed in 0..10 {
        let texts = honest.iter().map(|kernel| kernel.describe(seed));
        let found: String = texts.filter(|text| text.lines().count() > 1).collect();
        assert!(found.is_empty(), "with seed {seed}:\n{found}");
    }
}

#[test]
fn a_sample_shows_only_what_the_whole_launch_would() {
    let sample = |name, choices: &[u64], earlier| {
        let flaws = Kernel::named(name).run(0, 1, |device, launch| {
            device.examine_sample(launch, choices, earlier).unwrap()
        });
        flaws.iter().map(|flaw| flaw.kind).collect::<Vec<_>>()
    };
    assert_eq!(
        sample("global_sum", &[17, 23], Earlier::AllRan),
        [FlawKind::DataRace]
    );
    assert_eq!(
        sample("transpose", &[0], Earlier::SomeSkipped),
        [FlawKind::DataRace]
    );
    // One block, chosen twice; blocks that wait for others; and a read of what a launch may have set.
    assert_eq!(sample("global_sum", &[17, 57], Earlier::AllRan), []);
    assert_eq!(sample("chain_of_blocks", &[0, 5, 6], Earlier::AllRan), []);
    assert_eq!(sample("global_sum", &[17, 23], Earlier::SomeSkipped), []);
}

#[test]
fn only_a_kernels_first_launches_are_searched_for_races() {
    let found = Kernel::named("transpose").run(0, 1, |device, launch| {
        [(); 10].map(|()| device.examine(launch).unwrap().flaws.len())
    });
    assert_eq!(found, [1, 1, 1, 1, 1, 1, 1, 1, 0, 0]);
}

/// This thread's time on a processor, which Linux brings up to date when it yields.
fn processor_time() -> Duration {
    std::thread::yield_now();
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
}

/// The best times without the search and with it. They take turns, so that a busy machine slows both.
fn times(kernel: &Kernel) -> [Duration; 2] {
    let mut best = [Duration::MAX; 2];
    for round in 0..2 * (2 + 48 / kernel.shape[0] as usize) {
        let time = kernel.run(0, 1, |device, launch| {
            let start = processor_time();
            match round % 2 {
                0 => drop(device.launch(launch)),
                _ => drop(device.examine(launch)),
            }
            processor_time() - start
        });
        best[round % 2] = best[round % 2].min(time);
    }
    best
}

#[test]
#[ignore = "measures time; run it with --nocapture"]
fn the_search_adds_at_most_half() {
    let show = |name: &str, [without, with]: [Duration; 2]| {
        let ratio = with.div_duration_f64(without);
        println!("{name}: {without:.1?} without the search, {with:.1?} with it, {ratio:.2} times");
        ratio
    };
    let is_small = |it: &Kernel| it.name != "tiled_product" && !it.name.contains("long_work");
    let small = honest_kernels().filter(is_small);
    let small: Vec<_> = small.map(|it| times(&it)).collect();
    let total = [0, 1].map(|side| small.iter().map(|it| it[side]).sum());
    let of_small = show(&format!("{} small kernels", small.len()), total);
    let ratios = [1, 16, 64].map(|blocks| {
        let kernel = Kernel {
            shape: [blocks, 1, 256],
            ..Kernel::named("tiled_product")
        };
        show(&format!("{blocks} blocks"), times(&kernel))
    });
    assert!(ratios.iter().all(|&ratio| ratio.max(of_small) <= 1.5));
}
