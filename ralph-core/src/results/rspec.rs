//! The JSON that RSpec writes with `--format json`.

use serde::Deserialize;

use super::test_results::{Status, TestResults};

#[derive(Deserialize)]
struct Report {
    examples: Vec<Example>,
    summary: Summary,
}

#[derive(Deserialize)]
struct Example {
    /// The file that was loaded, and the example's place in it: `./spec/a_spec.rb[1:2]`.
    id: String,
    full_description: String,
    status: String,
}

#[derive(Deserialize)]
struct Summary {
    #[serde(default)]
    errors_outside_of_examples_count: u32,
}

pub fn read(report: &str, results: &mut TestResults) -> serde_json::Result<()> {
    let report: Report = serde_json::from_str(report)?;
    if report.summary.errors_outside_of_examples_count > 0 {
        results
            .broken
            .push("RSpec met an error outside its examples".into());
    }
    for example in report.examples {
        let status = match example.status.as_str() {
            "passed" => Status::Passed,
            "failed" => Status::Failed,
            _ => Status::Skipped,
        };
        let file = example
            .id
            .rsplit_once('[')
            .map_or(&*example.id, |(file, _)| file);
        results.record(
            [file.trim_start_matches("./"), &example.full_description],
            status,
        );
    }
    Ok(())
}
