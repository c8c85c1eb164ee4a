//! Go: `go test`.

use std::collections::BTreeSet;

use super::home::{Download, Home, Seed};
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
use super::packages::captured;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "go.mod";
const TEST_ENDING: &str = "_test.go";

const HOME: Home = Home {
    toolchains: &["sdk"],
    caches: &[".cache/go-build", "go/pkg"],
    seeds: &[Seed::archives(MANIFEST, "go/pkg/mod/cache/download")],
    settings: &[".config/go/env", "Library/Application Support/go/env"],
    moved_by: &[
        ("GOPATH", "go"),
        ("GOMODCACHE", "go/pkg/mod"),
        ("GOCACHE", ".cache/go-build"),
    ],
    variables: &[
        "CGO_*",
        "GO111MODULE",
        "GOARCH",
        "GODEBUG",
        "GOEXPERIMENT",
        "GOFLAGS",
        "GOINSECURE",
        "GOMAXPROCS",
        "GONOPROXY",
        "GONOSUMDB",
        "GOOS",
        "GOPRIVATE",
        "GOPROXY",
        "GOROOT",
        "GOSUMDB",
        "GOTOOLCHAIN",
    ],
    ..Home::NOTHING
};

pub struct Go;

impl Ecosystem for Go {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        if files.has(MANIFEST) {
            Commands::check("go test ./...")
        } else {
            Commands::default()
        }
    }

    fn download(&self, files: &dyn ProjectFiles) -> Option<Download> {
        files.has(MANIFEST).then(|| Download {
            command: "go mod download".into(),
            steered_by: &[],
            then: vec![],
        })
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        matches!(path.file_name(), MANIFEST | "go.sum")
    }

    fn dependencies(&self, path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        (path.file_name() == "go.mod")
            .then(|| captured(text, regex!(r"(?m)^\s*(?:require\s+)?(\S+\.\S+) v\d")))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        if path.is_under("testdata") {
            return Some(JudgePart::Tests);
        }
        let is_settings = path.file_name().starts_with(".golangci.");
        is_settings.then_some(JudgePart::Check)
    }

    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        path.ends_with(TEST_ENDING)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        let is_own = step.starts(regex!("^go test( |$)"));
        step.is_runner |= is_own;

        let mut flags = String::from("-v");
        match (step.pick, step.picked_modules(self)) {
            (_, Some(modules)) if modules.is_empty() && is_own => step.skip(),
            (_, Some(modules)) if !modules.is_empty() => {
                let tests = modules
                    .iter()
                    .flat_map(|path| tests_beside(path, step.files));
                flags += &format!(" -run={}", any_of(tests));
            }
            (Pick::Except(tests), None) => {
                let outermost = tests
                    .iter()
                    .filter_map(|test| test.name().split('/').next());
                flags += &format!(" -skip={}", any_of(outermost.map(String::from)));
            }
            _ => {}
        }
        step.variables
            .push(Variable::AppendOptions("GOFLAGS", flags));
    }
}

/// The tests of the whole package, since its files share their helpers.
fn tests_beside(path: &ProjectPath, files: &dyn ProjectFiles) -> Vec<String> {
    let folder = path.strip_suffix(path.file_name()).unwrap_or("");
    let mut tests = vec![];
    for name in files.list(folder.trim_end_matches('/')) {
        if name.ends_with(TEST_ENDING)
            && let Some(source) = files.read(&format!("{folder}{name}"))
        {
            let functions =
                regex!(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(").captures_iter(&source);
            tests.extend(functions.map(|found| found[1].to_owned()));
        }
    }
    tests
}

/// `GOFLAGS` is split at spaces, so only plain names go in. No test of Go's has another.
fn any_of(names: impl Iterator<Item = String>) -> String {
    let plain: BTreeSet<String> = names
        .filter(|name| regex!(r"^\w+$").is_match(name))
        .collect();
    format!("^({})$", Vec::from_iter(plain).join("|"))
}
