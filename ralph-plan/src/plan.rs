//! A plan as the model gives it. The doc comments on these types are part of what the model is
//! told.

use std::collections::HashMap;

use ralph_core::checklist::Kind;
use ralph_core::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Defects;

const MAX_TASKS: usize = 300;
/// With this many features or more, a plan must end by testing them together.
const FEATURES_FOR_CLOSING_TEST: usize = 3;

/// A plan for coding agents.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    /// A few words.
    pub title: String,
    /// What users will be able to do, in a short paragraph.
    pub goal: String,
    /// What is deliberately left out.
    pub non_goals: Vec<String>,
    /// At most five, and often none.
    pub questions: Vec<Question>,
    /// The decisions that every task must share: modules, data shapes, conventions. One to an entry.
    pub architecture: Vec<String>,
    /// Shell commands that must pass after every task.
    pub checks: Vec<String>,
    /// In the order in which one person would do them.
    pub tasks: Vec<Task>,
}

/// A question whose answer would change the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// One sentence.
    pub question: String,
    /// The answer that the plan assumes.
    pub suggested: String,
}

/// One vertical slice.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Task {
    /// T1, T2 and so on.
    pub id: String,
    /// An imperative line, fit to be the subject of a commit.
    pub title: String,
    /// What to build and why, in a few sentences.
    pub summary: String,
    #[serde(deserialize_with = "kind_in_any_case")]
    pub kind: Kind,
    /// The ids of the tasks whose results it uses.
    pub needs: Vec<String>,
    /// The paths that it creates or changes, its tests included, relative to the project.
    pub files: Vec<String>,
    #[serde(flatten)]
    pub spec: Spec,
    /// One shell command that runs just its tests. Empty only for a chore or a manual task.
    pub verify: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Spec {
    /// The exact signatures, commands or formats that its tests depend on, as code.
    pub interfaces: Vec<String>,
    /// The cases to test, with concrete inputs and results.
    pub acceptance: Vec<String>,
    /// Nearby work that is not part of it.
    pub out_of_scope: Vec<String>,
}

/// The specs of some tasks.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Specs {
    pub specs: Vec<TaskSpec>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskSpec {
    pub id: String,
    #[serde(flatten)]
    pub spec: Spec,
}

/// Enum values can come back in another letter case.
pub fn kind_in_any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}

impl Plan {
    /// Gives the tasks plain ids unless they have them, since an id becomes part of a path.
    pub fn renumber(&mut self) {
        if self.tasks.iter().all(|task| is_plain_id(&task.id)) {
            return;
        }
        let new_ids: HashMap<String, String> = self
            .tasks
            .iter()
            .enumerate()
            .map(|(index, task)| (task.id.clone(), format!("T{}", index + 1)))
            .collect();
        // A need on a repeated id is ambiguous, so the model has to mend that itself.
        let has_repeats = new_ids.len() < self.tasks.len();
        if has_repeats {
            return;
        }
        for task in &mut self.tasks {
            task.id = new_ids[&task.id].clone();
            for need in &mut task.needs {
                if let Some(new_id) = new_ids.get(need) {
                    need.clone_from(new_id);
                }
            }
        }
    }

    /// Puts the questions that a person has answered first, in place of any that the model asked again.
    pub fn record_answers(&mut self, answered: Vec<Question>) {
        let mut unanswered = std::mem::take(&mut self.questions);
        unanswered.retain(|asked| !answered.iter().any(|done| done.question == asked.question));
        self.questions = answered;
        self.questions.extend(unanswered);
    }

    /// Gives `specs` to those of their tasks that lack one.
    pub fn add_specs(&mut self, specs: Specs) {
        for TaskSpec { id, spec } in specs.specs {
            if let Some(task) = self.tasks.iter_mut().find(|task| task.id == id)
                && task.lacks_spec()
            {
                task.spec = spec;
            }
        }
    }

    /// What is wrong with it, apart from what reading its checklist back will show.
    pub fn defects(&self) -> Defects {
        let mut defects: Defects = self.tasks.iter().flat_map(Task::defects).collect();
        if !(1..=MAX_TASKS).contains(&self.tasks.len()) {
            defects.push(format!("a plan has from 1 to {MAX_TASKS} tasks"));
        }
        if self.checks.is_empty() || !self.checks.iter().all(|check| is_one_line(check)) {
            defects.push("`checks` must name at least one command, and each on one line".into());
        }
        defects
    }

    /// Whether it has enough features to need a closing test of them together, and ends without one.
    pub fn lacks_closing_test(&self) -> bool {
        let features = self
            .tasks
            .iter()
            .filter(|task| task.kind == Kind::Behaviour)
            .count();
        let ends_with_coverage = self
            .tasks
            .iter()
            .rfind(|task| !matches!(task.kind, Kind::Chore | Kind::Manual))
            .is_some_and(|task| task.kind == Kind::Coverage);
        features >= FEATURES_FOR_CLOSING_TEST && !ends_with_coverage
    }
}

impl Task {
    /// What is wrong with it, apart from its spec, which may come later.
    pub fn defects(&self) -> Defects {
        let mut defects = vec![];
        if !is_plain_id(&self.id) || !self.needs.iter().all(|need| is_plain_id(need)) {
            defects.push("its id and its needs must be ids of this plan, such as T7");
        }
        if !self.title.contains(char::is_alphanumeric) {
            defects.push("it has no title");
        }
        if !self.files.iter().all(|path| is_plain_project_path(path)) {
            defects.push("its files must be plain paths within the project");
        }
        let adds_tests = matches!(self.kind, Kind::Behaviour | Kind::Coverage);
        if (adds_tests || !self.verify.is_empty()) && !is_one_line(&self.verify) {
            defects.push("`verify` must be one command on one line");
        }
        defects
            .into_iter()
            .map(|defect| format!("task {:?}: {defect}", self.id))
            .collect()
    }

    pub fn lacks_spec(&self) -> bool {
        self.spec.acceptance.is_empty() && self.kind != Kind::Manual
    }
}

/// The defect of a task that [lacks its spec](Task::lacks_spec) when that is due.
pub fn missing_criteria(id: &str) -> String {
    format!("task {id} has no acceptance criteria")
}

fn is_plain_project_path(path: &str) -> bool {
    let leaves_project = path.starts_with(['/', '~']) || path.split('/').any(|part| part == "..");
    is_one_line(path) && !path.contains('`') && !leaves_project
}

fn is_plain_id(id: &str) -> bool {
    regex!("^T[0-9]{1,6}$").is_match(id)
}

fn is_one_line(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(char::is_control)
}
