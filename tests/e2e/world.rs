//! A repository, a home and an environment of a test's own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub const RALPH: &str = env!("CARGO_BIN_EXE_ralph");
pub const BRANCH: &str = "ralph/prd";
const RUNNER: &str = "for test in tests/*.sh; do sh \"$test\" || { echo \"FAILED $test\"; exit 1; }; done\n";

pub struct World {
    pub root: PathBuf,
    /// Where commands run.
    pub repo: PathBuf,
    pub env: BTreeMap<String, String>,
    _folder: tempfile::TempDir,
}

/// What a command printed, and how it ended.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub text: String,
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let stdout = String::from_utf8(output.stdout).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            text: format!("{stdout}{}", String::from_utf8(output.stderr).unwrap()),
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
    tools.canonicalize().expect("the tools are not installed: run tests/run")
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(90), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid.cast_signed()), signal).unwrap();
}

pub fn is_alive(pid: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

impl World {
    /// A repository with no commit.
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("e2e").tempdir_in("/tmp").unwrap();
        let root = folder.path().canonicalize().unwrap();
        let at = |path: &str| root.join(path).display().to_string();
        let path = format!(
            "{}:{1}/node_modules/.bin:{1}/python/bin:{2}",
            at("bin"),
            tools().display(),
            std::env::var("PATH").unwrap()
        );
        let rustup = std::env::var("RUSTUP_HOME")
            .unwrap_or_else(|_| std::env::home_dir().unwrap().join(".rustup").display().to_string());
        let own = [
            ("PATH", path),
            ("HOME", at("home")),
            ("WORLD", at("")),
            ("TMUX_TMPDIR", at("tmux")),
            ("RUSTUP_HOME", rustup),
        ];
        let fixed = [
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("RALPH_REVIEW", "off"),
            ("RALPH_REPLAN", "off"),
            ("RALPH_DESKTOP", "off"),
        ];
        let env = own
            .into_iter()
            .chain(fixed.map(|(name, value)| (name, value.into())))
            .map(|(name, value)| (name.into(), value))
            .collect();
        ["bin", "prompts", "tmux", "my shop"]
            .iter()
            .for_each(|name| fs::create_dir(root.join(name)).unwrap());
        let world = Self { repo: root.join("my shop"), root, env, _folder: folder };
        world.write(
            "../home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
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
        self.write("PRD.md", &format!("# Shop\n\n## Checks\n- `sh test.sh`\n\n## Tasks\n{tasks}"));
    }

    /// Makes the agent run this shell code, after `agent.sh`.
    pub fn agent(&self, script: &str) {
        fs::write(self.root.join("agent.sh"), format!("{}\n{script}\n", include_str!("agent.sh"))).unwrap();
    }

    /// Makes the agent honest, except in the launches that these arms of a `case` match.
    pub fn agent_except(&self, arms: &str) {
        self.agent(&format!("case $launch in\n{arms}\n*) honest ;;\nesac"));
    }

    /// Writes the user's settings. The scripted agent is not confined, so that it can keep its ledger.
    pub fn configure(&self, settings: &str) {
        let agent = format!(
            "[agents.script]\ncommand = ['sh', '{}/agent.sh']\nsandbox = false\n",
            self.root.display()
        );
        let path = self.root.join("home/.config/ralph/config.toml");
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, format!("agent = 'script'\n{settings}\n{agent}")))
            .unwrap();
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    pub fn program(&self, name: &str, script: &str) {
        let path = self.root.join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n"))
            .and_then(|()| fs::set_permissions(path, fs::Permissions::from_mode(0o755)))
            .unwrap();
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap_or_default()
    }

    /// A file that an agent or a hook wrote under `$WORLD`.
    pub fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.root.join(name)).unwrap_or_default()
    }

    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.write(path, text));
        Ran::of(
            self.command("git")
                .args(["add", "--"])
                .args(files.iter().map(|(path, _)| path))
                .output()
                .unwrap(),
        )
        .exits(0);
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
        Ran::of(self.command("sh").args(["-ec", script]).output().unwrap()).exits(0).stdout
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
        self.command(RALPH).args(shlex::split(args).unwrap()).spawn().unwrap()
    }

    pub fn ralph(&self, args: &str) -> Ran {
        finish(self.start(args))
    }

    /// Each launch so far, as `T1 tests 1`.
    pub fn launches(&self) -> Vec<String> {
        self.noted("ledger").lines().map(String::from).collect()
    }

    pub fn prompt(&self, launch: &str) -> String {
        self.noted(&format!("prompts/{launch}"))
    }

    /// Waits until an agent has called `hold NAME`, and gives its process.
    #[track_caller]
    pub fn held(&self, name: &str) -> u32 {
        let pid = || self.noted(&format!("{name}.held")).trim().parse().ok();
        until(&format!("an agent holds at {name}"), || pid().is_some());
        pid().unwrap()
    }

    pub fn release(&self, name: &str) {
        fs::write(self.root.join(name), "").unwrap();
    }

    pub fn status(&self) -> Value {
        self.ralph("status --json").exits(0).json()["runs"][0].clone()
    }

    /// A terminal of 80 by 24 in which a command runs, on a tmux server of the test's own.
    pub fn terminal(&self, args: &str) -> Terminal<'_> {
        let command = format!("{RALPH} {args}; echo \"exit $?\"; exec cat");
        Ran::of(
            self.command("tmux")
                .args("-L terminal -f /dev/null -u new-session -d -x 80 -y 24 sh -c".split(' '))
                .arg(command)
                .output()
                .unwrap(),
        )
        .exits(0);
        Terminal(self)
    }
}

pub fn finish(child: Child) -> Ran {
    Ran::of(child.wait_with_output().unwrap())
}

pub struct Terminal<'a>(&'a World);

impl Terminal<'_> {
    pub fn tmux(&self, args: &str) -> String {
        self.0.sh(&format!("tmux -L terminal {args}"))
    }

    /// Waits until the screen shows `part`, and gives the screen.
    #[track_caller]
    pub fn shows(&self, part: &str) -> String {
        let (began, mut screen) = (Instant::now(), String::new());
        until(part, || {
            screen = self.tmux("capture-pane -p -J");
            screen.contains(part) || began.elapsed() > Duration::from_secs(60)
        });
        has(&screen, part);
        screen
    }

    pub fn press(&self, keys: &str) {
        self.tmux(&format!("send-keys {keys}"));
    }
}

impl Drop for World {
    /// Ends what a failed test left running: its runs by name, and its tmux servers by socket.
    fn drop(&mut self) {
        let stop = format!(
            "for id in $(ls \"$HOME/.local/share/ralph/runs\"); do {RALPH} stop \"${{id%.json}}\"; done"
        );
        let script =
            format!("{stop}; for socket in \"$TMUX_TMPDIR\"/*/*; do tmux -S \"$socket\" kill-server; done");
        _ = self.command("sh").args(["-c", &script]).output();
    }
}
