//! A file in the inbox.

use serde::{Deserialize, Serialize};

use super::mirror::mirror_enum;
use super::stage::Candidate;
use crate::model;

#[derive(Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    Pause,
    Resume,
    Stop,
    Retry {
        task: String,
    },
    Skip {
        task: String,
    },
    Tell {
        task: String,
        text: String,
    },
    Take {
        task: String,
    },
    HandBack {
        task: String,
        draft: Box<Candidate>,
    },
    Accept {
        task: String,
    },
    AddFeedback {
        task: String,
        title: String,
        detail: String,
    },
}

mirror_enum!(Order = model::Order {
    Pause = Pause,
    Resume = Resume,
    Stop = Stop,
    Retry = Retry { task = task },
    Skip = Skip { task = task },
    Tell = Tell { task = task, text = text },
    Take = Take { task = task },
    HandBack = HandBack { task = task, draft = candidate },
    Accept = Accept { task = task },
    AddFeedback = AddFeedback { task = task, title = title, detail = detail },
});
