//! Finding the report files that one run of a check wrote.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_core::ecosystem;
use ralph_core::results::{TestResults, read_report};

use crate::error::{AtPath, Result};
use crate::os::files::{self, entries, unless_missing};
use crate::store::Log;

const MAX_REPORT_BYTES: u64 = 16 << 20;

#[derive(PartialEq)]
struct ReportFile {
    path: PathBuf,
    modified: SystemTime,
}

/// The places where a check may leave reports, as they were before it ran.
pub struct ReportPlaces<'a> {
    project: &'a Path,
    /// The folder that Ralph asks runners to write to.
    requested: &'a Path,
    /// A runner may leave its previous report in place after a failed build.
    stale: Vec<ReportFile>,
}

impl<'a> ReportPlaces<'a> {
    pub fn before_run(project: &'a Path, requested: &'a Path) -> Result<Self> {
        files::remove(requested)?;
        fs::create_dir(requested).at(requested)?;
        Ok(Self {
            project,
            requested,
            stale: in_usual_places(project)?,
        })
    }

    /// Adds the new reports to `results`. Those in the usual places count only if there is no
    /// other source, since they would hold the same tests again.
    pub fn read_into(&self, results: &mut TestResults, log: &Log) -> Result<()> {
        let requested = entries(self.requested)?;
        let reports = if requested.is_empty() && results.is_empty() {
            let mut reports = in_usual_places(self.project)?;
            reports.retain(|report| !self.stale.contains(report));
            reports
        } else {
            report_files(requested)?
        };
        for report in reports {
            let bytes = fs::read(&report.path).at(&report.path)?;
            let root = self.project.to_string_lossy();
            read_report(
                &log.hide_secrets(String::from_utf8_lossy(&bytes).into_owned()),
                &root,
                results,
            );
        }
        Ok(())
    }
}

/// Each of the usual places is a file, or a folder of files.
fn in_usual_places(project: &Path) -> Result<Vec<ReportFile>> {
    let mut paths = vec![];
    for place in ecosystem::places(|places| places.reports) {
        let place = project.join(place);
        paths.extend(entries(&place)?);
        paths.push(place);
    }
    paths.retain(|path| path.extension().is_some_and(|end| end == "xml"));
    report_files(paths)
}

/// A link could lead out of the sandbox, so only regular files are read.
fn report_files(paths: Vec<PathBuf>) -> Result<Vec<ReportFile>> {
    let mut reports = vec![];
    for path in paths {
        let Some(file) = unless_missing(path.symlink_metadata()).at(&path)? else {
            continue;
        };
        if file.len() > MAX_REPORT_BYTES {
            tracing::warn!(?path, "this report is too large to be read");
        } else if file.is_file() && file.len() > 0 {
            let modified = file.modified().at(&path)?;
            reports.push(ReportFile { path, modified });
        }
    }
    Ok(reports)
}
