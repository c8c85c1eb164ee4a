//! Running the checks and the set-up command, confined, and never twice on one tree.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_core::evidence::{
    CheckRun, Definitions, Exit, Instrumented, Refusal, Suite, Transcript, instrument, read_report,
};
use ralph_core::regex;
use ralph_core::text::{head, printable, stable_hash};
use tempfile::TempDir;
use tokio::runtime::Handle;

use super::pool::{Lease, Purpose};
use super::worktree::Worktree;
use super::{Halt, Work};
use crate::error::{At, Error, Result};
use crate::process::{Next, Process, Tail};
use crate::project::is_dependency_file;
use crate::registry::{entries, read_json};
use crate::sandbox::{Confinement, under_home};

const EXCERPT_BYTES: usize = 3000;
const MAX_REPORT_BYTES: u64 = 16 << 20;
const PORTS_PER_SLOT: u64 = 20;
/// Where runners leave JUnit files by default, besides `$RALPH_REPORTS`.
const REPORT_PLACES: [&str; 6] = [
    "junit.xml",
    "test-results.xml",
    "test-results",
    "test-reports",
    "target/surefire-reports",
    "build/test-results/test",
];

/// A worktree that is ready for commands.
pub struct Site<'a> {
    pub worktree: Worktree<'a>,
    pub confinement: Confinement,
    pub env: Vec<(String, String)>,
    temporary: TempDir,
}

/// The checks on one tree.
#[derive(Default)]
pub struct Checked {
    pub suite: Suite,
    pub flaky: Vec<String>,
}

impl<'a> Work<'a> {
    pub fn site(&self, worktree: Worktree<'a>, slot: usize) -> Result<Site<'a>> {
        let local = self.local;
        let temporary =
            tempfile::Builder::new().prefix(&local.temporary_prefix()).tempdir().at(std::env::temp_dir())?;
        let mut confinement = local.confinement.clone();
        confinement.writable.extend([worktree.root.clone(), temporary.path().into()]);
        let port = 10_000 + (stable_hash(&local.run.id) % 64 * 16 + slot as u64) * PORTS_PER_SLOT % 22_000;
        let project = &worktree.project;
        let prepended = |name: &str, folders: &[PathBuf]| {
            let inherited = std::env::var_os(name)
                .into_iter()
                .flat_map(|paths| std::env::split_paths(&paths).collect::<Vec<_>>());
            std::env::join_paths(folders.iter().cloned().chain(inherited)).unwrap_or_default()
        };
        let mut env: Vec<(&str, OsString)> = vec![
            ("RALPH_SLOT", slot.to_string().into()),
            ("RALPH_PORT_FIRST", port.to_string().into()),
            ("RALPH_PORT_LAST", (port + PORTS_PER_SLOT - 1).to_string().into()),
            ("TMPDIR", temporary.path().into()),
            ("PATH", prepended("PATH", &[project.join(".venv/bin")])),
            // An editable install of the user's checkout must not stand in for the code under test.
            ("PYTHONPATH", prepended("PYTHONPATH", &[project.join("src"), project.clone()])),
        ];
        // Worktrees that share a target folder can pass a failing test with each other's binary.
        let target =
            if project.join("Cargo.toml").exists() { project.join("target") } else { "target".into() };
        env.extend(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| (name, target.clone().into())));
        let env =
            env.into_iter().map(|(name, value)| (name.into(), value.to_string_lossy().into())).collect();
        Ok(Site { worktree, confinement, env, temporary })
    }

    /// Runs the set-up command, unless it last ran here with the same manifests and lock files.
    pub fn set_up(&self, site: &Site, commit: &str) -> Result<(), Halt> {
        let Some(command) = self.local.commands(commit).setup else { return Ok(()) };
        let files = site.worktree.git.run(&["ls-files", "-s", "-z"])?;
        let manifests = files
            .split('\0')
            .filter(|entry| entry.split_once('\t').is_some_and(|(_, path)| is_dependency_file(path)));
        let (stamp, stamp_file) =
            (manifests.chain([command.as_str()]).collect::<String>(), site.worktree.folder.join("set-up"));
        if fs::read_to_string(&stamp_file).is_ok_and(|earlier| earlier == stamp) {
            return Ok(());
        }
        _ = fs::remove_file(&stamp_file);
        let plain = Instrumented { command: command.clone(), options: vec![], is_runner: false };
        let run = self.execute(site, &site.confinement, &command, plain)?;
        if run.exit != Exit::Code(0) {
            let refusal = Refusal::of_check(&run);
            return Err(
                Refusal { reason: format!("the set-up command {}", refusal.reason), ..refusal }.into()
            );
        }
        Ok(fs::write(&stamp_file, stamp).at(&stamp_file)?)
    }

    /// Runs `commands` on `commit`. One that fails runs once more if `may_be_flaky` says so.
    pub fn check(
        &self,
        commit: &str,
        commands: &[String],
        may_be_flaky: &dyn Fn(&CheckRun) -> bool,
    ) -> Result<Checked, Halt> {
        let tree = self.local.repo.objects.tree_of(commit)?;
        let mut place: Option<(Site, Lease)> = None;
        let mut checked = Checked::default();
        for command in commands {
            let stored = self.local.results().join(format!("{tree}-{:x}", stable_hash(command)));
            let (run, flaky) = match read_json::<(CheckRun, Vec<String>)>(&stored) {
                Some(known) => known,
                None => {
                    let (site, _) = match &place {
                        Some(place) => place,
                        None => place.insert(self.prepare(commit)?),
                    };
                    let result = self.run_twice_if_need_be(site, commit, command, may_be_flaky)?;
                    if result.0.exit != Exit::TimedOut {
                        _ = serde_json::to_vec(&result).map(|json| fs::write(&stored, json));
                    }
                    result
                }
            };
            checked.suite.0.push(run);
            checked.flaky.extend(flaky);
        }
        place.iter_mut().for_each(|(site, lease)| site.worktree.tidy(lease, commit));
        Ok(checked)
    }

    fn prepare(&self, commit: &str) -> Result<(Site<'a>, Lease<'a>), Halt> {
        let mut lease = self.local.pool.lease(Purpose::Checks, "", usize::MAX);
        let site = self.site(Worktree::leased(self.local, &mut lease, commit, commit)?, lease.number)?;
        self.set_up(&site, commit)?;
        Ok((site, lease))
    }

    fn run_twice_if_need_be(
        &self,
        site: &Site,
        commit: &str,
        command: &str,
        may_be_flaky: &dyn Fn(&CheckRun) -> bool,
    ) -> Result<(CheckRun, Vec<String>)> {
        let first = self.run_check(site, command)?;
        if first.is_clean() || first.exit == Exit::TimedOut || !may_be_flaky(&first) {
            return Ok((first, vec![]));
        }
        // Nothing that the first run left may be what makes the second pass.
        site.worktree.reset(commit, commit)?;
        _ = fs::remove_dir_all(site.temporary.path()).and_then(|()| fs::create_dir(site.temporary.path()));
        Ok(first.with_rerun(self.run_check(site, command)?))
    }

    fn run_check(&self, site: &Site, command: &str) -> Result<CheckRun> {
        let project = &site.worktree.project;
        let reports = site.temporary.path().join("reports");
        _ = fs::remove_dir_all(&reports);
        fs::create_dir(&reports).at(&reports)?;
        let scripts =
            Definitions::package_scripts(fs::read_to_string(project.join("package.json")).ok().as_deref());
        let mut confinement = site.confinement.clone();
        confinement.hidden.push(under_home(".npmrc"));
        // A runner may leave its previous report in place after a failed build.
        let stale = report_files(project, &reports);
        let mut run = self.execute(
            site,
            &confinement,
            command,
            instrument(command, &scripts, &reports.to_string_lossy()),
        )?;
        let has_own_results = !run.results.is_empty();
        for (path, _) in report_files(project, &reports).iter().filter(|file| !stale.contains(file)) {
            if path.starts_with(&reports) || (!has_own_results && entries(&reports).is_empty()) {
                read_report(
                    &String::from_utf8_lossy(&fs::read(path).at(path)?),
                    &project.to_string_lossy(),
                    &mut run.results,
                );
            }
        }
        Ok(run)
    }

    fn execute(
        &self,
        site: &Site,
        confinement: &Confinement,
        name: &str,
        check: Instrumented,
    ) -> Result<CheckRun> {
        let mut command = confinement.command("sh", &site.worktree.project);
        command
            .args(["-c", &check.command])
            .envs(site.env.iter().cloned())
            .env("RALPH_REPORTS", site.temporary.path().join("reports"));
        command.envs([
            ("CI", "true"),
            ("NO_COLOR", "1"),
            ("CARGO_TERM_COLOR", "never"),
            ("CARGO_TERM_QUIET", "false"),
            ("CARGO_TERM_VERBOSE", "false"),
        ]);
        command.env_remove("RUST_TEST_NOCAPTURE");
        for (variable, options) in &check.options {
            command.env(
                variable,
                format!("{} {options}", std::env::var(variable).unwrap_or_default()).trim_start(),
            );
        }
        self.log.line(&format!("$ {name}"));
        let (mut transcript, mut excerpt) = (Transcript::default(), Excerpt::default());
        let exit = Handle::current().block_on(async {
            let mut process = Process::start(command, None, Some(self.mark()), true)?;
            let mut limit = std::pin::pin!(tokio::time::sleep(self.local.options.check_time));
            let stopped = loop {
                tokio::select! {
                    next = process.next() => match next {
                        Next::Exit(code) => return Ok(Exit::Code(code)),
                        Next::Stdout(line) | Next::Stderr(line) => {
                            let line = printable(&line);
                            transcript.line(&line);
                            excerpt.push(&line);
                            self.log.line(&line);
                        }
                    },
                    () = &mut limit => break Ok(Exit::TimedOut),
                    () = self.cancel.cancelled() => break Err(Error::Cancelled),
                }
            };
            process.stop(drop).await;
            stopped
        })?;
        let output =
            self.log.redact(&excerpt.text()).replace(&format!("{}/", site.worktree.project.display()), "");
        Ok(CheckRun {
            command: name.into(),
            is_runner: check.is_runner,
            exit,
            results: transcript.finish(),
            output,
        })
    }
}

fn report_files(project: &Path, reports: &Path) -> Vec<(PathBuf, SystemTime)> {
    let places = REPORT_PLACES
        .iter()
        .map(|place| project.join(place))
        .flat_map(|place| entries(&place).into_iter().chain([place]));
    let candidates =
        places.filter(|path| path.extension().is_some_and(|end| end == "xml")).chain(entries(reports));
    let stamped = |path: PathBuf| {
        let file = path
            .symlink_metadata()
            .ok()
            .filter(|file| file.is_file() && (1..=MAX_REPORT_BYTES).contains(&file.len()))?;
        Some((path, file.modified().ok()?))
    };
    candidates.filter_map(stamped).collect()
}

/// The part of a long output that explains a failure: from the first sign of one, and the end.
struct Excerpt {
    first_failure: String,
    rest: Tail,
}

impl Default for Excerpt {
    fn default() -> Self {
        Self { first_failure: String::new(), rest: Tail::new(EXCERPT_BYTES) }
    }
}

impl Excerpt {
    fn push(&mut self, line: &str) {
        let starts = || {
            regex!(r"^\s*(failures:|error[:\[]|=+ (FAILURES|ERRORS)|--- FAIL|FAIL |✖ failing|not ok)")
                .is_match(line)
        };
        if self.first_failure.is_empty() && starts() {
            self.first_failure = ralph_core::text::tail(
                &std::mem::replace(&mut self.rest, Tail::new(EXCERPT_BYTES)).text(),
                400,
            ) + "\n";
        }
        if (1..EXCERPT_BYTES).contains(&self.first_failure.len()) {
            self.first_failure += &(head(line, EXCERPT_BYTES) + "\n");
        } else {
            self.rest.push(line);
        }
    }

    fn text(&self) -> String {
        (self.first_failure.clone() + &self.rest.text()).trim().into()
    }
}
