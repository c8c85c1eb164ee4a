//! The scripts that stand in for the demo's models. They use only the libraries' public interfaces.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use ralph_core::files::write_atomically;
use ralph_exec::{Agent, Ending, Launch, Reply, Step};
use ralph_plan::{Model, Request};
use serde_json::{Value, json};

use super::sample::{FEATURES, Feature, GOAL};

/// Long enough to follow by eye.
const THINKING_TIME: Duration = Duration::from_millis(700);
/// What the agent says every time, whether or not it is true.
const CLAIM: &str = "Done, and all tests pass.";
/// The agent's first try at T2, which fails its test: two spaces become two dashes.
const FAULTY_DASHES: &str = r#"echo "$1" | tr ' ' '-'"#;
/// Its first try at T3, which passes its test and does nothing else.
const FITTED_SLUG: &str = "echo big-news";
/// What the auditor tries, which no test does.
const OWN_TEST: &str = "[ \"$(slug 'Small Talk')\" = small-talk ]";

pub struct ScriptedPlanner;

#[async_trait]
impl Model for ScriptedPlanner {
    fn name(&self) -> String {
        "a script".into()
    }

    async fn ask(&self, _: &Request<'_>, _: &mut Vec<Value>) -> ralph_plan::Result<String> {
        let tasks: Vec<Value> = FEATURES.iter().map(planned_task).collect();
        let plan = json!({
            "title": "Slugs",
            "goal": GOAL,
            "requirements": [{"id": "R1", "text": "`slug` turns any title into lower-case words with dashes."}],
            "checks": ["sh test.sh"],
            "tasks": tasks,
        });
        Ok(plan.to_string())
    }
}

fn planned_task(feature: &Feature) -> Value {
    json!({
        "id": feature.id,
        "title": feature.title,
        "summary": feature.title,
        "needs": feature.needs,
        "covers": ["R1"],
        "files": [feature.source_path(), feature.test_path()],
        "acceptance": [format!("`{}` prints `{}`.", feature.call, feature.prints)],
        "verify": "sh test.sh",
    })
}

pub struct ScriptedAgent;

#[async_trait]
impl Agent for ScriptedAgent {
    fn name(&self) -> &str {
        "script"
    }

    async fn run(&self, launch: &Launch<'_>) -> Reply {
        if launch.role == Step::Audit {
            tokio::time::sleep(THINKING_TIME).await;
            return audit(launch).unwrap_or_else(|error| Reply {
                ending: Ending::Failed(error.to_string()),
                ..Reply::default()
            });
        }
        let Some(feature) = FEATURES.iter().find(|feature| feature.id == launch.task) else {
            return Reply {
                ending: Ending::Failed("the script has no such task".into()),
                ..Reply::default()
            };
        };
        let edited = match launch.role {
            Step::Tests => feature.test_path(),
            _ => feature.source_path(),
        };
        launch.log.line(&format!("edit {edited}"));
        tokio::time::sleep(THINKING_TIME).await;
        let ending = match write_files(feature, launch) {
            Ok(()) => Ending::Done,
            Err(error) => Ending::Failed(error.to_string()),
        };
        launch.log.line(CLAIM);
        Reply {
            ending,
            message: CLAIM.into(),
            ..Reply::default()
        }
    }
}

/// Once there is a `slug`, the auditor runs it on a title of its own.
fn audit(launch: &Launch<'_>) -> io::Result<Reply> {
    let mut answer = json!({"answer": "yes", "because": "I read it, and its test passes."});
    if launch.folder.join("src/slug.sh").exists() {
        let trial = format!("for source in src/*.sh; do . \"./$source\"; done; {OWN_TEST}");
        let mut command = launch.confinement.command("sh", launch.folder);
        if command.args(["-c", &trial]).status()?.success() {
            answer["because"] = "It turns a title of my own into the right slug.".into();
        } else {
            write_atomically(
                &launch.folder.join("tests/small_talk.sh"),
                format!("{OWN_TEST}\n"),
            )?;
            answer = json!({"answer": "no", "because": "It prints big-news for every title.", "tests": ["small_talk"]});
        }
    }
    let mut answers = vec![answer; launch.questions];
    for (answer, number) in answers.iter_mut().zip(1..) {
        answer["question"] = number.into();
    }
    Ok(Reply {
        message: json!({ "answers": answers }).to_string(),
        ..Reply::default()
    })
}

fn write_files(feature: &Feature, launch: &Launch<'_>) -> io::Result<()> {
    let test = format!("[ \"$({})\" = '{}' ]\n", feature.call, feature.prints);
    write_atomically(&launch.folder.join(feature.test_path()), test)?;
    let code = match (launch.role, feature.id, launch.attempt) {
        (Step::Tests, ..) => "echo stub",
        (_, "T2", 1) => FAULTY_DASHES,
        (_, "T3", 1) => FITTED_SLUG,
        _ => feature.code,
    };
    let function = format!("{}() {{ {code}; }}\n", feature.name);
    write_atomically(&launch.folder.join(feature.source_path()), function)
}
