//! The names of what lies beside a worktree and belongs to its install.

/// Its commands' home folder.
pub const HOME: &str = "home";
/// Lists what the set-up command put in that folder.
pub const KEPT_IN_HOME: &str = "installed-in-home";
/// Lists what else the set-up command made in the worktree.
pub const SET_UP_OUTPUTS: &str = "installed";
/// Says what the install holds for.
pub const STAMP: &str = "set-up";

/// The stamp is last, since it vouches for the rest.
pub const ALL: [&str; 4] = [HOME, KEPT_IN_HOME, SET_UP_OUTPUTS, STAMP];
