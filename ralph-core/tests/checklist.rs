//! What one task is, and what a tick changes.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use ralph_core::Remedy;
use ralph_core::checklist::{Checklist, Identity, Kind, Task, TaskUnit, recognise};

fn parse(text: &str) -> Checklist {
    let name = if text.starts_with('{') {
        "prd.json"
    } else {
        "PRD.md"
    };
    Checklist::parse(name, text).unwrap()
}

/// Each task as `[x] id title`.
fn listed(plan: &Checklist) -> Vec<String> {
    let line = |task: &Task| {
        let mark = if task.done { 'x' } else { ' ' };
        format!("[{mark}] {} {}", task.id, task.title)
    };
    plan.tasks.iter().map(line).collect()
}

/// `text` with the task `id` ticked.
fn tick(text: &str, id: &str) -> String {
    parse(text).ticked(|task| task.id == id).remove(0).text
}

const NATIVE: &str = "\
# Diary

## Checks
- `cargo test`

## Tasks
- [x] T1 Parse dates
  - needs: none
- [ ] T2 Sort 日記
  - needs: T1
  - kind: refactor
  - files: src/a.rs, src/b.rs
  - verify: `cargo test sort`
  - spec: [T2](specs/T2.md)
- [ ] T3 Print
";

#[test]
fn the_native_format_is_read_whole() {
    let plan = parse(NATIVE);
    let task = &plan.tasks[1];
    assert_eq!(task.line, 9);
    assert_eq!(task.kind, Some(Kind::Refactor));
    assert_eq!(task.spec.as_deref(), Some("specs/T2.md"));
    assert_eq!(task.needs, ["T1"]);
    assert_eq!(task.files, ["src/a.rs", "src/b.rs"]);
    assert_eq!(task.verify, ["cargo test sort"]);
    assert_eq!(plan.checks, ["cargo test"]);
    assert_eq!(plan.tasks[2].after, ["T2"]);
    assert_eq!(plan.progress().to_string(), "1 of 3 done");
}

/// What `text` means, without anything that depends on how it is laid out.
fn meaning(text: &str) -> String {
    let plan = parse(text);
    let mut meaning = format!("{:?}\nchecks {:?}\n", listed(&plan), plan.checks);
    for task in &plan.tasks {
        let Task {
            needs,
            kind,
            files,
            verify,
            spec,
            ..
        } = task;
        meaning += &format!("{needs:?} {kind:?} {files:?} {verify:?} {spec:?}\n");
    }
    meaning
}

#[test]
fn the_way_a_file_is_saved_or_typed_changes_nothing() {
    for variant in [
        NATIVE.replace('\n', "\r\n"),
        NATIVE.replace('\n', "\r"),
        format!("\u{feff}{NATIVE}"),
        NATIVE.replace("  - ", "\t- "),
        NATIVE.replace("- [", "-\t["),
        NATIVE.replace("- [", "* ["),
        NATIVE.replace("- [", "10. ["),
        NATIVE.replace("\n- [", "\n-["),
        NATIVE.replace("[ ]", "[]"),
        NATIVE.replace("[ ]", "[\u{a0}]"),
        NATIVE
            .replace("[x]", "[X]")
            .replace("needs: T1", "Needs: t1")
            .replace("kind: refactor", "**Kind:** Refactor")
            .replace("## Checks", "## CHECKS"),
        NATIVE.replace('\n', "  \n\n"),
        NATIVE.replace("  - ", "- "),
        NATIVE.trim_end().into(),
        format!("---\ntodo:\n- [ ] no task\n---\n{NATIVE}"),
    ] {
        assert_eq!(meaning(&variant), meaning(NATIVE), "{variant:?}");
        assert!(parse(&tick(&variant, "T2")).tasks[1].done, "{variant:?}");
    }
}

#[test]
fn only_real_boxes_are_tasks() {
    let text = "\
```
- [ ] code
```
<!--
- [ ] comment
-->

- [P] tag
- [2026-01-05] date
- [x](link)

1. [~] a
2) [/] b
+ [X] c
* [?] d
- [ ]* e
";
    let plan = parse(text);
    assert_eq!(
        listed(&plan),
        ["[ ] T1 a", "[ ] T2 b", "[x] T3 c", "[ ] T4 d", "[ ] T5 e"]
    );
    assert!(plan.tasks[4].optional);
    assert!(plan.warnings[0].message.contains("[?]"));
}

#[test]
fn headings_epics_and_numbered_children_decide_the_unit() {
    let sections =
        "### Task 1: A\n- [x] a\n#### More\n- [ ] b\n### [ ] US-002 B\n## Acceptance\n- [ ] c\n";
    assert_eq!(
        listed(&parse(sections)),
        [
            "[ ] 1 A",
            "[ ] US-002 B",
            "[ ] T3 Meet the remaining criteria"
        ]
    );
    assert_eq!(
        listed(&parse("- [x] Parent\n  - [ ] criterion\n")),
        ["[ ] T1 Parent"]
    );
    let kiro = "- [ ] 1. Accounts\n  - [x] 1.1 A\n  - [ ] 1.2 B\n  - [ ]* 1.3 C\n- [ ] 2. Pay\n- [ ] 2.1 D\n";
    assert_eq!(
        listed(&parse(kiro)),
        ["[x] 1.1 A", "[ ] 1.2 B", "[ ] 1.3 C", "[ ] 2.1 D"]
    );
    assert_eq!(
        tick(kiro, "1.2"),
        kiro.replace("[ ] 1. ", "[x] 1. ")
            .replace("[ ] 1.2", "[x] 1.2")
    );
}

#[test]
fn the_unit_can_be_overridden() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.md");
    std::fs::write(
        &path,
        "# All\n## One\n- [ ] a\n  - [ ] b\n  - [ ] c\n- [ ] d\n- [ ] e\n## Two\n- [ ] f\n",
    )
    .unwrap();
    for (unit, count) in [
        (TaskUnit::Box, 4),
        (TaskUnit::Leaf, 5),
        (TaskUnit::Section, 2),
        (TaskUnit::File, 1),
    ] {
        let plan = Checklist::load(&path, Some(unit)).unwrap();
        assert_eq!(plan.tasks.len(), count, "{unit:?}");
    }
    let guessed = Checklist::load(&path, None).unwrap();
    assert!(guessed.warnings[0].hint.contains("task unit `leaf`"));
    assert_eq!(guessed.warnings[0].remedy, Some(Remedy::UseLeafUnit));
}

#[test]
fn faults_name_their_line_and_a_cure() {
    let nested: String = (0..40)
        .map(|depth| format!("{}- [ ] a\n", "  ".repeat(depth)))
        .collect();
    for (text, expected) in [
        (
            "- [ ] T1 a\n- [ ] T1 b\n",
            "PRD.md:2: the id `T1` is used twice (line 1 has it too",
        ),
        (
            "- [ ] T10 a\n- [ ] T2 b\n  - needs: T100\n",
            "PRD.md:2: task `T2` needs `T100`, which is not in the plan (did you mean `T10`?)",
        ),
        (
            "- [ ] T1 a\n  - needs: T2\n- [ ] T2 b\n  - needs: T1\n",
            "PRD.md:1: these tasks wait on each other: T1 → T2 → T1",
        ),
        (
            "- [ ] a\n  - kind: fature\n",
            "PRD.md:1: `fature` is not a kind of task",
        ),
        (
            "```\n\x1b[32m- [ ] a\n```\n\x1b[32m- [ ] b\x1b[0m\n",
            "PRD.md:4: a colour code hides this box",
        ),
        ("Only prose.\n", "PRD.md: there is no task here"),
        (&nested, "PRD.md:33: lists nest deeper than the limit of 32"),
    ] {
        let error = Checklist::parse("PRD.md", text).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_need_on_a_later_task_beats_the_order_of_the_file() {
    let plan = parse("- [ ] T1 a\n  - needs: T3\n- [ ] T2 b\n- [ ] T3 c\n");
    let (path, _) = plan.critical_path();
    let ids: Vec<&str> = path.iter().map(|task| task.id.as_str()).collect();
    assert_eq!(ids, ["T2", "T3", "T1"]);
}

#[test]
fn a_step_for_a_person_is_never_ticked() {
    let text = "### Task 1: A\n- [ ] Publish the event to the queue\n- [ ] Verify in browser\n### Task 2: Deploy to production\n- [ ] go\n";
    let kinds: Vec<_> = parse(text).tasks.iter().map(|task| task.kind).collect();
    assert_eq!(kinds, [None, Some(Kind::Manual)]);

    let ticked = tick(text, "1");
    assert_eq!(ticked, text.replacen("[ ]", "[x]", 1));
    let what_is_left = &parse(&ticked).tasks[0];
    assert!(!what_is_left.done);
    assert_eq!(what_is_left.kind, Some(Kind::Manual));
}

#[test]
fn json_is_ticked_in_place() {
    let stories = r#"{"stories":[ {"id":"A","title":"a","priority":2,"passes" : false}, { "id":"B","title":"b","priority":1} ]}"#;
    assert_eq!(parse(stories).tasks[0].after, ["B"]);
    assert_eq!(
        parse(&stories.replace(":2,", ":2.0,")).tasks[0].after,
        ["B"]
    );
    assert_eq!(tick(stories, "A"), stories.replace("false", "true"));
    assert_eq!(
        tick(stories, "B"),
        stories.replace("{ \"id", "{ \"passes\": true, \"id")
    );
    let master = r#"{"master":{"tasks":[{"id":1,"title":"a","status":"pending","subtasks":[{"id":1,"title":"s","status":"review"}]},{"id":2,"title":"b","status":"cancelled","dependencies":["1.1"]}]}}"#;
    assert_eq!(
        tick(master, "1"),
        master.replace("pending", "done").replace("review", "done")
    );
    assert!(parse(&tick(master, "1")).progress().complete);
    assert_eq!(parse(master).tasks[1].needs, ["1"]);
}

#[test]
fn a_story_with_a_blank_title_is_still_required() {
    let plan = parse(r#"{"stories":[{"id":"A","title":" ","description":"Sort"}]}"#);
    assert_eq!(plan.tasks[0].title, "Sort");
    assert!(!plan.progress().complete);
}

#[test]
fn quality_gates_that_cannot_be_read_are_not_dropped_in_silence() {
    let with_gates = |gates: &str| {
        parse(&format!(
            "{{\"tasks\": [{{\"title\": \"a\"}}],\n\"qualityGates\": {gates}}}"
        ))
    };
    assert_eq!(with_gates(r#"["npm test"]"#).checks, ["npm test"]);
    assert!(with_gates("null").warnings.is_empty());

    let warning = with_gates(r#""npm test""#).warnings[0].to_string();
    assert!(
        warning.starts_with("prd.json:2: `qualityGates` is not a list"),
        "{warning}"
    );
}

#[test]
fn lint_finds_what_will_go_wrong() {
    let files: Vec<_> = (0..13).map(|number| format!("{number}.rs")).collect();
    let text = format!(
        "- [ ] T1 Write failing tests\n  - files: {}\n- [ ] T2 b\n  - needs: none\n  - files: 1.rs\n",
        files.join(", ")
    );
    let advice: String = parse(&text)
        .lint(false)
        .iter()
        .map(ToString::to_string)
        .collect();
    for part in [
        "nothing can verify",
        "too large",
        "meant to end red",
        "both change 1.rs",
    ] {
        assert!(advice.contains(part), "{part}: {advice}");
    }
}

fn identities(text: &str) -> Vec<Identity> {
    parse(text).tasks.iter().map(Task::identity).collect()
}

#[test]
fn tasks_are_recognised_after_edits_but_new_ones_are_not_mistaken_for_them() {
    for (old, new, expected) in [
        (
            "# A\n- [ ] Test\n# B\n- [ ] Test\n",
            "# B\n- [ ] Test\n# C\n- [ ] Test\n# A\n- [x] Test\n",
            vec![Some(1), None, Some(0)],
        ),
        (
            "- [ ] Parse dtaes\n- [ ] Sort entries\n",
            "- [ ] Sort the entries by date\n- [ ] Parse dates\n",
            vec![Some(1), Some(0)],
        ),
        (
            "- [ ] Add CSV export\n- [ ] Build unit 1\n",
            "- [ ] Add JSON export\n- [ ] Build unit 2\n",
            vec![None, None],
        ),
        (
            "- [ ] T1 Parse ISO dates\n- [ ] T2 Build beta\n",
            "- [ ] T1 Read ISO 8601 date strings\n- [ ] T2 Build gamma\n",
            vec![Some(0), None],
        ),
        (
            "- [ ] T1 Parse\n- [ ] T2 Sort\n",
            "- [ ] T1 Read\n- [ ] T2 Parse\n- [ ] T3 Sort\n",
            vec![None, Some(0), Some(1)],
        ),
        (
            "- [ ] T1 Parse\n- [ ] T2 Sort\n",
            "- [ ] T1 Log in\n- [ ] T2 Log out\n",
            vec![None, None],
        ),
    ] {
        assert_eq!(
            recognise(&identities(old), &identities(new)),
            expected,
            "{new}"
        );
    }
}

#[test]
fn a_parent_whose_children_are_all_optional_is_a_task_itself() {
    for text in [
        "- [ ] 1. Hooks\n  - Add it\n\n- [ ]* 1.1 Test\n",
        "- [ ] 1. Hooks\n  - Add it\n  - [ ]* 1.1 Test\n",
    ] {
        assert_eq!(listed(&parse(text)), ["[ ] 1 Hooks", "[ ] 1.1 Test"]);
        assert_eq!(parse(text).tasks[0].detail.trim(), "- Add it");
    }
}

#[test]
fn prose_gives_dependencies_only_where_it_is_clear() {
    for (detail, expected) in [
        ("**Dependencies**: None (can run beside T001)", ""),
        ("Dependencies: React 2, T001", "T001"),
        ("Depends on: T001-T002", "T001 T002"),
        ("Needs: OAuth2", ""),
        ("Kind: Deployment", ""),
        ("Spec: see section 3 of design.md", ""),
        ("needs: 3", "3.1 3.2"),
        ("[ ] AC-1: works\n  - [ ] AC-1: again", ""),
    ] {
        let plan = parse(&format!(
            "- [ ] T001 a\n- [ ] T002 b\n- [ ] 2. c\n- [ ] 3. d\n  - [ ] 3.1 e\n  - [ ] 3.2 f\n- [ ] T009 g\n  - {detail}\n"
        ));
        let task = plan.tasks.last().unwrap();
        assert_eq!(task.id, "T009", "{detail}");
        assert_eq!(task.needs.join(" "), expected, "{detail}");
        assert_eq!(task.spec, None, "{detail}");
    }
    let circular = parse("- [ ] T1 a (depends on T2)\n- [ ] T2 b (depends on T1)\n");
    assert!(circular.warnings[0].message.contains("cycle"));
}

#[test]
fn prose_is_never_run() {
    let text = "\
## Quality Gates
- pytest passes with 80% coverage
- npm test
```
cd api
pytest
```
## Tasks
- [ ] a
  - Verify: npm test passes
  - Verify: make a request
  - Done when: `isValid`
  - **Verify**: `go test ./...`
";
    let plan = parse(text);
    assert_eq!(plan.checks, ["npm test", "set -e\ncd api\npytest"]);
    assert_eq!(plan.tasks[0].verify, ["go test ./..."]);
}

#[test]
fn wording_decides_which_steps_need_a_person() {
    let is_manual =
        |title: &str| parse(&format!("- [ ] {title}\n")).tasks[0].kind == Some(Kind::Manual);
    let people = [
        "**Manual**: look",
        "🚀 Deploy to production",
        "Task 7: Deploy to staging",
        "Publish v2 to npm",
        "Manually test the form",
    ];
    let agents = [
        "Release the lock when the store closes",
        "Manual review queue: add the model",
        "Verify in browser using the skill",
        "Deploy script: add a flag",
    ];
    for title in people {
        assert!(is_manual(title), "{title}");
    }
    for title in agents {
        assert!(!is_manual(title), "{title}");
    }
    let story = r#"{"stories": [{"id": "A", "title": "a", "acceptanceCriteria": ["Check it by hand"], "passes": false}]}"#;
    assert_eq!(tick(story, "A"), story);
}

#[test]
fn headings_speak_only_for_what_is_under_them() {
    let text = "\
# Future
### ✅ Task 1: A
- [ ] a
### [US-004] B
- [ ] b
## Success
- [ ] fast
## Post-Completion
- [ ] Rotate keys
## Future work
- [ ] fly
";
    assert_eq!(
        listed(&parse(text)),
        [
            "[ ] 1 A",
            "[ ] US-004 B",
            "[ ] T3 Meet the remaining criteria",
            "[ ] T4 Meet the criteria that seem optional"
        ]
    );
    assert!(parse(text).tasks[..3].iter().all(|task| !task.optional));
    assert_eq!(tick(text, "T3"), text.replace("[ ] fast", "[x] fast"));
}

#[test]
fn a_spec_cannot_lead_out_of_the_project_or_to_another_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    let project = folder.path().join("project");
    std::fs::create_dir_all(project.join(".git")).unwrap();
    std::fs::write(folder.path().join("outside.md"), "private").unwrap();
    std::fs::write(project.join(".env"), "private").unwrap();
    std::os::unix::fs::symlink(".env", project.join("link.md")).unwrap();
    let plan = project.join("PRD.md");
    for spec in ["../outside.md", "link.md"] {
        std::fs::write(&plan, format!("- [ ] a\n  - spec: {spec}\n")).unwrap();
        let error = Checklist::load(&plan, None).unwrap_err().to_string();
        assert!(error.contains("leads to"), "{error}");
    }
}

#[test]
fn files_are_read_however_they_are_listed() {
    let files = |value: &str| {
        let plan = Checklist::parse(
            "PRD.md",
            format!("- [ ] T1 One\n  - files:{value}\n  - kind: chore\n  - c.rs\n"),
        )
        .unwrap();
        assert_eq!(plan.tasks[0].kind, Some(Kind::Chore));
        plan.tasks[0].files.clone()
    };
    for value in [
        " src/a.rs, b.rs",
        " src/a.rs b.rs",
        " src/a.rs and ./b.rs",
        " src/a.rs (new, small), b.rs (changed)",
        "\n    - src/a.rs (new)\n    - Change: `b.rs`",
        " `src/a.rs` (leave `test.sh` alone), `b.rs`",
        "\n    - `src/a.rs`: leave `test.sh` alone\n    - b.rs: not test.sh\n    - Never `test.sh`",
        "\r\n\r\n    * src/a.rs\r\n    * b.rs\r",
    ] {
        assert_eq!(files(value), ["src/a.rs", "b.rs"], "{value}");
    }
    assert_eq!(
        files(" my docs/read me.md, app/(shop)/page.tsx"),
        ["my docs/read me.md", "app/(shop)/page.tsx"]
    );
}

/// Any jumble of the pieces that plans are made of.
fn markdown() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n",
        "\r\n",
        "\r",
        "\n- [ ] ",
        "\n- [ ] a",
        "\n  - [ ] b",
        "\n1. [x] ",
        "\n* [~]* ",
        "-[ ]",
        "\n### Task 1: ",
        "\n## [ ] c",
        "\n# ",
        "```",
        "<!--",
        "-->",
        "---",
        "===",
        "> ",
        "\t",
        "    ",
        "é",
        "日",
        "\u{feff}",
        "\u{a0}",
        "2.1 ",
        "2. ",
        "Epic ",
        "[P] ",
        "needs: none",
        "verify: `",
        "`",
        "[",
        "]",
        ":",
        "Deploy to x",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..30)
        .prop_map(|pieces| pieces.concat())
}

/// `text` with every box emptied.
fn without_marks(text: &str) -> String {
    let any_box = ralph_core::regex!(r"\[[^\[\]a-wyzA-Z0-9\r\n]{0,7}\]");
    any_box.replace_all(text, "[]").into_owned()
}

proptest! {
    #![proptest_config(Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_tick_closes_its_own_task_and_changes_only_marks(
        text in markdown(),
        choice in any::<prop::sample::Index>(),
    ) {
        let Ok(plan) = Checklist::parse("PRD.md", &text) else {
            return Ok(());
        };
        // Neither may panic, whatever the plan.
        plan.lint(false);
        plan.units();

        let chosen = choice.get(&plan.tasks);
        let ticked = plan.ticked(|task| task.id == chosen.id).remove(0).text;
        prop_assert_eq!(without_marks(&ticked), without_marks(&text));

        let after = Checklist::parse("PRD.md", ticked).unwrap();
        prop_assert_eq!(after.tasks.len(), plan.tasks.len());
        for (old, new) in plan.tasks.iter().zip(&after.tasks) {
            let is_closed = old.id == chosen.id && old.manual_steps.is_empty();
            prop_assert_eq!(new.done, old.done || is_closed);
        }
    }

    #[test]
    fn any_text_is_read_or_refused(text in ".{0,60}", cut in 0..120_usize) {
        let json = r#"{"userStories":[{"id":"A","title":"a","passes":false,"dependsOn":[],"subtasks":[{}]},{"title":"b"}]}"#;
        let (before, after) = json.split_at(cut.min(json.len()));
        let damaged = [
            ("a.md", format!("- [{text}")),
            ("a.json", format!("{before}{text}{after}")),
        ];
        for (name, content) in damaged {
            match Checklist::parse(name, content) {
                Ok(plan) => prop_assert!(!plan.tasks.is_empty()),
                Err(faults) => prop_assert!(!faults.0.is_empty()),
            }
        }
    }
}
