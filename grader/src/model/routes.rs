//! The ways in which a kernel's instructions can reach global memory.
//!
//! An instruction that is present may never run, so this can prove only what a kernel cannot do.

use serde::{Deserialize, Serialize};
use warpgrade_simulator::ptx::Instruction;

use crate::model::rubric::Transfer;

/// One way of reaching global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    /// The TMA, through a tensor map.
    Tensor(Transfer),
    /// The TMA, through a raw pointer.
    Bulk(Transfer),
    /// A load that is not the TMA's, from what may be global memory.
    Read,
    /// The same for a store or an atomic.
    Write,
}

/// A set of routes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Routes(Vec<Route>);

impl Routes {
    /// The routes of these instructions.
    pub fn of<'a>(instructions: impl Iterator<Item = &'a Instruction>) -> Self {
        instructions.flat_map(routes).flatten().collect()
    }

    /// Its members.
    pub fn iter(&self) -> impl Iterator<Item = Route> + '_ {
        self.0.iter().copied()
    }

    /// Whether `route` is one of them.
    pub fn has(&self, route: Route) -> bool {
        self.0.contains(&route)
    }

    /// Whether the TMA can make this transfer, in either form.
    pub fn has_tma(&self, transfer: Transfer) -> bool {
        self.has(Route::Tensor(transfer)) || self.has(Route::Bulk(transfer))
    }

    /// Whether the TMA is used at all.
    pub fn has_any_tma(&self) -> bool {
        self.iter()
            .any(|route| matches!(route, Route::Tensor(_) | Route::Bulk(_)))
    }
}

impl FromIterator<Route> for Routes {
    fn from_iter<I: IntoIterator<Item = Route>>(routes: I) -> Self {
        let mut set = Self::default();
        for route in routes {
            if !set.has(route) {
                set.0.push(route);
            }
        }
        set
    }
}

fn routes(instruction: &Instruction) -> [Option<Route>; 2] {
    // State spaces are the only modifiers whose order matters: the destination's comes first.
    let spaces = instruction
        .modifiers
        .iter()
        .filter_map(|word| word.split("::").next());
    let spaces: Vec<_> = spaces
        .filter(|word| ["global", "shared", "local", "param", "const"].contains(word))
        .collect();
    // With no state space an address is generic, and may point anywhere.
    let global = spaces.is_empty() || spaces.contains(&"global");
    let (reads, writes) = match instruction.opcode.as_str() {
        "cp" if instruction.has("prefetch") || !spaces.contains(&"global") => (false, false),
        "cp" if instruction.has("bulk") => {
            let transfer = match (spaces[0], instruction.has("reduce")) {
                ("global", true) => Transfer::Reduce,
                ("global", false) => Transfer::Store,
                _ => Transfer::Load,
            };
            return [
                Some(if instruction.has("tensor") {
                    Route::Tensor(transfer)
                } else {
                    Route::Bulk(transfer)
                }),
                None,
            ];
        }
        "ld" | "ldu" | "cp" | "tex" | "tld4" | "suld" => (global, false),
        "st" | "red" | "sust" | "sured" => (false, global),
        "atom" | "multimem" => (global, global),
        "wmma" => (
            global && instruction.has("load"),
            global && instruction.has("store"),
        ),
        _ => (false, false),
    };
    [reads.then_some(Route::Read), writes.then_some(Route::Write)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_are_sorted_by_what_they_can_touch() {
        let cases: [(&str, &[Route]); 13] = [
            (
                "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes",
                &[Route::Tensor(Transfer::Load)],
            ),
            (
                "cp.async.bulk.tensor.global.shared::cta.2d.bulk_group",
                &[Route::Tensor(Transfer::Store)],
            ),
            (
                "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.bf16",
                &[Route::Bulk(Transfer::Reduce)],
            ),
            (
                "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes",
                &[],
            ),
            ("cp.async.bulk.prefetch.tensor.2d.L2.global", &[]),
            ("cp.async.bulk.commit_group", &[]),
            ("cp.async.cg.shared.global", &[Route::Read]),
            ("ld.global.nc.v4.u32", &[Route::Read]),
            ("ld.volatile.u32", &[Route::Read]),
            ("ld.param.u64", &[]),
            ("st.shared::cta.u8", &[]),
            ("st.u8", &[Route::Write]),
            ("atom.global.add.u32", &[Route::Read, Route::Write]),
        ];
        for (mnemonic, expected) in cases {
            let module =
                warpgrade_simulator::ptx::parse(&format!(".entry k() {{ {mnemonic} a, [b]; }}"))
                    .unwrap();
            assert_eq!(
                Routes::of(module.functions[0].instructions().iter()).0,
                expected,
                "{mnemonic}"
            );
        }
    }
}
