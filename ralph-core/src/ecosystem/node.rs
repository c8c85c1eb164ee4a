//! JavaScript and TypeScript: npm, pnpm, yarn and bun, with vitest, jest or `node --test`.

use std::path::Path;

use super::home::{Download, Home, Seed};
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Places};
use super::launchers::package_scripts;
use super::node_runners;
use super::packages::{from_json, listed_under};
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "package.json";
const PNPM_HOME: &str = ".local/share/pnpm";

/// The keys of the manifest that hold scripts, or a runner's or a linter's settings.
const CHECK_KEYS: &[&str] = &[
    "/scripts",
    "/jest",
    "/mocha",
    "/ava",
    "/c8",
    "/nyc",
    "/eslintConfig",
    "/prettier",
];

const HOME: Home = Home {
    toolchains: &[
        ".cache/ms-playwright",
        ".cache/puppeteer",
        ".cache/Cypress",
        ".node_modules",
    ],
    caches: &[
        ".npm",
        ".cache/node",
        ".cache/node-gyp",
        ".cache/pnpm",
        ".cache/yarn",
        PNPM_HOME,
        ".yarn/berry",
        ".bun/install/cache",
    ],
    seeds: &[
        Seed::archives(MANIFEST, ".npm/_cacache/content-v2"),
        Seed::index(MANIFEST, ".npm/_cacache/index-v5"),
        Seed::index(MANIFEST, ".cache/node/corepack"),
        Seed::archives("pnpm-lock.yaml", ".local/share/pnpm/store"),
        // Yarn runs code from within these, and knows a package by its real path.
        Seed::index(".yarnrc.yml", ".yarn/berry/cache"),
        Seed::index("yarn.lock", ".cache/yarn"),
    ],
    settings: &[
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        ".bunfig.toml",
        ".config/pnpm/rc",
    ],
    moved_by: &[
        ("npm_config_cache", ".npm"),
        ("NPM_CONFIG_CACHE", ".npm"),
        ("npm_config_userconfig", ".npmrc"),
        ("NPM_CONFIG_USERCONFIG", ".npmrc"),
        ("COREPACK_HOME", ".cache/node/corepack"),
        ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ],
    variables: &[
        "NODE_*",
        "NPM_*",
        "npm_config_*",
        "YARN_*",
        "COREPACK_*",
        "BUN_*",
        "NVM_*",
        "VOLTA_HOME",
        "PLAYWRIGHT_*",
        "PUPPETEER_*",
    ],
    ..Home::NOTHING
};

pub struct Node;

impl Ecosystem for Node {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            installed: &["node_modules", ".yarn", ".pnp.*", ".husky"],
            portable: &["node_modules", ".yarn", ".husky"],
            generated: &["node_modules"],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        let mut commands = Commands::default();
        let Some(package) = files.read(MANIFEST) else {
            return commands;
        };
        let manager = PackageManager::of(files);
        let scripts = package_scripts(Some(&package));
        // `npm init` writes a script that only says so.
        let is_real = |script: &String| !script.contains("no test specified");
        if scripts.get("test").is_some_and(is_real) {
            commands.checks.push(manager.test.into());
        } else if is_workspace(files, &package) {
            commands.checks.push(manager.test_workspaces.into());
        } else if manager.test.starts_with("bun") {
            commands.checks.push("bun test".into());
        }
        if regex!(r#"ependencies"\s*:\s*\{\s*""#).is_match(&package)
            || is_workspace(files, &package)
        {
            commands.setup = Some(manager.install.into());
        }
        commands
    }

    fn download(&self, files: &dyn ProjectFiles) -> Option<Download> {
        files.has(MANIFEST).then(|| Download {
            command: PackageManager::of(files).download.into(),
            steered_by: &[
                ".npmrc",
                ".pnpmfile.cjs",
                "pnpm-workspace.yaml",
                ".yarn",
                ".yarnrc",
                ".yarnrc.yml",
                "bunfig.toml",
                ".corepack.env",
            ],
            then: vec![Variable::Set("npm_config_prefer_offline", "true".into())],
        })
    }

    /// pnpm and Yarn write relative paths to their folders, which lead nowhere if those are behind links.
    fn home_variables(&self, home: &Path) -> Vec<Variable> {
        let real = |(name, folder)| {
            let real = home.join::<&str>(folder).canonicalize().ok()?;
            Some(Variable::Set(name, real.to_string_lossy().into()))
        };
        let folders = [
            ("PNPM_HOME", PNPM_HOME),
            ("YARN_GLOBAL_FOLDER", ".yarn/berry"),
        ];
        folders.into_iter().filter_map(real).collect()
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(package(-lock)?\.json|pnpm-[a-z]+\.yaml|.+\.lockb)$").is_match(path.file_name())
    }

    fn relock(&self, path: &ProjectPath) -> Option<&'static str> {
        match path.file_name() {
            "package-lock.json" => {
                Some("npm install --package-lock-only --ignore-scripts --no-audit --no-fund")
            }
            "pnpm-lock.yaml" => Some("pnpm install --lockfile-only --ignore-scripts"),
            _ => None,
        }
    }

    fn dependencies(&self, path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        let manifest = from_json(text).filter(|_| path.file_name() == "package.json")?;
        Some(listed_under(
            &manifest,
            regex!("^(d|devD|peerD|optionalD)ependencies$"),
        ))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let name = path.file_name();
        let folders = ["__tests__", "__snapshots__", "__fixtures__", "__mocks__"];
        let test_file = regex!(r"^(test|(jest|vitest)[.-]setup)\.[cm]?[jt]sx?$");
        let settings = regex!(
            r"(?x) ^( (jest|vite|vitest|eslint|playwright)\.(config|workspace)\.[[:word:]]+
                | \.(mocharc|eslintrc|prettierrc)(\.[[:word:]]+)? | \.(eslint|prettier)ignore
                | \.npmrc | biome\.jsonc? | tsconfig.*\.json )$"
        );
        if folders.iter().any(|folder| path.is_under(folder)) || test_file.is_match(name) {
            Some(JudgePart::Tests)
        } else if name == MANIFEST {
            Some(JudgePart::Keys(CHECK_KEYS))
        } else {
            settings.is_match(name).then_some(JudgePart::Check)
        }
    }

    fn loaded_by_settings(&self, files: &dyn ProjectFiles) -> Vec<ProjectPath> {
        let setting = regex!(
            r#"\b(setupFiles\w*|globalSetup)["']?\s*:\s*(?<value>\[[^\]]*\]|"[^"]*"|'[^']*')"#
        );
        let path = regex!(r#"["'](?:<rootDir>/|\./)?([^"']+)["']"#);
        let mut loaded = vec![];
        for name in files.list("") {
            if self.judge_part(&name.as_str().into()).is_some()
                && let Some(text) = files.read(&name)
            {
                for found in setting.captures_iter(&text) {
                    loaded.extend(
                        path.captures_iter(&found["value"])
                            .map(|path| path[1].into()),
                    );
                }
            }
        }
        loaded
    }

    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        regex!(r"\.(test|spec)\.[cm]?[jt]sx?$").is_match(path)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        let modules = step.picked_modules(self);
        node_runners::instrument(step, modules.as_deref());
    }
}

fn is_workspace(files: &dyn ProjectFiles, package: &str) -> bool {
    let lists_packages = |text: String| regex!("(?m)^packages:").is_match(&text);
    package.contains("\"workspaces\"")
        || files
            .read("pnpm-workspace.yaml")
            .is_some_and(lists_packages)
}

struct PackageManager {
    test: &'static str,
    /// Runs the tests of each package that has any.
    test_workspaces: &'static str,
    install: &'static str,
    /// An install that runs no script. A dependency from git is built in spite of
    /// `--ignore-scripts`, so the shell for scripts does nothing either.
    download: &'static str,
}

impl PackageManager {
    /// The one whose lock file the project has, or else the one that it pins.
    fn of(files: &dyn ProjectFiles) -> Self {
        let package = files.read(MANIFEST);
        let pin = regex!(r#""packageManager"\s*:\s*"(\w+)@"#);
        let pinned = package
            .as_deref()
            .and_then(|text| Some(pin.captures(text)?.get(1)?.as_str()));
        if files.has("pnpm-lock.yaml") {
            PNPM
        } else if files.has("yarn.lock") && files.has(".yarnrc.yml") {
            YARN
        } else if files.has("yarn.lock") {
            YARN_CLASSIC
        } else if files.has("bun.lock") || files.has("bun.lockb") {
            BUN
        } else if files.has("package-lock.json") {
            NPM
        } else if pinned == Some("pnpm") || files.has("pnpm-workspace.yaml") {
            Self {
                install: "pnpm install --no-lockfile",
                ..PNPM
            }
        } else {
            Self {
                install: "npm install --no-package-lock",
                ..NPM
            }
        }
    }
}

const NPM: PackageManager = PackageManager {
    test: "npm test",
    test_workspaces: "npm test --workspaces --if-present",
    install: "npm ci",
    download: "npm install --ignore-scripts --script-shell=true --no-audit --no-fund",
};

const PNPM: PackageManager = PackageManager {
    test: "pnpm test",
    test_workspaces: "pnpm --recursive --no-bail test",
    install: "pnpm install --frozen-lockfile",
    download: "npm_config_script_shell=true pnpm fetch --ignore-scripts --ignore-pnpmfile",
};

const YARN: PackageManager = PackageManager {
    test: "yarn test",
    test_workspaces: "yarn workspaces foreach --all run test",
    install: "yarn install --immutable",
    download: "yarn install --mode=skip-build",
};

const YARN_CLASSIC: PackageManager = PackageManager {
    test: "yarn test",
    // Its own command fails at a package that has no tests.
    test_workspaces: NPM.test_workspaces,
    install: "yarn install --frozen-lockfile",
    download: "npm_config_script_shell=true yarn install --frozen-lockfile --ignore-scripts",
};

const BUN: PackageManager = PackageManager {
    test: "bun run test",
    test_workspaces: "bun run --filter '*' test",
    install: "bun install --frozen-lockfile",
    download: "bun install --frozen-lockfile --ignore-scripts",
};
