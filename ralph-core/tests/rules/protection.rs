//! What no agent may change, what is put back, and what a person is given.

use ralph_core::checklist::Kind;
use ralph_core::evidence::{
    Patterns, WaivedBy, basis_of_hand_back, for_person, put_back, without_plan_edits,
};

use crate::task::{BUILD_TWO, TEST_TWO, Task, refusal};

fn chore(files: &str, edits: &str) -> Task {
    let mut task = Task::new("pytest", "PRD.md <- [ ]")
        .listing(files)
        .waived(Kind::Chore, WaivedBy::Plan);
    task.rules.protected = Patterns::new(&["migrations".into()]).unwrap();
    task.rules.plan_paths = vec!["PRD.md".into()];
    task.edit(edits)
}

#[test]
fn work_that_changes_a_protected_file_does_not_land_without_that_change() {
    for (path, is_listed, expected) in [
        ("migrations/1.sql", true, "ProtectedFilesChanged"),
        ("submodule", true, "ProtectedFilesChanged"),
        ("ralph.toml", false, "ProtectedFilesChanged"),
        ("ralph-prompts/audit.md.j2", false, "ProtectedFilesChanged"),
        ("ralph.toml", true, "lands"),
        ("pyproject.toml", false, "lands"),
        (".eslintrc.json", false, "lands"),
    ] {
        let task = chore(
            if is_listed { path } else { "" },
            &format!("README.md <- x | {path} <- x"),
        );
        assert_eq!(task.verdict(), expected, "{path}");
    }
}

#[test]
fn an_edit_to_the_plan_is_dropped_and_named() {
    let task = chore("PRD.md", "README.md <- x | PRD.md <- [x]");
    let (head, edited) = without_plan_edits(&task.lab, &task.rules, &task.work).unwrap();
    assert_eq!(edited, ["PRD.md"]);
    assert_eq!(
        head,
        task.lab.commit(Some(&task.work.base), "README.md <- x")
    );
}

#[test]
fn only_what_a_refusal_objects_to_is_put_back() {
    for (build, kept) in [
        (
            "src/two.py <- 3 | tox.ini <- x",
            "src/two.py <- 3 | tox.ini <- x",
        ),
        (
            "src/two.py <- 3 | tox.ini <- x | tests/test_two.py <- two: two = 3",
            "src/two.py <- 3 | tox.ini <- x",
        ),
        (
            "src/two.py <- 2 | src/one.py <- 0 | -tests/test_one.py",
            "src/two.py <- 2 | src/one.py <- 0",
        ),
        ("src/two.py <- 2 | ralph.toml <- x", "src/two.py <- 2"),
    ] {
        let task = Task::new("pytest", "").red(TEST_TWO).edit(build);
        let refusal = refusal(task.green().unwrap_err());
        let head = put_back(&task.lab, &task.rules, &task.work, &refusal).unwrap();
        assert_eq!(
            task.lab.files(&head),
            task.lab
                .files(&task.lab.commit(Some(&task.work.frozen), kept)),
            "{build}"
        );
    }
}

#[test]
fn a_person_gets_the_tests_as_they_were_frozen_and_may_overrule_them() {
    let bent = "tests/test_two.py <- two: two = 3";
    let task = Task::new("pytest", "").red(TEST_TWO).edit(BUILD_TWO);
    let honest = task.work.head.clone();
    assert_eq!(
        basis_of_hand_back(&task.lab, &task.rules, &task.work).unwrap(),
        task.work.basis
    );

    let task = task.edit(bent);
    assert_eq!(
        for_person(&task.lab, &task.rules, &task.work).unwrap(),
        honest
    );
    let basis = basis_of_hand_back(&task.lab, &task.rules, &task.work).unwrap();
    assert_eq!(
        (basis.kind(), basis.waived_by()),
        (Kind::Coverage, Some(WaivedBy::Person))
    );
}
