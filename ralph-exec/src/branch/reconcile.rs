//! Making the journal agree with git. Where they differ, git is believed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_core::checklist::Identity;
use ralph_core::evidence::{Audit, Finding};
use ralph_core::{CommitId, TaskId};

use super::locate::Span;
use super::run_branch::RunBranch;
use super::trailers::{LandedCommit, landed_tasks};
use crate::error::Result;
use crate::git::Repo;
use crate::machine::{State, TaskState};
use crate::model::{Event, Landing, Stage, TaskEntry};
use crate::source::TaskSource;

/// The events that bring a journal up to date, and a copy of its state that follows them.
pub struct Corrections {
    pub state: State,
    pub events: Vec<Event>,
    /// Where the journal last saw the run branch.
    journaled_tip: Option<CommitId>,
}

/// What becomes of parked tasks.
#[derive(Clone, Copy, PartialEq)]
pub enum ParkedTasks {
    Stay,
    GetNewAttempts,
}

impl Corrections {
    pub fn to(journaled: &State) -> Self {
        Self {
            state: journaled.clone(),
            events: vec![],
            journaled_tip: journaled.tip.clone(),
        }
    }

    pub fn emit(&mut self, event: Event) {
        self.state.apply(&event, Timestamp::now());
        self.events.push(event);
    }

    pub fn move_to(&mut self, task: &TaskId, stage: Stage) {
        let task = task.clone();
        self.emit(Event::Moved { task, stage });
    }

    /// Brings the tasks in line with the commits of `span`, and then with the plan.
    pub fn reconcile(
        &mut self,
        branch: &RunBranch,
        source: &mut dyn TaskSource,
        span: &Span,
        parked: ParkedTasks,
    ) -> Result<()> {
        let landed = landed_tasks(branch, &span.base, &span.tip)?;
        if self.state.tasks.is_empty() && !landed.is_empty() {
            self.rebuild_from_trailers(&landed);
        }
        let tasks = self.state.tasks.clone();
        for task in &tasks {
            let found = landed.get(&task.entry.id);
            if let Some(found) = found
                && self.has_lost_landing(&branch.repo, task, found)?
            {
                let landing = landing_from_trailers(found);
                self.move_to(&task.entry.id, Stage::Landed { landing });
                continue;
            }
            let on_branch = found.map(|found| &found.commit);
            match task.landing() {
                Some(landing) => {
                    self.reconcile_landed(&branch.repo, task, landing, on_branch, &span.tip)?;
                }
                None => self.reconcile_open(&branch.repo, task, on_branch, &span.tip, parked)?,
            }
        }

        self.state.base = Some(span.base.clone());
        self.state.tip = Some(span.tip.clone());
        for event in source.sync(&self.state) {
            self.emit(event);
        }
        Ok(())
    }

    /// Whether the task landed in a part of the journal that is gone. One that the journal saw land,
    /// and then start again, is not such a task.
    fn has_lost_landing(
        &self,
        repo: &Repo,
        task: &TaskState,
        found: &LandedCommit,
    ) -> Result<bool> {
        let is_known = match &task.stage {
            Stage::Landed { .. } => true,
            Stage::Landing { landing, .. } => landing.commit == found.commit,
            _ => false,
        };
        match &self.journaled_tip {
            Some(tip) if !is_known => {
                Ok(*tip != found.commit && repo.is_ancestor(tip, &found.commit)?)
            }
            _ => Ok(false),
        }
    }

    fn reconcile_landed(
        &mut self,
        repo: &Repo,
        task: &TaskState,
        landing: &Landing,
        on_branch: Option<&CommitId>,
        tip: &CommitId,
    ) -> Result<()> {
        let id = &task.entry.id;
        let has_no_tick = task.entry.boxes == 0 || task.is_in_doubt() || task.is_accepted;
        match on_branch {
            Some(commit) if *commit == landing.commit => {}
            // The branch was rebased.
            Some(commit) => {
                let mut landing = landing.clone();
                landing.commit = commit.clone();
                self.move_to(id, Stage::Landed { landing });
            }
            // It was merged, and no tick in the user's copy can say so.
            None if has_no_tick
                && repo.is_ancestor(&landing.commit, tip)?
                && !is_reverted(repo, &landing.commit)? => {}
            None => self.emit(Event::Forgotten { task: id.clone() }),
        }
        Ok(())
    }

    fn reconcile_open(
        &mut self,
        repo: &Repo,
        task: &TaskState,
        on_branch: Option<&CommitId>,
        tip: &CommitId,
        parked: ParkedTasks,
    ) -> Result<()> {
        let id = &task.entry.id;
        let stage = match task.stage.clone() {
            // The branch moved, and the crash came before the journal could say so.
            Stage::Landing { landing, .. } if on_branch == Some(&landing.commit) => {
                Stage::Landed { landing }
            }
            stage @ Stage::Parked { .. } if parked == ParkedTasks::GetNewAttempts => {
                self.emit(Event::Reset { task: id.clone() });
                if work_still_stands(repo, &stage, tip)? {
                    stage.unparked()
                } else {
                    Stage::Waiting
                }
            }
            stage if stage.step().is_some() && !work_still_stands(repo, &stage, tip)? => {
                Stage::Waiting
            }
            stage if stage.onto().is_some() => stage.unchained(),
            _ => return Ok(()),
        };
        self.move_to(id, stage);
        Ok(())
    }

    /// With the journal gone, the commits' trailers still say what has landed.
    fn rebuild_from_trailers(&mut self, landed: &BTreeMap<TaskId, LandedCommit>) {
        let entry = |(id, found): (&TaskId, &LandedCommit)| TaskEntry {
            id: id.clone(),
            identity: Identity {
                label: Some(id.to_string()),
                title: found.title.clone(),
                place: 0,
            },
            // How many it had is not known, and it must not seem to have gained one.
            boxes: usize::MAX,
            ..TaskEntry::default()
        };
        let mut tasks: Vec<TaskEntry> = landed.iter().map(entry).collect();
        // Shorter ids first, so that T9 comes before T10.
        tasks.sort_by_key(|task| (task.id.len(), task.id.clone()));
        self.emit(Event::Planned { tasks });
        for (id, found) in landed {
            let landing = landing_from_trailers(found);
            self.move_to(id, Stage::Landed { landing });
        }
    }
}

/// Whether the user has reverted a commit that they had merged.
fn is_reverted(repo: &Repo, commit: &CommitId) -> Result<bool> {
    let pattern = format!("--grep=^This reverts commit {commit}");
    let reverts = repo
        .git
        .run(&["rev-list", &pattern, "HEAD", "--not", commit])?;
    Ok(!reverts.is_empty())
}

fn landing_from_trailers(found: &LandedCommit) -> Landing {
    let mut landing = Landing::without_details(found.commit.clone(), found.evidence);
    if found.is_in_doubt {
        let finding = Finding {
            subject: found.title.clone(),
            is_in_doubt: true,
            because: "The auditor was unsure, and the journal that said why is gone.".into(),
            ..Finding::default()
        };
        landing.audit = Some(Box::new(Audit {
            findings: vec![finding],
            ..Audit::default()
        }));
    }
    landing
}

/// Whether the work still exists and still stands on the run branch, which a person may have
/// rewritten.
fn work_still_stands(repo: &Repo, stage: &Stage, tip: &CommitId) -> Result<bool> {
    let Some(candidate) = stage.candidate() else {
        return Ok(true);
    };
    let base = candidate.landed_base.as_ref().unwrap_or(&candidate.base);
    Ok(repo.resolve(&candidate.head)?.is_some()
        && repo.resolve(&candidate.frozen)?.is_some()
        && repo.is_ancestor(base, tip)?)
}
