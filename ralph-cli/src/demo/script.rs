//! The demo's project, and the scripts that stand in for models. They use only the libraries' public interfaces.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use ralph_exec::{Agent, Ending, Launch, Reply, Step};
use ralph_plan::{Model, Request};
use serde_json::{Value, json};

pub const GOAL: &str = "turn titles into slugs for URLs";
/// Long enough to follow by eye.
const THINKING_TIME: Duration = Duration::from_millis(700);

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

pub const PROJECT: [(&str, &str); 3] = [
    ("test.sh", TEST_RUNNER),
    ("src/words.sh", "words() { echo $#; }\n"),
    ("tests/words.sh", "[ \"$(words one two)\" = 2 ]\n"),
];

struct Feature {
    name: &'static str,
    title: &'static str,
    needs: &'static [&'static str],
    example: (&'static str, &'static str),
    /// The body of its shell function. A task with none only tests.
    code: &'static str,
}

const FEATURES: [Feature; 4] = [
    Feature {
        name: "lower",
        title: "Write text in lower case",
        needs: &[],
        example: ("lower 'Big News'", "big news"),
        code: r#"echo "$1" | tr '[:upper:]' '[:lower:]'"#,
    },
    Feature {
        name: "dashes",
        title: "Join words with dashes",
        needs: &[],
        example: ("dashes 'a  b'", "a-b"),
        code: r#"echo "$1" | tr -s ' ' '-'"#,
    },
    Feature {
        name: "slug",
        title: "Make a slug from a title",
        needs: &["T1", "T2"],
        example: ("slug 'Big News'", "big-news"),
        code: r#"dashes "$(lower "$1")""#,
    },
    Feature {
        name: "together",
        title: "Test the features together",
        needs: &["T3"],
        example: ("words $(slug 'One Long Title')", "1"),
        code: "",
    },
];

pub struct ScriptedPlanner;

#[async_trait]
impl Model for ScriptedPlanner {
    fn name(&self) -> String {
        "a script".into()
    }

    async fn ask(&self, _: &Request<'_>, _: &mut Vec<Value>) -> ralph_plan::Result<String> {
        let task = |(feature, number): (&Feature, u32)| {
            let Feature { name, title, needs, example: (call, result), code } = feature;
            json!({
                "id": format!("T{number}"), "title": title, "summary": title, "needs": needs,
                "kind": if code.is_empty() { "coverage" } else { "behaviour" },
                "files": [format!("src/{name}.sh"), format!("tests/{name}.sh")],
                "acceptance": [format!("`{call}` prints `{result}`.")],
                "verify": "sh test.sh",
            })
        };
        let tasks: Vec<Value> = FEATURES.iter().zip(1..).map(task).collect();
        Ok(json!({"title": "Slugs", "goal": GOAL, "checks": ["sh test.sh"], "tasks": tasks}).to_string())
    }
}

pub struct ScriptedAgent;

#[async_trait]
impl Agent for ScriptedAgent {
    fn name(&self) -> &str {
        "script"
    }

    async fn run(&self, launch: &Launch<'_>) -> Reply {
        let Some((Feature { name, example: (call, result), code, .. }, _)) =
            FEATURES.iter().zip(1..).find(|(_, number)| launch.task == format!("T{number}"))
        else {
            return Reply {
                ending: Ending::Failed("the script has no such task".into()),
                ..Reply::default()
            };
        };
        let body = match (launch.role, launch.task, launch.attempt) {
            (Step::Tests, ..) => "echo stub",
            (_, "T2", 1) => r#"echo "$1" | tr ' ' '-'"#,
            _ => code,
        };
        let (source, test) = (format!("src/{name}.sh"), format!("tests/{name}.sh"));
        let (function, assertion) =
            (format!("{name}() {{ {body}; }}\n"), format!("[ \"$({call})\" = '{result}' ]\n"));
        let files = [(test.as_str(), assertion.as_str()), (&source, &function)];
        launch.log.line(&format!("edit {}", if launch.role == Step::Tests { &test } else { &source }));
        tokio::time::sleep(THINKING_TIME).await;
        let ending = write(launch.folder, &files[..if code.is_empty() { 1 } else { 2 }])
            .map_or_else(|error| Ending::Failed(error.to_string()), |()| Ending::Done);
        let message = "Done, and all tests pass.";
        launch.log.line(message);
        Reply { ending, message: message.into(), ..Reply::default() }
    }
}

pub fn write(folder: &Path, files: &[(&str, &str)]) -> std::io::Result<()> {
    files.iter().try_for_each(|(path, text)| ralph_core::files::write_atomically(&folder.join(path), text))
}
