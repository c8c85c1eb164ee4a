//! Results that a runner wrote to a file.

use super::test_results::TestResults;
use super::{jest, junit, rspec};

/// Adds a JUnit, TRX, RSpec or Jest report to `results`. `root`, the project's folder, is cut from test ids.
pub fn read_report(report: &str, root: &str, results: &mut TestResults) {
    let report = report.replace(&format!("{root}/"), "");
    let read = if report.starts_with(r#"{"version":"#) {
        rspec::read(&report, results).map_err(|error| error.to_string())
    } else if report.trim_start().starts_with('{') {
        jest::read(&report, results).map_err(|error| error.to_string())
    } else {
        junit::read(&report, results).map_err(|error| error.to_string())
    };
    if let Err(error) = read {
        let fault = format!("a test report cannot be read: {error}");
        results.broken.push(fault);
    }
}
