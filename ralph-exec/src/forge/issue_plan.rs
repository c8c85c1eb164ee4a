//! The checklist of the issues that have a label. It is kept outside the repository.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use ralph_core::checklist::{Checklist, IssueTask, issue_checklist};
use ralph_core::files::write_atomically;
use ralph_core::text::{count, one_line, slug, stable_hash};
use serde::{Deserialize, Serialize};

use super::approval::{Approval, approval, is_same_label};
use super::issue_graph::tasks_for;
use super::ledger::Ledger;
use super::resources::Issue;
use super::tracker::{Discussion, MAX_TEXT_BYTES, Tracker, is_too_long};
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::machine::{State, TaskState};
use crate::model::Origin;
use crate::os::files::{name_of, read_json, read_text, write_json};
use crate::run::RunRef;

/// A checklist that was made from issues.
#[non_exhaustive]
pub struct IssuePlan {
    /// Its file.
    pub path: PathBuf,
    /// What was not taken, and why.
    pub warnings: Vec<String>,
}

/// The issues that one run works through. When that is over, the next has a plan and a branch of its own.
#[derive(Default, Serialize, Deserialize)]
struct Batch {
    /// How many came before it.
    number: u32,
    /// The last text of each issue that a maintainer approved.
    approved: BTreeMap<u64, Discussion>,
}

impl Batch {
    fn plan(&self, folder: &Path, label: &str) -> PathBuf {
        let suffix = match self.number {
            0 => String::new(),
            earlier => format!("-{}", earlier + 1),
        };
        let name = slug(&format!("issues-{label}"));
        folder.join(format!("{}/{name}{suffix}.md", self.number + 1))
    }
}

impl Tracker {
    /// Writes the checklist of the open issues that a maintainer has given `label`, within `data`.
    /// That of a run which is under way is left as it is.
    pub async fn plan(&self, label: &str, data: &Path) -> Result<IssuePlan> {
        let key = format!("{}\n{}", self.project.display(), label.to_lowercase());
        std::fs::create_dir_all(data).at(data)?;
        let data = data.canonicalize().at(data)?;
        let folder = data.join(format!("issues/{:016x}", stable_hash(key)));
        let batch_file = folder.join("batch.json");
        let mut batch: Batch = read_json(&batch_file)?.unwrap_or_default();

        let path = batch.plan(&folder, label);
        let run = RunRef::of_project(&self.project)?
            .into_iter()
            .find(|run| run.plan == path);
        if run.as_ref().is_some_and(|run| run.supervisor().is_some()) {
            return Ok(IssuePlan {
                path,
                warnings: vec![],
            });
        }
        let issues = self.labelled(label).await?;
        let mut warnings = Vec::from_iter(self.lag().await?);
        if let Some(run) = &run {
            let is_merged = self.is_merged(run).await?;
            if is_merged
                || issues
                    .iter()
                    .all(|issue| !batch.approved.contains_key(&issue.number))
            {
                batch = Batch {
                    number: batch.number + 1,
                    ..Batch::default()
                };
            }
        }

        let taken = self.take(issues, label, &mut batch, &mut warnings).await?;
        if taken.is_empty() {
            let reasons = warnings.join("\n  ");
            return Err(Error::Forge(format!(
                "no issue with the label `{label}` can be taken:\n  {reasons}"
            )));
        }
        let tasks = tasks_for(self, &taken, &mut warnings).await?;
        let path = batch.plan(&folder, label);
        if let Some(run) = run.filter(|run| run.plan == path) {
            warnings.extend(withdrawn(&run.state()?, &tasks));
        }
        write_plan(&path, label, tasks)?;
        write_json(&batch_file, &batch)?;
        Ok(IssuePlan { path, warnings })
    }

    /// By their numbers.
    async fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let name = &self.repository.full_name;
        // In a filter, a comma stands between labels. Gitea also ignores one that it does not know.
        let filter = Some(label).filter(|label| !label.contains(','));
        let mut issues = self.connection.forge.open_issues(name, filter).await?;
        issues.retain(|issue| {
            issue.pull_request.is_none()
                && issue
                    .labels
                    .iter()
                    .any(|own| is_same_label(&own.name, label))
        });
        issues.sort_by_key(|issue| issue.number);
        // One that is opened meanwhile pushes another onto the next page too.
        issues.dedup_by_key(|issue| issue.number);
        if issues.is_empty() {
            return Err(Error::Forge(format!(
                "{name} has no open issue with the label `{label}`. Label one, or check the spelling"
            )));
        }
        Ok(issues)
    }

    async fn is_merged(&self, run: &RunRef) -> Result<bool> {
        let _lock = Ledger::lock(&run.folder).await?;
        let Some(mut ledger) = Ledger::read(&run.folder)? else {
            return Ok(false);
        };
        let Some(number) = ledger.pull else {
            return Ok(false);
        };
        let pull = self.connection.pull(&ledger.base, number).await?;
        ledger.is_closed = pull.state != "open";
        ledger.write(&run.folder)?;
        if pull.merged_at.is_none() {
            return Ok(false);
        }
        // Its issues are closed, so the next run would take their work for granted.
        let repo = Repo::open(&self.project)?;
        let base = pull.base.r#ref;
        if let Some(merge) = pull.merge_commit_sha
            && repo.current_branch()?.as_ref() == Some(&base)
            && !repo.head_holds(&merge.into())?
        {
            return Err(Error::Forge(format!(
                "{} was merged, and your {base} does not have that yet. Pull it first",
                pull.html_url
            )));
        }
        Ok(true)
    }

    /// A warning, if the forge has commits on the user's branch that they lack.
    async fn lag(&self) -> Result<Option<String>> {
        let repo = Repo::open(&self.project)?;
        let branch = repo.current_branch()?;
        Ok(
            match self
                .connection
                .tip(&self.repository, branch.as_deref())
                .await?
            {
                Some(tip) if !repo.head_holds(&tip)? => Some(format!(
                    "your branch is behind that of {}, and the run builds on yours. Pull first, unless you mean that",
                    self.repository.full_name
                )),
                _ => None,
            },
        )
    }

    async fn take(
        &self,
        issues: Vec<Issue>,
        label: &str,
        batch: &mut Batch,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<(Issue, Discussion)>> {
        let mut taken = vec![];
        for issue in issues {
            let number = issue.number;
            match approval(&self.connection, &self.repository.full_name, &issue, label).await? {
                Approval::Given(_) if is_too_long(&issue) => {
                    warnings.push(format!("issue {number} is left out: it is over the limit of {MAX_TEXT_BYTES} bytes. Shorten it"));
                    continue;
                }
                Approval::Given(time) => {
                    let discussion = self.discussion_until(&issue, time).await?;
                    if discussion.left_out > 0 {
                        let comments = count(discussion.left_out, "comment");
                        warnings.push(format!("issue {number} is taken without {comments} that no maintainer wrote or approved"));
                    }
                    batch.approved.insert(number, discussion);
                }
                Approval::Lacking(reason) => {
                    let effect = match batch.approved.contains_key(&number) {
                        true => "is taken as it read before",
                        false => "is left out",
                    };
                    warnings.push(one_line(&format!(
                        "issue {number} {effect}: {reason}. A maintainer can take the label off and put it on again"
                    )));
                }
            }
            taken.extend(
                batch
                    .approved
                    .get(&number)
                    .map(|discussion| (issue, discussion.clone())),
            );
        }
        Ok(taken)
    }
}

/// A warning for each issue that has left the run after its work landed.
fn withdrawn(state: &State, tasks: &[IssueTask]) -> Vec<String> {
    let staying = HashSet::<&str>::from_iter(tasks.iter().map(|task| task.id.as_str()));
    let has_left = |task: &&TaskState| {
        let label = task.entry.identity.label.as_deref();
        task.entry.origin == Origin::Plan
            && task.is_required()
            && !label.is_some_and(|id| staying.contains(id))
    };
    let warning = |task: &TaskState| {
        Some(format!(
            "{} has left the run, but its work stays on the run branch. To drop that, revert {}",
            task.entry.id,
            task.landing()?.commit
        ))
    };
    state
        .tasks
        .iter()
        .filter(has_left)
        .filter_map(warning)
        .collect()
}

/// A box that was ticked stays so, unless its issue now asks for something else.
fn write_plan(path: &Path, label: &str, mut tasks: Vec<IssueTask>) -> Result<()> {
    let file_name = name_of(path);
    let title = format!("Resolve the issues labelled {label}");
    let earlier = read_text(path)?.and_then(|text| Checklist::parse(path, text).ok());
    let ticked = earlier
        .iter()
        .flat_map(|plan| &plan.tasks)
        .filter(|task| task.done);
    for old in ticked {
        let Some(task) = tasks.iter_mut().find(|task| task.id == old.id) else {
            continue;
        };
        let old_spec = old
            .spec_path()
            .map(|spec| read_text(&spec))
            .transpose()?
            .flatten();
        let new_spec = issue_checklist(&file_name, &title, std::slice::from_ref(task))
            .into_iter()
            .nth(1);
        task.done = old_spec == new_spec.map(|spec| spec.text);
    }
    // The checklist comes last, so that it never links to a spec which is not there.
    for file in issue_checklist(&file_name, &title, &tasks).iter().rev() {
        let place = path.with_file_name(&file.path);
        write_atomically(&place, &file.text).at(&place)?;
    }
    Ok(())
}
