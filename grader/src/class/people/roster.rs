//! Who is in the class, from a staff's own sheet or from an LMS's.

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use super::names::{same_team, squeezed, tidy, words};
use crate::class::error::StaffFileError;
use crate::class::lms::gradescope::Submitter;
use crate::class::lms::{canvas, moodle};
use crate::class::table::Table;

const TEAM: &[&str] = &[
    "team",
    "teamname",
    "groupname",
    "group",
    "groups",
    "teamid",
    "teamnumber",
    "groupnumber",
];
const NAME: &[&str] = &["name", "fullname", "student", "studentname"];
const FIRST_NAME: &[&str] = &["firstname", "givenname"];
const LAST_NAME: &[&str] = &["lastname", "surname", "familyname"];
const NUMBER: &[&str] = &[
    "sid",
    "studentid",
    "studentnumber",
    "sisuserid",
    "idnumber",
    "userid",
];
const CANVAS_ID: &[&str] = &["canvasuserid", "canvasid"];
const EMAIL: &[&str] = &["email", "emailaddress"];
const LOGIN: &[&str] = &[
    "login",
    "loginid",
    "sisloginid",
    "username",
    "netid",
    "githubusername",
    "github",
];
const TIME: &[&str] = &["submitted", "submissiontime", "lastmodifiedsubmission"];
/// These mean different things in different sheets.
const ID: &[&str] = &["id"];
const IDENTIFIER: &[&str] = &["identifier"];

/// Something that a student is known by. The kinds are kept apart, because one student's Canvas id
/// may be another's student number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Number(String),
    Canvas(String),
    Login(String),
    /// Moodle's "Participant 3107", by its number.
    Participant(String),
    /// A name's words, sorted.
    Name(String),
    /// A name as Canvas squeezes it.
    Squeezed(String),
}

impl Key {
    /// Spreadsheets drop leading zeros and add decimals.
    fn digits(text: &str) -> String {
        squeezed(text.trim_end_matches(".0"))
            .trim_start_matches('0')
            .to_owned()
    }

    pub fn number(text: &str) -> Self {
        Self::Number(Self::digits(text))
    }

    pub fn canvas(text: &str) -> Self {
        Self::Canvas(Self::digits(text))
    }

    pub fn login(text: &str) -> Self {
        Self::Login(text.to_lowercase())
    }

    pub fn name(text: &str) -> Self {
        let mut words = words(text);
        words.sort();
        Self::Name(words.join(" "))
    }

    /// Its kind, in words, and its value.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Number(value) => ("student number", value),
            Self::Canvas(value) => ("Canvas id", value),
            Self::Login(value) => ("email or login", value),
            Self::Participant(value) => ("Moodle participant id", value),
            Self::Name(value) | Self::Squeezed(value) => ("name", value),
        }
    }

    fn is_name(&self) -> bool {
        matches!(self, Self::Name(_) | Self::Squeezed(_))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Student {
    pub name: String,
    pub id: String,
    pub email: String,
    /// Empty for one who works alone.
    pub team: String,
    /// When the LMS says that they handed in, as it wrote it.
    pub submitted: String,
    /// Moodle's word for a participant, which stands for the name under blind marking.
    pub participant: String,
    keys: Vec<Key>,
}

impl Student {
    pub fn from_submitter(submitter: &Submitter) -> Self {
        let [name, id, email] = [&submitter.name, &submitter.number, &submitter.email]
            .map(|text| tidy(text.as_deref().unwrap_or_default()));
        let keys = vec![Key::login(&email), Key::number(&id)];
        Self {
            name,
            id,
            email,
            keys,
            ..Self::default()
        }
        .finished()
    }

    fn finished(mut self) -> Self {
        self.keys.push(Key::name(&self.name));
        // Canvas puts the surname first, and any word may be where that starts.
        let words = words(&self.name);
        self.keys.extend(
            (0..words.len().min(8))
                .map(|at| Key::Squeezed(words[at..].concat() + &words[..at].concat())),
        );
        self.keys.retain(|key| !key.parts().1.is_empty());
        if self.name.is_empty() {
            self.name = if self.email.is_empty() {
                &self.id
            } else {
                &self.email
            }
            .clone();
        }
        self
    }

    /// Their addresses and logins, in lower case.
    pub fn logins(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().filter_map(|key| match key {
            Key::Login(login) => Some(login.as_str()),
            _ => None,
        })
    }

    fn has_as_both(&self, id: &str) -> bool {
        [Key::Number(id.into()), Key::Canvas(id.into())]
            .iter()
            .all(|key| self.keys.contains(key))
    }

    /// Whether the two have ids of one kind that all differ, and so are namesakes.
    fn differs_from(&self, other: &Self) -> bool {
        let ids = |student: &Self, kind| -> Vec<Key> {
            let is_address = |key: &Key| !matches!(key, Key::Login(login) if !login.contains('@'));
            student
                .keys
                .iter()
                .filter(|key| discriminant(*key) == kind && is_address(key))
                .cloned()
                .collect()
        };
        self.keys.iter().filter(|key| !key.is_name()).any(|key| {
            let (own, theirs) = (ids(self, discriminant(key)), ids(other, discriminant(key)));
            !own.is_empty() && !theirs.is_empty() && !own.iter().any(|key| theirs.contains(key))
        })
    }
}

#[derive(Default)]
pub struct Roster {
    pub students: Vec<Student>,
    /// The rows that were passed over.
    pub notes: Vec<String>,
    by_key: HashMap<Key, Vec<usize>>,
}

pub fn read_table(path: &Path) -> Result<Table, StaffFileError> {
    let headings = [
        TEAM, NAME, FIRST_NAME, LAST_NAME, NUMBER, CANVAS_ID, EMAIL, LOGIN, ID, IDENTIFIER,
    ]
    .concat();
    Table::read(
        path,
        &headings,
        "It needs English headings, such as Name, Email, Student ID and Team.",
    )
}

impl Roster {
    /// The students of all these sheets.
    pub fn read(paths: &[PathBuf]) -> Result<Self, StaffFileError> {
        let mut roster = Self::default();
        for path in paths {
            roster.add_table(&read_table(path)?)?;
        }
        Ok(roster)
    }

    /// Adds a sheet's students, and gives the student of each of its rows. One who is already
    /// known, from this sheet or an earlier one, gains the row's ids.
    pub fn add_table(&mut self, table: &Table) -> Result<Vec<Option<usize>>, StaffFileError> {
        let [
            team,
            name,
            first,
            last,
            number,
            canvas,
            email,
            login,
            time,
            id,
            identifier,
        ] = [
            TEAM, NAME, FIRST_NAME, LAST_NAME, NUMBER, CANVAS_ID, EMAIL, LOGIN, TIME, ID,
            IDENTIFIER,
        ]
        .map(|headings| table.columns(headings));
        let identity = [
            &name,
            &first,
            &last,
            &number,
            &canvas,
            &email,
            &login,
            &id,
            &identifier,
        ]
        .map(Vec::len)
        .iter()
        .sum::<usize>();
        if identity == 0 {
            return Err(table.unusable("no column names the students. Give each student a row, under a heading such as Name or Email."));
        }
        let is_canvas_sheet = table.column(&["section"]).is_some()
            && table
                .column(&["sisloginid", "student", "lastname"])
                .is_some();
        let (earlier, mut found) = (self.students.len(), Vec::new());
        for row in &table.rows {
            let all = |columns: &[usize]| {
                columns
                    .iter()
                    .map(|&at| row.get(Some(at)))
                    .filter(|cell| !cell.is_empty())
                    .collect::<Vec<_>>()
            };
            let one = |columns: &[usize]| all(columns).into_iter().next().unwrap_or_default();
            let mut student = Student {
                name: Some(one(&name))
                    .filter(|name| !name.is_empty())
                    .unwrap_or_else(|| [all(&first), all(&last)].concat().join(" ")),
                id: one(&[&number[..], &id, &login, &canvas, &identifier].concat()),
                email: one(&email),
                team: row.get(team.first().copied()),
                submitted: one(&time).trim_matches('-').into(),
                ..Student::default()
            };
            let keys = &mut student.keys;
            keys.extend(
                [all(&canvas), all(&id)]
                    .concat()
                    .iter()
                    .map(|cell| Key::canvas(cell)),
            );
            keys.extend(
                [all(&email), all(&login)]
                    .concat()
                    .iter()
                    .map(|cell| Key::login(cell)),
            );
            keys.extend(all(&number).iter().map(|cell| Key::number(cell)));
            keys.extend(
                all(&id)
                    .iter()
                    .filter(|_| !is_canvas_sheet && number.is_empty())
                    .map(|cell| Key::number(cell)),
            );

            let identifier = one(&identifier);
            match moodle::participant(&identifier) {
                Some((word, number)) => {
                    student.participant = word.into();
                    keys.push(Key::Participant(number.into()));
                }
                None => keys.push(Key::login(&identifier)),
            }
            let student = student.finished();
            // A lone cell under a wider table is a remark, unless it is an address.
            let is_remark = (row.is_summary() || (identity > 1 && row.filled_cells() == 1))
                && !student.email.contains('@');
            found.push(if canvas::is_furniture(row) {
                None
            } else if student.keys.is_empty() || is_remark {
                self.notes.push(
                    table
                        .mistake(
                            row,
                            "passed over this row, which does not identify a student.",
                        )
                        .to_string(),
                );
                None
            } else {
                Some(
                    self.add_row(student, earlier)
                        .map_err(|message| table.mistake(row, message))?,
                )
            });
        }
        if found.iter().all(Option::is_none) {
            return Err(table.unusable("there are no students under the header."));
        }
        Ok(found)
    }

    /// The first `earlier` students came from other sheets, whose teams stand.
    fn add_row(&mut self, student: Student, earlier: usize) -> Result<usize, String> {
        // Two rows of one sheet with one name and nothing else in common are two people.
        let Some((index, _)) = self
            .identify(&student)
            .filter(|(index, key)| *index < earlier || !key.is_name())
        else {
            return Ok(self.push(student));
        };
        let known = &mut self.students[index];
        if index >= earlier && Key::name(&known.name) != Key::name(&student.name) {
            return Err(format!(
                "{} has the same id or address as {}. Give each student their own.",
                student.name, known.name
            ));
        }
        if index >= earlier && same_team(&known.team) != same_team(&student.team) {
            return Err(format!(
                "{} is in two teams, `{}` and `{}`. Keep one row.",
                student.name, known.team, student.team
            ));
        }
        for (own, new) in [
            (&mut known.submitted, student.submitted),
            (&mut known.participant, student.participant),
            (&mut known.team, student.team),
        ] {
            if own.is_empty() {
                *own = new;
            }
        }
        self.learn(index, student.keys);
        Ok(index)
    }

    /// Points out teams whose names may be two spellings of one.
    pub fn note_similar_teams(&mut self) {
        let mut first = HashMap::new();
        for team in self
            .students
            .iter()
            .map(|student| &student.team)
            .filter(|team| !team.is_empty())
        {
            let other = *first.entry(squeezed(team)).or_insert(team);
            let note = || format!("The roster's `{other}` and `{team}` are taken as two teams.");
            if same_team(other) != same_team(team) && !self.notes.contains(&note()) {
                self.notes.push(note());
            }
        }
    }

    pub fn push(&mut self, mut student: Student) -> usize {
        let (index, keys) = (self.students.len(), std::mem::take(&mut student.keys));
        self.students.push(student);
        self.learn(index, keys);
        index
    }

    fn learn(&mut self, index: usize, keys: Vec<Key>) {
        for key in keys {
            if !self.students[index].keys.contains(&key) {
                self.students[index].keys.push(key.clone());
                self.by_key.entry(key).or_default().push(index);
            }
        }
    }

    /// The one student who has this key.
    pub fn find(&self, key: &Key) -> Option<usize> {
        match self.by_key.get(key)?.as_slice() {
            [only] => Some(*only),
            _ => None,
        }
    }

    /// The student whom another record describes, and the key that told.
    pub fn identify(&self, other: &Student) -> Option<(usize, Key)> {
        let found = other
            .keys
            .iter()
            .filter_map(|key| Some((self.find(key)?, key.clone())));
        found.into_iter().find(|(index, key)| {
            let known = &self.students[*index];
            match key {
                Key::Name(_) | Key::Squeezed(_) => !known.differs_from(other),
                // A column headed only `ID` may hold either kind, so a match on it needs some of the name too.
                Key::Number(id) | Key::Canvas(id)
                    if known.has_as_both(id) != other.has_as_both(id) =>
                {
                    let (own, theirs) = (words(&known.name), words(&other.name));
                    own.iter().any(|word| theirs.contains(word))
                }
                _ => true,
            }
        })
    }

    /// The student whom a folder's name, or a word from staff, means.
    pub fn named(&self, text: &str) -> Option<(usize, Key)> {
        let keys = [
            Key::login(text),
            Key::name(text),
            Key::Squeezed(squeezed(text)),
            Key::number(text),
        ];
        keys.into_iter()
            .find_map(|key| Some((self.find(&key)?, key)))
    }
}
