//! `ralph report`.

use crate::args::ReportFormat;
use crate::failure::Result;
use crate::report::{Length, Report, render};
use crate::runs;
use crate::terminal::outln;

pub fn run(name: Option<&str>, all: bool, format: ReportFormat) -> Result<()> {
    let runs = if all {
        runs::all()
    } else {
        vec![runs::find(name)?]
    };
    let mut reports = Vec::new();
    for run in &runs {
        reports.push(Report::of(run, format)?);
    }
    outln!("{}", render(&reports, format, Length::Full)?);
    Ok(())
}
