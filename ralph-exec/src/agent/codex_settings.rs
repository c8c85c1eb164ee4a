//! The part of the user's codex settings that Ralph passes on.
//!
//! The rest could open the sandbox or start programs outside it, so codex is told to ignore the file.

use std::path::PathBuf;

use ralph_core::regex;
use toml::{Table, Value};

use crate::os::files::{read_text, under_home};

/// The settings that choose a model and lead to it.
pub fn carried() -> Table {
    let home = match std::env::var_os("CODEX_HOME") {
        Some(home) => PathBuf::from(home),
        None => under_home(".codex"),
    };
    // What Ralph cannot read, codex cannot use either, and it says so itself when asked for its login.
    let text = read_text(&home.join("config.toml")).ok().flatten();
    let mut settings: Table = text.and_then(|text| text.parse().ok()).unwrap_or_default();

    let chosen = settings.get("profile").and_then(Value::as_str);
    let profile = chosen.and_then(|name| settings.get("profiles")?.get(name)?.as_table());
    settings.extend(profile.cloned().into_iter().flatten());
    let is_carried = regex!(
        r"(?x) ^( model | model_.* | .*_base_url | service_tier | oss_provider | analytics
            | cli_auth_credentials_store | forced_.* | project_doc_.* | check_for_update_on_startup )$"
    );
    settings.retain(|name, _| is_carried.is_match(name));
    settings
}

fn providers(settings: &mut Table) -> impl Iterator<Item = &mut Table> {
    let providers = settings
        .get_mut("model_providers")
        .and_then(Value::as_table_mut);
    let providers = providers
        .into_iter()
        .flat_map(|providers| providers.iter_mut());
    providers.filter_map(|(_, provider)| provider.as_table_mut())
}

/// The variables in which custom providers keep their keys. They can have any name.
pub fn key_variables() -> Vec<String> {
    let mut names = vec![];
    for provider in providers(&mut carried()) {
        let headers = provider.get("env_http_headers").and_then(Value::as_table);
        let of_headers = headers.into_iter().flat_map(Table::values);
        let all = of_headers.chain(provider.get("env_key"));
        names.extend(all.filter_map(Value::as_str).map(String::from));
    }
    names
}

/// Settings reach codex as arguments, which any process can list. So each key that stands in them
/// is replaced by the name of a variable. Gives those variables.
pub fn move_keys_to_variables(settings: &mut Table) -> Vec<(String, String)> {
    let mut variables = vec![];
    let mut variable_for = |value: String| {
        let name = format!("CODEX_PROVIDER_KEY_{}", variables.len());
        variables.push((name.clone(), value));
        Value::from(name)
    };
    for provider in providers(settings) {
        if let Some(Value::String(token)) = provider.remove("experimental_bearer_token") {
            provider.insert("env_key".into(), variable_for(token));
        }
        if let Some(Value::Table(headers)) = provider.remove("http_headers")
            && let Value::Table(named) = provider
                .entry("env_http_headers")
                .or_insert(Table::new().into())
        {
            for (header, value) in headers {
                if let Value::String(value) = value {
                    named.insert(header, variable_for(value));
                }
            }
        }
    }
    variables
}
