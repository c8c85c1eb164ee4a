//! Collecting the reports that one run of a check wrote.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::SystemTime;

use nix::sys::stat::Mode;
use ralph_core::ecosystem::{HELPERS, Helper, REPORT_PIPE};
use ralph_core::regex;
use ralph_core::results::{TestResults, read_report};
use walkdir::{DirEntry, WalkDir};

use crate::error::{AtPath, Result};
use crate::os::files::{self, entries};
use crate::store::Log;

const MAX_REPORT_BYTES: u64 = 64 << 20;
/// As deep as Gradle puts those of a subproject's subproject.
const MAX_REPORT_DEPTH: usize = 7;

/// The folder that Ralph asks runners to write to, made ready for one run.
pub struct Reports<'a> {
    project: &'a Path,
    folder: &'a Path,
    /// By the clock of the disk. A runner may leave its previous report in place after a failed build.
    began: SystemTime,
    /// The pipe has no end while this is open, however many runs come and go.
    pipe: File,
    piped: JoinHandle<io::Result<Vec<u8>>>,
}

impl<'a> Reports<'a> {
    pub fn before_run(project: &'a Path, folder: &'a Path, helpers: &[Helper]) -> Result<Self> {
        files::remove(folder)?;
        fs::create_dir_all(folder.join(HELPERS)).at(folder)?;
        for helper in helpers {
            let path = folder.join(HELPERS).join(helper.name);
            files::write_program(&path, helper.text)?;
        }
        let path = folder.join(REPORT_PIPE);
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR).at(&path)?;
        let pipe = OpenOptions::new()
            .read(true)
            .write(true)
            .open(&path)
            .at(&path)?;
        let mut reader = File::open(&path).at(&path)?;
        let piped = std::thread::spawn(move || {
            let mut bytes = vec![];
            reader
                .by_ref()
                .take(MAX_REPORT_BYTES)
                .read_to_end(&mut bytes)?;
            io::copy(&mut reader, &mut io::sink())?;
            Ok(bytes)
        });
        Ok(Self {
            project,
            folder,
            began: folder
                .metadata()
                .and_then(|made| made.modified())
                .at(folder)?,
            pipe,
            piped,
        })
    }

    /// Adds them to `results`. Those that a runner left in the project count only if there is no
    /// other source, since they would hold the same tests again.
    pub fn read_into(self, results: &mut TestResults, log: &Log) -> Result<()> {
        drop(self.pipe);
        let piped = self.piped.join().expect("reading does not panic");
        let mut reports = vec![piped.at(self.folder)?];
        for path in entries(self.folder)? {
            reports.extend(read(&path)?);
        }
        reports.retain(|report| !report.is_empty());
        if reports.is_empty() && results.is_empty() {
            for path in left_in(self.project, self.began) {
                reports.extend(read(&path)?.filter(|text| is_junit(text)));
            }
        }
        let root = self.project.to_string_lossy();
        for report in reports {
            let text = log.hide_secrets(String::from_utf8_lossy(&report).into_owned());
            read_report(&text, &root, results);
        }
        Ok(())
    }
}

/// The new XML files whose paths speak of reports, outside installs and the tests' own data.
fn left_in(project: &Path, since: SystemTime) -> Vec<PathBuf> {
    let holds_none = regex!(
        r"^(\..*|node_modules|venv|vendor|src|(test-)?classes|resources|fixtures|debug|release)$"
    );
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0
            || !entry.file_type().is_dir()
            || !holds_none.is_match(&entry.file_name().to_string_lossy())
    };
    let is_report = |entry: &DirEntry| {
        let is_new = || entry.metadata().ok().and_then(|file| file.modified().ok()) >= Some(since);
        let within = entry.path().strip_prefix(project).unwrap_or(entry.path());
        entry.path().extension().is_some_and(|end| end == "xml")
            && regex!("(?i)unit|report|result|test").is_match(&within.to_string_lossy())
            && is_new()
    };
    let walk = WalkDir::new(project)
        .max_depth(MAX_REPORT_DEPTH)
        .into_iter();
    let found = walk.filter_entry(is_searched).flatten().filter(is_report);
    let mut paths: Vec<PathBuf> = found.map(DirEntry::into_path).collect();
    paths.sort();
    paths
}

fn is_junit(report: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&report[..report.len().min(2000)]);
    start.contains("<testsuite") || start.contains("<testcase")
}

/// A link could lead out of the sandbox, so only regular files are read.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let file = path.symlink_metadata().at(path)?;
    if file.len() > MAX_REPORT_BYTES {
        tracing::warn!(?path, "this report is too large to be read");
        return Ok(None);
    }
    file.is_file().then(|| fs::read(path).at(path)).transpose()
}
