//! Reading objects by name. A job asks the same few questions many times, so the answers that cannot change are kept.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Git;
use super::server::Server;
use crate::error::Result;

const MAX_KEPT: usize = 128;
const MAX_KEPT_BYTES: usize = 8 << 10;
/// The digits of a SHA-1 id. Those of SHA-256 are more.
const ID_DIGITS: usize = 40;

#[derive(Clone)]
pub struct Object {
    pub id: String,
    pub is_tree: bool,
    /// `None` if it is over the size that was asked for.
    pub content: Option<Vec<u8>>,
}

/// By the name and the size that were asked for.
type Answers = HashMap<(String, usize), Option<Object>>;

pub struct Reader {
    server: Server,
    kept: Mutex<Answers>,
}

impl Reader {
    pub fn new() -> Self {
        Self { server: Server::new(&["cat-file", "--batch"]), kept: Mutex::default() }
    }

    /// The object that `name` names, with its content if that is `most` bytes or fewer.
    pub fn read(&self, git: &Git, name: &str, most: usize) -> Result<Option<Object>> {
        let question = (name.to_owned(), most);
        if let Some(answer) = self.kept().get(&question) {
            return Ok(answer.clone());
        }
        let answer = self.ask(git, name, most)?;
        let size = answer.as_ref().and_then(|object| object.content.as_ref()).map_or(0, Vec::len);
        if starts_with_id(name) && size <= MAX_KEPT_BYTES {
            let mut kept = self.kept();
            if kept.len() >= MAX_KEPT {
                kept.clear();
            }
            kept.insert(question, answer.clone());
        }
        Ok(answer)
    }

    fn ask(&self, git: &Git, name: &str, most: usize) -> Result<Option<Object>> {
        self.server.ask(git, format!("{}\n", name.replace('\n', " ")).as_bytes(), |header, answers| {
            let [id, kind, size] = header.split(' ').collect::<Vec<_>>()[..] else { return Ok(None) };
            let Ok(size) = size.parse::<usize>() else { return Ok(None) };
            let mut content = vec![0; if size <= most { size } else { 0 }];
            answers.read_exact(&mut content)?;
            io::copy(&mut answers.take((size - content.len() + 1) as u64), &mut io::sink())?;
            Ok(Some(Object {
                id: id.into(),
                is_tree: kind == "tree",
                content: (size <= most).then_some(content),
            }))
        })
    }

    fn kept(&self) -> MutexGuard<'_, Answers> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Such a name, as `ID:path` or `ID^{tree}`, means the same for ever. One that starts with a ref does not.
fn starts_with_id(name: &str) -> bool {
    name.bytes().take_while(u8::is_ascii_hexdigit).count() >= ID_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_is_read_anew_and_what_is_kept_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let (git, reader) = (Git::new(folder.path()), Reader::new());
        git.run(&["init", "-q"]).unwrap();
        for number in 0..=MAX_KEPT {
            let text = number.to_string().into_bytes();
            let id = String::from_utf8(git.feed(&["hash-object", "-w", "--stdin"], &text).unwrap()).unwrap();
            git.run(&["update-ref", "refs/moving", id.trim()]).unwrap();
            let content = |name: &str, most| reader.read(&git, name, most).unwrap().unwrap().content;
            assert_eq!(content(id.trim(), 0), None);
            assert_eq!([content(id.trim(), 9), content("refs/moving", 9)], [Some(text.clone()), Some(text)]);
            assert!(reader.kept().len() <= MAX_KEPT);
        }
    }
}
