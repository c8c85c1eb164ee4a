//! Ruby: RSpec and minitest, with or without Bundler.

use super::home::Home;
use super::interface::{CheckStep, Commands, Ecosystem, JudgePart, Pick, Places};
use super::launchers::{any_of, quoted};
use super::packages::captured;
use super::variable::Variable;
use crate::ids::ProjectPath;
use crate::regex;
use crate::results::TestId;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "Gemfile";

/// The gems that the user has are used as they are. Others go into the worktree, since the folder of
/// the user's gems cannot be written.
const INSTALL: &str =
    "{ bundle check || { bundle config set --local path vendor/bundle && bundle install; }; }";

const HOME: Home = Home {
    toolchains: &[".gem/ruby", ".local/share/gem"],
    caches: &[".bundle/cache"],
    settings: &[".gemrc", ".rspec"],
    variables: &["RUBY*", "RBENV_*", "GEM_HOME", "GEM_PATH"],
    ..Home::NOTHING
};

pub struct Ruby;

impl Ecosystem for Ruby {
    fn places(&self) -> Places {
        Places {
            manifests: &[MANIFEST],
            home: HOME,
            installed: &[".bundle"],
            generated: &[".bundle", "**/vendor/bundle"],
            ..Places::default()
        }
    }

    fn detect(&self, files: &dyn ProjectFiles) -> Commands {
        let has_ruby_in = |folder| files.list(folder).iter().any(|name| name.ends_with(".rb"));
        let runner = if files.has(".rspec") || (has_ruby_in("spec") && !has_ruby_in("test")) {
            "rspec"
        } else if has_ruby_in("test") && files.has("Rakefile") {
            "rake test"
        } else {
            return Commands::default();
        };
        if !files.has(MANIFEST) && !files.has("gems.rb") {
            return Commands::check(runner);
        }
        Commands {
            setup: Some(INSTALL.into()),
            ..Commands::check(format!("bundle exec {runner}"))
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        matches!(path.file_name(), MANIFEST | "gems.rb") || path.ends_with(".gemspec")
    }

    fn dependencies(&self, _path: &ProjectPath, text: &str) -> Option<Vec<String>> {
        Some(captured(
            text,
            regex!(r#"(?m)^\s*(?:gem|\w+\.add_\w*dependency)[ (]+["']([^"']+)"#),
        ))
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        matches!(path.file_name(), ".rspec" | "Rakefile" | ".rubocop.yml")
            .then_some(JudgePart::Check)
    }

    fn is_test_module(&self, path: &ProjectPath, _files: &dyn ProjectFiles) -> bool {
        regex!(r"^[\w/.-]+_spec\.rb$").is_match(path)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        if step.files.has("spec") {
            self.instrument_rspec(step);
        }
        if step.files.has("Rakefile") {
            instrument_minitest(step);
        }
    }
}

impl Ruby {
    fn instrument_rspec(&self, step: &mut CheckStep<'_>) {
        let is_own = step.starts(regex!("^rspec( |$)"));
        step.is_runner |= is_own;
        let report = step.quoted_report("rspec.json");
        let mut options = format!("--no-fail-fast --format progress --format json --out {report}");
        match (step.pick, step.picked_modules(self)) {
            (_, Some(modules)) if modules.is_empty() && is_own => step.skip(),
            (_, Some(modules)) if !modules.is_empty() => {
                options += &format!(" --pattern {}", modules.join(","));
            }
            (Pick::Except(tests), None) => {
                let others = format!(r"\A(?!{}\z)", any_of(tests.iter().map(TestId::name)));
                options += &format!(" --example-matches {}", quoted(&others));
            }
            _ => {}
        }
        step.variables
            .push(Variable::AppendOptions("SPEC_OPTS", options));
    }
}

/// minitest writes no report, but names each test when it is verbose. Rake's task for it reads
/// `TESTOPTS`, and minitest's own reads `A`.
fn instrument_minitest(step: &mut CheckStep<'_>) {
    let mut options = String::from("-v");
    if let Pick::Except(tests) = step.pick {
        // A spec's number is no part of its id.
        let names = any_of(tests.iter().map(TestId::name)).replace(r"\#", r"\#(test_\d+_)?");
        options += &format!(" {}", quoted(&format!("--exclude=/^{names}$/")));
    }
    step.variables
        .push(Variable::AppendOptions("TESTOPTS", options.clone()));
    if step
        .files
        .read("Rakefile")
        .is_some_and(|text| text.contains("Minitest::TestTask"))
    {
        step.variables.push(Variable::Set("A", options));
    }
}
