//! What a Python project needs in order to run its tests, from wherever it says so.

use serde_json::Value;

use super::launchers::quoted;
use crate::regex;
use crate::tree::ProjectFiles;

/// The usual names of the extra or the group that has the tests' needs, the narrowest first.
const GROUPS: [&str; 5] = ["test", "tests", "testing", "dev", "develop"];

pub struct Dependencies {
    pyproject: Value,
    requirement_files: Vec<String>,
    /// The `deps` of tox's usual environment, less those for only some of its variants.
    of_tox: Vec<String>,
    /// Its `setenv`, likewise.
    tox_variables: Vec<String>,
    has_setup_script: bool,
}

impl Dependencies {
    pub fn of(files: &dyn ProjectFiles) -> Self {
        let pyproject = files
            .read("pyproject.toml")
            .and_then(|text| toml::from_str(&text).ok());
        let pyproject = pyproject.unwrap_or(Value::Null);
        let in_toml = &pyproject["tool"]["tox"]["env_run_base"];
        let mut of_tox = strings(&in_toml["deps"]);
        let mut tox_variables = vec![];
        for (name, value) in in_toml["set_env"].as_object().into_iter().flatten() {
            tox_variables.extend(value.as_str().map(|value| format!("{name}={value}")));
        }
        if let Some(settings) = files.read("tox.ini") {
            of_tox.extend(tox_setting(&settings, &["deps"]));
            tox_variables.extend(tox_setting(&settings, &["setenv", "set_env"]));
        }
        Self {
            pyproject,
            requirement_files: requirement_files(files),
            of_tox,
            tox_variables,
            has_setup_script: files.has("setup.py"),
        }
    }

    /// Nothing needs installing if the project has no dependencies and the machine has pytest.
    pub fn pip_install(&self) -> Option<String> {
        let files = self.requirement_files.iter();
        let mut arguments: Vec<String> = files.map(|file| format!("-r {}", quoted(file))).collect();
        let mut named = self
            .group_for_tests()
            .map_or_else(Vec::new, |group| self.in_group(group, 0));
        named.extend(self.of_tox.iter().cloned());
        arguments.extend(
            named
                .iter()
                .filter_map(|name| by_name(name))
                .map(|name| quoted(&name)),
        );
        if self.must_be_installed() {
            let extras = match self.extra_for_tests() {
                Some(extra) => format!("[{extra}]"),
                // A script's extras cannot be read, and pip passes over those that are not there.
                None if self.has_setup_script => "[test,tests,testing]".into(),
                None => String::new(),
            };
            // A requirements file may name the project too, which pip would take for a conflict.
            if !self.requirement_files.is_empty() {
                arguments.push("&& .venv/bin/pip install -q".into());
            }
            arguments.push(format!("-e {}", quoted(&format!(".{extras}"))));
        }
        if arguments.is_empty() && which::which("pytest").is_ok() {
            return None;
        }
        arguments.insert(
            0,
            "python3 -m venv .venv && .venv/bin/pip install -q pytest".into(),
        );
        Some(arguments.join(" "))
    }

    /// What tox sets for the tests, as the start of a shell command. A value that only tox can work out
    /// is left out.
    pub fn variables(&self) -> String {
        let plain = regex!(r"^(\w+)\s*=\s*([^{}]*)$");
        let found = self
            .tox_variables
            .iter()
            .filter_map(|line| plain.captures(line));
        found
            .map(|found| format!("{}={} ", &found[1], quoted(&found[2])))
            .collect()
    }

    /// Poetry installs every group by itself, unless that is optional.
    pub fn poetry_install(&self) -> String {
        let mut command = String::from("POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install");
        let groups = &self.pyproject["tool"]["poetry"]["group"];
        for name in GROUPS
            .into_iter()
            .filter(|name| groups[name]["optional"] == true)
        {
            command += &format!(" --with {name}");
        }
        if let Some(extra) = self.extra_for_tests() {
            command += &format!(" --extras {extra}");
        }
        command
    }

    /// uv installs the group `dev` by itself.
    pub fn uv_sync(&self) -> String {
        let mut command = String::from("uv sync");
        if let Some(group) = self.group_for_tests().filter(|group| *group != "dev") {
            command += &format!(" --group {group}");
        }
        if let Some(extra) = self.extra_for_tests() {
            command += &format!(" --extra {extra}");
        }
        command
    }

    /// The requirements that name a package, and neither a path nor an address.
    pub fn by_name(&self, files: &dyn ProjectFiles) -> Vec<String> {
        let project = &self.pyproject["project"];
        let mut all = strings(&project["dependencies"]);
        all.extend(strings(&self.pyproject["build-system"]["requires"]));
        if let Some(extra) = self.extra_for_tests() {
            all.extend(strings(&project["optional-dependencies"][extra]));
        }
        all.extend(
            self.group_for_tests()
                .into_iter()
                .flat_map(|group| self.in_group(group, 0)),
        );
        for text in self
            .requirement_files
            .iter()
            .filter_map(|file| files.read(file))
        {
            all.extend(text.lines().map(String::from));
        }
        all.iter().filter_map(|line| by_name(line)).collect()
    }

    /// Its tests may need its dependencies, its commands, or a version that only a build writes.
    fn must_be_installed(&self) -> bool {
        let project = &self.pyproject["project"];
        let is_stated = |key: &str| match &project[key] {
            Value::Array(items) => !items.is_empty(),
            other => !other.is_null(),
        };
        let keys = [
            "dependencies",
            "optional-dependencies",
            "dynamic",
            "scripts",
            "entry-points",
        ];
        self.has_setup_script
            || keys.into_iter().any(is_stated)
            || self.pyproject["tool"]["poetry"].is_object()
    }

    fn extra_for_tests(&self) -> Option<&'static str> {
        let extras = &self.pyproject["project"]["optional-dependencies"];
        GROUPS.into_iter().find(|name| extras[name].is_array())
    }

    fn group_for_tests(&self) -> Option<&'static str> {
        GROUPS
            .into_iter()
            .find(|name| self.pyproject["dependency-groups"][name].is_array())
    }

    /// Only a recent pip reads groups, so they are spelt out. Their nesting is bounded, as it may loop.
    fn in_group(&self, name: &str, depth: usize) -> Vec<String> {
        let group = &self.pyproject["dependency-groups"][name];
        let mut all = strings(group);
        for item in group.as_array().into_iter().flatten().filter(|_| depth < 3) {
            if let Some(inner) = item["include-group"].as_str() {
                all.extend(self.in_group(inner, depth + 1));
            }
        }
        all
    }
}

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str).map(String::from).collect()
}

/// A package with its extras, its versions and its marker, if that is all that `line` is.
fn by_name(line: &str) -> Option<String> {
    let named = regex!(
        r#"^\s*(\w[\w.-]*(\[[\w, -]*\])?\s*([<>=!~][\w<>=!~.*, +]*)?(;[\w<>=!~.'" ()-]+)?)($|[#\\])"#
    );
    Some(named.captures(line)?[1].trim().into())
}

/// The project's own, and those for its tests, or else those for its developers.
fn requirement_files(files: &dyn ProjectFiles) -> Vec<String> {
    let mut all = files.list("");
    for folder in ["requirements", "tests", "test"] {
        all.extend(
            files
                .list(folder)
                .iter()
                .map(|name| format!("{folder}/{name}")),
        );
    }
    let matching = |pattern: &regex::Regex| {
        Vec::from_iter(all.iter().filter(|path| pattern.is_match(path)).cloned())
    };
    let mut for_tests = matching(regex!(
        r"^(tests?[-_/]requirements|requirements[-_/]test(s|ing)?)\.txt$"
    ));
    if for_tests.is_empty() {
        for_tests = matching(regex!(r"^(dev[-_]requirements|requirements[-_/]dev)\.txt$"));
    }
    [matching(regex!(r"^requirements\.txt$")), for_tests].concat()
}

/// The lines of one setting in `[testenv]`.
fn tox_setting(settings: &str, names: &[&str]) -> Vec<String> {
    let lines = settings
        .lines()
        .skip_while(|line| line.trim() != "[testenv]")
        .skip(1);
    let mut is_wanted = false;
    let mut values = vec![];
    for mut line in lines.take_while(|line| !line.starts_with('[')) {
        if !line.starts_with([' ', '\t'])
            && let Some((name, value)) = line.split_once('=')
        {
            is_wanted = names.contains(&name.trim());
            line = value;
        }
        values.extend(is_wanted.then(|| line.trim().to_owned()));
    }
    values
}
