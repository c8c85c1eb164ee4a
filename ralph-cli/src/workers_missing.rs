//! Stands in for `workers.rs` in a build that lacks the feature `temporal`.

use ralph_exec::{Options, RunRef, WorkerStatus};

use crate::args::WorkerArgs;
use crate::failure::{Failure, Result};
use crate::settings::Settings;

fn missing<T>() -> Result<T> {
    Err(Failure::new(
        "this build of Ralph cannot use other machines. Install it again with \
         `cargo install --path ralph-cli --locked --features temporal`",
    ))
}

pub async fn serve(_: WorkerArgs) -> Result<()> {
    missing()
}

pub fn attach(_: &mut Options, _: &Settings) -> Result<()> {
    missing()
}

pub async fn list(_: &Settings) -> Result<Vec<WorkerStatus>> {
    missing()
}

pub async fn leave(_: &RunRef, _: &Settings) -> Result<()> {
    missing()
}
