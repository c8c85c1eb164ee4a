//! The libraries never spell a flag or a command, so their messages get those here.

use std::path::Path;

use ralph_core::{Diagnostic, Remedy, nearest};
use ralph_exec::AgentProgram;

/// `diagnostic`, with a hint that names the flag to pass, if there is one.
pub fn with_flags(diagnostic: &Diagnostic) -> Diagnostic {
    let hint = match diagnostic.remedy {
        Some(Remedy::WriteTasksOrUseFileUnit) => {
            "write each as `- [ ] title`, outside code blocks and comments, \
             or run the whole document as one job with `--task-unit file`"
        }
        Some(Remedy::UseBoxUnit) => "if each box is a task, pass `--task-unit box`",
        Some(Remedy::UseLeafUnit) => "if they are tasks, pass `--task-unit leaf`",
        Some(Remedy::AddChecks) => "add a `## Checks` section, or pass `--check`",
        Some(Remedy::ListPrompts) => "`ralph prompts` lists them",
        _ => &diagnostic.hint,
    };
    Diagnostic {
        hint: hint.into(),
        ..diagnostic.clone()
    }
}

/// The message of the planner's `error`, naming the flags that can help.
pub fn planner_message(error: &ralph_plan::Error) -> String {
    use ralph_plan::{Error, Remedy};
    match error {
        Error::Exists(path) => format!(
            "{} exists already. Pass `--force` to replace it, `--output` for another name, \
             or `--revise` to change the plan",
            path.display()
        ),
        Error::Denied { cause, remedy } => {
            let hint = match remedy {
                Remedy::AddCredit => "Add credit, or choose another `--planner`",
                Remedy::ReplaceKey => "Set a valid one, or choose another `--planner`",
                Remedy::CheckModelAndUrl => "Check `--planner-model` and the base URL",
                Remedy::TryAnotherModel => "Try another `--planner-model`",
                _ => return error.to_string(),
            };
            format!("{cause}. {hint}")
        }
        other => other.to_string(),
    }
}

/// The message of the executor's `error`, and what to do next. `program_flag` is the flag that
/// chose the agent program, in case the error is about that.
pub fn executor_message(error: &ralph_exec::Error, program_flag: &str) -> String {
    use ralph_exec::Error;
    let hint = match error {
        Error::CostUnknown { agent } => {
            return format!(
                "{agent} reports no cost, so `--max-cost` cannot be kept. \
                 Use `--max-time`, or `--max-tokens` if it reports those"
            );
        }
        Error::TokensUnknown { agent } => {
            return format!(
                "{agent} reports no tokens, so `--max-tokens` cannot be kept. Use `--max-time`"
            );
        }
        Error::AdvisorCostUnknown => {
            return "the planner's cost is unknown, so `--max-cost` cannot be kept. \
                    Set RALPH_REPLAN=off, or use `--max-tokens`"
                .into();
        }
        // Only a run that starts writes this file, so no other command can do without it.
        Error::FileDamaged(path) if path.ends_with("run.json") => {
            return format!(
                "{} is damaged. Move it away, then run `ralph exec` to write it anew",
                path.display()
            );
        }
        Error::ServerWithoutLogin(_) => "To use it as it is, pass `--no-login`",
        Error::ServerUnreachable { .. } => "Check TEMPORAL_ADDRESS",
        Error::WorkerInProgress(_) => "Give this one another `--name`",
        Error::InvalidBranchName(_) | Error::BranchOfAnotherRun { .. } => {
            "Choose another with `--branch`"
        }
        Error::BranchTakenOnForge { .. } => {
            "Look at it there. If its work is merged, delete it; for a second run, pass `--branch` to `ralph exec`"
        }
        Error::BranchUnreadable(_) => "Start anew with another `--branch`",
        Error::NoChecks => {
            "Give a command that runs its tests with `--check CMD`, as `checks` in ralph.toml, \
             or under `## Checks` in the plan"
        }
        Error::InvalidWebhook => "Mend `webhooks` or RALPH_WEBHOOKS",
        Error::SandboxMissing => {
            "Install bubblewrap (`sudo apt install bubblewrap`), or pass `--no-sandbox`"
        }
        Error::SandboxBroken(complaint) => &format!(
            "{}\n\nOr pass `--no-sandbox`",
            cure_for_sandbox(complaint, is_in_container())
        ),
        Error::TmuxMissing => "Install it, or run without `--detach`",
        Error::TmuxFailed(_) => "Run without `--detach`",
        Error::UnknownAgent { name, guess } => &choose_an_agent(name, guess.as_deref()),
        Error::UnknownAgentChosen { name, .. } => {
            &choose_an_agent(name, nearest(name, AgentProgram::BUILT_IN))
        }
        Error::AgentMissing { install, .. } => &install_the_program(*install, program_flag),
        Error::NoRun(_) | Error::OrderRefused(_) => "See `ralph status`",
        Error::RunInProgress { .. } => "Follow it with `ralph watch`, or end it with `ralph stop`",
        Error::UnknownTask { guess, .. } => match guess {
            Some(guess) => &format!("Did you mean `{guess}`?"),
            None => "`ralph check` lists the ids",
        },
        Error::NoOpenTask => "Name one with `--task`",
        Error::NotTakenOver(task) => &format!("Run `ralph take {task}` first"),
        Error::TakenWorktreeGone(task) => &format!("Run `ralph take {task}`"),
        Error::NothingToMerge { .. } => "Run `ralph exec` first",
        Error::MergeConflicts { branch, .. } => {
            &format!("Run `git merge {branch}`, resolve them, then run `ralph merge` again")
        }
        Error::MergeBlocked(_) => "Commit or stash those changes, then run `ralph merge` again",
        // These need no flag or command, and say what to do themselves.
        _ => return error.to_string(),
    };
    format!("{error}. {hint}")
}

fn is_in_container() -> bool {
    let marks = ["/.dockerenv", "/run/.containerenv"];
    marks.iter().any(|mark| Path::new(mark).exists())
}

/// What lets bubblewrap make its namespaces, from what it said when it could not.
fn cure_for_sandbox(complaint: &str, is_in_container: bool) -> String {
    const APPARMOR: &str = "AppArmor keeps user namespaces from bubblewrap, as it does on Ubuntu \
        24.04. Allow them for that one program:\n\n  \
        echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' \
        | sudo tee /etc/apparmor.d/bwrap\n  \
        sudo apparmor_parser -r /etc/apparmor.d/bwrap";
    const CONTAINER: &str = "A container's defaults forbid it. Start the container with:\n\n  \
        --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
        --security-opt systempaths=unconfined";
    const UBUNTU_HOST: &str =
        "Run this there:\n\n  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0";
    const KERNEL: &str = "Allow user namespaces:\n\n  sudo sysctl user.max_user_namespaces=10000";

    let is_apparmor = complaint.contains("uid map") || complaint.contains("RTM_NEWADDR");
    match (is_apparmor, is_in_container) {
        (true, false) => APPARMOR.into(),
        (true, true) => format!("AppArmor on the host forbids it. {UBUNTU_HOST}"),
        (false, true) => CONTAINER.into(),
        (false, false) => format!("{KERNEL}\n\nIn Docker that is not enough. {CONTAINER}"),
    }
}

fn choose_an_agent(unknown: &str, guess: Option<&str>) -> String {
    let built_in = AgentProgram::BUILT_IN.join(", ");
    let choices =
        format!("Use {built_in}, or describe it under `[agents.{unknown}]` in ralph.toml");
    match guess {
        Some(guess) => format!("Did you mean `{guess}`? {choices}"),
        None => choices,
    }
}

fn install_the_program(command: Option<&str>, flag: &str) -> String {
    match command {
        Some(command) => format!("Install it with `{command}`, or choose another with `{flag}`"),
        None => format!("Install it, or choose another with `{flag}`"),
    }
}
