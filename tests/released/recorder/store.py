"""Turning a world into plain files with no path of this machine. See ../README.md."""

import json
import os
from pathlib import Path

from world import World


def stable_hash(path: Path) -> str:
    """The hash by which Ralph names things after a path: FNV-1a, with eight zeros appended."""
    value = 0xCBF29CE484222325
    for byte in bytes(path) + bytes(8):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


class Fixture:
    """A folder of recorded files, in whose names and texts placeholders stand for the machine."""

    def __init__(self, world: World, folder: Path) -> None:
        self.folder = folder
        run_hash = stable_hash(world.run_folder())[:6]
        self.placeholders = {
            world.env["PATH"]: "@PATH@",
            str(world.root): "@ROOT@",
            stable_hash(world.repo): "@PROJECT_HASH@",
            f"-{run_hash}": "-@RUN_HASH@",
        }

    def neutral(self, text: str) -> str:
        for real, placeholder in self.placeholders.items():
            text = text.replace(real, placeholder)
        return text

    def write(self, path: Path | str, text: str) -> None:
        file = self.folder / self.neutral(str(path))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.neutral(text))

    def copy(self, source: Path, path: str) -> None:
        for file in files_under(source):
            self.write(path / file.relative_to(source), file.read_text())


def files_under(folder: Path) -> list[Path]:
    """Its files and links, at any depth. Links are not followed."""
    found = []
    for parent, folders, files in os.walk(folder):
        found += [Path(parent, name) for name in files]
        found += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
    return sorted(found)


def store(world: World, folder: Path) -> None:
    fixture = Fixture(world, folder)
    run_folder = world.run_folder()
    fixture.copy(run_folder, f"run/{run_folder.name}")
    for part in world.data.iterdir():
        # The files in `ports` are empty locks.
        if part.name not in ("worktrees", "ports"):
            fixture.copy(part, f"data/{part.name}")
    fixture.write("config.toml", world.settings.read_text())
    fixture.write("worktrees.json", worktrees(world))
    store_printed(world, fixture)
    fixture.write("repository.fast-export", export(world))


def store_printed(world: World, fixture: Fixture) -> None:
    status = json.loads(world.ralph("status --json"))
    for run in status["runs"]:
        if run["seconds_since_heartbeat"] is not None:
            run["seconds_since_heartbeat"] = 0
    fixture.write("printed/status.json", json.dumps(status, indent=2, ensure_ascii=False) + "\n")
    fixture.write("printed/logs.txt", world.ralph("logs"))
    fixture.write("printed/logs-T1.txt", world.ralph("logs --task T1"))
    fixture.write("printed/report.txt", world.ralph("report"))


def worktrees(world: World) -> str:
    """The user's checkout, Ralph's worktrees and git's records of them, one file a line."""
    git_dir = world.repo / ".git"
    files = [file for file in files_under(world.repo) if git_dir not in file.parents]
    files += [git_dir / "index"]
    files += [file for file in files_under(git_dir / "worktrees") if file.parent.name != "logs"]
    files += files_under(world.data / "worktrees")
    lines = []
    for file in files:
        if file.is_symlink():
            content = {"link": os.readlink(file)}
        elif file.name == "index":
            content = {"index": world.run("git ls-files --stage", GIT_INDEX_FILE=str(file))}
        else:
            content = {"text": file.read_text()}
        lines.append(f"{json.dumps(str(file.relative_to(world.root)))}: {json.dumps(content)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


def export(world: World) -> str:
    """Every commit. Journals and worktrees name some that no ref holds, so those are given one."""
    reachable = world.git("rev-list --glob='refs/*'").split()
    for line in world.git("cat-file --batch-all-objects --batch-check").splitlines():
        name, kind, _size = line.split()
        if kind == "commit" and name not in reachable:
            world.git(f"update-ref refs/unreachable/{name} {name}")
    return world.git("fast-export --glob='refs/*' --show-original-ids")
