//! Preprocessing a part. Most of that work is its prologue, the system headers that it begins with.
//! A prologue is done once and cached: files start from its text and its macros.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use warpgrade_unit::{Outline, Unreadable};

use super::passes::{PREPROCESSED, PassRunner, Passes};
use super::request::Request;
use super::store::{self, Names};
use super::{Compiler, Workspace, driver, sides};
use crate::os::timings::{Activity, timed};
use crate::os::{files, parallel};

/// A file that comes to more than this is left to plain nvcc.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// How many prologues are kept in memory. Each takes about 8 MB.
const MAX_PROLOGUES: usize = 64;

/// Tracing each token to its macro serves only messages, which a shortcut never shows.
const FLAGS: [&str; 4] = ["-w", "-ftrack-macro-expansion=0", "-MD", "-MF"];

/// The files, in a part's folder, that hold [`Stored::macros`].
const MACROS: [&str; 2] = ["driver.host.macros", "driver.device.macros"];

/// Text for the host and for the device, and the files that went into them.
#[derive(Debug, Serialize, Deserialize)]
struct Texts {
    texts: [String; 2],
    inputs: Names,
}

/// A part, preprocessed.
pub(super) struct Preprocessed {
    prologue: Option<Arc<Prologue>>,
    /// What follows it, for the host and for the device.
    rest: [String; 2],
    /// The files that went into both.
    pub inputs: Names,
}

/// A prologue as the cache holds it.
#[derive(Debug, Serialize, Deserialize)]
struct Stored {
    preprocessed: Texts,
    /// For each text, the lines that leave the macros as the headers do.
    macros: [String; 2],
}

#[derive(Debug)]
struct Digested<'t> {
    outlines: [Outline<'t>; 2],
    /// The macros with which one pass serves both the host and the device, or fails.
    common_macros: String,
}

self_cell::self_cell!(
    struct Prologue {
        owner: Stored,
        #[covariant]
        dependent: Digested,
    }
    impl {Debug}
);

/// The flags, and the headers in order.
type Key = (Vec<String>, Vec<String>);

type Slot = Arc<OnceLock<Option<Arc<Prologue>>>>;

/// The prologues that have come up.
#[derive(Debug, Default)]
pub(super) struct Prologues(Mutex<HashMap<Key, Slot>>);

impl Prologues {
    /// Where the prologue of `request` is kept, unless there are too many.
    fn slot(&self, request: &Request<'_>) -> Option<Slot> {
        let key = (request.arguments.clone(), request.prologue.clone());
        let mut all = self.0.lock().ok()?;
        (all.len() < MAX_PROLOGUES || all.contains_key(&key))
            .then(|| Arc::clone(all.entry(key).or_default()))
    }
}

impl Preprocessed {
    /// The outline of the host's text (0) or the device's (1).
    pub fn outline(&self, side: usize) -> Result<Outline<'_>, Unreadable> {
        match &self.prologue {
            Some(start) => start.borrow_dependent().outlines[side].followed_by(&self.rest[side]),
            None => Outline::read(&self.rest[side]),
        }
    }
}

impl Prologue {
    fn digest(stored: Stored, threads: NonZeroUsize) -> Result<Self, Unreadable> {
        Self::try_new(stored, |stored| {
            let read = |side: usize| {
                timed(Activity::Merge, || {
                    Outline::read(&stored.preprocessed.texts[side])
                })
            };
            let (host, device) = parallel::both(threads, || read(0), || read(1));
            Ok(Digested {
                outlines: [host?, device?],
                common_macros: sides::common_macros(&stored.macros),
            })
        })
    }

    /// What follows this prologue in the part whose folder `runner` has.
    fn rest(&self, runner: &PassRunner<'_>, request: &Request<'_>) -> Option<Texts> {
        // Absolute paths, because a relative one marks a file as the team's own.
        let paths = MACROS.map(|name| runner.folder.join(name));
        let pass = |side: usize, macros: &str| {
            files::write_atomically(&paths[side], macros).ok()?;
            let arguments = [OsStr::new("-imacros"), paths[side].as_ref()];
            let (text, mut inputs) = run(runner, Activity::Preprocess, side, &arguments)?;
            inputs.retain(|input| paths[side] != Path::new(input));
            Some((text, inputs))
        };
        let known = &self.borrow_owner().preprocessed.inputs;
        if !request.includes_more
            && runner.passes.sides_differ_only_in_macros()
            && let Some((text, inputs)) = pass(0, &self.borrow_dependent().common_macros)
            && sides::is_proved(&inputs, known, runner.folder)
        {
            let texts = [text.clone(), text];
            return Some(Texts { texts, inputs });
        }
        on_each_side(runner, |side| pass(side, &self.borrow_owner().macros[side]))
    }
}

impl Stored {
    /// The prologue of `request`, from the cache if its headers are unchanged.
    fn find(runner: PassRunner<'_>, request: &Request<'_>) -> Option<Self> {
        let entry = (runner.compiler).entry_for(request, "prologue", &request.prologue);
        timed(Activity::Cache, || entry.load(runner.folder)).or_else(|| {
            let made = Self::make(runner, &request.prologue)?;
            timed(Activity::Cache, || {
                entry.save(runner.folder, &made.preprocessed.inputs, &made)
            });
            Some(made)
        })
    }

    /// Runs in a folder that holds nothing of a team's.
    fn make(runner: PassRunner<'_>, headers: &[String]) -> Option<Self> {
        let folder = files::scratch_folder(&std::env::temp_dir()).ok()?;
        let includes = headers.iter().map(|name| format!("#include <{name}>\n"));
        let source: String = includes.collect();
        files::write_atomically(&folder.path().join(driver::FILE), source).ok()?;
        let runner = PassRunner {
            folder: folder.path(),
            inputs: &[],
            ..runner
        };
        let keeping_macros = |side| run(&runner, Activity::Prologue, side, &[OsStr::new("-dD")]);
        let mut preprocessed = on_each_side(&runner, keeping_macros)?;
        preprocessed.inputs.remove(driver::FILE);
        let macros = preprocessed.texts.each_mut().map(|text| {
            let (mut code, mut definitions) = (String::new(), String::new());
            for line in text.split_inclusive('\n') {
                let is_macro = line.starts_with("#define ") || line.starts_with("#undef ");
                code.push_str(if is_macro { "\n" } else { line });
                definitions.push_str(if is_macro { line } else { "" });
            }
            *text = code;
            definitions
        });
        Some(Self {
            preprocessed,
            macros,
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

/// Runs the host's pass (0) or the device's (1), with `more` arguments.
fn run(
    runner: &PassRunner<'_>,
    activity: Activity,
    side: usize,
    more: &[&OsStr],
) -> Option<(String, Names)> {
    let rule = format!("{}.d", PREPROCESSED[side]);
    let arguments = [&FLAGS.map(OsStr::new), &[OsStr::new(&rule)][..], more].concat();
    runner
        .run(activity, &runner.passes.preprocess[side], &arguments)
        .ok()?;
    let text = files::read_at_most(&runner.folder.join(PREPROCESSED[side]), MAX_TEXT_BYTES);
    let inputs = store::prerequisites(&runner.folder.join(rule))?;
    Some((String::from_utf8(text.ok()?).ok()?, inputs))
}

fn on_each_side(
    runner: &PassRunner<'_>,
    pass: impl Fn(usize) -> Option<(String, Names)> + Sync,
) -> Option<Texts> {
    let (host, device) = parallel::both(runner.threads, || pass(0), || pass(1));
    let ((host, mut inputs), (device, more)) = (host?, device?);
    inputs.extend(more);
    Some(Texts {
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
            inputs: &[workspace.copy()],
            threads,
        };
        let slot = (self.shortcuts.prologue).then(|| self.prologues.slot(request));
        let find = || {
            let stored = Stored::find(runner, request)?;
            Prologue::digest(stored, threads).ok().map(Arc::new)
        };
        let prologue = (slot.flatten())
            .and_then(|slot| slot.get_or_init(find).clone())
            .filter(|prologue| !prologue.borrow_owner().is_shadowed_in(&request.folder));
        let Texts { texts, mut inputs } = match &prologue {
            Some(prologue) => prologue.rest(&runner, request),
            None => on_each_side(&runner, |side| {
                run(&runner, Activity::Preprocess, side, &[])
            }),
        }?;
        if let Some(prologue) = &prologue {
            inputs.extend(prologue.borrow_owner().preprocessed.inputs.iter().cloned());
        }
        Some(Preprocessed {
            prologue,
            rest: texts,
            inputs,
        })
    }
}
