//! A forge with a token, and the requests that are the same on all of them.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use ralph_core::CommitId;
use reqwest::Url;
use serde::Deserialize;

use super::address::Address;
use super::api::{Api, Patience, unless_refused};
use super::gitea::Gitea;
use super::github::GitHub;
use super::interface::Forge;
use super::resources::{Pull, Repository, User};
use super::server::{Kind, Server};
use crate::error::Result;

/// GitHub asks for this between requests that write.
const GITHUB_WRITE_GAP: Duration = Duration::from_secs(1);

pub struct Connection {
    pub server: Server,
    pub forge: Box<dyn Forge>,
    pub token: String,
    /// By repository and login.
    maintainers: Mutex<HashMap<(String, String), bool>>,
}

impl Connection {
    pub async fn to(server: Server, patience: Option<Patience>) -> Result<Self> {
        let token = server.token().await?;
        let api = |write_gap| Api::new(&server.api, Some(&token), write_gap, patience);
        let forge: Box<dyn Forge> = match server.kind {
            Kind::GitHub => Box::new(GitHub(api(GITHUB_WRITE_GAP)?)),
            Kind::Gitea => Box::new(Gitea(api(Duration::ZERO)?)),
        };
        Ok(Self {
            server,
            forge,
            token,
            maintainers: Mutex::default(),
        })
    }

    /// The forge that a git remote names, and its repository there.
    pub async fn to_remote(
        project: &Path,
        remote: &str,
        patience: Patience,
    ) -> Result<(Self, Repository)> {
        let address = Address::of_remote(project, remote).await?;
        let server = Server::of(remote, &address, Some(patience)).await?;
        let connection = Self::to(server, Some(patience)).await?;
        let repository = connection
            .api()
            .get(connection.url(&address.repository))
            .await?;
        Ok((connection, repository))
    }

    pub fn api(&self) -> &Api {
        self.forge.api()
    }

    /// `path` begins with a repository's `owner/name`.
    pub fn url(&self, path: &str) -> Url {
        self.api().url(&format!("repos/{path}"))
    }

    pub async fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.api()
            .get(self.url(&format!("{repository}/pulls/{number}")))
            .await
    }

    /// Where a branch is, if there is one to ask for and the repository has it.
    pub async fn tip(
        &self,
        repository: &Repository,
        branch: Option<&str>,
    ) -> Result<Option<CommitId>> {
        #[derive(Deserialize)]
        struct Branch {
            commit: Commit,
        }
        #[derive(Deserialize)]
        struct Commit {
            #[serde(alias = "id")]
            sha: CommitId,
        }

        let Some(branch) = branch else {
            return Ok(None);
        };
        let url = self.url(&format!("{}/branches/{branch}", repository.full_name));
        Ok(self
            .api()
            .find::<Branch>(url)
            .await?
            .map(|found| found.commit.sha))
    }

    /// Whose the token is. Not every token may ask that.
    pub async fn own_login(&self) -> Result<Option<String>> {
        let user = self.api().get::<User>(self.api().url("user")).await;
        Ok(unless_refused(user)?.map(|user| user.login))
    }

    /// A maintainer is whoever may push.
    pub async fn is_maintainer(&self, repository: &str, user: &User) -> Result<bool> {
        if user.login.is_empty() {
            return Ok(false);
        }
        let key = (repository.to_owned(), user.login.clone());
        if let Some(known) = self.maintainers.lock().get(&key) {
            return Ok(*known);
        }
        let may_push = self.forge.may_push(repository, &user.login).await?;
        self.maintainers.lock().insert(key, may_push);
        Ok(may_push)
    }
}
