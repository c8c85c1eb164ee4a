//! What `go test -v` and `go test -json` print.

use serde::Deserialize;

use super::test_results::{Status, TestResults};

#[derive(Debug, Default)]
pub struct GoTest {
    /// Go names a package only after its tests.
    awaiting_package: Vec<(String, Status)>,
}

/// With `-json`, each line that Go would have printed comes inside one of these.
#[derive(Deserialize)]
struct OutputEvent {
    #[serde(rename = "Output")]
    output: String,
}

impl GoTest {
    pub fn line(&mut self, line: &str, results: &mut TestResults) {
        if line.starts_with("{\"Time\"") {
            if let Ok(event) = serde_json::from_str::<OutputEvent>(line) {
                self.line(event.output.trim_end(), results);
            }
        } else if let Some(test) = test_result(line) {
            self.awaiting_package.push(test);
        } else if let Some(summary) = line.strip_prefix("ok  \t") {
            self.end_package(summary, results);
        } else if let Some(summary) = line.strip_prefix("FAIL\t") {
            let tests = &self.awaiting_package;
            if tests.iter().all(|(_, status)| *status != Status::Failed) {
                results.broken.push(summary.into());
            }
            self.end_package(summary, results);
        }
    }

    fn end_package(&mut self, summary: &str, results: &mut TestResults) {
        let package = summary.split_whitespace().next();
        for (name, status) in self.awaiting_package.drain(..) {
            results.record(package.into_iter().chain([name.as_str()]), status);
        }
    }
}

/// Reads `--- PASS: TestName (0.00s)`.
fn test_result(line: &str) -> Option<(String, Status)> {
    let (verdict, rest) = line.trim_start().strip_prefix("--- ")?.split_once(": ")?;
    let status = match verdict {
        "PASS" => Status::Passed,
        "FAIL" => Status::Failed,
        "SKIP" => Status::Skipped,
        _ => return None,
    };
    let (name, _time) = rest.rsplit_once(" (")?;
    Some((name.into(), status))
}
