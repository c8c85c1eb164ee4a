//! Maven and Gradle. Ralph does not detect their commands, but finds their reports.

use super::home::{Home, Seed};
use super::interface::{Ecosystem, JudgePart, Places};
use crate::ids::ProjectPath;

const HOME: Home = Home {
    toolchains: &[],
    caches: &[
        ".m2/repository",
        ".m2/wrapper",
        ".gradle/caches",
        ".gradle/wrapper",
        ".ivy2/cache",
    ],
    cache_locks: &[],
    seeds: &[Seed::archives("pom.xml", ".m2/repository")],
    settings: &[
        ".m2/settings.xml",
        ".m2/toolchains.xml",
        ".gradle/gradle.properties",
    ],
    logins: &[],
    moved_by: &[("GRADLE_USER_HOME", ".gradle")],
    variables: &[
        "JAVA_*",
        "JDK_*",
        "MAVEN_*",
        "GRADLE_*",
        "ANDROID_HOME",
        "ANDROID_SDK_ROOT",
    ],
};

pub struct Jvm;

impl Ecosystem for Jvm {
    fn places(&self) -> Places {
        Places {
            home: HOME,
            kept: &[".gradle"],
            reports: &["target/surefire-reports", "build/test-results/test"],
            ..Places::default()
        }
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let is_build_file = matches!(
            path.file_name(),
            "pom.xml" | "build.gradle" | "build.gradle.kts"
        );
        is_build_file.then_some(JudgePart::Check)
    }
}
