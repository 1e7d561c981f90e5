//! Patterns for PTX instructions.

use std::fmt;

use warpgrade_reference::text::joined;

use super::{Keys, Mistake, Text, position};
use crate::model::evidence::has_word;

/// Every opcode up to sm_100a. A misspelt one in a forbidden list would otherwise forbid nothing.
const OPCODES: &str = "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev \
    brkpt brx call clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma fns \
    getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar \
    min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red redux \
    rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub \
    subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 \
    vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 \
    wgmma wmma xor";

/// An opcode with some of its modifiers, such as `atom.global`, or several with `|` between them.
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
        let pattern = Self(written.get_ref().clone());
        (pattern.choices()).try_for_each(|text| Self::check(written, text))?;
        Ok(pattern)
    }

    fn choices(&self) -> impl Iterator<Item = &str> {
        self.0.split('|').map(str::trim)
    }

    fn check(written: &Text, text: &str) -> Result<(), Mistake> {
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
        Ok(())
    }

    /// Whether `mnemonic` has this opcode and, in any order, these modifiers. `shared` also stands
    /// for `shared::cta` and `shared::cluster`.
    pub fn matches(&self, mnemonic: &str) -> bool {
        self.choices().any(|choice| fits(choice, mnemonic))
    }

    /// Whether `mnemonic` meets a requirement for this, under either of PTX's names for it. A ban
    /// is only on the name that it gives, so that nothing is lost to a spelling.
    pub(crate) fn is_met_by(&self, mnemonic: &str) -> bool {
        // A bare `barrier` or `fence` may be meant for a cluster's or a proxy's.
        let is_exact = |choice: &&str| {
            choice.starts_with("membar")
                || ["sync", "red", "sc"].iter().any(|it| has_word(choice, it))
        };
        let mut exact = self.choices().filter(is_exact);
        self.matches(mnemonic)
            || exact.any(|choice| synonym(mnemonic).is_some_and(|other| fits(choice, &other)))
    }

    /// A sentence, with a space before it, that names the likest of `mnemonics`, if any is like this.
    pub(crate) fn near_match<'m>(&self, mnemonics: impl Iterator<Item = &'m String>) -> String {
        let likeness = |mnemonic: &str, choice: &str| {
            let [has, wanted] = [mnemonic, choice].map(|it| it.split('.').next().unwrap_or(it));
            let words = choice.split('.');
            let shared = words.filter(|word| has_word(mnemonic, word)).count();
            // Every kernel has some `ld`, so an opcode alone says nothing.
            let is_akin = match has == wanted {
                true => shared > 1,
                false => has.ends_with("mma") && wanted.ends_with("mma"),
            };
            is_akin.then_some(shared)
        };
        let scored = mnemonics.filter_map(|mnemonic| {
            let score = self
                .choices()
                .filter_map(|it| likeness(mnemonic, it))
                .max()?;
            Some((score, mnemonic))
        });
        (scored.max()).map_or_else(String::new, |(_, it)| format!(" The nearest is `{it}`."))
    }
}

fn fits(choice: &str, mnemonic: &str) -> bool {
    let (mut wanted, mut present) = (choice.split('.'), mnemonic.split('.'));
    wanted.next() == present.next()
        && wanted.all(|word| {
            present
                .clone()
                .any(|has| has == word || has.split("::").next() == Some(word))
        })
}

/// PTX's other name for this instruction.
fn synonym(mnemonic: &str) -> Option<String> {
    let (opcode, rest) = mnemonic.split_once('.')?;
    match opcode {
        "bar" if !has_word(rest, "warp") => Some(format!("barrier.{rest}.aligned")),
        "barrier" if !has_word(rest, "cluster") => Some(format!("bar.{rest}")),
        "membar" => Some(format!("fence.sc.{}", rest.replace("gl", "gpu"))),
        "fence" if has_word(rest, "sc") => Some(format!("membar.{}", rest.replace("gpu", "gl"))),
        _ => None,
    }
}

impl fmt::Display for InstructionPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", joined(self.choices(), "` or `"))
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
