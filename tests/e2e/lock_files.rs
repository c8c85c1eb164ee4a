//! Tasks that share only a manifest, and the conflicts in its lock file.

use crate::world::{World, has, lacks};

const PLAN: &str = "\
- [ ] T1 Use apple
  - needs: none
  - kind: chore
  - files: Cargo.toml, Cargo.lock, package.json
- [ ] T2 Use pear
  - needs: none
  - kind: chore
  - files: Cargo.toml, Cargo.lock, package.json
";

/// Each task runs `add` with the name of its package, once both have started.
pub fn run_both(world: &World, add: &str) {
    world.agent(&format!(
        r#"
        [ "$RALPH_ROLE" != repair ] || {{ echo '{{"blocked": "An agent was asked."}}'; exit; }}
        until [ "$(grep -c build "$WORLD/ledger")" = 2 ]; do sleep 0.02; done
        name=${{RALPH_TASK_TITLE#Use }}
        {add}
        "#
    ));
}

pub fn crates() -> World {
    let world = World::shell(PLAN);
    world.sh(r#"
        for name in apple pear; do cargo new -q --lib --vcs none $name; done
        printf '[package]\nname = "shop"\nedition = "2024"\n[workspace]\nexclude = ["apple", "pear"]\n' > Cargo.toml
        printf '[dependencies]\n#apple\n\n\n#pear\n' >> Cargo.toml
        touch src/lib.rs && cargo generate-lockfile -q && git add -A && git commit -qm Crates"#);
    world
}

pub const ADD_CRATE: &str = r#"
    sed "s/^#$name/$name = { path = '$name' }/" Cargo.toml > new && mv new Cargo.toml
    cargo update -q --workspace"#;

#[test]
fn cargo_resolves_a_conflict_in_its_lock_file() {
    let world = crates();
    run_both(&world, ADD_CRATE);
    world
        .ralph("exec --check 'cargo metadata --locked'")
        .exits(0);
    has(&world.landed("Cargo.lock"), " \"apple\",\n \"pear\",");
}

#[test]
fn a_change_that_the_tool_would_undo_is_left_to_an_agent() {
    let world = crates();
    run_both(
        &world,
        &format!("{ADD_CRATE}\necho \"# pinned-by-$name\" >> Cargo.lock"),
    );
    world.ralph("exec").exits(1).says("An agent was asked.");
}

#[test]
fn a_removal_that_the_tool_would_undo_is_left_to_an_agent() {
    let world = crates();
    // Cargo writes this comment again.
    run_both(
        &world,
        &format!("{ADD_CRATE}\ngrep -v '^#' Cargo.lock > new && mv new Cargo.lock"),
    );
    world.ralph("exec").exits(1).says("An agent was asked.");
}

#[test]
fn npm_resolves_a_conflict_in_its_lock_file() {
    let world = World::shell(PLAN);
    world.sh(r#"
        for name in apple pear; do
            mkdir $name && echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" > $name/package.json
        done
        printf '{"dependencies": {\n"z": "file:z"},\n\n"name": "shop",\n\n"devDependencies": {\n"y": "file:z"}}\n' > package.json
        mkdir z && echo '{"version": "1.0.0"}' > z/package.json
        npm install --package-lock-only --offline && git add -A && git commit -qm Packages"#);
    run_both(
        &world,
        r#"
        case $name in apple) near=z ;; *) near=y ;; esac
        sed "s|^\"$near\"|\"$name\": \"file:$name\", &|" package.json > new && mv new package.json
        npm install --package-lock-only --offline"#,
    );
    world.ralph("exec").exits(0);
    let logs = ["T1", "T2"].map(|id| world.ralph(&format!("logs --task {id}")).text);
    has(&logs.concat(), "$ npm install --package-lock-only");
    let lock = world.landed("package-lock.json");
    has(&lock, "node_modules/apple");
    has(&lock, "node_modules/pear");
    lacks(&lock, "<<<");
}
