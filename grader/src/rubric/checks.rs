//! From `[[part.check]]` tables to [`Check`]s.

use super::error::{self, Mistake};
use super::schema::{self, Text};
use super::{Case, Check, Rule, Visibility, rules};
use crate::report::Points;

pub(super) fn resolve(
    part: &Text,
    written: Vec<schema::Check>,
    cases: &[Case],
) -> Result<Vec<Check>, Mistake> {
    error::distinct("check", written.iter().map(|check| &check.id))?;
    let built_in = |id: &str, rule| Check {
        id: id.into(),
        rule,
        points: Points::ZERO,
        needs: Vec::new(),
        hint: None,
        visibility: Visibility::Visible,
    };
    let mut checks = vec![
        built_in("compiles", Rule::Compiles),
        built_in("launch", Rule::Launch),
    ];
    for mut check in written {
        let rule = rules::resolve(&mut check, cases)?;
        let earlier = checks.iter().map(|check| check.id.as_str());
        let needs = check
            .needs
            .iter()
            .map(|id| error::position("earlier check", id, earlier.clone()))
            .collect::<Result<_, _>>()?;
        let points = check.points();
        let resolved = Check {
            id: check.id.get_ref().clone(),
            rule,
            points,
            needs,
            hint: check.hint,
            visibility: check.visibility,
        };
        // Listing one of the first two checks gives it a hint; it stays what and where it is.
        match checks[..2]
            .iter_mut()
            .find(|first| first.id == resolved.id || first.rule == resolved.rule)
        {
            Some(first)
                if (&first.id, &first.rule, points)
                    == (&resolved.id, &resolved.rule, Points::ZERO)
                    && resolved.needs.is_empty() =>
            {
                *first = resolved;
            }
            Some(first) => {
                return Err(Mistake::at(
                    &check.id,
                    format!(
                        "`{}` is a gate of every part, and takes only a `hint`.",
                        first.id
                    ),
                ));
            }
            None => checks.push(resolved),
        }
    }
    if !checks
        .iter()
        .any(|check| matches!(check.rule, Rule::Correct { .. } | Rule::Unswizzled { .. }))
    {
        return Err(Mistake::at(
            part,
            "this part never checks its output. Add a check with id = \"correct\".",
        ));
    }
    Ok(checks)
}
