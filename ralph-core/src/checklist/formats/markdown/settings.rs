//! The block in which a plan says how its product is set up and run.
//!
//! It is marked `toml ralph`, because a heading such as "Services" may well be about the work.

use serde::Deserialize;

use super::builder::TaskBuilder;
use crate::checklist::formats::fields::names_an_issue;
use crate::diagnostic::Diagnostic;
use crate::regex;
use crate::services::{self, Service};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    setup: Option<String>,
    architecture: Option<String>,
    closes: Option<String>,
    #[serde(default)]
    services: Vec<Service>,
}

pub fn read_settings(builder: &mut TaskBuilder) -> Result<(), Diagnostic> {
    let block = regex!(
        r"(?si)\A\s*(?:`{3,}|~{3,})[^\S\r\n]*toml[^\S\r\n]+ralph\s(.*?)(?:`{3,}|~{3,})?\s*\z"
    );
    let outline = builder.outline;
    for span in &outline.code_and_comments {
        let Some(found) = block.captures(&outline.text[span.clone()]) else {
            continue;
        };
        let fault = |message: &str| {
            let hint =
                "mend this block; it may have `setup`, `architecture`, `closes` and `[[services]]`";
            builder.diagnostic(span.start, message, hint)
        };
        let settings: Settings = toml::from_str(&found[1].replace('\r', "\n"))
            .map_err(|error| fault(error.message()))?;
        let all = [builder.plan.services.clone(), settings.services].concat();
        if let Some(message) = services::fault_in(&all) {
            return Err(fault(&message));
        }
        if !settings.closes.as_deref().is_none_or(names_an_issue) {
            return Err(fault("`closes` must be an issue's URL, or such as \"#12\""));
        }
        let plan = &mut *builder.plan;
        plan.closes = settings.closes.or(plan.closes.take());
        plan.services = all;
        plan.setup = settings.setup.or(plan.setup.take());
        if let Some(page) = settings.architecture {
            plan.architecture = Some(builder.document.path.with_file_name("").join(page));
        }
    }
    Ok(())
}
