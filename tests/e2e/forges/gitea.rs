//! A Gitea of a test's own, with a maintainer `boss`, a stranger `eve` and the repository `boss/shop`.

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::world::{Ran, World, tools, until};

const NOBODY: u32 = 65534;

pub struct Gitea {
    pub url: String,
    pub tokens: BTreeMap<&'static str, String>,
    server: Option<Child>,
    folder: tempfile::TempDir,
}

impl Gitea {
    /// `world` gets it as its `origin`, and the maintainer's token. Git has no login of its own.
    pub fn serving(world: &mut World) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let folder = tempfile::Builder::new()
            .prefix("gitea")
            .tempdir_in("/tmp")
            .unwrap();
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n\
             [security]\nINSTALL_LOCK = true\n\
             [api]\nMAX_RESPONSE_ITEMS = 2\n\
             [cron.update_checker]\nENABLED = false\n"
        );
        let path = folder.path();
        fs::write(path.join("app.ini"), settings).unwrap();
        // It refuses to run as root, and another user may not reach the project's folder.
        fs::copy(tools().join("gitea/bin/gitea"), path.join("gitea")).unwrap();
        if nix::unistd::getuid().is_root() {
            for own in [path, &path.join("app.ini")] {
                chown(own, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }

        let mut gitea = Self {
            url,
            tokens: BTreeMap::new(),
            server: None,
            folder,
        };
        gitea.admin("migrate");
        for user in ["boss", "eve"] {
            let made = gitea.admin(&format!(
                "admin user create --username {user} --email {user}@example.com --random-password \
                 --must-change-password=false --access-token --access-token-scopes all"
            ));
            gitea
                .tokens
                .insert(user, made.split_whitespace().last().unwrap().into());
        }
        gitea.start();
        gitea.call("boss", "POST", "user/repos", json!({"name": "shop"}));
        gitea.post(
            "boss",
            "labels",
            json!({"name": "ready", "color": "#00aa00"}),
        );
        world.git(&format!("remote add origin {}/boss/shop.git", gitea.url));
        gitea.push(world, "boss", "main");
        world.set("GITEA_TOKEN", &gitea.tokens["boss"]);
        world.set("RALPH_BACK_OFF", "20ms");
        world.set("RALPH_FOLLOW_INTERVAL", "200ms");
        gitea
    }

    fn command(&self, args: &str) -> Command {
        let folder = self.folder.path();
        let mut command = Command::new("setpriv");
        if nix::unistd::getuid().is_root() {
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command
            .arg(folder.join("gitea"))
            .arg("-w")
            .arg(folder)
            .arg("-c")
            .arg(folder.join("app.ini"));
        command.args(args.split_whitespace()).current_dir(folder);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", folder)
            .env("USER", "nobody");
        command
    }

    fn admin(&self, args: &str) -> String {
        Ran::of(self.command(args).output().unwrap())
            .exits(0)
            .stdout
    }

    pub fn start(&mut self) {
        self.server = Some(self.command("web").stdout(Stdio::null()).spawn().unwrap());
        let version = format!("{}/api/v1/version", self.url);
        until("Gitea answers", || {
            Command::new("curl")
                .args(["-sf", &version])
                .output()
                .unwrap()
                .status
                .success()
        });
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// Pushes to `user`'s own `shop`, and waits until Gitea has taken that in.
    pub fn push(&self, world: &World, user: &str, branch: &str) {
        let header = format!(
            "http.extraHeader=Authorization: Bearer {}",
            self.tokens[user]
        );
        world.git(&format!(
            "-c '{header}' push -q {}/{user}/shop.git {branch}",
            self.url
        ));
        until("Gitea has the push", || {
            self.call(user, "GET", &format!("repos/{user}/shop"), Value::Null)["empty"] == false
        });
    }

    fn try_call(&self, user: &str, method: &str, path: &str, body: Value) -> Ran {
        let mut curl = Command::new("curl");
        curl.args(["-sS", "--fail-with-body", "-X", method, "-H"]);
        curl.arg(format!("Authorization: Bearer {}", self.tokens[user]));
        if !body.is_null() {
            curl.args(["--json", &body.to_string()]);
        }
        curl.arg(format!("{}/api/v1/{path}", self.url));
        Ran::of(curl.output().unwrap())
    }

    #[track_caller]
    pub fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        let answer = self.try_call(user, method, path, body).exits(0);
        serde_json::from_str(&answer.stdout).unwrap_or_default()
    }

    /// `path` is within `boss/shop`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(
            "boss",
            "GET",
            &format!("repos/boss/shop/{path}"),
            Value::Null,
        )
    }

    #[track_caller]
    pub fn post(&self, user: &str, path: &str, body: Value) -> Value {
        self.call(user, "POST", &format!("repos/boss/shop/{path}"), body)
    }

    /// Opens an issue, which the maintainer then labels.
    pub fn ready_issue(&self, user: &str, title: &str, body: &str) {
        let issue = self.post(user, "issues", json!({"title": title, "body": body}));
        self.post(
            "boss",
            &format!("issues/{}/labels", issue["number"]),
            json!({"labels": [1]}),
        );
    }

    /// The texts of the comments on an issue or a pull request.
    pub fn comments(&self, number: u64) -> Vec<String> {
        let comments = self.get(&format!("issues/{number}/comments"));
        let text = |comment: &Value| comment["body"].as_str().unwrap().to_owned();
        comments.as_array().unwrap().iter().map(text).collect()
    }

    /// A pull request cannot be merged until Gitea has looked at its latest commit.
    pub fn merge(&self, number: u64) {
        let path = format!("repos/boss/shop/pulls/{number}/merge");
        until("it is merged", || {
            self.try_call("boss", "POST", &path, json!({"Do": "merge"}))
                .code
                == 0
        });
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}
