//! Ralph's comments, each of which is posted once and edited from then on.

use std::path::Path;

use ralph_core::text::stable_hash;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::unless_absent;
use super::connection::Connection;
use super::ledger::{Ledger, Posted};
use super::resources::Comment;
use super::wording::mark;
use crate::error::{Error, Result};

pub enum Place {
    /// An issue, or the conversation of a pull request.
    Issue(u64),
    /// Beneath a comment on a line.
    Thread { pull: u64, comment: u64 },
}

/// What a comment is to say.
pub struct Note {
    pub place: Place,
    /// Tells it from Ralph's other comments in the same place.
    pub key: String,
    pub text: String,
}

pub struct Poster<'a> {
    connection: &'a Connection,
    run: &'a Path,
}

impl<'a> Poster<'a> {
    pub fn new(connection: &'a Connection, run: &'a Path) -> Self {
        Self { connection, run }
    }

    /// One that is refused, as on a locked issue, holds up no other.
    pub async fn post(&self, ledger: &mut Ledger, notes: Vec<Note>) -> Result<()> {
        let mut refusal = None;
        for note in notes {
            match self.post_one(ledger, &note).await {
                Err(error @ Error::ForgeRefused { .. }) => refusal = refusal.or(Some(error)),
                other => other?,
            }
        }
        refusal.map_or(Ok(()), Err)
    }

    async fn post_one(&self, ledger: &mut Ledger, note: &Note) -> Result<()> {
        let (number, kind, new_at) = match note.place {
            Place::Issue(number) => (number, "issues", "comments".into()),
            Place::Thread { pull, comment } => {
                (pull, "pulls", format!("comments/{comment}/replies"))
            }
        };
        let body = format!("{}\n{}", mark(&note.key), note.text.trim_end());
        let hash = stable_hash(&body);
        let name = format!("{number} {}", note.key);
        let known = match ledger.comments.get(&name) {
            Some(posted) if posted.hash == hash => return Ok(()),
            Some(posted) => Some(posted.clone()),
            None => self.find(&ledger.base, note).await?,
        };

        let api = self.connection.api();
        let url = |path: String| {
            self.connection
                .url(&format!("{}/{kind}/{path}", ledger.base))
        };
        let id = match known {
            Some(Posted { id, hash: found }) if found == hash => id,
            Some(Posted { id, .. }) => {
                let edit = api.write::<Value>(
                    Method::PATCH,
                    url(format!("comments/{id}")),
                    json!({"body": body}),
                );
                // Whoever has deleted it does not want it back.
                unless_absent(edit.await)?;
                id
            }
            None => {
                let url = url(format!("{number}/{new_at}"));
                api.write::<Comment>(Method::POST, url, json!({"body": body}))
                    .await?
                    .id
            }
        };
        ledger.comments.insert(name, Posted { id, hash });
        ledger.write(self.run)
    }

    /// An earlier try may have posted it and not heard so.
    async fn find(&self, repository: &str, note: &Note) -> Result<Option<Posted>> {
        let forge = &self.connection.forge;
        let mut comments = match note.place {
            Place::Issue(number) => forge.comments(repository, number).await?,
            Place::Thread { pull, .. } => forge.reviews(repository, pull).await?.1,
        };
        comments.retain(|comment| comment.body.starts_with(&mark(&note.key)));
        // Anybody can copy the mark.
        if !comments.is_empty()
            && let Some(login) = self.connection.own_login().await?
        {
            comments.retain(|comment| comment.user.login == login);
        }
        Ok(comments.first().map(|comment| Posted {
            id: comment.id,
            hash: stable_hash(&comment.body),
        }))
    }
}
