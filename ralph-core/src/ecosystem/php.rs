//! PHP: PHPUnit, with or without Composer.

use super::home::Home;
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
use super::launchers::{any_of, quoted};
use super::packages::{from_json, listed_under};
use crate::ids::ProjectPath;
use crate::regex;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "composer.json";
const SETTINGS: &[&str] = &["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"];

const HOME: Home = Home {
    caches: &[".cache/composer"],
    settings: &[".config/composer/config.json"],
    variables: &["PHP_*", "PHPRC", "COMPOSER_ALLOW_SUPERUSER"],
    ..Home::NOTHING
};

pub struct Php;

impl Ecosystem for Php {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            generated: &[
                ".phpunit.result.cache",
                ".phpunit.cache",
                "**/vendor/composer",
                "**/vendor/autoload.php",
            ],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        let manifest = files.read(MANIFEST);
        let brings_runner = manifest
            .as_ref()
            .is_some_and(|text| text.contains("phpunit/phpunit"));
        let has_settings = SETTINGS.iter().any(|name| files.has(name));
        let check = match (brings_runner, has_settings) {
            (true, true) => "vendor/bin/phpunit",
            (true, false) => "vendor/bin/phpunit tests",
            (false, true) => "phpunit",
            (false, false) => return Commands::default(),
        };
        Commands {
            setup: manifest.map(|_| "composer install --no-interaction".into()),
            ..Commands::check(check)
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        path.file_name() == MANIFEST
    }

    fn dependencies(&self, _path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        Some(listed_under(&from_json(text)?, regex!("^require(-dev)?$")))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        match path.file_name() {
            MANIFEST => Some(JudgePart::Keys(&["/scripts", "/autoload-dev"])),
            name => SETTINGS.contains(&name).then_some(JudgePart::Check),
        }
    }

    /// PHPUnit takes the name of a class, which is that of its file.
    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        regex!(r"^\w+Test\.php$").is_match(path.file_name())
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        if !step.is(regex!(r"^(simple-)?phpunit(\.phar)?( |$)")) {
            return;
        }
        step.is_runner = true;
        step.add_flags(&format!(
            r#"--log-junit "$RALPH_REPORTS/phpunit-{}.xml""#,
            step.number
        ));
        let filter = match (step.pick, step.picked_modules(self)) {
            _ if step.command.contains("--filter") => return,
            (_, Some(modules)) if modules.is_empty() => return step.skip(),
            (_, Some(modules)) => {
                format!(r"/\b{}::/", any_of(modules.iter().map(ProjectPath::stem)))
            }
            (Pick::Except(tests), None) => {
                // A test goes with all its data sets, whose names differ between versions.
                let methods = tests
                    .iter()
                    .filter_map(|test| test.name().split(' ').next());
                format!(r"/^(?!{}\b)/", any_of(methods))
            }
            _ => return,
        };
        step.add_flags(&format!("--filter {}", quoted(&filter)));
    }
}
