//! A task's criteria, from every format.

use ralph_core::checklist::{Checklist, listed_criteria};

#[test]
fn each_format_gives_its_open_criteria() {
    for (file, text) in [
        (
            "PRD.md",
            "- [ ] T1 Export\n  - [ ] quotes\n  - [x] old\n  - [ ] joins rows\n",
        ),
        (
            "PRD.md",
            "- [ ] T1 Export\n  - Acceptance criteria:\n    - quotes\n    - joins\n      rows\n  - files: a.rs\n",
        ),
        (
            "PRD.md",
            "- [ ] T1 Export\n  - acceptance: quotes\n  - [ ] joins rows\n",
        ),
        (
            "PRD.md",
            "## US-001: Export\n\n**Acceptance Criteria:**\n- [ ] quotes\n- [ ] joins rows\n\n## US-002: Import\n\n- [ ] reads\n",
        ),
        (
            "prd.json",
            r#"{"userStories": [{"id": "1", "title": "Export", "passes": false, "acceptanceCriteria": ["quotes", "joins\nrows"]}]}"#,
        ),
        (
            "tasks.json",
            r#"{"tasks": [{"id": 1, "title": "Export", "status": "pending", "subtasks": [
                {"id": 1, "title": "quotes", "status": "pending"}, {"id": 2, "title": "old", "status": "done"},
                {"id": 3, "title": "joins rows", "status": "pending"}]}]}"#,
        ),
    ] {
        let mut criteria = Checklist::parse(file, text)
            .unwrap()
            .tasks
            .remove(0)
            .criteria;
        criteria.sort();
        assert_eq!(criteria, ["joins rows", "quotes"], "{text}");
    }
}

#[test]
fn a_spec_lists_its_criteria_under_a_heading() {
    let spec = "# T1\n\n- no criterion\n\n## Acceptance criteria\n\nAll of these:\n\n1. quotes\n   - with commas\n\n\
        ```\n- code\n```\n\n### Edge cases\n\n- [ ] joins rows\n- [x] old\n\n## Out of scope\n\n- tabs\n";
    for spec in [
        spec.to_owned(),
        format!("\u{feff}{}", spec.replace('\n', "\r\n")),
    ] {
        assert_eq!(
            listed_criteria(&spec),
            ["quotes - with commas", "joins rows"]
        );
    }
}

#[test]
fn a_task_names_its_agent_and_model_only_in_ralphs_own_words() {
    for (fields, agent, model) in [
        (
            "agent: claude\n  - model: `opus[1m]`",
            Some("claude"),
            Some("opus[1m]"),
        ),
        ("Model: User", None, None),
        ("model: a user has an email", None, None),
        ("model: --help", None, None),
    ] {
        let plan = Checklist::parse("PRD.md", format!("- [ ] T1 Export\n  - {fields}\n")).unwrap();
        assert_eq!(
            (
                plan.tasks[0].agent.as_deref(),
                plan.tasks[0].model.as_deref()
            ),
            (agent, model)
        );
    }
}

#[test]
fn only_a_persons_acceptance_ticks_a_persons_step() {
    for (file, text, open, accepted) in [
        (
            "PRD.md",
            "- [ ] T1 Export\n  - [ ] Manually check it in Excel\n",
            "[ ]",
            "[x]",
        ),
        (
            "prd.json",
            r#"{"userStories": [{"title": "Export", "passes": false, "acceptanceCriteria": ["Manually check it"]}]}"#,
            "false",
            "true",
        ),
    ] {
        let plan = Checklist::parse(file, text).unwrap();
        assert!(plan.ticked(|_| true)[0].text.contains(open));
        assert_eq!(
            plan.ticked_and_accepted(|_| false, |_| true)[0].text,
            text.replace(open, accepted)
        );
    }
}

#[test]
fn a_heading_is_known_however_it_is_dressed() {
    for heading in [
        "## Success Criteria *(mandatory)*",
        "## 3. Acceptance Criteria",
        "### ✅ Acceptance criteria (must all hold)",
        "The acceptance criteria are:",
    ] {
        let spec = format!("{heading}\n\n- quotes\n");
        assert_eq!(listed_criteria(&spec), ["quotes"], "{heading}");
    }
}
