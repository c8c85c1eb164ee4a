//! A plan as the model gives it. The doc comments on these types are part of what the model is
//! told.

use std::collections::{HashMap, HashSet};

use ralph_core::checklist::Kind;
use ralph_core::regex;
use ralph_core::services::{self, Service};
use ralph_core::text::without_closing_words;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::Defects;

const MAX_TASKS: usize = 300;

/// A plan for coding agents.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    /// A few words.
    pub title: String,
    /// What users will be able to do, in a short paragraph.
    pub goal: String,
    /// Everything that was asked for, as things that a user could observe.
    pub requirements: Vec<Requirement>,
    /// What is deliberately left out.
    pub non_goals: Vec<String>,
    /// At most five, and often none.
    pub questions: Vec<Question>,
    /// The few conventions that every task must keep to. One to an entry.
    pub architecture: Vec<String>,
    pub design: Design,
    /// A shell command that installs the dependencies. Empty to leave that to Ralph.
    pub setup: String,
    /// What must be running for the product to be tested and used, in the order in which to start it.
    pub services: Vec<Service>,
    /// Shell commands that must pass after every task.
    pub checks: Vec<String>,
    /// In the order in which one person would do them.
    pub tasks: Vec<Task>,
    /// The issue that it was made from. The model has no say in this.
    #[serde(skip)]
    pub closes: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// R1, R2 and so on.
    pub id: String,
    /// One sentence that someone could find true or false by using the product.
    pub text: String,
}

/// The architecture page. Leave all of it empty unless tasks must agree on more than a few conventions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Design {
    /// Each table or type, as code.
    pub data_model: Vec<String>,
    /// Each signature, route or format that one task provides and another uses, as code, with a comment that names them.
    pub interfaces: Vec<String>,
    pub decisions: Vec<Decision>,
    /// What could go wrong, each with what the plan does about it.
    pub risks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// What was chosen.
    pub decision: String,
    /// Why, and in place of what.
    pub reason: String,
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
    /// The ids of the requirements that it helps to meet.
    pub covers: Vec<String>,
    /// The paths that it creates or changes, its tests included, relative to the project.
    pub files: Vec<String>,
    #[serde(flatten)]
    pub spec: Spec,
    /// One shell command that runs just its tests. Empty only for a chore or a manual task.
    pub verify: String,
    /// Its kind then waives no failing test. Its agent may claim that, for the auditor to judge.
    #[serde(skip)]
    pub is_kind_unstated: bool,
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

    /// The model has read a stranger's text, so it may no more name a command or grant a right than
    /// that text may.
    pub fn confine_to_issue(&mut self, url: &str) {
        self.closes = Some(url.into());
        self.checks.clear();
        self.setup.clear();
        self.services.clear();
        for task in &mut self.tasks {
            task.drop_commands_and_rights();
        }
    }

    /// All that it would have run.
    pub fn commands(&self) -> Vec<&str> {
        let of_services = self
            .services
            .iter()
            .flat_map(|service| [&service.command, &service.ready]);
        let of_tasks = self.tasks.iter().map(|task| &task.verify);
        let all = self
            .checks
            .iter()
            .chain([&self.setup])
            .chain(of_services)
            .chain(of_tasks);
        all.map(String::as_str).collect()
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
        defects.extend(services::fault_in(&self.services));
        defects.extend(self.requirement_defects());
        defects
    }

    fn requirement_defects(&self) -> Defects {
        let mut defects = vec![];
        let mut ids = HashSet::new();
        for Requirement { id, text } in &self.requirements {
            if !regex!("^R[0-9]{1,4}$").is_match(id) || !ids.insert(id) || text.trim().is_empty() {
                defects.push(format!(
                    "requirement {id:?} needs a text, and an id of its own such as R3"
                ));
            } else if !self.tasks.iter().any(|task| task.covers.contains(id)) {
                defects.push(format!("no task covers {id}"));
            }
        }
        for task in &self.tasks {
            for id in task.covers.iter().filter(|id| !ids.contains(id)) {
                defects.push(format!(
                    "task {} covers {id:?}, which is no requirement",
                    task.id
                ));
            }
        }
        defects
    }
}

impl Task {
    /// What is wrong with it, apart from its spec, which may come later.
    pub fn defects(&self) -> Defects {
        let mut defects = vec![];
        if !is_plain_id(&self.id) || !self.needs.iter().all(|need| is_plain_id(need)) {
            defects.push("its id and its needs must be ids of this plan, such as T7");
        }
        if !self
            .covers
            .iter()
            .all(|id| regex!("^[A-Z]{1,3}-?[0-9]+$").is_match(id))
        {
            defects.push("`covers` must hold the ids of requirements, such as R3");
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

    pub fn drop_commands_and_rights(&mut self) {
        self.verify.clear();
        self.files.clear();
        // These go into its commit, where they could close an issue that is not done.
        self.title = without_closing_words(&self.title);
        self.summary = without_closing_words(&self.summary);
        self.is_kind_unstated = self.kind != Kind::Manual;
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
