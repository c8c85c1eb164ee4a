//! Telling a failure that the sandbox caused from one of the code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ralph_core::{ecosystem, regex};

use super::confinement::Confinement;
use super::variables::own_variables;
use super::view::Access;
use crate::os::files::under_home;

const MAX_WALLS: usize = 5;

/// The paths and variables that the output of a failed command asks for, and that the user has but
/// the command had not. Each is a sentence that names the setting which opens it.
pub fn walls_in(output: &str, confinement: &Confinement) -> Vec<String> {
    let mut walls = BTreeSet::new();
    if confinement.enabled {
        for line in output.lines().filter(|line| is_about_a_missing_file(line)) {
            walls.extend(paths_on(line).filter_map(|path| path_wall(path, line, confinement)));
        }
    }
    let words = regex!(r"\b[A-Z][A-Z0-9_]+\b").find_iter(output);
    let words: BTreeSet<&str> = words.map(|word| word.as_str()).collect();
    for name in withheld_variables(confinement) {
        if words.contains(name.as_str()) {
            walls.insert(variable_wall(&name));
        }
    }
    walls.into_iter().take(MAX_WALLS).collect()
}

/// Whether a line of output may say that a file could not be had.
pub fn is_about_a_missing_file(line: &str) -> bool {
    let complaint = regex!(
        r"(?ix) no\ such | not\ found | not\ exist | nonexistent | cannot | can't | could\ not | unable
            | missing | denied | not\ permitted | read-only | \bE(NOENT|ROFS|ACCES|PERM)\b"
    );
    complaint.is_match(line)
}

/// The names of the user's variables that the command lacks, less those that it gets in another way.
pub fn withheld_variables(confinement: &Confinement) -> Vec<String> {
    let given = confinement.variables();
    let moving = ecosystem::home(|home| home.moved_by);
    let is_replaced = |name: &str| {
        regex!("^(_|HOME|TMPDIR|(OLD)?PWD|SHLVL|RALPH_.*)$").is_match(name)
            || moving.iter().any(|(variable, _)| *variable == name)
    };
    own_variables()
        .map(|(name, _)| name)
        .filter(|name| !given.contains_key(name) && !is_replaced(name))
        .collect()
}

pub fn variable_wall(name: &str) -> String {
    format!(
        "The variable {name} is withheld. `pass-env = [\"{name}\"]` in ralph.toml passes it on. \
         If the tests do not need it, unset it"
    )
}

/// A path may hold spaces, so one in quotes or before a colon is tried whole too.
fn paths_on(line: &str) -> impl Iterator<Item = &str> {
    let patterns = [
        regex!(r#"(?:^|[\s'"`‘(=]|file://)(/[^\s'"`’():,;]+)"#),
        regex!(r#"(?:^|[\s'"`‘])(/[^'"`’:]* [^'"`’:]*)"#),
    ];
    let found = patterns
        .into_iter()
        .flat_map(|each| each.captures_iter(line));
    found.filter_map(|found| Some(found.get(1)?.as_str().trim_end_matches('.')))
}

fn path_wall(path: &str, line: &str, confinement: &Confinement) -> Option<String> {
    let path = as_user_has_it(Path::new(path), confinement)?;
    let is_write = regex!(r"(?i)read-only|EROFS|creat|mkdir|touch|writ").is_match(line);
    // What is to be written need not exist yet.
    let folder_if_writing = path
        .parent()
        .filter(|folder| is_write && folder.parent().is_some());
    let existing = [Some(path.as_path()), folder_if_writing]
        .into_iter()
        .flatten();
    let real = existing
        .filter_map(|path| path.canonicalize().ok())
        .next()?;
    let is_own_to_sandbox = real.starts_with("/dev") || real.starts_with("/proc");
    if is_own_to_sandbox || real.iter().count() <= 2 && !is_write {
        return None;
    }
    let quoted = serde_json::Value::from(real.to_string_lossy());
    let real_name = real.display();
    match confinement.view.access(&real) {
        Access::Hidden if !is_write => Some(format!(
            "The sandbox hides {real_name}. `read = [{quoted}]` in ralph.toml shows it"
        )),
        Access::Hidden | Access::Read if is_write && is_refused_write(line, confinement, &real) => {
            Some(format!(
                "The sandbox lets nothing write to {real_name}. `caches = [{quoted}]` in ralph.toml opens it"
            ))
        }
        _ => None,
    }
}

/// A line about writing may also name the program that wrote, which is there to be read.
fn is_refused_write(line: &str, confinement: &Confinement, path: &Path) -> bool {
    let is_read_only = regex!("(?i)read-only|EROFS|not permitted").is_match(line);
    let is_program = which::which(path).is_ok();
    confinement.view.access(path) == Access::Hidden || (is_read_only && !is_program)
}

/// A path in the command's own home folder stands for the same in the user's, unless it is there.
fn as_user_has_it(path: &Path, confinement: &Confinement) -> Option<PathBuf> {
    let own_home = confinement.home.as_ref();
    let Some(within) = own_home.and_then(|home| path.strip_prefix(home).ok()) else {
        return Some(path.into());
    };
    let behind_link = path.ancestors().find_map(|up| up.canonicalize().ok())?;
    if own_home.is_some_and(|home| !behind_link.starts_with(home)) {
        return Some(path.into());
    }
    let users = under_home(within.to_str()?);
    (!path.exists() && users.exists()).then_some(users)
}
