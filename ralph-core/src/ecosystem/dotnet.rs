//! .NET: `dotnet test`.

use super::home::Home;
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
use super::launchers::quoted;
use super::packages::captured;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const HOME: Home = Home {
    caches: &[".nuget/packages"],
    settings: &[".nuget/NuGet/NuGet.Config"],
    moved_by: &[("NUGET_PACKAGES", ".nuget/packages")],
    variables: &["DOTNET_*"],
    ..Home::NOTHING
};

pub struct Dotnet;

impl Ecosystem for Dotnet {
    fn places(&self) -> Places {
        Places {
            home: HOME,
            generated: &[
                "**/bin/Debug",
                "**/obj/Debug",
                "**/obj/project.*",
                "**/obj/*.nuget.*",
            ],
            ..Places::default()
        }
    }

    /// With several solutions or projects in one folder, `dotnet` must be told which.
    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        let names = files.list("");
        let solution = names.iter().find(|name| regex!(r"\.slnx?$").is_match(name));
        let is_test_project = |name: &&String| {
            name.ends_with("proj")
                && files
                    .read(name)
                    .is_some_and(|text| text.contains("Microsoft.NET.Test.Sdk"))
        };
        match solution.or_else(|| names.iter().find(is_test_project)) {
            Some(name) => Commands::check(format!("dotnet test {}", quoted(&format!("./{name}")))),
            None => Commands::default(),
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"\.(slnx?|[cfv][sb]proj)$").is_match(path)
    }

    fn dependencies(&self, _path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        Some(captured(
            text,
            regex!(r#"<PackageReference\s+Include="([^"]+)"#),
        ))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let is_settings =
            regex!(r"\.(slnx?|runsettings)$|^Directory\.Build\.").is_match(path.file_name());
        is_settings.then_some(JudgePart::Check)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        if !step.is(regex!("^dotnet test( |$)")) || step.command.contains(" -- ") {
            return;
        }
        step.is_runner = true;
        step.add_flags(r#"--logger trx --results-directory "$RALPH_REPORTS""#);
        if let Pick::Except(tests) = step.pick
            && !step.command.contains("--filter")
        {
            let methods = tests
                .iter()
                .filter_map(|test| regex!(r"^[\w.+]+").find(test.name()));
            let others = methods.map(|method| format!("FullyQualifiedName!={}", method.as_str()));
            step.add_flags(&format!(
                "--filter {}",
                quoted(&Vec::from_iter(others).join("&"))
            ));
        }
    }
}
