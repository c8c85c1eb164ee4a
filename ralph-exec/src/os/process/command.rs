//! What a command must not inherit.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Gives a command a session of its own, so that no terminal signals it or waits on it.
#[allow(unsafe_code, reason = "the standard library has no stable `setsid`")]
pub fn detach(command: &mut Command) {
    let start_session = || {
        nix::unistd::setsid()?;
        Ok(())
    };
    // SAFETY: `setsid` is async-signal-safe, and the closure touches no memory.
    unsafe { command.pre_exec(start_session) };
}

/// Takes away the variables with which an outer git command, such as one that runs a hook, would
/// point any git that this command starts at another repository.
pub fn leave_outer_git(command: &mut Command) {
    for name in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_DIRECTORY",
        "GIT_NAMESPACE",
        "GIT_PREFIX",
    ] {
        command.env_remove(name);
    }
}
