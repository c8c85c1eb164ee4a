//! Issues in and a pull request out, on GitHub and Gitea.
//!
//! [`Tracker`] only reads. Nothing is written to a forge until [`PullRequest::ask_for`] has been
//! called for a run.

mod address;
mod api;
mod approval;
mod comments;
mod connection;
mod destination;
mod feedback;
mod gitea;
mod github;
mod interface;
mod issue_graph;
mod issue_plan;
mod ledger;
mod links;
mod notes;
mod pull_request;
mod remote_branch;
mod resources;
mod server;
mod sink;
mod tracker;
mod wording;

pub use api::Patience;
pub use destination::Destination;
pub use feedback::Feedback;
pub use issue_plan::IssuePlan;
pub use ledger::{has_work_since_closing, is_closed, is_kept, url_of};
pub use pull_request::{Describe, Published, PullRequest};
pub use remote_branch::push_in_terminal;
pub use server::require_private_token;
pub use sink::{SINK_NAME, sink};
pub use tracker::{Discussion, Tracker};
pub use wording::title;
