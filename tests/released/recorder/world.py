"""A repository, a home and an environment to record in, laid out as in tests/e2e/world.rs."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from textwrap import dedent
from typing import Any

RELEASED = Path(__file__).resolve().parent.parent

# A crashed run's time limit counts from its first start, so the default would end it a day later.
SETTINGS = """\
agent = 'script'
max-time = '876000h'
{more}
[agents.script]
command = ['sh', '{root}/agent.sh']
sandbox = false
"""

# Git waits for a locked ref, which lets a scenario hold a landing.
GIT_CONFIG = """\
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[core]
filesRefLockTimeout = 60000
"""


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"never happened: {what}")
        time.sleep(0.02)


def is_alive(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def kill(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    until(f"process {pid} is gone", lambda: not is_alive(pid))


class World:
    def __init__(self, root: Path, binary: Path) -> None:
        self.root = root
        self.repo = root / "my shop"
        self.data = root / "home/.local/share/ralph"
        self.settings = root / "home/.config/ralph/config.toml"
        self.children: list[subprocess.Popen[bytes]] = []
        self.env = {
            "PATH": f"{root}/bin:{os.environ['PATH']}",
            "HOME": f"{root}/home",
            "WORLD": str(root),
            "TMPDIR": f"{root}/tmp",
            "TMUX_TMPDIR": f"{root}/tmux",
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
            "RALPH_REVIEW": "off",
            "RALPH_REPLAN": "off",
            "RALPH_DESKTOP": "off",
        }
        for name in ("bin", "prompts", "tmp", "tmux", "my shop"):
            (root / name).mkdir()
        shutil.copy(binary, root / "bin/ralph")
        self.write("../bin/claude", "#!/bin/sh\n" + (RELEASED / "claude.sh").read_text())
        (root / "bin/claude").chmod(0o755)
        self.write("../home/.gitconfig", GIT_CONFIG)
        self.configure("")
        self.agent_except("")
        self.git("init -q")

    def write(self, path: str, text: str) -> None:
        file = self.repo / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def commit(self, files: dict[str, str], flags: str = "") -> None:
        for path, text in files.items():
            self.write(path, text)
        self.git(f"add -- {shlex.join(files)}")
        self.git(f"commit -qm Work {flags}")

    def plan(self, tasks: str, check: str = "sh test.sh") -> None:
        self.write("PRD.md", f"# Shop\n\n## Checks\n- `{check}`\n\n## Tasks\n{dedent(tasks)}")

    def configure(self, more: str) -> None:
        self.write(str(self.settings), SETTINGS.format(more=more, root=self.root))

    def agent_except(self, arms: str) -> None:
        """Make the agent honest, except in the launches that these arms of a `case` match."""
        start = (RELEASED.parent / "e2e/agent.sh").read_text()
        self.write("../agent.sh", f"{start}\ncase $launch in\n{arms}\n*) honest ;;\nesac\n")

    def planner_answers(self, *answers: dict[str, Any]) -> None:
        self.write("../answers", "\n".join(json.dumps(answer) for answer in answers))

    def run(self, command: str, status: int = 0, **more_env: str) -> str:
        ran = subprocess.run(
            ["sh", "-c", command],
            cwd=self.repo,
            env=self.env | more_env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if ran.returncode != status:
            raise RuntimeError(f"`{command}` exited {ran.returncode}:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def git(self, args: str) -> str:
        return self.run(f"git {args}")

    def ralph(self, args: str, status: int = 0) -> str:
        return self.run(f"ralph {args}", status)

    def start(self, args: str) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(
            [self.root / "bin/ralph", *shlex.split(args)],
            cwd=self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        self.children.append(child)
        return child

    def held(self, name: str) -> int:
        """Wait until an agent has called `hold NAME`, and give its process."""
        file = self.root / f"{name}.held"
        until(f"an agent holds at {name}", lambda: file.exists() and file.read_text())
        return int(file.read_text())

    def release(self, name: str) -> None:
        (self.root / name).touch()

    def run_folder(self) -> Path:
        """Wait until the run has a journal, and give the folder that holds it."""
        pattern = ".git/ralph/*/journal.jsonl"
        until("the run has a journal", lambda: any(self.repo.glob(pattern)))
        return next(self.repo.glob(pattern)).parent

    def journaled(self, **fields: object) -> None:
        """Wait until the journal has a record with these fields."""
        journal = self.run_folder() / "journal.jsonl"

        def is_there() -> bool:
            whole_lines = journal.read_text().split("\n")[:-1]
            return any(fields.items() <= json.loads(line).items() for line in whole_lines)

        until(f"the journal has {fields}", is_there)

    def settle(self) -> None:
        """Wait for the git commands of a killed run, which end when they lose their input."""
        time.sleep(0.5)
        until("git holds no lock", lambda: not any(self.root.rglob("*.lock")))

    def close(self) -> None:
        """End what a failed scenario left running. Agents end when the world's folder goes."""
        for child in self.children:
            child.kill()
            child.wait()
        self.run("ralph stop || true")
