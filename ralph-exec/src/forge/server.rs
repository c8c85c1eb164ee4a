//! Which kind of forge an address is on, and which token may be sent there.

use std::env;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::Address;
use super::api::{Api, Patience};
use crate::error::{Error, Result};
use crate::os::process;
use crate::os::sandbox::own_variables;
use crate::run::Options;

const GITHUB_API: &str = "https://api.github.com/";
const GH_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    GitHub,
    Gitea,
}

/// It is kept with a run, so it holds no token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Server {
    pub kind: Kind,
    pub host: String,
    pub api: String,
}

impl Server {
    /// No token is sent to find this out.
    pub async fn of(remote: &str, address: &Address, patience: Option<Patience>) -> Result<Self> {
        let server = |kind, host: &str, api: String| Self {
            kind,
            host: host.into(),
            api,
        };
        let host = address.host();
        if is_github_com(host) {
            return Ok(server(Kind::GitHub, "github.com", GITHUB_API.into()));
        }
        if let Some(api) = variable("GITHUB_API_URL").filter(|api| is_api_of(api, host)) {
            return Ok(server(Kind::GitHub, host, api));
        }

        let no_forge = |cause: String| Error::NoForge {
            remote: remote.into(),
            cause,
        };
        let mut site = address.site.to_string();
        if let Some(stated) = variable("GITEA_URL") {
            let stated = format!("{}/", stated.trim_end_matches('/'));
            if !address.is_ssh && stated != site {
                return Err(no_forge(format!(
                    "it is at {site}, and GITEA_URL names another server"
                )));
            }
            site = stated;
        }
        let gitea = format!("{site}api/v1");
        // One that is only for those who are signed in says so.
        let is_gitea =
            |answer: &str| answer.contains("\"version\"") || answer.contains("signed in user");
        match ask(&gitea, "version", patience).await {
            Ok(answer) if is_gitea(&answer) => return Ok(server(Kind::Gitea, host, gitea)),
            Ok(_) => {}
            Err(error) if address.is_ssh => {
                return Err(no_forge(format!(
                    "{error}. If it is a Gitea, set GITEA_URL to its front page"
                )));
            }
            Err(error) => return Err(error),
        }
        if is_own_github(host) {
            return Ok(server(Kind::GitHub, host, format!("{site}api/v3")));
        }
        Err(no_forge(format!(
            "{site} is no Gitea. If it is a GitHub Enterprise Server, set GH_HOST to {host}"
        )))
    }

    pub async fn token(&self) -> Result<String> {
        let missing = |cure| Error::NoForgeToken {
            host: self.host.clone(),
            cure,
        };
        match (token_variable(self.kind, &self.host), self.kind) {
            (Some(token), _) => Ok(token),
            (None, Kind::Gitea) => Err(missing("Set GITEA_TOKEN")),
            (None, Kind::GitHub) => {
                let token = token_of_gh(&self.host).await;
                token.ok_or_else(|| missing("Set GITHUB_TOKEN, or run `gh auth login`"))
            }
        }
    }
}

/// What a server says to a request with no token, be it a refusal.
async fn ask(api: &str, path: &str, patience: Option<Patience>) -> Result<String> {
    let api = Api::new(api, None, Duration::ZERO, patience)?;
    match api.get::<Value>(api.url(path)).await {
        Ok(answer) => Ok(answer.to_string()),
        Err(Error::ForgeRefused { message, .. } | Error::Forge(message)) => Ok(message),
        Err(error) => Err(error),
    }
}

fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn is_github_com(host: &str) -> bool {
    matches!(host, "github.com" | "www.github.com" | "ssh.github.com")
}

fn is_api_of(api: &str, host: &str) -> bool {
    let api = Url::parse(api).ok();
    let api_host = api.as_ref().and_then(Url::host_str);
    api_host.is_some_and(|named| named == host || named.strip_prefix("api.") == Some(host))
}

/// Many people always have GITHUB_TOKEN set, and it must not go to whichever host a clone is from.
fn is_own_github(host: &str) -> bool {
    let is_loopback = matches!(host, "localhost" | "127.0.0.1" | "[::1]");
    is_loopback || variable("GH_HOST").is_some_and(|named| named.eq_ignore_ascii_case(host))
}

/// In the order in which `gh` reads them.
fn token_variable(kind: Kind, host: &str) -> Option<String> {
    let names: &[&str] = match kind {
        Kind::Gitea => &["GITEA_TOKEN"],
        Kind::GitHub if is_github_com(host) => &["GH_TOKEN", "GITHUB_TOKEN"],
        Kind::GitHub => &["GH_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
    };
    names.iter().find_map(|name| variable(name))
}

async fn token_of_gh(host: &str) -> Option<String> {
    let mut command = Command::new("gh");
    command.args(["auth", "token", "--hostname", host]);
    let answer = process::capture(command, None, GH_TIME).await.ok()?;
    let token = answer.stdout.trim();
    (answer.succeeded() && !token.is_empty()).then(|| token.into())
}

/// Fails if `options` would give an agent or a check the token for the forge of `origin`, under
/// whatever name. A run that reads a stranger's text must not.
pub async fn require_private_token(project: &Path, options: &Options) -> Result<()> {
    let origin = Address::of_remote(project, "origin").await.ok();
    let host = origin.as_ref().map_or("", Address::host);
    let is_stated_github = variable("GITHUB_API_URL").is_some_and(|api| is_api_of(&api, host));
    let mut tokens = vec![];
    if origin.is_none() || is_github_com(host) || is_own_github(host) || is_stated_github {
        tokens.extend(token_variable(Kind::GitHub, host));
    }
    if !is_github_com(host) {
        tokens.extend(token_variable(Kind::Gitea, host));
    }
    for (name, value) in own_variables() {
        if tokens.iter().any(|token| value.contains(token)) && options.passes_on(&name) {
            return Err(Error::ForgeTokenExposed(name));
        }
    }
    Ok(())
}
