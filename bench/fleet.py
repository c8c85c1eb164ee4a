"""A trial whose jobs are done by workers, each in a network namespace of its own.

The workers see neither the project nor its remote, nor one another's folders. They reach a real
Temporal server and `git daemon` over a virtual link, and share only the stand-in and its ledger.
"""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import project
from trial import Trial

HOST = "10.0.0.1"
NUMBERS = itertools.count(1)


def enter_own_network() -> None:
    """Start this program again with a network that nothing else can reach."""
    if os.environ.get("RALPH_BENCH_NETWORK") != "own":
        os.environ["RALPH_BENCH_NETWORK"] = "own"
        flags = ["--map-root-user", "--net", "--mount"]
        os.execvp("unshare", ["unshare", *flags, sys.executable, *sys.argv])
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    ip("link set lo up", f"address add {HOST}/32 dev lo")


def ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)


def until(what: str, holds: Callable[[], object], limit: float = 60) -> None:
    deadline = time.time() + limit
    while not holds():
        if time.time() > deadline:
            raise TimeoutError(f"never happened: {what}")
        time.sleep(0.02)


def kill(process: subprocess.Popen[bytes]) -> None:
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class FleetTrial(Trial):
    def __init__(self, *args: Any, workers: int = 2, seats: int = 3, **options: Any) -> None:
        super().__init__(*args, **options)
        self.port = 7000 + 2 * next(NUMBERS)
        self.origin = f"git://{HOST}:{self.port + 1}/hub.git"
        self.command += ["--runner", "temporal", "--no-login"]
        self.workers: dict[str, subprocess.Popen[bytes]] = {}
        project.git(self.root, "clone", "-q", "--bare", "repo", "hub.git")
        project.git(self.repo, "remote", "add", "origin", self.origin)
        self.spawn(["git", "daemon", "--export-all", "--enable=receive-pack",
                    f"--base-path={self.root}", f"--port={self.port + 1}"],
                   "daemon.log", self.environment())
        self.start_server()
        for _ in range(workers):
            self.start_worker(seats)
        until("the workers are listed",
              lambda: all(f"{name}: " in self.ralph("doctor") for name in self.workers))

    def environment(self) -> dict[str, str]:
        return super().environment() | {"TEMPORAL_ADDRESS": f"{HOST}:{self.port}",
                                        "RALPH_RUNNER": "temporal", "RALPH_NO_LOGIN": "true",
                                        "RALPH_AGENT": "claude", "RALPH_BACK_OFF": "1s"}

    def ralph(self, *args: str) -> str:
        return subprocess.run(["ralph", *args], cwd=self.repo, env=self.environment(),
                              capture_output=True, text=True).stdout

    def start_server(self) -> None:
        command = ["temporal", "server", "start-dev", "--headless", "--ip", "0.0.0.0",
                   "--port", str(self.port), "--db-filename", f"{self.root}/db"]
        self.server = self.spawn(command, "server.log", self.environment())
        until("the server answers", lambda: "Temporal server" not in self.ralph("doctor"))

    def start_worker(self, seats: int) -> None:
        number = next(NUMBERS)
        name, net = f"w{number}", f"10.{1 + number // 256}.{number % 256}"
        ip(f"netns add {name}", f"link add {name} type veth peer name eth0 netns {name}",
           f"address add {net}.1/30 dev {name}", f"link set {name} up",
           f"-n {name} address add {net}.2/30 dev eth0", f"-n {name} link set eth0 up",
           f"-n {name} link set lo up", f"-n {name} route add default via {net}.1")
        home = self.root / "machines" / name
        home.mkdir(parents=True)
        hidden = [word for folder in ("repo", "hub.git", "home", "machines")
                  for word in ("--tmpfs", str(self.root / folder))]
        self.workers[name] = self.spawn(
            ["ip", "netns", "exec", name, "bwrap", "--dev-bind", "/", "/", *hidden,
             "--bind", str(home), str(home), "--chdir", str(home),
             "ralph", "worker", "--repo", self.origin, "--name", name, "--jobs", str(seats)],
            f"{name}.log", self.environment() | {"HOME": str(home)})

    def refs_on_remote(self) -> str:
        return project.git(self.root / "hub.git", "for-each-ref", "refs/ralph")
