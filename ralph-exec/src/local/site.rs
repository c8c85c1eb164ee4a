//! A worktree made ready for commands: its environment, its confinement and its dependencies.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use ralph_core::evidence::{Exit, Instrumented, Refusal};
use tempfile::TempDir;

use super::worktree::Worktree;
use super::{Halt, Work};
use crate::error::{At, Result};
use crate::project::is_dependency_file;
use crate::sandbox::Confinement;

pub struct Site<'a> {
    pub worktree: Worktree<'a>,
    pub confinement: Confinement,
    pub env: Vec<(String, String)>,
    pub temporary: TempDir,
    /// Its `RALPH_SLOT`.
    number: usize,
}

impl Site<'_> {
    /// Where runners are asked to leave their reports.
    pub fn reports(&self) -> PathBuf {
        self.temporary.path().join("reports")
    }
}

impl<'a> Work<'a> {
    /// `commit` is what the worktree holds, or is about to.
    pub fn site(
        &self,
        worktree: Worktree<'a>,
        slot: usize,
        commit: &str,
        temporary: Option<TempDir>,
    ) -> Result<Site<'a>> {
        let local = self.local;
        let create = || {
            tempfile::Builder::new().prefix(&local.run.temporary_prefix()).tempdir().at(std::env::temp_dir())
        };
        let temporary = temporary.map_or_else(create, Ok)?;
        let mut confinement = local.confinement.clone();
        confinement.writable.extend([worktree.root.clone(), temporary.path().into()]);
        let allotment = local.allotment(slot)?;
        let project = &worktree.project;
        let prepended = |name: &str, folders: &[PathBuf]| {
            let inherited = std::env::var_os(name)
                .into_iter()
                .flat_map(|paths| std::env::split_paths(&paths).collect::<Vec<_>>());
            std::env::join_paths(folders.iter().cloned().chain(inherited)).unwrap_or_default()
        };
        let mut env: Vec<(&str, OsString)> = vec![
            ("RALPH_SLOT", allotment.number.to_string().into()),
            ("RALPH_PORT_FIRST", allotment.ports.start().to_string().into()),
            ("RALPH_PORT_LAST", allotment.ports.end().to_string().into()),
            ("TMPDIR", temporary.path().into()),
            ("PATH", prepended("PATH", &[project.join(".venv/bin")])),
            // An editable install of the user's checkout must not stand in for the code under test.
            ("PYTHONPATH", prepended("PYTHONPATH", &[project.join("src"), project.clone()])),
        ];
        // Worktrees that share a target folder can pass a failing test with each other's binary.
        let has_manifest =
            local.repo.objects.resolve(&format!("{commit}:{}Cargo.toml", local.repo.prefix))?.is_some();
        let target = if has_manifest { project.join("target") } else { "target".into() };
        env.extend(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, target.clone().into())));
        let env =
            env.into_iter().map(|(name, value)| (name.into(), value.to_string_lossy().into())).collect();
        Ok(Site { worktree, confinement, env, temporary, number: allotment.number })
    }

    /// Runs the set-up command, unless it last ran here with the same number, manifests and lock files.
    pub fn set_up(&self, site: &Site, commit: &str) -> Result<(), Halt> {
        let Some(command) = self.local.commands(commit).setup else { return Ok(()) };
        let files = site.worktree.git.run(&["ls-files", "-s", "-z"])?;
        let manifests = files
            .split('\0')
            .filter(|entry| entry.split_once('\t').is_some_and(|(_, path)| is_dependency_file(path)));
        let (stamp, stamp_file) = (
            manifests.chain([command.as_str(), &site.number.to_string()]).collect::<String>(),
            site.worktree.folder.join("set-up"),
        );
        if fs::read_to_string(&stamp_file).is_ok_and(|earlier| earlier == stamp) {
            return Ok(());
        }
        _ = fs::remove_file(&stamp_file);
        let plain = Instrumented {
            command: command.clone(),
            options: vec![],
            is_runner: false,
            has_later_steps: false,
        };
        let run = self.finish(site, self.script(site, &site.confinement, &command, plain).start(None)?)?;
        if run.exit != Exit::Code(0) {
            let refusal = Refusal::of_check(&run);
            return Err(
                Refusal { reason: format!("the set-up command {}", refusal.reason), ..refusal }.into()
            );
        }
        site.worktree.keep_what_is_installed()?;
        Ok(fs::write(&stamp_file, stamp).at(&stamp_file)?)
    }
}
