//! The one place that runs git. It knows nothing of runs or options.

mod command;
mod commits;
mod hook;
mod objects;
mod private_dir;
mod pruning;
mod repo;
mod snapshot;
mod submodules;
mod tree_files;
mod trees;
mod worktree;

pub use command::Git;
pub use commits::{MergedTree, NewCommit, cherry_pick, merge, recent_history};
pub use objects::Entry;
pub use private_dir::PrivateGit;
pub use pruning::{again_if_pruned, keep};
pub use repo::Repo;
pub use snapshot::{ChangedFile, changed_files, write_tree};
pub use tree_files::read_project;
pub use trees::{TreeEdit, count_lines, diff, edit_tree, patch, patch_of_work, with_files};
pub use worktree::{Worktree, move_worktree, remove_worktree};
