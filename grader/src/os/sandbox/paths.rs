//! The Landlock rules: a program sees the paths of its policy and no others.

use std::io;

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    path_beneath_rules,
};

use super::{ConfineError, Policy, Profile};

/// Older kernels enforce the subset that they know; the seccomp filter covers `truncate` for them.
const NEWEST: ABI = ABI::V3;

pub(super) fn restrict(policy: &Policy) -> Result<(), ConfineError> {
    let plain_files = AccessFs::ReadFile
        | AccessFs::ReadDir
        | AccessFs::WriteFile
        | AccessFs::Truncate
        | AccessFs::MakeReg
        | AccessFs::RemoveFile;
    let write = match policy.profile {
        // With no subfolders, one listing measures all that a launcher has written.
        Profile::Launcher => plain_files,
        Profile::Compiler | Profile::Worker => AccessFs::from_all(NEWEST),
    };
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(
            &policy.read,
            AccessFs::from_read(NEWEST),
        ))?
        .add_rules(path_beneath_rules(&policy.write, write))?
        .add_rules(path_beneath_rules(["/dev/null"], plain_files))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err(io::Error::other("this kernel does not enforce Landlock").into());
    }
    Ok(())
}
