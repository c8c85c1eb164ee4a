//! Which environment variables hold a key, a token or a webhook.

use ralph_core::regex;

/// The variables of this process that are named like secrets, or are among `also`.
pub fn secret_variables(also: &[String]) -> Vec<String> {
    let secret = regex!(
        r"(?ix-u) (API|ADMIN|ACCESS|AUTH|PRIVATE)_?KEY | SECRET | PASSWORD | _TOKEN(_|$) | WEBHOOK
            | CREDENTIALS | ^ANTHROPIC_CUSTOM_HEADERS$ | ^SSH_AUTH_SOCK$ | ^RALPH_PLANNER_KEY$"
    );
    std::env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(|name| secret.is_match(name) || also.contains(name))
        .collect()
}
