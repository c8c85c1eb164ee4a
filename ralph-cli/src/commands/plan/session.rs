//! The conversation between the user and the planner about one plan.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use ralph_core::checklist::Checklist;
use ralph_core::prompts::Prompts;
use ralph_core::text::{count, one_line, some_of, stable_hash};
use ralph_exec::Options;
use ralph_plan::{Draft, Planner, Progress, Question, Workspace};

use crate::args::PlanArgs;
use crate::display::checklist;
use crate::failure::{Failure, OrCannot, Result};
use crate::files::if_present;
use crate::format::{coloured_diff, shell_quote, short_path};
use crate::planner::ThisMachine;
use crate::settings::{self, Flags};
use crate::terminal::{DIM, WARNING, confirm, errln, is_interactive, outln, print_warning};
use crate::{planner, project, signals};

pub struct Session {
    planner: Planner,
    project: PathBuf,
    /// Relative to the project.
    plan: PathBuf,
    /// Where the model's answers are kept, so that an interruption does not waste them.
    saved_answers: PathBuf,
    may_ask_user: bool,
}

impl Session {
    /// `request` is the goal or the revision. Repeating it finds the answers that were saved for
    /// it.
    pub async fn new(args: &PlanArgs, flags: &Flags, request: &str) -> Result<Self> {
        let project = project::current()?;
        let prompts = Prompts::for_project(&project)?;
        let settings = settings::load_without_trust(&project, flags)?;
        let model = planner::choose_model(&settings).await?;
        errln!("Planning with {}", one_line(&model.name()));

        let hash = stable_hash(format!(
            "{}\n{}\n{request}",
            project.display(),
            model.name()
        ));
        let saved_answers = Options::default_data().join(format!("plans/{hash:016x}"));
        let machine = ThisMachine {
            project: project.clone(),
            flags: flags.clone(),
            settings,
        };
        let planner = Planner::new(model, Workspace::open(&project))
            .with_machine(Arc::new(machine))
            .with_prompts(prompts)
            .with_progress(print_progress)
            .keeping_answers_in(&saved_answers);
        Ok(Self {
            planner,
            project,
            plan: args.output.clone(),
            saved_answers,
            may_ask_user: is_interactive() && !args.yes,
        })
    }

    pub fn plan_path(&self) -> PathBuf {
        self.project.join(&self.plan)
    }

    /// The command that executes this plan.
    pub fn exec_command(&self) -> String {
        if self.plan == Path::new("PRD.md") {
            "ralph exec".into()
        } else {
            format!("ralph exec {}", shell_quote(&short_path(&self.plan_path())))
        }
    }

    /// `issue` is the URL of the issue whose text the goal is, if it is one.
    pub async fn write_plan(&self, goal: &str, issue: Option<&str>, overwrite: bool) -> Result<()> {
        let mut answer = |question: &Question| self.answer(question);
        let planning = async {
            match issue {
                Some(url) => {
                    self.planner
                        .plan_issue(url, goal, &self.plan, &mut answer)
                        .await
                }
                None => self.planner.plan(goal, &self.plan, &mut answer).await,
            }
        };
        let draft = self.report_cost_of(planning).await?;
        self.write(&draft, overwrite)
    }

    /// Makes a plan of the user's own `list`, which has this `text`. Says whether it was written.
    pub async fn write_plan_from(&self, list: &Path, text: &str, overwrite: bool) -> Result<bool> {
        let seen = if_present(fs::read_to_string(self.plan_path())).or_cannot("read the plan")?;
        let mut answer = |question: &Question| self.answer(question);
        let planning = self.planner.plan_from(list, text, &self.plan, &mut answer);
        let draft = self.report_cost_of(planning).await?;
        for (path, new) in &draft.files {
            let old = if *path == self.plan { text } else { "" };
            outln!(
                "{}",
                coloured_diff(
                    &path.to_string_lossy(),
                    format!("{old}\n").trim_start(),
                    new
                )
            );
        }
        if self.may_ask_user && !confirm("Write this?", true)? {
            return Ok(false);
        }
        for path in draft.files.keys().filter(|_| !overwrite) {
            require_unchanged(
                &self.project,
                path,
                seen.as_ref().filter(|_| *path == self.plan),
            )?;
        }
        self.write(&draft, true)?;
        Ok(true)
    }

    fn write(&self, draft: &Draft, overwrite: bool) -> Result<()> {
        draft.write(&self.project, overwrite)?;
        if let Err(error) = if_present(fs::remove_dir_all(&self.saved_answers)) {
            // The plan is written, and what is left only takes a little space.
            tracing::warn!(%error, path = ?self.saved_answers, "cannot remove the saved answers");
        }
        let plan = draft.checklist()?;
        let specs = count(plan.tasks.len(), "spec");
        let page = plan
            .architecture
            .map_or(String::new(), |page| format!(", {}", page.display()));
        outln!(
            "Wrote {}{page} and {specs}.\n",
            short_path(&self.plan_path())
        );
        Ok(())
    }

    /// The user's answer, or else the one that the planner suggests.
    fn answer(&self, question: &Question) -> String {
        if !self.may_ask_user {
            return question.suggested.clone();
        }
        let shown_suggestion = one_line(&question.suggested);
        let typed = dialoguer::Input::new()
            .with_prompt(one_line(&question.question))
            .default(shown_suggestion.clone())
            .interact();
        match typed {
            Ok(answer) if answer == shown_suggestion => question.suggested.clone(),
            Ok(answer) => answer,
            Err(error) => {
                // If this was Ctrl-C, its signal ends the planning.
                tracing::debug!(%error, "taking the suggested answer");
                question.suggested.clone()
            }
        }
    }

    /// Shows the plan and, in a terminal, changes it until it is accepted.
    pub async fn discuss(&self) -> Result<()> {
        loop {
            match Checklist::load(self.plan_path(), None) {
                Ok(plan) => checklist::print(&plan, &checklist::warnings(&plan, true)),
                Err(faults) => Failure::from(faults).print(),
            }
            if !self.may_ask_user {
                return Ok(());
            }
            let reply: String = dialoguer::Input::new()
                .with_prompt("\nEnter accepts, `e` opens your editor, or say what to change")
                .allow_empty(true)
                .interact()?;
            match reply.trim() {
                "" => return Ok(()),
                "e" => open_editor(&self.plan_path())?,
                revision => {
                    if let Err(failure) = self.revise(revision).await {
                        failure.print();
                    }
                }
            }
        }
    }

    pub async fn revise(&self, revision: &str) -> Result<()> {
        let before = Draft::read(&self.project, &self.plan)?;
        let after = self
            .report_cost_of(self.planner.revise(&before, revision))
            .await?;
        if after == before {
            outln!("The planner changed nothing.");
            return Ok(());
        }
        print_changes(&before, &after);
        if self.may_ask_user && !confirm("Apply this?", true)? {
            return Ok(());
        }
        for path in after.files.keys() {
            require_unchanged(&self.project, path, before.files.get(path))?;
        }
        Ok(after.write(&self.project, true)?)
    }

    /// Awaits the planner's work, and says what has been spent, however it ends.
    async fn report_cost_of<T>(
        &self,
        work: impl Future<Output = ralph_plan::Result<T>>,
    ) -> Result<T> {
        // Ctrl-C drops the work, which ends a planner program: it is in a session that the terminal
        // does not signal.
        let outcome = signals::unless_interrupted(work).await;
        let usage = self.planner.usage();
        if usage.tokens.is_some() {
            errln!("Spent: {usage}");
        }
        Ok(outcome??)
    }
}

/// Keeps a revision from overwriting what the planner never saw. `seen` is `None` for a new file.
fn require_unchanged(project: &Path, path: &Path, seen: Option<&String>) -> Result<()> {
    let shown_path = path.display();
    let now = if_present(fs::read_to_string(project.join(path))).map_err(|error| {
        Failure::new(format!(
            "cannot read {shown_path}: {error}. Nothing was written; mend or move it, and run the same command again"
        ))
    })?;
    if now.as_ref() != seen {
        return Err(Failure::new(format!(
            "{shown_path} is not as the planner saw it, so nothing was written. Run the same command again"
        )));
    }
    Ok(())
}

fn open_editor(path: &Path) -> Result<()> {
    // Through the shell, because the variables may hold arguments too.
    // However the editor ends, the file is read and shown again.
    Command::new("sh")
        .args(["-c", r#"${VISUAL:-${EDITOR:-vi}} "$1""#, "sh"])
        .arg(path)
        .status()
        .or_cannot("start the editor")?;
    Ok(())
}

fn print_changes(before: &Draft, after: &Draft) {
    for (path, new) in &after.files {
        let old = before.files.get(path);
        if old != Some(new) {
            let old = old.map_or("", String::as_str);
            outln!("{}", coloured_diff(&path.to_string_lossy(), old, new));
        }
    }
}

fn print_progress(progress: &Progress) {
    match progress {
        Progress::Looked(what) => errln!("  {DIM}{what}{DIM:#}"),
        Progress::Retrying(why) => errln!("  {WARNING}trying again: {}{WARNING:#}", one_line(why)),
        Progress::SentBack(defects) => {
            errln!(
                "  {WARNING}sent back: {}{WARNING:#}",
                one_line(&some_of(defects))
            );
        }
        Progress::TryingCommands => errln!("  {DIM}trying the plan's commands{DIM:#}"),
        Progress::CommandsFail(faults) => {
            for fault in faults {
                print_warning(format!("a run of this plan may not start: {fault}"));
            }
        }
        Progress::Specs(done, all) => errln!("  {done} of {all} specs written"),
        Progress::Resumed => errln!("  {DIM}using an answer from before the interruption{DIM:#}"),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_spec_never_replaces_a_file_even_an_unreadable_one() {
        let project = tempfile::tempdir().unwrap();
        let check = || require_unchanged(project.path(), Path::new("spec.md"), None);
        assert!(check().is_ok());
        fs::write(project.path().join("spec.md"), "mine").unwrap();
        assert!(
            check()
                .unwrap_err()
                .to_string()
                .contains("not as the planner saw it")
        );
        fs::write(project.path().join("spec.md"), b"caf\xe9").unwrap();
        assert!(
            check()
                .unwrap_err()
                .to_string()
                .contains("cannot read spec.md")
        );
    }
}
