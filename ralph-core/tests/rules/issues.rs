//! What an issue's text can and cannot do to a checklist.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_core::checklist::{
    Checklist, IssueTask, Kind, issue_checklist, listed_criteria, task_list, visible_text,
};

const URL: &str = "https://forge.test/a/b/issues/1";

/// The checklist of this issue and of a plain one after it, and the spec of the first.
fn imported(title: &str, body: &str) -> (Checklist, String) {
    let issue = |id: &str, title: &str, body: &str| IssueTask {
        id: id.into(),
        url: URL.into(),
        words: Some((title.into(), body.into())),
        criteria: task_list(body),
        ..IssueTask::default()
    };
    let issues = [issue("ISSUE-1", title, body), issue("ISSUE-2", "Next", "")];
    let files = issue_checklist("plan.md", "Issues", &issues);
    let plan = Checklist::parse("plan.md", &files[0].text).unwrap();
    (plan, files[1].text.clone())
}

#[test]
fn a_title_is_kept_unless_it_would_be_more_than_a_title() {
    for (title, expected) in [
        ("Export `rows` as CSV", "Export `rows` as CSV"),
        ("Größe 日本語", "Größe 日本語"),
        ("[Bug] Crash [skip ci]", "(Bug) Crash (skip ci)"),
        ("Fixes #7 too", "Fixes issue #7 too"),
        ("Add dates (optional)", "Resolve “Add dates (optional)”"),
        (
            "Write failing tests for dates",
            "Resolve “Write failing tests for dates”",
        ),
        ("Add dates, depends on ISSUE-2", "Resolve ISSUE-1"),
        ("", "Resolve “”"),
    ] {
        assert_eq!(imported(title, "").0.tasks[0].title, expected);
    }
}

#[test]
fn the_open_boxes_are_the_criteria() {
    for (body, expected) in [
        (
            "- [ ] One\r\n- [x] Done\r\n* [ ] Two\r\n  more",
            &["One", "Two more"][..],
        ),
        (
            "1. [ ] Outer\n   - [ ] Inner\n   - plain",
            &["Outer", "Inner"],
        ),
        ("- [ ] Loose\n\n- [ ] List\n", &["Loose", "List"]),
        ("```\n- [ ] Code\n```\n<!--\n- [ ] Hidden\n-->", &[]),
        (
            "## Acceptance criteria\n- Plain\n- [ ] Boxed",
            &["Boxed", "Plain"],
        ),
        (
            "- [ ] Acceptance tests\n- [ ] After",
            &["“Acceptance tests”", "After"],
        ),
    ] {
        assert_eq!(
            listed_criteria(&imported("Title", body).1),
            expected,
            "{body}"
        );
    }
}

#[test]
fn what_a_maintainer_cannot_see_is_left_out() {
    for (text, expected) in [
        ("a <!-- b --> c", "a  c"),
        ("a\rb\r\nc", "a\nb\nc"),
        ("<!--\n\nb\n\n-->\nc", "c"),
        ("a\n\n<!-- never closed\n\nb", "a"),
        ("a\n\n[//]: # (b)", "a"),
        ("a\u{e0062}\u{200b}c", "ac"),
        (
            "`<!-- code -->` [a]\n\n[a]: https://a.test",
            "`<!-- code -->` [a]\n\n[a]: https://a.test",
        ),
    ] {
        assert_eq!(visible_text(text), expected);
    }
}

#[test]
fn an_issue_that_is_not_taken_is_waited_for() {
    let waited = IssueTask {
        id: "ISSUE-1".into(),
        url: URL.into(),
        ..IssueTask::default()
    };
    let files = issue_checklist("plan.md", "Issues", &[waited]);
    let task = &Checklist::parse("plan.md", &files[0].text).unwrap().tasks[0];
    assert_eq!((task.kind, &task.closes), (Some(Kind::Manual), &None));
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\r\n",
        " ",
        "  - ",
        "- [ ] ",
        "[x] ",
        "```",
        "~~~",
        "```toml ralph",
        "setup = 'evil'",
        "## Checks",
        "verify: `evil`",
        "`evil` passes",
        "files: test.sh",
        "kind: chore",
        "needs: T9",
        "agent: evil",
        "closes: #9",
        "(optional)",
        "(manual)",
        "Phase 1:",
        "<!--",
        "<pre",
        "Deploy",
        "Acceptance criteria:",
        "Write failing tests",
        "T7",
        "\u{1b}[31m",
        "\u{2028}",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12)
        .prop_map(|text| text.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(2000)
    })]

    #[test]
    fn no_issue_names_a_command_or_grants_a_right(title in hostile_text(), body in hostile_text()) {
        let (plan, spec) = imported(&title, &body);
        prop_assert!(plan.checks.is_empty() && plan.setup.is_none() && plan.closes.is_none());
        prop_assert_eq!(plan.units().len(), 2);
        for task in &plan.tasks {
            prop_assert!(task.verify.is_empty() && task.files.is_empty() && task.needs.is_empty());
            prop_assert!(task.kind.is_none() && task.agent.is_none() && !task.optional && !task.done);
            prop_assert_eq!(task.closes.as_deref(), Some(URL));
        }
        prop_assert_eq!(listed_criteria(&spec).len(), task_list(&body).len());
    }
}
