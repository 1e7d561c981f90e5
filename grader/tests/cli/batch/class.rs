//! A fictional class with a tiny assignment, which compiles in about a second.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;
use zip::write::SimpleFileOptions;

pub const RUBRIC: &str = include_str!("../../data/class/rubric.toml");
pub const ROSTER: &str = include_str!("../../data/class/roster.csv");

/// A copy of 64 bytes, which is right if it has 64 threads.
pub fn copy(threads: u32) -> String {
    format!(
        "// Caf\u{e9}\n__global__ void copy(const unsigned char *src, unsigned char *dest) {{ dest[threadIdx.x] = src[threadIdx.x]; }}\n\
         void launch(unsigned char *src, unsigned char *dest) {{ copy<<<1, {threads}>>>(src, dest); }}\n"
    )
}

/// Paths and contents.
pub type Files = Vec<(String, Vec<u8>)>;

pub fn file(path: &str, contents: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (path.into(), contents.as_ref().into())
}

pub fn zip(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, contents) in files {
        archive
            .start_file(path, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn tar_gz(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        archive
            .append_data(&mut header, path, contents.as_slice())
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// A TA's working folder, with the rubric and the roster in it.
pub struct Desk(TempDir);

/// A finished run.
pub struct Run {
    pub status: i32,
    /// Both streams.
    pub said: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code().unwrap_or(-1),
            said: String::from_utf8([output.stderr, output.stdout].concat()).unwrap(),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn expect(self, status: i32, texts: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.said);
        texts
            .iter()
            .for_each(|text| assert!(self.said.contains(text), "no `{text}` in:\n{}", self.said));
        self
    }
}

impl Desk {
    pub fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.put("rubric.toml", RUBRIC);
        desk.put("roster.csv", ROSTER);
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn put(&self, path: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    pub fn put_all(&self, folder: &str, files: &[(String, Vec<u8>)]) {
        files
            .iter()
            .for_each(|(path, contents)| self.put(&format!("{folder}/{path}"), contents));
    }

    pub fn text(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// `warpgrade` with these words, run here. What a killed run leaves behind goes with the desk.
    pub fn warpgrade(&self, words: &str) -> Command {
        let mut command = crate::support::warpgrade(words.split_whitespace());
        command
            .current_dir(self.0.path())
            .env("TMPDIR", self.path("tmp"));
        command
    }

    /// A batch into `out`, on the simulator.
    pub fn command(&self, words: &str) -> Command {
        self.warpgrade(&format!(
            "batch {words} --out out --rubric rubric.toml --backend sim"
        ))
    }

    pub fn batch(&self, words: &str) -> Run {
        self.command(words).output().unwrap().into()
    }

    /// The rows of `out/grades.csv`.
    pub fn grades(&self) -> Vec<BTreeMap<String, String>> {
        csv::Reader::from_path(self.path("out/grades.csv"))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }

    /// For each team, these of its cells, joined by `|`.
    pub fn cells(&self, columns: &str) -> Vec<String> {
        let cells = |row: &BTreeMap<String, String>| {
            columns
                .split(' ')
                .map(|column| row[column].as_str())
                .collect::<Vec<_>>()
                .join("|")
        };
        let mut rows: Vec<_> = self.grades().iter().map(cells).collect();
        rows.dedup();
        rows
    }

    pub fn decide(&self, decisions: &str) {
        self.put(
            "out/staff/decisions.toml",
            format!("format = 1\n{decisions}"),
        );
    }
}
