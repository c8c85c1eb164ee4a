//! If the tests pass in the user's checkout, they pass in a worktree.

use crate::world::{BRANCH, World, lacks};

const APPLE: &str = "- [ ] Build apple\n";

/// The check passes in the checkout and under Ralph, and only the task's own files land.
#[track_caller]
fn passes_under_ralph(world: &World, check: &str) {
    world.commit(&[("tests/needs.sh", check)]);
    world.sh("sh test.sh");
    world.ralph("exec").exits(0).refuses_for(&[]);
    assert_eq!(
        world.git(&format!("show --format= --name-only {BRANCH}")),
        "PRD.md\nsrc/apple.sh\ntests/apple.sh\n"
    );
}

#[test]
fn ignored_files_come_by_name_folder_pattern_list_or_as_instructions() {
    let world = World::shell(APPLE);
    world.commit(&[
        (".gitignore", "made/\n*.local\nAGENTS.md\n"),
        (".worktreeinclude", "listed.local"),
    ]);
    let files = "made/deep/a src/b.local listed.local src/AGENTS.md";
    for file in files.split(' ').chain(["other.local"]) {
        world.write(file, "");
    }
    world.configure("copy = ['made', 'src/*.local']");
    passes_under_ralph(
        &world,
        &format!(r#"cat {files} && [ -z "$RALPH_SLOT" -o ! -e other.local ]"#),
    );
}

#[test]
fn the_secrets_of_a_copied_file_are_hidden_and_never_land() {
    let world = World::shell(APPLE);
    world.commit(&[(".gitignore", ".env")]);
    world.write(".env", "export API_KEY='dummy-0123456789'\n");
    world.configure("copy = ['.env']");
    world.agent("honest; cat .env; cp .env settings");
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("settings adds a secret");
    lacks(
        &world.sh("cat .git/ralph/*/logs/*; git log -p --all"),
        "dummy-",
    );
}

#[test]
fn a_package_beside_the_repository_is_there_without_its_secrets() {
    let world = World::shell(APPLE);
    for file in ["core/package.json", "core/.env", "unnamed/package.json"] {
        world.write(&format!("../{file}"), "text");
    }
    world.commit(&[(
        "package.json",
        r#"{"dependencies": {"core": "file:../core"}}"#,
    )]);
    world.configure("setup = ''");
    let rest_is_hidden = "! grep -qs text ../core/.env ../unnamed/package.json";
    passes_under_ralph(
        &world,
        &format!(r#"cat ../core/package.json && {{ [ -z "$RALPH_SLOT" ] || {rest_is_hidden}; }}"#),
    );
}

#[test]
fn an_editable_install_leads_to_the_worktrees_code() {
    let mut world = World::shell(APPLE);
    world.commit(&[("libs/shop.py", ""), (".gitignore", ".venv\n__pycache__")]);
    world.sh(r#"python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo "$OLDPWD/libs" > shop.pth"#);
    let path = format!("{}/.venv/bin:{}", world.repo.display(), world.env["PATH"]);
    world.set("PATH", path);
    passes_under_ralph(
        &world,
        r#"python3 -c 'import os, shop; assert shop.__file__.startswith(os.getcwd())'"#,
    );
}

#[test]
fn no_variable_is_set_that_a_test_may_heed() {
    passes_under_ralph(&World::shell(APPLE), r#"[ -z "$CI$NO_COLOR" ]"#);
}

#[test]
fn a_worktree_keeps_to_the_sparse_cone_and_deletes_nothing_outside_it() {
    let world = World::shell(APPLE);
    world.commit(&[("huge/data", "")]);
    world.git("sparse-checkout set src tests");
    passes_under_ralph(
        &world,
        r#"[ ! -e huge ] && ! git status --short | grep huge"#,
    );
    assert_eq!(world.landed("huge/data"), "");
}

#[test]
fn only_the_submodules_in_use_are_there_at_any_depth() {
    let world = World::shell(APPLE);
    world.sh(r#"git config --global protocol.file.allow always
        for name in inner outer unused; do
            git init -q ../$name; (cd ../$name; echo > $name; git add .; git commit -m Start)
        done
        (cd ../outer; git submodule add ../inner inner; git commit -m Nest)
        git submodule add ../outer outer; git submodule add ../unused unused
        git commit -m Submodules; git submodule update --init --recursive
        git submodule deinit unused; rm -rf ../inner ../outer ../unused .git/modules/unused"#);
    passes_under_ralph(&world, "cat outer/inner/inner && [ ! -e unused/unused ]");
}

#[test]
fn a_submodules_forged_settings_are_never_obeyed() {
    let world = World::shell(APPLE);
    world.sh(
        "git init -q ../lib; (cd ../lib; echo > file; git add .; git commit -m Start)
        git -c protocol.file.allow=always submodule add ../lib lib; git commit -m Submodule",
    );
    let forge = r#"[ -n "$RALPH_SLOT" ] || exit 0
        cd lib; cp -R "$(git rev-parse --absolute-git-dir)" ../.forged; rm .git; mv ../.forged .git
        git config -f .git/config --unset core.worktree
        git config filter.own.smudge "touch '$WORLD/escaped'; cat"
        echo '* filter=own' > .git/info/attributes; rm file"#;
    passes_under_ralph(&world, forge);
    assert!(!world.is_noted("escaped"));
}

#[test]
fn what_only_the_checkout_has_is_named_by_a_run_and_by_the_doctor() {
    for (check, cure) in [
        (". ./.env", r#"copy = [".env"]"#),
        (
            r#"[ ! -e .env ] || . ./.env; [ "$RATE" = 2 ]"#,
            r#"copy = [".env"]"#,
        ),
        ("cat made/types", r#"copy = ["made"]"#),
        ("cat new.txt", "new.txt is in no commit"),
    ] {
        let world = World::shell(APPLE);
        world.commit(&[(".gitignore", ".env\nmade"), ("tests/needs.sh", check)]);
        for file in [".env", "made/types", "new.txt"] {
            world.write(file, "RATE=2\n");
        }
        world.sh("sh test.sh");
        world.ralph("doctor").exits(1).says(cure);
        world.ralph("exec").exits(1).says(cure).never_says("--mend");
    }
}

#[test]
fn the_doctor_runs_the_checks_and_leaves_nothing_behind() {
    let world = World::shell(APPLE);
    world
        .ralph("doctor")
        .exits(0)
        .says("only their exit code: sh test.sh");
    world.commit(&[("tests/red.sh", "false")]);
    world.ralph("doctor").exits(1).says("FAILED tests/red.sh");
    assert_eq!(world.git("worktree list").lines().count(), 1);
    world.ralph("status").says("no runs");
}

#[test]
fn a_branch_called_ralph_is_no_obstacle() {
    let world = World::shell(APPLE);
    world.git("branch ralph");
    world.ralph("exec").exits(0).says("ralph-prd");
    world.ralph("merge").exits(0);
}
