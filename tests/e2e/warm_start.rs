//! New worktrees, which start with what the first checks installed and compiled.

#[cfg(target_os = "linux")]
use crate::world::lacks;
use crate::world::{World, has};

fn logs(world: &World) -> String {
    world.sh("cat .git/ralph/*/logs/*")
}

#[test]
fn npm_installs_once_for_all_worktrees_and_again_for_a_new_manifest() {
    let world = World::shell(
        "- [ ] T1 Build apple\n  - needs: none\n- [ ] T2 Build pear\n  - needs: none\n\
         - [ ] T3 Drop the package\n  - needs: T1, T2\n  - kind: chore\n",
    );
    world.sh(r#"
        mkdir -p ../tool/vendor && cd ../tool && touch vendor/part.js
        echo '{"name": "tool", "version": "1.0.0", "bin": "tool.sh"}' > package.json
        printf '#!/bin/sh\n' > tool.sh && npm pack -s --pack-destination "$OLDPWD" && cd "$OLDPWD"
        echo node_modules > .gitignore && echo '{}' > package.json
        npm install -s --offline ./tool-1.0.0.tgz
        echo node_modules/.bin/tool > tests/tool.sh
        git add . :!PRD.md && git commit -qm Tool"#);
    world.agent_except(
        "T3*) echo '{}' > package.json && npm install --offline --package-lock-only ;;
        *) node_modules/.bin/tool && honest ;;",
    );
    world
        .ralph("exec --attempts 1")
        .exits(1)
        .says("2 of 3 done");
    has(&logs(&world), "FAILED tests/tool.sh");
    assert_eq!(logs(&world).matches("$ npm ci").count(), 1);
}

#[test]
fn a_copied_python_environment_imports_the_code_of_its_own_worktree() {
    let world = World::with(&[
        (".gitignore", ".venv\n"),
        ("requirements.txt", "./wheels/runner-1-py3-none-any.whl\n"),
        ("src/shop.py", "def one(): return 1\n"),
        ("PRD.md", "- [ ] T1 Return two\n  - kind: chore\n"),
    ]);
    // The set-up command is Ralph's own choice, but what it runs stands in for an editable install.
    world.program(
        "python3",
        &format!(
            r#"[ "$2" = venv ] || exec {python} "$@"
            {python} -m venv --without-pip .venv
            printf '#!/bin/sh\n' > .venv/bin/pip && chmod +x .venv/bin/pip
            cd .venv/lib/*/site-packages && touch pip.py
            echo "import sys; sys.path.append('$OLDPWD/src')" > finder.py
            echo 'import finder' > finder.pth"#,
            python = world
                .sh("python3 -c 'import sys; print(sys._base_executable)'")
                .trim()
        ),
    );
    world.agent(
        r#"
        echo 'def one(): return 2' > src/shop.py
        .venv/bin/python -c 'import shop; print(shop.__file__, shop.one())' > "$WORLD/imported"
        echo "$PWD" > "$WORLD/folder""#,
    );
    world
        .ralph(r#"exec --check '.venv/bin/python -c "import shop"'"#)
        .exits(0);
    let own = format!("{}/src/shop.py 2\n", world.noted("folder").trim());
    assert_eq!(world.noted("imported"), own);
    assert_eq!(logs(&world).matches("-m venv").count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn cargo_compiles_a_dependency_once_and_the_project_anew() {
    let world = World::empty();
    world.sh(r#"
        cargo new -q --lib --vcs git ../part && git -C ../part add . && git -C ../part commit -qm Part
        cargo init -q --lib --name shop && cargo add -q --git "file://$WORLD/part" part
        echo 'pub const NAME: &str = "old";' > src/lib.rs
        echo 'fn main() { println!("it is {}", shop::NAME); }' > src/main.rs
        cargo fetch -q && git add . && git commit -qm Shop"#);
    world.write("PRD.md", "- [ ] T1 Rename it\n  - kind: chore\n");
    world.agent("sed -i s/old/new/ src/lib.rs && cargo run > log 2>&1; cat log; rm log");
    let settings = "../home/.config/ralph/config.toml";
    // The agent is confined, as the checks are.
    let confined = world.read(settings).replace(
        "sandbox = false",
        &format!("writable = ['{}']", world.root.display()),
    );
    world.write(settings, &confined);
    world.ralph("exec --check 'cargo run'").exits(0);
    let of_task = world.ralph("logs --task T1").text;
    has(&of_task, "it is new");
    lacks(&of_task, "it is old");
    assert_eq!(logs(&world).matches("Compiling part").count(), 1);
}
