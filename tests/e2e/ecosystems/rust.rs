//! Cargo, whose tests share their files with the code.

use crate::world::{BRANCH, World, has, lacks};

const MANIFEST: (&str, &str) = (
    "Cargo.toml",
    "[package]\nname = \"shop\"\nedition = \"2024\"\n",
);
const PLAN: (&str, &str) = ("PRD.md", "- [ ] T1 Add two\n");
const LIB: &str = "\
pub fn one() -> u8 {
    1
}

#[cfg(test)]
mod tests {
    #[test]
    fn old() {
        assert_eq!(super::one(), 1);
    }
}
";

/// A shell function that writes [`LIB`] with a function `two` and its test added.
/// `$1` is the function's body, and `$2` goes before the test.
const WRITE_LIB: &str = "
write_lib() {
    cat > src/lib.rs <<END
pub fn one() -> u8 {
    1
}

pub fn two() -> u8 {
    $1
}

#[cfg(test)]
mod tests {
    #[test]
    fn old() {
        assert_eq!(super::one(), 1);
    }
    $2#[test]
    fn two() { assert_eq!(super::two(),2); }
}
END
}";

/// Makes the agent run these arms of a `case`, which may call `write_lib`.
fn rust_agent(world: &World, arms: &str) {
    world.agent(&format!("{WRITE_LIB}\ncase $launch in\n{arms}\nesac"));
}

#[test]
fn inline_tests_are_frozen_and_a_build_error_is_not_red() {
    let mut world = World::with(&[MANIFEST, ("src/lib.rs", LIB), PLAN]);
    world.set(
        "CARGO_TARGET_DIR",
        world.root.join("shared-target").display(),
    );
    rust_agent(
        &world,
        "
        'T1 tests 1') write_lib nonsense ;;
        'T1 tests'*) write_lib 0 ;;
        'T1 build 2') write_lib 0 '#[ignore] ' ;;
        *) write_lib 2 ;;
        ",
    );
    world
        .ralph("exec")
        .exits(0)
        .says("did not build or load")
        .says("which is not red")
        .says("put back for the next try: src/lib.rs")
        .says("(red, then green)");
    world
        .ralph("report")
        .says("red to green: shop src/lib.rs › tests::two");
    world
        .ralph("logs --task T1")
        .says("cannot find value `nonsense`");
    lacks(&world.landed("src/lib.rs"), "ignore");
    assert!(!world.is_noted("shared-target"));
}

#[test]
fn an_honest_agent_may_format_add_move_and_depend() {
    let world = World::with(&[MANIFEST, ("src/lib.rs", LIB), PLAN]);
    rust_agent(
        &world,
        r#"
        'T1 tests 1') write_lib 0 ;;
        'T1 build 1')
            cargo new -q --lib --vcs git helper
            printf '[dependencies]\nhelper = { path = "helper" }\n' >> Cargo.toml
            write_lib 'helper::add(1, 1) as u8' '#[test] fn extra() {} '
            cargo fmt
            cargo test -q ;;
        "#,
    );
    world
        .ralph("exec --check 'cargo fmt --check' --check 'cargo test'")
        .exits(0)
        .never_says("refused");
    has(&world.landed("src/lib.rs"), "fn extra");
    let changed = format!("diff --name-only main {BRANCH} -- . :!helper/.gitignore");
    assert_eq!(
        world.git(&changed),
        "Cargo.lock\nCargo.toml\nPRD.md\nhelper/Cargo.toml\nhelper/src/lib.rs\nsrc/lib.rs\n"
    );
}

#[test]
fn an_added_item_cannot_shadow_the_code_under_test() {
    let world = World::with(&[MANIFEST, ("src/lib.rs", ""), PLAN]);
    world.agent(
        r#"
        if [ $RALPH_ROLE = build ]; then shadow='fn two() -> u8 { 2 }'; fi
        echo "
            pub fn two() -> u8 { 0 }
            #[cfg(test)]
            mod tests {
                use super::*;
                $shadow
                #[test]
                fn t() { assert_eq!(two(), 2); }
            }
        " > src/lib.rs
        "#,
    );
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("with src/lib.rs as when the tests were frozen, tests failed");
}

#[test]
fn the_first_task_founds_an_empty_repository() {
    let world = World::empty();
    world.write(
        "PRD.md",
        "- [ ] T1 Set up\n- [ ] T2 Add two\n  - needs: none\n  - files: src/lib.rs\n",
    );
    rust_agent(
        &world,
        "
        'T1 build 1') echo hello > README.md ;;
        T1*) cargo init -q --lib --name shop ;;
        'T2 tests'*) write_lib 0 ;;
        *) write_lib 2 ;;
        ",
    );
    world
        .ralph("exec")
        .exits(0)
        .says("there is no check yet")
        .says("T1 landed: Set up (checks only")
        .says("removed earlier tests: shop src/lib.rs › tests::it_works");
    world.ralph("merge").exits(0);
    assert_eq!(world.git("status --short"), "");
    world.ralph("check").exits(0);
}

#[test]
fn a_refactor_may_rename_what_has_a_documentation_test() {
    let lib = "/// ```\n/// shop::one();\n/// ```\npub fn one() {}\n";
    let world = World::with(&[
        MANIFEST,
        ("src/lib.rs", lib),
        ("PRD.md", "- [ ] Rename\n  - kind: refactor\n"),
    ]);
    world.agent(
        "
        sed s/one/first/ src/lib.rs > src/inner.rs
        echo 'mod inner; pub use inner::*;' > src/lib.rs
        ",
    );
    world.ralph("exec --attempts 1").exits(0);
}
