//! Maven, whose modules each leave their own JUnit reports.

use std::path::Path;

use super::home::{Home, Seed};
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
use super::launchers::quoted;
use super::packages::captured;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::results::TestId;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "pom.xml";

const HOME: Home = Home {
    caches: &[".m2/repository", ".m2/wrapper"],
    seeds: &[
        Seed::archives(MANIFEST, ".m2/repository"),
        Seed::index("mvnw", ".m2/wrapper"),
    ],
    settings: &[".m2/settings.xml", ".m2/toolchains.xml"],
    variables: &["JAVA_*", "JDK_*", "MAVEN_*"],
    ..Home::NOTHING
};

pub struct Maven;

impl Ecosystem for Maven {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            // Cargo's `target` is kept, but Maven would go on using a class whose source is gone.
            kept: &[
                "!/target/*classes",
                "!/target/*-reports",
                "!/target/maven-*",
                "!/target/generated-*",
            ],
            generated: &[
                "**/target/*classes",
                "**/target/*-reports",
                "**/target/maven-*",
            ],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        match (files.has(MANIFEST), files.has("mvnw")) {
            (true, true) => Commands::check("./mvnw -B test"),
            (true, false) => Commands::check("mvn -B test"),
            (false, _) => Commands::default(),
        }
    }

    /// Java takes the home folder from the account.
    fn home_variables(&self, home: &Path) -> Vec<Variable> {
        vec![Variable::AppendOptions(
            "MAVEN_OPTS",
            format!("-Duser.home={}", home.display()),
        )]
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        path.file_name() == MANIFEST
    }

    fn dependencies(&self, _path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        Some(captured(
            text,
            regex!(r"(?s)<dependency>.*?<artifactId>\s*([^<\s]+)"),
        ))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let is_settings =
            path.file_name() == MANIFEST || path.file_name() == "mvnw" || path.is_under(".mvn");
        is_settings.then_some(JudgePart::Check)
    }

    /// Surefire takes the name of a class, which is that of its file.
    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        regex!(r"(^|/)src/test/.*/?\b\w+Tests?\.(java|kt)$").is_match(path)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        if !step.is(regex!(r"^mvnw? (.* )?(test|verify|package|install)( |$)"))
            || step.command.contains("skipTests")
        {
            return;
        }
        step.is_runner = true;
        step.add_flags("--fail-at-end");
        let patterns: Vec<String> = match (step.pick, step.picked_modules(self)) {
            _ if step.command.contains("-Dtest=") => return,
            (_, Some(modules)) if modules.is_empty() => return step.skip(),
            (_, Some(modules)) => modules.iter().map(|path| path.stem().into()).collect(),
            (Pick::Except(tests), None) => tests.iter().filter_map(exclusion).collect(),
            _ => return,
        };
        // Most modules have none of the named tests.
        let tests = quoted(&format!("-Dtest={}", patterns.join(",")));
        step.add_flags(&format!(
            "{tests} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false"
        ));
    }
}

fn exclusion(test: &TestId) -> Option<String> {
    let class = regex!(r"[\w$]+$").find(test.parts().next()?)?;
    let method = regex!(r"^\w+").find(test.name())?;
    Some(format!("!{}#{}", class.as_str(), method.as_str()))
}
