//! Python: pip, uv and Poetry, with pytest.

use std::path::Path;

use super::home::{Download, Home, Seed};
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places, REPORT_PIPE};
use super::launchers::quoted;
use super::packages::{captured, from_toml, listed_under};
use super::python_dependencies::Dependencies;
use super::variable::Variable;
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

/// Where wheels from a private index are kept.
const WHEELS: &str = ".cache/wheels";

const HOME: Home = Home {
    toolchains: &[".local/lib", ".local/share/uv/python", "Library/Python"],
    caches: &[".cache/pip", ".cache/uv", ".cache/pypoetry", WHEELS],
    seeds: &[
        Seed::archives("pyproject.toml", WHEELS),
        Seed::archives("requirements.txt", WHEELS),
    ],
    settings: &[
        ".config/pip/pip.conf",
        ".pip/pip.conf",
        "Library/Application Support/pip/pip.conf",
        ".config/uv/uv.toml",
        ".config/pypoetry/config.toml",
    ],
    moved_by: &[
        ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
        ("PIP_CACHE_DIR", ".cache/pip"),
        ("UV_CACHE_DIR", ".cache/uv"),
        ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ],
    variables: &[
        "PYTHON*",
        "PYTEST_*",
        "TOX_*",
        "PIP_*",
        "UV_*",
        "POETRY_*",
        "PYENV_*",
        "CONDA_PREFIX",
    ],
    ..Home::NOTHING
};

pub struct Python;

impl Ecosystem for Python {
    fn places(&self) -> Places {
        Places {
            manifests: &["pyproject.toml", "setup.py", "requirements.txt"],
            home: HOME,
            kept: &[".mypy_cache", ".ruff_cache"],
            installed: &[".venv", "venv", ".tox", "*.egg-info"],
            portable: &[".venv", "*.egg-info"],
            generated: &["__pycache__", ".pytest_cache", "*.egg-info", ".venv"],
        }
    }

    /// Each worktree gets an environment of its own. A shared one would import the code of
    /// whichever installed last.
    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        if !is_python_project(files) {
            return Commands::default();
        }
        let wanted = Dependencies::of(files);
        let (check, setup) = if files.has("uv.lock") {
            ("uv run pytest", Some(wanted.uv_sync()))
        } else if files.has("poetry.lock") {
            ("poetry run pytest", Some(wanted.poetry_install()))
        } else {
            ("pytest", wanted.pip_install())
        };
        Commands {
            setup,
            ..Commands::check(wanted.variables() + check)
        }
    }

    fn detect_in_subfolder(&self, files: &dyn ProjectFiles) -> Commands {
        let mut commands = self.detect(files);
        let folder = if commands.setup.is_some() {
            ".venv/bin/"
        } else {
            ""
        };
        for check in &mut commands.checks {
            if let Some(start) = check
                .strip_suffix("pytest")
                .filter(|start| !start.ends_with("run "))
            {
                *check = format!("{start}PYTHONPATH=src:. {folder}pytest");
            }
        }
        commands
    }

    /// Building a package runs its code, so only wheels are fetched, and each by its name. The
    /// project's folder is left first, since Python would import from it.
    fn download(&self, files: &dyn ProjectFiles) -> Option<Download> {
        let requirements = Dependencies::of(files).by_name(files);
        let words: Vec<String> = requirements.iter().map(|name| quoted(name)).collect();
        (!words.is_empty()).then(|| Download {
            command: format!(
                "cd && for name in pytest setuptools wheel {}; do \
                 python3 -m pip download -q --no-input --only-binary :all: -d {WHEELS} \"$name\"; done",
                words.join(" ")
            ),
            steered_by: &[],
            then: vec![
                Variable::AppendOptions("PIP_FIND_LINKS", format!("~/{WHEELS}")),
                // It would ask for the login that it lacks.
                Variable::Set("PIP_NO_INPUT", "1".into()),
            ],
        })
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(pyproject\.toml|setup\.(py|cfg)|.*requirements.*\.txt|tox\.ini)$")
            .is_match(path.file_name())
    }

    fn relock(&self, path: &ProjectPath) -> Option<&'static str> {
        (path.file_name() == "uv.lock").then_some("uv lock")
    }

    fn dependencies(&self, path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        let lines = match path.file_name() {
            "pyproject.toml" => listed_under(
                &from_toml(text)?,
                regex!("dependencies$|^dependency-groups$"),
            )
            .join("\n"),
            name if name.ends_with(".txt") => text.into(),
            _ => return None,
        };
        Some(captured(&lines, regex!(r"(?m)^\s*(\w[\w.-]*)")))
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
        // unittest writes no report, but names each test when it is verbose.
        if step.is(regex!("^unittest( |$)")) {
            step.is_runner = true;
            step.command = regex!(r" (-q|--quiet|-f|--failfast)\b")
                .replace_all(&step.command, "")
                .into();
            step.add_flags("-v");
            return;
        }
        if step.files.has("tox.ini") || step.starts(regex!("^tox( |$)")) {
            let passed = "testenv.pass_env+=PYTEST_ADDOPTS";
            step.variables
                .push(Variable::Set("TOX_OVERRIDE", passed.into()));
        }
        let is_own = step.starts(regex!(r"^py\.?test( |$)"));
        step.is_runner |= is_own;

        let report = step.quoted_report(REPORT_PIPE);
        // Only the older family of reports says which file a test is in.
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
