//! Restoring the runs in `tests/released`, whose README describes the files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use crate::world::{BRANCH, RALPH, World};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released");
const DATA: &str = "home/.local/share/ralph";

/// A run that a released version wrote, restored into a world of its own.
pub struct Recorded {
    pub world: World,
    /// The journal, as it was restored.
    journal: String,
    /// The tip of the run branch, as it was restored.
    tip: String,
}

/// The run with this name from each release, once it has been seen to print as it did then.
pub fn recorded(name: &str) -> Vec<Recorded> {
    let mut runs = Vec::new();
    for release in fs::read_dir(RELEASES).unwrap() {
        let folder = release.unwrap().path().join(name);
        if folder.is_dir() {
            runs.push(Recorded::restore(folder));
        }
    }
    assert!(!runs.is_empty(), "no release has a run named {name}");
    runs
}

impl Recorded {
    fn restore(folder: PathBuf) -> Self {
        let mut world = World::empty();
        // The recorded checks read it.
        world.set("RALPH_PASS_ENV", "WORLD");
        world.set("TZ", "UTC");
        world.program("claude", include_str!("../released/claude.sh"));
        // An upgrade puts the new program where the old one was.
        symlink(RALPH, world.root.join("bin/ralph")).unwrap();

        let fixture = Fixture::new(&world, folder);
        fixture.restore_repository();
        fixture.restore_worktrees();
        fixture.restore_files();
        fixture.compare_what_is_printed();
        Self {
            journal: journal(&world),
            tip: world.git(&format!("rev-parse {BRANCH}")).trim().into(),
            world,
        }
    }

    /// Asserts that the run branch has these commits, newest first, and has lost none that it had.
    #[track_caller]
    pub fn has_commits(&self, subjects: &[&str]) {
        let log = self.world.git(&format!("log --format=%s {BRANCH}"));
        assert_eq!(log.lines().collect::<Vec<_>>(), subjects);
        self.world
            .git(&format!("merge-base --is-ancestor {} {BRANCH}", self.tip));
    }

    /// Asserts that the run can be brought home, and that its journal has only ever grown.
    #[track_caller]
    pub fn merges(&self) {
        let world = &self.world;
        world.ralph("merge").exits(0);
        assert_eq!(world.status()["state"], "merged");
        assert_eq!(
            world.git("rev-parse main"),
            world.git(&format!("rev-parse {BRANCH}"))
        );
        assert_eq!(world.git("status --short"), "");
        let now = journal(world);
        assert!(
            now.starts_with(&self.journal),
            "the recorded lines were changed:\n{now}"
        );
    }
}

fn journal(world: &World) -> String {
    world.sh("cat .git/ralph/*/journal.jsonl")
}

/// A file in `worktrees.json`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Text(String),
    Link(String),
    /// A git index, as `git ls-files --stage` lists it.
    Index(String),
}

/// The recorded files of one run, and the world that they go into.
struct Fixture<'a> {
    world: &'a World,
    folder: PathBuf,
    /// Where the run's journal and logs go.
    run_folder: PathBuf,
    placeholders: [(&'static str, String); 4],
}

impl<'a> Fixture<'a> {
    fn new(world: &'a World, folder: PathBuf) -> Self {
        let run = fs::read_dir(folder.join("run")).unwrap().next().unwrap();
        let run_folder = world.repo.join(".git/ralph").join(run.unwrap().file_name());
        let placeholders = [
            ("@ROOT@", world.root.display().to_string()),
            ("@PATH@", world.env["PATH"].clone()),
            ("@PROJECT_HASH@", stable_hash(&world.repo)),
            ("@RUN_HASH@", stable_hash(&run_folder)[..6].into()),
        ];
        Self {
            world,
            folder,
            run_folder,
            placeholders,
        }
    }

    fn fill_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (placeholder, value) in &self.placeholders {
            text = text.replace(placeholder, value);
        }
        text
    }

    fn read(&self, path: impl AsRef<Path>) -> String {
        self.fill_in(&fs::read_to_string(self.folder.join(path)).unwrap())
    }

    fn restore_repository(&self) {
        let export = self.folder.join("repository.fast-export");
        let export = shlex::try_quote(export.to_str().unwrap()).unwrap();
        self.world.sh(&format!(
            "git fast-import --quiet < {export}
            git for-each-ref --format='delete %(refname)' refs/unreachable | git update-ref --stdin"
        ));
    }

    fn restore_worktrees(&self) {
        let files: BTreeMap<String, Content> =
            serde_json::from_str(&self.read("worktrees.json")).unwrap();
        let mut make_indexes = String::new();
        for (path, content) in files {
            let path = self.world.root.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match content {
                Content::Text(text) => fs::write(path, text).unwrap(),
                Content::Link(target) => symlink(target, path).unwrap(),
                Content::Index(listing) => {
                    let path = path.display();
                    make_indexes += &format!(
                        "export GIT_INDEX_FILE='{path}'
                        printf %s '{listing}' | git update-index --index-info
                        "
                    );
                }
            }
        }
        self.world.sh(&make_indexes);
        self.world.git("update-index --refresh");
    }

    fn restore_files(&self) {
        let root = &self.world.root;
        self.copy(Path::new("run"), &self.world.repo.join(".git/ralph"));
        fs::set_permissions(&self.run_folder, fs::Permissions::from_mode(0o700)).unwrap();
        self.copy(Path::new("data"), &root.join(DATA));
        self.copy(
            Path::new("config.toml"),
            &root.join("home/.config/ralph/config.toml"),
        );
    }

    fn copy(&self, from: &Path, to: &Path) {
        if self.folder.join(from).is_file() {
            fs::write(to, self.read(from)).unwrap();
            return;
        }
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(self.folder.join(from)).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            self.copy(&from.join(&name), &to.join(self.fill_in(&name)));
        }
    }

    fn compare_what_is_printed(&self) {
        let mut status = self.world.ralph("status --json").exits(0).json();
        // All other times come from the journal, and so are what they were.
        let since_heartbeat = &mut status["runs"][0]["seconds_since_heartbeat"];
        if since_heartbeat.is_number() {
            *since_heartbeat = 0.into();
        }
        let expected: Value = serde_json::from_str(&self.read("printed/status.json")).unwrap();
        assert_eq!(status, expected);

        for (command, file) in [
            ("logs", "printed/logs.txt"),
            ("logs --task T1", "printed/logs-T1.txt"),
        ] {
            let printed = self.world.ralph(command).exits(0).stdout;
            assert_eq!(printed, reworded(self.read(file)), "ralph {command}");
        }
        // A report may say more and in another order, but must lose nothing.
        let report = self.world.ralph("report").exits(0).stdout;
        for line in reworded(self.read("printed/report.txt")).lines() {
            let is_printed = report.lines().any(|printed| printed == line);
            assert!(
                is_printed || line == "Not done:",
                "{line:?} is not in:\n{report}"
            );
        }
    }
}

/// What a release printed for people, in today's words.
fn reworded(mut text: String) -> String {
    for (then, now) in [
        (
            "on the plan's word",
            "as the plan gives it a kind that needs no failing test",
        ),
        (
            "on the agent's word",
            "as its agent says that it needs no failing test",
        ),
        ("on a person's word", "as a person handed it in"),
        ("by Ralph's rule", "as Ralph asked for no failing test"),
        ("put back: ", "edits that were dropped: "),
        (
            "the planner is reviewing the work",
            "acceptance: an agent is trying the product as a whole",
        ),
        ("the review has 0 findings", "acceptance found 0 faults"),
        ("the review has 1 finding", "acceptance found 1 fault"),
    ] {
        text = text.replace(then, now);
    }
    text
}

/// The hash by which released versions name things after a path: FNV-1a, with eight zeros appended.
/// This is a copy on purpose. A version that hashed in another way would not find their files.
fn stable_hash(path: &Path) -> String {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for byte in path.as_os_str().as_encoded_bytes().iter().chain(&[0; 8]) {
        hash = (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    }
    format!("{hash:016x}")
}
