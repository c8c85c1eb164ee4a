//! Recognising tasks after a person has edited the plan.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::Task;
use crate::text::stable_hash;

/// Beyond this many pairs of unmatched tasks, the plan was replaced and not reworded.
const MAX_COMPARISONS: usize = 250_000;

/// What a task is known by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// The id written in the file, if any.
    pub label: Option<String>,
    /// Its title.
    pub title: String,
    /// A hash of its group and detail, which tells apart tasks with one title.
    pub place: u32,
}

impl Task {
    /// What this task is known by.
    pub fn identity(&self) -> Identity {
        let detail = self.detail.replace("[x]", "[ ]").replace("[X]", "[ ]");
        let place = stable_hash(format!("{}\n{detail}", self.group)) as u32;
        Identity { label: self.has_own_id.then(|| self.id.clone()), title: self.title.clone(), place }
    }
}

/// For each task in `new`, the index of the same task in `old`, if it was there.
///
/// The surest matches are made first. A doubtful one is not made, because it could tick a new task.
pub fn recognise(old: &[Identity], new: &[Identity]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { old, new, matched: vec![None; new.len()], taken: vec![false; old.len()] };
    pairs.by(|task| Some((task.label.clone()?, task.title.clone())));
    pairs.by(|task| Some((task.title.clone(), task.place)));
    pairs.by(|task| Some(task.title.to_lowercase()));
    pairs.by_wording();
    pairs.matched
}

struct Pairs<'a> {
    old: &'a [Identity],
    new: &'a [Identity],
    matched: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairs<'_> {
    /// Pairs the tasks that share a key, in order of occurrence.
    fn by<K: Eq + std::hash::Hash>(&mut self, key: impl Fn(&Identity) -> Option<K>) {
        let mut free: HashMap<K, VecDeque<usize>> = HashMap::new();
        for (index, task) in self.old.iter().enumerate().filter(|(index, _)| !self.taken[*index]) {
            if let Some(key) = key(task) {
                free.entry(key).or_default().push_back(index);
            }
        }
        for (task, matched) in self.new.iter().zip(&mut self.matched).filter(|(_, matched)| matched.is_none())
        {
            *matched = key(task).and_then(|key| free.get_mut(&key)?.pop_front());
            matched.inspect(|index| self.taken[*index] = true);
        }
    }

    fn by_wording(&mut self) {
        let free: Vec<_> = (0..self.old.len()).filter(|index| !self.taken[*index]).collect();
        let open: Vec<_> = (0..self.new.len()).filter(|index| self.matched[*index].is_none()).collect();
        if free.len() * open.len() > MAX_COMPARISONS {
            return;
        }
        let mut scored: Vec<_> = free
            .iter()
            .flat_map(|old| open.iter().map(move |new| (*old, *new)))
            .filter_map(|(old, new)| Some((likeness(&self.old[old], &self.new[new])?, old, new)))
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, old, new) in scored {
            if !self.taken[old] && self.matched[new].is_none() {
                (self.taken[old], self.matched[new]) = (true, Some(old));
            }
        }
    }
}

/// How alike two tasks are, if one title only adds words to the other or mends its spelling. A swapped word, as in
/// `Add CSV export` and `Add JSON export`, makes another task; under one id, the verb and a few others may change.
fn likeness(a: &Identity, b: &Identity) -> Option<f64> {
    let words = |title: &str| -> Vec<String> {
        title
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let mut titles = [words(&a.title), words(&b.title)];
    titles.sort_by_key(Vec::len);
    let [short, long] = titles;
    let respelt = |a: &str, b: &str| {
        a.len().min(b.len()) >= 4
            && a.chars().all(char::is_alphabetic)
            && strsim::damerau_levenshtein(a, b) == 1
    };
    let shared = |words: &[String]| {
        words.iter().filter(|word| long.iter().any(|other| *word == other || respelt(word, other))).count()
    };
    let (share, object) = (shared(&short) as f64 / long.len() as f64, short.get(1..).unwrap_or_default());
    let is_contained = shared(&short) == short.len();
    match a.label.is_some() && a.label == b.label {
        true => (is_contained || 2 * shared(object) > object.len()).then_some(1.0 + share),
        false => (is_contained && share >= 0.4).then_some(share),
    }
}
