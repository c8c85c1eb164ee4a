//! What kind of project a folder holds, and the commands that test it and install its dependencies.

use std::path::{Path, PathBuf};

use ralph_core::evidence::Definitions;
use ralph_core::regex;

/// Files that mark the top of a project.
const MANIFESTS: [&str; 7] =
    ["Cargo.toml", "package.json", "pyproject.toml", "setup.py", "requirements.txt", "go.mod", "Makefile"];

/// The usual commands for a project.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Commands {
    /// Those that run its tests.
    pub checks: Vec<String>,
    /// The one that installs its dependencies, if it needs one.
    pub setup: Option<String>,
}

/// The project that `folder` is in: the nearest folder with settings, a plan or a manifest, or else the top of the repository.
pub fn root(folder: &Path) -> PathBuf {
    let top = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder);
    let within = || folder.ancestors().take_while(|folder| folder.starts_with(top));
    let marked =
        |names: &[&str]| within().find(|folder| names.iter().any(|name| folder.join(name).is_file()));
    marked(&["ralph.toml", "PRD.md"]).or_else(|| marked(&MANIFESTS)).unwrap_or(top).into()
}

/// Whether nobody else committed `file`, and no commit of it came from a remote.
/// An author's name alone proves nothing, since anyone can commit under any.
pub fn is_users_own(project: &Path, file: &str) -> bool {
    let git = crate::git::Git::new(project);
    let authors = |range: &[&str]| {
        git.ask(
            &[
                &["log", "--no-show-signature", "--full-history", "--format=%ae", "--all"],
                range,
                &["--", file],
            ]
            .concat(),
        )
    };
    let (Some(all), Some(user)) = (authors(&[]), git.ask(&["var", "GIT_AUTHOR_IDENT"])) else { return false };
    all.lines().all(|author| user.contains(&format!("<{author}>")))
        && authors(&["--not", "--remotes"]) == Some(all)
}

/// The usual commands for the project in `folder`.
pub fn detect(folder: &Path) -> Commands {
    let names = |inner: &str| {
        let entries = std::fs::read_dir(folder.join(inner)).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    };
    detect_in(&names, &|path| std::fs::read_to_string(folder.join(path)).ok())
}

/// As [`detect`], for a project whose folders are listed by `list` and whose files are read by `read`.
pub(crate) fn detect_in(
    list: &dyn Fn(&str) -> Vec<String>,
    read: &dyn Fn(&str) -> Option<String>,
) -> Commands {
    let names = list("");
    let has = |name: &str| names.iter().any(|own| own == name);
    let (mut checks, mut setup): (Vec<String>, Vec<String>) = (vec![], vec![]);
    checks.extend(has("Cargo.toml").then(|| "cargo test --workspace".into()));
    checks.extend(has("go.mod").then(|| "go test ./...".into()));
    if let Some(package) = has("package.json").then(|| read("package.json")).flatten() {
        let locks = [
            ("pnpm-lock.yaml", "pnpm test", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn test", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun run test", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun run test", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm test", "npm ci"),
        ];
        let (_, test, install) = locks.into_iter().find(|(lock, ..)| has(lock)).unwrap_or((
            "",
            "npm test",
            "npm install --no-package-lock",
        ));
        let scripts = Definitions::package_scripts(Some(&package));
        checks.extend(
            scripts.get("test").filter(|script| !script.contains("no test specified")).map(|_| test.into()),
        );
        setup.extend(
            regex!(r#"ependencies"\s*:\s*\{\s*"|"workspaces""#).is_match(&package).then(|| install.into()),
        );
    }
    let is_python =
        ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini"].into_iter().any(has)
            || names
                .iter()
                .cloned()
                .chain(has("tests").then(|| list("tests")).into_iter().flatten())
                .any(|name| name.starts_with("test_") && name.ends_with(".py"));
    if is_python {
        let (test, install) = python(&names, &read("pyproject.toml").unwrap_or_default());
        checks.push(test.into());
        setup.extend(install);
    }
    if checks.is_empty() && has("Makefile") {
        let makefile = read("Makefile").unwrap_or_default();
        let target = ["test", "check"]
            .into_iter()
            .find(|target| makefile.lines().any(|line| line.starts_with(&format!("{target}:"))));
        checks.extend(target.map(|target| format!("make {target}")));
    }
    Commands { checks, setup: (!setup.is_empty()).then(|| setup.join(" && ")) }
}

/// Each worktree gets an environment of its own: a shared one would import the code of whichever installed last.
fn python(names: &[String], pyproject: &str) -> (&'static str, Option<String>) {
    let has = |name: &str| names.iter().any(|own| own == name);
    if has("uv.lock") {
        return ("uv run pytest", Some("uv sync".into()));
    }
    if has("poetry.lock") {
        return ("poetry run pytest", Some("POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install".into()));
    }
    let lists = names
        .iter()
        .filter(|name| regex!(r"^((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt$").is_match(name));
    let mut wanted: Vec<String> = lists.map(|name| format!("-r {name}")).collect();
    if regex!(r#"(?m)^dependencies\s*=\s*\[\s*["'#]|optional-dependencies"#).is_match(pyproject)
        || has("setup.py")
    {
        wanted.push("-e '.[dev,test,tests]'".into());
    }
    let needs_environment = !wanted.is_empty() || which::which("pytest").is_err();
    let install = format!("python3 -m venv .venv && .venv/bin/pip install -q pytest {}", wanted.join(" "));
    ("pytest", needs_environment.then(|| install.trim_end().into()))
}

/// Whether a file is only words, so that a repository of such files has no project yet.
pub(crate) fn is_prose(path: &str) -> bool {
    regex!(r"(?i)\.(md|markdown|rst|adoc)$|(^|/)(licen[cs]e|copying|notice|readme|changelog)[^/.]*(\.txt)?$")
        .is_match(path)
}

/// Whether a file says which dependencies to install.
pub(crate) fn is_dependency_file(path: &str) -> bool {
    regex!(r"(^|/)(package(-lock)?\.json|pnpm-[a-z]+\.yaml|[^/]+\.lockb?|pyproject\.toml|setup\.(py|cfg)|[^/]*requirements[^/]*\.txt|go\.(mod|sum)|Cargo\.toml|Gemfile|composer\.json|mix\.exs)$").is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> (Vec<String>, Option<String>) {
        let list = |_: &str| files.iter().map(|(name, _)| name.to_string()).collect();
        let found = detect_in(&list, &|path| {
            files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string())
        });
        (found.checks, found.setup)
    }

    #[test]
    fn each_kind_of_project_gets_its_commands() {
        let package =
            ("package.json", r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#);
        for (files, check, setup) in [
            (&[("Cargo.toml", "")][..], "cargo test --workspace", None),
            (&[("go.mod", "")], "go test ./...", None),
            (&[package, ("package-lock.json", "")], "npm test", Some("npm ci")),
            (&[package, ("pnpm-lock.yaml", "")], "pnpm test", Some("pnpm install --frozen-lockfile")),
            (&[package, ("yarn.lock", "")], "yarn test", Some("yarn install --frozen-lockfile")),
            (&[package, ("bun.lock", "")], "bun run test", Some("bun install --frozen-lockfile")),
            (&[("pyproject.toml", ""), ("uv.lock", "")], "uv run pytest", Some("uv sync")),
            (&[("Makefile", "all:\ntest: all\n")], "make test", None),
        ] {
            assert_eq!(detected(files), (vec![check.into()], setup.map(String::from)));
        }
    }

    #[test]
    fn the_placeholder_that_npm_writes_is_no_check() {
        let package = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
        assert_eq!(detected(&[("package.json", package)]), (vec![], None));
    }
}
