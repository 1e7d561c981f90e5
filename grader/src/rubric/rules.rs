//! The kinds of check: what each asks, and the keys that say so.

use toml::Spanned;
use warpgrade_reference::kernel::Kernel;
use warpgrade_reference::swizzle::Swizzle;
use warpgrade_reference::workload::{Fill, Workload};
use warpgrade_simulator::HazardKind;

use super::error::{self, Mistake};
use super::schema::{self, Text};
use super::{Case, InstructionPattern, Rate, Transfer, cases, rates};
use crate::record::h100;
use crate::report::Unit;
use crate::text;

const KINDS: [&str; 20] = [
    "compiles",
    "launch",
    "single-block",
    "shared-memory",
    "warps",
    "whole-warps",
    "cluster",
    "blocks-per-sm",
    "instructions",
    "swizzle-mode",
    "uses-tma",
    "uses-multicast",
    "uses-distributed-shared-memory",
    "uses-wgmma",
    "wgmma-swizzle",
    "correct",
    "unswizzled",
    "no-hazards",
    "bandwidth",
    "rate",
];

/// What a check asks. Buffers and cases are named by their index in the part.
#[derive(Clone, Debug, PartialEq)]
#[expect(
    missing_docs,
    reason = "the fields are the rubric's keys, which docs/rubric.md describes"
)]
pub enum Rule {
    /// The file compiles and links.
    Compiles,
    /// The launcher returns, having launched a kernel, with no error pending.
    Launch,
    /// One block does the work.
    SingleBlock { note_threads_above: Option<u64> },
    /// Each block has enough shared memory.
    SharedMemory {
        min_bytes: u64,
        note_below_bytes: Option<u64>,
    },
    /// Each block has enough warps.
    Warps { min_warps: u64 },
    /// Each block is a whole number of warps.
    WholeWarps,
    /// The blocks in a cluster are within the bounds of each case.
    Cluster(Vec<Bounds>),
    /// So are the blocks that fit an SM.
    BlocksPerSm(Vec<Bounds>),
    /// The launched kernels have some instructions, and lack others.
    Instructions {
        required: Vec<InstructionPattern>,
        forbidden: Vec<InstructionPattern>,
    },
    /// A buffer is reached through a map with this swizzle.
    SwizzleMode { buffer: usize, swizzle: Swizzle },
    /// The data goes through the TMA.
    UsesTma { transfers: Vec<(Transfer, usize)> },
    /// The output comes from multicasts that reach enough blocks, which each case says.
    UsesMulticast { min_blocks: Vec<u32> },
    /// The output depends on what blocks put into, or take from, each other's shared memory.
    UsesDistributedSharedMemory { case: Option<usize> },
    /// Every product is made by `wgmma`.
    UsesWgmma,
    /// Every `wgmma` reads a tile with this swizzle.
    WgmmaSwizzle { swizzle: Swizzle },
    /// The output is right, in one case or in all.
    Correct { case: Option<usize> },
    /// The output is right, by a permutation that no earlier case used.
    Unswizzled { case: usize },
    /// The simulator finds none of these kinds of hazard.
    NoHazards { kinds: Vec<String> },
    /// The output is right, and fast enough.
    Rate(Rate),
}

/// The least and the most of a number of blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The least.
    pub min: u64,
    /// The most.
    pub max: u64,
}

/// Takes the keys that the check's kind uses, and refuses any that are left.
pub(super) fn resolve(check: &mut schema::Check, cases: &[Case]) -> Result<Rule, Mistake> {
    let kind = check.kind.take().unwrap_or_else(|| check.id.clone());
    let mut keys = Keys { kind, check, cases };
    let rule = keys.rule()?;
    match keys.check.leftover() {
        Some((key, span)) => Err(Mistake {
            span,
            message: format!(
                "a `{}` check has no use for `{key}`. Remove it, or move it to its own check.",
                keys.kind
            ),
        }),
        None => Ok(rule),
    }
}

/// A check whose keys are being taken.
struct Keys<'a> {
    kind: Text,
    check: &'a mut schema::Check,
    cases: &'a [Case],
}

impl<'a> Keys<'a> {
    fn rule(&mut self) -> Result<Rule, Mistake> {
        let workload = self.workload();
        let shared_bytes = |value: Option<_>| {
            error::optional_within(value.as_ref(), 1..=h100::SHARED_PER_BLOCK_OPT_IN)
        };
        let is_permutation = |case: &Case| {
            (case.workload.kernel(), case.workload.first_input().fill)
                == (Kernel::Copy, Fill::Distinct)
        };
        Ok(match self.kind.get_ref().as_str() {
            "compiles" => Rule::Compiles,
            "launch" => Rule::Launch,
            "single-block" => Rule::SingleBlock {
                note_threads_above: self
                    .check
                    .note_threads_above
                    .take()
                    .map(Spanned::into_inner),
            },
            "shared-memory" => Rule::SharedMemory {
                min_bytes: shared_bytes(self.check.min_bytes.take())?
                    .ok_or_else(|| self.missing("min_bytes"))?,
                note_below_bytes: shared_bytes(self.check.note_below_bytes.take())?,
            },
            "warps" => Rule::Warps {
                min_warps: error::within(
                    &self
                        .check
                        .min_warps
                        .take()
                        .ok_or_else(|| self.missing("min_warps"))?,
                    1..=32,
                )?,
            },
            "whole-warps" => Rule::WholeWarps,
            "cluster" => Rule::Cluster(self.bounds(h100::LARGEST_CLUSTER)?),
            "blocks-per-sm" => Rule::BlocksPerSm(self.bounds(h100::BLOCKS_PER_SM)?),
            "instructions" => self.instructions()?,
            "swizzle-mode" => {
                let name = self
                    .check
                    .buffer
                    .take()
                    .ok_or_else(|| self.missing("buffer"))?;
                let names = workload.buffers().iter().map(|buffer| buffer.name.as_str());
                Rule::SwizzleMode {
                    buffer: error::position("buffer", &name, names)?,
                    swizzle: self.swizzle()?,
                }
            }
            "uses-tma" => Rule::UsesTma {
                transfers: self.transfers()?,
            },
            "uses-multicast" => {
                let written = self.check.min_blocks.take();
                let blocks = |case: &Case| {
                    let range = 2..=h100::LARGEST_CLUSTER.cast_signed();
                    written.as_ref().map_or(Ok(2), |written| {
                        Ok(cases::number(written, &case.values, range)? as u32)
                    })
                };
                Rule::UsesMulticast {
                    min_blocks: self
                        .cases
                        .iter()
                        .map(blocks)
                        .collect::<Result<_, Mistake>>()?,
                }
            }
            "uses-distributed-shared-memory" => {
                Rule::UsesDistributedSharedMemory { case: self.case()? }
            }
            "uses-wgmma" if workload.kernel() != Kernel::Matmul => {
                return Err(self.needs("the \"matmul\" kernel"));
            }
            "uses-wgmma" => Rule::UsesWgmma,
            "wgmma-swizzle" => Rule::WgmmaSwizzle {
                swizzle: self.swizzle()?,
            },
            "correct" => Rule::Correct { case: self.case()? },
            "unswizzled" => match self.one_case()? {
                case if is_permutation(&self.cases[case]) => Rule::Unswizzled { case },
                _ => {
                    return Err(
                        self.needs("the \"copy\" kernel and an input with fill = \"distinct\"")
                    );
                }
            },
            "no-hazards" => self.hazards()?,
            "bandwidth" => {
                let min = self
                    .check
                    .min_tb_per_s
                    .take()
                    .ok_or_else(|| self.missing("min_tb_per_s"))?;
                self.rate(&Spanned::new(min.span(), Unit::TbPerS), &min)?
            }
            "rate" => {
                let unit = self.check.unit.take().ok_or_else(|| self.missing("unit"))?;
                let min = self.check.min.take().ok_or_else(|| self.missing("min"))?;
                self.rate(&unit, &min)?
            }
            kind => {
                let problem = format!(
                    "there is no kind of check `{kind}` (without a `kind` key, the id is the kind)."
                );
                return Err(Mistake::at(
                    &self.kind,
                    format!("{problem} {}", text::suggestion(kind, KINDS)),
                ));
            }
        })
    }

    /// Every case has the same buffers and kernel, if not the same shapes and fills.
    fn workload(&self) -> &'a Workload {
        &self.cases[0].workload
    }

    fn needs(&self, what: &str) -> Mistake {
        Mistake::at(
            &self.kind,
            format!("a check of the kind `{}` needs {what}.", self.kind),
        )
    }

    fn missing(&self, key: &str) -> Mistake {
        self.needs(&format!("the key `{key}`"))
    }

    fn case(&mut self) -> Result<Option<usize>, Mistake> {
        let ids = self
            .cases
            .iter()
            .map(|case| case.id.as_str())
            .filter(|id| !id.is_empty());
        let name = self.check.case.take();
        name.map(|name| error::position("case", &name, ids))
            .transpose()
    }

    fn one_case(&mut self) -> Result<usize, Mistake> {
        let only = (self.cases.len() == 1).then_some(0);
        self.case()?.or(only).ok_or_else(|| self.missing("case"))
    }

    fn swizzle(&mut self) -> Result<Swizzle, Mistake> {
        let swizzle = self.check.swizzle.take().map(Spanned::into_inner);
        swizzle.ok_or_else(|| self.missing("swizzle"))
    }

    fn bounds(&mut self, most: u64) -> Result<Vec<Bounds>, Mistake> {
        let (min, max) = (self.check.min_blocks.take(), self.check.max_blocks.take());
        if min.is_none() && max.is_none() {
            return Err(self.needs("the key `min_blocks`, `max_blocks` or both"));
        }
        let bounds = |case: &Case| {
            let from = |written, least: u64| {
                cases::number(
                    written,
                    &case.values,
                    least.cast_signed()..=most.cast_signed(),
                )
            };
            let min = min.as_ref().map_or(Ok(1), |min| from(min, 1))?;
            let max = max.as_ref().map_or(Ok(most), |max| from(max, min))?;
            Ok(Bounds { min, max })
        };
        self.cases.iter().map(bounds).collect()
    }

    fn instructions(&mut self) -> Result<Rule, Mistake> {
        let [required, forbidden] =
            [self.check.required.take(), self.check.forbidden.take()].map(|list| {
                let written = list.iter().flat_map(Spanned::get_ref);
                written
                    .map(InstructionPattern::resolve)
                    .collect::<Result<Vec<_>, _>>()
            });
        let (required, forbidden) = (required?, forbidden?);
        if required.is_empty() && forbidden.is_empty() {
            return Err(self.needs("an instruction in `required` or `forbidden`"));
        }
        Ok(Rule::Instructions {
            required,
            forbidden,
        })
    }

    fn transfers(&mut self) -> Result<Vec<(Transfer, usize)>, Mistake> {
        let workload = self.workload();
        let output = &[workload.output()][..];
        let lists = [
            (
                Transfer::Load,
                self.check.loads.take(),
                "input",
                workload.inputs(),
            ),
            (Transfer::Store, self.check.stores.take(), "output", output),
            (
                Transfer::Reduce,
                self.check.reduces.take(),
                "output",
                output,
            ),
        ];
        let mut transfers = Vec::new();
        for (transfer, names, role, indices) in lists {
            let choices = indices
                .iter()
                .map(|&index| workload.buffers()[index].name.as_str());
            for name in names.iter().flat_map(Spanned::get_ref) {
                transfers.push((
                    transfer,
                    indices[error::position(role, name, choices.clone())?],
                ));
            }
        }
        if transfers.is_empty() {
            return Err(self.needs("a buffer in `loads`, `stores` or `reduces`"));
        }
        Ok(transfers)
    }

    fn hazards(&mut self) -> Result<Rule, Mistake> {
        let all = HazardKind::ALL.map(HazardKind::name);
        let known =
            |name: &Text| error::position("hazard", name, all).map(|index| all[index].to_owned());
        let listed = self
            .check
            .hazards
            .take()
            .map(|names| names.get_ref().iter().map(known).collect());
        Ok(Rule::NoHazards {
            kinds: listed.unwrap_or_else(|| Ok(all.map(String::from).into()))?,
        })
    }

    fn rate(&mut self, unit: &Spanned<Unit>, min: &Spanned<f64>) -> Result<Rule, Mistake> {
        let case = self.one_case()?;
        rates::resolve(self.check, (case, &self.cases[case].workload), unit, min).map(Rule::Rate)
    }
}
