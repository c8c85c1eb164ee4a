//! What agents found when they tried the work, with their screenshots.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ralph_core::checklist::Requirement;
use ralph_core::evidence::{Finding, WHOLE_PRODUCT};
use ralph_core::text::one_line;
use ralph_exec::{RunRef, State, TaskState};
use serde::Serialize;

use crate::args::ReportFormat;
use crate::format::short_path;

/// Something that is to be true, and what shows whether it is.
#[derive(Default, Serialize)]
pub struct Claim {
    pub verdict: &'static str,
    /// Whether a person need not look at it.
    pub holds: bool,
    pub subject: String,
    pub because: String,
    pub tests: String,
    pub screenshots: Vec<Screenshot>,
}

#[derive(Serialize)]
pub struct Screenshot {
    name: String,
    path: String,
    /// The picture itself, in Base64. Only HTML has it, and only while its file is there.
    data: String,
}

/// Describes the findings of one run.
pub struct Claims<'a> {
    pub run: &'a RunRef,
    pub format: ReportFormat,
}

impl Claims<'_> {
    pub fn of(&self, finding: &Finding, verdict: &'static str) -> Claim {
        Claim {
            verdict,
            holds: !finding.is_fault && !finding.is_in_doubt,
            subject: one_line(&finding.subject),
            because: one_line(&finding.because),
            tests: one_line(&finding.tests.join(", ")),
            screenshots: finding
                .screenshots
                .iter()
                .map(|name| self.screenshot(name))
                .collect(),
        }
    }

    fn screenshot(&self, name: &str) -> Screenshot {
        let path = self.run.screenshot(name);
        let picture = match self.format {
            ReportFormat::Html => std::fs::read(&path).ok(),
            ReportFormat::Text | ReportFormat::Markdown => None,
        };
        Screenshot {
            name: one_line(name),
            path: short_path(&path),
            data: picture.map_or_else(String::new, |picture| STANDARD.encode(picture)),
        }
    }

    /// Each requirement with what the acceptance said of it, and then the product as a whole.
    pub fn requirements(&self, state: &State) -> Vec<Claim> {
        let mut claims = vec![];
        for requirement in &state.requirements {
            let answers = self.answers_to(&requirement.to_string(), state);
            if answers.is_empty() {
                claims.push(untried(requirement, state));
            }
            claims.extend(answers);
        }
        claims.extend(self.answers_to(WHOLE_PRODUCT, state));
        claims
    }

    fn answers_to(&self, subject: &str, state: &State) -> Vec<Claim> {
        let findings = state.acceptance.findings.iter();
        let claim = |finding: &Finding| {
            // The task that asks a person to confirm it has the doubt for its text.
            let confirms_it = |task: &TaskState| {
                let text = task.entry.origin.new_task();
                task.is_done() && text.is_some_and(|text| text.detail == finding.because)
            };
            if finding.is_fault {
                self.of(finding, "not met")
            } else if !finding.is_in_doubt {
                self.of(finding, "met")
            } else if state.tasks.iter().any(confirms_it) {
                Claim {
                    holds: true,
                    ..self.of(finding, "accepted by you")
                }
            } else {
                self.of(finding, "unsure")
            }
        };
        findings
            .filter(|finding| finding.subject == subject)
            .map(claim)
            .collect()
    }
}

fn untried(requirement: &Requirement, state: &State) -> Claim {
    let covers_it =
        |task: &&TaskState| task.is_required() && task.entry.covers.contains(&requirement.id);
    let (built, open): (Vec<&TaskState>, Vec<&TaskState>) = state
        .tasks
        .iter()
        .filter(covers_it)
        .partition(|task| task.is_landed_or_ticked());
    let ids = |tasks: &[&TaskState]| {
        Vec::from_iter(tasks.iter().map(|task| task.entry.id.as_str())).join(", ")
    };
    let (verdict, because) = if !open.is_empty() {
        ("not built", format!("It waits for {}.", ids(&open)))
    } else if built.is_empty() {
        ("not planned", "No task covers it.".into())
    } else {
        (
            "not tried",
            format!(
                "It was built by {}, and has not been through acceptance.",
                ids(&built)
            ),
        )
    };
    Claim {
        verdict,
        subject: requirement.to_string(),
        because,
        ..Claim::default()
    }
}
