//! Python: pip, uv and Poetry, with pytest.

use std::path::Path;

use super::interface::{
    CheckSettings, CheckStep, Commands, DownloadCache, Ecosystem, Places, Variable,
};
use super::settings_text::{matches, toml_values};
use crate::ids::ProjectPath;
use crate::regex;
use crate::scripts::definitions::Definitions;
use crate::scripts::words::invocation;
use crate::tree::{Change, ProjectFiles};

/// Any of these makes a project a Python project.
const MARKERS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
];

/// The settings of pytest that choose its tests or excuse their failure.
const PYTEST_KEYS: &[&str] = &[
    "addopts",
    "testpaths",
    "norecursedirs",
    "python_files",
    "python_classes",
    "python_functions",
    "filterwarnings",
    "xfail_strict",
];

/// The tables of `pyproject.toml` that configure other checks.
const TOOL_TABLES: &[&str] = &["ruff", "mypy", "pyright", "coverage", "tox"];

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
            kept: &[".venv", ".mypy_cache", ".ruff_cache"],
            never_kept: &["__pycache__"],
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

    fn is_test_file(&self, path: &ProjectPath) -> bool {
        let name = path.file_name();
        is_test_module(name) || matches!(name, "conftest.py" | "tests.py")
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        match path.file_name() {
            "pyproject.toml" | "setup.cfg" | "conftest.py" | "pytest.ini" => {
                Some(CheckSettings::Partly)
            }
            ".pytest.ini" | "pytest.toml" | ".pytest.toml" | "tox.ini" | "noxfile.py"
            | ".coveragerc" | "mypy.ini" | ".mypy.ini" | "ruff.toml" | ".ruff.toml" | ".flake8"
            | "sitecustomize.py" | "usercustomize.py" | "pytest.py" => Some(CheckSettings::Wholly),
            _ => None,
        }
    }

    fn weakens_checks(&self, change: &Change, _checks: &Definitions) -> bool {
        match change.path.file_name() {
            // A new package takes no check away, and one that is gone is missed by its tests.
            "pyproject.toml" => change.is_edit() && change.differs_in(pyproject_checks),
            "conftest.py" => change.differs_in(conftest_hooks),
            "setup.cfg" => change.differs_in(setup_cfg_checks),
            // A new one takes the place of pytest's settings in every other file.
            "pytest.ini" => change.before.is_none() || change.differs_in(pytest_ini_checks),
            _ => false,
        }
    }

    fn reaches_every_test(&self, change: &Change) -> bool {
        change.before.is_none() && change.path.ends_with("conftest.py")
    }

    fn worktree_variables(&self, project: &Path, _files: &dyn ProjectFiles) -> Vec<Variable> {
        vec![
            Variable::PrependFolders("PATH", vec![project.join(".venv/bin")]),
            // An editable install of the user's checkout must not stand in for the code under test.
            Variable::PrependFolders("PYTHONPATH", vec![project.join("src"), project.into()]),
        ]
    }

    fn ask_for_report(&self, step: &mut CheckStep<'_>) {
        let option = format!("--junitxml={}", step.quoted_report("pytest.xml"));
        step.variables
            .push(Variable::AppendOptions("PYTEST_ADDOPTS", option));
        let runner = regex!("^pytest( |$)");
        let mut programs = step.code().split("&&").map(invocation);
        if programs.any(|program| runner.is_match(program)) {
            step.is_runner = true;
        }
    }
}

fn is_test_module(name: &str) -> bool {
    name.starts_with("test_") && name.ends_with(".py")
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

fn pyproject_checks(text: &str) -> Vec<Option<serde_json::Value>> {
    let mut pointers = vec![];
    for tool in TOOL_TABLES {
        pointers.push(format!("/tool/{tool}"));
    }
    for key in PYTEST_KEYS {
        pointers.push(format!("/tool/pytest/{key}"));
        pointers.push(format!("/tool/pytest/ini_options/{key}"));
    }
    toml_values(text, &pointers)
}

fn conftest_hooks(text: &str) -> Vec<String> {
    let hook = regex!(
        r"(?m)^(def pytest_(runtest|collect|ignore|pyfunc|report|sessionfinish|cmdline).*(\n([ \t].*)?)*|collect_ignore.*)"
    );
    matches(hook, text)
}

fn setup_cfg_checks(text: &str) -> Vec<String> {
    let section = regex!(r"(?m)^\[(tool:pytest|flake8|mypy|coverage).*(\n[^\[].*|\n$)*");
    matches(section, text)
}

fn pytest_ini_checks(text: &str) -> Vec<String> {
    regex!(r"(?m)^\w+\s*[=:].*(\r?\n[ \t].*)*")
        .find_iter(text)
        .map(|setting| setting.as_str().to_owned())
        .filter(|setting| PYTEST_KEYS.iter().any(|key| setting.starts_with(key)))
        .collect()
}
