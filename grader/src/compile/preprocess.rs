//! Preprocessing a part. Most of that work is its prologue, the system headers that it begins with,
//! and a prologue that comes up twice is done once: later files start from its text and its macros.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::TempDir;

use super::passes::{PREPROCESSED, PassRunner, Passes};
use super::request::Request;
use super::store::{self, Names};
use super::{Compiler, Workspace, driver};
use crate::os::timings::Activity;
use crate::os::{files, parallel};

/// A file that comes to more than this is left to plain nvcc.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// How many prologues are kept. Each takes about 6 MB of memory.
const MAX_PROLOGUES: usize = 64;

/// Tracing each token to its macro serves only messages, which a shortcut never shows.
const FLAGS: [&str; 4] = ["-w", "-ftrack-macro-expansion=0", "-MD", "-MF"];

/// A part's text for the host and for the device, and the files that went into them.
#[derive(Debug, Default)]
pub(super) struct Preprocessed {
    pub texts: [String; 2],
    pub inputs: Names,
}

#[derive(Debug)]
struct Prologue {
    preprocessed: Preprocessed,
    /// For each text, a file that leaves the macros as the headers do.
    macros: [PathBuf; 2],
    folder: TempDir,
}

/// The flags, and the headers in order.
type Key = (Vec<String>, Vec<String>);

#[derive(Debug, Default)]
struct Demand {
    files: usize,
    prologue: Option<Arc<OnceLock<Option<Prologue>>>>,
}

/// The prologues that have come up.
#[derive(Debug, Default)]
pub(super) struct Prologues(Mutex<HashMap<Key, Demand>>);

impl Prologues {
    /// Counts one more file with the prologue of `request`.
    pub fn expect(&self, request: &Request<'_>) {
        let Ok(mut all) = self.0.lock() else { return };
        let kept = all.values().filter(|demand| demand.prologue.is_some());
        let has_room = kept.count() < MAX_PROLOGUES;
        let demand = all.entry(key(request)).or_default();
        demand.files += 1;
        if demand.files > 1 && has_room {
            demand.prologue.get_or_insert_default();
        }
    }
}

fn key(request: &Request<'_>) -> Key {
    (request.arguments.clone(), request.prologue.clone())
}

impl Prologue {
    fn make(runner: PassRunner<'_>, headers: &[String]) -> Option<Self> {
        let folder = files::scratch_folder(&std::env::temp_dir()).ok()?;
        let includes = headers.iter().map(|name| format!("#include <{name}>\n"));
        let source: String = includes.collect();
        files::write_atomically(&folder.path().join(driver::FILE), source).ok()?;
        let runner = PassRunner {
            folder: folder.path(),
            ..runner
        };
        let keep_macros = [OsStr::new("-dD")];
        let mut preprocessed = run(&runner, Activity::Prologue, [&keep_macros; 2])?;
        preprocessed.inputs.remove(driver::FILE);
        let macros = ["host.macros", "device.macros"].map(|name| folder.path().join(name));
        for (text, path) in preprocessed.texts.iter_mut().zip(&macros) {
            let (mut code, mut definitions) = (String::new(), String::new());
            for line in text.split_inclusive('\n') {
                let is_macro = line.starts_with("#define ") || line.starts_with("#undef ");
                code.push_str(if is_macro { "\n" } else { line });
                definitions.push_str(if is_macro { line } else { "" });
            }
            files::write_atomically(path, definitions).ok()?;
            *text = code;
        }
        Some(Self {
            preprocessed,
            macros,
            folder,
        })
    }

    /// Whether a file in the part's `folder`, which is searched first, is named as a header here is.
    fn is_shadowed_in(&self, folder: &Path) -> bool {
        let inputs = self.preprocessed.inputs.iter();
        let names: HashSet<_> = inputs
            .filter_map(|path| Path::new(path).file_name())
            .collect();
        let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| names.contains(file.file_name().as_os_str()))
    }
}

/// Runs both of the preprocessor's passes, each with its `more` arguments.
fn run(runner: &PassRunner<'_>, activity: Activity, more: [&[&OsStr]; 2]) -> Option<Preprocessed> {
    let pass = |side: usize| {
        let rule = format!("{}.d", PREPROCESSED[side]);
        let arguments = [&FLAGS.map(OsStr::new), &[OsStr::new(&rule)][..], more[side]].concat();
        runner
            .run(activity, &runner.passes.preprocess[side], &arguments)
            .ok()?;
        let text = files::read_at_most(&runner.folder.join(PREPROCESSED[side]), MAX_TEXT_BYTES);
        let inputs = store::prerequisites(&runner.folder.join(rule))?;
        Some((String::from_utf8(text.ok()?).ok()?, inputs))
    };
    let mut sides = parallel::map([0, 1], runner.threads, pass).into_iter();
    let ((host, mut inputs), (device, more)) = (sides.next()??, sides.next()??);
    inputs.extend(more);
    Some(Preprocessed {
        texts: [host, device],
        inputs,
    })
}

impl Compiler {
    pub(super) fn preprocess(
        &self,
        request: &Request<'_>,
        passes: &Passes,
        workspace: &Workspace,
        threads: NonZeroUsize,
    ) -> Option<Preprocessed> {
        let runner = PassRunner {
            compiler: self,
            passes,
            folder: &request.folder,
            inputs: &[],
            threads,
        };
        let key = key(request);
        let known = self
            .prologues
            .0
            .lock()
            .ok()?
            .get(&key)
            .and_then(|demand| demand.prologue.clone());
        let prologue = (known.as_deref())
            .and_then(|once| once.get_or_init(|| Prologue::make(runner, &key.1)).as_ref())
            .filter(|prologue| !prologue.is_shadowed_in(&request.folder));
        let own_folder = prologue.map(|prologue| prologue.folder.path());
        let inputs: Vec<_> = own_folder.into_iter().chain([workspace.copy()]).collect();
        let runner = PassRunner {
            inputs: &inputs,
            ..runner
        };
        let Some(prologue) = prologue else {
            return run(&runner, Activity::Preprocess, [&[]; 2]);
        };
        let [host, device] =
            (prologue.macros.each_ref()).map(|macros| [OsStr::new("-imacros"), macros.as_os_str()]);
        let mut rest = run(&runner, Activity::Preprocess, [&host, &device])?;
        for (text, start) in rest.texts.iter_mut().zip(&prologue.preprocessed.texts) {
            text.insert_str(0, start);
        }
        rest.inputs
            .retain(|path| !Path::new(path).starts_with(prologue.folder.path()));
        rest.inputs
            .extend(prologue.preprocessed.inputs.iter().cloned());
        Some(rest)
    }
}
