//! This machine, as the planner is told of it and as its commands meet it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use ralph_core::checklist::Checklist;
use ralph_core::checks::Check;
use ralph_core::regex;
use ralph_core::text::tail;
use ralph_exec::project::detect;
use ralph_exec::runner::BaselineResult;
use ralph_exec::{BaselineStatus, CancellationToken, Confinement, Error};
use ralph_plan::Machine;

use crate::failure::{Failure, Result};
use crate::settings::{self, Flags, Settings};
use crate::terminal::print_warning;

/// Each with the argument that makes it print its version. This list only informs: a plan may use any program.
const RUNTIMES: [(&str, &str); 13] = [
    ("node", "--version"),
    ("bun", "--version"),
    ("deno", "--version"),
    ("python3", "--version"),
    ("rustc", "--version"),
    ("go", "version"),
    ("java", "--version"),
    ("ruby", "--version"),
    ("php", "--version"),
    ("dotnet", "--version"),
    ("cc", "--version"),
    ("redis-server", "--version"),
    ("sqlite3", "--version"),
];
const TOOLS: [&str; 16] = [
    "npm", "pnpm", "yarn", "uv", "poetry", "pytest", "ruff", "cargo", "mvn", "gradle", "bundle",
    "composer", "cmake", "make", "mysqld", "psql",
];
const VERSION_TIME: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 1500;

pub struct ThisMachine {
    pub project: PathBuf,
    pub flags: Flags,
    /// They may not be trusted yet, so no command runs with them.
    pub settings: Settings,
}

#[async_trait]
impl Machine for ThisMachine {
    async fn describe(&self) -> Vec<String> {
        let versions = join_all(RUNTIMES.map(|(program, flag)| version(program, flag))).await;
        let runtimes = Vec::from_iter(versions.into_iter().flatten());
        let (present, absent): (Vec<&str>, Vec<&str>) =
            TOOLS.iter().partition(|tool| which::which(tool).is_ok());
        let mut facts = vec![
            format!(
                "It runs {}, and has: {}",
                std::env::consts::OS,
                runtimes.join(", ")
            ),
            format!(
                "Installed too: {}. Not installed: {}",
                present.join(", "),
                absent.join(", ")
            ),
        ];
        facts.extend(postgres());

        let (chosen, detected) = (&self.settings, detect(&self.project));
        if let Some(setup) = chosen.setup.clone().or(detected.setup) {
            facts.push(format!(
                "Unless the plan says otherwise, the project is set up with `{setup}`"
            ));
        }
        facts.extend(
            chosen
                .checks
                .iter()
                .map(|check| format!("The user has chosen the check `{check}`")),
        );
        facts.extend(
            detected
                .checks
                .iter()
                .map(|check| format!("Ralph detects the check `{check}`")),
        );
        for service in &chosen.services {
            facts.push(format!(
                "The user has chosen the service `{}`, so the plan's own would be ignored",
                service.name
            ));
        }
        if chosen.offline {
            facts.push(
                "Commands have no network, so there can be no services and no downloads".into(),
            );
        }
        facts
    }

    async fn try_commands(&self, plan: &Checklist) -> Vec<String> {
        match self.rehearse(plan).await {
            Ok(Some(faults)) => return faults,
            Ok(None) => {}
            Err(failure) => {
                print_warning(format!("the plan's commands could not be tried: {failure}"))
            }
        }
        let missing = programs(plan)
            .into_iter()
            .filter(|program| !shell_finds(&self.project, program));
        missing.map(|program| not_installed(&program)).collect()
    }
}

impl ThisMachine {
    /// What goes wrong in a worktree. `None` if there is nothing to run them on, or no safe way to.
    async fn rehearse(&self, plan: &Checklist) -> Result<Option<Vec<String>>> {
        let is_in_repository = self
            .project
            .ancestors()
            .any(|folder| folder.join(".git").exists());
        // Nobody has read these commands yet.
        if !is_in_repository || !self.settings.uses_sandbox() {
            return Ok(None);
        }
        Confinement::probe().await?;
        let settings = settings::load(&self.project, &self.flags)?;
        let mut options = settings::run_options(&settings, &self.project, PathBuf::new())?;
        let programs = programs(plan);
        // These are sought where the set-up command has run, since it may install them.
        options.checks = programs
            .iter()
            .map(|program| format!("command -v {program}"))
            .collect();
        options.checks.extend(plan.checks.clone());
        options.fill_in_from(plan);

        let cancel = CancellationToken::new();
        let _stop_when_dropped = cancel.clone().drop_guard();
        let fault = match ralph_exec::rehearse(options, cancel).await {
            Ok(None) => return Ok(None),
            Ok(Some(BaselineResult::Sound { baseline, .. })) => {
                return Ok((baseline.status != BaselineStatus::EmptyProject).then(Vec::new));
            }
            Ok(Some(BaselineResult::Red { refusal, .. })) => {
                let reason = refusal.to_string();
                match programs
                    .iter()
                    .find(|program| reason.starts_with(&format!("`command -v {program}`")))
                {
                    Some(program) => not_installed(program),
                    None => format!(
                        "before any work, {reason}:\n{}",
                        tail(&refusal.output(), MAX_OUTPUT_BYTES)
                    ),
                }
            }
            Err(error @ (Error::ServiceFailed(_) | Error::ServicesOffline)) => error.to_string(),
            Err(error) => return Err(Failure::from(error)),
        };
        Ok(Some(vec![fault]))
    }
}

fn programs(plan: &Checklist) -> BTreeSet<String> {
    let of_services = plan
        .services
        .iter()
        .flat_map(|service| [&service.command, &service.ready]);
    let of_tasks = plan.tasks.iter().flat_map(|task| &task.verify);
    let commands = plan
        .checks
        .iter()
        .chain(&plan.setup)
        .chain(of_services)
        .chain(of_tasks);
    let named_by =
        |command| Vec::from_iter(Check::new(command).programs().into_iter().map(String::from));
    commands.flat_map(named_by).collect()
}

fn not_installed(program: &str) -> String {
    format!(
        "`{program}` is not installed. The plan must do without it, or have `setup` install it and run it as `npx` or `python3 -m` would"
    )
}

/// The shell is asked, because a command may be one of its own.
pub fn shell_finds(project: &Path, program: &str) -> bool {
    let mut lookup = Command::new("sh");
    lookup
        .args(["-c", "command -v \"$1\"", "sh", program])
        .current_dir(project);
    lookup.output().is_ok_and(|output| output.status.success())
}

async fn version(program: &str, flag: &str) -> Option<String> {
    let mut command = tokio::process::Command::new(program);
    // In the project, a version manager might download the version that it pins.
    command
        .arg(flag)
        .current_dir("/")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = tokio::time::timeout(VERSION_TIME, command.output())
        .await
        .ok()?
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Some(format!(
        "{program} {}",
        regex!(r"\d+(\.\d+)+").find(&text)?.as_str()
    ))
}

/// How to run a throwaway PostgreSQL, which takes more than a model can be expected to guess.
fn postgres() -> Option<String> {
    // Debian keeps the server's programs off `PATH`.
    let of_debian = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten();
    let of_debian = of_debian
        .map(|version| version.path().join("bin/initdb"))
        .filter(|path| path.is_file())
        .max();
    let initdb = of_debian.or_else(|| which::which("initdb").ok())?;
    let folder = initdb.parent()?.display();
    // It refuses to run as root.
    let as_user = if nix::unistd::geteuid().is_root() {
        "unshare --user "
    } else {
        ""
    };
    Some(format!(
        "PostgreSQL is installed. As a service, its command is `{as_user}{folder}/initdb -A trust -U postgres -N -D $TMPDIR/db && \
         exec {as_user}{folder}/postgres -F -D $TMPDIR/db -k $TMPDIR -p $PORT`, and its `ready` is \
         `{folder}/pg_isready -h localhost -U postgres -p $PORT`"
    ))
}
