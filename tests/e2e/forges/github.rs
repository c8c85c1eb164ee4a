//! GitHub's REST API for the repository `acme/shop`, as its OpenAPI description and its guides have it.
//!
//! A request that they do not allow is noted, and fails the test at its end.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use ralph_core::text::stable_hash;
use serde_json::{Value, json};
use tiny_http::{Header, Request, Response};

use crate::world::World;

pub const TOKEN: &str = "ghp_dummy0token";
pub const LABELLED_AT: &str = "2027-01-01T10:00:00Z";
const PAGE_ITEMS: usize = 2;

/// What happens to one request, in place of its answer.
pub enum Mishap {
    /// It is carried out, and the answer is lost.
    LostAnswer,
    SecondaryLimit,
    PrimaryLimit,
}

#[derive(Default)]
pub struct Site {
    pub url: String,
    /// Each list by its path within the repository, such as `issues/1/timeline`.
    pub lists: BTreeMap<String, Vec<Value>>,
    /// When each issue was last edited, by its number.
    pub edits: BTreeMap<u64, &'static str>,
    /// Each strikes the first request that is this, such as `POST pulls`.
    pub mishaps: Vec<(&'static str, Mishap)>,
    /// Whether the token is told nobody's rights, as it may not push.
    pub hides_rights: bool,
    pub not_modified: usize,
    pub writes: Vec<String>,
    violations: Vec<String>,
    quiet_until: Option<Instant>,
    last_write: Option<Instant>,
    bare: PathBuf,
}

struct Answer {
    status: u16,
    body: Value,
    headers: Vec<(&'static str, String)>,
}

fn answer(status: u16, body: Value) -> Answer {
    Answer {
        status,
        body,
        headers: vec![],
    }
}

pub struct GitHub {
    site: Arc<Mutex<Site>>,
    listener: Arc<tiny_http::Server>,
}

impl GitHub {
    /// `world` gets it as its `origin`, whose commits are in a folder.
    pub fn serving(world: &mut World) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.server_addr());
        let bare = world.root.join("remote");
        world.git("init -q --bare ../remote");
        world.git(&format!("remote add origin {url}/acme/shop.git"));
        world.git(&format!(
            "config 'url.{}.insteadOf' {url}/acme/shop.git",
            bare.display()
        ));
        world.git("push -q origin main");
        world.set("GITHUB_TOKEN", TOKEN);
        world.set("RALPH_BACK_OFF", "20ms");
        world.set("RALPH_FOLLOW_INTERVAL", "100ms");

        let site = Arc::new(Mutex::new(Site {
            url,
            bare,
            ..Site::default()
        }));
        let github = Self {
            site: site.clone(),
            listener: listener.clone(),
        };
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let answer = site.lock().unwrap().serve(&mut request);
                let text = match &answer.body {
                    Value::String(text) => text.clone(),
                    json => json.to_string(),
                };
                let mut response = Response::from_string(text).with_status_code(answer.status);
                for (name, value) in answer.headers {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                // The client may have been ended meanwhile.
                _ = request.respond(response);
            }
        });
        github
    }

    pub fn site(&self) -> MutexGuard<'_, Site> {
        self.site.lock().unwrap()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.listener.unblock();
        if !std::thread::panicking() {
            assert_eq!(self.site().violations, [""; 0]);
        }
    }
}

impl Site {
    /// Gives it an id and a URL, and adds it to a list.
    pub fn add(&mut self, list: &str, user: &str, mut item: Value) -> Value {
        let id = 5_000_000_000 + self.lists.values().map(Vec::len).sum::<usize>();
        item["id"] = json!(id);
        item["user"] = json!({"login": user});
        item["updated_at"] = json!("2027-01-01T12:00:00Z");
        if item["html_url"].is_null() {
            item["html_url"] = json!(format!("{}/acme/shop/{list}#{id}", self.url));
        }
        self.lists
            .entry(list.into())
            .or_default()
            .push(item.clone());
        item
    }

    /// An open issue with the label `Ready`, which `labeller` gave it.
    pub fn issue(&mut self, user: &str, labeller: &str, title: &str) -> Value {
        let number = self.list("issues").len() + 1;
        let label = json!({"name": "Ready"});
        let event = json!({"event": "labeled", "actor": {"login": labeller}, "created_at": LABELLED_AT, "label": label});
        let others = [
            json!({"event": "committed"}),
            json!({"event": "mentioned", "actor": null}),
        ];
        self.lists.insert(
            format!("issues/{number}/timeline"),
            [&others[..], &[event]].concat(),
        );
        let html_url = format!("{}/acme/shop/issues/{number}", self.url);
        let issue = json!({"number": number, "html_url": html_url, "state": "open", "title": title, "body": null, "labels": [label]});
        self.add("issues", user, issue)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        self.lists.get(path).cloned().unwrap_or_default()
    }

    fn violation(&mut self, what: String) -> Answer {
        self.violations.push(what.clone());
        answer(422, json!({"message": what}))
    }

    fn serve(&mut self, request: &mut Request) -> Answer {
        let header = |name: &'static str| {
            let found = request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name));
            found.map(|header| header.value.to_string())
        };
        let (login, agent, etag) = (
            header("authorization"),
            header("user-agent"),
            header("if-none-match"),
        );
        let (method, url) = (request.method().to_string(), request.url().to_owned());
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        match path {
            "/api/v1/version" if login.is_none() => {
                return answer(404, json!({"message": "Not Found"}));
            }
            "/log" => {
                return answer(
                    200,
                    json!(format!("{}error: fig is missing", "noise\n".repeat(9000))),
                );
            }
            _ if login != Some(format!("Bearer {TOKEN}")) || agent.is_none() => {
                return self.violation(format!("{url} lacks the token or a user agent"));
            }
            _ if self.quiet_until.is_some_and(|time| Instant::now() < time) => {
                return self.violation(format!("{url} came while the limit held"));
            }
            "/api/v3/user" => return answer(200, json!({"login": "boss"})),
            "/api/graphql" => {
                let time = self
                    .edits
                    .get(&body["variables"]["number"].as_u64().unwrap());
                return answer(
                    200,
                    json!({"data": {"repository": {"issue": {"lastEditedAt": time}}}}),
                );
            }
            _ => {}
        }
        let Some(within) = path.strip_prefix("/api/v3/repos/acme/shop") else {
            return self.violation(format!("there is no {url}"));
        };
        let within = within.trim_start_matches('/');
        let name = format!("{method} {within}");
        let position = self.mishaps.iter().position(|(struck, _)| *struck == name);
        let mishap = position.map(|position| self.mishaps.remove(position).1);
        if let Some(limit) = mishap.as_ref().and_then(|mishap| self.limit(mishap)) {
            return limit;
        }
        let mut answered = match method.as_str() {
            "GET" => self.read(within, query),
            _ => self.write(&name, body),
        };
        if mishap.is_some() {
            return answer(502, json!("Bad Gateway"));
        }
        if method == "GET" && answered.status == 200 {
            let own = format!(
                "W/\"{}\"",
                stable_hash(format!("{}{:?}", answered.body, answered.headers))
            );
            if etag.as_ref() == Some(&own) {
                self.not_modified += 1;
                return answer(304, json!(""));
            }
            answered.headers.push(("etag", own));
        }
        answered
    }

    fn limit(&mut self, mishap: &Mishap) -> Option<Answer> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        let headers = match mishap {
            Mishap::LostAnswer => return None,
            Mishap::SecondaryLimit => vec![("retry-after", "1".into())],
            Mishap::PrimaryLimit => {
                vec![
                    ("x-ratelimit-remaining", "0".into()),
                    ("x-ratelimit-reset", (now + 2).to_string()),
                ]
            }
        };
        self.quiet_until = Some(Instant::now() + Duration::from_secs(1));
        Some(Answer {
            headers,
            ..answer(403, json!({"message": "API rate limit exceeded"}))
        })
    }

    fn tip(&self, branch: &str) -> Option<String> {
        let mut git = Command::new("git");
        git.arg("-C")
            .arg(&self.bare)
            .args(["rev-parse", "--verify", "-q"]);
        let printed = git
            .arg(format!("refs/heads/{branch}"))
            .output()
            .unwrap()
            .stdout;
        Some(String::from_utf8(printed).unwrap().trim().to_owned()).filter(|tip| !tip.is_empty())
    }

    fn repository(&self) -> Value {
        let html_url = format!("{}/acme/shop", self.url);
        json!({"full_name": "acme/shop", "html_url": html_url, "default_branch": "main", "has_issues": true})
    }

    fn read(&mut self, path: &str, query: &str) -> Answer {
        let found = |item: Option<Value>| {
            item.map_or(answer(404, json!({"message": "Not Found"})), |item| {
                answer(200, item)
            })
        };
        let parts = Vec::from_iter(path.split('/'));
        match parts[..] {
            [""] => found(Some(self.repository())),
            ["branches", ref name @ ..] => found(
                self.tip(&name.join("/"))
                    .map(|tip| json!({"commit": {"sha": tip}})),
            ),
            ["collaborators", _, "permission"] if self.hides_rights => answer(
                403,
                json!({"message": "Must have push access to view collaborator permission."}),
            ),
            ["assignees", "boss"] => answer(204, json!("")),
            ["assignees", _] => found(None),
            ["collaborators", user, "permission"] => found(Some(
                json!({"permission": if user == "boss" { "write" } else { "read" }}),
            )),
            ["pulls", "100"] => found(self.list("pulls").pop().map(|mut pull| {
                pull["head"]["sha"] = json!(self.tip(pull["head"]["ref"].as_str().unwrap()));
                pull
            })),
            ["actions", "jobs", _, "logs"] => Answer {
                headers: vec![("location", format!("{}/log", self.url))],
                ..answer(302, json!(""))
            },
            ["issues"] => self.page(path, query, &["state", "labels"]),
            ["pulls"] => self.page(path, query, &["state", "head"]),
            ["issues", _, "timeline" | "comments" | "sub_issues"]
            | ["issues", _, "dependencies", "blocked_by"]
            | ["pulls", _, "reviews" | "comments"] => self.page(path, query, &[]),
            ["commits", _, list @ ("status" | "check-runs")] => {
                let mut page = self.page(path, query, &[]);
                let name = if list == "status" {
                    "statuses"
                } else {
                    "check_runs"
                };
                page.body = json!({name: page.body});
                page
            }
            _ => self.violation(format!("there is no GET {path}")),
        }
    }

    /// Only the `Link` header leads to the next one.
    fn page(&mut self, path: &str, query: &str, filters: &[&str]) -> Answer {
        let mut start = 0;
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            match name {
                "after" => start = value.parse().unwrap(),
                "per_page" => {}
                _ if filters.contains(&name) => {}
                _ => return self.violation(format!("{path} takes no {name}")),
            }
        }
        let items = self.list(path);
        let end = items.len().min(start + PAGE_ITEMS);
        let mut page = answer(200, json!(items[start..end]));
        if end < items.len() {
            let url = format!("{}/api/v3/repos/acme/shop/{path}", self.url);
            page.headers.push((
                "link",
                format!(r#"<{url}?after=0>; rel="first", <{url}?after={end}>; rel="next""#),
            ));
        }
        page
    }

    fn write(&mut self, name: &str, mut body: Value) -> Answer {
        if self
            .last_write
            .replace(Instant::now())
            .is_some_and(|last| last.elapsed() < Duration::from_secs(1))
        {
            return self.violation(format!("{name} came within a second of another write"));
        }
        self.writes.push(name.into());
        let fits = |field: &str, most: usize| {
            body[field]
                .as_str()
                .is_some_and(|text| text.chars().count() <= most)
        };
        let parts = Vec::from_iter(name.split([' ', '/']));
        match parts[..] {
            ["POST", "pulls"]
                if self.list("pulls").is_empty() && fits("title", 256) && fits("body", 65_536) =>
            {
                let (Some(sha), Some(_)) = (
                    self.tip(body["head"].as_str().unwrap()),
                    self.tip(body["base"].as_str().unwrap()),
                ) else {
                    return self
                        .violation("a pull request names a branch that is not there".into());
                };
                body["head"] = json!({"ref": body["head"], "sha": sha, "repo": self.repository()});
                body["base"] = json!({"ref": body["base"], "sha": ""});
                body["number"] = json!(100);
                body["state"] = json!("open");
                body["html_url"] = json!(format!("{}/acme/shop/pull/100", self.url));
                answer(201, self.add("pulls", "boss", body))
            }
            ["POST", "statuses", commit] if fits("description", 140) && fits("context", 255) => {
                let list = format!("commits/{commit}/status");
                self.lists
                    .entry(list.clone())
                    .or_default()
                    .retain(|old| old["context"] != body["context"]);
                answer(201, self.add(&list, "boss", body))
            }
            ["POST", "issues", number, "comments"] if fits("body", 65_536) => answer(
                201,
                self.add(&format!("issues/{number}/comments"), "boss", body),
            ),
            ["POST", "pulls", "100", "comments", id, "replies"] if fits("body", 65_536) => {
                let id = json!(id.parse::<u64>().unwrap());
                let is_top =
                    |comment: &Value| comment["id"] == id && comment["in_reply_to_id"].is_null();
                if !self.list("pulls/100/comments").iter().any(is_top) {
                    return self
                        .violation("only the first comment of a thread takes replies".into());
                }
                body["in_reply_to_id"] = id;
                answer(201, self.add("pulls/100/comments", "boss", body))
            }
            ["PATCH", "pulls", "100"] if fits("body", 65_536) => {
                self.edit("pulls", |_| true, &body)
            }
            ["PATCH", kind, "comments", id] if fits("body", 65_536) => {
                self.edit(kind, |item| item["id"] == id.parse::<u64>().unwrap(), &body)
            }
            _ => self.violation(format!("{name} is not allowed with {body}")),
        }
    }

    fn edit(&mut self, kind: &str, is_meant: impl Fn(&Value) -> bool, change: &Value) -> Answer {
        let lists = self
            .lists
            .iter_mut()
            .filter(|(path, _)| path.starts_with(kind));
        match lists
            .flat_map(|(_, items)| items)
            .find(|item| is_meant(item))
        {
            Some(item) => {
                item["body"] = change["body"].clone();
                answer(200, item.clone())
            }
            None => self.violation(format!("no such one of the {kind} is there to edit")),
        }
    }
}
