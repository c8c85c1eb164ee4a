//! The sandbox on macOS.

use std::path::Path;
use std::process::Command;

use super::view::{Access, View};

/// What any program needs. Apple Events, Launch Services and the keychain are left out: the first
/// two start programs that are not confined.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl (subpath "/dev"))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.cfprefsd.daemon")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership"))
; mktemp and xcrun ignore TMPDIR.
(allow file-read* file-write*
  (regex #"^/private/var/folders/[^/]+/[^/]+/T/(tmp\.|xcrun_db)"))
"#;

const ONLINE: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.trustd.agent"))
"#;

/// Every outbound connection starts at a local address, so only its far end can tell them apart.
const OFFLINE: &str = r#"(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

/// Add the program and its arguments to it.
pub fn command(view: &View, is_offline: bool) -> Command {
    let mut command = Command::new("/usr/bin/sandbox-exec");
    command.args(["-p", &profile(view, is_offline)]);
    command
}

/// Of two rules that match, the later holds.
fn profile(view: &View, is_offline: bool) -> String {
    let mut profile = [BASE, if is_offline { OFFLINE } else { ONLINE }].concat();
    for (path, access) in view.rules() {
        let path = subpath(path);
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {path})\n"),
            Access::Read => format!("(allow file-read* {path})\n(deny file-write* {path})\n"),
            Access::Write => {
                format!("(allow file-read* file-write* network-bind network-outbound {path})\n")
            }
        };
    }
    profile
}

fn subpath(path: &Path) -> String {
    let quoted = serde_json::Value::from(path.to_string_lossy());
    format!("(subpath {quoted})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_starts_from_nothing_and_offline_reaches_only_loopback() {
        let mut view = View::default();
        view.set(Path::new("/usr/bin"), Access::Hidden);
        view.set(Path::new("/usr"), Access::Read);
        let profile = profile(&view, true);

        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        let outbound = profile.lines().filter(|rule| rule.contains("outbound"));
        assert_eq!(
            Vec::from_iter(outbound),
            [r#"(allow network-outbound (remote ip "localhost:*"))"#]
        );
        assert!(profile.ends_with("(deny file-read-data file-write* (subpath \"/usr/bin\"))\n"));
    }
}
