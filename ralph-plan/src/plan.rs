//! A plan as the model gives it. The doc comments on these types are part of what the model is told.

use std::collections::{HashMap, HashSet};

use ralph_core::checklist::Kind;
use ralph_core::regex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

const MAX_TASKS: usize = 300;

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
    #[serde(deserialize_with = "any_case")]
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
pub fn any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Kind, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl Plan {
    /// Gives the tasks plain ids unless they have them, since an id becomes part of a path.
    pub fn renumber(&mut self) {
        let old: Vec<String> = self.tasks.iter().map(|task| task.id.clone()).collect();
        if old.iter().all(|id| is_plain_id(id)) || old.iter().collect::<HashSet<_>>().len() < old.len() {
            return;
        }
        let new: HashMap<String, String> =
            old.into_iter().zip((1..).map(|number| format!("T{number}"))).collect();
        for id in self.tasks.iter_mut().flat_map(|task| task.needs.iter_mut().chain([&mut task.id])) {
            *id = new.get(id).unwrap_or(id).clone();
        }
    }

    /// What is wrong with it, apart from what reading its checklist back will show.
    pub fn defects(&self) -> Vec<String> {
        let mut defects: Vec<String> = self.tasks.iter().flat_map(Task::defects).collect();
        if !(1..=MAX_TASKS).contains(&self.tasks.len()) {
            defects.push(format!("a plan has from 1 to {MAX_TASKS} tasks"));
        }
        if self.checks.is_empty() || !self.checks.iter().all(|check| is_one_line(check)) {
            defects.push("`checks` must name at least one command, and each on one line".into());
        }
        defects
    }
}

impl Task {
    pub fn defects(&self) -> Vec<String> {
        let is_inside = |path: &String| {
            is_one_line(path)
                && !path.starts_with(['/', '~'])
                && !path.contains('`')
                && path.split('/').all(|part| part != "..")
        };
        let needs_verify = matches!(self.kind, Kind::Behaviour | Kind::Coverage);
        let rules = [
            (
                is_plain_id(&self.id) && self.needs.iter().all(|need| is_plain_id(need)),
                "its id and its needs must be ids of this plan, such as T7",
            ),
            (self.title.chars().any(char::is_alphanumeric), "it has no title"),
            (self.files.iter().all(is_inside), "its files must be plain paths within the project"),
            (
                is_one_line(&self.verify) || (self.verify.is_empty() && !needs_verify),
                "`verify` must be one command on one line",
            ),
        ];
        rules
            .iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, defect)| format!("task {:?}: {defect}", self.id))
            .collect()
    }

    pub fn lacks_spec(&self) -> bool {
        self.spec.acceptance.is_empty() && self.kind != Kind::Manual
    }
}

fn is_plain_id(id: &str) -> bool {
    regex!("^T[0-9]{1,6}$").is_match(id)
}

fn is_one_line(text: &str) -> bool {
    !text.trim().is_empty() && !text.contains(char::is_control)
}
