//! Rubrics, from when every kind of check was a variant of one enum.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use warpgrade_reference::swizzle::Swizzle;
use warpgrade_simulator::FlawKind;

use super::each;
use super::speeds::Rate;
use crate::checks::common::Bounds;
use crate::checks::*;
use crate::grading;
use crate::model::check::{Cases, Kind};
use crate::model::points::Points;
use crate::model::rubric::InstructionPattern;
use crate::model::rubric::{
    self, Advice, CallPattern, Case, Device, Header, Question, RubricError, Transfer, Visibility,
};

#[derive(Clone, Debug)]
pub struct Rubric {
    pub name: String,
    pub hash: String,
    pub solution: Option<PathBuf>,
    pub starter: Option<PathBuf>,
    pub device: Device,
    pub flags: Vec<String>,
    pub headers: Vec<Header>,
    pub compile_seconds: u64,
    pub launcher_seconds: u64,
    pub parts: Vec<Part>,
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub id: String,
    pub title: String,
    pub file: String,
    pub cases: Vec<Case>,
    pub forbidden_calls: Vec<CallPattern>,
    pub advice: Vec<Advice>,
    pub deadline: Duration,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub id: String,
    pub rule: Rule,
    pub points: Points,
    pub needs: Vec<usize>,
    pub hint: Option<String>,
    pub visibility: Visibility,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rule {
    Compiles,
    Launch,
    SingleBlock {
        note_threads_above: Option<u64>,
    },
    SharedMemory {
        min_bytes: u64,
        note_below_bytes: Option<u64>,
    },
    Warps {
        min_warps: u64,
    },
    WholeWarps,
    Cluster(Vec<Bounds>),
    BlocksPerSm(Vec<Bounds>),
    Instructions {
        required: Vec<InstructionPattern>,
        forbidden: Vec<InstructionPattern>,
    },
    SwizzleMode {
        buffer: usize,
        swizzle: Swizzle,
    },
    UsesTma {
        transfers: Vec<(Transfer, usize)>,
    },
    UsesMulticast {
        min_blocks: Vec<u32>,
    },
    UsesDistributedSharedMemory {
        case: Option<usize>,
    },
    UsesWgmma,
    WgmmaSwizzle {
        swizzle: Swizzle,
    },
    Correct {
        case: Option<usize>,
    },
    Unswizzled {
        case: usize,
    },
    NoHazards {
        kinds: Vec<String>,
    },
    Rate(Rate),
}

impl Rubric {
    pub fn load(path: Option<&Path>) -> Result<Self, RubricError> {
        Self::of(
            grading::rubric::load_file(path)?,
            path.unwrap_or(Path::new("rubric.toml")),
        )
    }

    pub fn parse(source: &str, path: &Path) -> Result<Self, RubricError> {
        Self::of(grading::rubric::parse(source, path)?, path)
    }

    pub fn select(&self, ids: &[String]) -> Result<Vec<&Part>, RubricError> {
        rubric::Rubric::from(self).select(ids)?;
        let is_chosen = |part: &&Part| ids.is_empty() || ids.contains(&part.id);
        Ok(self.parts.iter().filter(is_chosen).collect())
    }

    /// What is newer than these types is refused, since leaving it out would change grades.
    fn of(from: rubric::Rubric, path: &Path) -> Result<Self, RubricError> {
        let too_new = |what: &str| RubricError::Invalid {
            path: path.into(),
            line: 1,
            message: format!("{what} is newer than `rubric::Rubric`. Use `warpgrade::Rubric`."),
            excerpt: String::new(),
        };
        if from.stated_gpu.is_some() || from.any_card {
            return Err(too_new(
                "the key `sms`, `card`, `compute_capability` or `any_card`",
            ));
        }
        if (from.parts.iter().flat_map(|part| &part.cases)).any(Case::is_elaborate) {
            return Err(too_new("a part with `outputs`, `setup` or a workspace"));
        }
        let check = |from: rubric::Check| {
            let rule = Rule::of(&*from.kind)
                .ok_or_else(|| too_new(&format!("the check `{}`", from.id)))?;
            Ok(Check {
                id: from.id,
                rule,
                points: from.points,
                needs: from.needs,
                hint: from.hint,
                visibility: from.visibility,
            })
        };
        let part = |from: rubric::Part| {
            Ok(Part {
                checks: from
                    .checks
                    .into_iter()
                    .map(check)
                    .collect::<Result<_, RubricError>>()?,
                id: from.id,
                title: from.title,
                file: from.file,
                cases: from.cases,
                forbidden_calls: from.forbidden_calls,
                advice: from.advice,
                deadline: from.deadline,
            })
        };
        Ok(Self {
            parts: from
                .parts
                .into_iter()
                .map(part)
                .collect::<Result<_, RubricError>>()?,
            name: from.name,
            hash: from.hash,
            solution: from.solution,
            starter: from.starter,
            device: from.device,
            flags: from.flags,
            headers: from.headers,
            compile_seconds: from.compile_seconds,
            launcher_seconds: from.launcher_seconds,
            questions: from.questions,
        })
    }
}

impl Part {
    pub fn rates(&self) -> impl Iterator<Item = (&Check, &Rate)> {
        self.checks.iter().filter_map(|check| match &check.rule {
            Rule::Rate(rate) => Some((check, rate)),
            _ => None,
        })
    }

    pub fn points(&self) -> Points {
        self.checks.iter().map(|check| check.points).sum()
    }
}

/// Calls `call` with today's form of `parts`.
pub(super) fn with_parts<T>(parts: &[&Part], call: impl FnOnce(&[&rubric::Part]) -> T) -> T {
    let parts: Vec<rubric::Part> = each(parts.iter().copied());
    call(&Vec::from_iter(&parts))
}

impl From<&Rubric> for rubric::Rubric {
    fn from(from: &Rubric) -> Self {
        Self {
            name: from.name.clone(),
            hash: from.hash.clone(),
            solution: from.solution.clone(),
            starter: from.starter.clone(),
            device: from.device.clone(),
            flags: from.flags.clone(),
            headers: from.headers.clone(),
            compile_seconds: from.compile_seconds,
            launcher_seconds: from.launcher_seconds,
            questions: from.questions.clone(),
            gpu: from.device.model(),
            stated_gpu: None,
            any_card: false,
            solution_files: None,
            parts: each(&from.parts),
        }
    }
}

impl From<&Part> for rubric::Part {
    fn from(from: &Part) -> Self {
        Self {
            id: from.id.clone(),
            title: from.title.clone(),
            file: from.file.clone(),
            cases: from.cases.clone(),
            forbidden_calls: from.forbidden_calls.clone(),
            advice: from.advice.clone(),
            is_puzzle: false,
            is_beside_puzzle: false,
            solution_hash: None,
            deadline: from.deadline,
            checks: each(&from.checks),
        }
    }
}

impl From<&Check> for rubric::Check {
    fn from(from: &Check) -> Self {
        Self {
            id: from.id.clone(),
            points: from.points,
            needs: from.needs.clone(),
            hint: from.hint.clone(),
            visibility: from.visibility,
            kind: from.rule.clone().into_kind(),
        }
    }
}

impl Rule {
    fn into_kind(self) -> Arc<dyn Kind> {
        let cases = |case: Option<usize>| case.map_or(Cases::All, Cases::One);
        let hazard = |name: &String| FlawKind::named(name);
        match self {
            Self::Compiles => Arc::new(compiles::Compiles),
            Self::Launch => Arc::new(launch::Launch),
            Self::SingleBlock { note_threads_above } => {
                Arc::new(single_block::SingleBlock { note_threads_above })
            }
            Self::SharedMemory {
                min_bytes,
                note_below_bytes,
            } => Arc::new(shared_memory::SharedMemory {
                min_bytes,
                note_below_bytes,
            }),
            Self::Warps { min_warps } => Arc::new(warps::Warps { min_warps }),
            Self::WholeWarps => Arc::new(whole_warps::WholeWarps),
            Self::Cluster(bounds) => Arc::new(cluster::Cluster(bounds)),
            Self::BlocksPerSm(bounds) => Arc::new(blocks_per_sm::BlocksPerSm(bounds)),
            Self::Instructions {
                required,
                forbidden,
            } => Arc::new(instructions::Instructions {
                required,
                forbidden,
            }),
            Self::SwizzleMode { buffer, swizzle } => {
                Arc::new(swizzle_mode::SwizzleMode { buffer, swizzle })
            }
            Self::UsesTma { transfers } => Arc::new(uses_tma::UsesTma { transfers }),
            Self::UsesMulticast { min_blocks } => {
                Arc::new(uses_multicast::UsesMulticast { min_blocks })
            }
            Self::UsesWgmma => Arc::new(uses_wgmma::UsesWgmma),
            Self::WgmmaSwizzle { swizzle } => Arc::new(wgmma_swizzle::WgmmaSwizzle(swizzle)),
            Self::Unswizzled { case } => Arc::new(unswizzled::Unswizzled { case }),
            Self::UsesDistributedSharedMemory { case } => Arc::new(
                uses_distributed_shared_memory::UsesDistributedSharedMemory(cases(case)),
            ),
            Self::Correct { case } => Arc::new(correct::Correct(cases(case))),
            Self::NoHazards { kinds } => Arc::new(no_hazards::NoHazards(
                kinds.iter().filter_map(hazard).collect(),
            )),
            Self::Rate(rate) => Arc::new(speed::Speed::from(rate)),
        }
    }

    fn of(kind: &dyn Any) -> Option<Self> {
        Some(if let Some(compiles::Compiles) = kind.downcast_ref() {
            Self::Compiles
        } else if let Some(launch::Launch) = kind.downcast_ref() {
            Self::Launch
        } else if let Some(single_block::SingleBlock { note_threads_above }) = kind.downcast_ref() {
            Self::SingleBlock {
                note_threads_above: *note_threads_above,
            }
        } else if let Some(shared_memory::SharedMemory {
            min_bytes,
            note_below_bytes,
        }) = kind.downcast_ref()
        {
            Self::SharedMemory {
                min_bytes: *min_bytes,
                note_below_bytes: *note_below_bytes,
            }
        } else if let Some(warps::Warps { min_warps }) = kind.downcast_ref() {
            Self::Warps {
                min_warps: *min_warps,
            }
        } else if let Some(whole_warps::WholeWarps) = kind.downcast_ref() {
            Self::WholeWarps
        } else if let Some(cluster::Cluster(bounds)) = kind.downcast_ref() {
            Self::Cluster(bounds.clone())
        } else if let Some(blocks_per_sm::BlocksPerSm(bounds)) = kind.downcast_ref() {
            Self::BlocksPerSm(bounds.clone())
        } else if let Some(instructions::Instructions {
            required,
            forbidden,
        }) = kind.downcast_ref()
        {
            Self::Instructions {
                required: required.clone(),
                forbidden: forbidden.clone(),
            }
        } else if let Some(swizzle_mode::SwizzleMode { buffer, swizzle }) = kind.downcast_ref() {
            Self::SwizzleMode {
                buffer: *buffer,
                swizzle: *swizzle,
            }
        } else if let Some(uses_tma::UsesTma { transfers }) = kind.downcast_ref() {
            Self::UsesTma {
                transfers: transfers.clone(),
            }
        } else if let Some(uses_multicast::UsesMulticast { min_blocks }) = kind.downcast_ref() {
            Self::UsesMulticast {
                min_blocks: min_blocks.clone(),
            }
        } else if let Some(uses_wgmma::UsesWgmma) = kind.downcast_ref() {
            Self::UsesWgmma
        } else if let Some(wgmma_swizzle::WgmmaSwizzle(swizzle)) = kind.downcast_ref() {
            Self::WgmmaSwizzle { swizzle: *swizzle }
        } else if let Some(unswizzled::Unswizzled { case }) = kind.downcast_ref() {
            Self::Unswizzled { case: *case }
        } else if let Some(uses_distributed_shared_memory::UsesDistributedSharedMemory(cases)) =
            kind.downcast_ref()
        {
            Self::UsesDistributedSharedMemory { case: cases.one() }
        } else if let Some(correct::Correct(cases)) = kind.downcast_ref() {
            Self::Correct { case: cases.one() }
        } else if let Some(no_hazards::NoHazards(kinds)) = kind.downcast_ref() {
            Self::NoHazards {
                kinds: kinds.iter().map(|kind| kind.name().into()).collect(),
            }
        } else {
            Self::Rate(Rate::of(kind.downcast_ref()?)?)
        })
    }
}
