//! A scripted model server on loopback. Towards the planner it is as strict as the real services.

mod exchange;
mod plans;
mod rules;
mod streams;

use std::sync::{Arc, Mutex};

use serde_json::json;
use tiny_http::{Header, Method, Response};

pub use exchange::{Request, Turn, answer};
pub use plans::{fruit, plan, task};

use crate::world::{World, tools};

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    listener: Arc<tiny_http::Server>,
}

impl Server {
    /// `script` gets each request that the real service would take, and its number from 0.
    pub fn start(script: impl Fn(&Request, usize) -> Turn + Send + 'static) -> Self {
        let listener = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self {
            url: format!("http://{}", listener.server_addr()),
            requests: Arc::default(),
            listener: listener.clone(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut incoming in listener.incoming_requests() {
                let request = Request::read(&mut incoming);
                let number = requests.lock().unwrap().len();
                let turn = if *incoming.method() != Method::Post {
                    Turn::Status(404, json!({}))
                } else if let Err(objection) = rules::check(&request) {
                    let error = json!({"type": "invalid_request_error", "message": objection});
                    Turn::Status(400, error)
                } else {
                    requests.lock().unwrap().push(request.clone());
                    script(&request, number)
                };
                respond(incoming, &request, &turn, number);
            }
        });
        server
    }

    /// Takes the turns in order, and repeats the last.
    pub fn with_turns(turns: Vec<Turn>) -> Self {
        Self::start(move |_, number| turns[number.min(turns.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Points the Anthropic API, and `claude`, at this server.
    pub fn serve_anthropic(&self, world: &mut World) {
        world.set("ANTHROPIC_BASE_URL", &self.url);
        world.set("ANTHROPIC_API_KEY", "dummy-anthropic-key");
        world.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1);
        world.set("DISABLE_AUTOUPDATER", 1);
        world.set("DISABLE_TELEMETRY", 1);
    }

    /// Points `codex` at this server, as a custom provider.
    pub fn serve_codex(&self, world: &mut World) {
        let url = &self.url;
        let config = format!(
            "
            model_provider = 'scripted'
            check_for_update_on_startup = false
            [analytics]
            enabled = false
            [model_providers.scripted]
            name = 'scripted'
            base_url = '{url}/v1'
            env_key = 'SCRIPTED_PASS'
            stream_max_retries = 0
            request_max_retries = 0
            "
        );
        world.write("../home/.codex/config.toml", &config);
        world.set("SCRIPTED_PASS", "dummy-codex-key");
    }

    /// Points one of the programs that speak ACP at this server, and keeps it from calling home.
    pub fn serve_acp(&self, agent: &str, world: &mut World) {
        let url = format!("{}/v1", self.url);
        let private = r#"{"privacy": {"usageStatisticsEnabled": false}}"#;
        match agent {
            "opencode" => {
                let provider = json!({
                    "npm": "@ai-sdk/openai-compatible",
                    "options": {"baseURL": url, "apiKey": "dummy-key"},
                    "models": {"usual": {}, "chosen": {}},
                });
                let settings =
                    json!({"model": "scripted/usual", "provider": {"scripted": provider}});
                world.write(
                    "../home/.config/opencode/opencode.json",
                    &settings.to_string(),
                );
                world.set("OPENCODE_DISABLE_MODELS_FETCH", 1);
                world.set("OPENCODE_DISABLE_AUTOUPDATE", 1);
            }
            "gemini" => {
                world.write("../home/.gemini/settings.json", private);
                world.set("GOOGLE_GEMINI_BASE_URL", &self.url);
                world.set("GEMINI_API_KEY", "dummy-key");
            }
            "qwen" => {
                world.write("../home/.qwen/settings.json", private);
                world.set("OPENAI_BASE_URL", url);
                world.set("OPENAI_API_KEY", "dummy-key");
                world.set("OPENAI_MODEL", "usual");
                let path = format!("{}/node/bin:{}", tools().display(), world.env["PATH"]);
                world.set("PATH", path);
            }
            "copilot" => {
                world.set("COPILOT_PROVIDER_BASE_URL", url);
                world.set("COPILOT_MODEL", "usual");
                world.set("COPILOT_OFFLINE", true);
            }
            _ => panic!("{agent} has no preset"),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.listener.unblock();
    }
}

fn respond(incoming: tiny_http::Request, request: &Request, turn: &Turn, number: usize) {
    let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
    let response = match turn {
        Turn::Status(status, error) => {
            Response::from_string(json!({"type": "error", "error": error}).to_string())
                .with_status_code(*status)
                .with_header(header("Content-Type", "application/json"))
        }
        _ => Response::from_string(streams::stream(request, turn, number))
            .with_header(header("Content-Type", "text/event-stream")),
    };
    // The client may have been killed meanwhile.
    _ = incoming.respond(response.with_header(header("retry-after-ms", "10")));
}
