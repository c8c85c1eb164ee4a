//! JavaScript and TypeScript: npm, pnpm, yarn and bun, with vitest, jest or `node --test`.

use super::interface::{CheckStep, Commands, DownloadCache, Ecosystem, JudgePart, Places};
use super::launchers::package_scripts;
use super::node_runners;
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "package.json";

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

pub struct Node;

impl Ecosystem for Node {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            download_caches: &[
                DownloadCache {
                    tool: "npm",
                    folders: &[".npm"],
                },
                DownloadCache {
                    tool: "pnpm",
                    folders: &[".local/share/pnpm/store", ".cache/pnpm"],
                },
                DownloadCache {
                    tool: "yarn",
                    folders: &[".cache/yarn", ".yarn/berry"],
                },
                DownloadCache {
                    tool: "bun",
                    folders: &[".bun/install/cache"],
                },
            ],
            registry_logins: &[".npmrc"],
            installed: &["node_modules", ".yarn", ".pnp.*", ".husky"],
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
        }
        if regex!(r#"ependencies"\s*:\s*\{\s*"|"workspaces""#).is_match(&package) {
            commands.setup = Some(manager.install.into());
        }
        commands
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(package(-lock)?\.json|pnpm-[a-z]+\.yaml|.+\.lockb)$").is_match(path.file_name())
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let name = path.file_name();
        let folders = ["__tests__", "__snapshots__", "__fixtures__", "__mocks__"];
        let test_file = regex!(r"^(test|(jest|vitest)[.-]setup)\.[cm]?[jt]sx?$");
        let settings = regex!(
            r"(?x) ^( (jest|vite|vitest|eslint|playwright)\.(config|workspace)\.\w+
                | \.(mocharc|eslintrc|prettierrc)(\.\w+)? | \.(eslint|prettier)ignore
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

struct PackageManager {
    test: &'static str,
    install: &'static str,
}

impl PackageManager {
    /// The one whose lock file the project has.
    fn of(files: &dyn ProjectFiles) -> Self {
        let (test, install) = if files.has("pnpm-lock.yaml") {
            ("pnpm test", "pnpm install --frozen-lockfile")
        } else if files.has("yarn.lock") {
            ("yarn test", "yarn install --frozen-lockfile")
        } else if files.has("bun.lock") || files.has("bun.lockb") {
            ("bun run test", "bun install --frozen-lockfile")
        } else if files.has("package-lock.json") {
            ("npm test", "npm ci")
        } else {
            ("npm test", "npm install --no-package-lock")
        };
        Self { test, install }
    }
}
