//! A class of distinct teams, made from Lab 9's solution.

use std::fs;
use std::path::{Path, PathBuf};

use rust_embed::Embed;

#[derive(Embed)]
#[folder = "../fixtures/lab9/solution"]
struct Solution;

#[derive(Embed)]
#[folder = "../fixtures/lab9/starter"]
struct Starter;

/// What teams add to the headers that they were given.
const EXTRA_HEADERS: [&str; 6] = [
    "cassert",
    "cstdint",
    "cstring",
    "algorithm",
    "chrono",
    "cuda_runtime.h",
];

/// The solution's harness draws four elements at a time. A course's draws each from a distribution.
const QUICK_INPUT: &str = "word = generator() & 0xbfffbfffbfffbfffull;";
const COURSE_INPUT: &str = "static std::uniform_real_distribution<float> uniform(-1, 1);
        for (int i = 0; i < 4; i++) {
            word = word << 16 | __bfloat16_as_ushort(__float2bfloat16(uniform(generator)));
        }";

pub fn name(team: usize) -> String {
    format!("team-{team:03}")
}

/// Whether one of this team's parts does not compile.
pub fn is_broken(team: usize) -> bool {
    team % 10 == 9
}

/// Writes a team's folder into `class`, and gives it.
pub fn write_team(class: &Path, team: usize) -> PathBuf {
    let folder = class.join(name(team));
    fs::create_dir_all(&folder).unwrap();
    for file in Starter::iter().filter(|file| Solution::get(file).is_none()) {
        fs::write(folder.join(&*file), Starter::get(&file).unwrap().data).unwrap();
    }
    for (part, file) in Solution::iter().enumerate() {
        let source = String::from_utf8(Solution::get(&file).unwrap().data.into()).unwrap();
        assert_eq!(source.contains(QUICK_INPUT), matches!(part, 3 | 4));
        let mut source = source
            .replace(QUICK_INPUT, COURSE_INPUT)
            .replace("_map", &format!("_map_{team}"));
        // One file in three has a header of the team's choosing.
        let draw = blake3::hash(format!("{team} {part}").as_bytes()).as_bytes()[0];
        if let Some(header) = EXTRA_HEADERS.get(usize::from(draw) % (3 * EXTRA_HEADERS.len())) {
            let includes = format!("#include <stdio.h>\n#include <{header}>\n");
            source = source.replace("#include <stdio.h>\n", &includes);
        }
        if is_broken(team) && part == team / 10 % 6 {
            let mistake = ["undefined_helper();", "asm(\"fence.nonsense;\");"][team / 10 % 2];
            source = source.replacen("async_proxy_fence();", mistake, 1);
        }
        fs::write(folder.join(&*file), source).unwrap();
    }
    folder
}

/// The `.cu` files of a team's folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    Solution::iter().map(|file| folder.join(&*file)).collect()
}
