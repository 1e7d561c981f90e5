//! `warpgrade rubric init`.

use std::path::{Path, PathBuf};

use crate::cli::init::{shell_word, write_new};
use crate::cli::{Exit, Failure, console};
use crate::grading::draft::{self, Folder, REFERENCE_FILE};
use crate::grading::rubric;
use crate::grading::shipped::RUBRIC_FILE;
use crate::os::files;
use crate::strings::printable;
use crate::unpack;

#[derive(clap::Args)]
pub struct Arguments {
    /// The assignment's folder, where the draft is written; nothing is overwritten
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    /// The files that teams start from [default: DIR/starter]
    #[arg(long, value_name = "PATH")]
    starter: Option<PathBuf>,
    /// The same files, finished [default: DIR/solution]
    #[arg(long, value_name = "PATH")]
    solution: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let folder = &arguments.folder;
    let place = |name: &str| match folder == Path::new(".") {
        true => PathBuf::from(name),
        false => folder.join(name),
    };
    let read = |key: &str, given: &Option<PathBuf>| {
        let path = given.clone().unwrap_or_else(|| place(key));
        let files = unpack::read(&path).map_err(|error| {
            Failure::wrong_call(format!(
                "there is no {key} to draft from, so name one with --{key}: {error}"
            ))
        })?;
        let path = seen_from(folder, &path)?;
        Ok::<_, Failure>(Folder { path, files })
    };
    let starter = read("starter", &arguments.starter)?;
    let solution = read("solution", &arguments.solution)?;
    let whole = folder.canonicalize().map_err(Failure::wrong_call)?;
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let draft = draft::draft(&name, &starter, &solution).map_err(Failure::wrong_call)?;

    let path = place(RUBRIC_FILE);
    let mut wanted = vec![(path.clone(), draft.rubric.into_bytes())];
    wanted.extend((draft.reference).map(|text| (place(REFERENCE_FILE), text.into_bytes())));
    // Half a draft beside half of an older one would not fit together.
    if let Some((taken, _)) = wanted.iter().find(|it| it.0.symlink_metadata().is_ok()) {
        return Err(Failure::wrong_call(format!(
            "{} is there already. Move it away, or name another folder for the draft.",
            taken.display()
        )));
    }
    write_new(wanted)?;
    let mut text = String::from("\nThe draft is a guess from the source text. Left to do:\n");
    for step in &draft.left {
        text += &format!("  - {step}\n");
    }
    if let Err(mistake) = rubric::load_file(Some(&path)) {
        text += &format!("  - Mend {mistake}\n");
    }
    text += &format!(
        "\nThen test it: warpgrade rubric check {}\n",
        shell_word(&path)
    );
    console::print(&printable(&text));
    Ok(Exit::Success)
}

/// `path` as a rubric in `folder` must write it. The folder is created if need be.
fn seen_from(folder: &Path, path: &Path) -> Result<String, Failure> {
    files::create_folder(folder).map_err(Failure::wrong_call)?;
    let whole = |path: &Path| path.canonicalize().map_err(Failure::wrong_call);
    let (from, to) = (whole(folder)?, whole(path)?);
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    let relative: PathBuf = up.chain(to.iter().skip(shared)).collect();
    Ok(match relative.to_string_lossy() {
        text if text.is_empty() => ".".into(),
        text => text.into_owned(),
    })
}
