//! Maven and Gradle. Ralph does not detect their commands, but finds their reports.

use super::interface::{DownloadCache, Ecosystem, JudgePart, Places};
use crate::ids::ProjectPath;

pub struct Jvm;

impl Ecosystem for Jvm {
    fn places(&self) -> Places {
        Places {
            download_caches: &[DownloadCache {
                tool: "mvn",
                folders: &[".m2/repository"],
            }],
            home_variables: &["JAVA_HOME"],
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
