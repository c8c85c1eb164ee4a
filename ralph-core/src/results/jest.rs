//! The JSON that Jest writes with `--json`.

use serde::Deserialize;

use super::test_results::{Status, TestResults};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
}

pub fn read(report: &str, results: &mut TestResults) -> serde_json::Result<()> {
    let report: Report = serde_json::from_str(report)?;
    for file in report.test_results {
        let tests = &file.assertion_results;
        let has_failing_test = tests.iter().any(|test| test.status == "failed");
        if file.status == "failed" && !has_failing_test {
            results.broken.push(file.name.clone());
        }
        for test in tests {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            let mut path = vec![file.name.as_str()];
            path.extend(test.ancestor_titles.iter().map(String::as_str));
            path.push(&test.title);
            results.record(path, status);
        }
    }
    Ok(())
}
