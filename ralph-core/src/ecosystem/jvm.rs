//! Maven and Gradle. Ralph does not detect their commands, but finds their reports.

use super::interface::{DownloadCache, Ecosystem, Places};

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
}
