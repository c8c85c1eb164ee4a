//! What a run needs from the place where its tasks are written.

use ralph_core::{RepoPath, TaskId};

use crate::agent::TaskText;
use crate::error::Result;
use crate::machine::State;
use crate::model::{Event, TaskEntry, TextFile};

pub trait TaskSource: Send {
    /// Reads the tasks anew if they have been edited, and says whether they have. An edit that
    /// cannot be read is an error, once, and the last good tasks stay.
    fn reload(&mut self) -> Result<bool>;

    /// Matches the tasks with those that `state` knows, and gives the events that bring it up to
    /// date. The methods below know tasks by the ids that this has settled.
    fn sync(&mut self, state: &State) -> Vec<Event>;

    /// A task's own words.
    fn task_text(&self, task: &TaskEntry) -> Result<TaskText>;

    /// What the plan says outside its tasks.
    fn context(&self) -> Result<String>;

    /// The same with far less cut, since an acceptance must see all of the request.
    fn whole_context(&self) -> Result<String>;

    /// Whether its tasks come from a forge's issues.
    fn closes_issues(&self) -> bool;

    /// The files of the repository that hold the plan and its specs.
    fn paths(&self) -> Vec<RepoPath>;

    /// The plan's files in the repository, with every landed task ticked. So are those that are
    /// `about_to_land`.
    fn ticked(&self, state: &State, about_to_land: &[&TaskId]) -> Vec<TextFile>;

    /// The plan and its specs, as the run branch should have them. The plan comes first.
    fn files(&self, state: &State) -> Vec<TextFile>;

    /// Ticks every landed task in the user's own copy.
    fn tick_original(&self, state: &State) -> Result<()>;
}
