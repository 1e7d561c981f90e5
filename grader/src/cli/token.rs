//! `warpgrade token`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use warpgrade_reference::text::counted;

use super::{Exit, Failure, console};
use crate::class::{self, Enrolled};
use crate::model::wire::Role;
use crate::serve::{Holder, Store};
use crate::strings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token, or one for each student on a roster, and print it. It cannot be shown again
    Add(Add),
    /// Revoke every token of a name, or of a team
    Revoke {
        name: String,
        #[command(flatten)]
        data: Data,
    },
    /// Print a CSV of everyone who has a token
    List(Data),
}

#[derive(clap::Args)]
pub struct Data {
    /// The server's folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
}

#[derive(clap::Args)]
pub struct Add {
    /// A team, a student or a member of staff
    #[arg(required_unless_present = "rosters")]
    name: Option<String>,
    /// A CSV file with a row for each student, and their team; may be repeated
    #[arg(long = "roster", value_name = "FILE", conflicts_with_all = ["name", "team", "staff", "platform"])]
    rosters: Vec<PathBuf>,
    /// The team whose jobs it sends and sees [default: the team that NAME is in, else NAME]
    #[arg(long)]
    team: Option<String>,
    /// Let it see every team's jobs, hidden checks and the staff page
    #[arg(long, conflicts_with = "platform")]
    staff: bool,
    /// Let it send jobs in any team's name, as Gradescope or another course platform must
    #[arg(long)]
    platform: bool,
    #[command(flatten)]
    data: Data,
}

pub fn run(command: Command) -> Result<Exit, Failure> {
    match command {
        Command::Add(add) => match &add.name {
            Some(name) => add_one(name, &add),
            None => add_roster(&add.rosters, &add.data.data),
        },
        Command::Revoke { name, data } => revoke(&name, &existing(&data.data)?),
        Command::List(data) => {
            let row = |Holder { name, team, role }| vec![name, team, role.name().into()];
            print_csv(
                &["id", "team", "role"],
                existing(&data.data)?.holders()?.into_iter().map(row),
            )
        }
    }
    .map(|()| Exit::Success)
}

/// A mistyped folder must not look like a server with no tokens.
fn existing(folder: &Path) -> Result<Store, Failure> {
    if !Store::exists(folder) {
        return Err(Failure::wrong_call(format!(
            "{} holds no server's data. Give --data the folder that `warpgrade serve` has.",
            folder.display()
        )));
    }
    Ok(Store::open(folder)?)
}

fn add_one(name: &str, add: &Add) -> Result<(), Failure> {
    let store = Store::open(&add.data.data)?;
    let role = match (add.staff, add.platform) {
        (true, _) => Role::Staff,
        (_, true) => Role::Platform,
        _ => Role::Student,
    };
    let team = add.team.clone().map_or_else(|| store.team_of(name), Ok)?;
    let tokens = store.add_tokens(&[Holder {
        name: name.into(),
        team,
        role,
    }])?;
    console::print(&(tokens.concat() + "\n"));
    Ok(())
}

fn add_roster(rosters: &[PathBuf], data: &Path) -> Result<(), Failure> {
    let enrolment = class::read_rosters(rosters).map_err(Failure::wrong_call)?;
    enrolment
        .notes
        .iter()
        .for_each(|note| console::warning(note));
    let holder = |Enrolled { name, id, team }: &Enrolled| {
        let name = id.as_ref().unwrap_or(name);
        Holder {
            name: name.clone(),
            team: team.as_ref().unwrap_or(name).clone(),
            role: Role::Student,
        }
    };
    let (holders, mut names): (Vec<_>, _) = (
        enrolment.students.iter().map(holder).collect(),
        HashSet::new(),
    );
    if let Some(Holder { name, .. }) = holders
        .iter()
        .find(|holder| !names.insert(holder.name.to_lowercase()))
    {
        return Err(Failure::wrong_call(format!(
            "two students are both `{name}`. Give the roster a column of logins or email addresses."
        )));
    }
    let tokens = Store::open(data)?.add_tokens(&holders)?;
    let rows = enrolment.students.into_iter().zip(holders).zip(tokens);
    let rows =
        rows.map(|((student, holder), token)| vec![student.name, holder.name, holder.team, token]);
    print_csv(&["name", "id", "team", "token"], rows)
}

fn revoke(name: &str, store: &Store) -> Result<(), Failure> {
    match store.revoke(name)? {
        0 => {
            let holders = store.holders()?;
            let closest = strings::closest(
                name,
                holders
                    .iter()
                    .flat_map(|holder| [holder.name.as_str(), &holder.team]),
            );
            let advice = closest
                .map_or("`warpgrade token list` shows who has one.".into(), |name| {
                    format!("Did you mean `{name}`?")
                });
            Err(Failure::wrong_call(format!(
                "`{name}` has no token. {advice}"
            )))
        }
        count => {
            console::status(&format!("Revoked {}.", counted(count as u64, "token")));
            Ok(())
        }
    }
}

fn print_csv(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Result<(), Failure> {
    let headings = headings.iter().map(|&heading| heading.into()).collect();
    let bytes = class::write_csv([headings].into_iter().chain(rows), b',')?;
    console::print(&String::from_utf8_lossy(&bytes));
    Ok(())
}
