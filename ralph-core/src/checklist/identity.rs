//! Recognising tasks after a person has edited the plan.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::task::Task;
use crate::text::stable_hash;

/// Beyond this many pairs of unmatched tasks, the plan was replaced and not reworded.
const MAX_COMPARISONS: usize = 250_000;
/// Without an id in common, how much of the longer title the shorter must make up.
const MIN_SHARED_WORDS: f64 = 0.4;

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
        // Ticking a criterion does not make another task of it.
        let detail = self.detail.replace("[x]", "[ ]").replace("[X]", "[ ]");
        let place = stable_hash(format!("{}\n{detail}", self.group)) as u32;
        Identity {
            label: self.has_own_id.then(|| self.id.to_string()),
            title: self.title.clone(),
            place,
        }
    }
}

/// Whether two texts ask for the same, apart from case, punctuation and slips of the fingers. Any
/// other edit may turn a task into its opposite, as one added word can.
pub fn says_the_same(a: &str, b: &str) -> bool {
    fn tokens(text: &str) -> Vec<String> {
        let bare = text
            .split_whitespace()
            .map(|token| token.trim_matches(|c| ".,:;?*_`'\"()".contains(c)));
        bare.filter(|token| !token.is_empty())
            .map(str::to_lowercase)
            .collect()
    }
    let (a, b) = (tokens(a), tokens(b));
    a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a == b || is_slip_of(a, b))
}

/// Two letters swapped, or one doubled. A changed or an added letter can make another word, as in
/// `sync` and `async`.
fn is_slip_of(word: &str, other: &str) -> bool {
    let letters = |word: &str| BTreeSet::from_iter(word.chars());
    is_typo_of(word, other) && letters(word) == letters(other)
}

/// For each task in `new`, the index of the same task in `old`, if it was there.
///
/// The surest matches are made first. A doubtful one is not made, because it could tick a new task.
pub fn recognise(old: &[Identity], new: &[Identity]) -> Vec<Option<usize>> {
    let mut matching = Matching {
        old,
        new,
        old_of_new: vec![None; new.len()],
        is_old_matched: vec![false; old.len()],
    };
    matching.match_by_key(|task| Some((task.label.clone()?, task.title.clone())));
    matching.match_by_key(|task| Some((task.title.clone(), task.place)));
    matching.match_by_key(|task| Some(task.title.to_lowercase()));
    matching.match_by_similarity();
    matching.old_of_new
}

/// Which old task each new one is, as far as that is known.
struct Matching<'a> {
    old: &'a [Identity],
    new: &'a [Identity],
    old_of_new: Vec<Option<usize>>,
    is_old_matched: Vec<bool>,
}

/// An old and a new task that may be the same.
struct Candidate {
    old: usize,
    new: usize,
    score: f64,
}

impl Matching<'_> {
    /// Pairs the tasks that share a key, in order of occurrence.
    fn match_by_key<K: Eq + Hash>(&mut self, key_of: impl Fn(&Identity) -> Option<K>) {
        let mut old_by_key: HashMap<K, VecDeque<usize>> = HashMap::new();
        for old in self.unmatched_old() {
            if let Some(key) = key_of(&self.old[old]) {
                old_by_key.entry(key).or_default().push_back(old);
            }
        }
        for new in self.unmatched_new() {
            if let Some(key) = key_of(&self.new[new])
                && let Some(same_key) = old_by_key.get_mut(&key)
                && let Some(old) = same_key.pop_front()
            {
                self.pair(old, new);
            }
        }
    }

    /// Pairs the tasks whose titles were reworded, the most similar first.
    fn match_by_similarity(&mut self) {
        let unmatched_old = self.unmatched_old();
        let unmatched_new = self.unmatched_new();
        if unmatched_old.len() * unmatched_new.len() > MAX_COMPARISONS {
            return;
        }
        let mut candidates = vec![];
        for &old in &unmatched_old {
            for &new in &unmatched_new {
                if let Some(score) = similarity(&self.old[old], &self.new[new]) {
                    candidates.push(Candidate { old, new, score });
                }
            }
        }
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
        for Candidate { old, new, .. } in candidates {
            if !self.is_old_matched[old] && self.old_of_new[new].is_none() {
                self.pair(old, new);
            }
        }
    }

    fn pair(&mut self, old: usize, new: usize) {
        self.is_old_matched[old] = true;
        self.old_of_new[new] = Some(old);
    }

    fn unmatched_old(&self) -> Vec<usize> {
        (0..self.old.len())
            .filter(|old| !self.is_old_matched[*old])
            .collect()
    }

    fn unmatched_new(&self) -> Vec<usize> {
        (0..self.new.len())
            .filter(|new| self.old_of_new[*new].is_none())
            .collect()
    }
}

/// How alike two tasks are, if one title only adds words to the other or mends its spelling.
///
/// A swapped word, as in `Add CSV export` and `Add JSON export`, makes another task. Under one id,
/// the verb and a few other words may change, and the score beats any without an id in common.
fn similarity(a: &Identity, b: &Identity) -> Option<f64> {
    let mut titles = [words(&a.title), words(&b.title)];
    titles.sort_by_key(Vec::len);
    let [shorter, longer] = titles;
    let shared = count_shared(&shorter, &longer);
    let only_adds_words = shared == shorter.len();
    let share = shared as f64 / longer.len() as f64;

    let has_same_id = a.label.is_some() && a.label == b.label;
    if has_same_id {
        let is_same = only_adds_words || keeps_most_words_after_verb(&shorter, &longer);
        is_same.then_some(1.0 + share)
    } else {
        let is_same = only_adds_words && share >= MIN_SHARED_WORDS;
        is_same.then_some(share)
    }
}

fn words(title: &str) -> Vec<String> {
    title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

fn keeps_most_words_after_verb(shorter: &[String], longer: &[String]) -> bool {
    let [_verb, rest @ ..] = shorter else {
        return false;
    };
    2 * count_shared(rest, longer) > rest.len()
}

/// How many of `words` are among `others`, typos aside.
fn count_shared(words: &[String], others: &[String]) -> usize {
    words
        .iter()
        .filter(|word| {
            others
                .iter()
                .any(|other| *word == other || is_typo_of(word, other))
        })
        .count()
}

/// In a short word or a number, one character changes the meaning.
fn is_typo_of(word: &str, other: &str) -> bool {
    word.len().min(other.len()) >= 4
        && word.chars().all(char::is_alphabetic)
        && strsim::damerau_levenshtein(word, other) == 1
}
