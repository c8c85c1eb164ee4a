//! What one step of a check starts. This only says how to ask a runner for a report: a step that is
//! not understood runs as it is, and is judged by its exit code.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::regex;

/// A step from its program's name on: without variables, launchers such as `npx`, or a folder.
pub fn invocation(step: &str) -> &str {
    let launchers = regex!(
        r"(?x) ^[\s(]* (( [[:word:]]+=('[^']*'|\S*) | -\S* | [0-9]+[sm]? | \S*python[0-9.]* | node | npx | bunx | yarn | pnpm | uv | poetry | pipenv | pdm | hatch | bundle | php | exec | run
            | env | cross-env | dotenv | time | timeout | nice | coverage | c8 | nyc | xvfb-run ) \s+)* (\S*/)?"
    );
    let start = launchers.find(step).map_or(0, |found| found.end());
    step[start..].trim_end()
}

/// The name of the script of `package.json` that `step` runs, if it is such a step.
pub fn package_script(step: &str) -> Option<&str> {
    let runs_script = regex!(
        r"(?:^|\s)(?:(?:npm|pnpm|yarn)(?: -\S+)*(?: run(?:-script)?)?|bun run)(?: -\S+)* ([\w:.-]+)"
    );
    let (_, [name]) = runs_script.captures(step)?.extract();
    Some(name)
}

/// The `scripts` of a `package.json`. One that is not valid has none that npm would run.
pub fn package_scripts(package: Option<&str>) -> BTreeMap<String, String> {
    #[derive(Deserialize)]
    struct Package {
        scripts: BTreeMap<String, String>,
    }

    let parse = |text: &str| serde_json::from_str::<Package>(text.trim_start_matches('\u{feff}'));
    match package.map(parse) {
        Some(Ok(package)) => package.scripts,
        Some(Err(_)) | None => BTreeMap::new(),
    }
}

/// The simple commands in a line of shell code.
pub fn steps(code: &str) -> regex::Matches<'static, '_> {
    regex!(r#"(?:[^&|;\n'"]|'[^']*'|"[^"]*")+"#).find_iter(code)
}

/// `text` as one word of a shell command. No path or name of a test holds a NUL.
pub fn quoted(text: &str) -> String {
    let text = text.replace('\0', "");
    shlex::try_quote(&text)
        .expect("only a NUL cannot be quoted")
        .into_owned()
}

/// The words of `step` that may be a script which it runs, or settings which it loads.
pub fn script_words(step: &str) -> Vec<String> {
    let interpreter = regex!(r"^(sh|bash|zsh|dash|python[0-9.]*|node|tsx|ruby|perl|php)$");
    let loads_file = regex!(r"^(-[rcf]|--require|--import|--config(-file)?|--file)$");
    let Some(mut words) = shlex::split(step) else {
        return vec![];
    };
    let variables = words.iter().take_while(|word| word.contains('=')).count();
    words.drain(..variables);

    let mut scripts: Vec<&str> = words.iter().take(1).map(String::as_str).collect();
    for pair in words.windows(2) {
        if interpreter.is_match(&pair[0]) || loads_file.is_match(&pair[0]) {
            scripts.push(&pair[1]);
        }
    }
    let with_value = words.iter().filter_map(|word| word.split_once('='));
    scripts.extend(
        with_value
            .filter(|(option, _)| loads_file.is_match(option))
            .map(|(_, file)| file),
    );
    let paths = scripts
        .into_iter()
        .map(|word| word.trim_start_matches("./"));
    paths.map(String::from).collect()
}

/// A regular expression for any of these texts.
pub fn any_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let escaped: Vec<String> = texts.map(regex::escape).collect();
    format!("(?:{})", escaped.join("|"))
}
