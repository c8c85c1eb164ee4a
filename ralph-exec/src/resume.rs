//! Taking up a run: git and the worktrees are believed over the journal.

use std::collections::HashMap;

use jiff::Timestamp;
use ralph_core::checklist::Identity;
use ralph_core::evidence::Evidence;

use crate::error::{Error, Result};
use crate::local::Local;
use crate::machine::{Commit, End, Entry, Event, Landing, Origin, Stage, Standing, State};
use crate::plan::Plan;

/// A task's commit on the run branch.
struct Landed {
    commit: Commit,
    title: String,
    evidence: Evidence,
}

/// The events that bring a journal's state up to date, on a copy that follows them.
struct Reconciler<'a> {
    local: &'a Local,
    state: State,
    events: Vec<Event>,
}

/// Reaps what a crashed supervisor left, puts the plan on the run branch, and gives the events that open the run.
pub(crate) fn open(local: &Local, plan: &mut Plan, journaled: &State) -> Result<Vec<Event>> {
    let mut reconciler = Reconciler { local, state: journaled.clone(), events: vec![] };
    reconciler.recover_work()?;
    let (base, tip) = reconciler.find_branch()?;
    reconciler.reconcile(plan, &base, &tip, !matches!(journaled.ended, None | Some(End::Interrupted)))?;
    let from = if journaled.from.is_none() || base == tip {
        local.repo.current_branch()
    } else {
        journaled.from.clone()
    };
    let (base, tip) = if journaled.ended.is_some() && from == local.repo.current_branch() {
        reconciler.catch_up(plan, base, tip)?
    } else {
        (base, tip)
    };
    let tip = local.publish_plan(plan, &reconciler.state, &tip)?;
    // `Opened` goes first: it is what ends the jobs of the supervisor before.
    let opened = Event::Opened { from, base, tip, jobs: local.options.limits.jobs };
    Ok([opened].into_iter().chain(reconciler.events).collect())
}

/// The events that make the journal agree with the run branch and the plan, for a run that is not being taken up.
pub(crate) fn settle(
    local: &Local,
    plan: &mut Plan,
    journaled: &State,
    tip: &Commit,
) -> Result<(Vec<Event>, State)> {
    let mut reconciler = Reconciler { local, state: journaled.clone(), events: vec![] };
    reconciler.reconcile(plan, &journaled.base, tip, false)?;
    Ok((reconciler.events, reconciler.state))
}

impl Reconciler<'_> {
    fn emit(&mut self, event: Event) {
        self.state.apply(&event, Timestamp::now());
        self.events.push(event);
    }

    fn recover_work(&mut self) -> Result<()> {
        let recovered = self.local.recover()?;
        let unfinished: Vec<(u64, String)> =
            self.state.tasks.iter().filter_map(|task| Some((task.job?, task.entry.id.clone()))).collect();
        for (job, task) in unfinished {
            let saved = self.local.repo.objects.resolve(&self.local.run.saved_work(job))?;
            if let Some((head, earlier)) = saved.zip(self.state.task(&task)) {
                let stage = earlier.stage.resumed_at(head);
                self.emit(Event::Moved { task, stage });
            }
        }
        for name in recovered {
            self.emit(Event::Notice { text: format!("interrupted work was saved as {name}") });
        }
        Ok(())
    }

    /// The commit that the run's own work starts after, and the tip of the run branch, which is made if need be.
    fn find_branch(&self) -> Result<(Commit, Commit)> {
        let (repo, run) = (&self.local.repo, &self.local.run);
        let (head, branch) = (repo.head(), repo.branch(&run.branch)?.map(|(commit, _)| commit));
        let known_base = Some(self.state.base.clone()).filter(|base| {
            branch.as_ref().is_some_and(|tip| !base.is_empty() && repo.is_ancestor(base, tip))
        });
        let (base, tip) = match (head, branch.clone()) {
            // All of the branch is home. If `ralph merge` did not bring it, a plan outside git has yet to get its ticks.
            (Some(head), Some(tip)) if repo.is_ancestor(&tip, &head) => {
                (known_base.filter(|base| *base != tip && !self.state.merged).unwrap_or(head.clone()), head)
            }
            (head, Some(tip)) => {
                let fork = || head.and_then(|head| repo.git.ask(&["merge-base", &head, &tip]));
                let root = || repo.git.ask(&["rev-list", "--max-parents=0", "-1", &tip]);
                (known_base.or_else(fork).or_else(root).unwrap_or_default(), tip)
            }
            (Some(head), None) => (head.clone(), head),
            (None, None) => {
                let root =
                    repo.commit(&repo.objects.empty_tree()?, &[], "Start the project", self.local.signs)?;
                (root.clone(), root)
            }
        };
        repo.objects.set_ref(&format!("refs/heads/{}", run.branch), &tip, branch.as_deref())?;
        Ok((base, tip))
    }

    /// On a new start, and not on a mere resumption, parked tasks get new attempts.
    fn reconcile(&mut self, plan: &mut Plan, base: &Commit, tip: &Commit, is_new_start: bool) -> Result<()> {
        let landed = self.landed(base, tip)?;
        if self.state.tasks.is_empty() && !landed.is_empty() {
            self.rebuild(&landed);
        }
        for task in self.state.tasks.clone() {
            let (id, on_branch) = (task.entry.id.clone(), landed.get(&task.entry.id));
            let stage = match (task.stage, on_branch) {
                (Stage::Landing { landing, .. }, Some(found)) if found.commit == landing.commit => {
                    Stage::Landed { landing }
                }
                (Stage::Landed { landing }, Some(found)) if found.commit != landing.commit => {
                    Stage::Landed { landing: Landing { commit: found.commit.clone(), ..landing } }
                }
                // Work that is home stays done where no box can say so.
                (Stage::Landed { landing }, None)
                    if task.entry.boxes == 0 && self.local.repo.is_ancestor(&landing.commit, tip) =>
                {
                    continue;
                }
                (Stage::Landed { .. }, None) => {
                    self.emit(Event::Forgotten { task: id });
                    continue;
                }
                (stage @ Stage::Parked { .. }, _) if is_new_start => {
                    self.emit(Event::Reset { task: id.clone() });
                    if self.can_go_on(&stage, tip)? { stage.unparked() } else { Stage::Waiting }
                }
                (stage, _) if stage.step().is_some() && !self.can_go_on(&stage, tip)? => Stage::Waiting,
                (Stage::Landing { draft, .. }, _) => Stage::Queued { draft },
                _ => continue,
            };
            self.emit(Event::Moved { task: id, stage });
        }
        (self.state.base, self.state.tip) = (base.clone(), tip.clone());
        plan.adopt(&self.state, &self.local.options).into_iter().for_each(|event| self.emit(event));
        Ok(())
    }

    /// Takes in what the user has committed since the last run, such as a mended check or a task done by hand.
    fn catch_up(&mut self, plan: &Plan, base: Commit, tip: Commit) -> Result<(Commit, Commit)> {
        let (local, repo) = (self.local, &self.local.repo);
        let Some(head) = repo.head().filter(|head| !repo.is_ancestor(head, &tip)) else {
            return Ok((base, tip));
        };
        let files = plan.files(&self.state);
        let is_only_plan = repo
            .objects
            .diff(&base, &tip)?
            .iter()
            .all(|change| files.iter().any(|(path, _)| *path == change.path));
        if is_only_plan
            && self.state.tasks.iter().all(|task| task.stage.draft().is_none() && task.landing().is_none())
        {
            local.move_branch(&tip, &head)?;
            return Ok((head.clone(), head));
        }
        match local.merge_commit(files, [&tip, &head], "Take in the latest commits")? {
            Ok(merged) => {
                local.move_branch(&tip, &merged)?;
                let is_all_unmerged = repo.git.ask(&["merge-base", &head, &tip]).as_ref() == Some(&base);
                Ok((if is_all_unmerged { head } else { base }, merged))
            }
            Err(conflicts) => {
                let (branch, conflicts) = (&local.run.branch, ralph_core::text::some_of(&conflicts));
                self.emit(Event::Notice { text: format!("your latest commits conflict with {branch} in {conflicts}, so the run goes on without them") });
                Ok((base, tip))
            }
        }
    }

    /// Whether the work still exists and still stands on the run branch, which a person may have rewritten.
    fn can_go_on(&self, stage: &Stage, tip: &Commit) -> Result<bool> {
        let Some(draft) = stage.draft() else { return Ok(true) };
        let repo = &self.local.repo;
        Ok(repo.objects.resolve(&draft.head)?.is_some()
            && repo.objects.resolve(&draft.frozen)?.is_some()
            && repo.is_ancestor(&draft.base, tip))
    }

    /// With the journal gone, the commits' trailers still say what has landed.
    fn rebuild(&mut self, landed: &HashMap<String, Landed>) {
        let entry = |(id, found): (&String, &Landed)| Entry {
            id: id.clone(),
            identity: Identity { label: Some(id.clone()), title: found.title.clone(), place: 0 },
            boxes: usize::MAX,
            standing: Standing::Open,
            origin: Origin::Plan,
            ..Entry::default()
        };
        let mut tasks: Vec<Entry> = landed.iter().map(entry).collect();
        tasks.sort_by(|a, b| (a.id.len(), &a.id).cmp(&(b.id.len(), &b.id)));
        self.emit(Event::Planned { tasks });
        for (id, Landed { commit, evidence, .. }) in landed {
            let landing = Landing {
                commit: commit.clone(),
                evidence: *evidence,
                word: None,
                tests: vec![],
                changed: vec![],
                removed: vec![],
                put_back: vec![],
                flaky: vec![],
            };
            self.emit(Event::Moved { task: id.clone(), stage: Stage::Landed { landing } });
        }
    }

    fn landed(&self, base: &Commit, tip: &Commit) -> Result<HashMap<String, Landed>> {
        let trailers = ["Task", "Evidence", "Branch"]
            .map(|key| format!("%(trailers:key=Ralph-{key},valueonly,separator=)"));
        let format = format!("--format=%H%x00%s%x00{}", trailers.join("%x00"));
        let log = self
            .local
            .repo
            .git
            .run(&["log", "--no-show-signature", "--reverse", &format, &format!("{base}..{tip}")])
            .map_err(|error| {
                Error::unready(
                    format!("the run branch cannot be read: {error}"),
                    "Start anew with another `--branch`",
                )
            })?;
        let reverts = [
            "log",
            "--no-show-signature",
            "--format=%b",
            "--grep=^This reverts commit",
            &format!("{base}..{tip}"),
        ];
        let reverts = self.local.repo.git.run(&reverts)?;
        let parse = |line: &str| {
            let [commit, title, task, evidence, branch] = line.split('\0').collect::<Vec<_>>()[..] else {
                return None;
            };
            let evidence = serde_json::from_value(evidence.into())
                .ok()
                .filter(|_| branch == self.local.run.branch && !reverts.contains(commit))?;
            Some((task.into(), Landed { commit: commit.into(), title: title.into(), evidence }))
        };
        Ok(log.lines().filter_map(parse).collect())
    }
}
