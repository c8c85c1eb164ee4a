//! Python: pip, uv and Poetry, with pytest.

use std::path::Path;

use super::interface::{
    CheckStep, Commands, DownloadCache, Ecosystem, JudgePart, Pick, Places, Variable,
};
use super::launchers::{invocation, quoted};
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

/// Any of these makes a project a Python project.
const MARKERS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
];

/// The tables of `pyproject.toml` that configure a runner or a linter.
const CHECK_KEYS: &[&str] = &[
    "/tool/pytest",
    "/tool/coverage",
    "/tool/tox",
    "/tool/ruff",
    "/tool/mypy",
    "/tool/pyright",
];

pub struct Python;

impl Ecosystem for Python {
    fn places(&self) -> Places {
        Places {
            manifests: &["pyproject.toml", "setup.py", "requirements.txt"],
            download_caches: &[
                DownloadCache {
                    tool: "python3",
                    folders: &[".cache/pip"],
                },
                DownloadCache {
                    tool: "uv",
                    folders: &[".cache/uv"],
                },
                DownloadCache {
                    tool: "poetry",
                    folders: &[".cache/pypoetry"],
                },
            ],
            credentials: &[".pypirc"],
            kept: &[".mypy_cache", ".ruff_cache"],
            installed: &[".venv", "venv", ".tox", "*.egg-info"],
            generated: &["__pycache__", ".pytest_cache", "*.egg-info", ".venv"],
            ..Places::default()
        }
    }

    /// Each worktree gets an environment of its own. A shared one would import the code of
    /// whichever installed last.
    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        if !is_python_project(files) {
            return Commands::default();
        }
        let (check, setup) = if files.has("uv.lock") {
            ("uv run pytest", Some("uv sync".into()))
        } else if files.has("poetry.lock") {
            let install = "POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install";
            ("poetry run pytest", Some(install.into()))
        } else {
            ("pytest", pip_install(files))
        };
        Commands {
            setup,
            ..Commands::check(check)
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.txt)$")
            .is_match(path.file_name())
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        match path.file_name() {
            name if is_test_module(name) => Some(JudgePart::Tests),
            "conftest.py" | "tests.py" => Some(JudgePart::Tests),
            "pyproject.toml" => Some(JudgePart::Keys(CHECK_KEYS)),
            "setup.cfg" | "pytest.ini" | ".pytest.ini" | "pytest.toml" | ".pytest.toml"
            | "tox.ini" | "noxfile.py" | ".coveragerc" | "mypy.ini" | ".mypy.ini" | "ruff.toml"
            | ".ruff.toml" | ".flake8" | "sitecustomize.py" | "usercustomize.py" | "pytest.py" => {
                Some(JudgePart::Check)
            }
            _ => None,
        }
    }

    /// pytest's `-k` takes the name of a file, if that is made of plain characters.
    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        regex!(r"^(test_[\w-]*|[\w-]*_test|tests)\.py$").is_match(path.file_name())
    }

    fn worktree_variables(&self, project: &Path, _files: &dyn ProjectFiles) -> Vec<Variable> {
        vec![
            Variable::PrependFolders("PATH", vec![project.join(".venv/bin")]),
            // An editable install of the user's checkout must not stand in for the code under test.
            Variable::PrependFolders("PYTHONPATH", vec![project.join("src"), project.into()]),
        ]
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        let runner = regex!("^pytest( |$)");
        let mut programs = step.code().split("&&").map(invocation);
        let is_own = programs.any(|program| runner.is_match(program));
        step.is_runner |= is_own;

        // Only the older family of reports says which file a test is in.
        let report = step.quoted_report("pytest.xml");
        let mut options = format!("--junitxml={report} -o junit_family=xunit1 --maxfail=0");
        match (step.pick, step.picked_modules(self)) {
            (_, Some(modules)) if modules.is_empty() && is_own => step.skip(),
            (_, Some(modules)) if !modules.is_empty() && !selects_by_keyword(step.files) => {
                let names: Vec<&str> = modules.iter().map(ProjectPath::file_name).collect();
                options += &format!(" -k {}", quoted(&names.join(" or ")));
            }
            (Pick::Except(tests), None) => {
                for test in tests {
                    options += &format!(" {}", quoted(&format!("--deselect={}", test.name())));
                }
            }
            _ => {}
        }
        step.variables
            .push(Variable::AppendOptions("PYTEST_ADDOPTS", options));
    }
}

fn is_test_module(name: &str) -> bool {
    name.starts_with("test_") && name.ends_with(".py")
}

/// pytest obeys only one `-k`, and the project's own must not be lost.
fn selects_by_keyword(files: &dyn ProjectFiles) -> bool {
    let names = [
        "pytest.ini",
        "pytest.toml",
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
    ];
    let mut settings = names.into_iter().filter_map(|name| files.read(name));
    settings.any(|text| regex!(r#"[\s"'=]-k\b"#).is_match(&text))
}

fn is_python_project(files: &dyn ProjectFiles) -> bool {
    let has_tests = |folder: &str| files.list(folder).iter().any(|name| is_test_module(name));
    MARKERS.iter().any(|name| files.has(name)) || has_tests("") || has_tests("tests")
}

/// Nothing needs installing if the project has no dependencies and the machine has pytest.
fn pip_install(files: &dyn ProjectFiles) -> Option<String> {
    let requirements = regex!(r"^((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt$");
    let mut arguments: Vec<String> = files
        .list("")
        .iter()
        .filter(|name| requirements.is_match(name))
        .map(|name| format!(" -r {name}"))
        .collect();
    let dependencies = regex!(r#"(?m)^dependencies\s*=\s*\[\s*["'#]|optional-dependencies"#);
    let pyproject = files.read("pyproject.toml");
    if files.has("setup.py") || pyproject.is_some_and(|text| dependencies.is_match(&text)) {
        arguments.push(" -e '.[dev,test,tests]'".into());
    }
    if arguments.is_empty() && which::which("pytest").is_ok() {
        return None;
    }
    let install = "python3 -m venv .venv && .venv/bin/pip install -q pytest";
    Some(format!("{install}{}", arguments.concat()))
}
