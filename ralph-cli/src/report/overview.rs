//! The short lists that tell a person what the work has done to their project.

use ralph_core::text::{count, one_line};
use ralph_exec::{Extent, State};
use serde::Serialize;

use super::evidence::changed_expectations;

/// It is left out if it has no line.
#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub lines: Vec<String>,
}

pub fn size(extent: &Extent) -> String {
    format!(
        "{} changed, with {} added and {} removed",
        count(extent.files, "file"),
        count(extent.added, "line"),
        extent.removed
    )
}

pub fn sections(state: &State, extent: Option<&Extent>) -> Vec<Section> {
    let mut notes = vec![];
    let mut expectations = vec![];
    for task in &state.tasks {
        let Some(landing) = task.landing() else {
            continue;
        };
        let id = &task.entry.id;
        notes.extend(
            task.notes
                .iter()
                .map(|note| one_line(&format!("{id}: {note}"))),
        );
        expectations.extend(
            changed_expectations(landing)
                .iter()
                .map(|detail| format!("{id} {}", detail.line())),
        );
    }
    let sections = [
        ("Decisions and caveats, in the agents' own words", notes),
        ("New dependencies", extent.map_or(vec![], dependencies)),
        ("Changed expectations", expectations),
    ];
    let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    sections
        .map(|(title, lines)| Section { title, lines })
        .collect()
}

fn dependencies(extent: &Extent) -> Vec<String> {
    let of_manifests = extent.new_dependencies.iter();
    let mut lines =
        Vec::from_iter(of_manifests.map(|(path, names)| format!("{path}: {}", names.join(", "))));
    if !extent.unread_manifests.is_empty() {
        lines.push(format!(
            "These changed too, and may bring others: {}",
            extent.unread_manifests.join(", ")
        ));
    }
    lines.iter().map(|line| one_line(line)).collect()
}
