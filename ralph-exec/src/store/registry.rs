//! How other processes find runs. Each is described twice: in its own folder, and in the data
//! folder's list of all the runs on this machine.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Serialize;

use super::run_folder::RunFolder;
use crate::error::Result;
use crate::git::Repo;
use crate::os::files::{self, entries, write_json};

/// `$XDG_DATA_HOME/ralph`, or `~/.local/share/ralph`. With no home folder, it is relative.
pub fn default_data_folder() -> PathBuf {
    match etcetera::choose_base_strategy() {
        Ok(folders) => folders.data_dir().join("ralph"),
        Err(_no_home) => "ralph".into(),
    }
}

/// The description in a run's folder.
pub fn description_in(folder: &Path) -> PathBuf {
    folder.join("run.json")
}

/// Where the descriptions of the runs of a repository would be.
pub fn of_repository(repo: &Repo) -> Result<Vec<PathBuf>> {
    let folders = entries(&RunFolder::parent_in(repo))?;
    Ok(folders.iter().map(|path| description_in(path)).collect())
}

/// The descriptions of the runs on this machine.
pub fn of_machine(data: &Path) -> Result<Vec<PathBuf>> {
    entries(&data.join("runs"))
}

pub fn register(run: &RunFolder, data: &Path, description: &impl Serialize) -> Result<()> {
    run.create()?;
    write_json(&description_in(&run.path), description)?;
    write_json(&listing(run, data), description)
}

pub fn unregister(run: &RunFolder, data: &Path) -> Result<()> {
    files::remove(&listing(run, data))
}

fn listing(run: &RunFolder, data: &Path) -> PathBuf {
    data.join("runs").join(format!("{}.json", run.id))
}
