//! Joining hand-ins to the roster's students.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use warpgrade_reference::text::joined;

use super::names::{self, NameIndex, squeezed, tidy};
use super::roster::{Key, Roster, Student};
use super::teams::{Class, Team};
use crate::class::download::{Arrival, HandIn, Owner};
use crate::class::error::StaffFileError;
use crate::class::hold::Hold;
use crate::class::staff::placing::Placing;

/// The roster's teams. A student with none is a team of one.
struct Groups<'a> {
    roster: &'a Roster,
    members: Vec<Vec<usize>>,
    of_student: Vec<usize>,
    by_name: NameIndex,
}

/// The groups that a hand-in belongs to, and what told.
type Found = (BTreeSet<usize>, String);

impl<'a> Groups<'a> {
    fn new(roster: &'a Roster) -> Self {
        let mut groups = Self {
            roster,
            members: Vec::new(),
            of_student: Vec::new(),
            by_name: NameIndex::default(),
        };
        let mut seen = HashMap::new();
        for (index, student) in roster.students.iter().enumerate() {
            let next = groups.members.len();
            let group = if student.team.is_empty() {
                next
            } else {
                *seen.entry(names::same_team(&student.team)).or_insert(next)
            };
            if group == next {
                groups.members.push(Vec::new());
                groups.by_name.add(&student.team, group);
            }
            groups.members[group].push(index);
            groups.of_student.push(group);
        }
        groups
    }

    fn team_name(&self, group: usize) -> &str {
        &self.roster.students[self.members[group][0]].team
    }

    fn team(&self, name: &str) -> Option<Found> {
        let found = self.by_name.find(name);
        (!found.is_empty()).then(|| (found.iter().copied().collect(), "the team's name".into()))
    }

    fn student(&self, (student, key): (usize, Key)) -> Found {
        (
            [self.of_student[student]].into(),
            format!(
                "the {} of {}",
                key.parts().0,
                self.roster.students[student].name
            ),
        )
    }

    fn with(&self, key: Key) -> Option<Found> {
        Some(self.student((self.roster.find(&key)?, key)))
    }

    fn named(&self, name: &str) -> Option<Found> {
        self.team(name)
            .or_else(|| Some(self.student(self.roster.named(name)?)))
    }

    /// `prefixes` are those that most folders share, as repositories named for the assignment do.
    fn owning(&self, owner: &Owner, prefixes: &[&str]) -> Option<Found> {
        match owner {
            Owner::Named(name) => {
                // What is left of `team-3` is no student's number.
                let shortened = prefixes
                    .iter()
                    .filter_map(|prefix| name.strip_prefix(prefix))
                    .filter(|rest| {
                        rest.len() > 3 || rest.parse::<u16>().is_err() || self.team(rest).is_some()
                    });
                [name.as_str()]
                    .into_iter()
                    .chain(shortened)
                    .find_map(|name| self.named(name))
            }
            Owner::Gradescope(submitters) => {
                let known = submitters
                    .iter()
                    .filter_map(|person| self.roster.identify(&Student::from_submitter(person)));
                let (groups, clues): (Vec<_>, Vec<_>) =
                    known.map(|found| self.student(found)).unzip();
                (!groups.is_empty())
                    .then(|| (groups.into_iter().flatten().collect(), clues.join(" and ")))
            }
            Owner::Canvas { name, user } => {
                let by_name = self
                    .team(name)
                    .or_else(|| self.with(Key::Squeezed(squeezed(name))));
                match (self.with(Key::canvas(user)), by_name) {
                    (Some((one, clue)), Some((other, _))) if one.is_disjoint(&other) => {
                        Some((&one | &other, clue))
                    }
                    (by_id, by_name) => by_id.or(by_name),
                }
            }
            Owner::Moodle { name, id } => {
                // The number may be a group's, so it counts only where the name agrees.
                let key = Key::Participant(id.clone());
                let participant = self.roster.find(&key).filter(|&index| {
                    let student = &self.roster.students[index];
                    let endings = name
                        .match_indices('-')
                        .map(|(at, _)| &name[at + 1..])
                        .chain([name.as_str()]);
                    *name == student.participant
                        || endings
                            .map(Key::name)
                            .any(|name| name == Key::name(&student.name))
                });
                let mut halves = name
                    .match_indices('-')
                    .map(|(at, _)| (&name[..at], &name[at + 1..]));
                let older_form = || {
                    halves.find_map(|(team, student)| {
                        self.with(Key::name(student))
                            .filter(|_| self.team(team).is_some())
                    })
                };
                participant
                    .map(|index| self.student((index, key)))
                    .or_else(|| self.named(name))
                    .or_else(older_form)
            }
        }
    }

    /// Students with no team on the roster make one by submitting together.
    fn are_one_team(&self, groups: &BTreeSet<usize>, owner: &Owner) -> bool {
        groups.len() == 1
            || (matches!(owner, Owner::Gradescope(_))
                && groups.iter().all(|&group| self.team_name(group).is_empty()))
    }

    fn assemble(&self, groups: &BTreeSet<usize>) -> Team {
        let members: Vec<_> = groups
            .iter()
            .flat_map(|&group| self.members[group].clone())
            .collect();
        let mut people: Vec<_> = members
            .iter()
            .map(|&index| &self.roster.students[index].name)
            .collect();
        people.sort();
        let named = groups
            .iter()
            .map(|&group| self.team_name(group))
            .find(|name| !name.is_empty());
        let name = named.map_or_else(|| joined(people, " & "), String::from);
        Team {
            name,
            members,
            hand_in: None,
            matched: String::new(),
            doubts: Vec::new(),
        }
    }
}

fn shared_prefixes(hand_ins: &[HandIn]) -> Vec<String> {
    let mut counts = BTreeMap::new();
    for label in hand_ins.iter().map(|hand_in| &hand_in.label) {
        label
            .match_indices(['-', '_'])
            .for_each(|(at, _)| *counts.entry(&label[..=at]).or_insert(0) += 1);
    }
    counts
        .into_iter()
        .filter(|(_, count)| *count > 1 && 2 * count > hand_ins.len())
        .map(|(prefix, _)| prefix.into())
        .collect()
}

fn unmatched(hand_in: HandIn, doubt: Option<String>) -> Team {
    let name = match &hand_in.owner {
        Owner::Named(name) | Owner::Canvas { name, .. } | Owner::Moodle { name, .. }
            if !tidy(name).is_empty() =>
        {
            name
        }
        _ => &hand_in.label,
    };
    Team {
        name: tidy(name),
        members: Vec::new(),
        hand_in: Some(hand_in),
        matched: String::new(),
        doubts: doubt
            .into_iter()
            .map(|cause| Hold::new(cause, []))
            .collect(),
    }
}

const SETTLE: &str = "Settle it with a [[submission]] in decisions.toml.";

/// Forms the teams. With an empty roster, they are whoever the download names.
pub fn form(
    mut hand_ins: Vec<HandIn>,
    mut roster: Roster,
    decisions: &Placing,
) -> Result<Class, StaffFileError> {
    let has_roster = !roster.students.is_empty();
    let assigned = decisions.assignments(&hand_ins)?;
    hand_ins.retain(|hand_in| !matches!(assigned.get(&hand_in.label), Some(None)));
    for hand_in in &mut hand_ins {
        let Owner::Gradescope(submitters) = &hand_in.owner else {
            continue;
        };
        for student in submitters.iter().map(Student::from_submitter) {
            match roster.identify(&student) {
                Some(_) => {}
                None if has_roster => roster.notes.push(format!(
                    "{}, a submitter of {}, is not on the roster.",
                    student.name, hand_in.label
                )),
                None => drop(roster.push(student)),
            }
        }
    }
    roster.note_similar_teams();
    let (groups, prefixes) = (Groups::new(&roster), shared_prefixes(&hand_ins));
    let prefixes: Vec<_> = prefixes.iter().map(String::as_str).collect();
    let (mut teams, mut claims) = (Vec::new(), BTreeMap::<_, Vec<(HandIn, String)>>::new());
    for mut hand_in in hand_ins {
        let found = match assigned.get(&hand_in.label).copied().flatten() {
            Some(team) => match groups.named(team.get_ref()) {
                Some((found, _)) => Some((found, "a staff decision".into())),
                None if has_roster => {
                    return Err(decisions.source.mistake(
                        team,
                        format!("the roster has no team or student `{}`.", team.get_ref()),
                    ));
                }
                None => {
                    hand_in.owner = Owner::Named(team.get_ref().clone());
                    None
                }
            },
            None if !has_roster && !matches!(hand_in.owner, Owner::Gradescope(_)) => None,
            None => groups.owning(&hand_in.owner, &prefixes),
        };
        match found {
            None => {
                let doubt = has_roster
                    .then(|| format!("{} matches nobody on the roster. {SETTLE}", hand_in.label));
                teams.push(unmatched(hand_in, doubt));
            }
            Some((found, _)) if !groups.are_one_team(&found, &hand_in.owner) => {
                let names = joined(
                    found
                        .iter()
                        .map(|&group| groups.assemble(&[group].into()).name),
                    " or ",
                );
                let doubt = format!("{} could belong to {names}. {SETTLE}", hand_in.label);
                teams.push(unmatched(hand_in, Some(doubt)));
            }
            Some((found, clue)) => {
                let rivals = claims.entry(found).or_default();
                let same = |other: &HandIn| {
                    other.submission.as_ref().is_ok_and(|files| {
                        hand_in
                            .submission
                            .as_ref()
                            .is_ok_and(|own| own.hash() == files.hash())
                    })
                };
                match rivals.iter_mut().find(|(other, _)| same(other)) {
                    Some((first, _)) => {
                        first
                            .notes
                            .push(format!("{} holds the same files.", hand_in.label));
                        first.arrival = earlier(&first.arrival, &hand_in.arrival).clone();
                    }
                    None => rivals.push((hand_in, clue)),
                }
            }
        }
    }
    let mut labels = vec![Vec::new(); groups.members.len()];
    for (found, rivals) in &claims {
        found.iter().for_each(|&group| {
            labels[group].extend(rivals.iter().map(|(hand_in, _)| hand_in.label.clone()))
        });
    }
    for (found, rivals) in claims {
        let all: BTreeSet<_> = found.iter().flat_map(|&group| &labels[group]).collect();
        let doubt = (all.len() > 1).then(|| {
            format!(
                "There are {} differing hand-ins: {}. {SETTLE}",
                all.len(),
                joined(&all, ", ")
            )
        });
        let team = |(hand_in, matched)| Team {
            hand_in: Some(hand_in),
            matched,
            doubts: doubt.iter().map(|cause| Hold::new(cause, [])).collect(),
            ..groups.assemble(&found)
        };
        teams.extend(rivals.into_iter().map(team));
    }
    teams.extend(
        (0..labels.len())
            .filter(|&group| labels[group].is_empty())
            .map(|group| groups.assemble(&[group].into())),
    );
    Ok(Class::new(teams, roster))
}

/// Of two copies of the same work, the earlier counts. One LMS writes all its times in one form.
fn earlier<'a>(one: &'a Arrival, other: &'a Arrival) -> &'a Arrival {
    match (one, other) {
        (Arrival::Late, _) => other,
        (Arrival::At(first), Arrival::At(second)) if second < first => other,
        _ => one,
    }
}
