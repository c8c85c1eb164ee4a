//! The readers, on streams that the real programs printed.

use std::path::Path;

use ralph_core::Usage;
use ralph_core::checklist::Kind;
use ralph_core::prompts::Prompts;
use tokio_util::sync::CancellationToken;

use super::claude_stream::ClaudeStream;
use super::cli::{AgentOutput, OutputReader, OutputSummary};
use super::codex_stream::{CodexStream, classify};
use super::interface::Launch;
use super::report::read_report;
use crate::model::{AgentReport, Claim, Ending, Session};
use crate::os::Confinement;
use crate::store::Log;

fn stream(name: &str) -> String {
    let path = format!("{}/tests/streams/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

fn reader(name: &str) -> Box<dyn OutputReader> {
    if name.starts_with("codex") {
        Box::new(CodexStream::new("agent"))
    } else {
        Box::new(ClaudeStream::new("agent"))
    }
}

fn summary(name: &str, text: &str, resume: Option<&Session>) -> OutputSummary {
    let mut reader = reader(name);
    for line in text.lines() {
        reader.line(line);
    }
    let confinement = Confinement::default();
    let log = Log::default();
    let cancel = CancellationToken::new();
    let mut launch = Launch::outside_any_task(
        "",
        Path::new(""),
        Path::new(""),
        &confinement,
        &log,
        &cancel,
    );
    launch.resume = resume;
    reader.finish(&launch)
}

#[test]
fn each_real_ending_is_told_apart() {
    for (expected, names) in [
        (
            "Some(Done",
            "codex-success codex-cut-recovered codex-old-model",
        ),
        (
            "Some(Done",
            "claude-success claude-cut-recovered claude-denied claude-schema",
        ),
        (
            "Some(UsageLimit { until: Some",
            "codex-usage-limit codex-usage-limit-days",
        ),
        ("Some(UsageLimit { until: Some", "claude-usage-limit"),
        (
            "Some(Outage",
            "codex-429 codex-500 codex-503 codex-529 codex-cut",
        ),
        (
            "Some(Outage",
            "claude-429-long claude-500 claude-529 claude-cut",
        ),
        ("Some(Fatal", "codex-401 codex-quota codex-unknown-model"),
        ("Some(Fatal", "claude-401 claude-quota claude-unknown-model"),
        (
            "Some(Failed",
            "codex-context claude-context claude-max-turns",
        ),
        ("Some(Fault", "claude-sandbox-missing"),
        ("Some(Cancelled", "claude-max-budget"),
        ("None", "codex-sigterm codex-refused claude-sigterm"),
    ] {
        for name in names.split(' ') {
            let ending = format!("{:?}", summary(name, &stream(name), None).ending);
            assert!(ending.starts_with(expected), "{name}: {ending}");
        }
    }
}

#[test]
fn an_overload_is_no_usage_limit_whatever_came_before_it() {
    let info = r#"{"status": "rejected", "resetsAt": 1999999999}"#;
    let limit = format!(r#"{{"type": "rate_limit_event", "rate_limit_info": {info}}}"#);
    let text = format!("{limit}\n{}", stream("claude-529"));
    let ending = summary("claude", &text, None).ending;
    assert!(matches!(ending, Some(Ending::Outage(_))), "{ending:?}");
}

#[test]
fn a_workspaces_limit_is_a_usage_limit() {
    let now = "2026-12-31T13:00Z[UTC]".parse().unwrap();
    let ending = classify("Your workspace is out of credits.", &now, "agent");
    assert!(matches!(ending, Ending::UsageLimit { .. }), "{ending:?}");
}

#[test]
fn words_in_the_transcript_decide_nothing() {
    let alarming = r#""You've hit your usage limit. 401 Unauthorized. Quota exceeded.""#;
    for name in ["codex-success", "claude-success"] {
        let text = stream(name).replace(r#""done""#, alarming);
        assert!(text.contains(alarming));
        assert_eq!(summary(name, &text, None).ending, Some(Ending::Done));
    }
}

#[test]
fn retries_are_not_progress() {
    for name in ["codex-refused", "claude-500"] {
        let mut reader = reader(name);
        let outputs: Vec<_> = stream(name)
            .lines()
            .flat_map(|line| reader.line(line))
            .collect();
        assert!(!outputs.is_empty());
        for output in outputs {
            assert!(matches!(output, AgentOutput::Retry(_)), "{output:?}");
        }
    }
}

#[test]
fn usage_counts_a_resumed_conversation_once_and_is_never_a_made_up_zero() {
    let earlier = Some(Usage::of_call(Some(1050), Some(0.01)));
    for (name, spent_before, tokens, cost) in [
        ("codex-success", None, Some(3150), None),
        ("claude-success", None, Some(3150), Some(0.01044)),
        ("codex-success", earlier, Some(2100), None),
        ("claude-success", earlier, Some(3150), Some(0.01044 - 0.01)),
        ("codex-sigterm", None, None, None),
        ("claude-sigterm", None, Some(1001), None),
    ] {
        let text = stream(name);
        let id = summary(name, &text, None).session.unwrap().id;
        let resumed = spent_before.map(|spent| Session { id, spent });
        let usage = summary(name, &text, resumed.as_ref()).usage;
        assert_eq!(usage, Usage::of_call(tokens, cost), "{name}");
    }
}

#[test]
fn a_reset_in_prose_is_read_in_local_time() {
    let now = "2026-12-31T13:00+02:00[+02:00]".parse().unwrap();
    for (prose, moment) in [
        ("3:10 PM.", "2026-12-31T13:11Z"),
        ("Jan 3rd, 2027 10:10 AM.", "2027-01-03T08:11Z"),
    ] {
        let message = format!("You’ve hit your usage limit. Try again at {prose}");
        let ending = classify(&message, &now, "agent");
        let until = Some(moment.parse().unwrap());
        assert_eq!(ending, Ending::UsageLimit { until, message });
    }
}

#[test]
fn a_report_is_only_the_json_that_ends_the_message() {
    let fenced = r#"I used {braces}.
```json
{"notes": "a\nb",
"kind": "Chore", "blocked": "none"}
```
"#;
    let expected = AgentReport {
        remember: None,
        outdated: vec![],
        notes: Some("a b".into()),
        subject: None,
        blocked: None,
        claim: Some(Claim::Kind(Kind::Chore)),
        answers: vec![],
    };
    assert_eq!(read_report(fenced), expected);

    let mid_sentence = r#"{"blocked": "why?"} is what I could say, but it is done."#;
    assert_eq!(read_report(mid_sentence), AgentReport::default());

    let echoed_prompt = Prompts::source("rules").unwrap();
    assert_eq!(read_report(echoed_prompt), AgentReport::default());
}

#[test]
fn anything_but_a_plain_no_is_blocked() {
    for (value, expected) in [
        ("false", None),
        ("null", None),
        (r#""""#, None),
        ("[]", None),
        ("true", Some("No colours")),
        ("1", Some("No colours")),
        (r#""Which?""#, Some("Which?")),
        (r#"["Which?"]"#, Some(r#"["Which?"]"#)),
    ] {
        let report = read_report(&format!(r#"{{"notes": "No colours", "blocked": {value}}}"#));
        assert_eq!(report.blocked.as_deref(), expected, "{value}");
    }
}

#[test]
fn an_answer_that_cannot_be_read_is_no_answer() {
    let message = r#"{"answers": [{"question": "1", "answer": " Yes", "because": "a }"}, {"question": 2, "answer": "mostly"},
        {"answer": "yes"}, {"question": 4, "answer": "no", "tests": []}]}"#;
    let answers = read_report(message).answers.into_iter();
    let answers: Vec<String> = answers
        .map(|it| format!("{} {:?} {:?}", it.question, it.verdict, it.tests))
        .collect();
    assert_eq!(answers, ["1 Yes None", "4 No Some([])"]);

    let echoed_prompt = Prompts::source("audit").unwrap();
    assert_eq!(read_report(echoed_prompt).answers, []);
}
