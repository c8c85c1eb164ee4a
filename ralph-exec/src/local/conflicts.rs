//! Handing a conflict to a repair agent, and seeing that it was resolved.

use ralph_core::evidence::Refusal;
use ralph_core::regex;

use super::Work;
use super::guard::Guarded;
use crate::error::Result;
use crate::machine::{Commit, Draft};

/// Lists the conflicts that git cannot mark, and stands in for their markers.
const LIST: &str = "RALPH_CONFLICTS.txt";

impl Work<'_> {
    /// The merged `tree` as a repair agent gets it, and the files that it must attend to.
    /// In a binary or a deleted file git takes one side without a trace, and the other would be lost unseen.
    pub fn for_repair(
        &self,
        tree: String,
        mut conflicts: Vec<String>,
        own: &Commit,
    ) -> Result<(String, Vec<String>)> {
        let (repo, tip) = (&self.local.repo, &self.job.tip);
        let side = |commit: &str, path: &str| match repo.objects.resolve(&format!("{commit}:{path}")) {
            Ok(Some(id)) => format!("git cat-file -p {id}"),
            _ => "no file at this path".into(),
        };
        let mut unmarked = String::new();
        for path in &conflicts {
            if !self.gained_markers(tip, &tree, path)? {
                let (theirs, ours) = (side(tip, path), side(own, path));
                unmarked += &format!("\n{path:?}\n  landed meanwhile: {theirs}\n  this task: {ours}\n");
            }
        }
        if unmarked.is_empty() {
            return Ok((tree, conflicts));
        }
        let text = format!(
            "Git could not merge these files. Make each what both tasks need, then delete this list.\n{unmarked}"
        );
        let path = repo.to_repo(LIST);
        conflicts.push(path.clone());
        Ok((self.local.with_files(&tree, &[(path, text)])?, conflicts))
    }

    /// Why a merge has not been resolved soundly, if it has not.
    pub fn unresolved(&self, draft: &Draft, guarded: &Guarded) -> Result<Option<Refusal>> {
        let conflicts = draft.conflicts.as_deref().unwrap_or_default();
        let markers = |text: &Option<String>| {
            let lines = text.iter().flat_map(|text| text.lines());
            lines.filter(|line| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")).count()
        };
        for difference in &guarded.changes {
            let (change, path) = (self.read(difference)?, &difference.path);
            if change.path == LIST && change.before.is_none() {
                return Ok(Some(Refusal::new(format!(
                    "{LIST} still lists conflicts: resolve them, then delete it"
                ))));
            }
            let has_markers = if conflicts.contains(path) {
                self.gained_markers(&draft.base, &guarded.tree, path)?
            } else {
                // A fixture may be about conflicts.
                markers(&change.after) > markers(&change.before) && !self.local.tests.contains(&change.path)
            };
            if has_markers {
                return Ok(Some(Refusal::new(format!("{} still has conflict markers", change.path))));
            }
        }
        let is_test = |path: &&String| self.local.tests.may_hold_tests(&self.local.repo.to_project(path));
        let lost = conflicts
            .iter()
            .filter(is_test)
            .find_map(|path| Some((path, self.lost_assertion(draft, guarded, path)?)));
        Ok(lost.map(|(path, line)| {
            Refusal::new(format!("{path} lost an assertion when its conflict was resolved: {line}"))
        }))
    }

    /// Git counts them, because it also merges files that are too large to read here or are not UTF-8.
    fn gained_markers(&self, before: &str, after: &str, path: &str) -> Result<bool> {
        let count = |tree: &str| self.local.repo.objects.count_lines(tree, path, "^(<{7,}|>{7,}) ");
        Ok(count(after)? > count(before)?)
    }

    /// Both sides' assertions must survive, except in a conflict where both changed the same one.
    fn lost_assertion(&self, draft: &Draft, guarded: &Guarded, path: &str) -> Option<String> {
        let text = |tree: &str| self.local.repo.objects.file(tree, path).unwrap_or_default();
        let missing = |from: &str, within: &str| {
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            let (within, assertion) =
                (squeezed(within), regex!(r"assert|expect|t\.(Error|Fatal)|\bgrep |^\s*(\[|test) "));
            from.lines()
                .find(|line| assertion.is_match(line) && !within.contains(&squeezed(line)))
                .map(|line| line.trim().to_owned())
        };
        let mut merged = text(&draft.frozen);
        // The merge's second parent is the task's own work, whose parent is where both sides started.
        if missing(&text(&format!("{}^2^", draft.frozen)), &merged).is_some() {
            merged = regex!(r"(?ms)^<<<<<<< .*?^>>>>>>> ").replace_all(&merged, "").into();
        }
        missing(&merged, &text(&guarded.tree))
    }
}
