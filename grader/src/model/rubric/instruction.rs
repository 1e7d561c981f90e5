//! Patterns for PTX instructions.

use std::fmt;

use super::{Keys, Mistake, Text, position};

/// Every opcode up to sm_100a. A misspelt one in a forbidden list would otherwise forbid nothing.
const OPCODES: &str = "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma fns \
    getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar \
    min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red redux \
    rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub \
    subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 \
    vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 \
    wgmma wmma xor";

/// An opcode with some of its modifiers, such as `atom.global`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionPattern(String);

impl InstructionPattern {
    /// Those in a check's list of this name.
    pub(crate) fn listed(keys: &Keys<'_>, key: &str) -> Result<Vec<Self>, Mistake> {
        keys.names(key)?.iter().map(Self::resolve).collect()
    }

    /// One that the grader itself spells.
    pub(crate) fn known(text: &str) -> Self {
        Self(text.into())
    }

    fn resolve(written: &Text) -> Result<Self, Mistake> {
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
        position(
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
}
