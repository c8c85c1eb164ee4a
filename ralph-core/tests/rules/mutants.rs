//! Faults are put into changed lines alone, in each language.

use ralph_core::evidence::{mutants_of, try_mutants};

use crate::task::{TEST_TWO, Task};

fn mutated(path: &str, old: &str, new: &str) -> Vec<String> {
    let mutants = mutants_of(&path.into(), old, new);
    mutants
        .iter()
        .map(|mutant| {
            mutant
                .describe(new)
                .split_once(": ")
                .unwrap()
                .1
                .replace('`', "")
        })
        .collect()
}

#[test]
fn each_language_has_its_operators_values_conditions_and_calls() {
    let with_parentheses = [
        "(a < b) became (!(a < b))",
        "< became <=",
        "f(true); became {}",
        "true became false",
        "+= became -=",
        "1 became 2",
    ];
    for (path, source, expected) in [
        ("a.js", "if (a < b) { f(true); n += 1; }", with_parentheses),
        (
            "a.ts",
            "function g(a: number) { if (a < b) { f(true); n += 1; } }",
            with_parentheses,
        ),
        (
            "a.tsx",
            "const x = <b/>; if (a < b) { f(true); n += 1; }",
            with_parentheses,
        ),
        (
            "A.java",
            "class A { List<B> g() { if (a < b) { f(true); n += 1; } } }",
            with_parentheses,
        ),
        (
            "a.rs",
            "fn g() -> Vec<u8> { if a < b { f(true); n += 1; } }",
            [
                "a < b became !(a < b)",
                "< became <=",
                "f(true); became {}",
                "true became false",
                "+= became -=",
                "1 became 2",
            ],
        ),
        (
            "a.go",
            "package a\nfunc g() { if a < b { f(true); n += 1 } }",
            [
                "a < b became !(a < b)",
                "< became <=",
                "f(true) became {}",
                "true became false",
                "+= became -=",
                "1 became 2",
            ],
        ),
        (
            "a.py",
            "if a not in b:\n    f(True)\n    n += 1\n",
            [
                "a not in b became not (a not in b)",
                "not in became in",
                "f(True) became pass",
                "True became False",
                "+= became -=",
                "1 became 2",
            ],
        ),
    ] {
        assert_eq!(mutated(path, "", source), expected, "{path}");
    }
}

#[test]
fn old_lines_comments_strings_and_inline_tests_are_left_alone() {
    let old = "fn a() -> u8 { 1 }\n";
    let new = format!(
        "{old}// 3 + 4\nfn b() -> (&str, u8) {{ (\"5 < 6\", 7) }}\n#[test]\nfn t() {{ check(8); }}\n"
    );
    assert_eq!(mutated("a.rs", old, &new), ["7 became 8"]);
    assert_eq!(mutated("a.sh", "", "echo $((1 + 2))"), [""; 0]);
}

#[test]
fn a_mutant_that_the_tasks_tests_miss_survives() {
    let task = Task::new("pytest", "")
        .red(TEST_TWO)
        .edit("src/two.py <- 2; 7; 8; 9");
    let gate = task.gate().unwrap();
    let whole_runs = task.lab.whole_runs();

    let report = try_mutants(&gate, 2, &|| true).unwrap();
    assert_eq!(report.tried, 2);
    assert_eq!(report.survivors, ["src/two.py:3: `8` became `9`"]);
    assert_eq!(task.lab.whole_runs(), whole_runs);
    assert_eq!(try_mutants(&gate, 2, &|| false).unwrap().tried, 0);
}

#[test]
fn no_mutant_is_worth_a_run_of_the_whole_suite() {
    let task = Task::new("sh test.sh", "")
        .red(TEST_TWO)
        .edit("src/two.py <- 2");
    assert_eq!(
        try_mutants(&task.gate().unwrap(), 10, &|| true)
            .unwrap()
            .tried,
        0
    );
}
