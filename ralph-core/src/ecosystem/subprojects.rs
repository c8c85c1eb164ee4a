//! Projects in the folders of a repository, such as `web/` beside `api/`.

use super::interface::{Commands, Ecosystem, JudgePart};
use super::universal::Universal;
use crate::regex;
use crate::tree::{ProjectFiles, Subfolder};

/// Detection runs for every job, so it looks at no more folders than this.
const MAX_FOLDERS: usize = 64;
/// As deep as Java keeps the folder of its tests, or a web app those beside a component.
const TEST_DEPTH: usize = 4;

/// The commands of each folder that is a project of one of these kinds, and has tests.
pub fn detect(files: &dyn ProjectFiles, ecosystems: &[&dyn Ecosystem]) -> Vec<(String, Commands)> {
    let mut found = vec![];
    for folder in folders(files) {
        let own = Subfolder {
            files,
            folder: &folder,
        };
        let names = own.list("");
        for ecosystem in ecosystems {
            let is_manifest = |name: &String| ecosystem.is_dependency_file(&name.as_str().into());
            if !names.iter().any(is_manifest) {
                continue;
            }
            let commands = ecosystem.detect_in_subfolder(&own);
            if !commands.checks.is_empty() && has_tests(&own, "", *ecosystem, TEST_DEPTH) {
                found.push((folder.clone(), commands));
            }
        }
    }
    found
}

/// The folders that may hold a part of the product.
pub fn folders(files: &dyn ProjectFiles) -> Vec<String> {
    let is_aside = regex!(
        r"(?ix) \. | ^( docs? | (web)?site | examples? | samples? | demos? | templates? | bench(es|marks?)? | fuzz
            | tests? | e2e | fixtures | scripts | tools | vendor | third.?party | extern(al)? | deps | node_modules )$"
    );
    let is_shelf = regex!("^(apps|packages|services|libs|modules|projects)$");
    let mut folders = vec![];
    for name in files
        .list("")
        .into_iter()
        .filter(|name| !is_aside.is_match(name))
    {
        if is_shelf.is_match(&name) {
            let inner = files
                .list(&name)
                .into_iter()
                .filter(|inner| !is_aside.is_match(inner));
            folders.extend(inner.map(|inner| format!("{name}/{inner}")));
        }
        folders.push(name);
    }
    folders.truncate(MAX_FOLDERS);
    folders
}

fn has_tests(
    files: &dyn ProjectFiles,
    folder: &str,
    ecosystem: &dyn Ecosystem,
    depth: usize,
) -> bool {
    let mut names = files.list(folder);
    names.retain(|name| !name.starts_with('.') && name != "node_modules");
    names.iter().any(|name| {
        let path = format!("{folder}/{name}").trim_start_matches('/').into();
        let part = ecosystem
            .judge_part(&path)
            .or_else(|| Universal.judge_part(&path));
        matches!(part, Some(JudgePart::Tests | JudgePart::InlineTests))
            || (depth > 1 && has_tests(files, &path, ecosystem, depth - 1))
    })
}
