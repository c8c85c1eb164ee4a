//! Whether a conflict was resolved. That both sides' tests survive is for the experiments to show.

use crate::evidence::paths::TestPaths;
use crate::evidence::refusal::{CONFLICT_LIST, Refusal};
use crate::ids::ProjectPath;

/// A file that the work changed.
#[derive(Debug)]
pub struct ResolvedFile<'a> {
    /// Where it is.
    pub path: &'a ProjectPath,
    /// Whether the work added it.
    pub is_new: bool,
    /// Whether git reported a conflict in it.
    pub had_conflict: bool,
    /// Whether it has more conflict markers than it had before the work.
    pub gained_markers: bool,
}

/// Any work may hold markers, and not only a repair, since agents run git too.
pub fn judge_resolution(file: &ResolvedFile, tests: &TestPaths) -> Result<(), Refusal> {
    if *file.path == CONFLICT_LIST && file.is_new {
        return Err(Refusal::ConflictListLeft);
    }
    // A fixture may be about conflicts.
    if file.gained_markers && (file.had_conflict || !tests.contains(file.path)) {
        return Err(Refusal::ConflictMarkersLeft(file.path.clone()));
    }
    Ok(())
}
