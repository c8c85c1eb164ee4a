//! Task files are read by their structure, and nothing in them is dropped in silence.

use ralph_core::checklist::{Checklist, Kind, says_the_same};

fn parse(name: &str, text: &str) -> Checklist {
    Checklist::parse(name, text).unwrap()
}

fn titles(plan: &Checklist) -> String {
    Vec::from_iter(plan.tasks.iter().map(|task| task.title.as_str())).join("; ")
}

fn warnings(plan: &Checklist) -> String {
    Vec::from_iter(plan.warnings.iter().map(|warning| warning.message.as_str())).join("; ")
}

#[test]
fn a_tick_changes_one_value_in_the_files_own_way() {
    for (name, open, ticked) in [
        (
            "a.json",
            r#"[{"description": "A", "passes": false}]"#,
            r#"[{"description": "A", "passes": true}]"#,
        ),
        (
            "a.json",
            r#"{"todos": [{"task": "A", "isDone": false}]}"#,
            r#"{"todos": [{"task": "A", "isDone": true}]}"#,
        ),
        (
            "a.json",
            r#"[{"name": "A", "state": "open"}, {"name": "B", "state": "Closed"}]"#,
            r#"[{"name": "A", "state": "Closed"}, {"name": "B", "state": "Closed"}]"#,
        ),
        (
            "a.json",
            r#"{"phases": [{"name": "P", "done": false, "subtasks": [{"title": "A", "status": "todo"}]}]}"#,
            r#"{"phases": [{"name": "P", "done": true, "subtasks": [{"title": "A", "status": "done"}]}]}"#,
        ),
        (
            "a.yaml",
            "tasks:\n  - title: Ä日\n    completed: no # yet\n",
            "tasks:\n  - title: Ä日\n    completed: true # yet\n",
        ),
        (
            "a.yaml",
            "- title: A\n  done:\n  id: 1\n",
            "- title: A\n  done: true\n  id: 1\n",
        ),
        (
            "a.yaml",
            "- {title: A, status: 'to do'}",
            "- {title: A, status: done}",
        ),
        (
            "a.yml",
            "\u{feff}tasks:\r\n- title: A\r\n",
            "\u{feff}tasks:\r\n- completed: true\r\n  title: A\r\n",
        ),
        (
            "a.yaml",
            "tasks: [{title: A}]",
            "tasks: [{completed: true, title: A}]",
        ),
    ] {
        let plan = parse(name, open);
        assert!(!plan.progress().complete, "{open}");
        assert_eq!(plan.ticked(|_| true)[0].text, ticked);
        assert!(parse(name, ticked).progress().complete, "{ticked}");
    }
}

#[test]
fn yaml_that_a_tick_could_spoil_is_refused_with_its_line() {
    for (text, line, cause) in [
        ("- &a {title: A}\n- *a\n", 2, "aliases"),
        ("- title: A\n---\n- title: B\n", 3, "second YAML document"),
        ("tasks:\n\t- title: A\n", 2, "not valid YAML"),
    ] {
        let fault = Checklist::parse("a.yaml", text).unwrap_err().0.remove(0);
        assert!(
            fault.to_string().contains(&format!("a.yaml:{line}")),
            "{fault}"
        );
        assert!(fault.message.contains(cause), "{fault}");
    }
}

#[test]
fn every_field_reaches_the_agent() {
    let text = r#"{"goal": "Sell", "stories": [
        {"title": "A", "acceptance_criteria": ["Rounds"], "steps": ["Sums"], "risk": {"level": 2}}]}"#;
    let plan = parse("a.json", text);
    assert_eq!(plan.context, "goal: Sell\n");
    assert_eq!(plan.tasks[0].criteria, ["Rounds", "Sums"]);
    assert!(plan.tasks[0].detail.ends_with("risk: level: 2\n"));
}

#[test]
fn the_shape_of_a_file_says_what_a_task_is() {
    let two = |one: &str, other: &str| format!("## {one}\n- [ ] a\n- [ ] b\n## {other}\n- [ ] c\n");
    for (text, expected) in [
        (two("Задача 1: X", "Задача 2: Y"), "X; Y"),
        (two("Задача 1. X", "Задача 2. Y"), "X; Y"),
        (two("任务1：X", "任务2：Y"), "X; Y"),
        (
            two("Task 1: X", "Task 2: Y").replace("## ", "##\u{a0}"),
            "X; Y",
        ),
        (two("Phase 1: X", "Phase 2: Y"), "a; b; c"),
        (two("Aufgabe 1: X", "Notizen"), "a; b; c"),
        (
            two("Bloc 1: X", "Bloc 2: Y").replace("] a", "] T001 a"),
            "a; b; c",
        ),
        (
            "# Story 2.3: S\n- [ ] Task 1: X\n- [ ] Task 2: Y\n".into(),
            "Task 1: X; Task 2: Y",
        ),
        (
            format!("## T1: X\n- [ ] x\n{}", two("Lint", "Docs")),
            "X; Lint; Docs",
        ),
        (
            two("T1: X", "Success criteria"),
            "X; Meet the remaining criteria",
        ),
        (
            "Legend:\n- [ ] open\n- [~] begun\n- [x] done\n## Now\n- [ ] X\n".into(),
            "X",
        ),
        (
            "## Legend\n- [x] Add it\n- [ ] Style it\n".into(),
            "Add it; Style it",
        ),
    ] {
        assert_eq!(titles(&parse("a.md", &text)), expected, "{text}");
    }
}

#[test]
fn a_line_under_verify_or_checks_is_a_command_or_a_warning() {
    for (line, commands) in [
        (
            "vendor/bin/phpunit --filter Csv",
            "vendor/bin/phpunit --filter Csv",
        ),
        ("mix test test/a_test.exs", "mix test test/a_test.exs"),
        ("`a 1` and `b 2` pass", "a 1|b 2"),
        ("the page loads", ""),
        ("`a 1` fails", ""),
    ] {
        for field in [format!("verify: {line}"), format!("verify:\n    - {line}")] {
            let plan = parse(
                "a.md",
                &format!("## Checks\n- {line}\n## Tasks\n- [ ] A\n  - {field}\n"),
            );
            assert_eq!(plan.checks.join("|"), commands);
            assert_eq!(plan.tasks[0].verify.join("|"), commands);
            let expected = if commands.is_empty() { 2 } else { 0 };
            assert_eq!(warnings(&plan).matches(line).count(), expected, "{field}");
        }
    }
}

#[test]
fn a_guess_that_keeps_a_task_from_the_agents_is_shown() {
    for (text, is_manual, is_optional, warning) in [
        (
            "- [ ] Check permissions in the browser extension",
            false,
            false,
            "",
        ),
        ("## User action log\n- [ ] A", false, false, ""),
        ("- [ ] A (manual)", true, false, ""),
        ("- [ ] A (optional)", false, true, ""),
        ("- [ ] Check it in the browser", true, false, "for a person"),
        (
            "## Pending (user action)\n- [ ] A",
            true,
            false,
            "for a person",
        ),
        ("## Future work\n- [ ] A", false, true, "not complete: A"),
        ("## Future\n- [ ] A", false, false, "read as required"),
    ] {
        let plan = parse("a.md", text);
        let task = &plan.tasks[0];
        assert_eq!(
            (task.kind == Some(Kind::Manual), task.optional),
            (is_manual, is_optional),
            "{text}"
        );
        assert!(warnings(&plan).contains(warning), "{text}");
        assert_eq!(plan.warnings.is_empty(), warning.is_empty(), "{text}");
    }
}

#[test]
fn only_case_punctuation_and_slips_keep_a_titles_meaning() {
    for (a, b, expected) in [
        ("Add `dates`.", "add dates", true),
        ("Recieve the pasword", "Receive the password", true),
        ("Allow guests", "Never allow guests", false),
        ("Make it sync", "Make it async", false),
        ("Keep a < b", "Keep a > b", false),
        ("Wait 1200 ms", "Wait 2100 ms", false),
    ] {
        assert_eq!(says_the_same(a, b), expected, "{a}");
    }
}

#[test]
fn a_code_block_under_verify_holds_its_commands() {
    let plan = parse(
        "a.md",
        "- [ ] A\n  - verify:\n    ```sh\n    a 1\n    ```\n",
    );
    assert_eq!(plan.tasks[0].verify, ["a 1"]);
}

#[test]
fn phases_may_number_their_tasks_apart() {
    let phase = "- tasks: [{id: 1, title: A}, {id: 2, title: B, needs: [1]}]\n";
    let plan = parse("a.yaml", &phase.repeat(2));
    assert_eq!(
        (&*plan.tasks[3].id, &*plan.tasks[3].needs[0]),
        ("2.2", "2.1")
    );
}

#[test]
fn only_a_mark_lets_a_plan_be_complete_with_a_task_left_open() {
    for (text, is_skipped, is_complete) in [
        ("- [ ] Dark mode (optional)", true, true),
        ("- [ ] **(Optional)** Dark mode", true, true),
        ("- [ ]* Dark mode", true, true),
        ("- [ ] Take an (optional) limit", false, false),
        ("## Optional\n- [ ] Implement `map`", true, false),
        ("## Optional features\n- [ ] Gate serde", true, false),
        ("## Optional\n- [ ] Dark mode (optional)", true, true),
        ("## Future work (optional)\n- [ ] Dark mode", true, true),
        (
            "## Task 1: a\n- [x] b\n## Future work\n- [ ] c",
            true,
            false,
        ),
    ] {
        let plan = Checklist::parse("PRD.md", format!("# Plan\n- [x] Done\n\n{text}\n")).unwrap();
        let open = plan.tasks.iter().find(|task| !task.done).unwrap();
        assert_eq!(open.optional, is_skipped, "{text}");
        assert_eq!(plan.progress().complete, is_complete, "{text}");
    }
}

#[test]
fn requirements_and_settings_are_read_however_the_file_is_saved() {
    let text = "\
## Functional requirements
- **FR-001**: Apples are
  sold.
- Node 20

1. R2. Pears too.

## Services
- `not a command`

~~~ TOML ralph
setup = 'make'
[[services]]
name = 'web'
command = 'serve'
~~~

- [ ] Sell
  - covers: FR-001, R2, and the shop
";
    for ending in ["\n", "\r\n", "\r"] {
        let plan = parse("a.md", &text.replace('\n', ending));
        let requirements = Vec::from_iter(plan.requirements.iter().map(ToString::to_string));
        assert_eq!(requirements, ["FR-001 Apples are sold.", "R2 Pears too."]);
        assert_eq!(plan.tasks[0].covers, ["FR-001", "R2"]);
        assert_eq!(
            (plan.setup.as_deref(), plan.services.len()),
            (Some("make"), 1)
        );
    }
}

#[test]
fn a_fault_in_the_settings_of_a_plan_is_named() {
    for (settings, fault) in [
        ("sandbox = false", "unknown field `sandbox`"),
        (
            "[[services]]\nname = 'a b'\ncommand = 'c'",
            "one word in lower case",
        ),
        (
            "[[services]]\nname = 'last'\ncommand = 'c'",
            "no service may be called",
        ),
        ("[[services]]\nname = 'web'", "missing field `command`"),
    ] {
        let error = Checklist::parse(
            "a.md",
            format!("- [ ] A\n\n```toml ralph\n{settings}\n```\n"),
        )
        .unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn a_task_is_added_only_where_it_reads_back_as_itself() {
    let added = [ralph_core::checklist::AddedTask {
        id: "FIX-1".into(),
        title: "Mend it".into(),
        detail: "```\n- [ ] a box\n- verify: `rm -r src`".into(),
        ..Default::default()
    }];
    for (name, text, titles) in [
        ("a.md", "- [x] A", "A, Mend it"),
        ("a.md", "## Optional\r\n- [ ] A\r\n", "A, Mend it"),
        ("a.md", "### Task 1: A\n- [x] a\n", "A, Mend it"),
        ("a.md", "- [ ] A\n\n```\nnever closed\n", "A"),
        ("a.json", r#"[{"title": "A", "done": true}]"#, "A"),
    ] {
        let plan = parse(name, text);
        let longer = plan.with_added(plan.documents().into(), &added);
        assert!(longer[0].text.starts_with(text));
        let tasks = parse(name, &longer[0].text).tasks;
        assert_eq!(
            Vec::from_iter(tasks.iter().map(|task| task.title.as_str())).join(", "),
            titles
        );
        assert!(tasks.iter().all(|task| task.verify.is_empty()));
    }
}
