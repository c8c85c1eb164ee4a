//! `ralph plan` and `ralph run`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use ralph_core::checklist::Checklist;
use ralph_core::files::{MAX_BYTES, read_text};
use ralph_core::prompts::Prompts;
use ralph_core::text::{count, one_line, stable_hash};
use ralph_exec::{Agent, Options};
use ralph_plan::{Draft, Planner, Progress, Question, Workspace};

use super::{check, exec, signals};
use crate::args::{ExecArgs, Flags, PlanArgs, PlannerFlags};
use crate::display::{self, FAINT, WARY, is_interactive, say, tell};
use crate::failure::{Doing, Failure, Result};
use crate::settings::Settings;
use crate::{planner, runs};

const MAX_GOAL_BYTES: usize = 200_000;

struct Session {
    planner: Planner,
    project: PathBuf,
    /// Relative to the project.
    prd: PathBuf,
    answers: PathBuf,
    asks: bool,
}

pub async fn run(args: &PlanArgs, revise: Option<String>, planner: PlannerFlags) -> Result<()> {
    let flags = Flags { planner, ..Flags::default() };
    let session = match revise {
        None => create(args, &flags).await?,
        Some(request) => {
            let session = Session::new(args, &flags, &request).await?;
            session.revise(&request).await?;
            session
        }
    };
    say!(
        "\nNext: read {}, then run `{}`",
        display::path(&session.project.join(&session.prd)),
        session.exec_command()
    );
    Ok(())
}

pub async fn then_execute(args: &PlanArgs, exec: ExecArgs) -> Result<ExitCode> {
    if !args.yes && !is_interactive() {
        return Err(Failure::new(
            "there is no terminal to approve the plan in. Pass `--yes`, or run `ralph plan` and then `ralph exec`",
        ));
    }
    let settings = Settings::load(&runs::project()?, &exec.flags)?;
    settings.agent()?.preflight(settings.sandbox.unwrap_or(true)).await?;
    let session = create(args, &exec.flags).await?;
    if !args.yes && !dialoguer::Confirm::new().with_prompt("Start the agents?").default(true).interact()? {
        say!("The plan is kept. `{}` starts it", session.exec_command());
        return Ok(ExitCode::FAILURE);
    }
    let agent = exec.flags.agent.as_ref().map(|agent| format!(" --agent {agent}")).unwrap_or_default();
    exec::start(&session.project, session.project.join(&session.prd), exec, session.exec_command() + &agent)
        .await
}

async fn create(args: &PlanArgs, flags: &Flags) -> Result<Session> {
    let goal = goal(args.goal.as_deref())?;
    let taken = runs::project()?.join(&args.output);
    if taken.symlink_metadata().is_ok() && !args.force {
        return Err(ralph_plan::Error::Exists(display::path(&taken).into()).into());
    }
    let session = Session::new(args, flags, &goal).await?;
    let mut answer = |asked: &Question| {
        let input = dialoguer::Input::new()
            .with_prompt(one_line(&asked.question))
            .default(one_line(&asked.suggested));
        session
            .asks
            .then(|| input.interact().ok())
            .flatten()
            .filter(|answer| *answer != one_line(&asked.suggested))
            .unwrap_or_else(|| asked.suggested.clone())
    };
    let draft = session.spending(session.planner.plan(&goal, &session.prd, &mut answer)).await?;
    draft.write(&session.project, args.force)?;
    _ = std::fs::remove_dir_all(&session.answers);
    say!("Wrote {} and {}.\n", display::path(&taken), count(draft.files.len() - 1, "spec"));
    session.discuss().await?;
    Ok(session)
}

fn goal(argument: Option<&str>) -> Result<String> {
    let goal = match argument {
        None if std::io::stdin().is_terminal() => String::new(),
        None | Some("-") => {
            std::io::read_to_string(std::io::stdin().take(MAX_BYTES)).doing("read the goal from stdin")?
        }
        Some(path) if Path::new(path).is_file() || ralph_core::regex!(r"^\S+\.(md|txt)$").is_match(path) => {
            read_text(Path::new(path))?
        }
        Some(words) => words.into(),
    };
    match goal.trim_start_matches('\u{feff}').trim() {
        "" => Err(Failure::new("there is no goal. Give one, as in `ralph plan \"add CSV export\"`")),
        goal if goal.len() > MAX_GOAL_BYTES => Err(Failure::new(format!(
            "the goal is over the limit of {MAX_GOAL_BYTES} bytes. Put it in the repository and refer to it"
        ))),
        goal => Ok(goal.replace("\r\n", "\n")),
    }
}

impl Session {
    async fn new(args: &PlanArgs, flags: &Flags, goal: &str) -> Result<Self> {
        let project = runs::project()?;
        let (prompts, model) =
            (Prompts::for_project(&project)?, planner::choose(&Settings::peek(&project, flags)?).await?);
        tell!("Planning with {}", one_line(&model.name()));
        let answers = Options::default_data().join(format!(
            "plans/{:016x}",
            stable_hash(format!("{}\n{}\n{goal}", project.display(), model.name()))
        ));
        let planner = Planner::new(model, Workspace::open(&project))
            .with_prompts(prompts)
            .with_progress(show)
            .keeping_answers_in(&answers);
        Ok(Self { planner, project, prd: args.output.clone(), answers, asks: is_interactive() && !args.yes })
    }

    /// Says what has been spent, however the work ends.
    async fn spending<T>(&self, work: impl Future<Output = ralph_plan::Result<T>>) -> Result<T> {
        // Ctrl-C drops the work, which ends a planner program: it is in a session that the terminal does not signal.
        let result = signals::unless_interrupted(work).await;
        if self.planner.usage().tokens.is_some() {
            tell!("Spent: {}", self.planner.usage());
        }
        Ok(result??)
    }

    /// Shows the plan and, in a terminal, changes it until it is accepted.
    async fn discuss(&self) -> Result<()> {
        let path = self.project.join(&self.prd);
        loop {
            Checklist::load(&path, None)
                .map_or_else(|faults| Failure::from(faults).print(), |plan| check::show(&plan, true));
            if !self.asks {
                return Ok(());
            }
            let reply: String = dialoguer::Input::new()
                .with_prompt("\nEnter accepts, `e` opens your editor, or say what to change")
                .allow_empty(true)
                .interact()?;
            match reply.trim() {
                "" => return Ok(()),
                "e" => drop(
                    Command::new("sh")
                        .args(["-c", r#"${VISUAL:-${EDITOR:-vi}} "$1""#, "sh"])
                        .arg(&path)
                        .status()
                        .doing("start the editor")?,
                ),
                request => self.revise(request).await.unwrap_or_else(|failure| failure.print()),
            }
        }
    }

    async fn revise(&self, request: &str) -> Result<()> {
        let before = Draft::read(&self.project, &self.prd)?;
        let after = self.spending(self.planner.revise(&before, request)).await?;
        if after == before {
            say!("The planner changed nothing.");
            return Ok(());
        }
        for (path, text) in after.files.iter().filter(|(path, text)| before.files.get(*path) != Some(text)) {
            say!(
                "{}",
                display::diff(
                    &path.to_string_lossy(),
                    before.files.get(path).map_or("", String::as_str),
                    text
                )
            );
        }
        if self.asks && !dialoguer::Confirm::new().with_prompt("Apply this?").default(true).interact()? {
            return Ok(());
        }
        let is_changed = |path: &&PathBuf| {
            std::fs::read_to_string(self.project.join(path)).ok().as_ref() != before.files.get(*path)
        };
        if let Some(path) = after.files.keys().find(is_changed) {
            return Err(Failure::new(format!(
                "{} is not as the planner saw it, so nothing was written. Run the same command again",
                path.display()
            )));
        }
        Ok(after.write(&self.project, true)?)
    }

    fn exec_command(&self) -> String {
        let path = display::path(&self.project.join(&self.prd));
        if self.prd == Path::new("PRD.md") {
            "ralph exec".into()
        } else {
            format!("ralph exec {}", shlex::try_quote(&path).unwrap_or_default())
        }
    }
}

fn show(progress: &Progress) {
    match progress {
        Progress::Looked(what) => tell!("  {FAINT}{what}{FAINT:#}"),
        Progress::Retrying(why) => tell!("  {WARY}trying again: {}{WARY:#}", one_line(why)),
        Progress::SentBack(defects) => {
            tell!("  {WARY}sent back: {}{WARY:#}", one_line(&ralph_core::text::some_of(defects)))
        }
        Progress::Specs(done, all) => tell!("  {done} of {all} specs written"),
        Progress::Resumed => tell!("  {FAINT}using an answer from before the interruption{FAINT:#}"),
        _ => {}
    }
}
