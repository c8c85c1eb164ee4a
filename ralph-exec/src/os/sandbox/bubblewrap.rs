//! The sandbox on Linux.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::view::{Access, View};

/// Found on Ralph's own `PATH`. That of a confined command starts in its worktree.
static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| which::which("bwrap").unwrap_or("bwrap".into()));

/// Leads to the command's own home folder, whichever that is.
pub const HOME_LINK: &str = "/ralph-home";

/// Add the program and its arguments to it.
pub fn command(view: &View, home: Option<&Path>, is_offline: bool) -> Command {
    let mut command = Command::new(&*PROGRAM);
    command.args(["--dev", "/dev", "--proc", "/proc"]);
    command.args(["--tmpfs", "/tmp", "--tmpfs", "/var/tmp"]);
    // Its own process namespace keeps it from reading keys out of other processes.
    command.args(["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]);
    if is_offline {
        command.arg("--unshare-net");
    }
    for (path, access) in view.rules() {
        match access {
            Access::Read => command.arg("--ro-bind-try").arg(path),
            Access::Write => command.arg("--bind-try").arg(path),
            Access::Hidden if path.is_dir() => command.arg("--tmpfs"),
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]),
        };
        command.arg(path);
    }
    for (place, target) in view.hidden_links() {
        command.arg("--symlink").args([target, place]);
    }
    if let Some(home) = home {
        command.arg("--symlink").arg(home).arg(HOME_LINK);
    }
    // A write to a folder that is not there must fail, and not vanish.
    command.args(["--remount-ro", "/", "--"]);
    command
}
