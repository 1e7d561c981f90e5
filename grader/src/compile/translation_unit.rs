//! Building parts from pruned and merged text, with nvcc's passes run one by one.
//!
//! This can only succeed. A part that it does not build goes to plain nvcc, so no message and no
//! failure that a team sees comes from here.

use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::Ordering;

use object::{Object, ObjectSection, ObjectSymbol};
use warpgrade_unit::{Library, SYSTEM_PRIORITY, split_ptx};

use super::passes::{FATBINARY, MODULE_ID, PREPROCESSED, PassRunner, Passes};
use super::request::Request;
use super::store::Artefacts;
use super::{Built, Compiler, PTX, Shortcuts, Workspace, cubin_in, driver, link};
use crate::os::timings::{Activity, fallback, timed};
use crate::os::{files, parallel};

/// One part's huge array must not keep the other parts' launchers from loading.
const MAX_STATIC_BYTES: u64 = 64 << 20;

/// Parts with the same flags, preprocessed.
struct Group<'a> {
    compiler: &'a Compiler,
    passes: &'a Passes,
    workspace: &'a Workspace,
    threads: NonZeroUsize,
    requests: Vec<&'a Request<'a>>,
    /// For the host and for the device.
    libraries: [Library<'a, 'a>; 2],
}

/// The parts of a unit that were built, each with its index in the group.
type Members = Vec<(usize, Artefacts)>;

impl Compiler {
    /// What the shortcuts can build of `wanted`, in the same order.
    pub(super) fn build_in_units(
        &self,
        wanted: &[Option<&Request<'_>>],
        workspace: &Workspace,
        threads: NonZeroUsize,
    ) -> Vec<Option<Built>> {
        let mut all: Vec<_> = wanted.iter().map(|_| None).collect();
        if self.shortcuts == Shortcuts::NONE {
            return all;
        }
        // With a core for each part, sharing would save work but lose time.
        let shares = threads.get() < wanted.iter().flatten().count() || threads.get() == 1;
        let merge = self.shortcuts.merge && shares;
        let mut groups = Vec::<Vec<(usize, &Request<'_>)>>::new();
        for (slot, request) in wanted.iter().enumerate() {
            let Some(request) = request else { continue };
            let mut alike = groups.iter_mut();
            match alike.find(|group| merge && group[0].1.arguments == request.arguments) {
                Some(group) => group.push((slot, request)),
                None => groups.push(vec![(slot, request)]),
            }
        }
        let each = parallel::share(threads, groups.len());
        let build = |group: Vec<_>| self.build_group(&group, workspace, each);
        for (slot, built) in parallel::map(groups, threads, build).into_iter().flatten() {
            all[slot] = Some(built);
        }
        all
    }

    fn build_group(
        &self,
        group: &[(usize, &Request<'_>)],
        workspace: &Workspace,
        threads: NonZeroUsize,
    ) -> Vec<(usize, Built)> {
        let Some(passes) = group.first().and_then(|(_, request)| self.passes(request)) else {
            return Vec::new();
        };
        let each = parallel::share(threads, group.len());
        let preprocessed = parallel::map(group, threads, |(_, request)| {
            let Some(preprocessed) = self.preprocess(request, &passes, workspace, each) else {
                request.failed_in_shortcut.store(true, Ordering::Relaxed);
                return None;
            };
            let intruder = || {
                self.header_words
                    .intruder(request, workspace, &preprocessed.inputs)
            };
            if let Some(name) = timed(Activity::Merge, intruder) {
                fallback(&format!(
                    "{}: its macro `{name}` may change a system header",
                    request.part.id
                ));
                return None;
            }
            Some(preprocessed)
        });
        let read = parallel::map(group.iter().zip(&preprocessed), threads, |(part, done)| {
            let done = done.as_ref()?;
            let read = |side| timed(Activity::Merge, || done.outline(side).ok());
            let (host, device) = parallel::both(each, || read(0), || read(1));
            Some((*part, &done.inputs, [host?, device?]))
        });
        let read: Vec<_> = read.into_iter().flatten().collect();
        let library = |side: usize| {
            let outlines = read.iter().map(|(.., outlines)| &outlines[side]);
            timed(Activity::Merge, || Library::new(outlines))
        };
        let group = Group {
            compiler: self,
            passes: &passes,
            workspace,
            threads,
            requests: read.iter().map(|((_, request), ..)| *request).collect(),
            libraries: parallel::both(threads, || library(0), || library(1)).into(),
        };
        let built = group.build().into_iter().map(|(member, artefacts)| {
            let ((slot, _), inputs, _) = read[member];
            let inputs = Some(inputs.clone());
            (slot, Built { artefacts, inputs })
        });
        built.collect()
    }
}

impl Group<'_> {
    fn build(&self) -> Members {
        let units = timed(Activity::Merge, || self.divide());
        let built = parallel::map(units, self.threads, |members| self.build_unit(members));
        built.into_iter().flatten().collect()
    }

    /// Puts each part into the first unit in which nothing then clashes.
    fn divide(&self) -> Vec<Vec<usize>> {
        let clash_among = |members: &[usize]| {
            members.iter().find_map(|&member| {
                let mut libraries = self.libraries.iter();
                let clash = libraries.find_map(|library| library.clash(member, members))?;
                Some(format!("{}: {clash}", self.requests[member].part.id))
            })
        };
        let all: Vec<_> = (0..self.requests.len()).collect();
        match (all.len() > 1).then(|| clash_among(&all)).flatten() {
            Some(clash) => fallback(&format!("several units, because of {clash}")),
            None => return vec![all],
        }
        let mut units = Vec::<Vec<usize>>::new();
        for member in all {
            let mut others = units.iter_mut();
            match others.find(|unit| clash_among(&[unit, &[member][..]].concat()).is_none()) {
                Some(unit) => unit.push(member),
                None => units.push(vec![member]),
            }
        }
        units
    }

    /// Tries `members` together, then without those that the errors name, then one by one.
    fn build_unit(&self, mut members: Vec<usize>) -> Members {
        for _ in 0..2 {
            let before = members.len();
            if before < 2 {
                break;
            }
            match self.compile(&members) {
                Ok(built) => return built,
                Err(log) => members.retain(|&member| !self.is_blamed(member, &log)),
            }
            if members.len() == before {
                break;
            }
        }
        let compile = |member| self.compile(&[member]).unwrap_or_default();
        let built = parallel::map(members, self.threads, compile);
        built.into_iter().flatten().collect()
    }

    fn is_blamed(&self, member: usize, log: &str) -> bool {
        errors(log).any(|line| line.contains(&self.requests[member].file))
    }

    /// The error is what a tool printed.
    fn compile(&self, members: &[usize]) -> Result<Members, String> {
        self.run_passes(members).inspect_err(|log| {
            for &member in members {
                if members.len() == 1 || self.is_blamed(member, log) {
                    let request = self.requests[member];
                    request.failed_in_shortcut.store(true, Ordering::Relaxed);
                }
            }
            let said = errors(log).next().unwrap_or(log.trim());
            fallback(&format!(
                "a unit was given up: {}",
                self.workspace.sources.tidy(said)
            ));
        })
    }

    fn runner<'w>(&'w self, folder: &'w Path, inputs: &'w [&'w Path]) -> PassRunner<'w> {
        PassRunner {
            compiler: self.compiler,
            passes: self.passes,
            folder,
            inputs,
            threads: self.threads,
        }
    }

    fn run_passes(&self, members: &[usize]) -> Result<Members, String> {
        let said = |error: files::FileError| error.to_string();
        // Beside the parts' folders, so that their relative paths hold.
        let scratch = files::scratch_folder(self.workspace.root()).map_err(said)?;
        let (folder, passes) = (scratch.path(), self.passes);
        let sources = [self.workspace.copy()];
        let runner = self.runner(folder, &sources);
        for (name, text) in [MODULE_ID, FATBINARY] {
            files::write_atomically(&folder.join(name), text).map_err(said)?;
        }
        let translate = |(side, activity, pass): (usize, _, &String)| {
            let prune = self.compiler.shortcuts.prune;
            let mut text = timed(Activity::Merge, || {
                self.libraries[side].write(members, prune)
            });
            if members.len() > 1 {
                text += &driver::dispatcher(members);
            }
            files::write_atomically(&folder.join(PREPROCESSED[side]), text).map_err(said)?;
            runner.run(activity, pass, &[])
        };
        let sides = [
            (0, Activity::Cudafe, &passes.cudafe),
            (1, Activity::Cicc, &passes.cicc),
        ];
        if self.threads.get() > 1 {
            parallel::map(sides, self.threads, translate)
                .into_iter()
                .collect()
        } else {
            sides.into_iter().try_for_each(translate)
        }?;

        let ptx = fs::read_to_string(folder.join(PTX)).map_err(|error| error.to_string())?;
        let modules = match members {
            [_] => vec![Some(ptx)],
            _ => timed(Activity::Merge, || split_ptx(&ptx, members)),
        };
        let assemble = |(&member, ptx): (_, Option<String>)| {
            let ptx = ptx?;
            Some((member, self.assemble(member, &ptx)?, ptx))
        };
        let (executable, assembled) = parallel::both(
            self.threads,
            || self.build_host(&runner, members.len() > 1),
            || parallel::map(members.iter().zip(modules), self.threads, assemble),
        );
        let executable = executable?;
        let notes = super::types::notes(folder);
        let artefacts = |(member, cubin, ptx): (_, _, String)| {
            let artefacts = Artefacts {
                executable: executable.clone(),
                member,
                cubin,
                ptx: (ptx + &notes).into_bytes(),
            };
            (member, artefacts)
        };
        Ok(assembled.into_iter().flatten().map(artefacts).collect())
    }

    /// The unit's host program.
    fn build_host(&self, runner: &PassRunner<'_>, is_shared: bool) -> Result<Vec<u8>, String> {
        // Folding two parts' equal functions into one would give one of them the other's lines.
        let apart = [OsStr::new("-fno-ipa-icf")];
        runner.run(Activity::HostCompiler, &self.passes.host, &apart)?;
        let object = files::read(&runner.folder.join(link::OBJECT));
        if is_shared && !can_share(&object.map_err(|error| error.to_string())?) {
            return Err("a part has code that runs before `main`, or much static data".into());
        }
        let linked = self.compiler.link(runner.folder);
        (linked.map_err(|problem| problem.message)?).map_err(|failure| failure.log)
    }

    /// The cubin of one part's PTX.
    fn assemble(&self, member: usize, ptx: &str) -> Option<Vec<u8>> {
        let Request {
            folder,
            failed_in_shortcut,
            ..
        } = self.requests[member];
        files::write_atomically(&folder.join(PTX), ptx).ok()?;
        self.runner(folder, &[])
            .run(Activity::Ptxas, &self.passes.ptxas, &[])
            .inspect_err(|_| failed_in_shortcut.store(true, Ordering::Relaxed))
            .ok()?;
        files::read(&cubin_in(folder, self.compiler.gpu)).ok()
    }
}

fn errors(log: &str) -> impl Iterator<Item = &str> {
    log.lines()
        .filter(|line| line.contains("error") || line.contains("undefined reference"))
}

/// Whether one program can serve every part of this object file: none has code that runs before
/// `main`, or much static data.
fn can_share(object: &[u8]) -> bool {
    let Ok(file) = object::File::parse(object) else {
        return false;
    };
    let system = format!("_GLOBAL__sub_I.{SYSTEM_PRIORITY:05}");
    let mut names = file.symbols().filter_map(|symbol| symbol.name().ok());
    let bytes = file.sections().map(|section| section.size());
    !names.any(|name| name.starts_with("_GLOBAL__sub_I") && !name.starts_with(&system))
        && bytes.fold(0, u64::saturating_add) <= MAX_STATIC_BYTES
}
