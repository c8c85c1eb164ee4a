//! Whether work is done. Facts go in, and a proof or a [`Refusal`] comes out.
//!
//! | Question | Where it is answered |
//! |---|---|
//! | Which files are tests? | [`TestPaths`] |
//! | What is protected or frozen, and is put back? | [`Guard`] |
//! | Which new files never land? | [`may_land`] |
//! | Can work start, and what are the known failures? | [`judge_baseline`] |
//! | Are the tests red? | [`judge_red`] |
//! | Is the work green, and what is flaky? | [`GreenGate`] |
//! | Was a conflict resolved? | [`judge_resolution`] |
//! | May the run branch be merged home? | [`judge_merge`] |

mod basis;
mod edits;
mod freeze;
mod guard;
mod new_files;
mod refusal;
mod rust_items;
mod sides;
mod task_scope;
mod test_code;
mod tokens;
mod verdict;

pub use basis::{Basis, Evidence, RedProof, WaivedBy};
pub use edits::TestEdits;
pub use freeze::FrozenEdit;
pub use guard::{Guard, Protection};
pub use new_files::{NewFile, may_land};
pub use refusal::{CONFLICT_LIST, CheckOutput, Refusal, RefusalText};
pub use sides::{Patterns, TestPaths, is_code};
pub use task_scope::TaskScope;
pub use verdict::baseline::{BaselineVerdict, blame_plan, exit_code_checks, judge_baseline};
pub use verdict::conflicts::{ConflictedTest, judge_conflicted_test, judge_resolution};
pub use verdict::green::{
    ChecksPassed, GreenGate, Proof, judge_changed_checks, judge_frozen_tests, judge_work_left,
    require_checks,
};
pub use verdict::red::{judge_red, require_tests};
pub use verdict::regressions::judge_merge;
