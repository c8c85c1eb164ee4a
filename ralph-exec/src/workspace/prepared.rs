//! A worktree made ready for commands: its variables, its confinement, and a home folder, a git
//! directory and a temporary folder of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use ralph_core::CommitId;
use ralph_core::ecosystem::{self, Seed, Variable};
use ralph_core::services::Service;
use ralph_core::text::stable_hash;
use tempfile::TempDir;

use super::browser::find_browser;
use super::caches::{Caches, Filled};
use super::checkout;
use super::logins::Logins;
use super::own_home;
use super::pool::{Lease, Purpose};
use super::reservations::Reservations;
use crate::error::{AtPath, Error, Result};
use crate::git::{self, PrivateGit, Repo, Worktree};
use crate::os::files::{self, name_of};
use crate::os::sandbox::home::{self, Entry};
use crate::os::secrets::Secrets;
use crate::os::{Access, Confinement};
use crate::store::RunFolder;

/// Gives each worktree of a run the surroundings in which its commands run.
pub struct Environments {
    /// What any command of the run may do, apart from using its own worktree.
    pub confinement: Confinement,
    pub secrets: Secrets,
    pub(super) logins: Logins,
    pub(super) filled: Mutex<Filled>,
    /// `None` with no sandbox.
    private_git: Option<PrivateGit>,
    caches: PathBuf,
    siblings: BTreeSet<PathBuf>,
    /// From the top of the repository.
    imported: BTreeSet<PathBuf>,
    browser: Option<PathBuf>,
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
    pub purpose: Purpose,
    last_port: u16,
    temporary: TempDir,
}

impl Environments {
    /// `secrets` are the values of the variables that are to be hidden in any text.
    pub fn new(
        repo: &Repo,
        run: RunFolder,
        data: &Path,
        mut confinement: Confinement,
        mut secrets: Vec<String>,
    ) -> Result<Self> {
        let private_git = confinement
            .enabled
            .then(|| PrivateGit::of(repo))
            .transpose()?;
        if let Some(git) = &private_git {
            let settings = Entry::Text(git.users_settings.clone());
            confinement.home_contents.put(".gitconfig", settings);
            for path in &git.shared {
                confinement.allow(path, Access::Read);
            }
        }
        let siblings = checkout::siblings(repo)?;
        for sibling in &siblings {
            confinement.allow_without_secrets(sibling);
        }
        let browser = find_browser();
        if let Some(browser) = &browser {
            confinement.allow_program(browser);
        }
        let logins = Logins::of_user();
        secrets.extend(logins.values.iter().cloned());

        let hash = stable_hash(repo.common_dir.as_os_str().as_encoded_bytes()) as u32;
        let caches = data.join(format!("caches/{}-{hash:08x}", name_of(&repo.root)));
        let number_locks = RunFolder::parent_in(repo).join(".slots");
        Ok(Self {
            confinement,
            secrets: Secrets::new(secrets),
            logins,
            filled: Mutex::default(),
            private_git,
            siblings,
            browser,
            imported: checkout::imported_folders(repo),
            caches: std::path::absolute(caches).at(data)?,
            reservations: Reservations::new(&run.id, number_locks, data.join("ports")),
            run,
        })
    }

    pub(super) fn caches(&self, purpose: Purpose) -> Caches {
        Caches(self.caches_of(purpose))
    }

    pub fn caches_of(&self, purpose: Purpose) -> PathBuf {
        self.caches.join(purpose.name())
    }

    pub(super) fn downloads_with_logins(&self) -> bool {
        self.confinement.enabled && !self.confinement.offline && !self.logins.is_empty()
    }

    /// The worktree of `lease` holds the files of `commit`, as changes on top of `head`.
    pub fn prepare<'a>(
        &self,
        repo: &Repo,
        worktree: Worktree<'a>,
        lease: &Lease,
        commit: &CommitId,
        head: &CommitId,
    ) -> Result<PreparedWorktree<'a>> {
        let temporary = self.run.new_temporary_folder()?;
        let reservation = self.reservations.of_slot(lease.number)?;
        let mut variables = vec![
            Variable::Set("RALPH_SLOT", reservation.number.to_string()),
            Variable::Set("RALPH_PORT_FIRST", reservation.ports.start().to_string()),
            Variable::Set("RALPH_PORT_LAST", reservation.ports.end().to_string()),
            Variable::Set("TMPDIR", temporary.path().to_string_lossy().into()),
        ];
        if let Some(browser) = &self.browser {
            variables.push(Variable::Set(
                "RALPH_BROWSER",
                browser.to_string_lossy().into(),
            ));
        }
        if !self.imported.is_empty() {
            let folders = self
                .imported
                .iter()
                .map(|folder| worktree.root.join(folder));
            variables.push(Variable::PrependFolders("PYTHONPATH", folders.collect()));
        }
        let seeds = git::read_project(repo, commit, |files| {
            // These put the project's own programs first, which must never get a login.
            if lease.purpose != Purpose::Downloads {
                variables.extend(ecosystem::worktree_variables(&worktree.project, files));
                if self.downloads_with_logins() {
                    let downloads = ecosystem::downloads(files).into_iter();
                    variables.extend(downloads.flat_map(|download| download.then));
                }
            }
            ecosystem::seeds(files)
        })?;

        let mut confinement = self.confinement.clone();
        self.link_siblings(repo, &worktree, &mut confinement)?;
        if let Some(git) = &self.private_git {
            confinement.allow(&worktree.root, Access::Write);
            confinement.allow(temporary.path(), Access::Write);
            confinement.allow(git.create(repo, &worktree, head)?, Access::Write);
            confinement.allow(worktree.git_dir.join("modules"), Access::Read);
            self.give_home(&worktree, lease, &seeds, &mut confinement)?;
        }

        if let Some(home) = &confinement.home {
            variables.extend(ecosystem::home_variables(home));
        }

        let mut own = confinement.variables();
        let mut env = BTreeMap::new();
        for variable in variables {
            if let (name, Some(value)) = new_value(variable, &own)? {
                own.insert(name.into(), value.clone());
                env.insert(name.to_owned(), value);
            }
        }
        Ok(PreparedWorktree {
            worktree,
            confinement,
            env: env.into_iter().collect(),
            number: reservation.number,
            purpose: lease.purpose,
            last_port: *reservation.ports.end(),
            temporary,
        })
    }

    /// Makes `../core` lead from the worktree to where it leads from the checkout.
    fn link_siblings(
        &self,
        repo: &Repo,
        worktree: &Worktree,
        confinement: &mut Confinement,
    ) -> Result<()> {
        for sibling in &self.siblings {
            let Some(within) = repo
                .root
                .parent()
                .and_then(|above| sibling.strip_prefix(above).ok())
            else {
                continue;
            };
            let outermost = within.iter().next().expect("a sibling has a name");
            let link = worktree.root.with_file_name(outermost);
            files::remove(&link)?;
            symlink(repo.root.with_file_name(outermost), &link).at(&link)?;
            confinement.allow(worktree.root.with_file_name(within), Access::Read);
        }
        Ok(())
    }

    fn give_home(
        &self,
        worktree: &Worktree,
        lease: &Lease,
        seeds: &[Seed],
        confinement: &mut Confinement,
    ) -> Result<()> {
        let purpose = lease.purpose;
        let caches = self.caches(purpose);
        caches.create()?;
        caches.give_to(confinement);
        // The caches link to these.
        for seed in seeds.iter().filter(|seed| seed.is_immutable) {
            confinement.allow(home::of_user(seed.folder), Access::Read);
        }
        if self.downloads_with_logins() {
            let downloaded = self.caches(Purpose::Downloads);
            downloaded.create()?;
            confinement.allow(&downloaded.0, Access::Read);
        }
        if purpose == Purpose::Downloads {
            self.logins.give_to(confinement);
        }

        let home = if lease.keeps_home {
            own_home::as_it_is(worktree)?
        } else {
            own_home::emptied(worktree, &confinement.home_contents)?
        };
        confinement.allow(&home, Access::Write);
        confinement.home = Some(home);
        confinement.furnish_home()
    }
}

impl PreparedWorktree<'_> {
    /// Where runners are asked to leave their reports.
    pub fn reports(&self) -> PathBuf {
        self.temporary.path().join("reports")
    }

    /// Gives each service a port from the end of the range, and leaves the rest to other commands.
    pub fn assign_ports(&mut self, services: &[Service]) {
        self.env.retain(|(name, _)| name != "RALPH_PORT_LAST");
        let last_free = self.service_port(services.len());
        self.env
            .push(("RALPH_PORT_LAST".into(), last_free.to_string()));
        for (index, service) in services.iter().enumerate() {
            let port = self.service_port(index).to_string();
            self.env.push((service.port_variable(), port));
        }
    }

    pub fn service_port(&self, index: usize) -> u16 {
        self.last_port - index as u16
    }

    pub fn temporary(&self) -> &Path {
        self.temporary.path()
    }

    /// Where a service prints, which its agent can read too.
    pub fn service_log(&self, name: &str) -> PathBuf {
        self.temporary.path().join(format!("{name}.log"))
    }
}

/// A variable's name, and what this change makes of the value that it has in `own`.
pub(super) fn new_value(
    variable: Variable,
    own: &BTreeMap<String, String>,
) -> Result<(&'static str, Option<String>)> {
    Ok(match variable {
        Variable::Set(name, value) => (name, Some(value)),
        Variable::Remove(name) => (name, None),
        Variable::AppendOptions(name, options) => match own.get(name) {
            Some(own) => (name, Some(format!("{own} {options}").trim_start().into())),
            None => (name, Some(options)),
        },
        Variable::PrependFolders(name, mut folders) => {
            folders.extend(own.get(name).into_iter().flat_map(env::split_paths));
            let joined = env::join_paths(&folders).map_err(|_| Error::ColonInPath {
                variable: name,
                path: folders[0].clone(),
            })?;
            (name, Some(joined.to_string_lossy().into()))
        }
    })
}
