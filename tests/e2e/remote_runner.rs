//! The runner seam. A plan is finished by a second process that has only a clone of its own and
//! the serialised jobs.
//!
//! The test starts this test program twice more, as the supervisor and as the worker, so that each
//! has an environment of its own. Jobs go over a socket, and commits through a bare repository.

#![cfg(target_os = "linux")]

use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use ralph_core::Usage;
use ralph_exec::runner::{Job, LocalRunner, Outcome, Runner, RunnerError, RunnerOptions};
use ralph_exec::{
    Advice, Advisor, AgentProgram, CancellationToken, CommitId, End, JobId, Options, Run, Stuck,
    Template, async_trait,
};
use tokio::runtime::Handle;

use crate::world::{BRANCH, World, finish, has, until};

const PLAN: &str = "\
- [ ] T1 Build apple
  - needs: none
  - spec: [T1](specs/apple.md)
- [ ] T2 Build pear
  - needs: none
- [ ] T3 Build plum
  - needs: T1, T2
";

/// T1 and T2 conflict in `list`. T3 is built wrongly until the planner has given its guidance.
const AGENT: &str = r#"
case "$RALPH_TASK_ID $RALPH_ROLE" in
  'T1 build' | 'T2 build') honest; echo "$name" >> list ;;
  *' repair') sed -i '/^[<=>]/d' list ;;
  'T3 build') if grep -q 'Print plum' "$WORLD/prompts/$launch"; then honest; else write_code wrong; fi ;;
  *) honest ;;
esac"#;

#[test]
fn a_plan_is_finished_by_a_runner_in_another_process() {
    match std::env::var("ROLE").as_deref() {
        Ok("supervisor") => return block_on(supervise()),
        Ok("worker") => return block_on(work()),
        _ => {}
    }
    let world = World::shell(PLAN);
    world.write("specs/apple.md", "An apple is green.\n");
    world.commit(&[("list", "start\n")]);
    world.agent(AGENT);
    world.sh("git clone -q --bare . ../hub.git; git clone -q ../hub.git ../clone");

    let worker = Worker::start(&world);
    until("the worker listens", || world.root.join("socket").exists());
    let mut supervisor = world.command(std::env::current_exe().unwrap());
    supervisor.args(this_test()).env("ROLE", "supervisor");
    finish(supervisor.spawn().unwrap()).exits(0);
    drop(worker);

    // Every kind of job went through the seam, and none was done on the supervisor's side.
    world
        .ralph("logs")
        .says("job 1 will be tried again: the line was busy")
        .says("needs a repair: it conflicts")
        .says("T3 refused: `sh test.sh` failed")
        .says("T3 was told: Print plum")
        .says("T3 audit")
        .says("acceptance found 0 faults");
    has(&world.prompt("T1 tests 1"), "An apple is green.");
    has(&world.prompt("acceptance audit 1"), "T3 Build plum (done)");
    assert_eq!(world.git("worktree list").lines().count(), 1);

    assert_eq!(world.landed("PRD.md").matches("[x]").count(), 3);
    assert_eq!(
        world.git(&format!("show {BRANCH}:list | sort")),
        "apple\npear\nstart\n"
    );
    world.ralph("merge").exits(0).says("3 of 3 done");
    world.sh("sh test.sh; test -f src/plum.sh");
}

/// The worker's process, which cannot see the user's repository or the run's folder in it.
struct Worker(Child);

impl Worker {
    fn start(world: &World) -> Self {
        let mut command = world.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--die-with-parent"]);
        command.arg("--tmpfs").arg(&world.repo);
        command.arg("--chdir").arg(world.root.join("clone"));
        command
            .arg(std::env::current_exe().unwrap())
            .args(this_test());
        command.env("ROLE", "worker");
        command.env("XDG_DATA_HOME", world.root.join("worker-data"));
        Self(command.spawn().unwrap())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

async fn supervise() {
    let mut options = Options::new(".", "PRD.md", agent());
    options.limits.attempts = 1;
    options.limits.back_off = std::time::Duration::from_millis(10);
    options.advisor = Some(Arc::new(Planner));
    options.runner = Some(Arc::new(OverSocket::default()));
    let run = Run::prepare(options).await.unwrap();
    let state = run.execute(|_, _| {}, CancellationToken::new()).await;
    assert_eq!(state.unwrap().ended, Some(End::Finished));
}

/// The supervisor's end. Each job has a thread of its own, so it may block.
#[derive(Default)]
struct OverSocket {
    has_failed_once: Mutex<bool>,
}

#[async_trait]
impl Runner for OverSocket {
    async fn run(
        &self,
        id: JobId,
        job: &Job,
        _: &CancellationToken,
    ) -> Result<Outcome, RunnerError> {
        let has_failed_once = std::mem::replace(&mut *self.has_failed_once.lock().unwrap(), true);
        if !has_failed_once {
            return Err(RunnerError::Retryable("the line was busy".into()));
        }
        send_commits(&job.commits());
        let socket = UnixStream::connect(in_world("socket")).unwrap();
        serde_json::to_writer(&socket, &(id, job)).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        let result: Result<Outcome, RunnerError> = serde_json::from_reader(&socket).unwrap();
        receive_commits();
        result
    }
}

async fn work() {
    let mut options = RunnerOptions::new(".", BRANCH, agent());
    options.advisor = Some(Arc::new(Planner));
    let runner = LocalRunner::open(options).await.unwrap();
    let listener = UnixListener::bind(in_world("socket")).unwrap();
    let serve = move || {
        for socket in listener.incoming() {
            let runner = runner.clone();
            tokio::task::spawn_blocking(move || answer(&runner, &socket.unwrap()));
        }
    };
    tokio::task::spawn_blocking(serve).await.unwrap();
}

fn answer(runner: &LocalRunner, socket: &UnixStream) {
    let (id, job): (JobId, Job) = serde_json::from_reader(socket).unwrap();
    let text = serde_json::to_string(&job).unwrap();
    assert!(!text.contains("/tmp/"), "a job names a local path: {text}");
    receive_commits();
    let result = Handle::current().block_on(runner.run(id, &job, &CancellationToken::new()));
    if let Ok(outcome) = &result {
        send_commits(&outcome.commits());
    }
    serde_json::to_writer(socket, &result).unwrap();
}

fn send_commits(commits: &[&CommitId]) {
    for commit in commits {
        git(&[
            "push",
            "-q",
            "../hub.git",
            &format!("{commit}:refs/carried/{commit}"),
        ]);
    }
}

fn receive_commits() {
    git(&["fetch", "-q", "../hub.git", "refs/carried/*:refs/carried/*"]);
}

/// One at a time, since two that write the same ref would collide.
fn git(args: &[&str]) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap();
    assert!(Command::new("git").args(args).status().unwrap().success());
}

struct Planner;

#[async_trait]
impl Advisor for Planner {
    async fn replan(&self, stuck: Stuck<'_>) -> (Result<Advice, String>, Usage) {
        has(&stuck.failures[0].output, "FAILED tests/plum.sh");
        has(stuck.diff, "+plum() { echo wrong; }");
        let advice = Advice::Retry {
            guidance: "Print plum".into(),
            first: vec![],
        };
        (Ok(advice), Usage::default())
    }

    fn reports_cost(&self) -> bool {
        false
    }
}

fn agent() -> Arc<AgentProgram> {
    let template = Template {
        sandbox: false,
        ..Template::new(["sh".into(), in_world("agent.sh").display().to_string()])
    };
    Arc::new(AgentProgram::from_template("script", template))
}

fn in_world(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("WORLD").unwrap()).join(name)
}

fn this_test() -> [String; 2] {
    let name = std::thread::current().name().unwrap().to_owned();
    ["--exact".into(), name]
}

fn block_on(work: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(work);
}
