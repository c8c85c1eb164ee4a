//! Gradle, whose subprojects each leave their own JUnit reports.

use std::path::Path;

use super::home::Home;
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Places};
use super::packages::captured;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFESTS: &[&str] = &[
    "settings.gradle",
    "settings.gradle.kts",
    "build.gradle",
    "build.gradle.kts",
];

const HOME: Home = Home {
    caches: &[".gradle/caches", ".gradle/wrapper", ".gradle/jdks"],
    settings: &[".gradle/gradle.properties"],
    moved_by: &[("GRADLE_USER_HOME", ".gradle")],
    variables: &["GRADLE_*", "ANDROID_HOME", "ANDROID_SDK_ROOT"],
    ..Home::NOTHING
};

pub struct Gradle;

impl Ecosystem for Gradle {
    fn places(&self) -> Places {
        Places {
            manifests: MANIFESTS,
            home: HOME,
            kept: &[".gradle"],
            generated: &[
                "**/build/classes",
                "**/build/reports",
                "**/build/test-results",
                "**/build/tmp",
            ],
            ..Places::default()
        }
    }

    /// A project that has both builds would run its tests twice.
    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        if files.has("pom.xml") || !MANIFESTS.iter().any(|name| files.has(name)) {
            Commands::default()
        } else if files.has("gradlew") {
            Commands::check("./gradlew test")
        } else {
            Commands::check("gradle test")
        }
    }

    /// Java takes the home folder from the account.
    fn home_variables(&self, home: &Path) -> Vec<Variable> {
        vec![Variable::Set(
            "GRADLE_USER_HOME",
            home.join(".gradle").to_string_lossy().into(),
        )]
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        MANIFESTS.contains(&path.file_name())
    }

    fn dependencies(&self, _path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        Some(captured(text, regex!(r#"["']([\w.-]+:[\w.-]+):"#)))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        regex!(r"\.gradle(\.kts)?$|^gradlew$")
            .is_match(path.file_name())
            .then_some(JudgePart::Check)
    }

    /// Its `--tests` fails in each subproject that has no match, so every run is a whole one. It may
    /// also take a test task for up to date, and so is not counted on for a report.
    fn instrument(&self, step: &mut CheckStep<'_>) {
        if step.is(regex!(r"^gradlew? (.* )?\S*(test|Test|check|build)( |$)")) {
            step.add_flags("--continue");
        }
    }
}
