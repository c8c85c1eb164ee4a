//! The red gate, and the green gate with its merge.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{
    self, CheckRun, Demand, Evidence, RedProof, Refusal, Status, Suite, TestEdits, is_lint,
};
use ralph_core::text::some_of;

use super::checks::Checked;
use super::guard::Guarded;
use super::{Halt, Work};
use crate::error::Result;
use crate::job::Outcome;
use crate::machine::{Basis, Commit, Draft, Footing, Landing, Word};

/// What the checks on one commit showed about a task.
struct Shown {
    tests: Vec<String>,
    flaky: Vec<String>,
}

impl Work<'_> {
    pub fn red_gate(&self) -> Result<Outcome> {
        let draft = self.job.draft();
        let guarded = self.guard(&draft)?;
        conclude(&guarded, self.judge_tests(&draft, &guarded))
    }

    fn judge_tests(&self, draft: &Draft, guarded: &Guarded) -> Result<Outcome, Halt> {
        let edits = self.test_edits(guarded)?;
        if edits.written.is_empty() {
            return Err(Refusal::new(
                "no test was added or changed; tests are known by their usual places and names",
            )
            .into());
        }
        let commit = self.commit_of(draft, &guarded.tree)?;
        let checks: Vec<String> = self.job.checks.iter().filter(|check| !is_lint(check)).cloned().collect();
        let before = self.before(&draft.base, &checks)?;
        let proof = evidence::red(&before, &self.check(&commit, &checks, &|_| false)?.suite, &edits)?;
        self.local.repo.objects.set_ref(&self.local.run.saved_work(self.job.id), &commit, None)?;
        Ok(Outcome::Red { commit, proof })
    }

    pub fn green_gate(&self) -> Result<Outcome> {
        let mut draft = self.job.draft();
        if matches!(draft.basis, Basis::Done { .. }) {
            draft = Draft::at(&self.job.tip, draft.basis);
        }
        let guarded = self.guard(&draft)?;
        conclude(&guarded, self.judge_work(&draft, &guarded)).map(|outcome| match outcome {
            Outcome::Refused { refusal, .. } if matches!(draft.basis, Basis::Red { .. }) => {
                Outcome::Refused { refusal, proposal: guarded.proposal }
            }
            Outcome::Green(landing) => Outcome::Green(Landing { put_back: guarded.put_back, ..landing }),
            other => other,
        })
    }

    /// The merged tree is tried first. The work alone is tried only to tell its own fault from a clash.
    fn judge_work(&self, draft: &Draft, guarded: &Guarded) -> Result<Outcome, Halt> {
        let (objects, tip) = (&self.local.repo.objects, &self.job.tip);
        if guarded.changes.is_empty() && !matches!(draft.basis, Basis::Done { .. }) {
            return Err(Refusal::new("nothing was changed, and nothing was proved").into());
        }
        // With no test to show that the task is done all the same, what was put back may have been its point.
        let is_plan = |path: &String| self.job.brief.plan_paths.contains(&self.local.repo.to_repo(path));
        if matches!(draft.basis, Basis::Kind { .. }) && !guarded.put_back.iter().all(is_plan) {
            return Err(Refusal::new("it changed files that the task does not name as its job; do without them, or report that it is blocked").into());
        }
        self.unresolved(draft, guarded)?.map_or(Ok(()), Err)?;
        let edits = if matches!(draft.basis, Basis::Red { .. }) {
            TestEdits::default()
        } else {
            self.test_edits(guarded)?
        };
        if let Basis::Red { proof } = &draft.basis {
            self.confirm_frozen(draft, guarded, proof)?;
        }
        if draft.base == *tip {
            return self.try_landing(draft, &guarded.tree, &edits);
        }
        let own = self.commit_of(draft, &guarded.tree)?;
        let (tree, conflicts) = objects.merge(tip, &own)?;
        let mut refusal =
            Refusal::new(format!("it conflicts with work that landed meanwhile, in {}", some_of(&conflicts)));
        if conflicts.is_empty() {
            match self.try_landing(draft, &tree, &edits) {
                Err(Halt::Refused(failure)) => {
                    refusal = Refusal {
                        reason: format!("merged with work that landed meanwhile, {}", failure.reason),
                        ..failure
                    }
                }
                landed => return landed,
            }
        }
        self.verify(draft, &own, &draft.base, &edits)?;
        let (tree, conflicts) = self.for_repair(tree, conflicts, &own)?;
        let head = objects.commit(&tree, &[tip, &own], &format!("Merge of job {}", self.job.id))?;
        objects.set_ref(&self.local.run.saved_work(self.job.id), &head, None)?;
        let merged = Draft {
            base: tip.clone(),
            frozen: head.clone(),
            head,
            basis: draft.basis.clone(),
            conflicts: Some(conflicts),
        };
        Ok(Outcome::Clashed { merged, refusal })
    }

    /// Makes the very commit that would land, tick and all, and checks that.
    fn try_landing(&self, draft: &Draft, tree: &str, edits: &TestEdits) -> Result<Outcome, Halt> {
        let (local, brief) = (self.local, &self.job.brief);
        let (evidence, word, changed, removed) = match draft.basis.clone() {
            Basis::Red { proof } if proof.failed.is_empty() => {
                (Evidence::RedGreenExitCode, None, proof.changed, proof.removed)
            }
            Basis::Red { proof } => (Evidence::RedGreen, None, proof.changed, proof.removed),
            Basis::Kind { kind, word } => {
                let evidence = [(Kind::Coverage, Evidence::Coverage), (Kind::Refactor, Evidence::Refactor)]
                    .into_iter()
                    .find(|(own, _)| *own == kind);
                (
                    evidence.map_or(Evidence::ChecksOnly, |(_, evidence)| evidence),
                    Some(word),
                    edits.changed.clone(),
                    edits.removed.clone(),
                )
            }
            Basis::Done { .. } => (Evidence::AlreadyDone, Some(Word::Agent), vec![], vec![]),
            Basis::Pending => return Err(Refusal::new("no test has been seen to fail").into()),
        };
        let level = serde_json::json!(evidence);
        let message = format!(
            "{}\n\nRalph-Task: {}\nRalph-Evidence: {}\nRalph-Branch: {}",
            brief.title,
            brief.id,
            level.as_str().unwrap_or_default(),
            local.run.branch
        );
        let commit = local.repo.commit(
            &local.with_files(tree, &brief.ticked)?,
            &[&self.job.tip],
            &message,
            local.signs,
        )?;
        self.anticipate(&commit);
        let Shown { tests, flaky } = self.verify(draft, &commit, &self.job.tip, edits)?;
        Ok(Outcome::Green(Landing {
            commit,
            evidence,
            word,
            tests,
            changed,
            removed,
            put_back: vec![],
            flaky,
        }))
    }

    fn verify(
        &self,
        draft: &Draft,
        commit: &Commit,
        parent: &Commit,
        edits: &TestEdits,
    ) -> Result<Shown, Halt> {
        let checks = if self.job.footing == Footing::Empty {
            self.local.commands(commit).checks
        } else {
            self.job.checks.clone()
        };
        if checks.is_empty() {
            return Err(Refusal::new(
                "there is no check yet: the first task must create a manifest and a test runner",
            )
            .into());
        }
        let before = self.before(parent, &checks)?;
        let none = RedProof::default();
        let proof = if let Basis::Red { proof } = &draft.basis { proof } else { &none };
        let (pass, known) = ([&proof.failed[..], &proof.passed[..]].concat(), before.failures());
        let may_be_flaky = |run: &CheckRun| {
            let failed: Vec<String> = run
                .results
                .iter()
                .filter(|(_, status)| *status == Status::Failed)
                .map(|(id, _)| id)
                .collect();
            let is_own_fault = failed.iter().any(|id| proof.failed.contains(id))
                || !run.results.broken.is_empty()
                || is_lint(&run.command);
            !is_own_fault && (failed.is_empty() || failed.iter().any(|id| !known.contains(id)))
        };
        let Checked { suite, mut flaky } = self.check(commit, &checks, &may_be_flaky)?;
        let may_remove = match draft.basis {
            Basis::Kind { kind, word } => {
                word == Word::Person || (kind == Kind::Chore && self.job.brief.is_removal())
            }
            _ => false,
        };
        let excused =
            before.named(&[&edits.renamed[..], if may_remove { &edits.removed } else { &[] }].concat());
        evidence::green(
            &before,
            &suite,
            Demand { pass: &pass, removed: &[excused, proof.removed.clone()].concat() },
        )?;

        let verified = self.check(commit, &self.job.brief.verify, &may_be_flaky)?;
        flaky.extend(verified.flaky.into_iter().filter(|name| !flaky.contains(name)).collect::<Vec<_>>());
        for run in &verified.suite.0 {
            let is_excused = |(id, status): (String, Status)| status != Status::Failed || known.contains(&id);
            let fails_as_before = checks.contains(&run.command) && run.results.iter().all(is_excused);
            if !run.is_clean() && !fails_as_before {
                return Err(Refusal::of_check(run).into());
            }
            if run.is_runner
                && !run.results.any(Status::Passed)
                && !matches!(draft.basis.kind(), Kind::Chore | Kind::Refactor)
            {
                return Err(Refusal::new(format!(
                    "`{}` ran no test: name or place the tests so that it runs them",
                    run.command
                ))
                .into());
            }
        }
        let tests = match &draft.basis {
            Basis::Kind { kind: Kind::Chore | Kind::Refactor, .. } if may_remove => vec![],
            Basis::Kind { kind, .. } => shown_for(*kind, &before, &suite, edits)?,
            Basis::Done { tests } => self.shown_done(tests, &suite)?,
            _ => proof.failed.clone(),
        };
        Ok(Shown { tests, flaky })
    }

    fn shown_done(&self, named: &[String], suite: &Suite) -> Result<Vec<String>, Refusal> {
        // A `verify` that is one of the checks passed before the task too, and says nothing about it.
        let has_own_verify = self.job.brief.verify.iter().any(|command| !self.job.checks.contains(command));
        let passing: Vec<Vec<String>> = named.iter().map(|name| suite.passing_named(name)).collect();
        if has_own_verify || (!passing.is_empty() && passing.iter().all(|ids| !ids.is_empty())) {
            return Ok(passing.concat());
        }
        Err(Refusal::new(
            "it was said to be done already, but no named test and no `verify` command was seen to pass",
        ))
    }

    /// The frozen tests must pass without what the builder added to their files, and fail under any new check script.
    fn confirm_frozen(&self, draft: &Draft, guarded: &Guarded, proof: &RedProof) -> Result<(), Halt> {
        let objects = &self.local.repo.objects;
        if let Some(tree) = &guarded.without_additions {
            let suite =
                self.check(&self.commit_of(draft, tree)?, &proof.checks, &|run| !run.is_per_test())?.suite;
            let tests = suite.tests();
            let passes = |run: &CheckRun| {
                if proof.failed.is_empty() {
                    run.is_clean()
                } else {
                    proof.failed.iter().all(|id| tests.get(id) == Some(&Status::Passed))
                }
            };
            if let Some(run) = suite.0.iter().find(|run| !passes(run)) {
                return Err(Refusal {
                    reason: "the frozen tests fail as they were written, without the later additions".into(),
                    ..Refusal::of_check(run)
                }
                .into());
            }
        }
        if !guarded.redefined.is_empty() && draft.conflicts.is_none() {
            let unbuilt = self.commit_of(draft, &objects.edit(&draft.frozen, &guarded.redefined)?)?;
            if self.check(&unbuilt, &proof.checks, &|_| false)?.suite.0.iter().all(CheckRun::is_clean) {
                return Err(Refusal::new(
                    "the changed check passes without the implementation, so it no longer tests it",
                )
                .into());
            }
        }
        Ok(())
    }

    /// The checks on a commit of the run branch, which are nearly always known already.
    fn before(&self, commit: &Commit, checks: &[String]) -> Result<Suite, Halt> {
        match self.job.footing {
            Footing::Empty => Ok(Suite::default()),
            footing => match self.check(commit, checks, &|_| true) {
                Err(Halt::Refused(_)) if footing == Footing::Red => Ok(Suite::default()),
                checked => Ok(checked?.suite),
            },
        }
    }
}

fn shown_for(kind: Kind, before: &Suite, now: &Suite, edits: &TestEdits) -> Result<Vec<String>, Refusal> {
    let is_per_test = !now.tests().is_empty();
    if !is_per_test && edits.removed.len() > edits.written.len().saturating_sub(edits.changed.len()) {
        return Err(Refusal::new(format!("tests vanished: {}", some_of(&edits.removed))));
    }
    let tests = if kind == Kind::Coverage { now.newly_passing(before, edits) } else { vec![] };
    if kind == Kind::Coverage && (edits.written.is_empty() || (is_per_test && tests.is_empty())) {
        return Err(Refusal::new("no new test was seen to pass"));
    }
    Ok(tests)
}

fn conclude(guarded: &Guarded, judged: Result<Outcome, Halt>) -> Result<Outcome> {
    match judged {
        Ok(outcome) => Ok(outcome),
        Err(Halt::Refused(refusal)) => {
            Ok(Outcome::Refused { refusal: guarded.explain(refusal), proposal: None })
        }
        Err(Halt::Broke(error)) => Err(error),
    }
}
