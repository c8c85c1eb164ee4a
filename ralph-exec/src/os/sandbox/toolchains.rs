//! Finding the system and the toolchains, wherever their managers keep them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::view::{Access, View};
use crate::os::files::{name_of, under_home};

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/nix",
    "/gnu",
    "/snap",
    "/run/current-system",
    "/var/cache/fontconfig",
    // It is often a link into `/run`.
    "/etc/resolv.conf",
    // The sockets of local databases.
    "/var/run/postgresql",
    "/var/run/mysqld",
    // macOS
    "/System/Library",
    "/Library",
    "/Applications",
    "/private/var/db",
    "/private/var/select",
];

/// What only root can read of those, since Ralph may be run as root.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/ssh",
    "/etc/ssl/private",
    "/Library/Keychains",
];

/// Beside a folder of programs, these hold what the programs load.
const LIBRARIES: &[&str] = &["lib", "libexec", "tools"];

pub fn system() -> View {
    let mut view = View::default();
    for path in SYSTEM {
        view.set(Path::new(path), Access::Read);
    }
    for path in SYSTEM_SECRETS {
        view.set(Path::new(path), Access::Hidden);
    }
    view
}

/// What the programs in `folders` need that `view` lacks.
pub fn of_folders(folders: Vec<PathBuf>, view: &View, private: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut search = Search::new(view, private);
    for folder in folders.iter().filter(|folder| folder.is_absolute()) {
        search.folder(folder);
    }
    search.found
}

/// What one program needs that `view` lacks.
pub fn of_program(program: &Path, view: &View, private: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut search = Search::new(view, private);
    search.program(program);
    search.found
}

/// Whether showing `path` would show the whole of a private place.
pub fn holds_private(path: &Path, private: &[PathBuf]) -> bool {
    let real = path.canonicalize();
    real.is_ok_and(|real| private.iter().any(|place| place.starts_with(&real)))
}

struct Search<'a> {
    view: &'a View,
    private: &'a [PathBuf],
    searched: BTreeSet<PathBuf>,
    found: BTreeSet<PathBuf>,
}

impl<'a> Search<'a> {
    fn new(view: &'a View, private: &'a [PathBuf]) -> Self {
        Self {
            view,
            private,
            searched: BTreeSet::new(),
            found: BTreeSet::new(),
        }
    }

    fn folder(&mut self, folder: &Path) {
        let Ok(real) = folder.canonicalize() else {
            return;
        };
        if holds_private(folder, self.private) {
            return;
        }
        self.found.insert(folder.into());
        if !self.searched.insert(real.clone()) {
            return;
        }
        if self.view.access(&real) == Access::Hidden {
            self.installation(folder);
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries {
            // A link to a name in the same folder leads to nothing new.
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_link
                && entry
                    .path()
                    .read_link()
                    .is_ok_and(|to| to.iter().count() > 1)
            {
                self.program(&entry.path());
            }
        }
    }

    /// A link may lead into another project, so what is beside its target is taken only if that
    /// is laid out as an installation.
    fn program(&mut self, program: &Path) {
        let Ok(real) = program.canonicalize() else {
            return;
        };
        if !real.is_file() || self.view.access(&real) != Access::Hidden {
            return;
        }
        self.found.insert(program.into());
        self.found.extend(outermost_packages(&real));
        if let Some(folder) = real.parent().filter(|folder| folder.ends_with("bin")) {
            self.folder(folder);
        }
    }

    /// What was installed along with the programs in `folder`.
    fn installation(&mut self, folder: &Path) {
        self.found.extend(outermost_packages(folder));
        let Some(prefix) = folder.parent() else {
            return;
        };
        let libraries = LIBRARIES.iter().map(|name| prefix.join(name));
        let libraries: Vec<PathBuf> = libraries.filter(|path| path.is_dir()).collect();
        // Managers such as pyenv are clones too, but keep to hidden folders.
        let is_project = prefix.join(".git").exists() && !name_of(prefix).starts_with('.');
        if is_project || holds_private(prefix, self.private) {
            return;
        }
        if prefix == under_home(".local") {
            self.found.extend(libraries);
        } else if folder.ends_with("shims") || !libraries.is_empty() {
            self.found.insert(prefix.into());
        }
    }
}

/// A Node program loads its neighbours.
fn outermost_packages(path: &Path) -> Option<PathBuf> {
    let packages = path.ancestors().filter(|up| up.ends_with("node_modules"));
    packages.last().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_is_found_whole_and_nothing_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for file in [
            ".pyenv/shims/python",
            ".pyenv/versions/3/python",
            ".nvm/v22/bin/node",
            ".nvm/v22/lib/npm",
            ".nvm/v22/include/node.h",
            ".cargo/bin/cargo",
            ".cargo/credentials.toml",
            "bin/own",
            "lib/notes",
            "venvs/ruff/bin/ruff",
            "venvs/ruff/lib/ruff.py",
            "scripts/tool",
            "scripts/diary",
            "other/.git/config",
            "other/bin/run",
            "other/lib/code",
            "other/.env",
        ] {
            let file = home.join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        for target in ["venvs/ruff/bin/ruff", "scripts/tool"] {
            let link = home.join("bin").join(name_of(target.as_ref()));
            std::os::unix::fs::symlink(home.join(target), link).unwrap();
        }
        let path = [
            ".pyenv/shims",
            ".nvm/v22/bin",
            ".cargo/bin",
            "bin",
            "other/bin",
            "",
        ];
        let path = path.iter().map(|folder| home.join(folder)).collect();
        let mut view = View::default();
        for found in of_folders(path, &View::default(), std::slice::from_ref(&home)) {
            view.set(&found, Access::Read);
        }

        let seen = view
            .rules()
            .map(|(path, _)| path.strip_prefix(&home).unwrap());
        let expected = [
            ".cargo/bin",
            ".nvm/v22",
            ".pyenv",
            "bin",
            "other/bin",
            "scripts/tool",
            "venvs/ruff",
        ];
        assert_eq!(Vec::from_iter(seen), expected.map(Path::new));
    }
}
