//! A worktree made ready for commands: its variables, its confinement and its temporary folder.

use std::env;
use std::path::{Path, PathBuf};

use ralph_core::CommitId;
use ralph_core::ecosystem::{self, Variable};
use tempfile::TempDir;

use super::reservations::Reservations;
use crate::error::{Error, Result};
use crate::git::{self, Repo, Worktree};
use crate::os::Confinement;
use crate::store::RunFolder;

/// Gives each worktree of a run the surroundings in which its commands run.
pub struct Environments {
    /// What any command of the run may do, apart from writing its own worktree.
    pub confinement: Confinement,
    run: RunFolder,
    reservations: Reservations,
}

pub struct PreparedWorktree<'a> {
    pub worktree: Worktree<'a>,
    pub confinement: Confinement,
    /// The variables for everything that runs in it.
    pub env: Vec<(String, String)>,
    /// Its `RALPH_SLOT`.
    pub number: usize,
    temporary: TempDir,
}

impl Environments {
    pub fn new(repo: &Repo, run: RunFolder, data: &Path, mut confinement: Confinement) -> Self {
        confinement.needed.push(repo.common_dir.clone());
        confinement.needed.push(data.into());
        let users_secrets = repo.project_dir().join(".env");
        if users_secrets.is_file() {
            confinement.hidden.push(users_secrets);
        }
        let number_locks = RunFolder::parent_in(repo).join(".slots");
        Self {
            confinement,
            reservations: Reservations::new(&run.id, number_locks, data.join("ports")),
            run,
        }
    }

    /// `commit` is what the worktree in the pool's slot number `slot` holds.
    pub fn prepare<'a>(
        &self,
        repo: &Repo,
        worktree: Worktree<'a>,
        slot: usize,
        commit: &CommitId,
    ) -> Result<PreparedWorktree<'a>> {
        let temporary = self.run.new_temporary_folder()?;
        let mut confinement = self.confinement.clone();
        confinement.writable.push(worktree.root.clone());
        confinement.writable.push(temporary.path().into());

        let reservation = self.reservations.of_slot(slot)?;
        let mut variables = vec![
            Variable::Set("RALPH_SLOT", reservation.number.to_string()),
            Variable::Set("RALPH_PORT_FIRST", reservation.ports.start().to_string()),
            Variable::Set("RALPH_PORT_LAST", reservation.ports.end().to_string()),
            Variable::Set("TMPDIR", temporary.path().to_string_lossy().into()),
        ];
        variables.extend(git::read_project(repo, commit, |files| {
            ecosystem::worktree_variables(&worktree.project, files)
        })?);
        let mut env = vec![];
        for variable in variables {
            if let (name, Some(value)) = new_value(variable)? {
                env.push((name.to_owned(), value));
            }
        }
        Ok(PreparedWorktree {
            worktree,
            confinement,
            env,
            number: reservation.number,
            temporary,
        })
    }
}

impl PreparedWorktree<'_> {
    /// Where runners are asked to leave their reports.
    pub fn reports(&self) -> PathBuf {
        self.temporary.path().join("reports")
    }
}

/// A variable's name, and what this change makes of the value that this process has for it.
pub(super) fn new_value(variable: Variable) -> Result<(&'static str, Option<String>)> {
    Ok(match variable {
        Variable::Set(name, value) => (name, Some(value)),
        Variable::Remove(name) => (name, None),
        Variable::AppendOptions(name, options) => match env::var(name) {
            Ok(own) => (name, Some(format!("{own} {options}").trim_start().into())),
            Err(_) => (name, Some(options)),
        },
        Variable::PrependFolders(name, mut folders) => {
            if let Some(own) = env::var_os(name) {
                folders.extend(env::split_paths(&own));
            }
            let joined = env::join_paths(&folders).map_err(|_| Error::ColonInPath {
                variable: name,
                path: folders[0].clone(),
            })?;
            (name, Some(joined.to_string_lossy().into()))
        }
    })
}
