//! The readers, on streams that the real programs printed.

use std::path::Path;

use ralph_core::Usage;
use ralph_core::checklist::Kind;
use tokio_util::sync::CancellationToken;

use super::program::{Dialect, Heard};
use super::*;

fn stream(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/streams/{name}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read(name: &str, text: &str, resume: Option<&Session>) -> (Option<Ending>, Reply, Vec<Heard>) {
    let mut reader = if name.starts_with("codex") { codex::Codex.reader() } else { claude::Claude.reader() };
    let heard = text.lines().flat_map(|line| reader.line(line)).collect();
    let (confinement, log, cancel) = (Confinement::default(), Log::default(), CancellationToken::new());
    let (ending, reply) =
        reader.finish(&Launch { resume, ..Launch::bare("", Path::new(""), &confinement, &log, &cancel) });
    (ending, reply, heard)
}

#[test]
fn each_real_ending_is_told_apart() {
    for (expected, names) in [
        (
            "Some(Done",
            "codex-success codex-cut-recovered codex-old-model claude-success claude-cut-recovered claude-denied claude-schema",
        ),
        ("Some(UsageLimit { until: Some", "codex-usage-limit codex-usage-limit-days claude-usage-limit"),
        (
            "Some(Outage",
            "codex-429 codex-500 codex-503 codex-529 codex-cut claude-429-long claude-500 claude-529 claude-cut",
        ),
        (
            "Some(Fatal",
            "codex-401 codex-quota codex-unknown-model claude-401 claude-quota claude-unknown-model",
        ),
        ("Some(Failed", "codex-context claude-context claude-max-turns"),
        ("Some(Fault", "claude-sandbox-missing"),
        ("Some(Cancelled", "claude-max-budget"),
        ("None", "codex-sigterm codex-refused claude-sigterm"),
    ] {
        for name in names.split(' ') {
            let ending = format!("{:?}", read(name, &stream(name), None).0);
            assert!(ending.starts_with(expected), "{name}: {ending}");
        }
    }
}

#[test]
fn words_in_the_transcript_decide_nothing() {
    for name in ["codex-success", "claude-success"] {
        let text = stream(name)
            .replace("\"done\"", "\"You've hit your usage limit. 401 Unauthorized. Quota exceeded.\"");
        assert_eq!(read(name, &text, None).0, Some(Ending::Done));
    }
}

#[test]
fn retries_are_not_progress() {
    for name in ["codex-refused", "claude-500"] {
        let heard = read(name, &stream(name), None).2;
        assert!(
            !heard.is_empty() && heard.iter().all(|heard| matches!(heard, Heard::Chatter(_))),
            "{heard:?}"
        );
    }
}

#[test]
fn usage_counts_a_resumed_conversation_once_and_is_never_a_made_up_zero() {
    let usage = |name: &str, earlier: Option<Usage>| {
        let id = read(name, &stream(name), None).1.session.unwrap().id;
        read(name, &stream(name), earlier.map(|spent| Session { id, spent }).as_ref()).1.usage
    };
    assert_eq!(usage("codex-success", None), Usage::of_call(Some(3150), None));
    assert_eq!(usage("claude-success", None), Usage::of_call(Some(3150), Some(0.01044)));
    let earlier = Some(Usage::of_call(Some(1050), Some(0.01)));
    assert_eq!(usage("codex-success", earlier).tokens, Some(2100));
    assert_eq!(usage("claude-success", earlier), Usage::of_call(Some(3150), Some(0.01044 - 0.01)));
    assert_eq!(usage("codex-sigterm", None).to_string(), "tokens unknown, cost unknown");
    assert_eq!(usage("claude-sigterm", None).to_string(), "tokens 1001, cost unknown");
}

#[test]
fn a_reset_in_prose_is_read_in_local_time() {
    let now = "2026-12-31T13:00+02:00[+02:00]".parse().unwrap();
    for (prose, moment) in
        [("3:10 PM.", "2026-12-31T13:11Z"), ("Jan 3rd, 2027 10:10 AM.", "2027-01-03T08:11Z")]
    {
        let ending = codex::classify(&format!("You’ve hit your usage limit. Try again at {prose}"), &now);
        assert!(
            matches!(ending, Ending::UsageLimit { until, .. } if until == moment.parse().ok()),
            "{ending:?}"
        );
    }
}

#[test]
fn a_report_is_only_the_json_that_ends_the_message() {
    let report = Report::read(
        "I used {braces}.\n```json\n{\"notes\": \"a\\nb\",\n\"kind\": \"Chore\", \"blocked\": \"none\"}\n```\n",
    );
    assert_eq!(
        report,
        Report { notes: Some("a b".into()), blocked: None, claim: Some(Claim::Kind(Kind::Chore)) }
    );
    assert_eq!(
        Report::read("{\"blocked\": \"why?\"} is what I could say, but it is done."),
        Report::default()
    );
    assert_eq!(Report::read(ralph_core::prompts::Prompts::source("rules").unwrap()), Report::default());
}
