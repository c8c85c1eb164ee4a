//! The browser that agents can drive, and the screenshots that auditors take with it.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::evidence::Answer;
use ralph_core::text::slug;

use crate::error::{AtPath, Result};
use crate::model::JobId;
use crate::os::files::{self, name_of, regular_file_within};

/// All take Chromium's flags, which the prompts give.
const BROWSERS: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const MAX_BYTES: u64 = 4 << 20;
const MAX_FOR_AN_ANSWER: usize = 4;

pub fn find_browser() -> Option<PathBuf> {
    BROWSERS.iter().find_map(|name| which::which(name).ok())
}

/// The folder in which an auditor leaves its screenshots. It lies in the project, since an agent's
/// tool for looking at a picture may reach no further.
pub struct Screenshots<'a> {
    pub project: &'a Path,
}

impl Screenshots<'_> {
    pub fn folder(&self) -> PathBuf {
        self.project.join(".ralph-screenshots")
    }

    pub fn create(&self) -> Result<()> {
        files::remove(&self.folder())?;
        fs::create_dir(self.folder()).at(self.folder())
    }

    /// Moves those that `answers` name to the folder `kept`, and names them as they are called there.
    pub fn collect(&self, answers: &mut [Answer], job: JobId, kept: &Path) -> Result<()> {
        for answer in answers {
            for name in std::mem::take(&mut answer.screenshots) {
                let picture = match self.read(&name) {
                    Ok(_) if answer.screenshots.len() >= MAX_FOR_AN_ANSWER => Err("one too many"),
                    picture => picture,
                };
                let picture = match picture {
                    Ok(picture) => picture,
                    Err(fault) => {
                        answer.because += &format!(" (Its screenshot {name} is {fault}.)");
                        continue;
                    }
                };
                let number = answer.screenshots.len() + 1;
                let title = slug(name_of(Path::new(&name)).trim_end_matches(".png"));
                let name = format!("{job}-{}-{number}-{title}.png", answer.question);
                fs::create_dir_all(kept).at(kept)?;
                fs::write(kept.join(&name), picture).at(kept)?;
                answer.screenshots.push(name);
            }
        }
        files::remove(&self.folder())
    }

    fn read(&self, name: &str) -> Result<Vec<u8>, &'static str> {
        let path = self.folder().join(name_of(Path::new(name)));
        let file = regular_file_within(&path, self.project).ok_or("missing")?;
        if file.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err("over 4 MiB");
        }
        match fs::read(file) {
            Ok(picture) if picture.starts_with(PNG_SIGNATURE) => Ok(picture),
            Ok(_) => Err("no PNG"),
            Err(_) => Err("unreadable"),
        }
    }
}
