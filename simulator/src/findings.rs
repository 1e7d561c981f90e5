//! Collects hazards, one of each kind for a source line.

use crate::flaw::{Flaw, FlawKind, Mistake};
use crate::origin::Origin;
use crate::program::Program;
use crate::report::Site;

/// Nobody reads more, and the search for a repeat stays short.
const MOST_OF_A_KIND: usize = 32;

type Key = (FlawKind, Option<(u32, u32)>);

/// A finding's message, and any [advice](Flaw::advice) of its own.
pub(crate) struct Wording(pub String, pub Option<&'static str>);

impl From<String> for Wording {
    fn from(message: String) -> Self {
        Self(message, None)
    }
}

#[derive(Default)]
pub(crate) struct Findings {
    found: Vec<(Key, Flaw)>,
    is_closed: bool,
}

impl Findings {
    fn wants(&self, key: Key) -> bool {
        !self.is_closed
            && self.found.iter().all(|found| found.0 != key)
            && self.count(key.0) < MOST_OF_A_KIND
    }

    pub fn count(&self, kind: FlawKind) -> usize {
        self.found.iter().filter(|found| found.0.0 == kind).count()
    }

    /// Whether either side of some finding of these kinds is on this site's line.
    pub fn points_at(&self, site: &Site, is_wanted: impl Fn(FlawKind) -> bool) -> bool {
        let mut sites = self
            .found
            .iter()
            .filter(|(_, flaw)| is_wanted(flaw.kind))
            .flat_map(|(_, flaw)| flaw.other.iter().chain([&flaw.site]));
        sites.any(|found| found.line == site.line)
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn reopen(&mut self) {
        self.is_closed = false;
    }

    /// Takes no more findings.
    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// `message` gets a phrase for the other side's line, and runs only for a new finding, which is returned.
    pub fn add<W: Into<Wording>>(
        &mut self,
        program: &Program,
        kind: FlawKind,
        (here, other): (Origin, Origin),
        message: impl FnOnce(&str) -> W,
    ) -> Option<&mut Flaw> {
        let key = Some((kind, program.line_key(here))).filter(|&key| self.wants(key))?;
        let Wording(message, advice) = message(&program.mention(other, here)).into();
        let hazard = Flaw {
            kind,
            message,
            advice,
            mistake: None,
            site: program.site(here),
            other: other.map(|_| program.site(other)),
        };
        self.found.push((key, hazard));
        self.found.last_mut().map(|(_, hazard)| hazard)
    }

    /// Names the mistake behind the finding of this kind at `here`.
    pub fn blame(&mut self, program: &Program, kind: FlawKind, here: Origin, mistake: Mistake) {
        let key = (kind, program.line_key(here));
        if let Some((_, flaw)) = self.found.iter_mut().find(|found| found.0 == key) {
            flaw.mistake = Some(mistake);
        }
    }

    /// Adds the findings of later blocks.
    pub fn merge(&mut self, later: Self) {
        for (key, hazard) in later.found {
            if self.wants(key) {
                self.found.push((key, hazard));
            }
        }
    }

    pub fn into_flaws(self) -> Vec<Flaw> {
        self.found.into_iter().map(|(_, hazard)| hazard).collect()
    }
}
