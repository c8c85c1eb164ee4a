//! One job, as its worker does it.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use ralph_core::CommitId;
use ralph_core::ecosystem::Pick;
use ralph_core::text::{one_line, some_of, tail};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Ended};
use super::clones::OpenRun;
use super::messages::{
    Answer, Assignment, Delivery, Setback, Trial, commit_to_check, launch_in, launch_of, rules_of,
};
use crate::checks::RunKey;
use crate::error::{AtPath, Error, Result};
use crate::model::{BaselineRequest, BaselineResult, Job, JobId, Outcome, Rules};
use crate::os::blocking;
use crate::runner::interface::{Runner, RunnerError};

const MAX_QUOTED_BYTES: usize = 200;

pub struct Duty<'a> {
    pub client: &'a Client,
    pub run: &'a OpenRun,
    pub assignment: &'a Assignment,
    /// The worker's seats for agents, which all its runs share.
    pub seats: &'a Semaphore,
    pub cancel: &'a CancellationToken,
}

impl Duty<'_> {
    pub async fn carry_out(&self) -> Result<Delivery, Setback> {
        let Assignment { id, job, trial, .. } = self.assignment;
        let local = &self.run.local;
        local.run.beat();
        let Some(rules) = rules_of(job) else {
            return Err(Setback::Unfit("it has no planner".into()));
        };
        if let Some(launch) = launch_of(job)
            && let Err(error) = local.agent_named(&launch.agent)
        {
            return Err(Setback::Unfit(error.to_string()));
        }
        self.receive(job.commits()).await?;
        if let Some(trial) = trial {
            self.stand_trial(trial, rules).await?;
        }
        let _seat = match launch_of(job) {
            Some(_) => {
                let seat = self.cancel.run_until_cancelled(self.seats.acquire());
                Some(seat.await.ok_or(Error::Cancelled)?)
            }
            None => None,
        };

        let elsewhere = self.assignment.checked_elsewhere.iter();
        let borrow =
            elsewhere.map(|(commit, activity)| self.borrow_results(commit, activity, rules));
        let borrowing = async {
            join_all(borrow).await;
            std::future::pending().await
        };
        // The runs that are to be borrowed must be claimed before the job can ask for them.
        let mut outcome = tokio::select! {
            biased;
            never = borrowing => never,
            outcome = local.run(*id, job, self.cancel) => outcome?,
        };

        let mut results = vec![];
        if let Some(commit) = commit_to_check(job) {
            for key in self.keys_of(commit, rules)? {
                results.extend(local.results.read(&key).map(|run| (key, run)));
            }
        }
        Ok(Delivery {
            screenshots: self.screenshots(&mut outcome)?,
            outcome,
            results,
        })
    }

    /// Each commit gets a ref, so that git knows what it need not fetch the next time.
    async fn receive(&self, commits: Vec<&CommitId>) -> Result<()> {
        self.run.carrier.receive(commits.clone()).await?;
        let local = &self.run.local;
        let (git, refs) = (
            local.repo.git.clone(),
            local.run.saved_work(self.assignment.id),
        );
        let update = |(commit, number)| format!("update {refs}-given-{number} {commit}\n");
        let updates: String = commits.into_iter().zip(1..).map(update).collect();
        blocking(move || git.run_with_input(&["update-ref", "--stdin"], updates.as_bytes()))
            .await?;
        Ok(())
    }

    /// Whether this machine has all that the checks need is found out by running them.
    async fn stand_trial(&self, trial: &Trial, rules: &Rules) -> Result<(), Setback> {
        let local = &self.run.local;
        let activity = "trying the first checks on this worker";
        let _activity = local.log(self.assignment.id).busy(activity);
        let passed = self.cancel.run_until_cancelled(self.run.passed.lock());
        let mut passed = passed.await.ok_or(Error::Cancelled)?;
        if passed.as_ref() == Some(trial) {
            return Ok(());
        }
        self.run.carrier.receive(vec![&trial.commit]).await?;
        let job = Job::Baseline(BaselineRequest {
            rules: rules.clone(),
            tip: trial.commit.clone(),
            earlier: None,
            ticked_tests: vec![],
        });
        let cause = match local.run(JobId::NONE, &job, self.cancel).await {
            Ok(Outcome::Baseline(BaselineResult::Sound { suite, .. })) => {
                let own = Trial::of(&trial.commit, &suite).passed_tests;
                let missing = Vec::from_iter(trial.passed_tests.difference(&own));
                if missing.is_empty() {
                    *passed = Some(trial.clone());
                    return Ok(());
                }
                format!("these tests do not pass: {}", some_of(&missing))
            }
            Ok(Outcome::Baseline(BaselineResult::Red { refusal, .. })) => {
                let output = tail(refusal.output().trim_end(), MAX_QUOTED_BYTES);
                format!("{refusal}: {}", one_line(&output))
            }
            Ok(_) => unreachable!("a job's outcome is of its own kind"),
            Err(RunnerError::Fatal(cause)) => cause,
            Err(error) => return Err(error.into()),
        };
        Err(Setback::Unfit(format!(
            "the first checks fail there: {cause}"
        )))
    }

    /// Takes what the checks said of `commit` from the activity that ran them. Meanwhile this
    /// worker's jobs wait for that, as they would for one another. If it fails, they run them.
    async fn borrow_results(&self, commit: &CommitId, activity: &str, rules: &Rules) -> Option<()> {
        let stored = &self.run.local.results;
        let mut keys = self.keys_of(commit, rules).ok()?;
        let mut claims = vec![];
        keys.retain(|key| {
            stored
                .claim_if_new(key)
                .map(|claim| claims.push(claim))
                .is_some()
        });
        if claims.is_empty() {
            return None;
        }
        let ended = tokio::time::timeout(rules.check_time, self.client.end_of(activity));
        let Ended::Answered(json) = ended.await.ok()? else {
            return None;
        };
        let parcel = json.read::<Answer>().ok()?.parcel.ok()?;
        let delivery: Delivery = self.run.carrier.unpack(&parcel).await.ok()?;
        for (key, run) in delivery
            .results
            .iter()
            .filter(|(key, _)| keys.contains(key))
        {
            stored.write(key, run);
        }
        Some(())
    }

    /// The names of the first whole run of each check on `commit`.
    fn keys_of(&self, commit: &CommitId, rules: &Rules) -> Result<Vec<RunKey>> {
        let tree = self.run.local.repo.objects.tree_of(commit)?;
        let key = |check| RunKey::new(&tree, check, &Pick::All, 1);
        Ok(rules.checks.iter().map(key).collect())
    }

    fn screenshots(&self, outcome: &mut Outcome) -> Result<Vec<(String, String)>> {
        let mut pictures = vec![];
        let answers = launch_in(outcome).map_or(&[][..], |launch| &launch.report.answers);
        // Those of any other agent were not collected, and are only its words.
        if matches!(self.assignment.job, Job::Agent(_)) {
            return Ok(pictures);
        }
        for name in answers.iter().flat_map(|answer| &answer.screenshots) {
            let file = self.run.local.run.screenshots().join(name);
            let picture = fs::read(&file).at(&file)?;
            pictures.push((name.clone(), BASE64_STANDARD.encode(picture)));
        }
        Ok(pictures)
    }
}
