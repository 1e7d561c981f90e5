//! The night of a deadline: a whole class sends edits at once, and one team floods.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;
use warpgrade_reference::data::derive_seed;

use crate::support::server::{Client, Server, zip};
use crate::support::situation::Situation;
use crate::support::{folder, lab};

const JOBS_EACH: u64 = 3;

/// Each part's file, and the situations that have real teams' habits in it.
const PARTS: [(&str, &[&str]); 6] = [
    (
        "0-tma-single-load.cu",
        &["honest-32-threads", "honest-address-converted-twice"],
    ),
    (
        "1-tma-single-store.cu",
        &[
            "honest-copy-before-expect",
            "honest-debugging-read-back",
            "flaw-exit-before-store-ends",
        ],
    ),
    (
        "2-tma-single-reduce.cu",
        &[
            "honest-16-by-16-threads",
            "honest-non-tensor-reduce",
            "wrong-invalid-reduce-ptx",
        ],
    ),
    (
        "3-tma-memcpy.cu",
        &[
            "honest-hard-coded-2d-grid",
            "honest-tiny-tiles",
            "honest-occupancy-sized-grid",
        ],
    ),
    (
        "4-warp-scheduler.cu",
        &[
            "honest-volatile-flags",
            "honest-warps-without-roles",
            "flaw-shallow-wait-group",
        ],
    ),
    (
        "5-tma-swizzle.cu",
        &[
            "honest-xor-with-offset",
            "honest-xor-dest-pointer",
            "wrong-still-swizzled",
        ],
    ),
];

/// The parts that have a speed, which are what teams work on at the end.
const TIMED: [usize; 2] = [3, 4];

/// Four ways of writing each part: its situations', and then the solution's.
fn styles() -> Vec<Vec<String>> {
    let source = |file: &str, situation: Option<&&str>| {
        let files = folder::<&str>(&[]);
        situation.inspect(|name| Situation::named(name).lay_out(files.path()));
        let folder = situation.map_or_else(|| lab("solution"), |_| files.path().into());
        fs::read_to_string(folder.join(file)).unwrap()
    };
    Vec::from_iter(PARTS.iter().map(|(file, situations)| {
        (0..4)
            .map(|style| source(file, situations.get(style)))
            .collect()
    }))
}

/// One team's files. No two teams share a file, and neither do two runs of this test.
struct Work {
    team: u64,
    style: [usize; 6],
    edits: [u64; 6],
}

impl Work {
    fn new(team: u64) -> Self {
        Self {
            team,
            style: std::array::from_fn(|part| derive_seed(team, part as u64) as usize % 4),
            edits: [0; 6],
        }
    }

    /// If a part `hangs`, its barrier expects more bytes than are sent.
    fn upload(&self, styles: &[Vec<String>], hangs: Option<usize>) -> Vec<u8> {
        let header = fs::read_to_string(lab("starter/tma-interface.cuh")).unwrap();
        let mut files = vec![
            (
                "lab9/tma-interface.cuh".to_owned(),
                format!("{header}\n// Team {}\n", self.team),
            ),
            (
                "lab9/hello-h100.cu".to_owned(),
                "int main() { return cudaDeviceProp().clockRate; }\n".into(),
            ),
        ];
        for (part, (file, _)) in PARTS.iter().enumerate() {
            let mut source = styles[part][self.style[part]].clone();
            let edit = format!(
                "[[maybe_unused]] __device__ int edit_{}_{}_{};\n",
                std::process::id(),
                self.team,
                self.edits[part]
            );
            let header = "#include \"tma-interface.cuh\"\n";
            assert!(source.contains(header), "{file}");
            let more = if hangs == Some(part) {
                "#define expect_bytes_and_arrive(bar, bytes) expect_bytes_and_arrive(bar, (bytes) + 16)\n"
            } else {
                ""
            };
            source = source.replacen(header, &format!("{header}{edit}{more}"), 1);
            if let Some(extra) = ["cassert", "cstring", "algorithm", "chrono"]
                .get(derive_seed(self.team, 10 + part as u64) as usize % 12)
            {
                source = source.replacen(header, &format!("#include <{extra}>\n{header}"), 1);
            }
            files.push((format!("lab9/{file}"), source));
        }
        zip(&Vec::from_iter(
            files.iter().map(|(name, text)| (name.as_str(), text)),
        ))
    }
}

struct Sent {
    seconds: f64,
    style: [usize; 6],
    hangs: Option<usize>,
    report: Value,
}

/// A team's jobs, each at a random moment, or as soon after it as the one before is back.
fn send(
    client: &Client,
    team: u64,
    styles: &[Vec<String>],
    start: Instant,
    night: Duration,
) -> Vec<Sent> {
    let mut moments = Vec::from_iter(
        (0..JOBS_EACH)
            .map(|job| night.mul_f64(derive_seed(team, 20 + job) as f64 / u64::MAX as f64)),
    );
    moments.sort();
    let mut work = Work::new(team);
    let job = |(job, moment): (u64, Duration)| {
        let part = [3, 4, 4, 3, 4, 5, 2, 3][derive_seed(team, 30 + job) as usize % 8];
        let hangs = (team * JOBS_EACH + job)
            .is_multiple_of(20)
            .then_some(TIMED[job as usize % 2]);
        work.edits[hangs.unwrap_or(part)] += 1;
        let upload = work.upload(styles, hangs);
        thread::sleep(moment.saturating_sub(start.elapsed()));
        let sent = Instant::now();
        let report = client.grade("", &upload);
        Sent {
            seconds: sent.elapsed().as_secs_f64(),
            style: work.style,
            hangs,
            report,
        }
    };
    (0..).zip(moments).map(job).collect()
}

/// Sends all six parts, newly edited, twenty times a second. Counts the answers by status.
fn flood(client: &Client, styles: &[Vec<String>], is_over: &AtomicBool) -> BTreeMap<u16, u32> {
    let (mut work, mut answers) = (Work::new(1000), BTreeMap::new());
    while !is_over.load(Ordering::Relaxed) {
        work.edits = work.edits.map(|edits| edits + 1);
        *answers
            .entry(client.submit("", &work.upload(styles, None)).status)
            .or_default() += 1;
        thread::sleep(Duration::from_millis(50));
    }
    answers
}

fn bandwidth(report: &Value, part: usize) -> Option<f64> {
    report["parts"][part]["facts"]["bandwidth"]["tb_per_s"].as_f64()
}

/// Sets the server's memory down every second, until the night is over.
fn watch_memory(server: &Server, is_over: &AtomicBool) -> Vec<f64> {
    let sample = || {
        thread::sleep(Duration::from_secs(1));
        (!is_over.load(Ordering::Relaxed)).then(|| server.memory().1)
    };
    std::iter::from_fn(sample).collect()
}

/// `WARPGRADE_TEAMS` makes the class smaller, and the night shorter in proportion.
#[test]
#[ignore = "needs an H100, and takes six minutes"]
fn deadline_night() {
    let teams: u64 = std::env::var("WARPGRADE_TEAMS").map_or(100, |teams| teams.parse().unwrap());
    // At the default rate the flood would be turned away for most of each minute, which is easier.
    let (server, styles) = (Server::start(&["--rate", "10000"]), styles());
    let mut idle = HashMap::new();
    for style in 0..4 {
        let work = Work {
            style: [style; 6],
            ..Work::new(2000 + style as u64)
        };
        let report = server
            .team(&format!("idle-{style}"))
            .grade("", &work.upload(&styles, None));
        idle.extend(TIMED.map(|part| {
            (
                (part, style),
                bandwidth(&report, part).unwrap_or_else(|| panic!("{report}")),
            )
        }));
    }

    let clients = Vec::from_iter((0..teams).map(|team| server.team(&format!("team-{team}"))));
    let (flooder, is_over) = (server.team("flood"), AtomicBool::new(false));
    let (start, night) = (Instant::now(), Duration::from_secs(teams * JOBS_EACH));
    let (sent, answers, memory) = thread::scope(|scope| {
        let styles = &styles;
        let senders =
            Vec::from_iter((0..).zip(&clients).map(|(team, client)| {
                scope.spawn(move || send(client, team, styles, start, night))
            }));
        let (answers, memory) = (
            scope.spawn(|| flood(&flooder, styles, &is_over)),
            scope.spawn(|| watch_memory(&server, &is_over)),
        );
        let sent = Vec::from_iter(senders.into_iter().map(|sender| sender.join()));
        is_over.store(true, Ordering::Relaxed);
        (
            Vec::from_iter(sent.into_iter().flat_map(Result::unwrap)),
            answers.join().unwrap(),
            memory.join().unwrap(),
        )
    });

    let mut seconds = Vec::from_iter(sent.iter().map(|job| job.seconds));
    seconds.sort_by(f64::total_cmp);
    let [median, most, slowest] =
        [50, 95, 100].map(|percent| seconds[(seconds.len() * percent).div_ceil(100) - 1]);
    println!(
        "{} jobs done in {:.0?}: median {median:.1} s, 95% within {most:.1} s, slowest {slowest:.1} s",
        sent.len(),
        start.elapsed()
    );
    println!(
        "The flood's answers: {answers:?}; {} of its jobs were graded",
        server.log().matches(" of flood, ").count()
    );
    for job in sent.iter().filter(|job| job.seconds > most) {
        println!(
            "  {:.1} s: styles {:?}, hanging part {:?}, {}",
            job.seconds, job.style, job.hangs, job.report["notes"]
        );
    }
    let mut strays: Vec<f64> = Vec::new();
    let mut wrong = Vec::new();
    for (job, part) in sent.iter().flat_map(|job| TIMED.map(|part| (job, part))) {
        match bandwidth(&job.report, part) {
            Some(speed) if job.hangs != Some(part) => {
                strays.push((speed / idle[&(part, job.style[part])] - 1.0).abs() * 100.0)
            }
            None if job.hangs == Some(part)
                && job.report["parts"][part]
                    .to_string()
                    .contains("The kernel hangs") => {}
            _ => wrong.push(job.report["parts"][part].to_string()),
        }
    }
    strays.sort_by(f64::total_cmp);
    let (hangs, furthest) = (
        sent.iter().filter(|job| job.hangs.is_some()).count(),
        strays[strays.len() - 1],
    );
    println!(
        "{hangs} jobs hung. Bandwidths lie a median {:.2}% from the idle run's, and at most {furthest:.2}%",
        strays[strays.len() / 2]
    );
    let fifths = Vec::from_iter(
        memory
            .chunks(memory.len().div_ceil(5))
            .map(|samples| samples.iter().copied().fold(0.0, f64::max)),
    );
    println!(
        "The server's memory in each fifth of the night: {fifths:.0?} MB; peak {:.0} MB",
        server.memory().0
    );

    assert_eq!(wrong, [""; 0]);
    assert!(
        !sent
            .iter()
            .any(|job| job.report.to_string().contains("\"status\":\"error\""))
    );
    assert!(most <= 15.0 && furthest <= 1.0);
    assert!(server.memory().0 < 200.0 && fifths[4] < fifths[1] + 10.0);
}
