//! A task, as the plan gives it.

use ralph_core::checklist;
use serde::{Deserialize, Serialize};

use super::mirror::{mirror_enum, mirror_struct};
use super::values::Kind;
use crate::model;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskEntry {
    id: String,
    identity: Identity,
    kind: Option<Kind>,
    needs: Vec<String>,
    after: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    covers: Vec<String>,
    files: Vec<String>,
    verify: Vec<String>,
    #[serde(skip_serializing_if = "AgentChoice::is_empty")]
    choice: AgentChoice,
    manual_steps: Vec<String>,
    boxes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    criteria: Option<Vec<String>>,
    standing: Selection,
    origin: Origin,
}

mirror_struct!(TaskEntry = model::TaskEntry {
    id = id,
    identity = identity,
    kind = kind,
    needs = needs,
    after = after,
    covers = covers,
    files = files,
    verify = verify,
    choice = choice,
    manual_steps = manual_steps,
    boxes = boxes,
    criteria = criteria,
    standing = selection,
    origin = origin,
});

#[derive(Default, Serialize, Deserialize)]
struct AgentChoice {
    agent: Option<String>,
    model: Option<String>,
}

impl AgentChoice {
    fn is_empty(&self) -> bool {
        self.agent.is_none() && self.model.is_none()
    }
}

mirror_struct!(AgentChoice = model::AgentChoice {
    agent = agent,
    model = model,
});

#[derive(Default, Serialize, Deserialize)]
struct Identity {
    label: Option<String>,
    title: String,
    place: u32,
}

mirror_struct!(Identity = checklist::Identity {
    label = label,
    title = title,
    place = place,
});

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Selection {
    #[default]
    Open,
    Ticked,
    Manual,
    Optional,
    SeemsOptional,
    Unchosen,
    Removed,
}

mirror_enum!(Selection = model::Selection {
    Open = Open,
    Ticked = Ticked,
    Manual = Manual,
    Optional = Optional,
    SeemsOptional = SeemsOptional,
    Unchosen = Unchosen,
    Removed = Removed,
});

#[derive(Default, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
enum Origin {
    #[default]
    Plan,
    Split {
        #[serde(flatten)]
        task: NewTask,
    },
    Review {
        #[serde(flatten)]
        task: NewTask,
    },
    Mend {
        #[serde(flatten)]
        task: NewTask,
    },
    Feedback {
        #[serde(flatten)]
        task: NewTask,
    },
}

mirror_enum!(Origin = model::Origin {
    Plan = Plan,
    Split = Split { task = 0 },
    Review = Acceptance { task = 0 },
    Mend = Mend { task = 0 },
    Feedback = Feedback { task = 0 },
});

#[derive(Serialize, Deserialize)]
struct NewTask {
    title: String,
    detail: String,
    kind: Kind,
}

mirror_struct!(NewTask = model::NewTask {
    title = title,
    detail = detail,
    kind = kind,
});

#[derive(Serialize, Deserialize)]
pub struct Requirement {
    id: String,
    text: String,
}

mirror_struct!(Requirement = checklist::Requirement {
    id = id,
    text = text,
});
