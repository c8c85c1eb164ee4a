//! Each kind of project gets its commands, and each runner is made to report every test.

use std::collections::BTreeMap;

use ralph_core::checks::Check;
use ralph_core::ecosystem::{Commands, Pick, Variable, detect, is_dependency_file};

const PACKAGE: (&str, &str) = (
    "package.json",
    r#"{"scripts": {"test": "tsc && jest"}, "devDependencies": {"jest": "30"}}"#,
);

fn detected(files: &[(&str, &str)]) -> Commands {
    detect(&files.iter().copied().collect::<BTreeMap<_, _>>())
}

#[test]
fn each_kind_of_project_gets_its_commands() {
    let pip = "python3 -m venv .venv && .venv/bin/pip install -q pytest -r requirements.txt";
    let makefile = ("Makefile", "all:\ntest: all\n");
    for (files, check, setup) in [
        (&[("Cargo.toml", "")][..], "cargo test --workspace", None),
        (&[("go.mod", ""), makefile], "go test ./...", None),
        (
            &[PACKAGE],
            "npm test",
            Some("npm install --no-package-lock"),
        ),
        (
            &[PACKAGE, ("package-lock.json", "")],
            "npm test",
            Some("npm ci"),
        ),
        (
            &[PACKAGE, ("pnpm-lock.yaml", "")],
            "pnpm test",
            Some("pnpm install --frozen-lockfile"),
        ),
        (
            &[PACKAGE, ("yarn.lock", "")],
            "yarn test",
            Some("yarn install --frozen-lockfile"),
        ),
        (
            &[PACKAGE, ("bun.lock", "")],
            "bun run test",
            Some("bun install --frozen-lockfile"),
        ),
        (
            &[("pyproject.toml", ""), ("uv.lock", "")],
            "uv run pytest",
            Some("uv sync"),
        ),
        (
            &[("tests/test_a.py", ""), ("uv.lock", "")],
            "uv run pytest",
            Some("uv sync"),
        ),
        (&[("requirements.txt", "")], "pytest", Some(pip)),
        (&[makefile], "make test", None),
        (
            &[("pom.xml", ""), ("mvnw", ""), ("build.gradle", "")],
            "./mvnw -B test",
            None,
        ),
        (
            &[("settings.gradle.kts", ""), ("gradlew", "")],
            "./gradlew test",
            None,
        ),
        (&[("spec/a_spec.rb", "")], "rspec", None),
        (
            &[
                ("composer.json", "phpunit/phpunit"),
                ("phpunit.xml.dist", ""),
            ],
            "vendor/bin/phpunit",
            Some("composer install --no-interaction"),
        ),
        (&[("Shop.sln", "")], "dotnet test ./Shop.sln", None),
        (
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", "packages: [a]"),
            ],
            "pnpm --recursive --no-bail test",
            Some("pnpm install --no-lockfile"),
        ),
        (
            &[
                ("uv.lock", ""),
                (
                    "pyproject.toml",
                    "project.optional-dependencies.tests = []\ndependency-groups.test = []",
                ),
            ],
            "uv run pytest",
            Some("uv sync --group test --extra tests"),
        ),
        (
            &[
                (
                    "pyproject.toml",
                    "[dependency-groups]\ntest = ['a>1', {include-group = 'b'}]\nb = ['c']",
                ),
                (
                    "tox.ini",
                    "[testenv]\ndeps =\n  d\n  py27: e\n  -r {toxinidir}/f\nsetenv = MODE=a b\n  X={envdir}\ncommands = g\n",
                ),
            ],
            "MODE='a b' pytest",
            Some("python3 -m venv .venv && .venv/bin/pip install -q pytest 'a>1' c d"),
        ),
        (
            &[(
                "pyproject.toml",
                "[tool.tox.env_run_base]\ndeps = ['six']\nset_env.A = '1'",
            )],
            "A=1 pytest",
            Some("python3 -m venv .venv && .venv/bin/pip install -q pytest six"),
        ),
        (
            &[
                ("poetry.lock", ""),
                ("pyproject.toml", "tool.poetry.group.test.optional = true"),
            ],
            "poetry run pytest",
            Some("POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install --with test"),
        ),
        (
            &[
                ("my web/package.json", PACKAGE.1),
                ("my web/src/a.test.js", ""),
                ("docs/go.mod", ""),
                ("docs/a_test.go", ""),
            ],
            "cd 'my web' && npm test",
            Some("(cd 'my web' && npm install --no-package-lock)"),
        ),
    ] {
        let commands = detected(files);
        assert_eq!(commands.checks, [check]);
        assert_eq!(commands.setup.as_deref(), setup);
    }
}

#[test]
fn a_project_of_two_kinds_gets_the_commands_of_both() {
    let commands = detected(&[
        PACKAGE,
        ("package-lock.json", ""),
        ("setup.cfg", ""),
        ("uv.lock", ""),
    ]);
    assert_eq!(commands.checks, ["npm test", "uv run pytest"]);
    assert_eq!(commands.setup.unwrap(), "npm ci && uv sync");
}

#[test]
fn the_placeholder_that_npm_writes_is_no_check() {
    let package = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_eq!(detected(&[("package.json", package)]), Commands::default());
}

#[test]
fn manifests_and_lock_files_are_what_an_install_depends_on() {
    for (path, expected) in [
        ("web/package.json", true),
        ("pnpm-lock.yaml", true),
        ("Cargo.lock", true),
        ("go.sum", true),
        ("ci/requirements-dev.txt", true),
        ("src/lock.rs", false),
    ] {
        assert_eq!(is_dependency_file(&path.into()), expected, "{path}");
    }
}

#[test]
fn runners_are_made_to_report_every_test() {
    let project = BTreeMap::from([PACKAGE]);
    // The check, what it becomes if it changes, and whether it then reports test by test.
    for (command, rewritten, is_runner) in [
        (
            "cargo fmt --check && cargo test -q a -- --nocapture",
            Some("cargo fmt --check && cargo test --no-fail-fast a --"),
            true,
        ),
        (
            "npm test",
            Some(
                r#"npm test -- --ci --watchAll=false --bail=0 --json --outputFile="$RALPH_REPORTS/jest-1.json" "#,
            ),
            true,
        ),
        ("python3 -m pytest -k 'a; b'", None, true),
        ("go test ./...", None, true),
        ("node --test", None, true),
        ("sh test.sh 2>&1 | tee log", None, false),
        ("grep -q 'cargo test' README.md", None, false),
        ("test -f docs/jest && grep -q pytest tox.ini", None, false),
    ] {
        let check = Check::new(command).instrument(&project, &Pick::All, "/reports");
        assert_eq!(check.command, rewritten.unwrap_or(command));
        assert_eq!(check.is_runner, is_runner, "{command}");
    }
}

#[test]
fn a_runner_behind_a_script_is_asked_through_a_variable_once() {
    let check =
        Check::new("make unit && make slow").instrument(&BTreeMap::new(), &Pick::All, "/reports");
    let is_options = |variable: &&Variable| matches!(variable, Variable::AppendOptions(..));
    let names = check
        .variables
        .iter()
        .filter(is_options)
        .map(|it| format!("{it:?}"));
    let names = Vec::from_iter(names);
    assert_eq!(names.len(), 2);
    assert!(names[0].contains("GOFLAGS") && names[1].contains("PYTEST_ADDOPTS"));
}

#[test]
fn each_runner_is_told_which_tests_to_run_and_a_name_stays_text() {
    let project = BTreeMap::from([
        PACKAGE,
        ("src/a.rs", "#[test] fn adds() {}"),
        ("a_test.go", "func TestAdds(t *testing.T) {}"),
    ]);
    let files = |path: &str| Pick::Files(vec![path.into()]);
    let except = |id: &str| Pick::Except(vec![id.into()]);
    for (command, pick, expected) in [
        (
            "cargo test",
            files("src/a.rs"),
            "cargo test --no-fail-fast -- adds",
        ),
        (
            "cargo test",
            except("shop src/lib.rs › a::adds"),
            "-- --skip a::adds",
        ),
        ("cargo test && pytest", files("test_a.py"), " : && pytest"),
        ("pytest", files("tests/test_a.py"), "-k test_a.py"),
        (
            "make test",
            except("t.py::test_a[$(x) y]"),
            "'--deselect=t.py::test_a[$(x) y]'",
        ),
        ("go test ./...", files("a_test.go"), "-run=^(TestAdds)$"),
        (
            "go test ./...",
            except("shop › TestAdds/small"),
            "-skip=^(TestAdds)$",
        ),
        (
            "dotnet test",
            except("Shop.A.Adds(n: 1)"),
            "FullyQualifiedName!=Shop.A.Adds",
        ),
        (
            "cd api && pytest",
            except("api/t.py::test_a"),
            "--deselect=t.py::test_a",
        ),
        ("cd api && pytest", files("web/test_a.py"), "cd api && : "),
        ("npm test", files("a b.test.js"), " './a b.test.js'"),
        ("npm test", except("a.test.js › $(x)"), r"-t '^"),
        (
            "node --test test/*.js",
            files("test/a.test.js"),
            "node --test ./test/a.test.js ",
        ),
    ] {
        let check = Check::new(command).instrument(&project, &pick, "/reports");
        let told = format!("{} {:?}", check.command, check.variables);
        assert!(told.contains(expected), "{told}");
    }
}

#[test]
fn ctest_goes_before_a_makefile_and_its_tests_are_switched_on() {
    let manifest = "option(SHOP_BUILD_TESTS \"Tests\" OFF)\nenable_testing()";
    let commands = detected(&[("CMakeLists.txt", manifest), ("Makefile", "test:\n")]);
    assert!(commands.checks[0].starts_with("cmake -S . -B .cmake-build -DSHOP_BUILD_TESTS=ON &&"));
}

#[test]
fn the_packages_of_each_manifest_are_named() {
    for (path, text, expected) in [
        (
            "Cargo.toml",
            "[target.x.dev-dependencies]\nnix = { features = ['fs'] }",
            Some("nix"),
        ),
        (
            "web/package.json",
            r#"{"scripts": {"a": "b"}, "devDependencies": {"pg": "8"}}"#,
            Some("pg"),
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = ['flask>=3']\n[dependency-groups]\ndev = ['ruff']",
            Some("flask ruff"),
        ),
        (
            "requirements.txt",
            "# web\nflask==3\n-r more.txt",
            Some("flask"),
        ),
        (
            "go.mod",
            "module a.b/c\ngo 1.22\nrequire (\n\tx.org/y v1.0.0\n)",
            Some("x.org/y"),
        ),
        ("Gemfile", "source 'x'\ngem \"rake\", '13'", Some("rake")),
        ("composer.json", r#"{"require": {"a/b": "1"}}"#, Some("a/b")),
        (
            "pom.xml",
            "<artifactId>own</artifactId><dependency><artifactId>junit</artifactId>",
            Some("junit"),
        ),
        (
            "build.gradle",
            "implementation 'org.a:b:1.0'",
            Some("org.a:b"),
        ),
        (
            "a.csproj",
            r#"<PackageReference Include="xunit" />"#,
            Some("xunit"),
        ),
        ("package-lock.json", r#"{"dependencies": {"pg": {}}}"#, None),
    ] {
        let mut names = ralph_core::ecosystem::dependencies(&path.into(), text);
        names.iter_mut().for_each(|names| names.sort());
        assert_eq!(
            names.map(|names| names.join(" ")).as_deref(),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_check_names_the_programs_that_it_needs() {
    for (command, expected) in [
        ("ruff check . && mypy src", "ruff mypy"),
        ("URL=a://b:$PORT/c npm test 2>&1", "npm"),
        ("cd web && exec node 'a; b'", "cd node"),
        ("./run-tests; $TOOL x; A=1", ""),
    ] {
        assert_eq!(
            ralph_core::checks::Check::new(command).programs().join(" "),
            expected
        );
    }
}
