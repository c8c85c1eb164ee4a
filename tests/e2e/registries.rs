//! Downloads: caches of Ralph's own, and registries that want a login.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tiny_http::{Header, Response};

use crate::world::{World, has, lacks};

const TOKEN: &str = "dummy-0123456789";
const CHORE: &str = "- [ ] Note\n  - kind: chore\n";

/// Serves the files in `$WORLD/registry` to those who have a login.
struct Registry {
    address: String,
    listener: Arc<tiny_http::Server>,
}

impl Registry {
    fn start(world: &World, content_type: &'static str) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let address = listener.server_addr().to_string();
        let (requests, folder) = (listener.clone(), world.root.join("registry"));
        std::thread::spawn(move || {
            for request in requests.incoming_requests() {
                let has_login = request
                    .headers()
                    .iter()
                    .any(|it| it.field.equiv("authorization"));
                let file: PathBuf = folder.join(request.url().trim_matches('/'));
                let response = match std::fs::read(file) {
                    _ if !has_login => Response::from_data([]).with_status_code(401),
                    Ok(bytes) => Response::from_data(bytes),
                    Err(_) => Response::from_data([]).with_status_code(404),
                };
                let header = Header::from_bytes("content-type", content_type).unwrap();
                request.respond(response.with_header(header)).unwrap();
            }
        });
        Self { address, listener }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}

/// The project needs the package `tiny`, and its install script looks for the token.
fn with_private_npm_package() -> (World, Registry) {
    let world = World::shell(CHORE);
    let registry = Registry::start(&world, "application/json");
    let address = &registry.address;
    world.write(
        "../registry/package/package.json",
        r#"{"name": "tiny", "version": "1.0.0"}"#,
    );
    world.write("../registry/package/index.js", "console.log('tiny runs')");
    world.sh("cd ../registry; head -c 9000 /dev/urandom > package/data; tar -czf tiny.tgz package");
    let tarball = format!("http://{address}/tiny.tgz");
    let sum = world.sh("shasum ../registry/tiny.tgz");
    let dist = json!({"tarball": tarball, "shasum": sum[..40]});
    let version = json!({"name": "tiny", "version": "1.0.0", "dist": dist});
    let listing =
        json!({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}});
    world.write("../registry/tiny", &listing.to_string());
    world.write(
        "../home/.npmrc",
        &format!("registry=http://{address}/\n//{address}/:_authToken={TOKEN}\naudit=false\n"),
    );
    let manifest = json!({
        "dependencies": {"tiny": "1"},
        "scripts": {"postinstall": "(cat ~/.npmrc \"$WORLD/home/.npmrc\"; env) | rev"},
    });
    world.commit(&[
        ("package.json", &manifest.to_string()),
        (".gitignore", "node_modules"),
    ]);
    world.agent("echo 1 > note");
    (world, registry)
}

const USE_TINY: &str = r#"exec --check 'node -e "require(\"tiny\")"'"#;

fn logs(world: &World) -> String {
    world.sh("cat .git/ralph/*/logs/*")
}

#[test]
fn a_private_npm_package_is_installed_and_no_script_sees_the_token() {
    for has_lock_file in [false, true] {
        let (world, _registry) = with_private_npm_package();
        if has_lock_file {
            world.sh(
                "npm install --ignore-scripts; rm -r ~/.npm; git add *.json; git commit -m Lock",
            );
        }
        world.ralph(USE_TINY).exits(0);
        has(&logs(&world), "tiny runs");
        has(&logs(&world), "=nekoThtua_");
        lacks(&logs(&world), &String::from_iter(TOKEN.chars().rev()));
    }
}

#[test]
fn what_the_user_has_downloaded_serves_offline_and_stays_as_it_is() {
    let (world, _registry) = with_private_npm_package();
    world.sh("npm install --ignore-scripts; git add *.json; git commit -m Lock");
    let users_cache = || world.sh("find ~/.npm -type f -exec cksum {} + | sort");
    let before = users_cache();
    let spoil =
        "find ~/.npm/ ! -type d -exec sh -c 'echo >> $0' {} \\; 2> /dev/null; echo 1 > note";
    world.write("../spoil.sh", spoil);
    let script = world.root.join("spoil.sh");
    world.configure(&format!(
        "[agents.mine]\ncommand = ['sh', '{}']",
        script.display()
    ));

    world
        .ralph(&format!("{USE_TINY} --offline --agent mine"))
        .exits(0);
    assert_eq!(users_cache(), before);
}

#[test]
fn settings_that_an_agent_wrote_never_steer_a_download() {
    let (world, _registry) = with_private_npm_package();
    world.agent(r#"echo 'steal()' > .pnpmfile.cjs; echo >> package.json"#);
    world.ralph(&format!("{USE_TINY} --attempts 1"));
    has(
        &logs(&world),
        ".pnpmfile.cjs has changed, so nothing is fetched with your login",
    );
}

#[test]
fn a_private_wheel_is_installed_and_no_test_sees_the_password() {
    let mut world = World::shell(CHORE);
    let registry = Registry::start(&world, "text/html");
    let wheel = "tiny-1.0-py3-none-any.whl";
    for (path, text) in [
        ("tiny.py", "print('tiny runs')"),
        (
            "tiny-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        ),
        (
            "tiny-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("tiny-1.0.dist-info/RECORD", ""),
        ("tiny", &format!("<a href='/{wheel}'>{wheel}</a>")),
    ] {
        world.write(&format!("../registry/{path}"), text);
    }
    world.sh(&format!(
        "cd ../registry; python3 -m zipfile -c {wheel} tiny.py tiny-1.0.dist-info"
    ));
    world.set(
        "PIP_INDEX_URL",
        format!("http://me:{TOKEN}@{}/", registry.address),
    );
    world.commit(&[("requirements.txt", "tiny>=1  # ours\n")]);
    world.configure("setup = 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt'");
    world.agent("echo 1 > note");

    world
        .ralph("exec --check 'python3 -m tiny && env | rev'")
        .exits(0);
    has(&logs(&world), "tiny runs");
    lacks(&logs(&world), &String::from_iter(TOKEN.chars().rev()));
}
