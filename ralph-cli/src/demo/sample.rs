//! The demo's project, and the features that it is to gain.

use std::path::Path;
use std::process::Command;

use ralph_core::files::write_atomically;

use crate::failure::{Failure, OrCannot, Result};

pub const GOAL: &str = "turn titles into slugs for URLs";

const TEST_RUNNER: &str = r#"# Runs each file in tests/ as one test, and reports in JUnit's format.
status=0
cases=
for test in tests/*.sh; do
  if (for source in src/*.sh; do . "./$source"; done; . "./$test"); then result=; else result='<failure/>'; status=1; echo "FAIL $test"; fi
  cases="$cases<testcase name='$(basename "$test" .sh)'>$result</testcase>"
done
[ -z "$RALPH_REPORTS" ] || echo "<testsuite>$cases</testsuite>" > "$RALPH_REPORTS/words.xml"
exit $status
"#;

/// Each with its path and its text.
const FILES: [(&str, &str); 3] = [
    ("test.sh", TEST_RUNNER),
    ("src/words.sh", "words() { echo $#; }\n"),
    ("tests/words.sh", "[ \"$(words one two)\" = 2 ]\n"),
];

/// One task of the plan: a shell function and its test.
pub struct Feature {
    pub id: &'static str,
    pub name: &'static str,
    pub title: &'static str,
    pub needs: &'static [&'static str],
    /// An example of its use, and what that prints.
    pub call: &'static str,
    pub prints: &'static str,
    /// The body of the function.
    pub code: &'static str,
}

impl Feature {
    pub fn source_path(&self) -> String {
        format!("src/{}.sh", self.name)
    }

    pub fn test_path(&self) -> String {
        format!("tests/{}.sh", self.name)
    }
}

pub const FEATURES: [Feature; 3] = [
    Feature {
        id: "T1",
        name: "lower",
        title: "Write text in lower case",
        needs: &[],
        call: "lower 'Big News'",
        prints: "big news",
        code: r#"echo "$1" | tr '[:upper:]' '[:lower:]'"#,
    },
    Feature {
        id: "T2",
        name: "dashes",
        title: "Join words with dashes",
        needs: &[],
        call: "dashes 'a  b'",
        prints: "a-b",
        code: r#"echo "$1" | tr -s ' ' '-'"#,
    },
    Feature {
        id: "T3",
        name: "slug",
        title: "Make a slug from a title",
        needs: &["T1", "T2"],
        call: "slug 'Big News'",
        prints: "big-news",
        code: r#"dashes "$(lower "$1")""#,
    },
];

/// Makes the project, as a repository with one commit.
pub fn create(project: &Path) -> Result<()> {
    for (path, text) in FILES {
        write_atomically(&project.join(path), text).or_cannot("write the sample project")?;
    }
    git(project, "init -q")?;
    git(project, "config user.name Demo")?;
    git(project, "config user.email demo@example.com")?;
    git(project, "add -A")?;
    git(
        project,
        "-c core.hooksPath=/dev/null commit -q --no-gpg-sign -m Start",
    )
}

fn git(project: &Path, arguments: &str) -> Result<()> {
    let status = Command::new("git")
        .args(arguments.split(' '))
        .current_dir(project)
        // Inherited, these would point git at the user's own repository.
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE")
        .env_remove("GIT_WORK_TREE")
        .status()
        .or_cannot("run git, which the demo needs")?;
    if !status.success() {
        return Err(Failure::new(format!(
            "`git {arguments}` failed; the cause is above"
        )));
    }
    Ok(())
}
