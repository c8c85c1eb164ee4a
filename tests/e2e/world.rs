//! A repository, a home and an environment of a test's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub const RALPH: &str = env!("CARGO_BIN_EXE_ralph");
pub const BRANCH: &str = "ralph/prd";
pub const NO_LAUNCH: [&str; 0] = [];
const RUNNER: &str = r#"for test in tests/*.sh; do
  sh "$test" || { echo "FAILED $test"; exit 1; }
done
"#;
const GIT_CONFIG: &str = "\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
";

pub struct World {
    pub root: PathBuf,
    /// Where commands run.
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

/// What a command printed, and how it ended.
pub struct Ran {
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    /// Its stdout, then its stderr.
    pub text: String,
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            text: format!("{stdout}{stderr}"),
            stdout,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        has(&self.text, part);
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        lacks(&self.text, part);
        self
    }

    /// Asserts that the run's summary lists a parked task, whose last refusal begins with `reason`.
    #[track_caller]
    pub fn parks_for(self, reason: &str) -> Self {
        self.says(&format!("(parked)\n      {reason}"))
    }

    /// Asserts that work was refused for exactly these reasons, in this order.
    #[track_caller]
    pub fn refuses_for(self, reasons: &[&str]) -> Self {
        let mut given = Vec::new();
        for line in self.stdout.lines() {
            if let Some((_, reason)) = line.split_once(" refused: ") {
                given.push(reason);
            }
        }
        assert_eq!(given, reasons, "{}", self.text);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

pub fn tools() -> PathBuf {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools");
    tools
        .canonicalize()
        .expect("the tools are not installed: run tests/run")
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(90),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

pub fn is_alive(pid: u32) -> bool {
    let listed = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap();
    let state = listed.stdout.trim_ascii();
    let is_zombie = state.starts_with(b"Z");
    !state.is_empty() && !is_zombie
}

/// The only variables that a world's commands get.
fn environment(root: &Path) -> BTreeMap<String, String> {
    let root = root.display();
    let tools = tools().display().to_string();
    let inherited = std::env::var("PATH").unwrap();
    let path = format!("{root}/bin:{tools}/node_modules/.bin:{tools}/python/bin:{inherited}");
    let rustup = match std::env::var("RUSTUP_HOME") {
        Ok(rustup) => rustup,
        Err(_) => format!("{}/.rustup", std::env::home_dir().unwrap().display()),
    };
    BTreeMap::from([
        ("PATH".into(), path),
        ("HOME".into(), format!("{root}/home")),
        ("WORLD".into(), format!("{root}/")),
        ("TMUX_TMPDIR".into(), format!("{root}/tmux")),
        ("RUSTUP_HOME".into(), rustup),
        ("LANG".into(), "C.UTF-8".into()),
        ("TERM".into(), "xterm".into()),
        ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ("RALPH_AUDIT".into(), "off".into()),
        ("RALPH_REVIEW".into(), "off".into()),
        ("RALPH_REPLAN".into(), "off".into()),
        ("RALPH_DESKTOP".into(), "off".into()),
    ])
}

#[track_caller]
fn read(path: &Path) -> String {
    match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) => panic!("cannot read {}: {error}", path.display()),
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

impl World {
    /// A repository with no commit.
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new()
            .prefix("e2e")
            .tempdir_in("/tmp")
            .unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["bin", "prompts", "tmux", "my shop"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        let world = Self {
            repo: root.join("my shop"),
            env: environment(&root),
            root,
            _folder: folder,
        };
        world.write("../home/.gitconfig", GIT_CONFIG);
        world.agent("honest");
        world.configure("");
        world.git("init -q");
        world
    }

    /// A repository with these files in its first commit.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let world = Self::empty();
        world.commit(files);
        world
    }

    /// A shell project, and an untracked plan with these tasks.
    pub fn shell(tasks: &str) -> Self {
        let world = Self::with(&[
            ("test.sh", RUNNER),
            ("src/old.sh", "old() { echo old; }\n"),
            ("tests/old.sh", ". ./src/old.sh\nold | grep -qx old\n"),
        ]);
        world.plan(tasks);
        world
    }

    pub fn plan(&self, tasks: &str) {
        self.write(
            "PRD.md",
            &format!("# Shop\n\n## Checks\n- `sh test.sh`\n\n## Tasks\n{tasks}"),
        );
    }

    /// Makes the agent run this shell code, after `agent.sh`.
    pub fn agent(&self, script: &str) {
        let start = include_str!("agent.sh");
        write(&self.root.join("agent.sh"), &format!("{start}\n{script}\n"));
    }

    /// Makes the agent honest, except in the launches that these arms of a `case` match.
    pub fn agent_except(&self, arms: &str) {
        self.agent(&format!("case $launch in\n{arms}\n*) honest ;;\nesac"));
    }

    /// Writes the user's settings. The scripted agent is unconfined, so that it can keep a ledger.
    pub fn configure(&self, settings: &str) {
        let root = self.root.display();
        let passed = if settings.contains("pass-env") {
            ""
        } else {
            "pass-env = ['WORLD']"
        };
        let text = format!(
            "agent = 'script'
{passed}
{settings}
[agents.script]
command = ['sh', '{root}/agent.sh']
env = ['SCRIPT_KEY']
sandbox = false
"
        );
        write(&self.root.join("home/.config/ralph/config.toml"), &text);
    }

    /// With the audit on, as it is by default. The honest agent says yes to everything.
    pub fn audited(mut self) -> Self {
        self.env.remove("RALPH_AUDIT");
        self
    }

    /// With the audit and the acceptance on, as they are by default.
    pub fn with_acceptance(mut self) -> Self {
        self.env.remove("RALPH_REVIEW");
        self.audited()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// Puts a shell script first on the `PATH`.
    pub fn program(&self, name: &str, script: &str) {
        let path = self.root.join("bin").join(name);
        write(&path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.repo.join(path), text);
    }

    /// A file of the repository, which must exist.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        read(&self.repo.join(path))
    }

    /// A file that an agent or a hook wrote under `$WORLD`, which must exist.
    #[track_caller]
    pub fn noted(&self, name: &str) -> String {
        read(&self.root.join(name))
    }

    /// For polling: as [`noted`](Self::noted), but empty while the file does not exist.
    #[track_caller]
    pub fn noted_so_far(&self, name: &str) -> String {
        match fs::read_to_string(self.root.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.unwrap(),
        }
    }

    /// Whether this file exists under `$WORLD`.
    pub fn is_noted(&self, name: &str) -> bool {
        self.root.join(name).try_exists().unwrap()
    }

    /// The names of the files in the home folder and the git directory that hold `secret`.
    pub fn files_that_hold(&self, secret: &str) -> String {
        // A live run's files come and go, so grep's status says nothing.
        self.sh(&format!(r#"grep -rlF '{secret}' "$HOME" .git || true"#))
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        let mut add = self.command("git");
        add.args(["add", "--"]);
        for (path, text) in files {
            self.write(path, text);
            add.arg(path);
        }
        Ran::of(add.output().unwrap()).exits(0);
        self.git("commit -qm Work");
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.repo)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        Ran::of(output).exits(0).stdout
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.sh(&format!("git {args}"))
    }

    /// A file on the run branch.
    #[track_caller]
    pub fn landed(&self, path: &str) -> String {
        self.git(&format!("show '{BRANCH}:{path}'"))
    }

    pub fn start(&self, args: &str) -> Child {
        self.command(RALPH)
            .args(shlex::split(args).unwrap())
            .spawn()
            .unwrap()
    }

    pub fn ralph(&self, args: &str) -> Ran {
        finish(self.start(args))
    }

    /// Each launch so far, as `T1 tests 1`. There is no ledger before the first.
    pub fn launches(&self) -> Vec<String> {
        let ledger = self.noted_so_far("ledger");
        ledger.lines().map(String::from).collect()
    }

    /// The prompt of the last launch with this name, which must have happened.
    #[track_caller]
    pub fn prompt(&self, launch: &str) -> String {
        self.noted(&format!("prompts/{launch}"))
    }

    /// Waits until an agent has called `hold NAME`, and gives its process.
    #[track_caller]
    pub fn held(&self, name: &str) -> u32 {
        let file = format!("{name}.held");
        let mut pid = None;
        until(&format!("an agent holds at {name}"), || {
            pid = self.noted_so_far(&file).trim().parse().ok();
            pid.is_some()
        });
        pid.unwrap()
    }

    pub fn release(&self, name: &str) {
        fs::write(self.root.join(name), "").unwrap();
    }

    /// The latest run in `ralph status --json`, or null while there is none.
    pub fn status(&self) -> Value {
        self.ralph("status --json").exits(0).json()["runs"][0].clone()
    }
}

pub fn finish(child: Child) -> Ran {
    Ran::of(child.wait_with_output().unwrap())
}

impl Drop for World {
    /// Ends what a failed test left running: its runs by name, and its tmux servers by socket.
    fn drop(&mut self) {
        let script = r#"
            for run in "$HOME"/.local/share/ralph/runs/*.json; do
                run=${run##*/}
                [ "$run" = '*.json' ] || "$0" stop "${run%.json}"
            done
            for socket in "$TMUX_TMPDIR"/*/*; do
                [ ! -e "$socket" ] || tmux -S "$socket" kill-server
            done
        "#;
        _ = self.command("sh").args(["-c", script, RALPH]).output();
    }
}
