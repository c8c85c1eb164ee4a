//! Executes a plan with an agent of your own, in a new repository: `cargo run -p ralph-exec --example own_agent`.

use std::process::Command;
use std::sync::Arc;

use ralph_exec::{
    Agent, CancellationToken, End, Ending, Event, Launch, Options, Reply, Run, Stage, Step,
    async_trait,
};

/// Stands in for a call to your own agent with `launch.prompt`.
struct Greeter;

#[async_trait]
impl Agent for Greeter {
    fn name(&self) -> &str {
        "greeter"
    }

    async fn run(&self, launch: &Launch<'_>) -> Reply {
        if launch.role == Step::Audit {
            return audit(launch);
        }
        let (path, text) = if launch.role == Step::Tests {
            ("greeting_test.sh", "grep -q hello greeting\n")
        } else {
            ("greeting", "hello\n")
        };
        let written = std::fs::write(launch.folder.join(path), text);
        Reply {
            ending: written
                .map_or_else(|error| Ending::Failed(error.to_string()), |()| Ending::Done),
            ..Reply::default()
        }
    }
}

/// An auditor's reply ends with its answer to each of the prompt's numbered questions.
fn audit(launch: &Launch<'_>) -> Reply {
    let greeting = std::fs::read_to_string(launch.folder.join("greeting"));
    let answer = if greeting.is_ok_and(|text| text.contains("hello")) {
        "yes"
    } else {
        "no"
    };
    let answers: Vec<_> = (1..=launch.questions)
        .map(|number| serde_json::json!({"question": number, "answer": answer, "because": "I read the greeting."}))
        .collect();
    Reply {
        message: serde_json::json!({ "answers": answers }).to_string(),
        ..Reply::default()
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let create = "git init -q project && cd project && git config user.name Example && git config user.email example@example.com \
        && echo true > first_test.sh && echo '- [ ] Greet the user' > PRD.md && git add -A && git commit -qm Start --no-gpg-sign";
    Command::new("sh")
        .args(["-c", create])
        .current_dir(&folder)
        .status()?;

    let project = folder.path().join("project");
    let mut options = Options::new(&project, project.join("PRD.md"), Arc::new(Greeter));
    (options.checks, options.data) = (
        vec!["cat *_test.sh | sh -e".into()],
        folder.path().join("data"),
    );

    // Cancelling the token would save the work and end the run.
    let (cancel, (sender, mut events)) = (
        CancellationToken::new(),
        tokio::sync::mpsc::unbounded_channel(),
    );
    let run = tokio::spawn(Run::prepare(options).await?.execute(
        move |record, _| drop(sender.send(record.event.clone())),
        cancel,
    ));
    while let Some(event) = events.recv().await {
        if let Event::Moved {
            task,
            stage: Stage::Landed { landing },
        } = event
        {
            println!("{task} landed: {}", landing.evidence);
        }
    }
    match run.await??.ended {
        Some(End::Finished) => Ok(()),
        other => Err(format!("the run did not finish: {other:?}").into()),
    }
}
