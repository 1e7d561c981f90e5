//! Patterns for the PTX instructions and the host functions that a rubric requires or forbids.

use std::fmt;

use super::error::{self, Mistake};
use super::schema::Text;

/// Every opcode up to sm_90a. A misspelt one in a forbidden list would otherwise forbid nothing.
const OPCODES: &str = "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma fns \
    getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar \
    min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red redux \
    rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub \
    subc suld suq sured sust szext tanh tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 \
    vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 \
    wgmma wmma xor";

/// An opcode with some of its modifiers, such as `atom.global`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionPattern(String);

impl InstructionPattern {
    pub(super) fn resolve(written: &Text) -> Result<Self, Mistake> {
        let text = written.get_ref();
        let is_word = |word: &str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | ':'))
        };
        if !text.split('.').all(is_word) {
            return Err(Mistake::at(
                written,
                format!(
                    "`{text}` is no PTX instruction. Write an opcode and any of its modifiers, such as \"atom.global\"."
                ),
            ));
        }
        let opcode = text.split('.').next().unwrap_or_default().to_owned();
        error::position(
            "PTX opcode",
            &Text::new(written.span(), opcode),
            OPCODES.split(' '),
        )?;
        Ok(Self(text.clone()))
    }

    /// Whether `mnemonic` has this opcode and, in any order, these modifiers. `shared` also stands
    /// for `shared::cta` and `shared::cluster`.
    pub fn matches(&self, mnemonic: &str) -> bool {
        let (mut wanted, mut present) = (self.0.split('.'), mnemonic.split('.'));
        wanted.next() == present.next()
            && wanted.all(|word| {
                present
                    .clone()
                    .any(|has| has == word || has.split("::").next() == Some(word))
            })
    }
}

impl fmt::Display for InstructionPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.0)
    }
}

/// The name of a function of CUDA or of an NVIDIA library, or the start of some and then `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallPattern(String);

impl CallPattern {
    pub(super) fn resolve(written: &Text) -> Result<Self, Mistake> {
        let text = written.get_ref();
        let stem = text.strip_suffix('*').unwrap_or(text);
        let is_nvidia = stem.starts_with("cu") || stem.starts_with("nv");
        if !is_nvidia || !stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Mistake::at(
                written,
                format!(
                    "`{text}` names no function of CUDA or its libraries. Write a name such as \"cudaMemcpy\", or the start of some, such as \"cublas*\"."
                ),
            ));
        }
        Ok(Self(text.clone()))
    }

    /// Whether it covers the function of this name, which a header may have given a `_v2`.
    pub fn matches(&self, name: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == self.0 || name.strip_suffix("_v2") == Some(&self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instruction_matches_by_whole_words() {
        for (pattern, mnemonic, expected) in [
            ("atom.add.global", "atom.global.add.u32", true),
            ("st.shared", "st.shared::cluster.u32", true),
            ("st.shared::cluster", "st.shared.u32", false),
            ("mma", "wgmma.mma_async.sync", false),
            ("ld", "ldmatrix.sync", false),
            ("atom.global", "atom.shared.add.u32", false),
        ] {
            assert_eq!(
                InstructionPattern(pattern.into()).matches(mnemonic),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_call_matches_whole_unless_it_ends_in_a_star() {
        for (pattern, name, expected) in [
            ("cublas*", "cublasLtMatmul", true),
            ("cublasCreate", "cublasCreate_v2", true),
            ("cudaMemcpy", "cudaMemcpyAsync", false),
            ("cublas*", "cudaMalloc", false),
        ] {
            assert_eq!(
                CallPattern(pattern.into()).matches(name),
                expected,
                "{pattern}"
            );
        }
    }
}
