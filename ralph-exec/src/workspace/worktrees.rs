//! A run's worktrees: giving one the files of a commit, and saving its work before it is reused.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use ralph_core::evidence::TestPaths;
use ralph_core::{CommitId, ProjectPath, ecosystem, regex};
use regex::Captures;

use super::beside::SET_UP_OUTPUTS;
use super::pool::Pool;
use super::snapshot::{Occupant, Snapshot, SnapshotRules, snapshot};
use super::warm_start::{Paths, Portable, Template};
use crate::error::{AtPath, BestEffort, Error, Result};
use crate::git::{self, Repo, Worktree};
use crate::model::{JobId, LeftOut};
use crate::os::files;
use crate::os::secrets::Secrets;
use crate::store::RunFolder;

/// Where claude's sandbox keeps its own files.
const AGENT_SCRATCH: &str = ".cc-writes";

/// Which ignored files survive when a worktree is reset. Each spares those before it too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Spared {
    /// The tools' caches, and what the user's `keep` names.
    Caches,
    /// The dependencies that were installed from the manifests.
    Installs,
    /// Whatever else the set-up command made.
    SetUpOutputs,
}

pub struct Worktrees {
    pub pool: Pool,
    repo: Arc<Repo>,
    run: RunFolder,
    /// The user's patterns for ignored paths that survive between tasks.
    keep: Vec<String>,
    /// Ignored files of the user's checkout that each worktree gets a copy of.
    copy: BTreeSet<ProjectPath>,
    secrets: Secrets,
    /// Git's own locks do not survive several worktrees being added at once.
    creating: Mutex<()>,
}

impl Worktrees {
    pub fn new(
        repo: Arc<Repo>,
        run: RunFolder,
        root: PathBuf,
        max_agents: usize,
        keep: Vec<String>,
        copy: BTreeSet<ProjectPath>,
        secrets: Secrets,
    ) -> Self {
        Self {
            // Each agent may have a task at the red gate, whose slot waits for its return.
            pool: Pool::new(root, 2 * max_agents),
            repo,
            run,
            keep,
            copy,
            secrets,
            creating: Mutex::default(),
        }
    }

    pub fn find(&self, folder: &Path) -> Result<Option<Worktree<'_>>> {
        Worktree::find(&self.repo, folder)
    }

    /// A worktree in `folder` with the files of `commit`, and `head` as its `HEAD`. Any work that
    /// it holds must have been saved.
    pub fn check_out(
        &self,
        folder: &Path,
        commit: &CommitId,
        head: &CommitId,
    ) -> Result<Worktree<'_>> {
        self.check_out_after(&|_| (), folder, commit, head)
    }

    /// The same for agents and checks, whose new worktrees start warm. `caches` has their downloads.
    pub fn check_out_warm(
        &self,
        folder: &Path,
        caches: PathBuf,
        commit: &CommitId,
        head: &CommitId,
    ) -> Result<Worktree<'_>> {
        let folder = folder.to_owned();
        let own = Paths { folder, caches };
        let warm_up = |new: &Worktree| {
            let template = Template::in_pool(self.pool.root());
            template.copy_to(new, &own).or_warn("start a worktree warm");
        };
        self.check_out_after(&warm_up, &own.folder, commit, head)
    }

    fn check_out_after(
        &self,
        if_new: &dyn Fn(&Worktree),
        folder: &Path,
        commit: &CommitId,
        head: &CommitId,
    ) -> Result<Worktree<'_>> {
        if let Some(worktree) = self.find(folder)? {
            match self.reset(&worktree, commit, head, Spared::SetUpOutputs) {
                Ok(()) => return Ok(worktree),
                Err(error) => tracing::warn!(?folder, %error, "making this worktree anew"),
            }
        }
        let worktree = {
            let _one_at_a_time = self.creating.lock();
            Worktree::create(&self.repo, folder, head)?
        };
        if_new(&worktree);
        self.reset(&worktree, commit, head, Spared::SetUpOutputs)?;
        Ok(worktree)
    }

    /// Nothing else survives. Code could otherwise pass on a file that is in no commit.
    pub fn reset(
        &self,
        worktree: &Worktree,
        commit: &CommitId,
        head: &CommitId,
        spared: Spared,
    ) -> Result<()> {
        worktree.reset(commit, head, &self.spared_patterns(worktree, spared)?)?;
        for path in &self.copy {
            copy_in(&self.repo.project_dir().join(path.as_str()), worktree, path)?;
        }
        Ok(())
    }

    fn spared_patterns(&self, worktree: &Worktree, spared: Spared) -> Result<Vec<String>> {
        let mut of_ecosystems = ecosystem::places(|places| places.kept);
        if spared >= Spared::Installs {
            of_ecosystems.extend(ecosystem::places(|places| places.installed));
        }
        let mut patterns = self.patterns(of_ecosystems);
        if spared >= Spared::SetUpOutputs {
            patterns.extend(set_up_patterns(worktree)?);
        }
        Ok(patterns)
    }

    /// Spares what the set-up command has just made from later cleaning. Says whether that is
    /// anything more than caches and installs.
    pub(super) fn remember_set_up_outputs(&self, worktree: &Worktree) -> Result<bool> {
        let outputs = self.outputs(worktree, Spared::Installs)?;
        let literal =
            |path: &String| format!("/{}\n", regex!(r"[*?\[\\]").replace_all(path, r"\$0"));
        let list = worktree.folder.join(SET_UP_OUTPUTS);
        fs::write(&list, outputs.iter().map(literal).collect::<String>()).at(&list)?;
        Ok(!outputs.is_empty())
    }

    /// The files and folders that commands have made, apart from the `spared` and tools' litter.
    pub fn outputs(&self, worktree: &Worktree, spared: Spared) -> Result<Vec<String>> {
        let mut patterns = self.spared_patterns(worktree, spared)?;
        patterns.extend(self.patterns(ecosystem::places(|places| places.generated)));
        self.untracked(worktree, &[], &patterns)
    }

    /// What a new worktree could start with. The installs include what else the set-up command made,
    /// and are of use only whole.
    pub(super) fn portable(&self, worktree: &Worktree) -> Result<Portable> {
        let portable = ecosystem::places(|places| places.portable);
        let split = |patterns: Vec<&str>| {
            let (movable, fixed) = patterns.into_iter().partition(|it| portable.contains(it));
            (self.in_project(movable), self.in_project(fixed))
        };
        let (kept, _) = split(ecosystem::places(|places| places.kept));
        let (mut installed, fixed) = split(ecosystem::places(|places| places.installed));
        installed.extend(set_up_patterns(worktree)?);

        // Git lists a folder that holds nothing else, and then what is in it too.
        let mut listed: Vec<String> = vec![];
        let mut matching = |patterns: &[String]| -> Result<Vec<String>> {
            let earlier = listed.len();
            for path in self.untracked(worktree, &["-i"], patterns)? {
                if !listed
                    .iter()
                    .any(|outer| Path::new(&path).starts_with(outer))
                {
                    listed.push(path);
                }
            }
            Ok(listed[earlier..].into())
        };
        let (caches, mut installs) = (matching(&kept)?, matching(&installed)?);
        if !installs.is_empty() && !matching(&fixed)?.is_empty() {
            installs.clear();
        }
        Ok(Portable { caches, installs })
    }

    fn untracked(
        &self,
        worktree: &Worktree,
        flags: &[&str],
        patterns: &[String],
    ) -> Result<Vec<String>> {
        let mut args = vec![
            "ls-files",
            "-z",
            "-o",
            "--directory",
            "--no-empty-directory",
        ];
        args.extend(flags);
        for pattern in patterns {
            args.extend(["-x", pattern]);
        }
        let listing = worktree.git.run(&args)?;
        let is_copy = |path: &&str| self.copies(&self.repo.project.to_project(&(*path).into()));
        Ok(listing
            .split_terminator('\0')
            .filter(|path| !is_copy(path))
            .map(String::from)
            .collect())
    }

    /// Whether each worktree gets this file of the checkout, or something in this folder.
    pub fn copies(&self, path: &ProjectPath) -> bool {
        // A folder's files come straight after it in the set.
        let next = self.copy.range(path.clone()..).next();
        next.is_some_and(|copied| {
            copied == path || (path.ends_with('/') && copied.starts_with(&**path))
        })
    }

    /// What was copied in is for the checks, and may hold secrets.
    pub fn remove_copies(&self, worktree: &Worktree) -> Result<()> {
        for path in &self.copy {
            files::remove(&worktree.project.join(path.as_str()))?;
        }
        Ok(())
    }

    /// The worktree's files as a commit, which no ref holds yet.
    pub fn snapshot(
        &self,
        worktree: &Worktree,
        occupant: &Occupant,
        tests: &TestPaths,
    ) -> Result<Snapshot> {
        let mut generated = ecosystem::places(|places| places.generated);
        generated.push(AGENT_SCRATCH);
        let rules = SnapshotRules {
            tests,
            excluded: self.patterns(generated),
            copied: &self.copy,
            secrets: &self.secrets,
        };
        snapshot(&self.repo, worktree, occupant, &rules)
    }

    /// Saves the occupant's work under its job's ref in `refs/ralph/`, whether it will be accepted,
    /// refused or was interrupted. Only then may the worktree be reset.
    pub fn save_work_under_ref(
        &self,
        worktree: &Worktree,
        occupant: &Occupant,
        tests: &TestPaths,
    ) -> Result<Snapshot> {
        let snapshot = git::again_if_pruned(&self.repo, |is_retry| {
            // The index would still name the objects that are gone.
            if is_retry {
                let start = occupant.known.last().unwrap_or(&occupant.base);
                worktree.git.run(&["read-tree", start])?;
            }
            self.snapshot_under_ref(worktree, occupant, tests)
        })?;
        for (path, _) in &snapshot.left_out {
            self.save_left_out(worktree, occupant.job, path)?;
        }
        Occupant::remove(&worktree.folder)?;
        worktree.restore_git_state(&occupant.base)?;
        Ok(snapshot)
    }

    fn snapshot_under_ref(
        &self,
        worktree: &Worktree,
        occupant: &Occupant,
        tests: &TestPaths,
    ) -> Result<Snapshot> {
        let snapshot = self.snapshot(worktree, occupant, tests)?;
        if snapshot.commit != occupant.base {
            let name = self.run.saved_work(occupant.job);
            git::keep(&self.repo, &name, &snapshot.commit)?;
        }
        Ok(snapshot)
    }

    /// As a plain file, because `git push --mirror` would send away a secret under any ref.
    fn save_left_out(&self, worktree: &Worktree, job: JobId, path: &ProjectPath) -> Result<()> {
        let path = self.repo.project.to_repo(path);
        let copy = self.left_out_folder(job).join(path.as_str());
        if let Some(folder) = copy.parent() {
            fs::create_dir_all(folder).at(folder)?;
        }
        // A link could lead out of the sandbox, so it is not followed.
        let original = worktree.root.join(path.as_str());
        match original.read_link() {
            Ok(target) => fs::write(&copy, target.as_os_str().as_encoded_bytes()).at(&copy)?,
            Err(_) => drop(fs::copy(&original, &copy).at(&copy)?),
        }
        Ok(())
    }

    fn left_out_folder(&self, job: JobId) -> PathBuf {
        self.run.left_out().join(format!("job-{job}"))
    }

    /// What the snapshot of `job` left out, if anything, and where that is.
    pub fn left_out(&self, job: JobId, snapshot: &Snapshot) -> Option<LeftOut> {
        let hidden = |(path, objection): &(ProjectPath, _)| {
            (self.secrets.redact(path.to_string()).into(), *objection)
        };
        (!snapshot.left_out.is_empty()).then(|| LeftOut {
            files: snapshot.left_out.iter().map(hidden).collect(),
            saved_in: self.left_out_folder(job).display().to_string(),
        })
    }

    /// Saves the work that a crash or a failed snapshot left in `folder`, and names its ref.
    pub fn save_interrupted(&self, folder: &Path, tests: &TestPaths) -> Result<Option<String>> {
        let Some(occupant) = Occupant::read(folder).transpose() else {
            return Ok(None);
        };
        let Some(worktree) = self.find(folder)? else {
            return Ok(None);
        };
        match occupant {
            Ok(occupant) => {
                let snapshot = self.save_work_under_ref(&worktree, &occupant, tests)?;
                Ok(snapshot.is_new.then(|| self.run.saved_work(occupant.job)))
            }
            Err(Error::FileDamaged(_)) => self.save_unclaimed(&worktree, tests).map(Some),
            Err(error) => Err(error),
        }
    }

    /// Which job the files belong to cannot be told, but they are somebody's work all the same.
    fn save_unclaimed(&self, worktree: &Worktree, tests: &TestPaths) -> Result<String> {
        let occupant = Occupant::without_job(worktree.head()?, vec![]);
        let snapshot = self.snapshot(worktree, &occupant, tests)?;
        let commit = &snapshot.commit;
        let name = format!("{}/unclaimed-{}", self.run.refs(), commit.short(12));
        git::keep(&self.repo, &name, commit)?;
        for (path, _) in &snapshot.left_out {
            self.save_left_out(worktree, occupant.job, path)?;
        }
        Occupant::remove(&worktree.folder)?;
        Ok(name)
    }

    /// An ecosystem's patterns, and then the user's own.
    fn patterns(&self, of_ecosystems: Vec<&str>) -> Vec<String> {
        [self.in_project(of_ecosystems), self.keep.clone()].concat()
    }

    /// Moves the patterns that start with a slash to the project's folder.
    fn in_project(&self, patterns: Vec<&str>) -> Vec<String> {
        let prefix = self.repo.project.prefix();
        let moved = |pattern: &str| {
            regex!("^(!?)/")
                .replace(pattern, |found: &Captures| {
                    format!("{}/{prefix}", &found[1])
                })
                .into()
        };
        patterns.into_iter().map(moved).collect()
    }
}

fn set_up_patterns(worktree: &Worktree) -> Result<Vec<String>> {
    let list = files::read_text(&worktree.folder.join(SET_UP_OUTPUTS))?;
    let lines = list.iter().flat_map(|list| list.lines());
    Ok(lines.map(String::from).collect())
}

fn copy_in(original: &Path, worktree: &Worktree, path: &str) -> Result<()> {
    // A committed link must not carry the copy, and its secrets, out of the worktree.
    let within = worktree.project.strip_prefix(&worktree.root);
    let within = within.expect("the project is in its worktree").join(path);
    let copy = files::clear_place(&worktree.root, &within)?;
    // The user may have removed it since the run began.
    files::unless_missing(fs::copy(original, &copy)).at(original)?;
    Ok(())
}
