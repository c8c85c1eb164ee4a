//! Go: `go test`.

use super::interface::{
    CheckSettings, CheckStep, Commands, DownloadCache, Ecosystem, Places, Variable,
};
use crate::ids::ProjectPath;
use crate::regex;
use crate::scripts::words::invocation;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "go.mod";

pub struct Go;

impl Ecosystem for Go {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            download_caches: &[DownloadCache {
                tool: "go",
                folders: &[".cache/go-build", "go/pkg"],
            }],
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

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        matches!(path.file_name(), MANIFEST | "go.sum")
    }

    fn is_test_file(&self, path: &ProjectPath) -> bool {
        path.is_under("testdata")
    }

    fn check_settings(&self, path: &ProjectPath) -> Option<CheckSettings> {
        regex!(r"^\.golangci\.\w+$")
            .is_match(path.file_name())
            .then_some(CheckSettings::Wholly)
    }

    fn ask_for_report(&self, step: &mut CheckStep<'_>) {
        let verbose = Variable::AppendOptions("GOFLAGS", "-v".into());
        step.variables.push(verbose);
        let runner = regex!("^go test( |$)");
        let mut programs = step.code().split("&&").map(invocation);
        if programs.any(|program| runner.is_match(program)) {
            step.is_runner = true;
        }
    }
}
