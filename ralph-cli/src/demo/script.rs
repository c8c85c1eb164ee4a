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

pub struct ScriptedPlanner;

#[async_trait]
impl Model for ScriptedPlanner {
    fn name(&self) -> String {
        "a script".into()
    }

    async fn ask(&self, _: &Request<'_>, _: &mut Vec<Value>) -> ralph_plan::Result<String> {
        let tasks: Vec<Value> = FEATURES.iter().map(planned_task).collect();
        let plan =
            json!({"title": "Slugs", "goal": GOAL, "checks": ["sh test.sh"], "tasks": tasks});
        Ok(plan.to_string())
    }
}

fn planned_task(feature: &Feature) -> Value {
    json!({
        "id": feature.id,
        "title": feature.title,
        "summary": feature.title,
        "needs": feature.needs,
        "kind": if feature.code.is_some() { "behaviour" } else { "coverage" },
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
        let Some(feature) = FEATURES.iter().find(|feature| feature.id == launch.task) else {
            return Reply {
                ending: Ending::Failed("the script has no such task".into()),
                ..Reply::default()
            };
        };
        if launch.role == Step::Audit {
            tokio::time::sleep(THINKING_TIME).await;
            return audit(feature, launch);
        }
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

/// Work reaches the auditor only once its test passes, and the script knows no other way to err.
fn audit(feature: &Feature, launch: &Launch<'_>) -> Reply {
    let answer = |number| json!({"question": number, "answer": "yes", "because": "The script says so.", "tests": [feature.test_path()]});
    let answers: Vec<Value> = (1..=launch.questions).map(answer).collect();
    Reply {
        message: json!({ "answers": answers }).to_string(),
        ..Reply::default()
    }
}

fn write_files(feature: &Feature, launch: &Launch<'_>) -> io::Result<()> {
    let test = format!("[ \"$({})\" = '{}' ]\n", feature.call, feature.prints);
    write_atomically(&launch.folder.join(feature.test_path()), test)?;
    let Some(correct_code) = feature.code else {
        return Ok(());
    };
    let code = if launch.role == Step::Tests {
        "echo stub"
    } else if feature.id == "T2" && launch.attempt == 1 {
        FAULTY_DASHES
    } else {
        correct_code
    };
    let function = format!("{}() {{ {code}; }}\n", feature.name);
    write_atomically(&launch.folder.join(feature.source_path()), function)
}
