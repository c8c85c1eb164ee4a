//! The server and the repository that a git remote names.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use ralph_core::regex;
use reqwest::Url;

use crate::error::{Error, Result};
use crate::git::Git;
use crate::os::process;

const SSH_QUERY_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub struct Address {
    /// The server's front page, with no login in it. For an SSH remote, that is its host over HTTPS.
    pub site: Url,
    /// `owner/name`.
    pub repository: String,
    pub is_ssh: bool,
}

impl Address {
    pub async fn of_remote(project: &Path, remote: &str) -> Result<Self> {
        let git = Git::new(project);
        let setting = format!("remote.{remote}.url");
        let Some(as_written) = git.ask(&["config", "--get", &setting])? else {
            return Err(Error::NoRemote(remote.into()));
        };
        // `insteadOf` may spell out a short name, or lead from a forge to a mirror on disk.
        let rewritten = git.run(&["remote", "get-url", "--", remote])?;
        let Some(mut address) = Self::parse(&rewritten).or_else(|| Self::parse(&as_written)) else {
            return Err(Error::NoForge {
                remote: remote.into(),
                cause: "its URL names no server with an owner and a repository".into(),
            });
        };
        if address.is_ssh
            && let Some(host) = real_ssh_host(address.host()).await
        {
            address.site = Url::parse(&format!("https://{host}/")).unwrap_or(address.site);
        }
        Ok(address)
    }

    fn parse(remote: &str) -> Option<Self> {
        let url = match regex!(r"^([^/:]+):/?([^/].*)$").captures(remote) {
            Some(like_scp) => Url::parse(&format!("ssh://{}/{}", &like_scp[1], &like_scp[2])),
            None => Url::parse(remote),
        };
        let url = url.ok()?;
        let path = regex!(r"^(.*/)([\w.-]+/[\w.-]+?)(\.git)?/*$").captures(url.path())?;
        let (site, is_ssh) = match url.scheme() {
            "http" | "https" => (url.origin().ascii_serialization() + &path[1], false),
            "ssh" | "git+ssh" | "git" => (format!("https://{}/", url.host_str()?), true),
            _ => return None,
        };
        Some(Self {
            site: Url::parse(&site).ok()?,
            repository: path[2].into(),
            is_ssh,
        })
    }

    pub fn host(&self) -> &str {
        self.site.host_str().unwrap_or("")
    }
}

/// People with two accounts give a host another name in their SSH settings.
async fn real_ssh_host(name: &str) -> Option<String> {
    let mut command = Command::new("ssh");
    command.args(["-G", "--", name]);
    let settings = process::capture(command, None, SSH_QUERY_TIME).await.ok()?;
    let mut lines = settings.stdout.lines();
    lines
        .find_map(|line| line.strip_prefix("hostname "))
        .map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_names_a_site_and_a_repository() {
        for (remote, expected) in [
            ("https://github.com/a/b.git", "https://github.com/ a/b"),
            (
                "https://me:secret@github.com/a/b.js/",
                "https://github.com/ a/b.js",
            ),
            ("git@github.com:a/b.git", "https://github.com/ a/b"),
            ("git@host:/a/b", "https://host/ a/b"),
            ("ssh://git@host:2222/a/b.git", "https://host/ a/b"),
            ("http://host:3000/git/a/b.git", "http://host:3000/git/ a/b"),
            ("https://host/b.git", ""),
            ("/srv/a/b.git", ""),
            ("../a/b", ""),
            ("file:///srv/a/b.git", ""),
        ] {
            let found = Address::parse(remote).map(|it| format!("{} {}", it.site, it.repository));
            assert_eq!(found.unwrap_or_default(), expected, "{remote}");
        }
    }
}
