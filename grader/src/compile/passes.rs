//! The commands that nvcc would run, as `--dryrun` lists them, so that they can be run one by one.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::Compiler;
use super::request::Request;
use super::store::Names;
use crate::os::timings::{Activity, timed};

/// The processor time for one pass of a shortcut. A file that needs more is left to plain nvcc,
/// which has the rubric's limit. A file that uses much of Thrust takes half of this.
const SECONDS: u64 = 30;

/// cudafe++ otherwise spends a third of its time on page faults.
const HUGE_PAGES: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=8388608";

/// The file in which cudafe++ would leave a name for cicc. Once it is given, they can run at once.
pub(super) const MODULE_ID: (&str, &str) = ("driver.module_id", "_00000000_9_driver_cu_00000000");

/// Stands for the device code that the host program embeds, which the recording runtime never reads.
/// The host's compiler then need not wait for ptxas.
pub(super) const FATBINARY: (&str, &str) = (
    "driver.fatbin.c",
    "static const unsigned long long __fatDeviceText[3] = {};\n",
);

/// What the preprocessor writes for the host's compiler, and for the device's.
pub(super) const PREPROCESSED: [&str; 2] = ["driver.cpp4.ii", "driver.cpp1.ii"];

/// One compilation, as lines for the shell.
#[derive(Debug)]
pub(super) struct Passes {
    environment: Vec<(String, String)>,
    /// In the order of [`PREPROCESSED`].
    pub preprocess: [String; 2],
    pub cudafe: String,
    pub cicc: String,
    pub ptxas: String,
    pub host: String,
}

/// The passes for each list of arguments that has been seen.
#[derive(Debug, Default)]
pub(super) struct Known(Mutex<HashMap<Vec<String>, Arc<Listing>>>);

type Listing = OnceLock<Option<Arc<Passes>>>;

impl Passes {
    /// `None` unless the listing has exactly the seven commands that are expected.
    fn read(listing: &str) -> Option<Self> {
        let (mut environment, mut commands) = (Vec::new(), Vec::new());
        for line in listing.lines().filter_map(|line| line.strip_prefix("#$ ")) {
            match line.split_once('=') {
                Some((name, value)) if !name.contains(' ') => {
                    environment.push((name.to_owned(), value.to_owned()));
                }
                _ => commands.push(line.trim_end()),
            }
        }
        let mut take = |wanted: &dyn Fn(&str) -> bool| {
            let index = commands.iter().position(|line| wanted(line))?;
            Some(commands.remove(index).to_owned())
        };
        let [host, device] = PREPROCESSED.map(|name| {
            take(&|line| line.contains(" -E ") && line.ends_with(&format!("-o \"{name}\"")))
        });
        let passes = Self {
            environment,
            preprocess: [host?, device?],
            cudafe: take(&|line| line.starts_with("cudafe++ "))?
                .replace(" --gen_module_id_file", ""),
            cicc: take(&|line| {
                line.starts_with("\"$CICC_PATH/cicc\" ") || line.starts_with("cicc ")
            })?,
            ptxas: take(&|line| line.starts_with("ptxas "))?,
            host: take(&|line| line.contains(" -c "))?,
        };
        take(&|line| line.starts_with("fatbinary "))?;
        commands.is_empty().then_some(passes)
    }

    /// Whether that is so of the preprocessor's two lines, apart from where they write.
    pub fn sides_differ_only_in_macros(&self) -> bool {
        let rest = |side: usize| {
            let words = self.preprocess[side].split_whitespace().rev().skip(1);
            words.filter(|word| !word.starts_with("-D"))
        };
        rest(0).eq(rest(1))
    }
}

/// A folder in which passes are run.
#[derive(Clone, Copy)]
pub(super) struct PassRunner<'a> {
    pub compiler: &'a Compiler,
    pub passes: &'a Passes,
    pub folder: &'a Path,
    /// What else they may read.
    pub inputs: &'a [&'a Path],
    /// How many may run at once.
    pub threads: NonZeroUsize,
}

impl PassRunner<'_> {
    /// Runs one pass, with `more` arguments. The error is what it printed.
    pub fn run(&self, activity: Activity, line: &str, more: &[&OsStr]) -> Result<(), String> {
        let compiler = self.compiler;
        let mut command = compiler.toolchain.command(
            &compiler.sandbox,
            Path::new("/bin/sh"),
            self.folder,
            self.inputs,
            SECONDS.min(compiler.compile_seconds),
        );
        command
            .args(["-c", &format!("exec {line} \"$@\""), "sh"])
            .args(more)
            .env("GLIBC_TUNABLES", HUGE_PAGES)
            .envs(self.passes.environment.iter().cloned());
        let finished = timed(activity, || compiler.finish(command));
        finished
            .map_err(|error| error.to_string())?
            .map(drop)
            .map_err(|failure| failure.log)
    }
}

impl Compiler {
    /// The passes that compile `request`, if they are of the usual form.
    pub(super) fn passes(&self, request: &Request<'_>) -> Option<Arc<Passes>> {
        let list = || {
            let entry = self.entry_for(request, "passes", &[]);
            let listing = entry.load(&request.folder).or_else(|| {
                let arguments = [&request.arguments[..], &["--dryrun".into()]].concat();
                let listing = self.tool(&self.toolchain.nvcc, &arguments, &request.folder, &[]);
                let listing: String = listing.ok()?.ok()?;
                entry.save(&request.folder, &Names::new(), &listing);
                Some(listing)
            });
            Passes::read(&listing?).map(Arc::new)
        };
        let arguments = request.arguments.clone();
        let listing = Arc::clone(self.passes.0.lock().ok()?.entry(arguments).or_default());
        listing.get_or_init(list).clone()
    }
}
