//! A real Temporal server, a remote, and workers that see nothing of the user's folders.

use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::ops::{Deref, DerefMut};
use std::process::{Child, Command};

use crate::world::{RALPH, World, tools, until};

/// A process that ends with its test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

pub fn until_listening(port: u16) {
    until("a server listens", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
}

/// A world whose runs use workers.
pub struct Fleet {
    /// It comes first, so that its runs are stopped while the server is still there.
    world: World,
    pub port: u16,
    pub server: Option<Process>,
    /// The program that workers run.
    pub program: String,
}

impl Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Fleet {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Fleet {
    pub fn around(mut world: World) -> Self {
        world.sh("git clone -q --bare . ../hub.git; git remote add origin ../hub.git");
        let port = free_port();
        world.set("TEMPORAL_ADDRESS", format!("127.0.0.1:{port}"));
        world.set("RALPH_RUNNER", "temporal");
        world.set("RALPH_NO_LOGIN", "true");
        world.set("RALPH_BACK_OFF", "100ms");
        world.set(
            "RALPH_WAKE",
            format!("cat >> {}/woken", world.root.display()),
        );
        let mut fleet = Self {
            world,
            port,
            server: None,
            program: RALPH.into(),
        };
        fleet.start_server();
        fleet
    }

    pub fn start_server(&mut self) {
        let mut command = self.command(tools().join("temporal/bin/temporal"));
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args(["--port", &self.port.to_string(), "--db-filename"]);
        command.arg(self.root.join("temporal.db"));
        self.server = Some(self.logged(command, "server.log"));
        until("the server has its namespace", || {
            let said = self.ralph("doctor --no-login").text;
            said.contains("none can be used") || said.contains("ok     workers")
        });
    }

    /// Starts a process whose output goes to this file under `$WORLD`.
    pub fn logged(&self, mut command: Command, log: &str) -> Process {
        let log = File::create(self.root.join(log)).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        Process(command.spawn().unwrap())
    }

    pub fn worker(&self, name: &str) -> Process {
        self.worker_with(name, "--repo ../hub.git", &[])
    }

    /// The worker has a home of its own, and its scripted agent knows it as `$WORKER`.
    pub fn worker_with(&self, name: &str, args: &str, env: &[(&str, &str)]) -> Process {
        let home = self.root.join(name);
        self.sh(&format!(
            r#"mkdir -p ../{name}/.config && cp -r "$HOME/.config/ralph" ../{name}/.config"#
        ));
        let mut command = self.command("bwrap");
        command.args(["--dev-bind", "/", "/", "--die-with-parent"]);
        command.arg("--tmpfs").arg(&self.repo);
        command.arg("--tmpfs").arg(self.root.join("home"));
        command.arg("--chdir").arg(&home);
        command.args([&self.program, "worker", "--name", name]);
        command.args(shlex::split(args).unwrap());
        command.env("HOME", home).env("WORKER", name);
        command.envs(env.iter().copied());
        let log = format!("{name}.log");
        let mut worker = self.logged(command, &log);
        until("a worker is waiting for jobs", || {
            let said = self.noted(&log);
            assert!(worker.0.try_wait().unwrap().is_none(), "{said}");
            said.contains("waiting for jobs")
        });
        worker
    }

    /// Waits until a run that starts now would find all these.
    pub fn until_listed(&self, names: &[&str]) {
        until("the server lists the workers", || {
            let said = self.ralph("doctor").text;
            names.iter().all(|name| said.contains(&format!("{name}: ")))
        });
    }

    pub fn refs_on_remote(&self) -> String {
        self.git("ls-remote origin 'refs/ralph/*'")
    }
}
