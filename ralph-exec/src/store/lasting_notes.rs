//! Notes that every agent of every run is shown, in a file that the user can edit.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_core::files::write_atomically;
use ralph_core::text::one_line;

use crate::error::{AtPath, Result};
use crate::os::files;

const HEADING: &str = "# Notes for every agent, one on each line. Add, change or delete any.";
/// Agents may drop only the lines that end with this.
const FROM_AN_AGENT: &str = " <!-- from an agent -->";
const MAX_FROM_AGENTS: usize = 30;

pub struct LastingNotes(pub PathBuf);

impl LastingNotes {
    /// They lie outside the checkout, which a run leaves alone, and outside the folders that are cleaned.
    pub fn within(git_directory: &Path) -> Self {
        Self(git_directory.join("ralph-notes.md"))
    }

    pub fn read(&self) -> Result<Vec<String>> {
        let text = files::read_text(&self.0)?.unwrap_or_default();
        let lines = text.lines().map(note_in);
        Ok(lines
            .filter(|note| !note.is_empty() && note != HEADING)
            .collect())
    }

    /// Adds an agent's note, and drops the `outdated` ones and the oldest of too many.
    pub fn update(&self, new: Option<&str>, outdated: &[String]) -> Result<()> {
        if new.is_none() && outdated.is_empty() {
            return Ok(());
        }
        // As bytes, so that the user's own lines stay exactly as they were saved.
        let saved = files::unless_missing(fs::read(&self.0)).at(&self.0)?;
        let mut saved = saved.unwrap_or(HEADING.into());
        if !saved.ends_with(b"\n") {
            saved.push(b'\n');
        }
        let mut lines = Vec::from_iter(saved.split_inclusive(|byte| *byte == b'\n'));
        let is_from_agent =
            |line: &&[u8]| line.trim_ascii_end().ends_with(FROM_AN_AGENT.as_bytes());
        let note = |line: &[u8]| note_in(&String::from_utf8_lossy(line));
        lines.retain(|line| !(is_from_agent(line) && outdated.contains(&note(line))));
        let new = new.filter(|new| lines.iter().all(|line| note(line) != *new));
        let new = new.map(|new| format!("- {new}{FROM_AN_AGENT}\n"));
        lines.extend(new.as_ref().map(String::as_bytes));
        if lines.iter().filter(|line| is_from_agent(line)).count() > MAX_FROM_AGENTS
            && let Some(oldest) = lines.iter().position(is_from_agent)
        {
            lines.remove(oldest);
        }
        write_atomically(&self.0, lines.concat()).at(&self.0)
    }
}

fn note_in(line: &str) -> String {
    let line = one_line(line.trim_start_matches('\u{feff}'));
    let note = line
        .trim_start_matches("- ")
        .trim_end_matches(FROM_AN_AGENT);
    note.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_drop_only_their_own_notes_and_never_crowd_out_the_users() {
        let folder = tempfile::tempdir().unwrap();
        let notes = LastingNotes(folder.path().join("notes.md"));
        std::fs::write(&notes.0, "\u{feff}- Mine\r\n\r\n").unwrap();
        notes.update(Some("Theirs"), &[]).unwrap();
        notes.update(Some("Theirs"), &[]).unwrap();
        assert_eq!(notes.read().unwrap(), ["Mine", "Theirs"]);

        notes
            .update(None, &["Mine".into(), "Theirs".into()])
            .unwrap();
        assert_eq!(
            fs::read_to_string(&notes.0).unwrap(),
            "\u{feff}- Mine\r\n\r\n"
        );

        for number in 0..=MAX_FROM_AGENTS {
            notes.update(Some(&number.to_string()), &[]).unwrap();
        }
        assert_eq!(notes.read().unwrap()[..2], ["Mine", "1"]);
    }
}
