//! The keys of one `[[part.check]]` table, which the check's kind reads for itself.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::de::DeValue;
use toml::{Spanned, Value};
use warpgrade_reference::gpu::GpuModel;
use warpgrade_reference::workload::Workload;

use super::error::{self, Mistake};
use super::{Case, Text, values};
use crate::model::check::{Cases, Kind};
use crate::model::points::Points;

/// Makes a kind of check known to rubrics. A kind's file hands one to `inventory::submit!`.
pub struct Registration {
    /// What a rubric calls the kind.
    pub name: &'static str,
    /// The keys that it takes, beside those of every check.
    pub keys: &'static [&'static str],
    /// Reads those keys.
    pub read: fn(&Keys<'_>) -> Result<Arc<dyn Kind>, Mistake>,
}

inventory::collect!(Registration);

/// One check as it is written, and the part that it belongs to.
pub struct Keys<'a> {
    pub(super) table: &'a Spanned<DeValue<'a>>,
    pub(super) kind: Text,
    /// What the check earns.
    pub points: Points,
    /// The part's cases.
    pub cases: &'a [Case],
    /// The GPU that the rubric is for.
    pub gpu: &'static GpuModel,
}

/// The value of `key` in `table`, with its position.
pub(super) fn value_of<T: DeserializeOwned>(
    table: &Spanned<DeValue<'_>>,
    key: &str,
) -> Result<Option<Spanned<T>>, Mistake> {
    let read = |value: &Spanned<DeValue<'_>>| {
        let read = T::deserialize(value.clone().into_deserializer());
        let at_value = |error: toml::de::Error| Mistake {
            span: error.span().unwrap_or(value.span()),
            ..error.into()
        };
        Ok(Spanned::new(value.span(), read.map_err(at_value)?))
    };
    table.get_ref().get(key).map(read).transpose()
}

impl<'a> Keys<'a> {
    /// The value of a key that may be left out.
    pub fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<Spanned<T>>, Mistake> {
        value_of(self.table, key)
    }

    /// The value of a key that must be there.
    pub fn required<T: DeserializeOwned>(&self, key: &str) -> Result<Spanned<T>, Mistake> {
        self.optional(key)?.ok_or_else(|| self.missing(key))
    }

    /// The items of a list of names, which may be left out.
    pub fn names(&self, key: &str) -> Result<Vec<Text>, Mistake> {
        Ok(self
            .optional(key)?
            .map(Spanned::into_inner)
            .unwrap_or_default())
    }

    /// A number that may be written as one of the part's `values`, as it is in one case.
    pub fn number_in(
        &self,
        case: &Case,
        key: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>, Mistake> {
        let range = range.start().cast_signed()..=range.end().cast_signed();
        let written = self.optional::<Value>(key)?;
        written
            .map(|written| values::number(&written, &case.values, range))
            .transpose()
    }

    /// The cases that the key `case` picks: one, or without it all.
    pub fn chosen_cases(&self) -> Result<Cases, Mistake> {
        let ids = self.cases.iter().map(|case| case.id.as_str());
        match self.optional("case")? {
            Some(name) => {
                error::position("case", &name, ids.filter(|id| !id.is_empty())).map(Cases::One)
            }
            None => Ok(Cases::All),
        }
    }

    /// The same for a kind that is about one case. A part with only one need not name it.
    pub fn one_case(&self) -> Result<usize, Mistake> {
        let only = (self.cases.len() == 1).then_some(0);
        self.chosen_cases()?
            .one()
            .or(only)
            .ok_or_else(|| self.missing("case"))
    }

    /// Every case has the same buffers and kernel, if not the same shapes and fills.
    pub fn workload(&self) -> &'a Workload {
        &self.cases[0].workload
    }

    /// Whether a probe shows what an output owes to a technique. That takes a built-in kernel's output,
    /// and no host array, which a launcher may fill with what it read before anything was altered.
    pub(crate) fn can_probe(&self) -> bool {
        self.workload().has_kernel() && !self.cases[0].has_host_arrays()
    }

    /// The mistake of a check that lacks `what`.
    pub fn needs(&self, what: &str) -> Mistake {
        Mistake::at(
            &self.kind,
            format!("a check of the kind `{}` needs {what}.", self.kind),
        )
    }

    fn missing(&self, key: &str) -> Mistake {
        self.needs(&format!("the key `{key}`"))
    }
}
