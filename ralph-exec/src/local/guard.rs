//! Putting back whatever an agent was not free to change.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{Change, Definitions, Refusal, TestEdits, Thaw, thaw};
use ralph_core::prompts;
use ralph_core::text::some_of;

use super::Work;
use crate::error::Result;
use crate::git::{Blob, Difference};
use crate::machine::{Basis, Commit, Draft, Footing};

const MAX_PROPOSAL_BYTES: usize = 20_000;

type Edit = (String, Option<Blob>);

/// An agent's work, as far as it may stand.
pub struct Guarded {
    /// The work with protected files and frozen tests put back.
    pub tree: String,
    /// The files that still differ from the draft's base.
    pub changes: Vec<Difference>,
    pub put_back: Vec<String>,
    /// The builder's edits to frozen tests, as a diff without any of its other work.
    pub proposal: Option<String>,
    /// The tree without the builder's additions to files of frozen tests, if it made any.
    pub without_additions: Option<String>,
    /// What the task, as its stated job, made of files that define the checks.
    pub redefined: Vec<Edit>,
}

impl Guarded {
    pub fn explain(&self, mut refusal: Refusal) -> Refusal {
        if !self.put_back.is_empty() {
            refusal.reason += &format!(
                " (put back first: {}; frozen, or protected unless the task's `files` name it)",
                some_of(&self.put_back)
            );
        }
        refusal
    }
}

impl Work<'_> {
    pub fn guard(&self, draft: &Draft) -> Result<Guarded> {
        let objects = &self.local.repo.objects;
        let mut changes = objects.diff(&draft.base, &draft.head)?;
        let (forbidden, redefined) = self.forbidden(draft, &changes)?;
        changes.retain(|change| forbidden.iter().all(|(path, _)| *path != change.path));
        let put_back = forbidden.iter().map(|(path, _)| self.local.repo.to_project(path)).collect();
        let tree = objects.edit(&draft.head, &forbidden)?;
        let mut guarded =
            Guarded { tree, changes, put_back, proposal: None, without_additions: None, redefined };
        if matches!(draft.basis, Basis::Red { .. } | Basis::Kind { kind: Kind::Chore, .. }) {
            self.refreeze(draft, &mut guarded)?;
        }
        Ok(guarded)
    }

    /// The guarded work as a commit on the draft's base.
    pub fn commit_of(&self, draft: &Draft, tree: &str) -> Result<Commit> {
        let objects = &self.local.repo.objects;
        match [&draft.frozen, &draft.head]
            .into_iter()
            .find(|commit| objects.tree_of(commit).is_ok_and(|own| own == tree))
        {
            Some(commit) => Ok(commit.clone()),
            None => objects.commit(tree, &[&draft.base], &format!("Work of job {}", self.job.id)),
        }
    }

    /// The edits that undo forbidden changes, and the allowed changes to what defines the checks.
    fn forbidden(&self, draft: &Draft, changes: &[Difference]) -> Result<(Vec<Edit>, Vec<Edit>)> {
        let (local, brief) = (self.local, &self.job.brief);
        let read = |path: &str| local.repo.objects.file(&draft.base, &local.repo.to_repo(path));
        let definitions = Definitions::find(&self.job.checks, &brief.verify, read);
        let added = changes
            .iter()
            .filter(|change| change.before.is_none())
            .map(|change| local.repo.to_project(&change.path));
        let new_tests: Vec<String> = added.filter(|path| local.tests.contains(path)).collect();
        let (mut forbidden, mut redefined) = (vec![], vec![]);
        for change in changes {
            let path = local.repo.to_project(&change.path);
            let is_submodule = [&change.before, &change.after].into_iter().flatten().any(Blob::is_submodule);
            let is_ralphs = path.rsplit('/').next() == Some("ralph.toml")
                || path.starts_with(&format!("{}/", prompts::OVERRIDES));
            let weakens = self.job.footing != Footing::Empty
                && definitions.concerns(&path)
                && definitions.weakened_by(&self.read(change)?, &new_tests);
            let is_off_limits =
                brief.plan_paths.contains(&change.path) || local.protected.is_match(&path) || is_submodule;
            if is_off_limits || ((is_ralphs || weakens) && !self.is_its_job(&path, draft)) {
                forbidden.push((change.path.clone(), change.before.clone()));
            } else if weakens {
                redefined.push((change.path.clone(), change.after.clone()));
            }
        }
        Ok((forbidden, redefined))
    }

    fn is_its_job(&self, path: &str, draft: &Draft) -> bool {
        let brief = &self.job.brief;
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut words = brief
            .title
            .split(|c: char| c.is_whitespace() || "`,:()'\"".contains(c))
            .map(|word| word.trim_end_matches('.'));
        // A manifest is often listed only for a new dependency.
        let is_listed = brief.files.iter().any(|file| file == path)
            && (!Definitions::is_manifest(path)
                || matches!(draft.basis, Basis::Kind { kind: Kind::Chore, word: crate::Word::Plan }));
        is_listed || words.any(|word| word == name || word == path)
    }

    fn refreeze(&self, draft: &Draft, guarded: &mut Guarded) -> Result<()> {
        let (local, objects) = (self.local, &self.local.repo.objects);
        let mut differences = if draft.frozen == draft.base {
            guarded.changes.clone()
        } else {
            objects.diff(&draft.frozen, &guarded.tree)?
        };
        differences.retain(|change| !draft.conflicts.iter().flatten().any(|path| *path == change.path));
        let (mut undone, mut additions) = (vec![], vec![]);
        let per_test = if let Basis::Red { proof } = &draft.basis { !proof.failed.is_empty() } else { false };
        // A chore may be about a fixture, or take a feature out with its tests, and then names those files.
        let is_frozen = |thawed: &Thaw| {
            let is_open = local.tests.contains(&thawed.path) || self.job.brief.is_removal();
            !(draft.basis.kind() == Kind::Chore && is_open && self.is_its_job(&thawed.path, draft))
        };
        for thawed in
            thaw(&self.read_tests(&differences)?, &local.tests, per_test).into_iter().filter(is_frozen)
        {
            let path = local.repo.to_repo(&thawed.path);
            let frozen = differences
                .iter()
                .find(|change| change.path == path)
                .and_then(|change| change.before.clone());
            let restored = thawed.restored.map(|text| objects.store(&path, &text)).transpose()?.or(frozen);
            guarded.put_back.extend((!thawed.only_adds).then_some(thawed.path));
            if thawed.only_adds { &mut additions } else { &mut undone }.push((path, restored));
        }
        // These reach into every test, so the frozen ones must pass without the builder's version too.
        let is_set_up = |change: &&Difference| {
            Definitions::sets_up_tests(&change.path)
                || (change.before.is_none() && change.path.ends_with("conftest.py"))
        };
        additions.extend(
            differences.iter().filter(is_set_up).map(|change| (change.path.clone(), change.before.clone())),
        );
        if !undone.is_empty() {
            let restored = objects.edit(&guarded.tree, &undone)?;
            let diff = ["diff", "--no-ext-diff", "--no-textconv", "--no-color", &restored, &guarded.tree];
            guarded.proposal = Some(local.repo.git.run_head(&diff, MAX_PROPOSAL_BYTES)?);
            guarded.changes = objects.diff(&draft.base, &restored)?;
            guarded.tree = restored;
        }
        guarded.without_additions =
            (!additions.is_empty()).then(|| objects.edit(&guarded.tree, &additions)).transpose()?;
        Ok(())
    }

    pub fn test_edits(&self, guarded: &Guarded) -> Result<TestEdits> {
        Ok(TestEdits::of(&self.read_tests(&guarded.changes)?, &self.local.tests))
    }

    pub fn read_tests(&self, changes: &[Difference]) -> Result<Vec<Change>> {
        let relevant = changes
            .iter()
            .filter(|change| self.local.tests.may_hold_tests(&self.local.repo.to_project(&change.path)));
        relevant.map(|change| self.read(change)).collect()
    }

    pub fn read(&self, change: &Difference) -> Result<Change> {
        let text =
            |blob: &Option<Blob>| blob.as_ref().map(|blob| self.local.repo.objects.text(blob)).transpose();
        Ok(Change {
            path: self.local.repo.to_project(&change.path),
            before: text(&change.before)?,
            after: text(&change.after)?,
        })
    }
}
