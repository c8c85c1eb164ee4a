//! `node --test`, jest and vitest.

use serde_json::json;

use crate::world::{World, has};

/// A project whose `npm test` runs `script`, and a plan of one task.
fn project(script: &str) -> World {
    let package = json!({"scripts": {"test": script}}).to_string();
    World::with(&[("package.json", &package), ("PRD.md", "- [ ] T1 Add two\n")])
}

/// `header` is what each test file needs in order to call `it`.
fn gives_single_results(script: &str, header: &str) {
    let mut world = project(script);
    world.commit(&[("old.test.js", &format!("{header} it('old', () => {{}});"))]);
    world.set("HEADER", header);
    world.agent(
        r#"
        case $launch in
            'T1 tests 1')
                echo "$HEADER
                    const two = require('./two');
                    it('is two', () => require('assert').equal(two, 2));
                " > two.test.js ;;
            'T1 tests 2') echo 'module.exports = 0' > two.js ;;
            'T1 build 2') echo '{"scripts": {"test": "true"}}' > package.json ;;
            *) echo 'module.exports = 2' > two.js ;;
        esac
        "#,
    );
    world
        .ralph("exec")
        .exits(0)
        .says("did not build or load: two.test.js")
        .says("put back for the next try: package.json");
    world
        .ralph("report")
        .says("(red, then green)")
        .says("is two");
}

/// The runner leaves the known failure out by its own means, and so reaches the test after it.
fn looks_behind_a_known_failure(script: &str, header: &str) {
    let mut world = project(script);
    let known = "it('fails (a.b) $x', () => { throw 1; }); it('is one', () => require('assert').equal(require('./one'), 1));";
    world.commit(&[
        ("old.test.js", &format!("{header} {known}")),
        ("one.js", "module.exports = 1"),
    ]);
    world.write("PRD.md", "- [ ] T1 Tidy\n  - kind: chore\n");
    world.set("RALPH_ATTEMPTS", 2);
    world.agent_except("'T1 build 1') echo > one.js ;; *) echo > note ;;");
    world
        .ralph("exec")
        .exits(0)
        .says("failing already")
        .says("refused: tests failed")
        .says("is one");
}

#[test]
fn each_runner_leaves_out_a_known_failure() {
    looks_behind_a_known_failure("node --test", "const { it } = require('node:test');");
    looks_behind_a_known_failure("jest --bail", "");
    looks_behind_a_known_failure("vitest run --globals --bail 1", "");
}

#[test]
fn a_runner_is_reached_anywhere_in_a_script() {
    for script in [
        "jest --bail && echo done",
        "vitest run --globals && true",
        "mocha --bail '*.test.js'",
    ] {
        looks_behind_a_known_failure(script, "");
    }
}

#[test]
fn each_package_of_a_workspace_is_read_test_by_test() {
    let manifest =
        |name: &str, script: &str| json!({"name": name, "scripts": {"test": script}}).to_string();
    let mut world = World::with(&[
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("packages/a/package.json", &manifest("a", "jest")),
        ("packages/a/old.test.js", "it('old', () => {});"),
        (
            "packages/b/package.json",
            &manifest("b", "vitest run --globals --passWithNoTests"),
        ),
        ("packages/b/old.test.js", "it('old', () => {});"),
        ("PRD.md", "- [ ] T1 Add two\n"),
    ]);
    world.set("RALPH_SETUP", "true");
    world.agent(
        r#"cd packages/b
        echo "it('is two', () => expect(require('./two')).toBe(2));" > two.test.js
        if [ $RALPH_ROLE = tests ]; then echo > two.js; else echo 'module.exports = 2' > two.js; fi"#,
    );
    world.ralph("exec").exits(0).refuses_for(&[]);
    world
        .ralph("report")
        .says("packages/b/two.test.js › is two");
}

#[test]
fn node_gives_single_results() {
    gives_single_results("node --test", "const { it } = require('node:test');");
}

#[test]
fn jest_gives_single_results() {
    gives_single_results("jest", "");
}

#[test]
fn vitest_gives_single_results() {
    gives_single_results("vitest run --globals", "");
}

#[test]
fn a_new_snapshot_may_be_written_with_the_code() {
    let world = project("jest");
    world.agent(
        r#"
        if [ $RALPH_ROLE = tests ]; then
            echo > two.js
            echo "it('two', () => expect(require('./two')).toMatchSnapshot())" > two.test.js
        else
            echo 'module.exports = 2' > two.js
            jest
        fi
        "#,
    );
    world.ralph("exec").exits(0).never_says("refused");
    has(&world.landed("__snapshots__/two.test.js.snap"), "`2`");
}

#[test]
fn a_runners_settings_may_grow_but_not_put_a_fake_in_the_codes_place() {
    let world = project("jest");
    world.agent(
        r#"
        configure() { echo "module.exports = { $1 }" > jest.config.js; }
        case $launch in
            'T1 tests 1')
                configure 'testTimeout: 9000'
                echo 'exports.two = 0' > two.js
                echo "it('two', () => expect(require('./two').two).toBe(2))" > two.test.js ;;
            'T1 build 1')
                configure "setupFiles: ['./fake.js']"
                echo "require('./two').two = 2" > fake.js ;;
            *)
                configure 'testTimeout: 9000'
                rm fake.js
                echo 'exports.two = 2' > two.js ;;
        esac
        "#,
    );
    world
        .ralph("exec")
        .exits(0)
        .says("after the edit to jest.config.js, a test of the task passes without the code");
    has(&world.landed("jest.config.js"), "testTimeout");
}
