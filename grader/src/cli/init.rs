//! `warpgrade init`.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::os::files::{self, FileError};
use rust_embed::Embed;

use crate::strings::printable;

use super::{Exit, Failure, console};
use crate::grading::rubric::Origin;
use crate::grading::shipped::Shipped;

#[derive(Embed)]
#[folder = "../ci/templates"]
#[exclude = "*/__pycache__/*"]
struct Templates;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder, which is created if need be
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// The assignment, by its name in `warpgrade rubric list` [default: the built-in one]
    #[arg(long, value_name = "NAME")]
    rubric: Option<PathBuf>,
    /// Also write the template for this platform; may be repeated
    #[arg(long = "ci", value_name = "PLATFORM", value_enum)]
    platforms: Vec<Platform>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Platform {
    /// A GitHub Actions workflow
    Github,
    /// A GitLab pipeline
    Gitlab,
    /// The files of a Gradescope autograder, in gradescope/
    Gradescope,
    /// Classroom 50's entry script, in classroom50/
    Classroom50,
    /// The files of an Autolab autograder, in autolab/
    Autolab,
    /// The files of a PrairieLearn question, in prairielearn/
    Prairielearn,
}

impl Platform {
    /// Its folder of templates, and where they go. What staff upload is kept apart from the starter.
    fn folders(self) -> (&'static str, &'static str) {
        match self {
            Self::Github => ("github", ""),
            Self::Gitlab => ("gitlab", ""),
            Self::Gradescope => ("gradescope", "gradescope"),
            Self::Classroom50 => ("classroom50", "classroom50"),
            Self::Autolab => ("autolab", "autolab"),
            Self::Prairielearn => ("prairielearn", "prairielearn"),
        }
    }

    fn next_step(self) -> &'static str {
        match self {
            Self::Github => "set WARPGRADE_RELEASES in .github/workflows/warpgrade.yml, and push",
            Self::Gitlab => "set WARPGRADE_RELEASES in .gitlab-ci.yml, and push",
            Self::Gradescope => {
                "set WARPGRADE_RELEASES in gradescope/setup.sh, then zip the files of that folder and upload them"
            }
            Self::Classroom50 => {
                "set WARPGRADE_RELEASES in classroom50/autograder.py, and move it to the course's config repository"
            }
            Self::Autolab => {
                "set WARPGRADE_RELEASES in autolab/grade.sh, pack that file as autograde.tar, and upload it with autograde-Makefile"
            }
            Self::Prairielearn => {
                "set WARPGRADE_RELEASES in prairielearn/tests/grade.sh, and copy that folder's files into a question"
            }
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let name = arguments.rubric.as_deref();
    let starter = shipped(name)?.starter();
    let placed = |(name, text): (&str, &str)| (arguments.folder.join(name), text.into());
    let mut wanted: Vec<_> = starter.files().map(placed).collect();
    for (from, to) in arguments
        .platforms
        .iter()
        .map(|platform| platform.folders())
    {
        wanted.extend(templates(Path::new(from), &arguments.folder.join(to)));
    }
    write_new(wanted)?;
    let option = name.map(|name| format!(" --rubric {}", shell_word(name)));
    let (folder, option) = (shell_word(&arguments.folder), option.unwrap_or_default());
    let mut steps = format!("\nTo grade it: warpgrade check {folder}{option}\n");
    for platform in &arguments.platforms {
        steps += &format!("For CI: {}.\n", platform.next_step());
    }
    if let Some(name) = name.filter(|_| !arguments.platforms.is_empty()) {
        steps += &format!(
            "CI grades the built-in assignment unless it is given a rubric, as its template says. `warpgrade rubric show {} --out DIR` writes this one's files.\n",
            name.display()
        );
    }
    console::print(&printable(&steps));
    Ok(Exit::Success)
}

/// The shipped assignment of this name, or with none the built-in one.
pub(super) fn shipped(name: Option<&Path>) -> Result<Shipped, Failure> {
    match Origin::of(name)? {
        Origin::Shipped(shipped) => Ok(shipped),
        Origin::File(path) => Err(Failure::wrong_call(format!(
            "{} names a rubric's file, and this command writes only the assignments of `warpgrade rubric list`. Name one of those, from a folder that has no file of that name.",
            path.display()
        ))),
        built_in => Shipped::fitting(&built_in.load()?).ok_or_else(|| {
            Failure::our_fault("this warpgrade was built without a starter for its rubric. Put one in fixtures/NAME/starter, and build it again.")
        }),
    }
}

/// Writes each file that is not there yet, and says which.
pub(super) fn write_new(
    wanted: impl IntoIterator<Item = (PathBuf, Vec<u8>)>,
) -> Result<(), Failure> {
    for (path, contents) in wanted {
        let created = create(&path, &contents).map_err(|error| {
            Failure::wrong_call(format!("{error}. Name a folder that you can write."))
        })?;
        let (verb, why) = if created {
            ("wrote", "")
        } else {
            ("kept ", " (it was there already)")
        };
        console::print(&printable(&format!("{verb} {}{why}\n", path.display())));
    }
    Ok(())
}

/// The templates under `from`, each with its path under `to`.
fn templates(from: &Path, to: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let file = |path: &str| {
        Some((
            to.join(Path::new(path).strip_prefix(from).ok()?),
            Templates::get(path)?.data.into_owned(),
        ))
    };
    Templates::iter().filter_map(|path| file(&path)).collect()
}

/// Writes a whole new file. False if the name is taken, even by a link that leads nowhere.
fn create(path: &Path, contents: &[u8]) -> Result<bool, FileError> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = path.parent().filter(|it| *it != Path::new(""));
    let folder = folder.unwrap_or(Path::new("."));
    files::create_folder(folder)?;
    let mode = if contents.starts_with(b"#!") {
        0o777
    } else {
        0o666
    };
    let write = || {
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        file.write_all(contents)?;
        match file.persist_noclobber(path) {
            Ok(_) => Ok(true),
            Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(failed) => Err(failed.error),
        }
    };
    write().map_err(FileError::on("write", path))
}

/// `path` as one word of a command that the user may paste.
pub(super) fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text
        .chars()
        .all(|c| c.is_alphanumeric() || "_-./+,:@".contains(c))
    {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
