//! CMake with CTest.

use super::interface::{CheckStep, Ecosystem, JudgePart, Pick, Places};
use super::launchers::{any_of, quoted};
use crate::ids::ProjectPath;
use crate::regex;
use crate::results::TestId;
use crate::tree::ProjectFiles;

const MANIFEST: &str = "CMakeLists.txt";
/// `build` may be a folder of the project's own.
const BUILD: &str = ".cmake-build";

pub struct Cmake;

/// The check of a project for which no language has one.
pub fn test_command(files: &dyn ProjectFiles) -> Option<String> {
    let manifest = files.read(MANIFEST)?;
    if !regex!(r"(?i)enable_testing|include\s*\(\s*CTest").is_match(&manifest) {
        return None;
    }
    // Many projects build their tests only when an option asks for it.
    let option = regex!(
        r#"(?i)option\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)\s+"[^"]*"\s+OFF"#
    );
    let switch_on = |found: regex::Captures| format!(" -D{}=ON", &found[1]);
    let options: String = option.captures_iter(&manifest).map(switch_on).collect();
    Some(format!(
        "cmake -S . -B {BUILD}{options} && cmake --build {BUILD} --parallel 4 && \
         ctest --test-dir {BUILD} --output-on-failure"
    ))
}

impl Ecosystem for Cmake {
    fn places(&self) -> Places {
        Places {
            kept: &[BUILD],
            generated: &[BUILD],
            ..Places::default()
        }
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let is_build_file = path.file_name() == MANIFEST || path.ends_with(".cmake");
        is_build_file.then_some(JudgePart::Check)
    }

    fn instrument(&self, step: &mut CheckStep<'_>) {
        if !step.is(regex!("^ctest( |$)")) {
            return;
        }
        step.is_runner = true;
        step.add_flags(&format!(
            r#"--output-junit "$RALPH_REPORTS/ctest-{}.xml""#,
            step.number
        ));
        if let Pick::Except(tests) = step.pick {
            // CMake's patterns have only plain groups.
            let names = any_of(tests.iter().map(TestId::name)).replacen("(?:", "(", 1);
            step.add_flags(&format!("-E {}", quoted(&format!("^{names}$"))));
        }
    }
}
