//! Reaching a server, by Temporal's own settings.

use std::env;
use std::error::Error as StdError;
use std::path::PathBuf;
use std::time::Duration;

use temporalio_client::errors::ClientConnectError;
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{Connection, ConnectionOptions, RetryOptions};
use temporalio_common::envconfig::{DataSource, load_client_config_profile};

use super::client::Client;
use crate::error::{Error, Result};

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// A Temporal server, and the login for it.
#[derive(Clone)]
pub struct Server {
    options: ConnectionOptions,
    namespace: String,
    secret_files: Vec<PathBuf>,
    /// Whether it is used even if it lets anybody in. Agents' commands could then reach it too,
    /// and forge results.
    pub may_lack_login: bool,
}

impl Server {
    /// The one that the `TEMPORAL_*` variables and `temporal.toml` name.
    pub fn from_environment() -> Result<Self> {
        let profile = load_client_config_profile(Default::default(), None).map_err(not_valid)?;
        let mut secret_files = Vec::from_iter(env::var_os("TEMPORAL_CONFIG_FILE").map(Into::into));
        let key = profile.tls.as_ref().and_then(|tls| tls.client_key.as_ref());
        if let Some(DataSource::Path(key)) = key {
            secret_files.push(key.into());
        }
        let namespace = profile.namespace.clone().unwrap_or("default".into());
        let mut options = ConnectionOptions::try_from(profile).map_err(not_valid)?;
        // Each caller knows for how long its call is worth repeating.
        options.retry_options = RetryOptions::no_retries();
        options.connect_timeout = Some(CONNECT_TIME);
        options.dns_load_balancing = None;
        Ok(Self {
            options,
            namespace,
            secret_files,
            may_lack_login: false,
        })
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        let target = &self.options.target;
        let host = target.host_str().unwrap_or("");
        format!("{host}:{}", target.port_or_known_default().unwrap_or(0))
    }

    /// The files that hold the login.
    pub(crate) fn secret_files(&self) -> &[PathBuf] {
        &self.secret_files
    }

    pub(super) async fn connect(&self) -> Result<Client> {
        let client = self.open(self.options.clone()).await?;
        if !self.may_lack_login && self.lets_anybody_in().await? {
            return Err(Error::ServerWithoutLogin(self.address()));
        }
        Ok(client)
    }

    /// A server may take a login without demanding one, so it is tried with none.
    async fn lets_anybody_in(&self) -> Result<bool> {
        let mut anonymous = self.options.clone();
        anonymous.api_key = None;
        anonymous.headers = None;
        let tls = anonymous.tls_options.as_mut();
        let certificate = tls.and_then(|tls| tls.client_tls_options.take());
        match self.open(anonymous).await {
            Ok(_) => Ok(true),
            Err(Error::ServerRefused { .. }) => Ok(false),
            // A server that misses a certificate simply hangs up.
            Err(_) if certificate.is_some() => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Makes a real call too, since servers describe themselves to anybody.
    async fn open(&self, options: ConnectionOptions) -> Result<Client> {
        let client = match Connection::connect(options).await {
            Ok(connection) => Client::new(connection, self.namespace.clone()),
            Err(ClientConnectError::SystemInfoCallError(status)) => return Err(self.error(&status)),
            Err(error) => return Err(self.unreachable(&error)),
        };
        match client.pollers().await {
            Ok(_) => Ok(client),
            Err(status) => Err(self.error(&status)),
        }
    }

    pub(super) fn error(&self, status: &Status) -> Error {
        match status.code() {
            Code::Unauthenticated
            | Code::PermissionDenied
            | Code::NotFound
            | Code::InvalidArgument
            | Code::Unimplemented => Error::ServerRefused {
                address: self.address(),
                cause: status.message().trim_end_matches('.').into(),
            },
            _ if let Some(source) = status.source() => self.unreachable(source),
            _ => Error::ServerUnreachable {
                address: self.address(),
                cause: status.message().into(),
            },
        }
    }

    /// The innermost cause is the one that says anything, such as "connection refused".
    fn unreachable(&self, mut error: &dyn StdError) -> Error {
        while let Some(source) = error.source() {
            error = source;
        }
        Error::ServerUnreachable {
            address: self.address(),
            cause: error.to_string(),
        }
    }
}

/// Only the first line is kept, since a parser goes on to quote the file, which may hold a key.
fn not_valid(error: impl ToString) -> Error {
    let error = error.to_string();
    Error::Unready {
        cause: format!(
            "Temporal's settings cannot be used: {}",
            error.lines().next().unwrap_or("")
        ),
        cure: "Mend the TEMPORAL_* variables or temporal.toml".into(),
    }
}
