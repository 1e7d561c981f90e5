//! The seccomp filters. A refused call fails with an error, so that honest code can carry on.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::Profile;

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// All that a launcher may do without conditions: memory, files that Landlock shows it, time,
/// its own signals and threads' locks.
#[rustfmt::skip]
const LAUNCHER_MAY: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_pwrite64, SYS_sendto, SYS_openat,
    SYS_close, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2,
    SYS_getcwd, SYS_getdents64, SYS_unlinkat, SYS_ftruncate, SYS_fsync, SYS_dup, SYS_dup3,
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise,
    SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
    SYS_times, SYS_getrusage, SYS_getrandom, SYS_getpid, SYS_gettid, SYS_sched_yield, SYS_sched_getaffinity,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_futex, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq, SYS_exit, SYS_exit_group,
    // The helper needs this to become the launcher. Whatever replaces it is confined just the same.
    SYS_execve,
    // Another filter makes this one "not implemented", so that libc falls back on `clone`.
    SYS_clone3,
];

#[cfg(target_arch = "x86_64")]
const LAUNCHER_MAY_TOO: &[c_long] = &[
    SYS_arch_prctl,
    SYS_access,
    SYS_open,
    SYS_stat,
    SYS_unlink,
    SYS_dup2,
    SYS_time,
    SYS_pause,
];
#[cfg(not(target_arch = "x86_64"))]
const LAUNCHER_MAY_TOO: &[c_long] = &[];

/// Ways out of the process group, round the file rules, or into other processes.
#[rustfmt::skip]
const TOOLS_MAY_NOT: &[c_long] = &[
    SYS_setsid, SYS_setpgid, SYS_io_uring_setup, SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev,
    SYS_keyctl, SYS_add_key, SYS_request_key, SYS_bpf, SYS_perf_event_open, SYS_unshare, SYS_setns,
    SYS_mount, SYS_truncate, SYS_open_by_handle_at,
];

pub(super) fn restrict(profile: Profile) -> Result<(), seccompiler::Error> {
    let refuse = SeccompAction::Errno(EPERM as u32);
    if profile == Profile::Launcher {
        // `clone3` keeps its flags in memory, where a filter cannot tell a thread from a process.
        apply(
            always(&[SYS_clone3]),
            SeccompAction::Errno(ENOSYS as u32),
            SeccompAction::Allow,
        )?;
        return apply(launcher_rules()?, SeccompAction::Allow, refuse);
    }
    let mut rules = always(TOOLS_MAY_NOT);
    // The driver talks to its own daemons through local sockets.
    let sockets = if profile == Profile::Worker {
        vec![when(0, SeccompCmpOp::Ne, AF_UNIX as u64)?]
    } else {
        Vec::new()
    };
    rules.insert(SYS_socket, sockets);
    apply(rules, refuse, SeccompAction::Allow)
}

fn launcher_rules() -> Result<Rules, BackendError> {
    let mut rules = always(&[LAUNCHER_MAY, LAUNCHER_MAY_TOO].concat());
    let thread = CLONE_THREAD as u64;
    rules.insert(
        SYS_clone,
        vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?],
    );
    // `abort` signals its own process, whose id does not change at `exec`. A launcher that
    // suspended itself would stop its own clock.
    let argument =
        |at, op, value: u64| SeccompCondition::new(at, SeccompCmpArgLen::Dword, op, value);
    let mut own_signal = vec![argument(0, SeccompCmpOp::Eq, std::process::id().into())?];
    for signal in [SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU] {
        own_signal.push(argument(2, SeccompCmpOp::Ne, signal as u64)?);
    }
    rules.insert(SYS_tgkill, vec![SeccompRule::new(own_signal)?]);
    // Not F_SETOWN, which sends signals to another process, and no locks or leases.
    let harmless = [F_GETFD, F_SETFD, F_GETFL, F_DUPFD_CLOEXEC]
        .map(|command| when(1, SeccompCmpOp::Eq, command as u64));
    rules.insert(SYS_fcntl, harmless.into_iter().collect::<Result<_, _>>()?);
    // Reading a limit passes a null pointer for the new one.
    let null = SeccompCondition::new(2, SeccompCmpArgLen::Qword, SeccompCmpOp::Eq, 0)?;
    rules.insert(SYS_prlimit64, vec![SeccompRule::new(vec![null])?]);
    Ok(rules)
}

fn always(calls: &[c_long]) -> Rules {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn when(argument: u8, comparison: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![SeccompCondition::new(
        argument,
        SeccompCmpArgLen::Dword,
        comparison,
        value,
    )?])
}

fn apply(
    rules: Rules,
    listed: SeccompAction,
    others: SeccompAction,
) -> Result<(), seccompiler::Error> {
    let filter = SeccompFilter::new(rules, others, listed, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
