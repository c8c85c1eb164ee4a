//! `ralph doctor`.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use ralph_core::checklist::Checklist;
use ralph_core::checks::Check;
use ralph_core::prompts::Prompts;
use ralph_core::results::Status;
use ralph_core::text::{printable, some_of, tail};
use ralph_exec::project::detect;
use ralph_exec::runner::BaselineResult;
use ralph_exec::{Agent, AgentProgram, Confinement, RunRef};

use crate::display::workers::worker_line;
use crate::failure::{Failure, Result};
use crate::format::short_path;
use crate::settings::{self, Flags, Settings};
use crate::terminal::{ERROR, SUCCESS, WARNING, errln, outln, print_warning};
use crate::{default_agent, exit, planner, project, signals, workers};

/// Lines up a finding's later lines.
const INDENTED_NEWLINE: &str = "\n               ";
const MAX_OUTPUT_BYTES: usize = 1500;

pub async fn run(no_login: bool) -> Result<ExitCode> {
    let project = project::current()?;
    let mut findings = Findings::default();
    let flags = Flags {
        no_login: no_login.then_some(true),
        ..Flags::default()
    };
    let mut settings = match settings::load(&project, &flags) {
        Ok(settings) => {
            findings.required("settings", Ok("valid".into()));
            settings
        }
        Err(failure) => {
            findings.required("settings", Err(failure));
            Settings::default()
        }
    };
    if let Err(fault) = Prompts::for_project(&project) {
        findings.required("prompts", Err(fault.into()));
    }
    findings.required("git", git(&project));
    findings.optional("tmux", tmux(&project));
    if settings.uses_workers() {
        findings.required("workers", list_workers(&settings).await);
        let planner = planner::choose_model(&settings).await;
        findings.optional("planner", planner.map(|model| model.name()));
        // The sandbox, the agents and the tools that count are those of the workers.
        return Ok(exit::success_if(!findings.has_failure));
    }
    if std::env::var_os("TEMPORAL_ADDRESS").is_some() {
        findings.optional("workers", list_workers(&settings).await);
    }
    if settings.uses_sandbox() {
        findings.required("sandbox", sandbox().await);
    } else {
        findings.optional("sandbox", sandbox().await);
    }
    let can_run = !findings.has_failure;
    examine_agents(&mut findings, &mut settings).await;
    let planner = planner::choose_model(&settings).await;
    findings.optional("planner", planner.map(|model| model.name()));
    examine_checks(&mut findings, &project, &settings, can_run).await;
    Ok(exit::success_if(!findings.has_failure))
}

/// Prints each finding as it is made.
#[derive(Default)]
struct Findings {
    has_failure: bool,
}

impl Findings {
    /// Something that a run cannot do without.
    fn required(&mut self, subject: &str, finding: Result<String>) {
        match finding {
            Ok(text) => print_finding(SUCCESS, "ok", subject, &text),
            Err(failure) => {
                self.has_failure = true;
                print_finding(ERROR, "failed", subject, &failure.to_string());
            }
        }
    }

    fn optional(&self, subject: &str, finding: Result<String>) {
        match finding {
            Ok(text) => print_finding(SUCCESS, "ok", subject, &text),
            Err(failure) => print_finding(WARNING, "absent", subject, &failure.to_string()),
        }
    }
}

fn print_finding(style: anstyle::Style, verdict: &str, subject: &str, text: &str) {
    let text = printable(text).replace('\n', INDENTED_NEWLINE);
    outln!("{style}{verdict:7}{style:#}{subject:10}{text}");
}

fn git(project: &Path) -> Result<String> {
    // This fails if git is missing or too old, or if there is no repository.
    RunRef::of_project(project)?;
    let identity = output_of(project, "git", &["var", "GIT_COMMITTER_IDENT"]);
    let version = output_of(project, "git", &["--version"]);
    match (identity, version) {
        (Some(_), Some(version)) => Ok(version),
        _ => Err(Failure::new(
            "git does not know who you are. Set `user.name` and `user.email` with `git config --global`",
        )),
    }
}

fn tmux(project: &Path) -> Result<String> {
    output_of(project, "tmux", &["-V"])
        .ok_or_else(|| Failure::new("install tmux to use `--detach`"))
}

async fn list_workers(settings: &Settings) -> Result<String> {
    let workers = workers::list(settings).await?;
    let mut lines = Vec::from_iter(workers.iter().map(|worker| worker_line(worker, None)));
    if workers.iter().all(|worker| worker.problem.is_some()) {
        lines.push("none can be used. Start one with `ralph worker --repo URL`".into());
        return Err(Failure::new(lines.join("\n  ")));
    }
    Ok(lines.join("\n  "))
}

async fn sandbox() -> Result<String> {
    Confinement::probe().await?;
    Ok("works".into())
}

async fn examine_agents(findings: &mut Findings, settings: &mut Settings) {
    match default_agent::choose(settings).await {
        Ok(name) => settings.agent = Some(name),
        // This names each that is installed, with what it lacks.
        Err(failure) => return findings.required("agent", Err(failure)),
    }
    for name in chosen_agents(settings) {
        findings.required("agent", agent(settings, name).await);
    }
    for name in other_agents(settings) {
        findings.optional("also", agent(settings, name).await);
    }
}

async fn agent(settings: &Settings, name: &str) -> Result<String> {
    let agent = settings.agent_named(name)?;
    let (description, billing) =
        tokio::join!(agent.preflight(settings.uses_sandbox()), agent.billing());
    Ok(format!("{}; {}", description?, billing?))
}

/// The agents that the settings give work to, the main one first.
fn chosen_agents(settings: &Settings) -> Vec<&str> {
    let mut names = vec![settings.agent_name()];
    let others = [
        &settings.tests_agent,
        &settings.build_agent,
        &settings.audit_agent,
        &settings.fallback_agent,
    ];
    for name in others.into_iter().flatten() {
        if !names.contains(&name.as_str()) {
            names.push(name);
        }
    }
    names
}

/// The agents that are installed or described in the settings, but not chosen.
fn other_agents(settings: &Settings) -> Vec<&str> {
    let installed = AgentProgram::BUILT_IN
        .into_iter()
        .filter(|name| which::which(name).is_ok());
    let described = settings.agents.keys().map(String::as_str);
    let chosen = chosen_agents(settings);
    installed
        .chain(described)
        .filter(|name| !chosen.contains(name))
        .collect()
}

async fn examine_checks(
    findings: &mut Findings,
    project: &Path,
    settings: &Settings,
    can_run: bool,
) {
    let detected = detect(project);
    let plan = read_plan(project);
    let mut checks = settings.checks.clone();
    if checks.is_empty() {
        checks.clone_from(&plan.checks);
    }
    if checks.is_empty() {
        checks = detected.checks;
    }
    if checks.is_empty() {
        let failure = Failure::new(
            "none found. Unless the project is still empty, set `checks` in ralph.toml",
        );
        findings.optional("checks", Err(failure));
        return;
    }
    // A set-up command may be what installs the programs.
    if detected
        .setup
        .or(plan.setup.clone())
        .or(settings.setup.clone())
        .is_none()
        && let Some(program) = first_missing_program(project, &checks)
    {
        let failure = Failure::new(format!(
            "`{program}` is not on PATH. Install it, or set other `checks` in ralph.toml"
        ));
        findings.required("checks", Err(failure));
        return;
    }
    findings.required("checks", Ok(checks.join("\n  ")));
    if can_run {
        errln!("Running the checks as a run would, which takes as long as they do…");
        findings.required("trial", rehearse(project, settings, &plan).await);
    }
}

async fn rehearse(project: &Path, settings: &Settings, plan: &Checklist) -> Result<String> {
    let mut options = settings::run_options(settings, project, PathBuf::new())?;
    options.fill_in_from(plan);
    match ralph_exec::rehearse(options, signals::cancel_on_interrupt()?).await? {
        None => Ok("there is no commit to try them on".into()),
        Some(BaselineResult::Red { refusal, .. }) => Err(Failure::new(format!(
            "{refusal}\n{}\nMend that, or pass `--mend` to `ralph exec`",
            tail(&refusal.output(), MAX_OUTPUT_BYTES)
        ))),
        Some(BaselineResult::Sound { baseline, suite }) => {
            let mut text = format!(
                "tests that pass: {}",
                suite.tests_with(Status::Passed).len()
            );
            if !baseline.known_failures.is_empty() {
                text += &format!(
                    "\nthese fail already: {}",
                    some_of(&baseline.known_failures)
                );
            }
            let others = suite.runs.iter().filter(|run| !run.is_per_test());
            let others = Vec::from_iter(others.map(|run| run.command.as_str()));
            if !others.is_empty() {
                text += &format!(
                    "\nthese pass, and tell only their exit code: {}",
                    others.join(", ")
                );
            }
            if let Some(failure) = suite.failed_services().next() {
                text += &format!("\n{failure}, though the checks pass without it");
            }
            Ok(text)
        }
    }
}

fn read_plan(project: &Path) -> Checklist {
    // A project is often examined before it has a plan.
    let Ok(path) = project::find_plan(project, None) else {
        return Checklist::default();
    };
    match Checklist::load(&path, None) {
        Ok(plan) => plan,
        Err(_) => {
            print_warning(format!(
                "{} is not a valid plan, so its checks are left out. `ralph check` says why",
                short_path(&path)
            ));
            Checklist::default()
        }
    }
}

fn first_missing_program(project: &Path, checks: &[String]) -> Option<String> {
    let checks = Check::each(checks);
    let mut programs = checks.iter().flat_map(Check::programs);
    programs
        .find(|program| !planner::shell_finds(project, program))
        .map(String::from)
}

/// What a program prints, if it runs and succeeds.
fn output_of(folder: &Path, program: &str, args: &[&str]) -> Option<String> {
    match Command::new(program)
        .args(args)
        .current_dir(folder)
        .output()
    {
        Ok(output) if output.status.success() => {
            Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
        }
        Ok(_) => None,
        Err(error) => {
            // The caller reports this as its finding.
            tracing::debug!(%error, program, "cannot run a program");
            None
        }
    }
}
