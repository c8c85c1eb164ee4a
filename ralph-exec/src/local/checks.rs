//! Running the checks on a tree, and never twice on the same one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_core::evidence::{CheckRun, Exit, Suite, instrument, read_report};
use ralph_core::text::stable_hash;
use tempfile::TempDir;
use tokio::runtime::Handle;

use super::pool::{Lease, Purpose};
use super::shell::{Script, Shell, Spare};
use super::site::Site;
use super::worktree::Worktree;
use super::{Halt, Work};
use crate::error::{At, Result};
use crate::registry::{entries, read_json};
use crate::sandbox::under_home;

const MAX_REPORT_BYTES: u64 = 16 << 20;
/// Where runners leave JUnit files by default, besides `$RALPH_REPORTS`.
const REPORT_PLACES: [&str; 6] = [
    "junit.xml",
    "test-results.xml",
    "test-results",
    "test-reports",
    "target/surefire-reports",
    "build/test-results/test",
];

/// A run, and what was flaky in it.
type Stored = (CheckRun, Vec<String>);

/// The checks on one tree.
#[derive(Default)]
pub struct Checked {
    pub suite: Suite,
    pub flaky: Vec<String>,
}

impl<'a> Work<'a> {
    /// Runs `commands` on `commit`. One that fails runs once more if `may_be_flaky` says so.
    pub fn check(
        &self,
        commit: &str,
        commands: &[String],
        may_be_flaky: &dyn Fn(&CheckRun) -> bool,
    ) -> Result<Checked, Halt> {
        let tree = self.local.repo.objects.tree_of(commit)?;
        let (mut place, mut checked) = (None::<(Site, Lease)>, Checked::default());
        for command in commands {
            let stored = self.result_file(&tree, command);
            if let Some((run, flaky)) = read_json::<Stored>(&stored) {
                checked.suite.0.push(run);
                checked.flaky.extend(flaky);
                continue;
            }
            let (site, lease, shell) = match place.take() {
                Some((site, lease)) => {
                    self.script_for(&site, commit, command).start(None).map(|shell| (site, lease, shell))?
                }
                None => self.prepare(commit, command)?,
            };
            let (mut run, mut flaky) = (self.run_check(&site, shell)?, vec![]);
            if !run.is_clean() && run.exit != Exit::TimedOut && may_be_flaky(&run) {
                // Nothing that the first run left may be what makes the second pass.
                site.worktree.reset(commit, commit)?;
                _ = empty(&site.temporary);
                (run, flaky) = run
                    .with_rerun(self.run_check(&site, self.script_for(&site, commit, command).start(None)?)?);
            }
            if run.exit != Exit::TimedOut {
                _ = serde_json::to_vec(&(&run, &flaky)).map(|json| fs::write(&stored, json));
            }
            checked.suite.0.push(run);
            checked.flaky.extend(flaky);
            place = Some((site, lease));
        }
        if let Some((site, lease)) = place {
            self.leave(site, lease, commit);
        }
        Ok(checked)
    }

    /// What is known of the run's checks on `commit`, without running any.
    pub fn stored_suite(&self, commit: &str) -> Result<Suite> {
        let tree = self.local.repo.objects.tree_of(commit)?;
        let stored = |command: &String| Some(read_json::<Stored>(&self.result_file(&tree, command))?.0);
        Ok(Suite(self.job.checks.iter().filter_map(stored).collect()))
    }

    fn result_file(&self, tree: &str, command: &str) -> PathBuf {
        self.local.results().join(format!("{tree}-{:x}", stable_hash(command)))
    }

    /// A worktree with `commit`, and a shell that is ready to run `command` there.
    fn prepare(&self, commit: &str, command: &str) -> Result<(Site<'a>, Lease<'a>, Shell), Halt> {
        let mut lease = self.local.pool.lease(Purpose::Checks, "", usize::MAX);
        let (worktree, spare) = match Worktree::tidied(self.local, &mut lease) {
            Some((worktree, tidied)) if worktree.advance(&tidied.commit, commit, commit) => {
                (worktree, tidied.spare)
            }
            _ => (Worktree::at(self.local, &lease.folder, commit, commit)?, None),
        };
        let (shell, temporary) = spare.map(|Spare { shell, temporary }| (shell, temporary)).unzip();
        let site = self.site(worktree, lease.number, commit, temporary)?;
        self.set_up(&site, commit)?;
        let shell = self.script_for(&site, commit, command).start(shell)?;
        Ok((site, lease, shell))
    }

    /// Has the slot made ready for the next check, in the background.
    fn leave(&self, site: Site, mut lease: Lease, commit: &str) {
        let script = self.job.checks.first().map(|command| self.script_for(&site, commit, command));
        let runtime = Handle::current();
        site.worktree.tidy(&mut lease, commit, move || {
            let _runtime = runtime.enter();
            empty(&site.temporary).ok()?;
            Some(Spare { shell: script?.start(None).ok()?, temporary: site.temporary })
        });
    }

    fn script_for(&self, site: &Site, commit: &str, command: &str) -> Script {
        let repo = &self.local.repo;
        let read = |path: &str| repo.objects.file(commit, &repo.to_repo(path));
        let mut confinement = site.confinement.clone();
        // It may hold a registry's token, which only installing needs.
        confinement.hidden.push(under_home(".npmrc"));
        self.script(
            site,
            &confinement,
            command,
            instrument(command, &read, &site.reports().to_string_lossy()),
        )
    }

    fn run_check(&self, site: &Site, shell: Shell) -> Result<CheckRun> {
        let (project, reports) = (&site.worktree.project, site.reports());
        _ = fs::remove_dir_all(&reports);
        fs::create_dir(&reports).at(&reports)?;
        // A runner may leave its previous report in place after a failed build.
        let stale = report_files(project, &reports);
        let mut run = self.finish(site, shell)?;
        let has_own_results = !run.results.is_empty();
        for (path, _) in report_files(project, &reports).iter().filter(|file| !stale.contains(file)) {
            if path.starts_with(&reports) || (!has_own_results && entries(&reports).is_empty()) {
                read_report(
                    &String::from_utf8_lossy(&fs::read(path).at(path)?),
                    &project.to_string_lossy(),
                    &mut run.results,
                );
            }
        }
        Ok(run)
    }
}

/// Keeps the folder itself, so that nobody else can take its name.
fn empty(folder: &TempDir) -> std::io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| {
        let path = entry?.path();
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path))
    })
}

fn report_files(project: &Path, reports: &Path) -> Vec<(PathBuf, SystemTime)> {
    let places = REPORT_PLACES
        .iter()
        .map(|place| project.join(place))
        .flat_map(|place| entries(&place).into_iter().chain([place]));
    let candidates =
        places.filter(|path| path.extension().is_some_and(|end| end == "xml")).chain(entries(reports));
    let stamped = |path: PathBuf| {
        let file = path
            .symlink_metadata()
            .ok()
            .filter(|file| file.is_file() && (1..=MAX_REPORT_BYTES).contains(&file.len()))?;
        Some((path, file.modified().ok()?))
    };
    candidates.filter_map(stamped).collect()
}
