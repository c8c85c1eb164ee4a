//! The one task model behind every file format.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Diagnostic;
use crate::ids::{TaskId, string_newtype};

string_newtype! {
    /// One thing that must be true when a task is done, in the plan's words and on one line.
    Criterion
}

/// One piece of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Task {
    /// The id in the file, or one made from the task's position.
    pub id: TaskId,
    /// One line.
    pub title: String,
    /// Whether all its boxes are ticked.
    pub done: bool,
    /// The file that holds it.
    pub file: PathBuf,
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Skipped unless asked for.
    pub optional: bool,
    /// Whether that is only a guess from wording, so that the plan is not complete without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_guessed_optional: bool,
    /// The kind, where the file states or implies one.
    pub kind: Option<Kind>,
    /// Tasks that must land first.
    pub needs: Vec<TaskId>,
    /// Tasks that go first only because of the file's order.
    pub after: Vec<TaskId>,
    /// The ids of the requirements that it helps to meet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
    /// Paths that it expects to change.
    pub files: Vec<String>,
    /// Commands that must pass when it is done.
    pub verify: Vec<String>,
    /// Its spec, relative to [`file`](Self::file).
    pub spec: Option<String>,
    /// The issue that it resolves: `#12`, or its URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closes: Option<String>,
    /// The phase, epic or heading that it stands under.
    pub group: String,
    /// Lower numbers go first.
    pub priority: Option<u32>,
    /// Whether it only writes tests, which are meant to fail.
    pub ends_red: bool,
    /// The open criteria that its own text gives. Its spec may list more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    /// The agent that is to write its tests and its code, in place of the run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The model for that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Open criteria that only a person can tick.
    pub manual_steps: Vec<String>,
    /// Everything written under the title.
    #[serde(skip)]
    pub detail: String,
    /// The bytes of the file that it takes up.
    #[serde(skip)]
    pub span: Range<usize>,
    /// Whether the id is written in the file.
    #[serde(skip)]
    pub has_own_id: bool,
    /// Whether a field or a tag gives its kind, and not only its wording.
    #[serde(skip)]
    pub(super) states_kind: bool,
    /// How to tick each open box that an agent may close.
    #[serde(skip)]
    pub(super) ticks: Vec<Tick>,
    /// How to tick those that only a person may.
    #[serde(skip)]
    pub(super) manual_ticks: Vec<Tick>,
    #[serde(skip)]
    pub(super) order: OrderHints,
}

/// Whether a title or a heading makes tasks optional. The surest is last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Optional {
    #[default]
    No,
    /// Its words suggest so, but may be about the work itself.
    Guessed,
    /// It has a mark that means nothing else.
    Stated,
}

impl Optional {
    pub fn stated_if(is_marked: bool) -> Self {
        if is_marked { Self::Stated } else { Self::No }
    }
}

/// The edit that ticks one open box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Tick {
    /// The index of the document that holds the box.
    pub document: usize,
    /// The bytes to replace.
    pub range: Range<usize>,
    pub replacement: Cow<'static, str>,
}

/// What a file says about when a task may start.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct OrderHints {
    /// `needs` is complete, so the file's order does not apply.
    pub states_all_needs: bool,
    /// It may run beside its neighbours in the same group that say so too.
    pub parallel: bool,
    /// Its group is a phase, whose tests cover all of its work.
    pub in_phase: bool,
    /// Words from its prose that may be the ids of tasks which it depends on.
    pub mentions: Vec<String>,
}

impl Task {
    /// Where its spec is on disk.
    pub fn spec_path(&self) -> Option<PathBuf> {
        let spec = self.spec.as_ref()?;
        let folder = self.file.with_file_name("");
        Some(folder.join(spec))
    }

    /// How many boxes a tick changes.
    pub fn open_boxes(&self) -> usize {
        self.ticks.len()
    }

    /// Whether the plan can be complete without it.
    pub fn may_stay_open(&self) -> bool {
        self.optional && !self.is_guessed_optional
    }

    /// What the file states outweighs a guess.
    pub(super) fn mark_optional(&mut self, optional: Optional) {
        let is_stated = self.may_stay_open() || optional == Optional::Stated;
        self.optional |= optional != Optional::No;
        self.is_guessed_optional = self.optional && !is_stated;
    }

    /// Whether it is open, required, and not left for a person.
    pub(super) fn is_for_agents(&self) -> bool {
        !self.done && !self.optional && self.kind != Some(Kind::Manual)
    }

    /// A diagnostic on the task's first line.
    pub(super) fn fault(&self, message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
        Diagnostic::new(&self.file, message, hint).at(self.line)
    }
}

/// What evidence a task must give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// New behaviour: tests that fail, then pass.
    #[default]
    #[serde(alias = "behavior")]
    Behaviour,
    /// New tests that pass.
    Coverage,
    /// Green before and after, and no test lost.
    Refactor,
    /// Checks only: scaffolding, docs.
    Chore,
    /// Left for a person.
    Manual,
}

impl FromStr for Kind {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(&name.to_lowercase()))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What counts as one task in a markdown file, where the file's shape should not decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TaskUnit {
    /// Each outermost box.
    Box,
    /// Each box with no box under it.
    Leaf,
    /// Each heading with boxes under it.
    Section,
    /// The whole document.
    File,
}

impl FromStr for TaskUnit {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
