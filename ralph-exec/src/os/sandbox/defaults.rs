//! What every confined command on this machine may do.

use std::env;
use std::path::{Path, PathBuf};

use ralph_core::ecosystem;

use super::confinement::Confinement;
use super::home::{self, Entry};
use super::tool_settings::{ToolSettings, paths_in};
use super::toolchains::{self, holds_private};
use super::view::Access;
use crate::os::files::under_home;

/// What the user chose about the sandbox.
#[derive(Default)]
pub struct SandboxSettings<'a> {
    pub enabled: bool,
    pub offline: bool,
    /// Further paths that commands may read.
    pub read: &'a [String],
    /// Further folders that they may write.
    pub caches: &'a [String],
    pub pass_env: &'a [String],
    /// Folders that stay hidden wherever they lie, such as the user's checkout.
    pub private: &'a [&'a Path],
}

/// The system, the toolchains and their settings, and what the user added.
pub fn for_this_machine(settings: &SandboxSettings<'_>) -> Confinement {
    let mut confinement = Confinement {
        enabled: settings.enabled,
        offline: settings.offline,
        passed: settings.pass_env.into(),
        ..Confinement::default()
    };
    if !settings.enabled {
        return confinement;
    }
    confinement.view = toolchains::system();
    let private = settings
        .private
        .iter()
        .map(PathBuf::from)
        .chain(env::home_dir());
    for place in private.filter_map(|place| place.canonicalize().ok()) {
        confinement.allow(&place, Access::Hidden);
        confinement.private.push(place);
    }

    add_toolchains(&mut confinement);
    let mut named = Vec::from_iter(confinement.variables());
    named.retain(|(name, _)| name != "PATH");
    let mut texts: Vec<String> = named.into_iter().map(|(_, value)| value).collect();
    for (path, settings) in ToolSettings::of_user() {
        texts.push(settings.text.clone());
        confinement
            .home_contents
            .put(path, Entry::Text(settings.text));
    }
    // A setting that names a certificate or a folder of packages is of no use without it.
    for path in texts.iter().flat_map(|text| paths_in(text)).map(Path::new) {
        let is_in_private = settings.private.iter().any(|place| path.starts_with(place));
        let is_system = path.starts_with("/dev") || path.starts_with("/proc") || path == "/tmp";
        if !is_in_private && !is_system && !holds_private(path, &confinement.private) {
            confinement.share(path, Access::Read);
            confinement.allow_without_secrets(path);
        }
    }

    for path in settings.read {
        confinement.share(&under_home(path), Access::Read);
    }
    for path in settings.caches {
        confinement.share_to_write(&under_home(path));
    }
    confinement
}

fn add_toolchains(confinement: &mut Confinement) {
    let path = env::var_os("PATH");
    let folders = path.iter().flat_map(env::split_paths).collect();
    for path in toolchains::of_folders(folders, &confinement.view, &confinement.private) {
        confinement.share(&path, Access::Read);
    }
    for path in ecosystem::home(|home| home.toolchains) {
        let users = home::of_user(path);
        if users.exists() {
            confinement.allow(&users, Access::Read);
            confinement.home_contents.put(path, Entry::Link(users));
        }
    }
}

/// The paths that `command` spells out, beyond the system and outside the user's home folder.
pub fn named_outside_home(command: &str) -> Vec<String> {
    let system = toolchains::system();
    let home = Vec::from_iter(env::home_dir().and_then(|home| home.canonicalize().ok()));
    let is_wanted = |real: &PathBuf| {
        let is_sandboxs_own =
            real.starts_with("/dev") || real.starts_with("/proc") || real.ends_with("tmp");
        let is_private =
            holds_private(real, &home) || home.iter().any(|home| real.starts_with(home));
        system.access(real) == Access::Hidden
            && !real.starts_with("/etc")
            && !is_sandboxs_own
            && !is_private
    };
    let real = paths_in(command).filter_map(|path| Path::new(path).canonicalize().ok());
    real.filter(is_wanted)
        .map(|path| path.to_string_lossy().into())
        .collect()
}
