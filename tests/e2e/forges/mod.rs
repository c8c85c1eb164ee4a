//! Issues in and a pull request out: against a real Gitea, and against a script of GitHub's API.

#[cfg(target_os = "linux")]
mod gitea;
mod github;
#[cfg(target_os = "linux")]
mod on_gitea;
mod on_github;
